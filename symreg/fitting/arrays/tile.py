"""Some rows of a design matrix X, and their products Xθ, Xᵀg and XᵀWX.

These go by `dot`, which lets other threads run meanwhile. `@` does so only if its result is large.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symreg.kernels.cores import has_small_products

SMALL_PRODUCT = 10**6  # multiplications, up to which BLAS does not first copy its matrices
_FEW_TERMS = 16  # too few to gain by working out only a triangle
_FEW_PREDICTORS = 4  # too few to repay a copy of X


class _Bands(NamedTuple):
    """How a triangle of XᵀWX is cut into small products, whose sides stay in the first cache."""

    terms: int
    rows: int
    most_terms: int  # beyond these, BLAS's own triangle is quicker


_BY_TERM, _BY_ROW = _Bands(8, 512, 100), _Bands(16, 128, 320)  # as X lies in memory


class Tile:
    """The rows lie along the last axis of each array."""

    def __init__(
        self, terms: np.ndarray, offset: np.ndarray | None, data: Sequence[np.ndarray]
    ) -> None:
        self.terms = terms  # Xᵀ, in one piece of memory
        self.offset = offset
        self.data = data  # the response, and whatever else the family reads
        self.count = terms.shape[1]

    @staticmethod
    def joined(tiles: Sequence[Tile], step: int) -> Tile:
        """Of every so many rows of each."""

        def sampled(*arrays: np.ndarray) -> np.ndarray:
            return np.concatenate([values[..., ::step] for values in arrays], axis=-1)

        offsets = [tile.offset for tile in tiles if tile.offset is not None]
        return Tile(
            sampled(*(tile.terms for tile in tiles)),
            sampled(*offsets) if offsets else None,
            [*map(sampled, *(tile.data for tile in tiles))],
        )

    def changes(self, coefficients: np.ndarray) -> np.ndarray:
        """Xθ"""
        return coefficients.dot(self.terms)

    def predictors(self, coefficients: np.ndarray) -> np.ndarray:
        found = self.changes(coefficients)
        return found if self.offset is None else found + self.offset

    def score(self, slopes: np.ndarray) -> np.ndarray:
        """Xᵀg"""
        return slopes.dot(self.terms.T)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """XᵀWX"""
        terms, size = self.terms, len(self.terms)
        is_quick = size <= _FEW_TERMS or has_small_products()
        if is_quick and self.count * size**2 <= SMALL_PRODUCT:
            return (terms * weights).dot(terms.T)
        bands = _BY_TERM if terms.flags.c_contiguous else _BY_ROW
        most = bands.most_terms if terms.itemsize == 8 else _BY_TERM.most_terms
        if is_quick and size <= most:
            return _in_bands(terms * weights, terms, bands)
        scaled = terms * np.sqrt(weights)  # of whose square BLAS works out one triangle
        return scaled.dot(scaled.T)

    def moments(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sums of the terms, and of their squares."""
        weights = weights.astype(self.terms.dtype, copy=False)
        return np.array([self.terms.dot(weights), np.square(self.terms).dot(weights)], float)


class CompiledTile(Tile):
    """One of so many, and so wide, that machine code for XᵀWX is worth compiling."""

    def gram(self, weights: np.ndarray) -> np.ndarray:
        from symreg.kernels.compiled.gram import gram

        return gram(self.terms, weights)


def _in_bands(left: np.ndarray, right: np.ndarray, bands: _Bands) -> np.ndarray:
    """A symmetric product of one matrix and another's transpose."""
    size, count = left.shape
    if count * size**2 <= 2 * SMALL_PRODUCT:
        half = count // 2
        return left[:, :half] @ right[:, :half].T + left[:, half:] @ right[:, half:].T
    runs = -(-count // bands.rows)
    whole = count // runs * runs
    found = left[:, whole:] @ right[:, whole:].T
    left, right = (a[:, :whole].reshape(size, runs, -1).swapaxes(0, 1) for a in (left, right))
    for start in range(0, size, bands.terms):
        band = slice(start, start + bands.terms)
        found[start:, band] += np.add.reduce(left[:, start:] @ right[:, band].mT)
        found[band, band.stop :] = found[band.stop :, band].T
    return found


class SingleTile(Tile):
    """X is in single precision, so its products take half the time. All else is in double."""

    def changes(self, coefficients: np.ndarray) -> np.ndarray:
        return _product(coefficients, self.terms)

    def score(self, slopes: np.ndarray) -> np.ndarray:
        return _product(slopes, self.terms.T)

    def gram(self, weights: np.ndarray) -> np.ndarray:
        return super().gram(weights.astype(np.float32)).astype(float)


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    left = left.astype(np.float32)
    if left.ndim > 1 and len(left) <= _FEW_PREDICTORS and left.size * len(right.T) > SMALL_PRODUCT:
        return np.array([row.dot(right) for row in left], float)
    return left.dot(right).astype(float)
