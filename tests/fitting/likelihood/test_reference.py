"""Every distribution, family and covariance against R, on real data. See reference.R."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import symreg
from symreg.core.distributions import DISTRIBUTIONS
from symreg.core.likelihood.families import FAMILIES

HERE = Path(__file__).parent
CASES = tomllib.loads((HERE / "reference.toml").read_text())["case"]


@pytest.mark.parametrize(
    "case", CASES, ids=lambda c: " ".join([c["model"], *c["options"].values()])
)
def test_a_fit_agrees_with_r(case):
    table, model, options, params, stderr, *_ = case.values()
    found = symreg.fit(model, HERE / "tables" / f"{table}.csv", **options).to_json()
    assert found["converged"]
    assert not found["other_minima"]
    for key, expected in (("params", params), ("stderr", stderr)):
        values = np.hstack(list(found[key].values()))[: len(expected)]
        assert values == pytest.approx(expected, rel=1e-4)  # as far as R's differences are exact
    for key in list(case)[5:]:
        assert found[key] == pytest.approx(case[key], rel=1e-6), key


def test_each_distribution_and_family_has_a_case():
    assert all(any(f"~ {d.name}(" in c["model"] for c in CASES) for d in DISTRIBUTIONS)
    assert {c["options"].get("family") for c in CASES} >= set(FAMILIES)


@pytest.mark.parametrize("errors", ["cluster=pair", "robust"])
def test_a_stream_gives_what_memory_gives(errors, monkeypatch):
    def fitted():
        model, table = "time ~ Weibull(k, a + b*drug)", HERE / "tables" / "gehan.csv"
        return symreg.fit(model, table, event="cens", errors=errors)

    held = fitted()
    monkeypatch.setattr("symreg.data.table.MAX_HELD", 0)
    monkeypatch.setattr("symreg.data.delimited._FIRST_CHUNK", 100)
    monkeypatch.setattr("symreg.data.delimited._CHUNK", 150)
    streamed = fitted()
    assert not streamed.rows.in_memory
    assert streamed.stderr == pytest.approx(held.stderr, rel=1e-8)
