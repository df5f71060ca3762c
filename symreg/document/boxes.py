"""Typeset pieces of a formula, and the breaking of a long formula into lines."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

FLAT, NESTED, FRACTION, TALL = range(4)  # heights, which choose the size of a bracket
_SHORTEST_PART = 3  # ems: a line that ended after "= 2" would read as an equation of its own
BRACKET_PENALTY = 3  # added to a break for each bracket around it
EMPTY_LINE_PENALTY = 8  # added in proportion to the part of the line that a break leaves empty


@dataclass(frozen=True)
class Box:
    """Typeset text that is never broken, with its size, as in TeX."""

    text: str
    width: float  # in ems, or in terminal cells
    height: int = FLAT
    penalty: int | None = None  # the cost of starting a line here; None forbids it
    stacked: tuple[str, ...] = ()  # in a terminal, a matrix drawn over several lines


Run = list[Box]  # a formula, or a part of one


def width(run: Iterable[Box]) -> float:
    return sum(box.width for box in run)


def join(run: Run) -> Box:
    text = "".join(box.text for box in run)
    return Box(text, width(run), max((box.height for box in run), default=FLAT))


def breakable(box: Box, penalty: int) -> Box:
    return replace(box, penalty=penalty)


def deeper(run: Run) -> Run:
    """The same run inside brackets, where a break is harder to read."""
    return [
        box if box.penalty is None else breakable(box, box.penalty + BRACKET_PENALTY) for box in run
    ]


def lines(run: Run, limit: float) -> list[Run]:
    """Break at the cheapest place that leaves each line reasonably full."""
    found: list[Run] = []
    start, used, breaks = 0, 0.0, []
    for k, box in enumerate(run):
        if box.penalty is not None and k > start and (found or used >= _SHORTEST_PART):
            breaks.append((box.penalty + EMPTY_LINE_PENALTY * (1 - used / limit), k))
        used += box.width
        while used > limit and breaks:
            cut = min(breaks)[1]
            found.append(run[start:cut])
            start, used = cut, width(run[cut : k + 1])
            breaks = [candidate for candidate in breaks if candidate[1] > cut]
    return [*found, run[start:]]


def parts_of(run: Run, limit: float) -> list[Run]:
    """Split at the cheapest breaks alone, and keep together the neighbours that fit."""
    starts = accumulate((box.width for box in run), initial=0.0)
    breaks = {
        k: box.penalty
        for k, (box, start) in enumerate(zip(run, starts, strict=False))
        if box.penalty is not None and start >= _SHORTEST_PART
    }
    cheapest = min(breaks.values(), default=None)
    cuts = [k for k, penalty in breaks.items() if penalty == cheapest]
    found: list[Run] = [[]]
    for start, end in pairwise([0, *cuts, len(run)]):
        if found[-1] and width(found[-1]) + width(run[start:end]) > limit:
            found.append([])
        found[-1] += run[start:end]
    return found
