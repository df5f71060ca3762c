"""Notice a row at the foot of a table that sums up the others."""

import math
import re
from collections.abc import Sequence

import numpy as np

from symreg.core.errors import DataError, quote
from symreg.data import cells
from symreg.data.batch import Batch, Part, Record, Wanted
from symreg.data.categories import as_coded

_SUMMARY = re.compile(
    r"\b((sub)?tota(l|ls|le|al|ux)|sum(me|ma|a)?|somme|gesamt\w*|insgesamt|all|overall|итого"
    r"|mean|average|avg|mittelwert|moyenne|합\s*계|총\s*계|총합|소계|계|전체|평균|合計|合计|总计|平均)\b",
    re.IGNORECASE,
)
_SMALL = 100_000  # a table with at most this many rows is cheap to read once more


def refuse_total(part: Part, last: Batch, used: Sequence[str]) -> None:
    """Under a word such as "Total" one column that adds up is enough; otherwise all used must."""
    tail = last.tail()
    for row, record in zip(last.rows[-len(tail) :], tail, strict=False):
        labels = [(name, str(cell).strip()) for name, cell in record if cells.is_word(cell)]
        if plain := [label for label in labels if _SUMMARY.search(label[1])]:
            labels, found = plain, any(_sums_up(part, name, row) for name in _numeric(record))
        elif labels and row == last.rows[-1] and part.size <= _SMALL and len(used) > 1:
            found = all(_is_sum(part, name, row) for name in used)
        else:
            continue
        for name, text in labels if found else ():
            if not name or part.names.count(name) > 1 or _occurs_once(part, name, text):
                raise DataError(
                    f"{part.label}, row {row}: {quote(text)} sums up the rows above it, "
                    "so it is not an observation. Delete that row."
                )


def _numeric(record: Record) -> list[str]:
    return [name for name, cell in record if name and cells.is_number(cell)]


def _column(part: Part, name: str, row: int) -> tuple[float, float, int]:
    """The value on a row, and the sum and the count of the values above it."""
    value, total, count = math.nan, 0.0, 0
    try:
        for batch in part.batches(Wanted((name,))):
            values, rows = batch.numbers(name), np.asarray(batch.rows)
            above = values[(rows < row) & np.isfinite(values)]
            total, count = total + float(np.einsum("i->", above)), count + len(above)
            value = next(iter(values[rows == row].tolist()), value)
    except DataError:  # in a column that the model does not use
        return math.nan, 0.0, 0
    return value, total, count


def _sums_up(part: Part, name: str, row: int) -> bool:
    """Whether it is the sum, the sum of subtotals or the mean, as a sheet would round them."""
    value, total, count = _column(part, name, row)
    summaries = (total, total / 2, total / count) if count > 1 and value else ()
    return any(math.isclose(value, summary, rel_tol=0.005) for summary in summaries)


def _is_sum(part: Part, name: str, row: int) -> bool:
    value, total, count = _column(part, name, row)
    # Among 1, 2, 3, 6 or a few noughts and ones it happens by chance.
    return count > 3 and abs(value) > 1 and math.isclose(value, total, rel_tol=1e-6)


def _occurs_once(part: Part, name: str, text: str) -> bool:
    """Otherwise it is a category, as "average" is beside "good" and "poor"."""
    count = 0
    for batch in part.batches(Wanted(categories=(name,))):
        column = as_coded(batch.columns[name])
        codes = [k for k, cell in enumerate(column.values) if str(cell).strip() == text]
        count += int(np.isin(column.codes, codes).sum())
    return count == 1
