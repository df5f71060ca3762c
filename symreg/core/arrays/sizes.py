"""The sizes of a model's arrays: which must be equal, and what each is called."""

from collections.abc import Iterable, Set
from itertools import count

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, Shape
from symreg.core.notation import free_letter


class Sizes:
    """Unknown sizes, gathered into sets of equal ones. A set may have a letter and a value."""

    def __init__(self) -> None:
        self._serial = count()
        self._equal: dict[t.Node, t.Node] = {}
        self._declared: dict[str, t.Node] = {}
        self.letters: dict[t.Node, str] = {}
        self.values: dict[t.Node, int] = {}

    def new(self, given: str | int | None = None) -> t.Node:
        """A size that is unknown, or that a letter or a number gives."""
        if isinstance(given, str) and given in self._declared:
            return self._declared[given]
        size = t.Size(f"`{next(self._serial)}`")
        if isinstance(given, str):
            self._declared[given], self.letters[size] = size, given
        elif given is not None:
            self.values[size] = given
        return size

    def root(self, size: t.Node) -> t.Node:
        while size in self._equal:
            size = self._equal[size]
        return size

    def equate(self, a: t.Node, b: t.Node) -> bool:
        """Make two sizes equal, unless they are known to differ."""
        a, b = self.root(a), self.root(b)
        if a == b or ONE in (a, b):
            return a == b
        if any(known.get(a, known.get(b)) != known.get(b, known.get(a)) for known in self._known):
            return False
        self._equal[b] = a
        for known in self._known:
            if b in known:
                known[a] = known.pop(b)
        return True

    @property
    def _known(self) -> tuple[dict, dict]:
        return self.letters, self.values

    def letter(self, size: t.Node, choices: Iterable[str], taken: Set[str]) -> str:
        """The letter of a size. One that has none yet takes the first free choice."""
        if (size := self.root(size)) not in self.letters:
            self.letters[size] = free_letter(choices, {*self.letters.values(), *taken})
        return self.letters[size]

    def describe(self, shape: Shape, taken: Set[str]) -> str:
        """As an error shows it: 3 × p."""
        rows, columns = (
            "1"
            if size == ONE
            else self.values.get(self.root(size)) or self.letter(size, "pkmq", taken)
            for size in shape
        )
        if shape[1] == ONE:
            return "a scalar" if shape[0] == ONE else f"a vector of {rows}"
        return f"{rows} × {columns}"
