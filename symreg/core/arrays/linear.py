"""Whether a model with arrays is linear in its parameters, and its loss a sum of squares."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from symreg.core import calculus
from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, holds_array, is_array, product, shape_of, transpose
from symreg.core.symbolic import from_sympy, name_of, symbol, to_sympy

ZERO = t.node(0)


@dataclass(frozen=True)
class Term:
    """parameterᵀ·column, or without `transposed` parameter·column. A column may be a scalar."""

    parameter: t.Name
    column: t.Node
    transposed: bool = False

    @property
    def tree(self) -> t.Node:
        own = transpose(self.parameter) if self.transposed else self.parameter
        return own if self.column == ONE else product(own, self.column)


@dataclass(frozen=True)
class Predictor:
    """`tree` = offset + Σ terms. If it is a scalar, the columns stack to a row of the design."""

    tree: t.Node
    terms: tuple[Term, ...]  # one for each parameter, in their order
    offset: t.Node

    @property
    def intercept(self) -> t.Name | None:
        return next((term.parameter for term in self.terms if term.column == ONE), None)


@dataclass(frozen=True)
class Penalty:
    """weight·‖parameter - centre‖²"""

    weight: t.Node
    parameter: t.Name
    centre: t.Node = ZERO


@dataclass(frozen=True)
class Squares:
    """scale·(Σ weight·‖response - predictor‖² + Σ penalties). Only `weight` varies by row."""

    predictor: Predictor
    scale: t.Node
    weight: t.Node
    penalties: tuple[Penalty, ...]


def linear_predictor(prediction: t.Node, theta: Sequence[t.Name]) -> Predictor | None:
    """The linear function of all the parameters of which the prediction is some function."""
    inner, names = prediction, set(theta)
    while (parts := _parts(inner, names)) is None:
        moving = t.unique(child for child in t.children(inner) if _moves(child, names))
        if len(moving) != 1:
            return None
        (inner,) = moving
    terms, by_name = [], {name: list[Term]() for name in theta}
    for part in parts:
        if isinstance(part, Term):
            by_name[part.parameter].append(part)
    for own in by_name.values():
        if len({term.transposed for term in own}) != 1:
            return None
        terms.append(replace(own[0], column=t.add(*(term.column for term in own))))
    return Predictor(inner, tuple(terms), t.add(*(p for p in parts if isinstance(p, t.Node))))


def _moves(tree: t.Node, theta: Collection[t.Name]) -> bool:
    return any(name in theta for name in t.names(tree))


def _parts(tree: t.Node, theta: Collection[t.Name]) -> list[Term | t.Node] | None:
    """The terms of a tree that is linear, among which those without a parameter stay trees."""
    if not _moves(tree, theta):
        return [tree]
    match tree:
        case t.Name() if shape_of(tree)[1] == ONE:
            return [Term(tree, ONE)]
        case t.Add(terms):
            each = [_parts(term, theta) for term in terms]
            shape = shape_of(tree)
            spread = any(_moves(u, theta) and shape_of(u) != shape for u in terms)
            return None if None in each or spread else [p for found in each for p in found or ()]
        case t.Neg(arg):
            return _scaled(_parts(arg, theta), t.node(-1))
        case t.Div(top, bottom) if not _moves(bottom, theta):
            return _scaled(_parts(top, theta), 1 / bottom)
        case t.Mul(factors):
            moving = [factor for factor in factors if _moves(factor, theta)]
            others = [factor for factor in factors if not _moves(factor, theta)]
            if len(moving) == 1 and not any(map(is_array, others)):
                return _scaled(_parts(moving[0], theta), t.mul(*others))
            if len(moving) == 1 and (term := _contraction(factors, moving[0], theta)):
                return [term]
    return None


def _contraction(factors: Sequence[t.Node], own: t.Node, theta: Collection[t.Name]) -> Term | None:
    """wᵀx, xᵀw, Wx or Wᵀx, where x is any product that holds no parameter."""
    scalars = [factor for factor in factors if not is_array(factor)]
    if len(factors) - len(scalars) < 2:
        return None
    first, *middle, last = filter(is_array, factors)
    if own == last and isinstance(own, t.Name) and not is_array(t.mul(*factors)):
        column = map(transpose, reversed([first, *middle]))
        return Term(own, product(*scalars, *column), True) if own in theta else None
    name = own if isinstance(own, t.Name) else transpose(own)
    if own != first or not isinstance(name, t.Name) or name not in theta:
        return None
    return Term(name, product(*scalars, *middle, last), name != own)


def _scaled(parts: list[Term | t.Node] | None, factor: t.Node) -> list[Term | t.Node] | None:
    def times(tree: t.Node) -> t.Node:
        return factor if tree == ONE else -tree if factor == -ONE else product(factor, tree)

    if parts is None:
        return None
    return [replace(p, column=times(p.column)) if isinstance(p, Term) else times(p) for p in parts]


def as_squares(
    objective: t.Node, residuals: Sequence[t.Node], predictor: Predictor
) -> Squares | None:
    """A loss as least squares, where `residuals` are the ways in which it may write one."""
    theta = [term.parameter for term in predictor.terms]
    roots: dict[t.Node, t.Node] = {}  # scalar stand-ins, each with what it is the norm of

    def stand_in(root: t.Node) -> t.Name:
        roots[name := t.Name(f"`{len(roots)}`", root in residuals)] = root
        return name

    def in_scalars(tree: t.Node) -> t.Node:
        match tree:
            case _ if tree in residuals and not is_array(tree):
                return stand_in(tree)
            case t.Mul((*scalars, left, right)) if scalars and is_array(left):
                tree = t.Mul((*scalars, t.Mul((left, right))))
        root = _squared(tree)
        if root and (root in residuals or _centre(root, theta)):
            return stand_in(root) ** 2
        return t.map_children(tree, in_scalars)

    scalar = in_scalars(objective)
    moving = [name for name in t.names(scalar) if name in roots]
    if holds_array(scalar) or any(
        n in theta or "`" in n.text for n in {*t.names(scalar)} - {*roots}
    ):
        return None
    found = calculus.as_squares(to_sympy(scalar), {}, list(map(symbol, moving)))
    if found is None or not all(s.root.is_Symbol for s in (found.rows, *found.penalties)):
        return None
    if roots[name_of(found.rows.root)] not in residuals:
        return None
    penalties = []
    for square in found.penalties:
        centred = _centre(roots[name_of(square.root)], theta)
        assert centred
        penalties.append(Penalty(from_sympy(square.weight), *centred))
    penalties.sort(key=lambda penalty: theta.index(penalty.parameter))
    return Squares(
        predictor, from_sympy(found.scale), from_sympy(found.rows.weight), tuple(penalties)
    )


def _squared(tree: t.Node) -> t.Node | None:
    """The u of u², ‖u‖², uᵀu or the sum of the squares of its entries."""
    match tree:
        case t.Pow(t.Call("norm", (root,)), t.Num(2)):
            return root
        case t.Pow(root, t.Num(2)) if not is_array(root):
            return root
        case t.Call("sum", (t.Call("power", (root, t.Num(2))),)):
            return root
        case t.Mul((left, root)) if left == transpose(root) and not is_array(tree):
            return root
    return None


def _centre(root: t.Node, theta: Sequence[t.Name]) -> tuple[t.Name, t.Node] | None:
    """The parameter and the centre of w or of w - c."""
    match root:
        case t.Name() if root in theta:
            return root, ZERO
        case t.Add((t.Name() as name, t.Neg(centre))) if name in theta:
            return None if _moves(centre, theta) or t.varies(centre) else (name, centre)
    return None
