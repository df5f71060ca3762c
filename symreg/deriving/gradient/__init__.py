"""The gradient: the model's derivatives, then the loss's by the chain rule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.functions import Kinked, Sigmoid
from symreg.core.steps import Identity, Step
from symreg.core.symbolic import from_sympy
from symreg.deriving.claims import (
    ONE,
    ZERO,
    Gradient,
    Section,
    given,
    identity,
    labelled,
    ref,
    text,
    under,
)
from symreg.deriving.context import Context
from symreg.deriving.gradient import corners
from symreg.deriving.gradient.chains import (
    Chain,
    apply_rules,
    condensed,
    derivative_in,
    differentiate,
    linear_slopes,
    pattern,
    reason,
)
from symreg.deriving.layout import (
    arranged,
    join,
    product,
    rewrite,
    split,
    summed,
    sums_in,
    total,
)
from symreg.document.blocks import Block, Heading, say

_MOST_LISTED = 12  # parameters; of more, the first few and the last stand for all


def sections(context: Context) -> Section[Gradient]:
    model: Gradient = {}
    nonlinear = context.problem.prediction is not None and context.problem.linear is None
    kinked_model = nonlinear and context.problem.model.has(Kinked)
    if nonlinear:
        yield Heading(say("derive.model.heading"))
        if kinked_model:
            yield from corners.sections(context)
        yield from _sigmoid(context)
        model = yield from _model(context)
    yield Heading(say("derive.loss.heading" if nonlinear else "derive.differentiate"))
    if not kinked_model:
        yield from corners.sections(context)
    return (yield from _loss(context, model))


def _listed(context: Context) -> tuple[t.Name, ...]:
    theta = context.problem.theta
    few = len(theta) <= _MOST_LISTED or context.detail == "full"
    return theta if few else (*theta[:3], theta[-1])


def _sigmoid(context: Context) -> Iterator[Block]:
    """Recognise a sigmoid however it was typed, and derive its slope once."""
    if not context.problem.model.has(Sigmoid):
        return
    typed, shown = context.problem.prediction, context.definitions[context.prediction]
    u = context.fresh("u", "s", "t")
    sigmoid, meaning = t.call("sigmoid", u), 1 / (1 + t.call("exp", -u))
    slope = differentiate(context, meaning, u)
    slope.then(sigmoid * (1 - sigmoid), "by_definition")
    left = t.Partial(sigmoid, (u,))
    lines = [replace(s, claim=Identity(t.Relation(left, s.statement.right))) for s in slope.steps]
    yield text(say("derive.model.sigmoid"))
    yield context.steps(
        given(t.Relation(sigmoid, meaning), "definition"), *condensed(context, lines)
    )
    if typed and typed != context.unfolded(shown):
        yield text(say("derive.model.recognised"))
        yield context.steps(identity(typed, shown, "by_definition"))
    yield text(say("derive.model.then"))


def _model(context: Context) -> Section[Gradient]:
    """The derivative of the prediction in each parameter. A repeated pattern takes one line."""
    patterns: dict[tuple[str, ...], Step] = {}
    lines, found, listed = [], {}, _listed(context)
    for k, wrt in enumerate(context.problem.theta):
        if not derivative_in(context, wrt).moves(context.prediction):
            continue
        chain = differentiate(context, context.prediction, wrt)
        steps = labelled(condensed(context, chain.steps), f"model{k}")
        first = patterns.setdefault(_model_pattern(steps), steps[-1])
        if first != steps[-1] and len(steps) > 1 and context.detail != "full":
            steps = [under(replace(steps[-1], rule="as", about=(ref(first),)), *steps[:-1])]
        if wrt in listed or first == steps[-1]:
            lines += steps
            found[wrt] = steps[-1]
        else:
            found[wrt] = replace(steps[-1], label="")
    yield context.steps(*lines)
    powers = (p for p in t.walk(context.unfolded(context.prediction)) if isinstance(p, t.Pow))
    if any(t.names(power.base) and context.moves(power.exponent) for power in powers):
        yield text(say("derive.model.zero_base"))
    return found


def _model_pattern(steps: Sequence[Step]) -> tuple[str, ...]:
    """A derivative repeats another if it takes the same rules, and ends in the same functions."""
    if len(steps) == 1:
        return ("one line", *pattern(steps))
    functions = {part.function for part in t.walk(steps[-1].statement) if isinstance(part, t.Call)}
    return (*pattern(steps), *sorted(functions))


def _loss(context: Context, model: Gradient) -> Section[Gradient]:
    """Each derivative of the loss: in full if it takes a new rule, and otherwise in one line."""
    problem, listed = context.problem, _listed(context)
    seen: set[str] = set()
    gradient, worked, alike, unlisted = {}, [], [], []
    for k, wrt in enumerate(problem.theta):
        chain = _loss_chain(context, wrt, model.get(wrt))
        *working, last = labelled(condensed(context, chain.steps), f"gradient{k}")
        # Writing out every gradient of a wide model would take time in the square of its width.
        spell = from_sympy if wrt in listed else context.spelling.tree
        compiled = identity(last.statement.right, spell(problem.gradient[k]), "compiled")
        last = replace(last, substeps=(*last.substeps, compiled))
        if k == 0 or context.detail == "full" or not seen.issuperset(pattern(chain.steps)):
            worked += [*working, last]
        elif wrt in listed:
            short = last if problem.columns else replace(last, rule="alike", about=())
            alike.append(under(short, *working))
        else:
            last = replace(last, substeps=(compiled,), label="")
            unlisted.append(last)
        seen.update(pattern(chain.steps))
        gradient[wrt] = last
    yield context.steps(*worked)
    if alike:
        yield text(say("derive.same_way"))
        yield context.steps(*alike)
    if unlisted:
        context.check(*unlisted)
        yield text(say("derive.unlisted", count=str(len(unlisted))))
    return gradient


def _loss_chain(context: Context, wrt: t.Name, model: Step | None) -> Chain:
    """∂L/∂wrt from the outside in: the loss, the residual, and last the model's own derivative."""
    if not context.problem.columns:
        return differentiate(context, context.loss, wrt)
    d = derivative_in(context, wrt)
    chain = Chain(t.Partial(context.loss, (wrt,)))
    residual, prediction = context.residual, context.prediction
    inner = [tree for tree in (residual, prediction) if isinstance(tree, t.Name)]
    used = t.names(context.definitions[context.loss])
    parts = [name for name in used if name in context.definitions and name not in inner]

    apply_rules(context, chain, d, keep=[*inner, *parts])
    for name in parts:  # such as Huber's clipped residual
        _collect(context, chain)
        _drop_if_idle(context, chain, d(name))
    apply_rules(context, chain, d, keep=inner if model else ())
    if len(inner) == 2 and d(residual) in chain.pending:
        through = rewrite(chain.current, {d(residual): -d(prediction)}, summed)
        chain.then(through, "since", context.definition(residual))
    _collect(context, chain)
    _fill_in(context, chain, linear_slopes(context, chain, d), model)
    return chain


def _fill_in(
    context: Context, chain: Chain, slopes: dict[t.Node, t.Node], model: Step | None
) -> None:
    """End a chain with the derivatives that can be read off, and the model's."""
    rule, about = reason(slopes) if slopes else ("simplify", ())
    if model and model.statement.left in chain.pending:
        slopes = slopes | {model.statement.left: model.statement.right}
        rule, about = ("by", (ref(model),)) if model.label else ("simplify", ())
    chain.then(rewrite(chain.current, slopes, lambda body: _finished(context, body)), rule, *about)


def _slopes(body: t.Node) -> dict[t.Node, t.Node]:
    """The coefficient of each derivative in a summand, which is linear in them."""
    partials = t.unique(part for part in t.walk(body) if isinstance(part, t.Partial))
    return {p: rewrite(body, dict.fromkeys(partials, ZERO) | {p: ONE}) for p in partials}


def _collect(context: Context, chain: Chain) -> None:
    """Take each derivative out as a factor, then put its coefficient over one denominator."""
    collected: dict[t.Node, t.Node] = {}
    combined: dict[t.Node, t.Node] = {}
    for whole in sums_in(chain.current):
        slopes = _slopes(whole.body)
        if sum(isinstance(part, t.Partial) for part in t.walk(whole)) == len(slopes):
            continue
        factored = {p: context.spelling.factored(slope) for p, slope in slopes.items()}
        if any(k < 0 for slope in factored.values() for k in split(slope)[1].values()):
            combined[whole] = summed(total(*map(product, factored.values(), factored)))
        else:
            slopes = {p: arranged(context.spelling.shortest(slope)) for p, slope in slopes.items()}
        collected[whole] = t.Sum(total(*map(product, slopes.values(), slopes)))
    start = chain.current
    chain.then(rewrite(start, collected), "collect")
    chain.then(rewrite(start, collected | combined), "denominator")


def _drop_if_idle(context: Context, chain: Chain, partial: t.Node) -> None:
    """Drop a piecewise part's derivative if on each piece either it or its coefficient is zero."""
    each = (_slopes(whole.body) for whole in sums_in(chain.current))
    slopes = [found[partial] for found in each if partial in found]
    if len(slopes) == 1 and context.holds(Identity(t.Relation(slopes[0] * partial, ZERO))):
        zeros = t.Relation(slopes[0], ZERO), t.Relation(partial, ZERO)
        chain.then(rewrite(chain.current, {partial: ZERO}), "idle", *zeros)


def _finished(context: Context, body: t.Node) -> t.Node:
    """Σ body as a textbook prints it: Σ x r and Σ (p - y) x, with constants in front."""
    number, powers = split(arranged(body))
    plain = all(isinstance(base, t.Name | t.Num) for base in powers)

    def place(base: t.Node) -> int:
        is_error = isinstance(base, t.Add) and context.problem.response in list(t.walk(base))
        return -1 if is_error else plain and base in context.definitions

    return summed(join(number, {base: powers[base] for base in sorted(powers, key=place)}))
