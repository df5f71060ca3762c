"""Print a problem as C99 that is also C++, and as a header."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from symreg.core.errors import OptionError, quote
from symreg.core.problem import Column
from symreg.kernels.arrays.layout import axes_of
from symreg.kernels.export import braces
from symreg.kernels.export.arrays import loops
from symreg.kernels.export.arrays.loop_helpers import design_row, loop_helpers
from symreg.kernels.export.arrays.routines import (
    ArrayRoutine,
    Arrays,
    arrays_of,
    size_key,
    sources_of,
)
from symreg.kernels.export.braces import indented
from symreg.kernels.export.helpers import helpers_for
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import SUMMARIES, Export, Names, Routine, listed, routines
from symreg.kernels.primitives import PRIMITIVES

_WORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else
    enum extern false float for goto if inline int long nullptr register restrict return short
    signed sizeof static static_assert struct switch thread_local true typedef typeof union unsigned
    void volatile while linux unix size_t math_errhandling NAN NULL INFINITY MAXFLOAT PARAMETERS
    fabs tgamma memset strcmp larger smaller indicator theta out n i THETA calloc free
    and and_eq bitand bitor catch char16_t char32_t char8_t class co_await co_return co_yield compl
    concept const_cast consteval constinit decltype delete dynamic_cast explicit export friend
    mutable namespace new noexcept not not_eq operator or or_eq private protected public
    reinterpret_cast requires static_cast template this throw try typeid typename using virtual
    wchar_t xor xor_eq
"""
_RESERVED = {*_WORDS.split(), *PRIMITIVES}
_MACRO = re.compile(
    r"(M|FP|MATH|HUGE|LEVELS|EXIT|RAND|MB|FD)_\w*|SNAN\w*|\w+_ENDIAN|" + loops.RESERVED
)
_IN_CPLUSPLUS = "#ifdef __cplusplus\n{}\n#endif"

_HELPERS = {
    "sign": "static double sign(double z) { return z > 0.0 ? 1.0 : z < 0.0 ? -1.0 : z; }",
    "max": "static double larger(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "min": "static double smaller(double a, double b) { return a < b || isnan(a) ? a : b; }",
    "times": """\
/* a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0. */
static double times(double a, double b) { return a == 0.0 && isinf(b) ? 0.0 : a * b; }""",
    "level": """\
/* A value's place among the levels, or NaN if it has none. */
static double level(const char *value, const char *const levels[])
{
    for (size_t j = 0; levels[j]; j++) {
        if (strcmp(value, levels[j]) == 0) return j;
    }
    return NAN;
}""",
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


class _Function(NamedTuple):
    declaration: list[str]  # with its comment
    body: list[str]


def c_source(export: Export) -> str:
    file = _File(export)
    definitions = ["\n".join([*f.declaration, "{", *indented(f.body), "}"]) for f in file.functions]
    written = helpers_for(file.used, "c")
    used = file.used.union(*(helper.used for helper in written))
    helpers = [helper for name, helper in _HELPERS.items() if name in used]
    helpers += [
        h.in_braces(f"static double {h.name}(double x)\n{{", "const double") for h in written
    ]
    helpers += [*loop_helpers(used, "c"), *file.designs]
    includes = ["math", "stddef", *["stdlib"] * ("buffer" in used), "string"]
    return file.text(
        includes, ["\n".join([*file.externs(), *file.constants()]), *helpers, *definitions]
    )


def c_header(export: Export) -> str:
    file = _File(export)
    declarations = ["\n".join(function.declaration) + ";" for function in file.functions]
    guard = f"{file.prefix}SYMREG_H"
    text = file.text(["stddef"], ["\n".join(file.externs()), *declarations])
    return f"#ifndef {guard}\n#define {guard}\n\n{text}\n#endif\n"


class _File:
    def __init__(self, export: Export) -> None:
        if export.prefix and not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", export.prefix):
            raise OptionError(
                f"--prefix takes letters, digits and _, with a letter first, "
                f"not {quote(export.prefix)}."
            )
        self.export, problem = export, export.problem
        self.prefix = export.prefix + "_" * (export.prefix[-1:] not in ("", "_"))
        self.names = Names(
            problem, lambda name: name in _RESERVED or _MACRO.fullmatch(name), ascii=True
        )
        self.used: set[str] = set()
        self.designs: list[str] = []
        if arrays := arrays_of(export, self.names):
            self.sizes = {
                size: str(arrays.known.get(size) or self.names.new(size_key(size), "size"))
                for size in arrays.sizes
            }
            self.designs = list(self._designs(arrays))
            self.functions = [self._loops(routine, arrays) for routine in arrays.routines()]
        else:
            self.functions = list(map(self._unrolled, routines(problem)))

    def text(self, includes: list[str], parts: list[str]) -> str:
        problem = self.export.problem
        usage = "theta holds the parameters in the order of PARAMETERS."
        usage += " Each column has n values." if problem.response else ""
        if problem.has_arrays:
            usage += " Every matrix is flat, row after row, and a class is a number from 0"
            usage += " or, if it has a name, a string. If memory runs out, the results are NaN."
        usage += " Results that are arrays go to out. Link with -lm, and do not use -ffast-math."
        head = [*braces.comment(problem, usage), "", *(f"#include <{h}.h>" for h in includes)]
        renamed = [(name, source) for source, name in self.names.sources.items() if name != source]
        notes = [f"// {name} is the column {_string(source)}." for name, source in renamed]
        opening = [
            "\n".join(head + [""] * bool(notes) + notes),
            _IN_CPLUSPLUS.format('extern "C" {'),
        ]
        return "\n\n".join([*opening, *parts, _IN_CPLUSPLUS.format("}")]) + "\n"

    def externs(self) -> Iterator[str]:
        yield f"extern const char *const {self.prefix}PARAMETERS[{len(self.export.problem.theta)}];"
        if fitted := self.export.fitted:
            yield f"extern const double {self.prefix}THETA[{len(fitted)}]; /* as fitted */"

    def constants(self) -> Iterator[str]:
        keys = list(map(_string, self.export.problem.parameters))
        yield from listed(
            f"const char *const {self.prefix}PARAMETERS[{len(keys)}] = {{", keys, "};"
        )
        if fitted := list(map(repr, self.export.fitted)):
            yield from listed(f"const double {self.prefix}THETA[{len(fitted)}] = {{", fitted, "};")
        for source, levels in self.export.levels.items():
            declared = f"static const char *const LEVELS_{self.names.sources[source]}[] = {{"
            yield from listed(declared, [*map(_string, levels), "NULL"], "};")

    def _columns(self, sources: tuple[str, ...]) -> dict[str, str]:
        kinds = {s: "char *const" if s in self.export.levels else "double" for s in sources}
        own = self.names.sources
        return {own[source]: f"const {kind} {own[source]}[]" for source, kind in kinds.items()}

    def _function(
        self,
        name: str,
        sizes: list[str],
        shape: tuple[str, ...],
        lines: list[str],
        value: str | None,
    ) -> _Function:
        problem, summary = self.export.problem, SUMMARIES[name]
        arguments = {
            "theta": f"const double theta[{'' if problem.has_arrays else len(problem.theta)}]"
        }
        arguments |= {size: f"size_t {size}" for size in ["n"] * bool(problem.response) + sizes}
        arguments |= self._columns(self.export.sources(name))
        if shape and problem.has_arrays:
            arguments["out"] = "double out[]"
            sides = (f"({size})" if " " in size and shape[1:] else size for size in shape)
            summary += f"\n   out has {' by '.join(sides)} values."
        elif shape:
            height, *width = shape
            first = height if height.isdigit() else ""
            arguments["out"] = f"double out[{first}]" + "".join(f"[{size}]" for size in width)
            summary += "" if first else f" out has {height} rows."
        lines = lines + [f"return {value};"] * bool(value)
        words = set(re.findall(r"\w+", " ".join(lines)))
        unused = [f"(void){argument};" for argument in arguments if argument not in words]
        opening = f"{'double' if value else 'void'} {self.prefix}{name}("
        return _Function(
            [f"/* {summary} */", *listed(opening, [*arguments.values()], ")")], unused + lines
        )

    def _unrolled(self, routine: Routine) -> _Function:
        problem, names = self.export.problem, self.names
        code = Listing(
            routine.outputs, names.parameters, braces.cells(problem, names), "c", names.taken
        )
        self.used |= code.used

        def indicator(column: Column) -> str:
            self.used.add("category")
            name, levels = names.sources[column.source], self.export.levels[column.source]
            return f"indicator({name}[i], LEVELS_{name}, {levels.index(column.level)})"

        lines = braces.body(routine, problem, names, code, "c", indicator)
        if len(routine.shape) == 2:
            height = f"({routine.shape[0]})" if "+" in routine.shape[0] else routine.shape[0]
            lines.insert(0, f"memset(out, 0, {height} * sizeof out[0]);")
        value = code.text(routine.value) if routine.value else None
        return self._function(routine.name, [], routine.shape, lines, value)

    def _loops(self, routine: ArrayRoutine, arrays: Arrays) -> _Function:
        code = loops.Loops(routine, arrays, self.export, self.names, self.sizes, "c")
        shape = tuple(f"({size})" if "+" in size else size for size in code.shape)
        is_table = len(shape) == 2 and not self.export.problem.has_arrays

        def cell(row: str, column: str) -> str:
            if is_table or not shape[1:]:
                return f"out[{row}]" + f"[{column}]" * is_table
            return f"out[{f'({row})' if '+' in row else row} * {shape[1]} + {column}]"

        statements, value = code.statements(cell)
        self.used |= code.used
        lines = []
        for k in sorted({s.position for s in routine.program.steps if s.name == "parameter"}):
            name, start = arrays.parameters[k], code.starts[k]
            if axes_of(arrays.problem.theta[k]):
                lines.append(f"const double *const {name} = {loops.added(['theta', start])};")
            else:
                lines.append(f"const double {name} = theta[{start}];")
        if code.buffers:
            self.used.add("buffer")
            each = f"out[j1 / {shape[1]}][j1 % {shape[1]}]" if is_table else "out[j1]"
            failed = [f"for (size_t j1 = 0; j1 < {loops.product(shape)}; j1++) {each} = NAN;"]
            lines += _allocated(
                code.buffers, failed * bool(shape) + ["return NAN;" if value else "return;"]
            )
            statements += [f"const double total = {value};"] * bool(value) + ["free(work);"]
            value = value and "total"
        unknown = [text for size, text in self.sizes.items() if size not in arrays.known]
        return self._function(routine.name, unknown, code.shape, lines + statements, value)

    def _designs(self, arrays: Arrays) -> Iterator[str]:
        for column, name in zip(arrays.problem.columns, arrays.columns, strict=True):
            if runs := arrays.designs.get(column.name):
                columns = self._columns(sources_of(runs, self.export.problem)).values()
                head = listed(
                    f"static void make_{name}(", ["size_t i", *columns, "double out[]"], ")"
                )
                lines = ["(void)i;"] * (not columns) + design_row(
                    runs, self.export, self.names, "c", self.used
                )
                yield "\n".join([*head, "{", *indented(lines), "}"])


def _allocated(buffers: dict[str, str], on_failure: list[str]) -> Iterator[str]:
    """One block of zeros, shared out among the arrays."""
    counts = Counter(buffers.values())
    terms = [
        str(k * int(size)) if size.isdigit() else loops.product([str(k), size])
        for size, k in counts.items()
    ]
    yield f"const size_t count = {loops.added(terms)};"
    yield "double *const work = (double *)calloc(count, sizeof(double));"
    yield from ["if (!work) {", *indented(on_failure), "}"]
    start = "work"
    for name, size in buffers.items():
        yield f"double *const {name} = {start};"
        start = f"{name} + {size}"
