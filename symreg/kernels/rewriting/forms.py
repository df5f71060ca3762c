"""The accurate forms that rewriting introduces, and how expressions depend on their symbols."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

import sympy as sp

from symreg.core.functions import RealFunction, RowSum, RowSymbol, Where


class MovingSymbol(RowSymbol):
    """A quantity that varies from row to row and also holds parameters, such as an entry of Wx."""

    __slots__ = ()


class Form(RealFunction):
    """A function that only rewriting writes."""


class Log1mExp(Form):
    """log(1 - exp(z))"""


class LogShare(Form):
    """log(p), given p and 1 - p, which has the digits that p lacks where it is near 1."""


class Sech2(Form):
    """1 - tanh(z)²"""


class Times(Form):
    """a·b, where a = 0 prevails over an infinite b."""


class IfLess(Form):
    """x if a < b, else y"""

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr, x: sp.Expr, y: sp.Expr) -> sp.Expr | None:
        return x if x == y else None


class Cancelling(Form):
    """Cancelling(share, k, e) is e, or NaN if it has lost too many digits.

    It is the (k - 1)th derivative of a quotient whose numerator is only `share` of its terms, and
    so its rounding errors have grown by share^-k.
    """


class Nearest(Form):
    """The whole number nearest to z."""

    def _eval_is_integer(self) -> bool:
        return True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Polynomial(Form):
    """c₀ + c₁·h + c₂·h² + ..., for the arguments h, c₀, c₁, c₂, ..."""

    @classmethod
    def eval(cls, h: sp.Expr, *coefficients: sp.Expr) -> sp.Expr | None:
        if h == 0 or all(c == 0 for c in coefficients[1:]):
            return coefficients[0]
        return None


@lru_cache(maxsize=1 << 14)
def parameters_in(expr: sp.Expr) -> frozenset[sp.Symbol]:
    """The symbols other than columns. SymPy's `free_symbols` walks shared parts again each time."""
    if expr.is_Symbol:
        return frozenset(() if type(expr) is RowSymbol else (expr,))
    return frozenset().union(*map(parameters_in, expr.args))


def power(factor: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Base and exponent. Unlike SymPy's, it leaves exp(z) whole."""
    return factor.args if factor.is_Pow else (factor, sp.S.One)


def is_one_plus(expr: sp.Expr) -> bool:
    return expr.is_Add and sp.S.One in expr.args


def is_parity(expr: sp.Expr) -> bool:
    """Whether it is (-1)^n for a whole n."""
    return bool(expr.is_Pow and expr.base == -1 and expr.exp.is_integer)


def merged(powers: Iterable[tuple[sp.Expr, sp.Expr]], wanted: Callable[[sp.Expr], bool]) -> sp.Expr:
    """The product, with one power of each wanted base. SymPy leaves u^b/u, which is 0/0 at 0."""
    exponents = defaultdict(list)
    for base, k in powers:
        exponents[base].append(k)
    for base, ks in exponents.items():
        if len(ks) > 1 and wanted(base):
            ks[:] = [sp.Add(*ks)]
    return sp.Mul(*(base**k for base, ks in exponents.items() for k in ks))


@lru_cache(maxsize=1 << 14)
def derivative(expr: sp.Expr, wrt: sp.Symbol) -> sp.Expr:
    """SymPy's derivative, in time that does not grow with the parts that lack `wrt`."""
    if wrt not in parameters_in(expr):
        return sp.S.Zero
    if expr == wrt:
        return sp.S.One
    args = expr.args
    if isinstance(expr, IfLess | Where):
        return expr.func(*args[:-2], *(derivative(branch, wrt) for branch in args[-2:]))
    if isinstance(expr, Cancelling):
        slope = derivative(args[2], wrt)
        return Cancelling(args[0], args[1] + 1, slope) if slope != 0 else slope
    if is_parity(expr):
        return sp.S.Zero
    if isinstance(expr, Polynomial):
        h, *coefficients = args
        slope = Polynomial(h, *(k * c for k, c in enumerate(coefficients) if k))
        held = Polynomial(h, *(derivative(c, wrt) for c in coefficients))
        return slope * derivative(h, wrt) + held
    slopes = {k: derivative(a, wrt) for k, a in enumerate(args) if wrt in parameters_in(a)}
    if expr.is_Add:
        return sp.Add(*slopes.values())
    if expr.is_Mul:
        return sp.Add(*(sp.Mul(*args[:k], d, *args[k + 1 :]) for k, d in slopes.items()))
    if expr.is_Pow:
        base, exponent = args
        return sp.Add(
            *(sp.Mul(expr, d, sp.log(base) if k else exponent / base) for k, d in slopes.items())
        )
    if isinstance(expr, RowSum):
        return RowSum(slopes[0])
    return sp.Add(*(expr.fdiff(k + 1) * d for k, d in slopes.items()))
