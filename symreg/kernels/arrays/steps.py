"""The array program that every target runs or prints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakValueDictionary

from symreg.core import tree as t
from symreg.kernels.program import in_order

Sizes = tuple[t.Node, ...]
Loops = tuple[int, ...]

REDUCTIONS = ("sum", "largest")
MATRIX_FUNCTIONS = ("inverse", "det", "logdet")


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One operation on arrays, as a nest of loops. Equal steps are one object.

    The first `rank` loops are the axes of the result, and the rest are reduced. `at` gives, for
    each argument, the loop that each of its axes follows. The rows' loop is first if it is kept.

    The leaves are "parameter", "data", "number", "size" and "identity". "sum" adds up the product
    of its one or two arguments, and "largest" takes a maximum. `MATRIX_FUNCTIONS` act on the last
    two loops. "copy" only rearranges. The rest are those of `program.Op`, on each entry.
    """

    name: str
    args: tuple[Step, ...]
    at: tuple[Loops, ...]
    loops: Sizes
    rank: int
    value: float | t.Node  # a number's value; a parameter's or a column's position; a size itself
    late: bool  # it needs a finished sum over the rows

    @property
    def shape(self) -> Sizes:
        return self.loops[: self.rank]

    @property
    def by_row(self) -> bool:
        return t.COUNT in self.shape

    @property
    def is_row_sum(self) -> bool:
        return t.COUNT in self.loops[self.rank :]

    @property
    def is_entrywise(self) -> bool:
        return bool(self.args) and self.name not in (*REDUCTIONS, *MATRIX_FUNCTIONS)

    @property
    def position(self) -> int:
        assert not isinstance(self.value, t.Node)
        return int(self.value)


_MADE: WeakValueDictionary[tuple[object, ...], Step] = WeakValueDictionary()


def step(
    name: str,
    args: tuple[Step, ...] = (),
    at: tuple[Loops, ...] = (),
    loops: Sizes = (),
    rank: int | None = None,
    value: float | t.Node = 0,
) -> Step:
    rank = len(loops) if rank is None else rank
    late = t.COUNT in loops[rank:] or any(arg.late for arg in args)
    fields = (name, args, at, loops, rank, value, late)
    return _MADE.setdefault(fields, Step(*fields))


@dataclass(frozen=True, eq=False)
class ArrayProgram:
    """Its outputs are made from sums over the rows, or have the rows for their first axis."""

    outputs: Sequence[Step]
    names: Mapping[Step, str] = field(default_factory=dict)  # what the user calls some steps

    @cached_property
    def steps(self) -> list[Step]:
        return in_order(self.outputs)

    @cached_property
    def sums(self) -> list[Step]:
        return [step for step in self.steps if step.is_row_sum]

    @cached_property
    def tables(self) -> list[Step]:
        return [output for output in self.outputs if output.by_row]

    @cached_property
    def early(self) -> list[Step]:
        """What needs no row."""
        return [step for step in self.steps if not (step.by_row or step.late)]

    @cached_property
    def summing(self) -> list[Step]:
        """The work of the pass over the rows that gives the sums, and those sums."""
        return [step for step in in_order(self.sums) if t.COUNT in step.loops]

    @cached_property
    def final(self) -> list[Step]:
        """What is computed from the sums."""
        return [step for step in self.steps if step.late and t.COUNT not in step.loops]

    @cached_property
    def tabulating(self) -> list[Step]:
        """The work of the pass over the rows that fills the tables, which comes last."""
        needed = in_order(self.tables, lambda step: not step.by_row)
        return [step for step in needed if step.by_row]
