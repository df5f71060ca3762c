"""Arrays of numbers with about 31 digits, each held as the sum of two floats.

They index and combine as NumPy arrays of `Fraction`s do, so the same code runs on either.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

Precise: TypeAlias = "DoubleDouble | np.ndarray"  # the array holds Fractions


@dataclass(frozen=True)
class DoubleDouble:
    high: Any
    low: Any

    @staticmethod
    def add(a: Any, b: Any) -> DoubleDouble:
        """The exact sum of two floats."""
        return DoubleDouble(*two_sum(a, b))

    @staticmethod
    def nearest(values: Sequence[Fraction]) -> DoubleDouble:
        high = [float(value) for value in values]
        low = [float(v - Fraction(h)) if v != h else 0.0 for v, h in zip(values, high, strict=True)]
        return DoubleDouble(np.array(high), np.array(low))

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, index: Any) -> DoubleDouble:
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Any, value: Precise) -> None:
        assert isinstance(value, DoubleDouble)
        self.high[index], self.low[index] = value.high, value.low

    def copy(self) -> DoubleDouble:
        return DoubleDouble(self.high.copy(), self.low.copy())

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        total, lost = two_sum(self.high, other.high)
        return DoubleDouble.add(total, lost + (self.low + other.low))

    def __sub__(self, other: DoubleDouble) -> DoubleDouble:
        return self + -other

    def __mul__(self, other: DoubleDouble) -> DoubleDouble:
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        product = self.high * other.high
        error = ((a * c - product) + a * d + b * c) + b * d
        return DoubleDouble.add(product, error + (self.high * other.low + self.low * other.high))

    def __truediv__(self, other: DoubleDouble) -> DoubleDouble:
        first = self.high / other.high
        return DoubleDouble.add(first, (self - other * DoubleDouble(first, 0.0)).high / other.high)

    def less_outer(self, left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
        """self - left·rightᵀ. BLAS forms the products of halves, the larger two without error."""
        (a, b), (c, d) = _halves(-left.high), _halves(right.high)
        lefts, rights = np.array([a, b, -left.high, -left.low]).T, [d, c, d, right.low, right.high]
        across = np.array(rights)
        total, lost = two_sum(self.high, np.multiply.outer(a, c))
        total, more = two_sum(total, lefts[:, :2] @ across[:2])
        lost += more
        lost += self.low
        lost += lefts[:, 1:] @ across[2:]
        return DoubleDouble.add(total, lost)

    def sum(self, axis: int) -> DoubleDouble:
        parts = map(DoubleDouble, np.moveaxis(self.high, axis, 0), np.moveaxis(self.low, axis, 0))
        return sum(parts, DoubleDouble(0.0, 0.0))


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """a + b, and what rounding it lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits that add up to `a`, so that their products are exact."""
    scaled = a * (2.0**27 + 1)
    top = scaled - (scaled - a)
    return top, a - top


def less_outer(matrix: Precise, left: Any, right: Any) -> Precise:
    """matrix - left·rightᵀ"""
    if isinstance(matrix, DoubleDouble):
        return matrix.less_outer(left, right)
    return matrix - left[:, None] * right


def rounded(values: Precise | Sequence[Fraction]) -> np.ndarray:
    return np.array(values.high if isinstance(values, DoubleDouble) else values, dtype=float)


def fractions(values: Precise) -> tuple[Fraction, ...]:
    if isinstance(values, DoubleDouble):
        return tuple(
            Fraction(h) + Fraction(v) for h, v in zip(values.high, values.low, strict=True)
        )
    return tuple(values)


def noise(values: Precise) -> float:
    """The share of a sum of squares below which this arithmetic cannot tell it from zero."""
    return 1e-26 if isinstance(values, DoubleDouble) else 1e-140


def shortened(values: np.ndarray) -> np.ndarray:
    """Fractions rounded to 512 bits, which is 154 digits."""

    def short(value: Fraction) -> Fraction:
        unit = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length() - 512)
        return value // unit * unit

    return np.vectorize(short, otypes=[object])(values)


def like(template: Precise, values: Sequence[Fraction]) -> Precise:
    """The values in the template's arithmetic."""
    if isinstance(template, DoubleDouble):
        return DoubleDouble.nearest(values)
    return np.array(values, dtype=object)


def zeros(template: Precise, *shape: int) -> Precise:
    if isinstance(template, DoubleDouble):
        return DoubleDouble(np.zeros(shape), np.zeros(shape))
    return np.full(shape, Fraction(0), dtype=object)
