"""Minimise a loss with kinks, as the limit of smooth ones.

|u| becomes √(u² + μ²), and Newton's method follows the minimum as μ shrinks. The smooth gradient
weighs each kink's two slopes by u/√(u² + μ²), so where it vanishes zero is a subgradient.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import RowSum, varies
from symreg.core.problem import PREDICTION, RESIDUAL, is_norm
from symreg.core.symbolic import to_sympy
from symreg.fitting.minima.diagnosis import diagnose, suspects
from symreg.fitting.minima.trust import Run, trust_region
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Finding
from symreg.kernels import evaluator

_MU = t.Name("`mu`")


def smoothed(objective: Objective, theta: np.ndarray, average: Callable = np.median) -> Objective:
    """The loss with μ as a last parameter. At μ = 1, a kink is as wide as its argument at theta."""
    problem = objective.problem
    block = objective.rows.sample(1000) if objective.rows else ()
    here = objective.local(theta)
    reach = np.nan_to_num(np.sqrt(abs(here.value)) / here.scale, posinf=0) if block else 1
    parts = {}
    if problem.response and problem.prediction:
        parts = {RESIDUAL: problem.response - problem.prediction, PREDICTION: problem.prediction}

    def width(tree: t.Node) -> t.Node:
        argument = to_sympy(t.substitute(tree, parts))
        if argument.has(RowSum):
            return _MU
        terms = np.array(evaluator(sp.Add.make_args(argument), problem)(theta, block))
        # No narrower in the end than the rounding of its terms.
        typical = max(average(abs(terms.sum(axis=0))), 1e-6 * np.median(abs(terms).sum(axis=0)))
        if not varies(argument):
            # A penalty's parameter may sit on its kink, so ask how far the rest would move it.
            [moved] = evaluator([argument], problem)(theta + reach, block)
            typical = max(typical, np.median(abs(moved - terms.sum(axis=0))) / 100)
        power = round(np.log10(typical)) if 1e-100 < typical < 1e100 else 0
        return t.Num(Fraction(10) ** power) * _MU

    def smooth(tree: t.Node) -> t.Node:
        inner = t.map_children(tree, smooth)
        match tree, inner:
            case t.Call("abs", (u,)), t.Call(_, (v,)):
                return t.call("sqrt", v**2 + width(u) ** 2)
            case _, t.Call(_, (v,)) if is_norm(tree):
                return t.call("sqrt", v + width(tree) ** 2)
            case t.Call("max" | "min", (a, b)), t.Call(function, (c, d)):
                gap = t.call("sqrt", (c - d) ** 2 + width(a - b) ** 2)
                return (c + d + (gap if function == "max" else -gap)) / 2
        return inner

    wider = replace(
        problem,
        parameters=(*problem.parameters, _MU.text),
        theta=(*problem.theta, _MU),
        objective=smooth(problem.objective),
        prediction=problem.prediction and smooth(problem.prediction),
    )
    return Objective(wider, objective.rows, np.r_[objective.lower, 1], np.r_[objective.upper, 1])


def through_kinks(objective: Objective, theta: np.ndarray, first: int, limit: int) -> Finding:
    """Widths are medians, which outliers do not spoil. But where most rows sit on a kink those
    are next to nothing and a true minimum looks flat, so a linear model gets a second look."""
    found = _narrowing(objective, smoothed(objective, theta), theta, first, limit)
    if found.hopeless and objective.problem.linear:
        again = _narrowing(objective, smoothed(objective, theta, np.mean), theta, first, limit)
        # The wider kinks may only confirm the point, since an outlier can make them far too wide.
        if not again.flaw and abs(again.loss - found.loss) <= 1e-12 * abs(found.loss):
            return again
    return found


def _narrowing(
    objective: Objective, family: Objective, theta: np.ndarray, first: int, limit: int
) -> Finding:
    """Follow the minimum from μ = 10^-first to 10^-8, and extrapolate it to zero."""
    size = len(theta)
    point, steps, extent = np.r_[theta, 1], 0, abs(theta)
    doubt: Finding | None = None
    for level in range(first, 9):
        member = family.holding(size, mu := 10.0**-level)
        run = trust_region(member, point, limit - steps)
        steps += run.steps
        # Near the limit every direction but the kinks' looks flat, so judge while they are wide.
        if run.exhausted or run.model is None or level == first + 1:
            if doubtful := [k for k in suspects(member, run) if k < size]:
                doubt = diagnose(member, run._replace(steps=steps), doubtful)
            if run.exhausted or (doubt and doubt.hopeless):
                break
        following = family.holding(size, mu / 10)
        point = min(
            map(following.clip, (run.here.theta, _ahead(run, mu / 10))), key=following.value
        )
        extent = np.maximum(extent, abs(point[:size]))
    else:
        assert run.model
        stationary = run.model.decrement <= 1e-9 * abs(run.here.value) + 1e3 * run.here.noise
        doubt = None if stationary else diagnose(member, run, suspects(member, run))
    limit_point = objective.clip(_ahead(run, 0)[:size]) if run.model else theta
    snapped = objective.clip(np.where(abs(limit_point) < 1e-7 * extent, 0, limit_point))
    candidates = [snapped, limit_point, run.here.theta[:size]]
    losses = [objective.value(candidate) for candidate in candidates]
    best = int(np.argmax([loss <= min(losses) + 1e-13 * abs(loss) for loss in losses]))
    flaw, hopeless = (doubt.flaw, doubt.hopeless) if doubt else ("", False)
    return Finding(candidates[best], losses[best], steps, flaw, hopeless)


def _ahead(run: Run, mu: float) -> np.ndarray:
    """Where the minimum will be at another μ, by its tangent dθ/dμ = -H⁻¹·∂g/∂μ."""
    assert run.model
    here, model = run.here, run.model
    tangent = model.axes @ model.with_slope(here.hessian[-1] @ model.axes).newton
    return np.r_[(here.theta + tangent * (mu - here.theta[-1]))[:-1], mu]
