"""Print a problem as C99."""

import re

from symreg.core.problem import Column, Problem
from symreg.kernels.export import braces
from symreg.kernels.export.helpers import helpers_for
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import Names, Routine, listed, routines
from symreg.kernels.primitives import PRIMITIVES

_WORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else
    enum extern false float for goto if inline int long nullptr register restrict return short
    signed sizeof static static_assert struct switch thread_local true typedef typeof union unsigned
    void volatile while linux unix size_t math_errhandling NAN NULL INFINITY MAXFLOAT PARAMETERS
    fabs tgamma memset strcmp larger smaller indicator theta out n i
"""
_RESERVED = {*_WORDS.split(), *PRIMITIVES}
_MACRO = re.compile(r"(M|FP|MATH|HUGE|LEVELS)_\w*")

_HELPERS = {
    "sign": "static double sign(double z) { return z > 0.0 ? 1.0 : z < 0.0 ? -1.0 : z; }",
    "max": "static double larger(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "min": "static double smaller(double a, double b) { return a < b || isnan(a) ? a : b; }",
    "times": """\
/* a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0. */
static double times(double a, double b) { return a == 0.0 && isinf(b) ? 0.0 : a * b; }""",
    "category": """\
/* 1 if the value is levels[k], 0 if it is another of the levels, and NaN if it is none. */
static double indicator(const char *value, const char *const levels[], size_t k)
{
    for (size_t j = 0; levels[j]; j++) {
        if (strcmp(value, levels[j]) == 0) return j == k;
    }
    return NAN;
}""",
}


def _string(text: str) -> str:
    def spelt(c: str) -> str:
        if c in '"\\?':
            return "\\" + c
        return c if c.isprintable() else "".join(f"\\{byte:03o}" for byte in c.encode())

    return '"' + "".join(map(spelt, text)) + '"'


def c_source(problem: Problem) -> str:
    names = Names(problem, lambda name: name in _RESERVED or _MACRO.fullmatch(name), ascii=True)
    used = {"category"} if problem.levels else set()
    functions = [_function(routine, problem, names, used) for routine in routines(problem)]
    usage = "theta holds the parameters in the order of PARAMETERS."
    usage += " Each column has n values." if problem.columns else ""
    usage += " Results that are arrays go to out. Link with -lm, and do not use -ffast-math."
    head = braces.comment(problem, usage)
    head += ["", "#include <math.h>", "#include <stddef.h>", "#include <string.h>", ""]
    declared = f"const char *const PARAMETERS[{len(problem.theta)}] = {{"
    head += listed(declared, list(map(_string, problem.parameters)), "};")
    for source, levels in problem.levels:
        declared = f"static const char *const LEVELS_{names.sources[source]}[] = {{"
        head += listed(declared, [*map(_string, levels), "NULL"], "};")
    renamed = [(name, source) for source, name in names.sources.items() if name != source]
    head += [f"// {name} is the column {_string(source)}." for name, source in renamed]
    written = helpers_for(used, "c")
    used = used.union(*(helper.used for helper in written))
    helpers = [helper for name, helper in _HELPERS.items() if name in used]
    helpers += [
        h.in_braces(f"static double {h.name}(double x)\n{{", "const double") for h in written
    ]
    return "\n\n".join(["\n".join(head), *helpers, *functions]) + "\n"


def _function(routine: Routine, problem: Problem, names: Names, used: set[str]) -> str:
    outputs = [entry for _, entry in routine.entries]
    cells = braces.cells(problem, names)
    code = Listing(outputs, names.parameters, cells, "c", names.taken)
    used |= code.used
    levels = dict(problem.levels)

    def indicator(column: Column) -> str:
        name, place = names.sources[column.source], levels[column.source].index(column.level)
        return f"indicator({name}[i], LEVELS_{name}, {place})"

    arguments = {"theta": f"const double theta[{len(problem.theta)}]"}
    arguments |= {"n": "size_t n"} if problem.columns else {}
    for source in routine.sources:
        name = names.sources[source]
        arguments[name] = f"const {'char *const' if source in levels else 'double'} {name}[]"
    lines = braces.body(
        routine, problem, names, code, ("const double", "double", "size_t"), indicator
    )
    summary = routine.summary
    if routine.shape:
        height, *width = routine.shape
        first = "" if "n" in height else height
        arguments["out"] = f"double out[{first}]" + "".join(f"[{size}]" for size in width)
        summary += f" out has {height} rows." if "n" in height else ""
    if len(routine.shape) == 2:
        height = f"({height})" if "+" in height else height
        lines.insert(0, f"memset(out, 0, {height} * sizeof out[0]);")
    words = set(re.findall(r"\w+", " ".join(lines)))
    lines[:0] = [f"(void){name};" for name in arguments if name not in words]
    result = "void" if routine.shape else "double"
    head = listed(f"{result} {routine.name}(", list(arguments.values()), ")")
    return "\n".join([f"/* {summary} */", *head, "{", *(f"    {line}" for line in lines), "}"])
