"""The verdict on one link of a chain: two sides and the sign between them.

An equation is right if it is an identity, or holds wherever the gradient is zero. A wrong one is
assumed from then on, beside the truth, so that what follows from it is not reported again.
"""

from __future__ import annotations

import operator
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from symreg.checking.notes.judging.explanations import why_unequal, why_unimplied
from symreg.checking.notes.judging.hypotheses import Hypotheses
from symreg.checking.notes.judging.numbers import NumericJudge, has_data_values
from symreg.checking.notes.naming.conventions import LOSS
from symreg.checking.notes.naming.vocabulary import Vocabulary
from symreg.checking.points import close, compare, generated, is_multiple
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.data import Rows
from symreg.document.blocks import Inline, Phrase, say

ZERO = t.node(0)
_ORDERS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge, "≠": operator.ne}


@dataclass(frozen=True)
class Link:
    left: t.Node  # the head of the chain
    previous: t.Node  # the side just before, which may be wrong
    right: t.Node
    line: int
    sign: str = "="
    zeroed: bool = False  # somewhere, the chain is set to zero
    rounded: bool = False  # somewhere, it has ≈


def verdict(kind: str, line: int, key: str = "", /, **slots: Inline) -> Finding:
    said = say(f"check.line.{key or kind}", **slots)
    return Finding(kind not in ("wrong", "unread", "unchecked"), kind, (said,), line)


def wrong(line: int, *reasons: Phrase) -> Finding:
    return Finding(False, "wrong", (say("check.line.wrong"), *reasons), line)


def has_derivative(tree: t.Node) -> bool:
    return any(isinstance(part, t.Partial) for part in t.walk(tree))


class Judge:
    """Judges links in order, and remembers the mistakes so far."""

    def __init__(self, vocabulary: Vocabulary, rows: Rows | None) -> None:
        self.vocabulary, self.problem = vocabulary, vocabulary.problem
        self.loss: t.Node = LOSS  # under the writer's name for it
        self.assumptions: dict[t.Node, t.Node] = {}
        self.last_mistake = 0  # its line, or 0
        self.solving = False  # some line has used that the gradient is zero
        self.hypotheses = Hypotheses(self.problem)
        self.numbers = NumericJudge(self.hypotheses, rows)

    def assume(self, left: t.Node, right: t.Node, line: int) -> None:
        if t.names(left) and left not in self.problem.theta:
            self.assumptions[left] = right
        self.last_mistake = line

    def __call__(self, link: Link, because: str = "", free: Collection[t.Name] = ()) -> Finding:
        """`because` says why a link that must be an identity is wrong, if it is.

        Of names that nothing defines, it may hold only those that are `free`.
        """
        unfold = self.vocabulary.unfold
        left, right = unfold(link.left), unfold(link.right)
        if link.sign in (*_ORDERS, "∝"):
            return self.other_relation(link, left, right)
        if (proof := compare(left, right, self.problem)) != "false":
            return verdict(proof, link.line)
        if unknown := [name for name in self.vocabulary.unknown(left - right) if name not in free]:
            return verdict("unread", link.line, "undefined", name=unknown[0])
        if because:
            self.record(link, exact=True)
            return wrong(link.line, *why_unequal(left, right, self.problem, because))
        return self.consequence(link, left, right)

    def consequence(self, link: Link, left: t.Node, right: t.Node) -> Finding:
        """The verdict on an equation that is no identity."""
        exact = self.needs_identity(link, left, right)
        holds = False if exact else self.hypotheses.is_stationary(left, right)
        if holds:
            self.solving = True
            return verdict("stationary", link.line)
        if self.is_carried(link, exact):
            self.assume(link.left, link.right, self.last_mistake)
            return verdict("carried", link.line, line=str(self.last_mistake))
        numeric = self.problem.columns and has_data_values(link.left, link.right)
        found = self.numbers.judge(left, right, exact, link.rounded) if numeric else None
        if isinstance(found, str):
            return verdict("unchecked" if found == "needs_data" else found, link.line, found)
        if holds is None:
            return verdict("unchecked", link.line, "undecided")
        self.record(link, exact)
        if found:
            return wrong(link.line, found)
        solves = not exact and not set(self.problem.theta).isdisjoint(t.names(left, right))
        if solves and (link.zeroed or not self.is_rewriting(left, right)):
            return wrong(link.line, *why_unimplied(left, right, self.hypotheses))
        return wrong(link.line, *why_unequal(left, right, self.problem))

    def needs_identity(self, link: Link, left: t.Node, right: t.Node) -> bool:
        """At the minimum a gradient equals any multiple of itself, which proves nothing."""
        if ZERO in (link.left, link.right):
            return False
        if link.zeroed and isinstance(link.left, t.Partial) and isinstance(link.right, t.Partial):
            return False  # ∂L/∂m = ∂L/∂b = 0
        if has_derivative(link.left) or has_derivative(link.right):
            return True
        if link.previous != link.left and not (link.zeroed or self.solving):
            return True
        vanish = (self.hypotheses.is_stationary(side, ZERO) for side in (left, right))
        return not link.zeroed and bool(self.problem.columns) and all(vanish)

    def is_rewriting(self, left: t.Node, right: t.Node) -> bool:
        """Whether it reads as one expression rewritten, and not as an equation to solve."""
        return all(
            (name in t.names(left)) == (name in t.names(right)) for name in self.problem.theta
        )

    def is_carried(self, link: Link, exact: bool) -> bool:
        if not self.last_mistake:
            return False
        unfold, assumptions = self.vocabulary.unfold, self.assumptions
        lefts = (link.left, link.previous)
        pairs = [
            (unfold(u, held), unfold(link.right, held)) for u in lefts for held in ({}, assumptions)
        ]
        if any(compare(u, v, self.problem) != "false" for u, v in t.unique(pairs)[1:]):
            return True
        return not exact and any(
            self.hypotheses.follows_from_mistakes(*pair) for pair in t.unique(pairs)
        )

    def record(self, link: Link, exact: bool) -> None:
        unfold = self.vocabulary.unfold
        if not exact:
            self.hypotheses.suppose(unfold(link.left) - unfold(link.right))
        self.assume(link.left, link.right, link.line)
        self.suppose_gradient()

    def suppose_gradient(self) -> None:
        """Add the writer's own gradient, mistakes included, set to zero, as a hypothesis."""
        differentiated = (part.body for part in self.assumptions if isinstance(part, t.Partial))
        for loss in t.unique([self.loss, *differentiated]):
            slopes = [t.Partial(loss, (name,)) for name in self.problem.theta]
            assumed = [self.vocabulary.unfold(slope, self.assumptions) for slope in slopes]
            if assumed != list(map(self.vocabulary.unfold, slopes)):
                self.hypotheses.add(assumed)

    def other_relation(self, link: Link, left: t.Node, right: t.Node) -> Finding:
        """An inequality, or a proportion."""
        if unknown := self.vocabulary.unknown(left - right):
            return verdict("unread", link.line, "undefined", name=unknown[0])
        if link.sign == "∝":
            holds = any(is_multiple(left, side, self.problem) for side in (right, -right))
            return verdict("tested" if holds else "wrong", link.line)
        rows = len(self.problem.theta) + 2
        points = list(islice(generated(self.problem, left, right, rows=rows), 30))
        if not points:
            return verdict("unchecked", link.line, "undecided")
        # Where the sides are too close to tell apart, they count as equal.
        gaps = [a - b for a, b in ((p(left), p(right)) for p in points) if not close(a, b)]
        if all(_ORDERS[link.sign](gap, 0) for gap in gaps or [0]):
            return verdict("tested", link.line)
        if self.last_mistake and self.vocabulary.unfold(link.left, self.assumptions) != left:
            return verdict("carried", link.line, line=str(self.last_mistake))
        return wrong(link.line, say("check.line.not_always"))
