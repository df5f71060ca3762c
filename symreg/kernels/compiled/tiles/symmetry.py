"""Arrays that are symmetric, as XᵀWX and the Hessian are, so that only a triangle is needed."""

from collections import Counter
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from symreg.kernels.arrays.steps import Loops, Step
from symreg.kernels.program import in_order

Factor = tuple[Step, Loops, int]  # an array, the loops that it follows, and its power
Use = tuple[Step, Loops]


class Mirror(NamedTuple):
    """Axes that change places. The triangle is where the index `down` is at least that `across`."""

    swap: dict[int, int]
    down: int
    across: int


def mirror_of_block(block: Step) -> Mirror:
    """A block on the Hessian's diagonal has the axes of one parameter twice."""
    rank = block.rank
    return Mirror({k: (k + rank // 2) % rank for k in range(rank)}, rank // 2 - 1, rank - 1)


def uses_in(array: Step, mirror: Mirror) -> list[Use]:
    """What one entry is made from, in order, as far back as steps act on each entry."""
    return in_order([(array, tuple(range(array.rank)))], needs=lambda use: parts_of(use, mirror))


def parts_of(use: Use, mirror: Mirror) -> list[Use]:
    """It has none if it must be read from memory, or is small enough to be."""
    step, at = use
    if not (step.is_entrywise and mirror.down in at and mirror.across in at):
        return []
    return [(a, tuple(at[k] for k in own)) for a, own in zip(step.args, step.at, strict=True)]


def symmetry(step: Step) -> dict[int, int]:
    """The loops of one side and of the other whose exchange leaves a sum as it is, if any."""
    if len(step.args) < 2:
        return {}
    sides = ([k for k in step.at[side] if k not in step.at[1 - side]] for side in (0, 1))
    left, right = sorted(sides, key=len)
    factors = Counter(f for pair in zip(step.args, step.at, strict=True) for f in _factors(*pair))
    for partners in permutations(right, len(left)):
        swap = dict(zip((*left, *partners), (*partners, *left), strict=True))
        swapped = ((s, tuple(swap.get(k, k) for k in at), n) for s, at, n in factors.elements())
        if Counter(swapped) == factors and all(step.loops[k] == step.loops[swap[k]] for k in swap):
            return swap
    return {}


def _factors(step: Step, at: Loops, power: int = 1) -> Iterator[Factor]:
    if step.name not in ("mul", "div", "neg"):
        yield step, at, power
        return
    for k, (arg, own) in enumerate(zip(step.args, step.at, strict=True)):
        is_below = step.name == "div" and k == 1
        yield from _factors(arg, tuple(at[axis] for axis in own), -power if is_below else power)
