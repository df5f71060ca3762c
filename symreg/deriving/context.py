"""What one derivation has named and established so far, and its door to the checker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

from symreg.core import tree as t
from symreg.core.notation import Notation, free_letter, stem
from symreg.core.problem import PREDICTION, RESIDUAL, Problem
from symreg.core.steps import Claim, Identity, Scope, Step
from symreg.deriving.claims import under
from symreg.deriving.numbers import Number, evaluate
from symreg.deriving.spelling import Spelling
from symreg.document.blocks import Display, Steps
from symreg.proof import judge, prove

if TYPE_CHECKING:
    from symreg.data import Rows
    from symreg.deriving.design import Design
    from symreg.deriving.system import System

Detail = Literal["full", "normal", "results"]
Estimate = Mapping[t.Name, Number]
# A real run of plain descent, from a start at a rate for so many steps: the iterates by step.
Descend = Callable[[list[float], float, int], dict[int, list[float]]]


def readers_names(problem: Problem) -> tuple[t.Name, ...]:
    """Every name that the reader chose."""
    label = t.Name(problem.label.function) if isinstance(problem.label, t.Call) else None
    typed = (problem.response, problem.prediction, problem.objective, problem.noise, label)
    pinned = (t.Name(text) for text, _ in problem.fixed)
    found = t.names(*filter(None, typed), *pinned)
    return tuple(name for name in found if name not in (RESIDUAL, PREDICTION))


@dataclass
class Context:
    problem: Problem
    notation: Notation = field(default_factory=Notation)
    detail: Detail = "normal"
    rows: Rows | None = None
    estimate: Estimate = field(default_factory=dict)  # the fitted parameters
    descend: Descend | None = None

    definitions: dict[Any, t.Node] = field(default_factory=dict)
    positive: tuple[t.Node, ...] = ()
    record: list[Step] = field(default_factory=list)  # every step so far, with its verdict

    residual: t.Node = RESIDUAL  # these two as they are shown
    prediction: t.Node = PREDICTION
    gradient: dict[t.Name, Step] = field(default_factory=dict)
    solution: dict[t.Name, t.Node] = field(default_factory=dict)
    system: System | None = None
    design: Design | None = None

    def __post_init__(self) -> None:
        ours = (self.notation.loss, self.notation.count, self.notation.index)
        self._taken = {*map(stem, ours), *(stem(n.text) for n in readers_names(self.problem))}
        self._letters: dict[tuple[str, ...], str] = {}
        self._introduced: set[str] = set()
        self._scope = Scope()
        self.spelling = Spelling(readers_names(self.problem))

    @property
    def loss(self) -> t.Name:
        return t.Name(self.notation.loss)

    def fresh(self, *choices: str, **fields: Any) -> t.Name:
        """A name that is no one else's. The same choices give the same letter again."""
        key = (*choices, "row" if fields.get("row") else "")
        if key not in self._letters:
            self._letters[key] = free_letter(choices, self._taken)
            self._taken.add(stem(self._letters[key]))
        return t.Name(self._letters[key], **fields)

    def borrowed(self, *choices: str, **fields: Any) -> t.Name:
        """A name for one section, whose letter a later one may take: the R of QR, and of R²."""
        return t.Name(free_letter(choices, self._taken), **fields)

    def first_time(self, subject: str) -> bool:
        """Whether the reader has yet to be told of something that several sections use."""
        new = subject not in self._introduced
        self._introduced.add(subject)
        return new

    def define(self, name: t.Name, tree: t.Node) -> t.Relation:
        self.definitions[name] = tree
        return self.definition(name)

    def definition(self, name: t.Node) -> t.Relation:
        return t.Relation(name, self.definitions[name])

    def assume_positive(self, *trees: t.Node) -> None:
        self.positive = t.unique((*self.positive, *trees))

    def unfolded(self, tree: t.Node) -> t.Node:
        """With every name of ours written out."""
        used = (name for name in t.names(tree) if name in self.definitions)
        return t.substitute(tree, {name: self.unfolded(self.definitions[name]) for name in used})

    def moves(self, tree: t.Node) -> bool:
        """Whether a tree changes with the parameters."""
        return not set(self.problem.theta).isdisjoint(t.names(self.unfolded(tree)))

    def hat(self, name: t.Name) -> t.Name:
        """A parameter at the minimum."""
        return replace(name, accent="hat" if self.problem.columns else "star")

    def hatted(self, tree: t.Node, unknowns: Iterable[t.Name] = ()) -> t.Node:
        return t.substitute(tree, {name: self.hat(name) for name in unknowns or self.problem.theta})

    def value(self, tree: t.Node) -> Number:
        """The value on the data, at the estimate, of a tree that does not vary by row."""
        return evaluate(self.unfolded(tree), self.problem, self.rows, self.estimate)

    @property
    def scope(self) -> Scope:
        current = Scope(tuple(self.definitions.items()), self.positive)
        if current != self._scope:
            self._scope = current
        return self._scope

    def holds(self, claim: Claim, scope: Scope | None = None) -> bool:
        return judge(claim, scope or self.scope) in ("proved", "tested")

    def check(self, *steps: Step, scope: Scope | None = None) -> list[Step]:
        """Have steps judged, and record them."""
        scope = scope or self.scope
        judged = [prove(step, scope) for step in steps]
        self.record += judged
        return judged

    def steps(self, *steps: Step, scope: Scope | None = None) -> Steps:
        """Checked lines, in as much detail as was asked for."""
        shown = _results(steps) if self.detail == "results" else steps
        return Steps(tuple(self.check(*shown, scope=scope)))

    def solved(self, steps: Iterable[Step]) -> None:
        """Keep the closed form that these steps give."""
        formulas = (step.statement for step in steps)
        self.solution = {f.left: f.right for f in formulas if isinstance(f.left, t.Name)}

    def result(self, *steps: Step) -> Display:
        """Checked lines that give the estimates, in a box."""
        solved = t.names(*(step.statement.left for step in steps))
        return Display(tuple(self.hatted(s.statement, solved) for s in self.check(*steps)), True)


def _results(steps: tuple[Step, ...]) -> list[Step]:
    """Each chain of equalities as one line, keeping the lines that others refer to."""
    kept = []
    for _, run in groupby(steps, key=lambda step: step.statement.left):
        *before, last = run
        kept += [step for step in before if step.label]
        if before and isinstance(last.claim, Identity):
            last = under(replace(last, rule="result", about=()), *before)
        kept.append(last)
    return kept
