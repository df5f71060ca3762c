"""The programs of a problem: its loss and derivatives, its residuals and its predictions."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from itertools import combinations_with_replacement
from operator import or_
from typing import Literal

import sympy as sp

from symreg.core.calculus import Square, Squares
from symreg.core.errors import ModelError, quote
from symreg.core.functions import RowSum
from symreg.core.problem import Problem
from symreg.kernels.lowering import Lowering, lowering
from symreg.kernels.program import ZERO, Op, Program, add, in_order, multiply, number, op, total
from symreg.kernels.rewriting.forms import derivative, parameters_in
from symreg.kernels.rewriting.kinks import mean_of_sides
from symreg.kernels.rewriting.removable import regularised

Order = Literal[0, 1, 2, "gauss-newton"]
Part = Order | Literal["predict", "slopes", "residuals", "jacobian"]

_WIDE = 8  # a factor with more parameters than this is differentiated once for all entries


def upper(size: int) -> Iterator[tuple[int, int]]:
    """The positions of a symmetric matrix's entries, in the order that programs give them."""
    return combinations_with_replacement(range(size), 2)


@lru_cache(maxsize=256)
def program_of(problem: Problem, part: Part) -> Program:
    """The outputs of an order are the loss, the gradient and the Hessian's upper triangle."""
    if part == "predict" or part == "slopes":
        if problem.prediction is None:
            raise ModelError("an objective with no data predicts nothing.")
        if part == "slopes":
            return Program(_root(problem, Square(sp.S.One, problem.model), "jacobian"))
        return Program([lowering(problem)(regularised(problem.model))])
    if part == "residuals" or part == "jacobian":
        return Program(_root(problem, _squares(problem).rows, part))
    if part == "gauss-newton":
        return Program([*program_of(problem, 1).outputs, *_gauss_newton(problem)])
    lower = lowering(problem, regularised(problem.loss))
    slopes = map(mean_of_sides, _gradient(problem) if part else ())
    outputs = [lower(e) for e in (regularised(problem.loss), *slopes)]
    loss, *derivatives = outputs + (_hessian(problem, lower) if part == 2 else [])
    return Program([loss, *_within_domain(derivatives, loss)])


@lru_cache(maxsize=64)
def penalty_program(problem: Problem, part: Literal["residuals", "jacobian"]) -> Program:
    """The rows that follow those of the data, one after another."""
    penalties = _squares(problem).penalties
    return Program([entry for square in penalties for entry in _root(problem, square, part)])


def _gradient(problem: Problem) -> Sequence[sp.Expr]:
    """`Problem.gradient`, or where the loss has a removable 0/0, the gradient of both its forms."""
    loss = regularised(problem.loss)
    if loss == problem.loss:
        return problem.gradient
    return [derivative(loss, wrt) for wrt in problem.symbols]


def _hessian(problem: Problem, lower: Lowering) -> list[Op]:
    """The product rule on each term c·Σuv of the gradient, where u holds the wide factors.

    The entries share u and its derivatives, so SymPy's work grows with p and not with p².
    """

    def slope(expr: sp.Expr, k: int) -> Op:
        wrt = problem.symbols[k]
        return lower(mean_of_sides(derivative(expr, wrt))) if wrt in parameters_in(expr) else ZERO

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
    gradient = map(lower.simplified, _gradient(problem))
    rules = [list(map(product_rule, sp.Add.make_args(entry))) for entry in gradient]
    return [reduce(add, (rule(k) for rule in rules[j])) for j, k in upper(len(rules))]


def _within_domain(derivatives: list[Op], origin: Op) -> list[Op]:
    """The slope of log(u) is a number at u < 0, where log(u) is none. Make it NaN there."""
    lowest = {"log": ZERO, "log1p": number(-1)}
    logs = [s for s in as_typed(origin) if s.name in lowest and s.moving]
    logs = [log for log in logs if log.args[0].name != "exp"]
    if not logs:
        return derivatives
    guard = ZERO
    for log in logs:
        check = op("if_less", log.args[0], lowest[log.name], op("nan"), ZERO)
        guard = add(guard, total(check) if check.by_row and not origin.by_row else check)
    held = {log: 1 << k for k, log in enumerate(logs)}  # the logarithms in each step, as bits
    for step in in_order(derivatives):
        held[step] = reduce(or_, (held[arg] for arg in step.args), held.get(step, 0))
    return [
        d if d is ZERO or held[d].bit_count() == len(logs) else add(d, guard) for d in derivatives
    ]


def as_typed(origin: Op) -> list[Op]:
    """The steps that every row needs: none of a case, nor of the special side of a switch."""
    steps, needed = in_order([origin]), {origin}
    for step in reversed(steps):
        if step in needed and step.name != "where":
            needed.update(step.args[3:] if step.name == "if_less" else step.args)
    return [step for step in steps if step in needed]


def _term(a: Op, b: Op) -> Op:
    return ZERO if ZERO in (a, b) else multiply(a, b)


def no_squares(problem: Problem) -> ModelError:
    loss = f"the loss {quote(problem.loss_text)}" if problem.response else "the objective"
    return ModelError(
        f"{loss} is no sum of squares over rows, so it has no residuals or Jacobian. "
        "Minimise its value with its gradient."
    )


def _squares(problem: Problem) -> Squares:
    if problem.squares is None:
        raise no_squares(problem)
    return problem.squares


def _root(problem: Problem, square: Square, part: Part) -> list[Op]:
    """√weight·root, or its derivatives."""
    lower = lowering(problem, root := regularised(square.root))
    weight = lower(sp.sqrt(regularised(square.weight)))
    slopes = (mean_of_sides(derivative(root, wrt)) for wrt in problem.symbols)
    entries = slopes if part == "jacobian" else [root]
    return _within_domain([_term(weight, lower(entry)) for entry in entries], lower(root))


def _gauss_newton(problem: Problem) -> list[Op]:
    """2·scale·JᵀJ: the Hessian without the residuals' own curvature."""
    jacobian = program_of(problem, "jacobian").outputs
    penalties, size = penalty_program(problem, "jacobian").outputs, len(jacobian)
    gram = {(j, k): total(_term(jacobian[j], jacobian[k])) for j, k in upper(size)}
    for start in range(0, len(penalties), size):
        row = {k: d for k, d in enumerate(penalties[start : start + size]) if d is not ZERO}
        for j, k in combinations_with_replacement(row, 2):
            gram[j, k] = add(gram[j, k], multiply(row[j], row[k]))
    scale = lowering(problem)(2 * _squares(problem).scale)
    return [_term(scale, entry) for entry in gram.values()]
