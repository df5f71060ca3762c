"""Confidence and prediction intervals. Each is an error divided by its standard error."""

from functools import partial

from symreg.core import tree as t
from symreg.core.steps import Ref, Scope
from symreg.deriving.claims import chain, given, identity, labelled, text
from symreg.deriving.context import Section
from symreg.deriving.layout import ONE, ZERO, hat, product, sqrt
from symreg.deriving.topics.statistics import critical_value, student, t_statistic
from symreg.deriving.topics.uncertainty.sampling import (
    LEVEL,
    Sampling,
    Variances,
    covariance,
    expected,
    variance,
)
from symreg.document.blocks import Display, Heading, Inline, Steps, say

MEAN_ERROR, LEVERAGE = Ref("mean error"), Ref("leverage")


def sections(variances: Variances) -> Section[None]:
    sampling = variances.sampling
    yield Heading(say("uncertainty.confidence.heading"))
    yield from _parameters(sampling, variances)
    yield Heading(say("uncertainty.mean.heading"))
    yield from _mean_response(sampling, variances)
    yield Heading(say("uncertainty.prediction.heading"))
    yield from _new_observation(sampling)


def _scaled(scale: t.Node, sd: t.Node) -> t.Node:
    return scale / sd.bottom if isinstance(sd, t.Div) else scale * sd


def _interval(sampling: Sampling, centre: t.Node, sd: t.Node) -> Display:
    margin = critical_value(sampling.context) * _scaled(sampling.s, sd)
    return Display((t.Relation(centre, margin, "±"),), boxed=True)


def _pivot(
    sampling: Sampling, unknown: t.Name, estimate: t.Name, error: t.Node, sd: t.Node
) -> tuple[Steps, Steps, t.Relation]:
    """The error over its standard deviation is normal; over the estimate of that it is t; and
    that solved for the unknown."""
    context, sigma, s = sampling.context, sampling.sigma, sampling.s
    z, ratio = context.fresh("Z", "U"), t_statistic(context)
    standard, studentised = error / _scaled(sigma, sd), error / _scaled(s, sd)
    # That σ cancels has nothing to do with what the names stand for.
    context = context.within(Scope(((z, standard), (ratio, studentised)), (sigma, s)))
    normal = t.Relation(standard, t.Name("𝒩", args=(ZERO, ONE)), "∼")
    first = context.steps(given(t.Relation(z, normal), "normal_combination"))
    second = context.steps(
        *chain(ratio, (studentised, "definition"), (z / sqrt(s**2 / sigma**2), "both_by", sigma)),
        given(t.Relation(ratio, student(context, sampling.freedom), "∼"), "student"),
    )
    margin = _scaled(ratio * s, sd)
    sides = unknown, estimate - margin if error == estimate - unknown else estimate + margin
    (solved,) = context.check(identity(*sides, "solve"))
    return first, second, solved.statement


def _letters(sampling: Sampling) -> dict[str, Inline]:
    """What fills the sentences that lead to an interval."""
    t_star = critical_value(sampling.context)
    ratios = {"z": sampling.context.fresh("Z", "U"), "ratio": t_statistic(sampling.context)}
    limits: dict[str, Inline] = {"critical": t_star, "lowest": -t_star, "level": f"{LEVEL:.0%}"}
    return {"sigma": sampling.sigma, "s": sampling.s, "count": t.COUNT, **ratios, **limits}


def _parameters(sampling: Sampling, variances: Variances) -> Section[None]:
    (first, sd), *others = variances.parameters
    error, freedom, s, sigma = hat(first) - first, sampling.freedom, sampling.s, sampling.sigma
    chi = t.Relation(freedom * s**2 / sigma**2, t.Name("chi", sub=(freedom,)) ** 2, "∼")
    normal, studentised, solved = _pivot(sampling, first, hat(first), error, sd)
    says = partial(say, **_letters(sampling))
    yield text(says("uncertainty.confidence.normal", error=error))
    yield normal
    yield text(says("uncertainty.confidence.unknown"))
    yield sampling.context.steps(given(chi, "chi_squared"))
    yield text(
        says("uncertainty.confidence.student", spread=_scaled(s, sd), estimate=hat(first)),
        says("uncertainty.confidence.ratio", share=s**2 / sigma**2),
    )
    yield studentised
    yield text(says("uncertainty.confidence.solve", solved=solved, parameter=first))
    yield _interval(sampling, hat(first), sd)
    for name, sd in others:
        yield text(says("uncertainty.confidence.likewise", parameter=name))
        yield _interval(sampling, hat(name), sd)


def _mean_response(sampling: Sampling, variances: Variances) -> Section[None]:
    context, (truth, prediction, h) = sampling.context, sampling.new_point()
    kind = "row" if variances.inputs.shape else "input"
    defined = context.definition(truth), context.definition(prediction)
    yield text(
        say(f"uncertainty.mean.{kind}", inputs=variances.inputs),
        say("uncertainty.mean.point", truth=defined[0], prediction=defined[1]),
    )
    yield context.steps(
        *variances.error,
        identity(expected(prediction - truth), ZERO, "unbiased", label=MEAN_ERROR.label),
        *labelled(variances.variance, LEVERAGE.label),
    )
    # Under weights a point's leverage is this factor times its weight.
    plain = sampling.system.weight == ONE
    yield text(
        say("uncertainty.mean.factor", variance=sampling.sigma**2 * h, factor=h),
        say("uncertainty.mean.leverage") if plain else None,
    )
    yield Display((context.definition(h),))
    yield text(say("uncertainty.mean.so", truth=truth, **_letters(sampling)))
    yield _interval(sampling, prediction, sqrt(h))


def _new_observation(sampling: Sampling) -> Section[None]:
    weight, (truth, prediction, h) = sampling.system.weight, sampling.new_point()
    weight = t.substitute(weight, {n: sampling.at_new(n) for n in t.names(weight) if n.row})
    square, own = sampling.sigma**2, product(1 / weight)
    y, error = sampling.at_new(sampling.y), sampling.at_new(sampling.error)
    own_variance, observation, gap = (
        product(square, own),
        t.Relation(y, truth + error),
        y - prediction,
    )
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
            (both - 2 * covariance(error, prediction), "variance_of_difference"),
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
    yield _interval(sampling, prediction, sqrt(own + context.definitions[h]))
    yield text(says("uncertainty.prediction.compare", own=own, leverage=h))
