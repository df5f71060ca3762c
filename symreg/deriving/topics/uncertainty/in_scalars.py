"""The mean and variance of the estimates of one slope, with an intercept or without."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

from symreg.core import tree as t
from symreg.core.steps import Ref
from symreg.deriving import centring
from symreg.deriving.claims import ONE, ZERO, given, identity, ref, text
from symreg.deriving.layout import product, total
from symreg.deriving.topics.estimates import (
    Working,
    chain,
    hat,
    predictor,
    residual_at_estimate,
    root,
)
from symreg.deriving.topics.uncertainty.sampling import (
    Sampling,
    Spreads,
    covariance,
    expected,
    variance,
)
from symreg.document.blocks import Block, Heading, say

MODEL, SUM_C, SUM_CX, SLOPE, INTERCEPT = map(
    Ref, ("model", "sum c", "sum cx", "slope error", "intercept error")
)
VAR_SLOPE, VAR_MEAN, UNCORRELATED = map(Ref, ("slope variance", "mean variance", "uncorrelated"))


@dataclass(frozen=True)
class Line:
    """The names of one slope's algebra. Through the origin, x is measured from zero."""

    sampling: Sampling
    m: t.Name
    b: t.Name | None
    x: t.Name

    def mean(self, column: t.Name) -> t.Name:
        return centring.mean(self.sampling.context, self.sampling.system, column)

    def centred(self, column: t.Name, value: t.Name | None = None) -> t.Node:
        return (value or column) - self.mean(column) if self.b else value or column

    def weighted(self, *factors: t.Node) -> t.Node:
        return t.Sum(product(self.sampling.system.weight, *factors))

    def spread(self, column: t.Name) -> t.Node:
        """S_xx or S_xy"""
        if not self.b:
            return self.weighted(self.x, column)
        return centring.spread(self.sampling.context, self.sampling.system, self.x, column)

    def at(self, x: t.Node) -> t.Node:
        """m·x + b"""
        system = self.sampling.system
        return predictor(system, tuple(x if name == self.m else ONE for name in system.theta))

    def by(self, always: Ref, with_intercept: Ref) -> Working:
        """The reason for a line, which cites a second equation if there is an intercept."""
        return ("by_both", always, with_intercept) if self.b else ("by", always)

    @property
    def c(self) -> t.Name:
        return self.sampling.context.fresh("c", "k", "a", row=True)

    @property
    def slip(self) -> t.Node:
        return hat(self.m) - self.m

    @property
    def size(self) -> t.Node:
        return self.sampling.system.moment(ONE)


def sections(line: Line) -> Generator[Block, None, Spreads]:
    sampling = line.sampling
    yield from sampling.assume(sampling.y, line.at(line.x), sampling.error, sampling.error_variance)
    yield from _slope(line)
    if line.b:
        yield from _intercept(line, line.b)
    yield text(say("uncertainty.unbiased.so"))
    yield Heading(say("uncertainty.variance.heading"))
    spreads = yield from _variances(line)
    yield Heading(say("uncertainty.freedom.heading", s=sampling.s**2, freedom=sampling.freedom))
    yield from _residuals(line)
    return _at_new_point(line, spreads)


def _slope(line: Line) -> Iterator[Block]:
    sampling, m, b, x, c = line.sampling, line.m, line.b, line.x, line.c
    context, y, error, sxx = sampling.context, sampling.y, sampling.error, line.spread(x)
    context.define(hat(m), line.spread(y) / sxx)
    definition = context.define(c, product(sampling.system.weight, line.centred(x)) / sxx)
    yield text(say("uncertainty.unbiased.weights", estimate=hat(m)))
    facts = [identity(t.Sum(c * x), ONE, "from_definition", c, label=SUM_CX.label)]
    about: list[Working] = [(t.Sum(c * y), "from_definition", c)]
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
    yield sampling.steps(given(definition, "definition"), *facts)
    yield text(say("uncertainty.unbiased.split"))
    split = total(m * t.Sum(c * x), b * t.Sum(c) if b else ZERO, t.Sum(c * error))
    yield sampling.steps(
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


def _intercept(line: Line, b: t.Name) -> Iterator[Block]:
    sampling, m = line.sampling, line.m
    x_bar, y_bar, error_bar = map(line.mean, (line.x, sampling.y, sampling.error))
    sampling.context.define(hat(b), estimate := y_bar - hat(m) * x_bar)
    yield text(say("uncertainty.unbiased.intercept", mean=sampling.context.definition(error_bar)))
    yield sampling.steps(
        *chain(
            hat(b),
            (estimate, "the_estimate"),
            (t.Add((line.at(x_bar) + error_bar, -(hat(m) * x_bar))), "average", MODEL),
            (b + error_bar - line.slip * x_bar, "collect"),
            label=INTERCEPT.label,
        ),
        *chain(
            expected(hat(b)),
            (b + expected(error_bar) - (expected(hat(m)) - m) * x_bar, "linearity"),
            (b, "mean_zero"),
        ),
    )


def _variances(line: Line) -> Generator[Block, None, list[tuple[t.Name, t.Node]]]:
    sampling, m, b, c, sxx = line.sampling, line.m, line.b, line.c, line.spread(line.x)
    error, weight, square = sampling.error, sampling.system.weight, sampling.sigma**2
    yield text(say("uncertainty.variance.rule", constant=m, slope=SLOPE))
    yield sampling.steps(
        *chain(
            variance(hat(m)),
            (t.Sum(c**2 * variance(error)), "independent_errors"),
            (square * t.Sum(product(c**2 / weight)), "by_assumption"),
            (square * (line.weighted(line.centred(line.x) ** 2) / sxx**2), "from_definition", c),
            (square / sxx, "cancel"),
            label=VAR_SLOPE.label,
        )
    )
    yield text(say("uncertainty.variance.spread" if b else "uncertainty.variance.far", x=line.x))
    if not b:
        return [(m, 1 / root(sxx))]
    x_bar, error_bar, size = line.mean(line.x), line.mean(error), line.size
    factor = 1 / size + x_bar**2 / sxx
    yield text(
        say("uncertainty.variance.intercept", intercept=INTERCEPT, mean=error_bar, slope=hat(m))
    )
    yield sampling.steps(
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
    return [(m, 1 / root(sxx)), (b, root(factor))]


def _residuals(line: Line) -> Iterator[Block]:
    sampling, context, slip, b = line.sampling, line.sampling.context, line.slip, line.b
    error, sse, square = sampling.error, sampling.sse, sampling.sigma**2
    dx, de, sxx = line.centred(line.x), line.centred(error), line.spread(line.x)
    residual = residual_at_estimate(context)
    context.define(residual, observed := sampling.y - context.hatted(line.at(line.x)))
    sum_of_squares = context.define(sse, line.weighted(residual**2))
    yield text(say("uncertainty.freedom.residuals", variance=square, sse=sum_of_squares))
    in_errors = t.Add((de, -(slip * dx))), *line.by(MODEL, INTERCEPT)
    yield sampling.steps(*chain(residual, (observed, "definition"), in_errors))

    cross, whole, tilt = line.weighted(dx, de), line.weighted(de**2), slip**2 * sxx
    known = chain(
        cross,
        (product(sxx, t.Sum(line.c * de)), "from_definition", line.c),
        *[(sxx * t.Sum(line.c * error), "by", SUM_C)] * bool(b),
        (slip * sxx, "by", SLOPE),
        label="cross",
    )
    lines = [(whole - t.mul(2, slip, cross) + tilt, "expand"), (whole - tilt, "by", ref(known[-1]))]
    absorbed = [-(sxx * variance(hat(line.m)))]
    if b:
        error_bar = line.mean(error)
        lines.append((line.weighted(error**2) - line.size * error_bar**2 - tilt, "uncentre"))
        absorbed.insert(0, -(line.size * variance(error_bar)))
    yield text(say("uncertainty.freedom.squares"))
    yield sampling.steps(*known, *chain(sse, *lines))

    mean_sse = chain(
        expected(sse),
        (t.add(line.weighted(variance(error)), *absorbed), "linearity"),
        (t.add(t.COUNT * square, *[-square] * len(absorbed)), *line.by(VAR_SLOPE, VAR_MEAN)),
        (sampling.freedom * square, "collect"),
        label="mean sse",
    )
    yield text(say("uncertainty.freedom.mean"))
    yield sampling.steps(*mean_sse)
    yield from sampling.estimate_variance(mean_sse[-1])


def _at_new_point(line: Line, spreads: list[tuple[t.Name, t.Node]]) -> Spreads:
    sampling, x_new = line.sampling, line.sampling.at_new(line.x)
    distance, tilt = line.centred(line.x, x_new), line.slip * x_new
    leverage, parts = distance**2 / line.spread(line.x), distance**2 * variance(hat(line.m))
    lines: list[Working] = [(tilt, "subtract")]
    if line.b:
        error_bar = line.mean(sampling.error)
        leverage, parts = 1 / line.size + leverage, variance(error_bar) + parts
        lines = [
            (t.Add((hat(line.b) - line.b, tilt)), "subtract"),
            (error_bar + line.slip * distance, "by", INTERCEPT),
        ]
    miss = chain(sampling.prediction - sampling.true_mean, *lines, label="miss")
    spread = chain(
        variance(sampling.prediction),
        (parts, *line.by(ref(miss[-1]), UNCORRELATED)),
        (sampling.sigma**2 * leverage, *line.by(VAR_SLOPE, VAR_MEAN)),
    )
    truth = line.at(x_new)
    return Spreads(spreads, x_new, truth, sampling.context.hatted(truth), miss, spread, leverage)
