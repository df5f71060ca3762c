import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given

import symreg
from tests.strategies import expressions, value_of


def at(expr, **values):
    arrays = {k: np.array(v) for k, v in values.items()}
    return sp.lambdify(list(map(sp.Symbol, arrays)), expr, "scipy")(*arrays.values())


def test_a_model_is_immutable_hashable_and_picklable():
    line = symreg.Model("y = m*x + b", loss="sse + k*m^2", set={"k": 0.5})
    assert pickle.loads(pickle.dumps(line)) == line
    assert len({line, symreg.Model("y = m*x + b", "sse + k*m^2", set={"k": "1/2"})}) == 1
    with pytest.raises(AttributeError):
        line.text = "y = m*x"


def test_the_sympy_expressions_sum_over_every_row():
    line = symreg.Model("y = m*x + b")
    point = {"m": 1, "b": 1, "x": [1, 2, 4, 7], "y": [3, 4, 9, 14], "n": 4}
    assert at(line.loss, **point) == 54
    assert at(line.gradient, **point).ravel().tolist() == [-122, -24]
    assert at(line.hessian, **point).tolist() == [[140, 28], [28, 8]]


def test_hubers_hessian_counts_a_row_with_no_residual():
    huber = symreg.Model("y = m*x + b", "huber(1)")
    point = {"m": 1, "b": 0, "x": [1, 2, 3], "y": [1.5, 2, 9], "n": 3}
    assert at(huber.loss, **point) == pytest.approx(15 / 8)
    assert at(huber.gradient, **point).ravel() == pytest.approx([-7 / 6, -1 / 2])
    assert at(huber.hessian, **point).ravel() == pytest.approx([5 / 3, 1, 1, 2 / 3])


@pytest.mark.parametrize(
    "typed",
    ["1/(1 + exp(-w*x))", "e^(w*x)/(1 + e^(w*x))", "(1 + tanh(w*x/2))/2", "1 - 1/(1+e^(w*x))"],
)
def test_a_sigmoid_has_one_gradient_however_it_is_typed(typed):
    expected = symreg.Model("y = sigmoid(w*x)", "bce").gradient
    assert symreg.Model(f"y = {typed}", "bce").gradient == expected


@given(expressions)
def test_the_gradient_is_the_slope_of_the_loss(text):
    rows = {"x": [0.41, -1.13, 2.03], "y": [1.0, 0.3, -2.2]}
    model = f"c*x + {text}*c + c*a + b"

    def loss(c):
        errors = (
            y - value_of(model, a=0.7, b=-1.3, c=c, x=x)
            for x, y in zip(*rows.values(), strict=True)
        )
        return mpmath.sqrt(sum(e**2 for e in errors) / 3) + c**2

    gradient = symreg.Model(f"y = {model}", "sqrt(mse) + c^2", set={"a": 0.7, "b": -1.3}).gradient
    assert at(gradient[0], c=0.9, n=3, **rows) == pytest.approx(float(mpmath.diff(loss, 0.9)))
