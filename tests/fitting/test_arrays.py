"""Fits of models with vectors and matrices, against statsmodels, scikit-learn and algebra."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import datasets, linear_model

import symreg
from symreg.core.errors import DataError, MathError, ModelError, OptionError
from symreg.fitting.arrays import result

LINEAR, LOGISTIC = "y = b + w @ x", "y = sigmoid(b + w @ x)"
SOFTMAX, NETWORK = "y = softmax(W @ x + b)", "h = tanh(W @ x + b); y = v @ h + c"


def table(n=200, p=3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) * rng.uniform(0.5, 3, p) + rng.normal(size=p)
    z = (x - x.mean(0)) @ rng.normal(size=(p, 3)) / (2 * np.sqrt(p))
    return {
        "x": x,
        "y": 2 + z[:, 0] + rng.normal(size=n),
        "yes": 1.0 * (z[:, 0] + rng.logistic(size=n) > 0),
        "count": rng.poisson(40 * np.exp(z[:, 0] / 2)),
        "kind": (z + rng.gumbel(size=z.shape)).argmax(1),
        "u": rng.uniform(0.5, 2, n),
    }


def fitted(model, data, response="y", **options):
    return symreg.fit(model, {"x": data["x"], "u": data["u"], "y": data[response]}, **options)


def flat(found):
    return np.hstack([*found.values()])


@pytest.mark.parametrize("p", [3, 30])
def test_least_squares_has_the_numbers_of_statsmodels(p):
    data = table(p=p)
    fit = fitted(LINEAR, data, loss="sum(u*residual^2)")
    peer = sm.WLS(data["y"], design := sm.add_constant(data["x"]), data["u"]).fit()
    assert fit.params["w"].shape == (p,)
    assert isinstance(fit.params["b"], float)
    assert_allclose(flat(fit.params), peer.params, rtol=1e-10)
    assert_allclose(flat(fit.stderr), peer.bse, rtol=1e-9)
    assert_allclose(flat(fit.p_values), peer.pvalues, rtol=1e-7)
    assert_allclose(fit.conf_int()["w"], peer.conf_int()[1:].T, rtol=1e-8)
    found = fit.statistics
    assert_allclose([found.r_squared, found.f_statistic], [peer.rsquared, peer.fvalue])
    new = fit.predict(x=data["x"][:5], u=data["u"][:5])
    band = peer.get_prediction(design[:5], weights=data["u"][:5])
    assert_allclose(np.transpose(new.prediction), band.conf_int(obs=True), rtol=1e-8)


@pytest.mark.parametrize(
    ("link", "loss", "response"),
    [("", "sse", "y"), ("", "huber(1)", "y"), ("sigmoid", "bce", "yes"), ("exp", "poisson", "u")],
)
def test_arrays_and_scalars_report_the_same(link, loss, response):
    data = table(p=2)
    columns = {"p": data["x"][:, 0], "q": data["x"][:, 1], "y": data[response]}
    arrays = symreg.fit(f"y = {link}(b + w @ x)", columns, loss=loss, columns={"x": "p,q"}, folds=3)
    scalars = symreg.fit(f"y = {link}(b + c*p + d*q)", columns, loss=loss, folds=3)
    assert arrays.entry_names == ("b", "w[p]", "w[q]")
    ours, theirs = arrays.to_json(), scalars.to_json()
    for key in ("params", "stderr", "p_values"):
        assert_allclose(flat(ours[key]), flat(theirs[key]), rtol=1e-7)
    for key in ("loss", "r_squared", "aic", "deviance", "lr_p_value", "covariance_kind"):
        assert ours[key] == pytest.approx(theirs[key])
    held_out = theirs["validation"]["folds_held_out"]
    assert ours["validation"]["folds_held_out"] == pytest.approx(held_out)
    assert_allclose(arrays.predict(p=1, q=2).confidence, scalars.predict(p=1, q=2).confidence)


def test_penalised_fits_are_those_of_scikit_learn():
    data = table(p=30)
    x, n = data["x"], len(data["x"])
    peers = {
        (LINEAR, "sse + 7*norm(w)^2", "y"): linear_model.Ridge(7),
        (LINEAR, "mse/2 + 0.1*norm1(w)", "y"): linear_model.Lasso(0.1, tol=1e-14),
        (LOGISTIC, "bce + 0.01*norm(w)^2", "yes"): linear_model.LogisticRegression(
            C=1 / (0.02 * n), tol=1e-13, solver="newton-cholesky"
        ),
    }
    for (model, loss, response), peer in peers.items():
        fit = fitted(model, data, response, loss=loss)
        peer.fit(x, data[response])
        assert_allclose(flat(fit.params), np.r_[peer.intercept_, peer.coef_.ravel()], rtol=1e-7)
        assert fit.uncertainty.kind == "penalised"


def test_softmax_fixes_its_first_class_and_has_the_statistics_of_statsmodels():
    data = table()
    data["label"] = np.array(["ant", "bee", "cat"])[data["kind"]]
    fit = fitted(SOFTMAX, data, "label", loss="cross_entropy")
    peer = sm.MNLogit(data["kind"], sm.add_constant(data["x"])).fit(disp=False, tol=1e-12)
    for ours, theirs in ((fit.params, peer.params), (fit.stderr, peer.bse)):
        assert_allclose(np.c_[ours["b"], ours["W"]], np.r_[[[0] * 4], theirs.T], rtol=1e-8)
    found = fit.statistics
    assert_allclose([found.log_likelihood, found.aic, found.bic], [peer.llf, peer.aic, peer.bic])
    assert_allclose(
        [found.lr_p_value, found.mcfadden_r_squared], [peer.llr_pvalue, peer.prsquared], rtol=1e-5
    )
    assert found.accuracy == peer.pred_table().trace() / fit.n
    assert "The first class, ant, is the baseline" in str(fit)
    assert "첫째 범주(ant)" in str(fitted(SOFTMAX, data, "label", loss="cross_entropy", lang="ko"))
    predicted = fit.predict(data["x"][:9])
    assert_allclose(predicted.values, peer.predict()[:9])
    assert list(predicted.classes) == [fit.classes[k] for k in peer.predict()[:9].argmax(1)]
    capped = fitted(SOFTMAX, data, "label", loss="cross_entropy", max_steps=50)  # another solver
    assert_allclose(capped.stderr["W"], fit.stderr["W"], rtol=1e-8)


def test_penalised_softmax_keeps_every_row_of_its_weights():
    data = table()
    fit = fitted(SOFTMAX, data, "kind", loss="cross_entropy + 0.05*norm(W)^2")
    peer = linear_model.LogisticRegression(C=1 / (0.1 * fit.n), tol=1e-12, solver="newton-cholesky")
    peer.fit(data["x"], data["kind"])
    assert_allclose(fit.params["W"], peer.coef_, atol=1e-9)
    assert_allclose(fit.params["b"], peer.intercept_ - peer.intercept_[0], atol=1e-9)


def test_several_responses_have_the_errors_of_their_own_regressions():
    data = table()
    data["both"] = np.c_[data["y"], data["count"]]
    fit = fitted("y = W @ x + b", data, "both")
    for k in range(2):
        peer = sm.OLS(data["both"][:, k], sm.add_constant(data["x"])).fit()
        assert_allclose(np.r_[fit.params["b"][k], fit.params["W"][k]], peer.params)
        assert_allclose(np.r_[fit.stderr["b"][k], fit.stderr["W"][k]], peer.bse)


def test_bare_objectives_take_constant_arrays_as_data():
    data = table(n=30, p=5)
    a, b = data["x"], data["y"]
    fit = symreg.fit("norm(A @ x - b)^2", {"A": a, "b": b})
    assert_allclose(fit.params["x"], np.linalg.lstsq(a, b)[0])
    spread = np.cov(a.T) * np.outer(*[10.0 ** np.arange(-2, 3)] * 2)
    normal = symreg.fit("logdet(S) + trace(inv(S) @ C)", {"C": spread})
    assert_allclose(normal.params["S"], spread)
    factors = symreg.fit("norm(A - U @ V^T)^2", {"A": a}, shape={"U": "30,2"})
    assert factors.loss == pytest.approx(np.sum(np.linalg.svd(a)[1][2:] ** 2), rel=1e-9)
    assert "stationary point" in str(factors)


def test_bounds_hold_whole_arrays_and_single_entries():
    from scipy.optimize import nnls

    data = table(p=20)
    for method in ("newton", "lbfgs"):
        fit = fitted("y = w @ x", data, bounds={"w": "0:"}, method=method)
        assert_allclose(fit.params["w"], nnls(data["x"], data["y"])[0], atol=1e-6)
    assert fitted("y = w @ x", data, bounds={"w[3]": (5, 6)}).params["w"][3] == 5


def test_a_network_fits_raw_units_from_a_seeded_start_and_claims_a_stationary_point():
    x = np.linspace(0, 6, 80)
    data = {"x": np.c_[x + 1000, np.cos(7 * x) / 1000], "y": 5000 + 50 * np.sin(x)}
    fit, again, other = (symreg.fit(NETWORK, data, shape={"W": "5,2"}, seed=s) for s in (1, 1, 2))
    assert fit.converged
    assert (fit.theta == again.theta).all()
    assert (fit.theta != other.theta).all()
    assert (fit.stderr, fit.uncertainty.kind) == (None, "stationary")
    found = fit.params
    by_hand = np.tanh(data["x"] @ found["W"].T + found["b"]) @ found["v"] + found["c"]
    assert_allclose(fit.predict().values, by_hand)
    assert_allclose(by_hand, data["y"], atol=1)


def test_a_relu_network_learns_digits_that_it_has_not_seen():
    digits = datasets.load_digits()
    model = "h = relu(W @ x + b); y = softmax(V @ h + c)"
    data = {"x": digits.data, "y": digits.target}
    fit = symreg.fit(model, data, loss="cross_entropy", shape={"W": "24,64"}, split="80,20")
    assert fit.scores["test"].accuracy > 0.93
    assert "24 × 64" in str(fit)
    counts = symreg.plot(model, data, loss="cross_entropy", shape={"W": "24,64"}).axes[0].images
    assert counts[0].get_array().trace() == len(digits.target)


@pytest.mark.filterwarnings("ignore:not converged")
def test_descent_at_a_given_rate_takes_the_textbook_steps():
    data = table(p=20)
    x, w = data["x"], np.zeros(20)
    for _ in range(5):
        w = w - 0.01 * 2 * x.T @ (x @ w - data["y"]) / len(x)
    fit = fitted("y = w @ x", data, loss="mse", rate=0.01, max_steps=5)
    assert_allclose(fit.params["w"], w)


def test_past_the_limit_there_are_no_standard_errors(monkeypatch):
    for module in (result, result.inference):
        monkeypatch.setattr(module, "MAX_ENTRIES_WITH_ERRORS", 10)
    fit = fitted(LINEAR, table(p=20))
    assert (fit.stderr, fit.uncertainty.kind) == (None, "many")


@pytest.mark.parametrize(
    ("model", "options", "error", "words"),
    [
        (NETWORK, {}, ModelError, "--shape W="),
        (NETWORK, {"shape": {"W": "2,3"}, "method": "qr"}, OptionError, "does not suit"),
        (LINEAR, {"start": {"w": [1, 2]}}, OptionError, r"shape \(2,\)"),
        (LINEAR, {"bounds": {"w[7]": "0:1"}}, OptionError, "no entry"),
        (LOGISTIC, {"loss": "bce"}, MathError, "between 0 and 1"),
        (LINEAR, {"predict": {"x": [1, 2]}}, DataError, "3"),
    ],
)
def test_what_cannot_work_is_refused(model, options, error, words):
    with pytest.raises(error, match=words):
        fitted(model, table(), **options)


def test_separated_classes_and_dependent_columns_are_named():
    data = table(p=20)
    data["side"] = data["x"][:, :3].argmax(1)
    with pytest.raises(MathError, match="separated"):
        fitted(SOFTMAX, data, "side", loss="cross_entropy")
    data["x"][:, 7] = data["x"][:, 2]
    with pytest.raises(MathError, match=r"w\[2\].*w\[7\]"):
        fitted(LOGISTIC, data, "yes", loss="bce")


def test_the_command_gathers_columns_and_gives_json(tmp_path, run):
    data, path = table(), tmp_path / "insects.csv"
    frame = pd.DataFrame(data["x"], columns=["m1", "m2", "m3"])
    frame.assign(y=np.array(["ant", "bee", "cat"])[data["kind"]]).to_csv(path, index=False)
    options = ["--loss", "cross_entropy", "--columns", "x=m*", "--predict", "m1=0,m2=0,m3=0"]
    found = json.loads(run("fit", SOFTMAX, str(path), *options, "--json").out)
    peer = sm.MNLogit(data["kind"], sm.add_constant(data["x"])).fit(disp=False)
    assert found["labels"]["W"] == [["ant", "bee", "cat"], ["m1", "m2", "m3"]]
    assert_allclose(found["params"]["W"][1:], peer.params[1:].T, rtol=1e-6)
    assert_allclose(found["predictions"][0]["mean"], peer.predict([1, 0, 0, 0])[0], rtol=1e-6)


def test_the_sd_of_a_network_is_positive_and_that_of_its_residuals():
    x = np.linspace(0, 6, 200)
    y = 900 * np.sin(x) + 30 * np.random.default_rng(0).normal(size=200)
    model = "h = tanh(W @ x + b); y ~ Normal(v @ h + c, s)"
    for seed in range(3):
        fit = symreg.fit(model, {"x": np.c_[x, x**2], "y": y}, shape={"W": "3,2"}, seed=seed)
        assert fit.params["s"] == pytest.approx(np.std(y - fit.predict().values), rel=1e-3)
        assert fit.params["s"] < 33
