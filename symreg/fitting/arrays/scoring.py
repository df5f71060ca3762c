"""Newton's method for a generalised linear model, with as few products XᵀWX as will do.

Such a product costs many passes over the rows. So a large table starts from the fit to every
eighth row, and that fit's information, kept up to date by L-BFGS, serves until the last step.
Only the last information gives the standard errors, so earlier ones are summed in single precision.
Whatever is not plainly a well-conditioned maximum is left to the general solvers, which say why.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from symreg.core.limits import MAX_ENTRIES_WITH_ERRORS
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.arrays.glm import Glm, Precision, Slab, added, glm_of
from symreg.fitting.outcome import Outcome, Settings

# A step is measured by the root mean square of the change in the predictors, which have no units.
_LAST_STEP = 1e-6  # after which Newton's method has squared the error
_LAST_CHEAP_STEP = 1e-10  # where one more product costs next to nothing
_LEEWAY = 4  # by which a step that was meant to be the last may miss, before another product
_LONG_STEP = 2  # beyond this, the weights change too much for a quadratic to be a guide
# On any one row, as those of a rare level are. A standard error is off by half as much at most.
_LAST_CHANGE = 2e-5
_MOST_REVIEWS = 4  # if the classes are separated, each further step moves some row by about 1
_MOST_INFLATION = 1e7  # of a variance by collinearity, which leaves nine digits in the inverse
_MOST_ROUGH_INFLATION = 1e4  # and two, if the information is summed in single precision
_MOST_PASSES = 60
_DEAR = 30  # coefficients, beyond which XᵀWX costs several passes
_CHEAP, _TRIFLING = 2_000_000, 100_000  # multiplications in XᵀWX, beside the Python around them
_THINNING, _FEWEST_ROWS, _ROWS_PER_TERM = 8, 3000, 100  # of a sample that is worth fitting first
_MOST_SAMPLED = 2**21  # numbers that are drawn from a stream
_MOST_UPDATES = 12  # after which the information is worked out afresh
_SMALL_TRIANGLE = 48  # rows of one that is inverted in one piece

Sums = list[np.ndarray]


@dataclass(frozen=True, eq=False)
class _Table:
    """Rows in memory are laid out once. A stream's are laid out as they pass."""

    glm: Glm
    rows: Slab | Rows

    def total(self, summarise: Callable[[Slab], Sums]) -> Sums:
        if isinstance(self.rows, Slab):
            return summarise(self.rows)
        return self.rows.reduce(partial(_of_block, self.glm, summarise), added)

    def derivatives(self, theta: np.ndarray, precision: Precision | None) -> Sums:
        coefficients = theta.reshape(self.glm.places.shape)
        return self.total(partial(self.glm.derivatives, coefficients, precision))

    @property
    def is_cheap(self) -> bool:
        """Whether the information adds little to the cost of a pass."""
        return not isinstance(self.rows, Slab) or self.work <= _CHEAP

    @property
    def work(self) -> int:
        """The multiplications in XᵀWX."""
        return self.rows.count * self.glm.places.size**2

    def thinned(self) -> _Table | None:
        rows, size = self.rows, self.rows.count // _THINNING
        if size < max(_FEWEST_ROWS, _ROWS_PER_TERM * self.glm.places.shape[1]):
            return None
        if isinstance(rows, Slab):
            return _Table(self.glm, rows.every(_THINNING))
        size = min(size, _MOST_SAMPLED // len(self.glm.design.places))
        return _Table(self.glm, self.glm.slab(rows.sample(size)))


def _of_block(glm: Glm, summarise: Callable[[Slab], Sums], block: Block) -> Sums:
    return summarise(glm.slab(block))


class _Found(NamedTuple):
    theta: np.ndarray
    factor: np.ndarray  # F, where FFᵀ is the inverse of the information
    weight: float  # the information about the predictors, summed over the rows
    last_step: np.ndarray
    steps: int


@np.errstate(all="ignore")
def by_scoring(problem: Problem, rows: Rows, settings: Settings) -> Outcome | None:
    """None if the problem is of another kind, or anything about its minimum is in doubt."""
    if settings.method not in (None, "newton") or settings != Settings(
        settings.method, settings.start, seed=settings.seed
    ):
        return None
    if not (glm := glm_of(problem)) or glm.places.size > MAX_ENTRIES_WITH_ERRORS:
        return None
    table = _Table(glm, glm.slab(rows.load()) if rows.in_memory else rows)
    theta = np.zeros(glm.design.places.size)
    theta[list(settings.start)] = list(settings.start.values())
    aim = _LAST_CHEAP_STEP if rows.in_memory and table.work <= _TRIFLING else _LAST_STEP
    start, steps = theta[glm.places].ravel(), 0
    for _ in range(_MOST_REVIEWS):
        found = _by_newton(table, start, aim) if steps else _maximum(table, start, aim)
        if not found:
            return None
        start, inverse, steps = found.theta, found.factor, steps + found.steps
        coefficients, step = (a.reshape(glm.places.shape) for a in (start, found.last_step))
        sums, moving = table.total(partial(glm.review, coefficients, step / _LAST_CHANGE))
        if not moving:
            break
    if moving or not math.isfinite(loss := glm.row.loss(sums, rows.count)):
        return None
    theta, factor = np.zeros(len(theta)), np.zeros((len(theta), len(start)))
    theta[glm.places], factor[glm.places.ravel()] = coefficients, inverse
    return Outcome(theta, loss, True, "newton", steps, factor=factor)


def inverse_information(glm: Glm, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """`Outcome.factor` at a minimum that was found by other means."""
    information = _Table(glm, rows).derivatives(theta[glm.places], np.float64)[1]
    if (found := _inverse_factor(information, _MOST_INFLATION**2 / 100)) is None:
        return None
    factor = np.zeros((len(theta), len(found)))
    factor[glm.places.ravel()] = found
    return factor


def _maximum(table: _Table, theta: np.ndarray, aim: float) -> _Found | None:
    head, sample = None, table.thinned()
    if sample:  # its own error is about √(terms/rows), so there is no use in coming much nearer
        head = _maximum(sample, theta, math.sqrt(len(theta) / sample.rows.count))
    if head:
        theta = head.theta
    elif isinstance(table.rows, Slab) and not theta.any():
        theta = table.glm.start(table.rows)
    if table.is_cheap:
        return _by_newton(table, theta, aim)
    if head and sample:
        share = sample.rows.count / table.rows.count
        head = head._replace(factor=head.factor * math.sqrt(share), weight=head.weight / share)
    return _by_quasi_newton(table, head, theta, aim)


def _by_newton(table: _Table, theta: np.ndarray, aim: float) -> _Found | None:
    (score, information, weight), passes = table.derivatives(theta, np.float64), 1
    while passes < _MOST_PASSES:
        try:
            step = np.linalg.solve(information, score)
        except np.linalg.LinAlgError:
            return None
        if not (length := math.sqrt(abs(score @ step) / weight)) > aim:
            factor = _inverse_factor(information) if length <= aim else None
            return (
                None
                if factor is None
                else _Found(theta + step, factor, float(weight), step, passes)
            )
        step, (score, information, weight), tries = _moved(
            table, theta, score, step, length, np.float64
        )
        theta, passes = theta + step, passes + tries
    return None


def _by_quasi_newton(
    table: _Table, head: _Found | None, theta: np.ndarray, aim: float
) -> _Found | None:
    factor, weight = (head.factor, head.weight) if head else (None, 0.0)
    rough: Precision = np.float32
    precision = None if head else rough
    score, *curvature = table.derivatives(theta, precision)
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    passes, before = 1, math.inf
    while passes < _MOST_PASSES:
        if curvature:
            most = _MOST_INFLATION if precision is np.float64 else _MOST_ROUGH_INFLATION
            factor, weight, pairs = _inverse_factor(curvature[0], most), float(curvature[1]), []
        if factor is None:
            if precision is np.float64:
                return None
            precision = rough = np.float64
            score, *curvature = table.derivatives(theta, precision)
            continue
        step = _quasi_newton_step(score, factor, pairs)
        length = math.sqrt(abs(score @ step) / weight)
        if precision is np.float64 and length <= aim * (1 if passes == 1 else _LEEWAY):
            return _Found(theta + step, factor, weight, step, passes)
        ahead = length * min(length / before, 1) if pairs else length
        ahead *= max(1, len(theta) / _DEAR) ** 0.5  # a dear product must not miss
        precision = np.float64 if ahead <= aim else rough if len(pairs) == _MOST_UPDATES else None
        if length <= aim:  # rounding may hide whether so short a step overshoots
            (trial, *curvature), tries = table.derivatives(theta + step, precision), 1
        else:
            step, (trial, *curvature), tries = _moved(table, theta, score, step, length, precision)
        if (fall := score - trial) @ step > 0:
            pairs.append((step, fall))
        theta, score, before, passes = theta + step, trial, length, passes + tries
    return None


def _moved(
    table: _Table,
    theta: np.ndarray,
    score: np.ndarray,
    step: np.ndarray,
    length: float,
    precision: Precision | None,
) -> tuple[np.ndarray, Sums, int]:
    """As much of a step as does not far overshoot, the derivatives there, and the passes made."""
    if length > _LONG_STEP:  # exact for the intercept of a Poisson regression
        step = step * (math.log1p(length) / length)
    for tries in range(1, _MOST_PASSES + 1):  # noqa: B007
        found = table.derivatives(theta + step, precision)
        if found[0] @ step >= -(score @ step) / 2:
            break
        step = step / 2
    return step, found, tries


def _quasi_newton_step(
    score: np.ndarray, factor: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The two loops of L-BFGS, about a multiple of FFᵀ. A pair is a step and the score's fall."""
    shares = []
    for step, fall in reversed(pairs):
        shares.append(step @ score / (step @ fall))
        score = score - shares[-1] * fall
    found = factor @ (score @ factor)
    for step, fall in pairs[-1:]:
        found *= step @ fall / np.square(fall @ factor).sum()
    for (step, fall), share in zip(pairs, reversed(shares), strict=True):
        found += (share - fall @ found / (step @ fall)) * step
    return found


def _inverse_factor(matrix: np.ndarray, most: float = _MOST_INFLATION) -> np.ndarray | None:
    """F with FFᵀ the inverse, unless collinearity inflates a variance more than `most` times."""
    try:
        factor = _inverse_triangle(np.linalg.cholesky(matrix, upper=True))
    except np.linalg.LinAlgError:
        return None
    inflation = np.einsum("jk,jk->j", factor, factor) * matrix.diagonal()
    return factor if inflation.max() <= most else None


def _inverse_triangle(upper: np.ndarray) -> np.ndarray:
    """By halves, which takes a quarter of the work of a general inverse."""
    if len(upper) <= _SMALL_TRIANGLE:
        return np.linalg.inv(upper)
    half, found = len(upper) // 2, np.zeros(upper.shape)
    top = found[:half, :half] = _inverse_triangle(upper[:half, :half])
    bottom = found[half:, half:] = _inverse_triangle(upper[half:, half:])
    found[:half, half:] = -top @ upper[:half, half:] @ bottom
    return found
