import re

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import symreg
from symreg.core import distributions as d
from symreg.fitting.likelihood.intervals import quantile
from tests.core.test_distributions import PEERS, SCALAR
from tests.fitting.likelihood.simulation import STUDIES, coverage

RNG = np.random.default_rng(0)
X, U = RNG.uniform(0, 10, 120), RNG.normal(size=(120, 4))
COUNTS = RNG.poisson(RNG.gamma(2, 3, 120))


def test_a_peak_in_counts_is_found_with_no_start():
    y = RNG.poisson(2 + 30 * np.exp(-((X - 6) ** 2) / 0.5))
    fit = symreg.fit("y ~ Poisson(b + A*exp(-(x - m)^2/(2*w^2)))", {"x": X, "y": y})
    assert (abs(fit.theta - [2, 30, 6, 0.5]) < 4 * np.array([*fit.stderr.values()])).all()


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_units_do_not_matter(scale):
    y = RNG.gamma(0.3, scale, 120)
    shape, _, expected = stats.gamma.fit(y, floc=0)
    assert symreg.fit("y ~ Gamma(k, scale=s)", {"y": y}).theta == pytest.approx([shape, expected])


def test_an_sd_stays_positive_though_the_density_would_allow_its_negative():
    y = RNG.normal(X, 0.2 + X / 2)
    fit = symreg.fit("y ~ Normal(b*x, c + d*x)", {"x": X, "y": y}, start={"c": -1, "d": -1})
    assert (fit.params["c"] + fit.params["d"] * X > 0).all()


def test_a_wide_censored_model_with_a_prior_is_scipys_maximum():
    y, event = RNG.weibull(2, 120) * np.exp(U[:, 0] / 3), RNG.random(120) < 0.7

    def loss(theta):
        law = stats.weibull_min(theta[0], scale=np.exp(U @ theta[1:5] + theta[5]))
        rows = np.where(event, law.logpdf(y), law.logsf(y))
        return -rows.sum() - stats.norm(0, 0.2).logpdf(theta[1:5]).sum()

    model = "y ~ Weibull(k, exp(w @ x + b)); w ~ Normal(0, 0.2^2)"
    fit = symreg.fit(model, {"x": U, "y": y, "d": event}, event="d")
    best = optimize.minimize(loss, [2, 0, 0, 0, 0, 0])
    assert fit.theta == pytest.approx(best.x, abs=1e-5)
    assert fit.loss == pytest.approx(best.fun)
    assert (fit.uncertainty.kind, fit.statistics.aic) == ("posterior", None)
    assert np.isnan(fit.p_values["k"])
    assert "–" in next(line for line in str(fit).splitlines() if line.startswith("  k "))


def test_conjugate_priors_give_their_posteriors():
    mean = symreg.fit("y ~ Normal(m, 2); m ~ Normal(1, 3)", {"y": X})
    precision = 120 / 4 + 1 / 9
    assert mean.params["m"] == pytest.approx((X.sum() / 4 + 1 / 9) / precision)
    assert mean.stderr["m"] == pytest.approx(precision**-0.5)
    share = symreg.fit("y ~ Bernoulli(p); p ~ Beta(2, 2)", {"y": [0, 0, 0]})
    assert share.params["p"] == pytest.approx(1 / 5)


def test_the_median_of_an_even_count_lies_midway():
    assert symreg.fit("y ~ Laplace(m, s)", {"y": [1, 2, 3, 10]}).theta == pytest.approx([2.5, 2.5])


def test_normal_errors_give_the_intervals_of_least_squares():
    data = {"x": X[:6], "y": U[:6, 0]}
    fit, line = (symreg.fit(m, data) for m in ("y ~ Normal(a + b*x, s)", "y = a + b*x"))
    assert fit.conf_int()["b"] == pytest.approx(line.conf_int()["b"])
    assert fit.p_values["b"] == pytest.approx(line.p_values["b"])
    assert fit.test_values["b"] == pytest.approx(fit.params["b"] / fit.stderr["b"])
    assert np.ravel(fit.predict(x=9).prediction) == pytest.approx(
        np.ravel(line.predict(x=9).prediction)
    )


@pytest.mark.parametrize(("spread", "power"), [("s", 1), ("variance=s", 2), ("s*x/x0", 1)])
def test_a_normal_scale_has_the_interval_of_chi_squared(spread, power):
    y, data = U[:6, 0], {"x": X[:6], "x0": X[:6]}
    fit = symreg.fit(f"y ~ Normal(m, {spread})", data | {"y": y})
    variances = 6 * y.var() / stats.chi2(5).ppf([0.975, 0.025])
    assert fit.conf_int()["s"] == pytest.approx(variances ** (power / 2))
    assert np.isnan(fit.p_values["s"])


def test_the_interval_of_a_laplace_median_holds_its_level():
    """The median of 21 is above c if 11 of them are."""
    fit = symreg.fit("y ~ Laplace(m, 1)", {"y": U[:21, 0]})
    reach = fit.conf_int()["m"][1] - fit.params["m"]
    assert 2 * stats.binom.sf(10, 21, stats.laplace.sf(reach)) == pytest.approx(0.05, abs=0.005)


def test_a_mean_outside_the_support_is_no_prediction():
    fit = symreg.fit("y ~ x", {"x": X, "y": RNG.gamma(9, 1 / (12 - X))}, family="gamma")
    found = fit.predict(x=[5, 30])
    assert np.isnan([found, *found.confidence]).tolist() == [[False, True]] * 3


def test_rows_with_no_exposure_change_no_statistic_of_the_residuals():
    def fitted(rows):
        data = {"x": X[rows], "t": 1.0 * (X > 1)[rows], "y": (COUNTS * (X > 1))[rows]}
        return symreg.fit("y ~ x + offset(log(t))", data, family="poisson").statistics

    every, exposed = fitted(X > 0), fitted(X > 1)
    assert every.deviance == pytest.approx(exposed.deviance)
    assert every.dispersion == pytest.approx(exposed.dispersion)


@pytest.mark.parametrize("loss", ["sum(y/prediction + log(prediction))", "mean(y/m + log(m))"])
def test_a_declared_likelihood_has_the_information(loss):
    fit = symreg.fit("y = m", {"y": [1, 2, 3, 4, 10]}, loss=loss, params="m", errors="information")
    assert fit.stderr["m"] == pytest.approx(4 / 5**0.5)
    assert fit.statistics.log_likelihood == pytest.approx(-5 * (1 + np.log(4)))


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        ("y ~ Poisson(m)", [1, 2, 2.5, -1], {}, 'row 3 of the data, where "y" is 2.5'),
        ("y ~ Gamma(k, r)", [1, 0, 2, 3], {}, "row 2 .* it must be above 0"),
        ("y ~ Binomial(x, p)", [1, 1, 4, 2], {}, "row 3 .* from 0 to the trials"),
        ("y ~ Normal(m, x - 1)", [1, 2, 4, 3], {}, "row 1 .* the sd of Normal must be above 0"),
        ("y ~ x", [0, 1, 2, 1], {"family": "binomial"}, "row 3 .* dead/total"),
        ("y ~ Weibull(k, s)", [1, 2, 4, 3], {"event": "x"}, "row 2 .* the event must be 1"),
        ("y ~ Exponential(r)", [1, 2, 4, 3], {"event": "x > 9"}, "every row is censored"),
        ("y ~ Normal(m, s)", [3, 3, 3, 3], {}, "fits every row exactly"),
        ("y ~ NegativeBinomial(m, k)", [4, 5, 4, 6], {}, "Use Poisson"),
        ("y ~ x + I(2*x)", [1, 3, 2, 7], {"family": "gamma"}, "not determined separately"),
    ],
)
def test_what_has_no_maximum_is_refused_with_its_cause(model, y, options, message):
    with pytest.raises(symreg.MathError, match=message):
        symreg.fit(model, {"x": [1, 2, 3, 4], "y": y}, **options)


def test_overdispersion_is_pointed_out_with_the_model_to_use():
    def summary(**options):
        return re.sub(r"\s+", " ", str(symreg.fit("y ~ x", {"x": X, "y": COUNTS}, **options)))

    assert "--family negbin" in summary(family="poisson")
    assert "Overdispersion" not in summary(family="poisson", errors="robust")
    assert "Overdispersion" not in summary(family="negbin")


def test_survival_times_have_no_r_squared():
    found = symreg.fit("y ~ Exponential(r)", {"y": X}, event="y < 8").statistics
    assert (found.r_squared, found.sse, found.deviance, found.correlation) == (None,) * 4
    assert found.events == (X < 8).sum()


@pytest.mark.parametrize("record", SCALAR, ids=lambda record: record.name)
def test_quantiles_are_scipys(record):
    arguments, peer = PEERS[record.name]
    for q in (0.001, 0.025, 0.6, 0.975):
        found = quantile(record, q, *(np.array([value], float) for value in arguments.values()))
        assert found == pytest.approx([peer.ppf(q)])


def test_a_prediction_interval_needs_each_argument_and_a_share_is_out_of_its_total():
    data = {"x": X, "total": COUNTS + 9, "y": RNG.binomial(COUNTS + 9, 0.3)}
    fit = symreg.fit("y/total ~ x", data, family="binomial")
    assert fit.predict(x=2).prediction is None
    found = fit.predict(x=2, total=50)
    assert np.ravel(found.prediction) == pytest.approx(
        np.ravel(stats.binom.interval(0.95, 50, found)) / 50
    )
    logit, error = fit.theta @ [1, 2], np.sqrt([1, 2] @ fit.covariance @ [1, 2])
    expected = stats.logistic.cdf(stats.norm.interval(0.95, logit, error))
    assert np.ravel(found.confidence) == pytest.approx(expected)
    assert fit.problem.likelihood.law.distribution is d.BINOMIAL


@pytest.mark.parametrize("k", [0, 5, 13])
def test_intervals_cover(k):
    """Of 100 intervals, 95 ± 2.2 hold the truth."""
    assert (coverage(*STUDIES[k], repeats=100, rows=30) >= 0.88).all()


def test_figures_show_the_density_and_the_known_errors():
    [ax] = symreg.plot("y ~ Exponential(r)", {"y": X}).axes
    grid, density = ax.lines[0].get_data()
    assert density == pytest.approx(stats.expon(scale=X.mean()).pdf(grid))
    assert sum(bar.get_height() * bar.get_width() for bar in ax.patches) == pytest.approx(1)
    [ax] = symreg.plot("y ~ Normal(b*x, s)", {"x": X, "y": U[:, 0], "s": X + 1}).axes
    bars = np.array(ax.containers[0].lines[2][0].get_segments())
    assert np.diff(bars[:, :, 1]).ravel() == pytest.approx(2 * (X + 1))


@pytest.mark.parametrize("failures", ["alive", "total - y"])
def test_cbind_gives_successes_and_failures(failures):
    data = {"x": X, "total": COUNTS + 9, "y": COUNTS // 2, "alive": COUNTS + 9 - COUNTS // 2}
    model = f"cbind(y, {failures}) ~ x"
    fit, share = (symreg.fit(m, data, family="binomial") for m in (model, "y/total ~ x"))
    assert (fit.loss, fit.stderr) == (pytest.approx(share.loss), pytest.approx(share.stderr))
    with pytest.raises(symreg.OptionError, match="--family binomial"):
        symreg.fit(model, data)


@pytest.mark.parametrize("model", ["StudentT(k, m + b*x, s)", "Normal(m, exp(a + b*x))"])
def test_the_origin_of_the_response_does_not_matter(model):
    y = 1e9 + np.random.default_rng(0).standard_t(3, 120) / 100
    far, near = (symreg.fit(f"y ~ {model}", {"x": X, "y": y - c}) for c in (0, 1e9))
    assert far.converged
    assert far.params["m"] - 1e9 == pytest.approx(near.params["m"], abs=2e-7)
    assert far.stderr == pytest.approx(near.stderr, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "peer", "fixed"),
    [("Gamma(k, scale=s)", stats.gamma, {"floc": 0}), ("Laplace(m, s)", stats.laplace, {})],
)
def test_a_censored_fit_is_scipys(model, peer, fixed):
    y, event = (COUNTS + X)[:119], U[:119, 0] < 0.5
    fit = symreg.fit(f"y ~ {model}", {"y": y, "d": event}, event="d")
    best = peer.fit(stats.CensoredData.right_censored(y, ~event), **fixed)
    assert fit.theta == pytest.approx([best[0], best[-1]], rel=1e-3)
    assert fit.loss == pytest.approx(
        -np.where(event, *(f(y, *best) for f in (peer.logpdf, peer.logsf))).sum(), rel=1e-6
    )


def test_censoring_that_hides_nothing_leaves_the_error_of_a_laplace_location():
    fit = symreg.fit("y ~ Laplace(m, 2)", {"y": X[:99]}, event="y < 9")
    assert fit.stderr["m"] == pytest.approx(2 / 99**0.5, rel=0.01)


def test_a_censored_gamma_family_has_the_errors_of_its_distribution():
    data = {"x": X, "y": COUNTS + 1, "d": U[:, 0] < 0.5}
    family = symreg.fit("y ~ x", data, family="gamma", link="log", event="d")
    typed = symreg.fit("y ~ Gamma(k, k/exp(a + b*x))", data, event="d")
    assert family.stderr["x"] == pytest.approx(typed.stderr["b"])


@pytest.mark.parametrize("errors", ["robust", "cluster=g"])
def test_the_sandwich_of_two_classes_is_the_binomials(errors):
    data = {"x": X, "y": 1 * (U[:, 0] + X / 5 > 1), "g": np.arange(120) // 4}
    classes, binary = (
        symreg.fit("y ~ x", data, family=family, errors=errors)
        for family in ("multinomial", "binomial")
    )
    assert classes.stderr["x"][1] == pytest.approx(binary.stderr["x"])
    assert classes.statistics.aic == pytest.approx(binary.statistics.aic)
    shares, share = (
        symreg.fit(f"y ~ {d}(p)", data, errors=errors) for d in ("Categorical", "Bernoulli")
    )
    assert shares.stderr["p"][1] == pytest.approx(share.stderr["p"])


def test_the_robust_errors_of_three_classes_are_near_the_jackknifes():
    """HC3 takes one Newton step where the jackknife fits again."""
    y = (U[:, :3] * (1 + X[:, None] / 5) + [0, 0.5, 0] * X[:, None] / 5).argmax(axis=1)

    def fitted(rows, **options):
        return symreg.fit("y ~ x", {"x": X[rows], "y": y[rows]}, family="multinomial", **options)

    whole = fitted(np.arange(60), errors="robust")
    moves = [fitted(np.delete(np.arange(60), k)).params["x"] - whole.params["x"] for k in range(60)]
    assert whole.stderr["x"] == pytest.approx(np.linalg.norm(moves, axis=0), rel=0.05)


def test_the_robust_errors_of_three_classes_are_one_step_of_statsmodels_without_each_row():
    y, design = (U[:, :3] + [0, 0.2, 0.1] * X[:, None]).argmax(axis=1), sm.add_constant(X)
    theta = sm.MNLogit(y, design).fit(disp=False, tol=1e-12).params.ravel("F")
    others = (sm.MNLogit(np.delete(y, k), np.delete(design, k, 0)) for k in range(len(y)))
    steps = [np.linalg.solve(peer.hessian(theta), peer.score(theta)) for peer in others]
    fit = symreg.fit("y ~ x", {"x": X, "y": y}, family="multinomial", errors="robust")
    errors = np.column_stack([*fit.stderr.values()])[1:].ravel()
    assert errors == pytest.approx(np.linalg.norm(steps, axis=0), rel=1e-7)


def test_brackets_with_open_ends_are_categories():
    data = {"age": ["<25", "25-35", ">35"] * 2, "y": [1, 2, 4, 2, 3, 8]}
    rates = symreg.fit("y ~ age", data, family="poisson")
    assert rates.params["age[T.>35]"] == pytest.approx(np.log(12 / 5))
