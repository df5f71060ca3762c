"""The writer's slips so far, and premises that were not checked, to see what follows from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import holds, vanishes
from symreg.checking.notes.judging.verdicts import verdict
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.worlds.drawing import Case, Equation
from symreg.checking.notes.worlds.nodes import ZERO, At, Estimate, indices
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided
from symreg.checking.report import Finding
from symreg.core import tree as t

REMEMBERED = 3  # of the latest wrong equations
MOST_READINGS = 4
MOST_EQUATIONS = 4


class Mistakes:
    def __init__(self, context: Context) -> None:
        self.context, self.known = context, context.known
        self.believed: dict[t.Node, t.Node] = {}  # wrong meanings of names and derivatives
        self.believed_line = 0
        self.equations: list[tuple[t.Node, int]] = []  # gaps taken for zero, each with its line
        self.slips: set[int] = set()  # the lines that were called wrong

    def record(self, statements: Sequence[Statement], line: int) -> None:
        if not statements:
            return
        definitions, statement = self.known.definitions, statements[0]
        left, right = (_unmoved(statement, side) for side in (statement.left, statement.right))
        is_meaning = isinstance(left, t.Partial) or left in definitions
        circular = left in definitions.uses(right) or left in t.walk(right)
        if (
            is_meaning
            and right != ZERO
            and not circular
            and set(indices(right)) <= set(indices(left))
        ):
            self.believed[left], self.believed_line = right, line
        if isinstance(left, t.Partial) and left.wrt[0] in self.known.theta:
            self.equations.append((right, line))
        elif not is_meaning or isinstance(definitions.get(left), Estimate):  # type: ignore[call-overload]
            is_free = not definitions.leaves(statement.gap).isdisjoint(self.known.theta)
            if not is_free or right == ZERO or left in self.known.theta:  # else it only rewrites
                self.equations.append((t.Add((left, -right)), line))

    def cases(self) -> Iterator[tuple[Case, int]]:
        """Worlds in which the slips are true, each with the line to blame."""
        known = self.known
        theta = known.theta
        if self.believed:
            yield Case(believed=tuple(self.believed.items())), self.believed_line
        slopes = [t.Partial(known.loss, (name,)) for name in theta[:MOST_EQUATIONS]]
        for gap, line in self.equations[::-1][:REMEMBERED]:
            uses = known.definitions.uses(gap)
            if not (uses & set(theta) or known.definitions.estimates(gap)):
                data = tuple(c.name for c in known.problem.columns if c.name in uses)
                yield Case((Equation(gap, data),)), line
                continue
            yield Case((Equation(gap, theta),), tied=True), line
            for k in range(len(slopes)) if len(slopes) > 1 else ():
                system = [gap, *slopes[:k], *slopes[k + 1 :]]
                yield Case(tuple(Equation(u, theta) for u in system), tied=True), line

    def followed(self, false: Sequence[Statement], link: Link) -> int:
        """The line of a slip from which a false line follows, or 0."""
        for case, line in self.cases() if link.sign != "≠" else ():
            for statement in false[:MOST_READINGS]:
                steps = [replace(statement, left=statement.previous)] * link.is_after_right
                with suppress(Misfit, OutOfRange, Undecided, RecursionError):
                    claims = [statement, *steps * bool(case.believed)]
                    if any(self._follows(claim, link, case) for claim in claims):
                        self.record([replace(statement, case=case)], line)
                        return line
        return 0

    def blamed(self, line: int, source: int) -> Finding:
        """The verdict on a line that follows from another, which did not pass."""
        if source in self.slips:
            return verdict("carried", line, line=str(source))
        return verdict("tested", line, "given_line", line=str(source))

    def _follows(self, statement: Statement, link: Link, case: Case) -> bool:
        sides = (statement.left, statement.right)
        is_slope = self.known.definitions.holds(t.Partial, *sides) and ZERO not in sides
        if (case.tied and is_slope) or not holds(self.context, *sides, case, link.sign):
            return False
        is_solved = is_slope and (case.equations or statement.is_moved)  # where 0 = 0 shows nothing
        return not (is_solved and vanishes(self.context, statement.left, case))


def _unmoved(statement: Statement, side: t.Node) -> t.Node:
    return side.body if statement.is_moved and isinstance(side, At) else side
