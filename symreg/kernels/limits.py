"""Settle products of the form 0·∞ whose limit is known to be 0."""

from collections.abc import Callable
from functools import lru_cache, reduce

import sympy as sp

from symreg.core.functions import Absolute, RowSum, Sigmoid, Signum, Softplus, UnitStep
from symreg.kernels.forms import (
    Erfc,
    Expm1,
    Log1mExp,
    Log1p,
    Sech2,
    Times,
    by_row,
    parameters_in,
    power,
)

# How fast a factor can grow, and the quantity that drives it there.
Growth = tuple[int, sp.Expr]
LOGARITHMIC, ALGEBRAIC, EXPONENTIAL = range(3)


def logged(expr: sp.Expr) -> sp.Expr | None:
    """u, if the expression is log(u)."""
    if isinstance(expr, Log1p):
        return 1 + expr.args[0]
    if isinstance(expr, Log1mExp):
        return -Expm1(*expr.args)
    return expr.args[0] if isinstance(expr, sp.log) else None


def _roots(expr: sp.Expr) -> set[sp.Expr]:
    """The factors that can make a product 0 or ∞. On rows, a parameter alone is not an edge."""
    bases = {power(f)[0] for f in sp.Mul.make_args(expr) if not f.is_number}
    return {b for b in bases if by_row(b)} or bases


@lru_cache(maxsize=1 << 14)
def growth(expr: sp.Expr) -> frozenset[Growth]:
    """The ways in which an expression can be infinite at finite data and parameters."""
    base, k = power(expr)
    if expr.is_number:
        return frozenset()
    if (inner := logged(expr)) is not None:
        return frozenset((LOGARITHMIC, root) for root in _roots(inner))
    if isinstance(expr, sp.exp | sp.cosh | sp.sinh):
        return frozenset((EXPONENTIAL, root) for root in _roots(expr.args[0]))
    if not k.is_number:
        return frozenset({(EXPONENTIAL, expr)})
    if k < 0:
        return frozenset((ALGEBRAIC, root) for root in _roots(base))
    if expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, Times | Absolute | Softplus):
        found = frozenset().union(*map(growth, expr.args))
        # exp(-log(x)²) falls faster than any power of x.
        return found | {(ALGEBRAIC, root) for rate, root in found if k > 1 and rate == LOGARITHMIC}
    return frozenset()


def _outpaced(factor: sp.Expr) -> set[Growth]:
    """The growth that a factor overcomes as it vanishes."""
    base, k = power(factor)
    if k.is_number and k < 0:
        return set()
    found = {(LOGARITHMIC, root) for root in _roots(base)}
    if isinstance(base, sp.exp | Sigmoid | Sech2 | Erfc):
        for rate, root in growth(base.args[0]):
            found |= {(rate, root), (LOGARITHMIC, root)}
    return found | set(() if k.is_number else growth(k))


def _prevails(zero: sp.Expr, other: sp.Expr) -> bool:
    """x·log(x), x^b·log(x), exp(-1/x)/x and exp(z)·exp(-exp(z)); a kink's flat side."""
    if not growth(other) or zero.is_number:
        return False
    if isinstance(power(zero)[0], Signum | UnitStep):
        return not power(other)[0].is_Add or power(other)[1] != 1
    return not growth(other).isdisjoint(_outpaced(zero))


def is_data(factor: sp.Expr) -> bool:
    """Whether a factor is a finite function of the columns alone."""
    return by_row(factor) and not parameters_in(factor) and not growth(factor)


def is_sum_of_squares(expr: sp.Expr) -> bool:
    def square(factor: sp.Expr) -> bool:
        if isinstance(factor, RowSum):
            return is_sum_of_squares(factor.args[0])
        return factor.is_positive or not parameters_in(factor) or power(factor)[1].is_even

    terms = sp.Add.make_args(expr)
    moving = [term for term in terms if parameters_in(term)]
    return all(square(f) for term in moving for f in sp.Mul.make_args(term))


def with_limits(product: sp.Expr, also: Callable[[sp.Expr, sp.Expr], bool]) -> sp.Expr:
    """Pair each factor that can vanish with those that it prevails over, here or by `also`."""
    factors = list(sp.Mul.make_args(product))
    # An outer exponential comes last, since what it overcomes may itself be such a pair.
    for zero in sorted(factors, key=lambda f: isinstance(power(f)[0], sp.exp | Signum | UnitStep)):
        if zero not in factors:
            continue
        beaten = [f for f in factors if f != zero and (_prevails(zero, f) or also(zero, f))]
        if beaten:
            factors = [f for f in factors if f != zero and f not in beaten]
            factors.append(reduce(Times, beaten, zero))
    return product if len(factors) == len(sp.Mul.make_args(product)) else sp.Mul(*factors)
