import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symreg
from benchmarks.search import FAMILIES, digits, generated
from symreg.fitting.search.projection import predictor_of

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(size=60)


@pytest.fixture
def nist(reference, certified):
    found = {reference / "nist" / f"{name}.csv": problem for name, problem in certified.items()}
    found = {path: problem for path, problem in found.items() if problem["kind"] == "nonlinear"}
    assert len(found) == 27
    return found


@pytest.mark.parametrize("start", ["start1", "start2"])
def test_every_nist_problem_reaches_ten_digits_from_its_published_start(nist, start):
    for path, problem in nist.items():
        fit = symreg.fit(problem["model"], path, start=problem[start])
        assert fit.converged, path.name
        assert digits(fit.params, problem["parameters"]) >= 10, path.name
        if path.stem != "Lanczos1":  # its residuals are rounding noise
            errors = {name: float(entry["sd"]) for name, entry in problem["parameters"].items()}
            assert fit.stderr == pytest.approx(errors, rel=1e-8, abs=0), path.name


def test_every_nist_problem_reaches_its_certified_parameters_with_no_start(nist):
    for path, problem in nist.items():
        fit = symreg.fit(problem["model"], path)
        assert fit.converged, path.name
        assert digits(fit.params, problem["parameters"]) >= 10, path.name


def test_problems_in_arbitrary_units_fit_no_worse_than_their_true_parameters():
    for problem in generated(len(FAMILIES), seed=7):
        fit = symreg.fit(problem.model, problem.data)
        assert fit.converged, problem.model
        assert fit.loss <= problem.loss, problem.model


@settings(max_examples=12)
@given(st.integers(-9, 9), st.integers(-9, 9), st.floats(2, 8), st.floats(0.3, 2))
def test_an_exact_peak_is_recovered_with_a_positive_width_in_any_units(across, up, centre, width):
    y = 10.0**up * (3 * np.exp(-((X - centre) ** 2) / (2 * width**2)) + 1)
    fit = symreg.fit("y = a*exp(-(x - m)^2/(2*s^2)) + c", {"x": X * 10.0**across, "y": y})
    expected = [3 * 10.0**up, centre * 10.0**across, width * 10.0**across, 10.0**up]
    assert list(fit.theta) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("model", "data", "expected"),
    [
        ("y = E*S/(beta + S)", {"S": [1, 2, 6, 18], "y": [3, 4.5, 6.75, 8.1]}, [9, 2]),
        ("y = a*x^b", {"x": [0, 1, 4, 9], "y": [0, 3, 24, 81]}, [3, 1.5]),
        ("y = a*sin(w*x + p)", {"x": X, "y": -2 * np.sin(17 * X + 1)}, [2, 17, 1 - np.pi]),
        ("y = a*tanh(k*x)", {"x": X, "y": -2 * np.tanh(X / 3)}, [-2, 1 / 3]),
        ("y = a*(exp(-j*x) - exp(-k*x))", {"x": X, "y": np.exp(-X) - np.exp(-3 * X)}, [1, 1, 3]),
        ("y = d + (a - d)/(1 + (x/c)^h)", {"x": X, "y": 5 - 4 / (1 + X**2 / 9)}, [5, 1, 3, 2]),
        ("y = min(a*x, b)", {"x": X, "y": np.minimum(2 * X, 7)}, [2, 7]),
    ],
)
def test_the_natural_one_of_equivalent_answers_is_given(model, data, expected):
    fit = symreg.fit(model, data)
    assert list(fit.theta) == pytest.approx(expected, rel=1e-10)
    assert all(other.kind == "twin" for other in fit.outcome.others)


def test_a_partial_start_says_which_term_is_which():
    data = {"x": X, "y": np.exp(-X / 5) + 2 * np.exp(-3 * X)}
    model = "y = a*exp(-j*x) + b*exp(-k*x)"
    assert list(symreg.fit(model, data).theta) == pytest.approx([1, 0.2, 2, 3])
    assert list(symreg.fit(model, data, start={"j": 4}).theta) == pytest.approx([2, 3, 1, 0.2])


def test_a_full_start_gives_the_nearest_minimum_though_a_better_one_exists():
    data = {"x": X, "y": np.sin(X) + 2 * np.sin(8 * X)}
    near = symreg.fit("y = a*sin(w*x)", data, start={"a": 1, "w": 1.1})
    assert near.params["w"] == pytest.approx(1, abs=0.05)
    assert symreg.fit("y = a*sin(w*x)", data).params["w"] == pytest.approx(8, abs=0.05)


def test_a_minimum_that_fits_as_well_is_reported():
    y = np.exp(-4 * (X - 2.5) ** 2) + np.exp(-4 * (X - 7.5) ** 2) + 0.01 * NOISE
    fit = symreg.fit("y = a*exp(-4*(x - m)^2)", {"x": X, "y": y})
    [rival] = fit.outcome.others
    assert sorted([fit.params["m"], rival.theta[1]]) == pytest.approx([2.5, 7.5], abs=0.02)
    assert rival.loss >= fit.loss


def test_thousands_of_cycles_are_found_in_a_long_record():
    hours = np.arange(50_000.0)
    y = np.sin(2 * np.pi * hours / 24 + 1) + np.random.default_rng(0).normal(size=len(hours))
    fit = symreg.fit("y = a*sin(2*pi*t/T + p)", {"t": hours, "y": y})
    assert fit.params["T"] == pytest.approx(24, rel=1e-5)


def test_the_search_repeats_itself_exactly():
    data = {"x": X, "y": NOISE}
    first, second = (symreg.fit("y = a*sin(w*x + p)", data) for _ in range(2))
    assert first.params == second.params


@pytest.mark.parametrize(
    ("model", "signal"),
    [
        ("y = a*exp(-(x - m)^2/(2*s^2)) + c", lambda x: 0.3 * np.exp(-((x - 613) ** 2) / 200)),
        ("y = a*sin(w*x + p) + c", lambda x: 0.05 * np.sin(0.21 * x + 1)),
    ],
)
def test_a_feature_that_only_all_the_rows_establish_is_found(model, signal):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 1000, 200_000), rng.normal(size=200_000)
    fit = symreg.fit(model, {"x": x, "y": 1 + signal(x) + noise})
    assert fit.converged
    assert fit.loss <= noise @ noise


def test_the_sines_and_cosines_of_the_search_are_right_to_fifteen_decimals():
    problem = symreg.Model("y = sin(w*x) + 2*cos(w*x)").resolve()
    x = np.r_[np.arange(-8, 9) * np.pi / 2, 10.0 ** np.arange(-20, 20)]
    value, slope = predictor_of(problem).jacobian(np.ones(1), (x, x))
    assert value == pytest.approx(np.sin(x) + 2 * np.cos(x), abs=3e-15, rel=0)
    assert (abs(slope - x * (np.cos(x) - 2 * np.sin(x))) <= 3e-15 * abs(x)).all()
