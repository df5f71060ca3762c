"""The functions that loops call, in C and in JavaScript."""

from collections.abc import Iterator, Sequence

from symreg.kernels.arrays.wide import Run
from symreg.kernels.export.arrays.loops import added, level_of
from symreg.kernels.export.braces import WORDS
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import Export, Names
from symreg.kernels.primitives import Target, spelt
from symreg.kernels.program import ONE

# Each is written once: its comment, its arguments as C declares them, and its body.
_HELPERS = {
    "label": (
        "A class from 0 to k - 1, or NaN for any other number.",
        "double y, size_t k",
        "return y >= 0 && y < k && y == {floor}(y) ? y : {nan};",
    ),
    "is": (
        "1 at one class or level, and 0 at the others. NaN stays.",
        "double code, size_t k",
        "return code == k ? 1.0 : 0.0 * code;",
    ),
    "eliminate": (
        "Gauss-Jordan elimination. It leaves the pivots on the diagonal of b, fills `inverse` if\n"
        "   that is given, and returns the sign of the rows' permutation.",
        "size_t k, const double *a, double *b, double *inverse",
        """\
{variable} parity = 1.0;
for ({index} j = 0; j < k * k; j++) {{
    b[j] = a[j];
    if (inverse) inverse[j] = j % (k + 1) == 0 ? 1.0 : 0.0;
}}
for ({index} c = 0; c < k; c++) {{
    {index} p = c;
    for ({index} r = c + 1; r < k; r++) {{
        if ({abs}(b[r * k + c]) > {abs}(b[p * k + c])) p = r;
    }}
    if (p != c) parity = -parity;
    for ({index} j = 0; j < k; j++) {{
        {constant} x = b[p * k + j], y = inverse ? inverse[p * k + j] : 0.0;
        b[p * k + j] = b[c * k + j];
        b[c * k + j] = x;
        if (inverse) inverse[p * k + j] = inverse[c * k + j];
        if (inverse) inverse[c * k + j] = y;
    }}
    for ({index} r = 0; r < k; r++) {{
        if (r == c || b[c * k + c] == 0.0) continue;
        {constant} share = b[r * k + c] / b[c * k + c];
        for ({index} j = c; j < k; j++) b[r * k + j] -= share * b[c * k + j];
        for ({index} j = 0; inverse && j < k; j++) {{
            inverse[r * k + j] -= share * inverse[c * k + j];
        }}
    }}
}}
{variable} singular = 0.0;
for ({index} r = 0; r < k; r++) if (b[r * k + r] == 0.0) singular = {nan};
for ({index} r = 0; inverse && r < k; r++) {{
    for ({index} j = 0; j < k; j++) inverse[r * k + j] /= b[r * k + r] + singular;
}}
return parity;""",
    ),
    "determinant": (
        "The product of the pivots.",
        "size_t k, const double *a, double *b",
        """\
{variable} value = eliminate(k, a, b, {null});
for ({index} r = 0; r < k; r++) value *= b[r * k + r];
return value;""",
    ),
    "logdet": (
        "NaN for a negative determinant.",
        "size_t k, const double *a, double *b",
        """\
{variable} parity = eliminate(k, a, b, {null}), value = 0.0;
for ({index} r = 0; r < k; r++) {{
    parity *= b[r * k + r] < 0.0 ? -1.0 : b[r * k + r] > 0.0 ? 1.0 : 0.0;
    value += {log}({abs}(b[r * k + r]));
}}
return parity < 0.0 ? {nan} : value;""",
    ),
}
_NEEDS = {"inverse": ("eliminate",), "det": ("eliminate", "determinant"), "logdet": ("eliminate",)}


def loop_helpers(used: set[str], target: Target) -> Iterator[str]:
    wanted = used.union(*(_NEEDS.get(name, ()) for name in used))
    words = dict(zip(("constant", "variable", "index"), WORDS[target], strict=True))
    words |= {name: spelt(name, target, ["x"]).removesuffix("(x)") for name in ("abs", "log")}
    words |= {"nan": spelt("nan", target, [])}
    words |= (
        {"floor": "floor", "null": "NULL"}
        if target == "c"
        else {"floor": "Math.floor", "null": "null"}
    )
    for name, (comment, arguments, body) in _HELPERS.items():
        if name in wanted:
            bare = ", ".join(argument.split()[-1].lstrip("*") for argument in arguments.split(","))
            head = (
                f"static double {name}({arguments})\n{{"
                if target == "c"
                else f"function {name}({bare}) {{"
            )
            yield (
                f"/* {comment} */\n"
                + "\n    ".join([head, *body.format(**words).split("\n")])
                + "\n}"
            )


def design_row(
    runs: Sequence[Run], export: Export, names: Names, target: Target, used: set[str]
) -> list[str]:
    """Statements that put row i of a design matrix in `out`."""
    constant, _, index = WORDS[target]
    columns, levels = export.problem.columns, export.levels
    codes = {source: names.beside(names.sources[source], "{}_level") for source in levels}
    cells = [
        f"{own}[i]"
        if c.level is None
        else f"is({codes[c.source]}, {levels[c.source].index(c.level)})"
        for c, own in zip(columns, names.columns, strict=True)
    ]
    code = Listing([run.value for run in runs], [], cells, target, names.taken)
    read = {columns[k].source for k in code.columns} | {run.source for run in runs}
    pairs = [(codes[s], level_of(names.sources[s], target)) for s in levels if s in read]
    used |= code.used | ({"is", "level"} if pairs else set())
    lines, start = (
        [f"{constant} {name} = {text};" for name, text in pairs + code.before + code.rows],
        0,
    )
    for run in runs:
        if run.source is None:
            lines.append(f"out[{start}] = {code.text(run.value)};")
        else:
            value = f"is({codes[run.source]}, {added(['j1', str(run.levels.start)])})"
            value += "" if run.value is ONE else f" * ({code.text(run.value)})"
            loop = f"for ({index} j1 = 0; j1 < {len(run.levels)}; j1++)"
            lines.append(f"{loop} out[{added(['j1', str(start)])}] = {value};")
        start += len(run.levels)
    return lines
