"""The statistics of a loss are those of the family that it is, and of no other."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import symreg
from symreg.core.errors import MathError

BINOMIAL = "-sum(dead*log(prediction) + (total - dead)*log(1 - prediction))"
EXPONENTIAL = "sum(y/prediction + log(prediction))"
FIVE = {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 5, 4]}


@pytest.mark.parametrize("loss", ["sum(log(mu) + x/mu)", "n*log(mu) + sum(x)/mu"])
def test_an_exponential_likelihood_has_the_exponentials_error(loss):
    x = [1, 2, 3, 4, 10]
    fit = symreg.fit("x = mu", {"x": x}, loss=loss, params="mu")
    assert fit.stderr["mu"] == pytest.approx(4 / np.sqrt(5))
    assert fit.statistics.log_likelihood == pytest.approx(stats.expon.logpdf(x, scale=4).sum())


def test_a_group_of_waiting_times_has_the_error_of_its_mean():
    table = {"g": [0, 0, 0, 1, 1, 1], "y": [10, 30, 80, 100, 200, 600]}
    fit = symreg.fit("y = a + b*g", table, loss=EXPONENTIAL)
    assert (fit.params["a"], fit.stderr["a"]) == pytest.approx((40, 40 / np.sqrt(3)))
    # With weights the shape is unknown, and the error is HC3's for a mean of three.
    weighted = EXPONENTIAL.replace("sum(", "sum(w*(") + ")"
    fit = symreg.fit("y = a + b*g", table | {"w": [2] * 6}, loss=weighted)
    assert fit.stderr["a"] == pytest.approx(np.sqrt(30**2 + 10**2 + 40**2) / 2)


def test_rows_that_curve_downwards_do_not_push_anothers_leverage_to_one():
    table = {"g": [0, 0, 0, 1, 1, 1], "y": [10, 30, 80, 100, 200, 600]}
    fit = symreg.fit("y = a + b*g", table, loss=f"{EXPONENTIAL} + sse/1e12")
    assert fit.uncertainty.kind == "sandwich"
    assert fit.stderr["a"] < 80


def test_a_formula_under_a_binomial_loss_is_the_logit():
    table = {"x": [1, 2, 3, 4, 5], "dead": [5, 8, 10, 13, 15], "total": [20] * 5}
    for trials in ("total", "20"):
        fit = symreg.fit(f"dead/{trials} ~ x", table, loss=BINOMIAL.replace("total", trials))
        assert (fit.params["x"], fit.stderr["x"]) == pytest.approx((0.540, 0.159), abs=5e-4)


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        ("k = T*exp(a + b*x)", "poisson"),
        ("k/T ~ x", "sum(T*(prediction - response*log(prediction)))"),
    ],
)
def test_both_ways_to_give_an_exposure_have_the_rate_ratios_error(model, loss):
    table = {"x": [0, 0, 1, 1], "k": [10, 2, 30, 1], "T": [100, 1, 100, 1]}
    fit = symreg.fit(model, table, loss=loss)
    assert fit.theta[1] == pytest.approx(np.log(31 / 12))
    assert [*fit.stderr.values()][1] == pytest.approx(np.sqrt(1 / 12 + 1 / 31))
    means = np.multiply(table["T"], [12, 12, 31, 31]) / 101
    assert fit.statistics.log_likelihood == pytest.approx(
        stats.poisson.logpmf(table["k"], means).sum()
    )


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    x, total = rng.uniform(0, 2, 120), rng.integers(1, 9, 120)
    mean = np.exp(2 + x / 2)
    return {
        "x": x,
        "g": rng.choice([*"abc"], 120),
        "total": total,
        "dead": rng.binomial(total, x / 2.2),
        "passed": 1.0 * (rng.random(120) < x / 2.2),
        "count": rng.poisson(x),
        "clumped": rng.negative_binomial(mean / 14, 1 / 15),
        "y": rng.exponential(mean),
        "steady": rng.gamma(25, mean / 25),
    }


@pytest.mark.parametrize(
    ("response", "loss", "family"),
    [
        ("count", "poisson", sm.families.Poisson()),
        ("count", "sum(exp(prediction) - count*prediction)", sm.families.Poisson()),
        ("passed", "bce", sm.families.Binomial()),
        ("passed", "sum(softplus(prediction) - passed*prediction)", sm.families.Binomial()),
        ("dead/total", BINOMIAL, sm.families.Binomial()),
        ("y", EXPONENTIAL, sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_errors_likelihood_and_deviance_are_statsmodels(data, response, loss, family):
    y = data.get(response, np.c_[data["dead"], data["total"] - data["dead"]])
    peer = sm.GLM(y, sm.add_constant(data["x"]), family).fit(scale=1.0, tol=1e-14)
    fit = symreg.fit(f"{response} ~ x", data, loss=loss)
    found = fit.statistics
    assert fit.covariance == pytest.approx(peer.cov_params(), rel=1e-6)
    assert [found.log_likelihood, found.deviance, found.lr_statistic] == pytest.approx(
        [peer.llf, peer.deviance, peer.null_deviance - peer.deviance]
    )
    dispersion = None if response == "passed" else pytest.approx(peer.pearson_chi2 / 118)
    assert found.dispersion == dispersion
    assert "dispersion:" not in str(fit)


def test_overdispersed_counts_are_pointed_out_with_the_factor_for_their_errors(data):
    fit = symreg.fit("clumped ~ x", data, loss="poisson")
    quasi = sm.GLM(data["clumped"], sm.add_constant(data["x"]), sm.families.Poisson()).fit(
        scale="X2"
    )
    assert fit.statistics.dispersion == pytest.approx(quasi.scale)
    summary = " ".join(str(fit).split())
    assert "Overdispersion" in summary
    assert "Deviance" in summary
    assert f"standard error by {quasi.bse[1] / fit.stderr['x']:.3g}," in summary


def test_times_steadier_than_the_exponentials_are_pointed_out(data):
    loss = EXPONENTIAL.replace("y/", "steady/")
    assert "Underdispersion" in str(symreg.fit("steady ~ x", data, loss=loss))


def test_a_full_set_of_indicators_is_a_constant_under_a_likelihood_too(data):
    full, usual = (symreg.fit(m, data, loss="poisson") for m in ("count ~ g - 1", "count ~ g"))
    assert full.statistics.lr_statistic == pytest.approx(usual.statistics.lr_statistic)


@pytest.mark.parametrize(
    ("b", "expected"), [(-10, 1 - (855 - 203**2 / 55) / 10), (0, 1 - (55 - 53**2 / 55) / 10)]
)
def test_pinning_a_parameter_cannot_raise_r_squared(b, expected):
    found = symreg.fit("y = m*x + b", FIVE, set={"b": b}).statistics
    assert (found.r_squared, found.r_squared_against) == (pytest.approx(expected), "mean")
    assert found.r_squared < symreg.fit("y = m*x + b", FIVE).statistics.r_squared


def test_r_squared_with_no_intercept_is_labelled_as_measured_against_zero():
    fit = symreg.fit("y ~ 0 + x", FIVE)
    assert fit.statistics.r_squared == pytest.approx(sm.OLS(FIVE["y"], FIVE["x"]).fit().rsquared)
    assert fit.to_json()["r_squared_against"] == "zero"
    assert "R², measured against 0" in str(fit)
    assert "against 0" not in str(symreg.fit("y ~ x", FIVE))


@pytest.mark.parametrize("row", ["sqrt(residual^2)", "relu(residual) + relu(-residual)"])
def test_absolute_errors_have_one_minimum_however_they_are_typed(data, row):
    fit, plain = (symreg.fit("y ~ x", data, loss=f"mean({r})") for r in (row, "abs(residual)"))
    assert (fit.uncertainty.kind, fit.loss) == ("kinked", pytest.approx(plain.loss, rel=1e-12))


@pytest.mark.parametrize(
    ("loss", "y", "demand"),
    [
        ("sum(softplus(prediction) - y*prediction)", 2, "between 0 and 1"),
        ("-sum(5*y*log(prediction) + (1 - y)*log(1 - prediction))", 2, "between 0 and 1"),
        ("sum(exp(prediction) - y*prediction)", -1, "not be negative"),
        (EXPONENTIAL, -1, "not be negative"),
    ],
)
def test_a_response_outside_the_family_is_named_by_row_however_the_loss_is_typed(loss, y, demand):
    with pytest.raises(MathError, match=f"row 3.*{demand}"):
        symreg.fit("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [0, 1, y, 0, 1]}, loss=loss)


def test_the_derivation_of_a_pinned_line_gives_r_squared_against_the_mean_too():
    page = symreg.derive("y = m*x + b", FIVE, set={"b": -10}, topic="correlation")
    assert "is then −9.57455" in " ".join(str(page).split())
