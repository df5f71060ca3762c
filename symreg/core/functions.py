"""The SymPy types that are ours: row values, the sum over rows, and real-valued functions.

SymPy's own `Sum` over `Indexed` breaks under `solve`, `cse` and `lambdify`, and its `Abs`
differentiates into real and imaginary parts.
"""

from functools import lru_cache
from typing import Any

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


def real(expr: sp.Expr) -> sp.Expr:
    """With our absolute value for SymPy's, which it makes of sqrt(x^2) and exp(log(x^2)/2)."""
    return expr.replace(sp.Abs, Absolute) if expr.has(sp.Abs) else expr


def standard(expr: sp.Expr) -> sp.Expr:
    """The same expression in SymPy's own functions, which `lambdify` and `evalf` know."""
    return expr.replace(lambda e: hasattr(e, "standard"), lambda e: e.standard(*e.args))
