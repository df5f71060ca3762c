import pytest

from symreg.core import tree as t
from symreg.core.resolve import resolve
from symreg.core.steps import Scope
from symreg.core.text import to_text
from symreg.proof import equal

SQUARES = [
    ("y = w @ x + b", "sse", {}),
    ("y = X @ beta + ε", "mse/2 + lam*norm(beta)^2", {}),
    ("y = b0 + b1*x1 + ... + bp*xp", "sum((y - prediction)^2)", {}),
    ("y = w @ x + b", "sum(v*residual^2) + lam*(w @ w + b^2)", {"inputs": ["x", "v"]}),
    ("y = w @ x + b", "sum((residual/s)^2)", {"inputs": ["x", "s"]}),
    ("y = w @ x + b", "sse + lam*w @ w + 3*(b - 1)^2", {}),
    ("y = 2*(w @ log(x)) - c*z + z^2", "mse + lam*sum(w^2)", {"inputs": ["x", "z"]}),
    ("y = w @ x - u @ z/2", "sse + norm(w - 1)^2", {"inputs": ["x", "z"]}),
    ("Y = X @ W + b", "mse + lam*norm(W)^2", {}),
    ("y = W @ x + b", "sse", {}),
]


@pytest.mark.parametrize(("model", "loss", "options"), SQUARES)
def test_the_parts_of_least_squares_add_up_to_its_loss(model, loss, options):
    problem = resolve(model, loss, **options)
    found = problem.array_squares
    prediction = t.add(found.predictor.offset, *(term.tree for term in found.predictor.terms))
    fit = t.Sum(found.weight * t.call("norm", problem.response - prediction) ** 2)
    penalties = (p.weight * t.call("norm", p.parameter - p.centre) ** 2 for p in found.penalties)
    assert equal(found.scale * t.add(fit, *penalties), problem.written_out, Scope()) == "proved"


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        ("y = w @ x + b", "mae"),
        ("y = w @ x + b", "sse + lam*norm1(w)"),
        ("y = w @ x + b", "sse + lam*norm(w)"),
        ("y = w @ x + b", "sse - norm(w)^2"),
        ("y = w @ x + b", "sse*norm(w)^2"),
        ("y = w @ x + b", "sum(residual^2/prediction^2)"),
        ("y = w @ x + b", "sum(residual^4)"),
        ("y = exp(w @ x)", "sse"),
        ("y = a*(w @ x)", "sse"),
        ("y = v @ (W @ x)", "sse"),
    ],
)
def test_other_losses_and_models_are_not_least_squares(model, loss):
    assert resolve(model, loss).array_squares is None


def test_a_link_has_a_linear_predictor_inside_it():
    found = resolve("y = 1/(1 + exp(-(w @ x + b)))", "bce").array_predictor
    assert [to_text(term.column) for term in found.terms] == ["-x", "-1"]
    assert resolve("y = softmax(W @ x + b)", "cross_entropy").array_predictor.intercept.text == "b"
