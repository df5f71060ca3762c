"""Every command in a new process, and every function in a warm one, on small and large tables."""

import compileall
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import symreg
from benchmarks.timing import SYMREG, Result, best, process
from symreg.document import picture

MODELS = {"line": "y = m*x + b", "Gompertz curve": "y = a*exp(-b*exp(-c*x))"}
CURVE_FIT = """
import sys, numpy as np, pandas as pd
from scipy.optimize import curve_fit
table = pd.read_csv(sys.argv[1])
print(curve_fit(lambda x, a, b, c: a*np.exp(-b*np.exp(-c*x)), table.x, table.y, [6, 2, 0.5]))
"""
PLOT = """
import sys, pandas as pd, matplotlib.pyplot as plt, statsmodels.formula.api as smf
table = pd.read_csv(sys.argv[1]).sort_values("x")
shown = table[:: 1 + len(table) // 2000]
bands = smf.ols("y ~ x", table).fit().get_prediction(shown).summary_frame()
plt.scatter(shown.x, shown.y), plt.plot(shown.x, bands["mean"])
plt.fill_between(shown.x, bands.mean_ci_lower, bands.mean_ci_upper)
plt.fill_between(shown.x, bands.obs_ci_lower, bands.obs_ci_upper)
plt.savefig(sys.argv[2], dpi=150)
"""


def run() -> Iterator[Result]:
    compileall.compile_dir(Path(symreg.__file__).parent, quiet=1)  # as installing it would
    ours, bare = best(process([SYMREG, "--help"]), process([sys.executable, "-c", "pass"]))
    yield Result("symreg --help", ours, "an empty Python script", bare)
    with tempfile.TemporaryDirectory() as folder:
        figure = Path(folder, "figure.png")
        yield Result("symreg demo", *best(process([SYMREG, "demo", "-o", figure]), rounds=2))
        for rows in (200, 10**6):
            yield from on_rows(rows, Path(folder, "table.csv"), figure)
    yield from growth()


def table(rows: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(rows)
    x = rng.uniform(0, 10, rows).round(4)
    return {"x": x, "y": (7 * np.exp(-3 * np.exp(-0.6 * x)) + rng.normal(0, 0.3, rows)).round(4)}


def on_rows(rows: int, path: Path, figure: Path) -> Iterator[Result]:
    data = table(rows)
    pd.DataFrame(data).to_csv(path, index=False)
    peers = {
        ("fit", "Gompertz curve"): ("pandas and curve_fit, given a good start", CURVE_FIT),
        ("plot", "line"): ("pandas, statsmodels and matplotlib", PLOT),
    }
    functions = {
        "derive": lambda model: str(symreg.derive(model, data)),
        "check": lambda model: str(symreg.check(model, data)),
        "fit": lambda model: str(symreg.fit(model, data)),
        "export": lambda model: symreg.export(model, data),
        "plot": lambda model: picture(symreg.plot(model, data), "png"),
    }
    for command, function in functions.items():
        for name, model in MODELS.items():
            peer, script = peers.get((command, name), ("", ""))
            jobs = [process([SYMREG, command, model, path, *["-o", figure] * (command == "plot")])]
            jobs += [process([sys.executable, "-c", script, path, figure])] * bool(peer)
            cold, *theirs = best(*jobs, rounds=1)
            (warm,) = best(partial(function, model), rounds=1)
            case, note = f"symreg {command}, {name}, {rows:,} rows", f"warm: {1000 * warm:.0f} ms"
            yield Result(case, cold, peer, *theirs, note=note)


def growth() -> Iterator[Result]:
    """Least squares needs rows × features² operations."""
    rng = np.random.default_rng(0)
    for rows, features in ((10**5, 10), (10**6, 10), (10**5, 100)):
        data = {name: rng.normal(size=rows) for name in ("y", *(f"x{k}" for k in range(features)))}
        (seconds,) = best(lambda data=data: symreg.fit("y ~ .", data).stderr, rounds=2)
        yield Result(f"symreg.fit with standard errors, {rows:,} × {features}", seconds)
