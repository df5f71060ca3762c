"""Rewrite products and logarithms whose sums of exponentials would overflow.

Everything follows from one identity, whose last factor lies between A and B:

    A·exp(a) + B·exp(b) = exp(a + softplus(z))·(A·sigmoid(-z) + B·sigmoid(z)),   z = b - a.

The exponents of a product are then added before anything is exponentiated, and
exp(j·z - k·softplus(z)) is sigmoid(z)^j·sigmoid(-z)^(k - j). A power x^b counts as exp(b·log x).
"""

from collections import defaultdict

import sympy as sp

from symreg.core.calculus import canonical
from symreg.core.functions import Absolute, Expm1, Larger, Log1p, Sigmoid, Softplus, varies
from symreg.kernels.rewriting.forms import Times, is_one_plus, power

Split = tuple[sp.Expr, sp.Expr]  # (A, a) stands for A·exp(a)

_MOST_TRIED = 16  # values of j


def exponent_of(factor: sp.Expr) -> sp.Expr | None:
    """z, if the factor is exp(z) or a power whose exponent is not a number."""
    if isinstance(factor, sp.exp):
        return factor.args[0]
    base, exponent = power(factor)
    if exponent.is_number or base.is_negative:
        return None
    if not varies(base):
        return exponent * sp.log(base)
    number, rest = exponent.as_coeff_Mul()
    log = Log1p(base - 1) if is_one_plus(base) else sp.log(base)
    return number * Times(rest, log)  # 0^0 is 1


def split(term: sp.Expr) -> Split:
    """A product as its plain factors and the total exponent of the others."""
    exponents = {f: exponent_of(f) for f in sp.Mul.make_args(term)}
    plain = sp.Mul(*(f for f, z in exponents.items() if z is None))
    return plain, sp.Add(*(z for z in exponents.values() if z is not None))


def bounded(total: sp.Expr) -> Split | None:
    """A sum of exponentials as one exponential times a factor that cannot overflow."""
    groups = defaultdict(list)
    for plain, exponent in _terms(total):
        groups[exponent].append(plain)
    if len(groups) < 2 and (0 in groups or not total.is_Add):
        return None
    first, *others = ((sp.Add(*plain), exponent) for exponent, plain in groups.items())
    for other in others:
        first = _joined(first, other)
    return first


def _terms(expr: sp.Expr) -> list[Split]:
    """An expression multiplied out as far as is needed to show its exponentials."""
    if expr.is_Add:
        return [part for term in expr.args for part in _terms(term)]
    if isinstance(expr, Expm1):
        return [(-sp.S.One, sp.S.Zero), (sp.S.One, expr.args[0])]
    if isinstance(expr, sp.cosh | sp.sinh):
        half, z = sp.S.Half, expr.args[0]
        return [(half if isinstance(expr, sp.cosh) else -half, -z), (half, z)]
    for factor in expr.args if expr.is_Mul else ():
        if len(inner := _terms(factor)) > 1 and any(exponent != 0 for _, exponent in inner):
            outer, shift = split(expr / factor)
            return [(outer * plain, shift + exponent) for plain, exponent in inner]
    return [split(expr)]


def _joined(left: Split, right: Split) -> Split:
    (low, a), (high, b) = left, right
    z = b - a
    if z.could_extract_minus_sign():
        low, high, a, z = high, low, b, -z
    if low == high:
        factor = low
    elif low == -high:
        factor = high * sp.tanh(z / 2)
    else:
        factor = low * Sigmoid(-z) + high * Sigmoid(z)
    return factor, a + Softplus(z)


def with_like_exponents_added(product: sp.Expr) -> sp.Expr:
    """SymPy cancels exp(-z)·exp(z) only if z is a single term."""
    alike, others = defaultdict(list), []
    for factor in sp.Mul.make_args(product):
        if isinstance(factor, sp.exp) and (z := factor.args[0]).is_Add:
            alike[frozenset(_directions(z))].append(z)
        else:
            others.append(factor)
    if all(len(exponents) == 1 for exponents in alike.values()):
        return product
    return sp.Mul(*others, *(sp.exp(sp.Add(*exponents)) for exponents in alike.values()))


def without_overflow(product: sp.Expr) -> sp.Expr:
    """A product that divides by sums of exponentials, in terms of sigmoids."""
    powers = [power(f) for f in sp.Mul.make_args(product)]
    below = [bounded(base) for base, k in powers if _divides(base, k)]
    sigmoids = _sigmoids_among_exponentials(product)
    below += sigmoids.values()
    shared = {part for found in below if found for part in _softpluses(found[1])}
    if not shared:
        return product
    plain, exponent = [], sp.S.Zero
    for base, k in powers:
        found = sigmoids.get(base) or bounded(base)
        own = set(_softpluses(found[1])) if found else set()
        if found and (shared & own or not own):
            plain.append(found[0] ** k)
            exponent += sp.Add(*(k * term for term in sp.Add.make_args(found[1])))
        elif (z := exponent_of(base**k)) is not None:
            exponent += z
        else:
            plain.append(base**k)
    return sp.Mul(*plain, _exp_in_sigmoids(exponent))


def _exp_in_sigmoids(exponent: sp.Expr) -> sp.Expr:
    """exp(exponent), with each whole multiple of -softplus taken out of it as sigmoids."""
    sigmoids = []
    for softplus in _outermost_first(exponent.atoms(Softplus)):
        count, z = -sp.S(exponent.as_coefficients_dict()[softplus]), softplus.args[0]
        if not (count.is_Integer and count > 0):
            continue
        exponent += count * softplus
        j = min(range(min(count, _MOST_TRIED) + 1), key=lambda j: _unbounded(exponent - j * z))
        left = _directions(exponent - j * z) & _directions(z)
        if any(varies(term) and not isinstance(term, Softplus) for term in left):
            # As in 1/cosh(z), an exponential would overflow just where the sigmoid vanishes.
            exponent -= count * Larger(z, 0)
            sigmoids.append(Sigmoid(Absolute(z)) ** count)
        else:
            exponent -= j * z
            sigmoids += [Sigmoid(z) ** j, Sigmoid(-z) ** (count - j)]
    return sp.Mul(*sigmoids, sp.exp(exponent))


def _sigmoids_among_exponentials(product: sp.Expr) -> dict[sp.Expr, Split]:
    """Each sigmoid(z) that is multiplied by exponentials of z's terms, as an exponential too."""
    if not any(isinstance(power(factor)[0], Sigmoid) for factor in sp.Mul.make_args(product)):
        return {}
    others = _directions(split(product)[1])
    for total in (factor for factor in sp.Mul.make_args(product) if factor.is_Add):
        if not others.isdisjoint(more := _directions(sp.Add(*(z for _, z in _terms(total))))):
            others |= more
    found = {}
    for base, _ in map(power, sp.Mul.make_args(product)):
        if isinstance(base, Sigmoid) and _directions(z := base.args[0]) <= others:
            found[base] = (sp.S.One, z - _joined((1, sp.S.Zero), (1, z))[1])
    return found


def _directions(exponent: sp.Expr) -> set[sp.Expr]:
    return {term.as_coeff_Mul()[1] for term in sp.Add.make_args(exponent)}


def _unbounded(exponent: sp.Expr) -> int:
    """How many terms would be left once each -softplus had become a sigmoid."""
    terms = (term.as_coeff_Mul() for term in sp.Add.make_args(exponent))
    return sum(1 for c, rest in terms if c > 0 or (c < 0 and not isinstance(rest, Softplus)))


def _divides(base: sp.Expr, k: sp.Expr) -> bool:
    return k.is_negative or (base.is_Add and k.could_extract_minus_sign())


def _softpluses(exponent: sp.Expr) -> list[Softplus]:
    return _outermost_first({t for t in _directions(exponent) if isinstance(t, Softplus)})


def _outermost_first(softpluses: set[Softplus]) -> list[Softplus]:
    """Taking one out of an exponent may bring in those inside it."""
    return sorted(canonical(softpluses), key=lambda s: -len(s.atoms(Softplus)))


def _size(exponent: sp.Expr) -> int:
    return 0 if exponent == 0 else len(sp.Add.make_args(exponent))


def log_of_exponentials(argument: sp.Expr) -> Split | None:
    """(A, a) with log(argument) = log(A) + a, if there is any exponential to take out."""
    plain, terms = [], []
    for factor in sp.Mul.make_args(argument):
        base, k = power(factor)
        if isinstance(base, Sigmoid):
            terms.append(-k * Softplus(-base.args[0]))
        elif found := bounded(base):
            plain.append(found[0] ** k)
            terms.append(k * found[1])
        elif (z := exponent_of(factor)) is not None:
            terms.append(z)
        else:
            plain.append(factor)
    if not terms:
        return None
    exponent = sp.Add(*terms)
    for softplus in _softpluses(exponent):
        # softplus(z) - z cancels for large z, and is softplus(-z).
        count, z = exponent.as_coefficients_dict()[softplus], softplus.args[0]
        if _size(rest := exponent - count * softplus + count * z) < _size(exponent) - 1:
            exponent = rest + count * Softplus(-z)
    return sp.Mul(*plain), exponent
