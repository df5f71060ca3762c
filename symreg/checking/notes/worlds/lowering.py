"""A line's meaning in the nodes of `core.tree` alone, so that `proof` can try its algebra on it."""

from __future__ import annotations

from dataclasses import replace

from symreg.checking.notes.worlds.nodes import (
    ONE,
    At,
    Definitions,
    Estimate,
    Moment,
    Pick,
    Series,
    Stack,
    transposed,
)
from symreg.core import tree as t
from symreg.core.arrays.algebra import axes, is_array, shape_of
from symreg.proof.function_table import RULES

MAX_NODES = 5000


class Unlowered(Exception):
    """The tree says what `core.tree` cannot."""


class Lowering:
    """Writes out every definition. An estimate becomes a free name of its own."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions, self.budget = definitions, MAX_NODES
        self.arrays: dict[t.Name, t.Node] = {}  # what `Scope.definitions` must hold
        self.sized: dict[t.Node, t.Index] = {}

    def __call__(self, tree: t.Node) -> t.Node:
        if (budget := self.budget - 1) < 0:
            raise Unlowered
        self.budget = budget
        match tree:
            case t.Name() if tree in self.definitions:
                return self(self.definitions[tree])
            case Estimate(name=name):
                return replace(name, accent="hat")
            case At(body, variables, values) if all(isinstance(u, t.Name) for u in variables):
                inner = self(body)
                if self.arrays or any(isinstance(part, t.Partial) for part in t.walk(inner)):
                    raise Unlowered
                return t.substitute(inner, dict(zip(variables, map(self, values), strict=True)))
            case Stack(body, t.ROW):
                row = self(body)
                width = (*axes(shape_of(row)), ONE)[0]
                upright = shape_of(row)[0] != ONE
                return self._array(transposed(row) if upright else row, (t.COUNT, width))
            case t.Partial(body, wrt):
                return t.Partial(self(body), tuple(map(self._variable, wrt)))
            case Pick(array, at, 1):
                array = self(array)
                if len(sizes := axes(shape_of(array))) != len(at):
                    raise Unlowered
                return t.Entry(array, tuple(map(self._index, at, sizes)))
            case Series(body, index, (t.Num(0 | 1),), False):
                body = self(body)
                if index not in self.sized:
                    raise Unlowered
                return t.Sum(body, self.sized.pop(index))
            case At() | Pick() | Series() | Stack() | Moment() | t.Index() | t.Dots():
                raise Unlowered
        return t.map_children(tree, self)

    def _array(self, body: t.Node, shape: tuple[t.Node, t.Node]) -> t.Name:
        name = t.Name("`array`", sub=(body,), shape=shape)
        self.arrays[name] = body
        return name

    def _index(self, letter: t.Node, size: t.Node) -> t.Index:
        if letter == t.ROW and size == t.COUNT:
            return t.ROW
        if not isinstance(letter, t.Index):
            raise Unlowered
        index = self.sized.setdefault(letter, t.Index(letter.letter, size))
        if index.size != size:
            raise Unlowered
        return index

    def _variable(self, tree: t.Node) -> t.Name | t.Entry:
        if not self.definitions.uses(tree).isdisjoint(self.definitions):
            raise Unlowered
        match lowered := self(tree):
            case t.Name(row=False) | t.Entry(t.Name()):
                return lowered
            case t.Matrix(entries) if not any(map(is_array, entries)):
                return self._array(lowered, shape_of(lowered))
        raise Unlowered


def scalar(tree: t.Node, definitions: Definitions) -> t.Node | None:
    """The tree written out, if it is one of plain scalars."""
    try:
        lowered = Lowering(definitions)(tree)
    except Unlowered:
        return None
    parts = list(t.walk(lowered))
    arrays = any(is_array(u) for u in parts if isinstance(u, t.Name | t.Matrix))
    return (
        None
        if arrays or any(u.function not in RULES for u in parts if isinstance(u, t.Call))
        else lowered
    )
