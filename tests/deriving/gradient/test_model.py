"""Models of several statements: their names are kept, and the chain rule goes through them."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symreg
from symreg.document import unicode
from tests.strategies import expressions

DATA = dict(zip("xy", np.random.default_rng(0).uniform(0.3, 2, (2, 5)), strict=True))


def lines(model, **options):
    derivation = symreg.derive(model, **options)
    assert {step.verdict for step in derivation.steps} <= {"proved", "given"}
    return [unicode(step.statement, derivation.context.notation) for step in derivation.steps]


def test_the_chain_rule_goes_through_a_defined_name():
    shown = lines("k = A*exp(-E/(8.314*T)); c = c0*exp(-k*t)", inputs="T,t")
    expected = [
        "∂kᵢ/∂A = exp(−E/(8.314 Tᵢ))",
        "∂fᵢ/∂kᵢ = −c₀ tᵢ exp(−kᵢ tᵢ)",
        "∂fᵢ/∂A = (∂fᵢ/∂kᵢ) ∂kᵢ/∂A",
    ]
    assert [line for line in shown if line in expected] == expected


@pytest.mark.parametrize(
    ("model", "options", "line"),
    [
        ("z = w*x + b; q = 1/(1 + exp(-z)); y = q", {"loss": "bce"}, "∂L/∂b = (1/n) Σ (qᵢ − yᵢ)"),
        ("u = a*x; v = a^2 + b; y = exp(u)*v", {}, "∂fᵢ/∂b = (∂fᵢ/∂v) ∂v/∂b"),
        ("k = exp(a); g = k*x + a; y = k*sin(g)", {}, "∂gᵢ/∂a = xᵢ ∂k/∂a + 1"),
        ("u = log(x); y = a*u + b", {}, "a = S_uy/S_uu"),
        ("f = a*x; r = f^2; y = exp(r)", {}, "∂gᵢ/∂a = (∂gᵢ/∂rᵢ) ∂rᵢ/∂a"),
        ("u = x - 3; u^4 - 2*u^2", {}, "∂L/∂x = 4 u³ − 4 u"),
    ],
)
def test_the_readers_names_are_kept_through_every_topic(model, options, line):
    assert line in lines(model, topic="all", **options)


def test_random_statements_have_the_gradient_of_jax(value_of):
    jax = pytest.importorskip("jax")
    models = st.sampled_from(["u*sin(v)", "exp(-u*x) + v", "a*tanh(u + v)", "u/(2 + v^2) + b"])

    @settings(max_examples=12)
    @given(expressions, expressions, st.sampled_from(["u", "x"]), models)
    def check(first, second, inner, model):
        statements = {"u": f"a*x + {first}", "v": f"b*{inner} + sin({second})", "y": model}
        try:
            text = "; ".join(map(" = ".join, statements.items()))
            derivation = symreg.derive(text, inputs="x")
        except symreg.ModelError:
            assume(False)

        def loss(at):
            values = DATA | at
            for name, meaning in statements.items():
                values[name] = value_of(meaning.replace("^", "**"), jax.numpy, **values)
            return ((DATA["y"] - values["y"]) ** 2).sum()

        point = {"a": 0.7123, "b": -1.3177}
        with jax.enable_x64():
            expected = jax.grad(loss)(point)
        for name, derived in derivation.gradient.items():
            found = value_of(derived, n=5, **DATA, **point)
            assert found == pytest.approx(float(expected[name]), rel=1e-9, abs=1e-9)

    check()
