"""The inverse of a positive definite matrix, as FFᵀ."""

from __future__ import annotations

from functools import partial

import numpy as np

from symreg.kernels.cores import shared

_ONE_PIECE = 40  # rows of a matrix that LAPACK takes whole
_BAND = 128  # rows of a triangle that are multiplied at once
_WORTH_SHARING = 300  # rows of a triangle

# On a few terms, NumPy's checks of the arguments take twice as long as the work. The functions
# beneath them, if they are there, give NaN where those raise LinAlgError. SciPy's LAPACK is as
# quick and is public, but to import it takes longer than a few hundred such fits.
_UNCHECKED = getattr(np.linalg, "_umath_linalg", None)
solve = getattr(_UNCHECKED, "solve1", np.linalg.solve)
_invert = getattr(_UNCHECKED, "inv", np.linalg.inv)
_cholesky = getattr(_UNCHECKED, "cholesky_up", partial(np.linalg.cholesky, upper=True))


def inverse_factor(matrix: np.ndarray, most: float) -> np.ndarray | None:
    """An upper triangle. None if collinearity inflates a variance more than `most` times."""
    factor = np.zeros(matrix.shape)
    try:
        _fill(factor, matrix)
    except np.linalg.LinAlgError:
        return None
    inflation = np.vecdot(factor, factor) * matrix.diagonal()
    return factor if inflation[inflation.argmax()] <= most else None


def uncorrelated_factor(moments: np.ndarray, intercept: int, most: float) -> np.ndarray | None:
    """The same for XᵀWX, from the sums of the terms and of their squares, if those say all."""
    sums, squares = moments
    means = sums / sums[intercept]
    means[intercept] = 0
    centred = squares - means * sums
    if not (squares < most * centred).all():
        return None
    factor = np.diag(scales := centred**-0.5)
    factor[intercept] -= means * scales
    return factor


def _fill(factor: np.ndarray, matrix: np.ndarray) -> None:
    """By halves, so that nearly all the work is in products, which BLAS does fastest."""
    if len(matrix) <= _ONE_PIECE:
        factor[:] = _invert(_cholesky(matrix))
        return
    half = len(matrix) // 16 * 8
    top, bottom = factor[:half, :half], factor[half:, half:]
    _fill(top, matrix[:half, :half])
    corner = _times(top.T, matrix[:half, half:], is_lower=True)  # of the Cholesky factor
    _fill(bottom, matrix[half:, half:] - corner.T.dot(corner))
    np.negative(_times(bottom.T, _times(top, corner).T, is_lower=True).T, out=factor[:half, half:])


def _times(triangle: np.ndarray, matrix: np.ndarray, is_lower: bool = False) -> np.ndarray:
    """A product that skips most of the zeros."""
    if len(triangle) <= _BAND:
        return triangle @ matrix
    found = np.empty(matrix.shape)

    def band(start: int) -> None:
        rows = slice(start, start + _BAND)
        inner = slice(rows.stop) if is_lower else slice(start, None)
        np.matmul(triangle[rows, inner], matrix[inner], out=found[rows])

    starts = range(0, len(triangle), _BAND)
    starts = starts[::-1] if is_lower else starts  # the longest first
    shared(band, starts) if len(triangle) >= _WORTH_SHARING else [*map(band, starts)]
    return found
