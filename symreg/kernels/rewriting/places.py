"""Find the places where an expression's denominators vanish, and a variable that is 0 at each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symreg.core.calculus import canonical
from symreg.core.functions import Kinked, RowSum, varies
from symreg.kernels.rewriting.forms import Form, IfLess, Nearest, power
from symreg.kernels.rewriting.probing import share_a_zero, vanishes
from symreg.kernels.rewriting.series import Expansion, NotAnalytic, with_pole

D = sp.Dummy("d", positive=True)  # positive only so that sqrt(d²) is d
SIGNED = sp.Dummy("d", real=True)

_LARGEST_FACTORED = 12  # symbols and exponents of a polynomial, added up


@dataclass(frozen=True)
class Place:
    """Where `distance` is 0. In terms of d, which stands for the distance, `part` is `value`."""

    distance: sp.Expr
    part: sp.Expr
    value: sp.Expr
    d: sp.Symbol = SIGNED

    def is_in(self, expr: sp.Expr) -> bool:
        return bool(expr.has_xfree({self.part, 1 / self.part}))

    def local(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self.part: self.value, 1 / self.part: 1 / self.value})

    def restored(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self.value: self.part, self.d: self.distance})


@lru_cache(maxsize=1 << 14)
def places(expr: sp.Expr) -> tuple[Place, ...]:
    """The zeros of an expression's denominators and square roots, at any depth."""
    if isinstance(expr, RowSum | IfLess) or expr.is_number:
        return ()
    found = [place for arg in expr.args for place in places(arg)]
    base, k = power(expr)
    if k.is_Rational and k.q == 2:
        found.append(Place(sp.sqrt(base), base, D**2, D))
    if k.is_Rational and k < 0:
        found += _zeros(base)
    elif not k.is_number and k.could_extract_minus_sign():
        found.append(Place(1 / expr, 1 / expr, SIGNED))
    if isinstance(expr, sp.asin | sp.acos):
        found += [*_beside(1 - expr.args[0]), *_beside(1 + expr.args[0])]
    if pole := with_pole(expr):
        found += _zeros(pole[0])
    for above, below, _ in common_zeros(expr):
        found += [place for place in _zeros(above) if _is_zero(below, place)]
    return tuple(dict.fromkeys(found))


def _beside(radicand: sp.Expr) -> Iterator[Place]:
    """The branch point of its square root, if it is linear in some part."""
    solved = radicand.is_Add and (_solved(radicand, True) or _solved(radicand, False))
    for place in solved or _zeros(radicand):
        slope = sp.expand(place.local(radicand) / SIGNED)
        if not slope.has(SIGNED):
            value = place.value.xreplace({SIGNED: D**2 / slope})
            yield Place(sp.sqrt(radicand), place.part, value, D)


@lru_cache(maxsize=1 << 12)
def common_zeros(product: sp.Expr) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Numerators and denominators that vanish together, where `_zeros` may not know the place,
    each with the power of the numerator that vanishes as the denominator does."""
    powers = [power(factor) for factor in product.args] if product.is_Mul else []
    powers += [(pole[0], -k) for base, k in powers if (pole := with_pole(base))]
    aboves = [(base, k) for base, k in powers if k.is_positive and _may_cancel(base)]
    belows = [(base, k) for base, k in powers if aboves and k.is_negative and _may_cancel(base)]
    return [
        (above, below, -j / k)
        for below, k in belows
        if not (below.is_Add and _solved(below, symbols=True))
        for above, j in aboves
        if (shared := above.free_symbols & below.free_symbols)
        and share_a_zero(above, below, min(shared, key=str))
    ]


def _may_cancel(factor: sp.Expr) -> bool:
    """Whether it is smooth, and can be 0 with rounding errors that are not."""
    if not (factor.is_Add or factor.is_Function) or factor.has(RowSum, Kinked, Form):
        return False
    return not _is_positive(factor)


@lru_cache(maxsize=1 << 12)
def _zeros(expr: sp.Expr) -> tuple[Place, ...]:
    base, k = power(expr)
    if expr.is_Symbol or isinstance(expr, Kinked):
        return (Place(expr, expr, SIGNED),)
    if expr.is_Mul:
        return tuple(place for factor in expr.args for place in _zeros(factor))
    if expr.is_number or expr.is_Pow or isinstance(expr, sp.exp):
        return _zeros(base) if expr.is_Pow and k.is_positive else ()
    if expr.is_Add and not (split := _factored(expr)).is_Add:
        return _zeros(split)
    if expr.is_Add and (solved := _solved(expr, symbols=True)):
        return solved
    inner = (place for u in (*_arguments(expr), *_inverted(expr)) for place in _zeros(u))
    tried = () if _is_positive(expr) else (*_turns(expr), *inner)
    found = [place for place in dict.fromkeys(tried) if _is_zero(expr, place)]
    return tuple(found) or (_solved(expr, symbols=False) if expr.is_Add else ())


def _is_zero(expr: sp.Expr, place: Place) -> bool:
    try:
        return vanishes(Expansion(place.d).at_zero(place.local(expr)))
    except NotAnalytic:
        return False


def _turns(expr: sp.Expr) -> Iterator[Place]:
    """Where an angle is nearest to a whole number of turns, or half turns, or an odd quarter."""
    for call in canonical(expr.atoms(sp.sin, sp.cos, sp.tan)):
        period = sp.pi if call == expr else 2 * sp.pi
        angle = call.args[0] - (sp.pi / 2 if call == expr and call.func is sp.cos else 0)
        whole = sp.Dummy(integer=True)
        turns = {whole: Nearest(sp.expand_mul(angle / period))}
        for place in _solved(sp.expand_mul(angle) - period * whole, symbols=True):
            yield Place(place.distance.xreplace(turns), place.part, place.value.xreplace(turns))


def _is_positive(expr: sp.Expr) -> bool:
    """Whether it is made of squares, exponentials and powers that need a positive base."""
    if expr.is_Add or expr.is_Mul:
        return all(map(_is_positive, expr.args))
    if expr.is_Pow:
        return not expr.exp.is_odd or _is_positive(expr.base)
    return isinstance(expr, sp.exp | sp.cosh) or bool(expr.is_Number and expr > 0)


def _factored(total: sp.Expr) -> sp.Expr:
    """A sum as a product, if it has fractions or a common factor, or is a small polynomial."""
    factors = [set(sp.Mul.make_args(term.as_coeff_Mul()[1])) for term in total.args]
    powers = [{power(factor)[0] for factor in term} - {sp.S.One} for term in factors]
    if set.intersection(*powers) or any(power(f)[1].is_negative for t in factors for f in t):
        return sp.together(total)
    if _is_positive(total) or _solved(total, symbols=True) or not total.is_polynomial():
        return total
    size = sum(abs(p.exp) for p in total.atoms(sp.Pow)) + len(total.free_symbols)
    return sp.factor(total) if size <= _LARGEST_FACTORED else total


def _solved(total: sp.Expr, symbols: bool) -> tuple[Place, ...]:
    """The zero of c·s + rest, for a factor s that is nowhere else in the sum."""
    found = []
    for term in total.args:
        for part in sp.Mul.make_args(term):
            if not (part.is_number or part.is_Dummy) and part.is_Symbol == symbols:
                c, rest = term / part, total - term
                if not (c.has(part) or rest.has(part)):
                    found.append((not c.is_number, varies(part), str(part), part, c, rest))
    if not found:
        return ()
    *_, part, c, rest = min(found, key=lambda choice: choice[:3])
    # One place for a - b and b - a, unless c is no number: then d has the unit of the sum.
    if c.is_number:
        return (Place(part + rest / c, part, SIGNED - rest / c),)
    return (Place(total, part, (SIGNED - rest) / c),)


def _inverted(total: sp.Expr) -> list[sp.Expr]:
    """For c·f(u) + k, where c and k are numbers, each u - f⁻¹(-k/c)."""
    k, term = total.as_independent(*total.free_symbols, as_Add=True)
    c, call = term.as_independent(*total.free_symbols, as_Add=False)
    level = -k / c
    if call.func is sp.log:
        return [call.args[0] - sp.exp(level)]
    if not (level.is_positive and (call.is_Pow or call.func is sp.exp)):
        return []
    base, exponent = call.as_base_exp()
    if base.is_number:
        return [exponent - sp.log(level) / sp.log(base)]
    signs = (1, -1) if exponent.is_even else (1,)
    return [base - sign * level ** (1 / exponent) for sign in signs if exponent.is_number]


def _arguments(expr: sp.Expr) -> list[sp.Expr]:
    """What may have to vanish for functions to cancel: u in exp(u) - 1, u - v in f(u) - f(v)."""
    calls = canonical(expr.atoms(sp.Function, sp.Pow))
    calls = [call for call in calls if not (call.is_Pow and call.exp.is_Integer)]
    calls = [call for call in calls if not isinstance(call, Form)]
    found = [call.args[0] - 1 for call in calls if call.is_Pow or call.func is sp.log]
    found += [call.args[-1] for call in calls if call.func is not sp.log]
    for f, g in combinations(calls, 2):
        if f.func is g.func:
            found += [u - v for u, v in zip(f.args, g.args, strict=True)]
    return found
