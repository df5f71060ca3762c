"""Sums over the rows of a tile, such as Xᵀr and XᵀWX, as blocks of inner products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from operator import add

from symreg.kernels.arrays.steps import Step
from symreg.kernels.compiled.tiles.bands import Bands
from symreg.kernels.compiled.tiles.function import Function, Indices, Position, Rows, even_size
from symreg.kernels.compiled.tiles.plan import Plan
from symreg.kernels.compiled.tiles.symmetry import symmetry
from symreg.kernels.compiled.vectors import Vector

_ACROSS = 4  # entries side by side in the result, whose lanes are added up together
_IN_FLIGHT = 8  # multiplications that a processor has begun before the first is done
_NO_LOOP = -1


class RowSum(Function):
    """A block has a few entries `across` the result's last axis, and a few `down` another.

    Of a symmetric sum, those are instead the longest pair of axes that change places, and only the
    entries on and below their diagonal are summed.
    """

    def __init__(self, step: Step, plan: Plan, declarations: dict[str, None]) -> None:
        super().__init__(plan, plan.processor.lanes, declarations)
        self.step, self.swap = step, symmetry(step)
        self._counts = dict(enumerate(plan.counts(step.shape))) | {_NO_LOOP: 1}
        self._side = 4 if plan.processor.registers > 16 else 3
        self.across = plan.mirror(step).across if self.swap else step.rank - 1
        others = [k for at in step.at if self.across not in at for k in at if k < step.rank]
        longest = max(others, key=self._counts.__getitem__, default=_NO_LOOP)
        self.down = self.swap.get(self.across, longest)
        plain = (k for k in range(step.rank) if k not in (self.down, self.across))
        self._plain = {k: self._counts[k] for k in plain}
        if step in plan.in_bands:
            self.nested(self._plain, Bands(self, step).add, {})
        else:
            self.nested(self._plain, self._triangle if self.swap else self._rectangle, {})

    def _rectangle(self, indices: Indices) -> None:
        """The longer axis is the outer one, so the side that is read again and again is small."""
        height, width = self._counts[self.down], self._counts[self.across]
        downwards = partial(self.blocks, height, even_size(height, self._side))
        sideways = partial(self.blocks, width, _ACROSS)
        if height >= width:
            downwards(lambda i: sideways(lambda j: self._block(indices, i, [j] * len(i))))
        else:
            sideways(lambda j: downwards(lambda i: self._block(indices, i, [j] * len(i))))

    def _triangle(self, indices: Indices) -> None:
        def diagonal(down: list[Position]) -> None:
            self._block(indices, down, [down[: k + 1] for k in range(len(down))])

        def band(down: list[Position]) -> None:
            def square(j: str) -> None:
                self._block(indices, down, [[(j, k) for k in range(side)]] * len(down))

            self.each(0, self.let("add i64 {}, {}".format(*down[0])), side, square)
            diagonal(down)

        count, side = self._counts[self.down], self._side
        diagonal([("0", k) for k in range(min(side, count))])
        self.blocks(count, side, band, start=side)

    def _block(self, indices: Indices, down: list[Position], lines: list[list[Position]]) -> None:
        """Each position down has a line of positions across."""
        step = self.step
        entries = {
            (k, m): {**indices, self.down: i, self.across: j}
            for k, i in enumerate(down)
            for m, j in enumerate(lines[k])
        }
        # The side with fewer vectors is read first, and held in registers.
        order = sorted(entries, key=lambda pair: pair[len(down) < len(lines[-1])])

        # A small block keeps several running sums for each entry, so that none is waited for.
        rows = range(0, self.plan.panel, self.lanes)
        ways = min(-(-_IN_FLIGHT // len(order)), len(rows))

        def panel(number: str, totals: list[Vector]) -> list[Vector]:
            for way, row in enumerate(rows):
                self.fetch_ahead([step], len(entries) * (2 if self.swap else 1))
                for k, pair in enumerate(order, way % ways * len(order)):
                    totals[k] = self._added(totals[k], entries[pair], (number, ("0", row)))
            return totals

        found = self.loop(0, "%panels", 1, [self.constant(0)] * len(order) * ways, panel)
        totals = {pair: reduce(add, found[k :: len(order)]) for k, pair in enumerate(order)}
        for k, line in enumerate(lines):
            at = [entries[k, 0][axis] for axis in range(step.rank)]
            self._add_to(at, [totals[k, m] for m in range(len(line))])

    def _added(self, total: Vector, indices: Indices, rows: Rows) -> Vector:
        pairs = zip(self.step.args, self.step.at, strict=True)
        term, *factor = (self.read(arg, at, indices, rows) for arg, at in pairs)
        return term.fused(factor[0], total) if factor else total + term

    def _add_to(self, first: Sequence[Position], vectors: Sequence[Vector]) -> None:
        """Add each vector's total to an entry, going across from the first."""
        folded = [*vectors, *[self.constant(0)] * (_ACROSS - len(vectors))]
        for size in (1, 2):
            pairs = zip(folded[::2], folded[1::2], strict=True)
            folded = [a.interleaved(b, size, 0) + a.interleaved(b, size, 1) for a, b in pairs]
        totals = f"<{_ACROSS} x double> {folded[0].folded(_ACROSS)}"
        place = self.plan.places[self.step]
        stride = place.strides[self.across]
        count = len(vectors) if stride == 1 else 1  # at once
        for k in range(0, len(vectors), count):
            some = self.shuffled(totals, totals, range(k, k + count))
            self.add_in_memory(some, count, self.at(self.address(place, first), k * stride))
