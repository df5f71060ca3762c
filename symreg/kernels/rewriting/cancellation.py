"""Rewrite sums whose terms would cancel, such as 1 - exp(-tiny)."""

from collections import defaultdict
from math import comb

import sympy as sp

from symreg.core.functions import Erfc, Expm1, NormalCdf, Sigmoid
from symreg.kernels.rewriting.exponentials import exponent_of
from symreg.kernels.rewriting.forms import Sech2, is_one_plus, power

# (c, i, j) stands for Πc·sigmoid(z)^i·sigmoid(-z)^j. Apart, the factors c are not multiplied out.
Monomial = tuple[tuple[sp.Expr, ...], int, int]


def without_cancellation(total: sp.Expr) -> sp.Expr:
    total = _over_one_denominator(_paired(total))
    bases = (power(f)[0] for term in sp.Add.make_args(total) for f in sp.Mul.make_args(term))
    for z in dict.fromkeys(base.args[0] for base in bases if isinstance(base, Sigmoid)):
        total = _homogeneous(total, z)
    return total


def _complement(factor: sp.Expr) -> sp.Expr | None:
    """1 - factor, in a form that keeps its digits where the factor is near 1."""
    if (z := exponent_of(factor)) is not None:
        return -Expm1(z)
    match factor:
        case sp.Pow(args=(sp.tanh(args=(z,)), 2)):
            return Sech2(z)
        case sp.Pow(args=(base, sp.S.Half)) if is_one_plus(base):
            return (1 - base) / (1 + factor)
        case Sigmoid(args=(z,)):
            return Sigmoid(-z)
        case NormalCdf(args=(z,)):
            return NormalCdf(-z)
        case sp.cos(args=(z,)):
            return 2 * sp.sin(z / 2) ** 2
        case sp.cosh(args=(z,)):
            return -2 * sp.sinh(z / 2) ** 2
        case sp.tanh(args=(z,)):
            return 2 * Sigmoid(-2 * z)
        case sp.erf(args=(z,)):
            return Erfc(z)
        case Erfc(args=(z,)):
            return sp.erf(z)
    return None


def _paired(total: sp.Expr) -> sp.Expr:
    """Join each pair of terms A - A·f, and A + A·f for an odd f, into one accurate term."""
    terms = dict.fromkeys(total.args)
    for term in total.args:
        for factor in sp.Mul.make_args(term) if term in terms else ():
            if (complement := _complement(factor)) is None:
                continue
            size = term / factor
            if isinstance(factor, sp.tanh | sp.erf) and size in terms:
                mirrored = factor.func(-factor.args[0], evaluate=False)
                size, complement = -size, _complement(mirrored)
            elif isinstance(factor, Erfc) and -2 * size in terms:
                size, complement = 2 * size, Erfc(-factor.args[0]) / 2
            if all(part in terms for part in sp.Add.make_args(-size)):
                for part in (term, *sp.Add.make_args(-size)):
                    del terms[part]
                terms[-size * complement] = None
                break
    return total if tuple(terms) == total.args else sp.Add(*terms)


def _over_one_denominator(total: sp.Expr) -> sp.Expr:
    """1 - u/(u + v) = v/(u + v)"""
    if total.is_Add and len(total.args) == 2:
        for whole, ratio in (total.args, total.args[::-1]):
            for below, k in map(power, sp.Mul.make_args(ratio)):
                if k == -1 and below.is_Add and (u := -ratio * below / whole) in below.args:
                    return whole * (below - u) / below
    return total


def _homogeneous(total: sp.Expr, z: sp.Expr) -> sp.Expr:
    """s - s² = s·s̄, where s̄ = 1 - s: bring the terms to one degree, if some then drop out."""
    found = {term: _monomials(term, z) for term in sp.Add.make_args(total)}
    others = [term for term, parts in found.items() if not _has_sigmoid(parts)]
    monomials = [part for parts in found.values() if _has_sigmoid(parts) for part in parts]
    degree = max((i + j for _, i, j in monomials), default=0)
    groups = defaultdict(list)
    for c, i, j in monomials:
        for k in range(degree - i - j + 1):
            groups[i + k].append(sp.Mul(comb(degree - i - j, k), *c))
    coefficients = {i: sp.Add(*group) for i, group in groups.items()}
    if 0 not in coefficients.values():
        return total
    s, other = Sigmoid(z), Sigmoid(-z)
    terms = (sp.Mul(*_factored(c), s**i, other ** (degree - i)) for i, c in coefficients.items())
    return sp.Add(*others, *terms)


def _has_sigmoid(parts: list[Monomial]) -> bool:
    return all(i + j for _, i, j in parts)


def _monomials(expr: sp.Expr, z: sp.Expr) -> list[Monomial]:
    """An expression multiplied out, through those sums whose every term has the sigmoid."""
    if isinstance(expr, Sigmoid) and expr.args[0] in (z, -z):
        return [((), 1, 0) if expr.args[0] == z else ((), 0, 1)]
    base, k = power(expr)
    parts: list[Monomial] = [((), 0, 0)]
    if expr.is_Add:
        parts = [part for term in expr.args for part in _monomials(term, z)]
    elif expr.is_Mul or k in (2, 3, 4):
        for factor in expr.args if expr.is_Mul else [base] * k:
            more = _monomials(factor, z)
            parts = [(c + d, i + m, j + n) for c, i, j in parts for d, m, n in more]
    return parts if _has_sigmoid(parts) else [((expr,), 0, 0)]


def _factored(total: sp.Expr) -> list[sp.Expr]:
    """The factors that all terms have, and the sum of what is left."""
    terms = sp.Add.make_args(total)
    shared = set.intersection(*(set(sp.Mul.make_args(term)) for term in terms)) - {sp.S.Zero}
    return [*shared, sp.Add(*(term / sp.Mul(*shared) for term in terms))]
