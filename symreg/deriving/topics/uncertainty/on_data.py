"""The standard errors and intervals of the data at hand."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from symreg.core import tree as t
from symreg.core.symbolic import to_sympy
from symreg.data import Rows
from symreg.deriving.claims import series, text
from symreg.deriving.numbers import DIGITS, stated
from symreg.deriving.topics.estimates import counted, critical
from symreg.deriving.topics.uncertainty.intervals import LEVEL, leverage
from symreg.deriving.topics.uncertainty.sampling import Sampling
from symreg.document.blocks import Block, Display, Heading, Inline, Table, say
from symreg.kernels import evaluator
from symreg.kernels.quadratic import reduce_quadratic

_COLUMNS = ("estimate", "error", "lower", "upper")


def sections(sampling: Sampling, rows: Rows) -> Iterator[Block]:
    context, system, problem = sampling.context, sampling.system, sampling.context.problem
    yield Heading(say("uncertainty.data.heading"))
    count = counted(context, system.weight)
    if count < rows.count:
        yield text(say("estimates.weightless", count=t.Relation(t.COUNT, t.node(count))))
    if (freedom := count - len(system.theta)) < 1:
        yield text(say("uncertainty.data.too_few", sigma=sampling.sigma))
        return
    quadratic = reduce_quadratic(problem, rows.reduce)
    theta, sse = np.array(quadratic.minimum, dtype=float), quadratic.squares(quadratic.minimum)
    # (XᵀWX)⁻¹ = factor·factorᵀ, which keeps the digits that forming the inverse would lose.
    factor = quadratic.solved.inverse_factor * math.sqrt(2 * context.value(system.scale))
    s, t_star = math.sqrt(sse / freedom), float(stdtrit(freedom, (1 + LEVEL) / 2))

    def line(name: Inline, centre: float, spread: float) -> tuple[Inline, ...]:
        margin = t_star * s * spread
        values = centre, s * spread, centre - margin, centre + margin
        return name, *(t.decimal(value, DIGITS) for value in values)

    header: tuple[Inline, ...] = ("", *(say(f"uncertainty.data.{key}") for key in _COLUMNS))
    degrees = t.Relation(sampling.freedom, t.node(freedom))
    names = sampling.sse, sampling.s, critical(context)
    yield text(say("uncertainty.data.freedom", freedom=degrees))
    yield Display(tuple(map(stated, names, (sse, s, t_star))))
    yield text(say("uncertainty.data.parameters", level=f"{LEVEL:.0%}"))
    yield Table(header, tuple(map(line, system.theta, theta, np.linalg.norm(factor, axis=1))))

    row = rows.sample(1)
    each = evaluator([to_sympy(tree) for tree in (system.weight, *system.basis)], problem)
    weight, *inputs = (float(column[0]) for column in each(theta, row))
    if weight <= 0:
        return
    centre, spread = float(inputs @ theta), math.hypot(*(inputs @ factor))
    used = {*t.names(system.weight, *system.basis)}
    point = series(
        t.Relation(sampling.at_new(column.name), t.decimal(values[0], 12))
        for column, values in zip(problem.columns, row, strict=True)
        if column.name in used
    )
    yield text(
        say("uncertainty.data.point", point=point, leverage=stated(leverage(sampling), spread**2))
    )
    mean = say("uncertainty.data.mean", name=sampling.true_mean)
    new = say("uncertainty.data.new", name=sampling.at_new(sampling.y))
    yield Table(
        header, (line(mean, centre, spread), line(new, centre, math.hypot(spread, weight**-0.5)))
    )
