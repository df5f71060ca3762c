"""What the figures of one problem share: its fit, a sample of its rows, and runs of descent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from symreg.core import tree as t
from symreg.core.errors import MathError, OptionError, printable
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.document import phrase, unicode
from symreg.document.blocks import Inline, say
from symreg.document.opening import plain
from symreg.fitting import Fit, Outcome, Settings, fit_problem, minimise
from symreg.fitting.outcome import Diverged
from symreg.fitting.structure import linear_predictor
from symreg.kernels import Bound, bind_block, evaluator, kernel

MOST_ROWS = 2000  # that are drawn
WORST_CONDITION = 1000  # beyond it the plain loop crawls, and descent is shown on scaled columns


@dataclass(frozen=True)
class Scene:
    problem: Problem
    rows: Rows | None
    settings: Settings = field(default_factory=Settings)
    lang: str = "en"
    known: Fit | None = None

    @cached_property
    def fit(self) -> Fit:
        """The minimum itself: --rate and --max-steps shape only the descent that is drawn."""
        start = Settings(start=self.settings.start, seed=self.settings.seed)
        fit = self.known or fit_problem(self.problem, self.rows, start)
        if not fit.converged:
            raise MathError(f"not converged: {fit.outcome.reason}")
        return fit

    @cached_property
    def block(self) -> Block:
        return self.rows.sample(MOST_ROWS) if self.rows else ()

    @property
    def is_sample(self) -> bool:
        return bool(self.rows and self.rows.count > MOST_ROWS)

    @cached_property
    def observed(self) -> np.ndarray:
        return evaluator([self.problem.target], self.problem)(self.fit.theta, self.block)[0]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.bound.predict(self.fit.theta)

    @cached_property
    def bound(self) -> Bound:
        """The loss on the sample."""
        return bind_block(self.problem, self.block)

    @cached_property
    def loss(self) -> Callable[[np.ndarray], float]:
        """The loss on all rows. A large table's is estimated from the sample, unless quadratic."""
        whole = self.fit.outcome.quadratic
        return whole.value if whole else lambda theta: self._derivatives(theta, 0)[0]

    def _derivatives(self, theta: np.ndarray, order: Literal[0, 2]) -> tuple[Any, ...]:
        if not self.is_sample:
            return self.bound.derivatives(theta, order)
        summed = kernel(self.problem)
        sums = summed.sums(theta, self.block, order) * self.fit.n / MOST_ROWS
        return summed.finish(theta, sums, self.fit.n, order)

    @cached_property
    def rates(self) -> tuple[float, float] | None:
        """The best rate and the stable limit at the minimum, where the loss curves there."""
        whole = self.fit.outcome.quadratic
        hessian = whole.hessian() if whole else self._derivatives(self.fit.theta, 2)[2]
        if not np.isfinite(hessian).all():
            return None
        low, high = np.linalg.eigvalsh(hessian)[[0, -1]]
        return (2 / (max(low, 0) + high), 2 / high) if high > 0 else None

    @cached_property
    def rate(self) -> float | None:
        """The user's rate, or one whose zigzag dies out, where the plain loop gets anywhere."""
        if self.settings.rate or not self.rates or not self.problem.is_quadratic:
            return self.settings.rate
        best, limit = self.rates
        return min(best, 0.85 * limit) if 1 - best / limit > 1 / WORST_CONDITION else None

    @cached_property
    def start(self) -> np.ndarray:
        """Zero where that is a sensible start, and otherwise somewhere around the minimum."""
        theta = self.fit.theta
        near = theta + np.where(theta, 0.5 * abs(theta), 1) * (-1.0) ** np.arange(1, len(theta) + 1)
        zero = np.zeros_like(theta)
        slope = self.bound.grad(zero)
        simple = linear_predictor(self.problem) or self.rows is None
        usable = simple and np.isfinite(slope).all() and slope.any()
        start = zero if usable and not np.allclose(theta, 0, atol=1e-300) else near
        return np.array([self.settings.start.get(k, value) for k, value in enumerate(start)])

    def descend(self, rate: float | None, steps: int, method: str = "gd") -> Outcome:
        """A run from the start, even one that diverges."""
        start = dict(enumerate(self.start.tolist()))
        settings = Settings(method, start, rate=rate, epochs=steps, seed=self.settings.seed)
        try:
            return minimise(self.problem, self.rows, settings)
        except Diverged as error:
            if error.outcome is None:
                raise
            return error.outcome

    def level_of_rows(self, source: str) -> np.ndarray:
        """For each row, the place of its category among the levels."""
        names = dict(self.problem.levels)[source]
        index = np.zeros(len(self.block[0]), int)
        for column, held in zip(self.problem.columns, self.block, strict=True):
            if column.source == source and column.level is not None:
                index[held > 0] = names.index(column.level)
        return index

    def words(self, key: str, **args: Inline) -> str:
        return phrase(say(f"plot.{key}", **args), self.lang)

    def label(self, tree: t.Node | None) -> str:
        assert tree
        return unicode(plain(tree)).replace("`", "")

    def parameter(self, k: int) -> str:
        key, name = self.problem.parameters[k], self.problem.theta[k]
        return self.label(name) if key == name.text else printable(key)

    def require(self, kind: str, met: object, need: str) -> None:
        if not met:
            raise OptionError(f"the figure {kind} needs {need}.")
