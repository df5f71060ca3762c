import math
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import curve_fit

import symreg

YEARS = Path(__file__).parent / "tables" / "years.csv"
X = np.arange(1990.0, 2025)
NOISE = np.random.default_rng(0).normal(size=len(X))


@pytest.mark.parametrize(
    ("model", "rate"),
    [
        ("y = a*exp(k*x)", lambda k: k),
        ("y = a*(1+k)^x", math.log1p),
        ("y = a*2^(x/k)", lambda doubling: math.log(2) / doubling),
        ("y = 10^(k*x)/a", lambda k: k * math.log(10)),
    ],
)
def test_growth_on_calendar_years_fits_however_it_is_spelt(model, rate):
    fit = symreg.fit(model, YEARS)
    assert fit.converged
    assert rate(fit.params["k"]) == pytest.approx(0.223213, abs=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"start": {"a": 1, "k": 0.1}}, {"bounds": {"a": (None, 0)}}]
)
def test_a_negative_decay_on_calendar_years_has_the_rate_and_error_of_the_shifted_fit(options):
    y = -500 * np.exp(-0.25 * (X - 1990)) + NOISE
    found, covariance = curve_fit(lambda t, a, k: a * np.exp(k * t), X - 1990, y, [-500, -0.25])
    fit = symreg.fit("y = a*exp(k*x)", {"x": X, "y": y}, **options)
    assert fit.params["k"] == pytest.approx(found[1], rel=1e-6)
    assert fit.stderr["k"] == pytest.approx(math.sqrt(covariance[1, 1]), rel=1e-4)


@pytest.mark.parametrize(
    "model", ["y = K/(1 + a*exp(-r*x))", "y = K*a*exp(r*x)/(K + a*(exp(r*x) - 1))"]
)
def test_logistic_growth_on_calendar_years_fits(model):
    def logistic(x, capacity, rate, middle):
        return capacity / (1 + np.exp(-rate * (x - middle)))

    y = logistic(X, 100, 0.3, 2008) + NOISE
    found, covariance = curve_fit(logistic, X, y, [100, 0.3, 2008])
    fit = symreg.fit(model, {"x": X, "y": y})
    assert [fit.params["K"], fit.params["r"]] == pytest.approx(found[:2], rel=1e-6)
    errors = np.sqrt(covariance.diagonal())
    assert [fit.stderr["K"], fit.stderr["r"]] == pytest.approx(errors[:2], rel=1e-4)


@pytest.mark.parametrize(
    ("model", "rate", "advice"),
    [
        ("y = a*exp(k*x)", 0.5, r'"a" is about 1e-432.*Shift x: write \(x - 1990\)'),
        ("y = a*2^(x/T)", -0.5, r'"a" is about 1e\+432.*Shift x: write \(x - 1990\)'),
        ("y = a*x^b", 0.1, r"Rescale x: write \(x/1990\)"),
    ],
)
def test_an_amplitude_beyond_floating_point_is_refused_with_the_way_out(model, rate, advice):
    with pytest.raises(symreg.SymregError, match=advice):
        symreg.fit(model, {"x": X, "y": np.exp(rate * (X - 1990))})


def test_descent_on_calendar_years_is_refused_with_the_way_out():
    with pytest.raises(symreg.SymregError, match=r'"a" is too far from 1.*shift it'):
        symreg.fit("y = a*exp(k*x)", YEARS, method="gd")
