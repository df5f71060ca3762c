import pytest
import sympy as sp

import symreg
from symreg.core.resolve import resolve


@pytest.mark.parametrize(
    ("text", "loss"),
    [("y = exp(log((x - a)^2)/2)", "sse"), ("y = (x - a)^2", "sum((y - sqrt(prediction))^2)")],
)
def test_an_absolute_value_that_sympy_makes_has_real_derivatives(text, loss):
    problem = resolve(text, loss)
    assert not problem.hessian.has(sp.Abs, sp.re, sp.DiracDelta)
    f = symreg.bind(text, {"x": [1, 4], "y": [2, 5]}, loss=loss)
    assert f.grad([2.0]) == pytest.approx([4])  # of (2 - |1 - a|)² + (5 - |4 - a|)²


def test_a_parameter_that_cancels_from_a_term_is_still_fitted():
    data = {"x": [1, 2, 3], "z": [5, 1, 2], "y": [7, 5, 8]}
    assert symreg.fit("y = c*(x + z/c)", data).params["c"] == pytest.approx(2)
