"""Print an array program as a module in LLVM's language, with a function for each nest of loops.

`run` does everything, and returns the loss; or NaN, unless all outputs are finite. Its space holds
the "work", then the "sums" of each segment, and then each thread's "own" memory. The
work begins with the loss, and with the address of `out` for threads that finish a wide Hessian.
"""

from collections.abc import Iterator, Sequence

from symreg.kernels.arrays.steps import Step
from symreg.kernels.compiled import builtin
from symreg.kernels.compiled.logarithms import MOST_FACTORS
from symreg.kernels.compiled.loop import definition
from symreg.kernels.compiled.team import team_declarations
from symreg.kernels.compiled.tiles.function import (
    ARGUMENTS,
    MEMORY,
    NO_ROWS,
    Function,
    Indices,
    along,
)
from symreg.kernels.compiled.tiles.fusion import Nest, is_fused
from symreg.kernels.compiled.tiles.nests import Fused, product
from symreg.kernels.compiled.tiles.plan import Place, Plan
from symreg.kernels.compiled.tiles.row_sums import RowSum
from symreg.kernels.compiled.tiles.symmetry import mirror_of_block, symmetry
from symreg.kernels.compiled.tiles.triangles import Triangle

_ENTRIES = """
define internal double @run(ptr %job, ptr %theta, ptr %work, ptr %out) {{
entry:
  %sums = getelementptr double, ptr %work, i64 {work}
  %own = getelementptr i8, ptr null, i64 0
  %segments = call i64 @field(ptr %job, i64 2)
  %shares = getelementptr i64, ptr %job, i64 2
  call ptr @early({memory}, i64 0, i64 0, i64 0, i64 0, ptr null)
  %single = icmp eq i64 %segments, 1
  br i1 %single, label %alone, label %together
alone:
  call void @segment(ptr %job, ptr %theta, ptr %work, i64 0, i64 0)
  br label %end
together:
  call void @symreg.share(ptr @segment, ptr %job, ptr %theta, ptr %work, ptr %shares)
  call void @symreg.merge(ptr %sums, i64 %segments, i64 {merged}, i64 {sums})
  br label %end
end:
  call ptr @final({memory}, i64 0, i64 1, i64 0, i64 0, ptr null)
  br i1 {is_wide}, label %wide, label %narrow
narrow:
  call ptr @hessian({memory}, i64 0, i64 1, i64 0, i64 0, ptr null)
  br label %done
wide:
  %out.at = getelementptr ptr, ptr %work, i64 1
  store ptr %out, ptr %out.at
  call void @symreg.share(ptr @part, ptr %job, ptr %theta, ptr %work, ptr %shares)
  br label %done
done:
  %loss = load double, ptr %work
  ret double %loss
}}
define internal void @part(ptr %job, ptr %theta, ptr %work, i64 %thread, i64 %part) {{
  %parts = call i64 @field(ptr %job, i64 2)
  %sums = getelementptr double, ptr %work, i64 {work}
  %own = getelementptr i8, ptr null, i64 0
  %out.at = getelementptr ptr, ptr %work, i64 1
  %out = load ptr, ptr %out.at
  call ptr @hessian({memory}, i64 %part, i64 %parts, i64 0, i64 0, ptr null)
  ret void
}}
define internal void @segment(ptr %job, ptr %theta, ptr %work, i64 %thread, i64 %segment) {{
entry:
  %all.panels = call i64 @field(ptr %job, i64 1)
  %segments = call i64 @field(ptr %job, i64 2)
  %all.sums = getelementptr double, ptr %work, i64 {work}
  %sums = getelementptr [{sums} x double], ptr %all.sums, i64 %segment
  %all.own = getelementptr [{sums} x double], ptr %all.sums, i64 %segments
  %own = getelementptr [{apart} x double], ptr %all.own, i64 %thread, i64 {gap}
  %out = getelementptr i8, ptr null, i64 0
  %low = mul i64 %segment, %all.panels
  %high = add i64 %low, %all.panels
  %start = udiv i64 %low, %segments
  %stop = udiv i64 %high, %segments
  call void @llvm.memset.p0.i64(ptr %sums, i8 0, i64 {merged_bytes}, i1 false)
  call void @panels({memory}, i64 %start, i64 %stop)
  ret void
}}
define internal i64 @field(ptr %job, i64 %k) {{
  %address = getelementptr i64, ptr %job, i64 %k
  %value = load i64, ptr %address
  ret i64 %value
}}
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
"""


def tiled_source(plan: Plan) -> str:
    declarations = dict.fromkeys([*builtin.DECLARATIONS, *team_declarations()])
    summing = _functions(plan.summing, plan, declarations)
    row_sums = [RowSum(step, plan, declarations) for step in plan.row_sums]
    opening, closing = (Function(plan, plan.processor.lanes, declarations) for _ in range(2))
    for nest in summing:
        if isinstance(nest, Fused):
            nest.open(opening)
            nest.close(closing)
    stages: dict[str, Sequence[Function]] = {
        "early": _functions(plan.early, plan, declarations),
        "open": [opening],
        "strip": summing,
        "tile": row_sums,
        "close": [closing],
        "final": [
            *(
                Triangle(total, plan.places[total], plan.mirror(total), plan, declarations)
                for total in plan.row_sums
                if symmetry(total) and total in plan.places
            ),
            *_functions(plan.final, plan, declarations),
            *(_copied(step, place, plan, declarations) for step, place in plan.outputs),
        ],
        "hessian": [
            Triangle(block, place, mirror_of_block(block), plan, declarations)
            for block, place in plan.triangles
        ],
    }
    texts = [text for name, functions in stages.items() for text in _stage(name, functions)]
    panels = _panels(Function(plan, 1, declarations))
    texts.append(definition(f"void @panels({MEMORY}, i64 %start, i64 %stop)", panels))
    entries = _ENTRIES.format(
        **plan.used,
        merged=plan.merged,
        merged_bytes=8 * plan.merged,
        is_wide=int(bool(plan.wide)),
        memory=MEMORY,
        gap=plan.gap,
        apart=plan.gap + plan.used["own"],
    )
    return "\n".join([*texts, entries, builtin.wrapper_source("run", 4), *declarations])


def _panels(f: Function) -> list[str]:
    """A segment, in runs that are short enough for a running product, and those in tiles."""
    plan, f.cursor = f.plan, "null"
    longest = MOST_FACTORS // 2 // plan.tile * plan.tile  # a panel may give a lane two factors

    def call(stage: str, first: str = "0", panels: str = "0", done: str = "0") -> None:
        rows = f"i64 {first}, i64 {panels}, i64 {done}, i64 %start"
        f.cursor = f.let(f"call ptr @{stage}({MEMORY}, {rows}, ptr {f.cursor})")

    def run(start: str) -> None:
        call("open")
        f.each(start, f.least(f.let(f"add i64 {start}, {longest}"), "%stop"), plan.tile, tile)
        call("close")

    def tile(first: str) -> None:
        def strip(done: str) -> None:
            left = f.least(f.let(f"sub i64 {panels}, {done}"), plan.strip)
            call("strip", f.let(f"add i64 {first}, {done}"), left, done)

        panels = f.least(f.let(f"sub i64 %stop, {first}"), plan.tile)
        f.start_fetching(f.let(f"add i64 {first}, {panels}"))
        f.each(0, panels, plan.strip, strip)
        call("tile", first, panels)

    f.each("%start", "%stop", longest, run)
    return [*f.lines, "ret void"]


def _stage(name: str, functions: Sequence[Function]) -> Iterator[str]:
    """Each function returns the cursor for the next."""
    calls, cursor = [], "%cursor"
    for k, f in enumerate(functions):
        yield definition(f"ptr @{name}{k}({ARGUMENTS})", [*f.lines, f"ret ptr {f.cursor}"])
        calls.append(f"%after{k} = call ptr @{name}{k}({ARGUMENTS.replace('%cursor', cursor)})")
        cursor = f"%after{k}"
    yield definition(f"ptr @{name}({ARGUMENTS})", [*calls, f"ret ptr {cursor}"])


def _functions(nests: Sequence[Nest], plan: Plan, declarations: dict[str, None]) -> list[Function]:
    return [
        Fused(nest, plan, declarations) if is_fused(nest) else product(nest[0], plan, declarations)
        for nest in nests
    ]


def _copied(step: Step, place: Place, plan: Plan, declarations: dict[str, None]) -> Function:
    axes = tuple(range(step.rank))
    if place.strides[-1:] == (1,):
        lanes, axis = along(plan, step.shape, [(step, axes)])
    else:  # a column of the Hessian
        lanes, axis = 1, None
    f = Function(plan, lanes, declarations, axis)

    def copy(indices: Indices) -> None:
        value = f.read(step, axes, indices, NO_ROWS)
        f.store(value, f.address(place, [indices[k] for k in axes]))
        f.check([value])

    f.nested(dict(enumerate(plan.counts(step.shape))), copy, {})
    return f
