"""Lines that hold at the minimum: when the notes are there, and when such a line is a step.

At the minimum the gradient equals any multiple of itself, so truth alone proves little there.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from symreg.checking.notes.judging.repairs import flipped, is_near_miss
from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import TIED, holds, ratio, vanishes
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.conventions import LABELS, VECTORS
from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.reading.syntax import Applied, Evaluated, ungrouped, written_names
from symreg.checking.notes.worlds.drawing import Case, Equation
from symreg.checking.notes.worlds.nodes import ZERO, At
from symreg.checking.notes.worlds.values import Misfit, Undecided
from symreg.core import tree as t
from symreg.core.arrays.normal import covariance_of

MOST_EQUATIONS = 5  # of the gradient, for each of which a line is tried alone


class Minimum:
    def __init__(self, context: Context) -> None:
        self.context, self.known = context, context.known
        self.zeroed: set[int] = set()  # the derivatives that have been set to zero
        self.is_solving = False  # some line has held only at the minimum
        theta, covariance = self.known.theta, covariance_of(self.known.problem)
        is_few = 1 < len(theta) <= MOST_EQUATIONS
        # The derivatives that can be set to zero alone. A search does not find a covariance.
        self.solvable = [k for k, name in enumerate(theta) if is_few and name != covariance]
        self.slopes = [t.Partial(self.known.loss, (name,)) for name in self.known.theta]

    def may_be_meant(self, statement: Statement, link: Link) -> bool:
        """Whether parameters with no hats may be the estimates."""
        known, definitions, reading = self.known, self.known.definitions, statement.reading
        leaves = definitions.leaves(statement.left, statement.right)
        scales = {name for name in leaves if name.text == "σ" or name in self.context.declared}
        if "moment" in reading.notes or not (scales or leaves & set(known.theta)):
            return False
        names = written_names(link.left, link.right)
        if any(
            name.text in link.hatted and not name.accent
            for name in names
            if name not in _variables(link)
        ):
            return False
        if _lists_parameters(statement, link) and not link.is_zeroed:
            return False
        if self.is_solving or ZERO in (statement.left, statement.right) or link.sign != "=":
            return True
        if known.layers:  # a network's minimum is not solved for
            return False
        if link.has_numbers and self.context.worlds.rows:
            return True
        if definitions.holds(t.Partial, statement.left, statement.right):
            is_at_best = isinstance(link.left, Evaluated) and definitions.estimates(statement.left)
            return link.is_zeroed and (is_at_best or isinstance(statement.right, t.Partial))
        is_loss = known.problem.columns and ratio(self.context, statement.left, known.loss)
        return not is_loss or "fit" in reading.notes

    def normal_equation(self, statement: Statement) -> int | None:
        """The derivative of which it is a multiple set to zero. All of them have the number -1."""
        if not self.known.definitions.leaves(statement.gap).isdisjoint(self.known.theta):
            return None
        whole = t.Partial(self.known.loss, (t.Matrix(statement.reading.order(), 1),))  # type: ignore[arg-type]
        slopes = [
            *enumerate(self.slopes[:MOST_EQUATIONS]),
            *[(-1, whole)] * statement.reading.may_hold_arrays,
        ]
        return next((k for k, slope in slopes if ratio(self.context, statement.gap, slope)), None)

    def under(self, *numbers: int) -> Case:
        """Worlds in which only these derivatives are zero."""
        theta = self.known.theta
        return Case(tuple(Equation(self.slopes[k], (theta[k],)) for k in numbers), tied=True)

    @cached_property
    def halfway(self) -> list[Case]:
        """Worlds in which some of the facts about the minimum hold, but not all."""
        return [TIED, *map(self.under, self.solvable)]

    def holds(self, left: t.Node, right: t.Node, case: Case, sign: str = "=") -> bool | None:
        """At the minimum. If none is found, one derivative set to zero may be enough."""
        context, doubt = self.context, None
        try:
            if (found := holds(context, left, right, case, sign)) is not None:
                return found
        except Undecided as error:
            if str(error) != "no_minimum":
                raise
            doubt = error
        if self.known.definitions.leaves(left, right).isdisjoint(self.known.theta) and any(
            holds(context, left, right, u, sign) for u in self.halfway
        ):
            return True
        if sign == "=" and self.solves(t.Add((left, -right))):
            return True
        if doubt:
            raise doubt
        return None

    def solves(self, gap: t.Node) -> bool:
        """Whether an equation, solved for one estimate, makes the derivative by it zero."""
        definitions, estimates = self.known.definitions, self.known.estimates()
        return definitions.leaves(gap).isdisjoint(self.known.theta) and any(
            vanishes(self.context, slope, Case((Equation(gap, (name,)),), tied=True))
            for name, slope in zip(self.known.theta, self.slopes, strict=True)
            if estimates[name] in definitions.uses(gap)
        )

    def vanishes(self, term: t.Node) -> bool:
        """With no minimum to try, only a multiple of a derivative is known to do so."""
        try:
            return bool(self.holds(term, ZERO, Case()))
        except Undecided as error:
            if str(error) != "no_minimum":
                raise
            return self.is_slope(term)

    def is_slope(self, term: t.Node) -> bool:
        return any(ratio(self.context, term, slope) for slope in self.slopes)

    def idle_terms(self, statement: Statement) -> Iterator[t.Node]:
        """Those of the right side, and that side whole, that vanish only at the minimum."""
        right = statement.right
        body = right.body if statement.is_moved and isinstance(right, At) else right
        for term in t.unique([body, *t.terms_of(body)]):
            term = replace(right, body=term) if body is not right else term  # type: ignore[call-arg]
            context, is_fitted = self.context, self.known.definitions.estimates(term)
            if is_fitted and not vanishes(context, term, TIED) and self.vanishes(term):
                yield term

    def is_idle(self, statement: Statement, link: Link) -> bool:
        """Whether a true equation would be as true with any other factor on one of its terms."""
        context, left, right = self.context, statement.left, statement.right
        if link.sign != "=" or ZERO in (left, right) or "moment" in statement.reading.notes:
            return False
        if not self.known.definitions.estimates(right) or holds(context, left, right, TIED):
            return False
        has_derivative = [self.known.definitions.holds(t.Partial, side) for side in (left, right)]
        if link.is_zeroed and has_derivative[0] == has_derivative[1] and _ends_in_zero(link):
            return False  # ∂L/∂m = ∂L/∂b = 0, or a common factor dropped
        idle = list(self.idle_terms(statement))
        for case in self.halfway if idle else ():
            for before in t.unique([statement.previous, left]):
                if holds(context, before, right, case) and not any(
                    vanishes(context, u, case) for u in idle
                ):
                    return False
        return bool(idle) or self.has_stray_sign(statement, link)

    def has_stray_sign(self, statement: Statement, link: Link) -> bool:
        """Whether a step would be an identity with one other sign, which the minimum hides."""
        is_step = link.is_after_right or self.known.definitions.holds(t.Partial, statement.left)
        is_step |= _lists_parameters(statement, link)
        step = replace(statement, left=statement.previous, case=TIED)
        if not is_step or holds(self.context, step.left, step.right, TIED):
            return False
        return is_near_miss(self.context, [step], "=", flipped)

    def miscopied(self, statement: Statement, link: Link) -> Statement | None:
        """The same step away from the minimum, if all that it lacks is a constant factor."""
        context = self.context
        if self.known.definitions.holds(t.Partial, statement.left):
            return replace(statement, case=TIED)
        with suppress(Misfit, Undecided):
            for term in self.idle_terms(statement):
                for case in self.halfway:
                    for before in t.unique([statement.previous, statement.left]):
                        if ratio(context, t.Add((before, -statement.right)), term, case):
                            return replace(statement, left=before, case=case)
            if not any(self.idle_terms(statement)):  # and so it has a stray sign
                return replace(statement, left=statement.previous, case=TIED)
        return None

    def follows(self, statement: Statement, link: Link) -> bool:
        """False for a line that rests on a derivative which the notes have not set to zero."""
        context, count = self.context, len(self.slopes)
        if link.sign != "=" or "moment" in statement.reading.notes:
            return True
        self.is_solving |= statement.is_moved
        if holds(context, statement.left, statement.right, TIED):
            return True
        if (number := self.normal_equation(statement)) is not None:
            self.is_solving = True
            self.zeroed |= set(range(count)) if number < 0 else {number}
            return True
        is_solved = isinstance(statement.left, At) and is_parameter(
            statement.reading, statement.left.body
        )
        sides = (statement.left, statement.right)
        if not statement.is_moved or not self.zeroed or is_solved or ZERO not in sides:
            return True
        others = (k for k in self.solvable if k not in self.zeroed)
        needed = {k for k in others if holds(context, *sides, self.under(k))}
        if self.known.definitions.holds(t.Partial, *sides):  # by σ², say, and not by σ
            self.zeroed |= needed
        return needed <= self.zeroed


def _lists_parameters(statement: Statement, link: Link) -> bool:
    """Whether its head is a function of the parameters, as L(m, b) and p(y | θ) are."""
    head, known = ungrouped(link.left), statement.reading.known
    if not isinstance(head, Applied) or head.name.text in (*known.words, "I", "Ical"):
        return False
    if head.name.text.lower() in LABELS:
        return False
    args = (ungrouped(arg.base if isinstance(arg, t.Pow) else arg) for arg in head.args)
    listed = (canonical(u.text) for u in args if isinstance(u, t.Name) and not u.accent)
    return any(known.own.get(text) in known.theta or text in VECTORS for text in listed)


def _variables(link: Link) -> list[t.Name]:
    parts = t.walk(t.Add((link.left, link.right)))
    return [name for u in parts if isinstance(u, t.Partial) for name in written_names(*u.wrt)]


def _ends_in_zero(link: Link) -> bool:
    """Whether the zero stands beside this link, or before it: 0 = A = B, or A = B = 0."""
    return (
        link.chain.trees[0] == ZERO
        or not isinstance(link.left, t.Partial)
        or isinstance(link.right, t.Partial)
    )
