"""The sums of products of a large table, in four operations a product."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from symreg.kernels.double_double import DoubleDouble, two_sum

TILE = 256


def fused_products(left: np.ndarray, right: np.ndarray) -> DoubleDouble:
    """left·rightᵀ, which the caller knows to be symmetric but for the rounding of `left`."""
    return two_sum(*_products(left, right, left is right))


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return a(a, b, c), lambda context, builder, signature, args: builder.fma(*args)


# Compiled apart from its caller, whose freedom to reassociate would cancel the anchor.
@numba.njit(cache=True, fastmath=False)
def _split(a: float, b: float, anchor: float) -> tuple[float, float]:
    """a·b as a multiple of the anchor's last place, and the remainder."""
    top = _fma(a, b, anchor) - anchor
    return top, _fma(a, b, -top)


@numba.njit(cache=True, fastmath={"reassoc"})
def _dot(a: np.ndarray, b: np.ndarray, anchor: float) -> tuple[float, float]:
    """The tops share a last place, so they add exactly, in any order."""
    tops = rests = 0.0
    for i in range(len(a)):
        top, rest = _split(a[i], b[i], anchor)
        tops += top
        rests += rest
    return tops, rests


@numba.njit(cache=True, fastmath={"reassoc"})
def _norm(a: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * a[i]
    return np.sqrt(total)


@numba.njit(cache=True, nogil=True)
def _products(left: np.ndarray, right: np.ndarray, same: bool) -> tuple[np.ndarray, np.ndarray]:
    size, rows = left.shape
    high, low = np.zeros((size, size)), np.zeros((size, size))
    # By Cauchy and Schwarz, no partial sum of products exceeds the product of the norms.
    left_norms = np.array([_norm(row) for row in left])
    right_norms = left_norms if same else np.array([_norm(row) for row in right])
    anchors = 4 * np.outer(left_norms, right_norms)
    for start in range(0, rows, TILE):
        stop = start + TILE
        for j in range(size):
            for k in range(j if same else 0, size):
                tops, rests = _dot(left[j, start:stop], right[k, start:stop], anchors[j, k])
                high[j, k] += tops
                low[j, k] += rests
    for j in range(size if same else 0):
        high[j, :j], low[j, :j] = high[:j, j], low[:j, j]
    return high, low
