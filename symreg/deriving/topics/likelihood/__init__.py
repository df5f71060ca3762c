"""The loss as a negative log-likelihood: the distribution under which its minimum is likeliest."""

import math

import sympy as sp

from symreg.core import tree as t
from symreg.core.arrays.algebra import is_array
from symreg.core.distributions import GAMMA, Distribution
from symreg.core.steps import Identity, Ref, Sign, Step
from symreg.core.sums import constant_factor
from symreg.deriving.arrays.working import indices, variable
from symreg.deriving.claims import chain, follows, given, identity, ref, series, text, vanishing
from symreg.deriving.context import Context, Section
from symreg.deriving.layout import ONE, ZERO, hat, product, total
from symreg.deriving.minimum.result import Minimum
from symreg.deriving.numbers import equals, stated, worked_out
from symreg.deriving.topics.likelihood.density import Density, density
from symreg.deriving.topics.statistics import fitted_residual, weights_hold_response
from symreg.document.blocks import Display, Heading, say

LIKELIHOOD, ELL = t.Name("ℒ"), t.Name("ℓ")
IN_LOSS = Ref("log-likelihood")


def sections(context: Context, minimum: Minimum) -> Section[None]:
    yield Heading(say("likelihood.heading"))
    if is_array(context.problem.residual):
        yield text(say("likelihood.not.vector"))
        return
    problem = context.problem.with_stand_ins
    family = problem.analysis.family
    if family is None or problem.analysis.penalty != 0:
        reason = "weights" if weights_hold_response(problem) else "loss"
        reason = "penalty" if problem.analysis.penalty != 0 else reason
        yield text(say(f"likelihood.not.{reason if problem.sums else 'bare'}"))
        return
    record, row, multiple = family.distribution, density(context, family), _multiple(context)
    is_multiple = Identity(t.Relation(t.Sum(row.cost), multiple * context.loss))
    if record is GAMMA or not context.holds(is_multiple):
        yield text(say("likelihood.not.multiple", distribution=record.name))
        return
    factor = product(multiple, 1 / row.divisor)  # ℓ is a constant less factor·L
    context = context.assume_positive(*row.positive)
    context = yield from _log_likelihood(context, record, row, factor)
    yield from _maximum(context, minimum, row, factor)
    yield from _on_data(context, row, multiple)


def _multiple(context: Context) -> t.Node:
    """What undoes a loss's constant factor: n for a mean, 2n for half of one."""
    problem = context.problem.with_stand_ins
    first, *others = (whole for whole in problem.sums if whole.has(*problem.symbols))
    inside = constant_factor(sp.factor_terms(first.args[0]))[0]
    factor = problem.loss.xreplace({first: inside} | dict.fromkeys(others, 0))
    return context.spelling.tree(1 / (-factor if factor.is_negative else factor)) if factor else ONE


def _maximum(context: Context, minimum: Minimum, row: Density, factor: t.Node) -> Section[None]:
    names = {"loss": context.loss, "log": ELL, "scale": row.scale or ""}
    theta, supply = context.problem.theta, indices(context)
    first, last = (variable(name, supply.of(name)) for name in (theta[0], theta[-1]))
    second = t.Partial(context.loss, (first, last))
    curvature = identity(t.Partial(ELL, (first, last)), -product(factor, second), "by", IN_LOSS)
    where = say("likelihood.maximum." + ("linear" if minimum.system else "local"), **names)
    if not (scale := row.scale):
        yield Heading(say("likelihood.maximum.heading"))
        yield text(say("likelihood.maximum.multiple", **names))
        yield context.steps(curvature)
        yield text(where)
    else:
        slope, solved = yield from _likeliest_scale(context, minimum, row, scale)
        yield Heading(say("likelihood.maximum.heading"))
        yield text(say("likelihood.maximum.scale", **names))
        yield context.steps(*_along_scale(row, scale, solved))
        if context.problem.with_stand_ins.analysis.is_kinked:
            yield text(say("likelihood.maximum.corners", **names))
        else:
            yield text(say("likelihood.maximum.mixed", **names))
            yield context.steps(*_across(context, first, scale, factor, slope), curvature)
            yield text(say("likelihood.maximum.blocks", **names), where)


def _log_likelihood(
    context: Context, record: Distribution, row: Density, factor: t.Node
) -> Section[Context]:
    name, letters = (
        record.name.lower(),
        ("P", "Pr") if record.support.whole else ("p", "f", "q", "g"),
    )
    p, loss = context.fresh(*letters, row=True, args=(row.arguments["y"],)), context.loss
    assumed = given(t.Relation(p, row.formula), "assumption", label="density")
    joint = given(t.Relation(LIKELIHOOD, t.Product(p)), "independence")
    logarithm = t.Relation(ELL, t.call("log", LIKELIHOOD))
    context = context.define(assumed.statement, joint.statement, logarithm)
    yield text(
        say(f"likelihood.{name}", residual=context.residual, variance=row.variance, **row.arguments)
    )
    yield context.steps(assumed)
    yield text(say("likelihood.product", likelihood=LIKELIHOOD, log=logarithm))
    apart = total(row.constant, -product(1 / row.divisor, t.Sum(row.cost)))
    in_loss = total(row.constant, -(loss if factor == ONE else factor * loss))
    yield context.steps(
        joint,
        *chain(
            ELL,
            (t.Sum(t.call("log", p)), "log_of_product"),
            (t.Sum(row.logarithm), "by", ref(assumed)),
            *[(apart, "split_sum")] * (row.constant != ZERO),
            (in_loss, "from_definition", loss),
            label=IN_LOSS.label,
        ),
    )
    key = "likelihood.is_loss" if row.constant == ZERO else "likelihood.only_loss"
    only = say(key, parameters=series(context.problem.theta), loss=loss, log=ELL)
    yield text(only, say(f"likelihood.so.{name}"))
    return context


def _likeliest_scale(
    context: Context, minimum: Minimum, row: Density, scale: t.Name
) -> Section[tuple[Step, Step]]:
    n, next_power = t.COUNT, scale ** (row.degree + 1)
    yield Heading(say("likelihood.scale.heading"))
    yield text(say("likelihood.scale.differentiate", scale=scale))
    derivative = -(n / scale) + 1 / next_power * t.Sum(row.cost)
    slope = identity(t.Partial(ELL, (scale,)), derivative, "by", IN_LOSS, label="by scale")
    statement = t.Relation(product(scale**row.degree), t.mean(row.cost))
    premise = -next_power / n, vanishing(slope)
    solved = follows(statement, [premise], "set_to_zero", ref(slope), label="scale")
    yield context.steps(slope, solved)
    residual = fitted_residual(context)
    hats = {scale: hat(scale), context.residual: residual}
    yield text(say("likelihood.scale.estimate", residual=residual))
    yield Display((t.substitute(statement, hats),), boxed=True)
    if minimum.system:
        yield text(say("likelihood.scale.biased", count=n, freedom=minimum.system.freedom))
    return slope, solved


def _along_scale(row: Density, scale: t.Name, solved: Step) -> list[Step]:
    n, k, second = t.COUNT, row.degree, t.Partial(ELL, (scale, scale))
    factor, size = (k + 1) / scale ** (k + 2), product(k * n / scale**2)
    return [
        identity(second, n / scale**2 - factor * t.Sum(row.cost), "again"),
        follows(t.Relation(second, -size), [(factor * n, solved)], "by", ref(solved)),
        Step(Sign(t.Relation(-size, ZERO, "<"), size), "positive", (scale,)),
    ]


def _across(
    context: Context, first: t.Name | t.Entry, sigma: t.Name, factor: t.Node, slope: Step
) -> list[Step]:
    factor = product(factor, 2 / sigma)
    mixed, gradient = t.Partial(ELL, (sigma, first)), t.Partial(context.loss, (first,))
    return [
        identity(mixed, factor * gradient, "by", ref(slope)),
        follows(t.Relation(mixed, ZERO), [(factor, t.Relation(gradient, ZERO))], "stationary"),
    ]


def _on_data(context: Context, row: Density, multiple: t.Node) -> Section[None]:
    if (fit := context.fit) is None:
        return
    facts, greatest = [], fit.statistics.log_likelihood
    if scale := row.scale:
        count, k = round(worked_out(context, t.Sum(t.call("sign", row.weight)))), row.degree
        if count < fit.n:
            yield text(say("estimates.weightless", count=t.Relation(t.COUNT, t.node(count))))
        cost = worked_out(context, multiple) * worked_out(context, context.loss, fit.loss)
        facts.append(equals(product(hat(scale) ** k), cost / count))
        if greatest is None and cost and count == fit.n:  # a fit with corners reports none
            constant = t.substitute(row.constant, {scale: t.decimal(cost / count) ** (ONE / k)})
            greatest = float(worked_out(context, constant - t.COUNT / k))
    # A perfect fit has no greatest likelihood, and data outside the support have none at all.
    if greatest is not None and math.isfinite(greatest):
        facts.append(stated(ELL, greatest))
    if facts:
        yield text(say("likelihood.data"))
        yield Display(tuple(facts))
