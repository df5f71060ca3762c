"""Every real root of a few small equations, or None where they cannot all be written simply."""

from collections.abc import Sequence

import sympy as sp

from symreg.core.calculus import as_affine

Root = dict[sp.Symbol, sp.Expr]

_MOST_ROOTS = 9  # complex ones included; elimination takes time exponential in the degree


def real_roots(equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol]) -> list[Root] | None:
    equations = [_without_exponential_factors(equation) for equation in equations]
    calls = sp.Tuple(*equations).atoms(sp.Function)
    if len(calls) == len(unknowns) == 1:
        return _of_one_call(equations[0], calls.pop(), unknowns[0])
    if calls or not all(e.is_rational_function(*unknowns) for e in equations):
        return None
    tops, bottoms = zip(*(sp.fraction(sp.together(e)) for e in equations), strict=True)
    polynomials = [sp.Poly(top, *unknowns) for top in tops]
    if sp.prod(max(p.total_degree(), 1) for p in polynomials) > _MOST_ROOTS:
        return None
    if not all(c.is_Rational for p in polynomials for c in p.coeffs()):
        return None
    if (points := _of_polynomials(tops, unknowns)) is None:
        return None
    defined = (p for p in points if all(sp.expand(b.xreplace(p)) != 0 for b in bottoms))
    return sorted(defined, key=lambda point: [float(point[x]) for x in unknowns])


def _without_exponential_factors(equation: sp.Expr) -> sp.Expr:
    """An exponential of a polynomial is never zero, so e⁻ˣ(1 - x) has the roots of 1 - x."""
    factors = sp.Mul.make_args(sp.factor_terms(equation))
    return sp.Mul(*(f for f in factors if not (isinstance(f, sp.exp) and f.exp.is_polynomial())))


def _of_one_call(equation: sp.Expr, call: sp.Expr, x: sp.Symbol) -> list[Root] | None:
    """a·exp(cx + d) + b = 0, and likewise with log."""
    held = sp.Dummy()
    outer = equation.xreplace({call: held})
    if not isinstance(call, sp.exp | sp.log) or outer.has(x):
        return None
    linear = as_affine(outer, [held]) and as_affine(call.args[0], [x])
    return [{x: root} for root in sp.solve(equation, x) if root.is_real] if linear else None


def _of_polynomials(
    polynomials: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol]
) -> list[Root] | None:
    """Eliminate down to one unknown, and work back up, while no factor is above a quadratic."""
    basis = sp.groebner(polynomials, *unknowns, order="lex")
    if not basis.is_zero_dimensional:
        return [] if basis.exprs == [1] else None
    points: list[Root] = [{}]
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
    return points
