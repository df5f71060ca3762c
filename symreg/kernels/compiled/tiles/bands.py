"""A wide symmetric sum over the rows, such as XᵀWX, as outer products.

A band of one side is transposed, so that the lanes of its vectors are entries and not rows. That
takes time, but then no lanes need adding up, and the other side is read a number at a time.
The sums lie in columns that are one vector wide, each from the diagonal down, so they take about
half the memory of their square.
"""

from collections.abc import Sequence

from symreg.kernels.arrays.steps import Step
from symreg.kernels.compiled.tiles.function import START, Function, Indices, Position, Rows
from symreg.kernels.compiled.tiles.fusion import reads
from symreg.kernels.compiled.vectors import WHOLE, Vector, transposed


def address_in_bands(f: Function, step: Step, at: Sequence[Position]) -> str:
    """Of an entry in the first segment's sums. A vector must begin where its column does."""
    lanes, across = f.plan.processor.lanes, f.plan.mirror(step).across
    j = f.let("add i64 {}, {}".format(*at[across]))
    # The last column steps back to stay in bounds, but is kept as if it had not.
    column = f.let(f"and i64 {f.let(f'add i64 {j}, {f.lanes - 1}')}, {-lanes}")
    lane = f.let(f"sub i64 {j}, {f.least(column, f.plan.counts(step.shape)[across] - lanes)}")
    # The columns before it keep nothing above the diagonal, which saves j·(j - lanes)/2.
    twice = f.let(f"mul i64 {column}, {f.let(f'sub i64 {lanes}, {column}')}")
    offset = f.let(f"add i64 {f.let(f'ashr i64 {twice}, 1')}, {lane}")
    at = [*at[:across], (column, 0), *at[across + 1 :]]
    return f.at(f.address(f.plan.in_bands[step], at), offset)


class Bands:
    """A band is a few columns, and a block is as many of its lines as a vector has lanes."""

    def __init__(self, f: Function, step: Step) -> None:
        self._f, self._step = f, step
        swap, self._down, self._across = f.plan.mirror(step)
        self._count = f.plan.counts(step.shape)[self._across]
        # The first side is the one to transpose, so it must follow the axis across.
        moved = {} if self._across in step.at[0] else swap
        followed = (tuple(moved.get(k, k) for k in at) for at in step.at)
        self._right, self._left = zip(step.args, followed, strict=True)
        self._width = f.lanes * (2 if f.plan.processor.registers > 16 else 3)
        rows = f.plan.tile * f.plan.panel
        self._copy = f.let(f"alloca double, i64 {rows * self._width}, align 64")

    def add(self, indices: Indices) -> None:
        """Write how a tile is added to the sums."""
        f, count, lanes = self._f, self._count, self._f.lanes
        whole = count // lanes * lanes

        def block(columns: list[Indices], i: str, lines: range) -> None:
            self._add_block([[{**at, self._down: (i, k)} for at in columns] for k in lines])

        def band(j: str) -> None:
            offsets = range(0, self._width, lanes)
            columns = self._transposed([{**indices, self._across: (j, k)} for k in offsets])
            for k, offset in enumerate(offsets[:-1], 1):  # these stop at the diagonal
                block(columns[:k], j, range(offset, offset + lanes))
            below = f.let(f"add i64 {j}, {offsets[-1]}")
            f.each(below, whole, lanes, lambda i: block(columns, i, range(lanes)))
            if count > whole:
                block(columns, "0", range(whole, count))

        in_bands = count // self._width * self._width
        f.each(0, in_bands, self._width, band)
        for j in range(in_bands, count, lanes):
            first = min(j, count - lanes)
            column = self._transposed([{**indices, self._across: ("0", first)}])
            for i in range(first, count, lanes):
                block(column, "0", range(i, min(i + lanes, count)))

    def _in_copy(self, rows: Rows, offset: int) -> str:
        f, (panel, (row, _)) = self._f, rows
        row = f.let(f"add i64 {f.let(f'mul i64 {panel}, {f.plan.panel}')}, {row}")
        return f.at(f.at(self._copy, f.let(f"mul i64 {row}, {self._width}")), offset)

    def _transposed(self, columns: list[Indices]) -> list[Indices]:
        f = self._f

        def squares(rows: Rows) -> None:
            for m, column in enumerate(columns):
                j, more = column[self._across]
                entries = ({**column, self._across: (j, more + k)} for k in range(f.lanes))
                for k, vector in enumerate(transposed([self._read(at, rows) for at in entries])):
                    f.store(vector, self._in_copy(rows, k * self._width + m * f.lanes))

        f.vectors_of_rows(True, squares)
        return columns

    def _read(self, indices: Indices, rows: Rows) -> Vector:
        f, (side, at) = self._f, self._right
        if side in f.plan.contracted:
            return f.read(side, at, indices, rows)
        a, b = (f.read(arg, tuple(at[k] for k in own), indices, rows) for arg, own in reads(side))
        return a * b

    def _add_block(self, lines: list[list[Indices]]) -> None:
        f, step, (left, at) = self._f, self._step, self._left
        block = [(indices, m * f.lanes) for line in lines for m, indices in enumerate(line)]

        def added(total: Vector, indices: Indices, offset: int, rows: Rows) -> Vector:
            address = f.address(f.plan.places[left], [indices.get(k, START) for k in at], rows)
            return f.spread(f.load(address, 0)).fused(f.vector(self._in_copy(rows, offset)), total)

        def panel(number: str, totals: list[Vector]) -> list[Vector]:
            def row(k: str, totals: list[Vector]) -> list[Vector]:
                f.fetch_ahead([step], 2 * len(block))  # each stands for its mirror image too
                pairs = zip(totals, block, strict=True)
                return [added(total, *entry, (number, (k, 0))) for total, entry in pairs]

            return f.loop(0, f.least(f.rows_left((number, START)), f.plan.panel), 1, totals, row)

        totals = f.loop(0, "%panels", 1, [f.constant(0)] * len(block), panel)
        # These sums are too many to clear, so a segment's first tile ignores what they hold.
        is_first = f.spread("%first", WHOLE).equals(f.spread("%start", WHOLE))
        for total, (indices, _) in zip(totals, block, strict=True):
            address = address_in_bands(f, step, [indices[k] for k in range(step.rank)])
            f.store(is_first.choose(total, total + f.vector(address)), address)
