from pathlib import Path

import numpy as np
import pytest

import symreg
from benchmarks.search import spectra, verdict

TABLES = Path(__file__).parent / "tables"
X = np.linspace(0, 50, 400)
NOISE = 0.02 * np.random.default_rng(0).normal(size=len(X))
CENTRES = [6, 14, 25, 33, 44]


def summed(term, count=5):
    return " + ".join(term.replace("#", str(k)) for k in range(count))


GAUSSIAN = "a#*exp(-(x - m#)^2/(2*s#^2))"
PEAKS = sum((1 + k % 3) * np.exp(-((X - m) ** 2) / 2) for k, m in enumerate(CENTRES))


@pytest.mark.parametrize("count", [8, 9])
def test_every_peak_of_a_spectrum_is_found_in_order(count):
    fit = symreg.fit(f"y = {summed(GAUSSIAN, count)} + c", TABLES / f"peaks{count}.csv")
    assert fit.converged
    assert [fit.params[f"m{k}"] // 10 for k in range(count)] == list(range(count))
    assert all(fit.params[f"a{k}"] > 1 and 0.5 < fit.params[f"s{k}"] < 2 for k in range(count))
    assert count == 9 or fit.loss == pytest.approx(1.178, abs=5e-4)


def test_generated_spectra_of_each_shape_reach_the_loss_of_their_true_parameters():
    for problem in spectra(5, seed=3, sizes=[14, 7, 2, 5, 11]):
        assert verdict(problem)[0] == "reached", problem.model


@pytest.mark.parametrize(
    ("model", "signal"),
    [
        (f"c*(1 - ({summed(GAUSSIAN)}))", 10 - PEAKS),
        (
            f"A*({summed('exp(-(x - m#)^2/s^2)')})",
            sum(3 * np.exp(-((X - m) ** 2)) for m in CENTRES),
        ),
        (
            summed("a#*tanh((x - m#)/s#)") + " + c",
            sum((m % 4 - 1.5) * np.tanh(X - m) for m in CENTRES),
        ),
        (summed("a#*sin(w#*x + p#)"), sum(np.sin(m / 7 * X + m) for m in CENTRES)),
    ],
    ids=["absorption", "one height", "steps", "waves"],
)
def test_other_sums_of_like_terms_need_no_start(model, signal):
    fit = symreg.fit(f"y = {model}", {"x": X, "y": signal + NOISE})
    assert fit.converged
    assert fit.loss <= NOISE @ NOISE


def test_start_values_and_bounds_say_which_peak_is_which():
    data, model = {"x": X, "y": PEAKS + NOISE}, f"y = {summed(GAUSSIAN)}"
    fit = symreg.fit(model, data, start={"m0": 30}, bounds={"m1": (40, 50)})
    assert [round(fit.params[f"m{k}"]) for k in range(5)] == [33, 44, 6, 14, 25]
