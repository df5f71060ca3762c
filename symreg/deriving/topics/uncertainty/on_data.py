"""The standard errors and intervals of the data at hand."""

import math
from collections.abc import Iterator

import numpy as np

from symreg.core import tree as t
from symreg.core.symbolic import to_sympy
from symreg.deriving.claims import series, text
from symreg.deriving.numbers import DIGITS, stated
from symreg.deriving.topics.uncertainty.intervals import LEVEL, critical, leverage
from symreg.deriving.topics.uncertainty.sampling import Sampling, Spreads
from symreg.document.blocks import Block, Display, Heading, Inline, Table, say


def sections(sampling: Sampling, spreads: Spreads) -> Iterator[Block]:
    from scipy.special import stdtrit

    from symreg.kernels import evaluator
    from symreg.kernels.quadratic import reduce_quadratic

    context, system, problem, rows = (
        sampling.context,
        sampling.system,
        sampling.context.problem,
        sampling.context.rows,
    )
    assert rows
    yield Heading(say("uncertainty.data.heading"))
    if (freedom := rows.count - len(system.theta)) < 1:
        yield text(say("uncertainty.data.too_few", sigma=sampling.sigma))
        return
    quadratic = reduce_quadratic(problem, rows.reduce)
    theta = np.array(quadratic.minimum, dtype=float)
    # (XᵀWX)⁻¹ = factor·factorᵀ, which keeps the digits that forming the inverse would lose.
    factor = quadratic.solved.inverse_factor * math.sqrt(2 * context.value(system.scale))
    sse = quadratic.squares(quadratic.minimum)
    s, t_star = math.sqrt(sse / freedom), float(stdtrit(freedom, (1 + LEVEL) / 2))

    def line(name: Inline, centre: float, spread: float) -> tuple[Inline, ...]:
        margin = t_star * s * spread
        return name, *(
            t.decimal(value, DIGITS)
            for value in (centre, s * spread, centre - margin, centre + margin)
        )

    facts = {sampling.sse: sse, sampling.s: s, critical(sampling): t_star}
    header = (
        "",
        *(say(f"uncertainty.data.{key}") for key in ("estimate", "error", "lower", "upper")),
    )
    yield text(
        say(
            "uncertainty.data.parameters",
            freedom=t.Relation(sampling.freedom, t.node(freedom)),
            level=f"{LEVEL:.0%}",
        )
    )
    yield Display(tuple(stated(name, value) for name, value in facts.items()))
    yield Table(header, tuple(map(line, system.theta, theta, np.linalg.norm(factor, axis=1))))

    first = rows.sample(1)
    each = evaluator([to_sympy(tree) for tree in (system.weight, *system.basis)], problem)
    weight, *inputs = (float(column[0]) for column in each(theta, first))
    if weight > 0:
        spread, centre = math.hypot(*(inputs @ factor)), float(inputs @ theta)
        point = [
            t.Relation(sampling.at_new(column.name), t.decimal(float(f"{values[0]:.15g}"), 10))
            for column, values in zip(problem.input_columns, first, strict=False)
        ]
        yield text(
            say(
                "uncertainty.data.point",
                point=series(point),
                leverage=stated(leverage(sampling), spread**2),
            )
        )
        yield Table(
            header,
            (
                line(say("uncertainty.data.mean", name=sampling.true_mean), centre, spread),
                line(
                    say("uncertainty.data.new", name=sampling.at_new(sampling.y)),
                    centre,
                    math.hypot(spread, weight**-0.5),
                ),
            ),
        )
