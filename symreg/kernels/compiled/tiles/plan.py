"""Which loops an array program needs, and where each array lies in memory.

Whatever has a value on each row is kept in panels: for each entry in turn, its values on a few
rows, which are four registers' worth. So the lanes of a vector are always rows. A tile is as many
panels as stay in cache. Beyond the table's last row, every array in memory holds zeros.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from symreg.core import tree as t
from symreg.kernels.arrays.layout import Layout
from symreg.kernels.arrays.steps import MATRIX_FUNCTIONS, ArrayProgram, Step
from symreg.kernels.compiled.processor import Processor
from symreg.kernels.compiled.tuning import ARITHMETIC, MOST_HOISTED
from symreg.kernels.program import in_order
from symreg.kernels.programs import upper

Nest = Sequence[Step]  # one reduction, or entrywise steps of one shape that share their loops

LINE = 8  # numbers in a line of the cache
_TILE_NUMBERS = 4096  # of all its arrays together, to stay in the first cache
_MOST_TILE_ROWS = 256
_PRODUCT_ROWS = 128  # in a tile at least, to repay adding a whole matrix to the sums


@dataclass(frozen=True)
class Place:
    """An array in "theta", "work", "tile", "sums" or "out", or the job's input of some number."""

    memory: str | int
    start: int
    strides: tuple[int, ...]  # of each axis, with 0 for the rows
    panel: int = 0  # the stride from one panel to the next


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

    "out" holds the loss, the flat gradient and the whole Hessian, one after another.
    `label` is a column of zeros and ones by which the rows are sorted.
    """

    def __init__(
        self,
        program: ArrayProgram,
        sizes: Mapping[t.Node, int],
        layout: Layout,
        processor: Processor,
        label: Step | None,
    ) -> None:
        self.program, self.sizes, self.layout, self.processor = program, sizes, layout, processor
        self.panel, self.label = 4 * processor.lanes, label
        self.moving = _moving(program)
        hoisted = _hoisted(program, self.moving)
        needed = in_order(program.sums, hoisted.__contains__)
        summing = [step for step in needed if t.COUNT in step.loops]
        self.inputs = [step for step in summing if step.name == "data" or step in hoisted]
        self.inputs += [step for step in program.early if step.name == "data"]
        self.early = _nests([step for step in program.early if step.args])
        self.summing = _nests([step for step in summing if step not in self.inputs])
        self.final = _nests(program.final, known=program.sums)
        stored = self._stored_steps()
        self.tile = self._panels_in_a_tile([*self.inputs, *stored])
        self.places: dict[Step, Place] = {}
        self.used = {"work": 0, "tile": 0, "sums": 0}
        self._place_all(stored)
        self.has_hessian = len(program.outputs) > len(layout.names) + 1
        self.out_size = 1 + layout.size * (len(program.outputs) > 1)
        self.out_size += layout.size**2 * self.has_hessian

    def counts(self, sizes: Sequence[t.Node]) -> tuple[int, ...]:
        """The length of each loop, with 1 for the rows."""
        known = {**self.sizes, t.COUNT: 1}
        return tuple(int(size.value) if isinstance(size, t.Num) else known[size] for size in sizes)

    def entries(self, sizes: Sequence[t.Node]) -> int:
        return prod(self.counts(sizes))

    def output_places(self) -> list[Place]:
        layout, size = self.layout, self.layout.size
        starts, own = [span.start for span in layout.spans], list(map(_strides, layout.shapes))
        places = [Place("out", 0, ())]
        places += [Place("out", 1 + starts[k], own[k]) for k in range(len(own))]
        for j, k in upper(len(own)):
            down = tuple(size * stride for stride in own[j])
            places.append(Place("out", 1 + size + size * starts[j] + starts[k], down + own[k]))
        return places[: len(self.program.outputs)]

    def _stored_steps(self) -> list[Step]:
        """What is needed outside its own nest. The rest never leaves the registers."""
        nests = [*self.early, *self.summing, *self.final]
        wanted = {arg for nest in nests for step in nest for arg in step.args if arg not in nest}
        wanted.update(self.program.outputs)
        return [step for nest in nests for step in nest if step in wanted]

    def _panels_in_a_tile(self, arrays: Sequence[Step]) -> int:
        width = sum(self.entries(step.shape) for step in arrays if step.by_row)
        has_product = any(
            self.entries(step.shape) > max(self.entries(arg.shape) for arg in step.args)
            for step in self.program.sums
        )
        rows = max(_TILE_NUMBERS // max(width, 1), _PRODUCT_ROWS if has_product else self.panel)
        return min(rows, _MOST_TILE_ROWS) // self.panel

    def _place_all(self, stored: Sequence[Step]) -> None:
        for step in self.program.early:
            if step.name == "parameter":
                self._place(step, "theta", self.layout.spans[step.position].start)
        for k, step in enumerate(self.inputs):
            self._place(step, k, 0)
        for step in stored:
            memory = "sums" if step.is_row_sum else "tile" if step.by_row else "work"
            self._place(step, memory, self.used[memory])
            size = self.entries(step.shape) * (self.panel * self.tile if step.by_row else 1)
            self.used[memory] += -(-size // LINE) * LINE

    def _place(self, step: Step, memory: str | int, start: int) -> None:
        strides = _strides(self.counts(step.shape))
        if step.by_row:
            panel, *rest = (self.panel * stride for stride in strides)
            self.places[step] = Place(memory, start, (0, *rest), panel)
        else:
            self.places[step] = Place(memory, start, strides)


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


def _nests(steps: Sequence[Step], known: Sequence[Step] = ()) -> list[Nest]:
    """Each step as early as it can be, so that a function and its slope share their work."""
    depths: dict[Step, int] = {}
    nests: dict[tuple[int, object], list[Step]] = defaultdict(list)
    for step in (step for step in steps if step not in known):
        whole = tuple(range(step.rank))
        depths[step] = max(
            (
                depths[arg] + (not (step.is_entrywise and arg.is_entrywise and at == whole))
                for arg, at in zip(step.args, step.at, strict=True)
                if arg in depths
            ),
            default=0,
        )
        nests[depths[step], step.shape if step.is_entrywise else step].append(step)
    return [nests[key] for key in sorted(nests, key=lambda key: key[0])]
