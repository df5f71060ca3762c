"""Where there is no closed form: why not, what can still be solved, and how to go on."""

from collections.abc import Iterator
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.deriving import closed_form, design
from symreg.deriving.claims import abridged, given, identity, ref, series, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, rational, total
from symreg.deriving.system import System, linear_parameters, normal_equations, system_in
from symreg.document.blocks import Block, Heading, Phrase, say

_MOST_UPDATES = 6


def sections(context: Context) -> Iterator[Block]:
    yield Heading(say("derive.zero.heading"))
    yield text(*_obstacles(context), say("derive.open.no_formula"))
    if linear := linear_parameters(context):
        yield from _linear_part(context, system_in(context, linear))
    yield Heading(say("derive.descend.heading"))
    yield text(say("derive.descend.rule", rate=learning_rate(context)))
    yield context.steps(*updates(context))


def learning_rate(context: Context) -> t.Name:
    usual = ("alpha", "eta") if context.notation.style == "superscript" else ("eta", "alpha")
    return context.fresh(*usual, "gamma")


def updates(context: Context) -> list[Step]:
    """θ ← θ - η ∂L/∂θ, for each parameter whose derivative was shown."""
    rate, shown = learning_rate(context), [s for s in context.gradient.items() if s[1].label]
    lines = []
    for name, step in shown if len(shown) <= _MOST_UPDATES else (*shown[:2], shown[-1]):
        moved = total(name, product(-rate, step.statement.right))
        same = identity(name - rate * step.statement.left, moved, "by", ref(step))
        update = given(t.Relation(name, moved, "←"), "update", ref(step))
        lines.append(replace(update, substeps=(same,)))
    return lines


def _obstacles(context: Context) -> Iterator[Phrase]:
    """Each way in which the equations are not linear, with the parameters that it concerns."""
    problem = context.problem
    places: dict[str, list[t.Node]] = {}
    placed: set[t.Name] = set()
    gradient = t.add(*(step.statement.right for step in context.gradient.values()))
    source = problem.prediction if problem.prediction and not problem.linear else gradient
    unplaced = set(problem.theta)
    for part in t.walk(context.unfolded(source)):
        place, inner = _place(part)
        if place and (found := [name for name in t.names(inner) if name in unplaced]):
            places.setdefault(place, []).extend(found)
            unplaced -= set(found)
            placed.update(found)
    for place, found in places.items():
        kind = place if place in ("exponent", "denominator", "power") else "function"
        yield say(f"derive.open.{kind}", names=series(found), function=place)
    if not places:
        yield say("derive.open.products")


def _place(part: t.Node) -> tuple[str, t.Node]:
    """What stops a subtree from being linear in the names of its operand, and that operand."""
    match part:
        case t.Call("exp", (inner,)):
            return "exponent", inner
        case t.Call(function):
            return "max/min" if function == "step" else function, part
        case t.Div(_, bottom):
            return "denominator", bottom
        case t.Pow(base, exponent):
            return ("power", base) if rational(exponent) is not None else ("power", part)
    return "", part


def _linear_part(context: Context, system: System) -> Iterator[Block]:
    others = [name for name in context.problem.theta if name not in system.theta]
    yield text(say("derive.open.linear", linear=series(system.theta), others=series(others)))
    if len(system.theta) <= 1 + bool(system.intercept):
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
