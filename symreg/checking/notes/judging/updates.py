"""Update rules: a step of descent, of stochastic descent or of Newton's method."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from symreg.checking.notes.judging import explanations
from symreg.checking.notes.judging.mistakes import Mistakes
from symreg.checking.notes.judging.repairs import is_near_miss
from symreg.checking.notes.judging.statements import Link, Statement, sides_of
from symreg.checking.notes.judging.trials import holds, ratio
from symreg.checking.notes.judging.verdicts import unchecked, undefined, verdict, wrong
from symreg.checking.notes.naming.context import Context, Use
from symreg.checking.notes.naming.conventions import LOG_LIKELIHOODS, RATES
from symreg.checking.notes.naming.derivatives import bindings
from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.quantities import inverse
from symreg.checking.notes.naming.reading import Reading, readings
from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.reading.syntax import Unread, written_names, written_parts
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.nodes import ONE, at, indices, varies
from symreg.checking.notes.worlds.values import Misfit, Undecided
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import say

INDUCTION_STEPS = 3


def update(context: Context, link: Link, mistakes: Mistakes) -> Finding | None:
    """None if the link is no update rule. The rate may absorb a positive constant."""

    def read(reading: Reading) -> Statement:
        with reading.within(is_defining=True):
            (left,) = sides_of(reading, link.left)
        if not is_parameter(reading, left):
            raise Unread("")
        (right,) = sides_of(reading, link.right)
        reading.values(t.Add((left, -right)))
        return Statement(reading, left, right, left)

    def is_step(statement: Statement) -> bool:
        is_kept = is_parameter(statement.reading, statement.left)
        return is_kept and any(_methods(context, statement, Case()))

    found: list[Statement] = []
    with suppress(Undecided):
        for _, statement in readings(context, link.chain, read):
            if isinstance(statement, Unread) and not found:
                return None
            if isinstance(statement, Exception) or "unusual" in statement.reading.notes:
                continue
            if not found:
                closed = _closed_form(context, statement, link)
                if closed or not _is_update(context, statement, link):
                    return closed
            found.append(statement)
            if key := next(_methods(context, statement, Case()), None):
                context.steps[statement.left] = statement.right
                context.declared.update(_rates(context, statement))
                context.uses.append(Use(statement.right))
                return verdict("tested", link.line, key)
    if not found:
        return None
    for case, line in mistakes.cases():
        if case.believed and any(next(_methods(context, u, case), None) for u in found):
            return mistakes.blamed(link.line, line)
    statement = found[0]
    rates = _rates(context, statement)
    if others := [k for k in context.unknown(statement.right) if k not in rates]:
        return undefined(link.line, others)
    slopes = (u for u in written_parts(link.right) if isinstance(u, t.Partial))
    letters = (context.page.slot(name)[0] for u in slopes for name in written_names(u.body))
    may_rise = any(key.text in LOG_LIKELIHOODS and key not in context.confirmed for key in letters)
    if context.page.has_words and (may_rise or not is_near_miss(context, found, is_true=is_step)):
        return unchecked(link.line, "unexplained")
    small = (u for u in t.walk(statement.right) if isinstance(u, t.Num) and 0 < u.value < 1)
    rate = rates[0] if rates else next(small, ONE)
    context.declared.update(rates)
    descent = t.Add((statement.left, -(rate * _slope(context.known.loss, statement.left))))
    said = explanations.why(
        context, replace(statement, left=descent), replace(link, sign="=", defines=False)
    )
    return wrong(link.line, say("check.line.no_descent"), *said)


def stable_rates(context: Context, statement: Statement, link: Link) -> Finding | None:
    """η < 2/λ, where λ is the largest eigenvalue of a constant Hessian."""
    known, rate = context.known, statement.left
    if link.sign not in "<≤" or not isinstance(rate, t.Name) or canonical(rate.text) not in RATES:
        return None
    vector = t.Matrix(known.orders[0], 1) if known.orders[0][1:] else known.theta[0]
    limit = 2 / t.call("max_eigenvalue", _slope(_slope(known.loss, vector), vector))
    if link.sign == "<" and holds(context, limit, statement.right, Case()):
        return verdict("tested", link.line, "stable")
    return unchecked(link.line, "rate") if known.definitions.uses(statement.right) else None


def _rates(context: Context, statement: Statement) -> list[t.Name]:
    """Its learning rate: a name that is called one, or else the only unknown number."""
    leaves = sorted(context.known.definitions.leaves(statement.right), key=repr)
    own = context.known.own.values()
    named = [k for k in leaves if canonical(k.text) in RATES and k not in own]
    unknown = [k for k in context.unknown(statement.right) if not (k.shape or k.row)]
    unknown = [k for k in unknown if k.text != "Δ"]  # Δw is the whole step
    return named or (unknown if len(unknown) == 1 else [])


def _is_update(context: Context, statement: Statement, link: Link) -> bool:
    definitions = context.known.definitions
    if link.sign == "←" or "next" in statement.reading.notes:
        return not definitions.leaves(statement.right).isdisjoint(
            definitions.leaves(statement.left)
        )
    right = definitions.get(statement.right, statement.right)  # type: ignore[call-overload]
    is_rated = any(canonical(k.text) in RATES for k in _rates(context, statement))
    is_kept = statement.left in t.terms_of(right) and right != statement.left
    return is_kept or (is_rated and definitions.leaves(statement.left) <= definitions.leaves(right))


def _slope(loss: t.Node, variable: t.Node) -> t.Node:
    return t.Partial(loss, (variable,))  # type: ignore[arg-type]


def _methods(context: Context, statement: Statement, case: Case) -> Iterator[str]:
    known, variable = context.known, statement.left
    step, slope = t.Add((variable, -statement.right)), _slope(known.loss, variable)
    divisors = (part.bottom for part in t.walk(step) if isinstance(part, t.Div))
    if varies(step) and any(t.COUNT in t.walk(divisor) for divisor in divisors):
        return  # it divides by the number of rows, and so has lost its sum
    tries = [("update", t.Sum(step) if varies(step) else step, slope)]
    tries += [("update", step, _slope(loss, variable)) for loss in known.row_losses if varies(step)]
    tries += [("newton", step, t.Mul((inverse(_slope(slope, variable)), slope)))]
    for key, taken, direction in tries:
        if (factor := ratio(context, taken, direction, case)) and factor > 0:
            yield key


def _closed_form(context: Context, statement: Statement, link: Link) -> Finding | None:
    """θ^(k) as a formula in k and θ^(0), against the first few steps of the last update rule."""
    variable, step = statement.left, context.steps.get(statement.left)
    counters, starts = indices(statement.right), context.unknown(statement.right)
    if (
        "iterate" not in statement.reading.notes
        or not step
        or len(counters) != 1
        or len(starts) != 1
    ):
        return None
    formula, iterate = at(statement.right, {starts[0]: variable}), variable
    with suppress(Misfit, Undecided, Unread):
        for k in range(INDUCTION_STEPS):
            now = Statement(
                statement.reading, iterate, at(formula, {counters[0]: t.node(k)}), iterate
            )
            if not holds(context, now.left, now.right, Case()):
                return wrong(link.line, say("check.line.iterate", count=str(k)))
            iterate = at(step, bindings(variable, iterate))
        return verdict("tested", link.line)
    return None
