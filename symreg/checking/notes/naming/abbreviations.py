"""A new name that a step puts in the place of a part, as C is in (XᵀX)⁻¹Xᵀy = Cy."""

from __future__ import annotations

from symreg.checking.notes.naming.page import Head, head_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.runs import split_product
from symreg.checking.notes.reading.syntax import DOT, Ranged, ungrouped
from symreg.core import tree as t


def abbreviation(reading: Reading, long: t.Node, short: t.Node) -> tuple[Head, t.Node] | None:
    """The name and what it stands for, if the two sides differ in nothing else."""
    match ungrouped(long), ungrouped(short):
        case Ranged() as a, Ranged() as b:
            return abbreviation(reading, a.body, b.body) if a.product == b.product else None
        case t.Add(before), t.Add(after) if len(before) == len(after):
            pairs = [(a, b) for a, b in zip(before, after, strict=True) if a != b]
            return abbreviation(reading, *pairs[0]) if len(pairs) == 1 else None
    theirs, own = _factors(reading, long), _factors(reading, short)
    for end in (0, -1):
        while theirs and own[1:] and theirs[end] == own[end]:
            theirs.pop(end), own.pop(end)
    is_part = theirs[1:] or (theirs and not isinstance(theirs[0], t.Name))
    head = head_of(own[0]) if is_part and not own[1:] else None
    return (head, t.Mul(tuple(theirs))) if head and not head.squared else None


def _factors(reading: Reading, tree: t.Node) -> list[t.Node]:
    found: list[t.Node] = []
    for factor in t.factors_of(ungrouped(tree)):
        names = split_product(reading, factor) if isinstance(factor, t.Name) else []
        found += [t.Name(u.text, False, u.accent, u.sub, u.sup, u.shape) for u in names] or [factor]
    return [factor for factor in found if factor != DOT]
