"""The estimates, with their errors, tests and intervals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from symreg.core.distributions import POSITIVE, UNIT, Range
from symreg.core.problem import Problem
from symreg.data import Adjustments, Rows
from symreg.fitting.inference.choice import statistics, uncertainty
from symreg.fitting.inference.covariance import Uncertainty
from symreg.fitting.inference.distributions import two_sided
from symreg.fitting.inference.goodness import Ranges, Statistics, input_ranges
from symreg.fitting.inference.held import with_held, without_held
from symreg.fitting.likelihood.form import likelihood_of
from symreg.fitting.likelihood.intervals import in_range
from symreg.fitting.outcome import Outcome
from symreg.fitting.validation import Score


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """The numbers of a fit. Its statistics are worked out on first use.

    What is named `entry_...` is flat, like `theta`. The rest is keyed by parameter.
    """

    problem: Problem
    rows: Rows | None
    outcome: Outcome
    dropped: int = 0  # rows left out for a missing value
    scores: dict[str, Score] = field(default_factory=dict)  # by part of a split or of the folds
    level: float = 0.95
    lang: str = "en"
    adjustments: Adjustments = field(default_factory=Adjustments)
    bounds: Mapping[int, tuple[float, float]] = field(default_factory=dict)  # by place in theta

    @property
    def scalars(self) -> Estimates | None:
        """The same fit to data with no array in its model, if there is one."""
        return self if self.rows else None

    @property
    def theta(self) -> np.ndarray:
        return self.outcome.theta

    @property
    def params(self) -> dict[str, Any]:
        """A float for each parameter, or an array for one that is a vector or a matrix."""
        return self._keyed(self.theta)

    @property
    def loss(self) -> float:
        return float(self.outcome.loss)

    @property
    def n(self) -> int:
        return self.rows.count if self.rows else 0

    @property
    def converged(self) -> bool:
        return bool(self.outcome.converged)

    @property
    def method(self) -> str:
        return self.outcome.method

    @cached_property
    def uncertainty(self) -> Uncertainty:
        if self.rows is None:
            return Uncertainty("objective")
        if self.outcome.factor is not None and self.outcome.kind and not self.problem.errors:
            return Uncertainty(self.outcome.kind, self.outcome.factor)
        return self._uncertainty(self.rows)

    def _uncertainty(self, rows: Rows) -> Uncertainty:
        problem, outcome = self._free
        found = uncertainty(problem, rows, outcome)
        if found.factor is None or outcome is self.outcome:
            return found
        return replace(found, factor=with_held(found.factor, self.outcome))

    @cached_property
    def _free(self) -> tuple[Problem, Outcome]:
        return without_held(self.problem, self.outcome)

    @cached_property
    def statistics(self) -> Statistics:
        if self.rows is None:
            return Statistics()
        problem, outcome = self._free
        return statistics(problem, self.rows, outcome, self.uncertainty.kind)

    @cached_property
    def ranges(self) -> Ranges:
        """The lowest and the highest value of each input."""
        assert self.rows
        return self.statistics.ranges or input_ranges(self.problem, self.rows)

    @property
    def covariance(self) -> np.ndarray | None:
        factor = self.uncertainty.factor
        with np.errstate(over="ignore"):
            return None if factor is None else factor @ factor.T

    @cached_property
    def entry_errors(self) -> np.ndarray | None:
        factor = self.uncertainty.factor
        if factor is None:
            return None
        errors = _lengths(factor)
        for k in self.outcome.at_bounds:
            errors[k] = np.nan
        return errors

    @cached_property
    def entry_tests(self) -> np.ndarray | None:
        if self.entry_errors is None:
            return None
        with np.errstate(all="ignore"):
            tests = self.theta / self.entry_errors
        tests[list(self.restricted)] = np.nan
        return tests

    @cached_property
    def entry_p_values(self) -> np.ndarray | None:
        tests, found = self.entry_tests, self.uncertainty
        return None if tests is None else two_sided(tests / found.stretch, found.df)

    @cached_property
    def restricted(self) -> dict[int, Range]:
        """The places of parameters that are a distribution's argument, and cannot be zero."""
        if not self.problem.likelihood:
            return {}
        if self.problem.likelihood.is_of_shares:
            return dict.fromkeys(range(len(self.theta)), UNIT)
        keys = {key: k for k, key in enumerate(self.entry_names)}
        problem = self.problem.compact or self.problem
        ranges, grouping = likelihood_of(problem).law.restricted, problem.grouping
        found = {
            keys[key]: ranges[name]
            for head, name in zip(problem.parameters, problem.theta, strict=True)
            for key in (grouping.keys_of(head) if grouping else (head,))
            if name in ranges and key in keys
        }
        spread = self.uncertainty.spread
        return found | {keys[spread.key]: POSITIVE} if spread else found

    @property
    def stderr(self) -> dict[str, Any] | None:
        """None where no covariance is valid; `uncertainty.kind` says why."""
        return None if self.entry_errors is None else self._keyed(self.entry_errors)

    @property
    def test_values(self) -> dict[str, Any] | None:
        """Each estimate over its standard error: t for least squares, and otherwise z."""
        return None if self.entry_tests is None else self._keyed(self.entry_tests)

    @property
    def p_values(self) -> dict[str, Any] | None:
        return None if self.entry_p_values is None else self._keyed(self.entry_p_values)

    def conf_int(self, level: float | None = None) -> dict[str, tuple[Any, Any]] | None:
        if self.entry_errors is None:
            return None
        low, high = map(self._keyed, self._ends(self.level if level is None else level))
        return {key: (low[key], high[key]) for key in low}

    def _ends(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        assert self.entry_errors is not None
        reach = self.entry_errors * self.uncertainty.quantile(level)
        low, high = self.theta - reach, self.theta + reach
        for k, values in self.restricted.items():
            low[k], high[k] = in_range(values, self.theta[k], reach[k])
        if (spread := self.uncertainty.spread) and (df := self.uncertainty.df):
            k = self.entry_names.index(spread.key)
            low[k], high[k] = spread.interval(self.theta[k], df, level)
        return low, high

    @property
    def entry_names(self) -> tuple[str, ...]:
        """One for each entry of `theta`, and for each row of `covariance`."""
        return self.problem.keys

    def _keyed(self, values: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.problem.keys, values.tolist(), strict=True))


@np.errstate(all="ignore")
def _lengths(rows: np.ndarray) -> np.ndarray:
    """Scaled first, if the square of an entry may overflow or vanish."""
    if not isinstance(rows, np.ndarray):  # sparse, in a fit by levels
        return np.sqrt((rows * rows).sum(axis=1))
    squares = np.vecdot(rows, rows)
    odd = [k for k, value in enumerate(squares.tolist()) if not 1e-200 < value < 1e200]
    if not (odd and rows[odd].any()):
        return np.sqrt(squares)
    size = np.maximum(abs(rows).max(axis=1), np.finfo(float).tiny)
    return np.where(size == np.inf, size, size * np.linalg.norm(rows / size[:, None], axis=1))
