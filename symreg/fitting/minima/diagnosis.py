"""Whether a point is a minimum and, if it is not, what is wrong with the problem."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from symreg.core.errors import quote
from symreg.fitting.minima.domain import redundant_parameters, why_undefined
from symreg.fitting.minima.trust import Run, trust_region
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Finding
from symreg.kernels import bind_block

_SEPARATED = (
    "the classes are separated, so the loss has no minimum{}. "
    "Add a penalty to the loss, or give --bounds."
)


def suspects(objective: Objective, run: Run) -> list[int]:
    """The parameters that the local model does not vouch for. With none, this is a minimum."""
    here, model = run.here, run.model
    if model is None:
        return list(range(len(here.theta)))
    if not len(model.curvature):
        return []
    scale, extent = here.scale, abs(here.theta)
    size = here.size + math.sqrt(abs(here.value) + here.noise)

    def ranked(change: np.ndarray) -> list[int]:
        """Those that take part in a change, the most changed first."""
        effect = abs(change) * np.where(scale > 0, scale, 1)
        places = np.flatnonzero(effect >= 1e-3 * effect.max()).tolist()
        return sorted(places, key=lambda k: -abs(change[k]) / (extent[k] or 1))

    weakest = model.axes[:, 0]
    if model.curvature[0] < 100 * model.floor:
        return ranked(abs(model.axes[:, model.curvature < 100 * model.floor]).max(axis=1))
    # Towards a minimum at infinity the gradient vanishes, but Newton's step does not.
    change = abs(model.axes @ model.newton)
    if not run.stationary or ((change > 1e-6 * extent) & (change * scale > 1e-9 * size)).any():
        return ranked(change)
    if model.curvature[0] < 1e-8 and not _bends(objective, run, weakest, model.curvature[0]):
        return ranked(weakest)
    # A parameter with next to no effect may simply be zero, or may have run off to a plateau.
    faint = scale * extent <= 1e-3 * math.sqrt(abs(here.value)) + 1e-8 * size
    return [
        k
        for k in np.flatnonzero(faint).tolist()
        if model.axes[k].any()
        and not _bends(objective, run, 1.0 * (np.arange(len(scale)) == k), scale[k] ** 2)
    ]


def _bends(objective: Objective, run: Run, direction: np.ndarray, curvature: float) -> bool:
    """Whether the loss really rises on both sides as its curvature says it will."""
    here = run.here
    rise = 1e-7 * abs(here.value) + 1e3 * here.noise
    step = direction * np.sqrt(2 * rise / curvature)
    beside = [p for p in (here.theta + step, here.theta - step) if not objective.excludes(p)]
    return bool(beside) and all(
        rise / 4 < objective.value(p) - here.value < 4 * rise for p in beside
    )


def diagnose(objective: Objective, run: Run, doubtful: list[int]) -> Finding:
    """Name what is wrong, by following the loss as each doubtful parameter grows and shrinks."""
    here, names = run.here, objective.problem.parameters
    refusal = partial(run.finding, hopeless=True)
    if flaw := _of_classifier(objective, here.theta):
        return refusal(flaw)
    if run.model is None:
        return refusal(why_undefined(objective, here.theta))
    if redundant := redundant_parameters(objective):
        return refusal(undetermined([names[k] for k in redundant]))
    for k in doubtful[:3]:
        outwards, inwards = _profile(objective, run, k)
        if outwards <= 0 < inwards or outwards < 0 or here.value < objective.bottom:
            edge = (objective.upper if here.theta[k] > 0 else objective.lower)[k]
            if math.isfinite(edge) and objective.lower[k] < objective.upper[k]:
                return _at_bound(objective.holding(k, edge), run, k)
            if run.exhausted and not _runs_away(objective, run, k):
                break
            return refusal(_at_infinity(objective, here.theta, k))
        if outwards == inwards == 0 and len(doubtful) > 1 and _is_plain_logistic(objective):
            return refusal(_SEPARATED.format(""))  # with no term redundant, nothing else is flat
        if outwards == inwards == 0:
            return refusal(undetermined([names[j] for j in sorted(doubtful)]))
        if inwards <= 0 and not run.exhausted:
            return refusal(
                f"no minimum was found: the loss levels off or falls as {quote(names[k])} shrinks "
                f"from {here.theta[k]:.3g}. Give it a limit with --bounds, or use another model."
            )
    else:
        if run.stationary:
            return run.finding()
    if run.exhausted:
        return run.finding(out_of_steps(run.steps))
    return run.finding(
        "no step lowers the loss, yet its gradient is not zero: the loss may jump or end here. "
        f"Give {quote(names[doubtful[0]])} a limit with --bounds, or try other --start values."
    )


def _at_bound(held: Objective, run: Run, k: int) -> Finding:
    """Finish on a bound that the loss was falling towards, too gently to get there."""
    theta = run.here.theta
    starts = (theta, theta * held.lower[k] / (theta[k] or 1))
    last = min((trust_region(held, start, 200) for start in starts), key=lambda r: r.here.value)
    last = last.after(run)
    doubtful = suspects(held, last)
    return diagnose(held, last, doubtful) if doubtful else last.finding()


def _of_classifier(objective: Objective, theta: np.ndarray) -> str:
    problem = objective.problem
    if not (objective.rows and problem.analysis.is_probability):
        return ""
    shares = bind_block(problem, objective.rows.sample(2000)).predict(theta)
    if problem.linear or (shares < 0).any() or (shares > 1).any():
        return "the predictions leave the range 0 to 1. Put the model in sigmoid(...)."
    return _SEPARATED.format("") if objective.value(theta) < objective.bottom else ""


def _is_plain_logistic(objective: Objective) -> bool:
    return objective.bottom > 0 and bool(objective.problem.analysis.linear_predictor)


def _profile(objective: Objective, run: Run, k: int) -> tuple[int, int]:
    """Whether the least loss rises (1), stays or falls (-1) as a parameter grows, and shrinks."""
    at = run.here.theta[k]
    # With no data there are no units, so 1 is an ordinary size.
    if abs(at) <= (0 if objective.rows else 1e-4):
        side = np.array([0.01, 1])
        return _trend(objective, run, k, side), _trend(objective, run, k, -side)
    shares = [0.9, 0.5, 0.1, 1e-2, 1e-4, 1e-8 if objective.rows else min(1e-4, 1 / abs(at))]
    inwards = _trend(objective, run, k, at * np.array(shares))
    return _trend(objective, run, k, [1.1 * at, 1.5 * at]), inwards


def _trend(objective: Objective, run: Run, k: int, values: Iterable[float]) -> int:
    """Which way the loss first departs, as a parameter is led on and the others follow."""
    here, theta = run.here, run.here.theta
    tolerance = 1e3 * here.noise + (1e-11 * here.size) ** 2
    for value in values:
        allowed = min(max(value, objective.lower[k]), objective.upper[k])
        # From a plateau the others cannot find their way, so also try them moved in proportion.
        starts = (theta, theta * (allowed / (theta[k] or allowed)))
        runs = (trust_region(objective.holding(k, allowed), start, 40) for start in starts)
        reached = min((run.here for run in runs), key=lambda there: there.value)
        if abs(reached.value - here.value) > tolerance:
            return 1 if reached.value > here.value else -1
        theta = reached.theta
    return 0


def _runs_away(objective: Objective, run: Run, k: int) -> bool:
    """Whether a parameter that was still moving can go on to grow thirtyfold at no cost."""
    here = run.here
    for _ in range(5):
        further = 2 * here.theta[k]
        reached = trust_region(objective.holding(k, further), here.theta, 100).here
        if reached.value > here.value + 1e3 * here.noise:
            return False
        here = reached
    return True


def _at_infinity(objective: Objective, theta: np.ndarray, k: int) -> str:
    name = quote(objective.problem.parameters[k])
    limit = f"{name} goes to {'-' if theta[k] < 0 else '+'}infinity"
    if objective.problem.analysis.is_probability:
        return _SEPARATED.format(f": it falls for ever as {limit}")
    if objective.rows and abs(theta[k]) > 1e100:
        return (
            f"the loss falls until {name} is too large to compute with. Give it a limit with "
            "--bounds or, if the input is far from zero, subtract a round number from the input."
        )
    advice = "Give it a limit with --bounds" + ", or use a simpler model" * bool(objective.rows)
    return f"the minimum is at infinity: the loss does not stop falling as {limit}. {advice}."


def undetermined(names: list[str]) -> str:
    *others, last = map(quote, names)
    if not others:
        return f"{last} is not determined: the loss does not change with it. Pin it with --set."
    listed = ", ".join(others[:8]) + ", ..." * (len(others) > 8)
    return (
        f"{listed} and {last} are not determined separately: a change in one can be made up by "
        "the rest. Drop one, or pin it with --set."
    )


def out_of_steps(steps: int) -> str:
    return (
        f"the loss was still falling after {steps:,} step{'s' * (steps != 1)}. Raise --max-steps."
    )
