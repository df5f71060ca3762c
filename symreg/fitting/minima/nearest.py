"""The minimum that lies downhill from a point."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from symreg.fitting.minima.diagnosis import diagnose, out_of_steps, suspects
from symreg.fitting.minima.smoothing import through_kinks
from symreg.fitting.minima.trust import trust_region
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Finding

_LARGE = 20_000  # rows


def nearest_minimum(objective: Objective, theta: np.ndarray, limit: int | None = None) -> Finding:
    """Go downhill from theta. `limit` is the user's cap on the steps."""
    large = objective.count > _LARGE
    # Where the gradient jumps, a few steps are all that Newton's method is good for.
    jumpy = not objective.gauss_newton and objective.problem.has_steps
    if large and limit is None and not jumpy:
        theta = _head_start(objective, theta)
    budget = limit or (300 if large else 2000)
    run = trust_region(objective, theta, min(budget, 10) if jumpy else budget)
    doubtful = suspects(objective, run)
    if run.model and not doubtful:
        sound = objective.gauss_newton and not objective.bounded and run.model.curvature[0] > 1e-4
        return replace(run.finding(), gram=run.here.hessian) if sound else run.finding()
    if run.model and objective.gauss_newton and not run.exhausted:
        # JᵀJ cannot see a saddle, nor the curvature that large residuals add.
        exact = replace(objective, gauss_newton=False)
        second = trust_region(exact, run.here.theta, min(budget - run.steps, 100))
        if not suspects(exact, second):
            return second.after(run).finding()
    if run.exhausted and run.steps == limit:
        return run.finding(out_of_steps(run.steps))
    if objective.problem.has_kinks and math.isfinite(objective.value(run.here.theta)):
        left = limit - run.steps if limit else budget
        # The run has crept onto a kink, where the start still shows how wide to make it.
        start = run.here.theta if objective.gauss_newton or not theta.all() else theta
        found = through_kinks(objective, start, 4 if objective.gauss_newton else 1, left)
        if jumpy or not found.flaw:
            return replace(found, steps=run.steps + found.steps)
    return diagnose(objective, run, doubtful)


def _head_start(objective: Objective, theta: np.ndarray) -> np.ndarray:
    """Walk the long way on a sample, which leaves a few passes over all the rows."""
    sample = objective.on_sample(_LARGE // 5)
    run = trust_region(sample, theta, 2000)
    # A start that the sample cannot clearly better may already be better than the sample's.
    margin = 10 * len(theta) * sample.resolution(run.here.theta, run.here.value)
    better = sample.value(theta) > run.here.value + margin and not suspects(sample, run)
    return run.here.theta if better else theta
