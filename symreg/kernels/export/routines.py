"""What an exported module holds in any language: its functions, its names and its opening."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from symreg.core.errors import printable
from symreg.core.lexicon import GREEK, fold
from symreg.core.problem import PREDICTION, RESIDUAL, Column, Problem
from symreg.core.text import to_text
from symreg.core.tree import Name, substitute, unique
from symreg.kernels.program import ZERO, Op
from symreg.kernels.programs import penalty_program, program_of, upper

WIDTH = 88
Place = tuple[str, ...]  # indices into a result, in which "i" is the row and "n" the row count

_LONGEST_NAME = 20
_SPELT = str.maketrans({letter: name for name, letter in GREEK.items()})


@dataclass(frozen=True)
class Routine:
    """One function of an exported module. Entries that are not listed are 0."""

    name: str
    summary: str
    columns: tuple[Column, ...]
    shape: Place
    entries: Sequence[tuple[Sequence[Place], Op]]

    @property
    def sources(self) -> tuple[str, ...]:
        return unique(column.source for column in self.columns)

    @property
    def is_column(self) -> bool:
        """Whether the result is one expression that is computed on each row."""
        return self.shape == ("n",) and all(e.by_row and e.moving for _, e in self.entries)


def routines(problem: Problem) -> list[Routine]:
    """The functions that a problem has."""
    size, columns = len(problem.theta), problem.columns
    p = str(size)
    loss, *derivatives = program_of(problem, 2).outputs
    gradient = [([(str(k),)], entry) for k, entry in enumerate(derivatives[:size])]
    hessian = [
        (unique([(str(j), str(k)), (str(k), str(j))]), entry)
        for (j, k), entry in zip(upper(size), derivatives[size:], strict=True)
        if entry is not ZERO
    ]
    found = [
        Routine("loss", "The loss.", columns, (), [([()], loss)]),
        Routine("gradient", "The loss's derivative in each parameter.", columns, (p,), gradient),
        Routine("hessian", "The loss's second derivatives.", columns, (p, p), hessian),
    ]
    if problem.prediction is not None:
        entry = ([("i",)], program_of(problem, "predict").outputs[0])
        summary = "The model's value on each row."
        found.insert(0, Routine("predict", summary, problem.input_columns, ("n",), [entry]))
    return found + (_least_squares(problem) if problem.squares else [])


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
    summaries = (
        "A vector whose squared norm is proportional to the loss.",
        "The residuals' derivatives, with a column for each parameter.",
    )
    return [
        Routine("residuals", summaries[0], problem.columns, (height,), vector),
        Routine("jacobian", summaries[1], problem.columns, (height, str(size)), matrix),
    ]


def description(problem: Problem, escape: Callable[[str], str], usage: str) -> list[str]:
    """The lines of a module's opening comment. `escape` makes a user's text harmless there."""
    facts = {"Model" if problem.columns else "Objective": problem.model_text}
    if problem.columns:
        words = {RESIDUAL: Name("residual"), PREDICTION: Name("prediction")}
        facts["Loss"] = to_text(substitute(problem.objective, words))
    facts["Parameters"] = ", ".join(problem.parameters)
    lines = ["A loss and its derivatives, derived by symreg.", ""]
    for label, text in facts.items():
        line = escape(printable(f"{label}: {text}"))
        lines += textwrap.wrap(line, WIDTH - 8, subsequent_indent="    ", break_long_words=False)
    return [*lines, "", *textwrap.wrap(usage, WIDTH - 8)]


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
        self.sources = {source: self._new(source, "column") for source in ranked}
        self.parameters = [self._new(name.text, "parameter") for name in problem.theta]
        self.columns = [
            self.sources[c.source] if c.level is None else self._new(c.name.text, "indicator")
            for c in problem.columns
        ]

    def _legal(self, text: str, otherwise: str) -> str:
        text = fold(text).translate(_SPELT) if self._ascii else fold(text)
        allowed = "[^A-Za-z0-9]+" if self._ascii else "[^A-Za-z0-9α-ωΑ-Ρ가-힣À-ÖØ-öø-ÿ]+"
        name = re.sub(allowed, "_", text)[:_LONGEST_NAME].strip("_")
        return name if name.isidentifier() else f"{otherwise}_{name}".rstrip("_")

    def _new(self, text: str, otherwise: str) -> str:
        stem = self._legal(text, otherwise)
        stem += "_" if self._reserved(stem) else ""
        choices = (stem if k == 1 else f"{stem.rstrip('_')}_{k}_" for k in count(1))
        self.taken.add(name := next(c for c in choices if c not in self.taken))
        return name
