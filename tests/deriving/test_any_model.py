from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symreg
from tests.strategies import expressions

LOSSES = {
    "sse": "sum((y - F)**2)",
    "mse/2 + a^2/3": "mean((y - F)**2)/2 + a**2/3",
    "mae": "mean(abs(y - F))",
    "huber(1)": "mean(where(abs(y - F) < 1, (y - F)**2/2, abs(y - F) - 1/2))",
}


def share_proved(derivations):
    verdicts = Counter(step.verdict for d in derivations for step in d.steps)
    assert set(verdicts) <= {"proved", "tested", "given"}
    return verdicts["proved"] / (verdicts["proved"] + verdicts["tested"])


def test_every_nist_model_is_proved_and_fits_the_page(certified, tex_faults):
    derivations = {name: symreg.derive(entry["model"]) for name, entry in certified.items()}
    assert len(derivations) == 38
    assert share_proved(derivations.values()) >= 0.95
    assert tex_faults({name: d.render("tex") for name, d in derivations.items()}) == []


def test_random_models_are_proved_fit_the_page_and_agree_with_jax(value_of, tex_faults):
    jax = pytest.importorskip("jax")
    data = dict(zip("xy", np.random.default_rng(0).uniform(0.3, 2, (2, 5)), strict=True))
    derivations = []

    @settings(max_examples=80)
    @given(expressions, expressions, st.sampled_from(list(LOSSES)))
    def check(first, second, loss):
        model = f"a*({first}) + sin(x + {second})"
        try:
            derivation = symreg.derive(f"y = {model}", loss=loss, inputs="x")
        except symreg.ModelError:
            assume(False)
        text = LOSSES[loss].replace("F", f"({model})")
        point = {name: {"a": 0.7123, "b": -1.3177}[name] for name in derivation.gradient}
        with jax.enable_x64():
            extras = {"where": jax.numpy.where, **data}
            expected = jax.grad(lambda at: value_of(text, jax.numpy, **extras, **at))(point)
        for name, derived in derivation.gradient.items():
            found = value_of(derived, n=5, **data, **point)
            assert found == pytest.approx(float(expected[name]), rel=1e-9, abs=1e-9)
        derivations.append(derivation)

    check()
    assert share_proved(derivations) >= 0.95
    assert tex_faults({str(k): d.render("tex") for k, d in enumerate(derivations)}) == []
