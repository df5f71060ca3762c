"""Minimise a loss, and say how far the result can be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symreg.core.errors import OptionError
from symreg.core.problem import Problem
from symreg.data import Block, Rows, from_block
from symreg.fitting.outcome import Outcome, Settings
from symreg.fitting.result import Fit
from symreg.fitting.solve import DESCENT, solve
from symreg.fitting.validation import cross_validate, score, split_rows

__all__ = ["Fit", "Outcome", "Settings", "fit_problem", "minimise"]


def minimise(
    problem: Problem, rows: Rows | None, settings: Settings, validation: Block | None = None
) -> Outcome:
    """`validation` holds rows whose loss descent records as it goes."""
    return solve(problem, rows, settings, validation)[0]


def fit_problem(
    problem: Problem,
    rows: Rows | None,
    settings: Settings,
    split: Sequence[float] | None = None,
    folds: int | None = None,
) -> Fit:
    """The minimum with its statistics. With a split, all of it is of the training rows."""
    if split is None and folds is None:
        return Fit(
            problem, rows, *solve(problem, rows, settings), dropped=rows.dropped if rows else 0
        )
    if rows is None:
        raise OptionError("--split and --folds need data. Give a file after the model.")
    parts = (
        {"train": rows.load()} if split is None else split_rows(rows.load(), split, settings.seed)
    )
    train = rows if split is None else from_block(parts["train"], rows.label)
    solved = solve(problem, train, settings, parts.get("validation"))
    fit = Fit(problem, train, *solved, dropped=rows.dropped)
    scores = {name: score(problem, [(fit.theta, part)]) for name, part in parts.items() if split}
    if folds is not None:
        # Descent that starts from this fit would carry the held-out rows with it.
        near = fit.theta if fit.converged and fit.method not in DESCENT else None
        scores |= cross_validate(problem, parts["train"], settings, folds, near)
    return replace(fit, scores=scores)
