"""The verdict on one sign of a derivation.

An equation is right if it is an identity, or holds wherever the gradient is zero. A wrong one is
believed from then on, beside the truth, so that what follows from it is not reported again.
"""

from __future__ import annotations

import operator
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice

from symreg.checking.formulas import gradient_target
from symreg.checking.mistakes import Target, diagnose, flipped_sign, is_short
from symreg.checking.notes.numbers import Numbers, has_figures
from symreg.checking.notes.solutions import Worlds
from symreg.checking.notes.vocabulary import LOSS, Vocabulary, varies
from symreg.checking.points import (
    close,
    compare,
    counterexample,
    described,
    generated,
    shown,
    small_points,
)
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.core.symbolic import from_sympy, to_sympy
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


def has_derivative(tree: t.Node) -> bool:
    return any(isinstance(part, t.Partial) for part in t.walk(tree))


class Judge:
    def __init__(self, vocabulary: Vocabulary, rows: Rows | None) -> None:
        self.vocabulary, self.problem = vocabulary, vocabulary.problem
        self.loss: t.Node = LOSS  # under the writer's name for it
        self.beliefs: dict[t.Node, t.Node] = {}
        self.slip = 0  # the line of the latest
        self.solving = False  # some line has used that the gradient is zero
        self.worlds = Worlds(self.problem)
        self.numbers = Numbers(self.worlds, rows)

    def believe(self, left: t.Node, right: t.Node, line: int) -> None:
        if t.names(left) and left not in self.problem.theta:
            self.beliefs[left] = right
        self.slip = line

    def __call__(self, link: Link, because: str = "", free: Collection[t.Name] = ()) -> Finding:
        """`because` says why a link that must be an identity is wrong, if it is.

        Of names that nothing defines, it may hold only those that are `free`.
        """
        unfold = self.vocabulary.unfold
        left, right = unfold(link.left), unfold(link.right)
        if link.sign in _ORDERS:
            return self.inequality(link, left, right)
        if (proof := compare(left, right, self.problem)) != "false":
            return verdict(proof, link.line)
        if unknown := [name for name in self.vocabulary.unknown(left - right) if name not in free]:
            return verdict("unread", link.line, "undefined", name=unknown[0])
        exact = bool(because) or self.needs_identity(link, left, right)
        holds = False if exact else self.worlds.is_stationary(left, right)
        if holds:
            self.solving = True
            return verdict("stationary", link.line)
        if not because and self.is_carried(link, exact):
            self.believe(link.left, link.right, self.slip)
            return verdict("carried", link.line, line=str(self.slip))
        on_data = None
        if not because and self.problem.columns and has_figures(link.left, link.right):
            on_data = self.numbers.judge(left, right, exact, rounded=link.rounded, named=link.left)
        if isinstance(on_data, str):
            return verdict("unchecked" if on_data == "needs_data" else on_data, link.line, on_data)
        if holds is None:
            return verdict("unchecked", link.line, "undecided")
        if on_data:
            reasons = [say("check.line.on_data", left=shown(on_data[0]), right=shown(on_data[1]))]
        else:
            reasons = self.reasons(link, left, right, exact, because)
        self.record(link, exact)
        return Finding(False, "wrong", (say("check.line.wrong"), *reasons), link.line)

    def needs_identity(self, link: Link, left: t.Node, right: t.Node) -> bool:
        """At the minimum a gradient equals any multiple of itself, which proves nothing."""
        if ZERO in (link.left, link.right):
            return False
        if has_derivative(link.left) or has_derivative(link.right):
            return True
        if link.previous != link.left and not (link.zeroed or self.solving):
            return True
        vanish = (self.worlds.is_stationary(side, ZERO) for side in (left, right))
        return not link.zeroed and bool(self.problem.columns) and all(vanish)

    def is_carried(self, link: Link, exact: bool) -> bool:
        if not self.slip:
            return False
        unfold, beliefs = self.vocabulary.unfold, self.beliefs
        pairs = [(unfold(link.previous), unfold(link.right))]
        pairs += [
            (unfold(u, beliefs), unfold(link.right, beliefs)) for u in (link.left, link.previous)
        ]
        pairs = list(t.unique(pairs))
        if any(compare(*pair, self.problem) != "false" for pair in pairs):
            return True
        pairs.append((unfold(link.left), unfold(link.right)))
        return not exact and any(self.worlds.follows_from_slips(*pair) for pair in t.unique(pairs))

    def record(self, link: Link, exact: bool) -> None:
        unfold = self.vocabulary.unfold
        if not exact:
            self.worlds.suppose(unfold(link.left) - unfold(link.right))
        self.believe(link.left, link.right, link.line)
        self.suppose_gradient()

    def suppose_gradient(self) -> None:
        """The writer's own gradient, slips and all, is what they go on to set to zero."""
        differentiated = (part.body for part in self.beliefs if isinstance(part, t.Partial))
        for loss in t.unique([self.loss, *differentiated]):
            slopes = [t.Partial(loss, (name,)) for name in self.problem.theta]
            believed = [self.vocabulary.unfold(slope, self.beliefs) for slope in slopes]
            if believed != list(map(self.vocabulary.unfold, slopes)):
                self.worlds.add(believed)

    def inequality(self, link: Link, left: t.Node, right: t.Node) -> Finding:
        if unknown := self.vocabulary.unknown(left - right):
            return verdict("unread", link.line, "undefined", name=unknown[0])
        points = list(
            islice(generated(self.problem, left, right, rows=len(self.problem.theta) + 2), 30)
        )
        if not points:
            return verdict("unchecked", link.line, "undecided")
        values = ((point(left), point(right)) for point in points)
        if all(_ORDERS[link.sign](a, a if close(a, b) else b) for a, b in values):
            return verdict("tested", link.line)
        if self.slip and self.vocabulary.unfold(link.left, self.beliefs) != left:
            return verdict("carried", link.line, line=str(self.slip))
        return Finding(
            False, "wrong", (say("check.line.wrong"), say("check.line.not_always")), link.line
        )

    def reasons(
        self, link: Link, left: t.Node, right: t.Node, exact: bool, because: str
    ) -> list[Phrase]:
        problem = self.problem
        solving = not exact and bool(set(t.names(left - right)) & set(problem.theta))
        solving = (
            solving and (link.previous == link.left or link.zeroed) and bool(self.worlds.stationary)
        )
        target = self.target(left)
        points = list(islice(generated(problem, left, right), 4))
        mistakes = diagnose(target, points, [point(right) for point in points])
        mistakes = mistakes or flipped_sign(right, left, points)
        if varies(right) and not varies(left):
            mistakes = [say("check.mistake.unsummed")]
        if solving and not mistakes:
            return self.unimplied(left, right)
        said = [say(f"check.line.{because or 'unequal'}")] * bool(
            because or not mistakes
        ) + mistakes
        if (because or has_derivative(link.left)) and is_short(target.truth, 150):
            said.append(say("check.should_be", formula=target.truth))
        names = t.names(left, right)
        examples = chain(small_points(problem, left), points)
        return said + (counterexample(left, lambda p: p(right), examples, names) if names else [])

    def target(self, tree: t.Node) -> Target:
        """With each derivative taken: the loss's own in the form that symreg derives."""
        if not isinstance(tree, t.Partial):
            return Target(t.map_children(tree, lambda child: self.target(child).truth))
        if tree.wrt[0] in self.problem.theta:
            known = gradient_target(self.problem, self.problem.theta.index(tree.wrt[0]))
            if compare(tree, known.truth, self.problem) != "false":
                return known
        derivative = t.Partial(self.target(tree.body).truth, tree.wrt)
        return Target(from_sympy(to_sympy(derivative)), derivative)

    def unimplied(self, left: t.Node, right: t.Node) -> list[Phrase]:
        points = self.worlds.stationary
        mistakes = diagnose(Target(left), points, [point(right) for point in points])
        said = [say("check.line.not_implied"), *(flipped_sign(right, left, points) or mistakes)]
        for point in self.worlds.small_minima():
            if not close(a := point(left), b := point(right), 1e-3):
                where = described(point, t.names(self.problem.written_out))
                return [
                    *said,
                    say("check.line.at_minimum", point=where, left=shown(a), right=shown(b)),
                ]
        return said
