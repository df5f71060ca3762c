from dataclasses import replace

import pytest
import sympy as sp

import symreg
from symreg.core import tree as t
from symreg.core.function_table import FUNCTION_NAMES, FUNCTIONS
from symreg.core.functions import standard
from symreg.core.resolve import resolve
from symreg.core.symbolic import symbol, to_sympy
from symreg.deriving.gradient import rules
from symreg.proof import FalseStep

A = t.Name("a")
D = rules.Derivative(A, frozenset({A}))


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("sin(a) + a^2", "sum"),
        ("3 + sin(a)", "constant_term"),
        ("3*sin(a)", "constant_factor"),
        ("a^3", "power"),
        ("1/a^3", "power"),
        ("(1 + a^2)^0.5", "power_chain"),
        ("1/sin(a)", "reciprocal"),
        ("a/sin(a)", "quotient"),
        ("a*sin(a)*exp(a)", "product"),
        ("2^a", "exponent"),
        ("a^a", "exponent"),
        ("log(a)", "function"),
        ("max(a, a^2)", "corner"),
        ("min(3*a, -a)", "corner"),
        *((f"{f}(a^2)", "chain") for f in FUNCTION_NAMES if FUNCTIONS[f].slope),
        ("where(a > 0, log(a), a^2)", "cases"),
        ("where(a < 0, log(-a), a^2)", "cases"),
        ("a <= 1", "indicator"),
    ],
)
def test_each_rule_agrees_with_a_difference_quotient(text, rule):
    tree = resolve(text).objective
    name, result = rules.apply_rule(tree, D)

    def at(expr, a):
        return sp.N(standard(expr).xreplace({symbol(A): a}), 40)

    point, h = sp.Rational(7, 10), sp.Rational(1, 10**12)
    quotient = (at(to_sympy(tree), point + h) - at(to_sympy(tree), point - h)) / (2 * h)
    assert name == rule
    assert abs(at(to_sympy(result), point) - quotient) < 1e-18


def test_a_wrong_rule_stops_the_derivation(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "cos", replace(FUNCTIONS["cos"], slope=FUNCTIONS["sin"].slope))
    with pytest.raises(FalseStep):
        symreg.derive("y = a*cos(b*x)")
