"""Least squares reduced to sums of the data, against JAX, statsmodels and scikit-learn."""

import compileall
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import symreg
from benchmarks.timing import SYMREG, Result, best, process

ROWS, STEPS = 1_000_000, 10_000
SCRIPT = """
import sys
import pandas as pd
import statsmodels.formula.api as smf
fit = smf.ols("y ~ x1 + x2 + x3", pd.read_csv(sys.argv[1])).fit()
print(fit.summary(), fit.params.to_json(double_precision=15), sep="\\n")
"""


def run() -> Iterator[Result]:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    yield from line()
    yield from standard_errors()
    yield from command_line()


def table(rows: int, features: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(1, 2, (features, rows))
    y = 3 + np.arange(1, features + 1) @ x + rng.normal(size=rows)
    return {f"x{k + 1}": column for k, column in enumerate(x)} | {"y": y}


def line() -> Iterator[Result]:
    data, model = table(ROWS, 1), "y = m*x1 + b"
    x, y, theta = jax.numpy.array(data["x1"]), jax.numpy.array(data["y"]), np.array([0.5, 0.5])

    def loss(theta, x, y):
        return jax.numpy.mean((y - theta[0] * x - theta[1]) ** 2)

    ours, theirs = symreg.bind(model, data, loss="mse"), jax.jit(jax.value_and_grad(loss))
    point = jax.numpy.array(theta)
    for mine, peer in zip(ours.value_and_grad(theta), theirs(point, x, y), strict=True):
        np.testing.assert_allclose(mine, peer, rtol=1e-10)
    times = best(lambda: ours.value_and_grad(theta), lambda: theirs(point, x, y))
    yield Result("Line, 10⁶ rows: loss and gradient", times[0], "jax.jit", times[1], 100)

    rate = 1e-4  # so slow that both sides take every step

    @jax.jit
    def descend(x, y):
        def step(_, theta):
            return theta - rate * jax.grad(loss)(theta, x, y)

        return jax.lax.fori_loop(0, STEPS, step, jax.numpy.zeros(2))

    def fit():
        with warnings.catch_warnings(action="ignore"):
            return symreg.fit(model, data, loss="mse", method="gd", rate=rate, max_steps=STEPS)

    loop = descend.lower(x, y).compile()
    start = time.perf_counter()  # once only: it takes seconds
    reached = np.array(loop(x, y))
    peer = time.perf_counter() - start
    assert fit().outcome.steps == STEPS
    np.testing.assert_allclose(fit().theta, reached, rtol=1e-9)
    (mine,) = best(fit)
    case = "Line, 10⁶ rows: 10,000 descent steps"
    yield Result(case, mine, "jitted JAX loop", peer, note="with the pass over the data")


def standard_errors() -> Iterator[Result]:
    data = table(ROWS, 10)
    design = np.column_stack([np.ones(ROWS), *(data[f"x{k + 1}"] for k in range(10))])
    features = np.ascontiguousarray(design[:, 1:])
    formula = "y ~ " + " + ".join(f"x{k + 1}" for k in range(10))
    jobs = (
        lambda: symreg.fit(formula, data).stderr,
        lambda: sm.OLS(data["y"], design).fit().bse,
        lambda: LinearRegression().fit(features, data["y"]).coef_,
    )
    np.testing.assert_allclose([*jobs[0]().values()], jobs[1](), rtol=1e-10)
    np.testing.assert_allclose(symreg.fit(formula, data).theta[1:], jobs[2](), rtol=1e-10)
    mine, statsmodels, sklearn = best(*jobs)
    case = "Least squares with standard errors, 10⁶ × 10"
    yield Result(case, mine, "statsmodels", statsmodels, 10)
    yield Result(case, mine, "scikit-learn, without them", sklearn, 3)


def command_line() -> Iterator[Result]:
    compileall.compile_dir(Path(symreg.__file__).parent, quiet=1)  # as installing it would
    data = table(200, 3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "small.csv")
        values = np.column_stack([*data.values()])
        np.savetxt(path, values, "%.3f", ",", header=",".join(data), comments="")
        command = [SYMREG, "fit", "y ~ x1 + x2 + x3", path]
        script = process([sys.executable, "-c", SCRIPT, path])
        ours = json.loads(process([*command, "--json"])().stdout)["params"]
        theirs = json.loads(script().stdout.splitlines()[-1])
        np.testing.assert_allclose([*ours.values()], [theirs[key] for key in ours], rtol=1e-10)
        times = best(process(command), script)
    yield Result(
        "symreg fit, 200 rows", times[0], "pandas and statsmodels", times[1], 2, "whole run"
    )
