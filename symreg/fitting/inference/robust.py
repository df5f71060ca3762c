"""Sandwich covariances, as R's vcovHC (HC3) and vcovCL (HC1) define them.

Both are B(Σ ssᵀ)B, where B is the inverse of the loss's curvature and s is a score. HC3 takes each
row's score over 1 - its leverage, and the clustered form adds up the scores of each cluster.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import sympy as sp

from symreg.core import tree as t
from symreg.core.calculus import Squares
from symreg.core.distributions import REAL
from symreg.core.errors import MathError, quote
from symreg.core.family import P
from symreg.core.problem import CLUSTER, Problem
from symreg.core.symbolic import from_sympy
from symreg.data import Block, Rows
from symreg.fitting import curvature
from symreg.fitting.curvature import Chain
from symreg.fitting.inference.covariance import Uncertainty
from symreg.fitting.inference.leverage import hat_values
from symreg.fitting.inference.sandwich import sandwich
from symreg.fitting.likelihood import information
from symreg.fitting.likelihood.form import logarithm
from symreg.fitting.likelihood.measures import spare_rows
from symreg.fitting.matrices import OfBlock, inverse, total, triangle
from symreg.fitting.outcome import Outcome
from symreg.fitting.tolerances import DEPENDENT, TINY


@dataclass(frozen=True, eq=False)
class _Parts:
    scores: Chain
    factor: np.ndarray | None  # F, where FFᵀ is B
    design: Chain | None  # whose hat values are the leverages
    spare: int  # rows beyond the number of coefficients

    def whitened(self, theta: np.ndarray, block: Block) -> np.ndarray:
        assert self.factor is not None
        return self.scores.matrix(theta, block) @ self.factor

    def with_leverage(
        self, levers: np.ndarray, theta: np.ndarray, block: Block
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and its leverage. Where they share a Jacobian, it is formed once."""
        scores, design, n = self.scores, self.design, len(block[0])
        if design is None:
            return scores.matrix(theta, block), np.zeros(n)
        if design != replace(scores, outer=design.outer):
            return scores.matrix(theta, block), hat_values(levers, design.matrix(theta, block))
        both = replace(scores, outer=scores.outer + design.outer)
        first, second = curvature.contract(*both.factors(theta, block))
        return first.T, hat_values(levers, second.T)


def uncertainty(problem: Problem, rows: Rows, outcome: Outcome) -> Uncertainty:
    theta, parts = outcome.theta, _parts(problem, rows, outcome)
    if parts.spare < 1:
        return Uncertainty("saturated")
    if parts.factor is None:
        return Uncertainty("singular")
    if problem.errors == "cluster":
        return clustered(problem, rows, partial(parts.whitened, theta), parts.factor, parts.spare)
    if parts.design is None:
        factor = sandwich(problem, rows, theta)
        return Uncertainty("singular" if factor is None else "sandwich", factor, parts.spare)
    levers = _levers(parts.design, theta, rows)
    factor = parts.factor @ triangle(partial(_left_out, parts, levers, theta), rows).T
    if problem.likelihood or not problem.analysis.square:
        return Uncertainty("robust", factor)
    return Uncertainty("sandwich", factor, parts.spare)


def _levers(design: Chain, theta: np.ndarray, rows: Rows) -> np.ndarray:
    root = design.root(theta, rows)
    lengths = np.maximum(np.linalg.norm(root, axis=0), TINY)
    # The mean need not tell all the parameters apart, as shape/rate does not.
    return np.linalg.pinv(root / lengths, DEPENDENT) / lengths[:, None]


def _left_out(parts: _Parts, levers: np.ndarray, theta: np.ndarray, block: Block) -> np.ndarray:
    scores, leverage = parts.with_leverage(levers, theta, block)
    return scores @ parts.factor / (1 - leverage[:, None])


def left_out(
    problem: Problem, rows: Rows, outcome: Outcome
) -> Callable[[Block], tuple[np.ndarray, np.ndarray]] | None:
    """For each row of a block: Newton's step from a fit without it, and its leverage."""
    theta, parts = outcome.theta, _parts(problem, rows, outcome)
    if (factor := parts.factor) is None:
        return None
    design, levers = parts.design, factor
    if design and problem.likelihood:
        levers = _levers(design, theta, rows)

    def of_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
        scores, leverage = parts.with_leverage(levers, theta, block)
        shifts = factor @ (factor.T @ scores.T)
        shifts /= 1 - leverage
        return shifts.T, leverage

    return of_block


def clustered(
    problem: Problem, rows: Rows, whitened: OfBlock, factor: np.ndarray, spare: int
) -> Uncertainty:
    """`whitened` gives each row's score times F, where FFᵀ is B."""
    scores = total(partial(_by_cluster, whitened, cluster_place(problem)), rows, _merged)[:, 1:]
    factor = factor @ np.asarray(np.linalg.qr(scores, mode="r")).T
    return of_clusters(problem, rows, factor, len(scores), spare)


def cluster_place(problem: Problem) -> int:
    return [column.name for column in problem.columns].index(CLUSTER)


def of_clusters(
    problem: Problem, rows: Rows, factor: np.ndarray, count: int, spare: int
) -> Uncertainty:
    """The sandwich of `count` clusters, with HC1's allowance for their number."""
    if count < 2:
        source = problem.columns[cluster_place(problem)].source
        raise MathError(f"{quote(source)} has one value, so there are no clusters.")
    correction = count / (count - 1) * (rows.count - 1) / spare
    return Uncertainty("cluster", factor * correction**0.5, count - 1)


def _by_cluster(whitened: OfBlock, place: int, block: Block) -> np.ndarray:
    """A row for each cluster: its code, and then the sum of its scores."""
    return _merged(np.column_stack([block[place], whitened(block)]))


def _merged(*tables: np.ndarray) -> np.ndarray:
    codes, *scores = np.vstack(tables).T
    distinct, index = np.unique(codes, return_inverse=True)
    return np.column_stack([distinct, *(np.bincount(index, values) for values in scores)])


def _parts(problem: Problem, rows: Rows, outcome: Outcome) -> _Parts:
    theta, spare = outcome.theta, rows.count - len(outcome.theta)
    if problem.likelihood:
        factor = information.inverse_information(problem, rows, outcome)
        design = information.by_the_mean(problem)
        return _Parts(information.scores(problem), factor, design, spare_rows(problem, rows))
    analysis = problem.analysis
    if square := analysis.square:
        design, score = curvature.gauss_newton(problem, square), square.weight * square.root
    elif family := analysis.family:
        mean = family.mean(problem.model)
        log = None if family.distribution.support == REAL else logarithm(mean)
        predictor, rise = (mean, sp.S.One) if log is None else (log, P)
        ratio = rise / family.variance(P)
        design = Chain(problem, (predictor,), ((sp.sqrt(ratio * rise).xreplace({P: mean}),),), True)
        score = (ratio * family.observed - ratio * P).xreplace({P: mean})
    else:
        assert analysis.row_loss is not None
        derivatives = curvature.row_derivatives(problem)
        summed = replace(problem, objective=t.Sum(from_sympy(analysis.row_loss)))
        scores = Chain(problem, derivatives.predictors, (derivatives.first,))
        return _Parts(scores, information.inverse_hessian(summed, rows, theta), None, spare)
    scores = replace(design, outer=((score,),))
    return _Parts(scores, inverse(_root(design, rows, outcome)), design, spare)


def _root(design: Chain, rows: Rows, outcome: Outcome) -> np.ndarray:
    """With no pass over the rows, if the loss is the plain SSE and the solver left its 2JᵀWJ."""
    squares, square = design.problem.squares, design.problem.analysis.square
    is_sse = square and squares == Squares(sp.S.One, square, ())
    if is_sse and outcome.gram is not None:
        return np.linalg.cholesky(outcome.gram / 2).T
    return design.root(outcome.theta, rows)
