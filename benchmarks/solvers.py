"""Iterative fits through `symreg.fit`, beside the libraries that people use for them."""

import warnings
from collections.abc import Iterator

import numpy as np

import symreg
from benchmarks.timing import Result, best
from symreg.api.fit import NotConverged

DECAY = symreg.Model("y = a*exp(-k*x) + c")
START = {"a": 1.0, "k": 1.0, "c": 0.0}


def decay(x: np.ndarray, a: float, k: float, c: float) -> np.ndarray:
    return a * np.exp(-k * x) + c


def decay_jacobian(x: np.ndarray, a: float, k: float, c: float) -> np.ndarray:
    e = np.exp(-k * x)
    return np.column_stack([e, -a * x * e, np.ones_like(x)])


def decay_data(n: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, n)
    return {"x": x, "y": decay(x, 2.5, 1.3, 0.5) + 0.1 * rng.normal(size=n)}


def fit_decay(data: dict[str, np.ndarray]) -> list[float]:
    """The estimates and their standard errors, which both peers give too."""
    fit = symreg.fit(DECAY, data, start=START)
    return [*fit.params.values(), *fit.stderr.values()]


def against_curve_fit() -> Result:
    from scipy.optimize import curve_fit

    data = decay_data(10**6)

    def peer() -> list[float]:
        start = list(START.values())
        theta, covariance = curve_fit(decay, data["x"], data["y"], start, jac=decay_jacobian)
        return [*theta, *np.sqrt(covariance.diagonal())]

    np.testing.assert_allclose(fit_decay(data), peer(), rtol=1e-5)
    ours, theirs = best(lambda: fit_decay(data), peer)
    return Result("Exponential decay, 10⁶ rows", ours, "curve_fit with a Jacobian", theirs, 10)


def against_lmfit() -> Result:
    import lmfit

    data, model = decay_data(100), lmfit.Model(decay)
    start = model.make_params(**START)

    def peer() -> list[float]:
        found = model.fit(data["y"], start, x=data["x"]).params.values()
        return [*(p.value for p in found), *(p.stderr for p in found)]

    np.testing.assert_allclose(fit_decay(data), peer(), rtol=1e-4)
    ours, theirs = best(lambda: fit_decay(data), peer, rounds=21)
    return Result("Exponential decay, 100 rows", ours, "lmfit", theirs, 3)


def against_sgd_regressor(epochs: int = 10, rate: float = 1e-4) -> Result:
    """Whole fits, setting up included, with one row a step. We reshuffle in runs of rows."""
    from sklearn.linear_model import SGDRegressor

    rng = np.random.default_rng(0)
    table = rng.normal(size=(10**6, 10))
    y = table @ np.arange(1.0, 11) + 3 + rng.normal(size=len(table))
    data = {f"x{k}": np.ascontiguousarray(column) for k, column in enumerate(table.T)} | {"y": y}
    model = symreg.Model("y = " + " + ".join(f"w{k}*x{k}" for k in range(10)) + " + b", "mse/2")
    regressor = SGDRegressor(
        penalty=None, learning_rate="constant", eta0=rate, max_iter=epochs, tol=None, random_state=0
    )

    def ours() -> np.ndarray:
        return symreg.fit(model, data, method="sgd", rate=rate, epochs=epochs).theta

    def peer() -> np.ndarray:
        regressor.fit(table, y)
        return np.r_[regressor.coef_, regressor.intercept_]

    np.testing.assert_allclose(ours(), peer(), atol=0.05)  # each shuffles in its own order
    mine, theirs = (seconds / epochs for seconds in best(ours, peer, rounds=3))
    return Result("An SGD epoch, 10⁶ × 10", mine, "SGDRegressor", theirs, 2, f"mean of {epochs}")


def run() -> Iterator[Result]:
    yield against_curve_fit()
    yield against_lmfit()
    with warnings.catch_warnings(action="ignore", category=NotConverged):
        epoch = against_sgd_regressor()
    yield epoch
