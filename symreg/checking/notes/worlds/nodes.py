"""What a line means: the nodes of `core.tree`, and a few for what only notes say."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import UnionType

from symreg.core import tree as t

ZERO, ONE = t.node(0), t.node(1)
NEW_ROW = ZERO  # the number of an observation that is outside the table, and so in no sum


def index(letter: str) -> t.Index:
    """An index whose range is that of whatever it is put on."""
    return t.Index(letter, t.Size(""))


@dataclass(frozen=True)
class At(t.Node):
    """The body's value where each variable, a name or an index, has another value."""

    body: t.Node
    variables: tuple[t.Name | t.Index, ...]
    values: tuple[t.Node, ...]
    branches = ("body", "values")


@dataclass(frozen=True)
class Pick(t.Node):
    """An entry of an array, or a row of a matrix. The first has the number `origin`."""

    array: t.Node
    at: tuple[t.Node, ...]
    origin: int = 1
    branches = ("array", "at")


@dataclass(frozen=True)
class Series(t.Node):
    """A sum or a product between limits. With only a first, it runs to the end of its axis."""

    body: t.Node
    index: t.Index
    limits: tuple[t.Node, ...]
    product: bool = False
    branches = ("body", "limits")


@dataclass(frozen=True)
class Stack(t.Node):
    """The array that has the body for each of its rows."""

    body: t.Node
    index: t.Index = t.ROW
    branches = ("body",)


@dataclass(frozen=True)
class Estimate(t.Node):
    """The value of one of the unknowns where the objective is least in them all."""

    objective: t.Node
    unknowns: tuple[t.Name, ...]
    name: t.Name
    branches = ("objective",)


@dataclass(frozen=True)
class Moment(t.Node):
    """The expectation of one tree, or the covariance of two, as the response varies.

    `variance` is that of one row's response, or the covariance matrix of them all.
    """

    args: tuple[t.Node, ...]
    response: t.Name
    mean: t.Node
    variance: t.Node
    branches = ("args", "mean", "variance")


def at(body: t.Node, values: Mapping[t.Name, t.Node] | Mapping[t.Index, t.Node]) -> t.Node:
    moved = {variable: value for variable, value in values.items() if variable != value}
    return At(body, tuple(moved), tuple(moved.values())) if moved else body


def on_row(body: t.Node, row: t.Node) -> t.Node:
    return at(body, {t.ROW: row})


def transposed(tree: t.Node) -> t.Node:
    return t.call("transpose", tree)


def parts(tree: t.Node) -> Iterator[t.Node]:
    """Its children, and the variables of a derivative."""
    yield from t.children(tree)
    if isinstance(tree, t.Partial):
        yield from tree.wrt


def bound(tree: t.Node) -> tuple[t.Node, ...]:
    match tree:
        case t.Sum() | t.Product() | Series() | Stack():
            return (tree.index,)
        case At():
            return tree.variables
    return ()


Indices = tuple[t.Index, ...]


def indices(tree: t.Node, of_part: Callable[[t.Node], Indices] | None = None) -> Indices:
    """Those on which its value depends. A defined name lists its own in `sub`."""
    match tree:
        case t.Index():
            return (tree,)
        case t.Name():
            return (*[t.ROW] * tree.row, *(k for k in tree.sub if isinstance(k, t.Index)))
        case Estimate():
            return ()
        case Moment(args):
            return t.unique(k for arg in args for k in indices(arg))
    found = list(map(of_part or indices, parts(tree)))
    if found:
        found[0] = tuple(k for k in found[0] if k not in bound(tree))
    return t.unique(k for some in found for k in some)


def varies(tree: t.Node) -> bool:
    return t.ROW in indices(tree)


def numbers_rows(tree: t.Node, letter: t.Index) -> bool:
    """Whether an index stands anywhere for the number of a row."""
    rows = (u.values[0] for u in t.walk(tree) if isinstance(u, At) and u.variables == (t.ROW,))
    return any(letter in indices(row) for row in rows)


def as_row(tree: t.Node, letter: t.Index) -> t.Node | None:
    """With the row's own index for a letter, unless a sum over the rows would then capture it."""
    if tree == letter:
        return t.ROW
    if letter not in indices(tree):
        return tree
    if isinstance(tree, At) and (tree.variables, tree.values) == ((t.ROW,), (letter,)):
        return as_row(tree.body, letter)
    if isinstance(tree, t.Name) or (t.ROW in bound(tree) and letter in indices(tree.body)):  # type: ignore[attr-defined]
        return None
    changed = {part: as_row(part, letter) for part in parts(tree)}
    if None in changed.values():
        return None
    if isinstance(tree, t.Partial):
        tree = replace(tree, wrt=tuple(changed[by] for by in tree.wrt))  # type: ignore[misc]
    if isinstance(tree, Moment):
        return replace(tree, args=tuple(changed[arg] for arg in tree.args))  # type: ignore[misc]
    return t.map_children(tree, lambda child: changed[child] or child)


@dataclass(frozen=True, eq=False)
class Symbol:
    """A name with what evaluation needs of it. It is hashed by identity, which is far quicker."""

    name: t.Name
    indices: tuple[t.Index, ...]
    body: t.Node | None
    uses: frozenset[Symbol]


@dataclass(frozen=True, eq=False)
class Form:
    """What all equal trees share, under which a world remembers their value."""

    indices: tuple[t.Index, ...]


class Definitions(dict[t.Name, t.Node]):
    """What each defined name stands for. None is ever changed, so values may be remembered."""

    def __init__(self) -> None:
        self._uses: dict[t.Name, frozenset[t.Name]] = {}
        self._names: dict[tuple[str, t.Node], t.Name] = {}
        self._symbols: dict[t.Name, Symbol] = {}
        self._seen: dict[int, tuple[Symbol, t.Name]] = {}  # holding a name keeps its id in use
        self._walked: dict[int, tuple[frozenset[t.Name], t.Node]] = {}
        self._indices: dict[int, tuple[Indices, t.Node]] = {}
        self._forms: dict[t.Node, Form] = {}
        self._met: dict[int, tuple[Form, t.Node]] = {}

    def indices(self, tree: t.Node) -> Indices:
        """Remembered for each part, since the repairs of a line share most of their parts."""
        if id(tree) not in self._indices:
            self._indices[id(tree)] = (indices(tree, self.indices), tree)
        return self._indices[id(tree)][0]

    def form(self, tree: t.Node) -> Form:
        if id(tree) not in self._met:
            if (found := self._forms.get(tree)) is None:
                found = self._forms[tree] = Form(self.indices(tree))
            self._met[id(tree)] = (found, tree)
        return self._met[id(tree)][0]

    def symbol(self, name: t.Name) -> Symbol:
        if id(name) not in self._seen:
            if name not in self._symbols:
                uses = frozenset(map(self.symbol, self.uses(name) - {name}))
                self._symbols[name] = Symbol(name, indices(name), self.get(name), uses)
            self._seen[id(name)] = (self._symbols[name], name)
        return self._seen[id(name)][0]

    def name(self, text: str, body: t.Node, accent: str = "") -> t.Name:
        """A name that stands for the body, and is no other name however it is spelt."""
        if (text, body) not in self._names:
            free = indices(body)
            sub = (t.node(len(self)), *(k for k in free if k != t.ROW))
            name = t.Name(text, t.ROW in free, accent, sub)  # type: ignore[arg-type]
            self[name], self._names[text, body] = body, name
        return self._names[text, body]

    def uses(self, *trees: t.Node) -> frozenset[t.Name]:
        """Every name on which their values depend, the defined ones included."""
        return frozenset().union(*map(self._used, trees))

    def _used(self, tree: t.Node) -> frozenset[t.Name]:
        if id(tree) not in self._walked:
            self._walked[id(tree)] = (self._found(tree), tree)
        return self._walked[id(tree)][0]

    def _found(self, tree: t.Node) -> frozenset[t.Name]:
        match tree:
            case t.Name():
                if tree not in self._uses:
                    self._uses[tree] = self.uses(*[self[tree]] if tree in self else []) | {tree}
                return self._uses[tree]
            case Estimate(objective, unknowns):
                return self._outside(objective, unknowns)
            case At(body, variables, values):
                return self._outside(body, variables) | self.uses(*values)
        return self.uses(*parts(tree))

    def _outside(self, body: t.Node, variables: tuple[t.Node, ...]) -> frozenset[t.Name]:
        return self._used(body).difference(variables)

    def leaves(self, *trees: t.Node) -> frozenset[t.Name]:
        return self.uses(*trees).difference(self)

    def estimates(self, *trees: t.Node) -> bool:
        return any(isinstance(self.get(name), Estimate) for name in self.uses(*trees))

    def holds(self, kind: type | UnionType, *trees: t.Node) -> bool:
        """Whether such a node stands in the trees, or in a definition behind them."""
        behind = (self[name] for name in self.uses(*trees) if name in self)
        return any(isinstance(u, kind) for tree in (*trees, *behind) for u in t.walk(tree))
