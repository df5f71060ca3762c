"""A world gives every name a value, and so every tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from itertools import product
from operator import add, truediv
from typing import Any

import numpy as np

from symreg.checking.notes.worlds import values as v
from symreg.checking.notes.worlds.ground import Ground
from symreg.checking.notes.worlds.minima import minimum
from symreg.checking.notes.worlds.moments import moment
from symreg.checking.notes.worlds.nodes import (
    At,
    Estimate,
    Moment,
    Pick,
    Series,
    Stack,
    Symbol,
    numbers_rows,
)
from symreg.checking.notes.worlds.values import MP, Misfit, OutOfRange, Undecided, Undefined, Value
from symreg.core import tree as t

Position = Mapping[t.Index, int]  # the value of each free index
Slot = tuple[Symbol, tuple[int, ...]]  # a name, with the values of its indices
Method = Callable[["World", Any, Position], Value]

NOWHERE: Position = {}
LONGEST_AXIS = 40  # of those other than the rows
FEWEST_ENTRIES = 3  # that an index runs over, however few the rows are
INVERSION = 40  # the work for each entry of an inverse or a determinant, in nodes
MOST_WORK = 900_000  # nodes evaluated for one claim


@dataclass(frozen=True)
class Place:
    """One number that a derivative moves."""

    slot: Slot
    entry: int


class World:
    """Made from a parent, it gives other values to some names."""

    def __init__(
        self, ground: Ground, parent: World | None = None, given: Mapping[Slot, Value] = {}
    ) -> None:
        self.ground, self.parent = ground, parent
        self.n: int = parent.n if parent else ground.sizes(t.COUNT)
        self.given: Mapping[Slot, Value] = {**parent.given, **given} if parent else given
        self.changed = frozenset(name for name, _ in given)
        self.memory: dict[Any, Any] = dict(self.given)

    def where(self, given: Mapping[Slot, Value]) -> World:
        return World(self.ground, self, given)

    def slots(self, name: t.Name) -> list[Slot]:
        symbol = self.ground.definitions.symbol(name)
        return [(symbol, (k,)) for k in range(1, self.n + 1)] if name.row else [(symbol, ())]

    def flat(self, names: tuple[t.Name, ...]) -> np.ndarray:
        held = (self.held(slot) for name in names for slot in self.slots(name))
        return np.array([entry for value in held for entry in v.entries(value)], object)

    def moved(self, names: tuple[t.Name, ...], flat: np.ndarray) -> World:
        given, start = {}, 0
        for slot in (slot for name in names for slot in self.slots(name)):
            rows, columns = v.shape(self.held(slot))
            given[slot] = v.shaped(flat[start : (start := start + rows * columns)], (rows, columns))
        return self.where(given)

    def everywhere(
        self, *trees: t.Node, share: tuple[int, int] = (0, 1)
    ) -> Iterator[tuple[Position, list[Value]]]:
        """Their values at each setting of their free indices that is in range.

        Where the settings are many, `share` says which of several worlds that divide them this is.
        """
        free = t.unique(k for tree in trees for k in self.ground.definitions.indices(tree))
        rows = [k == t.ROW or any(numbers_rows(tree, k) for tree in trees) for k in free]
        mine, among = share if len(free) > 2 and rows.count(False) > 1 else (0, 1)
        ends = (self.n if is_row else max(self.n, FEWEST_ENTRIES) for is_row in rows)
        for numbers in product(*(range(a, b + 1) for a, b in zip(rows, ends, strict=True))):
            if (sum(k for k, row in zip(numbers, rows, strict=True) if not row) - mine) % among:
                continue
            position = dict(zip(free, numbers, strict=True))
            with suppress(OutOfRange):
                yield position, [self(tree, position) for tree in trees]

    def __call__(self, tree: t.Node, position: Position = NOWHERE) -> Value:
        work = self.ground.work
        work[0] -= 1
        if work[0] < 0:
            raise Undecided("too_long")
        try:
            value = _METHODS[type(tree)](self, tree, position)
        except ZeroDivisionError:
            raise Undefined from None
        if type(tree) is not t.Name and v.is_array(value):
            work[0] -= value.size
        return value

    def _power(self, tree: t.Pow, position: Position) -> Value:
        base, exponent = self(tree.base, position), self(tree.exponent, position)
        if not v.is_array(base):
            return v.power(base, exponent)
        return self._once(t.Pow, partial(v.power, base, exponent), base, exponent)

    def _once(self, kind: object, find: Callable[[], Value], *args: Value) -> Value:
        """An inverse or a determinant, which is asked for again in each world made from this."""
        key = (kind, v.shape(args[0]), *(u._mpf_ for arg in args for u in v.entries(arg)))
        if key not in (found := self.ground.inverses):
            self.ground.work[0] -= INVERSION * np.size(args[0])
            found[key] = find()
        return found[key]

    def _name(self, name: t.Name, position: Position) -> Value:
        symbol = self.ground.definitions.symbol(name)
        return self.held((symbol, tuple([position[k] for k in symbol.indices])))

    def held(self, slot: Slot) -> Value:
        found = self.memory.get(slot)
        if found is None:
            found = self.memory[slot] = self._found(slot)
        return found

    def _found(self, slot: Slot) -> Value:
        ground, (symbol, numbers) = self.ground, slot
        name, body = symbol.name, symbol.body
        if name.row and not 0 <= numbers[0] <= self.n:
            raise OutOfRange
        is_plain = not (ground.tied or ground.believed)  # or it may use more than it seems to
        if self.parent and (body is None or (is_plain and self.changed.isdisjoint(symbol.uses))):
            return self.parent.held(slot)
        if body is None:
            return ground.draw(name, numbers[0] if name.row else 0)
        body = ground.believed.get(name, body) if ground.believed else body
        return self(body, {t.ROW: 1} | dict(zip(symbol.indices, numbers, strict=True)))

    def whole(self, tree: t.Node, position: Position) -> int:
        number = self(tree, position)
        if v.is_array(number) or not MP.isint(number):
            raise Misfit
        return int(number)

    def _at(self, tree: At, position: Position) -> Value:
        moved, given = dict(position), {}
        for variable, value in zip(tree.variables, tree.values, strict=True):
            if isinstance(variable, t.Index):
                moved[variable] = self.whole(value, position)
                continue
            for slot in self.slots(variable):
                given[slot] = self(value, {**position, t.ROW: slot[1][0]} if slot[1] else position)
                if v.shape(given[slot]) != v.shape(self.held(slot)):
                    raise Misfit
        if not given:
            return self(tree.body, moved)
        key = (At, *((slot, *(u._mpf_ for u in v.entries(value))) for slot, value in given.items()))
        if key not in self.memory:
            self.memory[key] = self.where(given)
        return self.memory[key](tree.body, moved)

    def _pick(self, tree: Pick, position: Position) -> Value:
        array = self(tree.array, position)
        places = [self.whole(k, position) - tree.origin for k in tree.at]
        if not v.is_array(array) or len(places) > 2 - (1 in array.shape):
            raise Misfit
        array = array.ravel() if 1 in array.shape else array
        if not all(0 <= k < size for k, size in zip(places, array.shape, strict=False)):
            raise OutOfRange
        found = array[tuple(places)]
        return found[:, None] if v.is_array(found) else found

    def _along(self, body: t.Node, index: t.Index, position: Position, first: int) -> list[Value]:
        """The body's values from a first index to the end of its axis."""
        if index == t.ROW:
            return [self(body, {**position, index: k}) for k in range(first, self.n + 1)]
        found = []
        for k in range(first, max(self.n, LONGEST_AXIS) + 2):
            try:
                found.append(self(body, {**position, index: k}))
            except OutOfRange:
                if found:
                    return found
                if k > first:
                    raise
        raise Undecided("range")

    def _sum(self, tree: t.Sum | t.Product, position: Position) -> Value:
        terms = self._along(tree.body, tree.index, position, 1)
        return v.product(terms) if isinstance(tree, t.Product) else reduce(add, terms)

    def _series(self, tree: Series, position: Position) -> Value:
        first, *last = (self.whole(limit, position) for limit in tree.limits)
        if not last:
            terms = self._along(tree.body, tree.index, position, first)
        else:
            terms = [
                self(tree.body, {**position, tree.index: k}) for k in range(first, last[0] + 1)
            ]
        if not terms:
            return MP.mpf(tree.product)
        return v.product(terms) if tree.product else reduce(add, terms)

    def _stack(self, tree: Stack, position: Position) -> Value:
        rows = self._along(tree.body, tree.index, position, tree.index == t.ROW)
        if 1 not in v.shape(rows[0]):
            raise Misfit
        return v.settled(np.array([v.entries(row) for row in rows], object))

    def _partial(self, tree: t.Partial, position: Position) -> Value:
        """A gradient has the shape of its variable, and a Jacobian a column for each entry."""
        if believed := self.ground.believed and self.ground.believed.get(tree):
            return self(believed, {t.ROW: 1, **position})
        *inner, variable = tree.wrt
        body = t.Partial(tree.body, tuple(inner)) if inner else tree.body
        places = _Places(self)(variable, position)
        slopes = []
        for place in v.entries(places):
            ends = [self._nudged(place, way)(body, position) for way in (1, -1)]
            slopes.append(v.product([ends[0] - ends[1], 1 / (2 * v.STEP)]))
        if not v.is_array(places):
            return slopes[0]
        if not v.is_array(slopes[0]):
            return v.shaped(slopes, places.shape)
        if 1 not in places.shape or 1 not in slopes[0].shape:
            raise Undecided("axes")
        return np.array([v.entries(slope) for slope in slopes], object).T

    def _nudged(self, place: Place, way: int) -> World:
        if (place, way) not in self.memory:
            flat = v.entries(here := self.held(place.slot))
            flat[place.entry] += way * v.STEP
            self.memory[place, way] = self.where({place.slot: v.shaped(flat, v.shape(here))})
        return self.memory[place, way]

    def _estimate(self, tree: Estimate, position: Position) -> Value:
        if self.ground.tied and tree.name in self.ground.tied:
            return self(tree.name)
        key = (Estimate, tree.objective)
        if key not in self.memory:
            if tree.objective in self.ground.hopeless:
                raise Undecided("no_minimum")
            before = self.ground.work[0]
            try:
                self.memory[key] = minimum(self, tree.objective, tree.unknowns)
            finally:
                if before - self.ground.work[0] > MOST_WORK // 3:
                    self.ground.hopeless.add(tree.objective)
        if self.memory[key] is None:
            raise Undefined
        return self.memory[key](tree.name)

    def _call(self, tree: t.Call, position: Position) -> Value:
        if tree.function == "where" and not v.is_array(test := self(tree.args[0], position)):
            return self(tree.args[1 if test else 2], position)
        args = [self(arg, position) for arg in tree.args]
        find = partial(v.apply, tree.function, *args)
        return self._once(tree.function, find, *args) if "det" in tree.function else find()

    def _add(self, tree: t.Add, position: Position) -> Value:
        total = self(tree.terms[0], position)
        for term in tree.terms[1:]:
            value = self(term, position)
            scalar = not (v.is_array(total) or v.is_array(value))
            total = total + value if scalar else v.entrywise(add, total, value)
        return total


class _Places(World):
    """Evaluates the variable of a derivative to the places that it stands for."""

    def __init__(self, world: World) -> None:
        super().__init__(world.ground)
        self.world = world

    def held(self, slot: Slot) -> Value:
        places = np.empty(v.shape(self.world.held(slot)), object)
        for k in range(places.size):
            places.flat[k] = Place(slot, k)
        return v.settled(places)


@lru_cache(maxsize=1024)
def _number(top: int, bottom: int) -> Value:
    return MP.mpf(top) / bottom


def _remembered(find: Method) -> Method:
    """For what is costly, and is asked for again on each row, by each reading and each repair."""

    def method(world: World, tree: t.Node, position: Position) -> Value:
        form = world.ground.definitions.form(tree)
        key = (form, *map(position.get, form.indices))
        if key not in world.memory:
            world.memory[key] = find(world, tree, position)
        return world.memory[key]

    return method


def _dots(world: World, tree: t.Node, position: Position) -> Value:
    raise Undecided("dots")


_METHODS: dict[type, Method] = {
    t.Name: World._name,
    t.Num: lambda w, u, p: _number(u.value.numerator, u.value.denominator),
    t.Count: lambda w, u, p: MP.mpf(w.n),
    t.Size: lambda w, u, p: MP.mpf(w.ground.sizes(u)),
    t.Index: lambda w, u, p: MP.mpf(p[u]),
    t.Constant: lambda w, u, p: +MP.pi,
    t.Neg: lambda w, u, p: -w(u.arg, p),
    t.Add: World._add,
    t.Mul: lambda w, u, p: v.product([w(factor, p) for factor in u.factors]),
    t.Div: lambda w, u, p: v.entrywise(truediv, w(u.top, p), w(u.bottom, p)),
    t.Pow: World._power,
    t.Matrix: lambda w, u, p: v.blocks([w(entry, p) for entry in u.entries], u.width),
    t.Call: World._call,
    t.Sum: _remembered(World._sum),
    t.Product: _remembered(World._sum),
    t.Partial: _remembered(World._partial),
    t.Dots: _dots,
    At: World._at,
    Pick: World._pick,
    Series: _remembered(World._series),
    Stack: World._stack,
    Estimate: World._estimate,
    Moment: _remembered(moment),
}
