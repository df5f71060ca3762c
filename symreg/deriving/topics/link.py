"""The matrix form of any loss whose parameters enter through one Xβ, such as the logistic."""

from dataclasses import dataclass

from symreg.core import tree as t
from symreg.core.arrays.algebra import transpose
from symreg.core.functions import Kinked
from symreg.core.steps import Scope, Sign, Step
from symreg.deriving import design as matrices
from symreg.deriving.claims import GradientSteps, identity, not_negative, ref, text
from symreg.deriving.context import Context, Section
from symreg.deriving.design import MatrixForm, row_vector, times
from symreg.deriving.gradient.chains import differentiate
from symreg.deriving.layout import ONE, ZERO, product, rational, rewrite, size, sums_in, total
from symreg.deriving.least_squares import LeastSquares
from symreg.deriving.setting import elided
from symreg.document.blocks import Display, say

_LONGEST_CURVATURE = 30  # in nodes


@dataclass(frozen=True)
class LinkTerms:
    """Each derivative is scale·Σ slope·(its column), plus the penalty's."""

    scale: t.Node
    slope: t.Node
    curvature: t.Node  # how the slope changes with Xβ
    penalty: t.Node


def sections(context: Context, derivatives: GradientSteps) -> Section[None]:
    problem, index = context.problem, context.problem.analysis.single_index
    if index is None or problem.response is None or 0 in index.coefficients:
        yield text(say("matrix.no_design" if problem.columns else "matrix.no_rows"))
        return
    basis = tuple(map(context.spelling.tree, index.coefficients))
    if (link := _row_derivatives(context, basis, derivatives)) is None:
        yield text(say("matrix.several_sums"))
        return
    system = LeastSquares(problem.theta, basis, problem.response, ONE, link.scale)
    design = yield from matrices.introduce(context, system)
    context = context.define(*design.definitions)
    context, errors, shown = _as_vector(context, design, link.slope, "s")
    form = times(link.scale, transpose(design.X), errors)
    if link.penalty != ZERO:
        context = context.define(penalty := t.Relation(_penalty(context), link.penalty))
        shown.append(elided(penalty))
        form += t.Partial(_penalty(context), (design.beta,))
    yield text(say("derive.matrix.and_vectors"))
    yield Display(tuple(shown))
    yield text(say("matrix.link.gradient", errors=errors, X=design.X))
    left = t.Partial(context.loss, (design.beta,))
    yield context.steps(gradient := identity(left, form, "stack", label="matrix gradient"))
    if problem.loss.has(Kinked):
        yield text(say("matrix.link.kinked"))
    elif size(link.curvature) > _LONGEST_CURVATURE:
        yield text(say("matrix.link.long"))
    else:
        yield from _hessian(context, design, link, gradient)


def _penalty(context: Context) -> t.Name:
    return context.fresh("P", "Omega")


def _row_derivatives(
    context: Context, basis: tuple[t.Node, ...], gradient: GradientSteps
) -> LinkTerms | None:
    """Read off one parameter's derivative: the intercept's, if there is one."""
    problem, k = context.problem, basis.index(ONE) if ONE in basis else 0
    terms = t.terms_of(gradient[problem.theta[k]].statement.right)
    sums = sums_in(fit := total(*filter(sums_in, terms)))
    scale = rewrite(fit, dict.fromkeys(sums, ONE))
    direct = any(map(context.moves, sums_in(problem.objective)))
    if len(problem.sums) != 1 or len(sums) != 1 or direct or context.moves(scale):
        return None
    slope = product(sums[0].body / basis[k])
    curvature = product(differentiate(context, slope, problem.theta[k]).current / basis[k])
    objective = t.terms_of(context.definitions[context.loss])
    return LinkTerms(scale, slope, curvature, total(*(u for u in objective if not sums_in(u))))


def _as_vector(
    context: Context, design: MatrixForm, entry: t.Node, letter: str
) -> tuple[Context, t.Node, list[t.Node]]:
    """A value on each row as a vector, p - y or p(1 - p) if it can be, and any new name for it."""
    p, y = context.prediction, context.problem.response
    if isinstance(p, t.Name) and y and entry in (p, p - y, p * (1 - p)):
        definition = t.Relation(row_vector(context, p, "f"), p)
        entry = t.call("hadamard", p, 1 - p) if entry == p * (1 - p) else entry
        vector = t.substitute(entry, {p: definition.left, y: design.y})
    else:
        definition = t.Relation(vector := row_vector(context, entry, letter, "g", "q"), entry)
    shown = (t.Relation(d.left, matrices.typical(d.right)) for d in context.new(definition))
    return context.define(definition), vector, list(shown)


def _hessian(
    context: Context, design: MatrixForm, link: LinkTerms, gradient: Step
) -> Section[None]:
    X, beta = design.X, design.beta
    constant = rational(link.curvature) is not None
    weights, shown = None, list[t.Node]()
    if not constant:
        context, weights, shown = _as_vector(context, design, link.curvature, "d")
    middle = t.call("diag", weights) if weights else None
    scale = product(link.scale, link.curvature) if constant else link.scale
    form = times(scale, transpose(X), middle, X)
    if link.penalty != ZERO:
        form += t.Partial(_penalty(context), (beta, beta))
    name = matrices.hessian_name(context)
    context = context.define(t.Relation(name, t.Partial(context.loss, (beta, beta))))
    yield text(say("matrix.link.hessian", slope=link.slope, curvature=link.curvature, X=X))
    if shown:
        yield Display(tuple(shown))
    yield context.steps(identity(name, form, "differentiate", ref(gradient)))
    positive = Sign(t.Relation(link.curvature, ZERO, ">"), link.curvature)
    if weights and link.penalty == ZERO and context.holds(positive):
        v = matrices.direction(context)
        squares = times(link.scale, transpose(X * v), middle, X * v)
        convex = not_negative(t.mul(transpose(v), name, v), squares)
        context = context.within(Scope(((name, form),), positive=(weights,)))
        if context.holds(convex.claim):
            yield context.steps(convex)
            yield text(say("matrix.link.convex", vector=v, loss=context.loss))
