"""Rows that are changed block by block as they are read."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial

from symreg.data.rows import MAX_EXACT, Rows, S, from_block
from symreg.data.selection import Block


class Mapped(Rows):
    """The same rows, with a function applied to each block."""

    def __init__(self, rows: Rows, function: Callable[[Block], Block]) -> None:
        self._rows, self._function = rows, function
        self.label, self.in_memory = rows.label, rows.in_memory

    @property
    def count(self) -> int:
        return self._rows.count

    @property
    def dropped(self) -> int:
        return self._rows.dropped

    @cached_property
    def _block(self) -> Block:
        return self._function(self._rows.load())

    def reduce(self, summarise: Callable[[Block], S], merge: Callable[[S, S], S]) -> S:
        if self.in_memory:
            return summarise(self._block)
        return self._rows.reduce(partial(_composed, summarise, self._function), merge)

    def sample(self, size: int) -> Block:
        return self._function(self._rows.sample(size))

    def load(self) -> Block:
        return self._block

    def exact(self) -> tuple[list[Fraction], ...] | None:
        return from_block(self._block).exact() if self.count <= MAX_EXACT else None

    def row_number(self, k: int) -> int:
        return self._rows.row_number(k)


def _composed(
    summarise: Callable[[Block], S], function: Callable[[Block], Block], block: Block
) -> S:
    return summarise(function(block))
