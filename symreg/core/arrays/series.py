"""Sums over features as textbooks write them: Σⱼ wⱼxⱼ, and b₁x₁ + ... + bₚxₚ.

Each becomes the sum of a vector's entries. `Call("vector")` marks the names that carry the index,
and `Call("scalar")` whatever does not.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.errors import ModelError, quote
from symreg.core.lexicon import fold
from symreg.core.limits import MAX_PARAMETERS

_NUMBERED = re.compile(r"(.+?_?)([0-9]+)")
_DOTS = 'the terms on either side of "..." must differ only in a subscript, as b1*x1 and bp*xp do.'


def summed(body: t.Node, index: str) -> t.Node:
    """Σⱼ of a body in which w_j is an entry of the vector w. The row's index may stand beside j."""

    def stem(text: str) -> str | None:
        for subscript in (f"_{index}", f"_i{index}", f"_{index}i"):
            if text.endswith(subscript):
                return text.removesuffix(subscript)
        if re.search(rf"_([a-z]{index}|{index}[a-z])$", text):
            raise ModelError(f"{quote(text)} has two indices. Write a matrix with @, as in W @ x.")
        return text[:-1] if len(text) > 1 and text[-1] != index == fold(text[-1]) else None

    body = _apart(body)
    stems = {name: found for name in t.names(body) if (found := stem(name.text))}
    if not stems:
        raise ModelError(f"nothing in the sum over {index} has that index, as w_{index} would.")
    return _over_entries(body, stems)


def _apart(tree: t.Node) -> t.Node:
    """A lowered index ends a name, so that wⱼxⱼ is a product."""
    parts = {name: re.split(r"(?<=[ⱼₖₗₙₚ])(?=\w)", name.text) for name in t.names(tree)}
    return t.substitute(
        tree, {n: t.mul(*(replace(n, text=text) for text in texts)) for n, texts in parts.items()}
    )


def _over_entries(body: t.Node, stems: dict[t.Name, str]) -> t.Node:
    def marked(part: t.Node) -> t.Node:
        if isinstance(part, t.Name) and part in stems:
            return t.call("vector", replace(part, text=stems[part]))
        if not stems.keys().isdisjoint(t.names(part)):
            return t.map_children(part, marked)
        is_base = isinstance(part, t.Name) and part.text == "e"
        return t.call("scalar", part) if t.names(part) and not is_base else part

    return t.call("sum", marked(body))


def without_dots(terms: Sequence[t.Node]) -> t.Node:
    """A sum in which "..." stands for terms: a number of them, or one for each feature."""
    if t.Dots() not in terms:
        return t.add(*terms) if len(terms) == 1 else t.Add(tuple(terms))
    place = terms.index(t.Dots())
    if not 0 < place < len(terms) - 1:
        raise ModelError(_DOTS)
    (*before, first), (last, *after) = terms[:place], terms[place + 1 :]
    stems, start, end = _subscripts(first, _apart(last))
    numbered = _numbering(first, stems)
    if end.isdigit():
        if not start < int(end) <= start + MAX_PARAMETERS:
            raise ModelError(f'"..." must count upwards, by at most {MAX_PARAMETERS}.')
        return without_dots([*before, *map(numbered, range(start, int(end) + 1)), *after])
    while before and start > 0 and before[-1] == numbered(start - 1):
        before, start = before[:-1], start - 1
    if start > 1:
        raise ModelError('a sum that "..." carries up to a letter must start at 0 or 1.')
    vectors = {name: stem.removesuffix("_") for name, stem in stems.items()}
    return without_dots([*before, _over_entries(first, vectors), *after])


def _subscripts(first: t.Node, last: t.Node) -> tuple[dict[t.Name, str], int, str]:
    """What precedes the subscript in each name that has one, and the two subscripts."""
    stems, ends = {}, set()
    pairs = dict(zip(t.names(first), t.names(last), strict=False))
    for name, other in pairs.items():
        if name == other:
            continue
        match = _NUMBERED.fullmatch(fold(name.text))
        if not match or not fold(other.text).startswith(match[1]):
            raise ModelError(_DOTS)
        stems[name] = match[1]
        ends.add((int(match[2]), fold(other.text).removeprefix(match[1]).removeprefix("_")))
    if len(ends) != 1 or t.substitute(first, pairs) != last:
        raise ModelError(_DOTS)
    start, end = ends.pop()
    if not re.fullmatch("[0-9]+|[A-Za-z]", end):
        raise ModelError(_DOTS)
    return stems, start, end


def _numbering(term: t.Node, stems: dict[t.Name, str]) -> Callable[[int], t.Node]:
    def spelt(name: t.Name, number: int) -> t.Name:
        lowered = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉") if name.text[-1] > "9" else {}
        return replace(
            name, text=name.text.rstrip("0123456789₀₁₂₃₄₅₆₇₈₉") + str(number).translate(lowered)
        )

    return lambda number: t.substitute(term, {name: spelt(name, number) for name in stems})
