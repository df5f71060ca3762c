"""Lines with the data's numbers in them: checked on the data, or on the values that they state."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property

from symreg.checking.notes.judging.hypotheses import Hypotheses
from symreg.checking.points import Number, Point, close, point_on, shown
from symreg.core import tree as t
from symreg.core.errors import SymregError
from symreg.data import Rows
from symreg.document.blocks import Phrase, say

MAX_ROWS = 5000
MAX_INVENTED_ROWS = 12  # rows of a table made up to fit the stated values
FIT_ACCURACY = 1e-9  # relative; the minimum is found in floating point


def has_data_values(left: t.Node, right: t.Node) -> bool:
    """Whether an equation has numbers in it that no general formula would."""
    if any(_is_number(side) and side != t.node(0) for side in (left, right)):
        return True
    exponents = {id(p.exponent) for p in t.walk(left - right) if isinstance(p, t.Pow)}
    numbers = (p for p in t.walk(left - right) if isinstance(p, t.Num) and id(p) not in exponents)
    return any(number.value not in (0, 1, 2, 4, Fraction(1, 2)) for number in numbers)


def _is_number(tree: t.Node) -> bool:
    return not any(isinstance(part, t.Name | t.Count) for part in t.walk(tree))


class NumericJudge:
    """Judges a line at the fitted minimum, or on tables made up to match the stated values."""

    def __init__(self, hypotheses: Hypotheses, rows: Rows | None) -> None:
        self.hypotheses, self.problem, self.rows = hypotheses, hypotheses.problem, rows
        self.stated: list[t.Node] = []  # with no data: each value given, less its number
        self.count = 0

    @cached_property
    def minimum(self) -> list[Point]:
        from symreg.fitting import Settings, minimise

        if self.rows is None or self.rows.count > MAX_ROWS:
            return []
        try:
            theta = minimise(self.problem, self.rows, Settings()).theta
        except SymregError:
            return []
        return [point_on(self.problem, theta, self.rows.sample(MAX_ROWS))]

    def points(self) -> list[Point]:
        if self.rows:
            return self.minimum
        if self.count > MAX_INVENTED_ROWS:
            return []
        rows = self.count or len(self.problem.theta) + 2
        return self.hypotheses.points((*self.hypotheses.gradient, *self.stated), rows)

    def judge(self, left: t.Node, right: t.Node, exact: bool, rounded: bool) -> str | Phrase | None:
        """The verdict's kind, or a phrase that says why it is wrong, or None with no numbers."""
        if not self.rows and not exact and _is_number(right) and not self.is_determined(left):
            return self.state(left, right)
        if not (self.rows or self.stated or _is_number(left - right)):
            return None
        points, theta = self.points(), self.problem.theta
        if exact:  # it must hold away from the minimum too
            points = [p.moved({k: [1.3 * p.values[k][0] + 0.7] for k in theta}) for p in points]
        for point in points:
            a, b = point(left), point(right)
            if not abs(a - b) <= _rounding_error(left - right, point, rounded) + FIT_ACCURACY * abs(
                a
            ):
                return say("check.line.on_data", left=shown(a), right=shown(b))
        return "data" if points else "needs_data"

    def is_determined(self, tree: t.Node) -> bool:
        """Whether the values stated so far leave it only one value."""
        if tree == t.COUNT:
            return bool(self.count)
        values = [point(tree) for point in self.points()]
        return len(values) > 1 and all(close(value, values[0]) for value in values)

    def state(self, left: t.Node, number: t.Node) -> str:
        """Take a value as a fact about the data. An estimate is a result, and cannot be one."""
        moving = set(self.problem.theta) & set(t.names(left))
        if left == t.COUNT and isinstance(number, t.Num) and number.value >= 1:
            self.count = int(number.value)
        elif not moving or (
            self.stated and moving == set(self.problem.theta) and left not in moving
        ):
            self.stated.append(left - number)
        else:
            return "needs_data"
        return "given"


def _rounding_error(tree: t.Node, point: Point, rounded: bool) -> Number:
    """How much a tree's value may owe to the rounding of its numbers."""
    numbers = t.unique(part for part in t.walk(tree) if isinstance(part, t.Num))
    error: Number = 0
    for number in numbers:
        places = next((k for k in range(30) if 10**k % number.value.denominator == 0), 30)
        unit = Fraction(1, 10**places)
        while number.value % (10 * unit) == 0 and number.value > 1000 * unit:
            unit *= 10  # the zeros of 1466820 may only fill places
        if places or (rounded and number.value > 2):
            higher = t.Num(number.value + unit / 2)
            error += abs(point(t.substitute(tree, {number: higher})) - point(tree))
    return error
