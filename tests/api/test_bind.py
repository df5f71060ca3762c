import numpy as np
import pytest
from scipy.optimize import least_squares, minimize

import symreg

A = {"x": [1, 2, 4, 7], "y": [3, 4, 9, 14]}
SATURATION = ("y = E*S/(beta + S)", {"S": [1, 2, 6, 18], "y": [3, 4.5, 6.75, 8.1]})


def test_a_line_has_its_worked_values():
    f = symreg.bind("y = m*x + b", A)
    assert f.parameters == ("m", "b")
    assert f.value([1, 1]) == pytest.approx(54, rel=1e-14)
    np.testing.assert_allclose(f.grad([1, 1]), [-122, -24], rtol=1e-14)
    assert f.hessian([1, 1]).tolist() == [[140, 28], [28, 8]]
    assert f.residuals([1, 1]).tolist() == [1, 1, 4, 6]
    assert f.jacobian([1, 1]).tolist() == [[-1, -1], [-2, -1], [-4, -1], [-7, -1]]


def test_scipy_takes_the_functions_as_they_are():
    f = symreg.bind(*SATURATION)
    newton = minimize(f.value_and_grad, [5, 1], jac=True, hess=f.hessian, method="trust-exact")
    np.testing.assert_allclose(newton.x, [9, 2], rtol=1e-5)
    np.testing.assert_allclose(least_squares(f.residuals, [5, 1], f.jacobian).x, [9, 2], rtol=1e-7)


def test_residuals_carry_weights_and_penalties():
    f = symreg.bind("y = a*x^b", A | {"w": [1, 4, 9, 0]}, loss="mean(w*residual^2) + b^2")
    assert f.residuals([1, 1]) == pytest.approx([2, 4, 15, 0, 2])
    assert f.jacobian([1, 1])[-1].tolist() == [0, 2]
    assert f.value([1, 1]) == pytest.approx(249 / 4)


@pytest.mark.filterwarnings("error")
def test_a_linear_model_is_as_safe_at_the_edges_as_any_other():
    data = {"x": [0, 1], "y": [1, 3]}
    assert symreg.bind("y = a*x*log(x) + b", data).value([1, 1]) == pytest.approx(4)
    assert np.isnan(symreg.bind("y = a*log(x - 1/2)", data).value([1]))
    assert symreg.bind("y = m*x + b", data).value([1e300, 0]) == np.inf


def test_a_loss_that_is_no_sum_of_squares_has_no_residuals():
    with pytest.raises(symreg.ModelError, match="no sum of squares"):
        symreg.bind("y = m*x + b", A, loss="mae").residuals([1, 1])


def test_an_objective_needs_no_data():
    f = symreg.bind("(1 - x)^2 + 100*(y - x^2)^2")
    assert f.grad([2, 1]).tolist() == [2402, -600]
    assert f.hessian([1, 1]).tolist() == [[802, -400], [-400, 200]]


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x.astype(np.int8),
        lambda x: x.astype(np.float32),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: x[:, None],
    ],
)
def test_any_kind_of_column_gives_the_float64_answer(form):
    x = np.arange(1.0, 100)
    plain, other = (symreg.bind("y = a*x^2*exp(-k*x)", {"x": c, "y": c}) for c in (x, form(x)))
    assert other.grad([1, 0.1]).tolist() == plain.grad([1, 0.1]).tolist()


def test_columns_of_unequal_length_are_an_error():
    with pytest.raises(symreg.DataError):
        symreg.bind("y = a*x^b", {"x": [1, 2, 3], "y": [1, 2]})


@pytest.mark.parametrize("model", ["y = m*x + b", "y = m*x^b"])
@pytest.mark.parametrize(
    "theta", [[1], [1, 2, 3], [[1, 2]], "ab", None, [1, None], np.array([1j, 2])]
)
def test_a_theta_of_the_wrong_kind_is_an_error_that_names_the_parameters(model, theta):
    with pytest.raises(symreg.OptionError, match='"m", "b"'):
        symreg.bind(model, A).grad(theta)


def test_changing_an_array_afterwards_does_not_change_the_bound_model():
    x = np.arange(1.0, 50)
    f = symreg.bind("y = a*x^b + c*x", {"x": x, "y": x + 1})
    before = f.value([1, 2, 3])
    x *= 2
    assert f.value([1, 2, 3]) == before


def test_a_model_without_its_data_or_with_an_unset_constant_is_refused():
    with pytest.raises(symreg.DataError, match="needs data"):
        symreg.bind("y = m*x + b")
    with pytest.raises(symreg.ModelError, match="--set lambda"):
        symreg.bind("y = m*x + b", A, loss="sse + lambda*m^2")
