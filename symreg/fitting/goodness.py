"""How well a model fits, and how its variables go together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp
from scipy import special

from symreg.core.calculus import as_affine
from symreg.core.functions import Sigmoid, Softplus
from symreg.core.problem import Problem
from symreg.core.symbolic import from_sympy
from symreg.core.text import to_text
from symreg.data import Block, Rows
from symreg.fitting.matrices import columns, total
from symreg.fitting.row_loss import predictor, row_loss
from symreg.kernels.double_double import rounded
from symreg.kernels.quadratic_solve import eliminate
from symreg.kernels.quadratic_sums import Sums, variables

Measures = dict[str, float]


@dataclass(frozen=True)
class Correlation:
    """Pearson's r between each pair of `names`, of which the response is the last, and its test."""

    names: tuple[str, ...]
    r: np.ndarray
    t: np.ndarray
    p: np.ndarray
    df: int


def correlation(problem: Problem, sums: Sums) -> Correlation | None:
    exprs, df = variables(problem), sums.moments.weighted - 2
    spread = sums.centred(exprs)
    moving = np.flatnonzero(spread.diagonal())
    if len(moving) < 2 or moving[-1] != len(exprs) - 1 or df < 1:
        return None
    lengths = np.sqrt(spread.diagonal()[moving])
    r = np.clip(spread[np.ix_(moving, moving)] / np.outer(lengths, lengths), -1, 1)
    np.fill_diagonal(r, 1)
    t = r * np.sqrt(df / ((1 - r) * (1 + r)))
    names = tuple(_name(exprs[k]) for k in moving)
    return Correlation(names, r, t, 2 * special.stdtr(df, -np.abs(t)), df)


def _name(expr: sp.Expr) -> str:
    return to_text(from_sympy(expr)).replace("`", "")


def standardised(problem: Problem, sums: Sums, theta: np.ndarray) -> dict[str, float] | None:
    """θ·sd(term)/sd(response), for each term of a linear model that is not constant."""
    if not problem.linear:
        return None
    *terms, response = sums.centred(variables(problem)).diagonal()
    found = zip(problem.parameters, theta, terms, strict=True)
    return {key: float(v * np.sqrt(s / response)) for key, v, s in found if s and response} or None


def residual_squares(problem: Problem, rows: Rows, theta: np.ndarray) -> float:
    """Σ w·(what the loss squares)², or for any other loss Σ residual²."""
    square = row_loss(problem).square
    summand = square.weight * square.root**2 if square else (problem.target - problem.model) ** 2
    return float(column_totals(problem, (summand,), theta, rows)[0])


def column_totals(
    problem: Problem, exprs: Sequence[sp.Expr], theta: np.ndarray, rows: Rows
) -> np.ndarray:
    return total(partial(_column_totals, problem, tuple(exprs), theta), rows)


def _column_totals(
    problem: Problem, exprs: tuple[sp.Expr, ...], theta: np.ndarray, block: Block
) -> np.ndarray:
    return columns(problem, exprs, theta, block).sum(axis=0)


def explained(problem: Problem, sums: Sums, sse: float, least_squares: bool) -> Measures:
    """SSE and R², and for a minimum of plain or weighted least squares all that follows from them.

    As NIST does, least squares without a constant is measured against zero and not the mean.
    """
    n, size = np.float64(sums.moments.weighted), len(problem.theta)
    spread = sums.centred([problem.target])[0, 0]
    if not least_squares:
        return {"sse": sse, "r_squared": 1 - sse / spread}
    constant, found = True, {}
    if problem.linear:
        constant = _spans_constant(problem.linear.coefficients, sums)
        rest = [problem.target - problem.linear.offset]
        null = (sums.centred(rest) if constant else rounded(sums.table(rest, rest)))[0, 0]
        spread = spread if constant else null
        if size > constant and n > size:
            f = max(null - sse, 0) / (size - constant) / (sse / (n - size))
            tail = special.fdtrc(size - constant, n - size, f)
            found = {"df_model": size - constant, "f_statistic": f, "f_p_value": tail}
    found |= {"sse": sse, "r_squared": 1 - sse / spread}
    if n > size:
        found["residual_sd"] = np.sqrt(sse / (n - size))
        found["adj_r_squared"] = 1 - sse / spread * (n - constant) / (n - size)
        gaussian = (sums.moments.log_weight - n * (np.log(2 * np.pi * sse / n) + 1)) / 2
        found |= _criteria(gaussian, n, size)
    return found


def _spans_constant(terms: Sequence[sp.Expr], sums: Sums) -> bool:
    """Whether some combination of the terms is 1, as a full set of indicators is."""
    if not sums.centred(terms).diagonal().all():
        return True
    with_one = (*terms, sp.S.One, sp.S.One)
    return eliminate(sums.table(with_one, with_one), with_one).flat is not None


def likelihood(problem: Problem, rows: Rows, theta: np.ndarray) -> Measures | None:
    """The Bernoulli or Poisson log-likelihood. None if the responses are not whole numbers."""
    bernoulli, z = row_loss(problem).family == "bernoulli", predictor(problem)
    exprs = (problem.target, problem.model, 1 - problem.model)
    if isinstance(problem.model, Sigmoid):
        exprs = (problem.target, sp.exp(-Softplus(-z)), sp.exp(-Softplus(z)))
    terms = partial(_likelihood_sums, partial(columns, problem, exprs, theta), bernoulli)
    fitted, fixed, events, fractional = total(terms, rows)
    if fractional:
        return None
    n, size = rows.count, len(theta)
    found = _criteria(fitted + fixed, n, size)
    affine = as_affine(z, problem.symbols)
    if affine and affine.offset.is_number and any(c.is_number for c in affine.coefficients):
        others = special.xlogy(n - events, 1 - events / n) if bernoulli else -events
        null = special.xlogy(events, events / n) + others + fixed
        found |= {"null_log_likelihood": null, "mcfadden_r_squared": 1 - (fitted + fixed) / null}
        if size > 1:
            ratio = max(2 * (fitted + fixed - null), 0)
            tail = special.chdtrc(size - 1, ratio)
            found |= {"df_model": size - 1, "lr_statistic": ratio, "lr_p_value": tail}
    return found


def _likelihood_sums(table: partial[np.ndarray], bernoulli: bool, block: Block) -> np.ndarray:
    y, mean, rest = table(block).T
    fitted = special.xlogy(y, mean) + (special.xlogy(1 - y, rest) if bernoulli else -mean)
    fixed = 0.0 if bernoulli else -special.gammaln(y + 1).sum()
    return np.array([fitted.sum(), fixed, y.sum(), np.count_nonzero(y % 1)])


def _criteria(log_likelihood: float, n: float, size: int) -> Measures:
    aic, bic = (penalty * size - 2 * log_likelihood for penalty in (2, np.log(n)))
    return {"log_likelihood": log_likelihood, "aic": aic, "bic": bic}
