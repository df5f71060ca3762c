"""The updates that the newton topic prints, run as they stand."""

import numpy as np
import pytest
import statsmodels.api as sm

import symreg
from symreg.core import tree as t
from symreg.core.text import to_text

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=40)
COUNTS = RANDOM.poisson(np.exp(0.2 + 0.6 * X))


def on_a_row(derivation, letters):
    """The last formula that a step gives for a name on a row with one of these letters."""
    named = (s.statement for s in derivation.steps if isinstance(s.statement.left, t.Name))
    found = [line.right for line in named if line.left.row and line.left.text in letters][-1]
    return to_text(found.right if isinstance(found, t.Relation) else found)


@pytest.mark.parametrize(
    ("model", "loss", "y", "family"),
    [
        ("y = exp(a + b*x)", "poisson", COUNTS, sm.families.Poisson()),
        ("y = sigmoid(a + b*x)", "bce", (COUNTS > 1) * 1, sm.families.Binomial()),
    ],
)
def test_reweighting_reaches_the_fit_of_statsmodels(model, loss, y, family, value_of):
    derivation = symreg.derive(model, loss=loss, topic="newton")
    weight, response = on_a_row(derivation, "w"), on_a_row(derivation, "zuv")
    design, beta = np.column_stack([X**0, X]), np.zeros(2)
    for _ in range(8):
        mean = family.link.inverse(eta := design @ beta)
        row = {"y": y, "eta": eta, "z": eta, "mu": mean, "p": mean}
        beta = sm.WLS(value_of(response, **row), design, value_of(weight, **row)).fit().params
    assert beta == pytest.approx(sm.GLM(y, design, family).fit().params)


def test_the_update_of_one_unknown_finds_a_cube_root(value_of):
    update = symreg.derive("x^4 - 8*x", topic="newton").steps[-1].statement
    x = 1.0
    for _ in range(6):
        x = value_of(to_text(update.right), x=x)
    assert x == pytest.approx(2 ** (1 / 3))


@pytest.mark.parametrize(
    ("model", "loss", "words"),
    [
        ("y = sigmoid(w @ x + b)", "bce", "β ← (Xᵀ W X)⁻¹ Xᵀ W"),
        ("y = m*x + b", None, "one step arrives"),
        ("y = m*x + b", "mae", "made of pieces, and has none"),
        ("(1 - x)^2 + 100*(z - x^2)^2", None, "∂²L/∂x∂z = −400 x"),
    ],
)
def test_newtons_method_takes_the_form_that_the_loss_allows(model, loss, words):
    assert words in " ".join(str(symreg.derive(model, loss=loss, topic="newton")).split())
