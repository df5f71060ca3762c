"""The parts of a table, and one pass over them."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Protocol, TypeVar

from symreg.core.errors import printable
from symreg.data.batch import Batch, Part, Wanted

S = TypeVar("S")

_PATIENCE = 1.0  # seconds before a progress bar appears


class Source(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def vectors(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each column that is a 2-D array, with a label for each of its entries."""

    def fits(self, rows: int) -> bool:
        """Whether it should be held in memory, given room for this many rows."""

    def each(self, wanted: Wanted, job: Callable[[Part], S]) -> Iterator[S]:
        """The job's result on one part after another. It reads only the wanted columns."""

    def fold(self, wanted: Wanted, job: Callable[[Part], S], merge: Callable[[S, S], S]) -> S:
        """The job's results on all the parts, merged in order."""


@dataclass
class Local:
    """Parts that this process reads. `resident` ones are in its memory already."""

    label: str
    parts: Sequence[Part]
    resident: bool = False
    vectors: tuple[tuple[str, tuple[str, ...]], ...] = ()
    _reading: float = field(default=0.0, init=False)  # seconds spent on earlier passes

    @property
    def names(self) -> tuple[str, ...]:
        return self.parts[0].names

    def fits(self, rows: int) -> bool:
        return self.resident or sum(part.size for part in self.parts) <= rows

    def each(self, wanted: Wanted, job: Callable[[Part], S]) -> Iterator[S]:
        return map(job, self.parts)

    def fold(self, wanted: Wanted, job: Callable[[Part], S], merge: Callable[[S, S], S]) -> S:
        if self.resident:
            return reduce(merge, map(job, self.parts))
        start, size = time.monotonic(), sum(part.size for part in self.parts)
        with Bar(f"Reading {self.label}", size, self._reading) as bar:
            result = reduce(merge, (job(_Watched(part, bar)) for part in self.parts))
        self._reading += time.monotonic() - start
        return result


class Bar(ExitStack):
    """A progress bar that shows only on a terminal, once the wait is long, and leaves no trace."""

    def __init__(self, title: str, total: int, waited: float = 0.0) -> None:
        super().__init__()
        self._title, self._total, self._done = title, total, 0
        self._due = time.monotonic() + _PATIENCE - waited
        self._progress: Any = None

    def advance(self, amount: int) -> None:
        self._done += amount
        if not self._progress and time.monotonic() >= self._due and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            title = progress.TextColumn("{task.description}", markup=False)
            columns = (title, progress.BarColumn(), progress.TaskProgressColumn())
            self._progress = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._progress.add_task(printable(self._title), total=self._total)
            self.enter_context(self._progress)
        if self._progress:
            self._progress.update(self._progress.task_ids[0], completed=self._done)


class _Watched:
    """A part that reports the rows read from it."""

    def __init__(self, part: Part, bar: Bar) -> None:
        self.label, self.names, self.size = part.label, part.names, part.size
        self._part, self._bar = part, bar

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        for batch in self._part.batches(wanted):
            yield batch
            self._bar.advance(len(batch.rows))
