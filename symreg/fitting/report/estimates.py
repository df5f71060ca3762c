"""The estimates, with their errors, tests and intervals."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from symreg.core.problem import Column, Problem
from symreg.data import Adjustments, Rows
from symreg.fitting.arrays.inference import information_kind
from symreg.fitting.inference.covariance import Uncertainty, uncertainty
from symreg.fitting.inference.distributions import two_sided
from symreg.fitting.inference.goodness import Statistics, statistics
from symreg.fitting.outcome import Outcome
from symreg.fitting.validation import Score


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """The numbers of a fit. Its statistics are worked out on first use."""

    problem: Problem
    rows: Rows | None
    outcome: Outcome
    dropped: int = 0  # rows left out for a missing value
    scores: dict[str, Score] = field(default_factory=dict)  # by part of a split or of the folds
    level: float = 0.95
    lang: str = "en"
    adjustments: Adjustments = field(default_factory=Adjustments)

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
        factor = self.outcome.factor
        if factor is not None and (kind := information_kind(self.problem, self.rows)):
            return Uncertainty(kind, factor)
        return self._uncertainty(self.rows)

    def _uncertainty(self, rows: Rows) -> Uncertainty:
        return uncertainty(self.problem, rows, self.outcome)

    @cached_property
    def statistics(self) -> Statistics:
        if self.rows is None:
            return Statistics()
        return statistics(self.problem, self.rows, self.outcome, self.uncertainty.kind)

    @property
    def ranges(self) -> dict[Column, tuple[float, float]]:
        """The lowest and the highest value of each input."""
        return self.statistics.ranges

    @property
    def covariance(self) -> np.ndarray | None:
        factor = self.uncertainty.factor
        with np.errstate(over="ignore"):
            return None if factor is None else factor @ factor.T

    @cached_property
    def _errors(self) -> np.ndarray | None:
        factor = self.uncertainty.factor
        return None if factor is None else _lengths(factor)

    @cached_property
    def _tests(self) -> np.ndarray | None:
        with np.errstate(all="ignore"):
            return None if self._errors is None else self.theta / self._errors

    @property
    def stderr(self) -> dict[str, Any] | None:
        """None where no covariance is valid; `uncertainty.kind` says why."""
        return None if self._errors is None else self._keyed(self._errors)

    @property
    def test_values(self) -> dict[str, Any] | None:
        """Each estimate over its standard error: t for least squares, and otherwise z."""
        return None if self._tests is None else self._keyed(self._tests)

    @property
    def p_values(self) -> dict[str, Any] | None:
        tests = self._tests
        return None if tests is None else self._keyed(two_sided(tests, self.uncertainty.df))

    def conf_int(self, level: float | None = None) -> dict[str, tuple[Any, Any]] | None:
        if (errors := self.stderr) is None:
            return None
        reach = self.uncertainty.quantile(self.level if level is None else level)
        return {k: (v - reach * errors[k], v + reach * errors[k]) for k, v in self.params.items()}

    @property
    def entry_names(self) -> tuple[str, ...]:
        """One for each entry of `theta`, and for each row of `covariance`."""
        return self.problem.parameters

    def _keyed(self, values: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.problem.parameters, values.tolist(), strict=True))


def _lengths(rows: np.ndarray) -> np.ndarray:
    """Scaled first, since the square of an entry may overflow."""
    size = np.maximum(abs(rows).max(axis=1), np.finfo(float).tiny)
    with np.errstate(invalid="ignore"):
        return np.where(size == np.inf, size, size * np.linalg.norm(rows / size[:, None], axis=1))
