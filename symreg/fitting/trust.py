"""The trust-region method, within bounds.

On JᵀJ it is Levenberg and Marquardt's method, and on the Hessian it is Newton's.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from symreg.fitting.objective import Local, Objective


class Spectrum(NamedTuple):
    """A quadratic model along its principal axes, in scaled parameters."""

    axes: np.ndarray  # a column for each axis: the change in theta for a unit step along it
    curvature: np.ndarray  # ascending
    slope: np.ndarray
    floor: float  # a curvature that rounding could explain

    @property
    def decrement(self) -> float:
        """How far the model falls to its minimum."""
        if len(self.curvature) and self.curvature[0] < -self.floor:
            return math.inf
        return self.fall(self.slope)

    def fall(self, slope: np.ndarray) -> float:
        return float(slope @ (slope / np.maximum(self.curvature, self.floor))) / 2

    def newton(self) -> np.ndarray:
        return -self.slope / np.maximum(self.curvature, self.floor)

    def step(self, radius: float) -> np.ndarray:
        """The step to the model's lowest point within the radius: (H + λI)s = -g."""
        shifted = np.maximum(self.curvature - min(self.curvature[0], 0), self.floor)
        step = -self.slope / shifted
        length = math.sqrt(step @ step)
        if length < radius and self.curvature[0] < -self.floor:
            step[0] += math.copysign(math.sqrt(radius**2 - length**2), step[0])  # off a saddle
        for _ in range(50):
            if not length > 1.1 * radius:
                break
            # Newton's method on 1/length, which is nearly linear in λ.
            unit = step / length
            shifted = shifted + (length / radius - 1) / (unit @ (unit / shifted))
            step = -self.slope / shifted
            length = math.sqrt(step @ step)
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


def spectrum(objective: Objective, here: Local, scale: np.ndarray, free: np.ndarray) -> Spectrum:
    """The model of the loss over the free parameters."""
    basis = np.diag(1 / scale)[:, free]
    curvature, vectors = np.linalg.eigh(basis.T @ here.hessian @ basis)
    floor = 1e-14 * len(scale)
    if len(curvature) and curvature[0] < 1e-11 and (root := objective.root(here)) is not None:
        _, singular, rows = np.linalg.svd(root @ basis)
        curvature, vectors, floor = singular[::-1] ** 2, rows[::-1].T, 1e-26
    axes = basis @ vectors
    slope = here.gradient @ axes
    if len(curvature) and curvature[0] < floor:
        # Following rounding error along a level valley would wander for ever.
        slope[(abs(curvature) < floor) & (slope**2 < 1e-10 * here.noise)] = 0
    return Spectrum(axes, curvature, slope, floor)


def trust_region(objective: Objective, theta: np.ndarray, limit: int) -> Run:
    """Descend until neither the loss nor, below its rounding, the gradient can be improved."""
    here = objective.local(objective.clip(theta))
    if here.value == math.inf:
        return Run(here, None, 0)
    free = np.ones(len(theta), dtype=bool)
    memory, moved = np.zeros(len(theta)), True
    depth = math.sqrt(abs(here.value))
    radius = (max(here.size, depth) if objective.rows else here.size / 2 or depth) or 1.0
    for steps in range(limit + 1):
        if moved:
            # A parameter whose effect collapses must not be set loose at once.
            memory = np.maximum(here.scale, 0.6 * memory)
            scale = np.where(memory > 1e-150, memory, 1.0)
            if objective.bounded:
                free = ~objective.blocks(here.theta, -here.gradient)
            model = spectrum(objective, here, scale, free)
            noise, decrement = here.noise, model.decrement
        if decrement <= noise:
            change = model.axes @ model.newton()
            exact_fit = decrement > 1e-9 * abs(here.value)
            if (abs(change) <= (2e-16 if exact_fit else 1e-12) * abs(here.theta)).all():
                here.theta = objective.clip(here.theta + change)
                break
        elif objective.bounded:
            change, fall = _step_within_bounds(objective, here, model, scale, free, radius)
        else:
            step = model.step(radius)
            change, fall = model.axes @ step, -step @ (model.slope + model.curvature * step / 2)
        if steps == limit or here.value < -1e100:
            return Run(here, model, steps, exhausted=steps == limit)
        trial = objective.local(objective.clip(here.theta + change))
        if decrement <= noise:
            # The loss can no longer tell better from worse, but the gradient can.
            flatter = model.fall(trial.gradient @ model.axes) < 0.98 * decrement
            if not (moved := flatter and trial.value <= here.value + noise):
                break
        else:
            gain = (here.value - trial.value) / fall if fall > 0 else -1.0
            length = math.hypot(*(scale * change).tolist())
            if gain < 0.25:
                radius = min(radius, length) / 4
            elif gain > 0.75:
                radius = max(radius, 2 * length)
            if not (moved := gain > 1e-4) and not fall > 1e-3 * noise:
                break
        if moved:
            here = trial
    return Run(here, model, steps)


def _step_within_bounds(
    objective: Objective,
    here: Local,
    model: Spectrum,
    scale: np.ndarray,
    free: np.ndarray,
    radius: float,
) -> tuple[np.ndarray, float]:
    """The better of the step folded onto the bounds and the step cut short, and its fall."""
    change = model.axes @ model.step(radius)
    while (stuck := free & objective.blocks(here.theta, change)).any() and (free > stuck).any():
        free = free > stuck
        model = spectrum(objective, here, scale, free)
        change = model.axes @ model.step(radius)
    folded = objective.clip(here.theta + change) - here.theta
    outside = objective.clip(here.theta + change) != here.theta + change
    # A hair past the bound, so that clipping lands on it exactly.
    share = np.min(folded[outside] / change[outside], initial=1.0) * (1 + 1e-12 * outside.any())

    def fall(change: np.ndarray) -> float:
        step = (scale**2 * change) @ model.axes
        return float(-step @ (model.slope + model.curvature * step / 2))

    best = max(np.where(outside, folded * (1 + 1e-12), change), share * change, key=fall)
    return best, fall(best)
