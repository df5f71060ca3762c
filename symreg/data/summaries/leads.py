"""Which rows may be a statistic of others: one look at them all, which leaves most tables no lead.

It allows the most rounding that any group could have, so a lead is not yet a match. Each column is
also taken upside down, so that a summary always stands below its group. The arrays here end in the
axes column × way up × row.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symreg.data.summaries.digits import ROUNDED, is_unrounded, last_digits
from symreg.data.summaries.matching import COMPUTED, MOST_SLACK, SHARES, STATISTICS, slack

FOOTER = 10  # the most rows of statistics that stand together
TOWERING = 4  # times any other value, which a total is if it shows in only one column
_TELLING = 2.7  # digits beyond those of the count of rows, all of which no row matches by chance


class Leads(NamedTuple):
    """Masks of rows. A group is the rows above; those without the first; or all the others."""

    closing: np.ndarray  # sum or mean × group × way up × row
    describing: np.ndarray  # way up × other statistic, of the rows above × row of the footer
    has_total: bool  # in one column at least

    def __bool__(self) -> bool:
        return bool(
            self.has_total or np.count_nonzero(self.closing) or np.count_nonzero(self.describing)
        )


@np.errstate(all="ignore")
def leads_in(
    table: np.ndarray, counts: np.ndarray | None, has_labels: Callable[[int], bool] | None = None
) -> Leads | None:
    """From an outline's values and counts, column × row. With no counts, each value is a row's.

    The first look at a table is told whether it `has_labels`, given its count of rows. It begins
    with the columns that show most digits, and mostly ends there.
    """
    if table.shape[1] < 3:
        return None
    lengths = None if counts is None else counts.max(0)
    sums = table if counts is None else table * counts
    totals = np.add.reduce(sums, 1).tolist()
    is_full = [True] * len(table) if counts is None else (counts == lengths).all(1).tolist()
    complete = [k for k, total in enumerate(totals) if is_full[k] and total == total]
    filled = table
    if len(complete) < len(table):
        filled, totals = np.nan_to_num(table), np.nansum(sums, 1).tolist()
    extremes = [*zip(filled.argmax(1).tolist(), filled.argmin(1).tolist(), strict=True)]
    has_total = any(map(_may_hold_total, filled, totals, extremes))
    count = table.shape[1] if lengths is None else int(lengths.sum())
    if has_labels and not has_total:
        finest, is_computed = _finest(table, complete, extremes)
        if is_computed or len(finest) < len(complete):
            if not _leads(finest, lengths, count, is_computed=is_computed):
                return None
        elif complete and _are_indicators(filled, lengths) and not has_labels(count):
            return None
    found = _leads(table.take(complete, 0), lengths, count, has_total)
    for k, column in enumerate(table):
        if k not in complete and found and (given := column == column).sum() > FOOTER + 2:
            own = None if counts is None else counts[k, given]
            count = int((given if own is None else own).sum())
            _narrow(found, _leads(column[None, given], own, count), given)
    return found or None


def _narrow(leads: Leads, own: Leads, given: np.ndarray) -> None:
    """Keep the leads that a column with gaps bears out. Its `own` are among the `given` values."""
    for way, places in enumerate(map(np.flatnonzero, (given, given[::-1]))):
        closing = own.closing[:, :, way]
        closing[:, 1] |= closing[:, 0]  # it may lack the first row,
        closing[..., :2] |= places[:2] > (0, 1)  # or a whole group
        leads.closing[:, :, way, places] &= closing
        last = places[-FOOTER:] - (len(given) - FOOTER)
        leads.describing[way, :, last[last >= 0]] &= own.describing[way, :, last >= 0]


def _are_indicators(table: np.ndarray, lengths: np.ndarray | None) -> bool:
    """Whether all the values are 0 and 1, both common, so that no match tells against chance."""
    rows = table if lengths is None else table[:, lengths == 1]
    ones = rows.sum(1)
    return bool((rows * rows == rows).all() and min(*ones, *(rows.shape[1] - ones)) > FOOTER + 1)


def _may_hold_total(column: np.ndarray, total: float, extremes: tuple[int, int]) -> bool:
    """Whether a value at an end, or one that dwarfs the rest, is about the sum of the others."""
    if abs(total) > 3 * (abs(column.item(extremes[0])) + abs(column.item(extremes[1]))) + 1:
        return False
    for k in (0, -1, *extremes):
        size = abs(value := column.item(k))
        if (excess := abs(total - 2 * value) - MOST_SLACK * size) <= 0.5:
            digit = min(1 if round(value, 3).is_integer() else 0.1, size or 1)
            if excess <= digit / 2 and (k <= 0 or np.sort(abs(column))[-2] * TOWERING < size):
                return True
    return False


def _finest(
    table: np.ndarray, complete: list[int], extremes: list[tuple[int, int]]
) -> tuple[np.ndarray, bool]:
    """The fewest columns that show enough digits, and whether that is one of computed numbers."""
    shown = {}
    for k in reversed(complete):
        greatest, least = table.item(k, extremes[k][0]), table.item(k, extremes[k][1])
        digits = repr(greatest).strip("-0.") + repr(least).strip("-0.")
        shown[k] = (len(digits) - digits.count(".")) / 2
        if shown[k] > ROUNDED and is_unrounded(table[k]):
            return table[k : k + 1], True
    chosen = sorted(shown, key=shown.__getitem__)
    while sum(map(shown.__getitem__, chosen[1:])) >= _TELLING + math.log10(table.shape[1]):
        del chosen[0]
    return table.take(chosen, 0), False


def _leads(
    columns: np.ndarray,
    lengths: np.ndarray | None,
    count: int,
    has_total: bool = False,
    is_computed: bool = False,
) -> Leads:
    values = _both_ways(columns)
    if is_computed:
        allowed = (COMPUTED * abs(values))[None]
    else:  # for half of a sum, whose terms were rounded too, and for any other statistic
        errors = slack(columns, last_digits(columns))
        allowed = _both_ways(np.array([errors + MOST_SLACK / 2 * abs(columns), errors]))
    describing = _describing(values, allowed[-1], count)
    return Leads(_closing(values, allowed, lengths), describing, has_total)


def _both_ways(values: np.ndarray) -> np.ndarray:
    return values.take(_orders(values.shape[-1]), -1)


@lru_cache(maxsize=4)
def _orders(size: int) -> np.ndarray:
    return np.array([places := np.arange(size), places[::-1]])


def _closing(values: np.ndarray, allowed: np.ndarray, lengths: np.ndarray | None) -> np.ndarray:
    """With a row that is its sum, a group has twice that sum. With its mean, it has that mean."""
    if lengths is None:
        gaps = _of_groups(values) * _plain_shares(values.shape[-1])
    else:
        lengths = _both_ways(lengths[None] * 1.0)
        gaps = _of_groups(values * lengths) * _shares(lengths)
    gaps -= values
    return np.logical_and.reduce(np.abs(gaps, out=gaps) <= allowed[:, None], 2)


def _of_groups(terms: np.ndarray) -> np.ndarray:
    """The sums down to each row; the same without the first, a grand total; and of all the rows."""
    sums = np.empty((3, *terms.shape))
    np.subtract(np.add.accumulate(terms, -1, out=sums[0]), terms[..., :1], out=sums[1])
    sums[2] = sums[0, ..., -1:]
    return sums


def _shares(lengths: np.ndarray) -> np.ndarray:
    """What turns each group's sum into its half, and into its mean. One row is no group."""
    sizes = _of_groups(lengths)
    sizes[(sizes <= 1) | (lengths > 1)] = np.nan  # and a run closes none
    return np.array([sizes * 0 + 0.5, 1 / sizes])


@lru_cache(maxsize=4)
def _plain_shares(size: int) -> np.ndarray:
    return _shares(np.ones((1, 2, size)))


class _Footer(NamedTuple):
    """What the statistics need, of the rows above each row of a footer. It goes by size alone."""

    ends: np.ndarray
    near: np.ndarray  # the only places that matter, once the rows above the footer are sorted
    below: np.ndarray  # end × place: infinite for a row that is not above that end, or else 0
    neighbours: np.ndarray  # the two on either side of each quantile, among those sorted again
    mixing: np.ndarray  # from those neighbours to each quantile and the range, for each end
    above: np.ndarray  # row × end: 1 for a row that is above that end, or else 0
    divisors: np.ndarray  # from the sum of squares to each deviation's square, the variance first


@lru_cache(maxsize=4)
def _footer(size: int) -> _Footer:
    ends = np.arange(max(size - FOOTER, 2), size)
    places = np.multiply.outer(SHARES, ends - 1)
    ranks = np.array([np.floor(places), np.ceil(places)], int)
    near = np.flatnonzero(np.bincount(np.subtract.outer(ranks, range(FOOTER + 1)).clip(0).ravel()))
    sides = np.array([1 - places % 1, places % 1]).reshape(2, -1, 1) * np.eye(places.size)
    quantiles = sides.reshape(2 * places.size, -1)
    return _Footer(
        ends * 1.0,
        near,
        np.where(near < ends[:, None], 0, np.inf),
        (near.searchsorted(ranks) + len(near) * np.arange(len(ends))).ravel(),
        np.hstack([quantiles, quantiles[:, -len(ends) :] - quantiles[:, : len(ends)]]),
        np.greater.outer(ends, np.arange(size)).astype(float).T,
        np.array([ends - 1, ends, ends * (ends - 1)], float),
    )


def _describing(values: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Whether each of the last rows is a quantile, a spread or the count of the rows above it."""
    footer = _footer(size := values.shape[-1])
    start = size - (length := len(footer.ends))
    if not len(rows := values.reshape(-1, size)):
        return np.ones((2, len(STATISTICS) - 2, length), bool)

    ranked = rows.copy()
    ranked[:, :start].sort()
    ranked = ranked.take(footer.near, -1)[:, None] + footer.below
    ranked.sort()
    ranks = ranked.reshape(len(rows), -1).take(footer.neighbours, -1).dot(footer.mixing)

    shifted = rows - rows[:, :1]  # squares about 0 would cancel
    sums = shifted.dot(footer.above)
    squares = (shifted * shifted).dot(footer.above) - sums * sums / footer.ends
    spreads = (squares[:, None] / footer.divisors).reshape(len(rows), -1)
    variances, counts = spreads[:, :length], sums * 0 + (footer.ends + (count - size))

    found = np.concatenate([ranks, variances, np.sqrt(spreads), counts], 1)
    gaps = abs(found.reshape(len(values), 2, -1, length) - values[..., None, start:])
    return np.logical_and.reduce(gaps <= allowed[..., None, start:])
