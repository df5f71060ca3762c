"""Any expressions in a problem's symbols, as functions that give their values on each row."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symreg.core.analysis import slopes
from symreg.core.functions import Sinc
from symreg.core.problem import Problem
from symreg.kernels.interpreter import Block, Evaluation
from symreg.kernels.lowering import lowering
from symreg.kernels.program import ONE, Op, add, divide, in_order, multiply, number, op
from symreg.kernels.programs import upper
from symreg.kernels.rewriting.forms import derivative
from symreg.kernels.rewriting.removable import regularised


def evaluator(
    exprs: Sequence[sp.Expr], problem: Problem, origin: sp.Expr | None = None
) -> Callable[[Any, Block], list[np.ndarray]]:
    """Per-row expressions as a function of parameters, which may be arrays, and a block.

    They are defined wherever `origin` is, which is the model unless it is given.
    """
    return partial(_evaluate_rows, evaluation(exprs, problem, origin))


def rough_evaluator(
    exprs: Sequence[sp.Expr], problem: Problem
) -> Callable[[Any, Block], list[np.ndarray]]:
    """An `evaluator` for a search. Its cosines are right to 15 decimals, and not to 15 digits.

    NumPy vectorises tan, but not sin or cos. With t = tan(x/2) and s = 2/(1 + t²), they are ts and
    s - 1.
    """
    new: dict[Op, Op] = {}
    for step in in_order(outputs := _lowered(exprs, problem, None)):
        args = [new[arg] for arg in step.args]
        if step.name in ("sin", "cos") and step.by_row and step.moving:
            t = op("tan", multiply(number(0.5), args[0]))
            s = divide(number(2), add(ONE, multiply(t, t)))
            new[step] = multiply(t, s) if step.name == "sin" else op("sub", s, ONE)
        else:
            new[step] = op(step.name, *args, value=step.value)
    return partial(_evaluate_rows, Evaluation([new[output] for output in outputs]))


def evaluation(
    exprs: Sequence[sp.Expr], problem: Problem, origin: sp.Expr | None = None
) -> Evaluation:
    """`evaluator` for an inner loop: it converts nothing, and a constant stays a single number."""
    return Evaluation(_lowered(exprs, problem, origin))


def _lowered(exprs: Sequence[sp.Expr], problem: Problem, origin: sp.Expr | None) -> list[Op]:
    if all(sp.S(expr).is_Atom for expr in exprs):  # a long model is slow to study for its edges
        origin = sp.S.Zero
    lower = lowering(problem, regularised(problem.model if origin is None else origin))
    return [lower(_regular(expr, problem)) for expr in exprs]


def derivative_evaluator(
    row: sp.Expr, problem: Problem, order: int
) -> Callable[[Any, Block], list[np.ndarray]]:
    """As `evaluator`: an expression, its gradient and its Hessian's triangle, up to an order."""
    lower = lowering(problem, row := regularised(row))
    first = [derivative(row, wrt) for wrt in problem.symbols if order]
    pairs = upper(len(first)) if order > 1 else ()
    second = [derivative(first[j], problem.symbols[k]) for j, k in pairs]
    return partial(_evaluate_rows, Evaluation(list(map(lower, (row, *first, *second)))))


def _regular(expr: sp.Expr, problem: Problem) -> sp.Expr:
    """A slope of the model has deeper poles than the model, so it is taken afresh."""
    expr, model = sp.sympify(expr, strict=True), regularised(problem.model)
    if model != problem.model and expr in (known := slopes(problem.model, problem.symbols)):
        return derivative(model, problem.symbols[known.index(expr)])
    singular = expr.has(Sinc) or regularised(problem.loss) != problem.loss
    return regularised(expr) if singular else expr


@np.errstate(all="ignore")
def _evaluate_rows(evaluate: Evaluation, theta: Any, block: Block) -> list[np.ndarray]:
    theta = [np.asarray(entry, float)[()] for entry in theta]
    shapes = {array.shape for array in (*theta, *block[:1])} - {()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    found = map(np.asarray, evaluate(theta, block, len(block[0]) if block else 0))
    return [array if array.shape == shape else np.broadcast_to(array, shape) for array in found]
