"""The nearest minimum, and the best one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symreg.core.errors import printable
from symreg.fitting.minima.nearest import nearest_minimum
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Finding, Rival
from symreg.fitting.search.basins import promising_starts
from symreg.fitting.search.natural import natural

_LARGE = 20_000  # rows
_RIVALRY = 4  # in squared standard errors: what a test at 5% could not tell from the best


def find_minimum(objective: Objective, start: Mapping[int, float], limit: int | None) -> Finding:
    """The minimum nearest to a full start. Without one, or if it leads nowhere, the best."""
    problem = objective.problem
    # A logistic or Poisson regression has one minimum, so zero is as good a start as any.
    regression = problem.analysis.linear_predictor and not (problem.linear or problem.squares)
    if len(start) < len(problem.theta) and not regression:
        return best_minimum(objective, start, limit)
    near = nearest_minimum(objective, objective.filled(start), limit)
    final = regression and not start and near.loss < math.inf
    if not near.flaw or near.steps == limit or final:
        return near
    best = best_minimum(objective, start, limit)
    return best if best.loss <= near.loss + 1e-9 * abs(near.loss) else near


def best_minimum(objective: Objective, hints: Mapping[int, float], limit: int | None) -> Finding:
    """Search for the lowest minimum, and for others that fit about as well."""
    sample = objective.on_sample(_LARGE)

    def polished(start: np.ndarray, limit: int | None) -> Finding:
        finding = nearest_minimum(objective, natural(sample, start, hints), limit)
        tidied = finding.theta if finding.flaw else natural(sample, finding.theta, hints)
        return finding if tidied is finding.theta else nearest_minimum(objective, tidied, limit)

    first, *others = _finalists(sample, promising_starts(sample, hints, objective.rows))
    found = [polished(first, limit)]
    for start in others:
        # A runner-up gets a short run, and a full one only if it takes a clear lead.
        finding, best = polished(start, min(limit or 200, 200)), min(f.loss for f in found)
        if not finding.flaw:
            found.append(finding)
        elif finding.loss + objective.resolution(finding.theta, finding.loss) < best:
            found.append(polished(finding.theta, limit))
    return _best_of(objective, found) if len(found) > 1 else found[0]


def _best_of(objective: Objective, found: list[Finding]) -> Finding:
    """The lowest minimum with its rivals, unless the loss goes clearly lower where it has none."""
    lowest = min(found, key=lambda finding: finding.loss)
    minima = sorted((finding for finding in found if not finding.flaw), key=lambda f: f.loss)
    if not minima:
        return lowest
    noise = 1e3 * objective.local(minima[0].theta).noise
    reach = lowest.loss + _RIVALRY * objective.resolution(lowest.theta, lowest.loss) + noise
    if not minima[0].loss <= reach:
        pairs = zip(objective.problem.parameters, minima[0].theta, strict=True)
        values = printable(",".join(f"{name}={value:.6g}" for name, value in pairs))
        return replace(lowest, flaw=f"{lowest.flaw} For a local minimum, use --start {values}.")
    # Of exact ties, which only a bare objective keeps, the positive and the small come first.
    tied = minima[0].loss + noise
    minima.sort(key=lambda f: (max(f.loss, tied), (f.theta < 0).sum(), abs(f.theta).sum()))
    distinct: list[Finding] = []
    for finding in minima:
        seen = any(_alike(objective, finding, other, noise) for other in distinct)
        if finding.loss <= reach and not seen:
            distinct.append(finding)
    return replace(distinct[0], others=tuple(Rival(f.theta, f.loss) for f in distinct[1:4]))


def _finalists(sample: Objective, starts: list[np.ndarray]) -> list[np.ndarray]:
    """The starts that may yet turn out best, or nearly."""
    starts = starts or [sample.clip(np.ones(len(sample.lower)))]
    if len(starts) == 1 or not sample.rows:
        return starts
    losses = [sample.value(start) for start in starts]
    order = np.argsort(losses, kind="stable")
    least = losses[order[0]]
    if sample.problem.analysis.names_parameters or not math.isfinite(least):
        return starts  # the search did not see the whole loss
    reach = least + 5 * _RIVALRY * sample.resolution(starts[order[0]], least)
    return [starts[k] for k in order if losses[k] <= reach]


def _alike(objective: Objective, first: Finding, second: Finding, noise: float) -> bool:
    if objective.rows:
        return abs(first.loss - second.loss) <= noise + 1e-9 * abs(first.loss)
    return np.allclose(first.theta, second.theta, rtol=1e-3, atol=1e-4)
