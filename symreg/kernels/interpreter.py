"""Run a program with NumPy. It needs no compiling, and knows every special case."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from importlib import import_module
from operator import or_
from typing import Any

import numpy as np

from symreg.core.tree import unique
from symreg.kernels.branches import Branch, branches, scheduled
from symreg.kernels.primitives import formula, is_written_out, needs_scipy, spelt
from symreg.kernels.program import ONE, Op, Program, in_order

Block = Sequence[np.ndarray]
Value = np.ndarray | np.float64  # on each row, or the same on all

_MOST_ROWS = 8192  # so that the intermediate arrays stay in cache
_MOST_CELLS = 1 << 22
_FEWEST_PICKED = 500  # rows, below which it is quicker to compute a branch on all of them
_ARITHMETIC: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
}


def _times(a: Value, b: Value) -> Value:
    infinite = np.isinf(b)
    return np.where(infinite & (a == 0), 0.0, a * b) if infinite.any() else a * b


@cache
def function_of(name: str, arity: int) -> Callable[..., Value]:
    """An operation as exported NumPy computes it. Its source holds no text of the user's."""
    if name in _ARITHMETIC:
        return _ARITHMETIC[name]
    if is_written_out(name, "numpy"):
        return _written_out(formula(name))
    args = [f"x{k}" for k in range(arity)]
    scope = {"np": np, "_times": _times}
    scope |= {"special": import_module("scipy.special")} if needs_scipy(name) else {}
    return eval(f"lambda {', '.join(args)}: {spelt(name, 'numpy', args)}", scope)


def _written_out(result: Op) -> Callable[..., Value]:
    """A formula of one column, as a function with a line for each step."""
    names, scope, lines = dict[Op, str](), dict[str, Any](), ["def function(x):"]
    for k, step in enumerate(in_order([result])):
        names[step] = "x" if step.name == "column" else f"v{k}"
        if step.name == "number":
            scope[f"v{k}"] = np.float64(step.value)
        elif step.name != "column":
            scope[f"f{k}"] = function_of(step.name, len(step.args))
            lines.append(f" v{k} = f{k}({', '.join(names[arg] for arg in step.args)})")
    exec("\n".join([*lines, f" return {names[result]}"]), scope)
    return scope["function"]


def evaluate(
    steps: Sequence[Op | Branch],
    theta: np.ndarray | Sequence[Value],
    block: Block,
    n: int,
    known: dict[Op, Value] | None = None,
) -> dict[Op, Value]:
    """The value of each step. Parameters may be arrays that broadcast against the rows."""
    values = dict(known or {})
    with np.errstate(all="ignore"):
        for step in steps:
            if isinstance(step, Branch):
                values |= _where_chosen(step, values)
            elif step.args:
                if step.name != "sum":
                    function = function_of(step.name, len(step.args))
                    values[step] = function(*map(values.__getitem__, step.args))
            elif step.name == "parameter":
                values[step] = theta[int(step.value)]
            elif step.name == "column":
                values[step] = block[int(step.value)]
            elif step.name in ("number", "count"):
                values[step] = np.float64(n if step.name == "count" else step.value)
            else:
                values[step] = function_of(step.name, 0)()
    return values


def _where_chosen(branch: Branch, values: dict[Op, Value]) -> dict[Op, Value]:
    """A branch's results. On the rows that do not choose it, they mean nothing."""
    chosen = np.asarray(reduce(or_, (values[a] < values[b] for a, b in branch.tests)))
    if not chosen.any():
        return dict.fromkeys(branch.results, np.float64(0))
    inputs = {step: values[step] for step in branch.inputs}
    shapes = {np.shape(value) for value in inputs.values()} - {()}
    if chosen.size < _FEWEST_PICKED or shapes != {chosen.shape} or chosen.ndim > 1:
        found = evaluate(branch.steps, (), (), 0, inputs)
        return {step: found[step] for step in branch.results}
    rows = np.flatnonzero(chosen)
    picked = {step: np.take(v, rows) if np.ndim(v) else v for step, v in inputs.items()}
    found = evaluate(branch.steps, (), (), 0, picked)
    table = np.zeros((len(branch.results), len(chosen)))
    for line, step in zip(table, branch.results, strict=True):
        line[rows] = found[step]
    return dict(zip(branch.results, table, strict=True))


@lru_cache(maxsize=1 << 12)
def row_plan(program: Program) -> list[Op | Branch]:
    """What is done on each row: the terms of the sums, or if there are none, the outputs."""
    terms = [arg for step in program.sums for arg in step.args]
    outputs = terms if terms and not program.is_table else program.outputs
    return scheduled(outputs, branches(outputs))


def _chunks(steps: Sequence[Op], block: Block) -> Iterator[tuple[slice, Block]]:
    size = max(64, min(_MOST_ROWS, _MOST_CELLS // (len(steps) or 1)))
    for start in range(0, len(block[0]) if block else 0, size):
        rows = slice(start, start + size)
        yield rows, [column[rows] for column in block]


class Interpreted:
    """A program on a block of rows. `n` counts all the rows, of which the block may be a part."""

    def __init__(self, program: Program, block: Block, n: int) -> None:
        self.program, self.block, self.n = program, block, n

    def run(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The first output, and the rest."""
        return self.finish(theta, self.sums(theta))

    def sums(self, theta: np.ndarray) -> np.ndarray:
        totals = np.zeros(len(self.program.sums))
        with np.errstate(all="ignore"):
            for _, chunk in _chunks(self.program.row_steps, self.block):
                values = evaluate(row_plan(self.program), theta, chunk, self.n)
                totals += _adder(self.program)(values)
        return totals

    def finish(self, theta: np.ndarray, sums: np.ndarray) -> tuple[float, np.ndarray]:
        """Where a loss is undefined, so are its derivatives."""
        outputs = self.outputs(theta, sums)
        return float(outputs[0]), outputs[1:] * (np.nan if np.isnan(outputs[0]) else 1)

    def outputs(self, theta: np.ndarray, sums: np.ndarray) -> np.ndarray:
        known = dict(zip(self.program.sums, sums, strict=True))
        values = evaluate(self.program.final_steps, theta, (), self.n, known)
        return np.array([values[output] for output in self.program.outputs], dtype=float)

    def rows(self, theta: np.ndarray) -> np.ndarray:
        """Each output on each row, for a program with no sums."""
        table = np.empty((len(self.program.outputs), len(self.block[0])))
        for rows, chunk in _chunks(self.program.steps, self.block):
            values = evaluate(row_plan(self.program), theta, chunk, self.n)
            for line, output in zip(table, self.program.outputs, strict=True):
                line[rows] = values[output]
        return table


@lru_cache(maxsize=64)
def _adder(program: Program) -> Callable[[dict[Op, Value]], Sequence[Value] | np.ndarray]:
    """Adds up each sum's terms. The many sums of a large Hessian are one product of matrices."""
    pairs = [(step.args[0], step.args[1] if step.args[1:] else ONE) for step in program.sums]
    left, right = ({a: k for k, a in enumerate(unique(p[j] for p in pairs))} for j in (0, 1))
    if len(pairs) <= 4 * (len(left) + len(right)):
        return lambda rows: [
            rows[a].sum() if b is ONE else np.matmul(rows[a], rows[b]) for a, b in pairs
        ]
    places = tuple(np.array([(left[a], right[b]) for a, b in pairs]).T)

    def by_matrices(rows: dict[Op, Value]) -> np.ndarray:
        factors = np.broadcast_arrays(*(1.0 if b is ONE else rows[b] for b in (*left, *right)))
        return (np.array(factors[: len(left)]) @ np.array(factors[len(left) :]).T)[places]

    return by_matrices
