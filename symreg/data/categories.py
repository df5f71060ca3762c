"""Whether a column holds categories, and what its levels are called."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

import numpy as np

from symreg.core.errors import DataError, quote
from symreg.core.lexicon import fold
from symreg.core.limits import MAX_LEVELS
from symreg.data import cells
from symreg.data.batch import Cells, Coded

_VOTERS = 1000


def holds_categories(column: Cells) -> bool | None:
    """Words must outnumber amounts, so a stray one leaves a column numeric. None if empty."""
    if isinstance(column, np.ndarray):
        return column.dtype == bool
    if column.categorical:
        return True
    counts = np.bincount(column.codes, minlength=1)
    given = (k for k in np.flatnonzero(counts).tolist() if not cells.is_missing(column.values[k]))
    votes = [
        (-1 if cells.is_measurement(str(column.values[k])) else 1, counts[k])
        for k in islice(given, _VOTERS)
    ]
    margins = sum(vote for vote, _ in votes), sum(vote * rows for vote, rows in votes)
    return bool(min(margins) > 0) if votes else None


def as_coded(column: Cells) -> Coded:
    if isinstance(column, Coded):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return Coded(values.tolist(), codes)


def level_of(cell: object, column: Coded) -> str | None:
    """What statsmodels would call a cell's level; None if it is missing."""
    if not isinstance(cell, str):
        return None if cells.is_missing(cell) else str(cell)
    text = unicodedata.normalize("NFC", cell.strip())
    if not column.written:
        return text or None
    if cells.is_missing(text):
        return None
    number = cells.read_number(text, column.decimal)
    if number is None or number.unit:
        return cells.TRUTH.get(text.lower(), text)
    return str(int(number.text) if _is_whole(number.text) else float(number.text))


def identity(level: str) -> str | Decimal:
    """The form in which levels are compared: 2 and 2.0 are one level."""
    number = cells.read_number(level, ".")
    return Decimal(level) if number and number.text == level else level


def _is_whole(text: str) -> bool:
    return text.lstrip("+-").isdigit() and len(text) < 400


def refuse_lookalikes(name: str, levels: tuple[str, ...]) -> None:
    """A slip of the keyboard would split one level in two."""
    first: dict[str, str] = {}
    for level in levels:
        plain = " ".join(fold(level).casefold().split()).rstrip(".\0")
        if (other := first.setdefault(plain, level)) != level:
            raise DataError(
                f"the column {quote(name)} has both {quote(other)} and {quote(level)}. Spell them "
                f"alike or, if they are different levels, write C({quote(name)[1:-1]})."
            )


@dataclass(frozen=True)
class Census:
    """The levels seen in one column, and the order that its type gives them, if it does."""

    name: str
    seen: frozenset[str]
    order: tuple[str | None, ...] = ()

    def __post_init__(self) -> None:
        if len(self.seen) > MAX_LEVELS:
            raise DataError(
                f"the column {quote(self.name)} has more than {MAX_LEVELS} different values, too "
                "many for a category. If it only identifies the rows, leave it out of the model."
            )

    def __or__(self, other: "Census") -> "Census":
        # Partitions that each found their own categories have no common order.
        order = self.order if self.order == other.order else ()
        return Census(self.name, self.seen | other.seen, order)

    def levels(self) -> tuple[str, ...]:
        if self.order:
            return tuple(dict.fromkeys(x for x in self.order if x and x in self.seen))
        distinct = {identity(level): level for level in sorted(self.seen)}
        if any(isinstance(key, str) for key in distinct):
            return tuple(distinct.values())
        whole = all(map(_is_whole, self.seen))
        return tuple(distinct[key] if whole else str(float(key)) for key in sorted(distinct))


def census(name: str, column: Coded, kept: np.ndarray | None) -> Census:
    codes = column.codes if kept is None else column.codes[kept]
    seen: set[str] = set()
    for k in np.flatnonzero(np.bincount(codes, minlength=1)).tolist():
        if len(seen) <= MAX_LEVELS and (level := level_of(column.values[k], column)):
            seen.add(level)
    order = tuple(level_of(cell, column) for cell in column.values) if column.ordered else ()
    return Census(name, frozenset(seen), order)


def combine(left: Mapping[str, Census], right: Mapping[str, Census]) -> dict[str, Census]:
    return {**left, **right} | {name: left[name] | right[name] for name in left if name in right}
