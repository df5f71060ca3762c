"""A link as it is written, and what it states under one reading."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from symreg.checking.notes.naming.meaning import meant
from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.reading.syntax import (
    Applied,
    Chain,
    Ranged,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.drawing import ANY, Case, Equation
from symreg.checking.notes.worlds.nodes import (
    ZERO,
    Moment,
    as_row,
    at,
    index,
    indices,
    numbers_rows,
    transposed,
    varies,
)
from symreg.checking.notes.worlds.values import Misfit
from symreg.core import tree as t
from symreg.core.distributions import NORMAL

# What a general formula holds, with the slips that are made in one. Other numbers come from data.
_FORMULA_NUMBERS = (*range(10), Fraction(1, 2))
LONG = 5  # names in an equation, past which one change does not make it true by chance


@dataclass(frozen=True)
class Link:
    chain: Chain
    left: t.Node  # the head of the chain
    previous: t.Node  # the side just before, which may be wrong
    right: t.Node
    line: int
    sign: str = "="
    defines: bool = False  # it may say what a conventional name means
    is_after_right: bool = False  # the link before it was right
    is_after_example: bool = False  # but only for one example
    slip: int = 0  # the line of the slip that the side before it holds
    is_adrift: bool = False  # the link before it is in doubt, so only the step can be wrong
    conditions: tuple[Equation, ...] = ()  # those beside it, such as "if y = 1"
    test: t.Node | None = None  # an inequality on its own line, such as "if m > 0"
    is_conditional: bool = False  # one beside it is no equation, and could not be used

    @property
    def is_named(self) -> bool:
        return head_of(self.left) is not None

    @property
    def is_numbered(self) -> bool:
        """Whether a derivative in it is by the value on row i, which speaks of the whole table."""
        slopes = (u for u in t.walk(self.left) if isinstance(u, t.Partial))
        names = [name for u in slopes for name in written_names(*u.wrt)]
        return any(name.text.endswith("_i") or t.Name("i") in name.sup for name in names)

    @property
    def is_unnumbered(self) -> bool:
        """Whether it has no sum, no design matrix and no row's number."""
        parts = list(written_parts(self.left, self.previous, self.right))
        names = [u for u in parts if isinstance(u, t.Name) and u.text[0] in "xyXY"]
        is_whole = any(u.text[0] == "X" for u in names) or Ranged in map(type, parts)
        return not (is_whole or any(re.search("_[in]", u.text) or u.sup for u in names))

    @property
    def variables(self) -> set[str]:
        """The z of σ(z) or of d/dz on the left, which stands for any value."""
        left = ungrouped(self.left)
        listed = left.args if isinstance(left, Applied) else getattr(left, "wrt", ())
        return {name.text for name in listed if isinstance(name, t.Name)}

    @property
    def is_long(self) -> bool:
        return len(written_names(self.left, self.right)) >= LONG and self.sign == "="

    @property
    def has_both_forms(self) -> bool:
        """Whether one name is written with a hat and without, so that the hat means something."""
        names = written_names(self.left, self.right)
        return any(name.text in self.hatted and not name.accent for name in names)

    @property
    def hatted(self) -> set[str]:
        """The names that a hat or a star marks as estimates, which ŷ and x* are not."""
        names, others = written_names(self.left, self.right), {"hat": "yY", "star": "xXyY"}
        return {u.text for u in names if u.accent in others and u.text[0] not in others[u.accent]}

    @property
    def is_after_work(self) -> bool:
        """Whether it follows a right link that did more than rename, or apply the chain rule."""
        slopes = (part.body for part in t.walk(self.previous) if isinstance(part, t.Partial))
        return self.is_after_right and not any(map(head_of, (self.previous, *slopes)))

    @property
    def is_zeroed(self) -> bool:
        """Whether the chain is set to zero somewhere."""
        return ZERO in map(ungrouped, self.chain.trees)

    @property
    def has_values(self) -> bool:
        numbers = (u for u in t.walk(t.Add((self.left, self.right))) if isinstance(u, t.Num))
        return any(number.value not in _FORMULA_NUMBERS for number in numbers)

    @property
    def has_numbers(self) -> bool:
        """Whether it may be about one table, and not about all."""
        sides = (self.left, self.right)
        has_sum = any(isinstance(u, t.Num) and u.value > 2 for u in t.walk(self.right))
        return self.has_values or has_sum or not all(map(written_names, sides))


@dataclass(frozen=True)
class Statement:
    reading: Reading
    left: t.Node
    right: t.Node
    previous: t.Node
    is_moved: bool = False  # its parameters, written with no hats, are taken at the minimum
    states: str = ""  # "model" or "loss", if that is all it does
    case: Case = ANY  # in which it was found false
    is_named: bool = False  # its left side was written as a name, whatever that stands for

    @property
    def is_worked_out(self) -> bool:
        """Whether it holds a derivative, a moment or an estimate."""
        definitions = self.reading.known.definitions
        return definitions.holds(t.Partial | Moment, self.gap) or definitions.estimates(self.gap)

    @property
    def is_of_loss(self) -> bool:
        """Whether its left side is the loss or a derivative of it."""
        known, tree = self.reading.known, self.left
        while tree != known.loss and (tree in known.definitions or isinstance(tree, t.Partial)):
            tree = tree.body if isinstance(tree, t.Partial) else known.definitions[tree]  # type: ignore[index]
        return tree == known.loss and self.right != ZERO and not self.is_moved

    @property
    def shows_scale(self) -> bool:
        """Not if the loss is on both sides, as in ∇L = ∂L/∂w."""
        return self.is_of_loss and not replace(self, left=self.right).is_of_loss

    @property
    def is_of_a_row(self) -> bool:
        """Whether it has a row's value with no sum, beside a quantity of the whole table."""
        known = self.reading.known
        if known.definitions.estimates(self.gap):
            is_exact = known.inputs and (known.theta[1:] or known.distribution is NORMAL)
            is_exact = is_exact and not known.penalty
            return varies(self.gap) and not is_exact  # a line goes through a single point
        return varies(self.right) and not varies(self.left)

    @property
    def gap(self) -> t.Node:
        return self.left if self.right == ZERO else t.Add((self.left, -self.right))


def has_hats(chain: Chain) -> bool:
    """On anything but the prediction."""
    names = written_names(*chain.trees)
    return any(u.accent == "hat" and u.text != "y" and u.text[:2] != "y_" for u in names)


def sides_of(reading: Reading, *written: t.Node) -> list[t.Node]:
    """Their meanings. If one letter numbers rows, it is the row that a bare name has too."""
    reading.hats = has_hats(reading.chain)
    for key in sorted(reading.page.keys(*written)):
        if definition := reading.context.defined.get((key, False)):
            reading.habits |= definition.picks
    sides = [meant(reading, written[0])]
    with reading.within(is_defining=False):
        sides += [meant(reading, tree) for tree in written[1:]]
    letters = [k for side in sides for k in indices(side) if numbers_rows(side, k)]
    letter = index("i") if index("i") in letters or not letters else letters[0]
    if letters:
        rowed = [as_row(side, letter) for side in sides]
        sides = [u or at(side, {letter: t.ROW}) for u, side in zip(rowed, sides, strict=True)]
    return sides


def read(reading: Reading, link: Link, may_move: Callable[[Statement, Link], bool]) -> Statement:
    known, definitions = reading.known, reading.known.definitions
    written = [link.left, link.right, *[link.previous] * link.is_after_right]
    if link.defines and (head := head_of(link.left)):
        reading.newly = reading.page.slot(head.name)[0]
    left, right, *rest = sides_of(reading, *written)
    *terms, last = t.terms_of(right)
    if (
        terms
        and re.fullmatch(r"(?i)const(ant)?s?|c", getattr(last, "text", ""))
        and reading.context.unknown(last)
    ):
        nudged: dict[t.Name, t.Node] = {name: name * t.node(9) / 10 for name in known.theta}
        right = t.Add(
            (*terms, at(left - t.Add(tuple(terms)), nudged))
        )  # whatever holds no parameter
    previous, states = rest[0] if rest else left, ""
    response = known.problem.response
    if response and known.prediction and link.sign in "=≈" and link.previous is link.left:
        table = known.table(response, getattr(response, "text", "X"))
        if left in (response, table):
            states = "model"
            if definitions.leaves(right).isdisjoint(t.names(response)) or reading.choose(
                "fit", [0, 1]
            ):
                left = previous = (
                    known.prediction if left == response else reading.table(known.prediction)
                )
    if link.defines and left in (known.loss, *known.row_losses):
        states = "loss"
    if link.sign == "=" and definitions.holds(t.Partial, left, right) and reading.may_hold_arrays:
        with suppress(Misfit):  # which is met again when the statement is tried
            rows, columns = reading.shape(right)
            if rows != columns and reading.shape(left) == (columns, rows):
                right = transposed(right)  # books differ on whether a gradient is a row
    if reading.hats and link.previous is link.left and definitions.holds(t.Partial, left):
        used, estimates = definitions.uses(right), known.estimates()
        solved = {name: hat for name, hat in estimates.items() if hat in used and name not in used}
        if solved and not used.isdisjoint(known.theta) and reading.choose("solved", [True, False]):
            left = previous = at(left, solved)  # those that are found already have been put in
    if link.test:  # where it fails, a row says nothing, and a table is passed over
        left = t.call("where", link.test, left, right if indices(link.test) else ZERO / ZERO)
    found = Statement(reading, left, right, previous, states=states, is_named=link.is_named)
    if not may_move(found, link) or not reading.choose("at the minimum", [False, True]):
        return found
    left, right, previous = map(reading.at_minimum, (left, right, previous))
    return Statement(reading, left, right, previous, is_moved=True, is_named=link.is_named)
