"""Print a problem as a JavaScript module."""

import json
import re
from collections.abc import Iterator

from symreg.core.problem import Column
from symreg.kernels.arrays.layout import axes_of
from symreg.kernels.export import braces
from symreg.kernels.export.arrays import loops
from symreg.kernels.export.arrays.loop_helpers import design_row, loop_helpers
from symreg.kernels.export.arrays.routines import (
    ROWS,
    ArrayRoutine,
    Arrays,
    arrays_of,
    shapes_of,
    size_key,
    sizes_of,
    sources_of,
)
from symreg.kernels.export.braces import indented
from symreg.kernels.export.helpers import helpers_for
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import SUMMARIES, Export, Names, Routine, listed, routines
from symreg.kernels.primitives import PRIMITIVES, is_written_out

_WORDS = """
    arguments await break case catch class const continue debugger default delete do else enum eval
    export extends false finally for function if implements import in instanceof interface let new
    null package private protected public return static super switch this throw true try typeof
    undefined var void while with yield Array Infinity Math NaN LEVELS PARAMETERS
    Number times indicator rowCount checkLength theta out n i THETA SHAPES DATA PARTS SIZES
    Float64Array Map Object sizes given read like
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
    "level": """\
function level(value, levels) {
    const place =
        typeof value === "number"
            ? levels.findIndex((text) => Number(text) === value)
            : levels.indexOf(String(value));
    if (place < 0) throw new RangeError(`${value} is not one of ${levels.join(", ")}`);
    return place;
}""",
    "read": """\
/** The parameters and then the data, each flat, with their shapes checked. It adds to the sizes. */
function read(theta, given, sources, sizes) {
    const flat = (name, value, letters) => {
        const entries = [];
        const visit = (part, [letter, ...rest]) => {
            const [isArray, size] = [typeof part === "object", part?.length];
            const fits = letter ? isArray && (sizes[letter] ??= size) === size : !isArray;
            if (!fits || part === undefined) {
                const shape = letters.map((key) => sizes[key] ?? key);
                throw new RangeError(`${name} must have shape (${shape.join(", ")})`);
            }
            if (letter) for (const entry of part) visit(entry, rest);
            else entries.push(part);
        };
        visit(value, letters);
        return entries;
    };
    const columns = sources.map((name) => {
        const parts = typeof given[name]?.[0] === "object" ? null : PARTS.get(name);
        const rows = parts?.map((part) => flat(part, given[part], ["rows"]));
        const value = rows?.[0].map((_, i) => rows.map((column) => column[i])) ?? given[name];
        return flat(name, value, DATA.get(name));
    });
    if (!isFlat(theta)) {
        return [...PARAMETERS.map((name) => flat(name, theta[name], SHAPES.get(name))), ...columns];
    }
    const counts = PARAMETERS.map((name) => SHAPES.get(name).reduce((a, k) => a * sizes[k], 1));
    const count = counts.reduce((a, b) => a + b);
    if (Number.isNaN(count)) throw new RangeError("give theta by name, or give its sizes");
    if (theta.length !== count) throw new RangeError(`a flat theta must have ${count} values`);
    let end = 0;
    return [...counts.map((size) => [...theta.slice(end, (end += size))]), ...columns];
}

const isFlat = (theta) => Array.isArray(theta) || ArrayBuffer.isView(theta);

/** A flat gradient, by name if theta is. */
function like(theta, flat, sizes) {
    let next = 0;
    const nested = ([letter, ...rest]) =>
        letter ? Array.from({ length: sizes[letter] }, () => nested(rest)) : flat[next++];
    if (isFlat(theta)) return flat;
    return Object.fromEntries(PARAMETERS.map((name) => [name, nested(SHAPES.get(name))]));
}""",
    "times": """\
/** a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0. */
const times = (a, b) => (a === 0 && Math.abs(b) === Infinity ? 0 : a * b);""",
}
_BY_NAME = ["const sizes = { ...SIZES };", "const given = read(theta, {}, [], sizes).flat();"]


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("<", "\\u003c")


def js_source(export: Export) -> str:
    problem, module = export.problem, _Module(export)
    usage = "theta holds the parameters in the order of PARAMETERS."
    if problem.has_arrays:
        usage = (
            "theta is an object of the parameters, and then so is the gradient. Or both are flat, "
            "in the order of PARAMETERS and row after row; the last argument then gives any letter "
            "of SHAPES that the data do not. A matrix is an array of rows."
        )
    if problem.columns:
        usage += " The second argument holds each column, as an array, under its name in the table."
    head = [*braces.comment(problem, usage), "", *module.constants()]
    helpers = [helper for name, helper in _HELPERS.items() if name in module.used]
    helpers += [
        h.in_braces(f"function {h.name}(x) {{", "const") for h in helpers_for(module.used, "js")
    ]
    helpers += loop_helpers(module.used, "js")
    return "\n\n".join(["\n".join(head), *module.functions, *helpers]) + "\n"


class _Module:
    def __init__(self, export: Export) -> None:
        self.export = export
        self.names = Names(
            export.problem,
            lambda name: name in _RESERVED or re.fullmatch(loops.RESERVED, name),
            ascii=False,
        )
        self.used: set[str] = set()
        arrays = arrays_of(export, self.names)
        if arrays:
            self.sizes = {
                size: str(arrays.known.get(size) or self.names.new(size_key(size), "size"))
                for size in arrays.sizes
            }
            self.functions = [self._loops(routine, arrays) for routine in arrays.routines()]
            self.functions += self._designs(arrays)
        else:
            self.functions = list(map(self._unrolled, routines(export.problem)))

    def constants(self) -> Iterator[str]:
        export = self.export
        keys = list(map(_string, export.problem.parameters))
        yield from listed("export const PARAMETERS = [", keys, "];")
        if export.fitted:
            yield from listed(
                "export const THETA = [", list(map(repr, export.fitted)), "]; // as fitted"
            )
        if export.levels:
            yield "const LEVELS = {"
            for source, levels in export.levels.items():
                opening = f"{self.names.sources[source]}: ["
                yield from listed(opening, list(map(_string, levels)), "],", "    ")
            yield "};"
        if export.problem.has_arrays:
            shapes, data = shapes_of(export.problem)
            data |= {c.source: (ROWS,) for c in export.problem.columns if c.classes is not None}
            for name, table in {"SHAPES": shapes, "DATA": data, "PARTS": export.parts}.items():
                yield f"export const {name} = new Map(["
                for key, items in table.items():
                    yield from listed(
                        f"[{_string(key)}, [", list(map(_string, items)), "]],", "    "
                    )
                yield "]);"
            yield f"export const SIZES = {json.dumps(sizes_of(export.problem))};"

    def _opening(self, name: str) -> tuple[list[str], list[str]]:
        """The head of a function of a model in scalars, and the checks of its arguments."""
        given = {source: self.names.sources[source] for source in self.export.sources(name)}
        fields = [own if own == key else f"{_string(key)}: {own}" for key, own in given.items()]
        opening, lines = f"export function {name}(theta", ["checkLength(theta);"]
        self.used |= {"parameter", "column"} if fields else {"parameter"}
        if fields:
            counted = listed("const n = rowCount(", list(given.values()), ");")
            return listed(opening + ", {", fields, "}) {"), lines + counted
        if self.export.problem.columns:
            # A model with no input predicts one value for each row of whatever it is given.
            counted = ["const n = Object.values(columns)[0]?.length ?? 1;"]
            return [opening + ", columns = {}) {"], lines + counted
        return [opening + ") {"], lines

    def _unrolled(self, routine: Routine) -> str:
        problem, names = self.export.problem, self.names
        code = Listing(
            routine.outputs, names.parameters, braces.cells(problem, names), "js", names.taken
        )
        self.used |= code.used

        def indicator(column: Column) -> str:
            self.used.add("category")
            name, levels = names.sources[column.source], self.export.levels[column.source]
            return f"indicator({name}[i], LEVELS.{name}, {levels.index(column.level)})"

        head, lines = self._opening(routine.name)
        lines += _allocated(routine.shape) + braces.body(
            routine, problem, names, code, "js", indicator
        )
        value = code.text(routine.value) if routine.value else None
        return _function(routine.name, head, lines, value, "out" if routine.shape else None)

    def _loops(self, routine: ArrayRoutine, arrays: Arrays) -> str:
        code = loops.Loops(routine, arrays, self.export, self.names, self.sizes, "js")
        shape, result = code.shape, "out" if code.shape else None
        statements, value = code.statements(
            lambda row, column: f"out[{row}]" + f"[{column}]" * len(shape[1:])
        )
        self.used |= code.used
        is_array = [bool(axes_of(name)) for name in arrays.problem.theta]
        is_named = self.export.problem.has_arrays
        if arrays.is_wide:
            head, lines = self._opening(routine.name)
            lines[:1] = _BY_NAME if is_named else lines[:1]
            for k, name in enumerate(arrays.parameters):
                start, end = code.starts[k : k + 2]
                part = f".slice({start}, {end})" if is_array[k] else f"[{start}]"
                lines.append(f"const {name} = {'given' if is_named else 'theta'}{part};")
        else:
            pairs = zip(arrays.parameters, is_array, strict=True)
            targets = [name if own else f"[{name}]" for name, own in pairs]
            head, lines = self._reading(routine.name, targets, arrays)
        if is_named:
            self.used.add("read")
            result = "like(theta, out, sizes)" if "grad" in routine.name else result
        lines += [
            f"const {name} = new Float64Array({size});" for name, size in code.buffers.items()
        ]
        return _function(routine.name, head, lines + _allocated(shape) + statements, value, result)

    def _reading(
        self, name: str, parameters: list[str], arrays: Arrays
    ) -> tuple[list[str], list[str]]:
        """The head of a function of a model with arrays, and what reads its arguments."""
        sources = self.export.sources(name)
        data = ", ".join(map(_string, sources))
        targets = parameters + [self.names.sources[source] for source in sources]
        lines = ["sizes = { ...SIZES, ...sizes };"]
        lines += listed("const [", targets, f"] = read(theta, given, [{data}], sizes);")
        unknown = (s for s in arrays.sizes if s not in arrays.known)
        lines += [f"const {self.sizes[s]} = sizes[{_string(size_key(s))}];" for s in unknown]
        if self.export.problem.response:
            rows = f"sizes.{ROWS}" if sources else "Object.values(given)[0]?.length ?? 1"
            lines.append(f"const n = {rows};")
        return [f"export function {name}(theta, given = {{}}, sizes = {{}}) {{"], lines

    def _designs(self, arrays: Arrays) -> Iterator[str]:
        for column, name in zip(arrays.problem.columns, arrays.columns, strict=True):
            if runs := arrays.designs.get(column.name):
                columns = (self.names.sources[s] for s in sources_of(runs, self.export.problem))
                head = listed(f"function make_{name}(", ["i", *columns, "out"], ") {")
                lines = design_row(runs, self.export, self.names, "js", self.used)
                yield "\n".join([*head, *indented(lines), "}"])


def _allocated(shape: tuple[str, ...]) -> list[str]:
    if not shape:
        return []
    zero = f"Array({shape[1]}).fill(0)" if shape[1:] else "0"
    return [f"const out = Array.from({{ length: {shape[0]} }}, () => {zero});"]


def _function(
    name: str, head: list[str], lines: list[str], value: str | None, array: str | None
) -> str:
    result = f"[{value}, {array}]" if value and array else value or array
    return "\n".join(
        [f"/** {SUMMARIES[name]} */", *head, *indented([*lines, f"return {result};"]), "}"]
    )
