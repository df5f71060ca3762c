"""At a kink, make a derivative the mean of its values on the two sides.

sign(0) = 0 is that mean for sign(u) itself, but not for sign(u)², which is 1 on both sides. So
|u|² would have no curvature at 0, and nor would any smooth function that is spelt with kinks.
"""

import sys
from functools import lru_cache

import sympy as sp

from symreg.core.functions import Absolute, RowSum, Signum, UnitStep
from symreg.kernels.rewriting.forms import IfLess, derivative, parameters_in, power
from symreg.kernels.rewriting.probing import probe

_SMALLEST = sp.Float(sys.float_info.min)  # below this, a size is 0 or has lost its digits


@lru_cache(maxsize=1 << 14)
def mean_of_sides(slope: sp.Expr) -> sp.Expr:
    """A derivative, in which each product of jumps at one kink is taken on both sides."""
    if not _has_jump(slope):
        return slope
    if _multiplies_jumps(slope):
        return (_on_side(slope, 1) + _on_side(slope, -1)) / 2
    return slope.func(*map(mean_of_sides, slope.args))


def _is_jump(expr: sp.Expr) -> bool:
    return isinstance(expr, Signum | UnitStep) and bool(parameters_in(expr))


@lru_cache(maxsize=1 << 14)
def _has_jump(expr: sp.Expr) -> bool:
    return _is_jump(expr) or any(map(_has_jump, expr.args))


def _multiplies_jumps(expr: sp.Expr) -> bool:
    factors = sp.Mul.make_args(expr)
    held = [_kinks(factor) for factor in factors]
    squared = any(factor.is_Pow and kinks for factor, kinks in zip(factors, held, strict=True))
    return squared or sum(map(len, held)) > len(frozenset().union(*held))


@lru_cache(maxsize=1 << 14)
def _kinks(expr: sp.Expr) -> frozenset[sp.Expr]:
    """The factors at whose zeros an expression jumps, each without its sign and scale."""
    if isinstance(expr, RowSum):
        return frozenset()
    if not _is_jump(expr):
        return frozenset().union(*map(_kinks, expr.args))
    factors = (power(f)[0] for f in sp.Mul.make_args(sp.factor_terms(expr.args[0])))
    return frozenset(-f if f.could_extract_minus_sign() else f for f in factors if parameters_in(f))


@lru_cache(maxsize=1 << 14)
def _on_side(expr: sp.Expr, side: int) -> sp.Expr:
    """The limit as the parameters come from one direction, the same one for every jump."""
    if not _has_jump(expr):
        return expr
    args = [_on_side(arg, side) for arg in expr.args]
    if not _is_jump(expr):
        return expr.func(*args)
    moves = sp.Add(*(_heading(s) * derivative(expr.args[0], s) for s in parameters_in(expr)))
    return expr.func(IfLess(Absolute(args[0]), _SMALLEST, side * _on_side(moves, side), args[0]))


def _heading(parameter: sp.Symbol) -> sp.Expr:
    """Arbitrary, so that the direction runs along no kink."""
    return sp.Float(float(probe(parameter)))
