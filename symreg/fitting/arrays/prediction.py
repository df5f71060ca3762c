"""Predictions of a model whose inputs or response are vectors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symreg.core import tree as t
from symreg.core.errors import DataError, OptionError, quote, suggestion
from symreg.core.problem import Column, Problem
from symreg.core.text import to_text
from symreg.data import Block, open_table
from symreg.document.blocks import Block as Part
from symreg.document.blocks import Inline, Paragraph, Table, say
from symreg.fitting.arrays.design import evaluate, outer
from symreg.fitting.arrays.entries import entries_of
from symreg.fitting.arrays.scalars import spread
from symreg.fitting.report import prediction
from symreg.fitting.report.estimates import Estimates
from symreg.fitting.report.numbers import figure
from symreg.fitting.report.prediction import SHOWN_ROWS, Band, Prediction

_MOST_INPUTS = 6  # that a table shows; of more, it shows each row's number


@dataclass(frozen=True, eq=False, repr=False)
class ArrayPrediction(Prediction):
    """For a response of classes, `values` has a column of probabilities for each."""

    @property
    def classes(self) -> np.ndarray | None:
        """The label of each row's likeliest class, and "" where an input is missing."""
        labels = next(
            (c.classes for c in self.problem.columns if c.name == self.problem.response), None
        )
        if not labels:
            return None
        return np.where(
            np.isnan(self.values[:, 0]), "", np.array(labels)[self.values.argmax(axis=1)]
        )

    def to_json(self) -> list[dict[str, Any]]:
        if (classes := self.classes) is None:
            return super().to_json()
        pairs = zip(super().to_json(), classes.tolist(), strict=True)
        return [row | {"class": label or None} for row, label in pairs]

    def blocks(self) -> Iterator[Part]:
        if self.values.ndim == 1:
            yield from Prediction.blocks(replace(self, inputs=self._shown()))
            return
        assert self.problem.response
        shown, name = slice(SHOWN_ROWS), to_text(self.problem.response).replace("`", "")
        cells: list[tuple[Inline, list[Any]]] = [
            (title, [v if isinstance(v, str) else figure(v, 15) for v in values[shown]])
            for title, values in self._shown().items()
        ]
        if (classes := self.classes) is not None:
            cells.append((say("predict.likeliest"), classes[shown].tolist()))
        (labels,) = entries_of(self.problem).labels(self.problem.response)
        for label, values in zip(labels, self.values[shown].T, strict=True):
            title = f"{name}[{label}]" if classes is None else f"P({label})"
            cells.append((title, [figure(value, 6 if classes is None else 4) for value in values]))
        notes = [say("predict.more", count=f"{len(self) - SHOWN_ROWS:,}")] * (
            len(self) > SHOWN_ROWS
        )
        if self.extrapolated.any():
            cells.append(
                ("", [say("predict.flag") if far else "" for far in self.extrapolated[shown]])
            )
            notes.append(say("predict.beyond"))
        header, columns = zip(*cells, strict=True)
        yield Table(header, tuple(zip(*columns, strict=True)))
        if notes:
            yield Paragraph(tuple(notes))

    def _shown(self) -> dict[Any, np.ndarray]:
        """The inputs, one number to a column."""
        labels = {column.source: column.labels for column in self.problem.columns}
        found: dict[Any, np.ndarray] = {}
        for source, values in self.inputs.items():
            if values.ndim == 1:
                found[source] = values
            else:
                names = (f"{source}[{label}]" for label in labels[source] or "0")
                found |= dict(zip(names, values.T, strict=True))
        return found if len(found) <= _MOST_INPUTS else {"#": np.arange(1.0, len(self) + 1)}


def band(fit: Estimates, written: Estimates | None, block: Block, level: float) -> Band:
    """Intervals come from the fit `written` in scalars, if there is one."""
    assert fit.problem.prediction
    if written and fit.uncertainty.factor is not None:
        return prediction.band(written, spread(block), level)
    return evaluate(fit.problem, fit.problem.prediction, fit.theta, block), None, None


def predict(
    fit: Estimates, written: Estimates | None, data: Any, level: float, reading: dict[str, Any]
) -> Prediction:
    problem = fit.problem
    if fit.rows is None:
        raise OptionError("an objective with no response has nothing to predict.")
    used = _used(problem)
    if data is None:
        given = zip(problem.columns, fit.rows.load(), strict=True)
        loaded = {column: values for column, values in given if column in used}
    else:
        loaded = _read(problem, data, reading)
    n = len(next(iter(loaded.values())))
    is_weighted = len(loaded) == len(used) > len(problem.input_columns)
    shape = entries_of(problem).shape
    block = tuple(
        loaded[c] if c in loaded else np.full((n, *shape(c.name)), np.nan)
        for c in (problem.columns if is_weighted else problem.input_columns)
    )
    outside = np.zeros(n, bool)
    for column, (low, high) in fit.ranges.items():
        outside |= ((loaded[column] < low) | (loaded[column] > high)).reshape(n, -1).any(axis=1)
    parts = {
        part: values if not column.parts else values[:, k]
        for column, values in loaded.items()
        for k, part in enumerate(column.read)
    }
    inputs = prediction.as_given(problem, parts)
    return ArrayPrediction(
        problem, inputs, *band(fit, written, block, level), outside, level, fit.lang
    )


def _used(problem: Problem) -> list[Column]:
    """The inputs, and the columns of the weight."""
    if problem.likelihood:
        return prediction.used_columns(problem)
    rest = problem.prediction and outer(problem, problem.prediction)
    weighing = prediction.used_columns(rest) if rest else []
    return [c for c in problem.columns if c in problem.input_columns or c in weighing]


def _read(problem: Problem, data: Any, reading: dict[str, Any]) -> dict[Column, np.ndarray]:
    needed = t.unique(part.source for column in problem.input_columns for part in column.read)
    if not needed:
        raise OptionError("the model has no input, so its prediction is the same on every row.")
    table = open_table(_as_table(problem, data, needed), mentions=needed, **reading)
    for name in needed:
        if name not in table.names:
            hint = suggestion(name, table.names)
            raise DataError(f"a prediction needs a value for {quote(name)}.{hint}")
    asked = [c for c in _used(problem) if all(part.source in table.names for part in c.read)]
    rows = table.select(asked, levels=problem.levels)
    return {c: prediction.aligned(v, rows.kept) for c, v in zip(asked, rows.load(), strict=True)}


def _as_table(problem: Problem, data: Any, needed: tuple[str, ...]) -> Any:
    """A vector may be given whole: one row of it, a 2-D array, or a frame with its labels."""
    inputs = problem.input_columns
    if (
        getattr(data, "ndim", 2) == 1
        and hasattr(data, "to_dict")
        and set(needed) <= set(data.index)
    ):
        data = data.to_dict()  # one row of a frame
    is_frame = hasattr(data, "columns") and not set(needed) <= set(map(str, data.columns))
    is_bare = isinstance(data, list | tuple | int | float) or getattr(data, "ndim", 0) == 1
    if (
        isinstance(data, np.ndarray)
        or is_bare
        or (is_frame and len(inputs) == 1 and not inputs[0].parts)
    ):
        if len(inputs) != 1:
            raise DataError("name each input, as in predict(x=[1, 2], z=3).")
        data = {inputs[0].source: data}
    if not isinstance(data, Mapping):
        return data
    found = dict(data)
    for column in inputs:
        if column.name.shape and column.source in found and not _is_own_part(column):
            values = _vectors(column, found.pop(column.source))
            parts = (part.source for part in column.parts)
            found |= (
                dict(zip(parts, values.T, strict=True)) if column.parts else {column.source: values}
            )
    found = {name: values if np.ndim(values) else [values] for name, values in found.items()}
    size = max(map(len, found.values()), default=1)
    return {name: np.repeat(v, size, axis=0) if len(v) == 1 else v for name, v in found.items()}


def _is_own_part(column: Column) -> bool:
    return any(part.source == column.source for part in column.parts)


def _vectors(column: Column, given: Any) -> np.ndarray:
    """A row for each prediction. Labels, where both sides have them, settle the order."""
    name, width = quote(column.source), column.width
    labels = [str(label) for label in getattr(given, "columns", ())]
    if hasattr(given, "to_dict") and getattr(given, "ndim", 2) == 1 and width > 1:
        labels = [str(label) for label in given.index]
    if labels and column.labels != tuple(map(str, range(width))):
        if missing := [label for label in column.labels if label not in labels]:
            raise DataError(f"a prediction needs a value for {quote(missing[0])} of {name}.")
        given = np.asarray(given)[..., [labels.index(label) for label in column.labels]]
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be numbers, {width:,} to a row.") from None
    values = values.reshape(-1, 1) if width == 1 and values.ndim < 2 else np.atleast_2d(values)
    if values.shape[1:] != (width,):
        raise DataError(f"{name} has {width:,} entries on each row, not {values.shape[-1]:,}.")
    return values
