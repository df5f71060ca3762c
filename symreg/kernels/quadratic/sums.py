"""The symbolic half of the reduction: Σ u·(a₀ + Σₖ aₖθₖ) = Σ u·a₀ + Σₖ (Σ u·aₖ)·θₖ.

Nothing is multiplied out, so the work grows with the number of parameters and not its square.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np
import sympy as sp

from symreg.core.calculus import as_affine
from symreg.core.errors import ModelError
from symreg.core.functions import N, RowSum
from symreg.core.problem import Problem
from symreg.core.sums import constant_factor
from symreg.core.symbolic import symbol
from symreg.kernels.quadratic.double_double import Precise, fractions, like, noise, rounded, zeros
from symreg.kernels.quadratic.moments import Moments, Reduce, moments
from symreg.kernels.rewriting.forms import parameters_in

Form = tuple[sp.Expr, ...]  # an affine function of θ: its coefficients, then its offset


@dataclass(frozen=True)
class Reduction:
    """Which sums Σ w·fⱼ·fₖ a quadratic loss needs, and how its gradient is made of them."""

    weight: sp.Expr
    root: Form  # what the loss squares on each row
    sums: dict[Form, list[tuple[int, sp.Expr, sp.Expr]]]  # gradient[j] has c·Σ w·u·form
    rest: list[tuple[int, int, sp.Expr]]  # gradient[j] has c·θₖ, where θₚ stands for 1
    needed: tuple[sp.Expr, ...]


def form_of(expr: sp.Expr, problem: Problem) -> Form:
    affine = as_affine(expr, problem.symbols)
    assert affine, f"not linear in the parameters: {expr}"
    return (*affine.coefficients, affine.offset)


@lru_cache(maxsize=32)
def reduction(problem: Problem, gradient: tuple[sp.Expr, ...]) -> Reduction:
    assert problem.squares
    places = {theta: k for k, theta in enumerate(problem.symbols)}
    weight = constant_factor(problem.squares.rows.weight)[1]

    def moves(expr: sp.Expr) -> bool:
        return bool(parameters_in(expr) - {N})

    @cache
    def form(expr: sp.Expr) -> Form:
        return form_of(expr, problem)

    def factors(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        moving, fixed = sp.sift(sp.Mul.make_args(expr), moves, binary=True)
        return sp.Mul(*fixed), sp.Mul(*moving)

    def terms(expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        for constant, part in map(factors, sp.Add.make_args(expr)):
            inner = terms(part) if part.is_Add else [(sp.S.One, part)]
            yield from ((constant * c, p) for c, p in inner)

    sums: dict[Form, list[tuple[int, sp.Expr, sp.Expr]]] = {}
    rest = []
    for j, entry in enumerate(gradient):
        for constant, part in terms(entry):
            if isinstance(part, RowSum):
                u, affine = factors(part.args[0])
                sums.setdefault(form(affine), []).append((j, constant, _over(u, weight)))
            else:
                rest.append((j, len(places) if part == 1 else places[part], constant))
    root = form(problem.squares.rows.root)
    needed = [*root, *described(problem), *(e for right in sums for e in right)]
    needed += [u for found in sums.values() for _, _, u in found]
    needed += [_over(total.args[0], weight) for total in problem.sums if not moves(total)]
    return Reduction(weight, root, sums, rest, tuple(dict.fromkeys(needed)))


def variables(problem: Problem) -> tuple[sp.Expr, ...]:
    """What statistics describe: a linear model's terms or else its inputs, then the response."""
    inputs = (symbol(column.name) for column in problem.input_columns)
    return (*(problem.linear.coefficients if problem.linear else inputs), problem.target)


def described(problem: Problem) -> tuple[sp.Expr, ...]:
    """The variables, and what is left for a linear model's terms to explain."""
    return (*variables(problem), problem.target - (problem.linear.offset if problem.linear else 0))


def _over(expr: sp.Expr, weight: sp.Expr) -> sp.Expr:
    """expr/weight, cancelled so that it stays defined where the weight is zero."""
    quotient = expr / weight
    return sp.factor_terms(quotient) if weight.has(sp.Add) else quotient


@dataclass(frozen=True)
class Sums:
    """The numeric half: Σ w·a·b, for a and b any constant multiples of the features."""

    weight: sp.Expr
    places: dict[sp.Expr, int]
    moments: Moments

    @staticmethod
    def of(
        problem: Problem,
        weight: sp.Expr,
        needed: Sequence[sp.Expr],
        reduce: Reduce,
        exact: Sequence[Sequence[Fraction]] | None = None,
    ) -> Sums:
        features = tuple(dict.fromkeys(constant_factor(expr)[1] for expr in (sp.S.One, *needed)))
        if any(expr.has(N) for expr in (weight, *features)):
            raise ModelError("inside a sum, the row count n can only be a factor. Use --set n=...")
        places = {feature: k for k, feature in enumerate(features)}
        return Sums(weight, places, moments(problem, weight, features, reduce, exact))

    def number(self, constant: sp.Expr) -> Fraction:
        """The value of an expression in the row count and in sums that hold no parameter."""
        if not constant.is_Rational:
            values = {N: sp.Integer(self.moments.n)}
            for total in constant.atoms(RowSum):
                body = _over(total.args[0], self.weight)
                values[total] = sp.Rational(fractions(self.table([body], [sp.S.One])[0])[0])
            constant = constant.xreplace(values)
        if not constant.is_Rational:
            approximate = constant.evalf(40)
            if not approximate.is_Float:
                raise ModelError("the loss is undefined on these data: it divides by zero.")
            constant = sp.Rational(approximate)
        return Fraction(constant.p, constant.q)

    def numbers(self, constants: Sequence[sp.Expr]) -> Precise:
        return like(self.moments.gram, [self.number(constant) for constant in constants])

    def table(self, left: Sequence[sp.Expr], right: Sequence[sp.Expr]) -> Precise:
        """The matrix of Σ w·left[j]·right[k]."""
        (a, rows), (b, columns) = (
            zip(*map(constant_factor, side), strict=True) for side in (left, right)
        )
        index = np.ix_(*([self.places[f] for f in side] for side in (rows, columns)))
        return self.numbers(a)[:, None] * self.moments.gram[index] * self.numbers(b)

    def centred(self, exprs: Sequence[sp.Expr]) -> np.ndarray:
        """The matrix of Σ w·(a - ā)(b - b̄), with zeros for what is constant."""
        raw = self.table([sp.S.One, *exprs], [sp.S.One, *exprs])
        spread = rounded(raw[1:, 1:] - raw[1:, :1] * (raw[:1, 1:] / raw[0, 0]))
        moves = spread.diagonal() > noise(raw) * rounded(raw).diagonal()[1:]
        return spread * np.outer(moves, moves)

    def gradient(self, reduction: Reduction) -> Precise:
        """[H | g], where the gradient is Hθ + g."""
        size = len(reduction.root)
        matrix = zeros(self.moments.gram, size - 1, size)
        for right, found in reduction.sums.items():
            rows, constants, left = zip(*found, strict=True)
            parts = self.numbers(constants)[:, None] * self.table(left, right)
            for k, j in enumerate(rows):
                matrix[j] = matrix[j] + parts[k]
        for j, k, constant in reduction.rest:
            matrix[j, k] = matrix[j, k] + self.numbers([constant])[0]
        return matrix
