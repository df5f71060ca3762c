"""The gradient found by multiplying out the square first, which ends where the chain rule did."""

from itertools import combinations_with_replacement

from symreg.core import tree as t
from symreg.core.symbolic import to_sympy
from symreg.deriving.claims import GradientSteps, identity, ref, text
from symreg.deriving.context import Context, Section
from symreg.deriving.gradient.chains import (
    Equalities,
    apply_rules,
    condensed,
    derivative_in,
    differentiate,
)
from symreg.deriving.layout import ONE, arranged, product, rewrite, summed, sums_in, total
from symreg.deriving.minimum.result import Minimum
from symreg.deriving.setting import elided
from symreg.document.blocks import Heading, say

_MOST_MULTIPLIED_OUT = 3  # parameters


def sections(context: Context, minimum: Minimum) -> Section[None]:
    problem, y = context.problem, context.problem.response
    yield Heading(say("expand.heading"))
    sums = sums_in(context.definitions[context.loss])
    found = [(whole, weight) for whole in sums if (weight := _weight(context, whole.body))]
    if y is None or not found:
        yield text(say("expand.no_square"))
    elif problem.linear and problem.is_quadratic and len(problem.theta) <= _MOST_MULTIPLIED_OUT:
        yield from _as_polynomial(context, minimum.gradient, y, *found[0])
    else:
        yield from _in_the_prediction(context, minimum.gradient, y, *found[0])


def _weight(context: Context, summand: t.Node) -> t.Node | None:
    """The w of a summand that is w(y - f)², however it was typed."""
    problem = context.problem
    error = to_sympy(context.unfolded(context.residual))
    body = to_sympy(context.unfolded(summand))
    weight, square = body.as_independent(*problem.symbols, as_Add=False)
    return context.spelling.tree(weight) if square in (error**2, (-error) ** 2) else None


def _binomial(weight: t.Node, y: t.Node, f: t.Node) -> t.Node:
    """Σ w(y - f)² = Σ w(y² - 2yf + f²)"""
    return t.Sum(product(weight, y**2 - 2 * y * f + f**2))


def _as_polynomial(
    context: Context, gradient: GradientSteps, y: t.Node, whole: t.Sum, weight: t.Node
) -> Section[None]:
    """A linear model's loss is a polynomial in the parameters, with sums as its coefficients."""
    problem, spell, loss = context.problem, context.spelling.tree, context.loss
    assert problem.linear
    assert problem.prediction
    objective = context.definitions[loss]
    target = spell(problem.target - problem.linear.offset)
    terms = list(zip(problem.theta, map(spell, problem.linear.coefficients), strict=True))

    def term(number: int, unknowns: t.Node, *columns: t.Node) -> t.Node:
        moment = summed(product(weight, arranged(product(*columns))))
        return product(number, *((moment, unknowns) if moment == t.COUNT else (unknowns, moment)))

    polynomial = total(
        term(1, ONE, target, target),
        *(term(-2, a, u, target) for a, u in terms),
        *(
            term(1 if a == b else 2, a * b, u, v)
            for (a, u), (b, v) in combinations_with_replacement(terms, 2)
        ),
    )
    squared = rewrite(objective, {whole: _binomial(weight, y, problem.prediction)})
    expanded = rewrite(objective, {whole: polynomial})
    yield text(say("expand.first", loss=loss))
    yield context.steps(identity(loss, squared, "binomial"), identity(loss, expanded, "split"))
    lines = []
    for name, step in gradient.items():
        left, known = step.statement.left, step.statement.right
        termwise = differentiate(context, expanded, name).steps
        worked = next(s for s in reversed(termwise) if s.rule != "simplify").statement.right
        lines.append(identity(left, worked, "power"))
        if (gathered := context.unfolded(known)) != known:
            lines.append(identity(left, gathered, "gather"))
        lines.append(identity(left, known, "same_as", ref(step)))
    yield text(say("expand.constants"))
    yield context.steps(*lines)
    yield text(say("expand.same"))


def _in_the_prediction(
    context: Context, gradient: GradientSteps, y: t.Node, whole: t.Sum, weight: t.Node
) -> Section[None]:
    """Any model: expand as far as the prediction, and differentiate that."""
    f = context.prediction
    if not isinstance(f, t.Name):
        f = context.fresh("f", "g", row=True)
        context = context.define(t.Relation(f, context.prediction))
        yield text(say("expand.name", definition=elided(context.definition(f))))
    wrt, step = next(iter(gradient.items()))
    expanded = rewrite(context.definitions[context.loss], {whole: _binomial(weight, y, f)})
    chain = Equalities(step.statement.left, t.Partial(expanded, (wrt,)))
    apply_rules(context, chain, derivative_in(context, wrt), keep=[f, context.residual])
    slope = t.Partial(f, (wrt,))
    gathered = {total(product(-2, y, slope), product(2, f, slope)): product(-2, y - f, slope)}
    chain.then(rewrite(chain.current, gathered, summed), "collect")
    chain.then(step.statement.right, "same_as", ref(step))
    yield text(say("expand.first", loss=context.loss))
    yield context.steps(
        identity(context.loss, expanded, "binomial"), *condensed(context, chain.steps)
    )
    yield text(say("expand.same"), say("expand.others") if context.problem.theta[1:] else None)
