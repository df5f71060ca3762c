"""Stationary points of other objectives than least squares, where algebra can find them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symreg.core import tree as t
from symreg.core.calculus import as_affine
from symreg.core.functions import N, RowSum, varies
from symreg.core.steps import Scope, Step
from symreg.core.symbolic import to_sympy
from symreg.deriving.claims import ZERO, follows, given, identity, ref, text, vanishing
from symreg.deriving.closed_form import hessian_name
from symreg.deriving.context import Context
from symreg.deriving.roots import Point, real_roots
from symreg.document.blocks import Block, Heading, say

_MOST_IN_SYMBOLS, _MOST_IN_NUMBERS = 3, 8  # unknowns


def sections(context: Context) -> Iterator[Block]:
    """Nothing at all, if the points cannot be written down."""
    problem = context.problem
    numeric = not problem.columns and not problem.constants
    if len(problem.theta) > (_MOST_IN_NUMBERS if numeric else _MOST_IN_SYMBOLS):
        return
    rows = [as_affine(_separated(g), problem.symbols) for g in problem.gradient]
    if all(rows):
        hessian = sp.Matrix([row.coefficients for row in rows if row])
        if (det := sp.factor(hessian.det(method="berkowitz"))) != 0:
            yield from _one_point(context, hessian, sp.Matrix([r.offset for r in rows if r]), det)
            return
    if numeric and (points := real_roots(problem.gradient, problem.symbols)) is not None:
        yield from _several_points(context, [p for p in points if problem.loss.xreplace(p).is_real])


def _separated(expr: sp.Expr) -> sp.Expr:
    """With each sum split, and whatever is the same on every row taken out of it."""

    def split(body: sp.Expr) -> sp.Expr:
        rows = [s for s in body.free_symbols if varies(s)]
        terms = sp.Add.make_args(sp.expand(body) if body.is_polynomial() else body)
        pairs = (term.as_independent(*rows, as_Add=False) for term in terms)
        return sp.Add(*(c * (N if u == 1 else RowSum(u)) for c, u in pairs))

    return expr.replace(RowSum, split)


def _one_point(
    context: Context, hessian: sp.Matrix, at_zero: sp.Matrix, det: sp.Expr
) -> Iterator[Block]:
    """The gradient is hessian·θ + at_zero."""
    problem, spell = context.problem, context.spelling.tree
    inverse = hessian.adjugate(method="berkowitz") / det if hessian.free_symbols else hessian.inv()
    equations = [vanishing(context.gradient[name]) for name in problem.theta]
    results = []
    for k, name in enumerate(problem.theta):
        value = spell(sp.factor(-inverse.row(k).dot(at_zero)))
        premises = zip(map(spell, inverse.row(k)), equations, strict=True)
        results.append(follows(t.Relation(name, value), premises, "solve", nonzero=[spell(det)]))
    yield Heading(say("derive.zero.heading"))
    yield context.steps(*(given(equation, "stationary") for equation in equations))
    key = "derive.zero.linear" if det.is_number else "derive.zero.linear_if"
    yield text(say(key, condition=t.Relation(spell(det), ZERO, "≠")))
    yield context.result(*results)
    yield Heading(say("derive.curvature.heading"))
    yield context.steps(_second_derivatives(context, hessian))
    kind = _kind(hessian)
    yield text(say(f"derive.curvature.constant_{kind}", loss=context.loss))
    if kind in ("minimum", "unknown"):
        context.solved(results)
    if kind == "minimum" and not problem.columns:
        least = t.substitute(problem.objective, context.solution)
        there = replace(context.loss, args=tuple(map(context.hat, problem.theta)))
        value = t.Relation(least, spell(sp.factor(to_sympy(least))))
        step, scope = identity(there, value, "numbers"), Scope(((there, least),))
        # As typed, it may be undefined at that very point, as (1/x)^-2 is.
        if context.holds(step.claim, scope):
            yield context.steps(step, scope=scope)


def _second_derivatives(context: Context, hessian: sp.Matrix) -> Step:
    entries = tuple(context.spelling.tree(entry) for entry in hessian)
    if len(entries) == 1:
        return identity(t.Partial(context.loss, context.problem.theta * 2), entries[0], "again")
    return identity(hessian_name(context), t.Matrix(entries, hessian.cols), "again")


def _kind(hessian: sp.Matrix) -> str:
    """The second-derivative test."""
    if hessian.free_symbols:
        return "unknown"
    if hessian.is_positive_definite:
        return "minimum"
    if hessian.is_negative_definite:
        return "maximum"
    return "flat" if sp.expand(hessian.det()) == 0 else "saddle"


def _several_points(context: Context, points: Sequence[Point]) -> Iterator[Block]:
    problem, spell = context.problem, context.spelling.tree
    yield Heading(say("derive.zero.heading"))
    equations = []
    for step, derivative in zip(context.gradient.values(), problem.gradient, strict=True):
        factored = sp.factor(derivative) if derivative.is_rational_function() else derivative
        equation = t.Relation(spell(factored), ZERO)
        equations.append(follows(equation, [(1, vanishing(step))], "set_to_zero", ref(step)))
    yield context.steps(*equations)
    if not points:
        yield text(say("derive.zero.nowhere", loss=context.loss))
        return
    yield text(say("derive.zero.points"))
    yield context.steps(_second_derivatives(context, problem.hessian))
    for point in points:
        values = dict(zip(problem.theta, (spell(point[x]) for x in problem.symbols), strict=True))
        sides = (t.substitute(equation.statement.left, values) for equation in equations)
        context.check(*(identity(side, ZERO, "numbers") for side in sides))
        hessian = problem.hessian.xreplace(point).applyfunc(sp.simplify)
        left, right = t.call("tuple", *values), t.call("tuple", *values.values())
        facts = {
            "place": t.Relation(left, right)
            if len(values) > 1
            else t.Relation(*next(iter(values.items()))),
            "height": t.Relation(context.loss, spell(sp.simplify(problem.loss.xreplace(point)))),
            "curvature": _second_derivatives(context, hessian).statement,
        }
        yield text(say(f"derive.curvature.{_kind(hessian)}", **facts))
        if len(points) == 1 and _kind(hessian) == "minimum":
            context.solution = values
