"""The straight-line program that every target runs or prints."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from threading import Lock
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """One operation on float64. Equal operations are one object, so each is computed once.

    The leaves are "number", "parameter", "column" and "count". "sum" adds the product of its one or
    two arguments over the rows. Beside "add", "sub", "mul", "div" and "neg", the rest are
    those of `primitives.PRIMITIVES`.
    """

    name: str
    args: tuple[Op, ...]
    value: float  # a number's value; a parameter's or a column's position
    by_row: bool  # it changes from row to row
    moving: bool  # it needs more than the columns: a parameter, the count or a sum
    late: bool  # it needs a finished sum


_MADE: WeakValueDictionary[tuple[object, ...], Op] = WeakValueDictionary()
_MAKING = Lock()


def op(name: str, *args: Op, value: float = 0) -> Op:
    found = _MADE.get((name, args, value))
    if found is None:
        by_row = name == "column" or (name != "sum" and any(a.by_row for a in args))
        moving = name in ("parameter", "count", "sum") or any(a.moving for a in args)
        late = name == "sum" or any(a.late for a in args)
        with _MAKING:  # another thread may have made it meanwhile
            made = Op(name, args, value, by_row, moving, late)
            found = _MADE.setdefault((name, args, value), made)
    return found


def number(value: float) -> Op:
    return op("number", value=float(value))


ZERO, ONE = number(0), number(1)


def negative(x: Op) -> Op:
    if x.name == "number":
        return number(-x.value)
    return x.args[0] if x.name == "neg" else op("neg", x)


def unsigned(x: Op) -> tuple[bool, Op]:
    """Whether x is written with a minus sign, and x without it."""
    minus = x.name == "neg" or (x.name == "number" and x.value < 0)
    return minus, negative(x) if minus else x


def add(a: Op, b: Op) -> Op:
    if ZERO in (a, b):
        return b if a is ZERO else a
    (minus_a, left), (minus_b, right) = unsigned(a), unsigned(b)
    if minus_b:
        return negative(op("add", left, right)) if minus_a else op("sub", a, right)
    return op("sub", b, left) if minus_a else op("add", a, b)


def multiply(a: Op, b: Op, name: str = "mul") -> Op:
    """a*b, or a/b for "div", with the sign outside so that ±a*b share their work."""
    (minus_a, a), (minus_b, b) = unsigned(a), unsigned(b)
    size = a if b is ONE else b if a is ONE and name == "mul" else op(name, a, b)
    return negative(size) if minus_a != minus_b else size


def divide(a: Op, b: Op) -> Op:
    return multiply(a, b, "div")


def total(body: Op) -> Op:
    """The sum over the rows, with whatever is the same on every row taken outside."""
    if body is ZERO or not body.by_row:
        return body if body is ZERO else multiply(op("count"), body)
    if body.name == "neg":
        return negative(total(body.args[0]))
    if body.name not in ("mul", "div"):
        return op("sum", body)
    a, b = body.args
    if not b.by_row:
        return multiply(total(a), b, body.name)
    if body.name == "div":
        return op("sum", body)
    if not a.by_row:
        return multiply(a, total(b))
    for scaled, other in ((a, b), (b, a)):
        if scaled.name == "mul" and not scaled.args[0].by_row:
            return multiply(scaled.args[0], total(multiply(scaled.args[1], other)))
    return op("sum", a, b)


def in_order(
    outputs: Iterable[T],
    known: Callable[[T], bool] = lambda _: False,
    needs: Callable[[T], Sequence[T]] = attrgetter("args"),
) -> list[T]:
    """Every operation after what it needs, without those that only `known` ones need."""
    done: dict[T, None] = {}
    pending = list(outputs)[::-1]
    while pending:
        last = pending[-1]
        missing = [] if last in done or known(last) else [a for a in needs(last) if a not in done]
        if missing:
            pending += reversed(missing)
        else:
            done[pending.pop()] = None
    return list(done)


@dataclass(frozen=True, eq=False)
class Program:
    """Either numbers made from sums over the rows, or a table with a value for each row."""

    outputs: Sequence[Op]
    listed_sums: Sequence[Op] = ()  # to keep the order of another program's sums

    @property
    def is_table(self) -> bool:
        return any(output.by_row for output in self.outputs)

    @cached_property
    def steps(self) -> list[Op]:
        return in_order(self.outputs)

    @cached_property
    def sums(self) -> list[Op]:
        return list(self.listed_sums) or [step for step in self.steps if step.name == "sum"]

    @cached_property
    def row_steps(self) -> list[Op]:
        """What the terms of the sums need."""
        return in_order(arg for step in self.sums for arg in step.args)

    @cached_property
    def final_steps(self) -> list[Op]:
        """What the outputs need once the sums are known."""
        return in_order(self.outputs, lambda step: step.name == "sum")
