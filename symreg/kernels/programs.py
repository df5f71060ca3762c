"""The programs of a problem: its loss and derivatives, its residuals and its predictions."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, reduce
from itertools import combinations_with_replacement

import sympy as sp

from symreg.core.errors import ModelError, quote
from symreg.core.functions import RowSum
from symreg.core.problem import Problem
from symreg.kernels.forms import derivative, parameters_in
from symreg.kernels.lowering import Lowering
from symreg.kernels.program import ZERO, Op, Program, add, multiply, total

_WIDE = 8  # a factor with more parameters than this is differentiated once for all entries


def upper(size: int) -> Iterator[tuple[int, int]]:
    """The positions of a symmetric matrix's entries, in the order that programs give them."""
    return combinations_with_replacement(range(size), 2)


@lru_cache(maxsize=64)
def loss_program(problem: Problem, order: int) -> Program:
    """The loss; from order 1, the gradient; at order 2, the Hessian's upper triangle."""
    lower = Lowering(problem, problem.loss)
    outputs = [lower(e) for e in (problem.loss, *(problem.gradient if order else ()))]
    return Program(outputs + (_hessian(problem, lower) if order == 2 else []))


def _hessian(problem: Problem, lower: Lowering) -> list[Op]:
    """The product rule on each term c·Σuv of the gradient, where u holds the wide factors.

    The entries share u and its derivatives, so SymPy's work grows with p and not with p².
    """

    def slope(expr: sp.Expr, k: int) -> Op:
        wrt = problem.symbols[k]
        return lower(derivative(expr, wrt)) if wrt in parameters_in(expr) else ZERO

    def product_rule(term: sp.Expr) -> Callable[[int], Op]:
        found = next((f for f in sp.Mul.make_args(term) if isinstance(f, RowSum)), None)
        if found is None or len(parameters_in(term)) <= _WIDE:
            return lambda k: slope(term, k)
        factors = sp.Mul.make_args(found.args[0])
        c = term / found
        u = sp.Mul(*(f for f in factors if len(parameters_in(f)) > _WIDE))
        v = sp.Mul(*(f for f in factors if len(parameters_in(f)) <= _WIDE))
        outside, inside, wide, narrow = map(lower, (c, found, u, v))

        def entry(k: int) -> Op:
            sums = add(total(_term(narrow, shared(u, k))), total(_term(wide, slope(v, k))))
            return add(_term(outside, sums), _term(inside, shared(c, k)))

        return entry

    shared = cache(slope)
    rules = [list(map(product_rule, sp.Add.make_args(g))) for g in problem.gradient]
    return [reduce(add, (rule(k) for rule in rules[j])) for j, k in upper(len(rules))]


def _term(a: Op, b: Op) -> Op:
    return ZERO if ZERO in (a, b) else multiply(a, b)


@lru_cache(maxsize=64)
def prediction_program(problem: Problem) -> Program:
    if problem.prediction is None:
        raise ModelError("an objective with no data predicts nothing.")
    return Program([Lowering(problem)(problem.model)])


@lru_cache(maxsize=64)
def residual_programs(problem: Problem, order: int) -> tuple[Program, Program]:
    """A row's weighted residual, and the penalties' rows. At order 1, their derivatives instead."""
    if problem.squares is None:
        loss = f"the loss {quote(problem.loss_text)}" if problem.columns else "the objective"
        raise ModelError(
            f"{loss} is no sum of squares over rows, so it has no residuals or Jacobian. "
            "Minimise its value with its gradient."
        )
    outputs = []
    for square in (problem.squares.rows, *problem.squares.penalties):
        lower = Lowering(problem, square.root)
        parts = [derivative(square.root, s) for s in problem.symbols] if order else [square.root]
        outputs.append([_term(lower(sp.sqrt(square.weight)), lower(part)) for part in parts])
    return Program(outputs[0]), Program([entry for row in outputs[1:] for entry in row])


@lru_cache(maxsize=64)
def gauss_newton_program(problem: Problem) -> Program:
    """rᵀr, Jᵀr and the upper triangle of JᵀJ: the Gram matrix of [r J]."""
    (residual, penalties), (jacobian, slopes) = (residual_programs(problem, k) for k in (0, 1))
    size = len(problem.theta)
    row = [*residual.outputs, *jacobian.outputs]
    entries = [total(_term(row[j], row[k])) for j, k in upper(size + 1)]
    for place, root in enumerate(penalties.outputs):
        row = [root, *slopes.outputs[place * size : (place + 1) * size]]
        used = [k for k, entry in enumerate(row) if entry is not ZERO]
        for j, k in combinations_with_replacement(used, 2):
            at = j * (size + 1) - j * (j + 1) // 2 + k
            entries[at] = add(entries[at], multiply(row[j], row[k]))
    return Program(entries)
