"""A symmetric array from its lower triangle: a sum over the rows, or a block of the Hessian.

One pass adds up the segments' sums, applies what acts on each entry, and stores each square and
its mirror image. So a wide Hessian is written once, and is exactly symmetric.
"""

from symreg.kernels.arrays.steps import Loops, Step
from symreg.kernels.compiled.loop import compute
from symreg.kernels.compiled.tiles.bands import address_in_bands
from symreg.kernels.compiled.tiles.function import NO_ROWS, Function, Indices, along
from symreg.kernels.compiled.tiles.plan import Place, Plan
from symreg.kernels.compiled.tiles.symmetry import Mirror, Use, parts_of, uses_in
from symreg.kernels.compiled.vectors import WHOLE, Vector, transposed
from symreg.kernels.program import ONE, Op, in_order, op


class Triangle(Function):
    """Its columns are divided into `panels` parts of about one area, of which it does the `first`.

    The last square on each axis steps back to stay in bounds.
    """

    def __init__(
        self, step: Step, place: Place, mirror: Mirror, plan: Plan, declarations: dict[str, None]
    ) -> None:
        self._step, self._place, self._mirror = step, place, mirror
        self._leaves: dict[Op, Use] = {}
        ops: dict[Use, Op] = {}
        for use in uses_in(step, mirror):
            ops[use] = self._entry = self._operation(use, [ops[u] for u in parts_of(use, mirror)])
        plain = [use for use in self._leaves.values() if not plan.in_columns(use, mirror)]
        lanes, axis = (
            along(plan, step.shape, plain) if mirror.across == step.rank - 1 else (1, None)
        )
        super().__init__(plan, lanes, declarations, axis)
        self._counts = dict(enumerate(plan.counts(step.shape)))
        self._side = self._counts[mirror.across]
        self.each(0, self._side, lanes, self._column)

    def _operation(self, use: Use, args: list[Op]) -> Op:
        step = use[0]
        if not args:
            self._leaves[leaf := op("column", value=len(self._leaves))] = use
            return leaf
        if step.name == "div" and not step.at[1]:
            return op("mul", args[0], op("div", ONE, args[1]))
        return args[0] if step.name == "copy" else op(step.name, *args)

    def _column(self, j: str) -> None:
        (_, down, across), count, lanes = self._mirror, self._side, self.lanes
        others = {k: size for k, size in self._counts.items() if k not in (down, across)}

        def squares(indices: Indices) -> None:
            def square(i: str) -> None:
                self._square({**indices, down: (self.least(i, count - lanes), 0)})

            self.each(j, count, lanes, square)

        def column() -> list[Vector]:
            self.nested(others, squares, {across: (self.least(j, count - lanes), 0)})
            return []

        # A column that steps back belongs to the same part as the one that it overlaps.
        left = self.least(j, count // lanes * lanes - lanes)
        area = self.let(f"mul i64 {left}, {self.let(f'sub i64 {2 * count}, {left}')}")
        part = self.let(f"udiv i64 {self.let(f'mul i64 {area}, %panels')}, {count**2}")
        self.if_any(self.spread(part, WHOLE).equals(self.spread("%first", WHOLE)), column)

    def _square(self, corner: Indices) -> None:
        (swap, down, across), lines = self._mirror, range(self.lanes)
        i, j = corner[down][0], corner[across][0]
        entries: list[Indices] = [{**corner, down: (i, k)} for k in lines]
        values: list[dict[Op, Vector]] = [{} for _ in lines]
        for leaf, use in self._leaves.items():
            for known, vector in zip(values, self._read(use, entries), strict=True):
                known[leaf] = vector
        for known in values:
            compute(in_order([self._entry]), known, self)
        square = [known[self._entry] for known in values]
        self.check(square)
        depth = self.spread(self.let(f"sub i64 {i}, {j}"), WHOLE)  # below the diagonal
        for k, vector in enumerate(square):
            self._store(self.lane_numbers() < depth + (k + 1), vector, entries[k])
        for k, vector in enumerate(transposed(square)):
            own = {**corner, across: (j, k)}
            image = {axis: own[swap.get(axis, axis)] for axis in own}
            self._store(depth + self.lane_numbers() > k - 1, vector, image)

    def _read(self, use: Use, entries: list[Indices]) -> list[Vector]:
        if at := self.plan.in_columns(use, self._mirror):
            return self._added_up(use[0], at, entries)
        return [self.read(*use, indices, NO_ROWS) for indices in entries]

    def _added_up(self, step: Step, at: Loops, entries: list[Indices]) -> list[Vector]:
        addresses = [address_in_bands(self, step, [own[k] for k in at]) for own in entries]

        def segment(number: str, totals: list[Vector]) -> list[Vector]:
            offset = self.let(f"mul i64 {number}, {self.plan.used['sums']}")
            parts = (self.vector(self.at(address, offset)) for address in addresses)
            return [total + part for total, part in zip(totals, parts, strict=True)]

        zeros = [self.constant(0)] * len(entries)
        return self.loop(0, self.load("%job", 2, "i64"), 1, zeros, segment)

    def _store(self, is_lower: Vector, value: Vector, indices: Indices) -> None:
        address = self.address(self._place, [indices[k] for k in range(self._step.rank)])
        self.store_where(is_lower, value, address)
