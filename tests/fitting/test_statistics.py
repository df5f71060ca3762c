import json

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import symreg

TEXTBOOK = ["points", "multiple", "linear_normal", "logistic", "credit_student_income"]
TEXTBOOK += ["advertising_tv", "advertising_all", "advertising_interaction", "credit_ethnicity"]
RENAMED = {"coefficients": "params", "standard_errors": "stderr", "rss": "sse"}
RENAMED |= {"conf_int_95": "conf_int", "pred_int_95": "pred_int"}


def assert_matches(found, expected):
    for key, value in expected.items():
        if isinstance(value, dict):
            assert_matches(found[RENAMED.get(key, key)], value)
        else:
            assert found[RENAMED.get(key, key)] == pytest.approx(value, rel=1e-8, abs=0), key


@pytest.mark.parametrize("name", TEXTBOOK)
def test_every_textbook_figure_is_reproduced(name, reference):
    case = json.loads((reference / "textbook/expected.json").read_text())[name]
    path, formula = reference / "textbook" / case.pop("file"), case.pop("formula")
    loss, at = {"ols": "sse", "logistic": "bce"}[case.pop("kind")], case.get("prediction", {})
    found = symreg.fit(formula, path, loss=loss, predict=at.get("at")).to_json()
    found["prediction"] = found.get("predictions", [None])[0]
    assert_matches(found, {k: v for k, v in case.items() if k not in ("published", "note")})


def test_r_is_tested_on_n_minus_2_degrees_of_freedom(reference):
    found = symreg.fit("y = m*x + b", reference / "textbook/points.csv").statistics.correlation
    assert (found.names, found.df) == (("x", "y"), 8)
    assert [found.r[0, 1], found.t[0, 1]] == pytest.approx([0.957586, 9.399576], abs=5e-7)
    assert found.p[0, 1] == pytest.approx(1.345e-5, rel=1e-4)


def test_the_coffee_figures_are_right():
    fit = symreg.fit("score = m*cups + b", {"cups": [1, 2, 3, 4], "score": [50, 60, 68, 81]})
    assert (fit.params, fit.statistics.sse) == ({"m": 10.1, "b": 39.5}, 4.7)
    assert fit.statistics.r_squared == pytest.approx(0.990869, abs=5e-7)
    data = {"cups": [1, 2, 3, 4], "games": [3, 4, 5, 2], "score": [45, 52, 33, 81]}
    fit = symreg.fit("score ~ cups + games", data)
    assert [*fit.theta, fit.loss] == [481 / 6, 77 / 12, -149 / 12, 338 / 3]


def test_nonlinear_standard_errors_have_nists_8_digits(reference, certified):
    cases = {k: v for k, v in certified.items() if v["kind"] == "nonlinear" and k != "Lanczos1"}
    assert len(cases) == 26
    for name, case in cases.items():
        known = case["parameters"]
        start = {key: known[key]["value"] for key in known}
        fit = symreg.fit(case["model"], reference / "nist" / f"{name}.csv", start=start)
        expected = {key: float(known[key]["sd"]) for key in known}
        assert fit.stderr == pytest.approx(expected, rel=1e-8, abs=0), name


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z, w = rng.uniform(0.5, 2, (3, 80))
    return {
        "x": x,
        "z": z,
        "w": w,
        "g": rng.choice([*"abc"], 80),
        "y": 3 + 2 * x - z + rng.normal(size=80) / 2,
        "count": rng.poisson(np.exp(x - z)),
        "passed": rng.random(80) < x / 2.5,
    }


def design(data, x=0):
    return np.column_stack([np.ones(80), data["x"] - x, data["z"]])


@pytest.mark.parametrize(
    "loss", ["sum(w*residual^2)", "mean(w*residual^2)/2", "sqrt(sum(3*w*residual^2)/sum(w))"]
)
def test_weighted_statistics_do_not_depend_on_the_scale_of_the_loss(data, loss):
    fit, peer = symreg.fit("y ~ x + z", data, loss=loss), sm.WLS(data["y"], design(data), data["w"])
    found, peer = fit.statistics, peer.fit()
    assert fit.uncertainty.kind == "weighted"
    assert fit.covariance == pytest.approx(peer.cov_params())
    assert [found.r_squared, found.adj_r_squared, found.f_statistic, found.aic] == pytest.approx(
        [peer.rsquared, peer.rsquared_adj, peer.fvalue, peer.aic]
    )


@pytest.mark.parametrize("model", ["y = m*x + b", "y = a*exp(k*x)"])
def test_rows_of_no_weight_count_for_nothing(data, model):
    kept = {name: values[10:] for name, values in data.items()}
    zeroed = data | {"w": data["w"] * (np.arange(80) >= 10)}
    first, second = (symreg.fit(model, d, loss="sum(w*residual^2)") for d in (kept, zeroed))
    assert first.stderr == pytest.approx(second.stderr)
    assert first.statistics.bic == pytest.approx(second.statistics.bic)


def test_a_full_set_of_indicators_counts_as_a_constant(data):
    full, usual = (symreg.fit(model, data).statistics for model in ("y ~ g + x - 1", "y ~ g + x"))
    assert [full.r_squared, full.f_statistic] == pytest.approx([usual.r_squared, usual.f_statistic])


def test_standardised_coefficients_are_those_of_z_scores(data):
    x, z, y = (stats.zscore(data[name]) for name in "xzy")
    found = symreg.fit("y ~ x + z", data).statistics
    assert [*found.standardised.values()] == pytest.approx(np.linalg.lstsq(np.c_[x, z], y)[0])
    assert found.correlation.r == pytest.approx(np.corrcoef([x, z, y]))
    assert found.correlation.p[0, 1] == pytest.approx(stats.pearsonr(x, z).pvalue)


@pytest.mark.parametrize(
    ("model", "loss", "peer"),
    [
        ("count ~ x + z", "poisson", sm.Poisson),
        ("count = exp(b + m*x + c*z)", "sum(prediction - count*log(prediction))", sm.Poisson),
        ("passed = 1/(1 + exp(-(b + m*x + c*z)))", "n*bce", sm.Logit),
        ("passed = (1 + erf((b + m*x + c*z)/sqrt(2)))/2", "bce", None),
    ],
)
def test_a_likelihood_has_the_inverse_information(data, model, loss, peer):
    y = data[model.split()[0]].astype(float)
    probit = sm.families.Binomial(sm.families.links.Probit())
    peer = peer(y, design(data)) if peer else sm.GLM(y, design(data), probit)
    fit, peer = symreg.fit(model, data, loss=loss), peer.fit(tol=1e-13, disp=0)
    assert fit.uncertainty.kind == "information"
    assert fit.covariance == pytest.approx(peer.cov_params(), rel=1e-5)
    assert [*fit.p_values.values()] == pytest.approx(peer.pvalues, rel=1e-4)
    assert fit.statistics.log_likelihood == pytest.approx(peer.llf)
    if "erf" not in model:
        assert fit.statistics.lr_p_value == pytest.approx(peer.llr_pvalue, rel=1e-5)


def jackknife(x, slope, curvature):
    """The sum of squared Newton steps that leaving out each row would take."""
    others = (np.delete(x.T * curvature, k, 1) @ np.delete(x, k, 0) for k in range(len(x)))
    steps = np.array([*map(np.linalg.solve, others, x * slope[:, None])])
    return steps.T @ steps


@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_huber_has_the_sandwich_even_on_timestamps(data, shift):
    moved = data | {"x": data["x"] * 1000 + shift}
    fit = symreg.fit("y ~ x + z", moved, loss="huber(0.4)")
    x, r = design(moved, shift), moved["y"] - fit.predict(moved)
    expected = np.sqrt(np.diag(jackknife(x, np.clip(r, -0.4, 0.4), np.abs(r) < 0.4)))
    assert fit.uncertainty.kind == "sandwich"
    assert [*fit.stderr.values()][1:] == pytest.approx(expected[1:], rel=1e-6)


def test_a_loss_with_a_parameter_of_its_own_has_the_sandwich_of_its_full_hessian(data):
    def charges(theta):
        a, k, s = theta
        return s + (data["y"] - a * np.exp(k * data["x"])) ** 2 * np.exp(-s)

    loss, start = "sum(s + residual^2*exp(-s))", {"a": 3, "k": 0.3, "s": 0}
    fit = symreg.fit("y = a*exp(k*x)", data, loss=loss, params="a,k,s", start=start)
    bread = np.linalg.inv(approx_hess(fit.theta, lambda theta: charges(theta).sum()))

    def on_the_tangent(theta, row):  # leverage is that of the linearised model
        (a, k, _), x = fit.theta, data["x"][row]
        tangent = (theta[0] + a * x * (theta[1] - k)) * np.exp(k * x)
        return theta[2] + (data["y"][row] - tangent) ** 2 * np.exp(-theta[2])

    own = [approx_hess(fit.theta, on_the_tangent, args=(row,)) for row in range(fit.n)]
    leverage = np.array([np.trace(np.linalg.solve(sum(own), hessian)) for hessian in own])
    scores = approx_fprime(fit.theta, charges, centered=True) / (1 - leverage[:, None])
    assert fit.covariance == pytest.approx(bread @ scores.T @ scores @ bread, rel=1e-4)


def test_a_row_far_out_on_a_probit_adds_no_information(data):
    model = symreg.Model("passed = (1 + erf(b + m*x))/2", "bce")
    far = {"x": np.append(data["x"], 30), "passed": np.append(data["passed"], True)}
    first, second = (symreg.fit(model, d, start={"b": 0, "m": 0.01}) for d in (data, far))
    assert second.stderr == pytest.approx(first.stderr)


def test_a_square_of_a_square_is_not_least_squares(data):
    fit = symreg.fit("y ~ x + z", data, loss="sum(residual^4)")
    x, r = design(data), data["y"] - fit.predict()
    assert fit.covariance == pytest.approx(jackknife(x, r**3, 3 * r**2))


def test_shares_fitted_by_cross_entropy_have_the_sandwich_and_no_likelihood(data):
    shares = data["y"] / 10
    fit = symreg.fit("y ~ x + z", data | {"y": shares}, loss="bce")
    p = sm.GLM(shares, design(data), sm.families.Binomial()).fit().fittedvalues
    assert fit.covariance == pytest.approx(jackknife(design(data), p - shares, p * (1 - p)))
    assert fit.statistics.aic is None


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"loss": "sse + 3*m^2"}, "penalised"),
        ({"loss": "mae"}, "kinked"),
        ({"bounds": {"m": (None, 1), "b": (None, -100)}}, "bounded"),
        ({"data": {"x": [1, 2], "y": [1, 5]}}, "saturated"),
    ],
)
def test_there_are_no_standard_errors_where_none_are_valid(data, options, reason):
    fit = symreg.fit("y = m*x + b", **{"data": data} | options)
    assert (fit.stderr, fit.conf_int(), fit.uncertainty.kind) == (None, None, reason)
    assert (fit.statistics.aic, fit.predict(x=1).confidence) == (None, None)


def test_statistics_are_of_the_rows_as_they_were_when_fitted(data):
    y = data["y"].copy()
    early, late = (symreg.fit("y = a*exp(k*x)", data | {"y": y}) for _ in range(2))
    expected = early.stderr
    y[:] = 0
    assert late.stderr == expected


def normal(rng, mean, x):
    return rng.normal(mean, 0.3)


@pytest.mark.parametrize(
    ("model", "loss", "n", "mean", "draw"),
    [
        ("y = m*x + b", "sse", 5, lambda x: x + 1, normal),
        ("y = m*x + b", "sum(residual^2/x^2)", 6, lambda x: x + 1, lambda r, y, x: r.normal(y, x)),
        ("y = exp(m*x + b)", "sse", 8, lambda x: np.exp(x + 1), normal),
        ("y = exp(m*x + b)", "poisson", 50, lambda x: np.exp(x + 1), lambda r, y, x: r.poisson(y)),
        (
            "y = exp(m*x + b)",
            "sum(y/prediction + log(prediction))",
            50,
            lambda x: np.exp(x + 1),
            lambda r, y, x: r.exponential(y),
        ),
        ("y = m*x + b", "huber(1)", 200, lambda x: x + 1, lambda r, y, x: y + r.laplace(0, x)),
    ],
)
def test_95_percent_intervals_cover_95_percent(model, loss, n, mean, draw):
    rng, x, at = np.random.default_rng(1), np.linspace(0.2, 2, n), np.array([1.5])
    model, covered = symreg.Model(model, loss), []
    for _ in range(400):
        fit = symreg.fit(model, {"x": x, "y": draw(rng, mean(x), x)}, start={"m": 1, "b": 1})
        intervals = [fit.conf_int()["m"], *filter(None, fit.band((at,))[1:])]
        truths = zip(intervals, (1, mean(at), draw(rng, mean(at), at)), strict=False)
        covered.append([bool(low < truth < high) for (low, high), truth in truths])
    # Three standard deviations of a share of 400 trials.
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.033)


@pytest.mark.parametrize(
    "loss",
    [
        "-sum(dead*log(prediction) + alive*log(1 - prediction))",
        "-mean(dead*log(prediction) + (total - dead)*log(1 - prediction))/2",
        "-sum(total*(response*log(prediction) + (1 - response)*log(1 - prediction)))/sum(total)",
    ],
)
def test_counts_out_of_a_total_have_the_binomial_information(loss):
    dose, total = 2.0 ** np.arange(6), np.array([20, 21, 19, 20, 23, 20])
    dead = np.array([1, 4, 9, 13, 18, 20])
    table = {"dose": dose, "dead": dead, "alive": total - dead, "total": total}
    fit = symreg.fit("dead/total = sigmoid(b + m*log(dose))", table, loss=loss)
    counts, terms = np.column_stack([dead, total - dead]), sm.add_constant(np.log(dose))
    peer = sm.GLM(counts, terms, sm.families.Binomial()).fit(tol=1e-14)
    assert fit.uncertainty.kind == "binomial"
    assert fit.covariance == pytest.approx(peer.cov_params())
    assert fit.statistics.aic == pytest.approx(peer.aic)
    assert fit.statistics.lr_statistic == pytest.approx(peer.null_deviance - peer.deviance)


def test_weights_that_balance_the_classes_are_not_trials(data):
    loss = "-sum(5*passed*log(prediction) + (1 - passed)*log(1 - prediction))"
    assert symreg.fit("passed = sigmoid(b + m*x)", data, loss=loss).uncertainty.kind == "sandwich"


def test_two_counts_determine_a_rate_ratio_and_its_standard_error():
    fit = symreg.fit("k = exp(b + m*x)", {"x": [0, 1], "k": [12, 30]}, loss="poisson")
    assert fit.stderr["m"] == pytest.approx(np.sqrt(1 / 12 + 1 / 30))
