"""Typeset pieces of a formula, and the breaking of a long formula into lines."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

FLAT, NESTED, FRACTION, TALL = range(4)  # heights, which choose the size of a bracket


@dataclass(frozen=True)
class Box:
    text: str
    width: float  # in ems, or in terminal cells
    height: int = FLAT
    penalty: int | None = None  # the cost of starting a line here; None forbids it
    stacked: tuple[str, ...] = ()  # in a terminal, a matrix drawn over several lines


Run = list[Box]


def width(run: Iterable[Box]) -> float:
    return sum(box.width for box in run)


def join(run: Run) -> Box:
    text = "".join(box.text for box in run)
    return Box(text, width(run), max((box.height for box in run), default=FLAT))


def breakable(box: Box, penalty: int) -> Box:
    return replace(box, penalty=penalty)


def deeper(run: Run) -> Run:
    """The same run inside brackets, where a break is harder to read."""
    return [box if box.penalty is None else breakable(box, box.penalty + 3) for box in run]


def lines(run: Run, limit: float) -> list[Run]:
    """Break at the cheapest place that leaves each line reasonably full."""
    found: list[Run] = []
    start, used, places = 0, 0.0, []
    for k, box in enumerate(run):
        if box.penalty is not None and k > start:
            places.append((box.penalty + 8 * (1 - used / limit), k))
        used += box.width
        while used > limit and places:
            cut = min(places)[1]
            found.append(run[start:cut])
            start, used = cut, width(run[cut : k + 1])
            places = [place for place in places if place[1] > cut]
    return [*found, run[start:]]
