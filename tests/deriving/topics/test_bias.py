"""The bias topic, against averages that NumPy takes over every sample of a small population."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import symreg
from symreg.core import tree as t
from symreg.core.steps import Given
from symreg.deriving.context import Context
from symreg.proof import judge

RIDGE = {"loss": "sse + lambda*norm(beta)^2"}


def page(model, **options):
    return re.sub(r"\s+", " ", str(symreg.derive(model, **{"topic": "bias", **options})))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y = m*x + b", {}),
        ("y = m*x", {}),
        ("`Body Mass (g)` = a - k*`Length (mm)`", {"inputs": ["Length (mm)"]}),
        ("log(y) = a - k*t", {"loss": "mse/2"}),
        ("y = m*x + b", {"loss": "mean(w*residual^2)", "inputs": "x,w"}),
        ("y = m*x + b", {"loss": "sse + 2*(m - 1)^2"}),
        ("y = gamma*z + C*u + A", {"inputs": "z,u"}),
        ("y = X @ beta", RIDGE),
        ("y = w @ x + b", {"loss": "mean(v*residual^2) + lambda*norm(w)^2", "inputs": "x,v"}),
    ],
)
def test_every_step_is_proved(model, options):
    steps = symreg.derive(model, topic="bias", **options).steps
    assert {step.verdict for step in steps} == {"proved", "given"}
    assert "cross_mean_zero" in {step.rule for step in steps}


def test_it_reaches_the_textbook_formulas():
    text = page("y = m*x + b")
    for formula in (
        "= Var(β̂) + σ² G Gᵀ",
        "E[β̂] = β + γ C z",
        "E[m̂] = m + γ (S_xz/S_xx)",
        "= −λ A⁻¹ β",
        "= λ σ² A⁻¹ (2 I + λ (Xᵀ X)⁻¹) A⁻¹",
    ):
        assert formula in text


def test_those_formulas_are_the_averages_over_all_samples():
    random = np.random.default_rng(0)
    X, z = np.c_[random.normal(size=6), np.ones(6)], random.normal(size=6)
    beta, gamma, sigma, strength = np.array([2, -1]), 0.7, 1.5, 0.4
    samples = X @ beta + sigma * np.array(list(product((-1, 1), repeat=6)))
    S = X.T @ X
    inverse = np.linalg.inv(S + strength * np.eye(2))
    plain, ridge = np.linalg.lstsq(X, samples.T)[0], inverse @ X.T @ samples.T
    slopes = np.polyfit(X[:, 0], (samples + gamma * z).T, 1)[0]
    (sxx, sxz), _ = np.cov(X[:, 0], z)
    assert slopes.mean() == pytest.approx(beta[0] + gamma * sxz / sxx)
    assert ridge.mean(1) - beta == pytest.approx(-strength * inverse @ beta)
    fall = strength * sigma**2 * inverse @ (2 * np.eye(2) + strength * np.linalg.inv(S)) @ inverse
    assert np.cov(plain, ddof=0) - np.cov(ridge, ddof=0) == pytest.approx(fall)


def test_each_step_is_refused_with_one_side_doubled(monkeypatch):
    seen, check = [], Context.check

    def spy(context, *steps):
        seen.extend((step.claim, context.scope) for step in steps)
        return check(context, *steps)

    before = len(symreg.derive("y = X @ beta", **RIDGE).steps)
    monkeypatch.setattr(Context, "check", spy)
    symreg.derive("y = X @ beta", topic="bias", **RIDGE)
    claims = [pair for pair in seen[before:] if not isinstance(pair[0], Given)]
    assert len(claims) > 20
    for claim, scope in claims:
        line = claim.statement
        wrong = t.Relation(2 * line.left, line.right)
        if line.right != t.node(0):
            assert judge(replace(claim, statement=wrong), scope) == "false", line


def test_the_model_is_assumed_once_on_a_page():
    assert page("y = X @ beta", topic=["uncertainty", "bias"]).count("E[ε] = 0") == 1


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        ("y = a*exp(k*x)", {}, "not linear in its parameters"),
        ("y = m*x + b", {"loss": "mae"}, "not written as a sum of squared"),
        ("y = m*x + b", {"loss": "sum(residual^2/y^2)"}, "weights hold the response"),
        ("(a - 1)^2", {"params": "a"}, "no responses"),
    ],
)
def test_where_the_estimate_is_not_linear_it_says_why(model, options, reason):
    assert reason in page(model, **options)
