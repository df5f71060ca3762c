"""What a scope says of a tree: its definitions, its shape, and the names that it rests on."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any, TypeVar

from symreg.core import tree as t
from symreg.core.steps import Scope, identity, ones

T = TypeVar("T")
Shape = tuple[t.Node, t.Node]
ZERO, ONE = t.node(0), t.node(1)
SCALAR: Shape = (ONE, ONE)


class Unsettled(Exception):
    """This method cannot decide the claim, or not in good time."""


class Malformed(Exception):
    """The claim has no meaning, as a sum of matrices of different shapes has none."""


def remembered(method: Callable[..., T]) -> Callable[..., T]:
    """Cache a method of a tree by the tree's identity: hashing one would walk all of it."""

    @wraps(method)
    def cached(self: Any, tree: t.Node, *args: Any) -> T:
        key = (method, tree if isinstance(tree, t.Name) else id(tree), args)
        found = self.memory.get(key)
        if found is None:
            # Holding the tree keeps its id from being used again.
            found = self.memory[key] = (method(self, tree, *args), tree)
        return found[0]

    return cached


def is_identity(tree: t.Node) -> bool:
    return isinstance(tree, t.Name) and tree.shape is not None and tree == identity(tree.shape[0])


def is_ones(tree: t.Node) -> bool:
    return isinstance(tree, t.Name) and tree.shape is not None and tree == ones(tree.shape)


def whole(tree: t.Node) -> int | None:
    """The integer that a tree spells, if it spells one."""
    match tree:
        case t.Num(value) if value.denominator == 1:
            return value.numerator
        case t.Neg(arg) if (size := whole(arg)) is not None:
            return -size
    return None


def transpose(tree: t.Node) -> t.Node:
    return t.call("transpose", tree)


def covariance(a: t.Node, b: t.Node) -> t.Node:
    """Cov(a, b) = E[(a - E a)(b - E b)ᵀ]"""
    return t.call("E", t.Mul((a - t.call("E", a), transpose(b - t.call("E", b)))))


class Meaning:
    def __init__(self, scope: Scope) -> None:
        self.memory: dict[Any, Any] = {}
        self.known = dict(scope.known)
        self.definitions = {name: self.on_data(tree) for name, tree in scope.definitions}
        self.positive = scope.positive
        self.noise = dict(scope.noise)
        self.orthonormal, self.symmetric = scope.orthonormal, scope.symmetric
        self.sum_to_one = scope.sum_to_one

    def on_data(self, tree: t.Node) -> t.Node:
        return t.substitute(tree, self.known) if self.known else tree

    def put(self, tree: t.Node, old: t.Node, new: t.Node) -> t.Node:
        """Equals for equals. They are equal at one point only, so a derivative keeps its own."""
        match tree:
            case _ if tree == old:
                return new
            case t.Partial() | t.Call("E" | "Var" | "Cov"):
                return tree
            case t.Name(shape=None) if tree in self.definitions and old in self.uses(tree):
                return self.put(self.definitions[tree], old, new)
        return t.map_children(tree, lambda child: self.put(child, old, new))

    def parts(self, tree: t.Node) -> list[t.Node]:
        """A tree's children, or a name's definition."""
        if isinstance(tree, t.Name):
            return [self.definitions[tree]] if tree in self.definitions else []
        return list(t.children(tree))

    def nodes(self, tree: t.Node) -> list[t.Node]:
        """Every node of a tree and of the definitions behind it."""
        found: dict[int, t.Node] = {}
        pending = [tree]
        while pending:
            if id(part := pending.pop()) not in found:
                found[id(part)] = part
                pending += self.parts(part)
        return list(found.values())

    def by_rows(self, name: t.Name) -> bool:
        """Whether a matrix is defined by its typical row."""
        if not name.shape or name.shape[0] != t.COUNT or name not in self.definitions:
            return False
        return self.shape(self.definitions[name])[0] == ONE

    def is_as_declared(self, name: t.Name) -> bool:
        """Whether a name alone shows the shape and the indices of its definition."""
        body = self.definitions[name]
        same_shape = self.shape(body) == (name.shape or SCALAR)
        return same_shape and self.indices(body) <= ({t.ROW} if name.row else set())

    @remembered
    def uses(self, tree: t.Node) -> frozenset[t.Name]:
        """Every name in a tree, or in the definitions and variances behind it."""
        own = frozenset([tree] if isinstance(tree, t.Name) else [])
        variances = [self.noise[name] for name in own if name in self.noise]
        return own.union(*map(self.uses, (*self.parts(tree), *variances)))

    def free(self, tree: t.Node) -> frozenset[t.Name]:
        return self.uses(tree).difference(self.definitions)

    @remembered
    def indices(self, tree: t.Node) -> frozenset[t.Index]:
        """The indices on which a tree's value depends."""
        own: tuple[t.Index, ...] = ()
        parts = self.parts(tree)
        match tree:
            case t.Name() if not parts:
                own = (t.ROW,) * tree.row
            case t.Name() if self.by_rows(tree):
                return self.indices(parts[0]) - {t.ROW}
            case t.Sum(body, index) | t.Product(body, index):
                return self.indices(body) - {index}
            case t.Entry(_, own):
                pass
            case t.Delta(left, right):
                own = (left, right)
            case t.Partial(_, wrt):
                parts += wrt
        return frozenset(own).union(*map(self.indices, parts))

    def varies(self, tree: t.Node) -> bool:
        """Whether a tree's value depends on which row is meant."""
        return t.ROW in self.indices(tree)

    @remembered
    def has_index(self, tree: t.Node) -> bool:
        """Whether a tree is written with any other index than the row's."""
        match tree:
            case t.Entry() | t.Delta():
                return True
            case t.Sum(_, index) | t.Product(_, index) if index != t.ROW:
                return True
            case t.Partial(_, wrt) if any(map(self.has_index, wrt)):
                return True
        return any(map(self.has_index, self.parts(tree)))

    @remembered
    def order(self, tree: t.Node) -> int:
        """That of the highest derivative in a tree."""
        own = len(tree.wrt) if isinstance(tree, t.Partial) else 0
        return own + max(map(self.order, self.parts(tree)), default=0)

    @remembered
    def has_matrix(self, tree: t.Node) -> bool:
        match tree:
            case t.Matrix() | t.Name(shape=(_, _)) | t.Entry() | t.Delta():
                return True
            case t.Partial(_, wrt) if any(getattr(by, "shape", True) for by in wrt):
                return True
        return any(map(self.has_matrix, self.parts(tree)))

    @remembered
    def shape(self, tree: t.Node) -> Shape:
        """Rows and columns. A scalar has one of each."""
        if not self.has_matrix(tree):
            return SCALAR
        shapes = [self.shape(part) for part in self.parts(tree)]
        match tree:
            case t.Name(shape=declared):
                own = declared or (shapes[0] if shapes else SCALAR)
                typical_row = (ONE, own[1]) if own[0] == t.COUNT else own
                if all(shape in (own, typical_row) for shape in shapes):
                    return own
            case t.Matrix(entries, width) if set(shapes) == {SCALAR} and len(entries) % width == 0:
                return t.node(len(entries) // width), t.node(width)
            case t.Add():
                return _shared(shapes)
            case t.Entry(_, at) if [i.size for i in at] == [s for s in shapes[0] if s != ONE]:
                return SCALAR
            case t.Delta(j, k) if j.size == k.size:
                return SCALAR
            case t.Mul((_, _, *_)):
                left, right = map(self.shape, self.halves(tree))
                if SCALAR in (left, right):
                    return right if left == SCALAR else left
                return left[0], right[1]
            case t.Div() | t.Pow() if shapes[1] == SCALAR:
                if isinstance(tree, t.Div) or shapes[0][0] == shapes[0][1]:
                    return shapes[0]
            case t.Partial(_, wrt):
                return reduce(_shape_of_derivative, map(self._declared, wrt), shapes[0])
            case t.Call(function):
                return _shape_of_call(function, shapes)
            case t.Neg() | t.Sum() | t.Product() | t.Mul():
                return shapes[0]
        raise Malformed("the shapes do not fit")

    def _declared(self, wrt: t.Name | t.Entry) -> Shape:
        return (wrt.shape or SCALAR) if isinstance(wrt, t.Name) else self.shape(wrt)

    @remembered
    def halves(self, tree: t.Mul) -> tuple[t.Node, t.Node]:
        """A product as two factors. It is bracketed from the right, wherever the shapes fit."""
        factors = tree.factors
        shapes = [self.shape(factor) for factor in factors]
        places = range(len(factors) - 2, -1, -1)
        fitting = [
            k for k in places if SCALAR in shapes[k : k + 2] or shapes[k][1] == shapes[k + 1][0]
        ]
        if not fitting:
            raise Malformed("the shapes do not fit")
        if len(factors) == 2:
            return factors[0], factors[1]
        k = fitting[0]
        return self.halves(t.Mul((*factors[:k], t.Mul(factors[k : k + 2]), *factors[k + 2 :])))

    def is_matrix_product(self, left: t.Node, right: t.Node) -> bool:
        """As opposed to a multiple of a matrix."""
        return SCALAR not in (self.shape(left), self.shape(right))

    def difference(self, left: t.Node, right: t.Node) -> t.Node:
        """left - right, where 0 stands for the zero of any shape."""
        left, right = self.on_data(left), self.on_data(right)
        if ZERO in (left, right):
            return left if right == ZERO else -right
        if self.shape(left) != self.shape(right):
            raise Malformed("the sides differ in shape")
        return t.Add((left, -right))


def _shape_of_derivative(body: Shape, wrt: Shape) -> Shape:
    """A gradient has the shape of its variable, and a Jacobian a column for each entry of it."""
    if SCALAR in (body, wrt):
        return wrt if body == SCALAR else body
    if body[1] != ONE or wrt[1] != ONE:
        raise Malformed("this derivative has more than two axes")
    return body[0], wrt[0]


def _shared(shapes: list[Shape]) -> Shape:
    """The shape of what acts entry by entry, where a scalar goes with each entry."""
    proper = set(shapes) - {SCALAR} or {SCALAR}
    if len(proper) > 1:
        raise Malformed("the shapes do not fit")
    return proper.pop()


def _shape_of_call(function: str, shapes: list[Shape]) -> Shape:
    rows, columns = shapes[0]
    match function:
        case "transpose":
            return columns, rows
        case "E":
            return rows, columns
        case "det" | "logdet" | "trace" if rows == columns:
            return SCALAR
        case "norm" | "norm1" | "sum" | "mean":
            return SCALAR
        case "logsumexp" if columns == ONE:
            return SCALAR
        case "softmax" if columns == ONE:
            return rows, ONE
        case "diagonal" if rows == columns:
            return rows, ONE
        case "diag" | "Var" | "Cov" if columns == ONE:
            return rows, shapes[-1][0]
        case _ if function in t.ENTRYWISE or function not in t.OPERATORS:
            return _shared(shapes)
    raise Malformed(f"{function} does not apply to this shape")
