"""Rewrite an expression so that floating point gives its value, or its limit, at the edges.

The rules look at the shape of a sum, a product or a logarithm, from the leaves up, so they apply
however a model was spelt.
"""

from collections import defaultdict
from collections.abc import Set

import sympy as sp

from symreg.core.functions import Absolute, Sigmoid
from symreg.kernels import limits
from symreg.kernels.exponentials import (
    bounded,
    exponent_of,
    log_of_exponentials,
    without_overflow,
)
from symreg.kernels.forms import (
    Erfc,
    Expm1,
    IfLess,
    Log1mExp,
    Log1p,
    Sech2,
    Times,
    by_row,
    parameters_in,
    power,
)


class Rewriter:
    """Rewrites `origin` and its derivatives, which are undefined only where it is.

    `labels` are the columns that the model does not read: the response and any weights.
    """

    def __init__(self, origin: sp.Expr, labels: Set[sp.Symbol] = frozenset()) -> None:
        self._done: dict[sp.Expr, sp.Expr] = {}
        self._logged: set[sp.Expr] = set()
        self._rooted: set[sp.Expr] = set()
        self._inverses: set[tuple[sp.Expr, bool]] = set()
        arguments = [log.args[0] for log in origin.atoms(sp.log) if parameters_in(log)]
        self._labels = labels if arguments else frozenset()
        parts = set(sp.preorder_traversal(self(origin)))
        self._logged = {u for u in map(limits.logged, parts) if u is not None and parameters_in(u)}
        self._rooted = {part.base for part in parts if part.is_Pow and not part.exp.is_Integer}
        self._inverses = {side for u in arguments for side in _sides(1 / u) if by_row(side[0])}

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        if expr not in self._done:
            is_product = expr.is_Mul or expr.is_Pow
            self._done[expr] = self._product(expr) if is_product else self._function(expr)
        return self._done[expr]

    def _function(self, expr: sp.Expr) -> sp.Expr:
        args = tuple(map(self, expr.args))
        if expr.func is sp.log:
            return _log(*args)
        rebuilt = expr if args == expr.args else expr.func(*args)
        return _without_cancellation(rebuilt) if rebuilt.is_Add else rebuilt

    def _product(self, expr: sp.Expr) -> sp.Expr:
        factors = sp.Mul.make_args(expr)
        for total in (f for f in factors if f.is_Add and self._inverses):
            # In (y/p + ...)·p', the 1/p must meet p' before either is computed.
            if any(self._inverses & _sides(term) for term in total.args):
                return sp.Add(*(self(expr / total * term) for term in total.args))
        exponents = defaultdict(list)
        for base, k in map(power, factors):
            exponents[self(base)].append(self(k))
        powers = []
        for base, ks in exponents.items():
            # SymPy leaves u^b/u as it is, which is 0/0 at u = 0. A sum of exponentials is not 0.
            merged = ks if len(ks) == 1 or (base.is_Add and bounded(base)) else [sp.Add(*ks)]
            powers += [_raised(base, k) for k in merged]
        cleared = sp.Mul(*map(_cleared, sp.Mul.make_args(sp.Mul(*powers))))
        settled = limits.with_limits(without_overflow(cleared), self._prevails)
        return self._within_domain(settled) if self._logged else settled

    def _within_domain(self, product: sp.Expr) -> sp.Expr:
        """The slope 1/u of log(u) must not be a number where log(u) is none."""
        if isinstance(product, Times) or product.is_Mul:
            return product.func(*map(self._within_domain, product.args))
        base, k = power(product)
        inverse = base in self._logged and k.is_Integer and k.is_negative
        return IfLess(base, 0, sp.nan, product) if inverse else product

    def _prevails(self, zero: sp.Expr, other: sp.Expr) -> bool:
        """The zeros that win over an infinite factor because of where that factor comes from."""
        base, k = power(other)
        if base in self._rooted and not k.is_nonnegative and parameters_in(base):
            # At the tip of a cone such as sqrt(u² + v²), 0 is a subgradient.
            if k == -sp.S.Half and limits.is_sum_of_squares(base):
                return not zero.is_number and power(zero)[1].is_positive
            # Where the data hold u at 0 whatever the parameters, u^b has no slope.
            return limits.is_data(zero)
        # y·log(p) is 0 at y = 0.
        is_label = bool(self._labels) and limits.is_data(zero) and zero.free_symbols <= self._labels
        return is_label and bool(limits.growth(other))


def _sides(product: sp.Expr) -> set[tuple[sp.Expr, bool]]:
    """Each base of a product, and whether it is in the denominator."""
    return {(b, k.could_extract_minus_sign()) for b, k in map(power, sp.Mul.make_args(product))}


def _raised(base: sp.Expr, k: sp.Expr) -> sp.Expr:
    return (base**k).replace(sp.Abs, Absolute) if k != 1 and not k.is_Integer else base**k


def _complement(factor: sp.Expr) -> sp.Expr | None:
    """1 - factor, in a form that keeps its digits where the factor is near 1."""
    base, k = power(factor)
    if (z := exponent_of(factor)) is not None:
        return -Expm1(z)
    if isinstance(base, sp.tanh) and k == 2:
        return Sech2(*base.args)
    if isinstance(factor, Sigmoid):
        return Sigmoid(-factor.args[0])
    if isinstance(factor, sp.cos):
        return 2 * sp.sin(factor.args[0] / 2) ** 2
    if isinstance(factor, sp.tanh):
        return 2 * Sigmoid(-2 * factor.args[0])
    if isinstance(factor, Erfc):
        return sp.erf(*factor.args)
    return Erfc(*factor.args) if isinstance(factor, sp.erf) else None


def _without_cancellation(total: sp.Expr) -> sp.Expr:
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
            if -size in terms:
                del terms[term], terms[-size]
                terms[-size * complement] = None
                break
    return total if tuple(terms) == total.args else sp.Add(*terms)


def _cleared(factor: sp.Expr) -> sp.Expr:
    """1/(A + B/x) = x/(A·x + B), which has a value and a slope at x = 0."""
    total, k = power(factor)
    if not (total.is_Add and k.is_Integer and k < 0):
        return factor
    depth: dict[sp.Expr, sp.Expr] = {}
    for base, j in (power(f) for term in total.args for f in sp.Mul.make_args(term)):
        if j.is_Rational and j < 0 and by_row(base):
            depth[base] = max(depth.get(base, 0), -j)
    common = sp.Mul(*(base**j for base, j in depth.items()))
    return sp.Add(*(term * common for term in total.args)) ** k / common**k if depth else factor


def _log(argument: sp.Expr) -> sp.Expr:
    if isinstance(argument, sp.cosh):
        z = Absolute(*argument.args)
        return IfLess(z, 20, Log1p(2 * sp.sinh(z / 2) ** 2), z - sp.log(2))
    if isinstance(-argument, Expm1):
        return Log1mExp(*(-argument).args)
    found = log_of_exponentials(argument)
    general = sp.log(argument) if found is None else sp.log(found[0]) + found[1]
    if not (argument.is_Add and sp.S.One in argument.args) or (found and found[0] == 1):
        return general
    near_one = Log1p(argument - 1)
    return near_one if found is None else IfLess(argument, 1e300, near_one, general)
