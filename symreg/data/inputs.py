"""New inputs at which to predict: a table, named values, or the bare values of the one input."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from symreg.core import tree as t
from symreg.core.errors import DataError, quote, suggestion
from symreg.core.problem import Column, Problem
from symreg.data.opening import open_table


def read_inputs(
    problem: Problem, data: Any, wanted: Sequence[Column], reading: Mapping[str, Any]
) -> tuple[int, dict[Column, np.ndarray]]:
    """The count of rows, and those `wanted` columns that are given, NaN on an incomplete row."""
    data = _as_table(problem, data)
    # A vector that was gathered from columns may now come whole.
    whole = {c: _whole(c) for c in wanted if isinstance(data, Mapping) and c.source in data}
    needed = [part for c in problem.input_columns for part in whole.get(c, c).read]
    table = open_table(data, mentions=t.unique(part.source for part in needed), **reading)
    for name in (part.source for part in needed if part.source not in table.names):
        raise DataError(
            f"a prediction needs a value for {quote(name)}." + suggestion(name, table.names)
        )
    asked = [c for c in wanted if all(p.source in table.names for p in whole.get(c, c).read)]
    rows = table.select([whole.get(c, c) for c in asked], levels=problem.levels)
    block = [_aligned(values, rows.kept) for values in rows.load()]
    return len(block[0]) if block else rows.count, dict(zip(asked, block, strict=True))


def _whole(column: Column) -> Column:
    return Column(column.name, column.source, labels=column.labels) if column.parts else column


def _as_table(problem: Problem, data: Any) -> Any:
    """Repeat single values down their columns, and name the columns of a bare array."""
    vectors = {column.source for column in problem.input_columns if column.width > 1}
    named = [part.source for column in problem.input_columns for part in column.read]
    is_series = getattr(data, "ndim", 2) == 1
    if is_series and hasattr(data, "to_dict") and all(name in data for name in named):
        data = data.to_dict()  # one row of a frame
    elif is_series or isinstance(data, Number | list | tuple | range | np.ndarray):
        values = np.atleast_1d(data)
        if len(problem.inputs) != 1 or (not vectors and values.shape[1:] not in ((), (1,))):
            raise DataError("name each input, as in predict(x=1, z=2) or --predict x=1,z=2.")
        data = {problem.inputs[0]: values if vectors else values.ravel()}
    if not isinstance(data, Mapping):
        return data
    data = {name: np.atleast_2d(v) if name in vectors else v for name, v in data.items()}
    size = max((len(values) for values in data.values() if np.ndim(values)), default=1)

    def repeated(name: str, values: Any) -> Any:
        if name in vectors:
            return np.repeat(values, size, axis=0) if len(values) == 1 else values
        return values if np.size(values) != 1 else [np.asarray(values).item()] * size

    return {name: repeated(name, values) for name, values in data.items()}


def _aligned(values: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
    if kept is None:
        return values
    spread = np.full((len(kept), *values.shape[1:]), np.nan)
    spread[kept] = values
    return spread
