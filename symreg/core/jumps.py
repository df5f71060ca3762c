"""Whether a piecewise function jumps where its pieces meet, however they are written."""

from collections.abc import Iterator
from itertools import product

import sympy as sp

from symreg.core.functions import Absolute, Comparison, Signum, UnitStep, standard

_MOST_BARS = 3  # absolute values in one condition, each of which is tried with both signs
_BESIDE = sp.Rational(1, 10**40)  # how far from a break each side is looked at
_JUMP = 1e-20  # a continuous function moves far less than this over so short a way


def jumps(expr: sp.Expr, along: sp.Symbol) -> bool:
    """A break whose place cannot be worked out is taken for a jump."""
    steps = [step for step in expr.atoms(Signum, UnitStep, Comparison) if step.has(along)]
    if not steps:
        return False
    others = sorted(expr.free_symbols - {along}, key=str)
    arbitrary = {name: sp.Rational(k + 3, 2 * k + 7) for k, name in enumerate(others)}
    curve = expr.xreplace(arbitrary)
    for step in steps:
        gap = step.args[0] - sp.Add(*step.args[1:])
        places = [*_zeros(gap.xreplace(arbitrary), along)]
        if not places or any(_jumps_at(curve, along, place) for place in places):
            return True
    return False


def _zeros(gap: sp.Expr, along: sp.Symbol) -> Iterator[sp.Expr]:
    """The zeros of a polynomial of degree one or two, with absolute values, and perhaps more."""
    bars = [*gap.atoms(Absolute)][:_MOST_BARS]
    for signs in product((1, -1), repeat=len(bars)):
        piece = gap.xreplace({bar: s * bar.args[0] for bar, s in zip(bars, signs, strict=True)})
        if (polynomial := piece.as_poly(along)) and polynomial.degree() <= 2:
            yield from (root for root in sp.roots(polynomial) if root.is_real)


def _jumps_at(curve: sp.Expr, along: sp.Symbol, place: sp.Expr) -> bool:
    left, right = (standard(curve).xreplace({along: place + h}) for h in (-_BESIDE, _BESIDE))
    size = abs((right - left).evalf())
    return not (size.is_Number and size.is_finite and size < _JUMP)
