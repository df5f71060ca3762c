"""What the figures of one problem share: its fit, a sample of its rows, and runs of descent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from symreg.core.errors import MathError, OptionError, printable
from symreg.core.problem import Problem
from symreg.core.tree import Name
from symreg.data import Block, Rows
from symreg.document import phrase, unicode
from symreg.document.blocks import Inline, say
from symreg.document.opening import notation, without_indices
from symreg.fitting import Fit, Outcome, Settings, fit_problem, minimise
from symreg.fitting.arrays.design import evaluate
from symreg.fitting.matrices import columns
from symreg.fitting.outcome import Diverged, limits
from symreg.kernels import Bound, bind_block, kernel

MOST_ROWS = 2000  # that are drawn
HOPELESS_CONDITION = 50_000  # beyond it no rate arrives in as many steps as a figure can show
_WORST_CONDITION = 1000  # beyond it the plain loop crawls, and descent is shown on scaled columns
_TRIAL_STEPS = 96  # descent that finds its own rate spends some on trials, which it leaves out


def until(run: Outcome, step: int) -> Outcome:
    """The first part of a run."""
    kept = np.asarray(run.recorded) <= step
    path, history, recorded = (np.asarray(a)[kept] for a in (run.path, run.history, run.recorded))
    end = {"theta": path[-1], "loss": history[-1], "steps": recorded[-1]}
    return replace(run, path=path, history=history, recorded=recorded, **end)


@dataclass(frozen=True)
class Scene:
    problem: Problem
    rows: Rows | None
    settings: Settings = field(default_factory=Settings)
    lang: str = "en"
    known: Fit | None = None
    xscale: str | None = None  # "linear" or "log"; None leaves the choice to the figure
    yscale: str | None = None

    @cached_property
    def fit(self) -> Fit:
        """The minimum itself: --rate and --max-steps shape only the descent that is drawn."""
        start = Settings(
            start=self.settings.start, bounds=self.settings.bounds, seed=self.settings.seed
        )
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

    @property
    def sample_note(self) -> str | None:
        if not self.is_sample:
            return None
        return self.words("sample", shown=f"{MOST_ROWS:,}", rows=f"{self.fit.n:,}")

    @property
    def is_one_curve(self) -> bool:
        return len(self.problem.inputs) == 1 and not self.problem.levels

    @property
    def has_one_sigma(self) -> bool:
        """Whether the loss treats every row's error as the same bell curve."""
        analysis = self.problem.analysis
        return bool(self.rows) and analysis.squares_residual and analysis.weight == 1

    @cached_property
    def observed(self) -> np.ndarray:
        if self.problem.has_arrays and self.problem.response:
            return evaluate(self.problem, self.problem.response, self.fit.theta, self.block)
        return columns(self.problem, (self.problem.target,), self.fit.theta, self.block)[:, 0]

    @cached_property
    def predicted(self) -> np.ndarray:
        if self.problem.grouping:
            return columns(self.problem, (self.problem.model,), self.fit.theta, self.block)[:, 0]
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

    def _derivatives(self, theta: np.ndarray, order: Literal[0, 1, 2]) -> tuple[Any, ...]:
        if not self.is_sample:
            return self.bound.derivatives(theta, order)
        summed = kernel(self.problem)
        sums = summed.sums(theta, self.block, order) * self.fit.n / MOST_ROWS
        return summed.finish(theta, sums, self.fit.n, order)

    @cached_property
    def curvatures(self) -> tuple[float, float] | None:
        """The smallest and the largest at the minimum, where the loss curves there."""
        whole = self.fit.outcome.quadratic
        hessian = whole.hessian() if whole else self._derivatives(self.fit.theta, 2)[2]
        if not np.isfinite(hessian).all():
            return None
        low, high = np.linalg.eigvalsh(hessian)[[0, -1]]
        return (max(low, 0), high) if high > 0 else None

    @property
    def rates(self) -> tuple[float, float] | None:
        """The best rate and the stable limit."""
        return self.curvatures and (2 / sum(self.curvatures), 2 / self.curvatures[1])

    @property
    def condition(self) -> float:
        """The largest curvature at the minimum over the smallest."""
        low, high = self.curvatures or (0, 1)
        return high / low if low else np.inf

    @property
    def steady_rate(self) -> float | None:
        """The best rate, held far enough below the limit for its zigzag to die out."""
        return min(self.rates[0], 0.85 * self.rates[1]) if self.rates else None

    @cached_property
    def rate(self) -> float | None:
        """The user's rate, or the steady one where the plain loop gets anywhere."""
        is_safe = self.problem.is_quadratic or not (self.rows or self.settings.start)
        is_plain = is_safe and self.condition < _WORST_CONDITION
        return self.settings.rate or (self.steady_rate if is_plain else None)

    @cached_property
    def start(self) -> np.ndarray:
        """The user's values; else zero, or a point around the minimum, from which descent works."""
        theta = self.fit.theta
        away = np.where(theta, abs(theta), 2) * (-1.0) ** np.arange(1, len(theta) + 1)
        choices = [theta + sign * away / 2**k for k in range(1, 9) for sign in (1, -1)]
        zero = np.zeros_like(theta)
        slope = self.bound.grad(zero)
        simple = self.problem.analysis.linear_predictor or self.rows is None
        if simple and np.isfinite(slope).all() and slope.any() and theta.any():
            choices.insert(0, zero)
        lower, upper = limits(self.settings, len(theta), self.problem.parameters.__getitem__)
        choices = [choice.clip(lower, upper) for choice in choices]
        start = next(filter(self._settles, choices), choices[0])
        return np.array([self.settings.start.get(k, value) for k, value in enumerate(start)])

    def _settles(self, start: np.ndarray) -> bool:
        """Whether this is in the minimum's own basin, and the rate derived there serves here."""
        if self.problem.is_quadratic or not self.steady_rate or len(start) > 2:
            return True
        centre, theta = self.fit.theta, start
        way = np.linspace(start, centre, 20, endpoint=False)
        if not all(self._derivatives(point, 1)[1] @ (centre - start) < 0 for point in way):
            return False
        for _ in range(40):
            theta = theta - self.steady_rate * self._derivatives(theta, 1)[1]
            if not (abs(theta - centre) <= 4 * abs(start - centre) + abs(centre)).all():
                return False
        return self.loss(theta) < self.loss(start)

    def descend(self, rate: float | None, steps: int, method: str = "gd") -> Outcome:
        """A run from the start, even one that diverges."""
        spare = _TRIAL_STEPS if method == "gd" and not rate else 0
        start = dict(enumerate(self.start.tolist()))
        settings = replace(
            self.settings,
            method=method,
            start=start,
            rate=rate,
            epochs=steps + spare,
            max_steps=None,
        )
        try:
            return until(minimise(self.problem, self.rows, settings), steps)
        except Diverged as error:
            if error.outcome is None:
                raise
            return until(error.outcome, steps)

    def level_of_rows(self, source: str) -> np.ndarray:
        """For each row, the place of its category among the levels."""
        names = dict(self.problem.levels)[source]
        index = np.zeros(len(self.block[0]), int)
        for column, held in zip(self.problem.columns, self.block, strict=True):
            if column.source == source and column.codes:
                return held.astype(int)
            if column.source == source and column.level is not None:
                index[held > 0] = names.index(column.level)
        return index

    def words(self, key: str, **args: Inline) -> str:
        return phrase(say(f"plot.{key}", **args), self.lang)

    @property
    def response(self) -> str:
        tree = self.problem.response
        assert tree
        sources = {column.name: column.source for column in self.problem.columns}
        return (
            printable(sources.get(tree, tree.text))
            if isinstance(tree, Name)
            else unicode(without_indices(tree)).replace("`", "")
        )

    def parameter(self, k: int) -> str:
        key, name = self.problem.parameters[k], self.problem.theta[k]
        return (
            unicode(name, notation(self.problem)).strip("`") if key == name.text else printable(key)
        )

    def require(self, kind: str, met: object, need: str) -> None:
        if not met:
            raise OptionError(f"the figure {kind} needs {need}.")
