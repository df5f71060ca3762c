"""How well a model fits, and how its variables go together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

import numpy as np
import sympy as sp

from symreg.core.functions import Sigmoid, Softplus
from symreg.core.problem import Column, Problem
from symreg.core.symbolic import from_sympy
from symreg.core.text import to_text
from symreg.data import Block, Rows
from symreg.fitting.inference.covariance import obstacle
from symreg.fitting.inference.distributions import chi_squared_tail, f_tail, two_sided
from symreg.fitting.matrices import OfBlock, columns, sum_of, total
from symreg.fitting.outcome import Outcome
from symreg.fitting.row_loss import row_loss
from symreg.kernels.quadratic.double_double import rounded
from symreg.kernels.quadratic.elimination import eliminate
from symreg.kernels.quadratic.sums import Sums, described, variables

Measures = dict[str, float]


@dataclass(frozen=True)
class Correlation:
    """Pearson's r between each pair of `names`, of which the response is the last, and its test."""

    names: tuple[str, ...]
    r: np.ndarray
    t: np.ndarray
    p: np.ndarray
    df: int


@dataclass(frozen=True, eq=False)
class Statistics:
    """What is not valid for the loss, or not defined on the data, is None."""

    ranges: dict[Column, tuple[float, float]] = field(default_factory=dict, repr=False)
    correlation: Correlation | None = field(default=None, repr=False)
    standardised: dict[str, float] | None = None
    sse: float | None = None
    residual_sd: float | None = None
    r_squared: float | None = None
    adj_r_squared: float | None = None
    df_model: int | None = None
    df_resid: int | None = None
    f_statistic: float | None = None
    f_p_value: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    null_log_likelihood: float | None = None
    mcfadden_r_squared: float | None = None
    lr_statistic: float | None = None
    lr_p_value: float | None = None


def statistics(problem: Problem, rows: Rows, outcome: Outcome, kind: str) -> Statistics:
    """A quadratic loss needs no more than its sums. `kind` is that of the covariance."""
    loss, theta, found = row_loss(problem), outcome.theta, {}
    if outcome.quadratic and loss.square:
        sums = outcome.quadratic.sums
    else:
        sums = Sums.of(problem, loss.weight, described(problem), rows.reduce)
    with np.errstate(all="ignore"):
        if kind in ("information", "binomial"):
            found = likelihood(problem, rows, theta)
        elif loss.of_residual or loss.family in ("smooth", "kinked", "compound"):
            at_minimum = loss.of_residual and not obstacle(problem, outcome)
            found = explained(problem, sums, residual_squares(problem, rows, outcome), at_minimum)
        ends = zip(sums.moments.lowest.tolist(), sums.moments.highest.tolist(), strict=True)
        return Statistics(
            dict(zip(problem.input_columns, ends, strict=False)),
            correlation(problem, sums),
            standardised(problem, sums, theta),
            **{key: np.asarray(v).item() for key, v in found.items() if _defined(key, v)},
        )


def _defined(key: str, value: float) -> bool:
    """An exact fit has an infinite F and likelihood. A constant response has no R² at all."""
    return bool(np.isfinite(value) if key.endswith("r_squared") else not np.isnan(value))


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
    return Correlation(names, r, t, two_sided(t, df), df)


def _name(expr: sp.Expr) -> str:
    return to_text(from_sympy(expr)).replace("`", "")


def standardised(problem: Problem, sums: Sums, theta: np.ndarray) -> dict[str, float] | None:
    """θ·sd(term)/sd(response), for each term of a linear model that is not constant."""
    if not problem.linear:
        return None
    *terms, response = sums.centred(variables(problem)).diagonal()
    found = zip(problem.parameters, theta, terms, strict=True)
    return {key: float(v * np.sqrt(s / response)) for key, v, s in found if s and response} or None


def residual_squares(problem: Problem, rows: Rows, outcome: Outcome) -> np.float64:
    if (quadratic := outcome.quadratic) and row_loss(problem).of_residual:
        # Before it is rounded, the closed form leaves exactly nothing of an exact fit.
        exact = outcome.method == "closed-form"
        theta = quadratic.minimum if exact else [*map(Fraction, outcome.theta)]
        return np.float64(quadratic.squares(theta))
    summand = row_loss(problem).weight * (problem.target - problem.model) ** 2
    return sum_of(problem, summand, outcome.theta, rows)


def explained(problem: Problem, sums: Sums, sse: float, least_squares: bool) -> Measures:
    """SSE and R², and for a minimum of plain or weighted least squares all that follows from them.

    As NIST does, least squares without a constant is measured against zero and not the mean.
    """
    n, size = sums.moments.weighted, len(problem.theta)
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
            tail = float(f_tail(f, size - constant, n - size))
            found = {"df_model": size - constant, "f_statistic": f, "f_p_value": tail}
    found |= {"sse": sse, "r_squared": 1 - sse / spread}
    if n > size:
        found |= {"df_resid": n - size, "residual_sd": np.sqrt(sse / (n - size))}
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


def likelihood(problem: Problem, rows: Rows, theta: np.ndarray) -> Measures:
    """The binomial or Poisson log-likelihood, and its test against a constant."""
    loss, z = row_loss(problem), problem.analysis.predictor
    binomial, mean, rest = loss.family == "bernoulli", problem.model, 1 - problem.model
    if isinstance(mean, Sigmoid):
        mean, rest = sp.exp(-Softplus(-z)), sp.exp(-Softplus(z))
    table = partial(columns, problem, (loss.events, loss.trials, mean, rest), theta)
    fitted, fixed, events, trials = total(partial(_likelihood_sums, table, binomial), rows)
    n, size = rows.count, len(theta)
    found = {"df_resid": n - size, **_criteria(fitted + fixed, n, size)}
    affine = problem.analysis.linear_predictor
    if affine and affine.offset.is_number and any(c.is_number for c in affine.coefficients):
        others = _x_log(trials - events, 1 - events / trials) if binomial else -events
        null = _x_log(events, events / trials) + others + fixed
        found |= {"null_log_likelihood": null, "mcfadden_r_squared": 1 - (fitted + fixed) / null}
        if size > 1:
            ratio = max(2 * (fitted + fixed - null), 0)
            tail = chi_squared_tail(ratio, size - 1)
            found |= {"df_model": size - 1, "lr_statistic": ratio, "lr_p_value": tail}
    return found


def _likelihood_sums(table: OfBlock, binomial: bool, block: Block) -> np.ndarray:
    """The log-likelihood's part that depends on θ and its fixed part, the events and the trials."""
    events, trials, mean, rest = table(block).T
    fitted = _x_log(events, mean) + (_x_log(trials - events, rest) if binomial else -mean)
    fixed = -_log_factorials(events)
    if binomial:
        fixed += _log_factorials(trials) - _log_factorials(trials - events)
    return np.array([fitted.sum(), fixed, events.sum(), trials.sum()])


def _log_factorials(counts: np.ndarray) -> float:
    """Σ log k!"""
    distinct = zip(*np.unique(counts, return_counts=True), strict=True)
    return sum(times * math.lgamma(count + 1) for count, times in distinct)


def _x_log(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x * np.log(np.where(x == 0, 1, y))


def _criteria(log_likelihood: float, n: float, size: int) -> Measures:
    aic, bic = (penalty * size - 2 * log_likelihood for penalty in (2, np.log(n)))
    return {"log_likelihood": log_likelihood, "aic": aic, "bic": bic}
