"""Give f(v + d) - f(v) a second form for a v far above d, where f is log Γ or the logarithm.

The two terms then agree in nearly all their digits, as those of a negative binomial do near its
Poisson limit. This comes before differentiation, so the derivatives keep their digits too.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations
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
    if not expr.is_Add or not (pairs := list(_pairs(expr))):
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


def _pairs(total: sp.Expr) -> Iterator[_Pair]:
    """Each a·f(v + d) + b·f(v) in which v holds a parameter, and b cancels all or part of a."""
    calls = [
        (term, term / f, f)
        for term in total.args
        for f in sp.Mul.make_args(term)
        if isinstance(f, LogGamma | sp.log) and parameters_in(f)
    ]
    for (one, a, f), (other, b, g) in permutations(calls, 2):
        u, v = f.args[0], g.args[0]
        if f.func is not g.func or one == other or not parameters_in(_shared(u, v)):
            continue
        if parameters_in(d := u - v) & parameters_in(v) or _is_the_longer(v, u):
            continue
        if isinstance(f, LogGamma) and a + b == 0:
            yield _Pair(one + other, v, d, a * _stirling(v, d))
        # A logarithm is small unless its factor grows too.
        elif f.func is sp.log and (c := _sum(a, b)) is not None and b.has(*parameters_in(v)):
            yield _Pair(one + other, v, d, c * g + a * Log1p(d / v))


def _shares(product: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Each factor log(v/(v + d)) that stands beside one which grows with v, and its two forms."""
    for f in (f for f in product.args if f.func is sp.log):
        for total, k in map(power, sp.Mul.make_args(f.args[0])):
            v = f.args[0] * total
            is_share = k == -1 and total.is_Add and v in total.args
            if is_share and parameters_in(v) & parameters_in(product / f):
                d = total - v
                yield f, IfLess(_FAR, v / (1 + Absolute(d)), -Log1p(d / v), f)


def _shared(u: sp.Expr, v: sp.Expr) -> sp.Expr:
    return sp.Add(*set(sp.Add.make_args(u)) & set(sp.Add.make_args(v)))


def _is_the_longer(v: sp.Expr, u: sp.Expr) -> bool:
    """Of the two orders of a pair, only one is kept."""
    return (len(sp.Add.make_args(v)), str(v)) > (len(sp.Add.make_args(u)), str(u))


def _sum(a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
    """a + b, if b cancels against terms of a."""
    found = sp.expand_mul(a) + sp.expand_mul(b)
    return found if parameters_in(found).isdisjoint(parameters_in(b)) else None


def _stirling(v: sp.Expr, d: sp.Expr) -> sp.Expr:
    """log Γ(v + d) - log Γ(v) = d·log v + (v + d - ½)·log(1 + d/v) - d + R(v + d) - R(v)"""
    upper, lower = (Polynomial(z**-2, *_STIRLING_SERIES) / z for z in (v + d, v))
    return d * sp.log(v) + (v + d - sp.S.Half) * Log1p(d / v) - d + upper - lower
