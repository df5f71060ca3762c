"""Each pair of a model's features, through each use."""

import json
import runpy
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import symreg

VECTOR = {"columns": {"x": "u,v"}}
MODELS = {
    "arrays": ("y = w @ x + b", VECTOR),
    "distribution": ("k ~ Poisson(exp(a + b*u))", {}),
    "groups": ("y = a[g]*exp(b*u)", {}),
    "definitions": ("z = b*u; y = a*exp(z)", {}),
    "penalty": ("y = a*u + b", {"loss": "sse + 2*a^2"}),
    "arrays, distribution": ("k ~ Poisson(exp(w @ x + b))", VECTOR),
    "arrays, groups": ("y = w @ x + b[g]", VECTOR),
    "arrays, definitions": ("z = w @ x + b; y = exp(z)", VECTOR),
    "arrays, penalty": ("y = w @ x + b", VECTOR | {"loss": "sse + 2*norm(w)^2"}),
    "distribution, groups": ("k ~ Poisson(exp(a[g] + b*u))", {}),
    "distribution, definitions": ("m = exp(a + b*u); k ~ Poisson(m)", {}),
    "distribution, penalty": ("k ~ Poisson(exp(a + b*u)); b ~ Normal(0, 1)", {}),
    "groups, definitions": ("z = b*u; y = a[g]*exp(z)", {}),
    "groups, penalty": ("y = a[g] + b*u", {"loss": "sse + 2*b^2"}),
    "definitions, penalty": ("z = b*u; y = a*exp(z)", {"loss": "sse + 2*b^2"}),
}
each_model = pytest.mark.parametrize("name", MODELS)


@cache
def table():
    chance = np.random.default_rng(0)
    u, v = chance.uniform(-1, 1, (2, 90))
    g = np.tile(["p", "q", "r"], 30)
    mean = np.exp(0.5 + 0.7 * u - 0.3 * v + 0.4 * (g == "q"))
    columns = {"u": u, "v": v, "g": g, "y": mean + chance.normal(0, 0.2, 90)}
    return pd.DataFrame(columns | {"k": chance.poisson(mean)})


@cache
def fitted(name):
    model, options = MODELS[name]
    fit = symreg.fit(model, table(), **options)
    assert fit.converged
    return fit


def agree(fit, held):
    assert fit.theta == pytest.approx(held.theta, rel=1e-6)
    assert (fit.covariance is None) == (held.covariance is None)
    if held.covariance is not None:
        assert fit.covariance == pytest.approx(held.covariance, rel=1e-5, abs=1e-12)


@each_model
def test_a_stream_gives_the_same_fit(name, tmp_path, monkeypatch):
    held, (model, options) = fitted(name), MODELS[name]
    for k in range(3):
        table()[30 * k : 30 * (k + 1)].to_csv(tmp_path / f"{k}.csv", index=False)
    monkeypatch.setattr("symreg.data.table.MAX_HELD", 0)
    streamed = symreg.fit(model, str(tmp_path / "*.csv"), **options)
    assert not streamed.rows.in_memory
    agree(streamed, held)


@each_model
def test_dask_gives_the_same_fit(name):
    model, options = MODELS[name]
    agree(symreg.fit(model, dd.from_pandas(table(), npartitions=2), **options), fitted(name))


@each_model
def test_each_export_is_written_and_numpy_s_is_least_at_the_fit(name, tmp_path):
    fit, (model, options) = fitted(name), MODELS[name]
    for to in ("jax", "torch", "c", "js"):
        assert "value_and_grad" in symreg.export(fit, to=to).replace("AndG", "_and_g")
    symreg.export(model, table(), output=tmp_path / "model.py", **options)
    columns = {c.source for c in fit.problem.columns}
    data = {key: table()[["u", "v"] if key == "x" else key].to_numpy() for key in columns}
    loss, gradient = runpy.run_path(tmp_path / "model.py")["value_and_grad"](fit.theta, **data)
    assert loss == pytest.approx(fit.loss)
    assert gradient == pytest.approx(0 * fit.theta, abs=1e-5)


@each_model
def test_each_format_shows_the_derivation_the_fit_and_the_check(name):
    model, options = MODELS[name]
    derivation = symreg.derive(model, table(), topic="all", lang="ko", **options)
    assert {step.verdict for step in derivation.steps} <= {"proved", "tested", "given"}
    report = symreg.check(model, table(), **options)
    assert report
    for page in (derivation, fitted(name), report):
        assert json.loads(json.dumps(page.to_json(), allow_nan=False))
        assert all(page.render(format) for format in ("text", "tex", "md"))
    assert "<img" in derivation.render("html")
    assert "left out" not in fitted(name).render("html")


@each_model
def test_a_fit_predicts_and_is_validated(name):
    model, options = MODELS[name]
    fit = symreg.fit(model, table(), folds=2, predict=table()[:2], **options)
    assert "Prediction" in str(fit)
    assert "Validation" in str(fit)
