"""What the readers produce: trees as written, in which no name has a meaning yet."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from symreg.core import tree as t
from symreg.core.errors import ModelError

ARGMIN = "argmin"  # the function of a Call that stands for "the parameters that minimise"


class Unread(ModelError):
    """A formula that cannot be read with confidence."""


@dataclass(frozen=True)
class Applied(t.Node):
    """A name beside a bracket: a function's value, or a product."""

    name: t.Name
    args: tuple[t.Node, ...]
    branches = ("args",)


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


def parts_of(chains: Iterable[Chain]) -> list[t.Node]:
    """Every part of every side that could be read."""
    trees = (side.tree for chain in chains for side in chain.sides if isinstance(side.tree, t.Node))
    return [part for tree in trees for part in t.walk(tree)]


def grouped(tree: t.Node) -> t.Node:
    """A tree in brackets, which a neighbouring power or slash cannot reach into."""
    return t.Add((tree,))
