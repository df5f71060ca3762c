"""Formulas evaluated on the data, exactly where that is cheap, and numbers as they are shown."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from fractions import Fraction
from functools import partial, reduce
from typing import TYPE_CHECKING

import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import N, RowSum, standard
from symreg.core.problem import Problem
from symreg.core.symbolic import symbol, to_sympy

if TYPE_CHECKING:
    from symreg.data import Block, Rows

Number = Fraction | float

DIGITS = 6
_MOST_EXACT_OPERATIONS = 50_000
_MOST_DENOMINATORS = 30  # a sum of fractions grows with each


def _is_short_decimal(value: Number) -> bool:
    return isinstance(value, Fraction) and Fraction(f"{float(value):.10g}") == value


def _is_short_fraction(value: Number) -> bool:
    return (
        isinstance(value, Fraction) and value.denominator < 10**4 and abs(value.numerator) < 10**6
    )


def number(value: Number) -> t.Node:
    """A short decimal or fraction in full, and any other number rounded."""
    if _is_short_decimal(value):
        return t.decimal(value)
    return t.node(Fraction(value)) if _is_short_fraction(value) else t.decimal(value, DIGITS)


def is_rounded(tree: t.Node) -> bool:
    return any(isinstance(part, t.Num) and part.digits for part in t.walk(tree))


def equals(left: t.Node, value: Number) -> t.Relation:
    """left = 101/10 = 10.1, left = 5/6 ≈ 0.833333, or left ≈ 0.0475366."""
    exact = _is_short_decimal(value)
    decimal = t.decimal(value, None if exact else DIGITS)
    if _is_short_fraction(value) and Fraction(value).denominator > 1:
        return t.Relation(left, t.Relation(t.node(Fraction(value)), decimal, "=" if exact else "≈"))
    return t.Relation(left, decimal, "=" if exact else "≈")


def stated(left: t.Node, value: Number) -> t.Relation:
    """left = 2.5, left = 5/6, or left ≈ 0.0475366."""
    exact = _is_short_decimal(value) or _is_short_fraction(value)
    return t.Relation(left, number(value), "=" if exact else "≈")


def evaluate(
    tree: t.Node, problem: Problem, rows: Rows | None, estimate: Mapping[t.Name, Number]
) -> Number:
    """The value of a tree that holds only columns (inside sums) and parameters."""
    values = {symbol(name): sp.sympify(value, strict=True) for name, value in estimate.items()}
    expr = to_sympy(tree).xreplace(values)
    if rows:
        expr = expr.xreplace({N: sp.Integer(rows.count)})
        expr = expr.replace(RowSum, lambda body: _total(body, problem, rows))
    return Fraction(expr.p, expr.q) if expr.is_Rational else float(standard(expr))


def _total(body: sp.Expr, problem: Problem, rows: Rows) -> sp.Expr:
    symbols = [symbol(column.name) for column in problem.columns]
    cheap = rows.count * sp.count_ops(body) <= _MOST_EXACT_OPERATIONS
    numbers = body.atoms(sp.Float, sp.NumberSymbol, sp.Function)
    few = rows.count <= _MOST_DENOMINATORS
    whole = all(power.exp.is_Integer and (few or power.exp > 0) for power in body.atoms(sp.Pow))
    if cheap and whole and not numbers and (exact := rows.exact()):
        each = (
            _exactly(body, dict(zip(symbols, row, strict=True))) for row in zip(*exact, strict=True)
        )
        return sp.Rational(sum(each))
    return sp.Float(rows.reduce(partial(_block_total, body, problem), operator.add))


def _exactly(polynomial: sp.Expr, row: Mapping[sp.Symbol, Fraction]) -> Fraction:
    if polynomial.is_Atom:
        return row[polynomial] if polynomial.is_Symbol else Fraction(polynomial.p, polynomial.q)
    combine = (
        operator.add if polynomial.is_Add else operator.mul if polynomial.is_Mul else operator.pow
    )
    return reduce(combine, (_exactly(arg, row) for arg in polynomial.args))


def _block_total(body: sp.Expr, problem: Problem, block: Block) -> float:
    from symreg.kernels import evaluator

    exact = body.xreplace({f: sp.Rational(f) for f in body.atoms(sp.Float)})
    (terms,) = evaluator([exact], problem)([0.0] * len(problem.theta), block)
    return float(terms.sum())
