import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symreg import Model, SymregError
from symreg.core.text import to_text


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("y ~ N(mu, sigma^2)", ["mu", "sigma"]),
        ("y ~ Normal(sd=s^2, mean=m)", ["m", "s**2"]),
        ("y_i ~ N(b*x_i, s)", ["b*x", "s"]),
        ("y ~ N(X @ b, s^2)", ["x^T @ b", "s"]),
        ("y ~ normal(m, variance=v)", ["m", "sqrt(v)"]),
        ("y ~ Gamma(scale=s, k)", ["k", "1/s"]),
        ("m = exp(a*x); y ~ gamma(k, k/m); a ~ Normal(0, 1)", ["k", "k/exp(a*x)"]),
    ],
)
def test_arguments_go_by_place_or_by_name_and_a_square_is_a_variance(model, arguments):
    problem = Model(model).resolve()
    assert list(map(to_text, problem.likelihood.law.arguments.values())) == arguments
    assert Model(problem.model_text).resolve().written_out == problem.written_out
    assert pickle.loads(pickle.dumps(problem)) == problem


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("y ~ Poison(m)", {}, 'Did you mean "Poisson"'),
        ("y ~ Normal(m)", {}, "takes two arguments"),
        ("y ~ Normal(m, s^2/x)", {}, "standard deviation or a variance"),
        ("y ~ Gamma(k, rate=r, scale=s)", {}, "given twice"),
        ("y ~ Normal(m, -1)", {}, "must be above 0"),
        ("y ~ a + Normal(0, s)", {}, "stands alone"),
        ("y ~ Binomial(m, p)", {"params": "m,p"}, "must be known"),
        ("y ~ Categorical(sigmoid(W @ x))", {}, "must add up to 1"),
        ("y = m*x; m ~ Normal(0, 1)", {}, "a prior needs a distribution"),
        ("y ~ Normal(m*x, s); x ~ Normal(0, 1)", {}, "no parameter"),
        ("y ~ Poisson(m)", {"loss": "mse"}, "takes no --loss"),
        ("y ~ Beta(k, r)", {"event": "d"}, "does not serve Beta"),
        ("y = m*x", {"family": "poisson"}, "go with a formula"),
        ("y ~ x", {"family": "poisson", "link": "probit"}, "has the links log"),
        ("y ~ x:offset(t)", {}, "a term of its own"),
        ("y ~ x", {"errors": "cluster"}, "cluster=COLUMN"),
    ],
)
def test_a_doubtful_likelihood_is_refused(model, options, message):
    with pytest.raises(SymregError, match=message):
        Model(model, **options).resolve()


PIECES = [
    *"xyab012+*/^=~,;() ",
    "sd=",
    "scale=",
    "^2",
    "exp(a*x)",
    "Beta(a, b)",
    "; a ~ N(0, ",
    "@",
]
STARTS = ["y ~ Normal(", "y ~ Gamma(a, ", "y ~ Binomial(", "y ~ Categorical(", "y ~ x + offset("]


@settings(max_examples=300)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES), max_size=5))
def test_any_arguments_give_a_problem_or_a_symreg_error(start, pieces):
    with contextlib.suppress(SymregError):
        assert Model(start + "".join(pieces) + ")").resolve().parameters
