"""Print an array program as a module in LLVM's language, with a function for each nest of loops.

`whole` does everything at once. For threads, `segments` takes ranges of panels from a counter that
they share, and `finish` makes the outputs from the sums. The loss is NaN unless all are finite.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from symreg.kernels.compiled import builtin
from symreg.kernels.compiled.loop import definition
from symreg.kernels.compiled.tiles.function import ARGUMENTS, NO_ROWS, Function, Indices
from symreg.kernels.compiled.tiles.nests import entrywise, reduction
from symreg.kernels.compiled.tiles.plan import Nest, Place, Plan
from symreg.kernels.compiled.tiles.row_sums import RowSum
from symreg.kernels.compiled.vectors import FLAG, Vector

_ENTRIES = """
define internal double @whole(ptr %job, ptr %theta, ptr %space, ptr %out) {{
  %work = call ptr @begin(ptr %job, ptr %theta, ptr %space)
  %sums = getelementptr double, ptr %work, i64 {work}
  %all = call i64 @panels(ptr %job)
  call void @rows(ptr %job, ptr %theta, ptr %work, ptr %sums, i64 0, i64 %all)
  %loss = call double @end(ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %out)
  ret double %loss
}}
define internal double @finish(ptr %job, ptr %theta, ptr %space, ptr %sums, ptr %out) {{
  %work = call ptr @begin(ptr %job, ptr %theta, ptr %space)
  %loss = call double @end(ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %out)
  ret double %loss
}}
define internal double @segments(ptr %job, ptr %theta, ptr %space, ptr %taken, ptr %parts) {{
  %work = call ptr @begin(ptr %job, ptr %theta, ptr %space)
  %all = call i64 @panels(ptr %job)
  %field = getelementptr i64, ptr %job, i64 1
  %length = load i64, ptr %field
  br label %next
next:
  %segment = atomicrmw add ptr %taken, i64 1 monotonic
  %start = mul i64 %segment, %length
  %more = icmp slt i64 %start, %all
  br i1 %more, label %sum, label %done
sum:
  %end = add i64 %start, %length
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %all)
  %offset = mul i64 %segment, {sums}
  %sums = getelementptr double, ptr %parts, i64 %offset
  call void @rows(ptr %job, ptr %theta, ptr %work, ptr %sums, i64 %start, i64 %stop)
  br label %next
done:
  ret double 0.0
}}
define internal i64 @panels(ptr %job) {{
  %count = load i64, ptr %job
  %padded = add i64 %count, {padding}
  %panels = udiv i64 %padded, {panel}
  ret i64 %panels
}}
define internal ptr @begin(ptr %job, ptr %theta, ptr %space) {{
  %beyond = getelementptr i8, ptr %space, i64 63
  %work = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -64)
  call void @early(ptr %job, ptr %theta, ptr %work, ptr null, ptr null, i64 0, i64 0)
  ret ptr %work
}}
define internal void @rows(ptr %job, ptr %theta, ptr %work, ptr %sums, i64 %start, i64 %stop) {{
entry:
  call void @llvm.memset.p0.i64(ptr %sums, i8 0, i64 {sums_bytes}, i1 false)
  br label %tile
tile:
  %first = phi i64 [%start, %entry], [%next, %tile]
  %left = sub i64 %stop, %first
  %panels = call i64 @llvm.smin.i64(i64 %left, i64 {tile})
  call void @summing(ptr %job, ptr %theta, ptr %work, ptr %sums, ptr null, i64 %first, i64 %panels)
  %next = add i64 %first, {tile}
  %more = icmp slt i64 %next, %stop
  br i1 %more, label %tile, label %done
done:
  ret void
}}
define internal double @end(ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %out) {{
  call void @final(ptr %job, ptr %theta, ptr %work, ptr %sums, ptr %out, i64 0, i64 0)
  %loss = load double, ptr %out
  ret double %loss
}}
declare i64 @llvm.smin.i64(i64, i64)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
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
            _outputs(Function(plan, 1, declarations)),
        ],
    }
    entries = _ENTRIES.format(
        **plan.used,
        sums_bytes=8 * plan.used["sums"],
        panel=plan.panel,
        padding=plan.panel - 1,
        tile=plan.tile,
    )
    texts = [text for name, functions in stages.items() for text in _stage(name, functions)]
    wrappers = map(builtin.wrapper_source, ("whole", "finish", "segments"), (4, 5, 5))
    return "\n".join([*texts, entries, *wrappers, *declarations])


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


def _outputs(f: Function) -> Function:
    plan, size = f.plan, f.plan.layout.size
    for step, place in zip(plan.program.outputs, plan.output_places(), strict=True):
        axes = tuple(range(step.rank))

        def copy(indices: Indices) -> None:
            value = f.read(step, axes, indices, NO_ROWS)  # noqa: B023
            f.store(value, f.address(place, [indices[k] for k in axes]))  # noqa: B023

        f.nested(dict(enumerate(plan.counts(step.shape))), copy, {})
    if plan.has_hessian:
        _mirror(f, Place("out", 1 + size, (size, 1)), (size, size), {0: 1, 1: 0}, (0, 1))

    def check(k: str, so_far: list[Vector]) -> list[Vector]:
        return [so_far[0] & (abs(f.spread(f.load("%out", k))) < math.inf)]

    [finite] = f.loop(0, plan.out_size, 1, [f.constant(1, FLAG)], check)
    f.store(finite.choose(f.spread(f.load("%out", 0)), math.nan), "%out")
    return f
