"""Arrow columns and Parquet files.

`to_numpy`, `pa.array` and every scalar argument import pandas, so columns are read from buffers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from symreg.core.errors import DataError, printable
from symreg.data.batch import Batch, Cells, Coded, Wanted, encode, places, tidy
from symreg.data.categories import as_coded

_BATCH = 2**19  # values read at a time
_SPAN = 2**22  # rows that make a task for a worker


def arrow_cells(column: pa.Array | pa.ChunkedArray) -> Cells:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        values = _values(column)
        return np.where(_valid(column), values, np.nan) if column.null_count else values
    if pa.types.is_dictionary(kind):
        return replace(_coded(column), categorical=True, ordered=kind.ordered)
    if pa.types.is_timestamp(kind):  # as Python objects, nanoseconds need pandas
        column = column.cast(pa.timestamp(kind.unit)).cast(pa.string())
    try:
        return _coded(column.dictionary_encode())
    except pa.ArrowNotImplementedError:
        return Coded(*encode(None if cell is None else str(cell) for cell in column.to_pylist()))


def _values(column: pa.Array) -> np.ndarray:
    letter = "f" if pa.types.is_floating(column.type) else str(column.type)[0]
    dtype = np.dtype(f"{letter}{column.type.byte_width}")
    data = column.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(column), column.offset * dtype.itemsize)


def _valid(column: pa.Array) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(column.buffers()[0], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].view(bool)


def _coded(column: pa.Array) -> Coded:
    codes = _values(column.indices).astype(np.intp) + 1
    if column.indices.null_count:
        codes[~_valid(column.indices)] = 0
    return Coded([None, *column.dictionary.to_pylist()], codes)


@dataclass(frozen=True)
class Parquet:
    """Some neighbouring row groups of a file."""

    path: Path
    label: str
    names: tuple[str, ...]
    groups: range
    before: int  # rows in earlier groups
    size: int

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        found, row = places(self, wanted), self.before + 1
        with _opened(self.path, self.label) as file:
            stored = {name: file.schema_arrow.names[k] for name, k in found.items()}
            described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
            typed = {c["field_name"] for c in described if c["pandas_type"] == "categorical"}
            size, names = _BATCH // max(len(stored), 1), list(stored.values())
            for batch in file.iter_batches(size, list(self.groups), names, use_threads=False):
                columns = {name: _stored(batch[key], key in typed) for name, key in stored.items()}
                rows = range(row, row := row + len(batch))
                yield Batch(self.label, rows, columns)


def _stored(column: pa.Array, is_categorical: bool) -> Cells:
    """A pandas `Categorical` keeps its order in the file's dictionary, if its levels are text."""
    found = arrow_cells(column)
    return (
        replace(as_coded(found), categorical=True, ordered=isinstance(found, Coded))
        if is_categorical
        else found
    )


def parquet(path: Path, label: str) -> list[Parquet]:
    """The file, in parts of about `_SPAN` rows."""
    with _opened(path, label) as file:
        names = tuple(map(tidy, file.schema_arrow.names))
        sizes = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
    parts, first, before, size = [], 0, 0, 0
    for stop, more in enumerate(sizes, 1):
        size += more
        if size >= _SPAN or stop == len(sizes):
            parts.append(Parquet(path, label, names, range(first, stop), before, size))
            first, before, size = stop, before + size, 0
    return parts or [Parquet(path, label, names, range(0), 0, 0)]


@contextmanager
def _opened(path: Path, label: str) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    try:
        # With its default buffering the reader holds gigabytes of a large file.
        with ParquetFile(pa.OSFile(str(path)), pre_buffer=False, buffer_size=2**20) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        reason = printable(str(error).partition("\n")[0])
        raise DataError(f"cannot read {label} as Parquet: {reason}") from None
