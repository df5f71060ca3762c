"""Give each value of a yes-or-no column its own program, as in y·log p + (1 - y)·log(1 - p).

The rows are sorted by that column, so nearly every vector of them needs just one of the two.
"""

import operator
from collections.abc import Callable, Container, Sequence
from typing import TypeVar

import numpy as np

from symreg.kernels.arrays.steps import Step
from symreg.kernels.compiled.tuning import ARITHMETIC, is_nonnegative
from symreg.kernels.program import ONE, ZERO, Op, add, in_order, multiply, negative, number, op
from symreg.kernels.programs import as_typed

Operation = TypeVar("Operation", Op, Step)

_MOST_LEFT = 0.8  # of the functions on a row; if more are left, sorting the rows is not repaid
_FOLDED: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
}
_DEFINED_EVERYWHERE = (
    *ARITHMETIC,
    *("number", "parameter", "count", "div", "times", "if_less", "exp", "expm1", "sigmoid"),
    *("tanh", "sech2", "atan", "Phi", "dnorm", "erf", "erfc"),
)


def switches(steps: Sequence[Operation]) -> list[Operation]:
    """The columns that may switch a term off."""
    weights = (step.args[0] for step in steps if step.name == "times")
    return [step for step in in_order(weights) if step.by_row and not step.args]


def is_label(column: np.ndarray) -> bool:
    ones = np.count_nonzero(column == 1) if column.ndim == 1 else 0
    return bool(0 < ones == np.count_nonzero(column) < len(column))


def sorted_rows(label: np.ndarray) -> np.ndarray:
    return np.argsort(label > 0, kind="stable")


def by_label(terms: Sequence[Op], label: Op, finite: Container[Op] = ()) -> list[Op] | None:
    """Each term as "cases" of the label, its value at 1 and at 0; or None if that saves little."""
    yes, no = (_given(terms, label, value, finite) for value in (ONE, ZERO))
    if _functions(yes) + _functions(no) >= 2 * _MOST_LEFT * _functions(terms):
        return None
    return [
        op("cases", label, a, b) if term.moving and term.by_row else term
        for term, a, b in zip(terms, yes, no, strict=True)
    ]


def _functions(terms: Sequence[Op]) -> int:
    steps = (step for step in in_order(terms) if step.by_row and step.moving)
    return sum(step.name not in (*ARITHMETIC, "times", "if_less", "read") for step in steps)


def _given(terms: Sequence[Op], label: Op, value: Op, finite: Container[Op]) -> list[Op]:
    new = {label: value}
    for step in in_order(terms, finite.__contains__):
        if step not in new:
            new[step] = step if step in finite else _folded(step, new, finite)
    return [new[term] for term in terms]


def _folded(step: Op, new: dict[Op, Op], finite: Container[Op]) -> Op:
    args = [new[arg] for arg in step.args]
    if tuple(args) == step.args:
        return step
    if step.name in _FOLDED and all(arg.name == "number" for arg in args):
        return number(_FOLDED[step.name](*(arg.value for arg in args)))
    match step.name, args:
        case "times", [Op("number", value=0), factor] if _is_defined(factor, finite):
            return ZERO
        case "times" | "mul", [Op("number", value=1 | -1) as sign, factor]:
            return multiply(sign, factor)
        case "add", [a, b]:
            return add(a, b)
        case "sub", [a, b]:
            return add(a, negative(b))
    return op(step.name, *args, value=step.value)


def _is_defined(factor: Op, finite: Container[Op]) -> bool:
    """0·log u is no number where u < 0, so such a term must stay."""
    return all(
        step in finite
        or step.name in _DEFINED_EVERYWHERE
        or (step.name in ("log", "log1p", "sqrt") and is_nonnegative(step.args[0]))
        for step in as_typed(factor)
    )
