"""Give f(v + d) - f(v) a second form for a v far above d, where f is log Γ or the logarithm.

The two terms then agree in nearly all their digits, as those of a negative binomial do near its
Poisson limit. This comes before differentiation, so the derivatives keep their digits too.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from symreg.core.functions import Absolute, Log1p, LogGamma
from symreg.kernels.rewriting.forms import IfLess, Polynomial, parameters_in, power

_FAR = 64  # times 1 + |d|: up to there the plain form loses two digits
_STIRLING_SERIES = [sp.bernoulli(2 * k) / (2 * k * (2 * k - 1)) for k in range(1, 5)]


class _Pair(NamedTuple):
    """Two terms of a sum, and what they add up to if v is far above d."""

    terms: sp.Expr
    v: sp.Expr
    d: sp.Expr
    far: sp.Expr


@lru_cache(maxsize=1 << 14)
def with_differences(expr: sp.Expr) -> sp.Expr:
    if not _has_logarithm(expr) or (isinstance(expr, IfLess) and expr.args[0] == _FAR):
        return expr
    if expr.is_Mul and (switches := dict(_shares(expr))):
        return sp.Mul(*(switches.get(factor) or with_differences(factor) for factor in expr.args))
    if not expr.is_Add or not (pairs := [*_gammas(expr), *_logarithms(expr)]):
        args = tuple(map(with_differences, expr.args))
        return expr if args == expr.args else expr.func(*args)
    # Pairs that share a term, as in the beta function, are far in different places.
    first = set(pairs[0].terms.args)
    rivals = [pair for pair in pairs if first & set(pair.terms.args)]
    held = {term for pair in rivals for term in pair.terms.args}
    found = plain = sp.Add(*held)
    for terms, v, d, far in rivals:
        found = IfLess(_FAR, v / (1 + Absolute(d)), plain - terms + far, found)
    return found + with_differences(sp.Add(*(term for term in expr.args if term not in held)))


@lru_cache(maxsize=1 << 14)
def _has_logarithm(expr: sp.Expr) -> bool:
    return isinstance(expr, LogGamma | sp.log) or any(map(_has_logarithm, expr.args))


def _calls(total: sp.Expr, function: type) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Each term a·f(u) in which u holds a parameter, with its a and its u."""
    factors = ((term, f) for term in total.args for f in sp.Mul.make_args(term))
    calls = ((term, f) for term, f in factors if f.func is function and parameters_in(f))
    return [(term, term / f, f.args[0]) for term, f in calls]


def _gammas(total: sp.Expr) -> Iterator[_Pair]:
    """a·log Γ(v + d) - a·log Γ(v), where d is free of v's parameters."""
    for (one, a, u), (other, b, v) in combinations(_calls(total, LogGamma), 2):
        if len(sp.Add.make_args(u)) < len(sp.Add.make_args(v)):
            a, b, u, v = b, a, v, u
        if a + b == 0 and parameters_in(d := u - v).isdisjoint(parameters_in(v)):
            yield _Pair(one + other, v, d, a * _stirling(v, d))


def _logarithms(total: sp.Expr) -> Iterator[_Pair]:
    """(c + b)·log(v + d) - b·log(v), where b grows with v. A logarithm alone is never large."""
    calls = _calls(total, sp.log)
    for one, a, u in (call for call in calls if call[2].is_Add and parameters_in(call[1])):
        # Where v is exp(t), SymPy has already made t of its logarithm.
        for v in dict.fromkeys((*u.args, *(other[2] for other in calls if other[2] != u))):
            held = parameters_in(v)
            if held.isdisjoint(parameters_in(a)) or held & parameters_in(u - v):
                continue
            for other in (term for term in total.args if term != one):
                c = sum(sp.expand_mul(k, deep=False) for k in (a, other / sp.log(v)))
                if held.isdisjoint(parameters_in(c)):
                    yield _Pair(one + other, v, u - v, c * sp.log(v) + a * Log1p((u - v) / v))


def _shares(product: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Each factor log(v/(v + d)) that stands beside one which grows with v, and its two forms."""
    for f in (f for f in product.args if f.func is sp.log):
        for total, k in map(power, sp.Mul.make_args(f.args[0])):
            v = f.args[0] * total
            is_share = k == -1 and total.is_Add and v in total.args
            if is_share and parameters_in(v) & parameters_in(product / f):
                d = total - v
                yield f, IfLess(_FAR, v / (1 + Absolute(d)), -Log1p(d / v), f)


def _stirling(v: sp.Expr, d: sp.Expr) -> sp.Expr:
    """log Γ(v + d) - log Γ(v) = d·log v + (v + d - ½)·log(1 + d/v) - d + R(v + d) - R(v)"""
    upper, lower = (Polynomial(z**-2, *_STIRLING_SERIES) / z for z in (v + d, v))
    return d * sp.log(v) + (v + d - sp.S.Half) * Log1p(d / v) - d + upper - lower
