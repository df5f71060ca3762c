"""bind and export give a likelihood's loss, gradient and mean, as SciPy has them."""

import numpy as np
import pytest
from scipy import optimize, stats

import symreg

RNG = np.random.default_rng(0)
X, EVENT = RNG.uniform(0, 1, 30), RNG.integers(2, size=30)
THETA = np.array([1.7, 0.4, 0.8])
CENSORED = ("Weibull", "LogNormal", "Gamma", "Laplace")
CASES = {
    "y ~ Laplace(k + a*x, b)": lambda k, a, b: stats.laplace(k + a * X, b),
    "y ~ Weibull(k, exp(a + b*x))": lambda k, a, b: stats.weibull_min(k, scale=np.exp(a + b * X)),
    "y ~ StudentT(k, a + b*x, 2)": lambda k, a, b: stats.t(k, a + b * X, 2),
    "y ~ Beta(k, a + b*x)": lambda k, a, b: stats.beta(k, a + b * X),
    "y ~ Gamma(k, scale=a + b*x)": lambda k, a, b: stats.gamma(k, scale=a + b * X),
    "y ~ LogNormal(k + a*x, b)": lambda k, a, b: stats.lognorm(b, scale=np.exp(k + a * X)),
    "y ~ NegativeBinomial(k + a*x, b)": lambda k, a, b: stats.nbinom(b, b / (b + k + a * X)),
}


@pytest.mark.parametrize("model", CASES)
def test_bound_and_exported_code_are_scipys(model):
    peer, censored = CASES[model], any(map(model.count, CENSORED))
    y = peer(*THETA).rvs(random_state=1).astype(float)

    def loss(theta):
        law = peer(*theta)
        density = law.logpmf(y) if "Binomial" in model else law.logpdf(y)
        return -np.sum(np.where(EVENT, density, law.logsf(y)) if censored else density)

    options = {"event": "d"} if censored else {}
    data = {"x": X, "y": y} | ({"d": EVENT} if censored else {})
    bound, code = symreg.bind(model, data, **options), {}
    exec(str(symreg.export(model, **options)), code)
    gradient = optimize.approx_fprime(THETA, loss, 1e-8)
    assert bound.value(THETA) == pytest.approx(loss(THETA), rel=1e-12)
    assert bound.grad(THETA) == pytest.approx(gradient, rel=1e-4, abs=1e-5)
    assert bound.predict(THETA) == pytest.approx(peer(*THETA).mean())
    assert code["loss"](THETA, *data.values()) == pytest.approx(loss(THETA), rel=1e-12)
    assert code["gradient"](THETA, *data.values()) == pytest.approx(bound.grad(THETA))
