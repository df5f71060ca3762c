"""One function of the compiled module: its loops, and how it reaches each array.

A job is an array of int64: the counts of rows, of panels in a segment, of segments and of threads,
and then each input's address.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from symreg.core import tree as t
from symreg.kernels.arrays.steps import Loops, Step
from symreg.kernels.compiled.tiles.plan import LINE, Place, Plan
from symreg.kernels.compiled.vectors import WHOLE, Body, Vector

# The tile begins at the panel `first`, and has `panels` of them.
ARGUMENTS = (
    "ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %tile, ptr %out, i64 %first, i64 %panels"
)

Position = tuple[str, int]  # a loop's counter, and a number to add to it
Indices = Mapping[int, Position]  # by the loop's number
Rows = tuple[str, Position]  # a panel of the tile, and the first of a vector's rows in it

START: Position = ("0", 0)
NO_ROWS: Rows = ("0", START)

_NARROW = 32  # entries on a row


def over_entries(
    plan: Plan,
    shape: Sequence[t.Node],
    reads: Iterable[tuple[Step, Loops]],
    declarations: dict[str, None],
) -> Function:
    """For an array without rows: in vectors along its last axis, if all that it reads allows."""
    last, lanes = len(shape) - 1, plan.processor.lanes
    is_in_line = all(
        last not in at or (last not in at[:-1] and step.name != "identity") for step, at in reads
    )
    if shape and plan.counts(shape)[last] >= lanes and is_in_line:
        return Function(plan, lanes, declarations, last)
    return Function(plan, 1, declarations)


class Function(Body):
    """Where there are no rows, a vector's lanes may run `along` another loop."""

    fetches_ahead = True

    def __init__(
        self, plan: Plan, lanes: int, declarations: dict[str, None], along: int | None = None
    ) -> None:
        super().__init__(lanes, declarations)
        self.plan, self._along = plan, along
        # Asked for here, these are computed outside the loops.
        self._count = self.load("%job", 0, "i64")
        self._inputs = [self.load("%job", 4 + k, "ptr") for k in range(len(plan.inputs))]

    def each(self, start: object, stop: object, step: int, write: Callable[[str], None]) -> None:
        """A loop that carries nothing from one turn to the next."""

        def turn(counter: str, _: list[Vector]) -> list[Vector]:
            write(counter)
            return []

        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            write(str(start))
        else:
            self.loop(start, stop, step, [], turn)

    def nested(
        self, counts: Mapping[int, int], write: Callable[[Indices], None], outer: Indices
    ) -> None:
        """A loop for each count, with the first outermost."""
        if not counts:
            return write(outer)
        (k, count), *rest = counts.items()

        def turn(j: str) -> None:
            # The last vector steps back to stay in bounds, and does some entries again.
            first = self.least(j, count - self.lanes) if k == self._along else j
            self.nested(dict(rest), write, {**outer, k: (first, 0)})

        return self.each(0, count, self.lanes if k == self._along else 1, turn)

    def blocks(
        self, count: int, size: int, write: Callable[[list[Position]], None], start: str = "0"
    ) -> None:
        """Positions from the block that holds `start`, a block at a time, and then the rest."""
        whole = count // size * size
        if whole:
            first = self.let(f"mul i64 {self.let(f'udiv i64 {start}, {size}')}, {size}")
            first = self.least(first, whole - size)
            self.each(first, whole, size, lambda j: write([(j, k) for k in range(size)]))
        if count > whole:
            write([("0", k) for k in range(whole, count)])

    def vectors_of_rows(self, by_row: bool, write: Callable[[Rows], None]) -> None:
        def panel(number: str) -> None:
            self.each(0, self.plan.panel, self.lanes, lambda row: write((number, (row, 0))))

        return self.each(0, "%panels", 1, panel) if by_row else write(NO_ROWS)

    def least(self, a: object, b: object) -> str:
        return self.let(f"call i64 @llvm.smin.i64(i64 {a}, i64 {b})")

    def address(self, place: Place, at: Sequence[Position], rows: Rows = NO_ROWS) -> str:
        """What is known now is added last, so that a block's entries share one pointer."""
        terms = list(zip(at, place.strides, strict=True))
        if place.panel:
            is_input = isinstance(place.memory, int)
            tile = [(("%first", 0), place.panel)] * is_input
            terms = [*tile, ((rows[0], 0), place.panel), *terms, (rows[1], 1)]
        memory = place.memory
        pointer = self._inputs[memory] if isinstance(memory, int) else f"%{memory}"
        for (counter, _), stride in terms:
            if counter != "0" and stride:
                pointer = self.at(pointer, self.let(f"mul i64 {counter}, {stride}"))
        return self.at(pointer, place.start + sum(more * stride for (_, more), stride in terms))

    def read(self, step: Step, at: Loops, indices: Indices, rows: Rows) -> Vector:
        positions = [indices.get(k, START) for k in at]
        if step.name == "identity":
            i, j = (self.spread(self.let(f"add i64 {a}, {b}"), WHOLE) for a, b in positions)
            return i.equals(j).choose(1, 0)
        if step.value == t.COUNT:
            return self.spread(self.let(f"sitofp i64 {self._count} to double"))
        if isinstance(step.value, t.Node):
            return self.constant(self.plan.sizes[step.value])
        if step.name in ("number", "nan"):
            return self.constant(step.value if step.name == "number" else float("nan"))
        address = self.address(self.plan.places[step], positions, rows)
        if step.by_row and self.fetches_ahead and step in self.plan.inputs:
            self._fetch_next_tile(step, address)
        if not step.by_row and self._along not in at:
            return self.spread(self.let(f"load double, ptr {address}"))
        return self.vector(address)

    def _fetch_next_tile(self, step: Step, address: str) -> None:
        """A narrow table is read in short bursts, which the processor does not foresee."""
        if self.plan.entries(step.shape) <= _NARROW:
            later = self.plan.places[step].panel * self.plan.tile
            for lane in range(0, self.lanes, LINE):
                self.prefetch(self.at(address, later + lane), 2)

    def write(self, step: Step, indices: Indices, rows: Rows, value: Vector) -> None:
        positions = [indices.get(k, START) for k in range(step.rank)]
        value = self._in_the_table(rows).choose(value, 0) if step.by_row else value
        self.store(value, self.address(self.plan.places[step], positions, rows))

    def store(self, value: Vector, address: str) -> None:
        self.lines.append(f"store {value}, ptr {address}, align 8")

    def _in_the_table(self, rows: Rows) -> Vector:
        panel = self.let(f"add i64 %first, {rows[0]}")
        row = self.let(f"add i64 {self.let(f'mul i64 {panel}, {self.plan.panel}')}, {rows[1][0]}")
        return self.lane_numbers() < self.spread(self.let(f"sub i64 {self._count}, {row}"), WHOLE)
