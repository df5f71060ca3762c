"""Scores and curvature, by the chain rule through a row's predictors.

A row's loss depends on θ through a few predictors, whose Jacobian is J. If its derivatives by
them are g and C, its score is gJ and, for linear predictors, its Hessian is JᵀCJ. The Hessian's
root, the information, the sandwich and the delta method differ only in what multiplies J.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from symreg.core.analysis import Z, slopes
from symreg.core.calculus import Square
from symreg.core.family import P
from symreg.core.functions import Sigmoid
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.levels.layout import layout_of
from symreg.fitting.matrices import columns, triangle

Vector = tuple[sp.Expr, ...]  # with an entry for each predictor
Matrix = tuple[Vector, ...]


@dataclass(frozen=True)
class Chain:
    """On each row, `outer` times the Jacobian of `predictors`."""

    problem: Problem
    predictors: Vector
    outer: Matrix = ((sp.S.One,),)
    skips_undefined: bool = False  # whether a row whose factor is not finite counts for nothing

    def factors(self, theta: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The values of `outer` and of the Jacobian, with the data's rows along a last axis."""
        size, first = len(self.predictors), len(self.outer) * len(self.predictors)
        jacobian = (slopes(predictor, self.problem.symbols) for predictor in self.predictors)
        entries = tuple(entry for line in (*self.outer, *jacobian) for entry in line)
        table = columns(self.problem, entries, theta, block).T
        outer, inner, n = table[:first], table[first:], table.shape[1]
        if self.skips_undefined:
            outer = np.nan_to_num(outer, posinf=0)
            inner = np.where(outer.any(axis=0), inner, 0)  # as at a dose of 0, on a log scale
        return outer.reshape(len(self.outer), size, n), inner.reshape(
            size, len(self.problem.theta), n
        )

    def matrix(self, theta: np.ndarray, block: Block) -> np.ndarray:
        """The products, one above another, with a column for each parameter.

        Where the parameters are grouped, there is one product, and the matrix is sparse.
        """
        first, *others = contract(*self.factors(theta, block))
        if self.problem.grouping:
            return layout_of(self.problem).jacobian(first, block)
        return np.hstack([first, *others]).T if others else first.T

    def root(self, theta: np.ndarray, rows: Rows) -> np.ndarray:
        """R with RᵀR = Σ (outer·J)ᵀ(outer·J), by QR: it keeps the digits that squaring loses."""
        return triangle(partial(self.matrix, theta), rows)


def contract(outer: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """The matrix product on each row, over the axis of the predictors."""
    return np.einsum("kmn,mpn->kpn", outer, jacobian)


@dataclass(frozen=True)
class RowDerivatives:
    """The first and second derivatives of a row's loss by its predictors."""

    predictors: Vector
    first: Vector
    second: Matrix


@lru_cache
def row_derivatives(problem: Problem) -> RowDerivatives:
    analysis = problem.analysis
    loss, predictors, mean = analysis.row_loss, analysis.predictors, analysis.link(Z)
    assert loss is not None
    slope = analysis.row_slope * _rise(mean)
    if mean != Z and loss.has(sp.log):  # the link's slope cancels the logarithm's denominator
        slope = sp.cancel(slope)
    first = [e.xreplace({P: mean}) for e in (slope, *(loss.diff(p) for p in [*predictors][1:]))]
    return RowDerivatives(
        tuple(predictors.values()),
        tuple(e.xreplace(predictors) for e in first),
        tuple(
            tuple(sp.factor_terms(e.diff(wrt)).xreplace(predictors) for wrt in predictors)
            for e in first
        ),
    )


@lru_cache
def expected_curvature(problem: Problem) -> sp.Expr:
    """A row's Fisher information about its predictor: (slope of the mean)²/variance."""
    analysis, family = problem.analysis, problem.analysis.family
    assert family
    mean = family.mean(analysis.link(Z))
    # 1 - sigmoid(z) rounds to zero long before sigmoid(-z) does.
    rest = Sigmoid(-mean.args[0]) if isinstance(mean, Sigmoid) else 1 - mean
    ratio = _rise(mean) ** 2 / family.variance(P)
    return ratio.xreplace({1 - P: rest, P: mean}).xreplace({Z: analysis.predictor})


def _rise(mean: sp.Expr) -> sp.Expr:
    """The slope of a function of Z, with P for its own value: P(1 - P) for the sigmoid."""
    return mean.diff(Z).xreplace({mean: P})


def information(problem: Problem) -> Chain:
    """The chain whose `root` is that of the Fisher information."""
    outer = ((sp.sqrt(expected_curvature(problem)),),)
    # A row whose variance rounds to zero, far out on a probit, carries no information.
    return Chain(problem, (problem.analysis.predictor,), outer, skips_undefined=True)


def gauss_newton(problem: Problem, square: Square) -> Chain:
    """The chain whose `root` is that of JᵀWJ."""
    return Chain(problem, (square.root,), ((sp.sqrt(square.weight),),))


def hessian(problem: Problem, of_squares: bool) -> Chain | None:
    """The chain, if there is one, whose `root` is a multiple of that of the Hessian, or with
    `of_squares` of the Gauss-Newton matrix."""
    analysis, squares = problem.analysis, problem.squares
    if of_squares:
        return gauss_newton(problem, squares.rows) if squares and not squares.penalties else None
    if analysis.row_loss is None or not analysis.linear_predictor or analysis.names_parameters:
        return None
    derivatives = row_derivatives(problem)
    return Chain(problem, derivatives.predictors, ((sp.sqrt(derivatives.second[0][0]),),))


def delta_method(
    problem: Problem, quantity: sp.Expr, theta: np.ndarray, factor: np.ndarray, block: Block
) -> np.ndarray:
    """The standard error of a quantity on each row, if the estimates have covariance FFᵀ."""
    parts = Chain(problem, (quantity,)).matrix(theta, block) @ factor
    return np.sqrt((parts * parts).sum(axis=1))
