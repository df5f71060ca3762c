import re

import pytest
from hypothesis import given

from symreg.core import tree as t
from symreg.core.grammar import parse_expression
from symreg.core.notation import Notation, choose_notation
from symreg.document import latex, unicode
from symreg.document.boxes import Box, lines, width
from tests.strategies import expressions, value_of

a, b = t.Name("a"), t.Name("b")
x, y = t.Name("x", row=True), t.Name("y", row=True)


@pytest.mark.parametrize(
    ("tree", "text", "tex"),
    [
        (t.node(-3) ** 2, "(−3)²", "(-3)^2"),
        (-(a**2), "−a²", "-a^2"),
        (a - (b - x), "a − (b − xᵢ)", "a - (b - x_i)"),
        (a * -b, "a (−b)", "a (-b)"),
        (t.node(2) * 3, "2·3", r"2 \cdot 3"),
        ((a**2) ** b, "(a²)^b", "(a^2)^b"),
        (a / (2 * b), "a/(2 b)", r"\frac{a}{2 b}"),
        (a / 2 * b, "(a/2) b", r"\frac{a}{2} b"),
        ((a / b) ** 2, "(a/b)²", r"\Bigl(\frac{a}{b}\Bigr)^2"),
        (t.Sum(x) ** 2, "(Σ xᵢ)²", r"\Bigl(\sum_{i=1}^n x_i\Bigr)^2"),
        (t.Sum(x) * a, "(Σ xᵢ) a", r"\Bigl(\sum_{i=1}^n x_i\Bigr) a"),
        (t.Sum(x + y), "Σ (xᵢ + yᵢ)", r"\sum_{i=1}^n (x_i + y_i)"),
        (x / t.Sum(x), "xᵢ/(Σ xⱼ)", r"\frac{x_i}{\sum_{j=1}^n x_j}"),
        (t.Name("beta_0") * t.Name("x1", True), "β₀ xᵢ₁", r"\beta_0 x_{i1}"),
        (t.Name("Kabs") * t.Name("local"), "Kabs·local", r"\mathrm{Kabs} \cdot \mathrm{local}"),
        (t.Name("매출", True), "매출ᵢ", r"\text{매출}_i"),
        (t.decimal(3.2e-9, 2) ** 2, "(3.2×10⁻⁹)²", r"(3.2\times 10^{-9})^2"),
    ],
)
def test_brackets_and_names_are_a_textbooks(tree, text, tex):
    assert (unicode(tree), latex(tree)) == (text, tex)


def test_a_superscript_index_is_bracketed_under_a_power():
    assert latex(x**2, Notation(style="superscript")) == r"(x^{(i)})^2"


@given(expressions.filter(lambda text: "abs" not in text))
def test_the_terminal_form_has_the_value_of_the_tree(text):
    shown = unicode(parse_expression(text, "test")).replace("−", "-").replace("·", "*")
    shown = re.sub(r"(sin|tanh)²", r"(lambda z:\1(z)**2)", shown).replace("²", "**2")
    python = re.sub(r"(?<![-+,])(?<!lambda) (?![-+])", "*", shown)
    point = {"a": 0.7, "b": -1.3, "x": 0.4}
    assert value_of(python, **point) == pytest.approx(value_of(text, **point))


def test_a_long_formula_breaks_outside_brackets_and_loses_nothing():
    run = [Box(str(k), 3, penalty=1 if k % 4 == 0 else 4) for k in range(30)]
    broken = lines(run, 14)
    assert [box for line in broken for box in line] == run
    assert all(width(line) <= 14 and line[0].penalty == 1 for line in broken)


@pytest.mark.parametrize("show", [latex, unicode])
def test_different_names_never_print_alike(show):
    texts = ("b1", "b_1", "beta", "β", "beta_0", "β0", "k_mu", "k_μ", "x_i")
    names = [x, *map(t.Name, texts)]
    notation = choose_notation(names)
    assert len({show(name, notation) for name in names}) == len(names)
    assert unicode(t.Name("b1") * t.Name("b_1"), notation) == "b₁·b_1"


def test_a_name_with_a_sign_in_it_is_bracketed():
    assert latex(a * t.Name("u - v") ** 2) == r"a \cdot (\text{u - v})^2"


def test_a_character_that_tex_would_drop_is_shown_by_its_code():
    assert latex(t.Name("売上")) == r"\text{[U+58F2]上}"
