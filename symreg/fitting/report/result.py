"""`Fit`: the estimates, and all that can be asked of them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from symreg.core.problem import Column, Problem
from symreg.core.text import to_text
from symreg.data import Block, Rows
from symreg.document import Printable
from symreg.document.blocks import Document
from symreg.fitting.inference.covariance import Uncertainty, uncertainty
from symreg.fitting.inference.distributions import two_sided
from symreg.fitting.inference.goodness import Statistics, statistics
from symreg.fitting.outcome import Outcome
from symreg.fitting.report import prediction
from symreg.fitting.report.numbers import jsonable
from symreg.fitting.report.summary import summary

if TYPE_CHECKING:
    from symreg.fitting.validation import Score


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Printable):
    """A fitted model. It prints as its summary, and works out its statistics on first use."""

    problem: Problem
    rows: Rows | None
    outcome: Outcome
    dropped: int = 0  # rows left out for a missing value
    scores: dict[str, Score] = field(default_factory=dict)  # by part of a split or of the folds
    predictions: prediction.Prediction | None = None  # those asked for with the fit
    level: float = 0.95
    lang: str = "en"

    @property
    def theta(self) -> np.ndarray:
        return self.outcome.theta

    @property
    def params(self) -> dict[str, float]:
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
        return uncertainty(self.problem, self.rows, self.outcome)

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

    @property
    def stderr(self) -> dict[str, float] | None:
        """None where no covariance is valid; `uncertainty.kind` says why."""
        factor = self.uncertainty.factor
        return None if factor is None else self._keyed(np.hypot.reduce(np.abs(factor), axis=1))

    @property
    def test_values(self) -> dict[str, float] | None:
        """Each estimate over its standard error: t for least squares, and otherwise z."""
        with np.errstate(all="ignore"):
            return self.stderr and self._keyed(self.theta / [*self.stderr.values()])

    @property
    def p_values(self) -> dict[str, float] | None:
        tests = self.test_values
        return tests and self._keyed(two_sided([*tests.values()], self.uncertainty.df))

    def conf_int(self, level: float | None = None) -> dict[str, tuple[float, float]] | None:
        if (errors := self.stderr) is None:
            return None
        reach = self.uncertainty.quantile(self.level if level is None else level)
        return {k: (v - reach * errors[k], v + reach * errors[k]) for k, v in self.params.items()}

    def predict(
        self, data: Any = None, /, level: float | None = None, **inputs: Any
    ) -> prediction.Prediction:
        """Predict at a table's rows, at named values such as `x=8.5`, or at the rows fitted."""
        if level is not None and data is None and "level" in self.problem.inputs:
            level, inputs = None, inputs | {"level": level}
        data, reading = (inputs or None, {}) if data is None else (data, inputs)
        return prediction.predict(self, data, self.level if level is None else level, reading)

    def band(self, block: Block, level: float = 0.95) -> prediction.Band:
        """The mean, and its confidence and prediction intervals, at rows of the input columns."""
        return prediction.band(self, block, level)

    def document(self, lang: str | None = None) -> Document:
        return summary(self, lang or self.lang)

    def to_json(self) -> dict[str, Any]:
        found, outcome = self.statistics, self.outcome
        hidden = ("ranges", "correlation")
        result = {
            "model": self.problem.model_text,
            "objective": to_text(self.problem.written_out),
            "inputs": self.problem.inputs,
            "params": self.params,
            "stderr": self.stderr,
            "loss": self.loss,
            "n": self.n,
            "dropped": self.dropped,
            "converged": self.converged,
            "reason": outcome.reason or None,
            "method": self.method,
            "steps": outcome.steps,
            "rate": outcome.rate,
            "started_beside_minimum": outcome.started_beside,
            "on_edge": outcome.on_edge,
            "other_minima": [
                {"params": self._keyed(other.theta), "loss": other.loss} for other in outcome.others
            ],
            "covariance_kind": self.uncertainty.kind,
            "covariance": self.covariance,
            "t_values" if self.uncertainty.df else "z_values": self.test_values,
            "p_values": self.p_values,
            "level": self.level,
            "conf_int": self.conf_int(),
            **{f.name: getattr(found, f.name) for f in fields(found) if f.name not in hidden},
            "correlation": found.correlation and asdict(found.correlation),
        }
        if outcome.history is not None:
            result["history"] = {
                "at": outcome.recorded,
                "loss": outcome.history,
                "validation_loss": outcome.validation_history,
                "path": outcome.path,
            }
        if self.scores:
            result["validation"] = {name: asdict(score) for name, score in self.scores.items()}
        if self.predictions is not None:
            result["predictions"] = self.predictions.to_json()
        return jsonable(result)

    def _keyed(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.problem.parameters, values.tolist(), strict=True))
