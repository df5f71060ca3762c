"""The derivation in matrices, for any model whose parameters enter through one Xβ."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symreg.core import tree as t
from symreg.core.calculus import as_affine
from symreg.core.functions import Kinked
from symreg.core.steps import Scope, Sign
from symreg.core.steps import identity as unit
from symreg.deriving import design as matrices
from symreg.deriving.chains import differentiate
from symreg.deriving.claims import ONE, ZERO, follows, given, identity, not_negative, ref, text
from symreg.deriving.context import Context
from symreg.deriving.design import Design, row_vector, squared_norm, times, transpose
from symreg.deriving.layout import product, rational, rewrite, size, sums_in, total
from symreg.deriving.setting import elided
from symreg.deriving.system import System
from symreg.document.blocks import Block, Display, Heading, say

_LONGEST_CURVATURE = 30  # in nodes


def sections(context: Context) -> Iterator[Block]:
    yield Heading(say("matrix.heading"))
    if context.system:
        solved = context.design is not None
        design = yield from matrices.introduce(context, context.system)
        gradient = yield from _gradient(context, design)
        if not solved:
            yield from matrices.solve(context, design, gradient)
        yield Heading(say("matrix.qr.heading"))
        yield from _qr(context, design)
    elif (basis := _basis(context)) is None:
        yield text(say("matrix.no_design" if context.problem.columns else "matrix.no_rows"))
    else:
        yield from _through_a_link(context, basis)


def _gradient(context: Context, design: Design) -> Iterator[Block]:
    """Multiply the loss out, and differentiate its linear and its quadratic term."""
    beta, scale = design.beta, design.scale
    loss = matrices.matrix_loss(context, beta, design.loss)
    constant = times(transpose(design.y), design.W, design.y)
    if design.d:
        constant = design.with_penalty(constant, transpose(design.d), design.d)
    linear, quadratic = transpose(beta) * design.right, t.mul(transpose(beta), design.gram, beta)
    slopes = design.right, t.mul(2, design.gram, beta)
    left = t.Partial(loss.statement.left, (beta,))
    gradient = identity(left, design.gradient, "take_out", label="matrix gradient")
    expanded = times(scale, t.Add((*t.terms_of(constant), -(2 * linear), quadratic)))
    yield context.steps(loss, identity(loss.statement.left, expanded, "expand"))
    yield text(say("matrix.two_rules", gram=design.gram))
    yield context.steps(
        identity(t.Partial(linear, (beta,)), slopes[0], "linear", beta),
        identity(t.Partial(quadratic, (beta,)), slopes[1], "product"),
        identity(left, times(scale, slopes[1] - 2 * slopes[0]), "sum"),
        gradient,
    )
    return gradient


def _qr(context: Context, design: Design) -> Iterator[Block]:
    """Solve from X = QR, without forming XᵀX."""
    assert design.X.shape
    X, y, beta, (height, width) = design.X, design.y, design.beta, design.X.shape
    if design.W or design.strength:
        X, y = replace(X, accent="tilde"), replace(y, accent="tilde")
        key = "both" if design.W and design.strength else "weights" if design.W else "penalty"
        yield text(say(f"matrix.qr.{key}", X=X, y=y, loss=squared_norm(y - X * beta)))
    Q = context.fresh("Q", "U", shape=(height, width))
    R = context.fresh("R", "T", shape=(width, width))
    orthonormal = t.Relation(transpose(Q) * Q, unit(width))
    normal = t.Relation(t.mul(transpose(X), X, beta), transpose(X) * y)
    Rt, Qt = transpose(R), transpose(Q)
    put = follows(
        t.Relation(t.mul(Rt, Qt, Q, R, beta), t.mul(Rt, Qt, y)),
        [(1, normal)],
        "put_qr",
        t.Relation(X, Q * R),
    )
    short = follows(
        t.Relation(t.mul(Rt, R, beta), t.mul(Rt, Qt, y)), [(1, put)], "since", orthonormal
    )
    last = follows(t.Relation(R * beta, Qt * y), [(Rt**-1, short)], "remove", Rt, nonzero=[Rt])
    yield text(say("matrix.qr.why", gram=transpose(X) * X, X=X, Q=Q, R=R, orthonormal=orthonormal))
    scope = Scope(((X, Q * R),), orthonormal=(Q,))
    yield context.steps(given(normal, "stationary"), put, short, last, scope=scope)
    yield text(say("matrix.qr.back", R=R))


def _basis(context: Context) -> tuple[t.Node, ...] | None:
    """The columns of X, if the prediction is Xβ or a function of it."""
    problem, inner = context.problem, context.problem.model
    while not (affine := as_affine(inner, problem.symbols)):
        moving = [arg for arg in inner.args if arg.has(*problem.symbols)]
        if len(moving) != 1:
            return None
        inner = moving[0]
    usable = problem.columns and all(c != sp.S.Zero for c in affine.coefficients)
    return tuple(map(context.spelling.tree, affine.coefficients)) if usable else None


def _through_a_link(context: Context, basis: tuple[t.Node, ...]) -> Iterator[Block]:
    """Each derivative is c Σ s·(its column) for one s, so the gradient is c Xᵀs."""
    problem = context.problem
    k = basis.index(ONE) if ONE in basis else 0
    objective = t.terms_of(context.definitions[context.loss])
    extra = total(*(term for term in objective if not sums_in(term)))
    terms = t.terms_of(context.gradient[problem.theta[k]].statement.right)
    first = total(*filter(sums_in, terms))
    scale = rewrite(first, dict.fromkeys(sums := sums_in(first), ONE))
    steady = set(problem.theta).isdisjoint(t.names(context.unfolded(scale)))
    if len(problem.sums) != 1 or len(sums) != 1 or not steady or problem.response is None:
        yield text(say("matrix.several_sums"))
        return
    slope = product(sums[0].body / basis[k])
    bend = differentiate(context, slope, problem.theta[k]).current
    curvature = None if problem.loss.has(Kinked) else product(bend / basis[k])

    system = System(problem.theta, basis, problem.response, ONE, scale, ())
    design = yield from matrices.introduce(context, system)
    X, beta, known = design.X, design.beta, set(context.definitions)
    errors = _as_vector(context, design, slope, "s")
    if curvature and size(curvature) > _LONGEST_CURVATURE:
        curvature = None
    steep = curvature and rational(curvature) is None
    weights = _as_vector(context, design, curvature, "d") if curvature and steep else None
    vectors = (name for name in context.definitions if name not in known)
    shown = [t.Relation(v, matrices.typical(context.definitions[v])) for v in vectors]
    penalty = context.fresh("P", "Omega")
    if extra != ZERO:
        shown.append(elided(context.define(penalty, extra)))

    def derivative(order: int, number: t.Node, *factors: t.Node) -> t.Node:
        fit = times(number, transpose(X), *factors)
        return fit if extra == ZERO else fit + t.Partial(penalty, (beta,) * order)

    left = t.Partial(context.loss, (beta,))
    gradient = identity(left, derivative(1, scale, errors), "stack", label="matrix gradient")
    yield text(say("derive.matrix.and_vectors"))
    yield Display(tuple(shown))
    yield text(say("matrix.link.gradient", errors=errors, X=X))
    yield context.steps(gradient)
    if not curvature:
        yield text(say("matrix.link.kinked" if problem.loss.has(Kinked) else "matrix.link.long"))
        return
    name = matrices.hessian_of(context, left)
    middle = (scale, t.call("diag", weights)) if weights else (product(scale, curvature),)
    hessian = derivative(2, *middle, X)
    yield text(say("matrix.link.hessian", slope=slope, curvature=curvature, X=X))
    yield context.steps(identity(name, hessian, "differentiate", ref(gradient)))
    if (
        weights
        and extra == ZERO
        and context.holds(Sign(t.Relation(curvature, ZERO, ">"), curvature))
    ):
        v = matrices.direction(context)
        squares = times(scale, transpose(X * v), t.call("diag", weights), X * v)
        convex = not_negative(t.mul(transpose(v), name, v), squares)
        scope = Scope(((name, hessian),), positive=(weights,))
        if context.holds(convex.claim, scope):
            yield context.steps(convex, scope=scope)
            yield text(say("matrix.link.convex", vector=v, loss=context.loss))


def _as_vector(context: Context, design: Design, entry: t.Node, letter: str) -> t.Node:
    """A value on each row as a vector: p - y or p(1 - p) if it can be, and otherwise by name."""
    p, y = context.prediction, context.problem.response
    if isinstance(p, t.Name) and y and entry in (p, p - y, p * (1 - p)):
        return t.substitute(entry, {p: row_vector(context, p, "f"), y: design.y})
    return row_vector(context, entry, letter, "g", "q")
