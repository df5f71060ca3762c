"""A deterministic search for the basins of the loss, on a sample of the rows.

Each round draws guesses, some afresh and some by redrawing a part of a good earlier one, improves
the most promising, and keeps the distinct results. It ends when rounds stop bringing anything.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import sympy as sp

from symreg.core.problem import Problem
from symreg.data import Block
from symreg.fitting import structure
from symreg.fitting.guesses import draw
from symreg.fitting.natural import is_aliased
from symreg.fitting.objective import Objective
from symreg.fitting.projection import Projection

SAMPLE = 2000  # rows for the last rounds
_FIRST_SAMPLE = 250
_BATCHES = 9  # in a round, each with its own choice of what to redraw
_ROUNDS = 14
_WORK = 1_500_000  # numbers in a round's Jacobians, which bounds the time on wide models


class _Pool(NamedTuple):
    thetas: np.ndarray  # best first
    scores: np.ndarray


def promising_starts(objective: Objective, hints: Mapping[int, float]) -> list[np.ndarray]:
    """Points in different basins, best first. `hints` are start values for some parameters."""
    problem, rng = objective.problem, np.random.default_rng(0)
    hinted = np.array([hints.get(k, np.nan) for k in range(len(problem.theta))])
    if not objective.rows:
        ordinary = np.where(np.isnan(hinted), 2 * rng.normal(size=(8, len(hinted))), hinted)
        return [*_scattered(objective, hinted, rng)[:8], *_within_bounds(objective, ordinary, rng)]
    block = objective.rows.sample(SAMPLE)
    linear, nonlinear = structure.split_parameters(problem)
    if nonlinear:
        thetas = _search(objective, block, hinted, rng).thetas[:6]
    else:
        whole = Projection(problem, block, objective.lower, objective.upper)
        thetas = whole.improve(np.zeros((1, len(hinted))), 0 if problem.squares else 10)[0]
    if own := [k for k in range(len(hinted)) if k not in linear + nonlinear]:
        thetas[:, own] = hinted[own]
        return [_scattered(objective, theta, rng)[0] for theta in thetas]
    return list(thetas)


def _scattered(
    objective: Objective, known: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Fill in parameters that have no data to give them a scale. Best first."""
    shape = (1000, len(known))
    sizes = 10 ** np.clip(rng.standard_t(2, (shape[0], 1)), -12, 12)
    guesses = np.vstack(
        [0 * np.ones(len(known)), np.ones(len(known)), sizes * rng.normal(size=shape)]
    )
    guesses = _within_bounds(objective, np.where(np.isnan(known), guesses, known), rng)
    return sorted(np.unique(guesses, axis=0), key=objective.value)


def _search(
    objective: Objective, block: Block, hinted: np.ndarray, rng: np.random.Generator
) -> _Pool:
    problem, count = objective.problem, len(block[0])
    nonlinear = structure.split_parameters(problem)[1]
    periodic = len(structure.phases(problem))
    pool = _Pool(np.empty((0, len(hinted))), np.empty(0))
    stages = [(block, min(2 + len(nonlinear) + 2 * periodic, 6))]
    if count > 1.5 * _FIRST_SAMPLE:
        chosen = np.sort(rng.choice(count, _FIRST_SAMPLE, replace=False))
        stages = [(tuple(column[chosen] for column in block), stages[0][1]), (block, 1)]
    for rows, patience in stages:
        projection = Projection(problem, rows, objective.lower, objective.upper)
        if len(pool.scores):
            pool = _distinct(*projection.improve(pool.thetas, 15))
        idle = 0
        for _ in range(_ROUNDS):
            entrants = _entrants(objective, projection, pool, hinted, count / 2, rng)
            thetas, scores = projection.improve(np.vstack([pool.thetas[:3], entrants]), 25)
            if periodic and np.isnan(hinted).all() and not objective.bounded:
                scores[is_aliased(problem, block, thetas)] = np.inf
            best = pool.scores[0] if len(pool.scores) else np.inf
            pool = _distinct(np.vstack([thetas, pool.thetas[3:]]), np.r_[scores, pool.scores[3:]])
            idle = 0 if scores.min() + 1e-4 * abs(scores.min()) < best else idle + 1
            if idle >= patience and len(pool.scores):
                break
    return pool


def _entrants(
    objective: Objective,
    projection: Projection,
    pool: _Pool,
    hinted: np.ndarray,
    cycles: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The winners of many small contests, which differ more than the best overall would."""
    problem, size = objective.problem, len(hinted)
    cells = len(projection.response) * size
    contests = int(np.clip(_WORK // (cells * _BATCHES * 20), 1, 5))
    field = int(np.clip(_WORK // (cells * contests), 4, 80 if structure.phases(problem) else 24))
    parts, winners = _parts(problem), []
    for batch in range(_BATCHES):
        known = np.full((contests * field, size), np.nan)
        if batch > 3 and len(pool.scores) and parts:
            parents = np.minimum(rng.geometric(0.5, contests), len(pool.scores)) - 1
            known = pool.thetas[parents].repeat(field, axis=0)
            for _ in range(1 + (batch == _BATCHES - 1)):
                known[:, parts[rng.integers(len(parts))]] = np.nan
        elif batch % 2:
            known[:] = hinted
        guesses = _within_bounds(
            objective, draw(problem, projection.block, known, cycles, rng), rng
        )
        if batch == 3 and len(pool.scores):
            # Only part of the way from the best, for the many small minima that kinks make.
            share = 10 ** rng.uniform(-3, -0.5, (len(guesses), 1))
            guesses = pool.thetas[0] + share * (guesses - pool.thetas[0])
        guesses, scores, _ = projection.project(np.nan_to_num(guesses))
        best = scores.reshape(contests, field).argmin(axis=1)
        winners.append(guesses[np.arange(contests) * field + best])
    return np.vstack(winners)


@structure.remembered
def _parts(problem: Problem) -> list[list[int]]:
    """What is worth redrawing alone: one nonlinear parameter, or those of one subexpression."""
    nonlinear = structure.split_parameters(problem)[1]
    pieces = (e for e in sp.preorder_traversal(problem.model) if not e.is_Mul)
    groups = {tuple(k for k in nonlinear if piece.has(problem.symbols[k])) for piece in pieces}
    return [list(group) for group in sorted(groups) if 0 < len(group) < len(nonlinear)]


def _within_bounds(
    objective: Objective, guesses: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Redraw what falls outside two bounds, and reflect what falls outside one."""
    if not objective.bounded:
        return guesses
    lower, upper, nearest = objective.lower, objective.upper, objective.clip(guesses)
    inside = lower + (upper - lower) * rng.random(guesses.shape)
    moved = np.where(np.isfinite(inside), inside, 2 * nearest - guesses)
    return np.where(nearest == guesses, guesses, moved)


def _distinct(thetas: np.ndarray, scores: np.ndarray) -> _Pool:
    order = np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]
    new = np.diff(scores[order], prepend=-np.inf) > 1e-6 * abs(scores[order])
    return _Pool(thetas[order[new][:12]], scores[order[new][:12]])
