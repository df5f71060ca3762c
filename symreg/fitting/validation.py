"""Error on rows that the fit has not seen: seeded splits, and k-fold cross-validation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import sympy as sp

from symreg.core.errors import MathError, OptionError
from symreg.core.family import P
from symreg.core.functions import N
from symreg.core.problem import Problem
from symreg.data import Block, from_block
from symreg.fitting.arrays.design import AT_UNIT, evaluate, outer, scalar_columns
from symreg.fitting.arrays.inference import Errors, loss_of_rows
from symreg.fitting.linear import precise_terms
from symreg.fitting.matrices import columns
from symreg.fitting.outcome import Outcome, Settings
from symreg.fitting.solve import minimise


@dataclass(frozen=True)
class Score:
    """The error over some rows. Only `loss` is weighted, and it leaves out any penalty."""

    n: int
    loss: float | None  # the mean of what the loss charges a row
    rmse: float
    r_squared: float | None  # against the mean of these rows
    accuracy: float | None = None  # for a probability, cut at one half


def _scored(problem: Problem, outcome: Outcome, block: Block) -> np.ndarray:
    """Each row's response, prediction and loss."""
    analysis = problem.analysis
    row_loss = (analysis.row_loss or sp.S.Zero).xreplace({P: problem.model})
    charge = analysis.weight if analysis.squares_residual else row_loss
    exprs = (problem.target, problem.model, charge)
    y, predicted, charged = columns(problem, exprs, outcome.theta, block).T
    if (precise := precise_terms(outcome, block)) is not None:
        predicted = precise[:, -1]
    if analysis.squares_residual:
        charged = charged * (y - predicted) ** 2
    return np.array([y, predicted, charged])


@np.errstate(all="ignore")
def score(problem: Problem, parts: Sequence[tuple[Outcome, Block]]) -> Score:
    """Pool the errors of each fit on its rows."""
    if problem.has_arrays:
        return _of_arrays(problem, parts)
    analysis, row_loss = problem.analysis, problem.analysis.row_loss
    y, predicted, charged = np.hstack([_scored(problem, *part) for part in parts])
    mse = np.mean((y - predicted) ** 2)
    has_loss = analysis.squares_residual or (row_loss is not None and not row_loss.has(N))
    return Score(
        len(y),
        float(charged.mean()) if has_loss else None,
        float(np.sqrt(mse)),
        float(1 - mse / np.var(y)) if np.ptp(y) else None,
        float(np.mean((predicted > 0.5) == (y > 0.5))) if analysis.is_probability else None,
    )


def _of_arrays(problem: Problem, parts: Sequence[tuple[Outcome, Block]]) -> Score:
    assert problem.prediction
    n = sum(len(block[0]) for _, block in parts)
    if rest := outer(problem, problem.prediction):
        scalars = [
            (
                replace(outcome, theta=AT_UNIT, quadratic=None),
                (
                    evaluate(problem, problem.prediction, outcome.theta, block),
                    *scalar_columns(problem, rest, block),
                ),
            )
            for outcome, block in parts
        ]
        return score(rest, scalars)
    found = reduce(Errors.merged, (Errors.of(problem, at.theta, block) for at, block in parts))
    loss = sum(loss_of_rows(problem, at.theta, block) for at, block in parts) / n
    return Score(n, loss, math.sqrt(found.sse / n), found.r_squared, found.accuracy)


def split_rows(block: Block, shares: Sequence[float], seed: int) -> dict[str, Block]:
    """Shuffle the rows into training and test sets, with a validation set between if three."""
    if len(shares) not in (2, 3) or not all(0 < share < math.inf for share in shares):
        raise OptionError(
            "--split takes the shares of training and test rows, as in 80,20, "
            "or of training, validation and test rows, as in 60,20,20."
        )
    n = len(block[0])
    ends = np.round(np.cumsum(shares) / np.sum(shares) * n).astype(int)
    parts = np.split(np.random.default_rng(seed).permutation(n), ends[:-1])
    names = ("train", "validation", "test") if len(shares) == 3 else ("train", "test")
    for name, part in zip(names, parts, strict=True):
        if not len(part):
            raise OptionError(f"--split leaves the {name} set none of the {n} rows. Give it more.")
    return {name: _taken(block, np.sort(part)) for name, part in zip(names, parts, strict=True)}


def cross_validate(
    problem: Problem, block: Block, settings: Settings, folds: int, near: np.ndarray | None
) -> dict[str, Score]:
    """Fit without each fold in turn, and pool the errors. `near` spares each fit its search."""
    n = len(block[0])
    if not 2 <= folds <= n:
        raise OptionError(f"--folds must lie between 2 and the {n} rows, not {folds}.")
    if near is not None:
        settings = replace(settings, start=dict(enumerate(near.tolist())))
    fold_of = np.random.default_rng(settings.seed).permutation(n) % folds
    trained, held_out = [], []
    for k in range(folds):
        train = _taken(block, fold_of != k)
        try:
            outcome = minimise(problem, from_block(train), settings)
        except MathError as error:
            raise MathError(f"without fold {k + 1} of {folds}, {error}") from None
        if near is not None and not outcome.converged:
            raise MathError(f"without fold {k + 1} of {folds}, the fit fails: {outcome.reason}")
        trained.append(score(problem, [(outcome, train)]))
        held_out.append((outcome, _taken(block, fold_of == k)))
    return {"folds_train": _averaged(trained), "folds_held_out": score(problem, held_out)}


def _averaged(scores: list[Score]) -> Score:
    def mean(field: str, power: float = 1) -> float | None:
        values = [getattr(one, field) for one in scores]
        return None if None in values else float(np.mean(np.power(values, power)) ** (1 / power))

    n = round(sum(one.n for one in scores) / len(scores))
    return Score(n, mean("loss"), mean("rmse", 2) or 0.0, mean("r_squared"), mean("accuracy"))


def _taken(block: Block, index: np.ndarray) -> Block:
    return tuple(values[index] for values in block)
