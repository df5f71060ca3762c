"""The gradient found by multiplying out the square first, which ends where the chain rule did."""

from itertools import combinations_with_replacement

from symreg.core import tree as t
from symreg.core.arrays import backward, tidy
from symreg.core.steps import Step
from symreg.deriving.claims import GradientSteps, identity, ref, text
from symreg.deriving.context import Context, Section
from symreg.deriving.design import times
from symreg.deriving.gradient.chains import (
    Equalities,
    apply_rules,
    condensed,
    derivative_in,
    differentiate,
)
from symreg.deriving.layout import ONE, arranged, product, rewrite, summed, sums_in, total
from symreg.deriving.least_squares import LeastSquares
from symreg.deriving.minimum.result import Minimum
from symreg.deriving.setting import elided
from symreg.document.blocks import Heading, say

_MOST_MULTIPLIED_OUT = 3  # parameters


def sections(context: Context, minimum: Minimum) -> Section[None]:
    problem, y = context.problem, context.problem.response
    yield Heading(say("expand.heading"))
    if problem.has_arrays:
        if minimum.system:
            yield from _with_vectors(context, minimum.gradient, minimum.system)
        else:
            yield text(say("expand.not_linear"))
        return
    sums = list(filter(context.moves, sums_in(context.definitions[context.loss])))
    if y is None or len(sums) != 1 or (weight := problem.analysis.whole_weight) is None:
        yield text(say("expand.no_square"))
        return
    few = problem.linear and problem.is_quadratic and len(problem.theta) <= _MOST_MULTIPLIED_OUT
    route = _as_polynomial if few else _in_the_prediction
    yield from route(context, minimum.gradient, y, sums[0], context.spelling.tree(weight))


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
    termwise = (differentiate(context, expanded, name).steps for name in gradient)
    slopes = [[s for s in steps if s.rule != "simplify"][-1].statement.right for steps in termwise]
    yield from _termwise(context, gradient, squared, expanded, slopes)


def _with_vectors(context: Context, gradient: GradientSteps, system: LeastSquares) -> Section[None]:
    """The same, where Σxy is a vector and Σxxᵀ a matrix."""
    y, weight, T = system.target, system.weight, tidy.transposed
    terms = list(zip(system.theta, system.basis, strict=True))

    def term(number: int, a: t.Node, u: t.Node, v: t.Node, b: t.Node) -> t.Node:
        return tidy.times(number, T(a), tidy.over_rows(tidy.times(weight, u, T(v))), b)

    polynomial = total(
        term(1, ONE, y, y, ONE),
        *(term(-2, a, u, y, ONE) for a, u in terms),
        *(
            term(1 if a == b else 2, a, u, v, b)
            for (a, u), (b, v) in combinations_with_replacement(terms, 2)
        ),
    )
    penalties = [times(system.scale, p.weight, p.square(system.theta)) for p in system.penalties]
    squared, expanded = (
        t.add(times(system.scale, fit), *penalties)
        for fit in (_binomial(weight, y, system.predictor), polynomial)
    )
    slopes = backward.differentiate(expanded, system.theta).gradient
    yield from _termwise(context, gradient, squared, expanded, list(slopes.values()))


def _termwise(
    context: Context,
    gradient: GradientSteps,
    squared: t.Node,
    expanded: t.Node,
    slopes: list[t.Node],
) -> Section[None]:
    loss, lines = context.loss, list[Step]()
    yield text(say("expand.first", loss=loss))
    yield context.steps(identity(loss, squared, "binomial"), identity(loss, expanded, "split"))
    for step, slope in zip(gradient.values(), slopes, strict=True):
        left, known = step.statement.left, step.statement.right
        lines.append(identity(left, slope, "power"))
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
