"""Rows of cells as a person laid them out: titles, a header, the data, notes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from symreg.core.errors import DataError
from symreg.core.lexicon import fold
from symreg.data import cells
from symreg.data.batch import TAIL, Batch, Coded, Part, encode, tidy

Line = Sequence[Any]

MAX_TITLE_ROWS = 200


@dataclass(frozen=True, order=True)
class Header:
    """A row that may be the header. The fields are the evidence, the weightiest first."""

    named: bool  # it has a name that the model mentions
    above_data: bool
    mentions: int  # counted up to two: a row of data may well hold an "m" or a "b"
    wordy: bool
    regular: float  # the share of the next rows that are as wide, and hold a number
    earliness: int

    @property
    def index(self) -> int:
        return -self.earliness


def find_header(lines: Sequence[Line], mentions: Collection[str]) -> Header | None:
    known = {fold(name).casefold() for name in mentions}
    filled = [(k, line) for k, line in enumerate(lines[:MAX_TITLE_ROWS]) if not is_blank(line)]
    found = []
    for place, (k, line) in enumerate(filled):
        names = {fold(tidy(cell)).casefold() for cell in line}
        count = len(known & (names | {name.lstrip("# ") for name in names}))
        if count or place < 10:
            below = [other for _, other in filled[place + 1 : place + 6]]
            alike = [abs(len(b) - len(line)) < min(len(line), 2) and _has_number(b) for b in below]
            equal = [fits and len(b) == len(line) for fits, b in zip(alike, below, strict=True)]
            regular = (sum(alike) + sum(equal)) / max(2 * len(below), 1)
            wordy = not _has_number(line)
            found.append(Header(count > 0, any(alike), min(count, 2), wordy, regular, -k))
        if found and found[-1].mentions == 2 and found[-1].regular == 1:
            break
    return max(found, default=None)


def header_names(line: Line, label: str) -> tuple[str, ...]:
    if all(cells.is_number(cell) or cells.is_missing(cell) for cell in line):
        raise DataError(f"{label} has no header. Add a first row that names the columns.")
    return tuple(map(tidy, line))


def is_blank(line: Line) -> bool:
    return not any(str(cell).strip() for cell in line)


def _has_number(line: Line) -> bool:
    return any(map(cells.is_number, line))


def decimal_marks(
    lines: Sequence[Line], places: Mapping[str, int], separator: str | None
) -> dict[str, str | None]:
    """Each column's decimal mark: by its own cells, by the table's, or by its kind of file."""

    def column(k: int) -> Iterable[Any]:
        return (line[k] for line in lines if k < len(line))

    def mark(k: int) -> str | None:
        if own := cells.marks_shown(column(k)):
            return max(".,", key=own.count)
        if not elsewhere:
            width = max(map(len, lines), default=0)
            others = (cells.marks_shown(islice(column(j), 1000)) for j in range(width))
            elsewhere.append({max(".,", key=shown.count) for shown in others if shown})
        if len(elsewhere[0]) == 1:
            return min(elsewhere[0])
        commas = any("," in str(cell) and cells.is_number(cell) for cell in column(k))
        if separator == ";":
            return "," if commas else None
        return None if commas and separator != "," else "."

    elsewhere: list[set[str]] = []
    return {name: mark(k) for name, k in places.items()}


def grid_batch(
    part: Part,
    lines: Iterable[tuple[int, Line]],
    places: Mapping[str, int],
    marks: Mapping[str, str | None],
) -> Batch:
    """Numbered rows from below the header, less those that are blank or are notes."""
    width = len(part.names)
    kept = [(k, line) for k, line in lines if not is_blank(line) and not _is_aside(line, width)]
    while kept and width > 1 and _is_lone_text(kept[-1][1]):
        kept.pop()
    last_used = max(places.values(), default=-1)
    for k, line in kept:
        # A separator in a later column of text shifts nothing that is used.
        spills = len(line) > width and not is_blank(line[width:])
        if spills and not (last_used + 1 < width and cells.is_word(line[last_used + 1])):
            raise DataError(
                f"{part.label}, row {k} has {len(line)} values under {width} names. "
                "Put quotes around any value that holds the separator."
            )
    columns = {
        name: Coded(*encode(r[j] if j < len(r) else "" for _, r in kept), marks[name], written=True)
        for name, j in places.items()
    }
    tail = [list(zip(part.names, line, strict=False)) for _, line in kept[-TAIL:]]
    return Batch(part.label, np.array([k for k, _ in kept], dtype=int), columns, tail)


def _is_lone_text(line: Line) -> bool:
    return is_blank(line[1:]) and cells.is_word(line[0])


def _is_aside(line: Line, width: int) -> bool:
    """A comment or a subheading among the rows."""
    if str(line[0]).startswith("# "):
        return len(line) != width or not _has_number(line)
    return len(line) == 1 < width and cells.is_word(line[0])
