"""Why a line that is false as it was read may still not be wrong.

A false line shows a slip only if it was read as it was meant. So it is not checked if a reading
that the notes leave open makes it true, if it may be about one table, if it may lay something down
and not claim it, or if it rests on a line that was not understood.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from symreg.checking.notes.judging.evidence import Evidence
from symreg.checking.notes.judging.repairs import flipped, is_near_miss
from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import TIED, case_of, is_fixed, is_met
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.reading.syntax import (
    Ranged,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.drawing import Case, Equation
from symreg.checking.notes.worlds.nodes import ZERO, at
from symreg.core import tree as t

# The doubts that leave a line's meaning clear, so that later lines can be checked against it.
PREMISES: tuple[str, ...] = (
    "needs_data",
    "other_model",
    "other_loss",
    "may_suppose",
    "conditional",
    "unexplained",
)
PREMISES += ("no_penalty", "scale", "named_otherwise", "absorbed")


@contextmanager
def _granted(context: Context, flag: str) -> Iterator[None]:
    before = getattr(context, flag)
    setattr(context, flag, True)
    try:
        yield
    finally:
        setattr(context, flag, before)


class Doubts:
    """Each method gives the key of its reason, or nothing."""

    def __init__(self, context: Context, true_reading: Callable[..., Statement | None]) -> None:
        self.context, self.known, self.true_reading = context, context.known, true_reading
        self.evidence = Evidence(context, true_reading)

    def of(self, link: Link, false: Sequence[Statement]) -> str:
        first = false[0]
        return (
            self.of_notation(link, false)
            or self.of_assignment(link, first)
            or self.of_errors(link, first)
            or self.of_conditions(link, first)
            or self.of_data(link, first)
            or self.of_rows(link, false)
            or self.of_reading(link)
            or self.evidence.doubt(link, false)
        )

    def of_notation(self, link: Link, false: Sequence[Statement]) -> str:
        if link.sign == "≈" and not link.has_numbers:
            return "approximate"
        sides = [(link.right, false[0].right)]
        sides += [(link.left, false[0].left)] * (link.previous is link.left or link.is_named)
        if any(self._is_slope_of_constant(*side) for side in sides):
            return "dependence"  # nobody differentiates a constant, so the name is another's
        if any("any function" in statement.reading.notes for statement in false):
            return "unexplained"
        has_zeroth = "entry zero" in false[0].reading.notes
        is_slip = has_zeroth and is_near_miss(self.context, false, link.sign, flipped)
        return "entry_zero" if has_zeroth and not is_slip else ""

    def of_assignment(self, link: Link, statement: Statement) -> str:
        """L = L + ‖w‖² makes a new loss of the old."""
        is_reused = link.left in written_names(link.right)
        return "other_loss" * (statement.states == "loss" and is_reused)

    def of_errors(self, link: Link, statement: Statement) -> str:
        """They may enter the model in another way, and i ≠ j often goes unsaid."""
        response, prediction = self.known.problem.response, self.known.prediction
        if statement.states == "model" and isinstance(response, t.Name) and prediction:
            exact = at(statement.right, {response: prediction})
            is_model = self._holds(link, replace(statement, left=prediction, right=exact), Case())
            return "other_model" * is_model
        if "moment" not in statement.reading.notes or statement.right != ZERO:
            return ""
        with _granted(self.context, "is_off_diagonal"):
            return "apart" if self._holds(link, statement, statement.case) else ""

    def of_conditions(self, link: Link, statement: Statement) -> str:
        """One beside it could not be used, or the words have supposed that the data are centred."""
        columns = tuple(column.name for column in self.known.problem.columns)
        centred = (
            Case(tuple(Equation(t.Sum(name), (name,)) for name in chosen))
            for chosen in (self.known.inputs, columns) * self.context.is_centred
        )
        is_true = link.is_conditional or any(self._holds(link, statement, u) for u in centred)
        return "conditional" if is_true else ""

    def of_data(self, link: Link, statement: Statement) -> str:
        """Its numbers may be those of a table that the stated values do not fix."""
        context, known, definitions = self.context, self.known, self.known.definitions
        columns = {column.name for column in known.problem.columns}
        if not (link.has_numbers and columns and link.sign in "=≈") or context.worlds.rows:
            return ""
        sides = [statement.left, statement.right]
        written = [side.body if statement.is_moved else side for side in sides]  # type: ignore[attr-defined]
        of_table = [
            bool(columns & definitions.leaves(u)) or definitions.holds(t.Count, u) for u in written
        ]
        is_algebra = not any(of_table) and all(definitions.leaves(u) for u in written)
        if is_algebra and is_near_miss(context, [replace(statement, case=TIED)]):
            return ""  # it rewrites a formula, whatever its numbers are
        is_value = link.is_named and context.page.has_words  # R² = 0 says so of some table
        if not link.has_values and (all(of_table) or (ZERO in sides and not is_value)):
            return ""
        is_slope = definitions.holds(t.Partial, sides[0]) and not written_names(link.right)
        left, right = sides if is_slope else map(statement.reading.at_minimum, sides)
        if not (definitions.leaves(left, right) or any(of_table)):
            return ""
        return "" if is_fixed(context, t.Add((left, -right)), case_of(context)) else "needs_data"

    def of_rows(self, link: Link, false: Sequence[Statement]) -> str:
        """A derivative or an estimate with a row's values and no sum is true of a table of one."""
        has_sum = any(isinstance(u, Ranged | t.Sum) for u in written_parts(link.left, link.right))
        worked = (u for u in false if u.is_of_a_row and u.is_worked_out)
        is_true = not (has_sum or link.is_numbered) and any(
            self._holds(link, statement, Case(rows=1)) for statement in worked
        )
        return "one_example" * is_true

    def of_reading(self, link: Link) -> str:
        """It is true under a reading that the notes allow, but have not asked for."""
        with _granted(self.context, "is_of_one_example"):
            found = self.true_reading(link, is_lenient=True)
        if found and "long sum" in found.reading.notes:
            return "long_sum"
        step = replace(link, left=link.previous, is_after_right=False, defines=False)
        if link.is_after_right and self.context.page.has_words and self.true_reading(step):
            return "changed"  # both steps are right, though not under one reading
        if not found or link.is_after_work or link.slip:
            return ""
        return "one_example" if "example" in found.reading.notes else "changed"

    def is_unsettled(self, link: Link) -> bool:
        """Whether a line that was not understood may have changed what this one means."""
        context = self.context
        keys = context.page.keys(link.left, link.right)
        if link.is_after_right:  # what stands on both sides of a step may mean anything
            keys = context.page.keys(link.previous) ^ context.page.keys(link.right)
        never_right = keys & context.doubted - context.borne_out if context.page.has_words else ()
        is_suspect = any(key.text not in (*self.known.own, *"xXyYn") for key in never_right)
        is_changed = any(key.text not in self.known.own for key in keys & context.missed)
        is_changed |= context.missed_supposition and not link.is_long
        return is_suspect or (is_changed and not link.is_after_right)

    def _is_slope_of_constant(self, written: t.Node, side: t.Node) -> bool:
        """Whether it is the derivative of a name, or is named for one, by what does not move it."""
        definitions = self.known.definitions
        slope = definitions.get(side, side) if isinstance(side, t.Name) else side
        if not (isinstance(slope, t.Partial) and head_of(getattr(written, "body", written))):
            return False
        return definitions.uses(*slope.wrt).isdisjoint(definitions.uses(slope.body))

    def _holds(self, link: Link, statement: Statement, case: Case) -> bool:
        return is_met(self.context, statement.left, statement.right, case, link.sign)
