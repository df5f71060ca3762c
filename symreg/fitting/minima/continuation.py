"""Follow the minimum of a family of smooth losses, as their last parameter μ shrinks to nothing."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from symreg.core import tree as t
from symreg.fitting.minima.trust import Run, trust_region
from symreg.fitting.objective import Objective
from symreg.fitting.tolerances import TERM_ROUNDING

MU = t.Name("`mu`")
LAST_LEVEL = 8  # extrapolating from μ = 10⁻⁸ leaves an error of μ², which is rounding
_ZERO = 1e-7  # a parameter that ends at this share of its largest size was heading for zero


def stages(
    family: Objective, theta: np.ndarray, first: int, limit: int
) -> Iterator[tuple[Objective, Run]]:
    """The loss and its minimum at μ = 10^-first, and at each tenth of that. Steps add up."""
    size, point, steps = len(theta), np.r_[theta, 1], 0
    for level in range(first, LAST_LEVEL + 1):
        member = family.holding(size, mu := 10.0**-level)
        run = trust_region(member, point, limit - steps)
        steps += run.steps
        yield member, run._replace(steps=steps)
        if run.exhausted or run.model is None:
            return
        following = family.holding(size, mu / 10)
        starts = (run.here.theta, _ahead(run, mu / 10))
        point = min(map(following.clip, starts), key=following.value)


def limit_point(objective: Objective, start: np.ndarray, runs: list[Run]) -> np.ndarray:
    """The minimum at μ = 0, with exact zeros where they cost nothing."""
    if runs[-1].model is None:
        return start
    path = np.array([start, *(run.here.theta[:-1] for run in runs)])
    limit = objective.clip(_ahead(runs[-1], 0)[:-1])
    snapped = objective.clip(np.where(abs(limit) < _ZERO * abs(path).max(axis=0), 0, limit))
    candidates = [snapped, last_defined(objective, path[-1], limit), path[-1]]
    losses = np.array([objective.value(candidate) for candidate in candidates])
    least = losses.min()
    return candidates[int(np.argmax(losses <= least + 10 * TERM_ROUNDING * abs(least)))]


def last_defined(objective: Objective, inside: np.ndarray, aim: np.ndarray) -> np.ndarray:
    """As far towards `aim` as the loss is defined, by bisection."""
    if objective.value(aim) < np.inf:
        return aim
    for _ in range(40):
        middle = (inside + aim) / 2
        inside, aim = (middle, aim) if objective.value(middle) < np.inf else (inside, middle)
    return inside


def _ahead(run: Run, mu: float) -> np.ndarray:
    """Where the minimum will be at another μ, by its tangent dθ/dμ = -H⁻¹·∂g/∂μ."""
    assert run.model
    here, model = run.here, run.model
    tangent = model.axes @ model.with_slope(here.hessian[-1] @ model.axes).newton
    return np.r_[(here.theta + tangent * (mu - here.theta[-1]))[:-1], mu]
