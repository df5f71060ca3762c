"""How far the estimates, and the predictions made with them, can be trusted."""

from collections.abc import Iterator
from dataclasses import replace

from symreg.deriving.claims import text
from symreg.deriving.context import Context
from symreg.deriving.design import introduce
from symreg.deriving.topics.estimates import aside, named, obstacle, slopes, weights_hold_response
from symreg.deriving.topics.uncertainty import in_matrices, in_scalars, intervals
from symreg.deriving.topics.uncertainty.sampling import Sampling
from symreg.document.blocks import Block, Heading, say


def sections(context: Context) -> Iterator[Block]:
    system = context.system
    reason = "weights" if weights_hold_response(context) else obstacle(context)
    if system is None or reason not in (None, "penalty"):
        yield Heading(say("uncertainty.heading"))
        yield text(say(f"uncertainty.not.{reason}"))
        return
    context = aside(context)
    yield Heading(say("uncertainty.heading" if reason else "uncertainty.unbiased.heading"))
    if len(inputs := slopes(system, system.intercept)) == 1 and not reason:
        ((slope, column),) = inputs
        x = yield from named(context, column)
        sampling = Sampling(context, system, (yield from named(context, system.target)))
        found = yield from in_scalars.sections(
            in_scalars.Line(sampling, slope, system.intercept, x)
        )
    else:
        design = yield from introduce(context, system)
        sampling = Sampling(context, system, replace(design.y, shape=None))
        if reason:
            yield from in_matrices.penalised(sampling, design)
            return
        found = yield from in_matrices.sections(sampling, design)
    yield from intervals.sections(sampling, found)
    if context.rows and context.estimate:
        from symreg.deriving.topics.uncertainty import on_data  # it alone needs NumPy

        yield from on_data.sections(sampling, context.rows)
