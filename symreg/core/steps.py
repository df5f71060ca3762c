"""Steps as data: a claim, the rule that produced it, and the checker's verdict on it.

A step holds no prose and no LaTeX. Its claim holds the very trees that are printed, together with
whatever makes it checkable.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from symreg.core.tree import Name, Node, Relation

Verdict = Literal["proved", "tested", "given", "false"]


@dataclass(frozen=True)
class Scope:
    """What the names in a derivation mean."""

    definitions: tuple[tuple[Name, Node], ...] = ()  # r = y - (m x + b); they may use one another
    positive: tuple[Node, ...] = ()  # assumed above zero: weights, a penalty's factor
    noise: tuple[Name, Node] | None = None  # independent errors with mean zero, and their variance


@dataclass(frozen=True)
class Identity:
    """Two scalars, or two matrices, are equal for all data and all parameters."""

    statement: Relation


@dataclass(frozen=True)
class Consequence:
    """left - right of the statement is Σ multiplier·(left - right) over the premises."""

    statement: Relation
    premises: tuple[tuple[Node, Relation], ...]  # a matrix multiplier acts from the left
    nonzero: tuple[Node, ...] = ()  # what it divides by, or inverts


@dataclass(frozen=True)
class Sign:
    """left ≥ right, because left - right equals `squares`, which is plainly not negative."""

    statement: Relation
    squares: Node


@dataclass(frozen=True)
class Recurrence:
    """The statement gives the k-th iterate, for the sequence with this start and this update."""

    statement: Relation
    index: Name
    start: Node
    current: Name  # what `update` calls the iterate before it
    update: Node


@dataclass(frozen=True)
class Given:
    """A definition, an assumption or a cited theorem. The step's rule says which."""

    statement: Relation


Claim = Identity | Consequence | Sign | Recurrence | Given


@dataclass(frozen=True)
class Ref:
    """The number of the step with this label."""

    label: str


@dataclass(frozen=True)
class Step:
    claim: Claim
    rule: str  # its wording is "rule.<name>" in each language's catalogue
    about: tuple[Node | Ref, ...] = ()  # fills {0}, {1}... in that wording
    substeps: tuple[Step, ...] = ()
    label: str = ""  # a step with a label is numbered, so that others can refer to it
    verdict: Verdict | None = None  # set by `proof` alone

    @property
    def statement(self) -> Relation:
        return self.claim.statement
