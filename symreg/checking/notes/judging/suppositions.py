"""Lines that narrow what is being talked of: "assume x̄ = 0", "n = 4", "if y = 1"."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import product

from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import case_of, is_fixed
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import Applied, Ranged
from symreg.checking.notes.worlds.drawing import MAX_INVENTED_ROWS, Equation
from symreg.checking.notes.worlds.nodes import (
    ONE,
    ZERO,
    At,
    Moment,
    Pick,
    at,
    indices,
    transposed,
    varies,
)
from symreg.checking.notes.worlds.values import Misfit, Undecided
from symreg.core import tree as t

BESIDE = 3  # lines


class Suppositions:
    def __init__(self, context: Context) -> None:
        self.context, self.known = context, context.known
        self.lines: dict[t.Node, int] = {}  # where each left side was last supposed

    def is_condition(self, statement: Statement, link: Link) -> bool:
        """Whether it names a case and claims nothing, as λ > 0 and "where y_i = 1" do."""
        known, definitions = self.known, self.known.definitions
        sides = (statement.left, statement.right)
        if link.chain.inline and cues.is_alternative(link.chain):
            return True
        if definitions.holds(t.Partial | Moment, *sides):
            return False
        data = {*known.theta, *(column.name for column in known.problem.columns)}
        is_given = [data.isdisjoint(definitions.leaves(side)) for side in sides]
        is_lone = head_of(link.left) is not None or head_of(link.right) is not None
        if all(is_given) and is_lone and definitions.leaves(*sides):
            return link.sign != "=" or not definitions.leaves(sides[1])
        if link.sign != "=":
            is_count = t.COUNT in sides and any(is_given)
            is_moving = indices(statement.gap) or any(
                is_parameter(statement.reading, u) for u in sides
            )
            is_cued = cues.supposes(link.chain) or cues.is_in_passing(link.chain)
            return (
                is_count
                or bool(link.chain.inline and (is_moving or is_cued))
                or bool(is_lone and indices(statement.gap) and any(is_given))
            )
        if link.chain.inline and sides in known.estimates().items():
            return True  # put μ = μ̂
        is_answer = sides[0] in (*known.theta, *known.estimates().values()) or link.chain.sides[2:]
        if link.chain.inline and link.is_named and sides[1] in (ZERO, ONE, -ONE) and not is_answer:
            return True  # R² = 1 is a perfect fit
        is_start = is_parameter(statement.reading, sides[0]) and not link.has_values
        if link.chain.inline and sides[0] in known.inputs and cues.is_in_passing(link.chain):
            return True  # at x = x̄
        is_case = indices(sides[0]) and Ranged not in map(type, t.walk(link.left))
        return link.chain.inline and is_given[1] and bool(is_case or is_start)

    def chooses_weights(self, statement: Statement) -> bool:
        """Whether it gives the rows' weights a formula. The model lets them be anything."""
        known, leaves = self.known, self.known.definitions.leaves(statement.right)
        is_free = leaves.isdisjoint((*known.theta, *known.weights)) and not statement.is_worked_out
        return statement.left in known.weights and is_free

    def equation(self, statement: Statement) -> Equation | None:
        """With the names that may move to make it true: new ones, or parameters, or data."""
        context, known = self.context, self.known
        kinds = Moment if context.unknown(statement.gap) else t.Partial | Moment
        if known.definitions.estimates(statement.gap) or known.definitions.holds(
            kinds, statement.gap
        ):
            return None
        leaves = sorted(known.definitions.leaves(statement.gap), key=repr)
        columns = [column.name for column in known.problem.columns]
        constants = [name for name in leaves if name in (known.sigma, *known.problem.constants)]
        response = [
            name for name in leaves if name == known.problem.response and indices(statement.gap)
        ]
        for names in (
            context.unknown(statement.gap),
            response,
            constants,
            [k for k in leaves if k in known.theta],
            [k for k in leaves if k in columns],
        ):
            if names:
                return Equation(statement.gap, tuple(names))
        return None

    def may_be_supposed(self, statement: Statement, link: Link) -> bool:
        """A stated value of the data needs no word, but anything else does."""
        context, known, definitions = self.context, self.known, self.known.definitions
        left, right, is_cued = statement.left, statement.right, cues.supposes(link.chain)
        if link.sign not in "=≈" or definitions.estimates(left, right) or indices(statement.gap):
            return False
        if context.unknown(left, right):
            return is_cued
        is_value = not (definitions.leaves(right) or definitions.holds(t.Count, right))
        if not definitions.leaves(left, right).isdisjoint(known.theta):
            return is_cued and is_value and is_parameter(statement.reading, left)
        if context.worlds.rows or link.is_after_right:
            return False
        if is_cued and (link.chain.inline or is_value):
            return True
        if link.is_named:
            return is_value and not (definitions.holds(At, left) or isinstance(link.left, Applied))
        is_plain_sum = isinstance(left, t.Sum) and not isinstance(left.body, t.Add)
        return is_value and right != ZERO and (link.has_values or is_plain_sum)

    def suppose(self, statement: Statement, link: Link) -> bool:
        """False if no table can meet it."""
        context = self.context
        if statement.left == t.COUNT and isinstance(statement.right, t.Num):
            context.rows = max(int(statement.right.value), 1)
            return True
        if statement.states == "model" and self.remodel(statement):
            return True
        equation, before = self.equation(statement), self.lines.get(link.left, link.line)
        is_repeated = not link.chain.inline and 0 < link.line - before <= BESIDE
        if equation is None or is_repeated:  # two values side by side are of one example
            return False
        if context.rows > MAX_INVENTED_ROWS:
            return True
        is_new = bool(context.unknown(statement.gap))
        with suppress(Misfit, Undecided):
            if not is_new and is_fixed(context, statement.gap, case_of(context)):
                return False
            arrays = [name for name in equation.unknowns if name.shape and is_new]
            square = [name for name in arrays if name.shape and name.shape[0] == name.shape[1]]
            said = [equation]
            if square and context.page.says_symmetric:
                context.worlds.symmetric(square)
                said += [replace(equation, gap=name - transposed(name)) for name in square]
            # Av = λv would send v to zero, unless it is given a length.
            scaled = [replace(equation, gap=t.call("norm", name) - 1) for name in arrays]
            others = [(line, u) for line, u in context.supposed if not _shares_side(u, equation)]
            for kept, more in product((others, []), t.unique([(), tuple(scaled)])):
                supposed = [*kept, *((link.line, u) for u in (*said, *more))]
                equations = tuple(u for _, u in supposed)
                if next(context.worlds.of(replace(case_of(context), equations=equations)), None):
                    context.supposed, self.lines[link.left] = supposed, link.line
                    context.declared.update(equation.unknowns if is_new else ())
                    return True
        return False

    def remodel(self, statement: Statement) -> bool:
        """y = Xβ + γz + ε gives the response another mean, while the model is still fitted."""
        context, known = self.context, self.known
        response, names = known.problem.response, context.unknown(statement.right)
        if not (names and known.prediction and isinstance(response, t.Name)):
            return False
        mean = at(statement.right, {response: known.prediction})  # which leaves no error
        if not varies(statement.right):  # a vector, which says nothing of a new row
            mean = t.call("where", t.ROW, Pick(mean, (t.ROW,)), known.prediction)
        context.means.append(mean)
        context.declared.update(names)
        return True


def _shares_side(old: Equation, new: Equation) -> bool:
    """A new value for the same thing replaces the old."""
    return t.terms_of(old.gap)[0] == t.terms_of(new.gap)[0]
