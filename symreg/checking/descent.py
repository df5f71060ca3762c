"""Descent on `sympy.lambdify` of the derived gradient, which shares nothing with the solvers."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
import sympy as sp
from sympy.printing.numpy import NumPyPrinter

from symreg.core import tree as t
from symreg.core.functions import DigammaUpper, LogGammaUpper, N, RowSum, standard
from symreg.core.problem import Problem
from symreg.core.symbolic import symbol

Gradient = Callable[[np.ndarray], np.ndarray]

_NODES = 32  # of the midpoint rule
_ROUNDED = 5e-16  # of the first gradient: what is left of it is only rounding
_IDLE = 1e-14  # of the parameters: a step that brings no further digit
_STILL = 20  # steps in a row that change the parameters only by rounding
_SHAPE_STEP = 1e-3  # of a shape's own scale: it balances truncation against rounding
_LONG = 24  # terms; a longer sum is written once for all the entries that hold it

_SPECIAL = {
    sp.erf: "erf",
    sp.erfc: "erfc",
    sp.gamma: "gamma",
    sp.loggamma: "gammaln",
    sp.polygamma: "polygamma",
}


def lambdified(
    exprs: Sequence[sp.Expr], names: Sequence[t.Name], n: int
) -> Callable[..., list[np.ndarray]]:
    """A NumPy function of the names, whose last axis runs over the n rows."""
    total = sp.Function("total")
    plain = {symbol(name): sp.Symbol(f"v{k}", real=True) for k, name in enumerate(names)}
    columns = {plain[symbol(name)] for name in names if name.row}
    long: dict[sp.Expr, sp.Symbol] = {}

    def shortened(expr: sp.Expr) -> sp.Expr:
        if expr.is_Add and len(expr.args) > _LONG:
            return long.setdefault(expr, sp.Symbol(f"long{len(long)}", real=True))
        args = tuple(map(shortened, expr.args))
        return expr if args == expr.args else expr.func(*args)

    def spelt(expr: sp.Expr) -> sp.Expr:
        return standard(expr.xreplace(plain)).replace(RowSum, summed)

    def summed(body: sp.Expr) -> sp.Expr:
        """With a column set apart, so that the entries share the rest."""
        factor = next((f for f in body.args if f in columns), None) if body.is_Mul else None
        if factor is None:
            return total(body)
        return total(sp.Mul(*(f for f in body.args if f != factor)), factor)

    plain[N] = sp.S(n)
    exprs = [spelt(shortened(expr)) for expr in exprs]
    sums = [(name, spelt(expr)) for expr, name in long.items()]

    def shared(entries: list[sp.Expr]) -> tuple[list[tuple[sp.Expr, sp.Expr]], list[sp.Expr]]:
        parts, rest = sp.cse(entries, list=False)
        return [*sums, *parts], rest

    own: dict[str, Callable[..., np.ndarray]] = {
        "total": partial(_total, n),
        # 0·log 0 is the derivative of x^b at x = 0, whose limit is 0.
        "log": lambda u: np.log(np.where(u == 0, np.finfo(float).tiny, u)),
        "Heaviside": _heaviside,
        LogGammaUpper.__name__: _log_upper_gamma,
        DigammaUpper.__name__: _upper_digamma,
    }
    if any(expr.has(*_SPECIAL) for expr in (*exprs, *(expr for _, expr in sums))):
        from scipy import special

        own |= {kind.__name__: getattr(special, name) for kind, name in _SPECIAL.items()}
    printer = NumPyPrinter(
        {"fully_qualified_modules": False, "user_functions": {k: k for k in own}}
    )
    return sp.lambdify(
        [plain[symbol(name)] for name in names],
        exprs,
        [own, {"reduce": reduce}, np],
        printer,
        cse=shared,
        docstring_limit=0,
    )


def _total(n: int, terms: np.ndarray, column: np.ndarray | None = None) -> np.ndarray:
    if column is not None:
        if np.shape(terms) == np.shape(column) == (n,):
            return terms[None] @ column
        terms = terms * column
    if np.shape(terms)[-1:] != (n,):
        terms = terms + np.zeros(n)
    return np.add.reduce(terms, axis=-1, dtype=float, keepdims=True)


def _log_upper_gamma(a: np.ndarray, x: np.ndarray) -> np.ndarray:
    from scipy import special

    return np.log(special.gammaincc(a, x)) + special.gammaln(a)


def _upper_digamma(a: np.ndarray, x: np.ndarray) -> np.ndarray:
    """By central differences of the fourth order, since SciPy has no such function."""
    h = _SHAPE_STEP * np.minimum(a, np.sqrt(a))
    near, far = (_log_upper_gamma(a + k * h, x) - _log_upper_gamma(a - k * h, x) for k in (1, 2))
    return (8 * near - far) / (12 * h)


def _heaviside(u: np.ndarray, middle: float = 0.5) -> np.ndarray:
    return np.heaviside(u, middle)


def gradient_on(problem: Problem, block: Sequence[np.ndarray]) -> Gradient:
    """The derived gradient, summed over the rows themselves."""
    names = [*problem.theta, *(column.name for column in problem.columns)]
    function = lambdified(problem.gradient, names, len(block[0]) if block else 1)
    beside = [np.where(column == 0, 1e-100, column) for column in block]

    def gradient(theta: np.ndarray) -> np.ndarray:
        found = np.concatenate(function(*theta, *block), axis=None, dtype=float)
        # At x = 0 a term such as exp(-k/x)/x is only a limit.
        return np.hstack(function(*theta, *beside)) if np.isnan(found).any() else found

    return gradient


def descend(gradient: Gradient, theta: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Steps downhill, each turned by the curvature met so far (BFGS), from the gradient alone.

    Plain steps would need millions of passes on raw data. `units` is each parameter's scale.
    """
    with np.errstate(all="ignore"):
        slope, inverse, idle, still = gradient(theta), np.diag(units**2), 0, 0
        floor = _ROUNDED * np.linalg.norm(slope * units)
        for _ in range(200 + 10 * len(theta)):
            direction = -inverse @ slope
            if not direction @ slope < 0:
                break
            step, ahead = _line_search(gradient, theta, direction, direction @ slope)
            change = ahead - slope
            if (curvature := step @ change) > 0:
                # T·inverse·Tᵀ with T = I - step·changeᵀ/curvature, a side at a time.
                inverse -= np.outer(step / curvature, change @ inverse)
                inverse += np.outer(step - inverse @ change, step / curvature)
            theta, slope = theta + step, ahead
            moved, size = np.linalg.norm(step / units), np.linalg.norm(theta / units)
            idle += moved <= _IDLE * size
            still = still + 1 if moved <= _ROUNDED * size else 0
            if idle > len(theta) + 2 or still > _STILL or np.linalg.norm(slope * units) <= floor:
                break
    return theta


def rise(gradient: Gradient, start: np.ndarray, end: np.ndarray) -> float:
    """L(end) - L(start), as the integral of the gradient. A huge constant in L cannot hide it."""
    shares = (np.arange(_NODES) + 0.5) / _NODES
    with np.errstate(all="ignore"):
        return float(np.mean([gradient(start + s * (end - start)) @ (end - start) for s in shares]))


def by_simplex(
    loss: Callable[[np.ndarray], float], theta: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Nelder and Mead's search around theta. It needs no gradient, and keeps to the domain."""
    from scipy.optimize import minimize

    def defined(point: np.ndarray) -> float:
        return float(np.nan_to_num(loss(point), nan=np.inf, posinf=np.inf))

    inwards = [min(theta + step, theta - step, key=defined) for step in np.diag(steps)]
    options = {"initial_simplex": [theta, *inwards], "xatol": 0, "fatol": 0}
    with np.errstate(all="ignore"):
        return np.asarray(minimize(defined, theta, method="Nelder-Mead", options=options).x)


def _line_search(
    gradient: Gradient, theta: np.ndarray, direction: np.ndarray, first: float
) -> tuple[np.ndarray, np.ndarray]:
    """A step after which the slope along `direction` has flattened, and the gradient there."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        ahead = gradient(theta + length * direction)
        slope = ahead @ direction
        narrow = high - low < 0.3 * high  # around a kink the slope never flattens
        if abs(slope) <= 0.5 * -first or (narrow and slope > 0):
            return length * direction, ahead
        low, high = (length, high) if slope < 0 else (low, length)
        length = 4 * length if high == np.inf else (low + high) / 2
    return 0 * direction, gradient(theta)
