"""Tell whether an expression is identically zero, from its value at one arbitrary point."""

from functools import lru_cache
from random import Random

import sympy as sp
from mpmath.ctx_mp import MPContext
from mpmath.ctx_mp_python import mpnumeric

_MP = MPContext()
_MP.dps = 100
_ROUNDING = _MP.mpf(10) ** -90  # what is left of terms that cancel, as a share of the largest
_ANALYTIC = {"exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "erf"}
_LARGEST_EXPONENT = 10**6  # mpmath would work for ever on exp(exp(exp(100)))


@lru_cache(maxsize=1 << 14)
def probe(expr: sp.Expr) -> mpnumeric:
    """The value at that point. Any other function counts as one more unknown, so a kink that
    happens to be flat there is not taken for zero.
    """
    if expr.is_Rational:
        return _MP.mpf(expr.p) / expr.q
    if expr.is_NumberSymbol:
        return _MP.mpf(str(expr.evalf(_MP.dps)))
    if expr.is_Atom:
        return _arbitrary(expr.name) if expr.is_Symbol else _MP.nan
    args = [probe(arg) for arg in expr.args]
    name = expr.func.__name__
    if expr.is_Add:
        total = _MP.fsum(args)
        return _MP.zero if abs(total) < _ROUNDING * max(map(abs, args)) else total
    if expr.is_Mul:
        return _MP.fprod(args)
    if abs(args[-1]) < _LARGEST_EXPONENT:
        if expr.is_Pow:
            return _MP.power(*args) if args[0] or _MP.re(args[1]) > 0 else _MP.nan
        if name in _ANALYTIC:
            return getattr(_MP, name)(*args)
    return _arbitrary(name + " ".join(_MP.nstr(arg, _MP.dps // 2) for arg in args))


def vanishes(expr: sp.Expr) -> bool:
    return bool(probe(expr) == 0)


def _arbitrary(seed: str) -> mpnumeric:
    return _MP.mpf(Random(seed).uniform(0.5, 1.5))
