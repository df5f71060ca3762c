"""Whether a row equals a statistic of a group of rows, and the odds against that by chance.

Odds are powers of ten, so those of several columns or rows add up.
"""

import math

import numpy as np

from symreg.data.summaries.outline import Outline

COMPUTED = 1e-7  # the relative error of a computed sum, float32's included
_ROUNDING = 0.72  # times √n last digits: 2.5 standard deviations of n rounding errors
_MOST_ROUNDING = 0.02  # as a share of a sum; 1 + 2 is not 4, however it was rounded
_SLIP = 0.002  # up to this share, a statistic of the unrounded data may be a last digit off
MOST_SLACK = _MOST_ROUNDING + 2 * _SLIP  # as a share of a value, beyond half its last digit
_SAME = 1e-5  # values this close show the same digits, as those on a flat baseline do
_CLEAR = 1.5  # times its precision, by which a value is clearly off a trend
_FLOAT32 = float(np.finfo(np.float32).eps)
RANKS = {"min": 0, "lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75, "max": 1}
SHARES = np.array(list(RANKS.values()))
_MOST_FOR_A_COPY = 3.5  # an observation may be repeated, so one copy never convinces
STATISTICS = ("sum", "mean", *RANKS, "range", "count", "variance", "sd", "population sd", "se")


def statistics(group: Outline) -> np.ndarray:
    """The `STATISTICS` of each column: statistic × 1 × column."""
    n, total = group.counts.sum(0), group.sums.sum(0)
    found = np.full((len(STATISTICS), 1, len(n)), np.nan)
    found[:2, 0] = total, (mean := total / n)
    if len(group) > 2:  # nobody describes two rows
        ranked, each = np.sort(group.values, 0), np.arange(len(n))
        places = np.multiply.outer(SHARES, (group.counts > 0).sum(0) - 1)
        low, high = (ranked[f(places).astype(int), each] for f in (np.floor, np.ceil))
        ranks = low + places % 1 * (high - low)
        squares = np.square(group.values - mean).sum(0, where=group.counts > 0)
        deviations = np.sqrt([variance := squares / (n - 1), squares / n, variance / n])
        found[2:, 0] = [*ranks, ranks[-1] - ranks[0], n, variance, *deviations]
    return found


def matches(rows: Outline, statistics: np.ndarray) -> np.ndarray:
    """Whether each row is each statistic: statistic × row."""
    terms = np.zeros(statistics.shape)
    terms[0] = np.fmax(abs(statistics[0] / statistics[1]), 0)
    return in_every_column(rows, agrees(rows, statistics, terms))


def agrees(rows: Outline, statistic: np.ndarray, terms: np.ndarray | None = None) -> np.ndarray:
    """Which values are the statistic, rounded. A sum's `terms` may each have been rounded too."""
    drift = None if terms is None else _ROUNDING * np.sqrt(terms) * rows.digits.min(0, initial=1)
    return abs(rows.values - statistic) <= slack(rows.values, rows.digits, drift)


def slack(values: np.ndarray, digits: np.ndarray, drift: np.ndarray | None = None) -> np.ndarray:
    """How far each value may be from its statistic, if the terms' rounding adds up to `drift`."""
    sizes = abs(values)
    found = np.minimum(digits, 1) / 2 + np.minimum(digits, _SLIP * sizes)
    if drift is not None:
        found = found + np.minimum(drift, _MOST_ROUNDING * sizes)
    return found * (1 + _FLOAT32)


def in_every_column(rows: Outline, agreement: np.ndarray) -> np.ndarray:
    """Which rows agree wherever they have a value."""
    complete = (agreement | (rows.counts == 0)).all(-1)
    return complete & agreement.any(-1) & (rows.rows > 0)


def log_odds(
    row: Outline, group: Outline, name: str, statistic: np.ndarray, alike: int = 0
) -> float:
    """Each column's room for other values, over the precision with which it hits the statistic.

    A row whose every value the group holds is a copy, and has no odds unless it is one of `RANKS`.
    `alike` rows of the group equal one statistic or another, as most do among small counts.
    """
    value, others = row.values[0], group.values
    repeats = (abs(others - value) <= _SAME * abs(value)).sum(0)
    if repeats.all():
        return _of_a_copy(group, repeats, alike) if name in RANKS else 0
    width = np.maximum(2 * abs(value - statistic), np.minimum(row.digits[0], group.digits.min(0)))
    room = _off_trend(value, others)
    if name == "sum":
        # Doses such as 1, 2, 3 and 25, 50, 100 carry on a series; a total leaps out of it.
        sizes = np.nan_to_num(abs(others))
        largest = sizes.max(0)
        second = (sizes * (sizes < largest)).max(0)
        for following in (2 * largest - second, largest**2 / second):
            room = np.fmin(room, abs(abs(value) - following))
        leaps = group.counts.sum(0) * (value / largest) ** 2
        oddity = leaps[(room > _CLEAR * width) & (abs(value) > largest)].prod()
    else:
        # The centre point of a design is the mean of the others, and was meant to be.
        middle = (np.fmin.reduce(others) + np.fmax.reduce(others)) / 2
        room = np.where(np.isclose(middle, statistic), 0, np.fmin(room, abs(value)))
        has_more_digits = (room > _CLEAR * width) & (row.digits[0] < group.digits.min(0))
        oddity = len(group) if has_more_digits.any() else 1
    return float(np.log10(np.fmax(room / width, 1)[repeats == 0]).sum() + np.log10(oddity))


def _of_a_copy(group: Outline, repeats: np.ndarray, alike: int) -> float:
    """The odds for an extreme or a quartile, whose values the group holds `repeats` times."""
    is_unique = repeats.min() == 1
    rarity = group.counts.sum(0).max() if is_unique else len(group) / max(repeats.max(), alike)
    return min(math.log10(rarity), _MOST_FOR_A_COPY)


def held(rows: Outline, group: Outline) -> np.ndarray:
    """How many times the group holds each value of some rows: row × column."""
    return (rows.values[..., None] == group.values.T).sum(-1)


def _off_trend(value: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How far each value is, or might well be, from what the columns before it predict."""
    centre = np.nansum(others, axis=0) / (~np.isnan(others)).sum(0)
    table, row = np.nan_to_num(others - centre), np.nan_to_num(value - centre)
    room = np.zeros(len(row))
    for k in range(len(row)):
        slopes = np.linalg.lstsq(table[:, :k], table[:, k])[0]
        scatter = np.std(table[:, k] - table[:, :k] @ slopes)
        room[k] = max(scatter, abs(row[k] - row[:k] @ slopes))
    return room
