"""What an exported module holds in any language: its functions, its names and its opening."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from symreg.core.errors import printable
from symreg.core.lexicon import GREEK, fold
from symreg.core.problem import Problem
from symreg.core.text import to_text
from symreg.core.tree import Name, substitute, unique
from symreg.kernels.arrays.layout import axes_of
from symreg.kernels.program import ZERO, Op
from symreg.kernels.programs import penalty_program, program_of, upper

WIDTH = 88
SIGNATURE = "A loss and its derivatives, derived by symreg."
Place = tuple[str, ...]  # indices into a result, in which "i" is the row and "n" the row count

_LONGEST_NAME, _LONGEST_FACT = 20, 2000
_SPELT = str.maketrans({letter: name for name, letter in GREEK.items()})


SUMMARIES = {
    "predict": "The model's value on each row.",
    "loss": "The loss.",
    "gradient": "The loss's derivative in each parameter.",
    "value_and_grad": "The loss and its gradient, which share their work.",
    "hessian": "The loss's second derivatives.",
    "residuals": "A vector whose squared norm is proportional to the loss.",
    "jacobian": "The residuals' derivatives, with a column for each parameter.",
    "slopes": "The predictions' derivatives, with a column for each parameter.",
}


@dataclass(frozen=True)
class Export:
    """What is asked for."""

    problem: Problem
    order: tuple[str, ...] = ()  # columns that come first among the arguments
    prefix: str = ""  # of each name that C links by
    fitted: tuple[float, ...] = ()  # a fit's theta

    def sources(self, routine: str = "loss") -> tuple[str, ...]:
        """The columns that a function takes."""
        is_model = routine in ("predict", "slopes")
        columns = self.problem.input_columns if is_model else self.problem.columns
        found = [column.source for column in columns]
        return unique((*(source for source in self.order if source in found), *found))

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The table's columns that each gathered vector is made of."""
        gathered = (column for column in self.problem.columns if column.parts)
        return {c.source: tuple(part.source for part in c.parts) for c in gathered}

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Those of each category, and of each class unless they are 0, 1, 2 and so on."""
        classes = {c.source: c.classes for c in self.problem.columns if c.classes}
        named = {s: c for s, c in classes.items() if c != tuple(map(str, range(len(c))))}
        return dict(self.problem.levels) | named


@dataclass(frozen=True)
class Routine:
    """One function of a model in scalars. Entries that are not listed are 0."""

    name: str
    shape: Place = ()  # of the array that it gives, if it gives one
    entries: Sequence[tuple[Sequence[Place], Op]] = ()
    value: Op | None = None  # the number that it gives

    @property
    def outputs(self) -> list[Op]:
        return [*filter(None, [self.value]), *(entry for _, entry in self.entries)]

    @property
    def is_column(self) -> bool:
        """Whether the result is one expression that is computed on each row."""
        return self.shape == ("n",) and all(e.by_row and e.moving for _, e in self.entries)


def routines(problem: Problem, with_slopes: bool = False) -> list[Routine]:
    """The functions that a problem has."""
    size = len(problem.theta)
    p = str(size)
    loss, *derivatives = program_of(problem, 2).outputs
    gradient = [([(str(k),)], entry) for k, entry in enumerate(derivatives[:size])]
    hessian = [
        (unique([(str(j), str(k)), (str(k), str(j))]), entry)
        for (j, k), entry in zip(upper(size), derivatives[size:], strict=True)
        if entry is not ZERO
    ]
    found = [
        Routine("loss", value=loss),
        Routine("gradient", (p,), gradient),
        Routine("value_and_grad", (p,), gradient, loss),
        Routine("hessian", (p, p), hessian),
        *(_least_squares(problem) if problem.squares else []),
    ]
    if problem.prediction is not None:
        [model] = program_of(problem, "predict").outputs
        found.insert(0, Routine("predict", ("n",), [([("i",)], model)]))
    if problem.prediction is not None and with_slopes:
        slopes = enumerate(program_of(problem, "slopes").outputs)
        found.append(Routine("slopes", ("n", p), [([("i", str(k))], e) for k, e in slopes]))
    return found


def _least_squares(problem: Problem) -> list[Routine]:
    residuals, jacobian = (
        [*program_of(problem, part).outputs, *penalty_program(problem, part).outputs]
        for part in ("residuals", "jacobian")
    )
    size = len(problem.theta)
    rows = ["i", "n", *(f"n + {k}" for k in range(1, len(residuals)))]
    height = rows.pop()
    vector = [([(row,)], entry) for row, entry in zip(rows, residuals, strict=True)]
    matrix = [
        ([(rows[k // size], str(k % size))], entry)
        for k, entry in enumerate(jacobian)
        if entry is not ZERO
    ]
    return [
        Routine("residuals", (height,), vector),
        Routine("jacobian", (height, str(size)), matrix),
    ]


def description(problem: Problem, escape: Callable[[str], str], usage: str) -> list[str]:
    """The lines of a module's opening comment. `escape` makes a user's text harmless there."""
    facts = {"Model" if problem.response else "Objective": problem.model_text}
    if problem.response:
        spelt = {problem.residual: "residual", problem.predicted: "prediction"}
        words = {name: replace(name, text=text) for name, text in spelt.items()}
        facts["Loss"] = to_text(substitute(problem.objective, words))
    facts["Parameters"] = ", ".join(problem.parameters)
    if problem.has_arrays:
        facts["Shapes"] = ", ".join(_shapes(problem))
    for source, parts in Export(problem).parts.items():
        facts[f"The columns of {source}"] = ", ".join(parts)
    lines = [SIGNATURE, ""]
    for label, text in facts.items():
        line = f"{label}: {text}"
        line = escape(
            printable(line if len(line) < _LONGEST_FACT else line[:_LONGEST_FACT] + "...")
        )
        lines += textwrap.wrap(line, WIDTH - 8, subsequent_indent="    ", break_long_words=False)
    return [*lines, "", *textwrap.wrap(usage, WIDTH - 8)]


def _shapes(problem: Problem) -> Iterator[str]:
    known = dict(problem.sizes)
    keys = (*problem.parameters, *(column.source for column in problem.columns))
    classes = [column.name for column in problem.columns if column.classes is not None]
    for key, name in zip(keys, (*problem.theta, *(c.name for c in problem.columns)), strict=True):
        sizes = [str(known.get(size, to_text(size))) for size in axes_of(name)]
        if name in classes:
            yield f"{key} (n, each one of {sizes[1]} classes)"
        elif len(sizes) > name.row:
            yield f"{key} ({' by '.join(sizes)})"


def listed(opening: str, items: Sequence[str], closing: str, indent: str = "") -> list[str]:
    """Items between brackets: on one line, or filling as many as they need."""
    if len(line := f"{indent}{opening}{', '.join(items)}{closing}") <= WIDTH:
        return [line]
    lines = [f"{indent}    {items[0]}"]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + 3 <= WIDTH:
            lines[-1] += f", {item}"
        else:
            lines[-1:] = [lines[-1] + ",", f"{indent}    {item}"]
    return [indent + opening, *lines, indent + closing]


class Names:
    """An identifier for each parameter and column: the user's own, where the language allows."""

    def __init__(self, problem: Problem, reserved: Callable[[str], object], ascii: bool) -> None:
        self._reserved, self._ascii = reserved, ascii
        self.taken: set[str] = set()
        sources = unique(column.source for column in problem.columns)
        # Names that need no change choose first, so that no other takes their place.
        ranked = sorted(sources, key=lambda s: self._legal(s, "") != s or bool(reserved(s)))
        self.sources = {source: self.new(source, "column") for source in ranked}
        self._given: dict[Name, str] = {}
        self.parameters = [self.of(name, "parameter") for name in problem.theta]
        self.columns = [
            self.sources[c.source] if c.level is None else self.of(c.name, "indicator")
            for c in problem.columns
        ]

    def of(self, name: Name, otherwise: str) -> str:
        if name not in self._given:
            self._given[name] = self.new(name.text, otherwise)
        return self._given[name]

    def beside(self, identifier: str, pattern: str) -> str:
        """For something that goes with another, as grad_W goes with W."""
        return self.of(Name(pattern.format(identifier), sub=(Name(identifier),)), "value")

    def _legal(self, text: str, otherwise: str) -> str:
        text = fold(text).translate(_SPELT) if self._ascii else fold(text)
        allowed = "[^A-Za-z0-9]+" if self._ascii else "[^A-Za-z0-9α-ωΑ-Ρ가-힣À-ÖØ-öø-ÿ]+"
        name = re.sub(allowed, "_", text)[:_LONGEST_NAME].strip("_")
        return name if name.isidentifier() else f"{otherwise}_{name}".rstrip("_")

    def new(self, text: str, otherwise: str) -> str:
        stem = self._legal(text, otherwise)
        stem += "_" if self._reserved(stem) else ""
        choices = (stem if k == 1 else f"{stem.rstrip('_')}_{k}_" for k in count(1))
        self.taken.add(name := next(c for c in choices if c not in self.taken))
        return name
