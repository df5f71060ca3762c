"""Sums and products in LaTeX, with their limits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symreg.checking.notes.reading.notation import SIGNS
from symreg.checking.notes.reading.syntax import Ranged, Unread
from symreg.checking.notes.reading.tokens import Token
from symreg.core import tree as t

if TYPE_CHECKING:
    from symreg.checking.notes.reading.latex import Parser


def ranged(parser: Parser, product: bool) -> t.Node:
    scripts = {}
    while parser.peek() in ("_", "^"):
        mark = parser.popleft().text
        scripts[mark] = parser.argument()
    below = scripts.get("_", [])
    texts = [SIGNS.get(token.text, token.text) for token in below]
    if texts[1:2] == ["≠"] and len(texts) == 3:
        return Ranged(parser.term(), texts[0], (), product, but=texts[2])
    if texts[1:2] == [","] and len(texts) >= 3:
        parser.push([Token(r"\prod" if product else r"\sum", 0), *_scripts(scripts, below[2:])])
        return Ranged(parser.term(), texts[0], (), product)
    starts = len(below) > 2 and below[1].text == "="
    if len(below) > 1 and not starts:
        raise Unread("the range of a sum is not understood.")
    index = below[0].text if below and not below[0].text.isdigit() else ""
    first = parser.inner(below[2:]).whole() if starts else t.node(1)
    limits = (first, parser.inner(scripts["^"]).whole()) if "^" in scripts else (first,) * starts
    return Ranged(parser.term(), index, limits, product)


def _scripts(scripts: dict[str, list[Token]], below: list[Token]) -> list[Token]:
    groups = (scripts | {"_": below}).items()
    return [
        u for mark, group in groups for u in (Token(mark, 0), Token("{", 0), *group, Token("}", 0))
    ]
