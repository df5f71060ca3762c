import io
import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import symreg
from symreg.fitting.outcome import Diverged

pytestmark = pytest.mark.filterwarnings("ignore::symreg.api.fit.NotConverged")

LINE = "y = m*x + b"
HOUSES = {"x": range(1100, 2601, 300), "y": [199000, 245000, 319000, 340000, 405000, 452000]}
RNG = np.random.default_rng(0)
X = np.linspace(0, 10, 60)
POINTS = {"x": X, "y": 2 * X + 1 + RNG.normal(size=60)}
CLASSES = {"x": X, "y": 1.0 * (RNG.random(60) < 1 / (1 + np.exp(5 - X)))}


def slope(theta, x, y):
    """The gradient of sse on a line."""
    residual = y - theta[0] * x - theta[1]
    return -2 * np.array([np.sum(residual * x), np.sum(residual)])


def test_with_no_rate_descent_converges_on_raw_house_prices():
    fit = symreg.fit(LINE, HOUSES, loss="mse", method="gd")
    assert fit.converged
    assert fit.theta == pytest.approx([3532 / 21, 108600 / 7], rel=1e-13)


@pytest.mark.parametrize("method", ["gd", "lm", "newton", "sgd", "adam"])
def test_every_iterative_method_fits_timestamps(method):
    data = {"x": 1_700_000_000 + np.arange(5), "y": [1, 3, 5, 7, 9]}
    fit = symreg.fit(LINE, data, method=method)
    assert fit.converged
    tolerance = 1e-7 if method in ("sgd", "adam") else 1e-14
    assert fit.theta == pytest.approx([2, -3_399_999_999], rel=tolerance)


def test_divergence_names_the_largest_stable_rate_and_keeps_its_path():
    with pytest.raises(Diverged, match=r"stable below 2\.7137e-07") as caught:
        symreg.fit(LINE, HOUSES, loss="mse", rate=0.01)
    history = caught.value.outcome.history
    assert len(history) > 3
    assert (np.diff(history) > 0).all()


def test_a_rate_barely_too_large_is_divergence_too():
    with pytest.raises(Diverged):
        symreg.fit(LINE, HOUSES, loss="mse", rate=2.714e-7, max_steps=500)


def test_a_slow_crawl_is_not_converged():
    fit = symreg.fit(LINE, HOUSES, loss="mse", rate=1e-7, max_steps=20_000)
    assert not fit.converged
    assert fit.params["b"] == pytest.approx(4.5, abs=0.05)
    assert "15514.29" in fit.outcome.reason
    outcome = fit.outcome
    assert list(outcome.recorded[:257]) == list(range(257))
    assert outcome.recorded[-1] == outcome.steps == 20_000
    assert len(outcome.path) == len(outcome.history) == len(outcome.recorded) < 1000


def test_on_a_parabola_rate_one_half_arrives_at_once_and_rate_one_oscillates():
    fit = symreg.fit("(x - 3)^2 + 4", rate=0.5)
    assert (fit.params, fit.outcome.steps, fit.converged) == ({"x": 3}, 1, True)
    fit = symreg.fit("(x - 3)^2 + 4", rate=1, max_steps=100)
    assert list(fit.outcome.path[:4, 0]) == [0, 6, 0, 6]
    assert not fit.converged
    assert "oscillates" in fit.outcome.reason


def test_the_stable_rate_on_the_textbook_points_is_as_published(reference):
    fit = symreg.fit(LINE, reference / "textbook" / "points.csv", rate=0.00253165)
    assert fit.outcome.stable_rate == pytest.approx(0.00254518, abs=5e-9)
    assert fit.theta == pytest.approx([64 / 33, 71 / 15], rel=1e-8)


@settings(max_examples=20)
@given(st.floats(1e-6, 4e-4), st.floats(-5, 5), st.integers(1, 400))
def test_with_a_rate_it_is_the_textbook_loop(rate, start, steps):
    path = [np.array([start, 0])]
    for _ in range(steps):
        path.append(path[-1] - rate * slope(path[-1], **POINTS))
    outcome = symreg.fit(LINE, POINTS, rate=rate, start={"m": start}, max_steps=steps).outcome
    expected = np.array(path)[outcome.recorded]
    assert outcome.path == pytest.approx(expected, abs=1e-11)
    losses = [((POINTS["y"] - m * X - b) ** 2).sum() for m, b in expected]
    assert outcome.history == pytest.approx(losses, rel=1e-10)


@pytest.mark.parametrize("steps", [50, 12_000], ids=["interpreted", "compiled"])
def test_adam_follows_its_published_recurrence(steps):
    theta, first, second = np.zeros((3, 2))
    for t in range(1, steps + 1):
        gradient = slope(theta, **POINTS)
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        theta = theta - 1e-4 * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
    fit = symreg.fit(LINE, POINTS, method="adam", rate=1e-4, batch_size=60, epochs=steps)
    assert fit.theta == pytest.approx(theta, rel=1e-9)


@pytest.mark.parametrize(("loss", "per_row"), [("sse", 1), ("mse", 1 / 4)])
def test_a_batch_steps_on_its_own_loss(loss, per_row):
    # Equal rows make the order of the batches immaterial.
    expected = 0
    for _ in range(3 * 2):
        expected -= 0.01 * per_row * 4 * -2 * (6 - 2 * expected) * 2
    data = {"x": [2] * 8, "y": [6] * 8}
    fit = symreg.fit("y = m*x", data, loss=loss, rate=0.01, batch_size=4, epochs=3)
    assert (fit.method, fit.outcome.steps) == ("sgd", 6)
    assert fit.params["m"] == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("method", ["gd", "sgd", "adam"])
def test_with_no_rate_descent_reaches_the_logistic_fit(method):
    peer = sm.Logit(CLASSES["y"], sm.add_constant(X, prepend=False)).fit(disp=0)
    fit = symreg.fit("y = sigmoid(w*x + b)", CLASSES, loss="bce", method=method)
    assert fit.converged
    assert (abs(fit.theta - peer.params) < (1e-7 if method == "gd" else 0.1) * peer.bse).all()


def test_sgd_weighs_a_penalty_once_for_all_the_rows():
    fit = symreg.fit(
        LINE, {"x": [1, 2, 4, 7], "y": [3, 4, 9, 14]}, loss="sse + 3*m^2", method="sgd"
    )
    assert fit.theta == pytest.approx([5 / 3, 5 / 3], rel=0.05)


def test_with_no_rate_or_start_descent_fits_a_nonlinear_model():
    data = {"x": 1e3 * X, "y": 3 * np.exp(-X / 2) + 1e-9 * POINTS["y"]}
    fit = symreg.fit("y = a*exp(-k*x)", data, method="gd")
    assert fit.converged
    assert fit.theta == pytest.approx([3, 5e-4], rel=1e-6)


def test_a_large_table_is_shuffled_though_it_comes_sorted():
    x = np.linspace(0, 10, 50_000)
    y = x**2 + np.random.default_rng(1).normal(size=len(x))
    fit = symreg.fit(LINE, {"x": x, "y": y}, method="sgd", epochs=3)
    assert fit.theta == pytest.approx(np.polyfit(x, y, 1), rel=0.01)


def test_the_seed_fixes_the_shuffles():
    runs = [symreg.fit(LINE, POINTS, method="sgd", epochs=2, seed=seed) for seed in (1, 1, 2)]
    assert runs[0].params == runs[1].params != runs[2].params


def test_validation_loss_is_recorded_for_each_epoch():
    fit = symreg.fit(LINE, POINTS, loss="mse", method="sgd", epochs=5, split=(60, 20, 20))
    outcome = fit.outcome
    assert list(outcome.recorded) == [0, 1, 2, 3, 4, 5]
    assert len(outcome.validation_history) == 6
    assert outcome.validation_history[-1] < outcome.validation_history[0] / 20
    assert outcome.validation_history[-1] != outcome.history[-1]


def test_a_small_descent_does_not_import_numba():
    job = f"symreg.fit({LINE!r}, dict(x=[1, 2, 4], y=[3, 4, 9]), rate=0.01)"
    code = f"import sys, symreg; assert {job}.converged; assert 'numba' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_long_run_shows_a_progress_bar_on_a_terminal(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr("symreg.data.source._PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    symreg.fit("(x - 3)^2 + 4", rate=0.1)
    assert "Descending" in screen.getvalue()


def test_a_derived_rate_never_raises_the_loss_even_beside_a_pole():
    x = np.geomspace(0.01, 100, 30)
    data, start = {"x": x, "y": 100 * x / (2.5 + x) + np.sin(7 * x)}, {"V": 30, "K": 4}
    run = symreg.fit("y = V*x/(K + x)", data, method="gd", start=start, epochs=400).outcome
    assert (np.diff(run.history) <= 1e-12 * run.history[0]).all()
    assert (run.path[:, 1] > 0).all()
    assert run.converged
