"""The body of a function in C or JavaScript: one loop over the rows."""

from collections.abc import Callable, Iterable

from symreg.core.problem import Column, Problem
from symreg.kernels.export.listing import Listing
from symreg.kernels.export.routines import Names, Routine, description
from symreg.kernels.primitives import Target

# What declares a constant, a variable and an index.
WORDS = {"c": ("const double", "double", "size_t"), "js": ("const", "let", "let")}


def comment(problem: Problem, usage: str) -> list[str]:
    """An opening comment that no user's text can close, even inside a page's script element."""

    def escape(text: str) -> str:
        for pair in ("*/", "/*", "??", "??", "</", "<!"):
            text = text.replace(pair, " ".join(pair))
        return text

    return ["/*", *(f" * {line}".rstrip() for line in description(problem, escape, usage)), " */"]


def body(
    routine: Routine,
    problem: Problem,
    names: Names,
    code: Listing,
    target: Target,
    indicator: Callable[[Column], str],
) -> list[str]:
    """An array goes to `out`."""
    constant, variable, index = WORDS[target]

    def declared(assignments: list[tuple[str, str]]) -> list[str]:
        return [f"{constant} {name} = {text};" for name, text in assignments]

    def stores(on_rows: bool) -> list[str]:
        return [
            " = ".join([*("out" + "".join(f"[{k}]" for k in p) for p in places), code.text(e)])
            + ";"
            for places, e in routine.entries
            if (places[0][0] == "i") == on_rows
        ]

    lines = declared([(names.parameters[k], f"theta[{k}]") for k in sorted(code.parameters)])
    lines += declared(code.before) + [f"{variable} {name} = 0.0;" for name, _ in code.sums]
    levels = [k for k in sorted(code.columns) if problem.columns[k].level is not None]
    loop = declared([(names.columns[k], indicator(problem.columns[k])) for k in levels] + code.rows)
    loop += [f"{name} += {code.product(factors)};" for name, factors in code.sums] + stores(True)
    if loop:
        lines += [f"for ({index} i = 0; i < n; i++) {{", *indented(loop), "}"]
    lines += declared(code.after) + stores(False)
    return lines


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def cells(problem: Problem, names: Names) -> list[str]:
    """Each column's value on row i."""
    pairs = zip(problem.columns, names.columns, strict=True)
    return [f"{name}[i]" if column.level is None else name for column, name in pairs]
