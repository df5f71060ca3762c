"""Find the rows that sum up others: totals, subtotals, means and the like.

A row is suspected if it equals a statistic of a group of rows. It is a summary if the odds against
that coincidence are long, as they are not in 1, 2, 3. Odds are powers of ten.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile

import numpy as np

from symreg.data.acquittal import is_plainly_free, may_have_subtotals
from symreg.data.coincidence import STATISTICS, agrees, in_every_column, matches, odds, statistics
from symreg.data.outline import Outline

Suspects = tuple[float, list[int]]  # the odds, and the rows' places

_CONVINCING = 4  # and what a label such as "Total" adds, to numbers that match
_PLAUSIBLE = 2  # enough beside a subtotal; the cost of an unexplained row in a foot
_USUAL = 1  # the odds that totals have for standing at an end
_FEW = 4  # rows, as in 0, 1, 2, 3
_TOWERING = 4  # times any other value
FOOT = 10  # the most rows of statistics that stand together


@np.errstate(all="ignore")
def summary_rows(table: Outline, count_labels: Callable[[Outline], int]) -> np.ndarray:
    """A mask of the summaries. The surest go first, since a grand total leaves out subtotals."""
    found = np.zeros(len(table), bool)
    if is_plainly_free(table.values.T, table.counts.T):
        return found
    while len(left := np.flatnonzero(~found)) > 2:
        best = (float(_CONVINCING), list[int]())
        for order in (left, left[::-1]):  # a summary stands below its group, or above it
            rest = table[order]
            groups = [each for name in may_have_subtotals(rest) for each in _subtotals(rest, name)]
            for score, places in (*_feet(rest), *groups, *_strays(rest)):
                score += _CONVINCING * count_labels(rest[np.array(places)])
                best = max(best, (score, order[places].tolist()), key=lambda s: (s[0], len(s[1])))
        if not best[1]:
            break
        found[best[1]] = True
    return found


def _explain(rows: Outline, group: Outline) -> list[float | None]:
    """For each row, the odds if it is a statistic of the group that no earlier row gave."""
    values = statistics(group, np.array([len(group)]))
    hits, scores = matches(rows, values), list[float | None]()
    alike = int(matches(group, values).any(0).sum())
    for k in range(len(rows)):
        j = hits[:, k].argmax()
        scores.append(
            odds(rows[k : k + 1], group, STATISTICS[j], values[j, 0], alike) if hits[j, k] else None
        )
        hits[j] &= not hits[j, k]
    return scores


def _feet(table: Outline) -> Iterator[Suspects]:
    """Last rows that are statistics of all the rest."""
    ends = np.arange(max(len(table) - FOOT, 2), len(table))
    for end in ends[matches(table[ends], statistics(table, ends)).any(0)]:
        scores = _explain(table[end:], table[:end])
        places = [k for k, score in enumerate(scores, end) if score is not None]
        if places:
            yield sum(-_PLAUSIBLE if score is None else score for score in scores), places


def _subtotals(table: Outline, name: str) -> Iterator[Suspects]:
    """Groups that follow one another, each closed by its sum or its mean, and perhaps more."""
    group = partial(_group, table, name)
    score, start, last_size = 0.0, 0, 0
    places, seen = list[int](), set[bytes]()
    while score > -_CONVINCING and (span := group(start) or group(start + 1)):
        first, *more = _explain(table[span.stop : span.stop + FOOT], table[span])
        if (values := table.values[span.stop].tobytes()) not in seen:  # a repeat is no news
            seen.add(values)
            score += first or 0
        if (size := span.stop - span.start) != last_size:
            score -= 2 * math.log10(size + 1)  # the group might have ended elsewhere
        start, last_size = span.stop + 1, size
        more = [*takewhile(lambda odds: odds and odds > _PLAUSIBLE, more)]
        if more and not group(start):
            start += len(more)
        places += range(span.stop, start)
    if places:
        yield score, places


def _group(table: Outline, name: str, start: int) -> slice | None:
    """The rows from `start` up to one that is their sum, or their mean."""
    for length in (16**k for k in range(1, math.ceil(math.log(len(table) + 1, 16)) + 1)):
        near = table[start : start + length]
        sums, counts, rows = near.sums.cumsum(0)[:-1], near.counts.cumsum(0)[:-1], near[1:]
        agreement = agrees(rows, sums, counts) if name == "sum" else agrees(rows, sums / counts)
        if len(ends := np.flatnonzero(in_every_column(rows, agreement))):
            return slice(start, start + 1 + int(ends[-1]))
    return None


def _strays(table: Outline) -> Iterator[Suspects]:
    """A sum or a mean of all the other rows, wherever sorting has put it."""
    sums, counts = table.sums.sum(0) - table.sums, table.counts.sum(0) - table.counts
    summed = agrees(table, sums, counts) & (table.rows > 0)[:, None]
    total = in_every_column(table, summed)
    mean = in_every_column(table, agrees(table, sums / counts)) & ~total
    # Beside rates or years only one column may be a sum. It must then dwarf the rest.
    sizes = np.nan_to_num(abs(table.values))
    towering = (summed & (sizes > _TOWERING * np.sort(sizes, 0)[-2])).any(1)
    for k in np.flatnonzero(total | mean | towering)[-FOOT:]:
        hit = sums[k] / counts[k] if mean[k] else np.where(summed[k], sums[k], np.nan)
        others = table[np.arange(len(table)) != k]
        score = odds(table[k : k + 1], others, "mean" if mean[k] else "sum", hit)
        is_last = k == len(table) - 1
        yield score + (_USUAL * total[k] if is_last else -math.log10(len(table))), [k]
    if summed[-1].any() and len(table) > _FEW:
        yield 0, [len(table) - 1]  # only a label can tell
