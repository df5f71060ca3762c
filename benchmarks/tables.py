"""Whole commands on large files: time and peak memory. It writes 2 GB of scratch files."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.timing import SYMREG, Result

GROUP = 10**6
TRUTH = {"Intercept": 1.0, "x": 2.0}
SCHEMA = pa.schema({"x": pa.float64(), "y": pa.float64()})

PEER = """
import json, sys
import pandas as pd, statsmodels.formula.api as smf
fit = smf.ols("y ~ x", pd.read_csv(sys.argv[1])).fit()
print(json.dumps({"params": dict(fit.params), "stderr": dict(fit.bse), "n": fit.nobs}))
"""
# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
out = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE).stdout
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
unit = 1 if sys.platform == "darwin" else 1024
print(json.dumps([time.perf_counter() - start, peak * unit / 1e6, json.loads(out)]))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    fit: dict


def measure(*commands: list[object], rounds: int) -> list[Run]:
    """The fastest run of each command. They take turns in each round."""

    def once(command: list[object]) -> Run:
        metered = [sys.executable, "-c", METER, *map(str, command)]
        return Run(*json.loads(subprocess.check_output(metered)))

    runs = [list(map(once, commands)) for _ in range(rounds)]
    return [min(column, key=lambda run: run.seconds) for column in zip(*runs, strict=True)]


def write(path: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    opener = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with opener(path, SCHEMA) as writer:
        for _ in range(rows // GROUP):
            x = rng.uniform(0, 100, GROUP).round(6)
            y = (TRUTH["x"] * x + TRUTH["Intercept"] + rng.normal(size=GROUP)).round(6)
            writer.write_table(pa.table([x, y], SCHEMA))
    return path


def fit(path: Path) -> list[object]:
    return [SYMREG, "fit", "y ~ x", path, "--json"]


def memory(megabytes: float, limit: float) -> str:
    return f"peak {megabytes:,.0f} MB, target {limit:,.0f}" + " **missed**" * (megabytes > limit)


def run() -> Iterator[Result]:
    with TemporaryDirectory() as folder:
        text = write(Path(folder, "rows.csv"), 10**7)
        ours, peer = measure(fit(text), [sys.executable, "-c", PEER, text], rounds=3)
        assert ours.fit["n"] == peer.fit["n"]
        for key in ("params", "stderr"):
            assert all(np.isclose(ours.fit[key][k], peer.fit[key][k], 1e-8, 0) for k in TRUTH)
        yield Result(
            "`symreg fit`, CSV of 10⁷ rows",
            ours.seconds,
            f"pandas and statsmodels (peak {peer.megabytes:,.0f} MB)",
            peer.seconds,
            target=2,
            note=memory(ours.megabytes, peer.megabytes / 4),
        )

        sizes = (10**7, 10**8)
        files = [write(Path(folder, f"{rows}.parquet"), rows) for rows in sizes]
        small, large = measure(*map(fit, files), rounds=2)
        for rows, found in zip(sizes, (small.fit, large.fit), strict=True):
            assert found["n"] == rows
            assert all(abs(found["params"][k] - TRUTH[k]) < 5 * found["stderr"][k] for k in TRUTH)
        note = memory(small.megabytes, 500)
        yield Result("`symreg fit`, Parquet of 10⁷ rows", small.seconds, note=note)
        note = memory(large.megabytes, 500)
        target = 10 * small.seconds
        yield Result("`symreg fit`, Parquet of 10⁸ rows", large.seconds, target=target, note=note)
