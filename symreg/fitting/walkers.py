"""The state of a descent, on a loss reduced to sums or on the rows themselves."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from symreg.core.functions import N
from symreg.fitting import loop, structure
from symreg.fitting.diagnosis import Finding
from symreg.fitting.domain import check_rows
from symreg.fitting.linear import quadratic_of
from symreg.fitting.minimum import best_minimum, nearest_minimum
from symreg.fitting.objective import Local, Objective
from symreg.fitting.outcome import Settings
from symreg.fitting.pace import curvature, derived_pace, sharpness
from symreg.kernels import kernel
from symreg.kernels.quadratic import Quadratic

_NO_MOMENTS = np.empty((0, 0))
_LARGE = 100_000  # rows: a job of this size is not hurt by compiling


def _given_start(objective: Objective, settings: Settings) -> np.ndarray:
    start = [settings.start.get(k, 0.0) for k in range(len(objective.lower))]
    return objective.clip(np.array(start, dtype=float))


def _moving_part(path: np.ndarray, stride: int, moving: int) -> tuple[np.ndarray, list[int]]:
    """The records up to where the parameters stopped moving, and the steps to each."""
    periods = [min(stride, moving - done) for done in range(0, moving, stride)]
    return path[: len(periods)], periods


class QuadraticWalker:
    """After one pass over the rows, a step costs the same at any n."""

    stochastic = noisy = False
    steps_per_epoch = 1

    def __init__(self, objective: Objective, settings: Settings) -> None:
        assert objective.rows
        self.objective, self.theta = objective, _given_start(objective, settings)
        self.quadratic = quadratic = quadratic_of(objective.problem, objective.rows)
        self.value = quadratic.value
        size, b = len(self.theta), quadratic.intercept
        standard = quadratic.standardised()
        held = b is not None and np.isfinite([objective.lower[b], objective.upper[b]]).any()
        if settings.rate is None and not held:
            self._transform, hessian, slope = standard.transform, standard.hessian, standard.slope
        else:
            # A bound on the intercept would be no bound on one coordinate once terms are centred.
            hessian = quadratic.hessian()
            scale = np.ones(size) if settings.rate else 1 / np.sqrt(hessian.diagonal())
            self._transform, hessian = np.diag(scale), hessian * np.outer(scale, scale)
            slope = quadratic.grad(np.zeros(size)) * scale
        spectrum = np.linalg.eigvalsh(np.nan_to_num(hessian))
        self.rate = settings.rate or float(
            2 / (spectrum[-1] + max(spectrum[0], 1e-3 * spectrum[-1]))
        )
        self._table = np.column_stack([hessian, slope])
        self._bounds = np.array([objective.lower, objective.upper]) / self._transform.diagonal()
        self._z = (
            np.linalg.solve(self._transform, self.theta) if self.theta.any() else self.theta.copy()
        )
        self._work = 0
        self.default_epochs = 100_000 if settings.rate else max(100_000, 10**9 // (size + 8) ** 2)

    def local(self, theta: np.ndarray) -> Local:
        return Local(theta, *self.quadratic.value_and_grad(theta), self.quadratic.hessian())

    def minimum_near(self, theta: np.ndarray) -> Finding:
        least = np.array(self.quadratic.minimum, dtype=float)
        if (self.objective.clip(least) == least).all():
            return Finding(least, self.quadratic.least, 0)
        return nearest_minimum(self.objective, least)

    def stable_rate(self, theta: np.ndarray | None) -> float:
        return 2 / sharpness(self.quadratic.hessian())

    def advance(self, stride: int, records: int) -> tuple[np.ndarray, list[int]]:
        size = len(self._z)
        self._work += stride * records * (size + 3) ** 2
        descend, gradient = loop.descend, loop.quadratic_gradient
        if self._work > 3_000_000 or (self.objective.count >= _LARGE and self._work > 2000):
            descend, gradient = loop.compiled(descend), loop.compiled(gradient)
        path, pace = np.empty((records, size)), loop.plain(self.rate, size)
        arguments = (self._z, self._bounds, pace, _NO_MOMENTS, 0, stride, path)
        moving = descend(gradient, self._table, np.arange(1), 1, *arguments)
        return _moving_part(self.objective.clip(path @ self._transform.T), stride, moving)

    def reconsider(self, before: float, after: float) -> bool:
        return False


class RowWalker:
    """Every step reads rows: all of them, or a batch."""

    quadratic: Quadratic | None = None

    def __init__(self, objective: Objective, settings: Settings) -> None:
        problem, rows, count = objective.problem, objective.rows, objective.count
        if rows:
            check_rows(problem, rows)
        self.objective, self._settings, self.value = objective, settings, objective.value
        self._adam = settings.method == "adam"
        self._batch = min(
            settings.batch_size or {"sgd": 1, "adam": 32}.get(settings.method or "", count), count
        )
        self.stochastic = self._batch < count
        self.noisy = self.stochastic or (structure.has_steps(problem) and not problem.squares)
        self.steps_per_epoch = math.ceil(count / self._batch)
        self.default_epochs = int(np.clip(2 * 10**8 // count, 1000, 100_000))
        if self.stochastic:
            self.default_epochs = int(np.clip(10**7 // count, 50, 100 if settings.rate else 10_000))
        self.theta = self._start()
        self._previous = self.theta
        self._block = rows.load() if rows and (self.stochastic or rows.in_memory) else ()
        self._table: np.ndarray | None = None
        self._rng, self._order = (
            np.random.default_rng(settings.seed),
            np.arange(count if self._block else 1),
        )
        self._taken, self._caution = 0, 1.0
        self._moments = np.zeros((3, len(self.theta))) if self._adam else _NO_MOMENTS
        if settings.rate is None:
            self._pace = self._derive()
            self._moments[2:] = 1e-8 * self._pace.rate
        else:
            # The textbook steps on the batch's own loss: a sum over it, if the loss is a sum.
            summed = not (self._adam or problem.loss.has(N))
            self._pace = loop.plain(
                settings.rate * (self._batch / count if summed else 1), len(self.theta)
            )
            self._moments[2:] = 1e-8
        self.rate = settings.rate or self._pace.rate

    def _start(self) -> np.ndarray:
        """Zero, unless that is no place to start a nonlinear model from."""
        objective, settings = self.objective, self._settings
        start = _given_start(objective, settings)
        given = settings.rate or len(settings.start) == len(start)
        if given or structure.predictor(objective.problem):
            return start
        if (
            not objective.rows
            and abs(objective.local(start).gradient).max() > 0
            and self.value(start) < math.inf
        ):
            return start
        best = best_minimum(self._inner, settings.start, None)[0]
        there = curvature(objective, best.theta)
        # A little way up the side of the best basin.
        aside = np.sqrt(abs(there.value) / (10 * len(start))) / there.scale
        aside = np.fmin(aside, 0.1 * abs(best.theta))
        return objective.clip(
            np.array([settings.start.get(k, v) for k, v in enumerate(best.theta + aside)])
        )

    @property
    def _inner(self) -> Objective:
        inner = structure.without_wrapping(self.objective.problem)
        if inner == self.objective.problem:
            return self.objective
        return replace(self.objective, problem=inner, gauss_newton=bool(inner.squares))

    def _derive(self) -> loop.Pace:
        here = curvature(self.objective, self.theta)
        if here.value == math.inf:
            return loop.plain(1.0, len(self.theta))
        return derived_pace(self.objective, here, self._batch, self._adam)

    def local(self, theta: np.ndarray) -> Local:
        return curvature(self.objective, theta)

    def minimum_near(self, theta: np.ndarray) -> Finding:
        found = nearest_minimum(self._inner, theta)
        return replace(found, loss=self.value(found.theta))

    def stable_rate(self, theta: np.ndarray | None) -> float | None:
        """From the curvature at the minimum. Adam and kinks have no such limit."""
        problem = self.objective.problem
        if theta is None or self._adam or structure.has_steps(problem):
            return None
        hessian = self.objective.local(theta).hessian
        if self.stochastic and not problem.loss.has(N):
            hessian = hessian * self._batch / self.objective.count
        return 2 / (sharpness(hessian, self._batch if self.stochastic else math.inf) or math.nan)

    def advance(self, stride: int, records: int) -> tuple[np.ndarray, list[int]]:
        self._previous, self.theta = self.theta, self.theta.copy()
        path = np.empty((records, len(self.theta)))
        if not self.stochastic:
            return _moving_part(path, stride, self._run(stride, path))
        for _ in range(stride):
            self._rng.shuffle(self._order)
            self._run(self.steps_per_epoch, path)
        return path, [stride]

    def _run(self, stride: int, path: np.ndarray) -> int:
        descend, gradient = loop.descend, self._gradient
        steps = stride * len(path)
        if self._block and self._taken + steps > 20_000:
            from symreg.kernels.descent import row_function

            descend, gradient = loop.compiled(descend), row_function(self.objective.problem)
            if self._table is None:
                self._table = np.column_stack(self._block)
        pace = self._pace._replace(rate=self._pace.rate * self._caution)
        bounds = np.array([self.objective.lower, self.objective.upper])
        batch = min(self._batch, len(self._order))
        state = (self.theta, bounds, pace, self._moments, self._taken, stride, path)
        self._taken += steps
        return descend(gradient, self._table, self._order, batch, *state)

    def _gradient(
        self, theta: np.ndarray, table: np.ndarray, rows: np.ndarray, n: int, out: np.ndarray
    ) -> None:
        if self.stochastic:
            streamed = kernel(self.objective.problem)
            sums = streamed.sums(theta, [column[rows] for column in self._block], 1)
            out[:] = streamed.finish(theta, sums * (n / len(rows)), n, 1)[1]
        else:
            out[:] = self.objective.derivatives(theta, 1)[1]

    def reconsider(self, before: float, after: float) -> bool:
        """Adjust a derived rate after a leg. Returns whether the leg was undone."""
        tolerated = abs(before) * (1 if self.noisy or self._adam else 1e-12)
        undone = not after <= before + tolerated
        if undone:
            self.theta = self._previous
            self._moments[:2] = 0
        if undone or (self._adam and after > before):
            self._caution *= 0.5 if undone else 0.8
        elif not (self._adam or self.objective.problem.is_quadratic):
            self._pace = self._derive()
        return undone


Walker = QuadraticWalker | RowWalker
