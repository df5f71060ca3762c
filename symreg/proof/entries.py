"""A matrix as scalar trees, which ties matrix claims to sums over the rows.

One typical entry stands for all n along a side of that length, so n by n matrices are diagonal.
"""

from collections.abc import Callable, Sequence
from typing import Any

from symreg.core import tree as t
from symreg.proof.meaning import (
    ONE,
    SCALAR,
    ZERO,
    Meaning,
    Shape,
    Unsettled,
    is_identity,
    is_ones,
    remembered,
    transpose,
    whole,
)

Grid = list[list[t.Node]]
MOST_PRODUCTS = 30_000
LARGEST_DETERMINANT = 5
ROWS_BY_ROWS = (t.COUNT, t.COUNT)


class Entries:
    def __init__(self, meaning: Meaning) -> None:
        self.memory: dict[Any, Any] = {}
        self.meaning = meaning

    @remembered
    def of(self, tree: t.Node) -> Grid:
        meaning = self.meaning
        if meaning.has_index(tree):
            raise Unsettled
        if not meaning.has_matrix(tree):
            return [[tree]]
        shape, parts = meaning.shape(tree), meaning.parts(tree)
        if t.COUNT in shape and meaning.varies(tree):
            raise Unsettled  # the row that is meant would be taken for the typical one
        match tree:
            case t.Name() if is_identity(tree):
                return _diagonal([ONE] * _length(shape[0]))
            case t.Name() if is_ones(tree) and shape != ROWS_BY_ROWS:
                return [[ONE] * _length(shape[1])] * _length(shape[0])
            case t.Name() if parts:
                return self.of(parts[0])
            case t.Name(text) if shape != ROWS_BY_ROWS and tree not in meaning.noise:
                rows, columns = map(_length, shape)
                row = tree.row or t.COUNT in shape
                return [
                    [t.Name(f"`{text} {j} {k}`", row, sub=(tree,)) for k in range(columns)]
                    for j in range(rows)
                ]
            case t.Matrix(entries, width):
                flat = [self.of(entry)[0][0] for entry in entries]
                return [flat[k : k + width] for k in range(0, len(flat), width)]
            case t.Mul((_, _, *_)):
                return self._product(*meaning.halves(tree))
            case t.Pow(t.Call("norm", (vector,)), t.Num(2)) if meaning.shape(vector)[1] == ONE:
                return self.of(t.Mul((transpose(vector), vector)))
            case t.Pow(base, exponent) if whole(exponent) == -1 and t.COUNT not in shape:
                return _inverse(self.of(base))
            case t.Partial(body, (*inner, wrt)):
                return self._partial(t.Partial(body, tuple(inner)) if inner else body, wrt)
            case t.Call("hadamard", factors):
                if shape == ROWS_BY_ROWS:
                    raise Unsettled
                return _elementwise(lambda *new: t.Mul(new), *map(self.of, factors))
            case t.Add() if shape == ROWS_BY_ROWS and SCALAR in map(meaning.shape, parts):
                raise Unsettled
            case t.Call("transpose", (arg,)):
                return _transposed(self.of(arg))
            case t.Call("diag", (arg,)):
                return _diagonal([entry for (entry,) in self.of(arg)])
            case t.Call("det", (arg,)) if meaning.shape(arg) != ROWS_BY_ROWS:
                return [[_determinant(self.of(arg))]]
            case _ if _acts_on_each_entry(tree, shape):
                return _elementwise(lambda *new: _rebuilt(tree, new), *map(self.of, parts))
        raise Unsettled

    def _product(self, left: t.Node, right: t.Node) -> Grid:
        a, b = self.of(left), self.of(right)
        if not self.meaning.is_matrix_product(left, right):
            return _elementwise(lambda *factors: t.Mul(factors), a, b)
        first, second = self.meaning.shape(left), self.meaning.shape(right)
        diagonal = ROWS_BY_ROWS in (first, second)
        too_long = len(a) * len(b) * len(b[0]) > MOST_PRODUCTS
        if too_long or ((first[0], second[1]) == ROWS_BY_ROWS and not diagonal):
            raise Unsettled
        if first[1] == t.COUNT and not diagonal:
            if self.meaning.varies(left) or self.meaning.varies(right):
                raise Unsettled
            return [[t.Sum(t.Mul((u, v))) for v in b[0]] for (u,) in a]
        columns = _transposed(b)
        return [
            [t.Add(tuple(map(t.Mul, zip(row, column, strict=True)))) for column in columns]
            for row in a
        ]

    def _partial(self, body: t.Node, wrt: t.Name | t.Entry) -> Grid:
        if not isinstance(wrt, t.Name) or (wrt.shape and wrt.shape[1] != ONE):
            raise Unsettled
        grid = self.of(body)
        if self.meaning.has_matrix(wrt) and not wrt.shape:
            raise Unsettled  # the name is written out in the grid, and so cannot be moved
        if not wrt.shape:
            return _elementwise(lambda entry: t.Partial(entry, (wrt,)), grid)
        by = [entry for (entry,) in self.of(wrt) if isinstance(entry, t.Name)]
        if len(set(by)) != whole(wrt.shape[0]):
            raise Unsettled
        jacobian: Grid = [[t.Partial(entry, (name,)) for name in by] for (entry,) in grid]
        return _transposed(jacobian) if self.meaning.shape(body) == SCALAR else jacobian


def _acts_on_each_entry(tree: t.Node, shape: Shape) -> bool:
    match tree:
        case t.Call(function):
            return function == "E" or (function not in t.OPERATORS and shape != ROWS_BY_ROWS)
        case t.Sum() | t.Product():
            return t.COUNT not in shape
        case t.Pow():
            return shape in (SCALAR, ROWS_BY_ROWS)
    return isinstance(tree, t.Add | t.Neg | t.Mul | t.Div)


def _length(size: t.Node) -> int:
    if not (length := 1 if size == t.COUNT else whole(size)):
        raise Unsettled
    return length


def _rebuilt(tree: t.Node, children: Sequence[t.Node]) -> t.Node:
    supply = iter(children)
    return t.map_children(tree, lambda _: next(supply))


def _elementwise(combine: Callable[..., t.Node], *grids: Grid) -> Grid:
    """A grid of one entry goes with each entry of the others."""
    rows, columns = max(len(g) for g in grids), max(len(g[0]) for g in grids)
    return [
        [combine(*(g[j % len(g)][k % len(g[0])] for g in grids)) for k in range(columns)]
        for j in range(rows)
    ]


def _transposed(grid: Grid) -> Grid:
    return [list(column) for column in zip(*grid, strict=True)]


def _diagonal(entries: list[t.Node]) -> Grid:
    return [
        [entry if j == k else ZERO for k in range(len(entries))] for j, entry in enumerate(entries)
    ]


def _cofactor(grid: Grid, j: int, k: int) -> t.Node:
    minor = _determinant([row[:k] + row[k + 1 :] for row in grid[:j] + grid[j + 1 :]])
    return -minor if (j + k) % 2 else minor


def _determinant(grid: Grid) -> t.Node:
    if len(grid) > LARGEST_DETERMINANT:
        raise Unsettled
    if not grid:
        return ONE
    return t.Add(tuple(t.Mul((entry, _cofactor(grid, 0, k))) for k, entry in enumerate(grid[0])))


def _inverse(grid: Grid) -> Grid:
    determinant, places = _determinant(grid), range(len(grid))
    return [[_cofactor(grid, k, j) / determinant for k in places] for j in places]
