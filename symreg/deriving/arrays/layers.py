"""The gradient by indices: from the loss back through each defined name, to the parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from symreg.core import tree as t
from symreg.core.arrays.backward import Backward, backward
from symreg.core.function_table import FUNCTIONS
from symreg.core.steps import Identity, Step
from symreg.deriving.arrays import naming
from symreg.deriving.arrays.working import (
    derivative,
    dimensions,
    indices,
    shorten,
    through,
    variable,
    work_out,
)
from symreg.deriving.claims import GradientSteps, identity, labelled, series, text, under
from symreg.deriving.context import Context, Section
from symreg.deriving.gradient import legend, model
from symreg.deriving.gradient.chains import Equalities, condensed, derivative_in, fill_in
from symreg.deriving.gradient.entries import At, collapsed, entry
from symreg.deriving.layout import product, rewrite, summed, total
from symreg.document.blocks import Display, Heading, Steps, say


@dataclass(frozen=True)
class Route:
    """One way in which a name reaches the loss: through a definition, or as part of the loss."""

    tree: t.Node
    at: At = ()
    outer: t.Node | None = None  # the loss's derivative by this entry; None for a part of the loss


@dataclass
class _Pass:
    """What the lines so far have shown."""

    context: Context
    found: Backward
    patterns: set[tuple[object, ...]] = field(default_factory=set)

    @property
    def residuals(self) -> list[t.Node]:
        """Our own name for y - f is no layer: derivatives go straight through it."""
        own = dict(self.context.problem.definitions)
        return [
            name
            for name in self.found.adjoints
            if name == self.context.residual and name not in own
        ]

    def loss_of(self, name: t.Name) -> t.Name:
        return naming.row_loss(self.context) if name.row else self.context.loss

    def routes(self, name: t.Name, wrt: t.Node) -> list[Route]:
        context, found = self.context, self.found
        routes, shown = [], naming.deltas(found)
        for user, adjoint in found.adjoints.items():
            if user not in self.residuals and name in t.names(context.definitions[user]):
                at = indices(context, wrt).of(user)
                outer = shown.get(user) or naming.as_shown(found, adjoint)
                routes.append(Route(user, at, entry(outer, at)))
        moves = derivative_in(through(context, self.residuals), name).moves
        if (loss := self.loss_of(name)).row:
            return routes + [Route(loss)] * moves(context.definitions[loss])
        terms = list(filter(moves, t.terms_of(found.loss)))
        return routes + [Route(t.add(*terms) if routes or found.row_loss else loss)] * bool(terms)

    def is_tangled(self, name: t.Name, routes: Sequence[Route]) -> bool:
        """Whether one route runs through another, so that each must hold the others still."""
        moves = derivative_in(self.context, name).moves
        bodies = (self.context.definitions.get(route.tree, route.tree) for route in routes)
        inner = {r: self.context.definitions[r] for r in self.residuals}
        used = t.names(*(t.substitute(body, inner) for body in bodies))
        return any(other != name and moves(other) for other in used)


def sections(context: Context) -> Section[tuple[Context, GradientSteps]]:
    """The context in which each δ is defined, and the last line of each gradient."""
    found = backward(context.problem)
    shown = naming.deltas(found)
    walk = _Pass(context, found)
    meanings = (t.Relation(d, t.Partial(walk.loss_of(name), (name,))) for name, d in shown.items())
    walk.context = context.define(*meanings)
    stages = [name for name in found.adjoints if name not in walk.residuals]
    heading = "backwards" if shown or not context.problem.columns else "row"
    yield Heading(say(f"arrays.heading.{heading}") if stages else say("derive.differentiate"))
    yield from _preliminaries(context)
    for name in stages:
        yield from _stage(walk, name, found.adjoints[name], shown.get(name))
    if stages:
        yield Heading(say("arrays.heading.parameters"))
    gradient = {}
    for name, value in found.gradient.items():
        gradient[name] = yield from _stage(walk, name, value, None)
    values = [t.Relation(d, naming.as_shown(found, found.adjoints[n])) for n, d in shown.items()]
    if shown:
        yield text(say("arrays.summary"))
        yield Display((*values, *(step.statement for step in gradient.values())), boxed=True)
    return context.define(*values), gradient


def _preliminaries(context: Context) -> Section[None]:
    """Kronecker's δ, and whatever needs saying of the model's functions."""
    parts = (part for tree in context.definitions.values() for part in t.walk(tree))
    used = {part.function for part in parts if isinstance(part, t.Call) and context.moves(part)}
    j, k = indices(context).of(t.Name("", shape=(t.COUNT, t.COUNT)))
    yield text(say("arrays.kronecker", delta=t.Delta(j, k), same=t.Relation(j, k)))
    if any(FUNCTIONS[name].piecewise for name in used & set(FUNCTIONS)) or "norm1" in used:
        yield text(say("arrays.pieces"), say("derive.corner.convention"))
    yield from legend.sections(context)
    if "sigmoid" in used:
        yield from model.sigmoid_slope(context)


def _stage(walk: _Pass, name: t.Name, value: t.Node, delta: t.Name | None) -> Section[Step]:
    """The loss's derivative by one entry of a name, and then by all of it."""
    context, loss = walk.context, walk.loss_of(name)
    value = naming.as_shown(walk.found, value)
    at = indices(context).of(name)
    wrt = variable(name, at)
    routes = walk.routes(name, wrt)
    tangled = walk.is_tangled(name, routes)
    inner = [_along(walk, route, wrt, tangled) for route in routes]
    working: list[Step] = []
    if [route.tree for route in routes] == [loss] and not tangled:
        chain = inner[0]
    else:
        for k, (route, part) in enumerate(zip(routes, inner, strict=True)):
            lines = labelled(condensed(context, part.steps), f"{name.text} {k}")
            part.steps = lines
            local = through(context, [route.tree, *walk.residuals])
            working += local.steps(*lines).steps
        chain = _chain_rule(walk, name, wrt, routes, inner, tangled)
    one_hot = (s for s in t.walk(chain.current) if _adds_up_to_one(context, s))
    fact = next((t.Relation(whole, t.node(1)) for whole in one_hot), None)
    shorten(chain, entry(value, at), *(("since", fact) if fact else ("simplify",)))
    label = f"gradient {name.text}"
    if at:
        left = delta or t.Partial(loss, (name,))
        last = identity(left, value, "as_array", *dimensions(name), label=label)
        lines = [*condensed(context, chain.steps), last]
    else:
        *lines, last = labelled(condensed(context, chain.steps), label)
        last = _ending_at(last, value, delta)
        lines.append(last)
    yield _introduction(walk, name, routes, delta, tangled)
    yield Steps((*working, *context.steps(*lines).steps))
    return last


def _ending_at(last: Step, value: t.Node, delta: t.Name | None) -> Step:
    """The last line of a scalar's derivative, in the form that is compiled."""
    statement = last.statement
    right = t.Relation(value, delta) if delta else value
    same = identity(statement.right, value, "compiled")
    return under(replace(last, claim=Identity(t.Relation(statement.left, right))), same)


def _adds_up_to_one(context: Context, tree: t.Node) -> bool:
    body = tree.body if isinstance(tree, t.Sum) and tree.index != t.ROW else None
    return isinstance(body, t.Entry) and body.array in context.scope.sum_to_one


def _introduction(
    walk: _Pass, name: t.Name, routes: Sequence[Route], delta: t.Name | None, tangled: bool
) -> Section[None]:
    users = [route.tree for route in routes if route.outer]
    way = "direct" if not users else "through" if len(users) == len(routes) else "both"
    meaning = t.Partial(walk.loss_of(name), (name,))
    return text(
        say(f"arrays.route.{way}", name=name, loss=walk.loss_of(name), users=series(users)),
        say("arrays.route.tangled") if tangled else None,
        say("arrays.route.delta", delta=delta, meaning=meaning) if delta else None,
    )


def _along(walk: _Pass, route: Route, wrt: t.Name | t.Entry, tangled: bool) -> Equalities:
    """The derivative of one definition, or of one part of the loss, with the rest held still."""
    context = walk.context
    local = through(context, [route.tree, *walk.residuals])
    match context.definitions.get(route.tree):
        case t.Call("softmax", (t.Name() as z,)):
            return _softmax(context, local, route, z, wrt)
    return derivative(context, local, route.tree, route.at, wrt)


def _softmax(
    context: Context, local: Context, route: Route, z: t.Name, wrt: t.Name | t.Entry
) -> Equalities:
    """The softmax's own rule, derived from its definition."""
    by_rule = derivative(context, local, route.tree, route.at, wrt)
    (other,) = indices(context, by_rule.left).of(z)
    whole = t.Sum(t.call("exp", entry(z, (other,))), other)
    chain = Equalities(by_rule.left)
    chain.then(t.Partial(t.call("exp", entry(z, route.at)) / whole, (wrt,)), "entry")
    work_out(context, local, chain, wrt).then(by_rule.current, "by_definition")
    return chain


def _chain_rule(
    walk: _Pass,
    name: t.Name,
    wrt: t.Name | t.Entry,
    routes: Sequence[Route],
    inner: Sequence[Equalities],
    tangled: bool,
) -> Equalities:
    """∂L/∂uⱼ = Σₖ ∂L/∂vₖ ∂vₖ/∂uⱼ, over each v that u goes into"""
    chain = Equalities(t.Partial(walk.loss_of(name), (wrt,)))
    terms, outers = [], {}
    for route, part in zip(routes, inner, strict=True):
        term = part.left
        if isinstance(route.tree, t.Name) and route.outer:
            outer = t.Partial(walk.loss_of(route.tree), (variable(route.tree, route.at),))
            outers[outer], term = route.outer, t.Mul((outer, term))
            for index in reversed(route.at):
                term = t.Sum(term, index)
            if route.tree.row and not name.row:
                term = product(entry(walk.found.scale), t.Sum(term))
        terms.append(term)
    whole = total(*terms)
    chain.current = whole
    values, rule, about = fill_in(chain, {}, {part.left: part.steps[-1] for part in inner})
    if not tangled:
        chain.then(whole, "chain")
    filled = rewrite(whole, {**values, **outers}, summed)
    chain.then(filled, *(("chain_with", *about[:0]) if tangled else (rule, *about)))
    chain.then(collapsed(filled), "collapse")
    return chain
