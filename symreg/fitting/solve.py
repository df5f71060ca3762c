"""The choice between a direct method and an iterative one."""

from __future__ import annotations

from symreg.core.errors import OptionError, quote, suggestion
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.linear import solve_directly
from symreg.fitting.outcome import Outcome, Settings

DIRECT = ("closed-form", "inverse", "qr")
DESCENT = ("gd", "sgd", "adam")
METHODS = (*DIRECT, "lm", "newton", "lp", *DESCENT)


def minimise(
    problem: Problem, rows: Rows | None, settings: Settings, validation: Block | None = None
) -> Outcome:
    """`validation` holds rows whose loss descent records as it goes."""
    problem.require_numbers()
    if rows is None and problem.response is not None:
        raise OptionError("fitting an equation needs data. Give a file after the model.")
    method = _direct_method(problem, settings)
    if method and rows:
        return solve_directly(problem, rows, method)
    from symreg.fitting.iterative import minimise_iteratively

    return minimise_iteratively(problem, rows, settings, validation)


def _direct_method(problem: Problem, settings: Settings) -> str | None:
    """The direct method that was asked for or is the default, if any."""
    options = {
        "--bounds": settings.bounds or None,
        "--rate": settings.rate,
        "--epochs": settings.epochs,
        "--batch-size": settings.batch_size,
    }
    iterative = [option for option, value in options.items() if value is not None]
    method = settings.method
    if method is None:
        return "closed-form" if problem.is_quadratic and not iterative else None
    if method not in METHODS:
        hint = suggestion(method, METHODS) or f" Use {', '.join(METHODS)}."
        raise OptionError(f"there is no method {quote(method)}.{hint}")
    if method not in DIRECT:
        return None
    if not problem.is_quadratic:
        raise OptionError(
            f"{method} needs least squares on a model that is linear in its parameters. "
            "Omit --method to have one chosen."
        )
    if iterative:
        raise OptionError(f"{method} takes no {iterative[0]}. Omit --method to have one chosen.")
    return method
