"""`symreg.fit`"""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from symreg.api.against import comparison
from symreg.api.model import Model, Options, prepare
from symreg.core.errors import OptionError, quote
from symreg.core.problem import Problem
from symreg.core.quantities import Quantity, Report, known_names, read_quantities
from symreg.document.blocks import Block
from symreg.fitting import Fit, Settings, fit_problem
from symreg.fitting.arrays.entries import entries_of
from symreg.fitting.inference.covariance import checked_level
from symreg.fitting.questions.derived import entry_symbols

Bound = str | tuple[float | None, float | None]


class NotConverged(UserWarning):
    """A fit stopped short of the minimum."""


def fit(
    model: str | Model,
    data: Any = None,
    *,
    method: str | None = None,
    start: Mapping[str, Any] | Sequence[float] | None = None,
    bounds: Mapping[str, Bound] | None = None,
    rate: float | None = None,
    max_steps: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    split: str | Sequence[float] | None = None,
    folds: int | None = None,
    predict: Any = None,
    report: Report = None,
    intervals: Literal["wald", "profile"] = "wald",
    against: str | Model | None = None,
    level: float = 0.95,
    lang: str = "en",
    **options: Unpack[Options],
) -> Fit:
    """Fit a model to data, or minimise a bare objective.

    A result that has not converged is returned with a `NotConverged` warning. Parameters that the
    data do not determine, and descent that diverges, raise `MathError`.
    """
    checked_level(level)
    if intervals not in ("wald", "profile"):
        raise OptionError(f"--intervals takes wald or profile, not {quote(str(intervals))}.")
    problem, rows = prepare(model, data, **options)
    problem.require_numbers()
    settings = Settings(
        method=method,
        start=start_values(problem, start),
        bounds=_bounds(problem, {} if bounds is None else bounds),
        rate=None if rate is None else _number(rate, "--rate"),
        max_steps=_count(max_steps, "--max-steps"),
        epochs=_count(epochs, "--epochs"),
        batch_size=_count(batch_size, "--batch-size"),
        seed=_count(seed, "--seed") or 0,
    )
    quantities = reported(problem, report)
    result = fit_problem(problem, rows, settings, _shares(split), _count(folds, "--folds"))
    result = replace(result, level=level, lang=lang, quantities=quantities, figures=_figures)
    if against is not None:
        found = comparison(result, rows, settings, against, (model, data, options))
        result = replace(result, comparison=found)
    if intervals == "profile" and result.converged:
        result = replace(result, intervals=intervals)
        result.profile.allowance(level)  # a loss that has no profile is refused now
    if predict is not None:
        given: dict[str, Any] = {k: v for k, v in options.items() if k in ("encoding", "decimal")}
        result = replace(result, predictions=result.predict(predict, **given))
    if not result.converged:
        warnings.warn(f"not converged: {result.outcome.reason}", NotConverged, stacklevel=2)
    return result


def reported(problem: Problem, report: Report) -> tuple[Quantity, ...]:
    return read_quantities(report, known_names(problem, entry_symbols(problem))) if report else ()


def _figures(result: Fit) -> list[Block]:
    from symreg.plots import figures_for

    return figures_for(result, result.lang)["data"]


def _number(value: Any, option: str) -> float:
    try:
        number = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number) or (math.isinf(number) and option != "--bounds"):
        raise OptionError(f"{option} has {quote(str(value))}, which is no number.")
    return number


def _count(value: Any, option: str) -> int | None:
    if value is None:
        return None
    if (number := _number(value, option)) < 0 or number % 1:
        raise OptionError(f"{option} must be a whole number and not negative, unlike {value}.")
    return int(number)


def _shares(split: Any) -> list[float] | None:
    if split is None:
        return None
    shares = re.split("[,/:]", split) if isinstance(split, str) else np.ravel(split)
    return [_number(share, "--split") for share in shares]


def start_values(problem: Problem, start: Any) -> dict[int, float]:
    if problem.has_arrays and start is not None:
        given = entries_of(problem).spread(start, "--start")
        return {k: _number(value, "--start") for k, value in given.items()}
    if start is not None and not hasattr(start, "items"):
        start = np.ravel(start)
        if len(start) != len(problem.parameters):
            raise OptionError(f"start needs a value for each of {problem.parameter_list}.")
        start = dict(zip(problem.parameters, start, strict=True))
    given = problem.by_position({} if start is None else dict(start.items()), "--start")
    return {k: _number(value, "--start") for k, value in given.items()}


def _bounds(problem: Problem, bounds: Any) -> dict[int, tuple[float, float]]:
    if not isinstance(bounds, Mapping):
        raise OptionError('bounds goes by name, as in {"a": (0, 1), "k": (0, None)}.')
    if problem.has_arrays:
        chosen = entries_of(problem).chosen(bounds, "--bounds")
        ends = [(places.ravel().tolist(), _bound(given)) for places, given in chosen]
        return {k: pair for places, pair in ends for k in places}
    return {k: _bound(given) for k, given in problem.by_position(bounds, "--bounds").items()}


def _bound(given: Bound) -> tuple[float, float]:
    """LOW:HIGH or (low, high), where an end that is left out is open."""
    ends = re.split(r":|\.\.", given) if isinstance(given, str) else given
    if not hasattr(ends, "__len__") or len(ends) != 2:
        raise OptionError(
            f"--bounds takes name=LOW:HIGH, as in a=0:1 or a=0:, not {quote(str(given))}."
        )
    low, high = (
        far if end is None or not str(end).strip() else _number(end, "--bounds")
        for end, far in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if not low < high:
        raise OptionError(
            f"--bounds has {low:g}:{high:g}, whose first end is not below its second. "
            "To pin a parameter, use --set."
        )
    return low, high
