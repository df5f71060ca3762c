"""Settle products of the form 0·∞ whose limit is known to be 0."""

import sys
from collections.abc import Sequence, Set
from functools import lru_cache, reduce

import sympy as sp

from symreg.core.functions import (
    Absolute,
    Erfc,
    Expm1,
    Log1p,
    NormalCdf,
    NormalPdf,
    RowSum,
    Sigmoid,
    Signum,
    Softplus,
    UnitStep,
    varies,
)
from symreg.kernels.rewriting.forms import (
    IfLess,
    Log1mExp,
    LogShare,
    Sech2,
    Times,
    merged,
    parameters_in,
    power,
)

# How fast a factor can grow, and the quantity that drives it there.
Growth = tuple[int, sp.Expr]
LOGARITHMIC, ALGEBRAIC, EXPONENTIAL = range(3)


class Limits:
    """Settles a rewritten `origin` and its derivatives, which are undefined only where it is.

    `labels` are the columns whose zeros switch a term off, as y does in y·log(p).
    """

    def __init__(self, origin: sp.Expr, labels: Set[sp.Symbol]) -> None:
        self._labels = labels
        self._done: dict[sp.Expr, sp.Expr] = {}
        self._rooted: set[sp.Expr] = set()
        self(origin)  # first, so that the rules for derivatives leave its parts alone
        parts = [part for part in self._done if parameters_in(part)]
        self._rooted = {self(p.base) for p in parts if p.is_Pow and not p.exp.is_Integer}

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        if expr not in self._done:
            self._done[expr] = self._settled(expr)
        return self._done[expr]

    def _settled(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Mul:
            factors = sp.Mul.make_args(merged(map(power, expr.args), lambda _: True))
            return self._paired(tuple(map(self, factors)))
        args = tuple(map(self, expr.args))
        return expr if args == expr.args else expr.func(*args)

    def _paired(self, product: Sequence[sp.Expr]) -> sp.Expr:
        """Pair each factor that can vanish with those that it prevails over."""
        factors, growing = list(product), any(map(_growth, product))
        for zero in sorted(product, key=_turn) if growing else ():
            beaten = [f for f in factors if f != zero and _growth(f) and self._prevails(zero, f)]
            if beaten and zero in factors:
                zeros = self._beside(zero, factors, beaten)
                factors = [f for f in factors if f not in zeros and f not in beaten]
                factors.append(reduce(_times, _vanishing_first(beaten, product), sp.Mul(*zeros)))
        return sp.Mul(*factors)

    def _beside(
        self, zero: sp.Expr, factors: Sequence[sp.Expr], beaten: Sequence[sp.Expr]
    ) -> list[sp.Expr]:
        """In u·x/√(k·x), either input may be the one that vanishes, so they prevail together."""
        inputs = [f for f in factors if _is_data(f) and self._labels.isdisjoint(f.free_symbols)]
        rivals = [f for f in inputs if all(self._prevails(f, other) for other in beaten)]
        return rivals if zero in rivals else [zero]

    def _prevails(self, zero: sp.Expr, other: sp.Expr) -> bool:
        base, k = power(other)
        is_label = _is_data(zero) and zero.free_symbols <= self._labels
        if zero.is_number or varies(zero) != varies(other):
            return is_label and varies(zero) and _logged(other) is not None
        if isinstance(power(zero)[0], Signum | UnitStep):  # the flat side of a kink
            return not other.is_Add
        # x·log(x), x^b·log(x), exp(-1/x)/x and exp(z)·exp(-exp(z))
        if not _growth(other).isdisjoint(_outpaced(zero)):
            return True
        if zero.is_Add and not self._labels.isdisjoint(zero.free_symbols):
            # (y - sigmoid(b·log x))·log x, where the sigmoid has reached y.
            moving = [term for term in zero.args if _has_growth(term)]
            if moving and not isinstance(other, Times):
                return all(_settles_sooner(term, zero, other) for term in moving)
        steep = _logged(base) if k.is_nonnegative else base
        if steep in self._rooted and parameters_in(steep):
            # At the tip of a cone such as sqrt(u² + v²), 0 is a subgradient.
            if k == -sp.S.Half and _is_sum_of_squares(base):
                return bool(power(zero)[1].is_positive)
            # Where the data hold u at 0 whatever the parameters, u^b has no slope.
            return _is_data(zero)
        return is_label


def _vanishing_first(beaten: Sequence[sp.Expr], product: Sequence[sp.Expr]) -> list[sp.Expr]:
    """In y·exp(b·log x)·log x, the exponential may vanish where y does not."""

    def outpaces(factor: sp.Expr) -> bool:
        return any(_outpaced(factor) & _growth(other) for other in product if other != factor)

    return sorted(beaten, key=outpaces, reverse=True)


def _times(zero: sp.Expr, other: sp.Expr) -> sp.Expr:
    if other.is_Add and sum(bool(_growth(term)) for term in other.args) > 1:
        return sp.Add(*(_times(zero, term) for term in other.args))  # the sum could be ∞ - ∞
    # A sigmoid is finite, so it can share one test with another zero.
    if isinstance(other, Times) and isinstance(power(other.args[0])[0], Sigmoid):
        return Times(zero * other.args[0], other.args[1])
    return Times(zero, other)


def _logged(expr: sp.Expr) -> sp.Expr | None:
    """u, if the expression is log(u)."""
    if isinstance(expr, Log1p):
        return 1 + expr.args[0]
    if isinstance(expr, Log1mExp):
        return -Expm1(*expr.args)
    return expr.args[0] if isinstance(expr, sp.log | LogShare) else None


def _roots(expr: sp.Expr) -> set[sp.Expr]:
    """The factors that can make a product 0 or ∞. On rows, a parameter alone is not an edge."""
    bases = {power(f)[0] for f in sp.Mul.make_args(expr) if not f.is_number}
    return {b for b in bases if varies(b)} or bases


@lru_cache(maxsize=1 << 14)
def _growth(expr: sp.Expr) -> frozenset[Growth]:
    """The ways in which an expression can be infinite at finite data and parameters."""
    base, k = power(expr)
    if expr.is_number:
        return frozenset()
    if (inner := _logged(expr)) is not None:
        return frozenset((LOGARITHMIC, root) for root in _roots(inner))
    if isinstance(expr, sp.exp | Expm1 | sp.cosh | sp.sinh):
        z = expr.args[0]  # SymPy multiplies out the 2 in exp(2·(a + b))
        return frozenset((EXPONENTIAL, r) for r in _roots(z.primitive()[1] if z.is_Add else z))
    if isinstance(expr, IfLess):
        return _growth(expr.args[3])
    if not k.is_number:
        size = abs(k.as_coeff_Mul()[0])  # what overcomes x^b overcomes x^(2b)
        return frozenset({(EXPONENTIAL, base ** (k / size))})
    if k < 0:
        return frozenset((ALGEBRAIC, root) for root in _roots(base))
    if expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, Times | Absolute | Softplus):
        found = frozenset().union(*map(_growth, expr.args))
        # exp(-log(x)²) falls faster than any power of x.
        return found | {(ALGEBRAIC, root) for rate, root in found if k > 1 and rate == LOGARITHMIC}
    return frozenset()


def _outpaced(factor: sp.Expr) -> set[Growth]:
    """The growth that a factor overcomes as it vanishes."""
    base, k = power(factor)
    if k.is_number and k < 0:
        return set()
    found = {(LOGARITHMIC, root) for root in _roots(base)}
    if isinstance(base, sp.exp | Sigmoid | Sech2 | Erfc | NormalCdf | NormalPdf):
        for rate, root in _growth(base.args[0]):
            found |= {(rate, root), (LOGARITHMIC, root)}
            found |= _growth(root) if rate == EXPONENTIAL else set()  # exp(-exp(b·log x))·log x
    return found | set(() if k.is_number else _growth(k))


def _has_growth(expr: sp.Expr) -> bool:
    return bool(_growth(expr)) or any(map(_has_growth, expr.args))


def _settles_sooner(term: sp.Expr, total: sp.Expr, other: sp.Expr) -> bool:
    """Whether a term of a sum settles faster than the other grows, which is as a power at most.

    Beside 1/x, nothing else in the sum may hold x, since it might vanish no faster than x does.
    """
    settling = [f for f in sp.Mul.make_args(term) if isinstance(power(f)[0], sp.exp | Sigmoid)]
    rest = total.xreplace(dict.fromkeys(settling, sp.Dummy())).free_symbols
    beaten = {
        (rate, root)
        for rate, root in set().union(*map(_outpaced, settling))
        if rate == LOGARITHMIC or (rate == ALGEBRAIC and rest.isdisjoint(root.free_symbols))
    }
    by_row = {growth for growth in _growth(other) if varies(growth[1])}
    return bool(by_row) and by_row <= beaten


def _is_data(factor: sp.Expr) -> bool:
    """Whether a factor is a finite function of the columns alone."""
    return varies(factor) and not parameters_in(factor) and not _growth(factor)


def _is_sum_of_squares(expr: sp.Expr) -> bool:
    def square(factor: sp.Expr) -> bool:
        if isinstance(factor, RowSum):
            return _is_sum_of_squares(factor.args[0])
        return factor.is_positive or not parameters_in(factor) or power(factor)[1].is_even

    terms = sp.Add.make_args(expr)
    moving = [term for term in terms if parameters_in(term)]
    return all(square(f) for term in moving for f in sp.Mul.make_args(term))


def _turn(zero: sp.Expr) -> tuple[bool, int]:
    """Exact zeros go first. Outer exponentials, then sums, are last: they may overcome a pair."""
    base, k = power(zero)
    exact = _is_data(zero) or isinstance(base, Signum | UnitStep)
    if isinstance(base, sp.exp):
        return not exact, len(base.atoms(sp.exp))
    if base.is_Add and not exact:
        return True, sys.maxsize
    return not exact, 1 + len(k.atoms(sp.exp)) if base.is_number else 0
