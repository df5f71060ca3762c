"""The loops that act on each entry, and those that reduce any axis but the rows."""

import math

from symreg.kernels.arrays.steps import Step
from symreg.kernels.branches import branches, scheduled
from symreg.kernels.compiled.labels import by_label
from symreg.kernels.compiled.loop import compute, compute_cases
from symreg.kernels.compiled.tiles.function import Function, Indices, Position, Rows, over_entries
from symreg.kernels.compiled.tiles.plan import Nest, Plan
from symreg.kernels.compiled.vectors import Vector
from symreg.kernels.program import Op, op

_LONG_NEST = 60  # steps, which keep the processor busy with fewer registers side by side
_BLOCK = 6  # entries of a product that are summed at once, in three quarters of the registers


def entrywise(nest: Nest, plan: Plan, declarations: dict[str, None]) -> Function:
    """Each entry goes through the scalar loop's operations, with what it reads as the columns."""
    first = nest[0]
    columns: dict[tuple[Step, tuple[int, ...]], Op] = {}
    ops: dict[Step, Op] = {}

    def operand(arg: Step, at: tuple[int, ...]) -> Op:
        if arg in ops:
            return ops[arg]
        if arg.name == "number":
            assert isinstance(arg.value, float | int)
            return op("number", value=arg.value)
        column = op("column", value=len(columns))
        read = op("read", column, op("parameter")) if arg in plan.moving else column
        return columns.setdefault((arg, at), read)

    for step in nest:
        args = list(map(operand, step.args, step.at))
        ops[step] = args[0] if step.name == "copy" else op(step.name, *args)
    stored = [step for step in nest if step in plan.places]
    results = [ops[step] for step in stored]
    if plan.label and (label := columns.get((plan.label, (0,)))):
        results = by_label(results, label, set(columns.values())) or results
    if first.by_row:
        f = Function(plan, plan.panel // (2 if len(nest) > _LONG_NEST else 1), declarations)
    else:
        f = over_entries(plan, first.shape, columns, declarations)

    def entry(indices: Indices, rows: Rows) -> None:
        values = {column: f.read(*key, indices, rows) for key, column in columns.items()}
        compute_cases(results, values, f)
        found = branches(results, values)
        for step, result in zip(stored, results, strict=True):
            compute(scheduled([result], found, values), values, f)
            f.write(step, indices, rows, values[result])

    counts = dict(enumerate(plan.counts(first.shape)))
    f.vectors_of_rows(first.by_row, lambda rows: f.nested(counts, lambda at: entry(at, rows), {}))
    return f


def reduction(step: Step, plan: Plan, declarations: dict[str, None]) -> Function:
    """A block of the result stays in registers, so each vector that is read serves all of it."""
    *kept, terms = plan.counts(step.loops)
    *outer, last = kept or [1]
    size = -(-last // -(-last // _BLOCK))  # blocks of nearly one size
    side_by_side = 4 if 4 * size < plan.processor.registers - 4 else 2
    f = Function(plan, side_by_side * plan.processor.lanes if step.by_row else 1, declarations)

    def block(entries: list[Indices], rows: Rows) -> None:
        def turn(j: str, totals: list[Vector]) -> list[Vector]:
            for k, indices in enumerate(entries):
                pairs = zip(step.args, step.at, strict=True)
                at = {**indices, step.rank: (j, 0)}
                totals[k] = _taken_in(step, totals[k], *(f.read(*p, at, rows) for p in pairs))
            return totals

        start = f.constant(0 if step.name == "sum" else -math.inf)
        totals = f.loop(0, terms, 1, [start] * len(entries), turn)
        for indices, total in zip(entries, totals, strict=True):
            f.write(step, indices, rows, total)

    def line(indices: Indices, rows: Rows) -> None:
        def entries(positions: list[Position]) -> list[Indices]:
            return [{**indices, len(outer): position} for position in positions]

        f.blocks(last, size, lambda positions: block(entries(positions), rows))

    counts = dict(enumerate(outer))
    f.vectors_of_rows(step.by_row, lambda rows: f.nested(counts, lambda at: line(at, rows), {}))
    return f


def _taken_in(step: Step, total: Vector, term: Vector, factor: Vector | None = None) -> Vector:
    if step.name == "largest":
        return total.call("maximum", term)
    return term.fused(factor, total) if factor else total + term
