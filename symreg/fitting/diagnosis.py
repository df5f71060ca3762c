"""Whether a point is a minimum and, if it is not, what is wrong with the problem."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from symreg.core.errors import quote
from symreg.core.functions import Sigmoid
from symreg.fitting.objective import Objective
from symreg.fitting.trust import Run, trust_region


@dataclass(frozen=True, eq=False)
class Finding:
    theta: np.ndarray
    loss: float
    steps: int
    flaw: str = ""  # why this is not known to be a minimum
    hopeless: bool = False  # more steps would not help


def suspects(objective: Objective, run: Run) -> list[int]:
    """The parameters that the local model does not vouch for. With none, this is a minimum."""
    here, model = run.here, run.model
    if model is None:
        return list(range(len(here.theta)))
    scale, extent = here.scale, abs(here.theta)
    size = here.size + math.sqrt(abs(here.value)) + (objective.rows is None)
    # Towards a minimum at infinity the gradient vanishes, but Newton's step does not.
    change = abs(model.axes @ model.newton())
    loose = (change > 1e-6 * extent) & (change * scale > 1e-9 * size)
    if len(model.curvature) and model.curvature[0] < 100 * model.floor:
        change = abs(model.axes[:, 0])
        loose = change * scale >= 1e-3 * (change * scale).max()
        loose &= change > 0
    elif not model.decrement <= 1e3 * here.noise + 1e-18 * (objective.rows is None):
        loose |= change == change.max()
    found = sorted(np.flatnonzero(loose), key=lambda k: -change[k] / (extent[k] or 1))
    # A parameter with next to no effect may simply be zero, or may have run off to a plateau.
    faint = scale * extent <= 1e-3 * math.sqrt(abs(here.value)) + 1e-8 * size
    for k in np.flatnonzero(faint & ~loose & model.axes.any(axis=1)):
        if not _rises_both_ways(objective, run, k, 1e-3 * size / scale[k]):
            found.insert(0, k)
    return found


def _rises_both_ways(objective: Objective, run: Run, k: int, reach: float) -> bool:
    step = np.where(np.arange(len(run.here.theta)) == k, reach, 0)
    beside = (objective.clip(run.here.theta + sign * step) for sign in (1, -1))
    probes = [objective.value(point) for point in beside if point[k] != run.here.theta[k]]
    return math.isfinite(reach) and min(probes) > run.here.value + run.here.noise


def diagnose(objective: Objective, run: Run, doubtful: list[int]) -> Finding:
    """Judge a doubtful point by the profile of the loss along the most doubtful parameters."""
    here, names = run.here, objective.problem.parameters

    def finding(flaw: str, hopeless: bool = True) -> Finding:
        return Finding(here.theta, here.value, run.steps, flaw, hopeless)

    if run.model is None:
        return finding(
            "the loss or its gradient is undefined at the start. Try other --start values."
        )
    for k in doubtful[:3]:
        name, at = quote(names[k]), here.theta[k]
        outwards, inwards = _profile(objective, run, k)
        if outwards <= 0 < inwards or outwards < 0 or abs(here.value) > 1e100:
            if run.exhausted and not _runs_away(objective, run, k):
                break
            return finding(_at_infinity(objective, here.theta, k))
        if outwards == inwards == 0:
            return finding(undetermined([names[j] for j in sorted(doubtful)]))
        if inwards <= 0 and not run.exhausted:
            return finding(
                f"the loss has no minimum here: it levels off or falls as {name} goes from "
                f"{at:.3g} towards 0. Give {name} a limit with --bounds, or simplify the model."
            )
    else:
        if run.model.decrement <= 1e3 * here.noise + 1e-18 * (objective.rows is None):
            return finding("", hopeless=False)
    if run.exhausted:
        return finding(out_of_steps(run.steps), hopeless=False)
    return finding(
        "no step lowers the loss, yet its gradient is not zero: the loss may jump or end here. "
        f"Give {quote(names[doubtful[0]])} a limit with --bounds, or try other --start values.",
        hopeless=False,
    )


def out_of_steps(steps: int) -> str:
    return f"the loss was still falling after {steps:,} steps. Raise --max-steps."


def _profile(objective: Objective, run: Run, k: int) -> tuple[int, int]:
    """Whether the least loss rises (1), stays or falls (-1) as one parameter grows, and shrinks."""
    at = run.here.theta[k]
    if abs(at) < 1e-8 and not objective.rows or at == 0:
        return _trend(objective, run, k, [0.01, 1]), _trend(objective, run, k, [-0.01, -1])
    shrinking = at * np.array([0.9, 0.5, 0.1, 1e-2, 1e-4, 1e-8])
    return _trend(objective, run, k, [1.1 * at, 1.5 * at]), _trend(objective, run, k, shrinking)


def _trend(objective: Objective, run: Run, k: int, values: Iterable[float]) -> int:
    here, theta = run.here, run.here.theta
    tolerance = 1e3 * here.noise + (1e-11 * here.size) ** 2
    for value in values:
        if not objective.lower[k] <= value <= objective.upper[k]:
            value = min(max(value, objective.lower[k]), objective.upper[k])
        reached = trust_region(objective.holding(k, value), theta, 40).here
        if abs(reached.value - here.value) > tolerance:
            return 1 if reached.value > here.value else -1
        theta = reached.theta
    return 0


def _runs_away(objective: Objective, run: Run, k: int) -> bool:
    """Whether a parameter that was still moving can go on to grow a hundredfold at no cost."""
    here = run.here
    for _ in range(7):
        further = objective.holding(k, 2 * here.theta[k])
        if not objective.lower[k] <= further.lower[k] <= objective.upper[k]:
            return False
        reached = trust_region(further, here.theta, 100).here
        if reached.value > here.value + 1e3 * here.noise:
            return False
        here = reached
    return True


def _at_infinity(objective: Objective, theta: np.ndarray, k: int) -> str:
    problem = objective.problem
    name = quote(problem.parameters[k])
    limit = f"{name} goes to {'-' if theta[k] < 0 else '+'}infinity"
    if isinstance(problem.model, Sigmoid) and not problem.squares:
        return (
            f"the classes are separated, so the loss has no minimum: it falls for ever as {limit}. "
            f"Add a penalty to the loss, such as + 0.01*{name[1:-1]}^2, or give --bounds."
        )
    advice = "Give it a limit with --bounds" + ", or use a simpler model" * bool(objective.rows)
    return f"the minimum is at infinity: the loss does not stop falling as {limit}. {advice}."


def undetermined(names: list[str]) -> str:
    *others, last = map(quote, names)
    if not others:
        return f"{last} is not determined: the loss does not change with it. Pin it with --set."
    return (
        f"{', '.join(others)} and {last} are not determined separately: a change in one can be "
        "made up by the rest. Drop one, or pin it with --set."
    )
