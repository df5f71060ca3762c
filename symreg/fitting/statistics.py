"""Everything that can validly be said of a fit, gathered in one record."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import special

from symreg.core.errors import OptionError
from symreg.core.problem import Column, Problem
from symreg.data import Rows
from symreg.fitting import covariance, goodness
from symreg.fitting.outcome import Outcome
from symreg.fitting.row_loss import row_loss
from symreg.kernels.quadratic import Quadratic
from symreg.kernels.quadratic_sums import Sums, variables


@dataclass(frozen=True, eq=False)
class Statistics:
    """What is not valid for the loss, or not defined on the data, is None."""

    # With a factor: classical, weighted, information or sandwich. Without, why there is none:
    # objective, unconverged, penalised, bounded, kinked, compound, saturated or singular.
    kind: str
    factor: np.ndarray | None = field(default=None, repr=False)  # the covariance is FFᵀ
    df_resid: int | None = None  # for Student's t; None where the tests are normal
    ranges: dict[Column, tuple[float, float]] = field(default_factory=dict, repr=False)
    correlation: goodness.Correlation | None = field(default=None, repr=False)
    standardised: dict[str, float] | None = None
    sse: float | None = None
    residual_sd: float | None = None
    r_squared: float | None = None
    adj_r_squared: float | None = None
    df_model: int | None = None
    f_statistic: float | None = None
    f_p_value: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    null_log_likelihood: float | None = None
    mcfadden_r_squared: float | None = None
    lr_statistic: float | None = None
    lr_p_value: float | None = None

    def tail(self, statistic: np.ndarray) -> np.ndarray:
        """The two-sided p-value of a t or z."""
        below = -np.abs(statistic)
        return 2 * (special.stdtr(self.df_resid, below) if self.df_resid else special.ndtr(below))

    def quantile(self, level: float) -> float:
        """How many standard errors an interval reaches on each side."""
        tail = (1 - checked_level(level)) / 2
        return -float(
            special.stdtrit(self.df_resid, tail) if self.df_resid else special.ndtri(tail)
        )


def checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise OptionError(f"--level must lie between 0 and 1, as 0.95 does, not {level:g}.")
    return level


def statistics(
    problem: Problem, rows: Rows, outcome: Outcome, quadratic: Quadratic | None
) -> Statistics:
    """A quadratic loss needs no more than its sums; any other takes a few passes."""
    loss, theta = row_loss(problem), outcome.theta
    sums = _sums(problem, rows, quadratic)
    df = sums.moments.weighted - len(theta)
    obstacles = {
        "unconverged": not outcome.converged,
        "penalised": loss.penalised,
        "bounded": bool(outcome.at_bounds),
        loss.family: loss.family in ("kinked", "compound"),
    }
    obstacle = next((name for name, holds in obstacles.items() if holds), None)
    found: dict[str, Any] = {}
    factor, kind = None, obstacle or "saturated"
    with np.errstate(all="ignore"):
        if loss.family in ("bernoulli", "poisson"):
            found = {} if obstacle else goodness.likelihood(problem, rows, theta) or {}
        else:
            sse = np.float64(_sse(problem, rows, outcome, quadratic))
            if loss.of_residual or not loss.square:
                found = goodness.explained(problem, sums, sse, loss.of_residual and not obstacle)
        if obstacle or df <= 0:
            pass
        elif loss.square:
            kind = "classical" if loss.square.weight == 1 else "weighted"
            factor = (
                covariance.from_sums(quadratic)
                if quadratic
                else covariance.from_jacobian(problem, rows, theta)
            )
            factor = None if factor is None else factor * np.sqrt(sse / df)
        elif "log_likelihood" in found:
            kind, factor = "information", covariance.inverse_information(problem, rows, theta)
        else:
            kind, factor = "sandwich", covariance.sandwich(problem, rows, theta)
        correlation = goodness.correlation(problem, sums)
    if factor is None and not obstacle and df > 0:
        kind = "singular"
    ends = zip(sums.moments.lowest.tolist(), sums.moments.highest.tolist(), strict=True)
    return Statistics(
        kind,
        factor,
        df if loss.square and factor is not None else None,
        dict(zip(problem.input_columns, ends, strict=False)),
        correlation,
        goodness.standardised(problem, sums, theta),
        **{key: np.asarray(value).item() for key, value in found.items() if _defined(key, value)},
    )


def _defined(key: str, value: float) -> bool:
    """An exact fit has an infinite F and likelihood. A constant response has no R² at all."""
    return bool(np.isfinite(value) if key.endswith("r_squared") else not np.isnan(value))


def _sums(problem: Problem, rows: Rows, quadratic: Quadratic | None) -> Sums:
    if quadratic:
        return quadratic.sums
    loss, needed = row_loss(problem), variables(problem)
    if problem.linear:
        needed += (problem.target - problem.linear.offset,)
    return Sums.of(problem, loss.square.weight if loss.square else loss.weight, needed, rows.reduce)


def _sse(problem: Problem, rows: Rows, outcome: Outcome, quadratic: Quadratic | None) -> float:
    if quadratic is None:
        return goodness.residual_squares(problem, rows, outcome.theta)
    exact = outcome.method == "closed-form"
    return quadratic.squares(quadratic.minimum if exact else [*map(Fraction, outcome.theta)])
