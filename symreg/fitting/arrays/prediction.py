"""Predictions of a model whose inputs or response are vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symreg.core.errors import OptionError
from symreg.core.problem import Column, Problem
from symreg.core.text import to_text
from symreg.data import Block
from symreg.data.inputs import read_inputs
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
    elif problem.inputs:
        _, loaded = read_inputs(problem, data, used, reading)
    else:
        raise OptionError("the model has no input, so its prediction is the same on every row.")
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
