"""What the statistical topics share: the model at its estimates, on a sheet of their own."""

from collections.abc import Generator
from copy import copy
from dataclasses import replace
from typing import Any

from symreg.core import tree as t
from symreg.core.steps import Scope, Step
from symreg.deriving.centring import short_name
from symreg.deriving.claims import ONE, identity, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, total
from symreg.deriving.system import System
from symreg.document.blocks import Block, Display, say

Working = tuple[Any, ...]  # a right side, the rule that gives it, and what fills the rule's wording


def aside(context: Context) -> Context:
    """A copy whose definitions stay its own, without the numbers that the estimates were given."""
    own = copy(context)
    own.definitions = {n: tree for n, tree in context.definitions.items() if n.accent != "hat"}
    return own


def chain(left: t.Node, *lines: Working, label: str = "") -> list[Step]:
    """left = a = b = ..., with the last line numbered if there is a label."""
    *before, last = (identity(left, *line) for line in lines)
    return [*before, replace(last, label=label)]


def boxed(context: Context, *steps: Step, scope: Scope | None = None) -> Display:
    return Display(tuple(s.statement for s in context.check(*steps, scope=scope)), boxed=True)


def hat(name: t.Name) -> t.Name:
    return replace(name, accent="hat")


def root(tree: t.Node) -> t.Node:
    return t.call("sqrt", tree)


def deviation(context: Context) -> t.Name:
    """s, the estimate of the errors' standard deviation."""
    return context.fresh("s", "u")


def t_ratio(context: Context) -> t.Name:
    return context.fresh("T", "V")


def critical(context: Context) -> t.Name:
    return context.fresh("t", "q", accent="star")


def student(context: Context, freedom: t.Node) -> t.Name:
    """The t distribution, spelt out if the reader has another use for its letter."""
    if critical(context).text == "t":
        return t.Name("t", sub=(freedom,))
    return t.Name("Student", args=(freedom,))


def counted(context: Context, weight: t.Node) -> int:
    """The number of rows of the data that have any weight."""
    return round(context.value(t.COUNT if weight == ONE else t.Sum(t.call("sign", weight))))


def residual_at_estimate(context: Context) -> t.Name:
    own = context.residual
    return hat(own if isinstance(own, t.Name) else context.fresh("e", "r", "d", row=True))


def named(context: Context, column: t.Node) -> Generator[Block, None, t.Name]:
    """A short name for a column, with its definition if the reader has not met it."""
    for name, tree in context.definitions.items():
        if tree == column and name.row and not name.args:
            return name
    if (name := short_name(context, column)) != column:
        yield text(say("estimates.write", definition=context.definition(name)))
    return name


def predictor(system: System, columns: tuple[t.Node, ...] = ()) -> t.Node:
    """Σ parameter·column"""
    return total(*map(product, system.theta, columns or system.basis))


def slopes(system: System, intercept: t.Name | None) -> list[tuple[t.Name, t.Node]]:
    """Each other parameter, with its column."""
    return [pair for pair in zip(system.theta, system.basis, strict=True) if pair[0] != intercept]


def weights_hold_response(context: Context) -> bool:
    """Such weights are random themselves, and so say nothing of the errors' variance."""
    problem = context.problem
    return bool(problem.squares and problem.squares.rows.weight.has(*problem.target.free_symbols))


def obstacle(context: Context) -> str | None:
    """How the problem differs from plain least squares that is linear in its parameters."""
    if context.problem.prediction is None:
        return "bare"
    if not context.problem.squares:
        return "loss"
    if not context.system:
        return "nonlinear"
    return "penalty" if context.system.penalties else None
