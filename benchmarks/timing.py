"""Side-by-side timing, shared by every benchmark."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

SYMREG = str(Path(sys.executable).with_name("symreg"))


@dataclass(frozen=True)
class Result:
    case: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None  # how many times as fast as the peer, or with no peer the seconds
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.peer_seconds and self.peer_seconds / self.seconds

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.ratio >= self.target if self.ratio else self.seconds <= self.target


def best(*jobs: Callable[[], object], rounds: int = 7) -> list[float]:
    """The fastest time per call of each job, after a warm-up. Jobs take turns in each round."""

    def once(job: Callable[[], object], calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            job()
        return (time.perf_counter() - start) / calls

    for job in jobs:
        job()
    calls = [max(1, int(0.03 / once(job, 1))) for job in jobs]
    times = [[once(*pair) for pair in zip(jobs, calls, strict=True)] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def process(command: Sequence[object]) -> Callable[[], object]:
    """A job that runs a whole command in a new process."""
    return lambda: subprocess.run([str(part) for part in command], check=True, capture_output=True)
