"""The fit's estimates, standard errors and log-likelihood, under the names of the page."""

import math

from symreg.core import tree as t
from symreg.deriving import on_data
from symreg.deriving.claims import text
from symreg.deriving.context import Context, Section
from symreg.deriving.likelihood.model import ELL
from symreg.deriving.minimum.result import Minimum
from symreg.deriving.numbers import DIGITS, stated
from symreg.document.blocks import Inline, Table, say


def sections(context: Context, minimum: Minimum) -> Section[None]:
    yield from on_data.of_estimates(context, minimum)
    if (fit := context.fit) is None:
        return
    if (errors := fit.stderr) and not context.problem.has_arrays:
        keyed = zip(context.problem.theta, context.problem.parameters, strict=True)
        header: tuple[Inline, ...] = (
            "",
            *(say(f"uncertainty.data.{k}") for k in ("estimate", "error")),
        )
        rows = ((p, *(t.decimal(v, DIGITS) for v in (fit.params[k], errors[k]))) for p, k in keyed)
        if all(map(math.isfinite, errors.values())):
            yield text(say("estimation.data.errors"))
            yield Table(header, tuple(rows))
    greatest = fit.statistics.log_likelihood
    if greatest is not None and math.isfinite(greatest):
        yield text(say("estimation.data.greatest", value=stated(ELL, greatest)))
