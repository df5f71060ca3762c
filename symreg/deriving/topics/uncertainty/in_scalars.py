"""The mean and variance of the estimates of one slope, with an intercept or without."""

from dataclasses import dataclass

from symreg.core import tree as t
from symreg.core.steps import Ref
from symreg.deriving.centring import centred_sum
from symreg.deriving.claims import Equality, chain, given, identity, ref, text
from symreg.deriving.context import Section
from symreg.deriving.layout import ONE, ZERO, bar, hat, product, sqrt, total
from symreg.deriving.topics.statistics import fitted_residual
from symreg.deriving.topics.uncertainty.sampling import (
    Sampling,
    Variances,
    covariance,
    expected,
    variance,
)
from symreg.document.blocks import Heading, say

MODEL, SUM_C, SUM_CX, SLOPE, INTERCEPT = map(
    Ref, ("model", "sum c", "sum cx", "slope error", "intercept error")
)
VAR_SLOPE, VAR_MEAN, UNCORRELATED = map(Ref, ("slope variance", "mean variance", "uncorrelated"))


@dataclass(frozen=True)
class OneSlope(Sampling):
    """y = m·x + b, or without an intercept y = m·x, in which x is measured from zero."""

    m: t.Name
    b: t.Name | None
    x: t.Name
    sxx: t.Node
    c: t.Name  # the weight of each response in the slope's estimate

    def centred(self, column: t.Name, value: t.Name | None = None) -> t.Node:
        return (value or column) - bar(column) if self.b else value or column

    def at(self, x: t.Node) -> t.Node:
        """m·x + b"""
        return self.system.predictor(*(x if name == self.m else ONE for name in self.system.theta))

    def by(self, always: Ref, with_intercept: Ref) -> tuple[str, *tuple[Ref, ...]]:
        """The reason for a line, which cites a second equation if there is an intercept."""
        return ("by_both", always, with_intercept) if self.b else ("by", always)


def sections(sampling: Sampling, place: int, x: t.Name) -> Section[Variances]:
    context, system, y, error = sampling.context, sampling.system, sampling.y, sampling.error
    m, b, c = system.theta[place], system.intercept, context.fresh("c", "k", "a", row=True)
    sxx, sxy = system.weighted(x, x), system.weighted(x, y)
    if b:
        sums = [centred_sum(context, system, x, column) for column in (x, y)]
        intercept = t.Relation(hat(b), bar(y) - hat(m) * bar(x))
        sampling = sampling.define(*map(system.mean, (x, y, error)), *sums, intercept)
        sxx, sxy = (definition.left for definition in sums)
    line = OneSlope(**vars(sampling), m=m, b=b, x=x, sxx=sxx, c=c)
    weights = t.Relation(c, product(system.weight, line.centred(x)) / sxx)
    line = line.define(t.Relation(hat(m), sxy / sxx), weights)
    line = yield from line.assume(y, line.at(x), error, product(line.sigma**2, 1 / system.weight))
    yield from _slope(line)
    if b:
        yield from _intercept(line, b)
    yield text(say("uncertainty.unbiased.so"))
    yield Heading(say("uncertainty.variance.heading"))
    deviations = yield from _variances(line)
    yield Heading(say("uncertainty.freedom.heading", s=line.s**2, freedom=line.freedom))
    yield from _residuals(line)
    return _at_new_point(line, deviations)


def _slope(line: OneSlope) -> Section[None]:
    context, m, b, x, y, c = line.context, line.m, line.b, line.x, line.y, line.c
    error, sxx = line.error, line.sxx
    yield text(say("uncertainty.unbiased.weights", estimate=hat(m)))
    facts = [identity(t.Sum(c * x), ONE, "from_definition", c, label=SUM_CX.label)]
    about: list[Equality] = [(t.Sum(c * y), "from_definition", c)]
    if b:
        facts = [
            identity(t.Sum(c), ZERO, "deviations_cancel", label=SUM_C.label),
            *chain(
                t.Sum(c * x),
                (t.Sum(c * line.centred(x)), "by", SUM_C),
                (ONE, "from_definition", sxx),
                label=SUM_CX.label,
            ),
        ]
        about = [(t.Sum(c * line.centred(y)), "from_definition", c), (t.Sum(c * y), "by", SUM_C)]
    yield line.context.steps(given(context.definition(c), "definition"), *facts)
    yield text(say("uncertainty.unbiased.split"))
    split = total(m * t.Sum(c * x), b * t.Sum(c) if b else ZERO, t.Sum(c * error))
    yield line.context.steps(
        *chain(
            hat(m),
            (context.definitions[hat(m)], "the_estimate"),
            *about,
            (split, "by", MODEL),
            (m + t.Sum(c * error), *line.by(SUM_CX, SUM_C)),
            label=SLOPE.label,
        ),
        *chain(expected(hat(m)), (m + t.Sum(c * expected(error)), "linearity"), (m, "mean_zero")),
    )


def _intercept(line: OneSlope, b: t.Name) -> Section[None]:
    m, x_bar, error_bar = line.m, bar(line.x), bar(line.error)
    yield text(say("uncertainty.unbiased.intercept", mean=line.context.definition(error_bar)))
    yield line.context.steps(
        *chain(
            hat(b),
            (line.context.definitions[hat(b)], "the_estimate"),
            (t.Add((line.at(x_bar) + error_bar, -(hat(m) * x_bar))), "average", MODEL),
            (b + error_bar - (hat(m) - m) * x_bar, "collect"),
            label=INTERCEPT.label,
        ),
        *chain(
            expected(hat(b)),
            (b + expected(error_bar) - (expected(hat(m)) - m) * x_bar, "linearity"),
            (b, "mean_zero"),
        ),
    )


def _variances(line: OneSlope) -> Section[list[tuple[t.Name, t.Node]]]:
    m, b, c, sxx, dx = line.m, line.b, line.c, line.sxx, line.centred(line.x)
    error, weight, square = line.error, line.system.weight, line.sigma**2
    yield text(say("uncertainty.variance.rule", constant=m, slope=SLOPE))
    yield line.context.steps(
        *chain(
            variance(hat(m)),
            (t.Sum(c**2 * variance(error)), "independent_errors"),
            (square * t.Sum(product(c**2 / weight)), "by_assumption"),
            (square * (line.system.weighted(dx**2) / sxx**2), "from_definition", c),
            (square / sxx, "cancel"),
            label=VAR_SLOPE.label,
        )
    )
    yield text(say("uncertainty.variance.spread" if b else "uncertainty.variance.far", x=line.x))
    if not b:
        return [(m, 1 / sqrt(sxx))]
    x_bar, error_bar, size = bar(line.x), bar(error), line.system.moment(ONE)
    factor = 1 / size + x_bar**2 / sxx
    yield text(
        say("uncertainty.variance.intercept", intercept=INTERCEPT, mean=error_bar, slope=hat(m))
    )
    yield line.context.steps(
        *chain(
            variance(error_bar),
            ((1 / size**2) * t.Sum(product(weight, weight, variance(error))), "independent_errors"),
            (square / size, "by_assumption"),
            label=VAR_MEAN.label,
        ),
        *chain(
            covariance(error_bar, hat(m)),
            ((1 / size) * t.Sum(product(weight, c, variance(error))), "independent_errors"),
            ((square / size) * t.Sum(c), "by_assumption"),
            (ZERO, "by", SUM_C),
            label=UNCORRELATED.label,
        ),
        *chain(
            variance(hat(b)),
            (variance(error_bar) + x_bar**2 * variance(hat(m)), "by_both", INTERCEPT, UNCORRELATED),
            (square * factor, "by_both", VAR_SLOPE, VAR_MEAN),
        ),
    )
    return [(m, 1 / sqrt(sxx)), (b, sqrt(factor))]


def _residuals(line: OneSlope) -> Section[None]:
    slope_error, b, weighted = hat(line.m) - line.m, line.b, line.system.weighted
    error, sse, square = line.error, line.sse, line.sigma**2
    dx, de, sxx = line.centred(line.x), line.centred(error), line.sxx
    residual = fitted_residual(line.context)
    observed = line.y - line.context.at_minimum(line.at(line.x))
    sum_of_squares = t.Relation(sse, weighted(residual**2))
    line = line.define(t.Relation(residual, observed), sum_of_squares)
    yield text(say("uncertainty.freedom.residuals", variance=square, sse=sum_of_squares))
    in_errors = t.Add((de, -(slope_error * dx))), *line.by(MODEL, INTERCEPT)
    yield line.context.steps(*chain(residual, (observed, "definition"), in_errors))

    cross, whole, by_slope = weighted(dx, de), weighted(de**2), slope_error**2 * sxx
    known = chain(
        cross,
        (product(sxx, t.Sum(line.c * de)), "from_definition", line.c),
        *[(sxx * t.Sum(line.c * error), "by", SUM_C)] * bool(b),
        (slope_error * sxx, "by", SLOPE),
        label="cross",
    )
    lines: list[Equality] = [
        (whole - t.mul(2, slope_error, cross) + by_slope, "expand"),
        (whole - by_slope, "by", ref(known[-1])),
    ]
    absorbed = [-(sxx * variance(hat(line.m)))]
    if b:
        size = line.system.moment(ONE)
        lines.append((weighted(error**2) - size * bar(error) ** 2 - by_slope, "uncentre"))
        absorbed.insert(0, -(size * variance(bar(error))))
    yield text(say("uncertainty.freedom.squares"))
    yield line.context.steps(*known, *chain(sse, *lines))

    mean_sse = chain(
        expected(sse),
        (t.add(weighted(variance(error)), *absorbed), "linearity"),
        (t.add(t.COUNT * square, *[-square] * len(absorbed)), *line.by(VAR_SLOPE, VAR_MEAN)),
        (line.freedom * square, "collect"),
        label="mean sse",
    )
    yield text(say("uncertainty.freedom.mean"))
    yield line.context.steps(*mean_sse)
    yield from line.estimate_variance(mean_sse[-1])


def _at_new_point(line: OneSlope, deviations: list[tuple[t.Name, t.Node]]) -> Variances:
    x_new, slope_error = line.at_new(line.x), hat(line.m) - line.m
    distance, by_slope = line.centred(line.x, x_new), slope_error * x_new
    leverage, parts = distance**2 / line.sxx, distance**2 * variance(hat(line.m))
    lines: list[Equality] = [(by_slope, "subtract")]
    if line.b:
        error_bar = bar(line.error)
        leverage, parts = 1 / line.system.moment(ONE) + leverage, variance(error_bar) + parts
        lines = [
            (t.Add((hat(line.b) - line.b, by_slope)), "subtract"),
            (error_bar + slope_error * distance, "by", INTERCEPT),
        ]
    truth, prediction, _ = names = line.new_point()
    error = chain(prediction - truth, *lines, label="new error")
    steps = chain(
        variance(prediction),
        (parts, *line.by(ref(error[-1]), UNCORRELATED)),
        (line.sigma**2 * leverage, *line.by(VAR_SLOPE, VAR_MEAN)),
    )
    meanings = line.at(x_new), line.context.at_minimum(line.at(x_new)), leverage
    return Variances(
        line.define(*map(t.Relation, names, meanings)), deviations, x_new, error, steps
    )
