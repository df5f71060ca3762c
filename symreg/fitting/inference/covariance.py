"""The covariance of the estimates that fits each kind of loss.

Each is kept as a factor F, with covariance FFᵀ. A variance ‖Fᵀg‖² then cancels half as many
digits as gᵀ(FFᵀ)g would.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from symreg.core import calculus
from symreg.core.analysis import slopes
from symreg.core.errors import OptionError
from symreg.core.family import P
from symreg.core.functions import N, Sigmoid, Signum
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.inference.distributions import reach
from symreg.fitting.matrices import OfBlock, column_sums, columns, sum_of, total, triangle
from symreg.fitting.outcome import Outcome
from symreg.fitting.row_loss import row_loss

Z = sp.Dummy("z", real=True)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """With a factor, `kind` is classical, weighted, information, binomial or sandwich.

    Without one it is the reason: objective, saturated, singular, or one of `obstacle`'s.
    """

    kind: str
    factor: np.ndarray | None = None
    df: int | None = None  # of Student's t; None where the tests are normal

    def quantile(self, level: float) -> float:
        """How many standard errors an interval reaches on each side."""
        return reach(checked_level(level), self.df)


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise OptionError(f"--level must lie between 0 and 1, as 0.95 does, not {level:g}.")
    return level


def obstacle(problem: Problem, outcome: Outcome) -> str | None:
    """What keeps the usual theory from applying to this result."""
    loss = row_loss(problem)
    reasons = {
        "unconverged": not outcome.converged,
        "penalised": loss.penalised,
        "bounded": bool(outcome.at_bounds),
        "edge": outcome.on_edge,
        loss.family: loss.family in ("kinked", "compound"),
    }
    return next((name for name, holds in reasons.items() if holds), None)


def uncertainty(problem: Problem, rows: Rows, outcome: Outcome) -> Uncertainty:
    if reason := obstacle(problem, outcome):
        return Uncertainty(reason)
    loss, theta = row_loss(problem), outcome.theta
    if loss.square:
        return least_squares(problem, rows, outcome)
    counts = partial(columns, problem, (loss.events, loss.trials), theta)
    # Shares and rates have no such likelihood, though the same loss fits them.
    if loss.family != "smooth" and not total(partial(_fractional, counts), rows):
        kind = "information" if loss.trials == 1 else "binomial"
        factor = inverse_information(problem, rows, theta)
    elif rows.count <= len(theta):
        return Uncertainty("saturated")
    else:
        kind, factor = "sandwich", sandwich(problem, rows, theta)
    df = rows.count - len(theta) if kind == "sandwich" else None
    return Uncertainty("singular") if factor is None else Uncertainty(kind, factor, df)


def _fractional(counts: OfBlock, block: Block) -> np.ndarray:
    """How many of the numbers are not whole, beyond the rounding of (k/m)·m."""
    values = counts(block)
    return np.array(np.count_nonzero(abs(values - values.round()) > 1e-12 * abs(values)))


def least_squares(problem: Problem, rows: Rows, outcome: Outcome) -> Uncertainty:
    """s²(JᵀWJ)⁻¹, from a quadratic's sums or a QR factor of J. Rows of no weight do not count."""
    square, theta = row_loss(problem).square, outcome.theta
    assert square
    quadratic, n = outcome.quadratic, rows.count
    if quadratic:
        n = quadratic.sums.moments.weighted
    elif square.weight != 1:
        n = int(sum_of(problem, Signum(square.weight), theta, rows))
    if n <= len(theta):
        return Uncertainty("saturated")
    # The loss is c·SSE and its Hessian 2c·JᵀWJ, so its scale c cancels.
    factor: np.ndarray | None
    if quadratic:
        least = quadratic.least if outcome.method == "closed-form" else quadratic.value(theta)
        factor = quadratic.solved.inverse_factor * np.sqrt(2 * least)
    elif outcome.gram is not None:
        factor = np.linalg.inv(np.linalg.cholesky(outcome.gram)).T * np.sqrt(2 * outcome.loss)
    else:
        terms = (*slopes(square.root, problem.symbols), square.root)
        r = _weighted(problem, rows, theta, sp.sqrt(square.weight), terms)
        if (factor := _inverse(r[:-1, :-1])) is None:
            return Uncertainty("singular")
        factor *= np.linalg.norm(r[:, -1])
    kind, df = "classical" if square.weight == 1 else "weighted", n - len(theta)
    return Uncertainty(kind, factor / np.sqrt(df), df)


def inverse_information(problem: Problem, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """(JᵀV⁻¹J)⁻¹, where V holds the variance of each response."""
    z, mean = problem.analysis.predictor, problem.analysis.link(Z)
    # 1 - sigmoid(z) rounds to zero long before sigmoid(-z) does.
    rest = Sigmoid(-Z) if isinstance(mean, Sigmoid) else 1 - mean
    slope = mean * rest if isinstance(mean, Sigmoid) else mean.diff(Z)
    loss = row_loss(problem)
    variance = mean * rest if loss.family == "bernoulli" else mean
    weight = sp.sqrt(loss.trials * slope**2 / variance).xreplace({Z: z})
    return _inverse(_weighted(problem, rows, theta, weight, slopes(z, problem.symbols)))


def sandwich(problem: Problem, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """H⁻¹(Σ ssᵀ/(1 - h)²)H⁻¹, where s is the gradient of one row's loss, H the Hessian of their
    sum, and h the row's leverage. Without h, intervals from few rows are far too short."""
    summand = row_loss(problem).summand
    assert summand is not None
    summand = summand.xreplace({N: rows.count})
    z, mean = problem.analysis.predictor, problem.analysis.link(Z)
    # One row's loss depends on θ through z, and through any parameter that the loss names.
    direct = [p for p in problem.symbols if summand.has(p)]
    slope = calculus.without_idle_kinks(summand.diff(P)) * mean.diff(Z).xreplace({mean: P})
    if mean != Z and summand.has(sp.log):
        slope = sp.cancel(slope)
    first = [e.xreplace({P: mean}) for e in (slope, *(summand.diff(p) for p in direct))]
    second = [e.diff(wrt) for e in first for wrt in (Z, *direct)]
    jacobians = [slopes(index, problem.symbols) for index in (z, *direct)]

    def table(exprs: list[sp.Expr]) -> OfBlock:
        return partial(columns, problem, tuple(e.xreplace({Z: z}) for e in exprs), theta)

    scores = [sp.Add(*map(sp.Mul, first, column)) for column in zip(*jacobians, strict=True)]
    whiten = _inverse(triangle(table(scores), rows))
    if whiten is None:
        return None
    # In coordinates where Σ ssᵀ is the identity, H is well conditioned even on timestamps.
    parts = table(second), table([e for jacobian in jacobians for e in jacobian])
    hessian = total(partial(_curvature, *parts, whiten), rows)
    if not problem.analysis.linear_predictor:
        bends = [first[0] * e for part in jacobians[0] for e in slopes(part, problem.symbols)]
        bend = column_sums(table(bends), rows).reshape(hessian.shape)
        hessian += whiten.T @ bend @ whiten
    if (inverse := _inverse(hessian)) is None:
        return None
    meat = triangle(partial(_left_out, table(scores), *parts, whiten, inverse), rows)
    return whiten @ inverse @ meat.T


def _turned(
    second: OfBlock, jacobians: OfBlock, whiten: np.ndarray, block: Block
) -> tuple[np.ndarray, np.ndarray]:
    """For each row J and CJ, where its Hessian is JᵀCJ."""
    n = len(block[0])
    turned = jacobians(block).reshape(n, -1, len(whiten)) @ whiten
    return turned, second(block).reshape(n, turned.shape[1], -1) @ turned


def _left_out(
    scores: OfBlock,
    second: OfBlock,
    jacobians: OfBlock,
    whiten: np.ndarray,
    inverse: np.ndarray,
    block: Block,
) -> np.ndarray:
    """Each row's score as it would be had the fit not seen that row."""
    turned, weighted = _turned(second, jacobians, whiten, block)
    leverage = np.sum(turned @ inverse * weighted, axis=(1, 2))
    # A row that alone fixes a parameter has h = 1 and no score.
    return scores(block) @ whiten / (1 - np.minimum(leverage, 0.99))[:, None]


def _curvature(second: OfBlock, jacobians: OfBlock, whiten: np.ndarray, block: Block) -> np.ndarray:
    turned, weighted = _turned(second, jacobians, whiten, block)
    return turned.reshape(-1, len(whiten)).T @ weighted.reshape(-1, len(whiten))


def _weighted(
    problem: Problem, rows: Rows, theta: np.ndarray, weight: sp.Expr, terms: tuple[sp.Expr, ...]
) -> np.ndarray:
    """The R of the matrix of `terms`, with each row multiplied by `weight`."""
    return triangle(partial(_times_first, partial(columns, problem, (weight, *terms), theta)), rows)


def _times_first(table: OfBlock, block: Block) -> np.ndarray:
    values = table(block)
    # A row whose variance rounds to zero, far out on a probit, carries no information.
    return values[:, 1:] * np.nan_to_num(values[:, :1], posinf=0)


def _inverse(matrix: np.ndarray) -> np.ndarray | None:
    """None if, in any units, the matrix is singular to rounding."""
    lengths = np.abs(matrix).max(axis=0)
    if not (np.isfinite(matrix).all() and lengths.all()) or np.linalg.cond(matrix / lengths) > 1e15:
        return None
    return np.linalg.inv(matrix)
