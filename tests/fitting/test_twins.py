import json

import numpy as np
import pytest
from scipy.optimize import curve_fit

import symreg

ORAL = "C = 100*ka/(V*(ka-ke))*(exp(-ke*t)-exp(-ka*t))"
PLASMA = {"t": [0.5, 1, 2, 4, 8, 12, 24], "C": [4.1, 6.4, 7.9, 7.6, 5.1, 3.4, 1]}
FAST = pytest.approx({"ka": 1.030, "ke": 0.1024, "V": 9.55}, rel=1e-3)
SLOW = pytest.approx({"ka": 0.1024, "ke": 1.030, "V": 0.949}, rel=1e-3)

HILL = "y = lo+(hi-lo)/(1+(K/x)^h)"
DOSES = {"x": [0.1, 0.3, 1, 3, 10, 30, 100], "y": [-2, 3, 18, 49, 80, 94, 99]}
X = np.linspace(0, 10, 60)


def others(fit):
    return [(other["kind"], other["params"]) for other in fit.to_json()["other_minima"]]


def test_with_no_start_both_twins_are_shown():
    fit = symreg.fit(ORAL, PLASMA)
    assert fit.params == FAST
    assert others(fit) == [("twin", SLOW)]
    assert "twin" in str(fit)
    assert "0.949" in str(fit)


@pytest.mark.parametrize(
    ("start", "first", "second"),
    [
        ({"ka": 1}, FAST, SLOW),
        ({"ka": 0.1}, SLOW, FAST),
        ({"ke": 2}, SLOW, FAST),
        ({"V": 1}, SLOW, FAST),
    ],
)
def test_a_start_for_any_one_parameter_chooses_the_twin(start, first, second):
    fit = symreg.fit(ORAL, PLASMA, start=start)
    assert fit.params == first
    assert others(fit) == [("twin", second)]


def test_a_twin_that_is_no_swap_of_parameters_is_found():
    fit = symreg.fit("C = 100*ka/(V*ka - CL)*(exp(-CL/V*t) - exp(-ka*t))", PLASMA, start={"ka": 1})
    [(_, twin)] = others(fit)
    ka, volume, clearance = (fit.params[name] for name in ("ka", "V", "CL"))
    assert twin == pytest.approx({"ka": clearance / volume, "V": clearance / ka, "CL": clearance})


@pytest.mark.parametrize(
    ("start", "low"), [({"lo": 0}, -3.74), ({"lo": 1}, -3.74), ({"hi": 0}, 100.4)]
)
def test_a_start_for_a_level_chooses_top_and_bottom(start, low):
    assert symreg.fit(HILL, DOSES, start=start).params["lo"] == pytest.approx(low, rel=1e-3)


def held_at_zero():
    x, y = np.array(DOSES["x"]), DOSES["y"]
    found, _ = curve_fit(lambda x, hi, k, h: hi / (1 + (k / x) ** h), x, y, [100, 3, 1])
    return pytest.approx(dict(zip(["lo", "hi", "K", "h"], [0, *found], strict=True)), rel=1e-4)


def test_a_bound_that_a_mirror_image_dodges_is_pointed_out_with_the_fit_that_it_holds(
    run, tmp_path
):
    table = tmp_path / "doses.csv"
    np.savetxt(table, np.c_[DOSES["x"], DOSES["y"]], delimiter=",", header="x,y", comments="")
    command = ("fit", HILL, table, "--bounds", "lo=0:")
    assert all(part in run(*command).out for part in ("mirror image", "99.178", "1.313"))
    fit = json.loads(run(*command, "--json").out)
    [other] = fit["other_minima"]
    assert (fit["params"], other["kind"]) == (held_at_zero(), "mirror")


def test_a_start_chooses_the_mirror_image_over_the_fit_that_a_bound_holds():
    fit = symreg.fit(HILL, DOSES, bounds={"lo": (0, None)}, start={"h": -1})
    assert fit.params["lo"] > 100
    assert others(fit) == [("bounded", held_at_zero())]


def test_a_bound_well_between_two_twins_chooses_one():
    assert symreg.fit(ORAL, PLASMA, bounds={"ka": (None, 0.5)}).params == SLOW


def test_a_start_chooses_the_fit_that_a_bound_holds_over_its_better_mirror_image():
    fit = symreg.fit(HILL, DOSES, bounds={"lo": (0, None)}, start={"h": 1})
    assert fit.params == held_at_zero()
    assert [kind for kind, _ in others(fit)] == ["mirror"]


def test_the_kind_of_a_twin_outlasts_a_function_around_the_loss():
    assert others(symreg.fit(ORAL, PLASMA, loss="sqrt(mse)")) == [("twin", SLOW)]


def test_a_bound_that_rules_out_the_twin_leaves_one_answer():
    assert not symreg.fit(HILL, DOSES, bounds={"h": (0, None)}).outcome.others


@pytest.mark.parametrize(
    ("model", "y"),
    [
        ("y = a*exp(-(x - m)^2/s^2) + c", 2 * np.exp(-((X - 4) ** 2))),
        ("y = a*sin(w*x + p)", np.sin(3 * X + 1)),
        ("y = a*exp(-j*x) + b*exp(-k*x)", np.exp(-X / 5) + 2 * np.exp(-3 * X)),
    ],
)
def test_signs_phases_and_the_order_of_like_terms_make_no_twin(model, y):
    assert not symreg.fit(model, {"x": X, "y": y}).outcome.others
