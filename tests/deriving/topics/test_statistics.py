"""The uncertainty, correlation and likelihood topics, against statsmodels and SciPy."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import symreg
from symreg.core import tree as t
from symreg.document import unicode
from symreg.document.blocks import Display, Table

TOPICS = ["uncertainty", "correlation", "likelihood"]
WEIGHTED = {"loss": "mean(w*residual^2)", "inputs": ["x", "w"]}
RANDOM = np.random.default_rng(5)
X, W = RANDOM.uniform(1, 9, (2, 14)).round(2)
DATA = {"x": X, "w": W, "y": (3 - 0.7 * X + RANDOM.normal(size=14)).round(2)}


@pytest.fixture(autouse=True)
def _no_agreement_table(monkeypatch):
    monkeypatch.setattr("symreg.api.derive._evidence", lambda *_: {})


def number(tree):
    while isinstance(tree, t.Relation):
        tree = tree.right
    return -number(tree.arg) if isinstance(tree, t.Neg) else float(tree.value)


def shown(derivation):
    """The numbers that displays give to names, the last for each."""
    notation = derivation.context.notation
    facts = (f for b in derivation.blocks if isinstance(b, Display) for f in b.formulas)
    return {
        unicode(fact.left, notation): number(fact)
        for fact in facts
        if isinstance(fact, t.Relation)
        and not t.names(fact.right)
        and not any(name.shape for name in t.names(fact))
        and "≈" in unicode(fact, notation)
    }


def page(model, data=None, **options):
    return re.sub(r"\s+", " ", str(symreg.derive(model, data, **options)))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y = m*x + b", {}),
        ("y = m*x", {}),
        ("y = m*x + b", WEIGHTED),
        ("y = m*x", {"loss": "sum(residual^2/s^2)", "inputs": ["x", "s"]}),
        ("y = m*x + b", {"loss": "sum((y/x - m - b/x)^2)"}),
        ("log(y) = a - k*t", {"loss": "mse/2"}),
        ("y = a*sin(x) + b*log(x)", {}),
        ("y = a*x^3 + b*x^2 + c*x + d", WEIGHTED),
        ("y = sigma*x1 + s*x2 + c*x3 + h*x4 + r*x5 + T", {}),
        ("h(x) = ax + b", {"notation": "ml"}),
        ("y = β₀ + β₁x + ε", {"notation": "stats"}),
    ],
)
def test_each_step_of_each_topic_is_proved_for_linear_least_squares(model, options):
    derivation = symreg.derive(model, topic=TOPICS, **options)
    assert {step.verdict for step in derivation.steps} == {"proved", "given"}
    assert {"student", "independence", "times_estimate"} <= {
        step.rule.removesuffix("s") for step in derivation.steps
    }


def test_the_line_reaches_the_textbook_formulas():
    text = page("y = m*x + b", topic=TOPICS)
    for formula in (
        "= σ²/S_xx",
        "s² = SSE/(n − 2)",
        "ŷ₀ ± t* s √(1 + 1/n + (x₀ − x̄)²/S_xx)",
        "= r √(n − 2)/√(1 − r²)",
        "σ̂ = √((1/n) Σ êᵢ²)",
    ):
        assert formula in text


@pytest.mark.parametrize(
    ("model", "options", "columns"),
    [
        ("y = m*x + b", {}, lambda x: [x, x**0]),
        ("y = m*x", WEIGHTED, lambda x: [x]),
        ("y = m*x - 2*b", {}, lambda x: [x, -2 * x**0]),
        ("y = a*x + b*(1 - x)", {}, lambda x: [x, 1 - x]),
        ("y = m*x + b", WEIGHTED, lambda x: [x, x**0]),
        ("y = a + b*x + c*log(x) + d/x", WEIGHTED, lambda x: [x**0, x, np.log(x), 1 / x]),
    ],
)
def test_the_numbers_are_those_of_statsmodels(model, options, columns):
    weights = W if options else np.ones_like(W)
    peer = sm.WLS(DATA["y"], np.column_stack(columns(X)), weights).fit()
    derivation = symreg.derive(model, DATA, topic=TOPICS, **options)
    parameters, point = (
        np.array([[number(cell) for cell in row[1:]] for row in block.rows])
        for block in derivation.blocks
        if isinstance(block, Table)
    )
    assert parameters == pytest.approx(np.column_stack([peer.params, peer.bse, peer.conf_int()]))
    row = np.argmin(np.abs(peer.fittedvalues - point[0, 0]))
    limits = peer.get_prediction(peer.model.exog[[row]], weights=weights[[row]])
    assert point[:, 2:] == pytest.approx(np.vstack([limits.conf_int(), limits.conf_int(obs=True)]))
    numbers = shown(derivation)
    assert numbers["R²"] == pytest.approx(peer.rsquared)
    assert numbers["ℓ"] == pytest.approx(peer.llf)


@pytest.mark.parametrize("model", ["y = a - k*x", "y = m*x/3 - 2*b"])
def test_r_is_the_correlation_with_the_input_itself(model):
    assert f"r ≈ −{-stats.pearsonr(X, DATA['y'])[0]:.6g}." in page(model, DATA, topic="correlation")


def test_the_indicators_of_every_level_count_as_an_intercept():
    groups = np.array(list("abc" * 5)[:14])
    peer = sm.OLS(DATA["y"], np.column_stack([X, *(groups == g for g in "abc")])).fit()
    derivation = symreg.derive("y ~ x + C(g) - 1", DATA | {"g": groups}, topic="correlation")
    assert shown(derivation)["R²"] == pytest.approx(peer.rsquared)


def test_a_row_of_weight_zero_is_not_counted():
    peer = sm.WLS(DATA["y"][2:], np.column_stack([X, X**0])[2:], W[2:]).fit()
    data = DATA | {"w": np.r_[0, 0, W[2:]]}
    derivation = symreg.derive("y = m*x + b", data, topic=TOPICS, loss="sum(w*residual^2)")
    slopes = next(block for block in derivation.blocks if isinstance(block, Table)).rows[0]
    assert number(slopes[2]) == pytest.approx(peer.bse[0])
    assert shown(derivation)["ℓ"] == pytest.approx(peer.llf)
    assert f"{peer.tvalues[0]:.6g} on 10 degrees".replace("-", "−") in " ".join(
        str(derivation).split()
    )


def test_a_probability_that_underflows_is_not_called_zero():
    x = np.arange(500.0)
    assert "below 10⁻³⁰⁰" in page("y = m*x + b", {"x": x, "y": x + x % 2}, topic="correlation")


def test_students_distribution_is_spelt_out_beside_an_input_t():
    assert "T ∼ Student(n − 2)" in page("y = m*t + b", topic="uncertainty")


def test_r_is_tested_on_n_minus_two_degrees_of_freedom(reference):
    text = page("y = m*x + b", reference / "textbook" / "points.csv", topic="correlation")
    assert "r ≈ 0.957586" in text
    assert "T ≈ 9.39958 on 8 degrees" in text
    assert "0.00001345" in text


def test_the_log_likelihoods_are_those_of_scipy():
    counts = np.array([1, 0, 2, 1, 4, 3, 7.0])
    data = {"x": np.arange(7.0), "y": counts}

    def at_maximum(model, loss, data):
        found = shown(symreg.derive(model, data, loss=loss, topic="likelihood"))
        return found, symreg.fit(model, data, loss=loss).predict(data)

    found, mean = at_maximum("y = m*x + b", "mae", data)
    assert found["ℓ"] == pytest.approx(
        stats.laplace.logpdf(counts, mean, np.abs(counts - mean).mean()).sum()
    )
    found, mean = at_maximum("y = sigmoid(m*x + b)", "bce", data | {"y": counts % 2})
    assert found["ℓ"] == pytest.approx(stats.bernoulli.logpmf(counts % 2, mean).sum())
    found, mean = at_maximum("y = exp(m*x + b)", "poisson", data)
    assert found["ℓ"] == pytest.approx(stats.poisson.logpmf(counts, mean).sum())


def test_binomial_and_exponential_log_likelihoods_are_those_of_scipy():
    data = {"x": np.arange(6.0), "d": [1, 2, 2, 4, 3, 6], "m": [5, 6, 4, 7, 4, 7]}
    loss = "-sum(d*log(prediction) + (m - d)*log(1 - prediction))"
    options = {"model": "d/m = sigmoid(a + b*x)", "data": data, "loss": loss}
    peer = stats.binom.logpmf(data["d"], data["m"], symreg.fit(**options).predict().values)
    assert shown(symreg.derive(**options, topic="likelihood"))["ℓ"] == pytest.approx(peer.sum())
    options |= {"model": "d = exp(a + b*x)", "loss": "mean(log(prediction) + d/prediction)"}
    peer = stats.expon.logpdf(data["d"], scale=symreg.fit(**options).predict().values)
    assert shown(symreg.derive(**options, topic="likelihood"))["ℓ"] == pytest.approx(peer.sum())


def test_a_factor_inside_the_sum_changes_no_standard_error():
    peer = sm.WLS(DATA["y"], np.column_stack([X, X**0]), W).fit()
    derivation = symreg.derive("y = m*x + b", DATA, topic=TOPICS, loss="sum(3*w*residual^2)")
    table = next(block for block in derivation.blocks if isinstance(block, Table))
    assert [number(row[2]) for row in table.rows] == pytest.approx(peer.bse)
    assert shown(derivation)["R²"] == pytest.approx(peer.rsquared)


@pytest.mark.parametrize(
    ("model", "loss", "words"),
    [
        ("y = a*exp(-k*t)", "mse", "normal errors"),
        ("y = m*x + b", "sum((y - m*x - b)^2)", "normal errors"),
        ("y = m*x + b", "sum(3*abs(prediction - y))", "Laplace errors"),
        ("y = 1/(1 + exp(-w*x))", "bce", "yes-or-no"),
        ("y = exp(w*x + b)", "2*poisson", "Poisson counts"),
        ("y = exp(w*x + b)", "sum(prediction*y - log(prediction))", "exponential waiting times"),
    ],
)
def test_a_loss_is_traced_to_its_distribution_however_it_is_typed(model, loss, words):
    derivation = symreg.derive(model, loss=loss, topic="likelihood")
    assert words in re.sub(r"\s+", " ", str(derivation))
    assert "tested" not in {step.verdict for step in derivation.steps}


@pytest.mark.parametrize(
    ("topic", "model", "loss", "words"),
    [
        ("uncertainty", "y = a*exp(-k*t)", None, "not linear in its parameters"),
        ("uncertainty", "y = m*x + b", "mae", "not written as one"),
        ("uncertainty", "y = m*x + b", "sse + lambda*m^2", "biases the estimate"),
        ("uncertainty", "y = m*x + b", "sum((residual/y)^2)", "weights hold the response"),
        ("correlation", "y = m*x", None, "no constant term"),
        ("correlation", "y = m*x + b", "sse + m^2", "A penalty pulls"),
        ("correlation", "(x - 3)^2", None, "no data"),
        ("likelihood", "y = m*x + b", "mae + m^4", "prior belief"),
        ("likelihood", "y = m*x + b", "sqrt(mse)", "log-density of the Normal distribution"),
        ("likelihood", "y = m*x + b", "huber(1)", "multiple of none of them"),
        ("likelihood", "y = m*x + b", "sum((residual/y)^2)", "weights hold the response"),
    ],
)
def test_a_topic_that_does_not_apply_says_why(topic, model, loss, words):
    assert words in page(model, loss=loss, topic=topic)


def test_data_that_leave_nothing_to_estimate_are_told_so():
    assert "nothing is left" in page("y = m*x + b", {"x": [1, 2], "y": [1, 3]}, topic=TOPICS)
    assert "is undefined" in page("y = m*x + b", {"x": [1, 2, 4], "y": [5, 5, 5]}, topic=TOPICS)


def test_standard_errors_survive_timestamps():
    near = {"x": np.arange(6.0), "y": [1, 3, 4, 8, 9, 9.5]}
    far = near | {"x": near["x"] + 1_700_000_000}
    derivation = symreg.derive("y = m*x + b", far, topic="uncertainty")
    slopes = next(block for block in derivation.blocks if isinstance(block, Table)).rows[0]
    assert number(slopes[2]) == pytest.approx(stats.linregress(near["x"], near["y"]).stderr)
