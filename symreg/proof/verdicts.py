"""From a claim to its verdict. Each kind of claim comes down to trees that must be zero."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial

from symreg.core import tree as t
from symreg.core.steps import (
    GIVEN,
    Claim,
    Consequence,
    Given,
    Identity,
    Recurrence,
    Scope,
    Sign,
    Step,
    Verdict,
)
from symreg.proof import signs, trials
from symreg.proof.entries import Entries
from symreg.proof.indices import Indexed
from symreg.proof.layers import wider_scopes
from symreg.proof.matrices import Matrices
from symreg.proof.meaning import SCALAR, ZERO, Malformed, Meaning, Unsettled, transpose
from symreg.proof.polynomials import NOT_NEGATIVE, POSITIVE
from symreg.proof.probes import probed
from symreg.proof.ring import BUDGET

_ENTRY = 25  # about the work, in terms, of bringing one entry to normal form


class FalseStep(Exception):
    """A derivation holds a step that is not true. That is a bug, and nothing is published."""


def prove(step: Step, scope: Scope) -> Step:
    """The step with its verdict, and those of its substeps, filled in."""
    verdict = judge(step.claim, scope)
    if verdict == "false" or (verdict == "given" and step.rule not in GIVEN):
        raise FalseStep(f"the step by the rule {step.rule!r} does not hold: {step.claim}")
    return replace(step, substeps=tuple(prove(s, scope) for s in step.substeps), verdict=verdict)


def judge(claim: Claim, scope: Scope) -> Verdict:
    if isinstance(claim, Given):
        return "given"
    try:
        return _weakest(_checker(scope).verdicts(claim))
    except Malformed:
        return "false"


def equal(left: t.Node, right: t.Node, scope: Scope) -> Verdict:
    return judge(Identity(t.Relation(left, right)), scope)


def holds(equation: t.Relation, scope: Scope) -> bool:
    return judge(Identity(equation), scope) != "false"


def excess(inequality: t.Relation) -> t.Node:
    """What a strict inequality says is positive."""
    if inequality.sign not in "<>":
        raise Malformed("it is no strict inequality")
    sides = inequality.left, inequality.right
    larger, smaller = sides if inequality.sign == ">" else sides[::-1]
    return larger if smaller == ZERO else larger - smaller


def require_stated(positive: Sequence[t.Node], conditions: Iterable[t.Relation]) -> None:
    """The inequalities that a sentence states must say that just these trees are positive."""
    stated = [excess(link) for condition in conditions for link in links(condition)]
    for tree in positive:
        same = (u for u in stated if set(t.names(u)) == set(t.names(tree)))
        if tree not in stated and not any(holds(t.Relation(u, tree), Scope()) for u in same):
            raise FalseStep(f"a condition is not stated: {tree}")
    if len(stated) != len(positive):
        raise FalseStep(f"more is stated than is assumed: {stated}")


def is_defined(tree: t.Node, scope: Scope) -> bool:
    """Whether a tree, just as it is written, has a real value anywhere."""
    return trials.vanishes(t.Add((tree, -tree)), Meaning(scope))


def _weakest(verdicts: Iterable[Verdict]) -> Verdict:
    found: Verdict = "proved"
    for verdict in verdicts:
        if verdict == "false":
            return verdict
        found = verdict if verdict == "tested" else found
    return found


def links(chain: t.Relation) -> list[t.Relation]:
    """a = b = c as a = b and b = c."""
    if not isinstance(chain.right, t.Relation):
        return [chain]
    return [replace(chain, right=chain.right.left), *links(chain.right)]


class Checker:
    """Judges the claims of one scope, and keeps the normal forms that they share."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.meaning = scope, Meaning(scope)
        self.algebra = Matrices(self.meaning)
        self.entries = Entries(self.meaning)

    @cached_property
    def indexed(self) -> Indexed:
        return Indexed(self.meaning)

    def verdicts(self, claim: Claim) -> Iterator[Verdict]:
        chain = links(claim.statement)
        match claim:
            case Consequence():
                yield self._consequence(chain.pop(0), claim)
            case Sign():
                yield self._sign(chain.pop(), claim)
            case Recurrence():
                yield self._recurrence(chain.pop(0).right, claim)
        for link in chain:
            if link.sign == "≈":
                yield "proved" if trials.agree(link.left, link.right, self.meaning) else "false"
            else:
                yield self._zero(self._gap(link))

    def _gap(self, equation: t.Relation) -> t.Node:
        if equation.sign != "=":
            raise Malformed("it is no equation")
        return self.meaning.difference(equation.left, equation.right)

    def _zero(self, tree: t.Node) -> Verdict:
        if self.meaning.has_matrix(tree):
            # A small budget first, so that the quick way is found before a slow one runs out.
            if self._cancels(tree, BUDGET // 100):
                return "proved"
            if found := probed(tree, self.meaning, self.scope):
                scalar, scope = found
                return Checker(scope)._zero(scalar)
            wider = wider_scopes(tree, self.meaning, self.scope)
            if any(Checker(scope)._cancels(tree) for scope in wider):
                return "proved"
        if self._cancels(tree):
            return "proved"
        return "tested" if trials.vanishes(tree, self.meaning) else "false"

    def _cancels(self, tree: t.Node, budget: int = BUDGET) -> bool:
        """As whole matrices, entry by entry, or by a typical entry."""
        ways = [self.algebra.is_zero]
        if self.meaning.has_matrix(tree) or self.meaning.has_index(tree):
            ways += [self._entries_cancel, self.indexed.is_zero]
            self.indexed.ring.budget = budget
        for way in ways:
            self.algebra.ring.budget = budget
            with suppress(Unsettled):
                if way(tree):
                    return True
        return False

    def _entries_cancel(self, tree: t.Node) -> bool:
        grid = self.entries.of(tree)
        self.algebra.ring.spend(len(grid) * len(grid[0]) * _ENTRY)
        return all(self.algebra.is_zero(entry) for row in grid for entry in row)

    def _consequence(self, equation: t.Relation, claim: Consequence) -> Verdict:
        multipliers = [self.meaning.on_data(multiplier) for multiplier, _ in claim.premises]
        premises = [self._gap(links(premise)[0]) for _, premise in claim.premises]
        gap = self._gap(equation)
        for known in claim.equals:
            if known.sign != "=":
                raise Malformed("it is no equation")
            put = partial(self.meaning.put, old=known.left, new=links(known)[0].right)
            gap, premises, multipliers = put(gap), [*map(put, premises)], [*map(put, multipliers)]
        terms = tuple(map(t.Mul, zip(multipliers, premises, strict=True)))
        after = [self.meaning.on_data(claim.after)] if claim.after else []
        result = t.mul(t.Add(terms), *after) if terms else ZERO
        result = transpose(result) if claim.transposed else result
        verdict = self._zero(self.meaning.difference(gap, result))
        self.algebra.ring.budget = BUDGET
        divided = [gap, *multipliers, *after]
        safe = signs.divides_safely(divided, premises, claim.nonzero, self.algebra)
        return verdict if safe else "false"

    def _sign(self, inequality: t.Relation, claim: Sign) -> Verdict:
        if inequality.sign not in "≥>≤<" or self.meaning.shape(claim.squares) != SCALAR:
            raise Malformed("it is no inequality of scalars")
        sides = (inequality.left, inequality.right)
        excess = self.meaning.difference(*(sides if inequality.sign in "≥>" else sides[::-1]))
        self.algebra.ring.budget = BUDGET
        shown = signs.sign(self.meaning.on_data(claim.squares), self.algebra, claim.nonzero)
        if shown < (POSITIVE if inequality.sign in "<>" else NOT_NEGATIVE):
            return "false"
        return self._zero(self.meaning.difference(excess, claim.squares))

    def _recurrence(self, closed: t.Node, claim: Recurrence) -> Verdict:
        """Induction, in which Bᵏ is any P and Bᵏ⁺¹ is B·P. Failing that, the first few steps."""

        meaning, index = self.meaning, claim.index
        if any(index in meaning.uses(name) - {name} for name in t.names(closed, claim.update)):
            raise Malformed("the index is hidden in a definition")

        def gap(now: t.Node, then: t.Node) -> t.Node:
            return meaning.difference(then, t.substitute(claim.update, {claim.current: now}))

        def at(tree: t.Node, k: int) -> t.Node:
            return t.substitute(tree, {index: t.node(k)})

        base = self._zero(meaning.difference(at(closed, 0), claim.start))
        now: dict[t.Node, t.Node] = {}
        then: dict[t.Node, t.Node] = {index: index + 1}
        for p in t.walk(closed):
            if isinstance(p, t.Pow) and p.exponent == index and index not in t.names(p.base):
                shape = meaning.shape(p)
                now[p] = t.Name("`power`", sub=(p,), shape=None if shape == SCALAR else shape)
                then[p] = t.Mul((p.base, now[p]))
        if self._cancels(gap(t.substitute(closed, now), t.substitute(closed, then))):
            return base
        steps = (at(gap(closed, at(closed, k + 1)), k) for k in range(4))
        tested = all(trials.vanishes(step, meaning) for step in steps)
        return _weakest([base, "tested" if tested else "false"])


@lru_cache(maxsize=2)
def _checker(scope: Scope) -> Checker:
    return Checker(scope)
