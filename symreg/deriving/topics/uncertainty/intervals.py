"""Confidence and prediction intervals. Each is an error divided by its standard error."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Pivot:
    """An error over its standard deviation is normal, and over the estimate of that it is t."""

    normal: Steps
    studentised: Steps
    solved: t.Relation  # for the unknown
    interval: Display


def _chi(sampling: Sampling) -> t.Node:
    return sampling.system.freedom * sampling.s**2 / sampling.sigma**2


def _pivot(
    sampling: Sampling,
    unknown: t.Name,
    estimate: t.Name,
    error: t.Node,
    sd: t.Node,
    written_out: t.Node | None = None,
) -> Pivot:
    """`sd` is the error's over σ. The interval may have it `written_out`."""
    context, sigma, s = sampling.context, sampling.sigma, sampling.s
    z, ratio, critical = context.fresh("Z", "U"), t_statistic(context), critical_value(context)
    standard, studentised = error / scaled(sigma, sd), error / scaled(s, sd)
    # That σ cancels has nothing to do with what the names stand for.
    context = context.within(Scope(((z, standard), (ratio, studentised)), (sigma, s)))
    normal = t.Relation(z, t.Relation(standard, t.Name("𝒩", args=(ZERO, ONE)), "∼"))
    first = context.steps(given(normal, "normal_combination", estimate, unknown))
    drawn = t.Relation(ratio, student(context, sampling.system.freedom), "∼")
    second = context.steps(
        *chain(ratio, (studentised, "definition"), (z / sqrt(s**2 / sigma**2), "both_by", sigma)),
        given(drawn, "student", z, _chi(sampling)),
    )
    margin = scaled(ratio * s, sd)
    value = estimate - margin if error == estimate - unknown else estimate + margin
    solved = context.quoted(unknown, value)
    ends = t.Relation(estimate, critical * scaled(s, written_out or sd), "±")
    box = context.boxed(given(ends, "interval", ratio, unknown, critical))
    return Pivot(first, second, solved, box)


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
    chi = t.Relation(_chi(sampling), t.Name("chi", sub=(freedom,)) ** 2, "∼")
    share = sampling.context.within(Scope()).quoted(chi.left / freedom, s**2 / sigma**2)
    cited = sampling.context.steps(given(chi, "chi_squared", sampling.sse, s, sigma))
    pivot = _pivot(sampling, first, hat(first), error, sd)
    says = partial(say, **_letters(sampling))
    yield text(says("uncertainty.confidence.normal", error=error))
    yield pivot.normal
    yield text(says("uncertainty.confidence.unknown"))
    yield cited
    yield text(
        says("uncertainty.confidence.student", spread=scaled(s, sd), estimate=hat(first)),
        says("uncertainty.confidence.ratio", share=share.right),
    )
    yield pivot.studentised
    yield text(says("uncertainty.confidence.solve", solved=pivot.solved, parameter=first))
    yield pivot.interval
    for name, sd in others:
        yield text(says("uncertainty.confidence.likewise", parameter=name))
        yield _pivot(sampling, name, hat(name), hat(name) - name, sd).interval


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
    spread = context.quoted(variance(prediction), sampling.sigma**2 * h)
    yield text(
        say("uncertainty.mean.factor", variance=spread.right, factor=h),
        say("uncertainty.mean.leverage") if plain else None,
    )
    if spreads.leverage:
        lines = chain(h, (leverage, "definition"), (spreads.leverage, "by", INVERSE))
        yield context.define(*spreads.definitions).steps(*lines)
    else:
        yield Display((context.quoted(h, leverage),))
    yield text(say("uncertainty.mean.so", truth=truth, **_letters(sampling)))
    yield _pivot(sampling, truth, prediction, gap.statement.left, sqrt(h)).interval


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
    pivot = _pivot(sampling, y, prediction, gap, sqrt(own + h), sqrt(own + leverage))
    yield text(says("uncertainty.prediction.normal"))
    yield pivot.normal
    yield text(says("uncertainty.prediction.student"))
    yield pivot.studentised
    yield text(says("uncertainty.prediction.solve", solved=pivot.solved, y=y))
    yield pivot.interval
    yield text(says("uncertainty.prediction.compare", own=own, leverage=h))
