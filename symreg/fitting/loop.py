"""The one descent loop. It is plain Python that Numba can compile, so a small job need not."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

# gradient(theta, table, rows, n, out) estimates the gradient on n rows from some rows of a table.
Gradient = Callable[[np.ndarray, np.ndarray, np.ndarray, int, np.ndarray], None]


class Pace(NamedTuple):
    """The step is rate/(1 + decay·t), taken as if each term were centred and scaled."""

    rate: float
    decay: float
    scale: np.ndarray  # one over each term's spread
    mean: np.ndarray  # each term's mean, which the intercept takes up
    intercept: int

    def scaled(self, gradient: np.ndarray) -> np.ndarray:
        return (gradient - self.mean * gradient[self.intercept]) * self.scale


def plain(rate: float, size: int) -> Pace:
    return Pace(float(rate), 0.0, np.ones(size), np.zeros(size), 0)


def descend(
    gradient: Gradient,
    table: np.ndarray,
    order: np.ndarray,
    batch: int,
    theta: np.ndarray,
    bounds: np.ndarray,
    pace: Pace,
    moments: np.ndarray,
    taken: int,
    stride: int,
    path: np.ndarray,
) -> int:
    """Move theta in place, writing it to a row of `path` after each `stride` steps.

    Steps take `batch` rows of `order` in turn. Adam's two averages are the rows of `moments`;
    with no rows, the step is the gradient's. Returns how many steps moved theta.
    """
    size, count, adam = len(theta), len(order), len(moments) > 0
    slope, first, moving = np.empty(size), 0, 0
    scale, mean, intercept = pace.scale, pace.mean, pace.intercept
    forget, forget_squares = 0.9**taken, 0.999**taken
    for record in range(len(path)):
        for step in range(record * stride, (record + 1) * stride):
            last = min(first + batch, count)
            gradient(theta, table, order[first:last], count, slope)
            # A short last batch counts for less, so that every row counts alike.
            rate = pace.rate * (last - first) / (batch * (1 + pace.decay * (taken + step)))
            first = last if last < count else 0
            if adam:
                forget, forget_squares = 0.9 * forget + 1e-300, 0.999 * forget_squares + 1e-300
            level, shift, moved = slope[intercept], 0.0, False
            for k in range(size):
                push = (slope[k] - mean[k] * level) * scale[k]
                if adam:
                    moments[0, k] += 0.1 * (push - moments[0, k])
                    moments[1, k] += 0.001 * (push * push - moments[1, k])
                    spread = np.sqrt(moments[1, k] / (1 - forget_squares))
                    push = moments[0, k] / (1 - forget) / (spread + moments[2, k])
                value = min(max(theta[k] - rate * scale[k] * push, bounds[0, k]), bounds[1, k])
                shift += mean[k] * (value - theta[k])
                moved |= value != theta[k]
                theta[k] = value
            theta[intercept] -= shift
            if moved:
                moving = step + 1
        for k in range(size):
            path[record, k] = theta[k]
    return moving


def quadratic_gradient(
    theta: np.ndarray, table: np.ndarray, rows: np.ndarray, n: int, out: np.ndarray
) -> None:
    """Hθ + g, where the table is [H | g]."""
    for j in range(len(theta)):
        total = table[j, -1]
        for k in range(len(theta)):
            total += table[j, k] * theta[k]
        out[j] = total


@cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from numba import njit

    return njit(function, error_model="numpy", nogil=True)
