"""What the readers produce: trees as written, in which no name has a meaning yet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from symreg.core import tree as t
from symreg.core.errors import ModelError

ARGMIN, ARGMAX = "argmin", "argmax"  # the functions of a Call for "the parameters that minimise"
PRIME = "prime"  # that of a prime after a bracket, which is a transposition or a derivative
BOLD = (t.Size(""), t.node(1))  # the shape of a name in bold, until its meaning gives it one
DOT = t.Name("·")  # among factors, where a product of two vectors may be their inner product


class Unread(ModelError):
    """A formula that cannot be read with confidence."""


class Malformed(Unread):
    """One that can only hold a slip of the pen."""


@dataclass(frozen=True)
class Applied(t.Node):
    """A name beside a bracket: a function's value, or a product."""

    name: t.Name
    args: tuple[t.Node, ...]
    given: int = 0  # how many of the arguments follow a bar or a semicolon
    branches = ("args",)


@dataclass(frozen=True)
class Subscripted(t.Node):
    """An entry of what stands in a bracket."""

    body: t.Node
    below: str
    branches = ("body",)


@dataclass(frozen=True)
class Evaluated(t.Node):
    """An expression with a bar after it, under which is the point at which it is taken."""

    body: t.Node
    point: tuple[t.Node, ...]
    branches = ("body", "point")


@dataclass(frozen=True)
class Unbracketed(t.Node):
    """A function with no bracket, as in log x, which takes only the first factor after it."""

    function: str
    body: t.Node
    branches = ("body",)


@dataclass(frozen=True)
class Ranged(t.Node):
    """A Σ or a Π, with as much of its index and limits as was written."""

    body: t.Node
    index: str = ""
    limits: tuple[t.Node, ...] = ()
    product: bool = False
    test: t.Relation | None = None  # which terms it takes, as in j ≠ i
    branches = ("body",)


@dataclass(frozen=True)
class Guessed(t.Node):
    """What may be meant by a text that does not say so. It can be right, but never wrong."""

    body: t.Node
    doubt: str  # the key of the reason for not checking it
    branches = ("body",)


@dataclass(frozen=True)
class Side:
    """One expression of a chain, with the sign that joins it to the one before."""

    line: int
    sign: str
    tree: t.Node | Unread


@dataclass
class Chain:
    """a = b = c, perhaps over many lines."""

    sides: list[Side] = field(default_factory=list)
    inline: bool = False  # it stands in running text, where a formula is often only a mention
    prose: str = ""  # the words since the last displayed formula
    sentence: str = ""  # those of them that open its own sentence
    remark: str = ""  # the words beside it
    is_silent: bool = False  # it gives values from a table or from the words, and claims nothing
    after: str = ""  # the first few words that follow it

    @property
    def line(self) -> int:
        return self.sides[0].line

    @property
    def trees(self) -> list[t.Node]:
        return [side.tree for side in self.sides if isinstance(side.tree, t.Node)]


def written_parts(*trees: t.Node) -> Iterator[t.Node]:
    """Every part, with the names that a bracket or a derivative carries."""
    for part in (part for tree in trees for part in t.walk(tree)):
        yield part
        if isinstance(part, Applied):
            yield part.name
        elif isinstance(part, t.Partial):
            yield from written_parts(*part.wrt)


def written_names(*trees: t.Node) -> list[t.Name]:
    return [part for part in written_parts(*trees) if isinstance(part, t.Name) and part != DOT]


def has_row_number(*trees: t.Node) -> bool:
    """Whether a name is written with an index, as x_i and x⁽ⁱ⁾ are."""
    return any(re.search("_[ijkn]$|_i", name.text) or name.sup for name in written_names(*trees))


def has_loose_index(term: t.Node, letter: str) -> bool:
    """Whether it holds the index of a sum, and has no sum of its own."""
    names = (name for name in t.names(term) if name.accent != "bar")
    has_index = any(u.text.endswith(f"_{letter}") or t.Name(letter) in u.sup for u in names)
    return has_index and not any(isinstance(u, Ranged) for u in t.walk(term))


def is_long_sum(tree: t.Node) -> bool:
    """Whether terms that follow a sum hold its index, as in Σ y_i - m x_i."""
    first, *rest = t.terms_of(tree)
    letters = (u.index or "i" for u in t.walk(first) if isinstance(u, Ranged) and rest)
    return any(has_loose_index(term, letter) for letter in letters for term in rest)


def ungrouped(tree: t.Node) -> t.Node:
    while len(inner := [*t.children(tree)]) == 1 and isinstance(tree, t.Add | t.Mul):
        tree = inner[0]
    return tree


def grouped(tree: t.Node) -> t.Node:
    """A tree in brackets, which a neighbouring power or slash cannot reach into."""
    return t.Add((tree,))
