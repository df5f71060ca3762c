"""A derivative is right or NaN: beside a removable 0/0, at kinks that cancel, and in tails."""

from pathlib import Path
from random import Random

import numpy as np
import pytest

import symreg
from symreg.core.resolve import resolve
from symreg.kernels import bind_block
from symreg.kernels.numba_gradient import row_function
from tests.kernels.oracle import exact
from tests.kernels.targets import ALL, LIBRARY

DISTANCES = [0, 2e-16, -1e-9, 1e-5, -2e-3, 0.03, -0.08, 0.2, 0.45, 1]
INTERPRETED = {"interpreted": LIBRARY["interpreted"]}
BINOMIAL = "-sum(dead*log(prediction) + (total - dead)*log(1 - prediction))"
STABLE_BCE = "mean(max(prediction,0) - prediction*y + log(1+exp(-abs(prediction))))"
TWO_RATES = "A*ka/(ka-ke)*(exp(-ke*x)-exp(-ka*x))"


def by_descent(problem, points):
    found = []
    for theta, block in points:
        table, out = np.column_stack(block), np.empty(len(theta))
        row_function(problem)(np.array(theta, float), table, np.arange(len(table)), len(table), out)
        found.append((None, out))
    return found


def holds_nine_digits(model, names, points, targets=LIBRARY, digits=320):
    """Each point is theta and the rows of x."""
    problem = resolve(f"y = {model}", params=names.split())
    order = [names.split().index(name) for name in problem.parameters]
    points = [
        ([theta[k] for k in order], [np.array(x, float), np.full(len(x), -1.5)])
        for theta, x in points
    ]
    wanted = [exact(problem, block, theta, digits, nudge=True) for theta, block in points]
    for name, run in targets.items():
        for point, found, true in zip(points, run(problem, points), wanted, strict=True):
            for got, right in zip(found, true, strict=False):
                if got is not None:
                    # A derivative that is itself passing through 0 is measured against the loss.
                    tolerance = 1e-9 * max(np.abs(right).max(), 1e-4 * abs(true[0]))
                    assert np.abs(got - right).max() <= tolerance, (model, name, point)


TEXTBOOK = {
    "a + b*(x^l - 1)/l": ("a b l", lambda d: ([1, 2, d], [1, 2, 5])),
    TWO_RATES: ("A ka ke", lambda d: ([10, 0.5 + d, 0.5], [0, 1, 3000])),
    "a*(sin(k*(x - c))/(k*(x - c)))^2": ("a k c", lambda d: ([2, 0.8, d], [0])),
    "a*(1/tanh(k*x) - 1/(k*x))": ("a k", lambda d: ([2, 0.8], [d])),
}
SPELLINGS = {
    "b*x^l/l - b/l": ("b l", lambda d: ([2, d], [2, 5])),
    "a*sinc(k*x)^2": ("a k", lambda d: ([2, 0.8], [d])),
    "a*x^3/(exp(x/T) - 1)": ("a T", lambda d: ([2, 0.8], [d])),
    "(x/T)^2*exp(x/T)/(exp(x/T) - 1)^2": ("T", lambda d: ([0.8], [d, 800])),
    "b*((1 - exp(-x/T))/(x/T) - exp(-x/T))": ("b T", lambda d: ([2, 0.8], [d, 1])),
    "(exp(-x/a) - exp(-x/b))/(1/a - 1/b)": ("a b", lambda d: ([2, 2 + d], [1.3])),
    "exp(-(1 + g*x)^(-1/g))": ("g", lambda d: ([d], [0.5, 4])),
    "(x - a)/(log(x) - log(a))": ("a", lambda d: ([2 + d], [2])),
    "(sin(R*x) - R*x*cos(R*x))/(R*x)^3": ("R", lambda d: ([1], [d])),
    "(sqrt(b^2 + 4*a*x) - b)/(2*a)": ("a b", lambda d: ([d / 20, 1], [1.3])),
    "(erf(x + w) - erf(x))/w": ("w", lambda d: ([d], [0.5])),
    "sin(5*k*x)/sin(k*x)": ("k", lambda d: ([1 + d], [0, np.pi])),
    "cos(pi*k*x)/(1 - (2*k*x)^2)": ("k", lambda d: ([1 + d], [0.5, -0.5])),
    "cos(sqrt(k)*x) + sin(sqrt(k)*x)/sqrt(k)": ("k", lambda d: ([abs(d)], [1.3])),
    "(a^2 - 1)*x/(a^a - 1)": ("a", lambda d: ([1 + d], [2])),
    "x*(exp(2*a) - exp(2))/(a*exp(a) - exp(1))": ("a", lambda d: ([1 + d], [2])),
    "x*(a^2 - 4)/(2^a - 4)": ("a", lambda d: ([2 + d], [2])),
    "x*(a - pi/2)*tan(a)": ("a", lambda d: ([np.pi / 2 + d], [2])),
    "sin(a*x)*gamma(a)": ("a", lambda d: ([d], [2])),
    "x*(digamma(a) + 1/a)": ("a", lambda d: ([d], [2])),
    "x*acos(a)/sqrt(1 - a^2)": ("a", lambda d: ([1 - abs(d)], [2])),
    "(asin(a*x) + pi/2)/sqrt(1 + a*x)": ("a", lambda d: ([(abs(d) - 1) / 2], [2])),
    "b*acos(x/a)^2": ("a b", lambda d: ([2 + abs(d), 3], [2])),
    "log(sinh(k*x)/(k*x))": ("k", lambda d: ([2], [d, 500])),
    "exp(-a*x)/((b-a)*(c-a)) + exp(-b*x)/((a-b)*(c-b)) + exp(-c*x)/((a-c)*(b-c))": (
        "a b c",
        lambda d: ([0.5, 0.5 + d, 0.5 - 0.4 * d], [1.3]),
    ),
}


@pytest.mark.parametrize("model", TEXTBOOK)
def test_every_target_holds_nine_digits_beside_a_removable_singularity(model):
    names, at = TEXTBOOK[model]
    holds_nine_digits(model, names, map(at, DISTANCES), ALL)


def test_descent_holds_nine_digits_beside_a_removable_singularity():
    names, at = TEXTBOOK[TWO_RATES]
    holds_nine_digits(TWO_RATES, names, map(at, DISTANCES[::3]), {"descent": by_descent})


@pytest.mark.parametrize("model", SPELLINGS)
def test_a_singularity_is_removed_however_it_is_spelt(model):
    names, at = SPELLINGS[model]
    holds_nine_digits(model, names, map(at, DISTANCES), INTERPRETED, digits=420)


def random_function(rng, depth):
    """A smooth function of `{0}`, as text."""
    if depth == 0:
        return rng.choice(["{0}", "{0}*x", "b*{0}", "{0}/x", "({0} + b)"])
    u, v = random_function(rng, depth - 1), random_function(rng, rng.randrange(depth))
    calls = [f"{f}({u}/2)" for f in ("exp", "sin", "cos", "tanh", "atan", "sinh")]
    others = [f"log(9 + {u})", f"sqrt(9 + {u})", f"x^({u})", f"exp({u}/3)*{v}", f"({v}/(9 + {u}))"]
    return f"({rng.choice(calls + others)})"


@pytest.mark.parametrize("seed", range(12))
def test_a_random_difference_quotient_agrees_with_mpmath_at_any_distance(seed):
    rng = Random(seed)
    f = random_function(rng, rng.choice([1, 2])).format
    start = rng.choice(["0", "b", "x"])
    gap = rng.choice(["{}", "sin({})", "(exp({}) - 1)", "tanh({})"]).format(f"(a - {start})")
    model = rng.choice(["({0} - {1})/{2}", "{0}/{2} - {1}/{2}", "(({0} - {1})/{2})^2"])
    model = "b*x + " + model.format(f("a"), f(start), gap)
    b, x = rng.uniform(0.5, 1.5), rng.uniform(0.5, 2)
    origin = {"0": 0, "b": b, "x": x}[start]
    distances = [
        0,
        1,
        *(rng.choice([-1, 1]) * 10 ** -rng.uniform(0, top) for top in (16, 8, 3, 2, 1)),
    ]
    holds_nine_digits(model, "a b", [([origin + d, b], [x]) for d in distances], INTERPRETED)


@pytest.mark.parametrize("rate", [1e-12, 1e-5, 1e-3, 0.5])
def test_a_quotient_with_no_series_is_right_or_nan(rate):
    problem = resolve("y = k*x", "log(mean(exp(prediction*y)))/k")
    block = [np.array([1.0, 2]), np.array([1.0, 3])]
    found = bind_block(problem, block).derivatives([rate], 2)
    for got, true in zip(found, exact(problem, block, [rate], 150), strict=True):
        assert (rate < 0.5 and np.isnan(got).all()) or got == pytest.approx(true, rel=1e-9)


def test_a_quotient_whose_zero_has_no_formula_is_right_or_nan():
    model, root = "x*(a^2 - cos(a)^2)/(a - cos(a))", 0.7390851332151607
    problem, block = resolve(f"y = {model}"), [np.array([2.0]), np.array([-1.5])]
    for gap in (1e-13, 1e-8, 1e-5, 1e-3, 0.02, 0.3):
        found = bind_block(problem, block).derivatives([root - gap], 2)
        for got, true in zip(found, exact(problem, block, [root - gap], 150), strict=True):
            assert (gap < 0.3 and np.isnan(got).all()) or got == pytest.approx(true, rel=1e-9)


@pytest.mark.parametrize("compiled", [False, True])
def test_rows_near_a_singularity_are_found_among_many_far_ones(compiled):
    x = np.random.default_rng(0).permutation(np.r_[np.linspace(1, 9, 3000), 0, 1e-9, 0.05])
    bound = bind_block(resolve("y = a*sin(k*x)/(k*x)"), [x, 0 * x], compiled=compiled)
    np.testing.assert_allclose(bound.predict([2, 1]), 2 * np.sinc(x / np.pi), atol=1e-14)
    assert bound.grad([2, 1])[0] == pytest.approx(4 * (np.sinc(x / np.pi) ** 2).sum(), rel=1e-13)


@pytest.mark.parametrize("power", [0, -2.2e-16, 1e-8])
def test_box_cox_has_the_derivatives_of_the_logarithm_at_zero(power):
    bound = symreg.bind("y = (x^l - 1)/l", {"x": [2, 5], "y": [1, 1]})
    found = [bound.value([power]), *bound.grad([power]), *bound.hessian([power])[0]]
    assert found == pytest.approx([0.465573, 1.431193, 5.095889], abs=1e-6)


def test_two_nearly_equal_rates_have_the_slope_of_their_limit():
    bound = symreg.bind(f"y = {TWO_RATES}", {"x": [1, 2, 4], "y": [3, 3.6, 2.7]})
    assert bound.grad([10, 0.5 + 1e-10, 0.5])[1] == pytest.approx(0.876815, abs=1e-6)


def test_a_bare_sinc_has_its_slope_and_curvature_beside_zero():
    bound = symreg.bind("sin(z)/z")
    assert bound.grad([1e-9])[0] == pytest.approx(-1e-9 / 3, rel=1e-12, abs=0)
    assert bound.hessian([1e-9])[0, 0] == pytest.approx(-1 / 3, rel=1e-12)


def test_box_cox_fits_at_a_power_of_zero():
    data = {"x": [1, 2, 4, 8, 16], "y": [0.9, 2.2, 3, 3.8, 5.1]}
    fit = symreg.fit("y = a + b*(x^l-1)/l", data)
    assert list(fit.params.values()) == pytest.approx([1, 1.442695, 0], abs=1e-6)
    assert list(fit.stderr.values()) == pytest.approx([0.210, 0.360, 0.172], abs=5e-4)


def test_a_diffraction_pattern_fits_with_a_row_at_its_centre():
    table = Path(__file__).parent / "tables" / "sinc.csv"
    fit = symreg.fit("y = a*(sin(k*(x-c))/(k*(x-c)))^2", table)
    assert list(fit.params.values()) == pytest.approx([2, 0.8, 0], abs=1e-3)


X = np.arange(-20, 21) / 2
AWAY = np.where(X == 0, 1e-5, X)


@pytest.mark.parametrize(
    ("model", "y", "wanted"),
    [
        ("a*x^3/(exp(x/T) - 1)", 2 * AWAY**3 / np.expm1(AWAY / 1.5), [2, 1.5]),
        ("a*(1/tanh(k*x) - 1/(k*x))", 2 / np.tanh(0.7 * AWAY) - 2 / (0.7 * AWAY), [2, 0.7]),
        ("a*(1 - exp(-x))/x + b", -2 * np.expm1(-AWAY) / AWAY + 1, [2, 1]),
    ],
)
def test_a_curve_with_a_row_on_its_singularity_fits(model, y, wanted):
    fit = symreg.fit(f"y = {model}", {"x": X, "y": y.round(3)})
    assert fit.converged
    assert list(fit.params.values()) == pytest.approx(wanted, abs=2e-3)


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(
    ("loss", "x", "y", "theta", "wanted"),
    [
        ("sum(abs(residual)^2)", [1, 2, 3], [2, 4, 6], [2, 0], [[28, 12], [12, 6]]),
        ("sum(abs(residual)*abs(2*residual)/2)", [1, 2, 3], [2, 4, 6], [2, 0], [[28, 12], [12, 6]]),
        ("sum(max(residual,0)^2 + min(residual,0)^2)", [1, 2], [2, 4], [2, 0], [[10, 6], [6, 4]]),
        (STABLE_BCE, [1, 2, -1], [1, 0, 1], [0, 0], [[1 / 2, 1 / 6], [1 / 6, 1 / 4]]),
    ],
)
def test_kinks_that_cancel_leave_the_true_curvature(target, loss, x, y, theta, wanted):
    hessian = ALL[target](resolve("y = m*x + b", loss), [(theta, [x, y])])[0][2]
    np.testing.assert_allclose(hessian, wanted, rtol=1e-14)


def test_kinks_that_cancel_leave_the_true_slope():
    assert symreg.bind("sign(z)*abs(z)").grad([0])[0] == 1


def test_squared_absolute_residuals_have_the_standard_errors_of_least_squares():
    data = {"x": [1, 2, 3, 4], "y": [2, 4, 6, 9]}
    fit = symreg.fit("y = m*x + b", data, loss="sum(abs(residual)^2)")
    assert list(fit.stderr.values()) == pytest.approx([0.03**0.5, 0.225**0.5])


@pytest.mark.parametrize("target", ALL)
def test_the_logarithm_of_a_normal_tail_is_finite(target):
    problem = resolve("y = log((1 + erf(z*x/sqrt(2)))/2)", "sum(prediction + 0*y)", params=["z"])
    block = [[1.0]] * len(problem.columns)
    value, slope, curvature = ALL[target](problem, [([-40], block)])[0]
    found = [value, slope[0], curvature[0][0]]
    assert found == pytest.approx([-804.6084420137538, 40.02496884720726, -0.999377331621], 1e-11)


@pytest.mark.parametrize(
    ("model", "far"),
    [
        ("log(Phi(a + b*x))", [-1e6, -40]),
        ("dnorm(a + b*x)/Phi(a + b*x)", [-1e6, -40]),
        ("log(erfc(a - b*x))", [-1e6, -40]),
        ("log(Phi(a - b*x) - Phi(-b*x))", [-9]),
        ("exp(a*(a - 2*b*x))*erfc(a - b*x)", [-20]),
        ("log(softplus(a + b*x))", [-800]),
        ("log(dnorm(a + b*x))", [-1e6, -40]),
        ("log(dnorm(x - a) + dnorm(x - b))", [-1e3, 60]),
        ("log(sigmoid(b*x + a) - sigmoid(b*x))", [-90, 60]),
        ("log(gamma(a + b*x^2))", [30]),
        ("gamma(a + x^2)/gamma(b + x^2)", [30]),
        ("(800*b)^(x^2)*exp(-800*b)/gamma(a + x^2)", [30]),
        ("log(1 - exp(-exp(a + b*x)))", [-90]),
    ],
)
def test_logarithms_and_ratios_of_tails_hold_nine_digits(model, far):
    points = [([0.3, 1.1], [x]) for x in (*far, -7, -5, 1)]
    holds_nine_digits(model, "a b", points, digits=110)


def test_the_logarithm_of_a_probability_near_one_keeps_its_digits():
    assert symreg.bind("log(Phi(z))").value([10]) == pytest.approx(
        -7.619853024160527e-24, abs=0, rel=1e-12
    )


@pytest.mark.parametrize("link", ["Phi(a + b*x)", "(1 + erf((a + b*x)/sqrt(2)))/2"])
def test_a_probit_fits_with_one_far_row(link):
    x, y = [-3, -2, -1, 0, 1, 2, 3], [0, 0, 1, 0, 1, 1, 1]
    near = symreg.fit(f"y = {link}", {"x": x, "y": y}, loss="bce")
    data = {"x": [*x, 500], "y": [*y, 1]}
    far = symreg.fit(f"y = {link}", data, loss="bce", start={"a": 0, "b": -1})
    assert far.converged
    assert dict(far.params) == pytest.approx(dict(near.params), rel=1e-7)


@pytest.mark.parametrize(
    ("link", "slope", "targets"),
    [
        ("Phi(z)", 0.9, ALL),
        ("(1 + erf(z))/2", -0.9, LIBRARY),
        ("1 - exp(-exp(z))", 0.9, LIBRARY),
        ("1 - exp(-exp(z))", -0.9, LIBRARY),
        ("exp(-exp(-z))", 0.9, LIBRARY),
        ("sigmoid(a - b/x)", 0.9, LIBRARY),
    ],
)
def test_a_control_that_is_predicted_with_certainty_adds_nothing(link, slope, targets):
    problem = resolve(f"y = {link.replace('z', '(a + b*log(x))')}", "bce")
    x, y = np.array([0.0, 2, 3]), np.array([slope < 0, 1.0, 0])
    wanted = exact(problem, [x[1:], y[1:]], [0.3, slope], 100)
    for name, run in targets.items():
        for got, true in zip(run(problem, [([0.3, slope], [x, y])])[0], wanted, strict=True):
            np.testing.assert_allclose(1.5 * np.array(got), true, rtol=1e-11, err_msg=name)


def test_a_probit_of_the_log_dose_fits_with_its_controls():
    model, x, y = "y ~ Binomial(10, Phi(a + b*log(x)))", [0, 1, 2, 4, 8], [0, 1, 4, 7, 9]
    fit = symreg.fit(model, {"x": x, "y": y})
    # From R's glm, on the other rows.
    assert dict(fit.params) == pytest.approx({"a": -1.17787728, "b": 1.21609316}, rel=1e-6)
    assert dict(fit.stderr) == pytest.approx({"a": 0.40647809, "b": 0.33462203}, rel=1e-6)


def test_a_dose_of_zero_on_a_logarithmic_scale_changes_nothing():
    model = "dead/total = 1/(1+exp(b*(log(conc)-log(LD))))"
    data = {"conc": [0, 100, 200, 400, 800, 1600], "dead": [0, 3, 9, 17, 26, 30], "total": [30] * 6}
    fit = symreg.fit(model, data, loss=BINOMIAL)
    assert list(fit.params.values()) == pytest.approx([-2.09744, 313.695], rel=3e-6)
    dosed = symreg.fit(model, {name: column[1:] for name, column in data.items()}, loss=BINOMIAL)
    assert dict(fit.stderr) == pytest.approx(dict(dosed.stderr), rel=1e-6)


@pytest.mark.parametrize(
    ("quotient", "limit", "slope"),
    [
        ("(sigmoid(k*x) - 1/2)/k", 1 / 4, 0),
        ("(softplus(k*x) - log(2))/k", 1 / 2, 1 / 8),
        ("(sinc(k*x) - 1)/k^2", -1 / 6, 0),
        ("(abs(1 + k*x) - 1)/k", 1, 0),
        ("((1 + k*x)^(1/k) - exp(x))/k", -np.e / 2, 11 * np.e / 24),
    ],
)
def test_at_zero_a_quotient_has_the_first_terms_of_its_series(quotient, limit, slope):
    bound = symreg.bind(f"y = a*{quotient}", {"x": [1.0], "y": [0.0]})
    assert bound.slopes([1, 0])[0] == pytest.approx([limit, slope])
