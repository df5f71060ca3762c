"""One expression of LaTeX, as people write it in lecture notes, to a tree."""

import re
from dataclasses import replace
from fractions import Fraction
from typing import Literal

from symreg.checking.notes.reading.syntax import (
    ARGMIN,
    Applied,
    Ranged,
    Unbracketed,
    Unread,
    grouped,
)
from symreg.checking.notes.reading.tokens import Stream, Token, spelt
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.function_table import COMPARISONS, FUNCTION_NAMES, FUNCTIONS
from symreg.core.grammar import Bare
from symreg.core.lexicon import GREEK, LETTER
from symreg.core.limits import MAX_DEPTH, MAX_DIGITS

SIGNS = {
    spelling: sign
    for sign, spellings in {
        "=": r"= \equiv \triangleq",
        "←": r":= \coloneqq \leftarrow \gets ←",
        "≈": r"\approx \simeq ≈",
        "∝": r"\propto ∝",
        "≠": r"\ne \neq ≠",
        "<": r"< \lt",
        ">": r"> \gt",
        "≤": r"\le \leq \leqslant ≤",
        "≥": r"\ge \geq \geqslant ≥",
    }.items()
    for spelling in spellings.split()
}
_BRACKETS = {"(": ")", "[": "]", r"\{": r"\}", "{": "}", r"\lbrack": r"\rbrack"}
_BARS = {"|": "|", r"\vert": r"\vert", r"\lvert": r"\rvert"}
_TIMES = ("*", r"\cdot", r"\times", r"\ast")
_ENDS = {"", "+", "-", ",", ";", "&", "\\\\", r"\rvert", r"\over", *_BRACKETS.values()}
_ACCENTS: dict[str, Literal["", "hat", "bar", "tilde"]] = {
    r"\hat": "hat",
    r"\widehat": "hat",
    r"\vec": "",
}
_ACCENTS |= {r"\bar": "bar", r"\overline": "bar", r"\tilde": "tilde", r"\widetilde": "tilde"}
_FUNCTIONS = {"det": "det"} | {
    word: name
    for name in FUNCTION_NAMES
    for word in (name, *FUNCTIONS[name].aliases)
    if name != "where" and not LETTER.fullmatch(word)  # \gamma is a letter
}
_COMPARISONS = {FUNCTIONS[name].printed: name for name in COMPARISONS}
_LETTERS = {*GREEK, "ell", "varepsilon", "vartheta", "varphi"}
_PARTIAL = r"\partial"


def parse_latex(tokens: list[Token]) -> t.Node:
    """A leading min is read as "minimise", and so means nothing."""
    parser = _Parser(tokens, 0)
    argument = parser.take(r"\arg", "`arg`", r"\argmin", "`argmin`", "`arg min`")
    least = parser.peek(1) not in _BRACKETS and parser.take(r"\min", "`min`")
    if (argument or least) and parser.take("_"):
        parser.argument()
    return t.Call(ARGMIN, (parser.whole(),)) if argument else parser.whole()


class _Parser(Stream):
    def __init__(self, tokens: list[Token], depth: int) -> None:
        super().__init__(tokens)
        self.depth = depth
        self.bar = ""  # what closes the absolute value that is open

    def inner(self, tokens: list[Token]) -> "_Parser":
        return _Parser(tokens, self.depth + 1)

    def whole(self) -> t.Node:
        tree = self.sum()
        if self:
            raise self.unexpected()
        return tree

    def unexpected(self) -> Unread:
        if self.peek() == "`":
            return Unread("it has words in the middle of a formula.")
        return Unread(f"{quote(self.peek())} is not understood." if self else "it ends too soon.")

    def group(self) -> t.Node:
        return grouped(self.inner(self.argument()).whole())

    def sum(self) -> t.Node:
        terms = [self.term()]
        while self.peek() in ("+", "-"):
            terms.append(self.term())
        tree = t.Add(tuple(terms)) if len(terms) > 1 else terms[0]
        return (
            tree / grouped(self.inner([self.popleft() for _ in list(self)]).whole())
            if self.take(r"\over")
            else tree
        )

    def negative(self) -> bool:
        flips = False
        while self.peek() in ("+", "-"):
            flips ^= self.popleft().text == "-"
        return flips

    def ended(self) -> bool:
        return self.peek() in _ENDS or self.peek() == self.bar or self.peek().startswith(r"\end{")

    def term(self, until_derivative: bool = False) -> t.Node:
        depth, negative, factors = self.depth, self.negative(), [self.power()]
        while not self.ended() and not (until_derivative and self.at_derivative()):
            if self.take("/", r"\div"):
                self.depth += 1
                factors = [t.Mul(tuple(factors)) / self.divisor()]
            elif self.take(*_TIMES) and self.negative():
                factors.append(t.Neg(self.power()))
            elif not (until_derivative and self.at_derivative()):
                factors.append(self.power())
        self.depth = depth
        product = t.Mul(tuple(factors)) if len(factors) > 1 else factors[0]
        return t.Neg(product) if negative else product

    def at_derivative(self) -> bool:
        return _PARTIAL in (self.peek(), self.peek(2))

    def divisor(self) -> t.Node:
        """What follows a slash. Notes write 1/2n for 1/(2n)."""
        negative, tree = self.negative(), self.power()
        if isinstance(tree, t.Num) and self.peek().isalpha() and not self[0].spaced:
            tree = grouped(tree * self.name(self.popleft()))
        return t.Neg(tree) if negative else tree

    def power(self) -> t.Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unread(f"it is nested more than {MAX_DEPTH} deep.")
        tree = self.atom()
        if self.take("^"):
            if self.at_script(r"T|\\top|\\intercal|`T`"):
                tree = t.call("transpose", tree)
            elif self.take("-"):
                tree = tree ** -self.group()
            else:
                tree = tree ** self.group()
        self.depth -= 1
        return tree

    def at_script(self, pattern: str) -> str:
        """Pass over the next argument if it is spelt like this, and return its spelling."""
        ahead = "".join(map(self.peek, range(12)))
        found = re.match(rf"\{{+({pattern})\}}+|({pattern})", ahead)
        if not found or (found[2] and found[2] != self.peek()):
            return ""
        self.argument()
        return found[1] or found[2]

    def atom(self) -> t.Node:
        text = self.peek()
        if re.match(r"\.?[0-9]", text + self.peek(1)):
            return self.number()
        if text == _PARTIAL or re.match(r"d[^\W\d]\w*/d", "".join(map(self.peek, range(9)))):
            return self.slashed_derivative()
        if text in _BRACKETS:
            args = self.bracket()
            if text == "{" and self.peek() == "_" and isinstance(args[0], t.Name):
                return self.scripts(args[0])
            return grouped(args[0]) if len(args) == 1 else t.Matrix(args, 1)
        if self.ended() and text not in _BARS:
            raise self.unexpected()
        token = self.popleft()
        if text in _BARS:
            outer, self.bar = self.bar, _BARS[text]
            tree = self.sum()
            if not self.take(self.bar):
                raise self.unexpected()
            self.bar = outer
            return t.call("abs", tree)
        if text in (r"\frac", r"\dfrac", r"\tfrac", r"\cfrac", r"\nicefrac"):
            return self.fraction(self.argument(), self.argument())
        if text in (r"\pdv", r"\dv"):
            top = self.group()
            return self.derivative(*((top, self.group()) if self.peek() == "{" else (None, top)))
        if text == r"\sqrt":
            root = self.optional()
            body = self.power() if self.peek() == "(" else self.group()
            return grouped(body ** (1 / self.inner(root).whole())) if root else t.call("sqrt", body)
        if text in (r"\sum", r"\prod", r"\Sigma"):
            return self.ranged(text == r"\prod")
        if text == r"\nabla":
            order, wrt = self.order(), self.group() if self.take("_") else Bare("∇")
            return self.derivative(None, *[wrt] * max(order, self.order()))
        if text == "`step`" and self.take("["):  # the indicator 1[u > v]
            return self.indicator(self.until("]", "["))
        if text.startswith(r"\begin{"):
            return self.matrix(text)
        if text in (r"\pi", "π") and self.peek() != "_":
            return t.PI
        return self.named(token)

    def indicator(self, tokens: list[Token]) -> t.Node:
        for k, token in enumerate(tokens):
            if comparison := _COMPARISONS.get(SIGNS.get(token.text, "")):
                sides = (self.inner(side).whole() for side in (tokens[:k], tokens[k + 1 :]))
                return t.call(comparison, *sides)
        raise Unread("an indicator holds no comparison.")

    def number(self) -> t.Node:
        digits = self.popleft().text
        while re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", digits + (self.peek() or "?")):
            if self[0].spaced or len(digits) > MAX_DIGITS:
                raise Unread("two numbers stand side by side, or one is too long.")
            digits += self.popleft().text
        return t.Num(Fraction(digits))

    def bracket(self) -> tuple[t.Node, ...]:
        opener = self.popleft().text
        inside = self.inner(self.until(_BRACKETS[opener], opener))
        args = [inside.sum()]
        while inside.take(",", ";"):
            args.append(inside.sum())
        if inside:
            raise inside.unexpected()
        return tuple(args)

    def named(self, token: Token) -> t.Node:
        if token.text in _ACCENTS:
            body, accent = self.inner(self.argument()).whole(), _ACCENTS[token.text]
            run = isinstance(body, Bare) and body.text[1:2].isalpha()
            if not isinstance(body, t.Name) or body.accent or (run and accent == "bar"):
                if accent != "bar":
                    raise Unread("an accent stands over more than a name.")
                return Applied(t.Name("mean"), (body,))
            name = self.scripts(replace(body, accent=accent))
        elif (word := self.word(token)).text in _FUNCTIONS:
            return self.function(_FUNCTIONS[word.text])
        else:
            name = self.scripts(word)
        return Applied(name, self.bracket()) if self.peek() in ("(", "[") else name

    def name(self, token: Token) -> t.Name:
        return self.scripts(self.word(token))

    def word(self, token: Token) -> t.Name:
        """A run of letters, which may be one name or several, or a word that is surely one."""
        text = token.text
        if text.startswith("`") and len(text) > 2:
            return t.Name(text[1:-1])
        if text.startswith("\\") and text[1:] in (*_LETTERS, *_FUNCTIONS):
            return t.Name(text[1:].removeprefix("var"))
        if not text.isalpha():
            self.appendleft(token)
            raise self.unexpected()
        while self.peek().isalnum() and not self[0].spaced:
            text += self.popleft().text
        return Bare(text)

    def scripts(self, name: t.Name) -> t.Name:
        """Subscripts, x^{(i)}, stars and primes, in any order, and before or after a power."""
        while True:
            if self.take("_"):
                below = re.sub(r"\\(?:hat|bar)|[\\{}` ]", "", spelt(self.argument()))
                name = replace(name, text=f"{name.text}_{below}")
            elif self.take("'"):
                name = replace(name, text=name.text + "'")
            elif not self.take("^"):
                return name
            elif index := self.at_script(r"\(i\)|i"):
                name = replace(name, text=f"{name.text}_{index.strip('()')}")
            elif name.text != "e" and (step := self.at_script(r"\([tk](?:\+1)?\)|`(?:new|old)`")):
                name = replace(name, sup=(t.Name(step.strip("()`")),))
            elif name.text != "e" and (number := self.at_script(r"\(\d\)")):
                name = t.Name(f"{name.text}^{number}")  # one iterate or one row, and never a power
            elif self.at_script(r"\*|\\star|\\ast"):
                name = replace(name, accent="star")
            else:
                caret = [Token("^", 0)] + [Token("-", 0)] * self.take("-")
                power = [*caret, Token("{", 0), *self.argument(), Token("}", 0)]
                name = self.scripts(name) if self.peek() == "_" else name
                self.push(power)
                return name

    def function(self, function: str) -> t.Node:
        if function == "log" and self.take("_"):
            function = {"e": "log", "2": "log2", "10": "log10"}.get(spelt(self.argument()), "")
        if not function or (function in ("min", "max") and self.peek() not in _BRACKETS):
            raise Unread("it has a logarithm's base or a minimisation that is not understood.")
        exponent = self.group() if self.take("^") else None
        if any(isinstance(part, t.Neg) for part in t.walk(exponent or t.node(1))):
            raise Unread(f"{function}^-1 may be an inverse or a reciprocal.")
        tree: t.Node
        if self.peek() in _BRACKETS:
            args = self.bracket()
            if len(args) != (FUNCTIONS[function].arity if function in FUNCTIONS else 1):
                raise Unread(f"{function} has the wrong number of arguments.")
            tree = t.Call(function, args)
        elif function.startswith(("log", "ln", "det")):
            tree = Unbracketed(function, self.power())
        else:
            factors = [self.power()]  # sin 2ωx
            while self.peek().isalpha() or self.peek()[1:] in _LETTERS:
                factors.append(self.power())
            tree = t.call(function, t.Mul(tuple(factors)))
        return grouped(tree**exponent) if exponent else tree

    def ranged(self, product: bool) -> t.Node:
        scripts = {}
        while self.peek() in ("_", "^"):
            mark = self.popleft().text
            scripts[mark] = self.argument()
        below = scripts.get("_", [])
        starts = len(below) > 2 and below[1].text == "="
        if len(below) > 1 and not starts:
            raise Unread("the range of a sum is not understood.")
        index = below[0].text if below and not below[0].text.isdigit() else ""
        first = self.inner(below[2:]).whole() if starts else t.node(1)
        limits = (first, self.inner(scripts["^"]).whole()) if "^" in scripts else (first,)
        return Ranged(self.term(), index, limits, product)

    def fraction(self, top: list[Token], bottom: list[Token]) -> t.Node:
        mark = top[0].text if top and bottom and top[0].text == bottom[0].text else ""
        if mark != _PARTIAL and (mark != "d" or len(bottom) < 2 or "+" in spelt(bottom)):
            return grouped(self.inner(top).whole() / grouped(self.inner(bottom).whole()))
        above, below = self.inner(top[1:]), self.inner(bottom)
        order = above.order()
        wrt = below.variables(mark)
        if below or len(wrt) != order:
            raise Unread("the orders above and below a derivative's bar differ.")
        return self.derivative(above.whole() if above else None, *wrt)

    def slashed_derivative(self) -> t.Node:
        mark = self.popleft().text
        if self.take("_"):
            return self.derivative(None, self.group())
        order = self.order()
        above = self.until("/")
        wrt = self.variables(mark)
        if len(wrt) != order:
            raise Unread("the orders before and after a derivative's slash differ.")
        return self.derivative(self.inner(above).whole() if above else None, *wrt)

    def order(self) -> int:
        return int(self.at_script("[1-4]") or 0) if self.take("^") else 1

    def variables(self, mark: str) -> list[t.Node]:
        """The ∂m ∂b or ∂m² of a derivative."""
        found: list[t.Node] = []
        while self.take(mark):
            tokens = self.argument()
            while mark == _PARTIAL and self.peek().isalnum() and not self[0].spaced:
                tokens.append(self.popleft())
            if tokens and tokens[0].text in _ACCENTS and len(tokens) == 1:
                tokens += [Token("{", 0), *self.argument(), Token("}", 0)]
            name = self.inner(tokens).whole()
            if isinstance(name, t.Name):
                name = self.scripts(name)
            found += [name] * self.order()
        return found

    def derivative(self, body: t.Node | None, *wrt: t.Node) -> t.Node:
        """With no body it is an operator. In d/dm (u)·v that takes only the bracket."""
        names = [t.terms_of(v)[0] for v in wrt if len(t.terms_of(v)) == 1]
        if len(names) != len(wrt) or not all(isinstance(v, t.Name) for v in names):
            raise Unread("a derivative is taken with respect to more than a name.")
        if body is None and self.peek() in ("(", "["):
            saved, body = list(self), self.power()
            if self.peek() not in _TIMES or all(v.text in "nN" for v in t.names(body)):
                self.clear()
                self.push(saved)
                body = None
        return t.Partial(body or self.term(until_derivative=True), tuple(names))  # type: ignore[arg-type]

    def matrix(self, opener: str) -> t.Node:
        rows = [[self.sum()]]
        while not self.take(opener.replace("begin", "end", 1)):
            if self.take("&"):
                rows[-1].append(self.sum())
            elif not self.take("\\\\"):
                raise self.unexpected()
            elif not self.peek().startswith(r"\end{"):
                rows.append([self.sum()])
        if len(set(map(len, rows))) > 1:
            raise Unread("the rows of a matrix differ in length.")
        tree = t.Matrix(tuple(entry for row in rows for entry in row), len(rows[0]))
        return t.call("det", tree) if "vmatrix" in opener else tree
