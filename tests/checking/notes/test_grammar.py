import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symreg
from symreg.checking.notes.reading.grammar import parse_plain, parse_side
from symreg.checking.notes.reading.plain import read_lines
from symreg.checking.notes.reading.syntax import Applied, Ranged, Unread
from symreg.core import tree as t
from symreg.core.errors import ModelError
from symreg.core.grammar import Bare, parse_expression
from tests.checking.notes.test_lines import faults, kinds
from tests.strategies import expressions

L, b, d, m, n, u, v, x = map(Bare, "Lbdmnuvx")
x_i, y_i = Bare("x_i"), Bare("y_i")


def by(body, *names):
    return t.Partial(body, names)


def total(body, index=""):
    return Ranged(body, index)


TREES = {
    "dL/dm": by(L, m),
    "∂ L / ∂ m": by(L, m),
    "dL(m, b)/dm": by(L, m),
    "d[u + v]/dm": by(u + v, m),
    "dlog(u)/dm": by(t.call("log", u), m),
    "d2L/dm2": by(L, m, m),
    "∂²L/∂m∂b": by(L, m, b),
    "d^2L/(dm db)": by(L, m, b),
    "d2L/db1db2": by(L, Bare("b1"), Bare("b2")),
    "d2L/dlambda2": by(L, Bare("lambda"), Bare("lambda")),
    "d2/dm2 L": by(L, m, m),
    "d/dm u*v + b": by(u * v, m) + b,
    "d/dm (u)*v": by(u, m) * v,
    "d/dm (1/n)*v": by(1 / n * v, m),
    "d/du u^2 * du/dm": by(u**2, u) * by(u, m),
    "dose/days^2": Bare("dose") / Bare("days") ** 2,
    "(u + v)/delta": (u + v) / Bare("delta"),
    "d(u + v)": Applied(d, (u + v,)),
    "f'(x)": Applied(Bare("f'"), (x,)),
    "L(m; b)": Applied(L, (m, b)),
    "Σxᵢyᵢ² + b": total(x_i * y_i**2) + b,
    "2/n Σ_i x[i] y^(i)": 2 / n * total(x_i * y_i, "i"),
    "Σ(xⁱ + y⁽ⁱ⁾)": total(x_i + y_i),
    "mΣx_iy_i": m * total(x_i * y_i),
    "sum_i (u + v)^2": total((u + v) ** 2, "i"),
    "sum_i(u + v)^2": t.Sum(u + v) ** 2,
    "nx̄ȳ": n * Bare("x̄") * Bare("ȳ"),
    "β̂₁x": Bare("β̂_1") * x,
}


@pytest.mark.parametrize("text", TREES)
def test_each_notation_gives_its_tree(text):
    assert parse_side(text, ["dose", "days"]) == TREES[text]


@settings(max_examples=50)
@given(expressions)
def test_what_the_model_grammar_reads_is_read_alike(text):
    try:
        expected = parse_expression(text, "formula")
    except ModelError:
        assume(False)
    assert parse_side(text, []) == expected


def test_a_comparison_in_brackets_is_no_link_of_the_chain():
    model = "y = m*x + b*(x > 5)"
    assert not faults("dL/db = -2 Σ (xᵢ > 5) rᵢ = -2*sum(where(x > 5, r, 0))", model)
    assert faults("dL/db = -2 Σ (xᵢ < 5) rᵢ", model) == {1: "wrong"}


def test_gamma_before_a_bracket_is_a_rate_unless_the_model_calls_the_function():
    assert kinds("m := m - gamma(dL/dm)") == {1: "tested"}
    assert not faults("dL/dm = -2*sum(gamma(x)*r)", "y = m*gamma(x)")
    assert not faults(r"$\partial L/\partial m = -2 \sum \Phi(x_i) r_i$", "y = m*Phi(x)")


def test_a_line_splits_into_statements_and_each_side_is_read_alone():
    first, second = read_lines("so u = 2 ? 3 ≈ L(m; b) => m -= u + v", [])
    assert [side.sign for side in first.sides] == ["", "=", "≈"]
    assert isinstance(first.sides[1].tree, Unread)
    assert first.sides[2].tree == Applied(L, (m, b))
    assert second.sides[1].tree == t.Add((m, -t.Add((u + v,))))


@pytest.mark.parametrize("line", ["L = Σ|rᵢ|²", "x̄/2 = 1/2n Σx", "L = sum_{i=1}^n r_i**2"])
def test_a_line_with_the_habits_of_latex_is_still_read(line):
    assert kinds(line)
    assert not faults(line)


def test_a_gradient_may_be_written_with_a_sigma():
    assert symreg.check("y = m*x + b", gradient={"m": "-2Σxᵢ(yᵢ - mxᵢ - b)"})


@pytest.mark.parametrize("piece", ["dᵢ", "xᵢ", "d(", "Σ", "d/dm ", "f("])
def test_a_very_long_formula_is_refused(piece):
    with pytest.raises(ModelError):
        parse_side(piece * 3000 + "x", [])


PIECES = [*"d∂/2²^*+-()[],;Σ∏ᵢ₁'`_ mxŷ√<", "dL", "dm", "sum_i", "mean_i", "log", "gamma", "\u0304"]


@settings(max_examples=500)
@given(st.sampled_from(list(TREES)), st.lists(st.sampled_from(PIECES), max_size=4), st.data())
def test_damaged_formulas_raise_nothing_but_our_own_errors(text, pieces, data):
    for piece in pieces:
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + piece + text[at + data.draw(st.integers(0, 2)) :]
    try:
        tree = parse_plain(text, ["dose"], "gradient")
    except ModelError:
        return
    assert isinstance(tree, t.Node)
