"""How much of the response's variation a fit explains, and what r says of a slope."""

import math
from collections.abc import Iterator

from symreg.core import tree as t
from symreg.deriving.claims import text
from symreg.deriving.context import Context
from symreg.deriving.numbers import Number, equals, stated
from symreg.deriving.topics.correlation import coefficient
from symreg.deriving.topics.correlation.split import Split, constant_term, split_variation
from symreg.deriving.topics.estimates import (
    Straight,
    aside,
    hat,
    named,
    obstacle,
    straight,
    t_ratio,
)
from symreg.document.blocks import Block, Display, Heading, say


def sections(context: Context) -> Iterator[Block]:
    system, reason = context.system, obstacle(context)
    yield Heading(say("correlation.heading"))
    if system is None or reason:
        yield text(say(f"correlation.not.{reason}"))
        return
    context = aside(context)
    y = yield from named(context, system.target)
    split = yield from split_variation(context, system, y)
    # Taken now, while the estimates are still names that the fit's numbers can fill.
    sums = _sums(context, split) if context.rows and context.estimate else None
    intercept = constant_term(system)[0]
    line = (yield from straight(context, system, intercept)) if intercept else None
    if line:
        yield from coefficient.sections(context, system, line, y, split)
    elif not intercept or len(system.theta) > 1:
        key = "correlation.no_single_r" if intercept else "correlation.uncentred"
        yield text(say(key, share=split.share))
    if sums:
        yield from _on_data(context, split, sums, line)


def _sums(context: Context, split: Split) -> dict[t.Name, Number]:
    plain = {hat(name): name for name in context.problem.theta}
    names = (split.total, split.explained, split.left)
    return {name: context.value(t.substitute(context.unfolded(name), plain)) for name in names}


def _on_data(
    context: Context, split: Split, sums: dict[t.Name, Number], line: Straight | None
) -> Iterator[Block]:
    sst, ssr, sse = sums.values()
    yield Heading(say("correlation.data.heading"))
    if not sst:
        yield text(say("correlation.data.constant", sst=split.total, share=split.share))
        return
    yield Display((*map(equals, sums, sums.values()), equals(split.share, ssr / sst)))
    if not line:
        return
    r = coefficient.coefficient(context)
    value = math.copysign(math.sqrt(ssr / sst), context.estimate[line.slope])
    sentences = [say("correlation.data.r", r=stated(r, value))]
    if (freedom := int(context.value(t.COUNT)) - 2) > 0 and sse > 0:
        from scipy.special import stdtr

        ratio = value * math.sqrt(freedom * sst / sse)
        chance = t.decimal(2 * float(stdtr(freedom, -abs(ratio))), 4)
        shown = {"statistic": stated(t_ratio(context), ratio), "r": r, "chance": chance}
        sentences.append(say("correlation.data.test", freedom=str(freedom), **shown))
    yield text(*sentences)
