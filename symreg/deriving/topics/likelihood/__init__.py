"""The loss as a negative log-likelihood: the distribution under which its minimum is likeliest."""

from collections.abc import Generator, Iterator

import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import RowSum, RowSymbol
from symreg.core.steps import Identity, Ref, Sign, Step
from symreg.deriving.claims import ONE, ZERO, follows, given, identity, ref, series, text, vanishing
from symreg.deriving.context import Context
from symreg.deriving.layout import product, total
from symreg.deriving.numbers import equals, stated
from symreg.deriving.topics.estimates import (
    aside,
    chain,
    counted,
    hat,
    obstacle,
    residual_at_estimate,
    weights_hold_response,
)
from symreg.deriving.topics.likelihood.families import FAMILIES, Family, Row, log
from symreg.document.blocks import Block, Display, Heading, say

LIKELIHOOD, ELL = t.Name("ℒ"), t.Name("ℓ")
IN_LOSS = Ref("log-likelihood")


def sections(context: Context) -> Iterator[Block]:
    context, problem = aside(context), context.problem
    yield Heading(say("likelihood.heading"))
    reason = "weights" if weights_hold_response(context) else obstacle(context)
    if problem.response is None or reason == "weights":
        yield text(say(f"likelihood.not.{reason}"))
        return
    weight = context.spelling.tree(problem.squares.rows.weight) if problem.squares else ONE
    scales = context.fresh("sigma", "nu"), context.fresh("tau", "kappa")
    row = Row(problem.response, context.prediction, context.residual, weight, *scales)
    multiple = _multiple(context)
    for family in (make(row) for make in FAMILIES):
        if context.holds(Identity(t.Relation(t.Sum(family.cost), multiple * context.loss))):
            context.assume_positive(*family.positive)
            yield from _sections(context, family, row, product(multiple, 1 / family.divisor))
            return
    outside = problem.loss.xreplace(dict.fromkeys(problem.sums, sp.S.Zero))
    yield text(say("likelihood.not." + ("penalty" if outside.has(*problem.symbols) else "loss")))


def _multiple(context: Context) -> t.Node:
    """What undoes a loss's constant factor: n for a mean, 2n for half of one."""
    problem = context.problem
    if problem.squares:
        return context.spelling.tree(1 / problem.squares.scale)
    factor, rest = problem.loss.as_independent(RowSum, as_Add=False)
    if isinstance(rest, RowSum):
        moving = (*problem.symbols, *rest.atoms(RowSymbol))
        factor *= sp.factor_terms(rest.args[0]).as_independent(*moving, as_Add=False)[0]
    size = -factor if factor.is_negative else factor
    return context.spelling.tree(1 / size) if size.is_positive else ONE


def _sections(context: Context, family: Family, row: Row, factor: t.Node) -> Iterator[Block]:
    """The log-likelihood is a constant less `factor` times the loss."""
    yield from _log_likelihood(context, family, row, factor)
    names = {"loss": context.loss, "log": ELL, "scale": family.scale or ""}
    first, last = context.problem.theta[0], context.problem.theta[-1]
    second = t.Partial(context.loss, (first, last))
    curvature = identity(t.Partial(ELL, (first, last)), -product(factor, second), "by", IN_LOSS)
    where = say("likelihood.maximum." + ("linear" if context.system else "local"), **names)
    if not family.scale:
        yield Heading(say("likelihood.maximum.heading"))
        yield text(say("likelihood.maximum.multiple", **names))
        yield context.steps(curvature)
        yield text(where)
    else:
        slope, solved = yield from _likeliest_scale(context, family, family.scale)
        yield Heading(say("likelihood.maximum.heading"))
        yield text(say("likelihood.maximum.scale", **names))
        yield context.steps(*_along_scale(family, family.scale, solved))
        if family.name == "laplace":
            yield text(say("likelihood.maximum.corners", **names))
        else:
            yield text(say("likelihood.maximum.mixed", **names))
            yield context.steps(*_across(context, family.scale, factor, slope), curvature)
            yield text(say("likelihood.maximum.blocks", **names), where)
    if context.rows and context.estimate:
        yield from _on_data(context, family, row.weight)


def _log_likelihood(context: Context, family: Family, row: Row, factor: t.Node) -> Iterator[Block]:
    letters = ("p", "f") if family.scale else ("P", "Pr")
    density, loss = context.fresh(*letters, row=True, args=(row.y,)), context.loss
    shown = {"y": row.y, "mean": row.mean, "residual": row.residual, "scale": row.tau}
    variance = product(row.sigma**2, 1 / row.weight)
    yield text(say(f"likelihood.{family.name}", variance=variance, **shown))
    assumed = given(context.define(density, family.density), "assumption", label="density")
    yield context.steps(assumed)
    logarithm = context.define(ELL, log(LIKELIHOOD))
    yield text(say("likelihood.product", likelihood=LIKELIHOOD, log=logarithm))
    split = total(family.constant, -product(1 / family.divisor, t.Sum(family.cost)))
    in_loss = total(family.constant, -(loss if factor == ONE else factor * loss))
    yield context.steps(
        given(context.define(LIKELIHOOD, t.Product(density)), "independence"),
        *chain(
            ELL,
            (t.Sum(log(density)), "log_of_product"),
            (t.Sum(family.log_density), "by", ref(assumed)),
            *[(split, "split_sum")] * (family.constant != ZERO),
            (in_loss, "from_definition", loss),
            label=IN_LOSS.label,
        ),
    )
    key = "likelihood.is_loss" if family.constant == ZERO else "likelihood.only_loss"
    only = say(key, parameters=series(context.problem.theta), loss=loss, log=ELL)
    yield text(only, say(f"likelihood.so.{family.name}"))


def _likeliest_scale(
    context: Context, family: Family, scale: t.Name
) -> Generator[Block, None, tuple[Step, Step]]:
    n, next_power = t.COUNT, scale ** (family.degree + 1)
    yield Heading(say("likelihood.scale.heading"))
    yield text(say("likelihood.scale.differentiate", scale=scale))
    derivative = -(n / scale) + 1 / next_power * t.Sum(family.cost)
    slope = identity(t.Partial(ELL, (scale,)), derivative, "by", IN_LOSS, label="by scale")
    statement = t.Relation(product(scale**family.degree), t.mean(family.cost))
    premise = -next_power / n, vanishing(slope)
    solved = follows(statement, [premise], "set_to_zero", ref(slope), label="scale")
    yield context.steps(slope, solved)
    residual = residual_at_estimate(context)
    hats = {scale: hat(scale), context.residual: residual}
    yield text(say("likelihood.scale.estimate", residual=residual))
    yield Display((t.substitute(statement, hats),), boxed=True)
    if context.system:
        yield text(say("likelihood.scale.biased", count=n, freedom=n - len(context.system.theta)))
    return slope, solved


def _along_scale(family: Family, scale: t.Name, solved: Step) -> list[Step]:
    n, k, second = t.COUNT, family.degree, t.Partial(ELL, (scale, scale))
    factor, size = (k + 1) / scale ** (k + 2), product(k * n / scale**2)
    return [
        identity(second, n / scale**2 - factor * t.Sum(family.cost), "again"),
        follows(t.Relation(second, -size), [(factor * n, solved)], "by", ref(solved)),
        Step(Sign(t.Relation(-size, ZERO, "<"), size), "positive", (scale,)),
    ]


def _across(context: Context, sigma: t.Name, factor: t.Node, slope: Step) -> list[Step]:
    first, factor = context.problem.theta[0], product(factor, 2 / sigma)
    mixed, gradient = t.Partial(ELL, (sigma, first)), t.Partial(context.loss, (first,))
    return [
        identity(mixed, factor * gradient, "by", ref(slope)),
        follows(t.Relation(mixed, ZERO), [(factor, t.Relation(gradient, ZERO))], "stationary"),
    ]


def _on_data(context: Context, family: Family, weight: t.Node) -> Iterator[Block]:
    cost, count, facts = context.value(t.Sum(family.cost)), counted(context, weight), []
    if count < context.value(t.COUNT):
        yield text(say("estimates.weightless", count=t.Relation(t.COUNT, t.node(count))))
    if family.scale:
        spread = cost / count
        facts.append(equals(product(hat(family.scale) ** family.degree), spread))
        if spread:  # a perfect fit has no greatest likelihood
            values = {
                family.scale: t.decimal(spread) ** (ONE / family.degree),
                t.COUNT: t.node(count),
                log(weight): log(weight + (1 - t.call("sign", weight))),  # 0 on a row of no weight
            }
            rest = context.value(t.substitute(family.constant, values))
            facts.append(stated(ELL, rest - cost / (family.degree * spread)))
    else:
        facts.append(stated(total(ELL, product(-family.constant)), -cost))
    yield text(say("likelihood.data"))
    yield Display(tuple(facts))
