"""Confidence and prediction intervals. Each is an error divided by its standard error."""

from functools import partial

from symreg.core import tree as t
from symreg.core.arrays.algebra import transpose
from symreg.core.steps import Ref, Scope
from symreg.deriving.claims import chain, given, identity, ref, text
from symreg.deriving.context import Section
from symreg.deriving.layout import ONE, ZERO, hat, product, sqrt
from symreg.deriving.topics.statistics import critical_value, student, t_statistic
from symreg.deriving.topics.uncertainty.line import INVERSE, Spreads
from symreg.deriving.topics.uncertainty.sampling import (
    LEVEL,
    VARIANCE,
    Sampling,
    expected,
    scaled,
    variance,
)
from symreg.document.blocks import Display, Heading, Inline, Steps, say

MEAN_ERROR, LEVERAGE = Ref("mean error"), Ref("leverage")


def sections(sampling: Sampling, spreads: Spreads) -> Section[None]:
    row, beta = transpose(sampling.new_row), sampling.design.beta
    meanings = row * beta, row * hat(beta), row * sampling.design.gram**-1 * sampling.new_row
    sampling = sampling.define(*map(t.Relation, sampling.new_point(), meanings))
    yield Heading(say("uncertainty.confidence.heading"))
    yield from _parameters(sampling, spreads)
    yield Heading(say("uncertainty.mean.heading"))
    yield from _mean_response(sampling, spreads)
    yield Heading(say("uncertainty.prediction.heading"))
    yield from _new_observation(sampling, spreads.leverage or meanings[-1])


def _interval(sampling: Sampling, centre: t.Node, sd: t.Node) -> Display:
    margin = critical_value(sampling.context) * scaled(sampling.s, sd)
    return Display((t.Relation(centre, margin, "±"),), boxed=True)


def _pivot(
    sampling: Sampling, unknown: t.Name, estimate: t.Name, error: t.Node, sd: t.Node
) -> tuple[Steps, Steps, t.Relation]:
    """The error over its standard deviation is normal; over the estimate of that it is t; and
    that solved for the unknown."""
    context, sigma, s = sampling.context, sampling.sigma, sampling.s
    z, ratio = context.fresh("Z", "U"), t_statistic(context)
    standard, studentised = error / scaled(sigma, sd), error / scaled(s, sd)
    # That σ cancels has nothing to do with what the names stand for.
    context = context.within(Scope(((z, standard), (ratio, studentised)), (sigma, s)))
    normal = t.Relation(standard, t.Name("𝒩", args=(ZERO, ONE)), "∼")
    first = context.steps(given(t.Relation(z, normal), "normal_combination"))
    second = context.steps(
        *chain(ratio, (studentised, "definition"), (z / sqrt(s**2 / sigma**2), "both_by", sigma)),
        given(t.Relation(ratio, student(context, sampling.system.freedom), "∼"), "student"),
    )
    margin = scaled(ratio * s, sd)
    sides = unknown, estimate - margin if error == estimate - unknown else estimate + margin
    (solved,) = context.check(identity(*sides, "solve"))
    return first, second, solved.statement


def _letters(sampling: Sampling) -> dict[str, Inline]:
    """What fills the sentences that lead to an interval."""
    t_star = critical_value(sampling.context)
    ratios = {"z": sampling.context.fresh("Z", "U"), "ratio": t_statistic(sampling.context)}
    limits: dict[str, Inline] = {"critical": t_star, "lowest": -t_star, "level": f"{LEVEL:.0%}"}
    return {"sigma": sampling.sigma, "s": sampling.s, "count": t.COUNT, **ratios, **limits}


def _parameters(sampling: Sampling, spreads: Spreads) -> Section[None]:
    (first, sd), *others = spreads.parameters
    error, freedom, s, sigma = (
        hat(first) - first,
        sampling.system.freedom,
        sampling.s,
        sampling.sigma,
    )
    chi = t.Relation(freedom * s**2 / sigma**2, t.Name("chi", sub=(freedom,)) ** 2, "∼")
    normal, studentised, solved = _pivot(sampling, first, hat(first), error, sd)
    says = partial(say, **_letters(sampling))
    yield text(says("uncertainty.confidence.normal", error=error))
    yield normal
    yield text(says("uncertainty.confidence.unknown"))
    yield sampling.context.steps(given(chi, "chi_squared"))
    yield text(
        says("uncertainty.confidence.student", spread=scaled(s, sd), estimate=hat(first)),
        says("uncertainty.confidence.ratio", share=s**2 / sigma**2),
    )
    yield studentised
    yield text(says("uncertainty.confidence.solve", solved=solved, parameter=first))
    yield _interval(sampling, hat(first), sd)
    for name, sd in others:
        yield text(says("uncertainty.confidence.likewise", parameter=name))
        yield _interval(sampling, hat(name), sd)


def _mean_response(sampling: Sampling, spreads: Spreads) -> Section[None]:
    context, (truth, prediction, h) = sampling.context, sampling.new_point()
    x, beta, leverage = sampling.new_row, sampling.design.beta, context.definitions[h]
    defined = context.definition(truth), context.definition(prediction)
    inputs = spreads.definitions[-1] if spreads.leverage else None
    shown = t.Relation(x, transpose(t.call("tuple", *t.children(inputs.right)))) if inputs else x
    yield text(
        say("uncertainty.mean.row", inputs=shown),
        say("uncertainty.mean.point", truth=defined[0], prediction=defined[1]),
    )
    gap = identity(prediction - truth, transpose(x) * (hat(beta) - beta), "subtract", label="gap")
    yield context.steps(
        gap,
        identity(expected(prediction - truth), ZERO, "unbiased", label=MEAN_ERROR.label),
        *chain(
            variance(prediction),
            (transpose(x) * variance(hat(beta)) * x, "by", ref(gap)),
            (sampling.sigma**2 * leverage, "by", VARIANCE),
            label=LEVERAGE.label,
        ),
    )
    # Under weights a point's leverage is this factor times its weight.
    plain = sampling.system.weight == ONE
    yield text(
        say("uncertainty.mean.factor", variance=sampling.sigma**2 * h, factor=h),
        say("uncertainty.mean.leverage") if plain else None,
    )
    if spreads.leverage:
        lines = chain(h, (leverage, "definition"), (spreads.leverage, "by", INVERSE))
        yield context.define(*spreads.definitions).steps(*lines)
    else:
        yield Display((context.definition(h),))
    yield text(say("uncertainty.mean.so", truth=truth, **_letters(sampling)))
    yield _interval(sampling, prediction, sqrt(h))


def _new_observation(sampling: Sampling, leverage: t.Node) -> Section[None]:
    weight, (truth, prediction, h) = sampling.system.weight, sampling.new_point()
    weight = t.substitute(weight, {n: sampling.at_new(n) for n in t.names(weight) if n.row})
    square, own = sampling.sigma**2, product(1 / weight)
    y, error = sampling.at_new(sampling.design.y), sampling.at_new(sampling.error)
    own_variance, gap = product(square, own), y - prediction
    observation = t.Relation(y, truth + error)
    context = sampling.context.define(observation).assume_noise(error, own_variance)
    says = partial(say, error=error, prediction=prediction, truth=truth, **_letters(sampling))
    yield text(
        says("uncertainty.prediction.new", observation=observation, variance=own_variance),
        None if own == ONE else say("uncertainty.prediction.weight", weight=weight),
    )
    yield text(says("uncertainty.prediction.parts"))
    written_out, parts = t.Add((truth + error, -prediction)), error - (prediction - truth)
    yield context.steps(*chain(gap, (written_out, "from_definition", y), (parts, "regroup")))
    yield text(says("uncertainty.prediction.mean"))
    means = expected(error) - expected(prediction - truth)
    yield context.steps(*chain(expected(gap), (means, "linearity"), (ZERO, "by", MEAN_ERROR)))
    yield text(says("uncertainty.prediction.variance"))
    both = variance(error) + variance(prediction)
    yield context.steps(
        *chain(
            variance(gap),
            (both - 2 * t.call("Cov", error, prediction), "variance_of_difference"),
            (both, "independent_errors"),
            (own_variance + square * h, "by", LEVERAGE),
            (square * (own + h), "collect"),
        )
    )
    normal, studentised, solved = _pivot(sampling, y, prediction, gap, sqrt(own + h))
    yield text(says("uncertainty.prediction.normal"))
    yield normal
    yield text(says("uncertainty.prediction.student"))
    yield studentised
    yield text(says("uncertainty.prediction.solve", solved=solved, y=y))
    yield _interval(sampling, prediction, sqrt(own + leverage))
    yield text(says("uncertainty.prediction.compare", own=own, leverage=h))
