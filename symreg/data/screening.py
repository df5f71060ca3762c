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
from symreg.data.batch import Part, Place, Wanted
from symreg.data.categories import as_coded
from symreg.data.outline import Outline
from symreg.data.source import Source
from symreg.data.totals import summary_rows

_LABEL = re.compile(
    r"\b((sub)?tota(l|ls|le|al|ux)|sum(me|ma|a)?|somme|(ins)?gesamt\w*|overall|итого|mean|median"
    r"|average|avg|mittelwert|moyenne|합\s*계|총\s*계|총합|소계|계|전체|평균|合計|合计|总计|平均)\b"
    r"|^(all|world|count|sd|std.*|min(imum)?|max(imum)?)\W*$",
    re.IGNORECASE,
)
_LABELLED_ROWS = 10_000  # in a longer table the numbers speak for themselves
_LABEL_COLUMNS = 4  # labels stand on the left


@dataclass(frozen=True)
class Screen:
    source: Source
    wanted: Wanted

    def find(self, outlines: Sequence[Outline]) -> list[Place]:
        if not outlines:
            return []
        table = Outline.join(outlines)
        is_short = table.counts.sum(0).max() <= _LABELLED_ROWS
        found = summary_rows(table, self._count_labels if is_short else lambda _: 0)
        return table[found & table.used].places

    def refuse(self, outlines: Sequence[Outline]) -> None:
        if found := self.find(outlines):
            label = found[0].label
            rows = [str(place.row) for place in found if place.label == label]
            listed = ", ".join(rows[:8]) + ", ..." * (len(rows) > 8)
            which, they = (f"rows {listed}", "them") if rows[1:] else (f"row {listed}", "it")
            raise DataError(
                f"{label}, {which}: the numbers sum up other rows, as a total or a mean does. Give "
                f"--summary-rows drop to leave {they} out, or --summary-rows keep to fit {they}."
            )

    def _count_labels(self, suspects: Outline) -> int:
        """A word that other rows have too is a category, as "average" is beside "good"."""
        places = set(suspects.places)
        return len({place for rows in self._labels if rows <= places for place in rows})

    @cached_property
    def _labels(self) -> list[set[Place]]:
        """For each word such as "Total", the rows that have it."""
        found = defaultdict(set)
        names = [name for name in self.source.names if name not in self.wanted.numbers]
        for name in names[:_LABEL_COLUMNS]:
            wanted = Wanted(categories=(name,))
            with suppress(DataError):  # a column that the model does not use may hold anything
                for word, place in self.source.fold(wanted, partial(_words, wanted), operator.add):
                    found[name, word].add(place)
        return list(found.values())


def _words(wanted: Wanted, part: Part) -> list[tuple[str, Place]]:
    found = []
    for batch in part.batches(wanted):
        column = as_coded(batch.columns[wanted.names[0]])
        for code, cell in enumerate(column.values):
            if isinstance(cell, str) and _LABEL.search(cell.strip()):
                rows = np.asarray(batch.rows)[column.codes == code].tolist()
                found += [(cell.strip().casefold(), Place(batch.label, row)) for row in rows]
    return found
