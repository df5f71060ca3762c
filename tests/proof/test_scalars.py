"""Identities of scalars. Each true one is both proved and tested, and each false one refused."""

import pytest

from symreg.proof import equal, evaluate
from symreg.proof.meaning import Meaning
from symreg.proof.trials import vanishes
from tests.proof.shorthand import CENTRED, read, scope

PLAIN = scope(["w", "s"])
LINE = scope(["Sxx", "Syy"], r="y - (m*x + b)", L="sum(r^2)", **CENTRED)
LOGISTIC = scope(z="m*x + b", p="sigmoid(z)", L="-mean(y*log(p) + (1 - y)*log(1 - p))")
HILL = scope(p="V*x^h/(K^h + x^h)")
HUBER = scope(["k"], r="y - m*x", c="max(-k, min(k, r))")
NOISY = scope(noise=[("eps", "s^2"), ("new", "s^2")], y="m*x + b + eps", **CENTRED)
WEIGHTED = scope(["w"], [("eps", "s^2/w")], y="m*x + eps")

TRUE = [
    (PLAIN, "sum(a*x + b)", "a*sum(x) + n*b"),
    (PLAIN, "sum(x/(K + x)) + K*sum(1/(K + x))", "n"),
    (PLAIN, "sum(x*sum(y))", "sum(x)*sum(y)"),
    (PLAIN, "sqrt(s^2)", "s"),
    (PLAIN, "sqrt(a^2)", "abs(a)"),
    (PLAIN, "log(a^2*w)", "2*log(abs(a)) + log(w)"),
    (PLAIN, "log(s*w)", "log(s) + log(w)"),
    (PLAIN, "sqrt(8)*sqrt(x)^2", "2*sqrt(2)*x"),
    (PLAIN, "d(tan(a*x), a)", "x*(1 + tan(a*x)^2)"),
    (PLAIN, "d(tanh(a*x), a)", "x*(1 - tanh(a*x)^2)"),
    (PLAIN, "d(erf(a), a, a)", "-4*a*exp(-a^2)/sqrt(pi)"),
    (PLAIN, "d(log10(a) + atan(-a), a)", "1/(a*log(10)) - 1/(a^2 + 1)"),
    (PLAIN, "d(softplus(a), a)", "(1 + tanh(a/2))/2"),
    (PLAIN, "d((1 + a*x)^(-1/b), a)", "-x/b*(1 + a*x)^(-1/b - 1)"),
    (PLAIN, "d(sum(abs(y - a*x)), a)", "-sum(x*sign(y - a*x))"),
    (PLAIN, "max(a, b) + min(a, b)", "a + b"),
    (PLAIN, "sign(max(a, 0)^2)", "step(a)"),
    (PLAIN, "d(log(sum(exp(a*x))), a)", "sum(x*exp(a*x))/sum(exp(a*x))"),
    (
        PLAIN,
        "log(prod(exp(-r^2/(2*s^2))/sqrt(2*pi*s^2)))",
        "-n/2*log(2*pi*s^2) - sum(r^2)/(2*s^2)",
    ),
    (LINE, "d(L, m)", "-2*sum(x*r)"),
    (LINE, "d(L, r)", "2*r"),
    (LINE, "d(L, m, m)*d(L, b, b) - d(L, m, b)^2", "4*n*Sxx"),
    (LINE, "Sxy", "sum(x*y) - n*xbar*ybar"),
    (LINE, "(Sxy/sqrt(Sxx*Syy))^2", "1 - sum((y - slope*x - intercept)^2)/Syy"),
    (LINE, "slope", "Sxy/sqrt(Sxx*Syy)*sqrt(Syy/(n - 1))/sqrt(Sxx/(n - 1))"),
    (LOGISTIC, "d(L, m)", "mean((p - y)*x)"),
    (LOGISTIC, "d(L, m, b)", "mean(p*(1 - p)*x)"),
    (LOGISTIC, "d(p, z)", "p*(1 - p)"),
    (LOGISTIC, "log(prod(p^y*(1 - p)^(1 - y)))", "-n*L"),
    (HILL, "d(p, h)", "V*x^h*K^h*(log(x) - log(K))/(K^h + x^h)^2"),
    (HILL, "d(p, K)", "-V*h*x^h*K^(h - 1)/(K^h + x^h)^2"),
    (HUBER, "d(sum(c*(r - c/2)), m)", "-sum(c*x)"),
    (HUBER, "d(c, r)", "step(k - abs(r))"),
    (HUBER, "d(c, r)", "step(k - r)*step(k + r)"),
    (NOISY, "E(slope)", "m"),
    (NOISY, "Cov(slope, intercept)", "-s^2*xbar/Sxx"),
    (NOISY, "E(sum((y - slope*x - intercept)^2))", "(n - 2)*s^2"),
    (NOISY, "Var(y - slope*x - intercept)", "s^2*(1 - 1/n - (x - xbar)^2/Sxx)"),
    (NOISY, "Var(new - slope*a - intercept)", "s^2*(1 + 1/n + (a - xbar)^2/Sxx)"),
    (WEIGHTED, "Var(sum(w*x*y)/sum(w*x^2))", "s^2/sum(w*x^2)"),
]

FALSE = [
    (PLAIN, "sum(x*y)", "sum(x)*sum(y)"),
    (PLAIN, "sum(x*y)", "sum(x)*sum(y)/n"),
    (PLAIN, "x*sum(y)", "n*x*y"),
    (PLAIN, "sum(x)", "n*x"),
    (PLAIN, "sum(1)", "3"),
    (PLAIN, "sqrt(a^2)", "a"),
    (PLAIN, "sqrt(b/a^2)", "sqrt(b)/a"),
    (PLAIN, "atan(a) + atan(1/a)", "pi/2"),
    (PLAIN, "(a^2)^(3/2)", "a^3"),
    (PLAIN, "log(a + b)", "log(a) + log(b)"),
    (PLAIN, "abs(a*b)", "a*b"),
    (PLAIN, "sum(sign(x))^2", "n^2"),
    (PLAIN, "sum(sign(x)*y)", "sign(x)*sum(y)"),
    (PLAIN, "min(a, 1000)", "a"),
    (PLAIN, "min(sum(x^2), 10^8)", "sum(x^2)"),
    (PLAIN, "max(abs(a - b), 1/1000)", "abs(a - b)"),
    (PLAIN, "sign(max(a, 0))^2", "1"),
    (PLAIN, "sign(sqrt(max(a, 0)))", "1"),
    (PLAIN, "sign(sum(max(x, 0)))^2", "1"),
    (PLAIN, "(abs(a)^2)^b", "a^6"),
    (PLAIN, "a + exp(-200 - x^2)", "a"),
    (PLAIN, "a*(1 + 10^(-60))", "a"),
    (PLAIN, "(a - a)/(a - a)", "1"),
    (PLAIN, "d(sum((x - mean(x))^2*y), x)", "2*(x - mean(x))*y"),
    (LINE, "d(L, m)", "2*sum(x*r)"),
    (HUBER, "d(sum(c*(r - c/2)), m)", "-sum(r*x)"),
    (NOISY, "Var(slope)", "s^2/sum(x^2)"),
    (NOISY, "E(sum((y - slope*x - intercept)^2))", "(n - 1)*s^2"),
    (NOISY, "E(sum(eps)^2)", "n^2*s^2"),
    (NOISY, "E(exp(eps))", "1"),
    (NOISY, "d(Var(slope), s)", "0"),
    (WEIGHTED, "Var(sum(x*y)/sum(x^2))", "s^2/sum(x^2)"),
]


@pytest.mark.parametrize(("names", "left", "right"), TRUE, ids=[case[1] for case in TRUE])
def test_a_true_identity_is_proved_and_passes_the_numerical_test(names, left, right):
    assert equal(read(left), read(right), names) == "proved"
    assert vanishes(read(left) - read(right), Meaning(names))


@pytest.mark.parametrize(("names", "left", "right"), FALSE, ids=[case[1] for case in FALSE])
def test_a_false_identity_is_refused(names, left, right):
    assert equal(read(left), read(right), names) == "false"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("log(a*b)", "log(a) + log(b)"),
        ("log(a^2)", "2*log(a)"),
        ("sqrt(a*b)", "sqrt(a)*sqrt(b)"),
    ],
)
def test_a_rule_that_narrows_the_domain_is_not_called_proved(left, right):
    assert equal(read(left), read(right), PLAIN) == "tested"


def test_the_variance_of_the_slope_is_sigma_squared_over_sxx():
    assert equal(read("Var(slope)"), read("s^2/Sxx"), NOISY) == "proved"


def test_what_algebra_cannot_settle_is_tested():
    assert equal(read("sin(2*a)"), read("2*sin(a)*cos(a)"), PLAIN) == "tested"


def test_a_narrow_peak_far_from_zero_is_found():
    peak = read("exp(-(x - 2000)^2)")
    assert equal(peak * read("sin(2*a)"), peak * read("2*sin(a)*cos(a)"), PLAIN) == "tested"


def test_a_high_derivative_keeps_its_digits():
    sixth = read("d(sin(2*a), a, a, a, a, a, a)")
    assert equal(sixth, read("-128*sin(a)*cos(a)"), PLAIN) == "tested"


def test_an_expression_too_large_to_multiply_out_is_tested():
    long = "(a + b + f + g + h + x + y)"
    left = read(f"({long}^2 - 1)^20")
    assert equal(left, read(f"({long} - 1)^20*({long} + 1)^20"), PLAIN) == "tested"
    assert equal(left, read(f"({long} - 1)^21*({long} + 1)^19"), PLAIN) == "false"


def test_a_tower_of_exponentials_is_judged():
    tower = "exp(" * 8 + "a" + ")" * 8
    assert equal(read(tower), read(f"2*{tower}"), PLAIN) == "false"


def test_a_tree_is_evaluated_at_a_chosen_point():
    values = {read("x"): [1, 2, 4], read("a"): 3}
    assert evaluate(read("x*sum(a*x^2)/n"), values, 3, row=1) == 42
    assert str(evaluate(read("log(-a)"), values, 3)) == "nan"
