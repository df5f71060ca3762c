"""A matrix expression multiplied out around one unknown, from which its coefficient is read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product as choices
from math import prod

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, is_array, shape_of
from symreg.core.arrays.backward import differentiate, inner
from symreg.core.arrays.tidy import ZERO, Chain, in_shape, parted, plus, tidied, times, transposed
from symreg.core.statements import Definitions
from symreg.core.steps import identity

_MOST_TERMS = 24  # past this, brackets stay closed


@dataclass(frozen=True)
class Term:
    """A product. Its chain may end in a row and the unknown, as c·(aᵀx) = c aᵀ x does."""

    scalars: Chain
    chain: Chain

    @property
    def tree(self) -> t.Node:
        return times(*self.scalars, *self.chain)

    def places(self, unknown: t.Name) -> list[int]:
        return [k for k, factor in enumerate(self.chain) if unknown in t.names(factor)]


def terms_around(tree: t.Node, unknown: t.Name) -> list[Term]:
    """Only the brackets that hold the unknown are multiplied out."""
    return [_term(product, unknown) for product in _products(tree, unknown)]


def _products(tree: t.Node, x: t.Name) -> list[t.Node]:
    match tree:
        case t.Sum(body):
            return [_over_rows(term) for term in terms_around(body, x)]
        case _ if x not in t.names(tree):
            return [tree]
        case t.Add(terms):
            return [p for term in terms for p in _products(in_shape(term, shape_of(tree)), x)]
        case t.Neg(arg):
            return [times(-1, product) for product in _products(arg, x)]
        case t.Div(top, bottom) if x not in t.names(bottom):
            return [times(product, 1 / bottom) for product in _products(top, x)]
        case t.Call("transpose", (arg,)):
            return list(map(transposed, _products(arg, x)))
        case t.Call("hadamard", (u, v)) if shape_of(tree)[1] == ONE and is_array(u) and is_array(v):
            u, v = (v, u) if x in t.names(u) else (u, v)
            return _products(t.Mul((t.call("diag", u), v)), x)
        case t.Call("quotient", (u, v)) if shape_of(tree)[1] == ONE and x not in t.names(v):
            return _products(t.call("hadamard", t.call("quotient", ONE, v), u), x)
        case t.Mul(factors):
            each = [_products(factor, x) for factor in factors]
            if prod(map(len, each)) <= _MOST_TERMS:
                return [times(*chosen) for chosen in choices(*each)]
    return [tree]


def _term(product: t.Node, x: t.Name) -> Term:
    scalars, chain = parted(product)
    scalars = tuple(part for scalar in scalars for part in _scalar_factors(scalar))
    moving = [scalar for scalar in scalars if x in t.names(scalar)]
    if len(moving) == 1 and chain and shape_of(chain[-1])[1] == ONE:
        row = t.factors_of(moving[0])
        for way in (row, tuple(map(transposed, reversed(row)))):
            if way[1:] and way[-1] == x:
                return Term(tuple(s for s in scalars if s != moving[0]), (*chain, *way))
    return Term(scalars, chain)


def _scalar_factors(scalar: t.Node) -> Iterator[t.Node]:
    """An inner product counts as one."""
    match scalar:
        case t.Neg(arg):
            yield from (-ONE, *_scalar_factors(arg))
        case t.Div(top, bottom) if top != ONE:
            yield from (*_scalar_factors(top), 1 / bottom)
        case t.Mul(factors):
            yield from (p for f in factors if not is_array(f) for p in _scalar_factors(f))
            yield from [t.Mul(arrays)] if (arrays := tuple(filter(is_array, factors))) else []
        case _:
            yield scalar


def _over_rows(term: Term) -> t.Node:
    """Σ A uᵢ B = A (Σ uᵢ) B"""
    fixed = [scalar for scalar in term.scalars if not t.varies(scalar)]
    varying = [scalar for scalar in term.scalars if t.varies(scalar)]
    places = [k for k, factor in enumerate(term.chain) if t.varies(factor)]
    first, end = (places[0], places[-1] + 1) if places else (0, 0)
    body = times(*varying, *term.chain[first:end])
    whole = t.Sum(body) if t.varies(body) else t.COUNT
    return times(*fixed, *term.chain[:first], whole, *term.chain[end:])


@dataclass(frozen=True)
class Linear:
    """left·unknown·right + constant"""

    left: t.Node
    right: t.Node
    constant: t.Node


def linear_in(terms: Sequence[Term], unknown: t.Name) -> Linear | None:
    """None unless the terms are linear, and share what stands on one side of the unknown."""
    units = [(ONE if side == ONE else identity(side),) for side in shape_of(unknown)]
    sides, constant = [], []
    for term in terms:
        places = term.places(unknown)
        moving = [term.chain[k] for k in places]
        if unknown in t.names(*term.scalars) or moving not in ([], [unknown]):
            return None
        if not places:
            constant.append(term.tree)
            continue
        before, after = term.chain[: places[0]], term.chain[places[0] + 1 :]
        sides.append((term.scalars, before or units[0], after or units[1]))
    sides.sort(key=lambda side: list(side[1:]) == units)  # AᵀA + λI
    if len({after for _, _, after in sides}) == 1:
        left = plus(*(times(*scalars, *before) for scalars, before, _ in sides))
        right = times(*sides[0][2])
    elif len({before for _, before, _ in sides}) == 1:
        left = times(*sides[0][1])
        right = plus(*(times(*scalars, *after) for scalars, _, after in sides))
    else:
        return None
    return Linear(paired(left), paired(right), paired(plus(*constant)))


def jacobian(tree: t.Node, wrt: t.Name, definitions: Definitions = ()) -> t.Node | None:
    """∂tree/∂wrt, for scalars and vectors. The gradient of ⟨tree, v⟩ is its transpose times v."""
    v = t.Name("`direction`", shape=shape_of(tree) if is_array(tree) else None)
    found = differentiate(inner(tree, v) if v.shape else tree, [wrt], definitions)
    slope = found.without_deltas(found.gradient[wrt])
    if not v.shape or slope == ZERO:
        return slope
    if not is_array(wrt):
        return differentiate(slope, [v]).gradient[v]
    linear = linear_in(terms_around(slope, v), v)
    return transposed(linear.left) if linear else None


def paired(tree: t.Node) -> t.Node:
    """A x + Aᵀ x = (A + Aᵀ) x"""
    typed, tree = tree, t.map_children(tree, paired)
    if not isinstance(tree, t.Add):
        return tidied(tree) if tree != typed and isinstance(tree, t.Sum | t.Neg | t.Mul) else tree
    kept: list[Term] = []
    for term in (Term(*parted(part)) for part in tree.terms):
        merged = {k: both for k, other in enumerate(kept) if (both := _both(other, term))}
        if merged:
            kept[min(merged)] = merged[min(merged)]
        else:
            kept.append(term)
    return tree if len(kept) == len(tree.terms) else t.add(*(term.tree for term in kept))


def _both(a: Term, b: Term) -> Term | None:
    if a.scalars != b.scalars or len(a.chain) != len(b.chain) or not (a.scalars or a.chain[1:]):
        return None
    match [(k, u, v) for k, (u, v) in enumerate(zip(a.chain, b.chain, strict=True)) if u != v]:
        case [(k, u, v)] if u == transposed(v):
            bracket = v + u if getattr(u, "function", "") == "transpose" else u + v
            return replace(a, chain=(*a.chain[:k], bracket, *a.chain[k + 1 :]))
    return None
