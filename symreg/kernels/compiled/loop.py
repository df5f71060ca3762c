"""Print a program as one fused, vectorised loop over the rows, in LLVM's language.

A job is an array of int64: the block's length, the count of all rows, the length of a segment, the
`Shares`, and each column's address. `rows` does a range of rows, and `finish` makes the outputs
from sums. `whole` does both for a single segment. `shared` does both for many, and leaves the sums
at the start of `parts`; or it fills a table there.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from symreg.core.errors import MathError
from symreg.kernels.branches import Branch, branches, scheduled
from symreg.kernels.compiled import builtin, elementary
from symreg.kernels.compiled.logarithms import EMPTY_PRODUCTS, is_tail, log_of, needed_for, taken_in
from symreg.kernels.compiled.processor import in_lines
from symreg.kernels.compiled.team import team_declarations
from symreg.kernels.compiled.vectors import WHOLE, Body, Vector
from symreg.kernels.program import Op, Program, in_order
from symreg.kernels.special import Formula, Term

_ENTRIES = """
define internal double @whole(ptr %job, ptr %theta, ptr %out) {{
  %sums = alloca double, i64 {size}
  %length = load i64, ptr %job
  call void @rows(ptr %job, ptr %theta, i64 0, i64 %length, ptr %sums)
  %first = call double @finish(ptr %job, ptr %theta, ptr %sums, ptr %out)
  ret double %first
}}
define internal double @shared(ptr %job, ptr %theta, ptr %parts, ptr %out) {{
  %shares = getelementptr i64, ptr %job, i64 3
  %segments = load i64, ptr %shares
  call void @symreg.share(ptr @segment, ptr %job, ptr %theta, ptr %parts, ptr %shares)
  call void @symreg.merge(ptr %parts, i64 %segments, i64 {size}, i64 {size})
  %first = call double @finish(ptr %job, ptr %theta, ptr %parts, ptr %out)
  ret double %first
}}
define internal void @segment(ptr %job, ptr %theta, ptr %parts, i64 %thread, i64 %segment) {{
  %length = load i64, ptr %job
  %rows.at = getelementptr i64, ptr %job, i64 2
  %rows = load i64, ptr %rows.at
  %start = mul i64 %segment, %rows
  %end = add i64 %start, %rows
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %length)
  %own = getelementptr [{size} x double], ptr %parts, i64 %segment
  call void @rows(ptr %job, ptr %theta, i64 %start, i64 %stop, ptr %own)
  ret void
}}
"""


def loop_source(program: Program, inputs: Sequence[Op], lanes: int) -> str:
    """A module whose `inputs` are a job's columns. Outputs that vary by row fill a table."""
    declarations = dict.fromkeys([*builtin.DECLARATIONS, *team_declarations()])
    functions = [
        _rows(program, inputs, Body(lanes, declarations)),
        _finish(program, Body(2, declarations)),
        _ENTRIES.format(size=in_lines(len(program.sums))),
        *map(builtin.wrapper_source, ("whole", "shared"), (3, 4)),
    ]
    return "\n".join([*functions, *declarations])


def compute(steps: Sequence[Op | Branch], values: dict[Op, Vector], body: Body) -> None:
    for step in steps:
        if isinstance(step, Branch):
            values |= _where_chosen(step, values, body)
        elif step not in values:
            values[step] = _operation(step, values, body)


def _where_chosen(branch: Branch, values: dict[Op, Vector], body: Body) -> dict[Op, Vector]:
    """A branch's results, which are not computed for a vector in which no row chooses it."""

    def results() -> list[Vector]:
        compute(branch.steps, inside := dict(values), body)
        return [inside[step] for step in branch.results]

    chosen = reduce(or_, (values[a] < values[b] for a, b in branch.tests))
    return dict(zip(branch.results, body.if_any(chosen, results), strict=True))


def compute_cases(outputs: Sequence[Op], values: dict[Op, Vector], body: Body) -> None:
    """Each side of the "cases" of a label, for a vector in which some row has that label."""
    cases = [step for step in in_order(outputs, values.__contains__) if step.name == "cases"]
    if not cases:
        return

    def side(k: int) -> list[Vector]:
        wanted, inside = [step.args[k] for step in cases], dict(values)
        compute(scheduled(wanted, branches(wanted, inside), inside), inside, body)
        return [inside[step] for step in wanted]

    label = values[cases[0].args[0]]
    yes, no = body.if_any(label > 0, lambda: side(1)), body.if_any(label < 1, lambda: side(2))
    values |= {step: (label > 0).choose(a, b) for step, a, b in zip(cases, yes, no, strict=True)}


def _operation(step: Op, values: dict[Op, Vector], body: Body) -> Vector:
    match step.name, step.args:
        case "number" | "nan", _:
            return body.constant(step.value if step.name == "number" else math.nan)
        case "parameter", _:
            return body.spread(body.load("%theta", int(step.value)))
        case "count", _:
            return body.spread(body.let(f"sitofp i64 {body.load('%job', 1, 'i64')} to double"))
        case "exp", (Op("neg", (Op("abs"),)) as z,):
            return elementary.exp_of_negative(values[z])
        case "log1p", (u,) if is_tail(step):
            return elementary.log1p_of_fraction(values[u])
        case "tanh", (Op("mul", (Op("number", value=0.5), z)),) if z in values:
            return elementary.tanh_of_half(values[z])
        case "max", (a, Op("number") as b):
            return (values[a] < values[b]).choose(values[b], values[a])
        case "min", (a, Op("number") as b):
            return (values[a] > values[b]).choose(values[b], values[a])
        # The factors of a product that a branch made are not known outside it.
        case "add" | "sub", (a, Op("mul", (b, c), by_row=True)) if b in values and c in values:
            return (values[b] if step.name == "add" else -values[b]).fused(values[c], values[a])
        case "add" | "sub", (Op("mul", (a, b), by_row=True), c) if a in values and b in values:
            return values[a].fused(values[b], values[c] if step.name == "add" else -values[c])
        case name, (x,) if name in elementary.FORMULAS and name not in elementary.FUNCTIONS:
            return _written_out(elementary.FORMULAS[name], x, values, body)
    if step.name not in elementary.FUNCTIONS:
        raise MathError(f"the function {step.name} cannot be compiled.")
    return elementary.FUNCTIONS[step.name](*(values[arg] for arg in step.args))


def _written_out(formula: Formula, x: Op, values: dict[Op, Vector], body: Body) -> Vector:
    result = formula(Term(x)).op
    compute(in_order([result], values.__contains__), values, body)
    return values[result]


def _rows(program: Program, inputs: Sequence[Op], body: Body) -> str:
    """Rows start..stop. The last vector steps back to stay in bounds, and skips what it repeats."""
    steps = in_order(program.outputs, set(inputs).__contains__)
    values: dict[Op, Vector] = {}
    compute([step for step in steps if not (step.by_row or step.late)], values, body)
    columns = [body.load("%job", k, "ptr") for k in range(6, len(inputs) + 6)]
    length = body.load("%job", 0, "i64")
    last = body.let(f"sub i64 {length}, {body.lanes}")
    body.lines += ["br label %loop", "loop:", "%i = phi i64 [%start, %entry], [%next, %again]"]
    top = len(body.lines)
    row = body.least("%i", last)
    for step, column in zip(inputs, columns, strict=True):
        values[step] = body.vector_at(body.at(column, row))
    sums: list[Vector] = []
    products: dict[int, Vector] = {}
    if program.is_table:
        found = branches(program.outputs, values)
        for k, step in enumerate(program.outputs):
            compute(scheduled([step], found, values), values, body)
            place = body.at(body.at("%out", body.let(f"mul i64 {length}, {k}")), row)
            body.store(values[step], place)
    else:
        sums, products = _running_sums(program, values, body, row)
    carried = [(f"%sum{k}", 0, vector) for k, vector in enumerate(sums)]
    for k, vector in products.items():
        carried.append((f"%product{k}", EMPTY_PRODUCTS[program.sums[k].args[0].name], vector))
    body.lines[top:top] = [
        f"{name} = phi {body.type()} [{body.constant(first).name}, %entry], [{vector.name}, %again]"
        for name, first, vector in carried
    ]
    body.lines += ["br label %again", "again:"]
    body.lines += [f"%next = add i64 %i, {body.lanes}", "%more = icmp slt i64 %next, %stop"]
    body.lines += ["br i1 %more, label %loop, label %done", "done:"]
    for k, (step, terms) in enumerate(zip(program.sums, sums, strict=True)):
        if k in products:
            [term] = step.args
            terms = values[term.args[1]].fused(log_of(term, products[k]), terms)
        body.lines.append(f"store double {terms.total()}, ptr {body.at('%out', k)}")
    head = "void @rows(ptr %job, ptr %theta, i64 %start, i64 %stop, ptr noalias %out)"
    return definition(head, [*body.lines, "ret void"])


def _running_sums(
    program: Program, values: dict[Op, Vector], body: Body, row: str
) -> tuple[list[Vector], dict[int, Vector]]:
    """Each sum with the terms of one more vector of rows, and the products that some keep."""
    repeated = body.lane_numbers() < body.spread(body.let(f"sub i64 %i, {row}"), WHOLE)
    uses = Counter(factor for step in program.sums for factor in step.args)
    wanted = [part for term in uses for part in needed_for(term)]
    compute_cases(wanted, values, body)
    found = branches(wanted, values)
    sums, products = [], {}
    for k, step in enumerate(program.sums):
        # Each term is added as soon as it is known, which keeps few values in registers.
        needed = [part for term in step.args for part in needed_for(term)]
        compute(scheduled(needed, found, values), values, body)
        so_far = Vector(body, f"%sum{k}")
        # Repeated rows are zeroed in the factor that most sums share, such as the residual.
        shared, *other = sorted(step.args, key=lambda factor: -uses[factor])
        if shared.name in EMPTY_PRODUCTS:
            product = Vector(body, f"%product{k}")
            total, products[k] = taken_in(shared, values, so_far, product, repeated)
            sums.append(total)
        else:
            term = repeated.choose(0, values[shared])
            sums.append(term.fused(values[other[0]], so_far) if other else term + so_far)
    return sums, products


def _finish(program: Program, body: Body) -> str:
    """Store all outputs but the first, and return that; or NaN, if any of them is not finite."""
    head = "double @finish(ptr %job, ptr %theta, ptr %sums, ptr noalias %out)"
    if program.is_table:
        return definition(head, ["ret double 0.0"])
    values = {step: body.spread(body.load("%sums", k)) for k, step in enumerate(program.sums)}
    compute(program.final_steps, values, body)
    first, *rest = (values[output] for output in program.outputs)
    for k, vector in enumerate(rest):
        body.lines.append(f"store double {vector.first()}, ptr {body.at('%out', k)}")
        first = vector.fused(0, first)
    body.lines.append(f"ret double {first.first()}")
    return definition(head, body.lines)


def definition(head: str, lines: list[str]) -> str:
    # Without alignstack, each vector that is spilt would straddle two cache lines.
    return "\n".join([f"define internal {head} nounwind alignstack(64) {{", "entry:", *lines, "}"])
