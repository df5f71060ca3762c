"""Generalised linear models, which are fitted from their design matrix."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import symreg
from symreg.api.fit import NotConverged
from symreg.core.errors import MathError
from symreg.data import table
from symreg.fitting.arrays import slab, tile
from symreg.fitting.arrays.factors import inverse_factor
from symreg.fitting.matrices import dependent
from symreg.kernels import cores


def sample(seed, n, p):
    """Correlated features in assorted units, of which the last is a rare indicator."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    z = x @ rng.normal(size=p) / p
    x = (x + rng.normal(size=p) * 3) * 10 ** rng.uniform(-3, 3, p)
    x[:, -1] = np.isin(np.arange(n), rng.choice(n, 30))
    return rng, x, z


@pytest.mark.parametrize(("n", "p"), [(300, 4), (3000, 40), (70_000, 3), (20_000, 12)])
@pytest.mark.parametrize("loss", ["bce", "poisson"])
def test_arrays_and_formulas_have_the_estimates_and_errors_of_statsmodels(loss, n, p):
    rng, x, z = sample(n, n, p)
    if loss == "bce":
        link, family, y = "sigmoid", sm.families.Binomial(), 1.0 * (z + rng.logistic(size=n) > 0)
    else:
        link, family, y = "exp", sm.families.Poisson(), rng.poisson(300 * np.exp(z))
    peer = sm.GLM(y, sm.add_constant(x), family).fit(tol=1e-12, maxiter=12)
    arrays = symreg.fit(f"y = {link}(b + w @ x)", {"x": x, "y": y}, loss=loss)
    formula = symreg.fit("y ~ .", {f"x{j}": x[:, j] for j in range(p)} | {"y": y}, loss=loss)
    for fit in (arrays, formula):
        assert fit.outcome.factor is not None
        assert_allclose((fit.theta - peer.params) / peer.bse, 0, atol=1e-6)
        assert_allclose(np.hstack([*fit.stderr.values()]), peer.bse, rtol=1e-5)


def test_an_exposure_is_kept_and_a_stream_gives_the_same_fit(tmp_path, monkeypatch):
    rng, x, z = sample(0, 10_000, 3)
    held = rng.uniform(1, 9, len(x))
    y, path = rng.poisson(held * np.exp(z)), tmp_path / "claims.parquet"
    pd.DataFrame(x, columns=["x1", "x2", "x3"]).assign(held=held, y=y).to_parquet(path)
    peer = sm.Poisson(y, sm.add_constant(x), exposure=held).fit(disp=False)
    monkeypatch.setattr(table, "MAX_HELD", 100)
    fit = symreg.fit("y = held*exp(b + w @ x)", path, loss="poisson")
    assert not fit.rows.in_memory
    assert_allclose(fit.theta, peer.params, rtol=1e-7)
    assert_allclose(np.hstack([*fit.stderr.values()]), peer.bse, rtol=1e-5)
    assert fit.statistics.log_likelihood == pytest.approx(peer.llf)


@pytest.mark.parametrize("n", [300, 20_000])
def test_an_indicator_whose_rows_all_fail_has_no_estimate(n):
    rng, x, z = sample(1, n, 3)
    y = (z + rng.logistic(size=n) > 0) * (1 - x[:, -1])
    with pytest.raises(MathError, match="separated"):
        symreg.fit("y = sigmoid(b + w @ x)", {"x": x, "y": y}, loss="bce")


@pytest.mark.parametrize(
    "options", [{"loss": "bce"}, {"family": "binomial", "link": "probit"}], ids=["logit", "probit"]
)
def test_an_indicator_whose_rows_all_succeed_has_no_estimate(options):
    rng, x, z = sample(1, 300, 3)
    y = np.maximum(z + rng.logistic(size=len(z)) > 0, x[:, -1])
    refused = pytest.raises((MathError, NotConverged), match=r"separated|no minimum")
    with refused, warnings.catch_warnings(action="error", category=NotConverged):
        symreg.fit("y ~ .", {f"x{j}": x[:, j] for j in range(3)} | {"y": y}, **options)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1000, 1), (0, 1e25), (0, 1e-25)])
def test_terms_that_single_precision_cannot_hold_give_the_same_fit(origin, unit):
    rng, x, z = sample(4, 3000, 40)
    y = 1.0 * (z + rng.logistic(size=len(z)) > 0)
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    x[:, 0] = origin + unit * x[:, 0]
    fit = symreg.fit("y = sigmoid(b + w @ x)", {"x": x, "y": y}, loss="bce")
    assert fit.params["w"][0] * unit == pytest.approx(peer.params[1], rel=1e-6)
    assert fit.stderr["w"][0] * unit == pytest.approx(peer.bse[1], rel=1e-5)


@pytest.mark.parametrize(("n", "p"), [(300, 3), (40_000, 3), (15_000, 18)])
@pytest.mark.parametrize("model", ["y ~ .", "y = exp(w @ x + b)"])
def test_the_statistics_survive_the_data_being_overwritten(model, n, p):
    rng, x, z = sample(2, n, p)
    y = rng.poisson(np.exp(z)) * 1.0
    peer = sm.Poisson(y.copy(), sm.add_constant(x)).fit(disp=False)
    data = {"x": x} if "@" in model else {f"x{j}": x[:, j].copy() for j in range(p)}
    fit = symreg.fit(model, data | {"y": y}, loss="poisson")
    for values in (*data.values(), y):
        values[:] = 0.5
    for kept in (pickle.loads(pickle.dumps(fit)), fit):
        assert_allclose(np.asarray(kept.predict()), peer.predict(), rtol=1e-6)
    assert fit.statistics.log_likelihood == pytest.approx(peer.llf)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [tile.Tile, tile.CompiledTile])
@pytest.mark.parametrize("has_small_products", [False, True])
def test_every_way_to_the_weighted_product_gives_it(has_small_products, kind, order, monkeypatch):
    monkeypatch.setattr(tile, "has_small_products", lambda: has_small_products)
    rng = np.random.default_rng(0)
    for size, count in (1, 1), (2, 9), (13, 9001), (15, 30_011), (41, 701), (49, 2077), (130, 300):
        terms, weights = np.asarray(rng.normal(size=(size, count)), order=order), rng.random(count)
        expected = np.einsum("jn,kn->jk", terms * weights, terms)
        assert_allclose(kind(terms, None, ()).gram(weights), expected, atol=1e-13 * count)


@pytest.mark.parametrize("hidden", [1, 1e-2])
def test_many_terms_that_seem_uncorrelated_match_statsmodels(hidden):
    rng = np.random.default_rng(10)
    x = rng.normal(size=(2500, 190))
    x[:, 0] = x[:, 1] * (hidden < 1) + hidden * x[:, 0]
    y = 1.0 * (x @ rng.normal(size=190) / 14 + rng.logistic(size=2500) > 0)
    peer = sm.Logit(y, sm.add_constant(x + 3)).fit(disp=False)
    fit = symreg.fit("y = sigmoid(b + w @ x)", {"x": x + 3, "y": y}, loss="bce")
    assert_allclose((fit.theta - peer.params) / peer.bse, 0, atol=1e-6)
    assert_allclose(fit.entry_errors, peer.bse, rtol=1e-5)


@pytest.mark.parametrize("size", [5, 90, 700])
def test_the_inverse_factor_inverts(size):
    x = np.random.default_rng(size).normal(size=(2 * size, size)) + 1
    factor = inverse_factor(x.T @ x, 1e7)
    assert_allclose(factor @ factor.T, np.linalg.inv(x.T @ x), atol=1e-13)
    x[:, -1] = x[:, 0] - x[:, 1]
    with np.errstate(all="ignore"):
        assert inverse_factor(x.T @ x, 1e7) is None


@pytest.mark.parametrize("link", ["Probit", "CLogLog"])
@pytest.mark.parametrize("far", [1, 200])
def test_shares_of_trials_under_other_links_match_statsmodels(link, far):
    rng = np.random.default_rng(5)
    x, total = np.r_[rng.normal(size=60), -far], rng.integers(3, 30, 61)
    dead = rng.binomial(total, 1 / (1 + np.exp(-x)))
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    kept = slice(None if far == 1 else -1)  # so far out, a row with no deaths tells nothing
    counts = np.c_[dead, total - dead][kept]
    peer = sm.GLM(counts, sm.add_constant(x[kept]), family).fit(tol=1e-14)
    data = {"x": x, "dead": dead, "total": total}
    fit = symreg.fit("dead/total ~ x", data, family="binomial", link=link.lower())
    assert_allclose(fit.theta, peer.params, rtol=1e-6)
    assert_allclose([*fit.stderr.values()], peer.bse, rtol=1e-6)


def test_a_wide_probit_has_the_expected_information():
    rng, x, z = sample(3, 4000, 20)
    y = 1.0 * (z + rng.normal(size=len(z)) > 0)
    family = sm.families.Binomial(sm.families.links.Probit())
    peer = sm.GLM(y, sm.add_constant(x), family).fit(tol=1e-14)
    fit = symreg.fit("y = Phi(b + w @ x)", {"x": x, "y": y}, loss="bce")
    assert_allclose((fit.theta - peer.params) / peer.bse, 0, atol=1e-4)
    assert_allclose(np.hstack([*fit.stderr.values()]), peer.bse, rtol=1e-5)


@pytest.mark.parametrize(
    ("n", "p", "is_streamed"), [(90, 3, False), (3000, 30, False), (900, 3, True)]
)
@pytest.mark.parametrize("name", ["gamma", "negbin"])
def test_a_family_with_its_own_parameter_matches_statsmodels_and_scipy(
    name, n, p, is_streamed, tmp_path, monkeypatch
):
    rng, x, z = sample(8, n, p)
    held = rng.uniform(1, 9, n)
    y = rng.gamma(2, held * np.exp(z))
    y = y if name == "gamma" else rng.poisson(y)
    data = pd.DataFrame(x).add_prefix("x").assign(held=held, y=y)
    formula = f"y ~ {' + '.join(data.columns[:p])} + offset(log(held))"
    if is_streamed:
        data.to_parquet(data := tmp_path / "rows.parquet")
        monkeypatch.setattr(table, "MAX_HELD", 100)
    fit = symreg.fit(formula, data, family=name, link="log")
    assert fit.outcome.factor is not None
    (*theta, k), (*errors, own_error) = fit.theta, fit.entry_errors
    gamma, negbin = sm.families.Gamma(sm.families.links.Log()), sm.families.NegativeBinomial
    family = gamma if name == "gamma" else negbin(alpha=1 / k)
    peer = sm.GLM(y, sm.add_constant(x), family, exposure=held).fit(tol=1e-14, maxiter=30)
    assert_allclose((theta - peer.params) / peer.bse, 0, atol=1e-5)
    assert_allclose(errors, peer.bse, rtol=1e-6)

    def loss(k):
        if name == "gamma":
            return -stats.gamma.logpdf(y, k, scale=peer.mu / k).sum()
        return -stats.nbinom.logpmf(y, k, k / (k + peer.mu)).sum()

    below, at, above = (loss(k + side * own_error / 100) for side in (-1, 0, 1))
    assert fit.loss == pytest.approx(at, rel=1e-12)
    assert (above - below) * 50 == pytest.approx(0, abs=1e-4)
    assert (above - 2 * at + below) * 1e4 == pytest.approx(1, rel=1e-4)


def test_a_level_whose_overdispersed_counts_are_all_zero_has_no_estimate():
    rng, x, z = sample(9, 400, 2)
    y = rng.poisson(rng.gamma(2, np.exp(z))) * (1 - x[:, -1])
    refused = pytest.raises((MathError, NotConverged), match=r"no minimum|infinity")
    with refused, warnings.catch_warnings(action="error", category=NotConverged):
        symreg.fit("y ~ .", {"a": x[:, 0], "b": x[:, 1], "y": y}, family="negbin")


@pytest.mark.parametrize(("n", "p"), [(400, 3), (5000, 18)])
def test_classes_of_unequal_size_match_statsmodels(n, p):
    rng = np.random.default_rng(6)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) + 2
    z = (x - 2) @ rng.normal(size=(p, 4)) / p + [0, 2, -1, 1]
    y = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    peer = sm.MNLogit(y, sm.add_constant(x)).fit(disp=False)
    fit = symreg.fit("y = softmax(b + W @ x)", {"x": x, "y": y}, loss="cross_entropy")
    found, errors = (np.c_[each["b"], each["W"]][1:].T for each in (fit.params, fit.stderr))
    assert fit.outcome.factor is not None
    assert_allclose((found - peer.params) / peer.bse, 0, atol=1e-6)
    assert_allclose(errors, peer.bse, rtol=1e-5)


def test_a_fit_does_not_depend_on_the_cores_and_gives_blas_its_threads_back(monkeypatch):
    monkeypatch.setattr(slab, "_WORTH_SHARING", 0)
    rng, x, z = sample(7, 30_000, 20)
    data = {"x": x, "y": rng.poisson(np.exp(z))}
    with threadpool_limits(2):
        before = [library["num_threads"] for library in threadpool_info()]
        shared = symreg.fit("y = exp(b + w @ x)", data, loss="poisson")
        assert [library["num_threads"] for library in threadpool_info()] == before
    monkeypatch.setattr(cores, "workers", lambda: (None, 1))
    alone = symreg.fit("y = exp(b + w @ x)", data, loss="poisson")
    assert alone.theta.tolist() == shared.theta.tolist()


def test_a_matrix_that_is_not_finite_shows_no_columns_to_be_dependent():
    assert dependent(np.array([[1, 2], [0, 0.0]])).all()
    assert not dependent(np.array([[1, np.nan], [0, 0]])).any()
