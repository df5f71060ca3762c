"""`symreg.fit`"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

from symreg.api.model import Model, Options, with_options
from symreg.api.prepare import Request, listed_columns, prepare
from symreg.api.separate_fits import fit_separately
from symreg.api.settings import (
    GivenBounds,
    bound_values,
    read_count,
    read_number,
    read_shares,
    start_values,
)
from symreg.core.errors import ModelError, OptionError, quote
from symreg.core.problem import Problem
from symreg.core.quantities import Quantity, Report, known_names, read_quantities
from symreg.core.statements import parse_model
from symreg.core.tree import Node
from symreg.document.blocks import Block
from symreg.fitting import Fit, Settings, fit_problem
from symreg.fitting.inference.covariance import checked_level
from symreg.fitting.questions.derived import entry_symbols
from symreg.fitting.report.separate_fits import Fits


class NotConverged(UserWarning):
    """A fit stopped short of the minimum."""


@overload
def fit(model: str | Model, data: Any = None, *, by: None = None, **options: Any) -> Fit: ...
@overload
def fit(model: str | Model, data: Any = None, *, by: str, **options: Any) -> Fits: ...
def fit(  # type: ignore[misc]
    model: str | Model,
    data: Any = None,
    *,
    method: str | None = None,
    start: Mapping[str, Any] | Sequence[float] | None = None,
    bounds: Mapping[str, GivenBounds] | None = None,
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
    by: str | None = None,
    level: float = 0.95,
    lang: str = "en",
    **options: Unpack[Options],
) -> Fit | Fits:
    """Fit a model to data, or minimise a bare objective. With `by`, fit each level of a column.

    A result that has not converged is returned with a `NotConverged` warning. Parameters that the
    data do not determine, and descent that diverges, raise `MathError`.
    """
    checked_level(level)
    if intervals not in ("wald", "profile"):
        raise OptionError(f"--intervals takes wald or profile, not {quote(str(intervals))}.")
    if data is None and by is None:
        _refuse_unread(with_options(model, options)[0])
    is_plain = intervals == "wald" and split is None and folds is None

    def takes_grouping(problem: Problem) -> bool:
        from symreg.fitting.levels.solve import is_served_by_levels

        chosen = Settings(method, rate=rate, epochs=epochs, batch_size=batch_size)
        return is_served_by_levels(problem, chosen)

    def fitted(data: Any) -> Fit:
        problem, rows = prepare(model, data, takes_grouping if is_plain else None, **options)
        problem.require_numbers()
        settings = Settings(
            method=method,
            start=start_values(problem, start),
            bounds=bound_values(problem, bounds),
            rate=None if rate is None else read_number(rate, "--rate"),
            max_steps=read_count(max_steps, "--max-steps"),
            epochs=read_count(epochs, "--epochs"),
            batch_size=read_count(batch_size, "--batch-size"),
            seed=read_count(seed, "--seed") or 0,
        )
        result = fit_problem(
            problem,
            rows,
            settings,
            read_shares(split),
            read_count(folds, "--folds"),
            level=level,
            lang=lang,
            quantities=reported(problem, report),
            figures=_figures,
            listed_inputs=listed_columns(problem, model, options.get("inputs")),
        )
        if against is not None:
            from symreg.api.against import comparison

            compared = comparison(result, rows, settings, against, Request(model, data, options))
            result = replace(result, comparison=compared)
        if intervals == "profile" and result.converged:
            result = replace(result, intervals=intervals)
            result.profile.allowance(level)  # a loss that has no profile is refused now
        if predict is not None:
            given: dict[str, Any] = {
                k: v for k, v in options.items() if k in ("encoding", "decimal")
            }
            result = replace(result, predictions=result.predict(predict, **given))
        return result

    found = (
        fitted(data)
        if by is None
        else fit_separately(fitted, Request(model, data, options), by, lang)
    )
    if not found.converged:
        warnings.warn(shortfall(found), NotConverged, stacklevel=2)
    return found


def _refuse_unread(model: Model) -> None:
    """If an equation's names cannot be told apart, it is the data that are missing."""
    if not isinstance(parse_model(model.text), Node):
        try:
            model.resolve()
        except ModelError as error:
            hint = "fitting needs data. Give a file after the model."
            raise ModelError(f"{hint} Without one, {error}") from None


def shortfall(result: Fit | Fits) -> str:
    """Why a result has not converged."""
    if isinstance(result, Fit):
        return f"not converged: {result.outcome.reason}"
    level, why = next(iter(result.failures.items()))
    count = f"{len(result.failures):,} of {len(result.results):,} levels failed"
    return f"{count}. Where {quote(result.column)} is {quote(level)}, {why}"


def reported(problem: Problem, report: Report) -> tuple[Quantity, ...]:
    return read_quantities(report, known_names(problem, entry_symbols(problem))) if report else ()


def _figures(result: Fit) -> list[Block]:
    from symreg.plots import figures_for

    return figures_for(result, result.lang)["data"]
