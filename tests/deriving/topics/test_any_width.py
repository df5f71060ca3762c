"""Least squares and its topics in p features, against NumPy and statsmodels."""

import re

import numpy as np
import pytest
import statsmodels.api as sm

import symreg
from symreg.document.blocks import Table

RANDOM = np.random.default_rng(3)


@pytest.fixture(autouse=True)
def _no_agreement_table(monkeypatch):
    monkeypatch.setattr("symreg.api.derive._evidence", lambda *_: {})


def flat(derivation):
    return re.sub(r"\s+", " ", str(derivation))


@pytest.mark.parametrize(
    ("model", "options", "solution", "freedom"),
    [
        ("y = X @ beta + ε", {}, "β̂ = (Xᵀ X)⁻¹ Xᵀ y", "(n − p)"),
        ("y = b0 + b1*x1 + ... + bp*xp", {}, "= (Xᵀ X)⁻¹ Xᵀ y", "(n − p − 1)"),
        ("y = w @ x + a*t + b", {"inputs": "x,t"}, "= (Xᵀ X)⁻¹ Xᵀ y", "(n − p − 2)"),
        ("y = X @ w", {"loss": "sum(residual^2/q^2)", "inputs": "X,q"}, "⁻¹ Xᵀ W y", "(n − p)"),
        ("y = X @ w", {"loss": "mse + lambda*norm(w)^2"}, "(Xᵀ X + n λ I)⁻¹ Xᵀ y", None),
    ],
)
def test_every_topic_is_proved_for_every_width(model, options, solution, freedom):
    derivation = symreg.derive(model, topic="all", **options)
    assert {step.verdict for step in derivation.steps} == {"proved", "given"}
    assert solution in flat(derivation)
    assert freedom is None or f"s² = SSE/{freedom}" in flat(derivation)


def test_the_logistic_gradient_is_stacked_with_or_without_an_intercept():
    for model in ("y = sigmoid(w @ x)", "y = sigmoid(w @ x + b)"):
        assert "Xᵀ (p − y)" in flat(symreg.derive(model, loss="bce", topic="matrix"))


@pytest.mark.parametrize("width", [2, 20])
def test_the_numbers_are_those_of_statsmodels(width):
    X = RANDOM.normal(size=(60, width))
    y = X @ RANDOM.normal(size=width) + RANDOM.normal(size=60)
    topics = ["descent", "correlation", "uncertainty"]
    derivation = symreg.derive("y = w @ x + b", {"x": X, "y": y}, topic=topics)
    peer, text = sm.OLS(y, np.c_[X, np.ones(60)]).fit(), flat(derivation)
    assert f"n − p − 1 = {peer.df_resid:.0f} degrees" in text
    assert float(re.search(r"R² ≈ ([\d.]+)", text)[1]) == pytest.approx(peer.rsquared, rel=1e-5)
    assert "as predicted" in text
    *_, errors, _ = (block for block in derivation.blocks if isinstance(block, Table))
    assert [float(row[2].value) for row in errors.rows] == pytest.approx(peer.bse, rel=1e-5)
