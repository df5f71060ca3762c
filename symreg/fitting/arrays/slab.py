"""A design matrix, laid out in tiles of rows, which the cores share."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial, reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np

from symreg.data import Block, Rows
from symreg.fitting.arrays.tile import CompiledTile, SingleTile, Tile
from symreg.kernels.cores import has_small_products, shared, without_blas_threads

# A tile is still in the cache when it is used again.
_MOST_ROWS, _FEWEST_ROWS, _TILE_CELLS = 32_000, 2048, 2**18
_MOST_SEGMENTS = 16  # runs of tiles, each with sums of its own
_WORTH_SHARING = 2**22  # numbers
_LONG_COPY = 2**14  # numbers; with shorter ones, threads mostly wait for Python's lock
_VERY_WIDE, _WORTH_COMPILING = 300, 1.4e10  # terms, and multiplications in the information
_WIDE = 100  # terms
_BY_ROW = 24  # terms, beyond which turning a matrix costs more than it saves,
_IN_CACHE = 2**16  # unless it has no more numbers than this

Sums = list[np.ndarray]
Term = np.ndarray | float  # a number, a column, or a matrix of several


class Slab:
    """Rows in memory."""

    def __init__(self, tiles: Sequence[Tile]) -> None:
        self.tiles, self.count = tiles, sum([tile.count for tile in tiles])
        self.size = len(tiles[0].terms)

    @staticmethod
    def of(
        terms: Sequence[Term],
        count: int,
        offset: np.ndarray | None,
        data: Sequence[np.ndarray],
        grams: int = 1,
    ) -> Slab:
        """The rows lie along the first axis of each term, and the last of all else.

        The information takes so many products XᵀWX as there are `grams`.
        The matrix lies in memory as most of its entries did, since turning a wide one is slow.
        """
        widths = [term.shape[1] for term in terms if type(term) is np.ndarray and term.ndim > 1]
        size = len(terms) - len(widths) + sum(widths)
        is_by_row = size > _BY_ROW and 2 * sum(widths) > size and size * count > _IN_CACHE
        is_dear = size >= _VERY_WIDE and grams * count * size**2 >= _WORTH_COMPILING
        kind = CompiledTile if is_dear and has_small_products() else Tile  # it needs AVX-512
        space = np.empty(size * count)
        if count <= (length := _length(size, count)):
            _fill(own := _piece(space, size, slice(0, count), is_by_row), terms)
            return Slab([kind(own, offset, data)])

        def laid_out(rows: slice) -> list[Tile]:
            """Several tiles of one length, which take a single copy for each term."""
            spans = _spans(rows, length)
            own = _piece(space, size, rows, is_by_row, len(spans))
            parts = (t if isinstance(t, float) else _in_tiles(t[rows], len(spans)) for t in terms)
            _fill(own, parts)
            shifts = (None if offset is None else offset[..., span] for span in spans)
            columns = ([values[..., span] for values in data] for span in spans)
            return [*map(kind, own, shifts, columns)]

        whole = count // length * length
        runs = _spans(slice(0, whole), length * -(-_LONG_COPY * len(terms) // (size * length)))
        runs += _spans(slice(whole, count), length)
        return Slab([*chain(*_each(laid_out, runs, space.size))])

    def in_single_precision(self) -> Slab:
        space = np.empty(self.size * self.count, np.float32)

        def rounded(item: tuple[Tile, slice]) -> Tile:
            tile, rows = item
            terms = _piece(space, self.size, rows, not tile.terms.flags.c_contiguous)
            terms[:] = tile.terms
            return SingleTile(terms, tile.offset, tile.data)

        ends = np.cumsum([0, *(tile.count for tile in self.tiles)]).tolist()
        spans = [slice(*pair) for pair in pairwise(ends)]
        return Slab(_each(rounded, [*zip(self.tiles, spans, strict=True)], space.size))

    def every(self, step: int) -> Slab:
        """A sample of the rows."""
        count, tiles = self.count // step, self.tiles
        groups = _cut(len(tiles), min(len(tiles), -(-count // _length(self.size, count))))
        joined = partial(Tile.joined, step=step)
        return Slab(_each(joined, [tiles[group] for group in groups], self.size * self.count))

    def reader(self, place: int | slice) -> Callable[[], np.ndarray]:
        """What gives back a column of the design matrix, or several."""
        return partial(_joined, self._terms, place)

    @cached_property
    def _terms(self) -> list[np.ndarray]:
        return [tile.terms for tile in self.tiles]

    @property
    def _cells(self) -> int:
        """Each counts for more in a wide matrix, whose XᵀWX takes most of the time."""
        return self.count * self.size * max(self.size // _WIDE, 1)

    def total(self, summarise: Callable[..., Sums], *args: object) -> Sums:
        """Of `summarise(*args, tile)`, in an order that does not depend on the count of cores."""
        if len(tiles := self.tiles) == 1:
            return summarise(*args, tiles[0])

        def of_tiles(span: slice) -> Sums:
            return reduce(_added_to, (summarise(*args, tile) for tile in tiles[span]))

        segments = _cut(len(tiles), min(len(tiles), _MOST_SEGMENTS))
        return reduce(_added_to, _each(of_tiles, segments, self._cells))


def _joined(terms: Sequence[np.ndarray], place: int | slice) -> np.ndarray:
    return np.ascontiguousarray(np.concatenate([own[place].T for own in terms]))


def _each(function: Callable, items: Sequence, cells: int) -> list:
    """A function of each item, on every core if they have enough numbers to work on."""
    if cells < _WORTH_SHARING or len(items) == 1:
        return [*map(function, items)]
    with without_blas_threads():
        return shared(function, items)


def _piece(space: np.ndarray, size: int, rows: slice, is_by_row: bool, *tiles: int) -> np.ndarray:
    """One piece of memory holds all the tiles, since the system hands that out far sooner."""
    own = space[size * rows.start : size * rows.stop]
    return own.reshape(*tiles, -1, size).mT if is_by_row else own.reshape(*tiles, size, -1)


def _in_tiles(values: np.ndarray, tiles: int) -> np.ndarray:
    return values.reshape(tiles, -1, *values.shape[1:])


def _fill(own: np.ndarray, terms: Iterable[Term]) -> None:
    k = 0
    for term in terms:
        if isinstance(term, float) or term.ndim < own.ndim:
            own[..., k, :], k = term, k + 1
        else:
            own[..., k : (k := k + term.shape[-1]), :] = term.mT


def summing(rows: Rows, lay_out: Callable[[Block], Slab]) -> Callable[..., Sums]:
    """`Slab.total`. Rows in memory are laid out once, and a stream's as they pass."""
    return lay_out(rows.load()).total if rows.in_memory else partial(_of_stream, rows, lay_out)


def _of_stream(rows: Rows, *args: Any) -> Sums:
    return rows.reduce(partial(_of_block, *args), added)


@np.errstate(all="ignore")
def _of_block(lay_out: Callable[[Block], Slab], *args: Any) -> Sums:
    *job, block = args
    return lay_out(block).total(*job)


def added(left: Sums, right: Sums) -> Sums:
    return list(map(operator.add, left, right))


def _added_to(left: Sums, right: Sums) -> Sums:
    """In place, since fresh memory for a wide XᵀWX costs more than adding does."""
    return list(map(operator.iadd, left, right))


def _length(terms: int, count: int) -> int:
    """Of a tile, though the last may be shorter. Their number shares out evenly."""
    most = min(max(_TILE_CELLS // terms, _FEWEST_ROWS), _MOST_ROWS)
    if count <= most:
        return count
    tiles = -(-count // (2 * most)) * 2
    tiles = tiles if tiles < _MOST_SEGMENTS else round(tiles / _MOST_SEGMENTS) * _MOST_SEGMENTS
    return -(-count // tiles)


def _spans(rows: slice, length: int) -> list[slice]:
    return [slice(k, min(k + length, rows.stop)) for k in range(rows.start, rows.stop, length)]


def _cut(count: int, pieces: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(k * count // pieces for k in range(pieces + 1))]
