import pytest

import symreg
from symreg.api.model import prepare


def read(text, columns=None, **options):
    data = columns and {name: [1.0, 2.0, 4.0] for name in columns.split(",")}
    return prepare(text, data, **options)[0]


@pytest.mark.parametrize(
    ("text", "columns", "options", "parameters", "inputs"),
    [
        ("y = m*x + b", None, {}, "m b", "x"),
        ("y = b0 + b1*x1 + b2*x2", None, {}, "b0 b1 b2", "x1 x2"),
        ("y = E*S/(beta + S)", "S,y", {}, "E beta", "S"),
        ("y = a*u + c*v", None, {"inputs": "u,v"}, "a c", "u v"),
        ("y = a*u + c*v", None, {"params": ["c", "a"]}, "c a", "u v"),
        ("y = m*x + b", "x,y,b", {"params": "m,b"}, "m b", "x"),
        ("y = m*x + b", "x,y", {"set": {"b": 1}}, "m", "x"),
        ("y = m*x + b", "X,Y", {}, "m b", "X"),
        ("h(x) = m*x + b", "X,Y", {}, "m b", "X"),
        ("y = mx + b", "X,Y", {}, "m b", "X"),
        ("y = m*x + b", "x,y,B,M", {}, "m b", "x"),
        ("y = a*e^x", "x,y", {"params": "a,e"}, "a e", "x"),
        ("y = a*e^2", "e,y", {}, "a", "e"),
        ("매출 = a*광고 + b", "매출,광고", {}, "a b", "광고"),
        ("y = β₁*x₁ + β0", "x1,y", {}, "β₁ β0", "x1"),
        ("y = m*x + b", None, {"loss": "sum(w*residual^2)", "inputs": "w"}, "m b", "x"),
        ("(x - 3)^2 + z^2", None, {}, "x z", ""),
    ],
)
def test_names_take_their_roles(text, columns, options, parameters, inputs):
    problem = read(text, columns, **options)
    assert problem.parameters == tuple(parameters.split())
    assert problem.inputs == tuple(inputs.split())


@pytest.mark.parametrize(
    ("text", "columns", "options", "message"),
    [
        ("y = a*u + b", None, {}, "--inputs"),
        ("y = b1*x + b2*z", None, {}, "only as a product.*--inputs"),
        ("sales = a*TV + b*raido", "sales,TV,radio", {}, 'Did you mean "radio"'),
        ("sales = a*TV + radoi", "sales,TV,radio", {}, 'Did you mean "radio".*--params'),
        ("y = m*x + b", "x,y,b", {}, "--params"),
        ("y = a*x + b*t", None, {}, "--inputs"),
        ("y = a*x + b*x1", None, {}, "--inputs"),
        ("y = m*x + b", None, {"loss": "sum(w*residual^2)"}, "--inputs"),
        ("y = a*exp(-k*t)", "Y,T,K", {}, "may be a parameter or the column"),
        ("y = m*x + b", "x,z", {}, 'no column "y"'),
        ("y = m*x + z", "x,y", {"params": "m"}, 'no column "z".*--params'),
        ("y = m*x + b", "x,y", {"set": {"lamda": 1}}, "not in the model"),
        ("y = m*x + b", "x,y", {"set": {"b": "one"}}, "no number"),
        ("y = m*x + b", "x,y", {"set": {"x": 1, "y": 2}}, "--"),
        ("y = m*x + b", "x,y", {"loss": "residual^2"}, "inside sum"),
        ("y = m*x + b", "x,y", {"loss": "sum(sse)"}, "nested"),
        ("y = m*x + b", "x,y", {"loss": "mes"}, "no sum"),
        ("(x - 3)^2", "x,y", {}, "no data"),
    ],
)
def test_a_doubtful_reading_is_refused(text, columns, options, message):
    with pytest.raises(symreg.SymregError, match=message):
        read(text, columns, **options)


def test_n_is_the_row_count_unless_the_model_has_its_own():
    assert read("y = a*x", loss="sse/n").loss == read("y = a*x", loss="mse").loss
    assert read("y = a*x^n", loss="sse/n").loss != read("y = a*x^n", loss="mse").loss


def test_a_constant_stays_symbolic_until_it_is_set():
    with pytest.raises(symreg.ModelError, match="--set lambda"):
        read("y = m*x", loss="sse + lambda*m^2").require_numbers()
    pinned = read("y = m*x", loss="sse + lambda*m^2", set={"lambda": 0.1})
    assert pinned.loss == read("y = m*x", loss="sse + m^2/10").loss
