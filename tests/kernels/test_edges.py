import numpy as np
import pytest

from symreg.core.resolve import resolve
from symreg.kernels import bind_block
from tests.kernels.oracle import exact
from tests.kernels.targets import ALL, LIBRARY

ZERO, LARGE, TINY = [0, 0.5, 7], [-800, -40, 0.3, 800], [1e-20, 2e-12, 1e-9]

AT_ZERO = {
    "a*x^b": [2, 0.5],
    "(a*x)^b": [2, 0.5],
    "a*exp(b*log(x))": [2, 0.5],
    "a*x^b*exp(-c*x)": [2, 0.7, 0.3],
    "V*x^h/(K^h + x^h)": [2, 1.3, 0.4],
    "d + (a - d)/(1 + (K/x)^h)": [0.2, 2, 3, 1.3],
    "d + (a - d)*x^h/(x^h + K^h)": [0.2, 2, 0.8, 3],
    "a*exp(-exp(b*(log(x) - log(c))))": [2, 1.3, 3],
    "a/(1 + (x/K)^h)": [2, 3, -1.3],
    "a/(1 + exp(h*(log(x) - log(K))))": [2, -1.3, 3],
    "a/(1 + 10^((c - log10(x))*h))": [2, 0.3, 1.2],
    "a/(1 + (x/K)^h)^g": [2, 3, -1.2, 0.7],
    "V/(1 + K/x)": [2, 3],
    "a*(1 - exp(-(x/s)^k))": [2, 3, 0.7],
    "a*(1 - exp(-k*x))^c": [2, 0.3, 0.7],
    "a*exp(-b/x)/x^2": [2, 3],
    "exp(-(log(x) - m)^2/s)/x": [0.3, 0.7],
    "a*x*log(x/b)": [2, 3],
    "sqrt(a*x + b*x^2)": [2, 3],
    "a*max(0, x - c)^b": [2, 1, 0.6],
    "a*2^(-x^b)": [2, 0.5],
    "a*exp(-b*x^(-c))": [2, 3, 0.7],
}
AT_800 = {
    "a/(1 + exp(-k*(x - c)))": [2, 1, 0.3],
    "(a + b*exp(k*x))/(1 + exp(k*x))": [2, 3, 1],
    "K*P*exp(r*x)/(K + P*(exp(r*x) - 1))": [5, 1, 1],
    "a/(1 + exp(-k*x))^(1/d)": [2, 1, 0.7],
    "a*exp(-b*exp(-c*x))": [2, 3, 1],
    "a*log(1 + exp(k*x))": [2, 1],
    "log(1 + a*exp(k*x))": [3, 1],
    "a*log(1 - 1/(1 + exp(-k*x)))": [2, 1],
    "exp(a*x)/(1 + exp(a*x) + exp(b*x))": [1, 1.001],
    "a*(exp(k*x) - exp(-k*x))/(exp(k*x) + exp(-k*x))": [2, 1],
    "a*log(cosh(k*x))": [2, 1],
    "a*exp(k*x)*sigmoid(-k*x)": [2, 1],
    "a*exp(k*x - exp(k*x))": [2, 1],
    "a/cosh(k*x)^2": [2, 1],
    "a/cosh(k*x)": [2, 1],
    "a*x/sinh(k*x)": [2, 1],
    "a/(exp(k*x) + exp(-b*x))": [2, 1, 1.1],
    "a*log((1 + tanh(k*x))/2)": [2, 1],
    "a*log(1 - tanh(k*x)^2)": [2, 1],
    "a*log(exp(k*x)/(1 + exp(k*x)))": [2, 1],
    "log(exp(a*x)/(exp(a*x) + exp(b*x)))": [1, -0.2],
}
NEAR_ZERO = ["a*(1 - exp(-k*x))", "a - a*exp(-k*x)", "a*log(1 + k*x)", "a*(1 - cos(k*x))"]
NEAR_ZERO += ["a*log(1 - exp(-k*x))", "a*log(cosh(k*x))", "a*(cosh(k*x) - 1)"]
NEAR_ZERO += ["a*(sqrt(1 + k*x) - 1)", "a*((1 + x)^k - 1)"]


def agrees(model, loss, theta, x, y, digits=150, atol=0.0):
    problem, block = resolve(model, loss), [np.array(x, float), np.array(y, float)]
    wanted = exact(problem, block, theta, digits)
    for name, run in LIBRARY.items():
        for got, true in zip(run(problem, [(theta, block)])[0], wanted, strict=True):
            np.testing.assert_allclose(got, true, rtol=2e-12, atol=atol, err_msg=name)


@pytest.mark.parametrize("model", AT_ZERO)
def test_a_model_takes_its_limit_at_zero(model):
    agrees(f"y = {model}", "sse", AT_ZERO[model], ZERO, [1, 2, 3])


@pytest.mark.parametrize("model", AT_800)
def test_exponentials_do_not_overflow_on_the_way_to_a_finite_value(model):
    agrees(f"y = {model}", "sse", AT_800[model], LARGE, [1, 2, 0.5, 3], digits=800)


@pytest.mark.parametrize("model", NEAR_ZERO)
def test_a_difference_from_one_keeps_its_digits(model):
    agrees(f"y = {model}", "sse", [2, 1], TINY, [0, 0, 0])


@pytest.mark.parametrize("y", [[1, 0, 1, 0], [0, 0, 1, 1]])
@pytest.mark.parametrize(
    "model",
    [
        "exp(w*x)/(1 + exp(w*x))",
        "(1 + tanh(w*x/2))/2",
        "0.9*sigmoid(w*x)",
        "exp(w*x)/(exp(w*x) + exp(x/4))",
    ],
)
def test_cross_entropy_is_finite_at_any_logit(model, y):
    agrees(f"y = {model}", "bce", [1], LARGE, y, digits=450)


@pytest.mark.parametrize("model", ["1/(1 + a*exp(-w*x))", "a + (1 - a)/(1 + exp(-w*x))"])
def test_cross_entropy_is_finite_where_one_minus_the_model_underflows(model):
    # In the Hessian, terms of the size of x² cancel.
    agrees(f"y = {model}", "bce", [0.2, 1], LARGE, [1, 0, 1, 0], 450, atol=800**2 * 2.0**-52)


@pytest.mark.parametrize(
    ("model", "loss", "theta"),
    [("a*x", "poisson", [2]), ("a*x^b", "poisson", [2, 0.7]), ("x^h/(K^h + x^h)", "bce", [1.2, 3])],
)
def test_a_response_of_zero_switches_off_the_logarithm_of_zero(model, loss, theta):
    agrees(f"y = {model}", loss, theta, ZERO, [0, 1, 0])


def test_a_row_where_the_model_is_undefined_has_no_slope():
    jacobian = bind_block(resolve("y = a*log(x - c)"), [[0, 3], [1, 1]]).jacobian([2, 1])
    np.testing.assert_allclose(jacobian, [[np.nan, np.nan], [-np.log(2), 1]])


def test_a_saturated_sigmoid_keeps_the_digits_of_its_slope():
    bound = bind_block(resolve("y = a*exp(k*x)/(1 + exp(k*x))"), [[50.0], [0.0]])
    assert bound.jacobian([2, 1])[0, 1] == pytest.approx(-100 * np.exp(-50), rel=1e-14, abs=0)


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(
    ("model", "loss", "x", "y", "theta", "wanted"),
    [
        ("a*x^b", "sse", [0, 1, 4, 9], [0, 3, 24, 81], [1, 1], [5588, [-1460, -3069.41015]]),
        ("1/(1 + exp(-w*x))", "bce", [-800, 40, 800], [1, 0, 1], [1], [280, [280]]),
        (
            *("sigmoid(w*x + b)", "bce", [-1, 0, 2, 3], [0, 1, 0, 1], [0, 0]),
            [np.log(2), [-1 / 4, 0], [[7 / 8, 1 / 4], [1 / 4, 1 / 4]]],
        ),
        (
            *("m*x + b", "huber(1)", [1, 2, 3], [1.5, 2, 9], [1, 0]),
            [15 / 8, [-7 / 6, -1 / 2], [[5 / 3, 1], [1, 2 / 3]]],
        ),
        ("m*x + b", "mae", range(5), [1, 3, 5, 7, 40], [2, 1], [31 / 5, [-4 / 5, -1 / 5]]),
        ("m*x + b", "sqrt(mse)", [1, 2], [3, 5], [2, 1], [0, [0, 0]]),
    ],
)
def test_every_target_gives_the_worked_values(target, model, loss, x, y, theta, wanted):
    got = ALL[target](resolve(f"y = {model}", loss), [(theta, [x, y])])[0]
    for found, true in zip(got, wanted, strict=False):
        np.testing.assert_allclose(found, true, rtol=1e-9)


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(
    ("model", "loss", "x"),
    [("max(0, sqrt(a*x))", "mae", -1), ("a*x", "poisson", -1), ("abs(x)/(a*x)", "sse", 0)],
)
def test_an_undefined_model_gives_nan_and_no_plausible_number(target, model, loss, x):
    value, gradient, _ = ALL[target](resolve(f"y = {model}", loss), [([2], [[3, x], [1, 0]])])[0]
    assert np.isnan(value)
    assert np.isnan(gradient).all()


@pytest.mark.parametrize("model", ["a*x^0.3", "a*x*log(x)", "x^a/(1 + x^a)", "log(a*x)"])
def test_the_rules_for_zero_do_not_reach_negative_numbers(model):
    for run in LIBRARY.values():
        assert np.isnan(run(resolve(f"y = {model}"), [([1.5], [[-1, 2], [0, 1]])])[0][0])
