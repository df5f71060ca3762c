"""Following a derivation from the top: which chains claim what, and whether each link holds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from symreg.checking.notes.links import ZERO, Judge, Link, has_derivative, verdict
from symreg.checking.notes.meaning import instances, interpret
from symreg.checking.notes.spelling import INDICES, readings, squeezed
from symreg.checking.notes.standards import misdefined
from symreg.checking.notes.syntax import Applied, Chain, Side, Unread
from symreg.checking.notes.vocabulary import Vocabulary, varies
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.core.errors import ModelError
from symreg.core.limits import check_size
from symreg.data import Rows
from symreg.document.blocks import Phrase

RATES = ("alpha", "eta", "gamma", "rho", "lr", "rate", "learningrate")


class Argument:
    def __init__(self, vocabulary: Vocabulary, rows: Rows | None) -> None:
        self.vocabulary, self.problem = vocabulary, vocabulary.problem
        self.judge = Judge(vocabulary, rows)
        self.defining: dict[int, t.Node] = {}  # the name that a side defines, by the side's id
        for definition in vocabulary.written.values():
            with suppress(ModelError):
                self.defining[id(definition.body)] = self.read(definition.name, {})
        self.misdefined: dict[t.Node | None, str] = misdefined(vocabulary, self.judge)

    def read(self, tree: t.Node, numbers: dict[str, int]) -> t.Node:
        meant = interpret(tree, self.vocabulary, numbers)
        check_size(meant)
        self.vocabulary.unfold(meant)
        return meant

    def follow(self, chain: Chain) -> Iterator[Finding]:
        trees = [side.tree for side in chain.sides if isinstance(side.tree, t.Node)]
        if any(isinstance(head, t.Name) and head.text in INDICES for head in trees[:1]):
            if not self.vocabulary.knows(trees[0]):  # type: ignore[arg-type]
                return  # i = 1, ..., n
        for numbers in instances(trees, self.vocabulary):
            sides = [self.meant(side, numbers) for side in chain.sides]
            for scalars in _by_entry(sides):
                yield from self.links(chain, scalars)

    def meant(self, side: Side, numbers: dict[str, int]) -> Side:
        if isinstance(side.tree, Unread):
            return side
        try:
            return replace(side, tree=self.read(side.tree, numbers))
        except ModelError as error:
            return replace(side, tree=Unread(str(error)))

    def links(self, chain: Chain, sides: list[Side]) -> Iterator[Finding]:
        """Each side is compared with the head, so that a line after a slip may be right again."""
        head: t.Node | None = None
        previous: t.Node | None = None
        zeroed = any(side.tree == ZERO for side in sides)
        rounded = any(side.sign == "≈" for side in sides)
        for k, side in enumerate(sides):
            tree, line = side.tree, side.line
            defined = [self.defining.get(id(written)) for written in chain.sides[:2]]
            if isinstance(tree, Unread):
                if not (k == 0 and defined[1:] != [None] and defined[1:]):
                    yield verdict("unread", line, why=str(tree))
            elif head is None:
                if k:
                    yield verdict("unchecked", line, "after_unread")
            elif k == 1 and (name := defined[0] or defined[1]) and name not in self.misdefined:
                yield self.definition(name, chain.sides[1 if defined[1] else 0], line)
            else:
                link = Link(head, previous or head, tree, line, side.sign, zeroed, rounded)
                yield from self.claim(self.customary(link, chain), chain, k)
            previous = None if isinstance(tree, Unread) else tree
            restarts = side.sign not in "=←≈" or tree == ZERO or head == ZERO
            if head is None or (restarts and previous) or self.is_update(head, previous):
                head = previous if head is None or restarts else self.descent(head, previous)

    def definition(self, name: t.Node, written: Side, line: int) -> Finding:
        vocabulary = self.vocabulary
        formals = [d.formals for d in vocabulary.written.values() if d.body is written]
        free = {formal.text for formal in formals[0]}
        for unknown in vocabulary.unknown(vocabulary.unfold(name)):
            if unknown.text not in free:
                return verdict("unread", line, "undefined", name=unknown)
        return (
            verdict("model", line, "loss")
            if name == self.judge.loss
            else verdict("defines", line, name=name)
        )

    def rate(self, tree: t.Node | None) -> t.Name | None:
        named = (n for n in t.names(tree or ZERO) if n not in self.vocabulary.own.values())
        return next((name for name in named if squeezed(name.text) in RATES), None)

    def is_update(self, left: t.Node, right: t.Node | None) -> bool:
        return left in self.problem.theta and bool(self.rate(right))

    def descent(self, parameter: t.Node, written: t.Node | None) -> t.Node:
        """θ - α·∂L/∂θ, with the writer's own letter for the rate."""
        rate = self.rate(written)
        assert rate
        assert isinstance(parameter, t.Name)
        return parameter - rate * t.Partial(self.judge.loss, (parameter,))

    def customary(self, link: Link, chain: Chain) -> Link:
        """An update rule is a claim about the gradient."""
        if self.is_update(link.left, link.right):
            step = self.descent(link.left, link.right)
            return replace(link, left=step, previous=step)
        return link

    def claim(self, link: Link, chain: Chain, k: int) -> Iterator[Finding]:
        vocabulary, problem = self.vocabulary, self.problem
        left, right = vocabulary.unfold(link.left), vocabulary.unfold(link.right)
        if self.is_condition(link, left, right, chain.inline):
            return
        if self.mixes_estimates(chain.sides[k]):
            yield verdict("unchecked", link.line, "mixed")
        elif left == problem.response and problem.prediction and not _mentions(right, left):
            as_model = replace(link, left=problem.prediction, previous=problem.prediction)
            found = self.judge(as_model, because="not_the_model")
            yield verdict("model", link.line) if found.kind in ("proved", "tested") else found
        else:
            yield self.judge(link, self.misdefined.get(self.defining.get(id(chain.sides[k])), ""))

    def is_condition(self, link: Link, left: t.Node, right: t.Node, inline: bool) -> bool:
        """Whether it is an assumption, such as λ > 0, or a case, such as "where y_i = 1"."""
        lone = [
            u
            for u, v in ((left, right), (right, left))
            if isinstance(u, t.Name | t.Count) and not t.names(v)
        ]
        moving = set(t.names(left, right)) & set(self.problem.theta)
        if link.sign in "<>≤≥≠":
            return bool(lone) or (
                inline
                and (varies(left) or varies(right) or bool(moving))
                and not has_derivative(left)
            )
        if lone and (lone[0] in self.problem.constants or self.vocabulary.unknown(lone[0])):
            return True
        if not inline or t.names(right) or has_derivative(left):
            return False
        return varies(left) or (left in self.problem.theta and right in (ZERO, t.node(1)))

    def mixes_estimates(self, side: Side) -> bool:
        """m and m̂ are read as one symbol, so a side that has both would be misread."""
        assert isinstance(side.tree, t.Node)
        found: dict[t.Node, set[str]] = {}
        applied = (part.name for part in t.walk(side.tree) if isinstance(part, Applied))
        for name in (*t.names(side.tree), *applied):
            for key, index in readings(name, {}):
                if parameter := self.vocabulary.of_model(key, index):
                    found.setdefault(parameter, set()).add(key.accent)
        return any(len(accents) > 1 for accents in found.values())


def _mentions(tree: t.Node, response: t.Node) -> bool:
    return not set(t.names(tree)).isdisjoint(t.names(response))


def _by_entry(sides: list[Side]) -> list[list[Side]]:
    """A chain of matrices, as a chain for each entry."""
    sizes = [len(side.tree.entries) for side in sides if isinstance(side.tree, t.Matrix)]

    def entry(side: Side, k: int) -> Side:
        if isinstance(side.tree, t.Matrix) and len(side.tree.entries) == sizes[0]:
            return replace(side, tree=side.tree.entries[k])
        if isinstance(side.tree, Unread) or (side.tree == ZERO and side.sign in "="):
            return side
        return replace(
            side, tree=Unread("of matrices, only small ones that are written out are read.")
        )

    return [[entry(side, k) for side in sides] for k in range(sizes[0])] if sizes else [sides]
