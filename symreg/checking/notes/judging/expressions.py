"""Lines that are no equation: what is minimised, a proportion, and an expression alone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from symreg.checking.notes.judging.repairs import is_near_miss
from symreg.checking.notes.judging.standard import recognised
from symreg.checking.notes.judging.statements import Link, Statement, sides_of
from symreg.checking.notes.judging.trials import FEW, algebra, holds, is_met, ratio
from symreg.checking.notes.judging.verdicts import (
    unchecked,
    undefined,
    verdict,
    wrong,
)
from symreg.checking.notes.naming.context import Context, Use
from symreg.checking.notes.naming.quantities import column
from symreg.checking.notes.naming.reading import Reading, readings
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    Unread,
)
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.nodes import ZERO, at
from symreg.checking.notes.worlds.values import Misfit
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import say


def _meanings(
    context: Context, link: Link, *written: t.Node
) -> Iterator[tuple[Reading, list[t.Node]]]:
    found = readings(context, link.chain, lambda reading: sides_of(reading, *written))
    for k, (reading, sides) in enumerate(found):
        if isinstance(sides, Unread) and not k:
            raise sides
        if not isinstance(sides, Exception):
            yield reading, sides


def optimised(context: Context, link: Link, body: t.Node, is_least: bool) -> Finding:
    """What is minimised must rise with the loss, and what is maximised must fall."""
    known = context.known
    trees = []
    for reading, (tree,) in _meanings(context, link, body):
        trees.append(tree)
        vector: Any = known.theta[0] if known.problem.has_arrays else t.Matrix(known.theta, 1)
        for form in (tree, t.call("log", tree)):
            factor = ratio(
                context, t.Partial(form, (vector,)), t.Partial(reading.objective(), (vector,))
            )
            if factor and (factor > 0) == is_least:
                context.uses.append(Use(tree))
                return verdict("model", link.line, "loss")
    if not trees or (unknown := context.unknown(*trees)):
        return undefined(link.line, unknown) if trees else unchecked(link.line, "shapes_unsure")
    reading = Reading(context, link.chain)
    false = [Statement(reading, known.loss * (1 if is_least else -1), u, u) for u in trees]
    is_brought_in = cues.has_words(link.chain) and not is_near_miss(context, false)
    if is_brought_in or link.chain.remark:  # which may be a constraint
        return unchecked(link.line, "other_loss")
    return wrong(link.line, say("check.line.not_the_loss"))


def proportional(context: Context, link: Link) -> Finding:
    """The factor may hold the data, but no parameter."""
    known = context.known
    nudged: dict[t.Name, t.Node] = {name: name * t.node(9) / 10 for name in known.theta}
    doubt = None
    for _, (left, right) in _meanings(context, link, link.left, link.right):
        with suppress(Misfit):
            factor = left / right
            vector: Any = column(*known.orders[0])
            mine, theirs = (t.Partial(side, (vector,)) for side in (left, right))
            is_shifted = (ratio(context, mine, theirs) or 0) > 0  # a log
            if (
                is_shifted
                or ratio(context, left, right)
                or (
                    not known.definitions.leaves(left).isdisjoint(known.theta)
                    and holds(context, factor, at(factor, nudged), Case())
                )
            ):
                return verdict("tested", link.line)
        if unknown := context.unknown(left, right):
            doubt = doubt or undefined(link.line, unknown)
        elif not known.definitions.holds(t.Partial, left):
            doubt = doubt or unchecked(link.line, "proportional")
    return doubt or wrong(link.line, say("check.line.not_proportional"))


def alone(context: Context, link: Link) -> Finding:
    """An expression with no sign. What it is said to be is in words, which are not read."""
    known, trees = context.known, []
    for _, (tree,) in _meanings(context, link, link.left):
        trees.append(tree)
        if any((ratio(context, u, known.loss) or 0) > 0 for u in (tree, tree**2)):
            return verdict("model", link.line, "loss")
        for name in known.theta:
            slope = t.Partial(known.loss, (name,))
            if is_met(context, tree, slope, Case()):
                kind = "proved" if algebra(context, tree, slope) == "proved" else "tested"
                return verdict(kind, link.line, "slope", name=name)
        for before, line in context.shown[-1:]:
            if before != ZERO and is_met(context, tree, before, Case()):
                context.shown.append((tree, link.line))
                return verdict("tested", link.line, "rewrites", line=str(line))
    explained = (known.name("u", tree) for tree in trees[:FEW] if not context.unknown(tree))
    return recognised(context, explained, link.line) or unchecked(link.line, "alone")
