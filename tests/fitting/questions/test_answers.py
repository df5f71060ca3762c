"""Open ends, bounds, missing and wild values, arrays, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import symreg
from symreg.core import tree as t
from symreg.core.quantities import read_quantities

TABLES = Path(__file__).parent / "tables"
BOD, OXYGEN = "demand = A*(1 - exp(-k*Time))", TABLES / "bod.csv"
CURVE, TWO_CURVES = "rate = Vm*conc/(K + conc)", "rate = Vm[state]*conc/(K + conc)"
ENZYME = TABLES / "puromycin.csv"


def words(result):
    return " ".join(str(result).split())


def least_sse(terms, y):
    design = np.column_stack(terms)
    return np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)


@pytest.mark.parametrize("seed", range(3, 7))
@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("y = a*(1 - exp(-k*x))", lambda k, x: [-np.expm1(-k * x)]),
        ("y = b + a*exp(-k*x)", lambda k, x: [x**0, np.exp(-k * x)]),
    ],
)
def test_a_profile_ends_where_the_best_of_the_other_parameters_fails_the_f_test(model, terms, seed):
    x = np.arange(1.0, 9)
    y = 10 * terms(0.3, x)[-1] + np.random.default_rng(seed).normal(0, 0.3 + seed / 8, 8)
    fit = symreg.fit(model, {"x": x, "y": y}, intervals="profile")
    df = fit.uncertainty.df
    allowed = fit.loss * (1 + stats.f.ppf(0.95, 1, df) / df)
    for end in fit.conf_int()["k"]:
        if np.isfinite(end):
            assert least_sse(terms(end, x), y) == pytest.approx(allowed, rel=1e-6)
        else:
            assert least_sse(terms(np.sign(end) * 20, x), y) < allowed


def test_an_interval_is_open_where_the_data_give_no_limit():
    x = np.arange(1.0, 9)
    data = {"x": x, "y": 2 * x + np.array([0.3, 0.1, 0.5, -0.4, 0.2, 0.1, -0.6, -0.3])}
    fit = symreg.fit("y = V*x/(K + x)", data, intervals="profile", report="slope = V/K")
    assert fit.conf_int()["K"][1] == np.inf
    assert fit.to_json()["conf_int"]["V"][1] is None
    assert 1.9 < fit.derived["slope"].conf_int[0] < fit.derived["slope"].conf_int[1] < 2.4
    assert "no limit on one side or both for V and K" in words(fit)


def test_the_reciprocal_of_a_slope_that_may_be_zero_has_no_upper_limit():
    data = {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 2, 3]}
    fit = symreg.fit("y = m*x + b", data, intervals="profile", report="r = 1/m")
    line = stats.linregress(data["x"], data["y"])
    highest = line.slope + stats.t.ppf(0.975, 3) * line.stderr
    assert fit.derived["r"].conf_int == pytest.approx((1 / highest, np.inf))


def test_a_profile_stops_at_a_bound():
    fit = symreg.fit(BOD, OXYGEN, intervals="profile", bounds={"k": (0.2, 1.5)})
    assert fit.conf_int()["k"] == (0.2, 1.5)


def test_a_report_takes_entries_definitions_and_constants():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    y = x @ [1, 2] + rng.normal(size=40)
    fit = symreg.fit("y = w @ x + b", {"x": x, "y": y}, report={"sum": "w[0] + w[1]"})
    summed = symreg.fit("y = s*u + d*(v - u) + b", {"u": x[:, 0], "v": x[:, 1], "y": y})
    assert fit.derived["sum"].stderr == pytest.approx(summed.stderr["s"])
    model = "k = exp(u); demand = A*(c - exp(-k*Time))"
    named = symreg.fit(model, OXYGEN, set={"c": 1}, report="h = c*log(2)/k")
    assert named.derived["h"].stderr == pytest.approx(0.49906670, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"report": "h = log(2)/kk"}, 'Did you mean "k"'),
        ({"report": "h = k[1]"}, "not a parameter"),
        ({"report": "k = 2*A"}, "taken"),
        ({"report": "h = 3"}, "holds no parameter"),
        ({"intervals": "bootstrap"}, "wald or profile"),
        ({"intervals": "profile", "loss": "huber(1)"}, "least squares or a likelihood"),
        ({"against": "log(demand) = a + b*Time"}, "one response"),
        ({"against": "demand = a*Time", "loss": "huber(1)"}, "no AIC"),
        ({"against": "demand = a*Time", "split": "80,20"}, "--split"),
    ],
)
def test_what_does_not_apply_is_refused(options, message):
    with pytest.raises(symreg.OptionError, match=message):
        symreg.fit(BOD, OXYGEN, **options)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"ak=;()[]`^*/-1 ", "V[a b]", "V", "log", "e", "h="]), max_size=9))
def test_any_report_is_read_or_refused(pieces):
    known = {key: t.Name(key) for key in ("a", "k", "V[a b]")}
    try:
        found = read_quantities("".join(pieces), known)
    except symreg.SymregError:
        return
    assert all(set(t.names(quantity.tree)) <= set(known.values()) for quantity in found)


def test_inverse_prediction_finds_each_solution_or_says_that_there_is_none():
    x = np.arange(-3.0, 4)
    fit = symreg.fit("y = a*x^2 + b", {"x": x, "y": x**2 + np.array([0, 1, -4, 6, -4, 1, 0]) / 100})
    found = fit.predict(y=[4, -5, 100])
    a, b = fit.params.values()
    near, far = np.sqrt((np.array([4, 100]) - b) / a)
    assert found.values == pytest.approx([-near, near, np.nan, -far, far], nan_ok=True)
    assert found.asked.tolist() == [0, 0, 1, 2, 2]
    assert found.extrapolated.tolist() == [False, False, False, True, True]
    assert "2 values of x give y = 4. No value of x gives y = -5" in words(found)


def test_a_response_above_the_plateau_is_not_found_on_the_curves_other_branch():
    fit = symreg.fit(TWO_CURVES, ENZYME, predict={"rate": 190})
    treated, untreated = fit.to_json()["predictions"]
    assert treated["at"] == {"rate": 190, "state": "treated"}
    top, half = fit.params["Vm[treated]"], fit.params["K"]
    assert treated["mean"] == pytest.approx(190 * half / (top - 190))
    assert untreated["mean"] is None


def test_a_file_of_readings_is_calibrated_as_the_textbook_does(tmp_path):
    x, y = np.arange(1.0, 7), np.array([2.1, 3.9, 6.2, 7.8, 10.3, 11.9])
    (tmp_path / "samples.csv").write_text("y\n5\n")
    found = symreg.fit("y = m*x + b", {"x": x, "y": y}).predict(tmp_path / "samples.csv")
    m, b = np.polyfit(x, y, 1)
    s, at = np.sqrt(np.sum((y - m * x - b) ** 2) / 4), (5 - b) / m
    error = s / m * np.sqrt(1 + 1 / 6 + (at - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2))
    reach = stats.t.ppf(0.975, 4) * error
    assert np.ravel(found.prediction) == pytest.approx([at - reach, at + reach])


def test_models_that_are_not_nested_get_aic_alone():
    found = symreg.fit(CURVE, ENZYME, against="rate = b*sqrt(conc)").comparison
    assert (found.statistic, found.untested) == (None, "not_nested")
    assert found.aic[1] == symreg.fit("rate = b*sqrt(conc)", ENZYME).statistics.aic


def test_both_models_see_the_same_rows_where_a_value_is_missing():
    table = pd.read_csv(ENZYME)
    table.loc[3, "state"] = None
    found = symreg.fit(TWO_CURVES, table, against=CURVE).comparison
    assert found.other.params == pytest.approx(symreg.fit(CURVE, table.drop(3)).params)
    with pytest.raises(symreg.OptionError, match="different rows"):
        symreg.fit(CURVE, table, against=TWO_CURVES)


def test_a_code_for_a_missing_value_is_named_by_its_row(tmp_path):
    table = pd.read_csv(ENZYME)
    table.loc[2, "conc"], table.loc[6, "rate"] = None, -999
    table.to_csv(tmp_path / "coded.csv", index=False)
    row = symreg.fit(CURVE, tmp_path / "coded.csv").influential_rows[0]
    clean = table.drop([2, 6])
    right, _ = optimize.curve_fit(
        lambda x, v, k: v * x / (k + x), clean.conc, clean.rate, [200, 0.1]
    )
    assert (row.row, row.response) == (8, -999)
    assert row.without == pytest.approx(right[["Vm", "K"].index(row.parameter)], rel=1e-4)
    assert not symreg.fit(TWO_CURVES, ENZYME).influential_rows


def test_the_page_of_a_nonlinear_fit_has_its_figure_in_either_language():
    options = {"report": "h = log(2)/k", "against": "demand ~ 1", "predict": {"demand": [10, 30]}}
    page = symreg.fit(BOD, OXYGEN, lang="ko", **options).render("html")
    assert "data:image/svg" in page
    assert "델타 방법" in page


@pytest.mark.parametrize("loss", ["sse", "mse"])
def test_a_wild_row_is_named_although_it_inflates_the_errors(loss):
    x = np.linspace(0, 5, 2000)
    y = 3 * np.exp(-0.7 * x) + 1 + np.random.default_rng(0).normal(0, 0.1, len(x))
    y[1000] = -999
    found = symreg.fit("y = a*exp(-k*x) + c", {"x": x, "y": y}, loss=loss).influential_rows
    assert [row.row for row in found] == [1001]


def test_with_known_errors_the_likelihood_ratio_is_the_fall_in_chi_squared():
    trees = TABLES.parent.parent / "likelihood" / "tables" / "trees.csv"
    free, square = (f"Volume ~ Normal(a*Girth^{power}, error)" for power in ("b", 2))
    fall = [symreg.fit(model, trees).statistics.chi_squared for model in (square, free)]
    found = symreg.fit(free, trees, against=square).comparison
    assert found.statistic == pytest.approx(fall[0] - fall[1])


def test_an_exact_fit_has_intervals_of_no_width_and_no_test():
    x = np.arange(8) / 2
    data = {"x": x, "y": 2 * np.exp(x)}
    fit = symreg.fit("y = a*exp(k*x)", data, intervals="profile", against="y = a*exp(x)")
    assert fit.conf_int()["k"] == pytest.approx((1, 1))
    assert fit.comparison.statistic is None


def test_least_squares_is_a_special_case_of_a_normal_whose_spread_varies():
    cars = TABLES.parent.parent / "likelihood" / "tables" / "cars.csv"
    model, others = (
        "dist ~ Normal(a + b*speed, s*speed^p)",
        ("dist ~ speed", "dist ~ Normal(a + b*speed, s)"),
    )
    plain, stated = (symreg.fit(model, cars, against=other).comparison for other in others)
    assert plain.test == "likelihood_ratio"
    assert (plain.p_value, *plain.aic) == pytest.approx((stated.p_value, *stated.aic))
