"""The sums of products of a large table, in four operations a product."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from symreg.kernels.quadratic.double_double import DoubleDouble, two_sum

TILE = 512

_two_sum = numba.njit(two_sum)


def _cached(function: Any) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # no folder can be written to
        return numba.njit(function, nogil=True)


def fused_products(left: np.ndarray, right: np.ndarray) -> DoubleDouble:
    """left·rightᵀ"""
    return DoubleDouble(*_products(left, right, left is right))


def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return a(a, b, c), lambda context, builder, signature, args: builder.fma(*args)


_fma: Any = intrinsic(_fused)


# Compiled apart from its caller, whose freedom to reassociate would cancel the anchor.
@numba.njit(fastmath=False)
def _split(a: float, b: float, anchor: float) -> tuple[float, float]:
    """a·b as a multiple of the anchor's last place, and the remainder."""
    top = _fma(a, b, anchor) - anchor
    return top, _fma(a, b, -top)


@numba.njit(fastmath={"reassoc"})
def _dot(a: np.ndarray, b: np.ndarray, anchor: float) -> tuple[float, float]:
    """The tops share a last place, so they add exactly, in any order."""
    tops = rests = 0.0
    for i in range(len(a)):
        top, rest = _split(a[i], b[i], anchor)
        tops += top
        rests += rest
    return tops, rests


@numba.njit(fastmath={"reassoc"})
def _norm(a: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * a[i]
    return np.sqrt(total)


@_cached
def _products(left: np.ndarray, right: np.ndarray, same: bool) -> tuple[np.ndarray, np.ndarray]:
    size, rows = left.shape
    high, low = np.zeros((size, size)), np.zeros((size, size))
    norms = np.empty((2, size))
    for start in range(0, rows, TILE):
        tile = slice(start, start + TILE)
        for j in range(size):
            norms[0, j] = _norm(left[j, tile])
            norms[1, j] = norms[0, j] if same else _norm(right[j, tile])
        for j in range(size):
            for k in range(j if same else 0, size):
                # By Cauchy and Schwarz, no partial sum exceeds the product of the norms.
                tops, rests = _dot(left[j, tile], right[k, tile], 4 * norms[0, j] * norms[1, k])
                total, lost = _two_sum(high[j, k], tops)
                high[j, k], low[j, k] = _two_sum(total, low[j, k] + lost + rests)
    for j in range(size if same else 0):
        high[j, :j], low[j, :j] = high[:j, j], low[:j, j]
    return high, low
