import math

import pytest
import sympy as sp
from scipy import integrate, stats

from symreg.core.distributions import CATEGORICAL, DISTRIBUTIONS, value_of
from symreg.core.family import Family
from symreg.core.functions import standard

PEERS = {
    "Normal": ({"mean": 1.5, "sd": 0.7}, stats.norm(1.5, 0.7)),
    "Laplace": ({"location": 1.5, "scale": 0.7}, stats.laplace(1.5, 0.7)),
    "Bernoulli": ({"p": 0.3}, stats.bernoulli(0.3)),
    "Binomial": ({"trials": 9, "p": 0.3}, stats.binom(9, 0.3)),
    "Poisson": ({"mean": 2.5}, stats.poisson(2.5)),
    "Exponential": ({"rate": 4}, stats.expon(scale=1 / 4)),
    "LogNormal": ({"meanlog": 0.4, "sdlog": 0.7}, stats.lognorm(0.7, scale=math.exp(0.4))),
    "StudentT": ({"df": 5.5, "location": 1.5, "scale": 0.7}, stats.t(5.5, 1.5, 0.7)),
    "Weibull": ({"shape": 1.7, "scale": 3}, stats.weibull_min(1.7, scale=3)),
    "Beta": ({"a": 2.5, "b": 4}, stats.beta(2.5, 4)),
    "Geometric": ({"p": 0.3}, stats.geom(0.3, loc=-1)),
    "NegativeBinomial": ({"mean": 6, "size": 1.5}, stats.nbinom(1.5, 1.5 / 7.5)),
    "Gamma": ({"shape": 2.5, "rate": 4}, stats.gamma(2.5, scale=1 / 4)),
}
SCALAR = [record for record in DISTRIBUTIONS if record is not CATEGORICAL]
each = pytest.mark.parametrize("distribution", SCALAR, ids=lambda d: d.name)


@each
def test_density_moments_and_support_are_scipys(distribution):
    arguments, peer = PEERS[distribution.name]
    assert list(arguments) == list(distribution.arguments)

    def value(formula, **more):
        values = {name: sp.S(number) for name, number in (arguments | more).items()}
        return float(standard(value_of(formula, values)))

    support = distribution.support
    log_density = peer.logpmf if support.whole else peer.logpdf
    for y in peer.ppf([0.1, 0.5, 0.9]).tolist():
        assert value(distribution.log_density, y=y) == pytest.approx(log_density(y), rel=1e-12)
        assert math.log(value(distribution.density, y=y)) == pytest.approx(log_density(y))
        if distribution.log_survival:
            assert value(distribution.log_survival, y=y) == pytest.approx(peer.logsf(y))
    assert (value(distribution.mean), value(distribution.variance)) == pytest.approx(peer.stats())
    ends = [value(end) if end else None for end in (support.low, support.high)]
    assert ends == [end if abs(end) < float("inf") else None for end in peer.support()]


@each
def test_a_density_sums_or_integrates_to_one(distribution):
    arguments, peer = PEERS[distribution.name]
    values = {name: sp.S(number) for name, number in arguments.items()} | {"y": sp.Symbol("y")}
    log_density = sp.lambdify("y", standard(value_of(distribution.log_density, values)), "math")
    low, high = peer.support()
    if distribution.support.whole:
        total = sum(math.exp(log_density(y)) for y in range(int(min(high, 400)) + 1))
    else:
        halves = ((low, peer.median()), (peer.median(), high))
        total = sum(integrate.quad(lambda y: math.exp(log_density(y)), *h)[0] for h in halves)
    assert total == pytest.approx(1, abs=1e-8)


def test_the_classes_of_a_categorical_add_up_to_scipys():
    shares, one_hot = [0.2, 0.5, 0.3], [0, 1, 0]
    pairs = ({"y": sp.S(y), "p": sp.S(p)} for y, p in zip(one_hot, shares, strict=True))
    total = sum(float(value_of(CATEGORICAL.log_density, pair)) for pair in pairs)
    assert total == pytest.approx(stats.multinomial(1, shares).logpmf(one_hot))


@pytest.mark.parametrize("distribution", [d for d in SCALAR if d.by_mean], ids=lambda d: d.name)
def test_as_a_family_a_weight_multiplies_the_score_and_divides_the_variance(distribution):
    """Matching a loss relies on it."""
    y, mu, w = sp.symbols("y mu w", positive=True)
    w = w if distribution.takes("w") else sp.S.One
    plain, weighted = Family(distribution, y), Family(distribution, y, w)
    scale = w if "y" in distribution.by_mean else 1
    assert sp.simplify(weighted.at(distribution.mean, mu) / scale) == mu
    excess = (weighted.log_density(mu) - w * plain.log_density(mu)).diff(mu)
    assert sp.simplify(excess) == 0
    power = 2 if distribution.name == "Laplace" else 1  # its weight is one over a scale
    assert sp.simplify(weighted.variance(mu) * w**power - plain.variance(mu)) == 0
