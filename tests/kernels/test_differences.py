"""Close differences of log Γ and of logarithms, against 80-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest

import symreg

Y = [0, 1, 7, 40]


def negative_binomial(s, y):
    choices = mp.loggamma(s + y) - mp.loggamma(s) - mp.loggamma(y + 1)
    return -(choices + s * mp.log(s / (s + 3)) + y * mp.log(3 / (s + 3)))


def typed(rest):
    return {"loss": f"-sum(lgamma(s + y) - lgamma(s) - lgamma(y + 1) + {rest})"}


CASES = [
    ("y = s", {"loss": "sum(lgamma(s + y) - lgamma(s))"}, lambda s, y: mp.log(mp.rf(s, y))),
    ("y = s", {"loss": "sum(log(gamma(s + y)/gamma(s)))"}, lambda s, y: mp.log(mp.rf(s, y))),
    (
        "y = s",
        {"loss": "sum(lgamma(s) + lgamma(y + 1) - lgamma(s + y + 1))"},
        lambda s, y: mp.log(mp.beta(s, y + 1)),
    ),
    ("y = s", typed("s*log(s/(s + 3)) + y*log(3/(s + 3))"), negative_binomial),
    ("y = s", typed("s*log(s) + y*log(3) - (s + y)*log(s + 3)"), negative_binomial),
    ("y ~ NegativeBinomial(3, s)", {}, negative_binomial),
    ("y ~ NegativeBinomial(3, s/2)", {}, lambda s, y: negative_binomial(s / 2, y)),
    ("y ~ NegativeBinomial(3, s + 1)", {}, lambda s, y: negative_binomial(s + 1, y)),
    ("y ~ NegativeBinomial(3, 1/s)", {}, lambda s, y: negative_binomial(1 / s, y)),
    (
        "y ~ NegativeBinomial(3, exp(s^(1/9)))",
        {},
        lambda s, y: negative_binomial(mp.exp(mp.root(s, 9)), y),
    ),
    (
        "y ~ StudentT(s, 0, 1)",
        {},
        lambda s, y: mp.log(mp.sqrt(s) * mp.beta(s / 2, 0.5)) + (s + 1) / 2 * mp.log(1 + y * y / s),
    ),
]


@pytest.mark.parametrize(("model", "options", "row"), CASES)
def test_a_loss_and_its_derivatives_keep_their_digits_at_any_size(model, options, row):
    bound = symreg.bind(model, {"y": Y}, params="s", **options)
    for s in (1e-17, 1e-9, 0.5, 63, 130, 3e3, 1e6, 1e12, 1e17):
        with mp.workdps(80):
            # By the relative change in s, since that is what moves a loss.
            exact = mp.diffs(lambda k, s=s: sum(row(k * s, y) for y in Y), 1, 2)
            exact = list(map(float, exact))
        found = bound.value([s]), s * bound.grad([s])[0], s * s * bound.hessian([s])[0, 0]
        assert np.array(found) == pytest.approx(exact, rel=1e-11, abs=1e-10), s


def test_the_incomplete_gamma_function_and_its_derivatives_are_mpmaths():
    def exact(a, x):
        return mp.log(mp.gammainc(a, x))

    model, orders = "y = lgamma_upper(a, x*z)", [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
    bound = symreg.bind(model, {"z": [1], "y": [0]}, loss="sum(prediction)")
    for a in (0.011, 0.4, 1.1, 7.3, 300.5):
        for x in (1e-30, 1e-3, a / 2, a, a + 3 * a**0.5, a + 150):
            found = [
                bound.value([a, x]),
                *bound.grad([a, x]),
                *bound.hessian([a, x]).flat[[0, 1, 3]],
            ]
            with mp.workdps(20):
                wanted = [mp.diff(lambda b, k: exact(b, k * x), (a, 1), n) for n in orders]  # noqa: B023
            found = [value * x**k for value, (_, k) in zip(found, orders, strict=True)]
            assert found == pytest.approx(list(map(float, wanted)), rel=1e-7, abs=1e-10), (a, x)
