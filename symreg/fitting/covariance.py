"""The covariance of the estimates that fits each kind of loss.

Each is kept as a factor F, with covariance FFᵀ. A variance ‖Fᵀg‖² then cancels half as many
digits as gᵀ(FFᵀ)g would.
"""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np
import sympy as sp

from symreg.core import calculus
from symreg.core.functions import N, Sigmoid
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.matrices import columns, total, triangle
from symreg.fitting.row_loss import P, link, predictor, row_loss
from symreg.kernels.quadratic import Quadratic
from symreg.kernels.quadratic_sums import split

Z = sp.Dummy("z", real=True)


@lru_cache(maxsize=128)
def slopes(expr: sp.Expr, theta: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, ...]:
    affine = calculus.as_affine(expr, theta)
    return affine.coefficients if affine else tuple(calculus.partial(expr, p) for p in theta)


def from_sums(quadratic: Quadratic) -> np.ndarray:
    """(XᵀWX)⁻¹, from the Hessian that is already factored."""
    squares = quadratic.problem.squares
    assert squares
    multiple = quadratic.sums.number(2 * squares.scale * split(squares.rows.weight)[0])
    return quadratic.solved.inverse_factor * np.sqrt(float(multiple))


def from_jacobian(problem: Problem, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """(JᵀWJ)⁻¹, where J is the Jacobian of what the loss squares."""
    square = row_loss(problem).square
    assert square
    return _inverse(_weighted(problem, rows, theta, sp.sqrt(square.weight), square.root))


def inverse_information(problem: Problem, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """(JᵀV⁻¹J)⁻¹, where V holds the variance of each response."""
    z, mean = predictor(problem), link(problem, Z)
    # 1 - sigmoid(z) rounds to zero long before sigmoid(-z) does.
    rest = Sigmoid(-Z) if isinstance(mean, Sigmoid) else 1 - mean
    slope = mean * rest if isinstance(mean, Sigmoid) else mean.diff(Z)
    variance = mean * rest if row_loss(problem).family == "bernoulli" else mean
    return _inverse(_weighted(problem, rows, theta, sp.sqrt(slope**2 / variance).subs(Z, z), z))


def sandwich(problem: Problem, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """H⁻¹(Σ ssᵀ)H⁻¹, where s is the gradient of one row's loss and H the Hessian of their sum."""
    summand = row_loss(problem).summand
    assert summand is not None
    summand = summand.xreplace({N: rows.count})
    z, mean = predictor(problem), link(problem, Z)
    # One row's loss depends on θ through z, and through any parameter that the loss names.
    direct = [p for p in problem.symbols if summand.has(p)]
    slope = calculus.without_idle_kinks(summand.diff(P)) * mean.diff(Z).xreplace({mean: P})
    if mean != Z and summand.has(sp.log):
        slope = sp.cancel(slope)
    first = [e.xreplace({P: mean}) for e in (slope, *(summand.diff(p) for p in direct))]
    second = [e.diff(wrt) for e in first for wrt in (Z, *direct)]
    jacobians = [slopes(index, problem.symbols) for index in (z, *direct)]
    bends = [first[0] * e for slope in jacobians[0] for e in slopes(slope, problem.symbols)]

    def table(exprs: list[sp.Expr]) -> partial[np.ndarray]:
        return partial(columns, problem, tuple(e.xreplace({Z: z}) for e in exprs), theta)

    scores = [sp.Add(*map(sp.Mul, first, column)) for column in zip(*jacobians, strict=True)]
    whiten = _inverse(triangle(table(scores), rows))
    if whiten is None:
        return None
    # In coordinates where Σ ssᵀ is the identity, H is well conditioned even on timestamps.
    parts = table(second), table([e for jacobian in jacobians for e in jacobian])
    hessian = total(partial(_curvature, *parts, whiten), rows)
    if any(bends):
        bend = total(partial(_column_sums, table(bends)), rows).reshape(hessian.shape)
        hessian += whiten.T @ bend @ whiten
    inverse = _inverse(hessian)
    return None if inverse is None else whiten @ inverse


def _curvature(
    second: partial[np.ndarray], jacobians: partial[np.ndarray], whiten: np.ndarray, block: Block
) -> np.ndarray:
    n = len(block[0])
    turned = jacobians(block).reshape(n, -1, len(whiten)) @ whiten
    weighted = second(block).reshape(n, turned.shape[1], -1) @ turned
    return turned.reshape(-1, len(whiten)).T @ weighted.reshape(-1, len(whiten))


def _column_sums(table: partial[np.ndarray], block: Block) -> np.ndarray:
    return table(block).sum(axis=0)


def _weighted(
    problem: Problem, rows: Rows, theta: np.ndarray, weight: sp.Expr, expr: sp.Expr
) -> np.ndarray:
    """The R of the Jacobian of `expr`, with each row multiplied by `weight`."""
    table = partial(columns, problem, (weight, *slopes(expr, problem.symbols)), theta)
    return triangle(partial(_times_first, table), rows)


def _times_first(table: partial[np.ndarray], block: Block) -> np.ndarray:
    values = table(block)
    return values[:, 1:] * values[:, :1]


def _inverse(matrix: np.ndarray) -> np.ndarray | None:
    """None if, in any units, the matrix is singular to rounding."""
    lengths = np.abs(matrix).max(axis=0)
    if not (np.isfinite(matrix).all() and lengths.all()) or np.linalg.cond(matrix / lengths) > 1e15:
        return None
    return np.linalg.inv(matrix)
