"""Where there is no closed form: why not, what can still be solved, and how to go on."""

from collections.abc import Iterator
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.core.symbolic import FUNCTIONS
from symreg.deriving import design
from symreg.deriving.centring import short_name
from symreg.deriving.claims import abridged, given, identity, ref, series, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, total
from symreg.deriving.minimum import closed_form
from symreg.deriving.system import System, linear_parameters, normal_equations, system_in
from symreg.document.blocks import Block, Heading, Phrase, Series, say


def sections(context: Context) -> Iterator[Block]:
    yield Heading(say("derive.zero.heading"))
    yield text(*_obstacles(context))
    linear = linear_parameters(context)
    if linear and not closed_form.is_singular(context, system := system_in(context, linear)):
        yield from _linear_part(context, system)
    yield Heading(say("derive.descend.heading"))
    yield from batch_rule(context)


def batch_rule(context: Context) -> Iterator[Block]:
    if context.first_time("batch rule"):
        key = "derive.descend.rule" if context.problem.theta[1:] else "derive.descend.rule_one"
        yield text(say(key, rate=learning_rate(context)))
        yield context.steps(*(_update(context, *pair) for pair in shown_derivatives(context)))


def learning_rate(context: Context) -> t.Name:
    usual = ("alpha", "eta") if context.notation.style == "superscript" else ("eta", "alpha")
    return context.fresh(*usual, "gamma")


def shown_derivatives(context: Context) -> list[tuple[t.Name, Step]]:
    return [(name, step) for name, step in context.gradient.items() if step.label]


def _update(context: Context, name: t.Name, derivative: Step) -> Step:
    """θ ← θ - η ∂L/∂θ"""
    rate, slope = learning_rate(context), derivative.statement
    moved = total(name, product(-rate, slope.right))
    same = identity(name - rate * slope.left, moved, "by", ref(derivative))
    return replace(given(t.Relation(name, moved, "←"), "update"), substeps=(same,))


def _obstacles(context: Context) -> Iterator[Phrase]:
    """Each way in which the equations are not linear, with the parameters that it concerns."""
    problem = context.problem
    gradient = t.add(*(step.statement.right for step in context.gradient.values()))
    source = context.prediction if problem.columns and not problem.linear else gradient
    places: dict[str, list[t.Name]] = {}
    unplaced = set(problem.theta)
    for part in t.walk(context.unfolded(source)):
        for place, inner in _places(part):
            if found := [name for name in t.names(inner) if name in unplaced]:
                places.setdefault(place, []).extend(found)
                unplaced -= set(found)
    where = tuple(
        say(
            f"derive.open.{'function' if place in FUNCTIONS else place}",
            names=series(found),
            function=place,
        )
        for place, found in places.items()
    )
    yield say("derive.open.no_formula" if places else "derive.open.products", places=Series(where))
    if any(getattr(part, "function", "") in ("sign", "step") for part in t.walk(gradient)):
        yield say("derive.open.jumps")


def _places(part: t.Node) -> list[tuple[str, t.Node]]:
    """Each operand in which a subtree is not linear, with the word for its place."""
    match part:
        case t.Call("exp", (inner,)):
            return [("exponent", inner)]
        case t.Call("step" | "min" | "max"):
            return [("pieces", part)]
        case t.Call(function):
            return [(function, part)]
        case t.Div(_, bottom):
            return [("denominator", bottom)]
        case t.Pow(base, exponent):
            return [("exponent", exponent), ("power", base)]
    return []


def _is_plain(column: t.Node) -> bool:
    bare = column.arg if isinstance(column, t.Neg) else column
    return isinstance(bare, t.Name) or not t.names(bare)


def _linear_part(context: Context, system: System) -> Iterator[Block]:
    others = [name for name in context.problem.theta if name not in system.theta]
    yield text(say("derive.open.linear", linear=series(system.theta), others=series(others)))
    if len(system.theta) <= 1 + bool(system.intercept):
        known = set(context.definitions)
        columns = (*system.basis, system.target)
        *basis, target = (u if _is_plain(u) else short_name(context, u) for u in columns)
        system = replace(system, basis=tuple(basis), target=target)
        if named := [context.definition(n) for n in context.definitions if n not in known]:
            yield text(say("derive.open.with", names=series(named)))
        normal = normal_equations(context, system)
        yield context.steps(*normal.steps)
        results, _ = yield from closed_form.solve(context, system, normal)
        yield context.result(*results)
    else:
        matrices = yield from design.introduce(context, system)
        loss, gradient = design.stacked_gradient(context, matrices)
        yield context.steps(loss, gradient)
        yield from design.solve(context, matrices, gradient)
    yield text(say("derive.open.search", others=series(abridged(others, 8))))
