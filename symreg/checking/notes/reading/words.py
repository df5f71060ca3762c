"""Names in LaTeX, with their accents and scripts, and the functions that are called by name."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from symreg.checking.notes.reading.notation import ACCENTS, BRACKETS, COUNTER, GLUED
from symreg.checking.notes.reading.syntax import (
    BOLD,
    Applied,
    Subscripted,
    Unbracketed,
    Unread,
    grouped,
    ungrouped,
)
from symreg.checking.notes.reading.tokens import Token, spelt
from symreg.core import tree as t
from symreg.core.function_table import FUNCTION_NAMES, FUNCTIONS
from symreg.core.grammar import Bare
from symreg.core.lexicon import GREEK, LETTER

if TYPE_CHECKING:
    from symreg.checking.notes.reading.latex import Parser

_FUNCTIONS = {"det": "det"} | {
    word: name
    for name in FUNCTION_NAMES
    for word in (name, *FUNCTIONS[name].aliases)
    if name != "where" and not LETTER.fullmatch(word)  # \gamma is a letter
}
_LETTERS = {*GREEK, "ell", "varepsilon", "vartheta", "varphi", "Pr"}


def named(parser: Parser, token: Token) -> t.Node:
    if token.text in ACCENTS:
        body, accent = parser.inner(parser.argument()).whole(), ACCENTS[token.text]
        is_run = isinstance(body, Bare) and body.text[1:2].isalpha()
        body = ungrouped(body)
        if accent == "hat" and isinstance(body, t.Pow) and isinstance(body.base, t.Name):
            return grouped(replace(body.base, accent=accent) ** body.exponent)
        if accent == "hat" and isinstance(body, t.Mul) and isinstance(body.factors[0], t.Name):
            return t.Mul((replace(body.factors[0], accent=accent), *body.factors[1:]))
        if accent == "hat" and isinstance(body, Applied):
            return replace(body, name=replace(body.name, accent=accent))
        if not isinstance(body, t.Name) or body.accent or (is_run and accent == "bar"):
            if accent != "bar":
                raise Unread("an accent stands over more than a name.")
            return Applied(t.Name("mean"), (body,))
        name = scripts(parser, replace(body, accent=accent))
    elif token.text in (r"\Delta", "Δ") and parser.peek() != "(" and (changed := _change(parser)):
        return changed
    elif (run := word(parser, token)).text in _FUNCTIONS:
        return _function(parser, _FUNCTIONS[run.text])
    else:
        name = scripts(parser, run)
    is_operator = re.fullmatch("(?i)var|cov|corr?|s[de]|bias", name.text)
    if parser.peek() not in ("(", "[", r"\{", *"{" * bool(is_operator)):
        return name
    args, given = parser.bracket()
    if name.text == "diag" and args[1:]:
        return Applied(name, (t.Matrix(args, 1),))
    cut = len(args) - given
    before, after = _without_runs(args[:cut]), _without_runs(args[cut:])
    return Applied(name, (*before, *after), len(after))


def _change(parser: Parser) -> t.Node | None:
    """Δw is one name."""
    saved = list(parser)
    with suppress(Unread):
        if isinstance(name := ungrouped(parser.atom()), t.Name):
            return t.Name(f"Δ{name.text}", False, name.accent, name.sub, name.sup, name.shape)
    parser.clear()
    parser.push(saved)
    return None


def _without_runs(args: tuple[t.Node, ...]) -> tuple[t.Node, ...]:
    """With x for the arguments x₁, …, xₙ."""
    pairs = (u for a, u in pairwise(args) if isinstance(a, t.Dots))
    last = next((u for u in pairs if isinstance(u, t.Name) and "_" in u.text), None)
    if last is None:
        return args
    whole = replace(last, text=last.text.partition("_")[0])
    stem = f"{whole.text}_"
    kept = (u for u in args if not isinstance(u, t.Dots))
    return t.unique(whole if getattr(u, "text", "").startswith(stem) else u for u in kept)


def word(parser: Parser, token: Token) -> t.Name:
    """A run of letters, which may be one name or several, or a word that is surely one."""
    text, shape = token.text, BOLD if token.bold else None
    if text.startswith("`") and len(text) > 2:
        return t.Name(text[1:-1], shape=shape)
    if text.startswith("\\") and text[1:] in (*_LETTERS, *_FUNCTIONS):
        return t.Name(text[1:].removeprefix("var"), shape=shape)
    if not text.isalpha():
        parser.appendleft(token)
        raise parser.unexpected()
    while parser.peek().isalnum() and not parser[0].spaced and parser[0].bold == token.bold:
        if not text[1:] and re.match(GLUED, parser.ahead(5)):
            break
        text += parser.popleft().text
    return Bare(text, shape=shape)


def scripts(parser: Parser, name: t.Name) -> t.Name:
    """Subscripts, x^{(i)}, stars and primes, in any order, and before or after a power."""
    while True:
        if parser.take("_"):
            name = replace(name, text=f"{name.text}_{subscript(parser.argument())}")
        elif parser.take("'"):
            name = replace(name, text=name.text + "'")
        elif not parser.take("^"):
            return name
        elif name.text != "e" and (counter := parser.at_script(COUNTER)):
            name = replace(name, sup=(*name.sup, t.Name(re.sub(r"[][()`\\]", "", counter))))
        elif primes := parser.at_script("'+"):
            name = replace(name, text=name.text + "'" * len(primes))
        elif parser.at_script(r"\*|\\star"):
            is_new = name.accent == "hat" and name.text in "yY"
            name = replace(name, text=f"{name.text}_*") if is_new else replace(name, accent="star")
        else:
            caret = [Token("^", 0)] + [Token("-", 0)] * parser.take("-")
            power = [*caret, Token("{", 0), *parser.argument(), Token("}", 0)]
            name = scripts(parser, name) if parser.peek() == "_" else name
            parser.push(power)
            return name


def _function(parser: Parser, function: str) -> t.Node:
    if function == "log" and parser.take("_"):
        function = {"e": "log", "2": "log2", "10": "log10"}.get(spelt(parser.argument()), "")
    if not function or (function in ("min", "max") and parser.peek() not in BRACKETS):
        raise Unread("it has a logarithm's base or a minimisation that is not understood.")
    if parser.take("_"):  # softmax_j(z)
        below = subscript(parser.argument())
        return Subscripted(_function(parser, function), below)
    if parser.take("'"):
        return Applied(t.Name(f"{function}'"), (parser.power(),))
    exponent = parser.group() if parser.take("^") else None
    if any(isinstance(part, t.Neg) for part in t.walk(exponent or t.node(1))):
        raise Unread(f"{function}^-1 may be an inverse or a reciprocal.")
    tree: t.Node
    if parser.peek() in BRACKETS:
        args = parser.bracket()[0]
        if len(args) != (FUNCTIONS[function].arity if function in FUNCTIONS else 1):
            raise Unread(f"{function} has the wrong number of arguments.")
        tree = t.Call(function, args)
    elif function.startswith(("log", "ln", "det", "exp")):
        tree = Unbracketed(function, parser.power())
    else:
        factors = [parser.power()]  # sin 2ωx
        while parser.peek().isalpha() or parser.peek()[1:] in _LETTERS:
            factors.append(parser.power())
        tree = t.call(function, t.Mul(tuple(factors)))
    return grouped(tree**exponent) if exponent else tree


def subscript(tokens: list[Token]) -> str:
    """A subscript as text."""
    return re.sub(r"\\(?:hat|bar|var(?=[a-z]))|[\\{}()` ]", "", spelt(tokens))
