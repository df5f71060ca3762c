"""How long a derivation takes, as a whole command in a new process unless it says otherwise."""

import compileall
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import symreg
from benchmarks.timing import SYMREG, Result, best, process
from symreg.core.limits import MAX_PARAMETERS

_WITH_DATA = "fitted and checked"


def run() -> Iterator[Result]:
    compileall.compile_dir(Path(symreg.__file__).parent, quiet=1)  # as installing it would
    line = process([SYMREG, "derive", "y = m*x + b"])
    ours, peer = best(line, process([sys.executable, "-c", "import sympy"]))
    yield Result("The line", ours, "import sympy", peer, target=1 / 3)

    for width, target in ((20, 2), (MAX_PARAMETERS - 1, 3)):
        features = "y = b0" + "".join(f" + b{k}*x{k}" for k in range(1, width + 1))
        (seconds,) = best(process([SYMREG, "derive", features]), rounds=2)
        yield Result(f"{width} features", seconds, target=target)

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "levels.csv")
        table.write_text("g,y\n" + "".join(f"L{k % 200:03},{k % 17}\n" for k in range(1000)))
        (seconds,) = best(process([SYMREG, "derive", "y ~ g", table]), rounds=1)
        yield Result("200 category levels on 1,000 rows", seconds, target=3, note=_WITH_DATA)

        header = ",".join([*(f"x{k}" for k in range(1, MAX_PARAMETERS)), "y"])
        values = np.random.default_rng(0).normal(size=(2000, MAX_PARAMETERS))
        np.savetxt(table, values, "%.3f", ",", header=header, comments="")
        (seconds,) = best(process([SYMREG, "derive", "y ~ .", table]), rounds=1)
        yield Result("499 features on 2,000 rows", seconds, target=3, note=_WITH_DATA)

        values[:, -1] = values[:, 0] + values[:, -1] > 0
        np.savetxt(table, values, "%.3f", ",", header=header, comments="")
        (seconds,) = best(process([SYMREG, "derive", "y ~ .", table, "--loss", "bce"]), rounds=1)
        yield Result("The same, logistic", seconds, target=3, note=_WITH_DATA)

    if reference := os.environ.get("SYMREG_REFERENCE_DATA"):
        certified = json.loads(Path(reference, "nist", "certified.json").read_text())
        symreg.derive("y = m*x")  # so that the first model does not pay for the imports
        times = {name: _seconds(entry["model"]) for name, entry in certified.items()}
        slowest = max(times, key=times.__getitem__)
        (seconds,) = best(process([SYMREG, "derive", certified[slowest]["model"]]), rounds=3)
        yield Result(f"The slowest of NIST's {len(times)} models", seconds, target=5, note=slowest)


def _seconds(model: str) -> float:
    """In this process."""
    start = time.perf_counter()
    symreg.derive(model)
    return time.perf_counter() - start
