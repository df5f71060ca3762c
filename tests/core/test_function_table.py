import mpmath as mp
import pytest
import sympy as sp

import symreg
from symreg.core import tree as t
from symreg.core.function_table import FUNCTIONS
from symreg.core.functions import standard
from symreg.core.resolve import resolve
from symreg.core.steps import Scope
from symreg.core.symbolic import from_sympy, symbol, to_sympy
from symreg.core.text import to_text
from symreg.document import latex, steps_in
from symreg.proof import equal, evaluate
from symreg.proof.function_table import RULES

A = t.Name("a")


def tree_of(text):
    return resolve(f"y = {text}", inputs=["x"]).prediction


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_checker_agrees_with_each_record(name):
    function = FUNCTIONS[name]
    tree = t.call(name, *(t.call(">", A, 0), A**2, A)[-function.arity :])
    value = standard(to_sympy(tree)).xreplace({symbol(A): sp.Rational(3, 4)})
    assert RULES[name].piecewise == function.piecewise
    assert float(evaluate(tree, {A: 0.75}, 1)) == pytest.approx(float(value), rel=1e-14)
    if function.slope:
        with mp.workdps(30):
            wanted = mp.diff(lambda a: evaluate(tree, {A: a}, 1), 0.75)
            assert abs(evaluate(function.slope(A), {A: 0.75}, 1) - wanted) < 1e-25
        for slope in (function.slope(A), from_sympy(to_sympy(t.Partial(tree, (A,))))):
            assert equal(t.Partial(tree, (A,)), slope, Scope()) == "proved"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("np.arctan(a*x)", "atan(a*x)"),
        ("np.power(x, a) + pow(a, 2)", "x^a + a^2"),
        ("np.maximum(a, x) + pmin(a, x, 1)", "max(a, x) + min(min(a, x), 1)"),
        ("pnorm(a*x) + scipy.stats.norm.cdf(x) + Φ(a)", "Phi(a*x) + Phi(x) + Phi(a)"),
        ("scipy.special.gammaln(a*x)", "lgamma(a*x)"),
        ("np.sinc(a*x)", "sinc(pi*a*x)"),
        ("ifelse(x ≥ 1, a, 0)", "where(x >= 1, a, 0)"),
        ("np.where(x, a, 0)", "where(x != 0, a, 0)"),
        ("a*(0 < x <= 1)", "a*(0 < x)*(x <= 1)"),
    ],
)
def test_other_spellings_mean_the_same_and_are_written_back(typed, meant):
    assert tree_of(typed) == tree_of(meant) == tree_of(to_text(tree_of(typed)))


def test_a_function_s_name_without_a_bracket_is_an_ordinary_name():
    assert resolve("y = gamma x + Phi*gamma(k)").parameters == ("gamma", "Phi", "k")
    assert resolve("power(t) = a*t").parameters == ("a",)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("asinh(a*x)", r"log\(x \+ sqrt"),
        ("np.powr(x, a)", r'Did you mean "power"\?$'),
        ("lgama(a*x)", 'Did you mean "lgamma"'),
        ("where(x > 0, a)", "three arguments"),
    ],
)
def test_an_unknown_function_gets_useful_advice(text, advice):
    with pytest.raises(symreg.ModelError, match=advice):
        tree_of(text)


def test_the_checker_tells_strict_comparisons_from_loose_ones():
    strict, loose, below = (tree_of(f"a*(x {sign} 5)") for sign in (">", ">=", "<"))
    assert equal(strict, loose, Scope()) == "false"
    assert equal(loose + below, A, Scope()) == "proved"
    assert equal(tree_of("where(x, a, 0)"), A, Scope()) == "false"


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("lgamma(a)", r"\ln\Gamma(a)"),
        ("trigamma(a)", r"\psi'(a)"),
        ("Phi(a)", r"\Phi(a)"),
        ("(a <= 1)", r"\mathbf{1}[a\leq1]"),
        ("where(a > 0, a, 1)", r"\begin{cases}a&a>0\\1&a\leq0\end{cases}"),
    ],
)
def test_functions_are_printed_as_in_a_textbook(text, printed):
    assert latex(resolve(text).objective).replace(" ", "") == printed


@pytest.mark.parametrize("name", [f.name for f in FUNCTIONS.values() if f.typed and f.slope])
def test_a_model_in_any_function_is_derived_in_proved_steps(name):
    derivation = symreg.derive(f"y = a*{name}(b*x)")
    assert {step.verdict for step in steps_in(derivation.blocks)} == {"given", "proved"}
    assert "∂L/∂b" in str(derivation)
