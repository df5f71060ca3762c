"""Parameters with a value for each level of one column, each kept as a single symbol."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from symreg.core import tree as t

LEVEL = t.Name("`level`", row=True)  # its column holds each row's place among the levels


def level_key(name: str, level: str) -> str:
    return f"{name}[{level}]".replace("`", "'")


def indexed(tree: t.Node, columns: Mapping[str, str]) -> t.Node:
    """With Vm[state] in the place of Vm."""
    named = (name for name in t.names(tree) if name.text in columns)
    return t.substitute(tree, {n: t.Name(level_key(n.text, columns[n.text])) for n in named})


@dataclass(frozen=True)
class Grouping:
    """Which estimate stands for each parameter on the rows of each level."""

    source: str
    levels: tuple[str, ...]
    parameters: tuple[str, ...]
    varying: tuple[str, ...]  # the others are shared
    pinned: tuple[tuple[str, Fraction], ...] = ()  # by key; they are no estimates

    def keys_of(self, parameter: str) -> tuple[str, ...]:
        """One for each level, or one for all. Those that are pinned are among them."""
        if parameter not in self.varying:
            return (parameter,)
        return tuple(level_key(parameter, level) for level in self.levels)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """Of the estimates, in their order."""
        pinned = dict(self.pinned)
        return tuple(k for name in self.parameters for k in self.keys_of(name) if k not in pinned)
