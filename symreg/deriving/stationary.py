"""Stationary points of other objectives than least squares, where algebra can find them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symreg.core import tree as t
from symreg.core.calculus import as_affine
from symreg.core.functions import N, RowSum, varies
from symreg.core.problem import Problem
from symreg.core.steps import Scope, Step
from symreg.core.symbolic import symbol, to_sympy
from symreg.deriving.claims import ZERO, follows, given, identity, ref, text, vanishing
from symreg.deriving.closed_form import hessian_name
from symreg.deriving.context import Context
from symreg.document.blocks import Block, Heading, say

Point = dict[sp.Symbol, sp.Expr]

_MOST_UNKNOWNS = 3
_HIGHEST_DEGREE = 6


def sections(context: Context) -> Iterator[Block]:
    """Nothing at all, if the points cannot be written down."""
    problem = context.problem
    if len(problem.theta) > _MOST_UNKNOWNS:
        return
    gradient = [_separated(g) for g in problem.gradient]
    hessian = sp.Matrix(gradient).jacobian(problem.symbols) if _is_linear(problem) else None
    if hessian is not None and (det := sp.factor(hessian.det(method="berkowitz"))) != 0:
        yield from _one_point(context, gradient, hessian, det)
    elif not problem.columns and not problem.constants:
        points = _roots(gradient, problem.symbols)
        yield from () if points is None else _several_points(context, points)


def _is_linear(problem: Problem) -> bool:
    return all(as_affine(_separated(g), problem.symbols) for g in problem.gradient)


def _separated(expr: sp.Expr) -> sp.Expr:
    """With each sum split, and whatever is the same on every row taken out of it."""

    def split(body: sp.Expr) -> sp.Expr:
        rows = [s for s in body.free_symbols if varies(s)]
        terms = sp.Add.make_args(sp.expand(body) if body.is_polynomial() else body)
        pairs = (term.as_independent(*rows, as_Add=False) for term in terms)
        return sp.Add(*(c * (N if u == 1 else RowSum(u)) for c, u in pairs))

    return expr.replace(RowSum, split)


def _one_point(
    context: Context, gradient: Sequence[sp.Expr], hessian: sp.Matrix, det: sp.Expr
) -> Iterator[Block]:
    """The gradient is linear in the parameters."""
    problem, spell = context.problem, context.spelling.tree
    adjugate = hessian.adjugate(method="berkowitz")
    at_zero = sp.Matrix(gradient).xreplace(dict.fromkeys(problem.symbols, sp.S.Zero))
    equations = [vanishing(context.gradient[name]) for name in problem.theta]
    results = []
    for k, name in enumerate(problem.theta):
        value = spell(sp.factor(-adjugate.row(k).dot(at_zero) / det))
        premises = [(spell(c / det), e) for c, e in zip(adjugate.row(k), equations, strict=True)]
        results.append(follows(t.Relation(name, value), premises, "solve", nonzero=[spell(det)]))
    yield Heading(say("derive.zero.heading"))
    yield context.steps(*(given(equation, "stationary") for equation in equations))
    condition = t.Relation(spell(det), ZERO, "≠")
    yield text(
        say("derive.zero.linear" if det.is_number else "derive.zero.linear_if", condition=condition)
    )
    yield context.result(*results)
    yield Heading(say("derive.curvature.heading"))
    yield context.steps(_second_derivatives(context, hessian))
    kind = _kind(hessian)
    yield text(say(f"derive.curvature.constant_{kind}", loss=context.loss))
    if kind in ("minimum", "unknown"):
        context.solution = {step.statement.left: step.statement.right for step in results}
    if kind == "minimum":
        least = t.substitute(context.unfolded(context.loss), context.solution)
        value = identity(least, spell(sp.factor(to_sympy(least))), "numbers").statement
        there = replace(context.loss, args=tuple(map(context.hat, problem.theta)))
        scope = Scope(((there, least),))
        yield context.steps(identity(there, value, "numbers"), scope=scope)


def _second_derivatives(context: Context, hessian: sp.Matrix) -> Step:
    entries = tuple(context.spelling.tree(sp.factor_terms(entry)) for entry in hessian)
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


def _roots(equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol]) -> list[Point] | None:
    """Every real solution, if eliminating leaves only linear and quadratic factors."""
    if not all(e.is_rational_function(*unknowns) and not e.atoms(sp.Function) for e in equations):
        return None
    tops, bottoms = zip(*(sp.fraction(sp.together(e)) for e in equations), strict=True)
    polynomials = [sp.Poly(top, *unknowns) for top in tops]
    degrees = sp.prod(p.total_degree() for p in polynomials)
    if degrees > _HIGHEST_DEGREE * len(unknowns) or not all(
        p.domain.is_QQ or p.domain.is_ZZ for p in polynomials
    ):
        return None
    basis = sp.groebner(tops, *unknowns, order="lex")
    if not basis.is_zero_dimensional:
        return [] if basis.exprs == [1] else None
    points: list[Point] = [{}]
    for x in reversed(unknowns):
        extended = []
        for point in points:
            left = (sp.expand(e.xreplace(point)) for e in basis.exprs)
            common = sp.gcd_list([e for e in left if e.free_symbols == {x}], extension=True)
            factors = [sp.Poly(f, x) for f, _ in sp.factor_list(common, x)[1]]
            if any(f.degree() > 2 for f in factors):
                return None
            extended += [point | {x: root} for f in factors for root in sp.roots(f) if root.is_real]
        points = extended
    defined = (p for p in points if all(sp.expand(b.xreplace(p)) != 0 for b in bottoms))
    return sorted(defined, key=lambda point: [float(point[x]) for x in unknowns])


def _several_points(context: Context, points: Sequence[Point]) -> Iterator[Block]:
    problem, spell = context.problem, context.spelling.tree
    yield Heading(say("derive.zero.heading"))
    if not points:
        yield text(say("derive.zero.nowhere", loss=context.loss))
        return
    second = _second_derivatives(context, problem.hessian)
    derivatives = zip(context.gradient.values(), problem.gradient, strict=True)
    factored = [(step, spell(sp.factor(g))) for step, g in derivatives]
    yield context.steps(
        *(
            follows(t.Relation(tree, ZERO), [(1, vanishing(step))], "factor", ref(step))
            for step, tree in factored
        )
    )
    yield text(say("derive.zero.points"))
    yield context.steps(second)
    for point in points:
        values = {name: spell(point[symbol(name)]) for name in problem.theta}
        hessian = problem.hessian.xreplace(point).applyfunc(sp.simplify)
        curvature = _second_derivatives(context, hessian).statement
        pairs = [(step.statement.right, ZERO) for step in context.gradient.values()]
        context.check(*(identity(t.substitute(g, values), zero, "numbers") for g, zero in pairs))
        place = t.Relation(t.call("tuple", *values), t.call("tuple", *values.values()))
        height = t.Relation(context.loss, spell(sp.simplify(problem.loss.xreplace(point))))
        yield text(
            say(
                f"derive.curvature.{_kind(hessian)}",
                place=place if len(values) > 1 else t.Relation(*values.popitem()),
                height=height,
                curvature=curvature,
            )
        )
    if len(points) == 1 and _kind(problem.hessian.xreplace(points[0])) == "minimum":
        context.solution = {name: spell(points[0][symbol(name)]) for name in problem.theta}
