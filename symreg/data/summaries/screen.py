"""Refuse a table's summary rows, or list them so that they can be left out."""

import operator
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from symreg.core.errors import DataError
from symreg.data.batch import Coded, Part, Place, Wanted
from symreg.data.selection import Piece, Selection
from symreg.data.source import Source
from symreg.data.summaries.leads import FOOTER, Leads, leads_in
from symreg.data.summaries.outline import SHORT, Outline, runs
from symreg.data.summaries.search import summary_rows

_LABEL = re.compile(
    r"\b((sub)?tota(l|ls|le|al|ux)|sum(me|ma|a)?|somme|(ins)?gesamt\w*|overall|итого|mean|median"
    r"|average|avg|mittelwert|moyenne|합\s*계|총\s*계|총합|소계|계|전체|평균|合計|合计|总计|平均)\b"
    r"|^(all|world|count|sd|std.*|min(imum)?|max(imum)?)\W*$",
    re.IGNORECASE,
)
_MAX_SEARCHED = 10**6  # rows that are gathered to find every summary row among them
_LABELLED_ROWS = 10_000  # in a longer table the numbers speak for themselves
_LABEL_COLUMNS = 4  # labels stand on the left


@dataclass(frozen=True)
class Screen:
    source: Source
    selection: Selection

    def refuse(self, outlines: Sequence[Outline], leads: Leads | None = None) -> None:
        """Name the summary rows of the first file that has any."""
        for label, rows in self._find(outlines, leads).items():
            listed = ", ".join(map(str, rows[:8])) + ", ..." * (len(rows) > 8)
            which, they = (f"rows {listed}", "them") if rows[1:] else (f"row {listed}", "it")
            raise DataError(
                f"{label}, {which}: the numbers sum up other rows, as a total or a mean does. Give "
                f"--summary-rows drop to leave {they} out, or --summary-rows keep to fit {they}."
            )

    def refuse_among(self, pieces: Sequence[Piece]) -> None:
        """A table in one piece needs no outline unless it has leads."""
        if len(pieces) != 1:
            self.refuse([outline for piece in pieces for outline in piece.outlines()])
        elif columns := pieces[0].screened:
            is_short = len(columns[0]) <= SHORT
            values, counts = (np.array(columns), None) if is_short else runs(columns)[2:]
            if leads := leads_in(values, counts, self._has_labels):
                self.refuse(pieces[0].outlines(), leads)

    def _has_labels(self, size: int) -> bool:
        return size <= _LABELLED_ROWS and bool(self._labels)

    def to_drop(self) -> dict[str, list[int]]:
        """Every summary row of each file."""
        found = self._find(outlines := self._read(whole=False))
        size = sum(outline.counts.sum(0).max() for outline in outlines)
        # An outline shows a total, but only some of many subtotals, and no median.
        if found and sum(map(len, outlines)) < size <= _MAX_SEARCHED:
            return self._find(self._read(whole=True))
        if size > _MAX_SEARCHED and any(max(r) - min(r) >= FOOTER for r in found.values()):
            raise DataError(
                f"{self.source.label} has subtotals, which can be dropped from at most "
                f"{_MAX_SEARCHED:,} rows. Delete them from the table."
            )
        return found

    def _read(self, whole: bool) -> list[Outline]:
        job = partial(_outlines, self.selection, whole)
        return self.source.fold(self.selection.wanted, job, operator.add)

    def _find(
        self, outlines: Sequence[Outline], leads: Leads | None = None
    ) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        table = Outline.join(outlines) if outlines else None
        if table and (leads := leads or leads_in(table.values.T, table.counts.T, self._has_labels)):
            has_labels = self._has_labels(table.counts.sum(0).max())
            mask = summary_rows(table, leads, self._count_labels if has_labels else None)
            for label, row in table[mask & table.used].places if mask.any() else ():
                found.setdefault(label, []).append(row)
        return found

    def _count_labels(self, candidates: Outline) -> int:
        """A word that other rows have too is a category, as "average" is beside "good"."""
        places = set(candidates.places)
        return len({place for rows in self._labels if rows <= places for place in rows})

    @cached_property
    def _labels(self) -> list[set[Place]]:
        """For each word such as "Total", the rows that have it."""
        found = defaultdict(set)
        names = [name for name in self.source.names if name not in self.selection.wanted.numbers]
        for name in names[:_LABEL_COLUMNS]:
            wanted = Wanted(categories=(name,))
            with suppress(DataError):  # a column that the model does not use may hold anything
                for word, place in self.source.fold(wanted, partial(_words, wanted), operator.add):
                    found[name, word].add(place)
        return list(found.values())


def _outlines(selection: Selection, whole: bool, part: Part) -> list[Outline]:
    return [outline for piece in selection.pieces(part) for outline in piece.outlines(whole)]


def _words(wanted: Wanted, part: Part) -> list[tuple[str, Place]]:
    found = []
    for batch in part.batches(wanted):
        if not isinstance(column := batch.columns[wanted.names[0]], Coded):
            continue
        for code, cell in enumerate(column.values):
            if isinstance(cell, str) and _LABEL.search(cell.strip()):
                rows = np.asarray(batch.rows)[column.codes == code].tolist()
                found += [(cell.strip().casefold(), Place(batch.label, row)) for row in rows]
    return found
