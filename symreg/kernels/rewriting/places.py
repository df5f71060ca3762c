"""Find the places where an expression's denominators vanish, and a variable that is 0 at each."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symreg.core.functions import RowSum, varies
from symreg.kernels.rewriting.forms import IfLess, power
from symreg.kernels.rewriting.probing import vanishes

D = sp.Dummy("d", positive=True)  # positive only so that sqrt(d²) is d
SIGNED = sp.Dummy("d", real=True)

_HIGHEST_DEGREE = 8  # of a denominator that is worth factoring


@dataclass(frozen=True)
class Place:
    """Where `distance` is 0. In terms of d, which stands for the distance, `part` is `value`."""

    distance: sp.Expr
    part: sp.Expr
    value: sp.Expr
    d: sp.Symbol = SIGNED

    def local(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self.part: self.value})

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
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=1 << 12)
def _zeros(expr: sp.Expr) -> tuple[Place, ...]:
    base, k = power(expr)
    if expr.is_Symbol:
        return (Place(expr, expr, SIGNED),)
    if expr.is_Mul:
        return tuple(place for factor in expr.args for place in _zeros(factor))
    if expr.is_number or expr.is_Pow or _is_positive(expr):
        return _zeros(base) if expr.is_Pow and k.is_positive else ()
    if expr.is_Add and not (split := _factored(expr)).is_Add:
        return _zeros(split)
    if expr.is_Add and (solved := _solved(expr, symbols=True)):
        return solved
    inner = dict.fromkeys(place for u in _arguments(expr) for place in _zeros(u))
    found = [p for p in inner if vanishes(p.local(expr).xreplace({p.d: sp.S.Zero}))]
    return tuple(found) or (_solved(expr, symbols=False) if expr.is_Add else ())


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
    if _solved(total, symbols=True) or not total.is_polynomial() or len(total.free_symbols) > 2:
        return total
    small = all(abs(p.exp) <= _HIGHEST_DEGREE and p.base.is_Atom for p in total.atoms(sp.Pow))
    return sp.factor(total) if small else total


def _solved(total: sp.Expr, symbols: bool) -> tuple[Place, ...]:
    """The zero of c·s + rest, for a factor s that is nowhere else in the sum."""
    found = []
    for term in total.args:
        for part in sp.Mul.make_args(term):
            if not part.is_number and part.is_Symbol == symbols:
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


def _arguments(expr: sp.Expr) -> list[sp.Expr]:
    """What may have to vanish for functions to cancel: u in exp(u) - 1, u - v in f(u) - f(v)."""
    calls = sorted(expr.atoms(sp.Function, sp.Pow), key=sp.default_sort_key)
    calls = [call for call in calls if not (call.is_Pow and call.exp.is_Integer)]
    found = [call.args[0] - 1 for call in calls if call.is_Pow or call.func is sp.log]
    found += [call.args[-1] for call in calls if call.func is not sp.log]
    for f, g in combinations(calls, 2):
        if f.func is g.func:
            found += [u - v for u, v in zip(f.args, g.args, strict=True)]
    return found
