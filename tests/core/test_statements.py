import numpy as np
import pytest

import symreg
from symreg.core.text import to_text

ARRHENIUS = "k = A*exp(-E/(8.314*T)); c = c0*exp(-k*t)"


def resolve(text, loss=None, **options):
    return symreg.Model(text, loss, **options).resolve()


@pytest.mark.parametrize(
    "text",
    [
        "u = a*x; y = u^2 + b",
        "y = u^2 + b; u = a*x",
        "u = a*x\ny = u^2 + b\n",
        "\n u = a*\n x;\n\n y = (u\n^2)\n + b;",
        "u_i = a*x_i; y_i = u_i^2 + b",
    ],
)
def test_statements_may_come_in_any_order_and_on_any_lines(text):
    problem = resolve(text)
    assert problem.model_text == "u = a*x; y = u**2 + b"
    assert to_text(problem.prediction) == "(a*x)**2 + b"
    assert problem.parameters == ("a", "b")


def test_a_definition_varies_by_row_only_if_it_holds_a_column():
    problem = resolve("r = 1/tau; z = r*x; y = a*exp(-z)")
    assert [(name.text, name.row) for name, _ in problem.definitions] == [("r", False), ("z", True)]


def test_a_model_with_definitions_fits():
    T, t = (grid.ravel() for grid in np.meshgrid([300.0, 320, 340], [1.0, 2, 4, 8]))
    c = 5 * np.exp(-300 * np.exp(-20_000 / (8.314 * T)) * t)
    fit = symreg.fit(ARRHENIUS, {"T": T, "t": t, "c": c})
    assert dict(fit.params) == pytest.approx({"c0": 5, "A": 300, "E": 20_000})


def test_a_loss_a_formula_and_an_objective_may_use_definitions():
    assert to_text(resolve("k = exp(s); y = k*x", "sse + k^2").objective).endswith("exp(s)**2")
    assert resolve("u = log(x); y ~ u").parameters == ("Intercept", "u")
    assert symreg.fit("d = x - 3\nd^2 + 4").params["x"] == pytest.approx(3)


DOUBLING = "u0 = a*x; " + "".join(f"u{k + 1} = u{k}*u{k}; " for k in range(60)) + "y = u60"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("u = a*x; y = b*x", {}, "two models"),
        ("u = a*x; u = b*x; y = u", {}, "defined twice"),
        ("u = a*v; v = u*x; y = u", {}, "in terms of itself"),
        ("u = a*v; v = u*x; y = b*x", {}, "in terms of itself"),
        ("u = a*v; v = u*x", {}, "circle"),
        ("u = 2*a; y = u*x", {"params": "u"}, "has a definition"),
        ("u = 2*a; y = u + ux", {}, "has a definition"),
        (DOUBLING, {}, "over 20,000 parts"),
    ],
)
def test_statements_that_make_no_one_model_are_refused(text, options, cause):
    with pytest.raises(symreg.SymregError, match=cause):
        resolve(text, **options)
