"""Choose an iterative method that suits the loss, and run it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from symreg.core.errors import MathError, OptionError, quote
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting import structure
from symreg.fitting.linear import quadratic_of
from symreg.fitting.minima.diagnosis import Finding
from symreg.fitting.minima.domain import check_rows
from symreg.fitting.minima.find import best_minimum, nearest_minimum
from symreg.fitting.minima.piecewise import least_corner, pieces
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Outcome, Rival, Settings
from symreg.fitting.solve import DESCENT


def minimise_iteratively(
    problem: Problem, rows: Rows | None, settings: Settings, validation: Block | None = None
) -> Outcome:
    inner = structure.without_wrapping(problem)
    method = _method(inner, rows, settings)
    lower, upper = _bounds(problem, settings)
    # Overflow and 0/0 are everyday events on the way, and count as an infinite loss.
    with np.errstate(all="ignore"):
        if method in DESCENT:
            from symreg.fitting.descent.run import run_descent

            objective = Objective(problem, rows, lower, upper, bool(problem.squares))
            outcome = run_descent(objective, replace(settings, method=method), validation)
        else:
            objective = Objective(inner, rows, lower, upper, method == "lm")
            outcome = _as_typed(problem, objective, _solve(objective, method, settings))
    if not settings.bounds:
        return outcome
    held = (outcome.theta <= lower) | (outcome.theta >= upper)
    return replace(outcome, at_bounds=tuple(np.flatnonzero(held).tolist()))


def _solve(objective: Objective, method: str, settings: Settings) -> Outcome:
    problem, rows = objective.problem, objective.rows
    if rows:
        check_rows(problem, rows)
    if rows and problem.is_quadratic:
        # Newton's step on a quadratic lands on its minimum, and the sums give that step exactly.
        quadratic = quadratic_of(problem, rows)
        if not objective.bounded or quadratic.solved.flat is None:
            theta = np.array(quadratic.minimum, dtype=float)
            if not objective.excludes(theta):
                return Outcome(theta, quadratic.least, True, method, 1, quadratic=quadratic)
    found, others = (least_corner(objective), ()) if method == "lp" else _find(objective, settings)
    if found.hopeless:
        raise MathError(found.flaw)
    return Outcome(
        found.theta,
        found.loss,
        not found.flaw,
        method,
        found.steps,
        found.flaw,
        others=others,
        gram=found.gram,
    )


def _as_typed(problem: Problem, objective: Objective, outcome: Outcome) -> Outcome:
    """Put back the increasing function that was taken off the loss."""
    if problem == objective.problem:
        return outcome
    typed = replace(objective, problem=problem)
    if not math.isfinite(loss := typed.value(outcome.theta)):
        raise MathError("the loss is not finite where its inner part is least. Minimise that part.")
    others = tuple(Rival(other.theta, typed.value(other.theta)) for other in outcome.others)
    return replace(outcome, loss=loss, others=others, gram=None, quadratic=None)


def _find(objective: Objective, settings: Settings) -> tuple[Finding, tuple[Rival, ...]]:
    """The minimum nearest to a full start. Without one, or if it leads nowhere, the best."""
    problem, size = objective.problem, len(objective.lower)
    link = structure.predictor(problem) and not (problem.linear or problem.squares)
    if len(settings.start) < size and not link:
        return best_minimum(objective, settings.start, settings.max_steps)
    near = nearest_minimum(objective, objective.filled(settings.start), settings.max_steps)
    final = link and not settings.start and near.loss < math.inf
    if not near.flaw or near.steps == settings.max_steps or final:
        return near, ()
    best, others = best_minimum(objective, settings.start, settings.max_steps)
    return (best, others) if best.loss <= near.loss + 1e-9 * abs(near.loss) else (near, ())


def _method(problem: Problem, rows: Rows | None, settings: Settings) -> str:
    method, batched = settings.method, settings.batch_size is not None
    if method is None and (batched or settings.epochs is not None):
        method = "sgd" if rows else "gd"
    elif method is None and settings.rate is not None:
        method = "gd"
    elif method is None:
        method = "lm" if problem.squares else "lp" if pieces(problem) else "newton"
    options = {"--rate": settings.rate, "--epochs": settings.epochs}
    for option, value in (options | {"--batch-size": settings.batch_size}).items():
        if value is not None and method not in DESCENT:
            raise OptionError(f"{method} takes no {option}, which is for gd, sgd and adam.")
        if value is not None and not 0 < value < math.inf:
            raise OptionError(f"{option} must be a positive number, not {value}.")
    if settings.max_steps is not None and settings.max_steps < 1:
        raise OptionError(f"--max-steps must be at least 1, not {settings.max_steps}.")
    if method == "lm" and not problem.squares:
        raise OptionError("lm needs a loss that is a sum of squares over data. Use newton.")
    if method == "lp" and not pieces(problem):
        raise OptionError(
            "lp needs a loss such as mae, and a model linear in its parameters. Use newton."
        )
    if not rows and (method == "sgd" or batched):
        raise OptionError("an objective with no data has no rows to draw batches from. Use gd.")
    return "sgd" if method == "gd" and batched else method


def _bounds(problem: Problem, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.full(len(problem.theta), -np.inf), np.full(len(problem.theta), np.inf)
    for k, (low, high) in settings.bounds.items():
        if not (low <= high and low < np.inf and high > -np.inf):
            raise OptionError(f"--bounds leaves {quote(problem.parameters[k])} no value to take.")
        lower[k], upper[k] = low, high
    for k, value in settings.start.items():
        if not (math.isfinite(value) and lower[k] <= value <= upper[k]):
            raise OptionError(
                f"--start puts {quote(problem.parameters[k])} at {value:g}, which is not a number "
                "within its bounds."
            )
    return lower, upper
