"""What a loss charges for one row, which decides the statistics that are valid for it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import sympy as sp

from symreg.core.calculus import Square, as_squares, without_idle_kinks
from symreg.core.functions import N, RowSum, Signum, UnitStep
from symreg.core.problem import PREDICTION, RESIDUAL, Problem
from symreg.core.sums import constant_factor
from symreg.core.symbolic import symbol, to_sympy

P = symbol(PREDICTION)

Family = Literal["squares", "bernoulli", "poisson", "smooth", "kinked", "compound"]


@dataclass(frozen=True)
class RowLoss:
    family: Family
    summand: sp.Expr | None = None  # in P; None if the loss is no function of one sum
    penalised: bool = False  # a parameter stands outside the sum
    square: Square | None = None  # for least squares; its weight has no constant factor
    of_residual: bool = False  # what is squared is the response minus the prediction
    events: sp.Expr = sp.S.Zero  # for a likelihood: what a row counts,
    trials: sp.Expr = sp.S.One  # and for a probability, out of how many

    @property
    def weight(self) -> sp.Expr:
        return self.square.weight if self.square and self.of_residual else sp.S.One


@lru_cache
def row_loss(problem: Problem) -> RowLoss:
    loss = to_sympy(problem.objective).xreplace({symbol(RESIDUAL): problem.target - P})
    sums = {s: sp.Dummy(positive=True) for s in loss.atoms(RowSum) if s.has(P, *problem.symbols)}
    outer = loss.xreplace(sums)
    penalised = not outer.free_symbols.isdisjoint(problem.symbols)
    slopes = {total.args[0]: outer.diff(held) for total, held in sums.items()}
    if len(sums) == 1:
        # Any increasing function of a sum has the sum's minimum.
        ((body, slope),) = slopes.items()
        totals = {total: sp.Dummy(positive=True) for total in slope.atoms(RowSum)}  # of weights
        summand = -body if slope.xreplace(totals).is_negative else body
    else:
        # Sums are put per row, which means already are.
        per_row = N if any(slope.has(N) for slope in slopes.values()) else 1
        summand = sp.Add(*(per_row * slope * body for body, slope in slopes.items()))
        if summand.has(RowSum, *sums.values()):
            return RowLoss("compound", None, penalised)
    squares = problem.squares or as_squares(RowSum(summand), {P: problem.model}, problem.symbols)
    if squares and _adds_error(squares.rows.root, problem):
        square = Square(constant_factor(squares.rows.weight)[1], squares.rows.root)
        residual = problem.target - problem.model
        return RowLoss("squares", summand, penalised, square, square.root in (residual, -residual))
    slope = without_idle_kinks(summand.diff(P))
    if slope.has(Signum, UnitStep):
        return RowLoss("kinked", summand, penalised)
    if summand.has(sp.log) and (counts := _binomial_counts(slope, problem)):
        return RowLoss("bernoulli", summand, penalised, events=counts[0], trials=counts[1])
    if summand.has(sp.log) and sp.cancel(slope * P / (P - problem.target)).free_symbols <= {N}:
        return RowLoss("poisson", summand, penalised, events=problem.target)
    return RowLoss("smooth", summand, penalised)


def _binomial_counts(slope: sp.Expr, problem: Problem) -> tuple[sp.Expr, sp.Expr] | None:
    """The events and the trials, if the slope is a multiple of (trials·p - events)/(p(1 - p))."""
    line = sp.cancel(slope * P * (1 - P))
    scale, trials = constant_factor(sp.factor_terms(line.diff(P)))
    # A weight that follows the response only balances the classes.
    if scale == 0 or (scale * trials).has(P, *problem.symbols, problem.target):
        return None
    return -line.xreplace({P: 0}) / scale, trials


def _adds_error(root: sp.Expr, problem: Problem) -> bool:
    """Whether the root is g(response) - h(θ), as the theory of least squares takes it to be."""
    response = problem.target.free_symbols - problem.model.free_symbols
    return not any(
        term.free_symbols & response and not term.free_symbols.isdisjoint(problem.symbols)
        for term in sp.Add.make_args(root)
    )
