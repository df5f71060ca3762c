"""The gradient of a loss, and the structure that solvers look for in it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from symreg.core import factoring
from symreg.core.functions import Larger, RowSum, Sigmoid, Smaller, UnitStep, real
from symreg.core.sums import is_negative

_LONG = 24  # terms
_FEW = 4


@dataclass(frozen=True)
class Affine:
    """offset + Σ coefficients[k]·theta[k]"""

    offset: sp.Expr
    coefficients: tuple[sp.Expr, ...]


@dataclass(frozen=True)
class Square:
    """weight·root², where only the root holds parameters."""

    weight: sp.Expr
    root: sp.Expr

    @property
    def value(self) -> sp.Expr:
        return self.weight * self.root**2


@dataclass(frozen=True)
class Squares:
    """scale·(RowSum(rows) + Σ penalties). The scale and the penalties' weights may hold `N`."""

    scale: sp.Expr
    rows: Square
    penalties: tuple[Square, ...]


def partial(expr: sp.Expr, wrt: sp.Symbol) -> sp.Expr:
    """A derivative that spends no time on the terms of a long sum that lack `wrt`."""
    return sp.Add(*(_slope(term, wrt) for term in _terms_by_symbol(expr).get(wrt, ())))


def _slope(term: sp.Expr, wrt: sp.Symbol) -> sp.Expr:
    """(cθ)' = c is most of a regression, and `diff` takes a millisecond over it."""
    if chain := _around_long_sum(term):
        total, outer, held, slope = chain
        return slope * partial(total, wrt) + partial(outer, wrt).xreplace({held: total})
    others = [factor for factor in sp.Mul.make_args(term) if factor != wrt]
    return term.diff(wrt) if any(factor.has(wrt) for factor in others) else sp.Mul(*others)


@lru_cache(maxsize=1024)
def _around_long_sum(term: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Symbol, sp.Expr] | None:
    """A long sum, the term with a symbol in its place, that symbol, and the term's slope by it.

    All the parameters of the sum share that slope.
    """
    parts = sp.preorder_traversal(term)
    total = next((part for part in parts if part.is_Add and len(part.args) > _LONG), None)
    if total is None or term.has(RowSum):
        return None
    held = sp.Dummy(real=True)
    outer = term.xreplace({total: held})
    return total, outer, held, outer.diff(held).xreplace({held: total})


@lru_cache(maxsize=32)
def _terms_by_symbol(expr: sp.Expr) -> dict[sp.Symbol, list[sp.Expr]]:
    found: dict[sp.Symbol, list[sp.Expr]] = {}
    for term in sp.Add.make_args(expr):
        for held in term.free_symbols:
            found.setdefault(held, []).append(term)
    return found


def as_affine(expr: sp.Expr, theta: Sequence[sp.Symbol]) -> Affine | None:
    """The expression as a linear function of `theta`, if it is one."""
    return _as_affine(expr, tuple(theta))


@lru_cache(maxsize=256)
def _as_affine(expr: sp.Expr, theta: tuple[sp.Symbol, ...]) -> Affine | None:
    unknown = set(theta)
    if any(call.free_symbols & unknown for call in expr.atoms(sp.Function)):
        return None
    slopes = tuple(partial(expr, p) for p in theta)
    if any(slope.free_symbols & unknown for slope in slopes):
        return None
    offset = expr.xreplace(dict.fromkeys(theta, sp.S.Zero))
    return None if offset.has(sp.nan, sp.zoo) else Affine(offset, slopes)  # as in c*(x + z/c)


def as_squares(
    loss: sp.Expr, parts: Mapping[sp.Symbol, sp.Expr], theta: Sequence[sp.Symbol]
) -> Squares | None:
    """Split a loss, in which each of `parts` stands for its expression, into weighted squares."""
    moving = (*theta, *parts)

    def split(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        factor, rest = expr.as_independent(*moving, as_Add=False)
        if not rest.is_Add:
            return [(factor, rest)]
        return [(factor * f, r) for term in rest.args for f, r in split(term)]

    def square(weight: sp.Expr, expr: sp.Expr) -> Square | None:
        powers = [f.as_base_exp() for f in sp.Mul.make_args(expr)]
        if is_negative(weight) or not all(e.is_Integer and e.is_even for _, e in powers):
            return None
        return Square(weight, sp.Mul(*(b ** (e / 2) for b, e in powers)).xreplace(parts))

    terms = split(loss)
    sums = [(factor, rest) for factor, rest in terms if isinstance(rest, RowSum)]
    if len(sums) != 1 or len(inner := split(sums[0][1].args[0])) != 1:
        return None
    scale = sums[0][0]
    others = [(f / scale, rest) for f, rest in terms if not isinstance(rest, RowSum)]
    if is_negative(scale) or any(e.has(RowSum) and e.has(*moving) for _, e in others):
        return None
    found = [square(*inner[0]), *(square(*pair) for pair in others)]
    if not all(found) or any(rest == 1 for _, rest in (*inner, *others)):
        return None
    rows, *penalties = filter(None, found)
    return Squares(scale, rows, tuple(penalties))


def with_link(prediction: sp.Expr) -> sp.Expr:
    """Write a prediction that is a sigmoid as one: e^z/(1 + e^z), (1 + tanh(z/2))/2 and so on."""
    for call in canonical(prediction.atoms(sp.exp, sp.tanh)):
        e = sp.Dummy(positive=True)
        if isinstance(call, sp.tanh):
            z, values = 2 * call.args[0], {call: (e - 1) / (e + 1)}
        else:
            z, values = call.args[0], {call: e, sp.exp(-call.args[0]): 1 / e}
        rational = prediction.xreplace(values)
        if rational.free_symbols != {e} or not rational.is_rational_function(e):
            continue
        for sign, sigmoid in ((1, e / (1 + e)), (-1, 1 / (1 + e))):
            gap = rational - sigmoid
            # One point first: cancelling a high power takes minutes.
            if gap.xreplace({e: sp.Integer(7)}) == 0 and sp.cancel(gap) == 0:
                return Sigmoid(sign * z)
    return prediction


def without_idle_kinks(expr: sp.Expr) -> sp.Expr:
    """Drop each step whose coefficient vanishes wherever the step does not.

    The derivative of Huber's loss holds (r - clip(r))·clip'(r), which is zero on every piece.
    """
    calls = expr.atoms(Larger, Smaller)
    if len(calls) > _FEW or any(abs(p.exp) > _FEW for p in expr.atoms(sp.Pow) if p.exp.is_Integer):
        return expr  # this only tidies, and its cost is exponential in both
    for call in sorted(calls, key=lambda c: -c.count_ops()):
        for k, chosen in enumerate(call.args):
            step, switch = call.fdiff(k + 1), sp.Dummy()
            if not isinstance(step, UnitStep):
                continue
            coefficient = expr.xreplace({step: switch}).diff(switch)
            if coefficient == 0 or coefficient.has(switch):
                continue
            if sp.expand(without_idle_kinks(coefficient.xreplace({call: chosen}))) == 0:
                expr = expr.xreplace({step: sp.S.Zero})
    return expr


def canonical(exprs: Collection[sp.Expr]) -> list[sp.Expr]:
    """In an order that no run changes. The key of a long sum is slow, and one alone needs none."""
    return sorted(exprs, key=sp.default_sort_key) if len(exprs) > 1 else list(exprs)


def gradient(
    loss: sp.Expr, p: sp.Symbol, model: sp.Expr, theta: Sequence[sp.Symbol]
) -> tuple[sp.Expr, ...]:
    """The gradient of a loss in which `p` stands for `model`, by the chain rule through `p`."""
    sums = {s: sp.Dummy() for s in canonical(loss.atoms(RowSum))}
    outer = loss.xreplace(sums)
    terms = [[partial(outer, wrt)] for wrt in theta]
    for total, held in sums.items():
        body = total.args[0]
        slope, inner = _through_link(without_idle_kinks(body.diff(p)), p, model)
        number, slope = sp.factor_terms(slope).as_coeff_Mul()
        factor = outer.diff(held)
        for found, wrt in zip(terms, theta, strict=True):
            through, direct = slope * partial(inner, wrt), partial(body, wrt)
            sign, rest = (through + direct / number).as_coeff_Mul() if number else (1, direct)
            found.append(factor * (number or 1) * sign * RowSum(rest))
    back = {held: total.xreplace({p: model}) for total, held in sums.items()} | {p: model}
    return tuple(real(sp.Add(*found).xreplace(back)) for found in terms)


def _through_link(slope: sp.Expr, p: sp.Symbol, model: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Where p = g(z) and g' cancels the loss's denominators, the slope in z, and z."""
    if isinstance(model, Sigmoid | sp.exp) and sp.denom(sp.together(slope)).has(p):
        product = factoring.factor(slope * model.fdiff().xreplace({model: p}))
        if not sp.denom(product).has(p):
            return product, model.args[0]
    return slope, model
