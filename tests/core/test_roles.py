import pytest

import symreg
from symreg.api.prepare import prepare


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
        ("y = a*`e`^2", "e,y", {}, "a", "e"),
        ("y = a*e^2", "e,y", {"inputs": "e"}, "a", "e"),
        ("y = a*e^(-k*x)", "x,y,e", {"inputs": "x"}, "a k", "x"),
        ("y = a*x + b*e", "x,y,e", {}, "a b", "x e"),
        ("y = a*sin(pi*x)", "x,y,pi", {"inputs": "x"}, "a", "x"),
        ("log(pi) = a + b*u", "pi,u", {}, "a b", "u"),
        ("y ~ pi + e", "y,pi,e", {}, "Intercept pi e", "pi e"),
        ("매출 = a*광고 + b", "매출,광고", {}, "a b", "광고"),
        ("y = β₁*x₁ + β0", "x1,y", {}, "β₁ β0", "x1"),
        ("y = m*x + b", None, {"loss": "sum(w*residual^2)", "inputs": "w"}, "m b", "x"),
        ("Y = m*X + b", "x,y", {}, "m b", "x"),
        ("Y ~ X", "x,y", {}, "Intercept X", "x"),
        ("y = a + b*`pi` + c*u", "y,pi,u", {}, "a b c", "pi u"),
        ("y = a*`m²` + b*m2", "y,m²,m2", {}, "a b", "m² m2"),
        ("y = L/(1 + exp(-k(x - x0)))", None, {}, "L k x0", "x"),
        ("y = w0x0 + w1x1", None, {}, "w0 w1", "x0 x1"),
        ("y = top/(1 + exp(mid - x))", "id,x,y", {}, "top mid", "x"),
        ("v = Vm*S/(Km + S)", "v,S,m", {}, "Vm Km", "S"),
        ("f(u, v) = a*u + b*v", None, {}, "a b", "u v"),
        ("y = ax + b", None, {"set": {"a": 2}}, "b", "x"),
        ("log(y/y0) = -k*t", "t,y", {"set": {"y0": 5}}, "k", "t"),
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
        ("b = A @ x", None, {}, "more often the unknown"),
        ("y = a*e^(-k*x)", "x,y,e", {}, '"e" is ambiguous'),
        ("y = a*e^(-k*x)", "x,y,e", {"params": "a,k"}, '"e" is ambiguous'),
        ("y = Ae^(k*x)", "x,y,e", {}, '"e" is ambiguous'),
        ("y ~ I(e^x)", "x,y,e", {}, '"e" is ambiguous'),
        ("y = a*sin(2*pi*x)", "x,y,pi", {}, '"pi" is ambiguous'),
        ("y = a*sin(2*π*x)", "x,y,π", {}, '"π" is ambiguous'),
        ("y/pi = a*x", "x,y,pi", {}, '"pi" is ambiguous'),
        ("y ~ sin(pi*x)", "x,y,pi", {}, '"pi" is ambiguous'),
        ("y = a*x", "x,y,pi", {"loss": "sum(residual^2/pi)"}, '"pi" is ambiguous'),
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
        ("y = a*x*exp(-kt)", "x,t,y", {}, r"Write k\*t"),
        ("y = m*x + b", "x,y", {"set": {"y": 3}}, "cannot pin"),
        ("y = m*x + b", "x,y", {"set": "b=3"}, "mapping"),
        ("y = m*x + b", None, {"loss": "sse + λm^2"}, r"Write λ\*m"),
        ("y = m*x + b", None, {"loss": "sse + lambda*sum(m^2)"}, "term by term"),
        ("y = m*x + b", None, {"loss": "sse + 0.1*slope^2"}, "holds no parameter"),
        ("y = m*x + b", None, {"loss": "1/(2m)*sse"}, "row count is n"),
        ("y = m*x + b", None, {"loss": "huber(d)", "set": {"d": -1}}, "positive"),
        ("y = m*x + b", None, {"loss": "huber(mse)"}, "positive constant"),
    ],
)
def test_a_doubtful_reading_is_refused(text, columns, options, message):
    with pytest.raises(symreg.SymregError, match=message):
        read(text, columns, **options)


def test_n_is_the_row_count_unless_the_model_has_its_own():
    assert read("y = a*x", loss="sse/n").loss == read("y = a*x", loss="mse").loss
    assert read("y = a*x^n", loss="sse/n").loss != read("y = a*x^n", loss="mse").loss


@pytest.mark.parametrize("loss", ["sum((y - ŷ)^2)", "sum((y - y_pred)^2)", "sum((y - h(x))^2)"])
def test_the_names_of_a_prediction_stand_for_it_in_a_loss(loss):
    assert read("h(x) = m*x + b", loss=loss).loss == read("y = m*x + b").loss


@pytest.mark.parametrize("loss", ["sse/(1 + m^2)", "sse + 1/m", "sse/(2*s^2) + n*log(s)"])
def test_a_loss_may_divide_by_a_parameter_or_hold_a_constant_term(loss):
    assert read("y = m*x + b", loss=loss).parameters == ("m", "b")


def test_a_constant_stays_symbolic_until_it_is_set():
    with pytest.raises(symreg.ModelError, match="--set lambda"):
        read("y = m*x", loss="sse + lambda*m^2").require_numbers()
    pinned = read("y = m*x", loss="sse + lambda*m^2", set={"lambda": 0.1})
    assert pinned.loss == read("y = m*x", loss="sse + m^2/10").loss


def test_once_the_inputs_are_named_any_other_name_in_a_sum_is_a_constant():
    problem = read("y = m*x", loss="sum(max(tau*residual, (tau - 1)*residual))", inputs="x")
    assert [name.text for name in problem.constants] == ["tau"]
