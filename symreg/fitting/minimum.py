"""The nearest minimum, and the best one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symreg.fitting import structure
from symreg.fitting.diagnosis import Finding, diagnose, out_of_steps, suspects
from symreg.fitting.natural import natural
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Rival
from symreg.fitting.search import SAMPLE, promising_starts
from symreg.fitting.smoothing import has_kinks, through_kinks
from symreg.fitting.trust import trust_region

_RIVALRY = 4  # in squared standard errors: what a test at 5% could not tell from the best


def nearest_minimum(objective: Objective, theta: np.ndarray, limit: int | None = None) -> Finding:
    """Go downhill from theta. `limit` is the user's cap on the steps."""
    large = objective.count > 10 * SAMPLE
    if large and limit is None:
        # The long way is walked on a sample, which leaves a few passes over all the rows.
        sample = objective.on_sample(2 * SAMPLE)
        run = trust_region(sample, theta, 30 if structure.has_steps(sample.problem) else 2000)
        theta = theta if suspects(sample, run) else run.here.theta
    budget = (300 if large else 2000) if limit is None else limit
    stepped = structure.has_steps(objective.problem) and not objective.gauss_newton
    run = trust_region(objective, theta, min(budget, 10) if stepped else budget)
    doubtful = suspects(objective, run)
    if doubtful and run.model and objective.gauss_newton and not run.exhausted:
        # JᵀJ cannot see a saddle, nor the curvature that large residuals add.
        exact = replace(objective, gauss_newton=False)
        second = trust_region(exact, run.here.theta, min(budget - run.steps, 100))
        if not suspects(exact, second):
            run, doubtful = second._replace(steps=run.steps + second.steps), []
    if not doubtful:
        return Finding(run.here.theta, run.here.value, run.steps)
    if run.exhausted and run.steps == limit:
        return Finding(run.here.theta, run.here.value, run.steps, out_of_steps(run.steps))
    if run.model and has_kinks(objective.problem):
        left = budget - (0 if limit is None else run.steps)
        found = through_kinks(objective, run.here.theta, 4 if objective.gauss_newton else 1, left)
        if stepped or not found.flaw:
            return replace(found, steps=run.steps + found.steps)
    return diagnose(objective, run, doubtful)


def best_minimum(
    objective: Objective, hints: Mapping[int, float], limit: int | None
) -> tuple[Finding, tuple[Rival, ...]]:
    """Search for the lowest minimum, and for others that fit about as well."""
    sample = objective.on_sample(10 * SAMPLE)
    starts = promising_starts(sample, hints) or [objective.clip(np.ones(len(objective.lower)))]
    found: list[Finding] = []
    for start in starts:
        if found and sample.rows and sample.value(start) > _threshold(sample, starts[0]):
            continue
        finding = nearest_minimum(objective, natural(sample, start, hints), limit)
        if (tidied := natural(sample, finding.theta, hints)) is not finding.theta:
            finding = nearest_minimum(objective, tidied, limit)
        found.append(finding)
    lowest = min(found, key=lambda finding: finding.loss)
    if not math.isfinite(lowest.loss):
        return lowest, ()
    resolution = objective.resolution(lowest.theta, lowest.loss)
    noise = 1e3 * objective.local(lowest.theta).noise + 1e-18 * (objective.rows is None)
    close = [f for f in found if f.loss <= lowest.loss + _RIVALRY * resolution + noise]
    minima = [f for f in close if not f.flaw]
    if not minima:
        return lowest, ()
    least = min(f.loss for f in minima)
    # Of exact ties, which only a bare objective keeps, the positive and the small come first.
    minima.sort(key=lambda f: (max(f.loss, least + noise), (f.theta < 0).sum(), abs(f.theta).sum()))
    distinct = [
        f
        for k, f in enumerate(minima)
        if not any(_alike(objective, f, g, noise) for g in minima[:k])
    ]
    return distinct[0], tuple(Rival(f.theta, f.loss) for f in distinct[1:4])


def _threshold(sample: Objective, best: np.ndarray) -> float:
    loss = sample.value(best)
    return loss + 5 * _RIVALRY * sample.resolution(best, loss)


def _alike(objective: Objective, first: Finding, second: Finding, noise: float) -> bool:
    if objective.rows:
        return abs(first.loss - second.loss) <= noise + 1e-9 * abs(first.loss)
    return np.allclose(first.theta, second.theta, rtol=1e-3, atol=1e-4)
