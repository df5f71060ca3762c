"""Give a tail that would underflow a second form, wherever its logarithm or a ratio is needed.

Far out, a tail is an exponential times a series. The exponent then leaves a logarithm, or cancels
against another, before anything is differentiated: log Φ(z) and φ(z)/Φ(z) are finite at any z.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import combinations
from operator import itemgetter
from typing import NamedTuple

import sympy as sp

from symreg.core.functions import (
    Erfc,
    Expm1,
    Gamma,
    Larger,
    LogGamma,
    NormalCdf,
    NormalPdf,
    Sigmoid,
    Softplus,
    Unequal,
    Where,
    varies,
)
from symreg.kernels.rewriting.edges import Rewriter
from symreg.kernels.rewriting.forms import (
    Cancelling,
    Form,
    IfLess,
    Polynomial,
    parameters_in,
    power,
)
from symreg.kernels.rewriting.probing import vanishes

# Each series is exact in float64 beyond its start, and the function itself is accurate up to it.
_ERFC_START, _EXP_START = 6, 12
_GAMMA_START = 50  # below it, a product of four is finite
_ERFC_SERIES = [sp.Rational(math.prod(range(1, 2 * k, 2)), (-2) ** k) for k in range(28)]
_LOG1P_SERIES = [sp.Rational((-1) ** k, k + 1) for k in range(5)]
_EXPM1_SERIES = [sp.Rational(1, math.factorial(k + 1)) for k in range(5)]


class Tail(NamedTuple):
    """Where `shortfall` is negative, a function is factor·exp(exponent)."""

    shortfall: sp.Expr
    factor: sp.Expr
    exponent: sp.Expr


@lru_cache(maxsize=1 << 14)
def with_tails(expr: sp.Expr) -> sp.Expr:
    """The same function, with a switch to a series in each tail that matters."""
    if not _may_have_tail(expr):
        return expr
    logged = expr.func is sp.log
    if logged and (product := _between_sigmoids(expr.args[0])):
        return sp.log(product)
    for guard in sp.Mul.make_args(expr.args[0]) if logged else ():
        if isinstance(guard, Cancelling):  # it would keep the logarithm from the tails inside it
            share, order, value = guard.args
            return Cancelling(share, order, with_tails(expr.xreplace({guard: value})))
    if logged or expr.is_Mul or expr.is_Pow:
        factors = sp.Mul.make_args(expr.args[0] if logged else expr)
        if logged or any(_may_offset(*power(factor)) for factor in factors):
            return _of_product(factors, sp.S.One, sp.S.Zero, logged)
    return _weighted(expr) if expr.is_Mul else expr.func(*map(with_tails, expr.args))


def _weighted(product: sp.Expr) -> sp.Expr:
    """In y·log Φ(z), y = 0 switches the series off, since its slope is ∞/∞ where z is infinite."""
    weight = sp.Mul(*(f for f in product.args if varies(f) and not parameters_in(f)))

    def switched(factor: sp.Expr) -> sp.Expr:
        if not isinstance(factor, IfLess) or weight == 1:
            return factor
        a, b, series, plain = factor.args
        return IfLess(a, b, Where(Unequal(weight, 0), series, 0), switched(plain))

    return sp.Mul(
        *(switched(with_tails(f)) if f.func is sp.log else with_tails(f) for f in product.args)
    )


@lru_cache(maxsize=1 << 14)
def _may_have_tail(expr: sp.Expr) -> bool:
    if isinstance(expr, sp.exp | Expm1) and expr.args[0].has(sp.exp):
        return True
    if expr.func is sp.log and any(log.has(sp.exp) for log in expr.args[0].atoms(sp.log)):
        return True
    if expr.func is sp.log and _between_sigmoids(expr.args[0]):
        return True
    named = isinstance(expr, sp.erf | Erfc | NormalCdf | Softplus | Gamma)
    return named or any(map(_may_have_tail, expr.args))


def _may_offset(base: sp.Expr, k: sp.Expr) -> bool:
    """Whether a factor can be so large that its product with a tail is not small."""
    if isinstance(base, sp.exp):
        return not base.args[0].is_nonpositive
    return bool(k.could_extract_minus_sign()) and _may_have_tail(base)


def _of_product(
    pending: Sequence[sp.Expr], done: sp.Expr, exponent: sp.Expr, logged: bool
) -> sp.Expr:
    """Πpending·done·exp(exponent), or its logarithm, with a switch for each pending tail."""
    if not pending:
        return _joined(done, exponent, logged)
    base, k = power(pending[0])

    def product(factor: sp.Expr, more: sp.Expr = sp.S.Zero) -> sp.Expr:
        return _of_product(pending[1:], done * factor ** with_tails(k), exponent + k * more, logged)

    def switched(factor: sp.Expr) -> sp.Expr:
        if not (tail := _tail(plain := _plainest(factor))):
            return product(with_tails(factor))
        return IfLess(tail.shortfall, 0, product(tail.factor, tail.exponent), product(plain))

    if sides := _sides(base):
        return IfLess(sides[0], 0, *map(switched, sides[1:]))
    return switched(base)


def _joined(product: sp.Expr, exponent: sp.Expr, logged: bool) -> sp.Expr:
    """product·exp(exponent), or its logarithm, with all its exponents added up."""
    if exponent == 0 and not product.has(Polynomial):
        return sp.log(product) if logged else product
    factors = sp.Mul.make_args(product.replace(NormalPdf, NormalPdf.standard))
    if exponent.has(LogGamma):  # a power can be as large, as in a^x/Γ(x + 1)
        factors = tuple(map(_as_exponential, factors))
    growing, plain = sp.sift(factors, lambda f: f.func is sp.exp, binary=True)
    exponent = _cancelled([*sp.Add.make_args(exponent), *(f.args[0] for f in growing)])
    return sp.log(sp.Mul(*plain)) + exponent if logged else sp.Mul(*plain, sp.exp(exponent))


def _as_exponential(factor: sp.Expr) -> sp.Expr:
    base, k = power(factor)
    return factor if k.is_number or base.is_negative else sp.exp(k * sp.log(base), evaluate=False)


def _cancelled(terms: list[sp.Expr]) -> sp.Expr:
    """A sum without the pairs of terms that cancel, however each is spelt."""
    for u, v in combinations(terms, 2):
        if vanishes(u + v):
            terms.remove(u)
            terms.remove(v)
            return _cancelled(terms)
    return sp.Add(*terms)


@lru_cache(maxsize=1 << 10)
def _plainest(expr: sp.Expr) -> sp.Expr:
    """With 1 + erf(z) as erfc(-z) and the like, if all that is left can be differentiated."""
    if not (expr.func is sp.log or (expr.is_Add and _may_have_tail(expr))):
        return expr
    rewritten = Rewriter(sp.S.Zero)(expr)
    return expr if rewritten.atoms(Form) - expr.atoms(Form) else rewritten


def _tail(expr: sp.Expr) -> Tail | None:
    match expr:
        case Erfc(args=(u,)):
            series = Polynomial(u**-2, *_ERFC_SERIES) / (u * sp.sqrt(sp.pi))
            return Tail(_ERFC_START - u, series, -(u**2))
        case NormalCdf(args=(z,)):
            series = Polynomial(2 * z**-2, *_ERFC_SERIES) / (-z * sp.sqrt(2 * sp.pi))
            return Tail(z + _ERFC_START * sp.sqrt(2), series, -(z**2) / 2)
        case Gamma(args=(z,)):
            return Tail(_GAMMA_START - z, sp.S.One, LogGamma(z))
        case Softplus(args=(z,)):
            return Tail(z + _EXP_START, Polynomial(sp.exp(z), *_LOG1P_SERIES), z)
        case Expm1(args=(w,)) if w.as_coeff_Mul()[1].func is sp.exp:
            c, z = w.as_coeff_Mul()[0], w.as_coeff_Mul()[1].args[0]
            return Tail(z + sp.log(abs(c)) + _EXP_START, c * Polynomial(w, *_EXPM1_SERIES), z)
        case sp.Mul(args=args):
            for factor in args:
                if tail := _tail(factor):
                    return tail._replace(factor=tail.factor * expr / factor)
        case sp.Add(args=args):
            tails = [tail for term in args if (tail := _tail(_plainest_product(term)))]
            if len(tails) == len(args):  # each is measured against the largest
                top = reduce(_larger, (tail.exponent for tail in tails))
                total = sp.Add(*(tail.factor * sp.exp(tail.exponent - top) for tail in tails))
                return Tail(reduce(Larger, (tail.shortfall for tail in tails)), total, top)
    return None


def _plainest_product(term: sp.Expr) -> sp.Expr:
    return sp.Mul(*map(_plainest, sp.Mul.make_args(term)))


def _larger(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """With no kink, since whichever is chosen cancels out."""
    return IfLess(a, b, b, a)


@lru_cache(maxsize=1 << 10)
def _between_sigmoids(expr: sp.Expr) -> sp.Expr | None:
    """s(a) - s(b) = s(a)·s(-b)·(1 - exp(b - a)), for the sigmoid s however it is spelt."""
    if not (expr.is_Add and len(expr.args) == 2 and all(t.has(Sigmoid, sp.exp) for t in expr.args)):
        return None
    terms = sorted(
        (Rewriter(sp.S.Zero)(term).as_coeff_Mul() for term in expr.args), key=itemgetter(0)
    )
    (d, g), (c, f) = terms
    if c != -d or not (isinstance(f, Sigmoid) and isinstance(g, Sigmoid)):
        return None
    a, b = f.args[0], g.args[0]
    return None if (a + b).atoms(Form) else -c * f * Sigmoid(-b) * Expm1(b - a)


def _sides(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """Φ(a) - Φ(b) as a difference of lower tails where a + b < 0, and else of upper tails."""
    if not (expr.is_Add and len(expr.args) == 2):
        return None
    (c, f), (d, g) = (term.as_coeff_Mul() for term in expr.args)
    if c != -d or f.func is not g.func or not isinstance(f, sp.erf | NormalCdf):
        return None
    a, b = f.args[0], g.args[0]
    if isinstance(f, sp.erf):
        return a + b, c * Erfc(-a) - c * Erfc(-b), c * Erfc(b) - c * Erfc(a)
    return a + b, expr, c * NormalCdf(-b) - c * NormalCdf(-a)
