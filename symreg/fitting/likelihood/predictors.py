"""A likelihood's derivatives by the chain rule through its linear predictors.

With g and C a row's derivatives by the predictors, the gradient is Xᵀg and the Hessian XᵀCX. So
nothing that is derived or compiled grows with the number of terms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from symreg.core import calculus
from symreg.core import tree as t
from symreg.core.functions import varies
from symreg.core.problem import Problem
from symreg.core.symbolic import symbol
from symreg.data import Block
from symreg.fitting.likelihood import form
from symreg.fitting.matrices import columns, total
from symreg.fitting.objective import Objective
from symreg.kernels import bind_block, row_derivatives
from symreg.kernels.bound import Order

_FEWEST_TERMS = 4
# Up to so many parameters, on so many rows, one compiled loop repays the wait for its Hessian.
_NARROW, _MANY_ROWS = 8, 50_000


@dataclass(frozen=True)
class _Split:
    """`row` is the loss of a row, in the parameters of `outer`: one for each predictor."""

    outer: Problem
    row: sp.Expr
    terms: tuple[tuple[sp.Expr, ...], ...]  # of each predictor: its offset, then its coefficients
    places: tuple[tuple[int, ...], ...]  # of those coefficients' parameters


def _predictors(problem: Problem, expr: sp.Expr) -> Iterator[sp.Expr]:
    is_wide = expr.is_Add and len(expr.free_symbols & set(problem.symbols)) >= _FEWEST_TERMS
    if is_wide and varies(expr) and calculus.as_affine(expr, problem.symbols):
        yield expr
        return
    for arg in expr.args:
        yield from _predictors(problem, arg)


@lru_cache
def _split(problem: Problem) -> _Split | None:
    arguments = form.arguments(problem)
    wide = t.unique(found for e in arguments.values() for found in _predictors(problem, e))
    if not wide or problem.has_kinks:
        return None
    names = {expr: t.Name(f"`predictor {k}`") for k, expr in enumerate(wide)}
    stand_ins = {expr: symbol(name) for expr, name in names.items()}
    row = -form.row_in(problem, {key: e.xreplace(stand_ins) for key, e in arguments.items()})
    names |= {p: name for p, name in zip(problem.symbols, problem.theta, strict=True) if row.has(p)}
    terms, places = [], []
    for expr in names:
        affine = calculus.as_affine(expr, problem.symbols)
        assert affine
        places.append(tuple(k for k, term in enumerate(affine.coefficients) if term != 0))
        terms.append((affine.offset, *(affine.coefficients[k] for k in places[-1])))
    theta = tuple(names.values())
    outer = Problem(tuple(name.text for name in theta), theta, t.node(0), columns=problem.columns)
    return _Split(outer, row, tuple(terms), tuple(places))


@lru_cache
def _by_predictors(split: _Split, order: int) -> Callable[..., list[np.ndarray]]:
    return row_derivatives(split.row, split.outer, order)


def _sums(problem: Problem, theta: np.ndarray, order: int, block: Block) -> np.ndarray:
    """The loss, the gradient and the Hessian in one flat array, with zeros beyond the order."""
    split, size = _split(problem), len(theta)
    assert split
    tables = [columns(problem, terms, theta, block) for terms in split.terms]
    designs, places = [table[:, 1:] for table in tables], list(map(list, split.places))
    at = [
        theta[own[0]] if terms == (0, 1) else table[:, 0] + table[:, 1:] @ theta[own]
        for terms, table, own in zip(split.terms, tables, places, strict=True)
    ]
    loss, *derivatives = _by_predictors(split, order)(at, block)
    gradient, hessian = np.zeros(size), np.zeros((size, size))
    for own, design, slope in zip(places, designs, derivatives, strict=False):
        gradient[own] += slope @ design
    pairs = combinations_with_replacement(range(len(at)), 2)
    for (j, k), curvature in zip(pairs, derivatives[len(at) :], strict=False):
        part = (designs[j].T * curvature) @ designs[k]
        hessian[np.ix_(places[j], places[k])] += part
        if j != k:
            hessian[np.ix_(places[k], places[j])] += part.T
    return np.r_[loss.sum(), gradient, hessian.ravel()]


@lru_cache
def _priors(problem: Problem) -> Problem:
    """What the priors add to the loss, as an objective with no data."""
    logs = (prior.log_density for prior in form.likelihood_of(problem).priors)
    return Problem(problem.parameters, problem.theta, -t.add(*logs))


@dataclass(frozen=True, eq=False)
class _ByPredictors(Objective):
    whole: Problem | None = None  # a problem made from it, as with a barrier, has another loss

    def _derivatives(self, theta: np.ndarray, order: Order) -> tuple[np.ndarray, ...]:
        if self.problem != self.whole or order == "gauss-newton":
            return super()._derivatives(theta, order)
        assert self.rows
        sums, size = total(partial(_sums, self.problem, theta, order), self.rows), len(theta)
        found = (sums[0], sums[1 : size + 1], sums[size + 1 :].reshape(size, size))[: order + 1]
        if not form.likelihood_of(self.problem).priors:
            return found
        added = bind_block(_priors(self.problem), ()).derivatives(theta, order)
        return tuple(map(np.add, found, added))


def by_predictors(objective: Objective) -> Objective:
    """The same objective, worked out through its predictors wherever that is quicker."""
    problem = objective.problem
    is_compiled = len(problem.theta) <= _NARROW and objective.count >= _MANY_ROWS
    if not problem.likelihood or is_compiled or not _split(problem):
        return objective
    own = {field.name: getattr(objective, field.name) for field in fields(Objective)}
    return _ByPredictors(**own, whole=problem)
