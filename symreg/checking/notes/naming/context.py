"""What the notes have established so far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from symreg.checking.notes.naming.page import Page, Slot, input_with_ones
from symreg.checking.notes.naming.quantities import Quantities
from symreg.checking.notes.naming.spelling import Key
from symreg.checking.notes.reading.syntax import (
    Chain,
)
from symreg.checking.notes.worlds.drawing import ANY, Case, Equation, Worlds
from symreg.core import tree as t
from symreg.core.distributions import CATEGORICAL
from symreg.core.problem import Problem

if TYPE_CHECKING:
    from symreg.data import Rows


@dataclass(frozen=True)
class Definition:
    tree: t.Node
    formals: tuple[t.Node, ...] = ()
    letters: tuple[t.Index, ...] = ()  # the indices that its name carries, apart from the row's
    picks: Mapping[Any, int] = field(default_factory=dict, compare=False)  # of its line's reading
    others: tuple[Definition, ...] = ()  # by other readings of its line, until a use settles which


@dataclass(frozen=True)
class Use:
    """What a right line rests on, and the worlds in which it was right."""

    tree: t.Node
    case: Case = ANY
    is_of_model: bool = True  # and not algebra among the writer's own names and the data


@dataclass
class Context:
    known: Quantities
    page: Page
    worlds: Worlds
    defined: dict[Slot, Definition] = field(default_factory=dict)
    settled: dict[Any, tuple[int, ...]] = field(default_factory=dict)  # the options still open
    pinned: set[Any] = field(default_factory=set)  # the choices that a definition settled
    passed: set[int] = field(default_factory=set)  # the ids of the chains up to this one
    uses: list[Use] = field(default_factory=list)  # by the lines that were right
    confirmed: set[Key] = field(default_factory=set)  # the conventional names in such a line
    declared: set[t.Name] = field(default_factory=set)  # free names that a supposition describes
    supposed: list[tuple[int, Equation]] = field(default_factory=list)  # each with its line
    means: list[t.Node] = field(default_factory=list)  # supposed of a response, beside the model's
    lost: set[Key] = field(default_factory=set)  # the names whose definitions could not be read
    missed: set[Key] = field(default_factory=set)  # those that an unread line may have defined
    doubted: set[Key] = field(default_factory=set)  # the names in lines that were not checked
    borne_out: set[Key] = field(default_factory=set)  # and those in right lines
    shown: list[tuple[t.Node, int]] = field(default_factory=list)  # their right sides, and lines
    missed_supposition: bool = False  # a line that the words suppose was not understood
    is_understood: bool = True  # every line so far has been judged
    has_met_sum: bool = False  # over the rows, on this line or before
    results: set[t.Node] = field(default_factory=set)  # the heads of right lines, as written
    guessed: dict[t.Node, frozenset[Key]] = field(default_factory=dict)  # in each definition
    has_scale: bool = False  # a right line has shown that of the loss
    splits: dict[Any, Any] = field(default_factory=dict)  # of the runs of letters in this claim
    rows: int = 0  # their number, if it has been stated
    steps: dict[t.Node, t.Node] = field(default_factory=dict)  # the next iterate of parameters
    is_of_one_example: bool = False
    is_centred: bool = False  # the words have supposed so
    is_off_diagonal: bool = False  # i ≠ j stands beside this line
    is_on_diagonal: bool = False  # i = j does

    @classmethod
    def of(cls, problem: Problem, rows: Rows | None, chains: Sequence[Chain]) -> Context:
        known = Quantities(problem)
        page, worlds = Page(chains, known), Worlds(known, rows, input_with_ones(known, chains))
        trials = known.trials
        if isinstance(trials, t.Name) and page.has_words and trials.text not in page.indexed:
            worlds.constant.add(trials)
        is_of_one = bool(known.layers) and not page.has_sums  # as backpropagation is mostly told
        is_of_one |= known.distribution is CATEGORICAL and page.has_words and not page.has_rows
        return cls(known, page, worlds, is_of_one_example=is_of_one)

    def ahead(self, slot: Slot) -> Chain | None:
        """The next line that may define a name."""
        later = (c for c in self.page.equations.get(slot, ()) if id(c) not in self.passed)
        return next(later, None)

    def forget(self, key: Key) -> None:
        self.defined = {slot: u for slot, u in self.defined.items() if slot[0] != key}

    def untried(self, *written: t.Node) -> set[Key]:
        """The names in these whose definitions no right line has used, or that are lost."""
        used = self.known.definitions.uses(*(use.tree for use in self.uses))
        defined = self.defined.items()
        idle = {key for (key, _), u in defined if used.isdisjoint(w.tree for w in (u, *u.others))}
        return (idle | self.lost) & self.page.keys(*written)

    def unknown(self, *trees: t.Node) -> list[t.Name]:
        """The names of which the notes have said nothing."""
        known = self.known
        own = {*known.own.values(), known.sigma, *self.declared}
        free = (name for name in known.definitions.leaves(*trees) if name not in own)
        return sorted((name for name in free if name.text not in "I1"), key=repr)
