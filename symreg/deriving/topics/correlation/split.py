"""SST = SSR + SSE, from the normal equations."""

from collections.abc import Generator
from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.deriving import centring
from symreg.deriving.claims import ZERO, follows, given, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, total
from symreg.deriving.setting import elided
from symreg.deriving.system import System
from symreg.deriving.topics.estimates import (
    chain,
    hat,
    predictor,
    residual_at_estimate,
    root,
)
from symreg.document.blocks import Block, Display, say

_MOST_LISTED = 4  # normal equations


@dataclass(frozen=True)
class Split:
    """SST = SSR + SSE"""

    total: t.Name
    explained: t.Name
    left: t.Name
    share: t.Node  # R²
    step: Step


def _weighted(system: System, *factors: t.Node) -> t.Node:
    return t.Sum(product(system.weight, *factors))


def split_variation(context: Context, system: System, y: t.Name) -> Generator[Block, None, Split]:
    fitted, residual = hat(y), residual_at_estimate(context)
    yield text(say("correlation.fitted"))
    yield Display(
        (
            elided(context.define(fitted, context.hatted(predictor(system)))),
            context.define(residual, y - fitted),
        )
    )
    normal = _normal_equations(context, system, residual)
    against_fit = follows(
        t.Relation(_weighted(system, fitted, residual), ZERO),
        zip(map(hat, system.theta), normal, strict=True),
        "times_estimates" if normal[1:] else "times_estimate",
        label="against fit",
    )
    level = normal[system.theta.index(system.intercept)] if system.intercept else None
    listed = (
        normal
        if len(normal) <= _MOST_LISTED
        else [s for s in normal if s is normal[0] or s is level]
    )
    yield text(say("correlation.orthogonal"))
    yield context.steps(
        *listed, replace(against_fit, substeps=tuple(s for s in normal if s not in listed))
    )

    known = set(context.definitions)
    centre = -centring.mean(context, system, y) if level else ZERO
    explained = total(fitted, centre)
    sst, ssr, sse = (
        context.fresh(*names) for names in (("SST", "TSS"), ("SSR", "ESS"), ("SSE", "RSS"))
    )
    for name, deviation in ((sst, total(y, centre)), (ssr, explained), (sse, residual)):
        context.define(name, _weighted(system, deviation**2))
    yield text(say("correlation.sums" if level else "correlation.sums_about_zero"))
    yield Display(
        tuple(context.definition(name) for name in context.definitions if name not in known)
    )
    premises = [(2, against_fit), *([(2 * centre, level)] if level else [])]
    why = ("by_both", ref(level), ref(against_fit)) if level else ("by", ref(against_fit))
    step = follows(t.Relation(sst, ssr + sse), premises, *why, label="split")
    yield context.steps(
        *chain(
            sst,
            (_weighted(system, t.Add((explained, residual)) ** 2), "from_definition", residual),
            (ssr + 2 * _weighted(system, explained, residual) + sse, "expand"),
        ),
        step,
    )
    letter = context.fresh("R", "K")
    share = letter**2
    yield text(say("correlation.share", sst=sst))
    definition = given(t.Relation(share, ssr / sst), "definition")
    rest = follows(
        t.Relation(share, 1 - sse / sst),
        [(1, definition), (-1 / sst, step)],
        "by",
        ref(step),
        nonzero=[sst],
    )
    yield context.steps(definition, rest)
    yield text(say("correlation.between", share=share))
    context.define(letter, root(ssr / sst))
    return Split(sst, ssr, sse, share, step)


def _normal_equations(context: Context, system: System, residual: t.Name) -> list[Step]:
    """Σ w·column·residual = 0, since each derivative of the loss is zero at the estimate."""
    loss, factor = context.hatted(context.unfolded(context.loss)), product(-1 / (2 * system.scale))
    return [
        follows(
            t.Relation(_weighted(system, column, residual), ZERO),
            [(factor, t.Relation(t.Partial(loss, (hat(name),)), ZERO))],
            "normal_for",
            name,
            label="residual sum" if name == system.intercept else "",
        )
        for name, column in zip(system.theta, system.basis, strict=True)
    ]
