"""The largest model that is accepted, checked before SymPy works on it."""

import math
from collections.abc import Callable, Sized

import sympy as sp

from symreg.core import tree as t
from symreg.core.arrays.algebra import holds_array
from symreg.core.errors import DataError, ModelError, quote
from symreg.core.function_table import FUNCTION_NAMES
from symreg.core.symbolic import to_sympy

MAX_LENGTH = 20_000
MAX_DEPTH = 40
MAX_DEFINITIONS = 100
MAX_NODES = 20_000  # once each definition is put in the place of its name
MAX_PARAMETERS = 500
MAX_ENTRIES = 10_000_000  # in all the parameters, where they are arrays
MAX_ENTRIES_WITH_ERRORS = 2500  # whose covariance matrix is worked out
MAX_LEVELS = 200  # that are written out in indicators
MAX_GROUPS = 10_000  # the levels of Vm[state] in a fit, and of --by
MAX_WRITTEN_OUT = 40  # estimates of Vm[state] beyond which a fit does without indicators
MAX_EXPONENT = 1000
MAX_SHIFT = 10_000  # the 2020 of 2^(year - 2020)
MAX_FACTORS = 50
MAX_TERMS = 100_000
MAX_DIGITS = 300  # every number lies between 10^-300 and 10^300

_TOO_HIGH = f"an exponent, or a power of a power, is over {MAX_EXPONENT}."
_FLOAT: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in FUNCTION_NAMES if hasattr(math, name)},
    **{"ln": math.log, "abs": abs, "min": min, "max": max, "sign": lambda z: (z > 0) - (z < 0)},
}


_AN_IDENTIFIER = "If it only identifies the rows, leave it out of the model."


def check_levels(
    column: str, levels: Sized, advice: str = _AN_IDENTIFIER, most: int = MAX_LEVELS
) -> None:
    if len(levels) > most:
        raise DataError(
            f"the column {quote(column)} has more than {most:,} different values, too many for a "
            f"category. {advice}"
        )


def check_size(tree: t.Node) -> None:
    """Refuse an expression that is too deep, or too large once multiplied out."""
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in t.children(parent)]
    if level:
        raise ModelError(f"the expression is nested more than {MAX_DEPTH} deep.")
    _size(tree)


def check_powers(tree: t.Node) -> None:
    """Refuse a huge power that appears only as SymPy simplifies: 9^(9^9*x/x), exp(9^9*log(9))."""
    for part in reversed(list(t.walk(tree))):  # inner ones first, so each is safe to convert
        match part:
            case t.Pow() | t.Call("exp") if holds_array(part):
                continue
            case t.Pow(base, exponent):
                shift, rest = to_sympy(exponent).as_coeff_Add()
                if rest != 0 and not to_sympy(base).is_number:
                    continue
                if rest != 0 and abs(shift) > MAX_SHIFT:
                    raise ModelError(f"an exponent is shifted by more than {MAX_SHIFT:,}.")
                large = rest == 0 and abs(shift) > MAX_EXPONENT
            case t.Call("exp", (exponent,)):
                terms = (term.as_coeff_Mul() for term in sp.Add.make_args(to_sympy(exponent)))
                large = any(abs(k) > MAX_EXPONENT and f.func is sp.log for k, f in terms)
            case _:
                continue
        if large:
            raise ModelError(_TOO_HIGH)


def _size(tree: t.Node) -> tuple[float | None, float, float]:
    """Its value if it is a number, its highest power, and how many terms it expands to."""
    parts = [_size(child) for child in t.children(tree)]
    values = [value for value, _, _ in parts if value is not None]
    degree = max((d for _, d, _ in parts), default=1.0)
    counts = [count for _, _, count in parts]
    terms = sum(counts) if isinstance(tree, t.Add) else 1.0
    if isinstance(tree, t.Mul | t.Neg | t.Div):
        terms = math.prod(counts)
    if isinstance(tree, t.Pow) and (power := parts[1][0]) is not None:
        degree *= max(abs(power), 1)
        if degree > MAX_EXPONENT:
            raise ModelError(_TOO_HIGH)
        terms = math.comb(int(abs(power) + counts[0] - 1), int(abs(power)))
    if len(t.factors_of(tree)) > MAX_FACTORS:
        raise ModelError(f"a product has more than {MAX_FACTORS} factors.")
    if terms > MAX_TERMS:
        raise ModelError(f"the expression multiplies out to more than {MAX_TERMS:,} terms.")
    return _value(tree, values) if len(values) == len(parts) else None, degree, terms


def _value(tree: t.Node, args: list[float]) -> float | None:
    try:
        match tree:
            case t.Num(number):
                value = float(number)
            case t.Neg():
                value = -args[0]
            case t.Add():
                value = math.fsum(args)
            case t.Mul():
                value = math.prod(args)
            case t.Div():
                value = args[0] / args[1]
            case t.Pow():
                value = math.pow(*args)
            case t.Constant():
                value = math.pi
            case t.Call(function) if function in _FLOAT:
                value = _FLOAT[function](*args)
            case _:
                return None
    except OverflowError:
        value = math.inf
    except (ZeroDivisionError, ValueError):
        raise ModelError("a constant is undefined, as 1/0 and log(-1) are.") from None
    if value and abs(math.log10(abs(value))) > MAX_DIGITS:
        raise ModelError(f"a number lies outside 1e-{MAX_DIGITS} to 1e{MAX_DIGITS}.")
    return value
