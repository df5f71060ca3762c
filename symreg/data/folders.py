"""A folder of files, whose subfolders may hold a column in their names, as in region=north."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from symreg.data.batch import Batch, Coded, Part, Wanted

_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path) -> Iterator[Path]:
    """Its files and those of its partitions, but for hidden ones and markers such as _SUCCESS."""
    for path in sorted(folder.iterdir()):
        if path.is_dir() and "=" in path.name:
            yield from files_in(path)
        elif path.is_file() and not path.name.startswith((".", "_")):
            yield path


def with_folder_columns(part: Part, path: Path) -> Part:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    keys = {unquote(name): "" if value == _NULL else unquote(value) for name, value in pairs}
    keys = {name: value for name, value in keys.items() if name not in part.names}
    return Partition(part, keys) if keys else part


@dataclass(frozen=True)
class Partition:
    """A file, and the columns that have one value throughout it."""

    part: Part
    keys: Mapping[str, str]

    @property
    def label(self) -> str:
        return self.part.label

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.part.names, *self.keys)

    @property
    def size(self) -> int:
        return self.part.size

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        numbers, categories = (
            tuple(name for name in names if name not in self.keys)
            for names in (wanted.numbers, wanted.categories)
        )
        for batch in self.part.batches(Wanted(numbers, categories)):
            codes = np.zeros(len(batch.rows), np.intp)
            constant = {n: Coded([value], codes, written=True) for n, value in self.keys.items()}
            yield replace(batch, columns={**batch.columns, **constant})
