import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symreg.core.errors import ModelError
from symreg.core.resolve import resolve

LINE, LOGISTIC, GROWTH = "y = a + b*x", "y = sigmoid(a + b*x)", "y = exp(a + b*x)"
SHARES = "dead/total = sigmoid(a + b*x)"
BINOMIAL = "-sum(dead*log(prediction) + (total - dead)*log(1 - prediction))"


def analysed(model, loss="sse"):
    inputs = set(re.findall(r"\b(?:x|w|dead|total)\b", f"{model} {loss}"))
    return resolve(model, loss, inputs).analysis


def family_name(model, loss):
    family = analysed(model, loss).family
    return family and family.distribution.name


SPELLINGS = {
    "Normal": [
        (LINE, "sqrt(mse)"),
        (LINE, "sum(w*residual^2)"),
        (LINE, "sum(abs(residual)^2)"),
        (LINE, "sum(y^2 - 2*y*prediction + prediction^2)"),
        (LINE, "sum((y/w - prediction/w)^2)"),
    ],
    "Laplace": [
        (LINE, "mae"),
        ("log(y/x) = a + b*x", "mae"),
        (LINE, "sum(sqrt(residual^2))"),
        (LINE, "sum(where(residual > 0, residual, -residual))"),
        (LINE, "sum(max(residual, -residual))"),
        (LINE, "sum(abs(a + b*x - y)/w)"),
    ],
    "Bernoulli": [
        (LOGISTIC, "bce"),
        (LOGISTIC, "-sum(y*log(prediction)) - sum((1 - y)*log(1 - prediction))"),
        (LOGISTIC, "-mean(y*log2(prediction) + (1 - y)*log2(1 - prediction))"),
        (LOGISTIC, "-sum(log(prediction^y*(1 - prediction)^(1 - y)))"),
        (LOGISTIC, "-sum(log(y*prediction + (1 - y)*(1 - prediction)))"),
        (LOGISTIC, "sum(log(1 + exp(a + b*x)) - y*a - y*b*x)"),
        (LOGISTIC, "-sum(where(y == 1, log(prediction), log(1 - prediction)))"),
        (LINE, "sum(softplus(prediction) - y*prediction)"),
        (LINE, "mean(max(prediction, 0) - prediction*y + log(1 + exp(-abs(prediction))))"),
    ],
    "Binomial": [
        (SHARES, BINOMIAL),
        (SHARES.replace("total", "20"), BINOMIAL.replace("total", "20")),
    ],
    "Poisson": [
        (GROWTH, "poisson"),
        (GROWTH, "2*sum(y*log(y/prediction) - residual)"),
        (GROWTH, "sum(exp(a + b*x) - y*(a + b*x))"),
        (LINE, "sum(exp(prediction) - y*prediction)"),
        ("dead/total = exp(a + b*x)", "sum(total*prediction - dead*log(prediction))"),
    ],
    "Exponential": [
        (LINE, "sum(y/prediction + log(prediction))"),
        (LINE, "sum(y*prediction - log(prediction))"),
        (GROWTH, "sum(a + b*x + y*exp(-a - b*x))"),
    ],
    "Gamma": [(LINE, "sum(w*(y/prediction + log(prediction)))")],
    None: [
        (LINE, "huber(1000)"),
        (LINE, "sum(where(abs(residual) < 9, residual^2/2, 9*abs(residual) - 81/2))"),
        (LINE, "sum(where(residual > 0, 2, 1)*residual^2)"),
        (LINE, "sum(residual^4)"),
        (LINE, "sum(residual^2/y^2)"),
        (LINE, "sum(residual^2/prediction)"),
        (LINE, "sum((log(y) - log(prediction))^2)"),
        (LINE, "sum(max(0.3*residual, -0.7*residual))"),
        (LINE, "sum(abs(residual - 1))"),
        (LINE, "sum(log(cosh(residual)))"),
        (LINE, "mse*mae"),
        (LOGISTIC, "-bce"),
        (LOGISTIC, "bce + mse/1e12"),
        (LOGISTIC, "-sum(5*y*log(prediction) + (1 - y)*log(1 - prediction))"),
        (GROWTH, "sum(exp(a + b*x) - y*(a + 2*b*x))"),
    ],
}


@pytest.mark.parametrize(
    ("name", "model", "loss"), [(k, *case) for k, cases in SPELLINGS.items() for case in cases]
)
def test_a_loss_has_a_family_only_if_it_is_its_negative_log_density(name, model, loss):
    assert family_name(model, loss) == name


ROWS = {
    "Normal": "residual^2",
    "Laplace": "abs(residual)",
    "Bernoulli": "-y*log(prediction) - (1 - y)*log(1 - prediction)",
    "Poisson": "prediction - y*log(prediction)",
    "Exponential": "y/prediction + log(prediction)",
}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(ROWS)),
    st.sampled_from(["sum({})", "mean({})/2", "3*sum({}) + 7", "sum(({})/5)", "log(9 + sum({}))"]),
    st.sampled_from(["0", "y^2", "log(x)", "lgamma(y + 1)"]),
    st.sampled_from(["prediction", "y*prediction^3", "sin(prediction)/1000"]),
)
def test_a_family_survives_a_factor_and_a_constant_but_no_other_term(name, outer, constant, other):
    assert family_name(LINE, outer.format(f"{ROWS[name]} + {constant}")) == name
    assert family_name(LINE, outer.format(f"{ROWS[name]} + {other}")) != name


def test_a_term_outside_the_sum_is_a_penalty_unless_the_density_needs_it():
    ridge = analysed(LOGISTIC, "bce + 3*b^2")
    assert (ridge.family.distribution.name, str(ridge.penalty)) == ("Bernoulli", "3*b**2")
    waiting = resolve("x = mu", "n*log(mu) + sum(x)/mu", params=["mu"]).analysis
    assert (waiting.family.distribution.name, waiting.penalty) == ("Exponential", 0)


def test_the_predictor_stands_inside_the_link_however_that_is_typed():
    analysis = analysed("y = 1/(1 + exp(-(b*x + a)))", "bce")
    assert (analysis.predictor, analysis.intercept) == (analysed(LINE).model, 1)
    assert analysis.link(analysis.predictor) == analysis.model


def test_a_parameter_that_the_loss_names_is_a_predictor_of_its_own():
    problem = resolve(LINE, "sum(s + residual^2*exp(-s))", params=["a", "b", "s"])
    assert [*problem.analysis.predictors.values()] == [problem.model, problem.symbols[2]]


@pytest.mark.parametrize(
    ("model", "loss", "linear", "quadratic"),
    [
        ("y = a*exp(-k*x) + c", "sse", [0, 2], [0, 2]),
        ("y = a*(x + c)", "sse", [0], [0]),
        ("y = a*x + c", "sse + (a*c)^2", [0, 1], [0]),
        ("y = a*x + c", "mae", [0, 1], []),
    ],
)
def test_linear_parameters_are_jointly_linear(model, loss, linear, quadratic):
    analysis = analysed(model, loss)
    assert (analysis.linear_places, analysis.quadratic_places) == (linear, quadratic)


@pytest.mark.parametrize(
    ("loss", "link"),
    [
        ("-sum(y*log(prediction) + (1 - y)*log(1 - prediction))", "Sigmoid"),
        ("-sum(5*y*log(prediction) + (1 - y)*log(1 - prediction))", "Sigmoid"),
        ("sum(prediction - y*log(prediction))", "exp"),
        ("sum(y/prediction + log(prediction))", "exp"),
        ("poisson + mse", "exp"),
        ("sum(softplus(prediction) - y*prediction)", "identity"),
        ("sum((log(y) - log(prediction))^2)", "identity"),
        ("mae", "identity"),
    ],
)
def test_the_link_of_a_formula_follows_from_the_loss(loss, link):
    assert resolve("y ~ x", loss).analysis.link.__name__ == link


@pytest.mark.parametrize(
    ("model", "loss", "advice"),
    [
        ("log(p/(1-p)) = b0 + b1*x", "bce", "p = sigmoid(a + b*x)"),
        ("log(p) - log(1 - p) ~ x", "bce", "p ~ x"),
        ("log(k) = a + b*x", "poisson", "k = exp(a + b*x)"),
        ("k/T ~ x", "poisson", 'offset, as in "k = T*exp(a + b*x)'),
    ],
)
def test_a_response_that_the_family_cannot_count_is_refused_with_the_model(model, loss, advice):
    with pytest.raises(ModelError) as refusal:
        resolve(model, loss, ["x", "T"] if "T" in model else None)
    assert advice in str(refusal.value)


def test_a_high_power_is_not_multiplied_out():
    analysis = analysed(LOGISTIC, "-sum((1 - prediction)^60*y*log(prediction))")
    assert analysis.family is None
