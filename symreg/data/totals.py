"""Notice a row at the foot of a table that sums up the others."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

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
_SMALL = 1000  # rows; in a longer table a sum dwarfs the values above it


def refuse_total(part: Part, last: Batch, used: Mapping[str, np.ndarray]) -> None:
    """Look at the end of the last batch, whose numbers are `used`. Only a suspect costs a pass."""
    part, tail = last.whole or part, last.tail()
    for row, record in zip(reversed(last.rows), reversed(tail), strict=False):
        labels = [(name, str(cell).strip()) for name, cell in record if cells.is_word(cell)]
        if familiar := [label for label in labels if _SUMMARY.search(label[1])]:
            labels, found = familiar, _is_summary(part, row, record, used)
        else:
            found = bool(labels) and row == last.rows[-1] and _is_sum(part, row, used)
        for name, text in labels if found else ():
            if not name or part.names.count(name) > 1 or _occurs_once(part, name, text):
                raise DataError(
                    f"{part.label}, row {row}: {quote(text)} sums up the rows above it, "
                    "so it is not an observation. Delete that row."
                )


def _is_summary(part: Part, row: int, record: Record, used: Mapping[str, np.ndarray]) -> bool:
    """Under a word such as "Total": one column holds the sum, or all that are used the mean."""
    numeric = (name for name, cell in record if name and cells.is_number(cell))
    feet = {name: _foot(part, name, row) for name in (*used, *numeric)}
    means = [feet[name].is_mean() for name in used if not math.isnan(feet[name].value)]
    # Where there are subtotals, the rows above add up to twice the total.
    sums = (foot.is_sum(times) for foot in feet.values() for times in (1, 2))
    return any(sums) or (bool(means) and all(means))


def _is_sum(part: Part, row: int, used: Mapping[str, np.ndarray]) -> bool:
    """Under any other label chance must be ruled out: the doses 0, 10, 20, 30, 60 add up too."""
    for name, values in used.items():
        end = np.nan_to_num(abs(values[-_SMALL:]))
        if end[-1] > 3 * end[:-1].max(initial=0) and _foot(part, name, row).is_sum():
            return True
    few = part.size <= _SMALL and len(used) > 1
    return few and all(_foot(part, name, row).is_exact_sum() for name in used)


@dataclass(frozen=True)
class _Foot:
    """A column's value on one row, and the sum and the count of its values above that row."""

    value: float = math.nan
    total: float = 0.0
    count: int = 0

    def is_sum(self, times: int = 1) -> bool:
        """Allowing for the rounding of every value."""
        return self._is_near(self.total / times, math.sqrt(self.count) / times)

    def is_mean(self) -> bool:
        return self._is_near(self.total / max(self.count, 1), 0.5)

    def is_exact_sum(self) -> bool:
        # Among 1, 2, 3, 6 or a few noughts and ones it happens by chance.
        enough = self.count > 3 and abs(self.value) > 1
        return enough and math.isclose(self.value, self.total, rel_tol=1e-6)

    def _is_near(self, summary: float, digits: float) -> bool:
        if self.count < 2 or not abs(self.value) > 0:
            return False
        last_digit = 10.0 ** min(int(Decimal(repr(self.value)).normalize().as_tuple().exponent), 0)
        return math.isclose(self.value, summary, rel_tol=0.005, abs_tol=digits * last_digit)


def _foot(part: Part, name: str, row: int) -> _Foot:
    value, total, count = math.nan, 0.0, 0
    try:
        for batch in part.batches(Wanted((name,))):
            values, rows = batch.numbers(name), np.asarray(batch.rows)
            above = values[(rows < row) & np.isfinite(values)]
            total, count = total + float(np.einsum("i->", above)), count + len(above)
            value = next(iter(values[rows == row].tolist()), value)
    except DataError:  # in a column that the model does not use
        return _Foot()
    return _Foot(value, total, count)


def _occurs_once(part: Part, name: str, text: str) -> bool:
    """Otherwise it is a category, as "average" is beside "good" and "poor"."""
    count = 0
    for batch in part.batches(Wanted(categories=(name,))):
        column = as_coded(batch.columns[name])
        codes = [k for k, cell in enumerate(column.values) if str(cell).strip() == text]
        count += int(np.isin(column.codes, codes).sum())
    return count == 1
