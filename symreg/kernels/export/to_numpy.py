"""Print a problem as a standalone NumPy module."""

import json
import keyword

from symreg.core.problem import Problem
from symreg.kernels.export.helpers import helpers_for
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import Names, Place, Routine, description, listed, routines
from symreg.kernels.primitives import needs_scipy
from symreg.kernels.program import in_order

_RESERVED = {*keyword.kwlist, "np", "theta", "columns", "out", "n", "len", "float", "l", "I", "O"}
_RESERVED |= {"LEVELS", "PARAMETERS"}

_HELPERS = {
    "column": '''
def _columns(*given: ArrayLike) -> list[Array]:
    """Flat float64 columns of one length."""
    columns = [np.asarray(column, dtype=np.float64) for column in given]
    for k, column in enumerate(columns):
        if column.ndim != 1 and column.shape[1:] in ((), (1,)):
            columns[k] = column = column.reshape(-1)
        if column.ndim != 1 or len(column) != len(columns[0]):
            raise ValueError("the columns must be flat and of one length")
    return columns
''',
    "category": '''
def _codes(column: ArrayLike, name: str) -> Array:
    """Each value's place among the levels of a category."""
    values, levels = np.asarray(column), np.array(LEVELS[name])
    if values.dtype.kind in "iuf":
        matches = values[..., None] == levels.astype(np.float64)
    else:
        matches = values.astype(str)[..., None] == levels
    if not matches.any(axis=-1).all():
        raise ValueError(f"{name!r} has a value outside {LEVELS[name]}")
    return matches.argmax(axis=-1).astype(np.float64)
''',
    "dot": '''
def _dot(a: Array, b: Array) -> np.float64:
    """On long columns a.dot(b) starts threads, which crawl on a busy machine."""
    return a.dot(b) if len(a) <= 10_000 else np.einsum("i,i", a, b)
''',
    "times": '''
def _times(a: Array, b: Array) -> Array:
    """a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0."""
    product = a * b
    if math.isnan(_dot(product.ravel(), product.ravel())):  # a quick test for any NaN
        return np.where((a == 0.0) & np.isinf(b), 0.0, product)
    return product
''',
}
_ABSENT = """
def {name}(*args: object, **columns: object) -> NoReturn:
    raise ValueError("{reason}")
"""
_REASONS = {
    "predict": "an objective with no data predicts nothing",
    "residuals": "this loss is no sum of squares, so it has no residuals",
    "jacobian": "this loss is no sum of squares, so it has no Jacobian",
}


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def numpy_source(problem: Problem) -> str:
    found = routines(problem)
    steps = in_order(entry for routine in found for _, entry in routine.entries)
    scipy = any(needs_scipy(step.name) for step in steps)
    reserved = _RESERVED | {"special"} if scipy else _RESERVED
    names = Names(problem, reserved.__contains__, ascii=False)
    used = {"column"} if problem.columns else set()
    used |= {"category"} if problem.levels else set()
    functions = [_function(routine, problem, names, used) for routine in found]
    absent = {k: reason for k, reason in _REASONS.items() if k not in (r.name for r in found)}
    usage = "theta holds the parameters in the order of PARAMETERS."
    if problem.columns:
        usage += " Pass each column by its name in the table, as in gradient(theta, **table)."
    opening = description(problem, lambda s: s.replace("\\", "\\\\").replace('"', '\\"'), usage)
    standard = ["import math"] * ("times" in used)
    standard += ["from typing import NoReturn"] * bool(absent)
    head = ['"""' + "\n".join(opening), '"""', "", *standard, *[""] * bool(standard)]
    head += ["import numpy as np", "from numpy.typing import ArrayLike, NDArray"]
    head += [*["from scipy import special"] * scipy, ""]
    head += _tuple("PARAMETERS = ", problem.parameters, "")
    if problem.levels:
        head.append("LEVELS = {")
        for source, levels in problem.levels:
            head += _tuple(f"{_string(source)}: ", levels, ",", "    ")
        head.append("}")
    head += ["", "Array = NDArray[np.float64]"]
    parts = ["\n".join(head), *functions]
    parts += [_ABSENT.format(name=name, reason=reason) for name, reason in absent.items()]
    parts += [helper for name, helper in _HELPERS.items() if name in used]
    parts += [helper.in_python("Array") for helper in helpers_for(used, "numpy")]
    return "\n\n\n".join(part.strip() for part in parts) + "\n"


def _tuple(opening: str, texts: tuple[str, ...], closing: str, indent: str = "") -> list[str]:
    end = ",)" if len(texts) == 1 else ")"
    return listed(opening + "(", list(map(_string, texts)), end + closing, indent)


def _unpacked(targets: list[str], call: str, args: list[str]) -> list[str]:
    *lines, last = listed("[", targets, "]", "    ")
    return lines + listed(f"{last.strip()} = {call}(", args, ")", "    ")


def _function(routine: Routine, problem: Problem, names: Names, used: set[str]) -> str:
    outputs = [entry for _, entry in routine.entries]
    code = Listing(outputs, names.parameters, names.columns, "numpy", names.taken)
    used |= code.used
    if "times" in used or any(len(factors) == 2 for _, factors in code.sums):
        used.add("dot")
    # A column whose name cannot be an argument's arrives in `columns`.
    own = [source for source in routine.sources if names.sources[source] == source]
    arguments = ["theta: ArrayLike", "/"]
    arguments += [f"{source}: ArrayLike" for source in own]
    arguments += ["**columns: ArrayLike"] * bool(problem.columns)
    result = "Array" if routine.shape else "float"
    lines = ['@np.errstate(all="ignore")']
    lines += listed(f"def {routine.name}(", arguments, f") -> {result}:")
    lines.append(f'    """{routine.summary}"""')
    parameters = [name if k in code.parameters else "_" for k, name in enumerate(names.parameters)]
    lines += _unpacked(parameters, "np.asarray", ["theta", "dtype=np.float64"])
    lines += _read(routine, problem, names, code, own)
    body = [f"{name} = {text}" for name, text in (*code.before, *code.rows)]
    for name, factors in code.sums:
        adder = "_dot" if len(factors) == 2 else "np.add.reduce"
        body.append(f"{name} = {adder}({', '.join(map(code.text, factors))})")
    body += [f"{name} = {text}" for name, text in code.after]
    if routine.is_column:
        body.append(f"return {code.text(outputs[0])}")
    elif routine.shape:
        shape = ", ".join(routine.shape)
        body.append(f"out = np.zeros({shape if len(routine.shape) == 1 else f'({shape})'})")
        for places, entry in routine.entries:
            body.append(" = ".join([*map(_place, places), code.text(entry)]))
        body.append("return out")
    else:
        body.append(f"return float({code.text(outputs[0])})")
    return "\n".join(lines + [f"    {line}" for line in body])


def _place(place: Place) -> str:
    return f"out[{', '.join(':n' if index == 'i' else index for index in place)}]"


def _read(
    routine: Routine, problem: Problem, names: Names, code: Listing, own: list[str]
) -> list[str]:
    """Statements that turn the arguments into float64 columns, and count the rows."""
    allocates = not routine.is_column and any("n" in size for size in routine.shape)
    counted = allocates or "count" in code.used
    if not routine.sources:
        # A model with no input predicts one value for each row of whatever it is given.
        return ["    n = max(map(np.size, columns.values()), default=1)"] * counted
    levels, needed = dict(problem.levels), [problem.columns[k] for k in sorted(code.columns)]
    wanted = {column.source for column in needed} | set(routine.sources[:counted])
    given = []
    for source in routine.sources:
        value = source if source in own else f"columns[{_string(source)}]"
        given.append(f"_codes({value}, {_string(source)})" if source in levels else value)
    targets = [names.sources[s] if s in wanted else "_" for s in routine.sources]
    lines = _unpacked(targets, "_columns", given) + [f"    n = len({targets[0]})"] * counted
    for k, column in zip(sorted(code.columns), needed, strict=True):
        codes = names.sources[column.source]
        if column.level is not None:
            place = levels[column.source].index(column.level)
            lines.append(f"    {names.columns[k]} = 1.0 * ({codes} == {place})")
    return lines
