"""The SymPy types that are ours: row values, the sum over rows, and real-valued functions.

SymPy's own `Sum` over `Indexed` breaks under `solve`, `cse` and `lambdify`, and its `Abs`
differentiates into real and imaginary parts.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import mpmath
import sympy as sp


class RowSymbol(sp.Symbol):
    """A quantity with one value on each row."""

    __slots__ = ()


class CountSymbol(sp.Symbol):
    """The number of rows, distinct from any `n` of the user's."""

    __slots__ = ()


N = CountSymbol("n", integer=True, positive=True)


class RealFunction(sp.Function):
    def _eval_is_real(self) -> bool:
        return True


class RowSum(RealFunction):
    """The sum of its argument over all rows."""

    @classmethod
    def eval(cls, body: sp.Expr) -> sp.Expr | None:
        return body if body == 0 else None

    def _eval_derivative(self, wrt: sp.Symbol) -> sp.Expr:
        factor, rest = self.args[0].diff(wrt).as_coeff_Mul()
        return factor * RowSum(rest)


@lru_cache(maxsize=1 << 14)
def varies(expr: sp.Expr) -> bool:
    """Whether an expression changes from row to row."""
    if isinstance(expr, RowSum):
        return False
    return isinstance(expr, RowSymbol) or any(map(varies, expr.args))


class Sigmoid(RealFunction):
    """1/(1 + exp(-z))"""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * (1 - self)

    @staticmethod
    def standard(z: sp.Expr) -> sp.Expr:
        return 1 / (1 + sp.exp(-z))


class Softplus(RealFunction):
    """log(1 + exp(z))"""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sigmoid(self.args[0])

    @staticmethod
    def standard(z: sp.Expr) -> sp.Expr:
        return sp.log(1 + sp.exp(z))


class Log1p(RealFunction):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])

    @staticmethod
    def standard(z: sp.Expr) -> sp.Expr:
        return sp.log(1 + z)


class Expm1(RealFunction):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0])

    @staticmethod
    def standard(z: sp.Expr) -> sp.Expr:
        return sp.exp(z) - 1


class Sinc(RealFunction):
    standard = sp.sinc

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return (sp.cos(self.args[0]) - self) / self.args[0]


class Erfc(RealFunction):
    """SymPy's own turns erfc(-z) into 2 - erfc(z), which loses the tail."""

    standard = sp.erfc

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -2 / sp.sqrt(sp.pi) * sp.exp(-(self.args[0] ** 2))


class NormalCdf(RealFunction):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return NormalPdf(self.args[0])

    @staticmethod
    def standard(z: sp.Expr) -> sp.Expr:
        return sp.erfc(-z / sp.sqrt(2), evaluate=False) / 2


class NormalPdf(RealFunction):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self.args[0] * self

    @staticmethod
    def standard(z: sp.Expr) -> sp.Expr:
        return sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)


class Gamma(RealFunction):
    """SymPy's own works out the factorial of any whole number, however large."""

    standard = partial(sp.gamma, evaluate=False)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * Digamma(self.args[0])


class LogGamma(RealFunction):
    """log |Γ(z)|"""

    standard = partial(sp.loggamma, evaluate=False)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Digamma(self.args[0])


class Polygamma(RealFunction):
    """A derivative of log Γ: the first if `order` is 0."""

    order: int

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return (Trigamma, Tetragamma, Pentagamma)[self.order](self.args[0])

    @classmethod
    def standard(cls, z: sp.Expr) -> sp.Expr:
        return sp.polygamma(cls.order, z, evaluate=False)


class Digamma(Polygamma):
    order = 0


class Trigamma(Polygamma):
    order = 1


class Tetragamma(Polygamma):
    order = 2


class Pentagamma(Polygamma):
    order = 3


class UpperGamma(RealFunction):
    """A derivative by a of log Γ(a, x), the upper incomplete gamma function: itself at order 0."""

    order: int

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        a, x = self.args
        if argindex == 1:
            return (DigammaUpper, TrigammaUpper)[self.order](a, x)
        hazard = sp.exp((a - 1) * sp.log(x) - x - LogGammaUpper(a, x))
        return (-hazard, hazard * (self - sp.log(x)))[self.order]

    def _eval_mpmath(self) -> tuple[Callable[..., Any], tuple[sp.Expr, ...]]:
        """For `evalf`, since SymPy has no function of its own for the derivatives."""

        def value(a: Any, x: Any) -> Any:
            return mpmath.diff(lambda b: mpmath.log(mpmath.gammainc(b, x)), a, self.order)

        return value, self.args


class LogGammaUpper(UpperGamma):
    order = 0


class DigammaUpper(UpperGamma):
    order = 1


class TrigammaUpper(UpperGamma):
    order = 2


class Kinked(RealFunction):
    """A piecewise function. At a kink, its derivative is the mean of the two one-sided ones."""

    standard: Any

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return cls.standard(*args) if all(a.is_Rational for a in args) else None


class Absolute(Kinked):
    standard = sp.Abs

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Signum(self.args[0])

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        """|z|² = z²"""
        return self.args[0] ** exponent if exponent.is_even else None


class Signum(Kinked):
    standard = sp.sign

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class UnitStep(Kinked):
    """(1 + sign(z))/2: 1 above zero, 0 below, and 1/2 at zero."""

    standard = sp.Heaviside

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Larger(Kinked):
    standard = sp.Max

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return UnitStep(self.args[argindex - 1] - self.args[2 - argindex])


class Smaller(Kinked):
    standard = sp.Min

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return UnitStep(self.args[2 - argindex] - self.args[argindex - 1])


class Comparison(Kinked):
    """1 where a relation holds, and 0 where it does not."""

    relation: type[sp.Rel]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero

    @classmethod
    def standard(cls, left: sp.Expr, right: sp.Expr) -> sp.Expr:
        return sp.Piecewise((1, cls.relation(left, right)), (0, True))


class Less(Comparison):
    relation = sp.Lt


class AtMost(Comparison):
    relation = sp.Le


class Greater(Comparison):
    relation = sp.Gt


class AtLeast(Comparison):
    relation = sp.Ge


class Equal(Comparison):
    relation = sp.Eq


class Unequal(Comparison):
    relation = sp.Ne


class Where(Kinked):
    """The second argument where the first is 1, and the third where it is 0.

    Its derivative chooses too, since 0 times an undefined branch would be undefined.
    """

    @classmethod
    def eval(cls, test: sp.Expr, chosen: sp.Expr, otherwise: sp.Expr) -> sp.Expr | None:
        if test == 1 or chosen == otherwise:
            return chosen
        return otherwise if test == 0 else None

    def _eval_derivative(self, wrt: sp.Symbol) -> sp.Expr:
        test, chosen, otherwise = self.args
        return Where(test, chosen.diff(wrt), otherwise.diff(wrt))

    @staticmethod
    def standard(test: sp.Expr, chosen: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
        holds = test.args[0].cond if isinstance(test, sp.Piecewise) else sp.Ne(test, 0)
        return sp.Piecewise((chosen, holds), (otherwise, True))


def real(expr: sp.Expr) -> sp.Expr:
    """With our absolute value for SymPy's, which it makes of sqrt(x^2) and exp(log(x^2)/2)."""
    return expr.replace(sp.Abs, Absolute) if _has_abs(expr) else expr


@lru_cache(maxsize=4096)
def _has_abs(expr: sp.Basic) -> bool:
    """Remembered, since every entry of a wide gradient holds the same long sum."""
    return isinstance(expr, sp.Abs) or any(map(_has_abs, expr.args))


def standard(expr: sp.Expr) -> sp.Expr:
    """The same expression in SymPy's own functions, which `lambdify` and `evalf` know."""
    return expr.replace(lambda e: hasattr(e, "standard"), lambda e: e.standard(*e.args))
