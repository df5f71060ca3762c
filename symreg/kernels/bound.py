"""A problem's functions of its parameters: on rows in memory, or on a stream of blocks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from symreg.core.errors import DataError, ModelError, OptionError, quote
from symreg.core.problem import Problem
from symreg.core.sums import constant_factor
from symreg.core.tree import unique
from symreg.kernels.arrays.wide import with_vectors
from symreg.kernels.interpreter import Block, Interpreted
from symreg.kernels.program import Op, Program
from symreg.kernels.programs import Order, Part, penalty_program, program_of

_WORTH_COMPILING = 20_000  # rows, for a job that is done once
# Beyond these, compiling takes seconds, and a large Hessian is best left to a product of matrices.
_MOST_COMPILED_STEPS, _MOST_COMPILED_SUMS = 12_000, 512
_FLOAT = np.dtype(float)


def is_compiled(asked: bool | None, n: int) -> bool:
    return n >= _WORTH_COMPILING if asked is None else asked


def runner_of(
    program: Program, block: Block, compiled: bool | None, kept: dict[Op, np.ndarray]
) -> Interpreted:
    """The choice rests on sizes alone, so a result never depends on what ran before it."""
    n = len(block[0]) if block else 0
    loops = n > 0 and (program.sums or program.is_table)
    small = len(program.steps) <= _MOST_COMPILED_STEPS and len(program.sums) <= _MOST_COMPILED_SUMS
    if is_compiled(compiled, n) and loops and small:
        from symreg.kernels.compiled.native import Compiled

        return Compiled(program, block, n, kept, is_reused=bool(compiled))
    return Interpreted(program, block, n)


def _floats(block: Block) -> Block:
    """Columns that machine code can read without leaving them."""
    columns = tuple(np.ascontiguousarray(column, float) for column in block)
    if any(column.shape != (len(columns[0]),) for column in columns):
        raise DataError("the columns must be flat and of one length.")
    return columns


def real_array(value: Any) -> np.ndarray | None:
    """A value as float64 in C order, if it is real numbers."""
    try:
        array = np.asarray(value, order="C")
        if array.dtype is _FLOAT:
            return array
        if array.dtype.kind == "O":  # NumPy would read None as NaN
            return np.array([*map(float, array.flat)]).reshape(array.shape)
        return array.astype(float) if array.dtype.kind in "biuf" else None
    except (TypeError, ValueError, OverflowError):
        return None


@cache
def _symmetric(size: int) -> np.ndarray:
    """For each entry of a symmetric matrix, its place in the upper triangle."""
    places, (j, k) = np.empty((size, size), int), np.triu_indices(size)
    places[j, k] = places[k, j] = range(len(j))
    return places


def _unpack(value: float, rest: np.ndarray, size: int) -> tuple[Any, ...]:
    """The value, and the gradient and the Hessian if the outputs go so far."""
    if len(rest) <= size:
        return (value, rest) if len(rest) else (value,)
    return value, rest[:size], rest[size:][_symmetric(size)]


class Bound:
    """A model bound to its data. `theta` is ordered as `parameters`. Threads may share one."""

    # Tables are read in a layer above, which gives these.
    read_inputs: Callable[[Any], Block] | None = None
    order: tuple[str, ...] = ()  # of the columns in --inputs

    def __init__(self, problem: Problem, block: Block, compiled: bool | None = None) -> None:
        problem.require_numbers()
        self._problem, self._block, self._compiled = problem, _floats(block), compiled
        self._shape = (len(problem.theta),)
        self._runners: dict[Part, Interpreted] = {}
        self._kept: dict[Op, np.ndarray] = {}
        self.parameters = problem.parameters
        self.n = len(block[0]) if block else 0

    def __repr__(self) -> str:
        return f"<{self._problem.model_text} on {self.n:,} rows: {self._problem.parameter_list}>"

    def __getstate__(self) -> dict[str, Any]:
        """Machine code stays behind, and is compiled again where it is needed."""
        kept = {key: value for key, value in vars(self).items() if key != "_in_vectors"}
        return kept | {"_runners": {}, "_kept": {}}

    def value(self, theta: ArrayLike) -> float:
        if self._in_vectors:
            return self._in_vectors.value(self._checked(theta))
        return self._runner(0).run(self._checked(theta))[0]

    def grad(self, theta: ArrayLike) -> np.ndarray:
        return self.value_and_grad(theta)[1]

    def value_and_grad(self, theta: ArrayLike) -> tuple[float, np.ndarray]:
        if runner := self._runners.get(1):  # on a small table, each further call would show
            return runner.run(self._checked(theta))
        if self._in_vectors:
            return self._in_vectors.value_and_grad(self._checked(theta))
        return self._runner(1).run(self._checked(theta))

    def hessian(self, theta: ArrayLike) -> np.ndarray:
        return self.derivatives(theta, 2)[2]

    def derivatives(self, theta: ArrayLike, order: Order) -> tuple[Any, ...]:
        """The value, the gradient and the Hessian up to an order, from one pass over the rows."""
        if self._in_vectors:
            return self._in_vectors.derivatives(self._checked(theta), order)
        return _unpack(*self._runner(order).run(self._checked(theta)), len(self.parameters))

    def residuals(self, theta: ArrayLike) -> np.ndarray:
        """Response minus prediction, times √weight, and then a row for each penalty."""
        if self._in_vectors and self._has_plain_weights:
            return self._in_vectors.residuals(self._checked(theta))
        return self._with_penalties("residuals", self._checked(theta))[0]

    def jacobian(self, theta: ArrayLike) -> np.ndarray:
        """The derivative of `residuals`, with a column for each parameter."""
        if self._in_vectors and self._has_plain_weights:
            return self._in_vectors.jacobian(self._checked(theta))
        return self._with_penalties("jacobian", self._checked(theta)).T

    def predict(self, theta: Any, data: Any = None, /, **inputs: Any) -> np.ndarray:
        """The model's value on the bound rows, on a table's, or at values such as `x=8.5`."""
        return self._at(data, inputs)._predictions(theta)

    def slopes(self, theta: Any, data: Any = None, /, **inputs: Any) -> np.ndarray:
        """The derivative of `predict`, with a last axis for the parameters."""
        return self._at(data, inputs)._slopes(theta)

    def model(self, xdata: Any, *theta: float) -> np.ndarray:
        """`predict`, as `curve_fit` takes `f`. Several `inputs` are the rows of `xdata`."""
        return self._at_xdata(xdata)._predictions(theta).ravel()

    def model_jacobian(self, xdata: Any, *theta: float) -> np.ndarray:
        """`slopes`, as `curve_fit` takes `jac`."""
        return self._at_xdata(xdata)._slopes(theta).reshape(-1, len(theta))

    @property
    def inputs(self) -> tuple[str, ...]:
        sources = self._problem.inputs
        return unique((*(source for source in self.order if source in sources), *sources))

    @cached_property
    def _in_vectors(self) -> Bound | None:
        """A long linear predictor goes by loops, whose code does not grow with its terms."""
        if not with_vectors(self._problem):
            return None
        from symreg.kernels.arrays.bound import vector_bound

        return vector_bound(self._problem, self._block, self._compiled)

    @property
    def _has_plain_weights(self) -> bool:
        """Loops take a constant factor out of the rows' weights, which would rescale residuals."""
        squares = self._problem.squares
        return bool(squares and constant_factor(squares.rows.weight)[0] == 1)

    def _predictions(self, theta: Any) -> np.ndarray:
        if self._in_vectors:
            return self._in_vectors._predictions(self._checked(theta))
        return self._runner("predict").rows(self._checked(theta))[0]

    def _slopes(self, theta: Any) -> np.ndarray:
        if self._in_vectors:
            return self._in_vectors._slopes(self._checked(theta))
        return self._runner("slopes").rows(self._checked(theta)).T

    def _at(self, data: Any, inputs: dict[str, Any]) -> Bound:
        if (data is None and not inputs) or self._problem.prediction is None:
            return self
        if data is not None and inputs:
            raise OptionError("predict takes a table or named values, and was given both.")
        assert self.read_inputs, "only `symreg.bind` reads tables"
        return bind_block(self._problem, self.read_inputs(inputs or data))

    def _at_xdata(self, xdata: Any) -> Bound:
        columns, inputs = self._problem.input_columns, self.inputs
        if not isinstance(xdata, np.ndarray | list | tuple) or not inputs:
            return self._at(xdata if inputs else {"": np.zeros(len(xdata))}, {})
        if inputs[1:] and len(xdata) != len(inputs):
            raise DataError(f"xdata needs a row for each of {', '.join(map(quote, inputs))}.")
        named = dict(zip(inputs, xdata if inputs[1:] else [xdata], strict=True))
        plain = (real_array(named[c.source]) for c in columns if not c.level and not c.name.shape)
        block = [values for values in plain if values is not None and values.ndim == 1]
        # A solver calls this at every step, so plain numbers are spared the reading of a table.
        is_plain = len(block) == len(columns)
        return bind_block(self._problem, block) if is_plain else self._at(named, {})

    def _with_penalties(
        self, part: Literal["residuals", "jacobian"], theta: np.ndarray
    ) -> np.ndarray:
        table = self._runner(part).rows(theta)
        if not (self._problem.squares and self._problem.squares.penalties):
            return table
        penalties = Interpreted(penalty_program(self._problem, part), self._block, self.n)
        more = penalties.outputs(theta, penalties.sums(theta))  # a weight may hold a sum of data
        return np.hstack([table, more.reshape(-1, len(table)).T])

    def _runner(self, part: Part) -> Interpreted:
        if part not in self._runners:
            program = program_of(self._problem, part)
            self._runners[part] = runner_of(program, self._block, self._compiled, self._kept)
        return self._runners[part]

    def _checked(self, theta: Any) -> np.ndarray:
        if (array := real_array(theta)) is not None:
            if array.shape == self._shape:
                return array
            if array.shape == () and self._shape == (1,):
                return array.reshape(1)
        raise OptionError(
            f"theta must be a list of one real number for each of {self._problem.parameter_list}."
        )


def bind_block(problem: Problem, block: Block, *, compiled: bool | None = None) -> Bound:
    """`compiled=None` compiles where there are enough rows for one job to repay it."""
    if problem.has_arrays:
        from symreg.kernels.arrays.bound import ArrayBound, WideBound

        return (WideBound if with_vectors(problem) else ArrayBound)(problem, block, compiled)
    return Bound(problem, block, compiled)


@dataclass(frozen=True)
class Kernel:
    """The loss on a stream: add up `sums` over the blocks, then `finish`."""

    problem: Problem

    def sums(self, theta: ArrayLike, block: Block, order: Order) -> np.ndarray:
        program = program_of(self.problem, order)
        if any(step.name == "count" for step in program.row_steps):
            raise ModelError("on a table this large, the loss must have n outside its sums.")
        point = np.array(theta, float).reshape(len(self.problem.theta))
        return runner_of(program, _floats(block), None, {}).sums(point)

    def finish(self, theta: ArrayLike, sums: np.ndarray, n: int, order: Order) -> tuple[Any, ...]:
        """What `Bound.derivatives` gives."""
        runner = Interpreted(program_of(self.problem, order), (), n)
        return _unpack(*runner.finish(np.array(theta, float), sums), len(self.problem.theta))

    def gradient_from(self, theta: ArrayLike, batch: Block, n: int) -> np.ndarray:
        """The gradient on n rows, as a batch of them estimates it."""
        return self.finish(theta, self.sums(theta, batch, 1) * (n / len(batch[0])), n, 1)[1]


def kernel(problem: Problem) -> Kernel:
    problem.require_numbers()
    if problem.has_arrays or with_vectors(problem):
        from symreg.kernels.arrays.bound import ArrayKernel

        return ArrayKernel(problem)
    return Kernel(problem)
