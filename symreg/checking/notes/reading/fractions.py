"""Fractions in LaTeX, and the derivatives that are written like them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symreg.checking.notes.reading.notation import ACCENTS, PARTIAL, TIMES, TRANSPOSE
from symreg.checking.notes.reading.syntax import (
    Applied,
    Evaluated,
    Malformed,
    Unread,
    grouped,
    ungrouped,
)
from symreg.checking.notes.reading.tokens import Token, spelt
from symreg.checking.notes.reading.words import scripts
from symreg.core import tree as t

if TYPE_CHECKING:
    from symreg.checking.notes.reading.latex import Parser


_MARKS = (PARTIAL, "d", r"\delta", "δ")


def fraction(parser: Parser, top: list[Token], bottom: list[Token]) -> t.Node:
    above, below = _unbraced(parser, top), _unbraced(parser, bottom)
    marks = {above.peek(), below.peek()}
    if len(marks) == 2 and PARTIAL in marks and not any(u.text == "/" for u in (*top, *bottom)):
        for part in (u for u in (above, below) if u.peek() not in _MARKS):
            part.appendleft(Token(PARTIAL, 0))  # one of the two was left out
        marks = {PARTIAL}
    is_pair = marks <= {*_MARKS} and (PARTIAL in marks or _is_differential(list(below)))
    if not is_pair or (above.peek() == PARTIAL and above.outside_brackets("/")):
        return grouped(parser.inner(top).whole() / grouped(parser.inner(bottom).whole()))
    above.popleft(), above.take("_")
    order = read_order(above)
    if order == 1 and len(above) == 3 and above.ahead(3)[-2:] == spelt(below)[-2:] == "^2":
        order, above = 2, parser.inner([above[0]])  # ∂L²/∂m²
    wrt = variables(below, below.peek(), order, is_below=True)
    if below and len(wrt) < order:  # ∂β β′
        below.appendleft(Token(PARTIAL, 0))
        wrt += variables(below, PARTIAL, order - len(wrt), is_below=True)
    if below or not wrt:
        raise Unread("what stands below a derivative's bar is not understood.")
    if len(wrt) != order:
        raise Malformed("the orders above and below a derivative's bar differ.")
    return derivative(parser, above.whole() if above else None, *wrt)


def _unbraced(parser: Parser, tokens: list[Token]) -> Parser:
    """Without the braces around its start, as in {∂}L and {∂L}."""
    inner = parser.inner(tokens)
    while inner.peek() == "{":
        inner.push(inner.argument())
    return inner


def _is_differential(tokens: list[Token]) -> bool:
    """dm or δm, and not d + 1 or δ_j."""
    return len(tokens) > 1 and tokens[1].text not in "_^" and "+" not in spelt(tokens)


def slashed_derivative(parser: Parser) -> t.Node:
    mark = parser.popleft().text
    if parser.take("_"):
        return derivative(parser, None, parser.group())
    order = read_order(parser)
    if (slash := parser.outside_brackets("/")) is None:
        raise Unread("a derivative has no slash.")
    above = [parser.popleft() for _ in range(slash + 1)][:-1]
    wrt = variables(parser, mark, order)
    if len(wrt) != order:
        raise Unread("the orders before and after a derivative's slash differ.")
    return derivative(parser, parser.inner(above).whole() if above else None, *wrt)


def read_order(parser: Parser) -> int:
    return int(parser.at_script("[1-4]") or 0) if parser.take("^") else 1


def variables(parser: Parser, mark: str, order: int, is_below: bool = False) -> list[t.Node]:
    """The ∂m ∂b or ∂m² of a derivative. Under a first derivative, ∂σ² is by the square."""
    found: list[t.Node] = []
    while parser.take(mark):
        parser.take("_")
        times = read_order(parser)  # ∂²m
        if parser.peek() == "(":
            found += [ungrouped(parser.bracket()[0][0])] * read_order(parser)
            continue
        tokens = parser.argument()
        while mark == PARTIAL and parser.peek().isalnum() and not parser[0].spaced:
            tokens.append(parser.popleft())
        if tokens and tokens[0].text in ACCENTS and len(tokens) == 1:
            tokens += [Token("{", 0), *parser.argument(), Token("}", 0)]
        name = parser.inner(tokens).whole()
        if isinstance(name, t.Name):
            name = scripts(parser, name)
            if parser.peek() == "(" and is_below:  # ∂h(x)
                name = Applied(name, parser.bracket()[0])
        if parser.take("^"):
            if parser.at_script(TRANSPOSE):
                name = t.call("transpose", name)
            else:
                parser.appendleft(Token("^", 0))
        power = read_order(parser) * times
        squared = power == 2 and len(found) + 2 + (parser.peek() == mark) > order
        found += [name**2] if squared else [name] * power
    return found


def derivative(parser: Parser, body: t.Node | None, *wrt: t.Node) -> t.Node:
    """With no body it is an operator. In d/dm (u)·v that takes only the bracket."""
    if body is None and parser.peek() in ("(", "["):
        saved, body = list(parser), parser.power()
        if parser.peek() not in TIMES or all(v.text in "nN" for v in t.names(body)):
            parser.clear()
            parser.push(saved)
            body = None
    body = body or (None if parser else t.Name("L"))  # nothing follows it, so it is the loss's
    slope = t.Partial(body or parser.term(until_derivative=True), tuple(map(ungrouped, wrt)))  # type: ignore[arg-type]
    return _at_its_point(parser, slope)


def _at_its_point(parser: Parser, slope: t.Partial) -> t.Node:
    """In ∂L/∂m (m, b) the bracket is no factor. It lists the variables, or their estimates."""
    if parser.peek() != "(":
        return slope
    saved, args = list(parser), tuple(map(ungrouped, parser.bracket()[0]))
    listed = {getattr(arg, "text", "") for arg in args}
    if all(isinstance(arg, t.Name | t.Dots | t.Pow) for arg in args) and (
        args[1:] or listed <= {name.text for name in t.names(*slope.wrt)}
    ):
        hatted = tuple(name for name in t.names(*args) if name.accent)
        return Evaluated(slope, hatted) if hatted else slope
    parser.clear()
    parser.push(saved)
    return slope
