"""Trees in matrix form, in which every name has its shape and every product is of one kind.

A vector is a column. `Mul` is the product of matrices, or a multiple of one, and `Pow` is the power
of a matrix. What acts entry by entry is a `Call`: a scalar function, or one of `ENTRYWISE`. A
scalar beside an array in a sum, or in such a call, goes with each entry.
"""

from symreg.core import tree as t
from symreg.core.steps import identity, ones

Shape = tuple[t.Node, t.Node]
ONE = t.node(1)
SCALAR: Shape = (ONE, ONE)


def shape_of(tree: t.Node) -> Shape:
    """Rows and columns. The tree is taken to be well formed."""
    match tree:
        case t.Name(shape=shape):
            return shape or SCALAR
        case t.Entry() | t.Relation():
            return SCALAR
        case t.Matrix(entries, width):
            return t.node(len(entries) // width), t.node(width)
        case t.Mul(factors):
            return _shape_of_product([shape_of(factor) for factor in factors])
        case t.Partial(body, wrt):
            sides = [side for part in (body, *wrt) for side in axes(shape_of(part))]
            rows, columns, *_ = *sides, ONE, ONE
            return rows, columns
        case t.Call(function) if function in t.REDUCTIONS:
            return SCALAR
        case t.Call("transpose", (arg,)):
            rows, columns = shape_of(arg)
            return columns, rows
        case t.Call("diag" | "Var" | "Cov", args):
            return shape_of(args[0])[0], shape_of(args[-1])[0]
        case t.Call("diagonal", (arg,)):
            return shape_of(arg)[0], ONE
    return next((shape for shape in map(shape_of, t.children(tree)) if shape != SCALAR), SCALAR)


def _shape_of_product(shapes: list[Shape]) -> Shape:
    """A stretch from a row to a column is a scalar, so A wᵀx v has the shape of Av."""
    pending: list[Shape] = []
    for rows, columns in shapes:
        while (rows, columns) != SCALAR and pending and pending[-1][1] == rows:
            rows = pending.pop()[0]
        if (rows, columns) != SCALAR:
            pending.append((rows, columns))
    return pending[0] if pending else SCALAR


def axes(shape: Shape) -> tuple[t.Node, ...]:
    """The size of each index that an entry takes: none for a scalar, and one for a vector."""
    return tuple(side for side in shape if side != ONE)


def is_array(tree: t.Node) -> bool:
    return shape_of(tree) != SCALAR


def holds_array(tree: t.Node) -> bool:
    return any(name.shape for name in t.names(tree))


def letters_in(*trees: t.Node) -> frozenset[str]:
    """Those of the indices, free or summed, other than the row's."""
    parts = [part for tree in trees for part in t.walk(tree)]
    leaves = (p for p in parts if isinstance(p, t.Entry | t.Delta | t.Partial))
    free = (index for part in leaves for index in t.free_indices(part))
    bound = (part.index for part in parts if isinstance(part, t.Sum | t.Product))
    return frozenset(index.letter for index in (*free, *bound) if index != t.ROW)


def is_constant(name: t.Name) -> bool:
    """Whether this is the identity or an array of ones, and so no name of the user's."""
    return name.shape is not None and name in (identity(name.shape[0]), ones(name.shape))


def transpose(tree: t.Node) -> t.Node:
    """Aᵀᵀ = A"""
    match tree:
        case t.Call("transpose", (arg,)):
            return arg
    return t.call("transpose", tree)


def product(*factors: t.Node) -> t.Node:
    """A product of matrices with its scalars first. An inner product such as wᵀx stays whole."""

    def parts(factor: t.Node) -> tuple[t.Node, ...]:
        inner = t.factors_of(factor)
        return (factor,) if not is_array(factor) and any(map(is_array, inner)) else inner

    flat = sorted((part for factor in factors for part in parts(factor)), key=is_array)
    return t.Mul(tuple(flat)) if len(flat) > 1 else flat[0]
