"""The trust-region method, within bounds.

On JᵀJ it is Levenberg and Marquardt's method, and on the Hessian it is Newton's.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from symreg.fitting.objective import Local, Objective
from symreg.fitting.outcome import Finding


class Spectrum:
    """A quadratic model along its principal axes, in scaled parameters."""

    def __init__(
        self, axes: np.ndarray, curvature: np.ndarray, slope: np.ndarray, floor: float
    ) -> None:
        self.axes = axes  # a column for each axis: the change in theta for a unit step along it
        self.curvature, self.slope = curvature, slope  # the curvatures ascend
        self.floor = floor  # a curvature that rounding could explain
        self.convex = not len(curvature) or curvature[0] >= -floor
        self.newton = -slope / np.maximum(curvature, floor)
        # How far the model falls to its minimum.
        self.decrement = -float(slope.dot(self.newton)) / 2 if self.convex else math.inf

    def with_slope(self, slope: np.ndarray) -> Spectrum:
        return Spectrum(self.axes, self.curvature, slope, self.floor)

    def fall(self, step: np.ndarray) -> float:
        if step is self.newton:
            return self.decrement
        return -float(step.dot(self.slope + self.curvature * step / 2))

    def step(self, radius: float) -> np.ndarray:
        """The step to the model's lowest point within the radius: (H + λI)s = -g."""
        if self.convex and self.newton.dot(self.newton) <= 1.2 * radius * radius:
            return self.newton
        shifted = np.maximum(self.curvature - min(self.curvature[0], 0), self.floor)
        step = -self.slope / shifted
        length = math.sqrt(step.dot(step))
        if length < radius and not self.convex:  # on a saddle, which has no slope to follow
            step[0] += math.copysign(radius * math.sqrt(1 - (length / radius) ** 2), step[0])
        for _ in range(50):
            if not length > 1.1 * radius:
                break
            # Newton's method on 1/length, which is nearly linear in λ.
            unit = step / length
            shifted = shifted + (length / radius - 1) / unit.dot(unit / shifted)
            step = -self.slope / shifted
            length = math.sqrt(step.dot(step))
        return step


class Run(NamedTuple):
    """Where the iteration stopped. `diagnosis` says what kind of place that is."""

    here: Local
    model: Spectrum | None  # None if the loss is undefined at the start
    steps: int
    exhausted: bool = False

    @property
    def stationary(self) -> bool:
        return bool(self.model and self.model.decrement <= 1e3 * self.here.noise)

    def after(self, earlier: Run) -> Run:
        return self._replace(steps=earlier.steps + self.steps)

    def finding(self, flaw: str = "", hopeless: bool = False) -> Finding:
        return Finding(self.here.theta, self.here.value, self.steps, flaw, hopeless)


def spectrum(
    objective: Objective, here: Local, scale: np.ndarray, free: np.ndarray | None
) -> Spectrum:
    """The model of the loss over the free parameters, which by default are all."""
    stretch = (1 / scale)[:, None]
    scaled = here.hessian * stretch * stretch.T
    curvature, vectors = np.linalg.eigh(scaled if free is None else scaled[free][:, free])
    floor = 1e-14 * len(scale)
    weak = len(curvature) and curvature[0] < 1e-11
    if weak and (root := objective.root(here)) is not None:
        _, singular, rows = np.linalg.svd((root / scale)[:, slice(None) if free is None else free])
        curvature, vectors, floor = singular[::-1] ** 2, rows[::-1].T, 1e-26
    axes = (vectors if free is None else np.eye(len(scale))[:, free] @ vectors) * stretch
    slope = here.gradient.dot(axes)
    if weak:
        # Following rounding error along a level valley would wander for ever.
        slope[(abs(curvature) < floor) & (slope**2 < 1e-10 * here.noise)] = 0
    return Spectrum(axes, curvature, slope, floor)


def trust_region(objective: Objective, theta: np.ndarray, limit: int) -> Run:
    """Descend until neither the loss nor, below its rounding, the gradient can be improved."""
    here = objective.local(objective.clip(theta))
    if here.value == math.inf:
        return Run(here, None, 0)
    depth = math.sqrt(abs(here.value))
    radius = (max(here.size, depth) if objective.rows else here.size / 2 or depth) or 1.0
    memory, moved, hurried = here.scale, True, False
    for steps in range(limit + 1):
        if moved:
            # A parameter whose effect collapses must not be set loose at once.
            memory = np.maximum(here.scale, 0.6 * memory)
            scale = memory + (memory < 1e-150)
            free = ~objective.blocks(here.theta, -here.gradient) if objective.bounded else None
            model = spectrum(objective, here, scale, free)
            if model.decrement <= here.noise:
                return _polish(objective, Run(here, model, steps), limit)
            near = not hurried and model.decrement < 1e-3 * abs(here.value)
            if near and _is_worth_keeping(objective, model):
                # So near, full steps on this one model nearly always finish the job.
                hurried, run = True, _polish(objective, Run(here, model, steps), limit)
                if run.model and run.model.decrement <= run.here.noise:
                    return run
        if steps == limit or here.value < objective.bottom:
            return Run(here, model, steps, exhausted=steps == limit)
        if free is None:
            step = model.step(radius)
            change = model.axes.dot(step)
        else:
            change, step = _step_within_bounds(objective, here, model, scale, free, radius)
        trial, fall = objective.local(objective.clip(here.theta + change)), model.fall(step)
        gain = (here.value - trial.value) / fall if fall > 0 else -1.0
        if gain < 0.25:
            radius = min(radius, math.sqrt(step.dot(step))) / 4
        elif gain > 0.75:
            radius = max(radius, 2 * math.sqrt(step.dot(step)))
        if moved := gain > 1e-4:
            here = trial
        elif not fall > 1e-3 * here.noise:
            break
    return Run(here, model, steps)


def _is_worth_keeping(objective: Objective, model: Spectrum) -> bool:
    """Near a sound minimum the curvature hardly changes, and on few rows it is the main cost."""
    return not objective.bounded and objective.count < 10_000 and model.curvature[0] > 1e-6


def _polish(objective: Objective, run: Run, limit: int) -> Run:
    """Full steps, judged on the gradient: the loss can no longer tell better from worse."""
    here, model, steps, _ = run
    assert model
    settled = _is_worth_keeping(objective, model)
    while steps < limit:
        change = model.axes.dot(model.newton)
        last = 2e-16 if model.decrement > 1e-9 * abs(here.value) else 1e-12
        if (abs(change) <= last * abs(here.theta)).all():
            here.theta = objective.clip(here.theta + change)
            break
        trial = objective.local(objective.clip(here.theta + change))
        ahead = model.with_slope(trial.gradient.dot(model.axes))
        if not (
            ahead.decrement < 0.98 * model.decrement and trial.value <= here.value + here.noise
        ):
            break
        settled = settled and ahead.decrement < 0.01 * model.decrement
        if not settled:
            free = ~objective.blocks(trial.theta, -trial.gradient) if objective.bounded else None
            ahead = spectrum(objective, trial, trial.scale + (trial.scale < 1e-150), free)
        here, model, steps = trial, ahead, steps + 1
    return Run(here, model, steps)


def _step_within_bounds(
    objective: Objective,
    here: Local,
    model: Spectrum,
    scale: np.ndarray,
    free: np.ndarray,
    radius: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The better of a step folded onto the bounds and one cut short: in theta, and on the axes."""
    change = model.axes @ model.step(radius)
    while (stuck := free & objective.blocks(here.theta, change)).any() and (free > stuck).any():
        free = free > stuck
        fewer = spectrum(objective, here, scale, free)
        change = fewer.axes @ fewer.step(radius)
    inside = objective.clip(here.theta + change)
    if (outside := inside != here.theta + change).any():
        # A hair past the bound, so that clipping lands on it exactly.
        folded = np.where(outside, (inside - here.theta) * (1 + 1e-12), change)
        short = change * np.min(folded[outside] / change[outside])
        change = max(folded, short, key=lambda c: model.fall((scale**2 * c) @ model.axes))
    return change, (scale**2 * change) @ model.axes
