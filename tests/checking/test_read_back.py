"""What is printed is what was proved: symreg's own LaTeX, read as a stranger's notes would be."""

import re
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings

import symreg
from symreg.checking.notes.lines import check_text, read_chains
from symreg.checking.notes.meaning import interpret
from symreg.checking.notes.vocabulary import Vocabulary
from symreg.core import tree as t
from symreg.document import render, steps_in
from symreg.document.blocks import Document, Steps
from symreg.proof import equal
from tests.strategies import expressions


def sides_of(statement):
    if not isinstance(statement, t.Relation):
        return [statement]
    return [statement.left, *sides_of(statement.right)]


def is_scalar(statement):
    return not any(
        isinstance(part, t.Matrix) or getattr(part, "shape", None) for part in t.walk(statement)
    )


def misprints(derivation, tamper=lambda text: text):
    """The printed lines that do not say what their steps do, and how many were compared."""
    context = derivation.context
    problem = context.problem
    vocabulary = Vocabulary(problem, read_chains(problem, derivation.render("fragment")))
    steps = [step for step in steps_in(derivation.blocks) if is_scalar(step.statement)]
    estimates = {context.hat(name): name for name in problem.theta}
    found = []
    for step in steps:
        alone = Steps((replace(step, rule="definition", about=()),))
        page = tamper(render(Document("", (alone,), context.notation), "fragment"))
        (chain,) = read_chains(problem, page)
        for printed, side in zip(chain.sides, sides_of(step.statement), strict=True):
            assert isinstance(printed.tree, t.Node), (printed.tree, page)
            read = vocabulary.unfold(interpret(printed.tree, vocabulary))
            meant = context.loss if getattr(side, "text", "") == context.loss.text else side
            if equal(read, t.substitute(meant, estimates), context.scope) == "false":
                found.append(page)
    return found, len(steps)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y = m*x + b", {"detail": "full"}),
        ("y = theta0 + theta1*x", {"notation": "ml", "loss": "mse/2"}),
        ("y = a*x1 + b*x2 + c", {}),
        ("y = m*x + b", {"loss": "sum(w*residual^2)", "inputs": "x,w"}),
        ("y = m*x + b", {"loss": "sse + lambda*m^2"}),
        ("y = m*x + b", {"loss": "huber(1)"}),
        ("y = sigmoid(w*x + b)", {"loss": "bce"}),
        ("y = exp(a + b*x)", {"loss": "poisson"}),
        ("y = a*exp(-k*t) + c", {}),
        ("rate = Vm*conc/(K + conc)", {"inputs": "conc"}),
        ("y = a*sqrt(x + e) + n*atan(x*r)", {}),
        ("매출 = a*`ad spend` + b", {"inputs": "ad spend"}),
        ("(x - 3)^2 + 4", {}),
    ],
)
def test_each_printed_line_says_what_its_step_does(model, options):
    derivation = symreg.derive(model, **options)
    found, compared = misprints(derivation)
    assert compared >= 5
    assert not found
    findings = check_text(derivation.context.problem, None, derivation.render("tex"), False)
    assert not [finding for finding in findings if finding.kind in ("wrong", "carried")]


@settings(max_examples=15)
@given(expressions)
def test_random_models_are_printed_as_they_were_proved(expression):
    assume("x" in expression.replace("max", ""))
    try:
        derivation = symreg.derive(f"y = c*({expression})", inputs="x", detail="full")
    except symreg.SymregError:
        assume(False)
    assert not misprints(derivation)[0]


def test_a_lost_bracket_would_be_noticed():
    derivation = symreg.derive("y = a*exp(-k*t) + c", detail="full")
    assert misprints(derivation, lambda page: re.sub(r"\(([^()]*[+-][^()]*)\)", r"\1", page))[0]
