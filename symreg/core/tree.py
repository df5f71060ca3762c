"""The ordered expression tree: what the user typed, what is shown, and what is proved.

SymPy rewrites as it builds, so everything that a reader sees is kept in these nodes, and
`symbolic` converts them when there is algebra to do. The operators build nodes and never simplify.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Literal


@dataclass(frozen=True)
class Node:
    branches: ClassVar[tuple[str, ...]] = ()  # the fields that hold subexpressions

    def __add__(self, other: Operand) -> Node:
        return add(self, other)

    def __radd__(self, other: Operand) -> Node:
        return add(other, self)

    def __sub__(self, other: Operand) -> Node:
        return add(self, Neg(node(other)))

    def __rsub__(self, other: Operand) -> Node:
        return add(other, Neg(self))

    def __mul__(self, other: Operand) -> Node:
        return mul(self, other)

    def __rmul__(self, other: Operand) -> Node:
        return mul(other, self)

    def __truediv__(self, other: Operand) -> Node:
        return Div(self, node(other))

    def __rtruediv__(self, other: Operand) -> Node:
        return Div(node(other), self)

    def __pow__(self, other: Operand) -> Node:
        return Pow(self, node(other))

    def __neg__(self) -> Node:
        return Neg(self)


Operand = Node | int | Fraction


@dataclass(frozen=True)
class Num(Node):
    """An exact number that is not negative. Write other fractions than decimals with `Div`."""

    value: Fraction
    digits: int | None = None  # show it rounded to this many significant digits


@dataclass(frozen=True)
class Name(Node):
    """A symbol. Two names are the same symbol only if all their fields are equal."""

    text: str  # as typed: "m", "beta_0", "ad spend"
    row: bool = False  # it has a value on each row, and is printed with the row index
    accent: Literal["", "hat", "bar", "tilde", "star"] = ""
    sub: tuple[Node, ...] = ()  # a subscript: the x and y of S_xy
    sup: tuple[Node, ...] = ()  # an iteration number, printed in brackets
    shape: tuple[Node, Node] | None = None  # rows and columns, for a matrix or a vector
    args: tuple[Node, ...] = ()  # printed as a function of these, which carry the index: h(x_i)

    def __hash__(self) -> int:
        """Few names share these, and a long formula hashes its names a million times."""
        return hash((self.text, self.sub) if self.sub else self.text)


@dataclass(frozen=True)
class Count(Node):
    """The number of rows. The notation chooses its letter."""


@dataclass(frozen=True)
class Size(Node):
    """The length of any other axis than the rows: the number of features, classes or units."""

    letter: str


@dataclass(frozen=True)
class Index(Node):
    """What runs along an axis, from 1 to its size."""

    letter: str
    size: Node


ROW = Index("", Count())  # the notation chooses its letter; a name carries it as `Name.row`


@dataclass(frozen=True)
class Entry(Node):
    """One entry of a vector or a matrix, with an index for each of its axes."""

    array: Node
    at: tuple[Index, ...]
    branches = ("array",)


@dataclass(frozen=True)
class Delta(Node):
    """Kronecker's δ: 1 where two indices are equal, and 0 elsewhere."""

    left: Index
    right: Index


@dataclass(frozen=True)
class Constant(Node):
    name: Literal["pi"]


@dataclass(frozen=True)
class Neg(Node):
    arg: Node
    branches = ("arg",)


@dataclass(frozen=True)
class Add(Node):
    """A `Neg` term is a subtraction. An `Add` among the terms keeps its brackets."""

    terms: tuple[Node, ...]
    branches = ("terms",)


@dataclass(frozen=True)
class Mul(Node):
    """A product, of scalars or of matrices."""

    factors: tuple[Node, ...]
    branches = ("factors",)


@dataclass(frozen=True)
class Div(Node):
    top: Node
    bottom: Node
    branches = ("top", "bottom")


@dataclass(frozen=True)
class Pow(Node):
    """A power. A matrix to the power -1 is its inverse."""

    base: Node
    exponent: Node
    branches = ("base", "exponent")


@dataclass(frozen=True)
class Call(Node):
    """A function of `function_table.FUNCTIONS`, or one of `OPERATORS`."""

    function: str
    args: tuple[Node, ...]
    branches = ("args",)


REDUCTIONS = ("det", "logdet", "trace", "norm", "norm1", "sum", "mean", "logsumexp")  # to a scalar
ENTRYWISE = ("hadamard", "quotient", "power")  # *, / and ^ on each entry of arrays
OPERATORS = (*REDUCTIONS, *ENTRYWISE, "E", "Var", "Cov", "transpose", "diag", "diagonal", "softmax")


@dataclass(frozen=True)
class Sum(Node):
    """The sum along an axis: over all rows, unless it has another index."""

    body: Node
    index: Index = ROW
    branches = ("body",)


@dataclass(frozen=True)
class Product(Node):
    """The product along an axis."""

    body: Node
    index: Index = ROW
    branches = ("body",)


@dataclass(frozen=True)
class Partial(Node):
    """A derivative, once for each name in `wrt`. By an array, that of a scalar has its shape."""

    body: Node
    wrt: tuple[Name | Entry, ...]
    branches = ("body",)


@dataclass(frozen=True)
class Matrix(Node):
    """A matrix written out, row by row."""

    entries: tuple[Node, ...]
    width: int
    branches = ("entries",)


@dataclass(frozen=True)
class Dots(Node):
    """An ellipsis among terms or entries. It is only ever displayed."""

    direction: Literal["across", "down", "diagonal"] = "across"


@dataclass(frozen=True)
class Defined(Node):
    """A defined name with its definition. It lasts only while a model is being resolved."""

    text: str
    body: Node
    branches = ("body",)


@dataclass(frozen=True)
class Relation(Node):
    left: Node
    right: Node  # a chain such as a = b = c nests to the right
    sign: Literal["=", "≠", "<", "≤", ">", "≥", "≈", "←", "∼", "±"] = "="
    branches = ("left", "right")


COUNT = Count()
PI = Constant("pi")


def node(value: Operand) -> Node:
    """A node for a number: an integer, or a quotient of two."""
    if isinstance(value, Node):
        return value
    if value < 0:
        return Neg(node(-value))
    top = Num(Fraction(value.numerator))
    return top if value.denominator == 1 else Div(top, Num(Fraction(value.denominator)))


def decimal(value: Fraction | float, digits: int | None = None) -> Node:
    """A node for a number that is shown in decimal notation."""
    size = Num(abs(Fraction(value)), digits)
    return Neg(size) if value < 0 else size


def add(*terms: Operand) -> Node:
    flat = [t for term in map(node, terms) for t in terms_of(term)]
    return Add(tuple(flat)) if len(flat) > 1 else flat[0] if flat else node(0)


def mul(*factors: Operand) -> Node:
    flat = [f for factor in map(node, factors) for f in factors_of(factor)]
    return Mul(tuple(flat)) if len(flat) > 1 else flat[0] if flat else node(1)


def call(function: str, *args: Operand) -> Node:
    return Call(function, tuple(map(node, args)))


def mean(body: Node) -> Node:
    return Mul((1 / COUNT, Sum(body)))


def terms_of(tree: Node) -> tuple[Node, ...]:
    return tree.terms if isinstance(tree, Add) else (tree,)


def factors_of(tree: Node) -> tuple[Node, ...]:
    return tree.factors if isinstance(tree, Mul) else (tree,)


def children(tree: Node) -> Iterator[Node]:
    for branch in tree.branches:
        held = getattr(tree, branch)
        yield from held if isinstance(held, tuple) else (held,)


def walk(tree: Node) -> Iterator[Node]:
    """Every node, in reading order."""
    pending = [tree]
    while pending:
        current = pending.pop()
        yield current
        if current.branches:
            pending += [*children(current)][::-1]


def names(*trees: Node) -> tuple[Name, ...]:
    """The distinct names, in order of first appearance."""
    return unique(n for tree in trees for n in walk(tree) if isinstance(n, Name))


def varies(tree: Node) -> bool:
    """Whether a tree changes from row to row."""
    return ROW in free_indices(tree)


def free_indices(tree: Node) -> tuple[Index, ...]:
    """The indices that a tree depends on, and that no sum in it runs over."""
    match tree:
        case Name():
            return (ROW,) if tree.row else ()
        case Delta(left, right):
            return unique((left, right))
        case Sum(body, index) | Product(body, index):
            return tuple(free for free in free_indices(body) if free != index)
    parts = (*children(tree), *(tree.wrt if isinstance(tree, Partial) else ()))
    inner = (index for part in parts for index in free_indices(part))
    return unique((*inner, *(tree.at if isinstance(tree, Entry) else ())))


def unique(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def map_children(tree: Node, change: Callable[[Node], Node]) -> Node:
    changed: dict[str, Any] = {}
    for branch in tree.branches:
        held = getattr(tree, branch)
        changed[branch] = tuple(map(change, held)) if isinstance(held, tuple) else change(held)
    return replace(tree, **changed) if changed else tree


def substitute(tree: Node, values: Mapping[Any, Node]) -> Node:
    """Replace subtrees, outermost first, without looking inside the replacements."""
    kinds = set(map(type, values))  # to look up any other node would hash all of it in vain

    def visit(part: Node) -> Node:
        if type(part) in kinds and part in values:
            return values[part]
        return map_children(part, visit) if part.branches else part

    return visit(tree) if values else tree
