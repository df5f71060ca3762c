"""The quantities that books name, which a writer's own name or a lone expression may be."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

from symreg.checking.notes.judging.trials import (
    holds,
    is_met,
    ratio,
    vanishes,
)
from symreg.checking.notes.judging.verdicts import verdict
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.derivatives import bindings
from symreg.checking.notes.naming.quantities import centred_products, column, inverse
from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.naming.usage import LOSSES
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.nodes import Pick, at, indices
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.core.distributions import NORMAL
from symreg.core.steps import identity

MOST_PARAMETERS = 40  # of which a new name may be the derivative or the estimate
MOST_MIXED = 4  # parameters, by which a second derivative is tried


def recognised(context: Context, names: Iterable[t.Name], line: int) -> Finding | None:
    """Right, if one of these is a standard quantity."""
    for key, of in (found for name in names for found in _standard(context, name)):
        kind = {"loss": "model", "estimate": "stationary"}.get(key, "tested")
        return verdict(kind, line, key, name=of)
    return None


def _standard(context: Context, name: t.Name) -> Iterator[tuple[str, t.Node]]:
    """The quantities that a new name is, each as a key and what it is of."""
    known = context.known
    if any((ratio(context, u, known.loss) or 0) > 0 for u in (name, name**2)):
        yield "loss", name
    pairs = list(product(known.theta[:MOST_PARAMETERS], known.theta[:MOST_MIXED]))
    named = [(a, b) for a, b in pairs if name.text.endswith(canonical(a.text + b.text))]  # S_ab
    for parameter in known.theta[:MOST_PARAMETERS]:
        with suppress(Misfit, Undecided):
            slope = t.Partial(known.loss, (parameter,))
            slopes = (slope, -slope) if known.problem.likelihood else (slope,)  # the score
            if any(holds(context, name, u, Case()) for u in slopes):
                yield "slope", parameter
            for pair in (u for u in named or pairs if u[0] == parameter):
                if holds(context, name, t.Partial(known.loss, pair), Case()):
                    yield "curvature", parameter
            if holds(context, known.fitted(name), known.fitted(parameter), Case()):
                yield "estimate", parameter
        if name.text.startswith("Delta") and _is_step(context, name, parameter):
            yield "update", parameter
    for key, tree in _of_the_fit(context):
        if is_met(context, name, tree, Case()):
            yield key, name
    for label, tree in _statistics(context) if not name.accent else ():
        if is_met(context, name, tree, Case()):
            yield "standard", label
    yield from _beside_the_model(context, name)
    defined = (u.tree for (key, _), u in context.defined.items() if key.text in LOSSES)
    for loss, order in product([known.loss, *defined], known.orders):
        vector: Any = column(*order)
        hessian = t.Partial(loss, (vector, vector))
        step = -t.Mul((inverse(hessian), t.Partial(loss, (vector,))))
        for key, tree in {
            "hessian": hessian,
            "newton": step,
            "determinant": t.call("det", hessian),
        }.items():
            if is_met(context, name, tree, Case()):
                yield key, name


def _is_step(context: Context, name: t.Name, parameter: t.Name) -> bool:
    """Whether Δw goes against the gradient, of the loss or of one row's."""
    letters = tuple(k for k in indices(name) if k != t.ROW)
    entry: Any = Pick(parameter, letters) if letters else parameter
    slopes = (t.Partial(loss, (entry,)) for loss in (context.known.loss, *context.known.row_losses))
    return any((ratio(context, name, slope) or 0) < 0 for slope in slopes)


def _of_the_fit(context: Context) -> Iterator[tuple[str, t.Node]]:
    known = context.known
    if known.residual and known.prediction:
        residuals = (("residual", u) for u in (known.residual, -known.residual))
        for key, tree in (*residuals, ("prediction", known.prediction)):
            yield from ((key, u) for u in (tree, known.fitted(tree)))
    yield from (("parameters", column(*order)) for order in known.orders)
    hats = list(known.estimates().items()) if known.distribution is NORMAL else []
    for parameter, hat in hats[:MOST_MIXED]:
        with suppress(Undecided):
            s = t.call("sqrt", known.variance_estimates()[-1])
            error = t.call("sqrt", at(known.moment(hat, hat), {known.sigma: s}))
            yield from (("statistic", u / error) for u in (hat, hat - parameter))
    yield from (("variance", tree) for tree in known.variance_estimates())


def _statistics(context: Context) -> Iterator[tuple[t.Node, t.Node]]:
    """Others that a writer may name, each after what symreg would call it."""
    known, response = context.known, context.known.problem.response
    if not (response and known.residual and known.prediction):
        return
    residual, prediction = known.fitted(known.residual), known.fitted(known.prediction)
    yield t.Name("SSE"), t.Sum(residual**2)
    yield t.Name("SSR"), t.Sum((prediction - t.mean(response)) ** 2)
    yield t.Name("SST"), centred_products(response, response)
    for row in (known.residual, residual):
        yield from ((t.Name("r"), known.table(u, "r")) for u in (row, -row))
    if whole := known.log_likelihood(known.sigma**2):
        yield t.Name("ℓ"), whole
        yield t.call("exp", t.Name("ℓ")), t.call("exp", whole)
    if known.projection:
        yield t.Name("H"), known.projection
        yield t.Name("I") - t.Name("H"), identity(t.COUNT) - known.projection
    hats = list(known.estimates().values()) if known.distribution is NORMAL else []
    for hat in hats[:MOST_MIXED]:
        with suppress(Undecided):
            variance, s = known.moment(hat, hat), t.call("sqrt", known.variance_estimates()[-1])
            label = t.Name("SE", sub=(t.Name(hat.text, accent="hat"),))
            for u in (variance, at(variance, {known.sigma: s})):
                yield from ((label, t.call("sqrt", u)), (label**2, u))


def _beside_the_model(context: Context, name: t.Name) -> Iterator[tuple[str, t.Node]]:
    """The density of a prior, or the estimate with a ridge penalty whose weight is new."""
    known = context.known
    for law in known.problem.likelihood.priors if known.problem.likelihood else ():
        entry = {law.variable: Pick(law.variable, indices(name))} if indices(name) else {}
        if is_met(context, name, t.substitute(law.density, entry), Case()):
            yield "prior", law.variable
    for weight, order in product(context.unknown(name), known.orders):
        vector: Any = column(*order)
        slope = t.Partial(known.loss + weight * t.call("norm", vector) ** 2, (vector,))
        with suppress(Misfit, OutOfRange, Undecided):
            if vanishes(context, at(slope, bindings(vector, name)), Case()):
                yield "ridge", weight
