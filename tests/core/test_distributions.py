import pytest
import sympy as sp
from scipy import stats

from symreg.core.distributions import DISTRIBUTIONS, value_of
from symreg.core.family import Family
from symreg.core.functions import standard

PEERS = {
    "Normal": ({"mean": 1.5, "sd": 0.7}, stats.norm(1.5, 0.7)),
    "Laplace": ({"location": 1.5, "scale": 0.7}, stats.laplace(1.5, 0.7)),
    "Bernoulli": ({"p": 0.3}, stats.bernoulli(0.3)),
    "Binomial": ({"trials": 9, "p": 0.3}, stats.binom(9, 0.3)),
    "Poisson": ({"mean": 2.5}, stats.poisson(2.5)),
    "Exponential": ({"rate": 4}, stats.expon(scale=1 / 4)),
    "Gamma": ({"shape": 2.5, "rate": 4}, stats.gamma(2.5, scale=1 / 4)),
}
each = pytest.mark.parametrize("distribution", DISTRIBUTIONS, ids=lambda d: d.name)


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
    assert (value(distribution.mean), value(distribution.variance)) == pytest.approx(peer.stats())
    ends = [value(end) if end else None for end in (support.low, support.high)]
    assert ends == [end if abs(end) < float("inf") else None for end in peer.support()]


@each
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
