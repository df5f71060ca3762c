"""Primitives as formulas in simpler ones, for each target that lacks them.

A formula has no branch, so the vectorised loop runs it as it stands. The polynomials are Chebyshev
fits by `mpmath.chebyfit`, and the quotients are least-squares fits of the relative error at
Chebyshev points, made in 50 digits. Coefficients go from the highest power down.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from symreg.kernels.program import Op, add, divide, multiply, negative, number, op

# fmt: off
_ERF = (  # erf(x)/x in x², for |x| ≤ 1
    -7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07, 1.6447424703317362e-06,
    -1.492473690741966e-05, 0.00012055294904839707, -0.0008548325975389692, 0.0052239776071164225,
    -0.02686617064323777, 0.11283791670945006, -0.37612638903183543, 1.1283791670955126,
)
_ERFCX = (  # erfcx(x), for x ≥ 0
    (
        2.112676060995522e-05, 0.00043864416718877576, 0.0045129384621450455, 0.0298254549046191,
        0.13899485104139747, 0.4749295421211012, 1.2024705862454546, 2.22896329014388,
        2.9057177204343394, 2.4251594239894954, 1.0,
    ),
    (
        3.74462082002741e-05, 0.0007774765433109894, 0.008017698260228434, 0.05325298067239997,
        0.25034272345511094, 0.8678340789138437, 2.2505519165888397, 4.3461697297933215,
        6.102555509139635, 5.915456636084477, 3.5535385910850104, 1.0,
    ),
)
_LGAMMA = (  # log Γ(1 + u)/(u(u - 1)), for 0 ≤ u ≤ 7
    (
        1.7152235796741628e-09, 2.6595340062244536e-06, 0.0002404035536032417, 0.006575303564818222,
        0.07650015644147344, 0.43970147398335074, 1.3377938737412707, 2.1793722337158155,
        1.7870705801519573, 0.5772156649015329,
    ),
    (
        5.489723588664945e-07, 7.431694979873621e-05, 0.0028251278766744403, 0.04495807237511485,
        0.35569704007420605, 1.5270170567449104, 3.694474418701434, 5.002367563782596,
        3.520905741567539, 1.0,
    ),
)
_DIGAMMA = (  # x·ψ(x)/(x - its positive root), for 0 ≤ x ≤ 8
    (
        1.2195386305960483e-08, 3.4040289656376586e-06, 0.00022633453221032393,
        0.005886439161777383, 0.07299870767693807, 0.472612487738007, 1.642568908018125,
        2.9742970518321314, 2.4951766808603644, 0.6841666717870696,
    ),
    (
        1.6914561957036223e-09, 6.694225449394907e-07, 5.680973907341659e-05, 0.0018209700950414893,
        0.027470473800323525, 0.2162857655019284, 0.924984118108144, 2.1200521070776643,
        2.3856481074323708, 1.0,
    ),
)
_STIRLING = (  # x·(log Γ(x) - (x - ½)·log x + x - ½·log 2π) in 1/x², for x ≥ 8
    0.000772651446716982, -0.0005943175908562156, 0.0007936457161115373, -0.002777777767912452,
    0.08333333333333025,
)
_DIGAMMA_TAIL = (  # x²·(log x - 1/(2x) - ψ(x)) in 1/x², for x ≥ 8
    -0.01771116041565208, 0.007519088230738725, -0.004166217650696711, 0.003968252342841618,
    -0.008333333331168558, 0.08333333333333287,
)
# fmt: on
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
_DIGAMMA_ROOT = (1.4616321449683622, 9.549995429965697e-17)  # their sum
_STIRLING_FROM = 8
_SERIES_FROM = 12  # from here on, the Bernoulli numbers above give each polygamma to an ulp
_ERFCX_FAR = 1e8  # beyond it, erfcx(x) rounds to 1/(x√π)
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits


@dataclass(frozen=True)
class Term:
    """An operation that takes Python's arithmetic."""

    op: Op

    def __add__(self, other: Operand) -> Term:
        return Term(add(self.op, _op(other)))

    def __sub__(self, other: Operand) -> Term:
        return self + -other

    def __mul__(self, other: Operand) -> Term:
        return Term(multiply(self.op, _op(other)))

    def __truediv__(self, other: Operand) -> Term:
        return Term(divide(self.op, _op(other)))

    def __rsub__(self, other: float) -> Term:
        return Term(add(_op(other), negative(self.op)))

    def __rmul__(self, other: float) -> Term:
        return Term(multiply(_op(other), self.op))

    def __rtruediv__(self, other: float) -> Term:
        return Term(divide(_op(other), self.op))

    def __neg__(self) -> Term:
        return Term(negative(self.op))

    def __abs__(self) -> Term:
        """One operation for x and -x, so that a function of both does most of its work once."""
        return call("abs", -self if self.op.name == "neg" else self)


Operand = Term | float
Formula = Callable[..., Term]


def _op(value: Operand) -> Op:
    return value.op if isinstance(value, Term) else number(value)


def call(name: str, *args: Operand) -> Term:
    return Term(op(name, *map(_op, args)))


exp, log, if_less = (partial(call, name) for name in ("exp", "log", "if_less"))
NAN = call("nan")


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    first, second, *rest = coefficients
    return reduce(lambda value, c: value * x + c, rest, first * x + second)


def _fraction(x: Term) -> Term:
    """x less the nearest integer."""
    return x - (x + ROUNDER - ROUNDER)


def sigmoid(z: Term) -> Term:
    return 1 / (exp(-z) + 1)


def sech2(z: Term) -> Term:
    """1 - tanh(z)^2, which keeps its digits in the tails."""
    sech = 1 / call("cosh", z)
    return sech * sech


def sinc(x: Term) -> Term:
    return if_less(abs(x), math.ulp(1), 1, call("sin", x) / x)


def _erfcx(x: Term) -> Term:
    """exp(x²)·erfc(x), for x ≥ 0."""
    top, bottom = (_polynomial(x, coefficients) for coefficients in _ERFCX)
    return if_less(x, _ERFCX_FAR, top, 1 / math.sqrt(math.pi)) / if_less(x, _ERFCX_FAR, bottom, x)


def erfc(x: Term) -> Term:
    tail = exp(-(abs(x) * abs(x))) * _erfcx(abs(x))
    return if_less(x, 0, 2 - tail, tail)


def erf(x: Term) -> Term:
    outer = call("sign", x) * (1 - call("erfc", abs(x)))
    return if_less(abs(x), 1, x * _polynomial(x * x, _ERF), outer)


def _bell(z: Term) -> Term:
    return exp(-(0.5 * (abs(z) * abs(z))))


def normal_pdf(z: Term) -> Term:
    """The standard normal density."""
    return 1 / math.sqrt(2 * math.pi) * _bell(z)


def normal_cdf(z: Term) -> Term:
    """The standard normal distribution function."""
    return 0.5 * call("erfc", -math.sqrt(0.5) * z)


def normal_cdf_beside_pdf(z: Term) -> Term:
    """It shares its exponential with the density, and all its work with Φ(-z)."""
    tail = 0.5 * _bell(z) * _erfcx(math.sqrt(0.5) * abs(z))
    return if_less(z, 0, tail, 1 - tail)


def _near_or_far(x: Term, top: Term, bottom: Term) -> Term:
    """top/bottom while x is small, and then 1/x. One division serves both."""
    return if_less(x, _STIRLING_FROM, top, 1) / if_less(x, _STIRLING_FROM, bottom, x)


def lgamma_of_positive(x: Term) -> Term:
    u = if_less(x, 1, x, x - 1)  # Γ(x) is Γ(1 + x)/x
    q = _near_or_far(x, *(_polynomial(u, coefficients) for coefficients in _LGAMMA))
    near = u * (u - 1) * q - if_less(x, 1, log(x), 0)
    rest = q * _polynomial(q * q, _STIRLING) + (math.log(2 * math.pi) - 1) / 2
    return if_less(x, _STIRLING_FROM, near, (x - 0.5) * (log(x) - 1) + rest)


def lgamma(x: Term) -> Term:
    """log|Gamma(x)|, with Gamma(x)*Gamma(1 - x) = pi/sin(pi*x) below 0."""
    value = lgamma_of_positive(if_less(x, 0, 1 - x, x))
    return if_less(x, 0, log(math.pi / abs(call("sin", math.pi * _fraction(x)))) - value, value)


def gamma_of_positive(x: Term) -> Term:
    return exp(lgamma_of_positive(x))


def gamma(x: Term) -> Term:
    size = exp(call("lgamma", x))
    signed = if_less(0, abs(_fraction(x)), call("sign", _fraction(0.5 * x)) * size, NAN)
    return if_less(x, 0, signed, size)


def digamma_of_positive(x: Term) -> Term:
    top, bottom = (_polynomial(x, coefficients) for coefficients in _DIGAMMA)
    q = _near_or_far(x, top, bottom * x)
    far = log(x) - q * (q * _polynomial(q * q, _DIGAMMA_TAIL) + 0.5)
    return if_less(x, _STIRLING_FROM, (x - _DIGAMMA_ROOT[0] - _DIGAMMA_ROOT[1]) * q, far)


def _power(x: Term, exponent: int) -> Term:
    return reduce(Term.__mul__, [x] * exponent)


def polygamma_of_positive(n: int, x: Term) -> Term:
    """±n!·Σ 1/(x + k)ⁿ⁺¹: the first terms over one denominator, and Euler-Maclaurin's rest."""
    if n == 0:
        return digamma_of_positive(x)
    top, bottom = Term(number(1)), _power(x, n + 1)
    for k in range(1, _SERIES_FROM):
        power = _power(x + k, n + 1)
        top, bottom = top * power + bottom, bottom * power
    r = 1 / if_less(x, _SERIES_FROM, x + _SERIES_FROM, x)
    weights = [b * math.comb(2 * k + n - 1, n - 1) / n for k, b in enumerate(_BERNOULLI, 1)]
    rest = _power(r, n) * ((_polynomial(r * r, weights[::-1]) * r + 0.5) * r + 1 / n)
    return (-1) ** (n + 1) * math.factorial(n) * (if_less(x, _SERIES_FROM, top / bottom, 0) + rest)


def polygamma(n: int, x: Term) -> Term:
    """ψ(x) = ψ(1 - x) - π·cot(πx) below 0, and so for each derivative."""
    value = polygamma_of_positive(n, if_less(x, 0, 1 - x, x))
    cot = 1 / call("tan", math.pi * _fraction(x))
    csc2 = cot * cot + 1
    of_cot = (cot, -csc2, 2 * cot * csc2, -2 * csc2 * (3 * cot * cot + 1))[n]
    return if_less(x, 0, (-1) ** n * value - math.pi ** (n + 1) * of_cot, value)


POLYGAMMAS = ("digamma", "trigamma", "tetragamma", "pentagamma")
FORMULAS: dict[str, Formula] = {
    **{f.__name__: f for f in (sigmoid, sech2, sinc, erfc, erf, lgamma, gamma)},
    **{name: partial(polygamma, n) for n, name in enumerate(POLYGAMMAS)},
    "Phi": normal_cdf,
    "dnorm": normal_pdf,
}
