"""What the checker knows of each function. It is kept apart from core's table, which it checks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from mpmath import MPContext, mpf

from symreg.core.tree import PI, Node, call
from symreg.proof.meaning import ZERO, Unsettled
from symreg.proof.polynomials import NOT_NEGATIVE, POSITIVE, UNKNOWN, Poly, constant, power_of

if TYPE_CHECKING:
    from symreg.proof.functions import Functions

ONE, TWO, HALF = constant(1), constant(2), constant(Fraction(1, 2))


@dataclass(frozen=True)
class Rule:
    value: Callable[..., mpf]  # of an mpmath context and the arguments
    slope: Callable[[Node], Node] | None  # f'(u), for a function of one argument
    form: Callable[..., Poly]  # of the ring and the arguments: the normal form
    sign: int = UNKNOWN  # of every value
    piecewise: bool = False  # its pieces meet where its argument is 0, or its two are equal
    costly: bool = True  # its value takes too long at a huge argument
    partials: Callable[[Node, Node], tuple[Node, Node]] | None = None  # if it has two arguments


def _mpmath(name: str) -> Callable[[MPContext, mpf], mpf]:
    return lambda mp, u: getattr(mp, name)(u)


def _symmetric(name: str, slope: Callable[[Node], Node], costly: bool = True) -> Rule:
    return Rule(_mpmath(name), slope, lambda ring, u: ring.symmetric(name, u), costly=costly)


def _logarithm(base: int) -> Rule:
    return Rule(
        lambda mp, u: mp.log(u, base),
        lambda u: 1 / (u * call("log", base)),
        lambda ring, u: ring.divide(ring.log(u), ring.log(constant(base))),
        costly=False,
    )


def _polygamma(name: str, order: int, derivative: str | None) -> Rule:
    return Rule(
        lambda mp, u: mp.nan if mp.isnpint(u) else mp.psi(order, u),
        partial(call, derivative) if derivative else None,
        lambda ring, u: ring.opaque(name, u),
    )


def _upper_gamma(order: int) -> Rule:
    """The derivative of this order, by a, of the logarithm of Γ(a, x) = ∫ tᵃ⁻¹ e⁻ᵗ from x up."""
    names = ("lgamma_upper", "digamma_upper", "trigamma_upper")

    def value(mp: MPContext, a: mpf, x: mpf) -> mpf:
        return remembered(mp, mp.prec, a, x) if a > 0 and x > 0 else mp.nan

    @lru_cache  # a search for a mistake asks for the same few values thousands of times
    def remembered(mp: MPContext, _precision: int, a: mpf, x: mpf) -> mpf:
        return mp.diff(lambda shape: mp.log(mp.gammainc(shape, x)), a, order)

    def partials(a: Node, x: Node) -> tuple[Node, Node]:
        rate = x ** (a - 1) * call("exp", -x) / call("exp", call(names[0], a, x))
        by_x = rate * (call(names[1], a, x) - call("log", x)) if order else -rate
        return call(names[order + 1], a, x), by_x

    def form(ring: Functions, a: Poly, x: Poly) -> Poly:
        return ring.of_two(names[order], a, x)

    return Rule(value, None, form, partials=partials if order < 2 else None)


def _piecewise(
    value: Callable[..., mpf],
    slope: Callable[[Node], Node] | None,
    form: Callable[..., Poly],
    sign: int = UNKNOWN,
) -> Rule:
    return Rule(value, slope, form, sign, piecewise=True, costly=False)


def _comparison(holds: Callable[[mpf, mpf], bool], form: Callable[..., Poly]) -> Rule:
    return _piecewise(lambda mp, u, v: mp.mpf(holds(u, v)), None, form, NOT_NEGATIVE)


def _pi(ring: Functions) -> Poly:
    return power_of(ring.atom("pi", None, POSITIVE))


def _sinc(ring: Functions, u: Poly) -> Poly:
    if not u or any(atom.piecewise for atom in u.atoms):  # it may be 0 on a whole range
        raise Unsettled
    return ring.divide(ring.call("sin", u), u)


def _gamma(ring: Functions, u: Poly) -> Poly:
    if ring.known_sign(u) == POSITIVE:
        return ring.exp(ring.opaque("lgamma", u))
    return ring.opaque("gamma", u)


_LOG = Rule(_mpmath("log"), lambda u: 1 / u, lambda ring, u: ring.log(u), costly=False)

RULES = {
    "exp": Rule(_mpmath("exp"), partial(call, "exp"), lambda ring, u: ring.exp(u), POSITIVE),
    "expm1": Rule(_mpmath("expm1"), partial(call, "exp"), lambda ring, u: ring.exp(u) - ONE),
    "log": _LOG,
    "ln": _LOG,
    "log10": _logarithm(10),
    "log2": _logarithm(2),
    "log1p": Rule(
        _mpmath("log1p"), lambda u: 1 / (u + 1), lambda ring, u: ring.log(ONE + u), costly=False
    ),
    "sqrt": Rule(
        _mpmath("sqrt"),
        lambda u: 1 / (2 * call("sqrt", u)),
        lambda ring, u: ring.power(u, Fraction(1, 2)),
        costly=False,
    ),
    "sin": _symmetric("sin", partial(call, "cos")),
    "cos": _symmetric("cos", lambda u: -call("sin", u)),
    "tan": Rule(
        _mpmath("tan"),
        lambda u: 1 / call("cos", u) ** 2,
        lambda ring, u: ring.divide(ring.call("sin", u), ring.call("cos", u)),
    ),
    "sinc": Rule(_mpmath("sinc"), lambda u: call("cos", u) / u - call("sin", u) / u**2, _sinc),
    "asin": _symmetric("asin", lambda u: 1 / call("sqrt", 1 - u * u)),
    "acos": Rule(
        _mpmath("acos"),
        lambda u: -1 / call("sqrt", 1 - u * u),
        lambda ring, u: _pi(ring) * HALF - ring.call("asin", u),
    ),
    "atan": _symmetric("atan", lambda u: 1 / (1 + u**2), costly=False),
    "sinh": Rule(
        _mpmath("sinh"), partial(call, "cosh"), lambda ring, u: (ring.exp(u) - ring.exp(-u)) * HALF
    ),
    "cosh": Rule(
        _mpmath("cosh"),
        partial(call, "sinh"),
        lambda ring, u: (ring.exp(u) + ring.exp(-u)) * HALF,
        POSITIVE,
    ),
    "tanh": Rule(
        _mpmath("tanh"),
        lambda u: 1 / call("cosh", u) ** 2,
        lambda ring, u: ring.divide(ring.call("sinh", u), ring.call("cosh", u)),
    ),
    "sigmoid": Rule(
        _mpmath("sigmoid"),
        lambda u: call("sigmoid", u) * call("sigmoid", -u),
        lambda ring, u: ring.divide(ONE, ONE + ring.exp(-u)),
        POSITIVE,
    ),
    "softplus": Rule(
        lambda mp, u: mp.log1p(mp.exp(u)),
        partial(call, "sigmoid"),
        lambda ring, u: ring.log(ONE + ring.exp(u)),
        POSITIVE,
    ),
    "erf": _symmetric("erf", lambda u: 2 * call("exp", -(u**2)) / call("sqrt", PI)),
    "erfc": Rule(
        _mpmath("erfc"),
        lambda u: -2 * call("exp", -(u**2)) / call("sqrt", PI),
        lambda ring, u: ONE - ring.call("erf", u),
        POSITIVE,
    ),
    "Phi": Rule(
        _mpmath("ncdf"),
        lambda u: call("exp", -(u**2) / 2) / call("sqrt", 2 * PI),
        lambda ring, u: (ONE + ring.call("erf", ring.divide(u, ring.call("sqrt", TWO)))) * HALF,
        POSITIVE,
    ),
    "dnorm": Rule(
        _mpmath("npdf"),
        lambda u: -u * call("exp", -(u**2) / 2) / call("sqrt", 2 * PI),
        lambda ring, u: ring.divide(ring.exp(-u * u * HALF), ring.call("sqrt", TWO * _pi(ring))),
        POSITIVE,
    ),
    "gamma": Rule(
        lambda mp, u: mp.nan if mp.isnpint(u) else mp.gamma(u),
        lambda u: call("digamma", u) * call("gamma", u),
        _gamma,
    ),
    "lgamma": Rule(
        lambda mp, u: mp.nan if mp.isnpint(u) else mp.re(mp.loggamma(u)),
        partial(call, "digamma"),
        lambda ring, u: ring.opaque("lgamma", u),
        costly=False,
    ),
    "factorial": Rule(
        lambda mp, u: mp.factorial(u) if u >= 0 else mp.nan,
        None,
        lambda ring, u: ring.exp(ring.opaque("lgamma", u + ONE)),
    ),
    "digamma": _polygamma("digamma", 0, "trigamma"),
    "trigamma": _polygamma("trigamma", 1, "tetragamma"),
    "tetragamma": _polygamma("tetragamma", 2, "pentagamma"),
    "pentagamma": _polygamma("pentagamma", 3, None),
    "lgamma_upper": _upper_gamma(0),
    "digamma_upper": _upper_gamma(1),
    "trigamma_upper": _upper_gamma(2),
    "sign": _piecewise(_mpmath("sign"), lambda _: ZERO, lambda ring, u: ring.sign(u)),
    "step": _piecewise(
        lambda mp, u: (1 + mp.sign(u)) / 2,
        lambda _: ZERO,
        lambda ring, u: (ONE + ring.sign(u)) * HALF,
        NOT_NEGATIVE,
    ),
    "abs": _piecewise(
        _mpmath("fabs"), partial(call, "sign"), lambda ring, u: ring.bracket(u) * ring.sign(u)
    ),
    "relu": _piecewise(
        lambda mp, u: max(u, mp.zero),
        partial(call, "step"),
        lambda ring, u: (u + ring.call("abs", u)) * HALF,
        NOT_NEGATIVE,
    ),
    "max": _piecewise(
        lambda _, u, v: max(u, v), None, lambda ring, u, v: (u + v + ring.call("abs", u - v)) * HALF
    ),
    "min": _piecewise(
        lambda _, u, v: min(u, v), None, lambda ring, u, v: (u + v - ring.call("abs", u - v)) * HALF
    ),
    # Data often lie just where a comparison changes, so none is written with a sign.
    ">": _comparison(lambda u, v: u > v, lambda ring, u, v: ring.above_zero(u - v)),
    "<": _comparison(lambda u, v: u < v, lambda ring, u, v: ring.above_zero(v - u)),
    ">=": _comparison(lambda u, v: u >= v, lambda ring, u, v: ONE - ring.call("<", u, v)),
    "<=": _comparison(lambda u, v: u <= v, lambda ring, u, v: ONE - ring.call(">", u, v)),
    "==": _comparison(lambda u, v: u == v, lambda ring, u, v: ONE - ring.call("!=", u, v)),
    "!=": _comparison(
        lambda u, v: u != v, lambda ring, u, v: ring.call("<", u, v) + ring.call(">", u, v)
    ),
    "where": Rule(
        lambda _, test, u, v: u if test else v,
        None,
        lambda _, test, u, v: test * u + (ONE - test) * v,
        costly=False,
    ),
}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
