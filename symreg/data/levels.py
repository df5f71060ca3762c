"""A table of its own for each level of a column."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from symreg.data.batch import Batch, Cells, Coded, Part, Wanted
from symreg.data.categories import as_coded, as_levels
from symreg.data.source import Local
from symreg.data.table import Table


def tables_by_level(table: Table, column: str, hidden: bool) -> tuple[dict[str, Table], int]:
    """They are held in memory, with the rows' own numbers. Also, how many rows have no level.

    If `hidden`, they lack the column itself, so that the dot of a formula leaves it out.
    """
    names = tuple("" if hidden and name == column else name for name in table.source.names)
    levels = table.levels(column) or table.levels(column, force=True) or ()
    sorter = _Sorter(table, column, levels)
    *sizes, unsorted = (sum(len(b.rows) for b in batches) for batches in sorter.read(Wanted()))
    parts = (_Level(table.label, names, n, sorter, k) for k, n in enumerate(sizes))
    tables = (Table(Local(table.label, [part], True, table.vectors)) for part in parts)
    return dict(zip(levels, tables, strict=True)), unsorted


@dataclass
class _Sorter:
    """Reads a set of columns once for all the levels."""

    table: Table
    column: str
    levels: tuple[str, ...]
    _read: dict[Wanted, list[list[Batch]]] = field(default_factory=dict)

    def read(self, wanted: Wanted) -> list[list[Batch]]:
        """The batches of each level, and last those of the rows that have none."""
        if wanted not in self._read:
            both = replace(wanted, categories=(*{*wanted.categories} - {self.column}, self.column))
            batches = self.table.source.fold(both, partial(_batches, both), operator.add)
            found: list[list[Batch]] = [[] for _ in range(len(self.levels) + 1)]
            for batch in batches:
                for own, rows in zip(found, self._rows(batch), strict=True):
                    own += [_taken(batch, wanted, rows)] if len(rows) else []
            self._read[wanted] = found
        return self._read[wanted]

    def _rows(self, batch: Batch) -> list[np.ndarray]:
        coded = as_levels(as_coded(batch.columns[self.column]), self.levels)
        place = {level: k for k, level in enumerate(self.levels)}
        codes = np.array([place.get(v, len(place)) for v in coded.values], int)[coded.codes]
        ends = np.bincount(codes, minlength=len(place) + 1).cumsum()
        return np.split(np.argsort(codes, kind="stable"), ends[:-1])


@dataclass(frozen=True)
class _Level:
    label: str
    names: tuple[str, ...]
    size: int
    sorter: _Sorter
    place: int

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        return iter(self.sorter.read(wanted)[self.place])


def _batches(wanted: Wanted, part: Part) -> list[Batch]:
    return [replace(batch, rows=np.asarray(batch.rows)) for batch in part.batches(wanted)]


def _taken(batch: Batch, wanted: Wanted, rows: np.ndarray) -> Batch:
    def cells(column: Cells) -> Cells:
        if not isinstance(column, Coded):
            return column[rows]
        present, codes = np.unique(column.codes[rows], return_inverse=True)
        return replace(column, values=[column.values[k] for k in present], codes=codes)

    columns = {name: cells(batch.columns[name]) for name in wanted.names}
    return Batch(batch.label, np.asarray(batch.rows)[rows], columns)
