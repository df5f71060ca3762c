import numpy as np
import pytest

import symreg
from symreg.core.corners import with_corners
from symreg.core.resolve import resolve

RANDOM = np.random.default_rng(1)
X, NOISE = RANDOM.uniform(0, 10, 101), RANDOM.normal(size=101)


@pytest.mark.parametrize(
    "loss",
    [
        "sum(where(y > yhat, 0.9*(y - yhat), 0.1*(yhat - y)))",
        "sum((y - yhat)*(0.9 - (y < yhat)))",
        "sum(0.9*relu(y - yhat) + 0.1*relu(yhat - y))",
    ],
)
def test_a_quantile_loss_gives_the_quantile_however_it_is_written(loss):
    fit = symreg.fit("y = m*x", {"x": np.ones(101), "y": NOISE}, loss=loss)
    assert fit.converged
    assert fit.params["m"] == pytest.approx(np.sort(NOISE)[90], rel=1e-12)


def test_a_plateau_written_in_cases_is_found():
    fit = symreg.fit("y = where(x < c, a + b*x, a + b*c)", {"x": X, "y": 1 + 2 * np.minimum(X, 6)})
    assert fit.params == pytest.approx({"a": 1, "b": 2, "c": 6})


def test_a_jump_is_found_and_is_not_taken_for_a_corner():
    problem = resolve(model := "y = a + b*(x > c)")
    assert with_corners(problem) == problem
    fit = symreg.fit(model, {"x": X, "y": 1 + 2 * (X > 6) + 0.1 * NOISE})
    np.testing.assert_array_equal(fit.params["c"] < X, X > 6)


def test_a_curve_that_levels_off_is_found():
    x = np.round(np.random.default_rng(1).uniform(0, 10, 200), 1) + 0.1
    y = 1 + 2 * np.minimum(x, 6) - 0.1 * np.minimum(x, 6) ** 2
    fit = symreg.fit("y = where(x < c, a + b*x + d*x^2, a + b*c + d*c^2)", {"x": x, "y": y})
    assert fit.params == pytest.approx({"a": 1, "b": 2, "c": 6, "d": -0.1}, rel=1e-5)
