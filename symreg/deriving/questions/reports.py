"""The propagation of a fit's errors into each quantity of --report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

from symreg.core import tree as t
from symreg.core.errors import OptionError, quote
from symreg.core.quantities import Quantity
from symreg.deriving.claims import text
from symreg.deriving.context import Context, Section
from symreg.deriving.questions import propagation
from symreg.deriving.questions.propagation import MOST_CORRELATED, Numbers
from symreg.document.blocks import say

if TYPE_CHECKING:
    from symreg.fitting import Fit


def sections(context: Context, quantities: Sequence[Quantity]) -> Section[None]:
    fit = context.fit
    for quantity in quantities:
        if len(t.names(quantity.tree)) > MOST_CORRELATED:
            raise OptionError(
                f"{quote(quantity.name)} has over {MOST_CORRELATED} parameters, which is too many "
                "to write out. Use fit --report."
            )
        numbers = _numbers(fit, quantity) if fit else None
        yield from propagation.sections(context, quantity, True, numbers)
        if fit and not numbers:
            yield text(say("propagation.no_covariance"))


def _numbers(fit: Fit, quantity: Quantity) -> Numbers | None:
    from symreg.fitting.questions.derived import entry_symbols

    if (factor := fit.uncertainty.factor) is None:
        return None
    symbols, found = [*entry_symbols(fit.problem).values()], fit.derived[quantity.name]
    places = {name: symbols.index(name) for name in t.names(quantity.tree)}
    rows = {name: factor[k] for name, k in places.items()}
    return Numbers(
        {name: float(fit.theta[k]) for name, k in places.items()},
        {name: math.hypot(*row) for name, row in rows.items()},
        {(u, v): float(rows[u] @ rows[v]) for u, v in combinations(places, 2)},
        found.value,
        math.nan if found.stderr is None else found.stderr,
    )
