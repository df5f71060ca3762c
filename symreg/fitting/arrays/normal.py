"""Where the fit of a multivariate normal starts: at least squares, and its errors' covariance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symreg.core import tree as t
from symreg.core.problem import Problem
from symreg.data import Rows
from symreg.fitting.arrays.design import evaluate
from symreg.fitting.arrays.entries import entries_of
from symreg.fitting.outcome import Outcome

_SAMPLE = 100_000  # rows


def normal_start(
    problem: Problem, covariance: t.Name, rows: Rows, minimise: Callable[[Problem], Outcome]
) -> dict[int, float]:
    """From the identity, Newton's method does not reach columns of very different scales."""
    assert problem.response
    assert problem.prediction
    theta = tuple(name for name in problem.theta if name != covariance)
    squares = replace(
        problem,
        theta=theta,
        parameters=tuple(name.text for name in theta),
        objective=t.Sum(t.call("norm", problem.residual) ** 2),
        loss_text="sse",
    )
    layout = entries_of(problem)
    start, places = np.zeros(layout.size), layout.places[covariance].ravel()
    if theta:
        start[np.setdiff1d(np.arange(layout.size), places)] = minimise(squares).theta
    errors = evaluate(problem, problem.response - problem.prediction, start, rows.sample(_SAMPLE))
    start[places] = (errors.T @ errors / len(errors)).ravel()
    return dict(enumerate(start.tolist()))
