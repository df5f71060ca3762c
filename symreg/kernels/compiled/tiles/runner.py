"""Compile an array program's tiled loops and run them, on every core where the work is large."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np

from symreg.core import tree as t
from symreg.kernels.arrays.interpreter import Interpreted
from symreg.kernels.arrays.layout import Layout
from symreg.kernels.arrays.steps import ArrayProgram, Step
from symreg.kernels.compiled.builtin import builtin
from symreg.kernels.compiled.processor import Processor, engine_for, host
from symreg.kernels.compiled.tiles.plan import LINE, Plan, can_compile
from symreg.kernels.compiled.tiles.source import tiled_source
from symreg.kernels.cores import on_threads
from symreg.kernels.interpreter import Block

# Work is counted in multiplications inside a product of matrices.
_READING, _ENTRYWISE = 6, 5  # of a number of the data; of a step, on average
_WORK_FOR_A_THREAD = 4_000_000  # less is done before a thread could start
_MOST_SEGMENTS = 64
_ROWS_FOR_A_SEGMENT = 256  # fewer do not repay keeping their own sums
_SUMS_OF_ALL_SEGMENTS = 1 << 20
# Beyond these the products are all that matters, and BLAS blocks them for every cache.
_MOST_SUMS, _MOST_WORK_WITHOUT_ROWS = 1 << 19, 1 << 22
_MOST_SPACE = 1 << 22  # numbers


class _Machine:
    """A program's machine code. It serves any count of rows."""

    def __init__(self, plan: Plan) -> None:
        engine = engine_for(tiled_source(plan), plan.processor)
        self.whole = builtin(engine, "whole")
        self.finish = builtin(engine, "finish")
        self.segments = builtin(engine, "segments")


_machine = lru_cache(maxsize=64)(_Machine)


@lru_cache(maxsize=64)
def _plan(
    program: ArrayProgram,
    sizes: frozenset[tuple[t.Node, int]],
    layout: Layout,
    processor: Processor,
) -> Plan | None:
    if not can_compile(program):
        return None
    plan = Plan(program, dict(sizes), layout, processor)
    aside = (nest[0] for nest in (*plan.early, *plan.final))
    work = max((plan.entries(step.loops) for step in aside), default=0)
    is_small = plan.used["sums"] <= _MOST_SUMS and plan.used["work"] <= _MOST_SPACE
    return plan if is_small and work <= _MOST_WORK_WITHOUT_ROWS else None


def plan_for(program: ArrayProgram, sizes: Mapping[t.Node, int], layout: Layout) -> Plan | None:
    """None where the program is better left to NumPy and BLAS."""
    fixed = frozenset(pair for pair in sizes.items() if pair[0] != t.COUNT)
    return _plan(program, fixed, layout, host())


class Tiled:
    """A plan on a block of rows. `kept` holds the inputs in panels, for other plans to share."""

    def __init__(self, plan: Plan, block: Block, n: int, kept: dict[object, np.ndarray]) -> None:
        self._plan, self._block, self._n, self._machine = plan, block, n, _machine(plan)
        for step in plan.inputs:
            if step not in kept:
                kept[step] = self._input(step)
        self._inputs = [kept[step] for step in plan.inputs]
        self._space = LINE + plan.used["work"] + plan.used["sums"]
        self._helpers = n * self._work_on_a_row // _WORK_FOR_A_THREAD
        most = min(_MOST_SEGMENTS, n // _ROWS_FOR_A_SEGMENT, 8 * self._helpers)
        most = max(1, min(most, _SUMS_OF_ALL_SEGMENTS // plan.used["sums"]))
        tiles = -(-n // (plan.panel * plan.tile))
        length = -(-tiles // most)
        self._segments = -(-tiles // length)
        addresses = (array.ctypes.data for array in self._inputs)
        self._job = np.array([n, length * plan.tile, *addresses], np.int64)

    def run(self, theta: np.ndarray) -> tuple[float, np.ndarray] | None:
        """The loss, and it with its derivatives in one vector; or None, if any is not finite.

        `theta` must be contiguous float64, of the layout's size.
        """
        space, out = np.empty(self._space), np.empty(self._plan.out_size)
        if self._segments == 1:
            loss = self._machine.whole(self._job, theta, space, out)
        else:
            loss = self._machine.finish(self._job, theta, space, self._sums(theta), out)
        return None if math.isnan(loss) else (loss, out)

    def _sums(self, theta: np.ndarray) -> np.ndarray:
        """Each segment has its own sums, so the result is the same whichever thread takes it."""
        taken, parts = np.zeros(1, np.int64), np.empty((self._segments, self._plan.used["sums"]))
        on_threads(
            lambda: self._machine.segments(self._job, theta, np.empty(self._space), taken, parts),
            min(self._helpers, self._segments - 1),
        )
        with np.errstate(all="ignore"):
            return parts.sum(axis=0)

    @cached_property
    def _work_on_a_row(self) -> int:
        plan = self._plan
        reading = sum(plan.entries(step.shape) for step in plan.inputs if step.by_row)
        return _READING * reading + sum(
            plan.entries(step.loops) * (_ENTRYWISE if step.is_entrywise else 1)
            for nest in plan.summing
            for step in nest
        )

    def _input(self, step: Step) -> np.ndarray:
        if step.args:
            sizes = {**self._plan.sizes, t.COUNT: self._n}
            [values] = Interpreted(ArrayProgram([step]), self._block, sizes).run(())
        else:
            values = self._block[step.position]
        return _in_panels(values, self._plan.panel) if step.by_row else np.array(values, order="C")


def _in_panels(values: np.ndarray, rows: int) -> np.ndarray:
    """With zeros after the last row, and starting on a line of the cache."""
    whole, rest = divmod(len(values), rows)
    shape = (whole + (rest > 0), *values.shape[1:], rows)
    space = np.empty(math.prod(shape) + LINE)
    start = -space.ctypes.data // space.itemsize % LINE
    panels = space[start : start - LINE].reshape(shape)
    by_row = np.moveaxis(panels, -1, 1)
    by_row[:whole] = values[: whole * rows].reshape(by_row[:whole].shape)
    by_row[whole:] = 0
    by_row[whole:, :rest] = values[whole * rows :]
    return panels
