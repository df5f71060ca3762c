from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from symreg import DataError
from symreg.core.resolve import resolve
from symreg.core.symbolic import symbol
from symreg.kernels.quadratic import moments as module
from symreg.kernels.quadratic.double_double import fractions
from symreg.kernels.quadratic.moments import moments

PROBLEM = resolve("y = m*x + b", "sum(w*residual^2)", inputs=["x", "w"])
X, Y, W = (symbol(column.name) for column in PROBLEM.columns)
FEATURES = (sp.S.One, X, X**3, Y / 3 - X)


def whole(block):
    return lambda summarise, merge: summarise(block)


def in_two(block):
    halves = [tuple(c[:700] for c in block), tuple(c[700:] for c in block)]
    return lambda summarise, merge: merge(*map(summarise, halves))


@pytest.fixture(scope="module")
def block():
    rng = np.random.default_rng(0)
    return 1.7e9 + rng.random(3000), rng.standard_cauchy(3000), rng.random(3000)


@pytest.fixture(scope="module", params=[sp.S.One, W])
def truth(request, block):
    x, y, w = (np.array([*map(Fraction, column)]) for column in block)
    values = np.array([x**0, x, x**3, y / 3 - x])
    return request.param, (values * (w if request.param == W else 1)) @ values.T


@pytest.mark.parametrize("passes", [whole, in_two])
@pytest.mark.parametrize("compile_above", [0, 10**9])
def test_sums_keep_28_digits_however_they_are_made(
    block, truth, passes, compile_above, monkeypatch
):
    monkeypatch.setattr(module, "COMPILE_ABOVE", compile_above)
    weight, exact = truth
    found = moments(PROBLEM, weight, FEATURES, passes(block))
    lengths = np.sqrt(exact.diagonal().astype(float))
    errors = (np.array([fractions(found.gram[j]) for j in range(4)]) - exact).astype(float)
    assert np.abs(errors / np.outer(lengths, lengths)).max() < 1e-28
    assert found.n == 3000
    assert [*found.lowest, *found.highest] == [*map(min, block), *map(max, block)]


def test_a_small_table_is_summed_exactly_as_written():
    columns = [[*map(Fraction, c.split())] for c in ("0.1 0.2 0.7", "1.1 -3 5", "1 0.5 0.3")]
    found = moments(PROBLEM, W, (X, 1 / Y), whole(tuple(np.array(columns, float))), columns)
    assert found.gram[0, 1] == sum(w * x / y for x, y, w in zip(*columns, strict=True))


def test_fractions_that_would_grow_without_end_give_way_to_double_double():
    block = tuple(np.random.default_rng(1).random((3, 1500)))
    columns = [[*map(Fraction, column)] for column in block]
    found = moments(PROBLEM, 1 / W**2, (1 / X, Y), whole(block), columns)
    assert found.gram.high[0, 1] == pytest.approx(sum(block[1] / block[0] / block[2] ** 2))


@pytest.mark.parametrize(
    ("weight", "feature", "message"),
    [
        (sp.S.One, sp.log(X), r'"log\(x\)" is undefined or too large where "x" is 0'),
        (Y, X, 'the weight "y" is negative'),
        (sp.S.One, W, "overflow"),
    ],
)
def test_values_that_cannot_be_summed_are_named(weight, feature, message):
    block = np.array([1.0, 0.0]), np.array([1.0, -1.0]), np.array([1e200, 1.0])
    with pytest.raises(DataError, match=message):
        moments(PROBLEM, weight, (feature,), whole(block))
