"""Tall matrices with a row for each row of the data, reduced a slice at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np
import sympy as sp

from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.levels.layout import layout_of
from symreg.fitting.tolerances import DEPENDENT, INVOLVED, SINGULAR, TINY
from symreg.kernels import evaluation, evaluator

SLICE = 8192

OfBlock = Callable[[Block], np.ndarray]
Merge = Callable[[np.ndarray, np.ndarray], np.ndarray]

cached_evaluator = lru_cache(maxsize=4096)(evaluator)
_evaluation = lru_cache(maxsize=4096)(evaluation)


@np.errstate(all="ignore")
def columns(
    problem: Problem, exprs: tuple[sp.Expr, ...], theta: np.ndarray, block: Block
) -> np.ndarray:
    """The matrix with a column for each expression."""
    if problem.grouping:
        theta = layout_of(problem).on_rows(theta, block)
    else:
        theta = np.asarray(theta, float)
    table = np.empty((len(block[0]), len(exprs)), order="F")
    for k, values in enumerate(_evaluation(exprs, problem)(theta, block, len(table))):
        table[:, k] = values
    return table


def total(summarise: OfBlock, rows: Rows, merge: Merge = operator.add) -> np.ndarray:
    """Merge the summaries of all slices, in one pass."""
    return rows.reduce(partial(_by_slices, summarise, merge), merge)


def column_sums(matrix: OfBlock, rows: Rows) -> np.ndarray:
    return total(partial(_column_sums, matrix), rows)


def sum_of(problem: Problem, expr: sp.Expr, theta: np.ndarray, rows: Rows) -> np.float64:
    return column_sums(partial(columns, problem, (expr,), theta), rows)[0]


def gram(matrix: OfBlock, rows: Rows) -> np.ndarray:
    """AᵀA"""
    return total(partial(_gram, matrix), rows)


def triangle(matrix: OfBlock, rows: Rows) -> np.ndarray:
    """The square R of A = QR, which keeps the digits that AᵀA loses."""
    return total(partial(_triangle, matrix), rows, stacked)


def stacked(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """The R of one matrix above another."""
    return _r(np.vstack([upper, lower]))


def dependent(root: np.ndarray) -> np.ndarray:
    """From the R of a matrix, which of its columns take part in a combination that is zero."""
    if not np.isfinite(root).all():
        return np.zeros(root.shape[1], bool)
    scaled = root / np.maximum(abs(root).max(axis=0), TINY)
    _, singular, axes = np.linalg.svd(scaled / np.maximum(np.linalg.norm(scaled, axis=0), TINY))
    return np.asarray(abs(axes[singular <= DEPENDENT]).max(axis=0, initial=0) > INVOLVED)


def inverse(matrix: np.ndarray) -> np.ndarray | None:
    """None if, in any units, the matrix is singular to rounding."""
    lengths = np.abs(matrix).max(axis=0)
    if (
        not (np.isfinite(matrix).all() and lengths.all())
        or np.linalg.cond(matrix / lengths) > SINGULAR
    ):
        return None
    return np.linalg.inv(matrix)


@np.errstate(all="ignore")
def _by_slices(summarise: OfBlock, merge: Merge, block: Block) -> np.ndarray:
    if len(block[0]) <= SLICE:
        return summarise(block)
    starts = range(0, len(block[0]), SLICE)
    return reduce(merge, (summarise(tuple(c[k : k + SLICE] for c in block)) for k in starts))


def _column_sums(matrix: OfBlock, block: Block) -> np.ndarray:
    return matrix(block).sum(axis=0)


def _gram(matrix: OfBlock, block: Block) -> np.ndarray:
    table = matrix(block)
    return table.T @ table


def _triangle(matrix: OfBlock, block: Block) -> np.ndarray:
    table = matrix(block)
    size = table.shape[1]
    return _r(table) if len(table) >= size else stacked(table, np.zeros((size, size)))


def _r(table: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(table, mode="r"))
