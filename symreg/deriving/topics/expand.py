"""The gradient found by multiplying out the square first, which ends where the chain rule did."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

from symreg.core import tree as t
from symreg.deriving.chains import Chain, apply_rules, condensed, derivative_in, differentiate
from symreg.deriving.claims import ONE, identity, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import arranged, product, rewrite, summed, sums_in, total
from symreg.deriving.setting import elided
from symreg.document.blocks import Block, Heading, say

_MOST_MULTIPLIED_OUT = 3  # parameters


def sections(context: Context) -> Iterator[Block]:
    problem, loss = context.problem, context.definitions[context.loss]
    yield Heading(say("expand.heading"))
    y = problem.response
    squares = [context.residual**2, *([(context.prediction - y) ** 2] if y else [])]
    found = [(s, q) for s in sums_in(loss) for q in squares if q in t.factors_of(s.body)]
    if y is None or not found:
        yield text(say("expand.no_square"))
    elif problem.linear and problem.is_quadratic and len(problem.theta) <= _MOST_MULTIPLIED_OUT:
        yield from _as_polynomial(context, y, *found[0])
    else:
        yield from _in_the_prediction(context, y, found[0][1])


def _binomial(y: t.Node, f: t.Node) -> t.Node:
    """(y - f)² = y² - 2yf + f²"""
    return y**2 - 2 * y * f + f**2


def _as_polynomial(context: Context, y: t.Node, whole: t.Sum, square: t.Node) -> Iterator[Block]:
    """A linear model's loss is a polynomial in the parameters, with sums as its coefficients."""
    problem, spell, loss = context.problem, context.spelling.tree, context.loss
    assert problem.linear
    assert problem.prediction
    weight, objective = rewrite(whole.body, {square: ONE}), context.definitions[loss]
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
    expanded = rewrite(objective, {whole: polynomial})
    yield text(say("expand.first", loss=loss))
    yield context.steps(
        identity(loss, rewrite(objective, {square: _binomial(y, problem.prediction)}), "binomial"),
        identity(loss, expanded, "split"),
    )
    lines = []
    for name, step in context.gradient.items():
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


def _in_the_prediction(context: Context, y: t.Node, square: t.Node) -> Iterator[Block]:
    """Any model: expand as far as the prediction, and differentiate that."""
    f = context.prediction
    if not isinstance(f, t.Name):
        f = context.fresh("f", "g", row=True)
        yield text(say("expand.name", definition=elided(context.define(f, context.prediction))))
    wrt, step = next(iter(context.gradient.items()))
    expanded = rewrite(context.definitions[context.loss], {square: _binomial(y, f)})
    chain = Chain(step.statement.left, t.Partial(expanded, (wrt,)))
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
