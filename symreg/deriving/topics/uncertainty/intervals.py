"""Confidence and prediction intervals. Each is an error divided by its estimated spread."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from symreg.core import tree as t
from symreg.core.steps import Ref, Scope
from symreg.deriving.claims import ONE, ZERO, chain, given, hat, identity, labelled, sqrt, text
from symreg.deriving.layout import product
from symreg.deriving.topics.statistics import critical_value, student, t_statistic
from symreg.deriving.topics.uncertainty.sampling import (
    LEVEL,
    Sampling,
    Variances,
    covariance,
    expected,
    variance,
)
from symreg.document.blocks import Block, Display, Heading, Inline, Steps, say

MEAN_ERROR, LEVERAGE = Ref("mean error"), Ref("leverage")


def sections(variances: Variances) -> Iterator[Block]:
    sampling = variances.sampling
    sampling = sampling.define(
        t.Relation(sampling.true_mean, variances.truth),
        t.Relation(sampling.prediction, variances.prediction),
        t.Relation(sampling.leverage, variances.leverage),
    )
    yield Heading(say("uncertainty.confidence.heading"))
    yield from _parameters(sampling, variances)
    yield Heading(say("uncertainty.mean.heading"))
    yield from _mean_response(sampling, variances)
    yield Heading(say("uncertainty.prediction.heading"))
    yield from _new_observation(sampling, variances)


def _scaled(scale: t.Node, spread: t.Node) -> t.Node:
    return scale / spread.bottom if isinstance(spread, t.Div) else scale * spread


def _interval(sampling: Sampling, centre: t.Node, spread: t.Node) -> Display:
    margin = critical_value(sampling.context) * _scaled(sampling.s, spread)
    return Display((t.Relation(centre, margin, "±"),), boxed=True)


@dataclass(frozen=True)
class Pivot:
    normal: Steps  # an error over its standard deviation is standard normal
    student: Steps  # over the estimate of that, it is t
    solved: t.Relation  # for the unknown


def _pivot(
    sampling: Sampling, unknown: t.Name, estimate: t.Name, error: t.Node, spread: t.Node
) -> Pivot:
    """The distribution of an error, which is the difference of an unknown and its estimate."""
    context, sigma, s = sampling.context, sampling.sigma, sampling.s
    z, ratio = _z(sampling), t_statistic(context)
    standard, studentised = error / _scaled(sigma, spread), error / _scaled(s, spread)
    # That σ cancels has nothing to do with what the names stand for.
    context = context.within(Scope(((z, standard), (ratio, studentised)), (sigma, s)))
    normal = t.Relation(standard, t.Name("𝒩", args=(ZERO, ONE)), "∼")
    first = context.steps(given(t.Relation(z, normal), "normal_combination"))
    second = context.steps(
        *chain(ratio, (studentised, "definition"), (z / sqrt(s**2 / sigma**2), "both_by", sigma)),
        given(t.Relation(ratio, student(context, sampling.freedom), "∼"), "student"),
    )
    margin = _scaled(ratio * s, spread)
    sides = unknown, estimate - margin if error == estimate - unknown else estimate + margin
    (solved,) = context.check(identity(*sides, "solve"))
    return Pivot(first, second, solved.statement)


def _z(sampling: Sampling) -> t.Name:
    return sampling.context.fresh("Z", "U")


def _letters(sampling: Sampling) -> dict[str, Inline]:
    """What fills the sentences that lead to an interval."""
    t_star = critical_value(sampling.context)
    ratios = {"z": _z(sampling), "ratio": t_statistic(sampling.context)}
    limits: dict[str, Inline] = {"critical": t_star, "lowest": -t_star, "level": f"{LEVEL:.0%}"}
    return {"sigma": sampling.sigma, "s": sampling.s, "count": t.COUNT, **ratios, **limits}


def _parameters(sampling: Sampling, variances: Variances) -> Iterator[Block]:
    (first, spread), *others = variances.parameters
    error, freedom, s, sigma = hat(first) - first, sampling.freedom, sampling.s, sampling.sigma
    chi = t.Relation(freedom * s**2 / sigma**2, t.Name("chi", sub=(freedom,)) ** 2, "∼")
    pivot = _pivot(sampling, first, hat(first), error, spread)
    says = partial(say, **_letters(sampling))
    yield text(says("uncertainty.confidence.normal", error=error))
    yield pivot.normal
    yield text(says("uncertainty.confidence.unknown"))
    yield sampling.context.steps(given(chi, "chi_squared"))
    yield text(
        says("uncertainty.confidence.student", spread=_scaled(s, spread), estimate=hat(first)),
        says("uncertainty.confidence.ratio", share=s**2 / sigma**2),
    )
    yield pivot.student
    yield text(says("uncertainty.confidence.solve", solved=pivot.solved, parameter=first))
    yield _interval(sampling, hat(first), spread)
    for name, spread in others:
        yield text(says("uncertainty.confidence.likewise", parameter=name))
        yield _interval(sampling, hat(name), spread)


def _mean_response(sampling: Sampling, variances: Variances) -> Iterator[Block]:
    context, truth, prediction = sampling.context, sampling.true_mean, sampling.prediction
    h, kind = sampling.leverage, "row" if variances.inputs.shape else "input"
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


def _new_observation(sampling: Sampling, variances: Variances) -> Iterator[Block]:
    square, h, own = sampling.sigma**2, sampling.leverage, product(1 / sampling.new_weight)
    truth, prediction = sampling.true_mean, sampling.prediction
    y, error = sampling.at_new(sampling.y), sampling.at_new(sampling.error)
    own_variance, observation = product(square, own), t.Relation(y, truth + error)
    context, difference = (
        sampling.context.define(observation).assume_noise(error, own_variance),
        y - prediction,
    )
    says = partial(say, error=error, prediction=prediction, truth=truth, **_letters(sampling))
    yield text(
        says("uncertainty.prediction.new", observation=observation, variance=own_variance),
        None if own == ONE else say("uncertainty.prediction.weight", weight=sampling.new_weight),
    )
    yield text(says("uncertainty.prediction.parts"))
    written_out, parts = t.Add((truth + error, -prediction)), error - (prediction - truth)
    yield context.steps(*chain(difference, (written_out, "from_definition", y), (parts, "regroup")))
    yield text(says("uncertainty.prediction.mean"))
    means = expected(error) - expected(prediction - truth)
    yield context.steps(
        *chain(expected(difference), (means, "linearity"), (ZERO, "by", MEAN_ERROR))
    )
    yield text(says("uncertainty.prediction.variance"))
    both = variance(error) + variance(prediction)
    yield context.steps(
        *chain(
            variance(difference),
            (both - 2 * covariance(error, prediction), "variance_of_difference"),
            (both, "independent_errors"),
            (own_variance + square * h, "by", LEVERAGE),
            (square * (own + h), "collect"),
        )
    )
    pivot = _pivot(sampling, y, prediction, difference, sqrt(own + h))
    yield text(says("uncertainty.prediction.normal"))
    yield pivot.normal
    yield text(says("uncertainty.prediction.student"))
    yield pivot.student
    yield text(says("uncertainty.prediction.solve", solved=pivot.solved, y=y))
    yield _interval(sampling, prediction, sqrt(own + variances.leverage))
    yield text(says("uncertainty.prediction.compare", own=own, leverage=h))
