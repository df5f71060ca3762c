"""The derivation's results, with the numbers put in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Identity, Scope, Step
from symreg.deriving.claims import series, text
from symreg.deriving.context import Context
from symreg.deriving.numbers import equals, is_rounded, number, stated
from symreg.document.blocks import Block, Display, Heading, Inline, Steps, Table, say

_MOST_SIDE_BY_SIDE = 6
_LARGEST_MATRIX = 4


def sections(context: Context) -> Iterator[Block]:
    problem = context.problem
    yield Heading(say("derive.data.heading"))
    if problem.constants:
        yield text(say("derive.data.unset", constants=series(problem.constants)))
        return
    if not context.estimate:
        yield text(say("derive.data.not_converged"))
        return
    if context.system and context.solution and not context.design:
        yield from _substituted(context)
    else:
        yield from _normal_equations(context)
        yield from _estimates(context)
    yield text(say("derive.data.loss", loss=stated(context.loss, context.value(context.loss))))


def _substituted(context: Context) -> Iterator[Block]:
    """Each scalar formula with its means and sums put in."""
    formulas = {context.hat(name): context.hatted(tree) for name, tree in context.solution.items()}
    needed = (q for tree in context.solution.values() for q in _quantities(context, tree))
    quantities = sorted(t.unique((t.COUNT, *needed)), key=lambda q: _rank(context, q))
    facts = [stated(q, context.value(q)) for q in quantities]
    known = {fact.left: fact.right for fact in facts}
    yield text(say("derive.data.sums"))
    yield Display(tuple(facts))
    lines = []
    definitions = (*context.scope.definitions, *formulas.items())
    for name, (hat, formula) in zip(context.solution, formulas.items(), strict=True):
        worked = equals(t.substitute(formula, known), context.estimate[name])
        if isinstance(worked.right, t.Relation) and worked.right.left == worked.left:
            worked = worked.right
        if is_rounded(worked.left):
            worked = replace(worked, sign="≈")
        claim = Identity(t.Relation(hat, worked, "≈" if is_rounded(worked.left) else "="))
        scope = Scope(definitions, known=tuple(known.items()))
        # Sums in floating point can lose digits that the estimate itself has kept.
        if not context.holds(claim, scope):
            yield from _estimates(context)
            return
        lines += context.check(Step(claim, "numbers"), scope=scope)
        known[hat] = number(context.estimate[name])
    yield Steps(tuple(lines))


def _rank(context: Context, quantity: t.Node) -> int:
    """Names come in the order in which they were defined."""
    return list(context.definitions).index(quantity) if quantity in context.definitions else 0


def _quantities(context: Context, tree: t.Node) -> Iterator[t.Node]:
    if isinstance(tree, t.Sum | t.Count) or tree in context.definitions:
        yield tree
    else:
        for child in t.children(tree):
            yield from _quantities(context, child)


def _normal_equations(context: Context) -> Iterator[Block]:
    system, design = context.system, context.design
    if not system or not design:
        yield text(say("derive.data.iterated"))
        return
    places = range(len(system.theta))
    if len(places) > _LARGEST_MATRIX:
        yield text(say("derive.data.solved"))
        return
    gram = (number(context.value(system.coefficient(j, k))) for j in places for k in places)
    right = (number(context.value(system.right_side(k))) for k in places)
    left = t.Matrix(tuple(gram), len(places)) * design.beta
    yield text(say("derive.data.normal"))
    equations = t.Relation(left, t.Matrix(tuple(right), 1))
    yield Display((replace(equations, sign="≈" if is_rounded(equations) else "="),))
    yield text(say("derive.data.solution"))


def _estimates(context: Context) -> Iterator[Block]:
    problem, estimate = context.problem, context.estimate
    if len(estimate) <= _MOST_SIDE_BY_SIDE:
        yield Display(tuple(equals(context.hatted(p), value) for p, value in estimate.items()))
        return
    columns: dict[str, Sequence[Inline]] = {"parameter": problem.theta}
    if problem.parameters != tuple(name.text for name in problem.theta):
        columns["term"] = problem.parameters
    columns["estimate"] = [f"{float(estimate[name]):.6g}" for name in problem.theta]
    header = tuple(say(f"derive.data.{key}") for key in columns)
    yield Table(header, tuple(zip(*columns.values(), strict=True)))
