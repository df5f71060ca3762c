"""Numbers as a summary and its JSON show them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def figure(value: float, digits: int = 6) -> str:
    """To so many significant digits, and never with fewer than its whole part has."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if 10**digits <= abs(value) < 1e15:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def jsonable(value: Any) -> Any:
    """Plain Python values, with None for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
