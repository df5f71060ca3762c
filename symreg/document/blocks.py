"""A document as blocks that belong to no format and no language."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from symreg.core.notation import Notation
from symreg.core.steps import Ref, Step
from symreg.core.tree import Node

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Phrase:
    """Prose from the catalogue. `args` fill its {named} slots."""

    key: str
    args: Mapping[str, Inline] = field(default_factory=dict)


@dataclass(frozen=True)
class Series:
    """A list in prose: a, b and c."""

    items: tuple[Inline, ...]


# A str is literal text, such as a column's name or a formatted number, and is always escaped.
Inline = Phrase | Series | Node | Ref | str


def say(key: str, /, **args: Inline) -> Phrase:
    return Phrase(key, args)


@dataclass(frozen=True)
class Heading:
    """The start of a numbered section."""

    title: Inline
    on_new_page: bool = False


@dataclass(frozen=True)
class Blank(Node):
    """A line on which the reader writes the answer."""


@dataclass(frozen=True)
class Paragraph:
    sentences: tuple[Inline, ...]


@dataclass(frozen=True)
class Display:
    """Formulas side by side, or one under another where they do not fit."""

    formulas: tuple[Node, ...]
    boxed: bool = False


@dataclass(frozen=True)
class Steps:
    """Aligned lines, each with its rule and verdict. A repeated left side is printed once."""

    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Table:
    header: tuple[Inline, ...]
    rows: tuple[tuple[Inline, ...], ...]


@dataclass(frozen=True)
class Figure:
    """A picture, drawn only when a format shows it."""

    name: str  # a safe part of a file name
    draw: Callable[[], matplotlib.figure.Figure]
    caption: Inline


@dataclass(frozen=True)
class Playground:
    """An interactive descent, which only HTML shows."""

    settings: Callable[[], dict[str, object]]  # plain JSON, with the exported JavaScript in it


Block = Heading | Paragraph | Display | Steps | Table | Figure | Playground


@dataclass(frozen=True)
class Document:
    title: Inline
    blocks: tuple[Block, ...]
    notation: Notation = field(default_factory=Notation)
    lang: str = "en"
