"""The threads among which a large table's rows are shared."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def workers() -> tuple[ThreadPoolExecutor, int]:
    """A pool that is kept between calls, and its size."""
    return _workers_of(os.getpid())


@cache
def _workers_of(process: int) -> tuple[ThreadPoolExecutor, int]:
    """A forked process has lost its parent's threads, and gets its own."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(process)) if affinity else os.cpu_count() or 1
    return ThreadPoolExecutor(cores, "symreg"), cores
