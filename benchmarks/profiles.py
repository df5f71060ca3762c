"""A fit with the profile interval of every parameter, beside lmfit's.

lmfit is handed the true values as its start. symreg is timed with that start, and with none.
"""

from collections.abc import Iterator

import numpy as np

import symreg
from benchmarks.timing import Result, best

TRUE = {"a": 3, "k": 0.7, "c": 1}


def case(n: int, start: dict[str, float] | None) -> Result:
    import lmfit

    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, n)
    peer = lmfit.Model(lambda x, a, k, c: a * np.exp(-k * x) + c)
    y = peer.eval(x=x, **TRUE) + rng.normal(0, 0.1, n)

    def ours() -> object:
        data = {"x": x, "y": y}
        return symreg.fit("y = a*exp(-k*x) + c", data, start=start, intervals="profile").conf_int()

    def theirs() -> object:
        return peer.fit(y, x=x, **TRUE).conf_interval(sigmas=[0.95])

    own, other = best(ours, theirs, rounds=3)
    note = "same start" if start else "no start"
    return Result(f"A decay on {n:,} rows, with three profiles", own, "lmfit", other, 2, note)


def run() -> Iterator[Result]:
    return (case(n, start) for n in (20, 1000, 100_000) for start in (TRUE, None))
