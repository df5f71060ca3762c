"""Data on which a loss cannot be minimised, whatever the solver."""

from __future__ import annotations

from functools import partial

import numpy as np
import sympy as sp

from symreg.core.errors import MathError, quote
from symreg.core.functions import Absolute
from symreg.core.problem import Problem
from symreg.core.text import to_text
from symreg.data import Block, Rows
from symreg.fitting import structure
from symreg.fitting.structure import P
from symreg.kernels import evaluator


def check_rows(problem: Problem, rows: Rows) -> None:
    size = len(problem.theta)
    if rows.count < size and not structure.has_penalty(problem):
        count = "1 row" if rows.count == 1 else f"{rows.count} rows"
        raise MathError(
            f"too few rows: {count} cannot determine {size} parameters. "
            "Add rows, drop parameters, or add a penalty."
        )
    assert problem.response
    for condition, demand in _conditions(problem):
        found = rows.reduce(partial(_first_breach, problem, condition), _earlier)
        if found is not None:
            where = f"on row {rows.row_number(found[0])}" if rows.in_memory else "on some row"
            raise MathError(
                f"the response {quote(to_text(problem.response))} is {found[1]:.6g} {where} of "
                f"{rows.label}, outside the loss's domain: {demand}."
            )


@structure.remembered
def _conditions(problem: Problem) -> list[tuple[sp.Expr, str]]:
    """Expressions that must be numbers and not negative, each with its demand in words."""
    conditions = []
    if not problem.target.is_Symbol:
        conditions.append((Absolute(problem.target), "it must be a finite number"))
    loss = structure.row_loss(problem)
    if loss is None or problem.squares:
        return conditions
    # c·log(p) falls without limit at p = 0 if c > 0, unless the rest of the loss rises there.
    logs = {log: sp.Dummy() for log in (sp.log(P), sp.log(1 - P)) if loss.has(log)}
    plain = loss.xreplace(logs)
    if plain.is_polynomial(P, *logs.values()):
        demand = "it must not be negative. Use another loss"
        if len(logs) == 2:
            demand = "it must lie between 0 and 1. Recode it, or use another loss"
        factors = (-plain.diff(held) for held in logs.values())
        conditions += [(f, demand) for f in factors if not f.has(P, *logs.values())]
    return conditions


def _first_breach(problem: Problem, condition: sp.Expr, block: Block) -> tuple[int, float] | None:
    values, response = evaluator([condition, problem.target], problem)((), block)
    breaches = np.flatnonzero(~((values >= 0) & (values < np.inf)))
    return (int(breaches[0]), float(response[breaches[0]])) if len(breaches) else None


def _earlier(
    first: tuple[int, float] | None, second: tuple[int, float] | None
) -> tuple[int, float] | None:
    return first or second
