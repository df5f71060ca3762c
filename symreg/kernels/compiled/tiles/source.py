"""Print an array program as a module in LLVM's language, with a function for each nest of loops.

`run` does everything, and returns the loss; or NaN, unless all outputs are finite. Its space holds
the "work", then the "sums" of each segment, and then a "tile" for each thread.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from symreg.kernels.arrays.steps import Step
from symreg.kernels.compiled import builtin
from symreg.kernels.compiled.loop import definition
from symreg.kernels.compiled.team import SHARE
from symreg.kernels.compiled.tiles.function import (
    ARGUMENTS,
    NO_ROWS,
    Function,
    Indices,
    over_entries,
)
from symreg.kernels.compiled.tiles.nests import entrywise, reduction
from symreg.kernels.compiled.tiles.plan import LINE, Nest, Place, Plan
from symreg.kernels.compiled.tiles.row_sums import RowSum
from symreg.kernels.compiled.vectors import Vector

_ENTRIES = """
define internal double @run(ptr %job, ptr %theta, ptr %space, ptr %team, ptr %out) {{
entry:
  %beyond = getelementptr i8, ptr %space, i64 63
  %work = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -64)
  %sums = getelementptr double, ptr %work, i64 {work}
  %segments = call i64 @field(ptr %job, i64 2)
  %threads = call i64 @field(ptr %job, i64 3)
  call void @early(ptr %job, ptr %theta, ptr %work, ptr null, ptr null, ptr null, i64 0, i64 0)
  %single = icmp eq i64 %segments, 1
  br i1 %single, label %alone, label %together
alone:
  call void @segment(ptr %job, ptr %theta, ptr %work, i64 0, i64 0)
  br label %end
together:
  call void @share(
      ptr %team, ptr @segment, ptr %job, ptr %theta, ptr %work, i64 %segments, i64 %threads)
  call void @merge(ptr %job, ptr %sums, i64 %segments)
  br label %end
end:
  call void @final(ptr %job, ptr %theta, ptr %work, ptr %sums, ptr null, ptr %out, i64 0, i64 0)
  %loss = load double, ptr %out
  ret double %loss
}}
define internal void @segment(ptr %job, ptr %theta, ptr %work, i64 %thread, i64 %segment) {{
entry:
  %count = load i64, ptr %job
  %length = call i64 @field(ptr %job, i64 1)
  %segments = call i64 @field(ptr %job, i64 2)
  %all.sums = getelementptr double, ptr %work, i64 {work}
  %sums = getelementptr [{sums} x double], ptr %all.sums, i64 %segment
  %all.tiles = getelementptr [{sums} x double], ptr %all.sums, i64 %segments
  %tile = getelementptr [{tile} x double], ptr %all.tiles, i64 %thread
  %padded = add i64 %count, {padding}
  %all.panels = udiv i64 %padded, {panel}
  %start = mul i64 %segment, %length
  %end = add i64 %start, %length
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %all.panels)
  call void @llvm.memset.p0.i64(ptr %sums, i8 0, i64 {sums_bytes}, i1 false)
  br label %turn
turn:
  %first = phi i64 [%start, %entry], [%next, %turn]
  %left = sub i64 %stop, %first
  %panels = call i64 @llvm.smin.i64(i64 %left, i64 {panels})
  call void @summing(
      ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %tile, ptr null, i64 %first, i64 %panels)
  %next = add i64 %first, {panels}
  %more = icmp slt i64 %next, %stop
  br i1 %more, label %turn, label %done
done:
  ret void
}}
define internal i64 @field(ptr %job, i64 %k) {{
  %address = getelementptr i64, ptr %job, i64 %k
  %value = load i64, ptr %address
  ret i64 %value
}}
declare i64 @llvm.smin.i64(i64, i64)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
"""


def tiled_source(plan: Plan) -> str:
    declarations = dict.fromkeys(builtin.DECLARATIONS)
    summing = _functions(plan.summing, plan, declarations)
    stages = {
        "early": _functions(plan.early, plan, declarations),
        "summing": summing,
        "final": [
            _triangles_completed(Function(plan, 1, declarations), summing),
            *_functions(plan.final, plan, declarations),
            *_outputs(plan, declarations),
        ],
    }
    entries = _ENTRIES.format(
        **plan.used,
        sums_bytes=8 * plan.used["sums"],
        panel=plan.panel,
        padding=plan.panel - 1,
        panels=plan.tile,
    )
    texts = [text for name, functions in stages.items() for text in _stage(name, functions)]
    merge = _merged(Function(plan, LINE, declarations))
    texts.append(definition("void @merge(ptr %job, ptr %sums, i64 %segments)", merge))
    return "\n".join([SHARE, *texts, entries, builtin.wrapper_source("run", 5), *declarations])


def _merged(f: Function) -> list[str]:
    """Add each segment's sums to the first's in order, whichever threads have taken them."""
    size = f.plan.used["sums"]

    def add(segment: str, k: str) -> None:
        own = f.at("%sums", f.let(f"mul i64 {segment}, {size}"))
        f.store(f.vector(f.at("%sums", k)) + f.vector(f.at(own, k)), f.at("%sums", k))

    f.each(1, "%segments", 1, lambda segment: f.each(0, size, f.lanes, partial(add, segment)))
    return [*f.lines, "ret void"]


def _stage(name: str, functions: Sequence[Function]) -> Iterator[str]:
    for k, function in enumerate(functions):
        yield definition(f"void @{name}{k}({ARGUMENTS})", [*function.lines, "ret void"])
    calls = [f"call void @{name}{k}({ARGUMENTS})" for k in range(len(functions))]
    yield definition(f"void @{name}({ARGUMENTS})", [*calls, "ret void"])


def _functions(nests: Sequence[Nest], plan: Plan, declarations: dict[str, None]) -> list[Function]:
    def function(nest: Nest) -> Function:
        if nest[0].is_entrywise:
            return entrywise(nest, plan, declarations)
        return (RowSum if nest[0].is_row_sum else reduction)(nest[0], plan, declarations)

    return list(map(function, nests))


def _triangles_completed(f: Function, summing: Sequence[Function]) -> Function:
    for total in summing:
        if isinstance(total, RowSum) and total.triangle:
            place, shape = f.plan.places[total.step], f.plan.counts(total.step.shape)
            _mirror(f, place, shape, total.swap, total.triangle)
    return f


def _mirror(
    f: Function, place: Place, shape: Sequence[int], swap: Mapping[int, int], pair: Sequence[int]
) -> None:
    """Copy the entries above the diagonal of a pair of axes to their images below it."""
    axes, (upper, lower) = range(len(shape)), pair

    def copy(indices: Indices) -> None:
        source = f.address(place, [indices[swap.get(k, k)] for k in axes])
        value = f.spread(f.let(f"load double, ptr {source}"))
        f.store(value, f.address(place, [indices[k] for k in axes]))

    def line(i: str) -> None:
        rest = {k: shape[k] for k in axes if k not in pair}
        f.each(0, i, 1, lambda j: f.nested(rest, copy, {upper: (i, 0), lower: (j, 0)}))

    if shape[upper] > 1:
        f.each(1, shape[upper], 1, line)


def _outputs(plan: Plan, declarations: dict[str, None]) -> Iterator[Function]:
    for step, place in zip(plan.program.outputs, plan.output_places(), strict=True):
        yield _copied(step, place, plan, declarations)
    if plan.has_hessian:
        f, size = Function(plan, 1, declarations), plan.layout.size
        _mirror(f, Place("out", 1 + size, (size, 1)), (size, size), {0: 1, 1: 0}, (0, 1))
        yield f
    yield _checked(Function(plan, min(plan.out_size, LINE), declarations))


def _copied(step: Step, place: Place, plan: Plan, declarations: dict[str, None]) -> Function:
    axes = tuple(range(step.rank))
    if place.strides[-1:] == (1,):
        f = over_entries(plan, step.shape, [(step, axes)], declarations)
    else:  # a column of the Hessian
        f = Function(plan, 1, declarations)

    def copy(indices: Indices) -> None:
        f.store(f.read(step, axes, indices, NO_ROWS), f.address(place, [indices[k] for k in axes]))

    f.nested(dict(enumerate(plan.counts(step.shape))), copy, {})
    return f


def _checked(f: Function) -> Function:
    """Add 0·x to the loss for each output x, which makes it NaN unless all are finite."""
    size = f.plan.out_size

    def turn(k: str, zeros: list[Vector]) -> list[Vector]:
        return [f.vector(f.at("%out", f.least(k, size - f.lanes))).fused(0, zeros[0])]

    [zeros] = f.loop(0, size, f.lanes, [f.constant(0)], turn)
    loss = f.let(f"fadd double {f.load('%out', 0)}, {zeros.total()}")
    f.lines.append(f"store double {loss}, ptr %out")
    return f
