"""Derived quantities, profiles, inverse predictions and comparisons against R. See reference.R."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import symreg

HERE = Path(__file__).parent
R = tomllib.loads((HERE / "reference.toml").read_text())
BOD = "demand = A*(1 - exp(-k*Time))"
ONE_CURVE, TWO_CURVES = "rate = Vm*conc/(K + conc)", "rate = Vm[state]*conc/(K + conc)"
LOGISTIC = "density = b + (a - b)/(1 + (m/conc)^h)"
MENARCHE = "Menarche/Total ~ Age"


def fit(model, table, **options):
    own = HERE / "tables" / f"{table}.csv"
    path = own if own.exists() else HERE.parent / "likelihood" / "tables" / own.name
    return symreg.fit(model, path, **options)


def agrees(found, key):
    return np.hstack(found).tolist() == pytest.approx(R[key], rel=5e-5)


@pytest.mark.parametrize(
    ("key", "model", "options"),
    [
        ("bod", BOD, {}),
        ("bod", BOD, {"loss": "sqrt(mse)"}),
        ("bod", "demand ~ Normal(A*(1 - exp(-k*Time)), s)", {}),
        ("dnase", LOGISTIC, {}),
        ("puromycin_weighted", ONE_CURVE, {"loss": "sum(residual^2/conc)"}),
        ("menarche", MENARCHE, {"family": "binomial"}),
        ("mtcars", "am ~ wt", {"loss": "bce"}),
        ("warpbreaks", "breaks ~ wool + tension", {"family": "poisson"}),
    ],
)
def test_profile_intervals(key, model, options):
    found = fit(model, key.split("_")[0], intervals="profile", **options).to_json()["conf_int"]
    assert agrees([ends for name, ends in found.items() if name != "s"], f"{key}_profile")


@pytest.mark.parametrize(
    ("key", "model", "report"),
    [
        ("bod_half_life", BOD, "q = log(2)/k"),
        ("puromycin_ratio", TWO_CURVES, "q = Vm[treated]/Vm[untreated]"),
        ("puromycin_inverse", ONE_CURVE, "gap = Vm - 100; q = 100*K/gap"),
    ],
)
def test_a_derived_quantity_has_the_error_and_profile_that_it_would_as_a_parameter(
    key, model, report
):
    found = fit(model, key.split("_")[0], report=report, intervals="profile").to_json()["derived"]
    assert agrees([found["q"][part] for part in ("value", "stderr", "conf_int")], key)


def test_inverse_prediction_on_a_curve():
    found = fit(ONE_CURVE, "puromycin", intervals="profile").predict(rate=100)
    assert agrees([found.values, found.stderr, *found.confidence], "puromycin_inverse")


def test_the_profile_of_an_inverse_prediction_on_a_line_is_fiellers_interval():
    found = fit("dist ~ speed", "cars", intervals="profile").predict(dist=50)
    assert agrees(found.confidence, "cars_fieller")


def test_effective_doses_agree_with_dose_p():
    found = fit(MENARCHE, "menarche", family="binomial").predict({"Menarche/Total": [0.5, 0.9]})
    assert agrees([found.values, found.stderr], "menarche_doses")


@pytest.mark.parametrize(
    ("key", "model", "against", "options"),
    [
        ("puromycin_f", TWO_CURVES, ONE_CURVE, {}),
        ("dnase_f", LOGISTIC, "density = top/(1 + exp((mid - log(conc))/scale))", {}),
        ("cars_f", "dist = a + b*speed + c*speed^2 + d*speed^3", "dist ~ speed", {}),
        ("mtcars_lr", "am ~ wt + mpg", "am ~ wt", {"loss": "bce"}),
        ("mtcars_multinomial_lr", "gear ~ wt + mpg", "gear ~ wt", {"family": "multinomial"}),
        ("warpbreaks_lr", "breaks ~ wool + tension", "breaks ~ wool", {"family": "poisson"}),
        (
            "gehan_lr",
            "time ~ Weibull(k, exp(a + b*drug))",
            "time ~ Exponential(exp(c + d*drug))",
            {"event": "cens"},
        ),
    ],
)
def test_comparisons(key, model, against, options):
    found = fit(model, key.split("_")[0], against=against, **options).to_json()["comparison"]
    assert agrees([found[part] for part in ("statistic", "p_value", "aic", "against_aic")], key)


def test_a_model_on_the_boundary_of_another_has_half_the_p_value():
    poisson = symreg.Model("Days ~ Eth", family="poisson")
    found = fit("Days ~ Eth", "quine", family="negbin", against=poisson).comparison
    assert agrees([found.statistic, 2 * found.p_value, found.aic], "quine_lr")


def test_a_parameter_on_a_bound_leaves_the_others_the_errors_that_pinning_it_would():
    found = fit(BOD, "bod", bounds={"k": (0, 0.4)}).to_json()
    assert agrees([found["params"]["A"], found["stderr"]["A"]], "bod_held")
    assert found["stderr"]["k"] is None


def test_the_summary_gives_the_correlation_of_the_estimates_and_a_profile_that_is_far_off():
    found = fit(BOD, "bod")
    assert agrees([found.parameter_correlation[0, 1]], "bod_correlation")
    text = " ".join(str(found).split())
    assert f"k {R['bod_correlation'][0]:.4f}" in text
    assert "[{:.3g}, {:.3g}] for k".format(*R["bod_profile"][2:]) in text
