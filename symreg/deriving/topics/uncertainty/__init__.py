"""How far the estimates, and the predictions made with them, can be trusted."""

from collections.abc import Iterator

from symreg.deriving.claims import text
from symreg.deriving.context import Context
from symreg.deriving.topics.estimates import aside, named, obstacle, straight, weights_hold_response
from symreg.deriving.topics.uncertainty import in_matrices, in_scalars, intervals, on_data
from symreg.deriving.topics.uncertainty.sampling import Sampling
from symreg.document.blocks import Block, Heading, say


def sections(context: Context) -> Iterator[Block]:
    system, reason = (
        context.system,
        "weights" if weights_hold_response(context) else obstacle(context),
    )
    if system is None or reason not in (None, "penalty"):
        yield Heading(say("uncertainty.heading"))
        yield text(say(f"uncertainty.not.{reason}"))
        return
    context = aside(context)
    yield Heading(say("uncertainty.heading" if reason else "uncertainty.unbiased.heading"))
    sampling = Sampling(context, system, (yield from named(context, system.target)))
    if reason:
        yield from in_matrices.penalised(sampling)
        return
    line = yield from straight(context, system)
    found = (
        yield from in_scalars.sections(sampling, line) if line else in_matrices.sections(sampling)
    )
    yield from intervals.sections(sampling, found)
    if context.rows and context.estimate:
        yield from on_data.sections(sampling, found)
