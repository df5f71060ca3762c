"""The scaling and the rate that descent derives from the Hessian."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symreg.core import calculus
from symreg.core.functions import Sigmoid, varies
from symreg.core.problem import Problem
from symreg.fitting import structure
from symreg.fitting.loop import Pace
from symreg.fitting.objective import Local, Objective
from symreg.fitting.smoothing import has_kinks, smoothed


def curvature(objective: Objective, theta: np.ndarray) -> Local:
    """The local model. Kinks have no curvature to read, so they are first rounded off."""
    if objective.gauss_newton or not has_kinks(objective.problem):
        return objective.local(theta)
    wide = smoothed(objective, theta).local(np.r_[theta, 1])
    return Local(theta, wide.value, wide.gradient[:-1], wide.hessian[:-1, :-1])


def sharpness(hessian: np.ndarray, batch: float = np.inf) -> float:
    """The largest curvature that a step meets. One row's is about the sum of them all."""
    if not np.isfinite(hessian).all():
        return np.inf
    spectrum = abs(np.linalg.eigvalsh(hessian))
    return float(spectrum.max() + spectrum.sum() / batch)


def derived_pace(objective: Objective, here: Local, batch: int, adam: bool) -> Pace:
    """Centre and scale each term, and take the rate that the curvature then allows."""
    size, hessian = len(here.theta), here.hessian
    transform, mean = np.eye(size), np.zeros(size)
    intercept = _intercept(objective.problem)
    free = (
        intercept is not None
        and objective.upper[intercept] == -objective.lower[intercept] == np.inf
    )
    if free and hessian[intercept, intercept] > 0:
        mean = hessian[intercept] / hessian[intercept, intercept]
        mean[intercept] = 0
        transform[intercept] -= mean
    centred = transform.T @ hessian @ transform
    cancelled = (abs(centred.diagonal()) < 1e-8 * hessian.diagonal()).any()
    if cancelled and (root := objective.root(here)) is not None:
        centred = (root @ transform).T @ (root @ transform)
    spread = np.sqrt(abs(centred.diagonal()))
    scale = 1 / np.where(spread > 0, spread, 1)
    centred = centred * np.outer(scale, scale)
    whole = batch >= objective.count
    rate = 1 / (sharpness(centred, np.inf if whole else batch / 2) or 1)
    gentlest = max(abs(np.linalg.eigvalsh(centred)).min(), 1e-12)
    # Noisy steps must shrink as 1/t, yet no sooner than the gentlest direction is crossed.
    noisy = not whole or (structure.has_steps(objective.problem) and not objective.gauss_newton)
    decay = rate * gentlest / 4 if noisy else 0.0
    if adam:
        # Its steps have the rate's own length, so the rate is a share of the way to go.
        distance = np.linalg.norm(here.gradient @ transform * scale)
        rate, decay = distance / 20, min(decay, 1e-2)
    return Pace(float(rate), float(decay), scale, mean, intercept or 0)


@structure.remembered
def _intercept(problem: Problem) -> int | None:
    """The place of a parameter that adds the same amount on every row."""
    inner = problem.model.args[0] if isinstance(problem.model, Sigmoid | sp.exp) else problem.model
    slopes = (calculus.partial(inner, parameter) for parameter in problem.symbols)
    return next((k for k, slope in enumerate(slopes) if slope != 0 and not varies(slope)), None)
