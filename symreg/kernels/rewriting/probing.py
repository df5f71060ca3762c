"""Tell whether an expression is identically zero, or two share a zero, from their values."""

from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from random import Random

import sympy as sp
from mpmath.ctx_mp import MPContext
from mpmath.ctx_mp_python import mpnumeric

from symreg.core.functions import Kinked

DIGITS = 100
_MP = MPContext()
_MP.dps = DIGITS
_ROUNDING = _MP.mpf(10) ** -90  # what is left of terms that cancel, as a share of the largest
_LARGEST_EXPONENT = 10**6  # mpmath would work for ever on exp(exp(exp(100)))
# Changes of sign are sought between these. None is a round number, where a zero might lie.
_SCANNED = sorted(sign * 1.5 ** (k + 0.5) for sign in (-1, 1) for k in range(-8, 12))
_AT_A_ROOT = 1e-12  # what is left of a function there, as a share of its size nearby


@lru_cache(maxsize=1 << 14)
def probe(expr: sp.Expr, moved: tuple[sp.Symbol, float] | None = None) -> mpnumeric:
    """The value at that point. A kinked function counts as one more unknown, lest it happen to
    be flat there, and so does any function that mpmath lacks. One symbol may be `moved`.
    """
    if moved and expr == moved[0]:
        return _MP.mpf(moved[1])
    if expr.is_Rational:
        return _MP.mpf(expr.p) / expr.q
    if expr.is_NumberSymbol or expr.is_Float:
        return _MP.mpf(str(expr.evalf(DIGITS)))
    if expr.is_Atom:
        return _arbitrary(expr.name) if expr.is_Symbol else _MP.nan
    if hasattr(expr, "standard") and not isinstance(expr, Kinked):
        return probe(expr.standard(*expr.args), moved)
    args = [probe(arg, moved) for arg in expr.args]
    name = expr.func.__name__
    if expr.is_Add:
        total = _MP.fsum(args)
        return _MP.zero if abs(total) < _ROUNDING * max(map(abs, args)) else total
    if expr.is_Mul:
        return _MP.fprod(args)
    if abs(args[-1]) < _LARGEST_EXPONENT:
        if expr.is_Pow:
            return _MP.power(*args) if args[0] or _MP.re(args[1]) > 0 else _MP.nan
        if hasattr(_MP, name):
            with suppress(ValueError, ZeroDivisionError):  # at a pole
                return getattr(_MP, name)(*args)
    return _arbitrary(name + " ".join(_MP.nstr(arg, DIGITS // 2) for arg in args))


def vanishes(expr: sp.Expr) -> bool:
    return bool(probe(expr) == 0)


def share_a_zero(u: sp.Expr, v: sp.Expr, along: sp.Symbol) -> bool:
    """Whether u vanishes at a place where v changes sign, as one symbol moves."""

    def value(expr: sp.Expr, at: float) -> float:
        found = probe(expr, (along, float(at)))
        return float("nan") if _MP.im(found) else float(_MP.re(found))

    for ends in pairwise(_SCANNED):
        if value(v, ends[0]) * value(v, ends[1]) < 0:
            with suppress(ValueError, ZeroDivisionError):  # v is undefined in between
                root = float(_MP.findroot(partial(value, v), ends, solver="anderson", verify=False))
                sizes = {f: max(abs(value(f, end)) for end in ends) for f in (u, v)}
                if all(abs(value(f, root)) < _AT_A_ROOT * size for f, size in sizes.items()):
                    return True
    return False


def _arbitrary(seed: str) -> mpnumeric:
    return _MP.mpf(Random(seed).uniform(0.5, 1.5))
