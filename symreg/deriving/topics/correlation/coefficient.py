"""The correlation coefficient of a line: its square, its slope, and its test."""

from collections.abc import Iterator
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Ref
from symreg.deriving import centring
from symreg.deriving.claims import ZERO, given, identity, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product
from symreg.deriving.system import System
from symreg.deriving.topics.correlation.split import Split, constant_term
from symreg.deriving.topics.estimates import (
    Straight,
    boxed,
    chain,
    deviation,
    hat,
    root,
    student,
    t_ratio,
)
from symreg.document.blocks import Block, Display, Heading, Steps, say


def sections(
    context: Context, system: System, line: Straight, y: t.Name, split: Split
) -> Iterator[Block]:
    x, slope, r = line.x, hat(line.slope), coefficient(context)
    sxx, sxy, syy = (centring.spread(context, system, *pair) for pair in ((x, x), (x, y), (y, y)))
    x_bar, y_bar = (centring.mean(context, system, column) for column in (x, y))
    assert line.intercept
    level = product(y_bar - slope * x_bar, 1 / constant_term(system)[1])
    through_means = context.define(hat(line.intercept), level)
    estimate = context.define(slope, sxy / sxx)
    context.assume_positive(sxx, syy, t.COUNT - 1)
    yield Heading(say("correlation.r.heading"))
    yield text(say("correlation.r.define", syy=t.Relation(syy, split.total)))
    yield context.steps(given(context.define(r, sxy / root(sxx * syy)), "definition"))
    yield text(say("correlation.r.square", share=split.share))
    yield context.steps(
        identity(hat(y) - y_bar, slope * (x - x_bar), "since", through_means),
        *chain(
            split.explained, (slope**2 * sxx, "square_and_sum"), (sxy**2 / sxx, "since", estimate)
        ),
        *chain(
            split.share,
            (sxy**2 / (sxx * syy), "divide_by", syy),
            (r**2, "from_definition", r),
            label="r squared",
        ),
    )
    yield text(say("correlation.r.range", r=r))

    s_x, s_y = (context.fresh("s", "u", sub=(replace(column, row=False),)) for column in (x, y))
    deviations = [
        context.define(s, root(spread / (t.COUNT - 1))) for s, spread in ((s_x, sxx), (s_y, syy))
    ]
    yield Heading(say("correlation.slope.heading"))
    yield text(say("correlation.slope.deviations"))
    yield Display(tuple(deviations))
    yield text(say("correlation.slope.so"))
    yield context.steps(
        *chain(
            slope,
            (sxy / sxx, "the_estimate"),
            (sxy / root(sxx * syy) * root(syy / sxx), "multiply_and_divide", root(syy)),
            (r * (s_y / s_x), "cancels", t.COUNT - 1),
        )
    )
    yield text(say("correlation.slope.units", r=r, x=replace(x, row=False), s_x=s_x))
    yield from _test(context, line.slope, sxx, split)


def coefficient(context: Context) -> t.Name:
    return context.fresh("r", "rho")


def _test(context: Context, m: t.Name, sxx: t.Name, split: Split) -> Iterator[Block]:
    r, s, ratio = coefficient(context), deviation(context), t_ratio(context)
    freedom, sse, sst, unexplained = t.COUNT - 2, split.left, split.total, 1 - r**2
    context.assume_positive(freedom, unexplained)
    context.define(s, root(sse / freedom))
    statistic = context.define(ratio, hat(m) / (s / root(sxx))).right
    distributed = t.Relation(statistic, student(context, freedom), "∼")
    null, variance = t.Relation(m, ZERO), t.Relation(s**2, sse / freedom)
    yield Heading(say("correlation.test.heading", r=r))
    yield text(say("correlation.test.slope", slope=null, s=variance, freedom=freedom))
    yield context.steps(given(t.Relation(ratio, distributed), "student"))
    yield text(say("correlation.test.in_r", r=r))
    top = identity(hat(m) * root(sxx), r * root(sst), "from_definition", r, label="top")
    why = "by_both", ref(split.step), Ref("r squared")
    bottom = identity(sse, unexplained * sst, *why, label="bottom")
    lines = context.steps(top, bottom).steps
    context.define(sse, bottom.statement.right)  # just proved, and simpler under a root
    replaced = r * root(sst) * root(freedom) / root(unexplained * sst)
    lines += context.steps(
        *chain(
            ratio,
            (hat(m) * root(sxx) * root(freedom) / root(sse), "from_definition", s),
            (replaced, "by_both", ref(top), ref(bottom)),
        )
    ).steps
    yield Steps(lines)
    yield text(say("correlation.test.cancel", root=root(sst)))
    yield boxed(context, identity(ratio, r * root(freedom) / root(unexplained), "cancel"))
    yield text(say("correlation.test.freedom", freedom=freedom, other=t.COUNT - 1))
