"""Run an array program with NumPy, on tiles of rows that stay in cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np

from symreg.core import tree as t
from symreg.core.errors import ModelError
from symreg.kernels.arrays.spelling import MATRIX_HELPERS, aligned, mixing
from symreg.kernels.arrays.steps import ArrayProgram, Step
from symreg.kernels.interpreter import Block, function_of

Values = dict[Step, Any]
Action = tuple[Step, Callable[..., Any]]

MAX_CELLS = 250_000_000  # in one array: 2 GB

_TILE_CELLS = 1 << 15  # in a tile's widest intermediate array
_FEWEST_ROWS = 256  # fewer make a slow product of matrices
_MOST_CELLS = 1 << 24  # in one intermediate array, however few rows that leaves


@cache
def _compiled(arity: int, text: str, function: Callable[..., Any] | None) -> Callable[..., Any]:
    """The text holds nothing of the user's."""
    scope = {"np": np, "Array": np.ndarray, "f": function}
    for helper in MATRIX_HELPERS.values():
        exec(helper, scope)
    return eval(f"lambda {', '.join(f'x{k}' for k in range(arity))}: {text}", scope)


class Interpreted:
    """A program on a block. `sizes` counts all the rows, of which the block may be a part."""

    def __init__(self, program: ArrayProgram, block: Block, sizes: Mapping[t.Node, int]) -> None:
        self.program, self.block, self._sizes = program, block, sizes
        self._early, self._summing, self._final, self._tabulating = (
            [(step, self._function(step)) for step in stage if step.args]
            for stage in (program.early, program.summing, program.final, program.tabulating)
        )
        leaves = [step for step in program.steps if not step.args]
        self._parameters = [step for step in leaves if step.name == "parameter"]
        self._columns = [step for step in leaves if step.by_row]
        self._fixed = {
            step: self._leaf(step)
            for step in leaves
            if step not in self._parameters + self._columns
        }
        results = (
            prod(self.shape(step.shape)) for step in program.steps if step.args and not step.by_row
        )
        if (
            max((*results, *(prod(self.shape(step.shape)) for step in program.tables)), default=0)
            > MAX_CELLS
        ):
            raise ModelError(f"this needs an array of more than {MAX_CELLS:,} numbers.")
        computed = (step for step in program.steps if step.args and step.by_row)
        width = max((prod(self.shape(step.shape[1:])) for step in computed), default=1)
        self._tile = max(_TILE_CELLS // width, min(_FEWEST_ROWS, _MOST_CELLS // width), 1)

    def shape(self, sizes: Sequence[t.Node]) -> tuple[int, ...]:
        return tuple(int(s.value) if isinstance(s, t.Num) else self._sizes[s] for s in sizes)

    def run(self, theta: Sequence[np.ndarray]) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            values = self._start(theta)
            return self._finish(values, self._sums(values))

    def sums(self, theta: Sequence[np.ndarray]) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return self._sums(self._start(theta))

    def finish(self, theta: Sequence[np.ndarray], sums: Sequence[np.ndarray]) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            return self._finish(self._start(theta), sums)

    def _start(self, theta: Sequence[np.ndarray]) -> Values:
        given = {step: theta[step.position] for step in self._parameters}
        return _do(self._early, self._fixed | given)

    def _sums(self, values: Values) -> list[np.ndarray]:
        totals = [np.zeros(self.shape(step.shape)) for step in self.program.sums]
        for _, tile in self._tiles(self._summing, values):
            for total, step in zip(totals, self.program.sums, strict=True):
                total += tile[step]
        return totals

    def _finish(self, values: Values, sums: Sequence[np.ndarray]) -> list[np.ndarray]:
        values = _do(self._final, values | dict(zip(self.program.sums, sums, strict=True)))
        tables = {step: np.empty(self.shape(step.shape)) for step in self.program.tables}
        for rows, tile in self._tiles(self._tabulating, values) if tables else ():
            for step, table in tables.items():
                table[rows] = tile[step]
        return [(tables if step.by_row else values)[step] for step in self.program.outputs]

    def _tiles(self, actions: Sequence[Action], values: Values) -> Iterator[tuple[slice, Values]]:
        if not self.program.sums and not self.program.tables:
            return
        count = len(self.block[0]) if self.block else self._sizes[t.COUNT]
        for start in range(0, count, self._tile):
            rows = slice(start, min(start + self._tile, count))
            tile = {step: self.block[step.position][rows] for step in self._columns}
            yield rows, _do(actions, values | tile, rows.stop - start)

    def _leaf(self, step: Step) -> Any:
        if step.name == "data":
            return self.block[step.position]
        if step.name == "identity":
            return np.eye(self.shape(step.shape)[0])
        if isinstance(step.value, t.Node):
            return np.float64(self._sizes[step.value])
        return np.float64(step.value if step.name == "number" else np.nan)

    def _function(self, step: Step) -> Callable[..., Any]:
        names = [f"x{k}" for k in range(len(step.args))]
        if not step.is_entrywise:
            return _compiled(len(names), mixing(step, names), None)
        args = [aligned(name, at, step.rank) for name, at in zip(names, step.at, strict=True)]
        if step.name == "copy":
            view, rest = _compiled(1, args[0], None), self.shape(step.shape[step.by_row :])
            return lambda x, *rows: np.broadcast_to(view(x), rows + rest)
        function = function_of(step.name, len(args))
        return (
            function if args == names else _compiled(len(args), f"f({', '.join(args)})", function)
        )


def _do(actions: Sequence[Action], values: Values, rows: int = 0) -> Values:
    for step, function in actions:
        count = [rows] if step.name == "copy" and step.by_row else ()
        values[step] = function(*[values[arg] for arg in step.args], *count)
    return values
