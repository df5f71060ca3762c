"""A claim about arrays as one about a typical entry, which holds at every size.

In index form an array stands for its entry in the row and the column that two standing indices
name, and `At` puts other indices in their place. So no index is ever captured, and each array is
written out once however often it is used.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from symreg.core import tree as t
from symreg.core.steps import Scope
from symreg.proof.derivatives import Derivative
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
    whole,
)
from symreg.proof.polynomials import POSITIVE, ROW, UNKNOWN, Poly
from symreg.proof.scalars import Scalars

_HIGHEST_POWER = 4  # of a matrix


@dataclass(frozen=True)
class At(t.Node):
    """The body, with the second index of each pair in the place of the first."""

    body: t.Node
    pairs: tuple[tuple[t.Index, t.Index], ...]
    branches = ("body",)


@dataclass(frozen=True)
class Inverse(t.Node):
    """The typical entry of the inverse of a matrix, which is given by its own typical entry."""

    entry: t.Node
    size: t.Node
    branches = ("entry",)


@dataclass(frozen=True)
class Determinant(t.Node):
    entry: t.Node
    size: t.Node
    branches = ("entry",)


def down(size: t.Node) -> t.Index:
    return t.Index("`row`", size)


def across(size: t.Node) -> t.Index:
    return t.Index("`column`", size)


def between(size: t.Node) -> t.Index:
    """The index that a product of matrices sums over."""
    return t.Index("`inner`", size)


def standing(shape: Shape) -> tuple[t.Index, ...]:
    """The indices of the typical entry."""
    return tuple(index for index in (down(shape[0]), across(shape[1])) if index.size != ONE)


def at(body: t.Node, *pairs: tuple[t.Index, t.Index]) -> t.Node:
    real = tuple((old, new) for old, new in pairs if old != new and old.size != ONE)
    return At(body, real) if real and body is not ZERO else body


def summed(body: t.Node, *indices: t.Index) -> t.Node:
    for index in indices:
        body = t.Sum(body, index)
    return body


def matrix_product(left: t.Node, right: t.Node, size: t.Node) -> t.Node:
    """(AB)ⱼₖ = Σₗ Aⱼₗ·Bₗₖ"""
    inner = between(size)
    return t.Sum(t.Mul((at(left, (across(size), inner)), at(right, (down(size), inner)))), inner)


def trace(entry: t.Node, size: t.Node) -> t.Node:
    return t.Sum(at(entry, (across(size), down(size))), down(size))


class IndexForm(Meaning):
    """The same scope, in which every tree is a scalar."""

    def __init__(self, arrays: Meaning) -> None:
        super().__init__(Scope())
        self.arrays, self.definitions = arrays, arrays.definitions

    def shape(self, tree: t.Node) -> Shape:
        return SCALAR

    def parts(self, tree: t.Node) -> list[t.Node]:
        if isinstance(tree, t.Name):
            return [self._definition(tree)] if tree in self.definitions else []
        return list(t.children(tree))

    @remembered
    def _definition(self, name: t.Name) -> t.Node:
        self.arrays.shape(name)
        entry = self.of(self.definitions[name])
        return at(entry, (t.ROW, down(t.COUNT))) if self.arrays.by_rows(name) else entry

    @remembered
    def of(self, tree: t.Node) -> t.Node:
        """The typical entry of a tree."""
        shape = self.arrays.shape
        rows = shape(tree)[0]
        match tree:
            case t.Name() if is_identity(tree):
                return ONE if rows == ONE else t.Delta(down(rows), across(rows))
            case t.Name() if is_ones(tree):
                return ONE
            case t.Entry(array, indices):
                return at(self.of(array), *zip(standing(shape(array)), indices, strict=True))
            case t.Mul((_, _, *_)) if any(shape(factor) != SCALAR for factor in tree.factors):
                left, right = self.arrays.halves(tree)
                if self.arrays.is_matrix_product(left, right) and shape(left)[1] != ONE:
                    return matrix_product(self.of(left), self.of(right), shape(left)[1])
                return t.Mul((self.of(left), self.of(right)))
            case t.Pow(t.Call("norm", (array,)), t.Num(2)):
                return summed(self.of(array) ** 2, *standing(shape(array)))
            case t.Pow(base, exponent) if rows != ONE:
                return self._power(self.of(base), whole(exponent), rows)
            case t.Partial(body, (*inner, wrt)):
                return self._partial(t.Partial(body, tuple(inner)) if inner else body, wrt)
            case t.Call(operator, args) if operator in t.OPERATORS:
                return self._operator(operator, shape(args[0]), *map(self.of, args))
            case t.Matrix():
                raise Unsettled
        return t.map_children(tree, self.of)

    def _power(self, entry: t.Node, exponent: int | None, size: t.Node) -> t.Node:
        if not exponent or abs(exponent) > _HIGHEST_POWER:
            raise Unsettled
        result = factor = entry if exponent > 0 else Inverse(entry, size)
        for _ in range(abs(exponent) - 1):
            result = matrix_product(result, factor, size)
        return result

    def _operator(self, operator: str, shape: Shape, u: t.Node, v: t.Node = ONE) -> t.Node:
        rows, columns = shape
        every = standing(shape)
        match operator:
            case "hadamard":
                return t.Mul((u, v))
            case "quotient":
                return u / v
            case "power":
                return u**v
            case "transpose":
                return at(u, (down(rows), across(rows)), (across(columns), down(columns)))
            case "sum":
                return summed(u, *every)
            case "mean":
                return summed(u, *every) / t.Mul((rows, columns))
            case "norm":
                return t.call("sqrt", summed(u**2, *every))
            case "norm1":
                return summed(t.call("abs", u), *every)
            case "logsumexp":
                return t.call("log", summed(t.call("exp", u), *every))
            case "softmax":
                return t.call("exp", u) / summed(t.call("exp", u), *every)
            case _ if shape == SCALAR:
                pass
            case "diag":
                return t.Mul((t.Delta(down(rows), across(rows)), u))
            case "diagonal":
                return at(u, (across(rows), down(rows)))
            case "trace":
                return trace(u, rows)
            case "det":
                return Determinant(u, rows)
            case "logdet":
                return t.call("log", Determinant(u, rows))
        raise Unsettled

    def _partial(self, body: t.Node, wrt: t.Name | t.Entry) -> t.Node:
        """The derivative by an entry whose indices no tree has, which then get their own names."""
        arrays = self.arrays
        if isinstance(wrt, t.Entry):
            name, wanted = wrt.array, wrt.at
        elif arrays.shape(body) == SCALAR:
            name, wanted = wrt, standing(arrays.shape(wrt))
        else:
            name, wanted = wrt, standing((ONE, arrays.shape(wrt)[0]))
        if not isinstance(name, t.Name) or isinstance(self.definitions.get(name), t.Matrix):
            raise Unsettled
        if (key := (ByEntry, name, arrays.order(body))) not in self.memory:
            self.memory[key] = ByEntry(self, name, f"`{len(self.memory)}`")
        derivative = self.memory[key]
        pairs = zip(derivative.entry, (*wanted, *[t.ROW] * name.row), strict=True)
        return at(derivative.of(self.of(body)), *pairs)


class ByEntry(Derivative):
    """∂Aⱼₖ/∂Aₗₘ = δⱼₗ·δₖₘ. The row is one more index of a name that has a value on each."""

    def __init__(self, form: IndexForm, wrt: t.Name, label: str) -> None:
        own = (*standing(form.arrays.shape(wrt)), *[t.ROW] * wrt.row)
        self.entry = tuple(t.Index(f"{label}{k}", index.size) for k, index in enumerate(own))
        super().__init__(form, wrt, t.mul(*map(t.Delta, own, self.entry)))
        self.hidden = frozenset()

    def _through(self, tree: t.Node, k: int, d: t.Node) -> t.Node:
        match tree:
            case t.Name():
                return d
            case At(_, pairs):
                return At(d, pairs)
            case t.Sum(_, index):
                return t.Sum(d, index)
            case t.Product(body, index):
                return t.Mul((tree, t.Sum(d / body, index)))
            case Inverse(_, size):  # d(A⁻¹) = -A⁻¹·dA·A⁻¹
                return -matrix_product(tree, matrix_product(d, tree, size), size)
            case Determinant(entry, size):  # d(det A) = det A·tr(A⁻¹·dA)
                return t.Mul((tree, trace(matrix_product(Inverse(entry, size), d, size), size)))
            # In the function's own value, these need no denominator cleared inside a sum.
            case t.Call("tanh"):
                return t.Mul((1 - tree**2, d))
            case t.Call("sigmoid"):
                return t.Mul((tree, 1 - tree, d))
        return super()._through(tree, k, d)


class Indexed(Scalars):
    """The normal form of a tree in index form."""

    def __init__(self, arrays: Meaning) -> None:
        self.arrays, self.form = arrays, IndexForm(arrays)
        super().__init__(self.form)
        for tree in arrays.positive:
            if arrays.shape(tree)[1] == ONE and (
                not isinstance(tree, t.Name) or arrays.parts(tree)
            ):
                with suppress(Unsettled):
                    self.ring.assume_positive(self.scalar(self.form.of(tree)))
                self.memory.clear()

    def is_zero(self, tree: t.Node) -> bool:
        return self.ring.is_zero(self.scalar(self.form.of(tree)))

    def index(self, index: t.Index) -> int:
        return ROW if index == t.ROW else self.ring.index(index, self.scalar(index.size))

    @remembered
    def scalar(self, tree: t.Node) -> Poly:
        ring = self.ring
        match tree:
            case t.Name() if tree in self.form.definitions:
                return self.scalar(*self.form.parts(tree))
            case t.Name():
                return self._entry(tree)
            case t.Delta(left, right):
                return ring.delta(self.index(left), self.index(right))
            case At(body, pairs):
                return ring.renamed(
                    self.scalar(body), {self.index(a): self.index(b) for a, b in pairs}
                )
            case t.Sum(body, index):
                return ring.sum(self.scalar(body), [self.index(index)])
            case t.Product(body, index):
                if ring.known_sign(self.scalar(body)) != POSITIVE:
                    raise Unsettled
                return ring.exp(ring.sum(ring.log(self.scalar(body)), [self.index(index)]))
            case Inverse(entry, size) | Determinant(entry, size):
                sides = (self.index(down(size)), self.index(across(size)))
                if isinstance(tree, Inverse):
                    return ring.of_matrix("inverse", self.scalar(entry), sides, sides)
                return ring.of_matrix("determinant", self.scalar(entry), sides, ())
        return super().scalar(tree)

    def _entry(self, name: t.Name) -> Poly:
        arrays = self.arrays
        shape = arrays.shape(name)
        sign = POSITIVE if name in arrays.positive and shape[1] == ONE else UNKNOWN
        kind = "name"
        if name in arrays.symmetric and shape[0] == shape[1] != ONE:
            kind = "symmetric"
        elif name in arrays.sum_to_one and shape[0] != ONE == shape[1]:
            kind = "sums to one"
        indices = (*[t.ROW] * name.row, *standing(shape))
        return self.ring.entry(kind, name, sign, tuple(map(self.index, indices)))
