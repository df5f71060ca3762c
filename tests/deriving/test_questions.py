"""The propagation of errors, and the tests that compare two models, as derivations."""

import json
import math
from pathlib import Path

import pytest

import symreg
from symreg.deriving.questions import propagation
from symreg.proof.verdicts import FalseStep

TABLES = Path(__file__).parent.parent / "fitting" / "questions" / "tables"
CITED = {"first_order", "stationary", "assumption", "cochran", "wilks", "update", "definition"}


def is_proved(steps):
    return all(step.verdict == "proved" or step.rule in CITED for step in steps)


def test_a_laboratory_result_needs_no_model(run):
    values = "L=1.000+-0.002,T=2.006±0.004"
    done = run("derive", "--report", "g = 4*pi^2*L/T^2", "--set", values, "--json")
    found, g = json.loads(done.out)["derived"]["g"], 4 * math.pi**2 / 2.006**2
    assert found["value"] == pytest.approx(g)
    assert found["stderr"] == pytest.approx(g * math.hypot(0.002, 2 * 0.004 / 2.006))


def test_a_product_of_powers_is_also_given_in_relative_errors():
    page = symreg.derive(
        report="rho = m/(pi*r^2*h)", set={"m": (50, 0.1), "r": "1±.01", "h": "2±.01"}
    )
    assert "(σ_ρ/ρ)² = (σₘ/m)² + (2 σ_r/r)² + (σ_h/h)²" in str(page)
    assert "ρ = 7.96 ± 0.16" in str(page)


def test_the_value_keeps_the_decimal_places_of_its_error():
    assert "1.500 ± 0.030" in str(symreg.derive(report="q = 3*x", set={"x": (0.5, 0.01)}))
    assert "(6.674 ± 0.015)e-11" in str(
        symreg.derive(report="G = x", set={"x": "6.6743e-11±1.5e-13"})
    )


@pytest.mark.parametrize(
    "report",
    ["q = log(2)/k", "q = sin(a)/sin(b)", "q = (a - b)/(a + b)*exp(-c)", "q = sqrt(a^2 + b^2)"],
)
@pytest.mark.parametrize("model", [None, "y = a*exp(-k*x) + b + c*x"])
def test_every_step_of_a_propagation_is_proved(model, report):
    steps = symreg.derive(model, report=report, detail="results").steps
    assert steps[-1].rule in ("square_root", "simplify")
    assert is_proved(steps)


def test_a_variance_that_omits_the_covariance_is_rejected(monkeypatch):
    monkeypatch.setattr(propagation, "total", lambda *terms: propagation.t.add(*terms[:2]))
    with pytest.raises(FalseStep):
        symreg.derive("y = m*x + b", report="q = -b/m")


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_a_fits_page_puts_in_the_numbers_that_r_gives(lang):
    page = symreg.derive(
        "rate = Vm[state]*conc/(K + conc)",
        TABLES / "puromycin.csv",
        report="ratio = Vm[treated]/Vm[untreated]",
        against="rate = Vm*conc/(K + conc)",
        lang=lang,
    )
    assert is_proved(page.steps)
    assert page.to_json()["derived"]["ratio"]["stderr"] == pytest.approx(0.0430405, rel=1e-5)
    assert "ratio = 1.252 ± 0.043" in str(page)
    assert "((7276.55 − 2240.89)/1)/(2240.89/20) ≈ 44.9433" in str(page)


def test_likelihoods_are_compared_by_their_ratio():
    page = symreg.derive("y ~ Poisson(exp(a + b*x))", against="y ~ Poisson(m)")
    assert page.steps[-1].rule == "wilks"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a model"),
        ({"report": "q = a*b", "set": {"a": "1±0.1"}}, '"b" has no value'),
        ({"report": "q = a*b", "set": {"c": "1±0.1"}}, "lacks"),
        ({"report": "q = a", "set": {"a": "1±-1"}}, "VALUE±ERROR"),
        ({"report": "q = log(a)", "set": {"a": "-1±1"}}, "undefined"),
    ],
)
def test_bad_measurements_are_refused(options, message):
    with pytest.raises(symreg.SymregError, match=message):
        symreg.derive(**options)
