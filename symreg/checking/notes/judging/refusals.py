"""The verdict on a link that no reading makes true: wrong, unless there is any doubt."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from symreg.checking.notes.judging import explanations
from symreg.checking.notes.judging.doubts import PREMISES, Doubts
from symreg.checking.notes.judging.minimum import Minimum
from symreg.checking.notes.judging.mistakes import Mistakes
from symreg.checking.notes.judging.repairs import is_near_miss, miscounted
from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import (
    FEW,
)
from symreg.checking.notes.judging.verdicts import unchecked, undefined, wrong
from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.reading.syntax import (
    written_names,
)
from symreg.checking.notes.worlds.drawing import ANY, Case
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import say


@dataclass
class Outcome:
    """What all the readings of a link come to."""

    true: Statement | None = None
    case: Case = ANY  # in which it is true
    false: list[Statement] = field(default_factory=list)
    idle: Statement | None = None  # true only since some of its terms vanish at the minimum
    doubts: list[Finding] = field(default_factory=list)
    misfit: bool = False
    misshapen: list[Statement] = field(default_factory=list)  # those misfits that could be read
    is_unsure: bool = False  # of the shapes, since a name that misfits has no meaning


class Refusals:
    def __init__(self, doubts: Doubts, minimum: Minimum, mistakes: Mistakes) -> None:
        self.context, self.known = doubts.context, doubts.known
        self.doubts, self.minimum, self.mistakes = doubts, minimum, mistakes

    def refused(self, link: Link, outcome: Outcome) -> Finding:
        context, line = self.context, link.line
        outcome = self.as_guessed(link, outcome)
        is_slip = link.is_long and any(context.unknown(u.gap) for u in outcome.false)
        if is_slip and is_near_miss(context, outcome.false, "=", miscounted):  # of an identity
            statement = explanations.likeliest(outcome.false, link)
            return wrong(line, *explanations.why(context, statement, link))
        for statement in outcome.false:
            if unknown := self.unexplained(statement, link):
                self.mistakes.record([statement] * (link.sign == "="), line)
                return undefined(line, unknown)
        self.minimum.is_solving |= unchecked(line, "undecided") in outcome.doubts
        if outcome.idle:
            if example := self.minimum.miscopied(outcome.idle, link):
                self.mistakes.record([outcome.idle], line)
                return wrong(
                    line, say("check.line.no_step"), *explanations.unequal(context, example, link)
                )
            return unchecked(line, "idle")
        if not outcome.false:
            return self.misshapen(link, outcome)
        is_open = not all(map(self.is_slight, outcome.doubts))
        is_open = is_open and not self.is_plain_slip(link, outcome)
        if is_open:
            return min(outcome.doubts, key=self.is_slight)
        statement = explanations.likeliest(outcome.false, link)
        doubt = self.doubts.of(link, outcome.false)
        if doubt in ("", *PREMISES):
            self.mistakes.record([statement], line)
        if doubt:
            if statement.states and statement.left not in self.mistakes.believed:
                context.missed |= statement.reading.keys
            elif link.defines and (head := head_of(link.left)):  # it may have another meaning
                context.missed.add(context.page.slot(head.name)[0])
            found = unchecked(line, doubt)
            shown = explanations.unequal(context, statement, link) if doubt == "unexplained" else []
            return replace(found, sentences=(*found.sentences, *shown))
        return wrong(line, *explanations.why(context, statement, link))

    def unexplained(self, statement: Statement, link: Link) -> list[t.Name]:
        """Its unknown names, but for those that may be anything: the z of σ(z), and a rate."""
        unknown = self.context.unknown(statement.gap)
        rates = ("η", "lr") * (link.previous is not link.left)
        return [name for name in unknown if name.text not in (*link.variables, *rates)]

    def misshapen(self, link: Link, outcome: Outcome) -> Finding:
        """The verdict on a link that has a value under no reading."""
        context, line = self.context, link.line
        evidence = self.doubts.evidence
        sure = [u for u in outcome.misshapen if not u.reading.guesses - context.confirmed]
        is_repaired = (outcome.misfit and evidence.may_be_misshapen(link)) and (
            is_near_miss(context, sure[:FEW], link.sign) or evidence.lacks_transposition(link)
        )
        is_firm = context.is_understood and not context.page.has_words
        is_firm &= outcome.misfit and not (outcome.doubts or outcome.is_unsure)
        is_of_arrays = self.known.problem.has_arrays or link.is_after_right
        if is_repaired or (is_firm and is_of_arrays) or (sure and evidence.is_familiar(link)):
            return wrong(line, say("check.line.shapes"))
        return outcome.doubts[0] if outcome.doubts else unchecked(line, "shapes_unsure")

    def as_guessed(self, link: Link, outcome: Outcome) -> Outcome:
        """Without the readings that leave a name open, if its usual meaning is one slip from true.

        Beside a bare number that shows nothing: Σ c_i may be 0 or 1.
        """
        context = self.context
        closed = [u for u in outcome.false if not context.unknown(u.gap)]
        vague = unchecked(link.line, "dependence")
        if not (
            any(u.reading.guesses for u in closed) or vague in outcome.doubts
        ) or not written_names(link.right):
            return outcome
        if not is_near_miss(context, closed, link.sign):
            return outcome
        return replace(outcome, false=closed, doubts=[u for u in outcome.doubts if u != vague])

    def is_plain_slip(self, link: Link, outcome: Outcome) -> bool:
        """Whether one slip explains it, though some readings of it could not be worked out."""
        if outcome.misfit and self.doubts.evidence.lacks_transposition(link):
            return True
        identities = [u for u in outcome.false if not self.known.definitions.estimates(u.gap)]
        is_rewriting = not (link.is_zeroed or self.minimum.is_solving) or link.is_after_right
        change = None if link.is_long else miscounted
        is_telling = link.is_long or link.is_after_right
        return (
            is_rewriting
            and is_telling
            and is_near_miss(self.context, identities, link.sign, change)
        )

    def is_slight(self, doubt: Finding) -> bool:
        """A reading that makes no sense counts for nothing, beside one that does."""
        return doubt.kind == "unread" or doubt == unchecked(doubt.line or 0, "range")
