"""Among parameters that give the same predictions, the ones that a person would write down.

That means positive widths and rates, then positive amplitudes, phases within ±π, and
interchangeable terms in ascending order, the slowest wave first. Symmetries are found by trial.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations, islice

import numpy as np
import sympy as sp

from symreg.core import calculus
from symreg.core.functions import varies
from symreg.core.problem import Problem
from symreg.data import Block
from symreg.fitting.matrices import cached_evaluator
from symreg.fitting.objective import Objective
from symreg.fitting.search import form
from symreg.fitting.search.projection import Projection

_MOST_MOVES = 600


def is_aliased(problem: Problem, block: Block, thetas: np.ndarray) -> np.ndarray:
    """Whether a wave turns over half a cycle between even the closest rows."""
    aliased = np.zeros(len(thetas), dtype=bool)
    for angles in cached_evaluator(form.phases(problem), problem)(thetas.T[..., None], block):
        gaps = np.diff(np.sort(angles, axis=1), axis=1)
        closest = np.min(gaps, axis=1, where=gaps > 0, initial=np.inf)
        aliased |= (closest > np.pi * (1 + 1e-9)) & (closest < np.inf)
    return aliased


def natural(objective: Objective, theta: np.ndarray, hints: Mapping[int, float]) -> np.ndarray:
    """The most natural equivalent of `theta`, or the one nearest to the start values given."""
    problem = objective.problem
    linear, nonlinear = problem.analysis.linear_places, form.nonlinear_places(problem)
    if not (objective.rows and nonlinear):
        return theta
    block, noise = objective.rows.sample(200), objective.local(theta).noise
    projection = Projection(problem, block, objective.lower, objective.upper)
    aim, allowed = projection.predict(theta), objective.value(theta) + 1e6 * noise
    waves, turns = cached_evaluator(form.phases(problem), problem), _turns(problem, block, theta)
    signed = [k for k in nonlinear if k not in turns]

    def oddness(point: np.ndarray) -> tuple[float, ...]:
        away = sum(abs(point[k] - v) / (abs(point[k]) + abs(v) or 1) for k, v in hints.items())
        negative = [(point[places] < 0).sum() for places in (signed, linear)]
        wound = sum(abs(point[k]) > turn / 2 for k, turn in turns.items())
        cycles = [float(f"{np.ptp(angles):.6g}") for angles in waves(point, block)]
        return round(away, 6), *negative, wound, *cycles, *point[signed]

    for _ in range(4 * len(nonlinear)):
        turns = _turns(problem, block, theta)
        moves = np.array(list(islice(_moves(problem, theta, turns), _MOST_MOVES)))
        moved, predictions = projection.matching(moves, aim)
        same = abs(predictions - aim).max(axis=1) <= 1e-6 * np.ptp(aim)
        better = (m for m in sorted(moved[same], key=oddness) if oddness(m) < oddness(theta))
        found = next((point for point in better if objective.value(point) <= allowed), None)
        if found is None:
            break
        theta = found
    return theta


def _turns(problem: Problem, block: Block, theta: np.ndarray) -> dict[int, float]:
    """For each parameter that only shifts a wave, the change that makes a whole turn."""
    slopes = {}
    for k, parameter in enumerate(problem.symbols):
        angles = [angle for angle in form.phases(problem) if angle.has(parameter)]
        if angles and not varies(slope := calculus.partial(angles[0], parameter)):
            slopes[k] = slope
    values = cached_evaluator(tuple(slopes.values()), problem)(theta, block) if slopes else ()
    return {k: 2 * np.pi / abs(value[0]) for k, value in zip(slopes, values, strict=True)}


def _moves(problem: Problem, theta: np.ndarray, turns: Mapping[int, float]) -> Iterator[np.ndarray]:
    """Half turns, swaps of two terms or parameters, and changes of sign."""
    nonlinear = form.nonlinear_places(problem)

    def changed(places: list[int], values: np.ndarray | float) -> np.ndarray:
        point = theta.copy()
        point[places] = values
        return point

    for k, turn in turns.items():
        for shift in (0, turn / 2) if abs(theta[k]) > turn / 2 else (turn / 2,):
            yield changed([k], (theta[k] + shift + turn / 2) % turn - turn / 2)
    terms = (term for total in problem.model.atoms(sp.Add) for term in total.args)
    groups = {tuple(k for k in nonlinear if term.has(problem.symbols[k])) for term in terms}
    for first, second in combinations(sorted(groups | {(k,) for k in nonlinear}), 2):
        if len(first) == len(second) and not set(first) & set(second):
            yield changed([*first, *second], theta[[*second, *first]])
    for size in (1, 2, 3):
        for places in map(list, combinations(nonlinear, size)):
            yield changed(places, -theta[places])
