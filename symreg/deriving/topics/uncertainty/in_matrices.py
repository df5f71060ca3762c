"""The mean and variance of a vector of estimates."""

from dataclasses import replace

from symreg.core import steps
from symreg.core import tree as t
from symreg.core.steps import Ref
from symreg.deriving.claims import chain, given, identity, ref, text
from symreg.deriving.context import Section
from symreg.deriving.design import MatrixForm, times, transpose
from symreg.deriving.layout import hat, sqrt
from symreg.deriving.topics.statistics import fitted_residual
from symreg.deriving.topics.uncertainty.sampling import Sampling, Variances, expected, variance
from symreg.document.blocks import Heading, say

MODEL, ERROR, VARIANCE, TRACE = map(Ref, ("model", "estimate error", "estimate variance", "trace"))
ROWS = steps.identity(t.COUNT)


def _model(sampling: Sampling, design: MatrixForm) -> Section[tuple[Sampling, t.Name]]:
    """State y = Xβ + ε, and return the sampling under it, with ε."""
    error = replace(sampling.error, row=False, shape=design.y.shape)
    spread = sampling.sigma**2 * (design.W**-1 if design.W else ROWS)
    sampling = yield from sampling.assume(design.y, design.X * design.beta, error, spread)
    return sampling.define(t.Relation(hat(design.beta), design.gram**-1 * design.right)), error


def sections(sampling: Sampling, design: MatrixForm) -> Section[Variances]:
    sampling, error = yield from _model(sampling, design)
    context, beta = sampling.context, design.beta
    square, inverse = sampling.sigma**2, design.gram**-1
    solver = times(inverse, transpose(design.X), design.W)
    yield text(say("uncertainty.unbiased.split"))
    yield context.steps(
        *chain(
            hat(beta),
            (solver * design.y, "the_estimate"),
            (solver * (design.X * beta + error), "by", MODEL),
            (beta + solver * error, "inverse_cancels"),
            label=ERROR.label,
        ),
        *chain(
            expected(hat(beta)), (beta + solver * expected(error), "linearity"), (beta, "mean_zero")
        ),
    )
    yield text(say("uncertainty.unbiased.so"))
    yield Heading(say("uncertainty.variance.heading"))
    fixed = context.fresh("B", "G", shape=(t.node(len(sampling.system.theta)), t.COUNT))
    rule = _rule(sampling, variance(fixed * error), fixed * variance(error) * transpose(fixed))
    yield text(say("uncertainty.variance.matrix", matrix=fixed, rule=rule, error=ERROR))
    yield context.steps(
        *chain(
            variance(hat(beta)),
            (times(solver, variance(error), design.W, design.X, inverse), "by", ERROR),
            (times(square, inverse, design.gram, inverse), "by_assumption"),
            (square * inverse, "inverse_cancels"),
            label=VARIANCE.label,
        )
    )
    j = context.fresh("j", "k", "l")
    entry, parameter = context.fresh("C", "V", sub=(j, j)), replace(beta, shape=None, sub=(j,))
    shown = {"estimate": hat(parameter), "entry": entry, "inverse": inverse}
    yield text(say("uncertainty.variance.diagonal", variance=square * entry, **shown))
    yield Heading(say("uncertainty.freedom.heading", s=sampling.s**2, freedom=sampling.freedom))
    yield from _residuals(sampling, design, error, solver)

    x_new = sampling.at_new(t.Name(design.X.text.lower(), shape=beta.shape))
    truth, prediction, _ = names = sampling.new_point()
    row = transpose(x_new)
    gap = identity(prediction - truth, row * (hat(beta) - beta), "subtract", label="new error")
    lines = chain(
        variance(prediction),
        (row * variance(hat(beta)) * x_new, "by", ref(gap)),
        (square * row * inverse * x_new, "by", VARIANCE),
    )
    meanings = row * beta, row * hat(beta), row * inverse * x_new
    sampling = sampling.define(*map(t.Relation, names, meanings))
    return Variances(sampling, [(parameter, sqrt(entry))], x_new, [gap], lines)


def _rule(sampling: Sampling, left: t.Node, right: t.Node) -> t.Node:
    """A general fact that a sentence quotes, checked like any step."""
    (step,) = sampling.context.check(identity(left, right, "linearity"))
    return step.statement


def _residuals(
    sampling: Sampling, design: MatrixForm, error: t.Name, solver: t.Node
) -> Section[None]:
    context, sse, square, W = sampling.context, sampling.sse, sampling.sigma**2, design.W
    residual = replace(fitted_residual(context), row=False, shape=error.shape)
    projection = context.fresh("P", "G", shape=(t.COUNT, t.COUNT))
    rest, count = ROWS - projection, t.node(len(sampling.system.theta))
    fit = design.X * hat(design.beta)
    sum_of_squares = t.Relation(sse, times(transpose(residual), W, residual))
    definitions = t.Relation(residual, design.y - fit), t.Relation(projection, design.X * solver)
    sampling = sampling.define(*definitions, sum_of_squares)
    context = sampling.context
    yield text(
        say("uncertainty.freedom.residuals", variance=square, sse=sum_of_squares),
        say("uncertainty.freedom.projection", projection=projection, y=design.y, fit=fit),
    )
    twice, once = times(transpose(projection), W, projection), times(W, projection)
    yield context.steps(
        given(context.definition(projection), "definition"),
        identity(twice, once, "inverse_cancels", label="twice"),
        *chain(
            t.call("trace", projection),
            (t.call("trace", design.gram**-1 * design.gram), "trace_turns"),
            (count, "trace_identity", count),
            label=TRACE.label,
        ),
        *chain(
            residual,
            (context.definitions[residual], "definition"),
            (error - design.X * (hat(design.beta) - design.beta), "by", MODEL),
            (rest * error, "by", ERROR),
            label="residual",
        ),
    )
    m = context.fresh("M", "N", shape=(t.COUNT, t.COUNT))
    quadratic = transpose(error) * m * error
    rule = _rule(sampling, expected(quadratic), t.call("trace", m * variance(error)))
    yield text(say("uncertainty.freedom.quadratic", matrix=m, rule=rule))
    mean_sse = chain(
        expected(sse),
        (t.call("trace", times(W, rest, variance(error))), "mean_quadratic"),
        (square * (t.COUNT - t.call("trace", projection)), "by_assumption"),
        (sampling.freedom * square, "by", TRACE),
        label="mean sse",
    )
    yield context.steps(
        *chain(
            sse,
            (times(transpose(error), transpose(rest), W, rest, error), "by", Ref("residual")),
            (times(transpose(error), W, rest, error), "by", Ref("twice")),
        ),
        *mean_sse,
    )
    yield from sampling.estimate_variance(mean_sse[-1])


def penalised(sampling: Sampling, design: MatrixForm) -> Section[None]:
    """A penalty buys a smaller variance with a bias, and the intervals no longer hold."""
    sampling, error = yield from _model(sampling, design)
    context, beta = sampling.context, design.beta
    assert beta.shape
    gram = context.fresh("A", "G", shape=(beta.shape[0],) * 2)
    data, inverse = times(transpose(design.X), design.W), gram**-1
    bias = times(design.strength, inverse, design.D and transpose(design.D), design.excess)
    context = context.define(t.Relation(gram, design.gram))
    yield text(say("uncertainty.penalty.write", gram=context.definition(gram)))
    estimate = inverse * design.right
    penalty = t.terms_of(design.gram)[-1]
    unpenalised = t.Relation(data * design.X, gram - penalty)
    yield context.steps(
        *chain(
            hat(beta),
            (estimate, "the_estimate"),
            (t.substitute(estimate, {design.y: design.X * beta + error}), "by", MODEL),
            (beta - bias + inverse * data * error, "since", unpenalised),
            label=ERROR.label,
        ),
        identity(expected(hat(beta)), beta - bias, "mean_zero"),
        *chain(
            variance(hat(beta)),
            (times(inverse, data, variance(error), design.W, design.X, inverse), "by", ERROR),
            (times(sampling.sigma**2, inverse, data, design.X, inverse), "by_assumption"),
        ),
    )
    yield text(say("uncertainty.penalty.biased", beta=beta))
