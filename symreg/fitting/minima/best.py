"""The best minimum that the search can find, with its rivals and its twins."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from symreg.fitting.minima.diagnosis import as_start
from symreg.fitting.minima.nearest import MANY_ROWS, nearest_minimum
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Attempt, Rival, RivalKind
from symreg.fitting.search.basins import promising_starts
from symreg.fitting.search.index import along_index
from symreg.fitting.search.logarithmic import Logarithmic, astronomical
from symreg.fitting.search.natural import Equivalents, has_symmetries, natural
from symreg.fitting.tolerances import NOISE_MARGIN, SAME_LOSS

_FEW_ROWS = 5000
_RIVALRY = 4  # in squared standard errors: what a test at 5% could not tell from the best
_LISTED = 3  # other minima of one kind
_SHORT_RUN = 200  # steps, for a minimum that is unlikely to be the one reported
_JUST_SHORT = 0.1  # of the way from a parameter's value in one twin to its value in the other
_SAME_PLACE = 1e-3  # relatively: two runs to a flat minimum, as that of x⁴, end this far apart


def find_minimum(objective: Objective, start: Mapping[int, float], limit: int | None) -> Attempt:
    """The minimum nearest to a full start. Without one, or if it leads nowhere, the best."""
    problem = objective.problem
    # A logistic or Poisson regression has one minimum, so zero is as good a start as any.
    regression = problem.analysis.linear_predictor and not (problem.linear or problem.squares)
    if len(start) < len(problem.theta) and not regression:
        return best_minimum(objective, start, limit)
    near = nearest_minimum(objective, objective.filled(start), limit)
    final = regression and not start and near.loss < math.inf
    if not near.flaw and objective.bounded and not regression:
        return _with_twins(objective, near, start, limit)
    if not near.flaw or near.steps == limit or final:
        return near
    best = best_minimum(objective, start, limit)
    return best if best.loss <= near.loss + SAME_LOSS * abs(near.loss) else near


def best_minimum(objective: Objective, hints: Mapping[int, float], limit: int | None) -> Attempt:
    """Search for the lowest minimum, and for others that fit about as well."""
    if objective.count <= _FEW_ROWS:  # the search leaves too few steps to repay compiling
        objective = replace(objective, compiles_early=False)
    sample = objective.on_sample(MANY_ROWS)
    if index := along_index(sample, hints):
        curve = best_minimum(index.objective, index.hints, _SHORT_RUN)
        if not (found := _best_from(objective, [index.theta(curve.theta)], hints, limit)).flaw:
            return found
    with sample.compiling():
        starts = promising_starts(sample, hints, objective.rows)
    starts = _finalists(sample, starts)
    if by_logarithms := _by_logarithms(objective, starts[0], hints, limit):
        return by_logarithms
    found = _best_from(objective, starts, hints, limit)
    if found.flaw and astronomical(found.theta) != astronomical(starts[0]):
        return _by_logarithms(objective, found.theta, hints, limit) or found
    return found


def _by_logarithms(
    objective: Objective, theta: np.ndarray, hints: Mapping[int, float], limit: int | None
) -> Attempt | None:
    """Search again on the logarithms of theta's astronomical entries, if that gives a minimum."""
    if not (objective.rows and (signs := astronomical(theta))):
        return None
    scale = Logarithmic(objective, signs)
    sample, hints = scale.objective.on_sample(MANY_ROWS), scale.hints(hints)
    starts = _finalists(sample, promising_starts(sample, hints, objective.rows))
    found = _best_from(scale.objective, starts, hints, _short(limit))
    if found.flaw or found.loss > objective.value(theta) + objective.resolution(theta, found.loss):
        return None
    return scale.restored(found)


def _best_from(
    objective: Objective, starts: list[np.ndarray], hints: Mapping[int, float], limit: int | None
) -> Attempt:
    sample = objective.on_sample(MANY_ROWS)

    def polished(start: np.ndarray, limit: int | None) -> Attempt:
        attempt = nearest_minimum(objective, natural(sample, start, hints), limit)
        tidied = attempt.theta if attempt.flaw else natural(sample, attempt.theta, hints)
        return attempt if tidied is attempt.theta else nearest_minimum(objective, tidied, limit)

    found = [polished(starts[0], limit)]
    for start in starts[1:]:
        # A runner-up gets a short run, and a full one only if it takes a clear lead.
        attempt, best = polished(start, _short(limit)), min(f.loss for f in found)
        if not attempt.flaw:
            found.append(attempt)
        elif attempt.loss + objective.resolution(attempt.theta, attempt.loss) < best:
            found.append(polished(attempt.theta, limit))
    lowest = _best_of(objective, found) if len(found) > 1 else found[0]
    return lowest if lowest.flaw else _with_twins(objective, lowest, hints, limit)


def _short(limit: int | None) -> int:
    return min(limit or _SHORT_RUN, _SHORT_RUN)


def _with_twins(
    objective: Objective, best: Attempt, hints: Mapping[int, float], limit: int | None
) -> Attempt:
    """List a minimum's twins. The start values, or else custom, choose which of them leads."""
    if not has_symmetries(objective):
        return best
    equivalents = Equivalents(objective.on_sample(MANY_ROWS), best.theta, hints)
    noise = NOISE_MARGIN * objective.local(best.theta).noise
    twins = [best]
    held: list[Attempt] = []
    meant: list[Attempt] = []
    for twin in equivalents.twins(_LISTED):
        found = nearest_minimum(objective, objective.clip(twin), _short(limit))
        if found.flaw:
            continue
        on_bound = ((found.theta == objective.lower) | (found.theta == objective.upper)).any()
        new = not any(_alike(objective, found, other, noise) for other in (best, *held))
        if equivalents.fits(objective.clip(twin)):
            twins.append(found)
        elif on_bound and new and found.loss > best.loss:
            held.append(found)
            # A bound just short of a twin is meant to hold that twin, and not to rule it out.
            if (abs(objective.clip(twin) - twin) <= _JUST_SHORT * abs(best.theta - twin)).all():
                meant.append(found)
    twins.sort(key=lambda attempt: equivalents.preference(attempt.theta))
    first = min([*meant, twins[0], *held], key=lambda f: equivalents.distance(f.theta))
    kind: RivalKind = "twin" if first in twins else "mirror"
    others = [
        *(Rival(f.theta, f.loss, kind) for f in twins if f is not first),
        *(Rival(f.theta, f.loss, "bounded") for f in held if f is not first),
        *(o for o in best.others if not any(_alike(objective, o, f, noise) for f in held)),
    ]
    return replace(first, others=tuple(others))


def _best_of(objective: Objective, found: list[Attempt]) -> Attempt:
    """The lowest minimum with its rivals, unless the loss goes clearly lower where it has none."""
    lowest = min(found, key=lambda attempt: attempt.loss)
    minima = sorted((attempt for attempt in found if not attempt.flaw), key=lambda f: f.loss)
    if not minima:
        return lowest
    noise = NOISE_MARGIN * objective.local(minima[0].theta).noise
    reach = lowest.loss + _RIVALRY * objective.resolution(lowest.theta, lowest.loss) + noise
    if not minima[0].loss <= reach:
        option = as_start(objective.problem.parameters, minima[0].theta)
        return replace(lowest, flaw=f"{lowest.flaw} For a local minimum, use {option}.")
    # Of exact ties, which only a bare objective keeps, the positive and the small come first.
    tied = minima[0].loss + noise
    minima.sort(key=lambda f: (max(f.loss, tied), (f.theta < 0).sum(), abs(f.theta).sum()))
    distinct: list[Attempt] = []
    for attempt in minima:
        seen = any(_alike(objective, attempt, other, noise) for other in distinct)
        if attempt.loss <= reach and not seen:
            distinct.append(attempt)
    return replace(
        distinct[0], others=tuple(Rival(f.theta, f.loss) for f in distinct[1 : 1 + _LISTED])
    )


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


def _alike(objective: Objective, first: Attempt | Rival, second: Attempt, noise: float) -> bool:
    if objective.rows:
        return abs(first.loss - second.loss) <= noise + SAME_LOSS * abs(first.loss)
    return np.allclose(first.theta, second.theta, rtol=_SAME_PLACE, atol=_SAME_PLACE / 10)
