from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize
from sklearn import linear_model

import symreg
from symreg.api.fit import NotConverged
from symreg.core.errors import MathError, OptionError

RNG = np.random.default_rng(0)
X, NOISE = np.linspace(0, 10, 60), RNG.normal(size=60)
LINE, DECAY, LOGISTIC = "y = m*x + b", "y = a*exp(-k*x) + c", "y = sigmoid(w*x + b)"
CLASSES = 1.0 * (RNG.random(60) < 1 / (1 + np.exp(5 - X)))
COUNTS = RNG.poisson(np.exp(0.3 * X))
CURVE = 3 * np.exp(-X / 2) + 1 + 0.05 * NOISE
OUTLIERS = CURVE + 20.0 * np.isin(range(60), [5, 20, 40])
WIDE = RNG.normal(size=(80, 6))
WIDE_Y = WIDE @ [3, -2, 0, 0, 0, 0] + RNG.normal(size=80)
WIDE_DATA = {f"x{k}": column for k, column in enumerate(WIDE.T)} | {"y": WIDE_Y}
WIDE_MODEL = "y = " + " + ".join(f"b{k}*x{k}" for k in range(6)) + " + c"
L1 = "(" + " + ".join(f"abs(b{k})" for k in range(6)) + ")"


def table(y, x=X):
    return {"x": x, "y": y}


def decay_residuals(theta, y):
    return theta[0] * np.exp(-theta[1] * X) + theta[2] - y


@pytest.mark.parametrize(
    ("model", "loss", "y", "family"),
    [
        (LOGISTIC, "bce", CLASSES, sm.families.Binomial()),
        ("y = (1 + erf((w*x + b)/sqrt(2)))/2", "bce", CLASSES, "probit"),
        ("y = exp(w*x + b)", "poisson", COUNTS, sm.families.Poisson()),
        ("y = exp(w*x + b)", "poisson", COUNTS * 1e6, sm.families.Poisson()),
    ],
)
def test_likelihoods_agree_with_statsmodels(model, loss, y, family):
    family = sm.families.Binomial(sm.families.links.Probit()) if family == "probit" else family
    peer = sm.GLM(y, sm.add_constant(X, prepend=False), family).fit(method="newton", tol=1e-13)
    fit = symreg.fit(model, table(y), loss=loss)
    assert (fit.method, fit.converged) == ("newton", True)
    assert fit.theta == pytest.approx(peer.params, rel=1e-9)


def test_a_logistic_fit_on_timestamps_has_the_slope_of_the_centred_one():
    peer = sm.Logit(CLASSES, sm.add_constant(X)).fit(disp=0)
    fit = symreg.fit(LOGISTIC, table(CLASSES, X + 1.7e9), loss="bce")
    assert fit.params["w"] == pytest.approx(peer.params[1], rel=1e-5)


@pytest.mark.parametrize(
    ("loss", "name"), [("huber(0.1)", "huber"), ("sum(log(1 + (residual/0.1)^2))", "cauchy")]
)
def test_robust_losses_on_a_nonlinear_model_agree_with_scipy(loss, name):
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
    peer = optimize.least_squares(
        decay_residuals, [3, 0.5, 1], args=[OUTLIERS], loss=name, f_scale=0.1, **tight
    )
    assert symreg.fit(DECAY, table(OUTLIERS), loss=loss).theta == pytest.approx(peer.x, rel=1e-6)


def test_mae_on_a_nonlinear_model_passes_through_three_rows_and_cannot_be_bettered():
    fit = symreg.fit(DECAY, table(OUTLIERS), loss="mae")
    assert fit.converged
    assert (abs(decay_residuals(fit.theta, OUTLIERS)) < 1e-12).sum() == 3
    nearby = fit.theta + 1e-5 * np.random.default_rng(1).normal(size=(500, 3))
    assert min(abs(decay_residuals(theta, OUTLIERS)).mean() for theta in nearby) > fit.loss


def test_a_redescending_loss_on_a_line_is_not_trapped_by_a_cluster_of_outliers():
    y = np.where(X > 7, -40, 2 * X + 1) + 0.1 * NOISE
    fit = symreg.fit(LINE, table(y), loss="sum(1 - exp(-residual^2))")
    assert list(fit.theta) == pytest.approx([2, 1], abs=0.1)


def test_mae_on_a_line_is_exact():
    fit = symreg.fit(LINE, table([1, 3, 5, 7, 40], range(5)), loss="mae")
    assert (fit.method, fit.converged) == ("lp", True)
    assert [*fit.theta, fit.loss] == pytest.approx([2, 1, 31 / 5], rel=1e-15)


@settings(max_examples=60)
@given(
    st.lists(st.integers(-1, 1) | st.integers(-20, 20), min_size=3, max_size=9),
    st.sampled_from(["newton", "lp"]),
)
@example([0, 0, 2], "newton")
@example([6, 5, 5, 5], "newton")
@example([1, 2, 0], "newton")
@example([0, 0, -3, 0, 0, 1], "newton")
def test_mae_is_that_of_the_best_line_through_two_points(y, method):
    x, y = np.arange(len(y)), np.array(y)
    through = (y[i] + (y[j] - y[i]) / (j - i) * (x - i) for i, j in combinations(x, 2))
    fit = symreg.fit(LINE, table(y, x), loss="mae", method=method)
    assert fit.converged
    assert fit.loss == pytest.approx(min(abs(y - line).mean() for line in through), abs=1e-9)


def test_mae_on_many_rows_is_that_of_the_whole_linear_program():
    rng = np.random.default_rng(2)
    x = rng.exponential(size=12_000)
    y = 2 * x + rng.standard_cauchy(len(x))
    dual = optimize.linprog(-y, A_eq=[x, np.ones(len(x))], b_eq=[0, 0], bounds=(-1, 1))
    fit = symreg.fit(LINE, table(y, x), loss="mae")
    assert fit.loss == pytest.approx(-dual.fun / len(x), rel=1e-12)


@pytest.mark.parametrize("method", ["lp", "newton"])
def test_a_penalised_quantile_agrees_with_scikit_learn(method):
    peer = linear_model.QuantileRegressor(quantile=0.8, alpha=0.05).fit(WIDE, WIDE_Y)
    loss = f"mean(max(0.8*residual, -0.2*residual)) + 0.05*{L1}"
    fit = symreg.fit(WIDE_MODEL, WIDE_DATA, loss=loss, method=method)
    assert fit.theta == pytest.approx([*peer.coef_, peer.intercept_], abs=1e-9)


def test_the_lasso_agrees_with_scikit_learn_and_its_zeros_are_exact():
    peer = linear_model.Lasso(0.3, tol=1e-14).fit(WIDE, WIDE_Y)
    fit = symreg.fit(WIDE_MODEL, WIDE_DATA, loss=f"mse/2 + 0.3*{L1}")
    assert 0 in peer.coef_
    assert fit.converged
    assert fit.theta == pytest.approx([*peer.coef_, peer.intercept_], rel=1e-10, abs=0)


def test_the_lasso_copes_with_least_squares_coefficients_that_are_zero_already():
    y = WIDE @ [3, -2, 0, 0, 0, 0]
    peer = linear_model.Lasso(0.3, tol=1e-14).fit(WIDE, y)
    fit = symreg.fit(WIDE_MODEL, WIDE_DATA | {"y": y}, loss=f"mse/2 + 0.3*{L1}")
    assert fit.theta == pytest.approx([*peer.coef_, peer.intercept_], rel=1e-10, abs=0)


def test_a_group_penalty_shrinks_the_length_of_its_parameters():
    # The proximal map of t·‖v‖ is v·max(0, 1 - t/‖v‖).
    for weight, expected in ((2, [1.8, 2.4]), (6, [0, 0])):
        fit = symreg.fit(f"((a - 3)^2 + (b - 4)^2)/2 + {weight}*sqrt(a^2 + b^2)")
        assert fit.converged
        assert list(fit.theta) == pytest.approx(expected, rel=1e-10, abs=0)


def test_bounds_give_separated_classes_a_minimum():
    data = table([0, 0, 1, 1], [1, 2, 4, 5])
    fit = symreg.fit(LOGISTIC, data, loss="bce", bounds={"w": (-20, 20)})
    assert fit.converged
    assert fit.theta == pytest.approx([20, -60], rel=1e-6)


def test_a_bound_stops_a_parameter_that_would_run_off_along_a_plateau():
    fit = symreg.fit("y = a*(1 - exp(-k*x))", table(2.0 * (X > 0)), bounds={"k": (0, 1000)})
    assert fit.converged
    assert fit.params == pytest.approx({"a": 2, "k": 1000})


@settings(max_examples=25)
@given(st.integers(0, 1000))
def test_separation_is_named_exactly_when_a_linear_program_finds_it(seed):
    rng = np.random.default_rng(seed)
    design = np.c_[rng.normal(size=(14, 2)).round(1), np.ones(14)]
    y = 1.0 * (design @ [3, -2, 0] + rng.logistic(size=14) > 0)
    margins = design * (2 * y - 1)[:, None]
    widest = optimize.linprog(-margins.sum(0), A_ub=-margins, b_ub=np.zeros(14), bounds=(-1, 1))
    data = {"u": 1e3 * design[:, 0], "v": 1e-3 * design[:, 1], "y": y}
    if widest.fun < -1e-9:
        with pytest.raises(MathError, match="classes are separated"):
            symreg.fit("y ~ u + v", data, loss="bce")
    else:
        assert symreg.fit("y ~ u + v", data, loss="bce").converged


def test_an_increasing_function_of_a_loss_has_its_minimum_even_on_exact_data():
    fit = symreg.fit(DECAY, table(3 * np.exp(-X / 2) + 1), loss="sqrt(mse)")
    assert fit.converged
    assert [*fit.theta, fit.loss] == pytest.approx([3, 0.5, 1, 0], abs=1e-13)


def test_a_parameter_of_the_loss_alone_is_fitted_too():
    y = 1e4 * (2 * X + NOISE)
    fit = symreg.fit(LINE, table(y), loss="n*log(s) + sse/(2*s^2)", params="m,b,s")
    line = np.polyfit(X, y, 1)
    assert fit.theta == pytest.approx([*line, np.std(y - np.polyval(line, X))], rel=1e-10)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([None, "gd"]))
def test_bounded_least_squares_agrees_with_scipy(seed, method):
    rng = np.random.default_rng(seed)
    design = np.c_[WIDE + 2 * rng.normal(size=(80, 1)), np.ones(80)]
    lower = rng.normal(size=7)
    upper = lower + rng.choice([0.5, 3, np.inf], size=7)
    peer = optimize.lsq_linear(design, WIDE_Y, (lower, upper), method="bvls", tol=1e-14)
    data = {f"x{k}": design[:, k] for k in range(6)} | {"y": WIDE_Y}
    names = [f"b{k}" for k in range(6)] + ["c"]
    bounds = dict(zip(names, zip(lower, upper, strict=True), strict=True))
    fit = symreg.fit(WIDE_MODEL, data, bounds=bounds, method=method)
    assert fit.converged
    assert fit.theta == pytest.approx(peer.x, abs=1e-7)
    assert fit.outcome.at_bounds == tuple(np.flatnonzero(peer.active_mask))


def test_a_bound_on_a_rate_leaves_the_rest_at_their_linear_fit():
    a, c = np.polyfit(np.exp(-0.3 * X), CURVE, 1)
    fit = symreg.fit(DECAY, table(CURVE), bounds={"k": (0, 0.3)})
    assert fit.theta == pytest.approx([a, 0.3, c], rel=1e-11)


def test_mae_within_bounds_leaves_the_intercept_at_a_median():
    y = (2 * X + NOISE)[1:]
    fit = symreg.fit(LINE, table(y, X[1:]), loss="mae", bounds={"m": (0, 1.5)})
    assert list(fit.theta) == pytest.approx([1.5, np.median(y - 1.5 * X[1:])], rel=1e-13)


@pytest.mark.parametrize(
    ("objective", "options", "expected"),
    [
        ("(x - 3)^2 + 4", {}, [3]),
        ("(1 - x)^2 + 100*(y - x^2)^2", {}, [1, 1]),
        ("(x - 3)^4 + 1", {}, [3]),
        ("x*log(x)", {}, [1 / np.e]),
        ("abs(x - 3) + max(y, -2*y + 3)", {}, [3, 1]),
        ("x^4 - 3*x^2 + x", {}, [min(np.roots([4, 0, -6, 1]))]),
        ("x + 1/x", {"start": {"x": 3}}, [1]),
        ("sqrt(x)", {"bounds": {"x": (0, 4)}}, [0]),
    ],
)
def test_a_bare_objective_is_minimised(objective, options, expected):
    fit = symreg.fit(objective, **options)
    assert fit.converged
    assert list(fit.theta) == pytest.approx(expected, rel=1e-10)


def test_a_start_on_a_saddle_is_left():
    fit = symreg.fit("x^2 - 2*y^2 + y^4", start={"x": 0, "y": 0})
    assert fit.loss == pytest.approx(-1)


@pytest.mark.parametrize(
    ("model", "data", "loss", "words"),
    [
        (LOGISTIC, table(1.0 * (X > 5)), "bce", "separated"),
        (LOGISTIC, table([0, 0, 0, 1, 1, 1], [1, 2, 3, 3, 4, 5]), "bce", "separated"),
        ("y = (1 + erf((x - m)/s))/2", table(1.0 * (X > 5)), "bce", "separated"),
        ("y = m*x", table(CLASSES, X - 5), "bce", "leave the range 0 to 1"),
        (LOGISTIC, table([0, 1, 2], [1, 2, 3]), "bce", 'row 3 .*"y" is 2.*between 0 and 1'),
        ("y = exp(w*x)", table([0, -1, 2], [1, 2, 3]), "poisson", "row 2 .*not be negative"),
        ("y = exp(w*x + b)", table(0 * X), "poisson", "at infinity"),
        ("y = a*x/(k + x)", table(2 * X), "sse", "at infinity"),
        ("y = a*(1 - exp(-k*x))", table(2.0 * (X > 0)), "sse", r'"k" goes to \+infinity'),
        ("y = a*exp(k*x + c)", table(CURVE), "sse", '"a" and "c" are not determined'),
        ("y = a*x/(b + c*x)", table(CURVE), "sse", '"a", "b" and "c" are not determined'),
        (DECAY, table(1 + 0 * X), "sse", '"k" is not determined'),
        (LINE, table(CURVE, 1 + 0 * X), "mae", '"m" and "b" are not determined'),
        (LOGISTIC, table(CLASSES, 1 + 0 * X), "bce", "not determined"),
        (DECAY, table([1, 2], [1, 2]), "sse", "too few rows: 2 rows"),
        ("y = a*log(k*x)", table(CURVE), "sse", 'row 1 .*"x" is 0, the model is undefined'),
        (DECAY, table(CURVE) | {"w": X - 1}, "sum(w*residual^2)", "row 1 .*weight is negative"),
        ("x^3", None, None, '"x" goes to -infinity'),
        ("1/x^2 + y^2", None, None, '"x" goes to .infinity'),
        ("y = a*(1 - exp(-k*x))", table(2 * X), "sse", '"a" goes to .infinity'),
        ("y = a*exp(-k*x) + b*exp(-j*x)", table((1 + X) * np.exp(-X)), "sse", "at infinity"),
        ("exp(x)", None, None, '"x" goes to -infinity'),
        ("(x + y - 1)^2", None, None, "not determined"),
    ],
)
def test_a_problem_with_no_minimum_to_report_is_named(model, data, loss, words):
    with pytest.raises(MathError, match=words):
        symreg.fit(model, data, loss=loss)


def test_a_run_that_is_cut_short_has_not_converged():
    with pytest.warns(NotConverged, match="after 2 steps"):
        fit = symreg.fit(DECAY, table(CURVE), start={"a": 1, "k": 2, "c": 3}, max_steps=2)
    assert not fit.converged


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "lm", "loss": "mae"}, "sum of squares"),
        ({"method": "lp"}, "such as mae"),
        ({"method": "newton", "rate": 0.1}, "takes no --rate"),
        ({"method": "gd", "rate": -1}, "--rate"),
        ({"start": {"k": -1}, "bounds": {"k": (0, 1)}}, "bounds"),
    ],
)
def test_options_that_do_not_suit_are_refused(options, words):
    with pytest.raises(OptionError, match=words):
        symreg.fit(DECAY, table(CURVE), **options)


@pytest.mark.parametrize(
    ("model", "response", "options"),
    [
        (DECAY, CURVE, {}),
        (DECAY, OUTLIERS, {"loss": "mae"}),
        (LOGISTIC, CLASSES, {"loss": "bce"}),
        (LOGISTIC, CLASSES, {"loss": "bce", "method": "gd"}),
    ],
)
def test_a_stream_and_dask_agree_with_memory(model, response, options, tmp_path, monkeypatch):
    dask = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(table(response))
    held = symreg.fit(model, frame, **options)
    for k in range(2):
        frame[30 * k : 30 * k + 30].to_parquet(tmp_path / f"{k}.parquet")
    monkeypatch.setattr("symreg.data.table.MAX_HELD", 0)
    for source in (str(tmp_path / "*.parquet"), dask.from_pandas(frame, npartitions=2)):
        fit = symreg.fit(model, source, **options)
        assert not fit.rows.in_memory
        assert fit.converged
        assert fit.theta == pytest.approx(held.theta, rel=1e-11)
