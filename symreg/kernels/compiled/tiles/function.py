"""One function of the compiled module: its loops, and how it reaches each array.

A job is an array of int64: the counts of rows and of panels, the `Shares`, and each input's
address.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from symreg.core import tree as t
from symreg.kernels.arrays.steps import Loops, Step
from symreg.kernels.compiled.processor import LINE
from symreg.kernels.compiled.tiles.fetching import fetching
from symreg.kernels.compiled.tiles.fusion import Nest
from symreg.kernels.compiled.tiles.plan import Place, Plan
from symreg.kernels.compiled.vectors import BYTE, BYTES_OF, FLAG, WHOLE, Body, Vector

# A strip or a tile begins at the panel `first`, and has `panels` of them. Of the tile that holds a
# strip, some panels are `done` before it, and their segment begins at the panel `start`.
# The `cursor` is what `fetch_ahead` asks for next.
MEMORY = "ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %own, ptr %out"
ARGUMENTS = f"{MEMORY}, i64 %first, i64 %panels, i64 %done, i64 %start, ptr %cursor"

Position = tuple[str, int]  # a loop's counter, and a number to add to it
Indices = Mapping[int, Position]  # by the loop's number
Rows = tuple[str, Position]  # a panel of the tile, and the first of a vector's rows in it

START: Position = ("0", 0)
NO_ROWS: Rows = ("0", START)


def even_size(count: int, most: int) -> int:
    """Of the fewest blocks, so that the last is not much smaller than the others."""
    return -(-count // -(-count // most))


def along(
    plan: Plan, shape: Sequence[t.Node], reads: Iterable[tuple[Step, Loops]]
) -> tuple[int, int | None]:
    """The lanes for an array without rows, and its last axis if all that it reads allows that."""
    last, lanes = len(shape) - 1, plan.processor.lanes
    is_in_line = all(last not in at[:-1] or step.name == "identity" for step, at in reads)
    if shape and plan.counts(shape)[last] >= lanes and is_in_line:
        return lanes, last
    return 1, None


class Function(Body):
    """Where there are no rows, a vector's lanes may run `along` another loop."""

    def __init__(
        self, plan: Plan, lanes: int, declarations: dict[str, None], along: int | None = None
    ) -> None:
        super().__init__(lanes, declarations)
        self.plan, self._along = plan, along
        self.cursor = "%cursor"
        # Asked for here, these are computed outside the loops.
        self._count = self.load("%job", 0, "i64")
        self._inputs = [self.load("%job", 5 + k, "ptr") for k in range(len(plan.inputs))]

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
        self, count: int, size: int, write: Callable[[list[Position]], None], start: int = 0
    ) -> None:
        """Positions from `start`, a block at a time, and then the rest."""
        whole = max(count // size * size, start)
        if whole > start:
            self.each(start, whole, size, lambda j: write([(j, k) for k in range(size)]))
        if count > whole:
            write([("0", k) for k in range(whole, count)])

    def vectors_of_rows(self, by_row: bool, write: Callable[[Rows], None]) -> None:
        def panel(number: str) -> None:
            self.each(0, self.plan.panel, self.lanes, lambda row: write((number, (row, 0))))

        return self.each(0, "%panels", 1, panel) if by_row else write(NO_ROWS)

    def address(self, place: Place, at: Sequence[Position], rows: Rows = NO_ROWS) -> str:
        """What is known now is added last, so that a block's entries share one pointer."""
        terms = list(zip(at, place.strides, strict=True))
        if place.panel:
            panels = [((counter, 0), place.panel) for counter in (place.before, rows[0])]
            terms = [*panels, *terms, (rows[1], 1)]
        memory = place.memory
        pointer = self._inputs[memory] if isinstance(memory, int) else f"%{memory}"
        for (counter, _), stride in terms:
            if counter != "0" and stride:
                pointer = self.at(pointer, self.let(f"mul i64 {counter}, {stride}"), place.kind)
        known = place.start + sum(more * stride for (_, more), stride in terms)
        return self.at(pointer, known, place.kind)

    def read(self, step: Step, at: Loops, indices: Indices, rows: Rows) -> Vector:
        positions = [indices.get(k, START) for k in at]
        if step.name == "identity":
            i, j = (self._index(k, indices.get(k, START)) for k in at)
            return i.equals(j).choose(1, 0)
        if step.value == t.COUNT:
            return self.spread(self.let(f"sitofp i64 {self._count} to double"))
        if isinstance(step.value, t.Node):
            return self.constant(self.plan.sizes[step.value])
        if step.name in ("number", "nan"):
            return self.constant(step.value if step.name == "number" else float("nan"))
        address = self.address(self.plan.places[step], positions, rows)
        if step.by_row and step in self.plan.inputs and step is not self.plan.widest:
            self._fetch_next_tile(step, address)
        if not step.by_row and self._along not in at:
            return self.spread(self.let(f"load double, ptr {address}"))
        return self.vector(address, self.plan.places[step].kind)

    def _index(self, loop: int, position: Position) -> Vector:
        first = self.spread(self.let("add i64 {}, {}".format(*position)), WHOLE)
        return first + self.lane_numbers() if loop == self._along else first

    def _fetch_next_tile(self, step: Step, address: str) -> None:
        place = self.plan.places[step]
        for lane in range(0, self.lanes, 8 * LINE // BYTES_OF[place.kind]):
            self.prefetch(self.at(address, place.panel * self.plan.tile + lane, place.kind), 2)

    def start_fetching(self, panel: str) -> None:
        """From the next tile's panel, but not beyond a segment's `stop`, into another's rows."""
        if self.plan.widest:
            is_ours = self.let(f"icmp slt i64 {panel}, %stop")
            back = self.let(f"sub i64 {panel}, {self.plan.tile}")
            panel = self.let(f"select i1 {is_ours}, i64 {panel}, i64 {back}")
            place = replace(self.plan.places[self.plan.widest], before="0")
            self.cursor = self.address(place, [START] * len(place.strides), (panel, START))

    def fetch_ahead(self, nest: Nest, vectors: int) -> None:
        """Ask for a part of the next tile, beside some vectors of a nest's work."""
        plan = self.plan
        nests, streams, nearness = fetching(plan)
        if not plan.widest or nest not in nests:
            return
        rows = self.lanes * vectors / plan.entries(nest[0].loops)
        width = plan.width(plan.widest) / streams
        length = math.ceil(plan.work([nest]) / plan.work(nests) * rows * width)
        for ahead in range(0, length, 8 * LINE):
            for stream in range(streams):
                start = int(stream * width * plan.tile * plan.panel)
                self.prefetch(self.at(self.cursor, start + ahead, BYTE), nearness)
        self.cursor = self.at(self.cursor, length, BYTE)

    def write(self, step: Step, indices: Indices, rows: Rows, value: Vector) -> None:
        positions = [indices.get(k, START) for k in range(step.rank)]
        if step.by_row and step in self.plan.contracted:
            value = self.beyond_the_table(rows).choose(0, value)
        self.store(value, self.address(self.plan.places[step], positions, rows))

    def store_where(self, flags: Vector, value: Vector, address: str) -> None:
        function = f"void @llvm.masked.store.v{self.lanes}f64.p0"
        self.declarations[f"declare {function}({self.type()}, ptr, i32, {self.type(FLAG)})"] = None
        self.lines.append(f"call {function}({value}, ptr {address}, i32 8, {flags})")

    def check(self, outputs: Sequence[Vector]) -> None:
        """Make the loss NaN, unless all of these are finite."""

        def spoil() -> list[Vector]:
            self.lines.append("store double 0x7FF8000000000000, ptr %work")
            return []

        zeros = reduce(lambda zeros, output: output.fused(0, zeros), outputs, self.constant(0))
        self.if_any(zeros.compared("une", 0), spoil)

    def add_in_memory(self, addend: str, lanes: int, address: str) -> None:
        kind = f"<{lanes} x double>"
        before = self.let(f"load {kind}, ptr {address}, align 8")
        after = self.let(f"fadd {kind} {before}, {addend}")
        self.lines.append(f"store {kind} {after}, ptr {address}, align 8")

    def rows_left(self, rows: Rows) -> str:
        """In the table, from the first of these on."""
        panel = self.let(f"add i64 %first, {rows[0]}")
        row = self.let(f"add i64 {self.let(f'mul i64 {panel}, {self.plan.panel}')}, {rows[1][0]}")
        return self.let(f"sub i64 {self._count}, {row}")

    def beyond_the_table(self, rows: Rows) -> Vector:
        return self.lane_numbers() > self.spread(self.rows_left(rows), WHOLE) - 1
