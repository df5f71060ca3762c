"""A table in outline: the rows that may sum up others, and the means of the runs between them.

A short batch is its own outline. That of a long one is small, so a stream gathers them as it goes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symreg.data.batch import Batch, Place
from symreg.data.summaries.digits import last_digits

SHORT = 2000  # rows that are kept whole
_EDGE = 40  # rows kept at each end of a longer batch, and as many again of its spikes
_SPIKE = 16  # times a typical value; the sums of fewer rows show among the first ones


@dataclass(frozen=True)
class Outline:
    """Each array has an entry for each row or run, and the first three a column for each column."""

    values: np.ndarray  # NaN where missing
    counts: np.ndarray  # how many values each is the mean of
    digits: np.ndarray  # the place of its last digit: 0.1 for 12.3, and 10 for 120
    rows: np.ndarray  # as the user counts them; 0 for a run
    files: np.ndarray
    used: np.ndarray  # it lacks nothing that the model needs

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> "Outline":
        """Column by column in memory, since NumPy is slow along a short axis."""
        fields = [field[index] for field in vars(self).values()]
        return Outline(*(fields if isinstance(index, slice) else map(np.asfortranarray, fields)))

    @property
    def sums(self) -> np.ndarray:
        return np.where(self.counts, self.values, 0) * self.counts

    @property
    def places(self) -> list[Place]:
        return list(map(Place, self.files, self.rows.tolist()))

    @staticmethod
    def join(parts: Sequence["Outline"]) -> "Outline":
        if len(parts) == 1:
            return parts[0]
        return Outline(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@np.errstate(all="ignore")
def outline(
    batch: Batch, columns: Sequence[np.ndarray], kept: np.ndarray | None, whole: bool = False
) -> Outline:
    starts, lengths, means, counts = runs(columns, whole)
    values, rows = means.T, batch.rows
    numbers = rows.start + starts if isinstance(rows, range) else rows[starts]
    return Outline(
        values,
        counts.T,
        np.where(lengths[:, None] == 1, last_digits(values), np.inf),
        np.where(lengths == 1, numbers, 0),
        np.array([batch.label], object).repeat(len(starts)),
        np.ones(len(starts), bool) if kept is None else kept[starts],
    )


@np.errstate(all="ignore")
def runs(columns: Sequence[np.ndarray], whole: bool = False) -> tuple[np.ndarray, ...]:
    """The start and length of each row or run, and their means and counts, column × run."""
    if (size := len(columns[0])) <= SHORT or whole:
        values = np.array(columns)
        return np.arange(size), np.ones(size, int), values, (values == values).astype(int)
    columns = [*map(np.ascontiguousarray, columns)]
    inner = [k for column in columns for k in _extremes(column)]
    between = sorted({*inner, *[k + 1 for k in inner], _EDGE, size - _EDGE})
    cuts = np.concatenate([np.arange(_EDGE), between, np.arange(size - _EDGE, size) + 1])
    starts = cuts[:-1]
    lengths = cuts[1:] - starts
    sums = np.array([np.add.reduceat(column, starts) for column in columns])
    counts = lengths[None].repeat(len(columns), 0)
    for k in np.isnan(np.add.reduce(sums, 1)).nonzero()[0]:
        given = ~np.isnan(columns[k])
        sums[k] = np.add.reduceat(np.where(given, columns[k], 0), starts)
        counts[k] = np.add.reduceat(given, starts, dtype=int)
    return starts, lengths, sums / counts, counts


def _extremes(column: np.ndarray) -> list[int]:
    """Between the edges: the least value, the greatest, and the first and last spikes."""
    inner = column[_EDGE:-_EDGE]
    if math.isnan(greatest := inner.item(highest := inner.argmax())):
        return _extremes(np.nan_to_num(column))
    ends = [lowest := int(inner.argmin()), int(highest)]
    peak, first = max(greatest, -inner.item(lowest)), abs(inner[:_EDGE])
    first.sort()
    if peak > _SPIKE * (typical := first.item(_EDGE // 2)):
        (spikes,) = (abs(inner) > math.sqrt(peak * typical)).nonzero()
        ends += spikes[:_EDGE].tolist() + spikes[-_EDGE:].tolist()
    return [k + _EDGE for k in ends]
