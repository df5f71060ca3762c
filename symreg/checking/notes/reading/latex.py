"""One expression of LaTeX, as people write it in lecture notes, to a tree."""

import re
from dataclasses import replace
from fractions import Fraction

from symreg.checking.notes.reading.arrays import cases, comparison, matrix, unit
from symreg.checking.notes.reading.decoration import PIECEWISE, ROW, TRANSPOSED
from symreg.checking.notes.reading.fractions import (
    derivative,
    fraction,
    read_order,
    slashed_derivative,
)
from symreg.checking.notes.reading.notation import (
    BRACKETS,
    PARTIAL,
    SIGNS,
    TIMES,
    TRANSPOSE,
)
from symreg.checking.notes.reading.sums import ranged
from symreg.checking.notes.reading.syntax import (
    ARGMAX,
    ARGMIN,
    DOT,
    PRIME,
    Applied,
    Evaluated,
    Guessed,
    Subscripted,
    Unread,
    grouped,
)
from symreg.checking.notes.reading.tokens import Stream, Token
from symreg.checking.notes.reading.words import named, scripts, subscript, word
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.limits import MAX_DEPTH, MAX_DIGITS

_BARS = {"|": "|", r"\lvert": r"\rvert", r"\|": r"\|"}
_ENDS = {"", "+", "-", ",", ";", "&", ROW, *SIGNS, *BRACKETS.values()}
_ENDS |= {r"\rvert", r"\over", r"\choose", r"\mid", r"\pm"}
_DOTS = {r"\dots": "across", r"\vdots": "down", r"\ddots": "diagonal"}
MAX_POSTFIXES = 3


def parse_latex(tokens: list[Token]) -> t.Node:
    """A leading min is read as "minimise", and so means nothing."""
    parser, operator = Parser(tokens, 0), ""
    while word := re.match(r"[\\`]?(?:arg)?(?:min|max|arg)`?", parser.ahead(7)):
        rest = Parser(list(parser)[len(word[0]) if word[0][0] not in "\\`" else 1 :], 0)
        is_word = word[0] == parser.peek() or (word[0].isalpha() and _stands_apart(word[0], rest))
        if not is_word or (not operator and "arg" not in word[0] and _has_two_arguments(rest)):
            break
        parser, operator = rest, operator + word[0].strip("\\`")
        if parser.take("_"):
            parser.argument()
    return t.Call(operator, (parser.whole(),)) if operator in (ARGMIN, ARGMAX) else parser.whole()


def _stands_apart(word: str, rest: Stream) -> bool:
    return bool(rest) and ("arg" in word or rest[0].spaced or not rest.peek().isalpha())


def _has_two_arguments(rest: "Parser") -> bool:
    """As the function max(0, z) has."""
    inner = Parser(list(rest)[1:], 0)
    return rest.peek() in BRACKETS and inner.outside_brackets(",") is not None


def _parted(term: t.Node) -> tuple[t.Node, ...]:
    """Dots at one end of a term are a term of their own, whose plus sign was left out."""
    match term:
        case t.Mul((t.Dots() as dots, *rest)):
            return dots, t.mul(*rest)
        case t.Mul((*rest, t.Dots() as dots)):
            return t.mul(*rest), dots
    return (term,)


class Parser(Stream):
    def __init__(self, tokens: list[Token], depth: int) -> None:
        super().__init__(tokens)
        self.depth = depth
        self.bar = ""  # what closes the absolute value that is open

    def inner(self, tokens: list[Token]) -> "Parser":
        return Parser(tokens, self.depth + 1)

    def whole(self) -> t.Node:
        if (bar := self.outside_brackets(r"\over", r"\choose")) is not None:
            tokens = list(self)
            top, bottom = tokens[:bar], tokens[bar + 1 :]
            self.clear()
            is_fraction = tokens[bar].text == r"\over"
            return fraction(self, top, bottom) if is_fraction else self.binomial(top, bottom)
        tree = self.sum()
        if self.take(r"\pm"):
            tree = t.Relation(tree, self.sum(), "±")
        if self:
            raise self.unexpected()
        return tree

    def outside_brackets(self, *texts: str) -> int | None:
        """The place of the first of these tokens that no bracket holds."""
        depth = 0
        for k, token in enumerate(self):
            depth += (token.text in BRACKETS) - (token.text in BRACKETS.values())
            if token.text in texts and not depth:
                return k
        return None

    def relation(self) -> t.Node:
        left = self.sum()
        if self.peek() not in SIGNS:
            return left
        sign = SIGNS[self.popleft().text]
        return t.Relation(left, self.relation(), sign)  # type: ignore[arg-type]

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
        terms = [part for term in terms for part in _parted(term)] if terms[1:] else terms
        return t.Add(tuple(terms)) if len(terms) > 1 else terms[0]

    def negative(self) -> bool:
        flips = False
        while self.peek() in ("+", "-"):
            flips ^= self.popleft().text == "-"
        return flips

    def ended(self) -> bool:
        closes = self.peek() == self.bar or self.peek().startswith(r"\end{")
        return closes or self.peek() in _ENDS or self.peek() + self.peek(1) == "|_"

    def term(self, until_derivative: bool = False) -> t.Node:
        depth, negative, factors = self.depth, self.negative(), [self.power()]
        while not self.ended() and not (until_derivative and self.at_derivative()):
            if self.take("/", r"\div"):
                self.depth += 1
                factors = [t.Mul(tuple(factors)) / self.divisor()]
            elif self.peek() in (r"\odot", r"\oslash"):
                self.depth += 1
                function = "hadamard" if self.popleft().text == r"\odot" else "quotient"
                factors = [t.call(function, t.Mul(tuple(factors)), self.power())]
            elif self.peek() in TIMES and not re.match(r"\.\d", self.peek() + self.peek(1)):
                factors += [DOT] * (self.popleft().text != r"\times")
                if self.negative():
                    factors.append(t.Neg(self.power()))
                elif until_derivative and self.at_derivative():
                    factors = factors[:-1] if factors[-1] == DOT else factors
                else:
                    factors.append(self.power())
            else:
                factors.append(self.power())
        self.depth = depth
        product = t.Mul(tuple(factors)) if len(factors) > 1 else factors[0]
        if self.peek() in ("|", r"\rvert") and self.peek(1) == "_" and not self.bar:
            self.popleft(), self.popleft()
            product = Evaluated(product, self.inner(self.argument()).listed()[0])
        return t.Neg(product) if negative else product

    def at_derivative(self) -> bool:
        return PARTIAL in (self.peek(), self.peek(2))

    def divisor(self) -> t.Node:
        """What follows a slash. Notes write 1/2n for 1/(2n)."""
        negative, tree = self.negative(), self.power()
        if isinstance(tree, t.Num) and self.peek().isalpha() and not self[0].spaced:
            tree = grouped(tree * scripts(self, word(self, self.popleft())))
        return t.Neg(tree) if negative else tree

    def power(self) -> t.Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unread(f"it is nested more than {MAX_DEPTH} deep.")
        tree = self.atom()
        for _ in range(MAX_POSTFIXES):
            if self.take("!"):
                tree = t.call("factorial", tree)
            elif self.take("'"):
                tree = t.Call(PRIME, (tree,))
            elif self.take("_"):
                tree = Subscripted(tree, subscript(self.argument()))
            elif not self.take("^"):
                break
            elif mark := self.at_script(TRANSPOSE):
                tree = t.Call(PRIME if mark == "'" else "transpose", (tree,))
            elif self.at_script(r"\+|\\dagger"):
                tree = Applied(t.Name("pinv"), (tree,))
            elif self.at_script(rf"-(?:{TRANSPOSE})"):
                tree = t.call("transpose", tree ** -t.node(1))
            elif self.at_script(r"\(i\)"):
                tree = Subscripted(tree, "i")
            elif self.peek(1) == r"\odot" and self.peek() == "{":
                tree = t.call("power", tree, self.inner(self.argument()[1:]).whole())
            elif self.take("-"):
                tree = tree ** -self.group()
            else:
                tree = tree ** self.group()
        self.depth -= 1
        return tree

    def at_script(self, pattern: str) -> str:
        """Pass over the next argument if it is spelt like this, and return its spelling."""
        ahead = self.ahead(12)
        found = re.match(rf"\{{+({pattern})\}}+|({pattern})", ahead)
        if not found or (found[2] and found[2] != self.peek()):
            return ""
        self.argument()
        return found[1] or found[2]

    def atom(self) -> t.Node:
        text = self.peek()
        if text == "`step`" or (text == "1" and (self[0].bold or self.peek(1) == "_")):
            return unit(self)
        if text in _DOTS:
            return t.Dots(_DOTS[self.popleft().text])  # type: ignore[arg-type]
        if self.ahead(2) == "0_":  # with its size
            self.popleft(), self.popleft(), self.argument()
            return t.node(0)
        if re.match(r"\.?[0-9]", text + self.peek(1)):
            return self.number()
        if text == PARTIAL or re.match(r"d[^\W\d]\w*/d", self.ahead(9)):
            return slashed_derivative(self)
        if text in BRACKETS:
            args, given = self.bracket()
            if given and text == r"\{":  # {x_i | i = 1, …, n}
                return t.Call("family", args[:1])
            if isinstance(test := args[0], t.Relation) and not args[1:] and text != "{":
                return Guessed(comparison(test), "condition")
            if re.match(r"_\{[a-z](=|\\in)", self.ahead(4)) and text != "{":  # {x_i}_{i=1}^n
                while self.take("_", "^"):
                    self.argument()
                return t.Call("family", (t.Call("tuple", args) if args[1:] else args[0],))
            if text == "{" and self.peek() in ("_", "^") and isinstance(args[0], t.Name):
                return scripts(self, args[0])
            if text == r"\langle" and len(args) == 1:
                return Applied(t.Name("mean"), args)
            if text == r"\langle" and len(args) == 2:
                return grouped(t.call("transpose", args[0]) * grouped(args[1]))
            if args[1:] and {*args} == {t.node(0)}:
                return t.node(0)
            return grouped(args[0]) if len(args) == 1 else t.Call("tuple", args)
        if self.ended() and text not in _BARS:
            raise self.unexpected()
        token = self.popleft()
        if text == TRANSPOSED:
            return t.call("transpose", grouped(self.power()))
        if text in _BARS:
            return self.between_bars(text)
        if text in (r"\binom", r"\dbinom"):
            return self.binomial(self.argument(), self.argument())
        if text in (r"\frac", r"\dfrac", r"\tfrac", r"\cfrac", r"\nicefrac"):
            return fraction(self, self.argument(), self.argument())
        if text in (r"\pdv", r"\dv"):
            top = self.group()
            return derivative(self, *((top, self.group()) if self.peek() == "{" else (None, top)))
        if text == r"\sqrt":
            root = self.optional()
            body = self.power() if self.peek() == "(" else self.group()
            return grouped(body ** (1 / self.inner(root).whole())) if root else t.call("sqrt", body)
        if text == r"\Sigma" and (token.bold or self.has_no_summand()):
            return named(self, token)
        if text in (r"\sum", r"\prod", r"\Sigma") or (text, self.peek(2)) == (r"\Pi", "i"):
            return ranged(self, text in (r"\prod", r"\Pi"))
        if text == r"\nabla":
            order, wrt = read_order(self), self.group() if self.take("_") else t.Name("∇")
            by = [wrt] * max(order, read_order(self))
            return derivative(self, None, *by)
        if text == PIECEWISE:
            return cases(self, self.until(text.replace("begin", "end")))
        if text.startswith(r"\begin{"):
            return matrix(self, text)
        if text in (r"\pi", "π") and self.peek() not in ("_", "(") and not token.bold:
            return t.PI
        return named(self, token)

    def has_no_summand(self) -> bool:
        rest = self.inner(list(self))
        if rest.take("_"):
            rest.argument()
        is_matrix = re.match(
            r"\^\{?([-+T]|2(?!\}?_)|\\top|\\dagger)|[A-Z](\^\{?(T|\\top)|')", self.ahead(5)
        )
        return self.ended() or not rest or bool(is_matrix)

    def between_bars(self, bar: str) -> t.Node:
        """|u|, or a norm, which may be written with doubled bars."""
        doubled = bar == "|" and not self[0].spaced and self.take("|") if self else False
        outer, self.bar = self.bar, _BARS[bar]
        tree = self.sum()
        if not all(self.take(self.bar) for _ in range(1 + doubled)):
            raise self.unexpected()
        self.bar = outer
        if bar != r"\|" and not doubled:
            return t.call("abs", tree)
        exponent = self.group() if self.take("^") else None
        kind = subscript(self.argument()) if self.take("_") else "2"
        if kind not in ("1", "2", "F"):
            raise Unread("only the norms 1, 2 and F are understood.")
        norm = t.call("norm1" if kind == "1" else "norm", tree)
        return grouped(norm**exponent) if exponent else norm

    def binomial(self, top: list[Token], bottom: list[Token]) -> t.Node:
        return Applied(t.Name("choose"), (self.inner(top).whole(), self.inner(bottom).whole()))

    def number(self) -> t.Node:
        digits = self.popleft().text
        while re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", digits + (self.peek() or "?")):
            if self[0].spaced or len(digits) > MAX_DIGITS:
                raise Unread("two numbers stand side by side, or one is too long.")
            digits += self.popleft().text
        if self.take(r"\%"):
            return t.Num(Fraction(digits) / 100)
        return t.Num(Fraction(digits))

    def bracket(self) -> tuple[tuple[t.Node, ...], int]:
        opener = self.popleft().text
        return self.inner(self.until(BRACKETS[opener], opener)).listed()

    def listed(self) -> tuple[tuple[t.Node, ...], int]:
        """Arguments, and how many of them follow a bar or a semicolon."""
        if self.outside_brackets(r"\over", r"\choose") is not None:
            return (self.whole(),), 0
        bar = self.outside_brackets("|")
        if bar and sum(token.text == "|" for token in self) % 2:
            self[bar] = replace(self[bar], text=r"\mid")
        args, given = [self.relation()], 0
        while self.peek() in (",", ";", r"\mid"):
            given += self.popleft().text != "," or given > 0
            args.append(self.relation())
        if self:
            raise self.unexpected()
        return tuple(args), given
