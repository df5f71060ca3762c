"""The correlation coefficient of a line: its square, its slope, and its test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.steps import Ref
from symreg.deriving import centring
from symreg.deriving.claims import ONE, ZERO, follows, given, identity, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, total
from symreg.deriving.system import System
from symreg.deriving.topics.correlation.variation import Split
from symreg.deriving.topics.estimates import (
    boxed,
    chain,
    deviation,
    hat,
    residual_at_estimate,
    root,
    student,
    t_ratio,
)
from symreg.document.blocks import Block, Display, Heading, Steps, say


@dataclass(frozen=True)
class Line:
    """y = factor·m·x + level·b"""

    x: t.Name
    y: t.Name
    m: t.Name
    factor: t.Node
    b: t.Name
    level: t.Node

    @property
    def slope(self) -> t.Node:
        return product(self.factor, hat(self.m))


def sections(context: Context, system: System, line: Line, split: Split) -> Iterator[Block]:
    x, y, slope, r = line.x, line.y, line.slope, coefficient(context)
    known = set(context.definitions)
    sxx, sxy, syy = (centring.spread(context, system, *pair) for pair in ((x, x), (x, y), (y, y)))
    x_bar, y_bar = (centring.mean(context, system, column) for column in (x, y))
    yield Heading(say("correlation.r.heading"))
    if unmet := [context.definition(name) for name in (x_bar, sxx, sxy) if name not in known]:
        yield text(say("correlation.r.sums"))
        yield Display(tuple(unmet))
    level = product(total(y_bar, product(-slope, x_bar)), 1 / line.level)
    through_means = context.define(hat(line.b), level)
    context.define(hat(line.m), product(sxy / sxx, 1 / line.factor))
    context.assume_positive(sxx, syy)
    x, y = (replace(column, row=False) for column in (x, y))
    yield text(say("correlation.r.define", syy=t.Relation(syy, split.total), x=x, y=y))
    yield context.steps(given(context.define(r, sxy / root(sxx * syy)), "definition"))
    yield text(say("correlation.r.square", share=split.share))
    yield context.steps(
        identity(hat(line.y) - y_bar, product(slope, line.x - x_bar), "since", through_means),
        *chain(
            split.explained,
            (product(slope, slope, sxx), "square_and_sum"),
            (sxy**2 / sxx, "since", context.definition(hat(line.m))),
        ),
        *chain(
            split.share,
            (sxy**2 / (sxx * syy), "divide_by", syy),
            (r**2, "from_definition", r),
            label="r squared",
        ),
    )
    yield text(say("correlation.r.range", r=r))

    s_x, s_y = (context.fresh("s", "u", sub=(column,)) for column in (x, y))
    size = t.COUNT - 1 if system.weight == ONE else system.moment(ONE)
    context.assume_positive(size)
    yield Heading(say("correlation.slope.heading"))
    yield text(say("correlation.slope." + ("deviations" if system.weight == ONE else "weighted")))
    yield Display((context.define(s_x, root(sxx / size)), context.define(s_y, root(syy / size))))
    yield text(say("correlation.slope.so"))
    yield context.steps(
        *chain(
            slope,
            (sxy / sxx, "the_estimate"),
            (sxy / root(sxx * syy) * root(syy / sxx), "multiply_and_divide", root(syy)),
            (r * (s_y / s_x), "cancels", size),
        )
    )
    yield text(say("correlation.slope.units", r=r, x=x, s_x=s_x))
    yield from _test(context, system, line, sxx, split)


def multiple(context: Context, system: System, y: t.Name, split: Split) -> Iterator[Block]:
    """R is the correlation of the responses with the fitted values."""
    y_bar, ssr = centring.mean(context, system, y), split.explained
    residual = residual_at_estimate(context)
    together = t.Sum(product(system.weight, y - y_bar, hat(y) - y_bar))
    model = context.definitions.pop(hat(y))  # as for the split, it need not be multiplied out
    step = follows(t.Relation(together, ssr), [(ONE / 2, split.step)], "cross_vanishes")
    (letter,) = t.names(split.share)
    yield text(say("correlation.multiple.cross", share=split.share))
    cross = t.Sum(product(system.weight, hat(y) - y_bar, residual))
    yield context.steps(identity(together, ssr + cross, "from_definition", residual), step)
    correlation = t.Relation(ssr / root(split.total * ssr), letter)
    yield text(say("correlation.multiple.so", correlation=correlation))
    context.define(hat(y), model)


def coefficient(context: Context) -> t.Name:
    return context.fresh("r", "rho")


def _test(
    context: Context, system: System, line: Line, sxx: t.Name, split: Split
) -> Iterator[Block]:
    r, s, ratio, slope = coefficient(context), deviation(context), t_ratio(context), line.slope
    freedom, sse, sst, unexplained = t.COUNT - 2, split.left, split.total, 1 - r**2
    context.assume_positive(freedom, unexplained)
    context.define(s, root(sse / freedom))
    statistic = context.define(ratio, slope / (s / root(sxx))).right
    distributed = t.Relation(statistic, student(context, freedom), "∼")
    null, variance = t.Relation(line.m, ZERO), t.Relation(s**2, sse / freedom)
    yield Heading(say("correlation.test.heading", r=r))
    yield text(
        say("correlation.test." + ("null" if system.weight == ONE else "weighted"), slope=null),
        say("correlation.test.slope", s=variance, freedom=freedom),
    )
    yield context.steps(given(t.Relation(ratio, distributed), "student"))
    yield text(say("correlation.test.in_r", r=r))
    top = identity(product(slope, root(sxx)), r * root(sst), "from_definition", r, label="top")
    why = "by_both", ref(split.step), Ref("r squared")
    bottom = identity(sse, unexplained * sst, *why, label="bottom")
    lines = context.steps(top, bottom).steps
    context.define(sse, bottom.statement.right)  # just proved, and simpler under a root
    replaced = r * root(sst) * root(freedom) / root(unexplained * sst)
    lines += context.steps(
        *chain(
            ratio,
            (product(slope, root(sxx), root(freedom)) / root(sse), "from_definition", s),
            (replaced, "by_both", ref(top), ref(bottom)),
        )
    ).steps
    yield Steps(lines)
    yield text(say("correlation.test.cancel", root=root(sst)))
    yield boxed(context, identity(ratio, r * root(freedom) / root(unexplained), "cancel"))
    yield text(say("correlation.test.freedom", freedom=freedom, other=t.COUNT - 1))
