"""Print a problem as a JavaScript module."""

import json

from symreg.core.problem import Column, Problem
from symreg.kernels.export import braces
from symreg.kernels.export.helpers import helpers_for
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import Names, Routine, listed, routines
from symreg.kernels.primitives import PRIMITIVES, is_written_out

_WORDS = """
    arguments await break case catch class const continue debugger default delete do else enum eval
    export extends false finally for function if implements import in instanceof interface let new
    null package private protected public return static super switch this throw true try typeof
    undefined var void while with yield Array Infinity Math NaN LEVELS PARAMETERS
    Number times indicator rowCount checkLength theta out n i
"""
_RESERVED = {*_WORDS.split(), *(name for name in PRIMITIVES if is_written_out(name, "js"))}

_HELPERS = {
    "parameter": """\
function checkLength(theta) {
    if (theta.length !== PARAMETERS.length) {
        throw new RangeError(`theta must have ${PARAMETERS.length} values`);
    }
}""",
    "column": """\
function rowCount(...columns) {
    if (columns.some((column) => !column || column.length !== columns[0].length)) {
        throw new RangeError("each column must be given, and all of one length");
    }
    return columns[0].length;
}""",
    "category": """\
function indicator(value, levels, k) {
    const same = (level) =>
        typeof value === "number" ? Number(level) === value : level === String(value);
    const place = levels.findIndex(same);
    if (place < 0) throw new RangeError(`${value} is not one of ${levels.join(", ")}`);
    return place === k ? 1 : 0;
}""",
    "times": """\
/** a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0. */
const times = (a, b) => (a === 0 && Math.abs(b) === Infinity ? 0 : a * b);""",
}


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("<", "\\u003c")


def js_source(problem: Problem) -> str:
    names = Names(problem, _RESERVED.__contains__, ascii=False)
    used = {"parameter"} | ({"column"} if problem.columns else set())
    used |= {"category"} if problem.levels else set()
    functions = [_function(routine, problem, names, used) for routine in routines(problem)]
    usage = "theta holds the parameters in the order of PARAMETERS."
    if problem.columns:
        usage += " The second argument holds each column, as an array, under its name in the table."
    head = [*braces.comment(problem, usage), ""]
    head += listed("export const PARAMETERS = [", list(map(_string, problem.parameters)), "];")
    if problem.levels:
        head.append("const LEVELS = {")
        for source, levels in problem.levels:
            head += listed(f"{names.sources[source]}: [", list(map(_string, levels)), "],", "    ")
        head.append("};")
    helpers = [helper for name, helper in _HELPERS.items() if name in used]
    helpers += [h.in_braces(f"function {h.name}(x) {{", "const") for h in helpers_for(used, "js")]
    return "\n\n".join(["\n".join(head), *functions, *helpers]) + "\n"


def _function(routine: Routine, problem: Problem, names: Names, used: set[str]) -> str:
    outputs = [entry for _, entry in routine.entries]
    cells = braces.cells(problem, names)
    code = Listing(outputs, names.parameters, cells, "js", names.taken)
    used |= code.used

    def indicator(column: Column) -> str:
        name, levels = names.sources[column.source], dict(problem.levels)[column.source]
        return f"indicator({name}[i], LEVELS.{name}, {levels.index(column.level)})"

    given = {source: names.sources[source] for source in routine.sources}
    fields = [name if name == key else f"{_string(key)}: {name}" for key, name in given.items()]
    opening, lines = f"export function {routine.name}(theta", ["checkLength(theta);"]
    if fields:
        head = listed(opening + ", {", fields, "}) {")
        lines += listed("const n = rowCount(", list(given.values()), ");")
    elif problem.columns:
        # A model with no input predicts one value for each row of whatever it is given.
        head = [opening + ", columns = {}) {"]
        lines.append("const n = Object.values(columns)[0]?.length ?? 1;")
    else:
        head = [opening + ") {"]
    if routine.shape:
        height, *width = routine.shape
        zero = f"Array({width[0]}).fill(0)" if width else "0"
        lines.append(f"const out = Array.from({{ length: {height} }}, () => {zero});")
    lines += braces.body(routine, problem, names, code, ("const", "let", "let"), indicator)
    lines += ["return out;"] if routine.shape else []
    return "\n".join([f"/** {routine.summary} */", *head, *(f"    {line}" for line in lines), "}"])
