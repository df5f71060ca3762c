"""The matrix form of any loss whose parameters enter through one Xβ, such as the logistic."""

from collections.abc import Iterator
from dataclasses import dataclass

from symreg.core import tree as t
from symreg.core.calculus import as_affine
from symreg.core.functions import Kinked
from symreg.core.steps import Scope, Sign, Step
from symreg.deriving import design as matrices
from symreg.deriving.claims import ONE, ZERO, identity, not_negative, ref, text
from symreg.deriving.context import Context
from symreg.deriving.design import Design, row_vector, times, transpose
from symreg.deriving.gradient.chains import differentiate
from symreg.deriving.layout import product, rational, rewrite, size, sums_in, total
from symreg.deriving.setting import elided
from symreg.deriving.system import System
from symreg.document.blocks import Block, Display, say

_LONGEST_CURVATURE = 30  # in nodes


@dataclass(frozen=True)
class Link:
    """Each derivative is scale·Σ slope·(its column), plus the penalty's."""

    scale: t.Node
    slope: t.Node
    curvature: t.Node  # how the slope changes with Xβ
    penalty: t.Node


def sections(context: Context) -> Iterator[Block]:
    problem, basis = context.problem, _basis(context)
    if basis is None or problem.response is None:
        yield text(say("matrix.no_design" if problem.columns else "matrix.no_rows"))
        return
    if (link := _link(context, basis)) is None:
        yield text(say("matrix.several_sums"))
        return
    system = System(problem.theta, basis, problem.response, ONE, link.scale, ())
    design = yield from matrices.introduce(context, system)
    errors, shown = _as_vector(context, design, link.slope, "s")
    form = times(link.scale, transpose(design.X), errors)
    if link.penalty != ZERO:
        shown.append(elided(context.define(_penalty(context), link.penalty)))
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


def _basis(context: Context) -> tuple[t.Node, ...] | None:
    """The columns of X, if the prediction is Xβ or a function of it."""
    symbols, inner = context.problem.symbols, context.problem.model
    while not (affine := as_affine(inner, symbols)):
        moving = [arg for arg in inner.args if arg.has(*symbols)]
        if len(moving) != 1:
            return None
        inner = moving[0]
    columns = tuple(map(context.spelling.tree, affine.coefficients))
    return None if ZERO in columns else columns


def _link(context: Context, basis: tuple[t.Node, ...]) -> Link | None:
    """Read off one parameter's derivative: the intercept's, if there is one."""
    problem, k = context.problem, basis.index(ONE) if ONE in basis else 0
    terms = t.terms_of(context.gradient[problem.theta[k]].statement.right)
    sums = sums_in(fit := total(*filter(sums_in, terms)))
    scale = rewrite(fit, dict.fromkeys(sums, ONE))
    direct = any(map(context.moves, sums_in(problem.objective)))
    if len(problem.sums) != 1 or len(sums) != 1 or direct or context.moves(scale):
        return None
    slope = product(sums[0].body / basis[k])
    curvature = product(differentiate(context, slope, problem.theta[k]).current / basis[k])
    objective = t.terms_of(context.definitions[context.loss])
    return Link(scale, slope, curvature, total(*(u for u in objective if not sums_in(u))))


def _as_vector(
    context: Context, design: Design, entry: t.Node, letter: str
) -> tuple[t.Node, list[t.Node]]:
    """A value on each row as a vector, p - y or p(1 - p) if it can be, and any new name for it."""
    p, y, known = context.prediction, context.problem.response, set(context.definitions)
    if isinstance(p, t.Name) and y and entry in (p, p - y, p * (1 - p)):
        vector = t.substitute(entry, {p: row_vector(context, p, "f"), y: design.y})
    else:
        vector = row_vector(context, entry, letter, "g", "q")
    new = (name for name in t.names(vector) if name not in known)
    return vector, [t.Relation(v, matrices.typical(context.definitions[v])) for v in new]


def _hessian(context: Context, design: Design, link: Link, gradient: Step) -> Iterator[Block]:
    X, beta = design.X, design.beta
    constant = rational(link.curvature) is not None
    weights, shown = (None, []) if constant else _as_vector(context, design, link.curvature, "d")
    middle = t.call("diag", weights) if weights else None
    scale = product(link.scale, link.curvature) if constant else link.scale
    form = times(scale, transpose(X), middle, X)
    if link.penalty != ZERO:
        form += t.Partial(_penalty(context), (beta, beta))
    name = matrices.hessian_of(context, t.Partial(context.loss, (beta,)))
    yield text(say("matrix.link.hessian", slope=link.slope, curvature=link.curvature, X=X))
    if shown:
        yield Display(tuple(shown))
    yield context.steps(identity(name, form, "differentiate", ref(gradient)))
    positive = Sign(t.Relation(link.curvature, ZERO, ">"), link.curvature)
    if weights and link.penalty == ZERO and context.holds(positive):
        v = matrices.direction(context)
        squares = times(link.scale, transpose(X * v), middle, X * v)
        convex = not_negative(t.mul(transpose(v), name, v), squares)
        if context.holds(convex.claim, scope := Scope(((name, form),), positive=(weights,))):
            yield context.steps(convex, scope=scope)
            yield text(say("matrix.link.convex", vector=v, loss=context.loss))
