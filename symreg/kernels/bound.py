"""A problem's functions of its parameters: on rows in memory, or on a stream of blocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symreg.core.errors import ModelError, OptionError
from symreg.core.problem import Problem
from symreg.kernels import programs
from symreg.kernels.interpreter import Block, Interpreted, evaluate
from symreg.kernels.lowering import Lowering
from symreg.kernels.program import Program

Order = Literal[0, 1, 2, "gauss-newton"]

_WORTH_COMPILING = 20_000  # rows
_MOST_COMPILED_STEPS = 12_000
_FLOAT = np.dtype(float)


def _runner(program: Program, block: Block, n: float, compiled: bool | None) -> Interpreted:
    return Interpreted(program, block, n)


def _program(problem: Problem, order: Order) -> Program:
    if order == "gauss-newton":
        return programs.gauss_newton_program(problem)
    return programs.loss_program(problem, order)


def _unpack(value: float, rest: np.ndarray, size: int) -> tuple[Any, ...]:
    """The value, and the gradient and the symmetric matrix if the outputs go so far."""
    if len(rest) <= size:
        return (value, rest) if len(rest) else (value,)
    matrix, (j, k) = np.empty((size, size)), np.triu_indices(size)
    matrix[j, k] = matrix[k, j] = rest[size:]
    return value, rest[:size], matrix


class Bound:
    """A model bound to its data. `theta` is ordered as `parameters`. Threads may share one."""

    def __init__(self, problem: Problem, block: Block, compiled: bool | None = None) -> None:
        problem.require_numbers()
        self.parameters = problem.parameters
        self.n = len(block[0]) if block else 0
        self._problem, self._compiled = problem, compiled
        self._block = tuple(np.ascontiguousarray(column, float) for column in block)
        self._shape = (len(self.parameters),)
        self._runners: dict[Program, Interpreted] = {}

    def __repr__(self) -> str:
        return f"<{self._problem.model_text} on {self.n:,} rows: {self._problem.parameter_list}>"

    def __getstate__(self) -> dict[str, Any]:
        """Machine code stays behind, and is compiled again where it is needed."""
        state = {k: v for k, v in vars(self).items() if not isinstance(v, Interpreted)}
        return state | {"_runners": {}}

    def value(self, theta: ArrayLike) -> float:
        return self._value(self._checked(theta))[0]

    def grad(self, theta: ArrayLike) -> np.ndarray:
        return self.value_and_grad(theta)[1]

    def value_and_grad(self, theta: ArrayLike) -> tuple[float, np.ndarray]:
        return self._slope(self._checked(theta))

    def hessian(self, theta: ArrayLike) -> np.ndarray:
        return self.derivatives(theta, 2)[2]

    def derivatives(self, theta: ArrayLike, order: Order) -> tuple[Any, ...]:
        """(value, gradient, Hessian) up to an order, or (rᵀr, Jᵀr, JᵀJ), in one pass."""
        runner = self._run(_program(self._problem, order))
        return _unpack(*runner(self._checked(theta)), len(self.parameters))

    def residuals(self, theta: ArrayLike) -> np.ndarray:
        """Response minus prediction, times √weight, and then a row for each penalty."""
        return self._stacked(self._checked(theta), 0)[0]

    def jacobian(self, theta: ArrayLike) -> np.ndarray:
        """The derivative of `residuals`, with a column for each parameter."""
        return self._stacked(self._checked(theta), 1).T

    def predict(self, theta: ArrayLike) -> np.ndarray:
        return self._run(programs.prediction_program(self._problem)).rows(self._checked(theta))[0]

    def _stacked(self, theta: np.ndarray, order: int) -> np.ndarray:
        rows, penalties = programs.residual_programs(self._problem, order)
        table = self._run(rows).rows(theta)
        if not penalties.outputs:
            return table
        more = Interpreted(penalties, (), self.n).finish(theta, np.empty(0))
        return np.hstack([table, more.reshape(-1, len(table)).T])

    @cached_property
    def _value(self) -> Interpreted:
        return self._run(_program(self._problem, 0))

    @cached_property
    def _slope(self) -> Interpreted:
        return self._run(_program(self._problem, 1))

    def _run(self, program: Program) -> Interpreted:
        if program not in self._runners:
            self._runners[program] = _runner(program, self._block, self.n, self._compiled)
        return self._runners[program]

    def _checked(self, theta: Any) -> np.ndarray:
        try:
            array = np.asarray(theta, _FLOAT, "C")
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.shape == self._shape:
            return array
        if array.shape == () and self._shape == (1,) and theta is not None:
            return array.reshape(1)
        raise OptionError(
            f"theta must be a flat list of one number for each of {self._problem.parameter_list}."
        )


def bind_block(problem: Problem, block: Block, *, compiled: bool | None = None) -> Bound:
    """`compiled=None` compiles where there are enough rows for one job to repay it."""
    return Bound(problem, block, compiled)


@dataclass(frozen=True)
class Kernel:
    """The loss on a stream: add up `sums` over the blocks, then `finish`."""

    problem: Problem

    def sums(self, theta: ArrayLike, block: Block, order: Order) -> np.ndarray:
        program = _program(self.problem, order)
        if any(step.name == "count" for step in program.row_steps):
            raise ModelError("on a table this large, the loss must have n outside its sums.")
        block = [np.ascontiguousarray(column, float) for column in block]
        return _runner(program, block, len(block[0]), None).sums(np.array(theta, float))

    def finish(self, theta: ArrayLike, sums: np.ndarray, n: int, order: Order) -> tuple[Any, ...]:
        """What `Bound.derivatives` gives."""
        runner = Interpreted(_program(self.problem, order), (), n)
        outputs = runner.finish(np.array(theta, float), sums)
        return _unpack(float(outputs[0]), outputs[1:], len(self.problem.theta))


def kernel(problem: Problem) -> Kernel:
    problem.require_numbers()
    return Kernel(problem)


def evaluator(
    exprs: Sequence[sp.Expr], problem: Problem
) -> Callable[[Any, Block], list[np.ndarray]]:
    """Per-row expressions as a function of parameters, which may be arrays, and a block."""
    lower = Lowering(problem, problem.model)
    return partial(_evaluate_rows, Program([lower(expr) for expr in exprs]))


def _evaluate_rows(program: Program, theta: Any, block: Block) -> list[np.ndarray]:
    theta = [np.asarray(entry, float) for entry in theta]
    values = evaluate(program.steps, theta, block, len(block[0]) if block else 0)
    shape = np.broadcast_shapes(*{array.shape for array in (*theta, *block[:1])})
    found = [np.asarray(values[output]) for output in program.outputs]
    return [array if array.shape == shape else np.broadcast_to(array, shape) for array in found]
