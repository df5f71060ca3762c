"""Find the summary rows of a table, in the three places where they stand.

A row is a candidate if it equals a statistic of a group of rows. It is a summary if the odds
against that coincidence are long, as they are not in 1, 2, 3. Odds are powers of ten.

Among small counts nearly every table has candidates. They are copies of common values, which earn
next to nothing. So unless a label may speak for them, they are passed over before they are judged.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice, takewhile

import numpy as np

from symreg.data.summaries.leads import FOOTER, TOWERING, Leads, leads_in
from symreg.data.summaries.matching import (
    RANKS,
    STATISTICS,
    agrees,
    held,
    in_every_column,
    log_odds,
    matches,
    statistics,
)
from symreg.data.summaries.outline import Outline

Candidate = tuple[float, list[int]]  # the odds, and the rows' places
Labels = Callable[[Outline], int] | None  # how many of these rows have one; None if no row has

_CONVINCING = 4  # and what a label such as "Total" adds, to numbers that match
_PLAUSIBLE = 2  # enough beside a subtotal; the cost of an unexplained row in a footer
_ORDINARY = 0.9  # the most that a common value earns by being a quartile or an extreme
_USUAL = 1  # the odds that totals have for standing at an end
_FEW = 4  # rows, as in 0, 1, 2, 3


@np.errstate(all="ignore")
def summary_rows(table: Outline, leads: Leads | None, labels: Labels) -> np.ndarray:
    """A mask of the summaries. The surest go first, since a grand total leaves out subtotals."""
    found, left = np.zeros(len(table), bool), np.arange(len(table))
    while leads:
        best: Candidate = (_CONVINCING, [])
        for way, step in enumerate((1, -1)):  # a summary stands below its group, or above it
            for odds, places in _convincing(table[::step], leads, way, labels):
                rows = left[::step][places].tolist()
                best = max(best, (odds, rows), key=lambda c: (c[0], len(c[1])))
        if not best[1]:
            break
        found[best[1]] = True
        table, left = table[~found[left]], np.flatnonzero(~found)
        leads = leads_in(table.values.T, table.counts.T)
    return found


def _convincing(table: Outline, leads: Leads, way: int, labels: Labels) -> list[Candidate]:
    def judged(candidates: Iterator[Candidate]) -> list[Candidate]:
        labelled = (
            (odds + (_CONVINCING * labels(table[np.array(places)]) if labels else 0), places)
            for odds, places in candidates
        )
        return [candidate for candidate in labelled if candidate[0] >= _CONVINCING]

    closing, describing = leads.closing[:, :, way], leads.describing[way].any(0)
    start = len(table) - len(describing)
    ends = start + (describing | closing[:, 0, start:].any(0)).nonzero()[0]
    footers = judged(_footers(table, ends.tolist() if labels else _promising(table, ends)))
    best = sorted(footers, key=lambda c: c[0] - _ORDINARY * len(c[1]))[-1:]
    found = [(odds, _without_bystanders(table, places, labels)) for odds, places in best]
    for name, rows in zip(STATISTICS, closing[:, :2], strict=False):
        found += judged(_subtotals(table, name, labels)) if np.count_nonzero(rows) else []
    if labels or leads.has_total or not _are_copies(table, closing[:, 2].nonzero()[1]):
        found += judged(_lone_rows(table))
    return found


def _promising(table: Outline, ends: np.ndarray) -> list[int]:
    """Those of these footers that could convince, were their rarest rows the ranks."""
    if not len(ends):
        return []
    repeats = held(table[ends[0] :], table[: ends[0]]).tolist()
    most = [math.log10(len(table) / max(own)) if min(own) > 1 else math.inf for own in repeats]
    bounds = {end: sum(sorted(most[end - len(table) :])[-len(RANKS) :]) for end in ends.tolist()}
    return [end for end, bound in bounds.items() if bound >= _CONVINCING]


def _are_copies(table: Outline, places: np.ndarray) -> bool:
    """Whether each value of these rows stands in another row too."""
    distinct = dict(zip(map(tuple, table.values[places].tolist()), places.tolist(), strict=True))
    return all(held(table[k : k + 1], table).min() > 1 for k in distinct.values())


def _odds_of_each(rows: Outline, group: Outline, values: np.ndarray) -> Iterator[float | None]:
    """For each row, the odds if it is one of the group's statistics that no earlier row gave."""
    hits, alike = matches(rows, values), 0
    for k in range(len(rows)):
        if not hits[j := hits[:, k].argmax(), k]:
            yield None
            continue
        if STATISTICS[j] in RANKS:
            alike = alike or int(matches(group, values).any(0).sum())
        yield log_odds(rows[k : k + 1], group, STATISTICS[j], values[j, 0], alike)
        hits[j] = False


def _footers(table: Outline, ends: list[int]) -> Iterator[Candidate]:
    """Last rows that are statistics of all the rest."""
    for end in ends:
        values = statistics(table[:end])
        if matches(table[max(len(table) - FOOTER, 2) :], values)[:, end - len(table)].any():
            each = [*_odds_of_each(table[end:], table[:end], values)]
            places = [k for k, odds in enumerate(each, end) if odds is not None]
            # Among a few small numbers, nearly any is one statistic or another.
            excess = _PLAUSIBLE * max(len(places) - end, 0)
            yield sum(-_PLAUSIBLE if odds is None else odds for odds in each) - excess, places


def _without_bystanders(table: Outline, places: list[int], labels: Labels) -> list[int]:
    """Ordinary rows above a footer's first telling one are observations, if it sums them up too."""
    group = table[: places[0]]
    each = enumerate(_odds_of_each(table[places[0] :], group, statistics(group)), places[0])
    own = {k: odds or 0 for k, odds in each}
    telling = (k for k in places if own[k] > _PLAUSIBLE or (labels and labels(table[k : k + 1])))
    above = places[: places.index(first := next(telling, places[0]))]
    rest = table[np.array(places[len(above) :])]
    is_of_all = in_every_column(rest, agrees(rest, statistics(table[:first]))).any(0).all()
    is_ordinary = sum(own[k] for k in above) <= _ORDINARY * len(above)
    return places[len(above) :] if is_ordinary and is_of_all else places


def _subtotals(table: Outline, name: str, labels: Labels) -> Iterator[Candidate]:
    """Groups that follow one another, each closed by its sum or its mean, and perhaps more."""

    def below(span: slice) -> Iterator[float | None]:
        group = table[span]
        return _odds_of_each(table[span.stop : span.stop + FOOTER], group, statistics(group))

    odds, last_size, places, seen = 0.0, 0, list[int](), set[bytes]()
    span = _group(table, name, 0) or _group(table, name, 1)
    while span and odds > -_CONVINCING:
        closer = table[span.stop : (start := span.stop + 1)]
        if (values := closer.values.tobytes()) not in seen:  # a repeat is no news
            seen.add(values)
            odds += 0 if held(closer, table[span]).all() else next(below(span)) or 0
        if (size := span.stop - span.start) != last_size:
            odds -= 2 * math.log10(size + 1)  # the group might have ended elsewhere
        if odds <= -_CONVINCING and not labels:
            return
        if not (following := _group(table, name, start)):
            more = [*takewhile(lambda own: own and own > _PLAUSIBLE, islice(below(span), 1, None))]
            following = _group(table, name, start := start + len(more)) if more else None
        places += range(span.stop, start)
        span, last_size = following or _group(table, name, start + 1), size
    if places:
        yield odds, places


def _group(table: Outline, name: str, start: int) -> slice | None:
    """The rows from `start` up to one that is their sum, or their mean."""
    for length in (16**k for k in range(1, math.ceil(math.log(len(table) + 1, 16)) + 1)):
        near = table[start : start + length]
        sums, counts, rows = near.sums.cumsum(0)[:-1], near.counts.cumsum(0)[:-1], near[1:]
        agreement = agrees(rows, sums, counts) if name == "sum" else agrees(rows, sums / counts)
        if len(ends := np.flatnonzero(in_every_column(rows, agreement))):
            return slice(start, start + 1 + int(ends[-1]))
    return None


def _lone_rows(table: Outline) -> Iterator[Candidate]:
    """A sum or a mean of all the other rows, wherever sorting has put it."""
    sums, counts = table.sums.sum(0) - table.sums, table.counts.sum(0) - table.counts
    summed = agrees(table, sums, counts) & (table.rows > 0)[:, None]
    total = in_every_column(table, summed)
    mean = in_every_column(table, agrees(table, sums / counts)) & ~total
    # Beside rates or years only one column may be a sum. It must then dwarf the rest.
    sizes = np.nan_to_num(abs(table.values))
    towering = (summed & (sizes > TOWERING * np.sort(sizes, 0)[-2])).any(1)
    for k in np.flatnonzero(total | mean | towering)[-FOOTER:]:
        hit = sums[k] / counts[k] if mean[k] else np.where(summed[k], sums[k], np.nan)
        others = table[np.arange(len(table)) != k]
        odds = log_odds(table[k : k + 1], others, "mean" if mean[k] else "sum", hit)
        is_last = k == len(table) - 1
        yield odds + (_USUAL * total[k] if is_last else -math.log10(len(table))), [k]
    if summed[-1].any() and len(table) > _FEW:
        yield 0, [len(table) - 1]  # only a label can tell
