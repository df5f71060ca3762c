"""Which loops an array program needs, and where each array lies in memory.

Whatever has a value on each row is kept in panels: for each entry in turn, its values on a few
rows, which are four registers' worth. So the lanes of a vector are always rows. A strip is as many
panels as stay in the first cache, and goes through every nest in turn. A tile is enough strips to
repay the products that sum over its rows, and whatever those read is 0 beyond the table's last row.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

from symreg.core import tree as t
from symreg.kernels.arrays.layout import Layout
from symreg.kernels.arrays.steps import MATRIX_FUNCTIONS, ArrayProgram, Loops, Step
from symreg.kernels.compiled.processor import LINE, Processor, in_lines
from symreg.kernels.compiled.tiles.fusion import Nest, is_fused, nests_of, overwritten
from symreg.kernels.compiled.tiles.symmetry import (
    Mirror,
    Use,
    mirror_of_block,
    parts_of,
    symmetry,
    uses_in,
)
from symreg.kernels.compiled.tuning import ARITHMETIC, MOST_HOISTED, work_of
from symreg.kernels.compiled.vectors import BYTES_OF, REAL
from symreg.kernels.program import in_order
from symreg.kernels.programs import upper

_STRIP_NUMBERS = 3000  # of all its arrays together, which leaves room for the next
_TILE_NUMBERS = 1 << 14  # of the arrays that its products read, so that one may stay in the cache
_MOST_TILE_ROWS = 256
_PRODUCT_ROWS = 128  # in a tile at least, to repay adding a whole matrix to the sums
_WIDE = 72  # entries along a symmetric sum's longest axis, from which bands are repaid
# The processor guesses at a loop's next reads, up to a dozen panels ahead. Were those another
# thread's, its lines would go back and forth between the cores. So their memories lie far apart.
_GAP, _WIDEST_GAP = 1 << 12, 1 << 17


@dataclass(frozen=True)
class Place:
    """An array in "theta", "work", "sums", "out", a thread's "own" memory, or a numbered input."""

    memory: str | int
    start: int
    strides: tuple[int, ...]  # of each axis, with 0 for the rows
    panel: int = 0  # the stride from one panel to the next
    before: str = "0"  # the count of its panels that come before the strip
    kind: str = REAL


class Packing(NamedTuple):
    """What the data themselves decide."""

    label: Step | None  # a column of zeros and ones by which the rows are sorted
    kinds: frozenset[tuple[Step, str]]  # the narrowest kind of number that holds an input exactly
    is_cached: bool  # whether all of them may stay in the last cache


def can_compile(program: ArrayProgram) -> bool:
    """It has one pass over the rows, and no inverse or determinant."""
    return (
        bool(program.sums)
        and not program.tables
        and not any(step.name in MATRIX_FUNCTIONS for step in program.steps)
        and not any(arg.late for step in program.summing for arg in step.args)
    )


class Plan:
    """The outputs are the loss, the gradient and the Hessian's upper blocks, as far as they go.

    The loss goes to the start of "work". "out" holds the flat gradient and then the whole Hessian.
    """

    def __init__(
        self,
        program: ArrayProgram,
        sizes: Mapping[t.Node, int],
        layout: Layout,
        processor: Processor,
        packing: Packing,
    ) -> None:
        self.program, self.sizes, self.layout, self.processor = program, sizes, layout, processor
        self.panel, self.packing = 4 * processor.lanes, packing
        self.moving = _moving(program)
        hoisted = _hoisted(program, self.moving)
        needed = in_order(program.sums, hoisted.__contains__)
        summing = [step for step in needed if t.COUNT in step.loops]
        self.inputs = [step for step in summing if step.name == "data" or step in hoisted]
        self.inputs += [step for step in program.early if step.name == "data"]
        nests = nests_of([step for step in summing if step not in self.inputs])
        self.row_sums = [nest[0] for nest in nests if nest[0].is_row_sum and not is_fused(nest)]
        self.summing = [nest for nest in nests if nest[0] not in self.row_sums]
        self.on_rows: list[Nest] = [*self.summing, *([step] for step in self.row_sums)]
        self.wide = list(filter(self._is_wide, self.row_sums))
        self.outputs, self.triangles = self._outputs()
        self.read_last = {step for step, _ in self.outputs} | self._read_by_triangles()
        made = set(in_order([*self.read_last, *program.sums]))
        self.early = nests_of([step for step in program.early if step.args and step in made])
        self.final = nests_of([step for step in program.final if step in made])
        self.contracted = {
            arg for step in self.row_sums for arg in _read_by(step, step in self.wide)
        }
        stored = self._stored_steps([*self.early, *nests, *self.final])
        heirs = overwritten(self.summing, set(stored), self.contracted)
        stored = [step for step in stored if step not in heirs]
        self.strip, self.tile = self._panels([*self.inputs, *stored])
        self.places: dict[Step, Place] = {}
        self.lane_sums: dict[Step, Place] = {}
        self.products: dict[Step, Place] = {}
        self.used = {"work": LINE, "own": 0, "sums": 0}  # the first line is for the loss
        self._place_all(stored)
        # The sums in bands come last, since segments' bands are added up only as they are read.
        self.merged = self.used["sums"] = max(self.used["sums"], LINE)
        self.in_bands = {step: self._bands_of(step) for step in self.wide}
        for step, heir in reversed(heirs.items()):
            self.places[step] = self.places[heir]
        self.gap = min(_GAP + 2 * self.used["own"], _WIDEST_GAP)  # before each thread's own memory
        self.out_size = layout.size * (len(program.outputs) > 1)
        self.out_size += layout.size**2 * (len(program.outputs) > len(layout.names) + 1)

    def counts(self, sizes: Sequence[t.Node]) -> tuple[int, ...]:
        """The length of each loop, with 1 for the rows."""
        known = {**self.sizes, t.COUNT: 1}
        return tuple(int(size.value) if isinstance(size, t.Num) else known[size] for size in sizes)

    def entries(self, sizes: Sequence[t.Node]) -> int:
        return prod(self.counts(sizes))

    def mirror(self, total: Step) -> Mirror:
        """Of a symmetric sum, along the longest axes that change places."""
        swap, counts = symmetry(total), self.counts(total.shape)
        across = max(swap, key=lambda k: (counts[k], k))
        return Mirror(swap, swap[across], across)

    def in_columns(self, use: Use, triangle: Mirror) -> Loops | None:
        """The loops by which a triangle can read a sum from its bands, if it can."""
        step, at = use
        if step not in self.wide:
            return None
        swap, down, across = self.mirror(step)
        ways = at, tuple(at[swap.get(k, k)] for k in range(step.rank))
        return next((at for at in ways if (at[down], at[across]) == triangle[1:]), None)

    def work(self, nests: Iterable[Nest]) -> int:
        """On one row, as `work_of` counts it."""
        return sum(self.entries(step.loops) * work_of(step.name) for nest in nests for step in nest)

    @cached_property
    def has_product(self) -> bool:
        """Whether some sum over the rows is a product of matrices."""
        return any(
            self.entries(step.shape) > max(self.entries(arg.shape) for arg in step.args)
            for step in self.row_sums
        )

    def kind(self, step: Step) -> str:
        return dict(self.packing.kinds).get(step, REAL)

    def width(self, step: Step) -> int:
        """The bytes that an array takes on each row."""
        return self.entries(step.shape) * BYTES_OF[self.kind(step)] * step.by_row

    @cached_property
    def widest(self) -> Step | None:
        return max((step for step in self.inputs if step.by_row), key=self.width, default=None)

    def _is_wide(self, step: Step) -> bool:
        return any(self.counts(step.shape)[k] >= _WIDE for k in symmetry(step))

    def _outputs(self) -> tuple[list[tuple[Step, Place]], list[tuple[Step, Place]]]:
        """Those that are copied, and the blocks on the Hessian's diagonal."""
        layout, size, (loss, *slopes) = self.layout, self.layout.size, self.program.outputs
        starts, own = [span.start for span in layout.spans], list(map(_strides, layout.shapes))
        copied, triangles = [(loss, Place("work", 0, ()))], list[tuple[Step, Place]]()
        copied += [(s, Place("out", starts[k], own[k])) for k, s in enumerate(slopes[: len(own)])]
        for block, (j, k) in zip(slopes[len(own) :], upper(len(own)), strict=False):
            down, image = ([size * stride for stride in own[m]] for m in (j, k))
            place = Place("out", size + size * starts[j] + starts[k], (*down, *own[k]))
            (triangles if j == k and block.rank else copied).append((block, place))
            if j != k:
                start = size + size * starts[k] + starts[j]
                copied.append((block, Place("out", start, (*own[j], *image))))
        return copied, triangles

    def _read_by_triangles(self) -> set[Step]:
        """What they need whole."""
        mirrors = [(block, mirror_of_block(block)) for block, _ in self.triangles]
        uses = ((use, mirror) for block, mirror in mirrors for use in uses_in(block, mirror))
        return {use[0] for use, m in uses if not (parts_of(use, m) or self.in_columns(use, m))}

    def _stored_steps(self, nests: Sequence[Nest]) -> list[Step]:
        """What is needed outside its own nest. The rest never leaves the registers."""
        wanted = {*self.read_last, *self.contracted}
        for nest in nests:
            if nest[0] not in self.row_sums:
                wanted.update(arg for step in nest for arg in step.args if arg not in nest)
        return [step for nest in nests for step in nest if step in wanted]

    def _panels(self, arrays: Sequence[Step]) -> tuple[int, int]:
        """In a strip, and in a tile."""

        def fitting(steps: Iterable[Step], numbers: int, least: int) -> int:
            width = sum(self.entries(step.shape) for step in steps if step.by_row)
            return min(max(numbers // max(width, 1), least), _MOST_TILE_ROWS) // self.panel

        strip = fitting(arrays, _STRIP_NUMBERS, self.panel)
        tile = fitting(self.contracted, _TILE_NUMBERS, _PRODUCT_ROWS) if self.has_product else strip
        return strip, max(strip, tile)

    def _place_all(self, stored: Sequence[Step]) -> None:
        for step in self.program.early:
            if step.name == "parameter":
                start = self.layout.spans[step.position].start
                self.places[step] = self._place(step, "theta", start)
        for k, step in enumerate(self.inputs):
            self.places[step] = replace(self._place(step, k, 0, "%first"), kind=self.kind(step))
        for step in stored:
            size = self.entries(step.shape)
            if step.by_row:
                is_kept = step in self.contracted  # for the whole tile
                panels, before = (self.tile, "%done") if is_kept else (self.strip, "0")
                start = self._taken("own", size * panels * self.panel)
                self.places[step] = self._place(step, "own", start, before)
            else:
                memory = "sums" if step.is_row_sum and step not in self.wide else "work"
                self.places[step] = self._place(step, memory, self._taken(memory, size))
            if step.is_row_sum and step not in self.row_sums:
                lanes = self.processor.lanes
                strides = tuple(lanes * stride for stride in self.places[step].strides)
                self.lane_sums[step] = Place("own", self._taken("own", size * lanes), strides)
                self.products[step] = Place("own", self._taken("own", self.panel), ())

    def _bands_of(self, step: Step) -> Place:
        """A triangle for each entry of the other axes. A column may begin a square too early."""
        (_, down, across), lanes = self.mirror(step), self.processor.lanes
        counts = list(self.counts(step.shape))
        count, counts[down], counts[across] = counts[across], 1, 1
        triangle = in_lines(sum(lanes * (count + lanes - j) for j in range(0, count, lanes)))
        strides = [triangle * stride for stride in _strides(counts)]
        strides[down], strides[across] = lanes, count
        start = self._taken("sums", triangle * prod(counts))
        return Place("sums", start + lanes**2, tuple(strides))

    def _taken(self, memory: str, size: int) -> int:
        start = self.used[memory]
        self.used[memory] += in_lines(size)
        return start

    def _place(self, step: Step, memory: str | int, start: int, before: str = "0") -> Place:
        strides = _strides(self.counts(step.shape))
        if not step.by_row:
            return Place(memory, start, strides)
        panel, *rest = (self.panel * stride for stride in strides)
        return Place(memory, start, (0, *rest), panel, before)


def _read_by(row_sum: Step, in_bands: bool) -> Sequence[Step]:
    """A band is a copy in any case, so a side such as WX is multiplied out only as it is copied."""
    first, *others = row_sum.args
    return (*first.args, *others) if in_bands and first.name == "mul" else row_sum.args


def _strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[k + 1 :]) for k in range(len(shape)))


def _moving(program: ArrayProgram) -> set[Step]:
    moving: set[Step] = set()
    for step in program.steps:
        if step.name == "parameter" or not moving.isdisjoint(step.args):
            moving.add(step)
    return moving


def _hoisted(program: ArrayProgram, moving: set[Step]) -> list[Step]:
    """The costly functions of the data alone, such as log y!, which are worth keeping."""

    def costly(step: Step) -> bool:
        is_function = step.is_entrywise and step.name not in (*ARITHMETIC, "copy")
        return step.by_row and is_function and step not in moving

    return list(filter(costly, in_order(program.sums, costly)))[:MOST_HOISTED]
