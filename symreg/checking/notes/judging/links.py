"""The verdict on one link of a chain: two sides and the sign between them.

It is right if some reading makes it true, and wrong if every reading makes it false and none holds
a name that the notes leave unexplained. All else is not checked.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

from symreg.checking.notes.judging.constraints import Constraints
from symreg.checking.notes.judging.doubts import Doubts
from symreg.checking.notes.judging.minimum import Minimum
from symreg.checking.notes.judging.mistakes import Mistakes
from symreg.checking.notes.judging.refusals import Outcome, Refusals
from symreg.checking.notes.judging.stated import Stated
from symreg.checking.notes.judging.statements import Link, Statement, read
from symreg.checking.notes.judging.trials import (
    ORDERS,
    TIED,
    algebra,
    case_of,
    holds,
    wider_cases,
)
from symreg.checking.notes.judging.verdicts import unchecked, verdict, wrong
from symreg.checking.notes.naming.context import Context, Definition, Use
from symreg.checking.notes.naming.page import Head, head_of
from symreg.checking.notes.naming.reading import Reading, readings
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    Unread,
    has_row_number,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.drawing import ANY, MAX_INVENTED_ROWS, ONE_ROW, Case
from symreg.checking.notes.worlds.nodes import ZERO, Estimate, varies
from symreg.checking.notes.worlds.values import Misfit, Miswritten, OutOfRange, Undecided
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import say

FEW_READINGS = 40


class Unsure(Misfit):
    """A misfit among names of which some may have any shape."""


class Judge:
    def __init__(self, context: Context) -> None:
        self.context, self.known = context, context.known
        self.minimum, self.mistakes = Minimum(context), Mistakes(context)
        self.stated, self.constraints = Stated(context), Constraints(context)
        self.doubts = Doubts(context, lambda link, **settings: self.tried(link, **settings).true)

    def statements(self, link: Link, **settings: Any) -> Iterator[Statement | Exception]:
        def statement(reading: Reading) -> Statement:
            return read(reading, link, self.minimum.may_be_meant)

        found = readings(self.context, link.chain, statement, is_defining=link.defines, **settings)
        return (
            Unsure() if isinstance(u, Misfit) and "free" in reading.notes else u
            for reading, u in found
        )

    def cases(self, link: Link) -> list[Case]:
        """Any table, then one that meets the suppositions, and then the user's own."""
        found = [Case(), case_of(self.context)]
        if link.conditions:
            found += [replace(found[1], equations=(*found[1].equations, *link.conditions))]
        if self.context.page.has_words and self.context.worlds.may_have_ones:
            found += [replace(found[1], has_ones=True)]
        if (count := self.context.page.count) and count.value <= MAX_INVENTED_ROWS:
            found += [replace(found[1], rows=int(count.value))]
        if self.may_be_of_one_row(link):
            found += [replace(ONE_ROW, equations=found[1].equations)]
        if self.context.worlds.rows and link.has_numbers:
            found += [Case(on_data=True), case_of(self.context, on_data=True, rows=0)]
        return list(t.unique([*found, *self.constraints.cases(), *self.stated.cases(link)]))

    def may_be_of_one_row(self, link: Link) -> bool:
        """Notes with words speak of one example until their first sum, or with no index."""
        context, parts = self.context, list(written_parts(link.left, link.right))
        if not context.page.has_words or context.rows:
            return False
        if link.is_after_example:
            return True
        designs, is_slope = context.page.in_the_design, t.Partial in map(type, parts)
        if id(link.chain) in designs or (designs and not is_slope):
            return False  # a table of one row would hide a lost transposition
        if context.has_met_sum and not (context.page.numbers_its_rows and link.is_unnumbered):
            return False
        is_whole = any(
            isinstance(u, t.Name) and (u.accent == "bar" or "bar" in u.text) for u in parts
        )
        return bool(self.known.problem.response) and not (is_whole or link.is_numbered)

    def tried(self, link: Link, most: int | None = None, **settings: Any) -> Outcome:
        outcome = Outcome()
        for case in self.cases(link):
            try:
                for statement in islice(self.statements(link, **settings), most):
                    self._try(statement, link, case, outcome)
                    if outcome.true:
                        return outcome
            except Undecided as error:
                outcome.doubts.append(unchecked(link.line, str(error)))
        return outcome

    def _try(
        self, statement: Statement | Exception, link: Link, case: Case, outcome: Outcome
    ) -> None:
        try:
            if isinstance(statement, Exception):
                raise statement
            if not self.bears_on(case, statement):
                return
            found = self.is_true(statement, link, case)
            for wider in wider_cases(statement.gap, case) if found and link.sign in ORDERS else ():
                if self.is_true(statement, link, wider) is False:
                    found, case = False, wider
                    break
            if found and self.may_lack_its_sum(statement, link, case):
                outcome.doubts.append(unchecked(link.line, "one_example"))
            elif found and self.breaks_the_chain(statement, link, case):
                outcome.false.append(replace(statement, left=statement.previous, case=case))
            elif found and not case.on_data and self.minimum.is_idle(statement, link):
                outcome.idle = outcome.idle or statement
            elif found:
                outcome.true, outcome.case = statement, case
            elif found is None and (case == Case() or link.conditions):
                # One with no value at any parameters makes no sense, beside one that is false.
                sides = (statement.left, statement.right)
                if not outcome.false or holds(self.context, *sides, TIED) is not None:
                    outcome.doubts.append(unchecked(link.line, "undecided"))
            elif found is False and not (case.is_of_one_row or case.has_ones):
                outcome.false.append(replace(statement, case=case))
        except Miswritten as error:
            outcome.doubts.append(wrong(link.line, say(f"check.line.{error}")))
        except Misfit as error:
            outcome.misfit = True
            outcome.misshapen += [statement] if isinstance(statement, Statement) else []
            outcome.is_unsure |= isinstance(error, Unsure) or self.may_have_any_shape(statement)
        except OutOfRange:
            outcome.doubts.append(unchecked(link.line, "range"))
        except Unread as error:
            outcome.doubts.append(verdict("unread", link.line, why=str(error)))
        except Undecided as error:
            outcome.doubts.append(unchecked(link.line, str(error)))

    def may_lack_its_sum(self, statement: Statement, link: Link, case: Case) -> bool:
        """Whether it is true only of one row, and yet is written as the other lines write sums."""
        context, notes = self.context, statement.reading.notes
        is_of_one = case.is_of_one_row or (varies(statement.left) and "unusual" in notes)
        if not (is_of_one and varies(statement.right)) or has_row_number(link.left):
            return False
        is_numbered = context.page.numbers_its_rows and not link.is_unnumbered
        is_counted = t.COUNT in t.walk(statement.right)
        is_meant = context.is_of_one_example or link.is_after_example
        return is_counted or (is_numbered and not is_meant)

    def breaks_the_chain(self, statement: Statement, link: Link, case: Case) -> bool:
        """Whether it is true only of a reading under which the link before it is false."""
        if not (link.is_after_right and link.sign == "=") or statement.previous == statement.left:
            return False
        if statement.right == ZERO or link.has_numbers or link.is_after_example or case != ANY:
            return False
        try:
            return self.is_true(replace(statement, right=statement.previous), link, case) is False
        except Misfit:
            if self.known.definitions.holds(t.Partial, statement.left):
                return False  # a gradient may be a row on one line and a column on the next
            raise
        except (OutOfRange, Undecided):
            return False

    def bears_on(self, case: Case, statement: Statement) -> bool:
        """Whether a case that the notes have not stated may be what makes a statement true."""
        if case.has_ones:
            return self.known.definitions.estimates(statement.gap)
        return statement.is_of_a_row or not case.is_of_one_row

    def may_have_any_shape(self, statement: Statement | Exception) -> bool:
        """Whether it has a free name, or a number that may stand for each entry."""
        if isinstance(statement, Exception):
            return False
        definitions = self.known.definitions
        sides = (side for side in (statement.left, statement.right) if side != ZERO)
        return "free" in statement.reading.notes or not all(
            definitions.leaves(side) or definitions.holds(t.Size | t.Count, side) for side in sides
        )

    def is_true(self, statement: Statement, link: Link, case: Case) -> bool | None:
        context, definitions = self.context, self.known.definitions
        left, right = statement.left, statement.right
        if not definitions.estimates(left, right) or case.on_data:
            return holds(context, left, right, case, link.sign)
        if link.sign == "=" and self.minimum.normal_equation(statement) is not None:
            return True
        is_of_estimates = definitions.leaves(left, right).isdisjoint(self.known.theta)
        if is_of_estimates and holds(context, left, right, replace(case, tied=True), link.sign):
            return True  # of any parameters, and so of the best
        return self.minimum.holds(left, right, case, link.sign)

    def __call__(self, link: Link, outcome: Outcome | None = None) -> Finding:
        outcome = outcome or self.tried(link)
        if outcome.true:
            return self.accepted(link, outcome.true, outcome.case)
        is_onward = link.previous is not link.left and not link.is_after_right
        if is_onward and not link.slip and not written_names(link.previous, link.right):
            return self(replace(link, left=link.previous, defines=False))  # plain arithmetic
        onward, step = replace(link, left=link.previous, defines=False), outcome
        if is_onward and (step := self.tried(onward)).true:
            if link.slip:
                self.mistakes.record(outcome.false, link.slip)
                return verdict("carried", link.line, line=str(link.slip))
            return self.accepted(onward, step.true, step.case)
        head = head_of(link.left)
        is_defined = head and self.context.page.slot(head.name) in self.context.defined
        if is_defined and link.is_after_right and link.previous is link.chain.sides[1].tree:
            again = self.tried(replace(onward, is_after_right=False))
            if again.true and not self.known.definitions.estimates(again.true.gap):
                return self.accepted(onward, again.true, again.case)  # its definition was misread
        if slip := self.mistakes.followed(outcome.false, link):
            return self.mistakes.blamed(link.line, slip)
        if statement := self.with_hats_as_variables(link, outcome):
            return self.accepted(link, statement, TIED)
        for claim in (link, *[onward] * is_onward):
            for settings in self.last_resorts(claim, outcome):
                if (again := self.tried(claim, FEW_READINGS, **settings)).true:
                    return self.accepted(claim, again.true, again.case)
        refusals = Refusals(self.doubts, self.minimum, self.mistakes)
        return refusals.refused(onward, step) if link.is_adrift else refusals.refused(link, outcome)

    def last_resorts(self, link: Link, outcome: Outcome) -> Iterator[dict[str, Any]]:
        """Other ways to read it: as a rule of calculus, or without a definition that misfits."""
        head = ungrouped(link.left)
        if isinstance(head, t.Partial) and not head_of(head.body) and link.sign == "=":
            yield {"is_rule": True}
        if not outcome.false and (untried := self.context.untried(link.left, link.right)):
            yield {"set_aside": untried}

    def with_hats_as_variables(self, link: Link, outcome: Outcome) -> Statement | None:
        """Some writers put a hat on every parameter, long before they come to the minimum."""
        definitions, theta = self.known.definitions, self.known.theta
        for statement in outcome.false if self.context.page.has_words else ():
            is_set = link.is_zeroed and isinstance(statement.left, t.Partial)  # at the estimates
            names = t.names(statement.right if is_set else statement.gap)
            notes = statement.reading.notes
            if "hat" in notes and "moment" not in notes and not statement.is_moved:
                has_estimates = any(isinstance(definitions.get(u), Estimate) for u in names)
                is_mixed = (link.has_both_forms and not is_set) or not {*theta}.isdisjoint(names)
                with suppress(Misfit, Undecided):
                    if (
                        has_estimates
                        and not is_mixed
                        and holds(self.context, statement.left, statement.right, TIED, link.sign)
                    ):
                        return statement
        return None

    def accepted(self, link: Link, statement: Statement, case: Case) -> Finding:
        context, line = self.context, link.line
        left, right = statement.left, statement.right
        self.settle(link, statement, case)
        context.worlds.rest()
        is_fitted = self.known.definitions.estimates(left, right)
        if is_fitted and not case.on_data and not self.minimum.follows(statement, link):
            return unchecked(line, "not_set_to_zero")
        context.uses.append(Use(statement.gap, case, self.is_of_model(statement, link)))
        context.confirmed |= statement.reading.keys - statement.reading.declined
        context.results.add(link.left)
        context.shown.append((right, line))
        context.borne_out |= context.page.keys(link.left) ^ context.page.keys(link.right)
        context.has_scale |= statement.shows_scale and not case.is_of_one_row
        context.missed -= statement.reading.keys & context.borne_out
        context.lost -= statement.reading.keys
        if "example" in statement.reading.trail and not cues.is_of_one_example(link.chain):
            context.is_of_one_example = "example" in statement.reading.notes  # or back to all rows
        self.bind(link, statement)
        if statement.states:
            return verdict("model", line, statement.states)
        if case.has_ones:
            return verdict("tested", line, "with_ones")
        if case.is_of_one_row:
            return verdict("tested", line, "example")
        if case.on_data or (case.rows and link.has_numbers):
            return verdict("data", line)
        if case not in (Case(), TIED):
            return verdict("tested", line, "supposing")
        if "example" in statement.reading.notes:
            return verdict("tested", line, "example")
        if "moment" in statement.reading.notes:
            return verdict("tested", line, "moments")
        if link.sign != "=":
            return verdict("stationary" if is_fitted else "tested", line)
        with suppress(Undecided, Misfit):
            if is_fitted and (statement.is_moved or not holds(context, left, right, TIED)):
                return verdict("stationary", line)
        if not written_names(link.left, link.right):  # whose numbers may be rounded
            return verdict(
                "proved" if algebra(context, left, right) == "proved" else "tested", line
            )
        proof = algebra(context, left, right)
        if proof == "false":
            return unchecked(line, "extremes")
        return verdict(proof or "tested", line)

    def bind(self, link: Link, statement: Statement) -> None:
        """A letter with several usual meanings keeps the matrix that it has been defined as."""
        head, reading = head_of(link.left), statement.reading
        if link.defines and head and head == Head(head.name) and head.name.text in ("M", "P"):
            slot = self.context.page.slot(head.name)
            if not slot[1] and min(reading.shape(statement.left)) > 1:
                name = self.known.name(head.name.text, statement.left)
                self.context.defined.setdefault(slot, Definition(name))

    def is_of_model(self, statement: Statement, link: Link) -> bool:
        """Whether it holds a parameter or an estimate, or gives a quantity that has a meaning."""
        known, definitions, gap = self.known, self.known.definitions, statement.gap
        own = {written.tree for written in self.context.defined.values()}
        return bool(
            not definitions.leaves(gap).isdisjoint({*known.theta, known.sigma})
            or definitions.estimates(gap)
            or (link.is_named and statement.left not in own)
        )

    def settle(self, link: Link, statement: Statement, case: Case) -> None:
        """Rule out each meaning of a name under which this line would have been false."""
        reading = statement.reading
        self.context.pinned.update(reading.lasting if link.defines else ())
        picks = {key: pick for key, (pick, _) in reading.trail.items()}
        others = [(key, k) for key in reading.lasting for k in reading.trail[key][1]]
        kept = set(reading.lasting.items())
        # Two names that are said to be equal, as s² and σ̂² are, may both change.
        is_renaming = all(map(head_of, (link.left, link.right)))
        for changes in (*zip(others), *(combinations(others, 2) if is_renaming else ())):
            again = Reading(self.context, link.chain, picks | dict(changes))
            again.is_defining, again.set_aside = link.defines, reading.set_aside
            with suppress(Misfit, OutOfRange, Undecided, Unread):
                if self.is_true(read(again, link, self.minimum.may_be_meant), link, case):
                    kept.update(dict(changes).items())
        for key in reading.lasting:
            self.context.settled[key] = tuple(sorted(k for other, k in kept if other == key))
