"""How much of the response's variation a fit explains, and what r says of a slope."""

import math
from collections.abc import Generator, Iterator

from symreg.core import tree as t
from symreg.deriving.claims import text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, split
from symreg.deriving.numbers import Number, equals, stated
from symreg.deriving.system import System
from symreg.deriving.topics.correlation import coefficient
from symreg.deriving.topics.correlation.variation import Split, split_variation
from symreg.deriving.topics.estimates import aside, counted, hat, named, obstacle, slopes, t_ratio
from symreg.document.blocks import Block, Display, Heading, say

_LEAST_CHANCE = 1e-300  # below it a float soon underflows to zero


def sections(context: Context) -> Iterator[Block]:
    system, reason = context.system, obstacle(context)
    yield Heading(say("correlation.heading"))
    if system is None or reason:
        yield text(say(f"correlation.not.{reason}"))
        return
    context = aside(context)
    y = yield from named(context, system.target)
    parts = yield from split_variation(context, system, y)
    # Taken now, while the estimates are still names that the fit's numbers can fill.
    sums = _sums(context, parts) if context.rows and context.estimate else None
    line = yield from _line(context, system, y)
    if line:
        yield from coefficient.sections(context, system, line, parts)
    elif not parts.centred:
        yield text(say("correlation.uncentred", share=parts.share))
    elif len(system.theta) > 1:
        yield from coefficient.multiple(context, system, y, parts)
    if sums:
        yield from _on_data(context, system, parts, sums, line)


def _line(
    context: Context, system: System, y: t.Name
) -> Generator[Block, None, coefficient.Line | None]:
    """The model as a line, if it has a constant term and one other."""
    fixed = [pair for pair in slopes(system, None) if not t.varies(pair[1])]
    if len(system.theta) != 2 or len(fixed) != 1:
        return None
    ((b, level),), ((m, column),) = fixed, slopes(system, fixed[0][0])
    # In a - k*x the slope is -k, so that r is the correlation with x and not with -x.
    factor = t.node(split(column)[0])
    x = yield from named(context, product(column / factor))
    return coefficient.Line(x, y, m, factor, b, level)


def _sums(context: Context, parts: Split) -> dict[t.Name, Number]:
    plain = {hat(name): name for name in context.problem.theta}
    names = (parts.total, parts.explained, parts.left)
    return {name: context.value(t.substitute(context.unfolded(name), plain)) for name in names}


def _on_data(
    context: Context,
    system: System,
    parts: Split,
    sums: dict[t.Name, Number],
    line: coefficient.Line | None,
) -> Iterator[Block]:
    sst, ssr, sse = sums.values()
    yield Heading(say("correlation.data.heading"))
    if not sst:
        yield text(say("correlation.data.constant", sst=parts.total, share=parts.share))
        return
    yield Display((*map(equals, sums, sums.values()), equals(parts.share, ssr / sst)))
    if not line:
        return
    r = coefficient.coefficient(context)
    value = math.copysign(math.sqrt(ssr / sst), context.value(line.factor * line.m))
    sentences = [say("correlation.data.r", r=stated(r, value))]
    if (freedom := counted(context, system.weight) - 2) > 0 and sse > 0:
        from scipy.special import stdtr

        ratio = value * math.sqrt(freedom * sst / sse)
        chance = max(2 * float(stdtr(freedom, -abs(ratio))), _LEAST_CHANCE)
        key = "correlation.data." + ("chance" if chance > _LEAST_CHANCE else "no_chance")
        statistic = stated(t_ratio(context), ratio)
        sentences.append(say("correlation.data.test", statistic=statistic, freedom=str(freedom)))
        sentences.append(say(key, r=r, chance=t.decimal(chance, 4)))
    yield text(*sentences)
