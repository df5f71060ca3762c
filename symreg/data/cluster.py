"""Passes over a table on Dask. Workers read the parts and return only the jobs' results."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial, reduce
from typing import Any, TypeVar

from symreg.core.errors import DataError, OptionError, SymregError, quote
from symreg.data.batch import Part, Wanted, places
from symreg.data.frames import Frame, frame
from symreg.data.source import Bar

S = TypeVar("S")


class Cluster:
    """`parts` gives, for the wanted columns, parts or Dask's promises of them."""

    def __init__(
        self,
        label: str,
        names: tuple[str, ...],
        parts: Callable[[Wanted], Sequence[Any]],
        scheduler: str | None,
    ) -> None:
        self.label, self.names, self._parts = label, names, parts
        self._client = _connect(scheduler) if scheduler else None
        if self._client:
            weakref.finalize(self, self._client.close)

    @property
    def vectors(self) -> tuple[()]:
        return ()

    def fits(self, rows: int) -> bool:
        return False

    def each(self, wanted: Wanted, job: Callable[[Part], S]) -> Iterator[S]:
        return (self._run(job, [part])[0] for part in self._parts(wanted))

    def fold(self, wanted: Wanted, job: Callable[[Part], S], merge: Callable[[S, S], S]) -> S:
        return reduce(merge, self._run(job, self._parts(wanted)))

    def _run(self, job: Callable[[Part], S], parts: Sequence[Any]) -> list[S]:
        import dask

        task = dask.delayed(partial(_attempt, job), pure=False)
        tasks = [task(dask.delayed(part, traverse=False)) for part in parts]
        return self._gather(tasks) if self._client else list(map(_settled, dask.compute(*tasks)))

    def _gather(self, tasks: list[Any]) -> list[Any]:
        from distributed import KilledWorker, as_completed

        assert self._client
        futures = self._client.compute(tasks)
        results = {}
        try:
            with Bar(f"Reading {self.label}", len(futures)) as bar:
                for future, result in as_completed(futures, self._client.loop, with_results=True):
                    results[future.key] = _settled(result)
                    bar.advance(1)
            return [results[future.key] for future in futures]
        except (KilledWorker, CancelledError, OSError, ImportError) as error:
            raise DataError(
                f"the cluster could not read {self.label}: {quote(str(error))}. "
                "Every worker needs symreg installed, and the files at the same paths."
            ) from None


def _attempt(job: Callable[[Part], S], part: Part) -> S | SymregError:
    """Return a refusal, which a worker would otherwise log as a crash."""
    try:
        return job(part)
    except SymregError as error:
        return error


def _settled(result: Any) -> Any:
    if isinstance(result, BaseException):
        raise result
    return result


def dask_frame(data: Any, scheduler: str | None) -> Cluster:
    import dask

    outline = frame(dict.fromkeys(data.columns, ()))

    def parts(wanted: Wanted) -> list[Any]:
        used = [data.columns[k] for k in places(outline, wanted).values()]
        partitions = data[used].to_delayed()
        return [dask.delayed(_partition)(part, k) for k, part in enumerate(partitions, 1)]

    return Cluster(outline.label, outline.names, parts, scheduler)


def _partition(data: Any, number: int) -> Frame:
    return frame(data, f"partition {number} of the data")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise OptionError("--scheduler needs Dask. Install symreg-derive[dask].") from None
    try:
        return Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError):
        raise OptionError(f"no Dask scheduler answers at {quote(str(address))}.") from None
