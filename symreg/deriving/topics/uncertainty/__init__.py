"""How far the estimates, and the predictions made with them, can be trusted."""

from dataclasses import replace

from symreg.deriving.claims import text
from symreg.deriving.context import Context, Section
from symreg.deriving.design import introduce
from symreg.deriving.minimum.result import Minimum
from symreg.deriving.topics.statistics import (
    name_column,
    weights_hold_response,
    why_not_least_squares,
)
from symreg.deriving.topics.uncertainty import in_matrices, in_scalars, intervals, on_data
from symreg.deriving.topics.uncertainty.sampling import Sampling
from symreg.document.blocks import Heading, say


def sections(context: Context, minimum: Minimum) -> Section[None]:
    problem, system = context.problem, minimum.system
    reason = why_not_least_squares(problem, minimum)
    reason = "weights" if weights_hold_response(problem) else reason
    yield Heading(say("uncertainty.heading" if reason else "uncertainty.unbiased.heading"))
    if system is None or reason not in (None, "penalty"):
        yield text(say(f"uncertainty.not.{reason}"))
        return
    slopes = [k for k, name in enumerate(system.theta) if name != system.intercept]
    if len(slopes) == 1 and not reason:
        context, x = yield from name_column(context, system.basis[slopes[0]])
        context, y = yield from name_column(context, system.target)
        variances = yield from in_scalars.sections(Sampling.of(context, system, y), slopes[0], x)
    else:
        design = minimum.design or (yield from introduce(context, system))
        context = context.define(*design.definitions)
        sampling = Sampling.of(context, system, replace(design.y, shape=None))
        if reason:
            yield from in_matrices.penalised(sampling, design)
            return
        variances = yield from in_matrices.sections(sampling, design)
    yield from intervals.sections(variances)
    yield from on_data.sections(variances.sampling)
