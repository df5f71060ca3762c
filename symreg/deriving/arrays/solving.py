"""Closed forms in matrices, wherever the gradient is linear in a parameter or in its inverse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from symreg.core import steps
from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, is_array, shape_of
from symreg.core.arrays.tidy import ZERO, Chain, parted, plus, tidied, times, transposed
from symreg.core.steps import Consequence, Step
from symreg.deriving import layout
from symreg.deriving.arrays.terms import Linear, Term, linear_in, paired, terms_around
from symreg.deriving.claims import (
    GradientSteps,
    follows,
    identity,
    not_negative,
    ref,
    series,
    text,
    vanishing,
)
from symreg.deriving.context import Context, Section
from symreg.deriving.minimum.result import Minimum
from symreg.document.blocks import Heading, say


@dataclass(frozen=True)
class _Solved:
    """One parameter's equation, with the others held still."""

    working: tuple[Step, ...]
    result: Step
    inverted: tuple[t.Node, ...]
    hessian: t.Node | None  # if the parameter is a vector, and the gradient linear as it stands


def sections(context: Context, gradient: GradientSteps) -> Section[Minimum | None]:
    """Nothing is shown unless each parameter can be solved for."""
    solved = {}
    for name, step in gradient.items():
        if (found := _solve(context, name, step)) is None:
            return None
        solved[name] = found
    formulas = {name: context.unfolded(s.result.statement.right) for name, s in solved.items()}
    order = _in_order(formulas)
    yield Heading(say("derive.zero.heading"))
    for name in order or solved:
        found = solved[name]
        if solved.keys() - {name}:
            yield text(say("arrays.solve.for", name=name))
        yield context.steps(*found.working)
        conditions = series(found.inverted)
        yield text(say("arrays.solve.provided" if found.inverted else "derive.proviso.rows", matrices=conditions))
        yield (context.boxed_estimates if order and not order[1:] else context.boxed)(found.result)
    if not order:
        yield text(say("arrays.solve.alternate", parameters=series(solved)))
        return Minimum(gradient)
    for name in order:
        formulas[name] = t.substitute(formulas[name], formulas)
    yield from _kind_of_point(context, solved)
    return Minimum(gradient, formulas)


def _in_order(formulas: Mapping[t.Name, t.Node]) -> list[t.Name]:
    """Each after those that its formula holds; none if they go round in a circle."""
    needs = {name: [n for n in t.names(tree) if n in formulas] for name, tree in formulas.items()}
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        return []


def _solve(context: Context, x: t.Name, derivative: Step) -> _Solved | None:
    terms = terms_around(_opened(context, derivative.statement.right, x), x)
    if not is_array(x):
        terms = list(map(_as_chain, terms, [x] * len(terms)))
    divisor = next((_number(term) for term in terms if term.places(x)), ONE)
    terms = [replace(term, scalars=(*term.scalars, 1 / divisor)) for term in terms]
    lines = [follows(_zero(terms), [(1 / divisor, vanishing(derivative))], "set_to_zero", ref(derivative))]
    before, after = (_clearing(terms, x, end) for end in (0, -1))
    if before or after:
        terms = [replace(term, chain=_cancelled((*before, *term.chain, *after))) for term in terms]
        claim = Consequence(_zero(terms), ((t.mul(*before), lines[-1].statement),), (x,), after=t.mul(*after))
        rule = "multiply_both" if before and after else "multiply_left" if before else "multiply_right"
        lines.append(Step(claim, rule, (*before, *after)))
    if all(term.chain[k] == transposed(x) != x for term in terms for k in term.places(x)):
        terms = [Term(*parted(tidied(transposed(term.tree)))) for term in terms]
        claim = Consequence(_zero(terms), ((ONE, lines[-1].statement),), transposed=True)
        lines.append(Step(claim, "transpose"))
    linear = linear_in(terms, x)
    if linear is None or _is_singular(linear.left) or _is_singular(linear.right):
        return None
    equation = t.Relation(times(linear.left, x, linear.right), _negated(linear.constant))
    if lines[1:]:
        lines.append(follows(equation, [(1, lines[-1])], "collect"))
    else:
        lines = [replace(lines[0], claim=replace(lines[0].claim, statement=equation))]
    is_quadratic = not (before or after) and shape_of(x)[1] == ONE
    hessian = times(divisor, linear.left) if is_quadratic else None
    return _Solved(tuple(lines), *_inverted(x, linear, equation), hessian)


def _opened(context: Context, tree: t.Node, x: t.Name) -> t.Node:
    """With each defined name that holds the unknown written out."""
    defined = (name for name in t.names(tree) if name in context.definitions)
    moving = (name for name in defined if x in t.names(context.unfolded(name)))
    return t.substitute(tree, {n: _opened(context, context.definitions[n], x) for n in moving})


def _as_chain(term: Term, x: t.Name) -> Term:
    """A scalar unknown, as the one link of a chain."""
    if term.scalars.count(x) != 1:
        return term
    return Term(tuple(scalar for scalar in term.scalars if scalar != x), (x,))


def _number(term: Term) -> t.Node:
    return layout.product(*(s for s in term.scalars if layout.rational(s) is not None))


def _zero(terms: Sequence[Term]) -> t.Relation:
    return t.Relation(paired(plus(*(term.tree for term in terms))), ZERO)


def _negated(tree: t.Node) -> t.Node:
    return plus(*(times(-1, term) for term in t.terms_of(tree)))


def _inverse(matrix: t.Node) -> t.Node:
    match matrix:
        case t.Pow(base, t.Neg(t.Num(1))):
            return base
        case t.Call("transpose", (base,)):
            return transposed(_inverse(base))
    return matrix**-1


def _clearing(terms: Sequence[Term], x: t.Name, end: int) -> Chain:
    """What cancels an inverse of the unknown at one end of the terms. A lone one goes leftwards."""
    ends = (term.chain[end] for term in terms if term.chain[-end:])
    return tuple(_inverse(factor) for factor in ends if _inverse(factor) in (x, transposed(x)))[:1]


def _cancelled(chain: Chain) -> Chain:
    """A⁻¹A = I"""
    for k, (u, v) in enumerate(pairwise(chain)):
        if u == _inverse(v):
            return _cancelled((*chain[:k], *chain[k + 2 :])) or (steps.identity(shape_of(u)[0]),)
    return chain


def _is_singular(matrix: t.Node) -> bool:
    """Whether it is zero, or a sum of a few products of a column and a row."""
    chains = (parted(term)[1] for term in t.terms_of(matrix))
    return matrix == ZERO or all(any(ONE in shape_of(factor) for factor in c) for c in chains)


def _inverted(x: t.Name, linear: Linear, equation: t.Relation) -> tuple[Step, tuple[t.Node, ...]]:
    """A X B = C gives X = A⁻¹ C B⁻¹. With it come the things that must have inverses."""
    (a, left), (b, right) = parted(linear.left), parted(linear.right)
    matrices = [times(*chain) for chain in (left, right)]
    needed = [m for m in matrices if m not in (ONE, steps.identity(shape_of(m)[0]))]
    before, after = ((_inverse(m),) * (m in needed) for m in matrices)
    scale = times(*a, *b)
    products = [Term(*parted(term)) for term in t.terms_of(equation.right)]
    shorter = [_cancelled((*before, *term.chain, *after)) for term in products]
    if all(len(new) <= len(old.chain) for new, old in zip(shorter, products, strict=True)):
        value = plus(*(times(*old.scalars, *new) for new, old in zip(shorter, products, strict=True)))
    else:
        value = times(*before, equation.right, *after)
    needed += [scale] * bool(t.names(scale))
    premise = (times(1 / scale, *before), equation)
    claim = Consequence(t.Relation(x, times(1 / scale, value)), (premise,), tuple(needed), after=t.mul(*after))
    return Step(claim, "solve"), tuple(needed)


def _kind_of_point(context: Context, solved: Mapping[t.Name, _Solved]) -> Section[None]:
    (x, found), *others = solved.items()
    if others or found.hessian is None or not is_array(x):
        yield text(say("arrays.solve.only", loss=context.loss))
        return
    side = shape_of(x)[0]
    name, v = context.fresh("H", "K", shape=(side, side)), context.fresh("v", "d", shape=(side, ONE))
    context = context.define(t.Relation(name, t.Partial(context.loss, (x, x))))
    squares = plus(*(_between(v, term) for term in terms_around(found.hessian, x)))
    convex = not_negative(t.mul(transposed(v), name, v), squares)
    is_convex = context.holds(convex.claim)
    yield Heading(say("derive.minimum.heading" if is_convex else "derive.curvature.heading"))
    yield context.steps(identity(name, found.hessian, "again"), *[convex] * is_convex)
    key = "derive.minimum.squares" if is_convex else "derive.curvature.constant_unknown"
    yield text(say(key, vector=v, loss=context.loss))


def _between(v: t.Name, term: Term) -> t.Node:
    """vᵀ BᵀB v = ‖Bv‖²"""
    scalars, chain = parted(term.tree)
    if len(chain) == 1 and isinstance(chain[0], t.Add):
        return t.add(*(_between(v, Term(scalars, (part,))) for part in chain[0].terms))
    half = chain[len(chain) // 2 :]
    return times(*scalars, t.call("norm", times(*half, v)) ** 2)
