"""Compile an array program's tiled loops and run them, on every core where the work is large."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache

import numpy as np

from symreg.core import tree as t
from symreg.kernels.arrays.interpreter import Interpreted
from symreg.kernels.arrays.layout import Layout
from symreg.kernels.arrays.steps import ArrayProgram, Step
from symreg.kernels.compiled.builtin import builtin
from symreg.kernels.compiled.labels import is_label, sorted_rows, switches
from symreg.kernels.compiled.processor import Processor, engine_for, host
from symreg.kernels.compiled.team import team, threads_for
from symreg.kernels.compiled.tiles.plan import LINE, Plan, can_compile
from symreg.kernels.compiled.tiles.source import tiled_source
from symreg.kernels.interpreter import Block

# Work is counted in multiplications inside a product of matrices.
_READING, _ENTRYWISE = 6, 5  # of a number of the data; of a step, on average
_WORK_FOR_A_THREAD = 1_000_000  # about 10 µs
_WORK_FOR_A_SUM = 300  # in a segment, to repay keeping its own sums
_MOST_SEGMENTS = 128
_SUMS_OF_ALL_SEGMENTS = 1 << 21
# Beyond these the products are all that matters, and BLAS blocks them for every cache.
_MOST_SUMS, _MOST_WORK_WITHOUT_ROWS = 1 << 19, 1 << 22
_MOST_SPACE = 1 << 22  # numbers


@lru_cache(maxsize=64)
def _machine(plan: Plan) -> Callable[..., float]:
    """It serves any count of rows."""
    return builtin(engine_for(tiled_source(plan), plan.processor), "run")


@lru_cache(maxsize=64)
def _plan(
    program: ArrayProgram,
    sizes: frozenset[tuple[t.Node, int]],
    layout: Layout,
    processor: Processor,
    label: Step | None,
) -> Plan | None:
    if not can_compile(program) or not all(size for _, size in sizes):
        return None
    plan = Plan(program, dict(sizes), layout, processor, label)
    aside = (nest[0] for nest in (*plan.early, *plan.final))
    work = max((plan.entries(step.loops) for step in aside), default=0)
    is_small = plan.used["sums"] <= _MOST_SUMS and sum(plan.used.values()) <= _MOST_SPACE
    return plan if is_small and work <= _MOST_WORK_WITHOUT_ROWS else None


def plan_for(
    program: ArrayProgram, block: Block, sizes: Mapping[t.Node, int], layout: Layout
) -> Plan | None:
    """None where the program is better left to NumPy and BLAS."""
    fixed = frozenset(pair for pair in sizes.items() if pair[0] != t.COUNT)
    labels = (step for step in switches(program.summing) if is_label(block[step.position]))
    return _plan(program, fixed, layout, host(), next(labels, None))


class Tiled:
    """A plan on a block of rows. `kept` holds the inputs in panels, for other plans to share."""

    def __init__(self, plan: Plan, block: Block, n: int, kept: dict[object, np.ndarray]) -> None:
        self._plan, self._block, self._n, self._machine = plan, block, n, _machine(plan)
        for step in plan.inputs:
            if (step, plan.label) not in kept:
                kept[step, plan.label] = self._input(step)
        self._inputs = [kept[step, plan.label] for step in plan.inputs]
        work, used = n * self._work_on_a_row, plan.used
        shares = work // _WORK_FOR_A_THREAD
        most = min(_SUMS_OF_ALL_SEGMENTS, work // _WORK_FOR_A_SUM) // used["sums"]
        most = max(2, min(most, 2 * shares, _MOST_SEGMENTS)) // 2 * 2 if shares > 1 else 1
        panels = -(-n // plan.panel)
        length = -(-panels // most)
        segments = -(-panels // length)
        self._threads = threads_for(min(shares, segments))
        self._space = LINE + used["work"] + segments * used["sums"] + self._threads * used["tile"]
        addresses = (array.ctypes.data for array in self._inputs)
        self._job = np.array([n, length, segments, self._threads, *addresses], np.int64)

    def run(self, theta: np.ndarray) -> tuple[float, np.ndarray] | None:
        """The loss, and it with its derivatives in one vector; or None, if any is not finite.

        `theta` must be contiguous float64, of the layout's size.
        """
        space, out = np.empty(self._space), np.empty(self._plan.out_size)
        loss = self._machine(self._job, theta, space, team(self._threads), out)
        return None if math.isnan(loss) else (loss, out)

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
        if not step.by_row:
            return np.array(values, order="C")
        if label := self._plan.label:
            values = values[sorted_rows(self._block[label.position])]
        return _in_panels(values, self._plan.panel)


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
