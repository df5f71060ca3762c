"""Numbered parameters, written all at once as θ_j or θᵀx."""

import re

from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.reading.syntax import Ranged
from symreg.core import tree as t
from symreg.core.problem import Problem


def _families(problem: Problem) -> dict[str, dict[int, t.Name]]:
    """The numbered parameters, by their stem: θ for θ₀ and θ₁."""
    found: dict[str, dict[int, t.Name]] = {}
    for name in problem.theta:
        if parts := re.fullmatch(r"(\D+)(\d+)", canonical(name.text)):
            found.setdefault(parts[1], {})[int(parts[2])] = name
    return found


def instances(trees: list[t.Node], problem: Problem) -> list[dict[str, int]]:
    """A line about θ_j is a line about each of them."""
    for part in (part for tree in trees for part in _outside_ranges(tree)):
        for name in (part, *getattr(part, "wrt", ()), getattr(part, "name", None)):
            stem, _, index = getattr(name, "text", "").partition("_")
            if index in ("j", "k") and (family := _families(problem).get(canonical(stem))):
                return [{index: number} for number in family]
    return [{}]


def _outside_ranges(tree: t.Node) -> list[t.Node]:
    if isinstance(tree, Ranged) and tree.index in ("j", "k"):
        return []
    return [tree, *(part for child in t.children(tree) for part in _outside_ranges(child))]


def with_dot_products(parts: tuple[t.Node, ...]) -> list[t.Node]:
    """θᵀx is Σ θ_j x_j."""
    found: list[t.Node] = []
    for part in parts:
        match found[-1:], part:
            case [t.Call("transpose", (t.Name(stem),))], t.Name("x" | "x_i"):
                body = t.Name(f"{stem}_j") * t.Name("x_j")
                found[-1] = Ranged(body, "j", (t.node(0),))
            case _:
                found.append(part)
    return found
