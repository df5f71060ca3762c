"""Whether a false line among words was read as it was meant.

Words can bring in another model, a special case or another meaning of a name, and are not read. So
the line is wrong only if none of the usual departures of that kind makes it true, and only with
evidence: one usual slip explains it, or its footing is firm.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from symreg.checking.notes.judging.repairs import is_near_miss, with_transposition
from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import ORDERS, TIED, is_met, ratio
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.conventions import LOG_LIKELIHOODS
from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.naming.spelling import Key, canonical
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    Applied,
    Ranged,
    Unbracketed,
    has_row_number,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.drawing import ONE_ROW, Case
from symreg.checking.notes.worlds.nodes import ONE, ZERO, at, indices, varies
from symreg.core import tree as t
from symreg.core.distributions import NORMAL
from symreg.core.lexicon import GREEK

LOOSE = Applied | Unbracketed | t.Dots  # notation whose reach or meaning a reader has to guess
MOST_PLACES = 24  # at which a transposition is put back
FEW_READINGS = 8


class Evidence:
    """A method that returns text gives the key of its doubt, or nothing."""

    def __init__(self, context: Context, true_reading: Callable[..., Statement | None]) -> None:
        self.context, self.known, self.true_reading = context, context.known, true_reading

    def doubt(self, link: Link, false: Sequence[Statement]) -> str:
        if not self.context.page.has_words:
            return ""
        return (
            self.of_names(link, false)
            or self.of_model(link, false)
            or self.of_footing(link, [u for u in false if u.case == false[-1].case])
        )

    def of_names(self, link: Link, false: Sequence[Statement]) -> str:
        """Hats come and go, and books differ by a factor in what a letter stands for."""
        context, reading = self.context, false[0].reading
        uses = self.known.definitions.uses
        untried = uses(false[0].gap) - uses(*(use.tree for use in context.uses))
        if any(context.guessed.get(name, set()) - context.confirmed for name in untried):
            return "unsettled"  # it was defined by a guess, which no right line has borne out
        if "moment" in reading.notes:
            return ""
        unmoved = (u for u in false if not (u.is_moved or link.has_both_forms))
        if any(self._holds(link, statement, TIED) for statement in unmoved):
            return "hats"
        if link.is_after_work or link.slip:
            return ""
        factors = [(u, ratio(context, u.left, u.right) or 0) for u in false[:FEW_READINGS]]
        is_open = self.known.has_free_scale and not context.has_scale
        may_rise = (
            self.known.distribution is not NORMAL and Key("L") in reading.keys
        )  # a likelihood
        slopes = (k for u, k in factors if u.is_of_loss and u.states != "loss")
        if is_open and any(k > 0 or (k and may_rise) for k in slopes):
            return "scale"
        settled = context.borne_out | context.confirmed | context.page.keys(link.left)
        unsettled = reading.keys - settled
        if any(k for _, k in factors) and any(context.ahead((key, False)) for key in unsettled):
            return "named_otherwise"  # a later line may define a name with that factor in it
        left = ungrouped(link.left)
        while isinstance(left, t.Partial):
            left = ungrouped(left.body)
        if (
            not (head := head_of(left))
            or (key := context.page.slot(head.name)[0]) in context.confirmed
        ):
            return ""
        is_guess = any(guess.text in key.text for guess in reading.guesses)
        if key.text in LOG_LIKELIHOODS and isinstance(slope := false[0].left, t.Partial):
            of_loss = replace(slope, body=self.known.loss)  # ℓ is as often a loss
            if (
                not self.known.problem.likelihood
                and (ratio(context, of_loss, false[0].right) or 0) > 0
            ):
                return "named_otherwise"
        return "named_otherwise" * (is_guess and any(k > 0 for _, k in factors))

    def of_model(self, link: Link, false: Sequence[Statement]) -> str:
        """It is true of a neighbouring model, at one point, or of a line through every point."""
        known, definitions, first = self.known, self.known.definitions, false[0]
        if any(map(self._lacks_intercept, (first.left, first.right))):
            return "absorbed"
        weights = definitions.leaves(*known.penalty) - {*known.theta}
        is_mentioned = not weights.isdisjoint(t.names(first.gap))
        for u in false[:FEW_READINGS] if weights and not is_mentioned else ():
            if definitions.estimates(u.gap) and self._holds_at(
                link, u, dict.fromkeys(weights, ZERO)
            ):
                return "no_penalty"
        is_again = link.left in self.context.results and cues.has_words(link.chain)
        variances = known.variance_estimates() if is_again and link.previous is link.left else []
        if any(is_met(self.context, known.fitted(first.right), u, Case()) for u in variances):
            return "named_otherwise"  # the other usual divisor
        head = head_of(link.left)
        if not head or head.formals or self.context.page.slot(head.name)[1] or first.states:
            return ""
        if varies(first.left) and not varies(first.right):
            means = {name: t.mean(name) for name in known.inputs}
            there = replace(first, left=at(first.left, means))
            return "special" * self._holds(link, there, TIED)
        response, is_summed = known.problem.response, definitions.holds(t.Sum, first.right)
        if first.left in known.theta and known.prediction and not is_summed:
            exact = dict.fromkeys(t.names(response or ONE), known.prediction)
            return "special" * self._holds_at(link, first, exact)
        return ""

    def of_footing(self, link: Link, false: Sequence[Statement]) -> str:
        context, first = self.context, false[0]
        last = ungrouped(link.chain.trees[-1])
        is_value = isinstance(u := getattr(last, "arg", last), t.Num) and u.value not in (0, 1, 2)
        if is_value and written_names(link.left) and not (first.case.on_data or first.case.rows):
            return "needs_data"  # the chain works out an example, and may have numbers for names
        if link.chain.inline and (link.sign in ORDERS or cues.is_denied(link.chain)):
            return "special"
        for written, side in ((link.left, first.left), (link.right, first.right)):
            if (head := head_of(written)) and head.formals and isinstance(side, t.Mul):
                return "unexplained"  # m(x) was taken for a product, and may be a function
        if link.chain.remark and not written_names(link.right):
            return "special"  # as in "0 otherwise"
        if isinstance(slope := first.left, t.Partial) and first.right == ZERO:
            if self.known.definitions.leaves(*slope.wrt).isdisjoint(self.known.theta):
                return "may_suppose"
            if slope.body in context.guessed:  # the writer's own function is being minimised
                return "other_loss"
        if self.is_firm(link, first):
            return ""
        rows = [
            replace(u, case=ONE_ROW) for u in false if u.is_of_a_row and not context.has_met_sum
        ]
        if not self.is_slight(link, first) and (
            is_near_miss(context, [*false, *rows], link.sign) or self.lacks_transposition(link)
        ):
            return ""
        if first.states and link.previous is link.left:
            return f"other_{first.states}"
        is_of_data = self.known.definitions.leaves(first.gap).isdisjoint(self.known.theta)
        is_of_data &= not first.is_worked_out and len(link.chain.sides) == 2
        return "may_suppose" if is_of_data and not link.is_named else "unexplained"

    def is_slight(self, link: Link, statement: Statement) -> bool:
        """A lone name is one slip from many things, as in ŷ = ȳ, so that shows nothing."""
        scales = (*self.known.theta, self.known.sigma)
        if "moment" in statement.reading.notes and statement.right in scales:
            return False
        if self.is_untried_name(link):
            return True
        is_lone = isinstance(ungrouped(link.right), t.Name) and link.previous is link.left
        if not is_lone or isinstance(ungrouped(link.left), t.Partial):
            return False
        return not (self.context.is_understood and self.is_first_result(link, statement))

    def is_untried_name(self, link: Link) -> bool:
        """Whether the right side is one letter, whose meaning no right line has shown."""
        name, context = ungrouped(link.right), self.context
        if (
            not isinstance(name, t.Name)
            or name.accent
            or (name.text[1:] and name.text not in GREEK)
        ):
            return False
        key = context.page.slot(name)[0]
        return key not in context.confirmed and key.text not in (*self.known.own, *"xXyYnI")

    def is_firm(self, link: Link, statement: Statement) -> bool:
        """Whether it is a displayed result or step, in notation and names that leave no choice."""
        context, reading = self.context, statement.reading
        if statement.case.on_data or not written_names(link.left, link.right):
            return True
        untried = (key for key in reading.keys - context.confirmed if not key.accent)
        letters = {key.text for key in untried if not key.text[2:] or key.text in GREEK}
        if isinstance(statement.left, t.Partial) and statement.right == ZERO:
            return False  # what is set to zero may be the slope of another loss
        if not context.is_understood or link.chain.inline or letters - {*"xXyYn"}:
            return False
        if any(isinstance(part, LOOSE) for part in written_parts(link.right)):
            return False
        if isinstance(ungrouped(link.left), Applied) and isinstance(statement.left, t.Mul):
            return False
        return link.is_after_right or self.is_first_result(link, statement)

    def is_first_result(self, link: Link, statement: Statement) -> bool:
        """A derivative, an estimate or a moment. After words, a second one may be a variant."""
        if link.left in self.context.results and cues.has_words(link.chain):
            return False
        alone = replace(statement, right=ZERO)
        is_result = alone.is_worked_out or is_parameter(statement.reading, statement.left)
        return is_result and not statement.states and not indices(statement.gap)

    def may_be_misshapen(self, link: Link) -> bool:
        """Not if the writer marks no transposes, as wx then means wᵀx, nor beside a list."""
        parts = written_parts(link.left, link.previous, link.right)
        lists = (isinstance(u, t.Matrix) or getattr(u, "function", "") == "tuple" for u in parts)
        if not self.context.page.has_transposes or any(lists) or self.is_untried_name(link):
            return False
        if link.sign != "=":
            return False
        # Books differ on whether a matrix of weights is W or Wᵀ, until a right line shows which.
        shown = t.names(*(use.tree for use in self.context.uses))
        weights = (u for u in self.known.theta if u.shape and u.shape[1] != ONE and u not in shown)
        written = {canonical(name.text) for name in written_names(link.left, link.right)}
        return written.isdisjoint(canonical(name.text) for name in weights)

    def is_familiar(self, link: Link) -> bool:
        """Whether it is a displayed line of the model's arrays, which right lines have all held."""
        page = self.context.page
        if link.chain.inline or not self.may_be_misshapen(link) or not page.has_words:
            return False
        texts = {key.text for key in self.context.borne_out}
        letters = "".join(key.text for key in page.keys(link.right))
        own = (*self.known.own, *self.known.columns, "T", "I")
        is_plain = not any(isinstance(u, LOOSE | Ranged | t.Div) for u in written_parts(link.right))
        is_own = not re.sub("|".join(map(re.escape, sorted(own, key=len)[::-1])), "", letters)
        is_shown = (
            any(re.match("X", text) for text in texts)
            and page.keys(link.left) <= self.context.borne_out
        )
        return is_plain and is_own and is_shown and not has_row_number(link.left, link.right)

    def lacks_transposition(self, link: Link) -> bool:
        places = with_transposition(link) if self.may_be_misshapen(link) else ()
        for turned in islice(places, MOST_PLACES):
            self.context.worlds.rest()
            if found := self.true_reading(turned, most=FEW_READINGS):
                return not found.reading.guesses - self.context.confirmed
        return False

    def _lacks_intercept(self, tree: t.Node) -> bool:
        """Xw with no b, where the writer may have put a column of ones in X."""
        known, leaves = self.known, self.known.definitions.leaves(tree)
        intercepts = {name for name, column in known.coefficients.items() if column == ONE}
        weights = {name for name in known.theta if name.shape}
        has_score = not (leaves.isdisjoint(weights) or leaves.isdisjoint(known.inputs))
        return has_score and bool(intercepts - leaves)

    def _holds(self, link: Link, statement: Statement, case: Case) -> bool:
        return is_met(self.context, statement.left, statement.right, case, link.sign)

    def _holds_at(self, link: Link, statement: Statement, values: dict[t.Name, t.Node]) -> bool:
        left, right = at(statement.left, values), at(statement.right, values)
        return is_met(self.context, left, right, statement.case, link.sign)
