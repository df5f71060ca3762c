"""Newton's method for a generalised linear model, with as few products XᵀWX as will do.

Such a product costs many passes over the rows. So a large table starts from the fit to a sample,
and that fit's information, kept up to date by L-BFGS, serves until the last step. Only the last
score and information give the result, so earlier ones are summed in single precision.

A step is measured by the root mean square of the change in the predictors, which have no units.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from symreg.fitting.arrays.factors import inverse_factor, solve, uncorrelated_factor
from symreg.fitting.arrays.responses import WHOLE, Information
from symreg.fitting.arrays.slab import Sums
from symreg.fitting.arrays.table import Table

LAST_STEP = 1e-6  # after which Newton's method has squared the error
_LAST_CHEAP_STEP = 1e-10  # where one more product costs next to nothing
_SQUARING = 0.2  # a step is about this multiple of the square of the one before
_LEEWAY = 4  # by which a step that was meant to be the last may miss, before another product
_LONG_STEP = 2  # beyond this, the weights change too much for a quadratic to be a guide
_SHORT_STEP, _OVERSHOOT = 0.3, 3  # within this the loss is nearly quadratic
MOST_INFLATION = 1e7  # of a variance by collinearity, which leaves nine digits in the inverse
_MOST_ROUGH_INFLATION = 1e4  # and two, if the information is summed in single precision
_ROUNDING = 1e-7  # of a predictor in single precision, as a share of its parts
_MOST_PASSES = 60
_CHEAP, _TRIFLING = 2_000_000, 100_000  # multiplications in XᵀWX, beside the Python around them
_PER_PASS = 30  # for each so many coefficients, XᵀWX costs as much as one more pass
_RENEWAL = 6  # passes: what a fresh XᵀWX costs besides, with those that must follow it
_RECENT = 3  # steps, which show how fast they shorten


class Found(NamedTuple):
    theta: np.ndarray
    inverse: Inverse | None  # None on failure
    last_step: np.ndarray
    steps: int


class Inverse(NamedTuple):
    """Of the information: FFᵀ, or its Kronecker product with a matrix `between` the predictors."""

    factor: np.ndarray
    weight: float  # the information about the predictors, summed over the rows
    between: np.ndarray | None = None

    @staticmethod
    def of(matrix: np.ndarray, weight: float, most: float) -> Inverse | None:
        factor = inverse_factor(matrix, most)
        return None if factor is None else Inverse(factor, weight)

    def times(self, score: np.ndarray) -> np.ndarray:
        if self.between is None:
            return self.factor.dot(score.dot(self.factor))
        own = self.between.dot(score.reshape(len(self.between), -1))
        return own.dot(self.factor).dot(self.factor.T).ravel()


def aim_of(table: Table) -> float:
    return _LAST_CHEAP_STEP if table.slab and table.work <= _TRIFLING else LAST_STEP


def maximum(table: Table, theta: np.ndarray | None, aim: float) -> Found:
    """With no `theta`, from the model's own start. The last step is about as short as `aim`."""
    inverse, is_dear = None, table.glm.places.shape[1] > _PER_PASS * _RENEWAL
    if is_dear and table.seems_uncorrelated():
        return _by_quasi_newton(table, theta, aim, Information.DIAGONAL)
    if sample := table.thinned():
        # Its own error is about √(terms/rows), so there is no use in coming much nearer.
        head = maximum(sample, theta, math.sqrt(table.glm.places.size / sample.rows.count))
        if own := head.inverse:
            theta, share = head.theta, sample.rows.count / table.rows.count
            inverse = Inverse(own.factor * math.sqrt(share), own.weight / share, own.between)
    if table.work <= _CHEAP or not table.slab:
        return by_newton(table, theta, aim)  # the information adds little to the cost of a pass
    return _by_quasi_newton(table, theta, aim, inverse or Information.PRODUCT)


def by_newton(table: Table, start: np.ndarray | None, aim: float) -> Found:
    theta = step = table.start() if start is None else start
    wanted: Information | None = WHOLE
    (score, *curvature), passes = table.derivatives(theta, wanted), 1
    while passes < _MOST_PASSES:
        if curvature:
            matrix, weight = information(*curvature)
        try:
            found = solve(matrix, score)
        except np.linalg.LinAlgError:
            break
        if not math.isfinite(length := math.sqrt(abs(rise := score.dot(found)) / weight)):
            break
        step = found
        if length <= aim * _LEEWAY and wanted is WHOLE:
            return Found(theta + step, Inverse.of(matrix, weight, MOST_INFLATION), step, passes)
        if passes == 1 and start is None and length < _LONG_STEP:
            step = table.glm.first_step(theta, step, rise / table.rows.count, length)
        if _SQUARING * length**2 <= aim or length > _LONG_STEP:
            wanted = WHOLE
        else:  # the next step will not be the last, and this information may bring it near enough
            wanted = None if length**3 < aim and wanted and table.slab else table.glm.row.steering
        theta, (score, *curvature), tries = _moved(table, theta, step, rise / 2, length, wanted)
        passes += tries
    return Found(theta, None, step, passes)


def _by_quasi_newton(
    table: Table, start: np.ndarray | None, aim: float, first: Inverse | Information
) -> Found:
    """`first` is the inverse to begin with, or how to work it out."""
    inverse, wanted = (first, None) if isinstance(first, Inverse) else (None, first)
    theta = step = table.start() if start is None else start
    price = len(theta) / _PER_PASS
    is_sample = aim > LAST_STEP
    # A sample's last information only steers, and may cost more than the passes that it saves.
    last = None if is_sample and price > _RENEWAL else WHOLE
    used = steering = table.rough()
    is_near = False
    (score, *curvature), passes = used.derivatives(theta, wanted), 1
    memory = _Memory()
    while passes < _MOST_PASSES:
        if curvature:
            inverse, memory = _inverse(used, wanted, *curvature), _Memory()
        if not inverse:
            if wanted is WHOLE and used is table:
                break
            wanted, used, steering = WHOLE, table, table
            score, *curvature = table.derivatives(theta, wanted)
            continue
        step = memory.step(score, inverse)
        memory.lengths.append(length := math.sqrt(abs(rise := score.dot(step)) / inverse.weight))
        if length <= aim * _LEEWAY and wanted is last and (is_sample or used is table):
            return Found(theta + step, inverse, step, passes)
        if not math.isfinite(length):
            break
        if passes == 1 and start is None and length < _LONG_STEP:
            step = table.glm.first_step(theta, step, rise / table.rows.count, length)
        if steering.is_rough and not is_near and (is_near := length < _SHORT_STEP**3):
            steering = steering if _ROUNDING * table.bulk(theta) < aim else table
        if memory.next_length * max(1, price) ** 0.5 <= aim:  # a dear product must not miss
            wanted, used = last, steering if is_sample else table
        else:
            wanted, used = WHOLE if memory.is_stale(aim, price) else None, steering
        # A short step that overshoots is kept, since it teaches as much. Of the very shortest,
        # rounding may hide whether they do.
        is_short = length < _SHORT_STEP
        most = math.inf if length <= aim else rise * (_OVERSHOOT if is_short else 1 / 2)
        moved, (trial, *curvature), tries = _moved(used, theta, step, most, length, wanted)
        passes += tries
        if not curvature and (bend := (fall := score - trial).dot(step := moved - theta)) > 0:
            memory.pairs.append((step, fall, bend))
            if is_short:  # the score is linear along it, which shows the best point with no pass
                share = min(score.dot(step) / bend, _OVERSHOOT)
                moved, trial = theta + share * step, score - share * fall
        theta, score = moved, trial
    return Found(theta, None, step, passes)


class _Memory:
    """What the steps have shown since the information was last worked out."""

    def __init__(self) -> None:
        # A step, the score's fall along it, and their product.
        self.pairs: list[tuple[np.ndarray, np.ndarray, float]] = []
        self.lengths: list[float] = []

    def step(self, score: np.ndarray, inverse: Inverse) -> np.ndarray:
        """The two loops of L-BFGS."""
        shares = []
        for step, fall, bend in reversed(self.pairs):
            shares.append(step.dot(score) / bend)
            score = score - shares[-1] * fall
        found = inverse.times(score)
        for _, fall, bend in self.pairs[-1:]:
            found *= bend / fall.dot(inverse.times(fall))
        for (step, fall, bend), share in zip(self.pairs, reversed(shares), strict=True):
            found += (share - fall.dot(found) / bend) * step
        return found

    @property
    def _rate(self) -> float:
        """By which each step is shorter than the one before."""
        recent = self.lengths[-_RECENT - 1 :]
        return min((recent[-1] / recent[0]) ** (1 / (len(recent) - 1)), 1) if recent[1:] else 1

    @property
    def next_length(self) -> float:
        """At the slower of that rate and the latest one."""
        *before, length = self.lengths[-2:]
        return length * max(self._rate, *(min(length / other, 1) for other in before), 0)

    def is_stale(self, aim: float, price: float) -> bool:
        """Whether fresh information, at a price in passes, would come to the aim sooner."""
        is_known = len(self.lengths) > max(_RECENT, price / _RECENT)
        return is_known and self.lengths[-1] * self._rate ** (price + _RENEWAL) > aim


def _moved(
    table: Table,
    theta: np.ndarray,
    step: np.ndarray,
    most: float,
    length: float,
    wanted: Information | None,
) -> tuple[np.ndarray, Sums, int]:
    """As far along a step as does not much overshoot, the derivatives there, and the passes made.

    There, the log-likelihood may fall along the step with a slope of `most`.
    """
    # Exact for the intercept of a Poisson regression.
    share = math.log1p(length) / length if length > _LONG_STEP else 1
    for tries in range(1, _MOST_PASSES + 1):  # noqa: B007
        found = table.derivatives(moved := theta + (step if share == 1 else share * step), wanted)
        if found[0].dot(step) >= -most:
            break
        share /= 2
    return moved, found, tries


def information(blocks: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, float]:
    """From the sums of `Glm.derivatives`: the whole matrix, and `Inverse.weight`."""
    if not totals.ndim:
        return blocks, totals  # type: ignore[return-value]
    pairs = zip(totals.tolist(), _pairs(len(totals)), strict=True)
    return _of_pairs(blocks), sum(total for total, (j, k) in pairs if j == k)


def _pairs(count: int) -> Iterator[tuple[int, ...]]:
    return combinations_with_replacement(range(math.isqrt(2 * count)), 2)


def _of_pairs(blocks: np.ndarray) -> np.ndarray:
    """A block for each pair of classes. One class gains only what another loses."""
    count, size = math.isqrt(2 * len(blocks)), blocks.shape[1]
    found = np.empty((count, size, count, size))
    for block, (j, k) in zip(blocks, _pairs(len(blocks)), strict=True):
        found[j, :, k] = found[k, :, j] = block if j == k else -block
    return found.reshape(count * size, -1)


def _inverse(
    table: Table, kind: Information | None, blocks: np.ndarray, totals: np.ndarray
) -> Inverse | None:
    """The inverse of A ⊗ B is that of A ⊗ that of B."""
    most = _MOST_ROUGH_INFLATION if table.is_rough else MOST_INFLATION
    if kind is WHOLE or not totals.ndim:
        return Inverse.of(*information(blocks, totals), most)
    between = _of_pairs(totals[:, None, None])
    left = inverse_factor(between / totals.mean(), most)
    if kind is Information.DIAGONAL:
        assert table.glm.unit_intercept is not None
        right = uncorrelated_factor(blocks, table.glm.unit_intercept, most)
    else:
        right = inverse_factor(blocks, most)
    return None if left is None or right is None else Inverse(right, between.trace(), left @ left.T)
