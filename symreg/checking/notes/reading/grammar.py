"""The grammar of plain-text notes: the model grammar, extended with derivatives, Σ and indices.

Whatever the model grammar reads is read here too, by the same rules and the same methods.
"""

import re
from collections.abc import Collection
from typing import NoReturn

from lark import Token, Tree

from symreg.checking.notes.reading.syntax import Applied, Ranged, Unread, grouped
from symreg.core import tree as t
from symreg.core.function_table import SPELLINGS
from symreg.core.grammar import GRAMMAR, Bare, Reader
from symreg.core.lexicon import LETTER, NAME, SUPERSCRIPTS, fold
from symreg.core.parsers import parser_of

_LETTER = rf"[^\W\d_{SUPERSCRIPTS}₀-₉]"
_STEM = rf"{_LETTER}(?:{_LETTER}|[0-9_]|\.(?={_LETTER})){{0,80}}?"  # bounded, to lex in linear time
_ACCENTED = rf"(?:[ŷȳ]|{_LETTER}[\u0302\u0304\u0305])"  # a letter under a hat or a bar
_SUBSCRIPT = "[₀-₉ᵢⱼₖₓ][₀-₉ₐ-ₜᵢ-ᵥⱼ]*"
_ROW_INDEX = r"\[i\]|\^\(i\)|\^i\b|⁽ⁱ⁾|ⁱ"
_SCRIPT = rf"(?:{_SUBSCRIPT}|{_ROW_INDEX}|_[ijk](?:\b|(?={_LETTER}_[ijk])))"
_ACCENTED_NAME = rf"{_ACCENTED}(?:{_SCRIPT}|_[^\W{SUPERSCRIPTS}]+|\d+|i\b)?"
# A script or an accent ends a name, so that xᵢyᵢ² and nx̄ȳ are products.
_SCRIPTED = (
    rf"(?:{_ACCENTED_NAME}|{_LETTER}(?={_ACCENTED})|{_STEM}(?:{_ACCENTED_NAME}|{_SCRIPT}|'))"
    rf"(?:{_ROW_INDEX})?'*"
)
_VARIABLE = rf"(?:{_SCRIPTED}|{NAME}|`[^`]+`)"
_TWICE = r"(?:\^?2|\*\*2|²)"
_OVER = r" ?\/ ?"
_D = r"[d∂](?=[^\/]{0,200}\/)"  # with a slash in reach, which bounds the search as well
_FIRST = rf"{_D} ?{_VARIABLE}?(?=(?:\([^()]*\))?{_OVER}[d∂] ?{_VARIABLE})"
_SECOND = rf"{_D}{_TWICE} ?{_VARIABLE}?(?={_OVER}\(?[d∂])"
DERIVATIVE = re.compile(f"{_SECOND}|{_FIRST}")  # the dL of dL/dm, or the d2L of d2L/dm2

# An operator takes the rest of its term, since the parser prefers to shift.
_EXTENSION = rf"""
%extend product: product operation -> before_operation
%extend signed: operation
?operation: SERIES product -> series | operator "*"? product -> differentiated
operator: FIRST_OPERATOR BY | SECOND_OPERATOR _by_two

%extend atom: SCRIPTED -> scripted
    | HEAD "(" _arguments ")" -> applied
    | REDUCER "(" test ")" -> reduced | REDUCER "[" test "]" -> reduced
    | FIRST BY -> derivative | SECOND _by_two -> derivative
    | FIRST "(" _arguments ")" BY -> derivative_of_call
    | D ("(" test ")" | "[" test "]") BY? -> derivative_of_bracket
_arguments: test (("," | ";") test)*
_by_two: "/" (_two | "(" _two ")")
_two: SQUARED | DIFFERENTIAL "*"? LAST

REDUCER.7: /sum_[ij](?=[(\[])|mean_[ij]\b/
SERIES.6: /[∑∏](?:_[a-z]|[ᵢⱼₖ])?|sum_[ij]\b/
SECOND.5: /{_SECOND}/
FIRST.4: /(?!.[(\[]){_FIRST}/
D.4: /[d∂](?=[(\[](?!i\]))/
SCRIPTED.3: /{_SCRIPTED}/
BY.3: /\/ ?[d∂] ?{_VARIABLE}/
SQUARED.2: /(?!\w*\dd)[d∂]{_VARIABLE}{_TWICE}(?!\w|[ *]?[d∂])/
DIFFERENTIAL: /[d∂]{_VARIABLE}(?=[ *]?[d∂]{_VARIABLE})/
LAST: /[d∂]{_VARIABLE}/
%declare HEAD FIRST_OPERATOR SECOND_OPERATOR
"""
_MARK = re.compile(rf"^/? ?[d∂]{_TWICE}? ?")


def parse_plain(text: str, words: Collection[str], what: str) -> t.Node:
    """One expression. `words` are the model's names, and errors call the text `what`."""
    return NotesReader(text, words, what).expression()


def parse_side(text: str, words: Collection[str]) -> t.Node:
    """The same for one side of a line, whose errors need not quote it."""
    return _SideReader(text, words, "formula").expression()


class NotesReader(Reader):
    def __init__(self, text: str, words: Collection[str], what: str) -> None:
        self.words = words
        super().__init__(text, what, ("sum", "mean"))

    def expression(self) -> t.Node:
        return self.side(self.parsed)

    def parse(self, text: str) -> Tree:
        if not any("Σ" in word for word in self.words):
            text = text.replace("Σ", "∑")  # the letter would join the names beside it
        parser = parser_of(GRAMMAR + _EXTENSION, "notes", "sum").parse_interactive(text)
        for token in parser.iter_parse():
            token.type = self.kind(token, text.startswith("(", token.end_pos))
        return parser.resume_parse()

    def kind(self, token: Token, before_bracket: bool) -> str:
        """A token's terminal, where that depends on the model's names or on the functions."""
        kind = token.type
        if kind in ("FIRST", "SECOND"):
            if not _MARK.sub("", token):
                return f"{kind}_OPERATOR"
            if token in self.words:
                kind = "NAME"  # dose/days
        if kind in ("NAME", "SCRIPTED") and before_bracket:
            return "NAME" if self.is_function(token) or token == "pi" else "HEAD"
        return kind

    def is_function(self, word: object) -> bool:
        """Whether gamma(u) is a function or a product is settled when names get their meaning."""
        return super().is_function(word) and not LETTER.fullmatch(str(word))

    def read_scripted(self, token: Token) -> t.Node:
        base, _, exponent = token.partition("^")
        if exponent == "i" and "i" in self.words:
            return _name(base) ** Bare("i")
        return _name(token)

    def read_applied(self, head: Token, *args: Tree) -> t.Node:
        return Applied(_name(head), tuple(map(self.read, args)))

    def read_bracket(self, first: Tree, *rest: Tree) -> t.Node:
        """The bracket of a/(b(c)) keeps the second factor under the slash."""
        inner = super().read_bracket(first, *rest)
        return grouped(inner) if isinstance(inner, Applied) else inner

    def read_reduced(self, word: Token, body: Tree) -> t.Node:
        return self.read_call(word.update(value=word.partition("_")[0]), body)

    def read_series(self, sign: Token, body: Tree) -> t.Node:
        index = fold(sign).removeprefix("sum").lstrip("∑∏_")
        return Ranged(self.read(body), index, product=sign.startswith("∏"))

    def read_before_operation(self, left: Tree, operation: Tree) -> t.Node:
        """The 2/n of 2/n Σ x is a factor, as if a * followed it."""
        factors = left.children if left.data == "product" else [left]
        return self.read(Tree("product", [*factors, Token("TIMES", "*"), operation]))

    def read_derivative(self, top: Token, *below: Token) -> t.Node:
        return t.Partial(_name(_MARK.sub("", top)), _variables(*below))

    def read_derivative_of_call(self, top: Token, *rest: Tree | Token) -> t.Node:
        """In dL(m, b)/dm the bracket only shows what L depends on."""
        word, args = top.update(value=_MARK.sub("", top)), [a for a in rest if isinstance(a, Tree)]
        if self.is_function(word):
            body = self.read_call(word, *args)
        elif word not in SPELLINGS and all(arg.data == "name" for arg in args):
            body = _name(word)
        else:
            body = self.read_applied(word, *args)
        return t.Partial(body, _variables(str(rest[-1])))

    def read_derivative_of_bracket(self, d: Token, body: Tree, by: Token | None = None) -> t.Node:
        if by is None:
            return self.read_applied(d, body)  # a parameter d, times the bracket
        return t.Partial(self.read(body), _variables(by))

    def read_differentiated(self, operator: Tree, operand: Tree) -> t.Node:
        """d/dm takes its term up to the next derivative, but in d/dm (u)*v only the bracket."""
        first, *rest = operand.children if operand.data == "product" else [operand]
        if rest and first.data == "bracket" and _has_more_than_counts(first):
            narrowed = Tree("differentiated", [operator, first])
            return self.read(Tree("product", [narrowed, *rest]))
        factors = t.factors_of(self.read(operand))
        later = (k for k, factor in enumerate(factors) if k and isinstance(factor, t.Partial))
        end = next(later, len(factors))
        derivative = t.Partial(t.mul(*factors[:end]), _variables(*map(str, operator.children[1:])))
        return t.mul(derivative, *factors[end:])


class _SideReader(NotesReader):
    def refuse(self, at: int, why: str) -> NoReturn:
        raise Unread(why) from None


def _name(text: str) -> Bare:
    """With every kind of subscript written after an underscore: xᵢ, x[i] and x^(i) are x_i."""
    text = re.sub(_SUBSCRIPT, lambda found: "_" + fold(found[0]), text.strip("`"))
    return Bare(re.sub(_ROW_INDEX, "_i", text))


def _variables(*differentials: str) -> tuple[t.Name, ...]:
    """The names below a derivative's slash: those of /dm, of dm and db, or of dm2."""
    names = [text.lstrip("/ ")[1:].strip() for text in differentials]
    if len(names) == 1 and not differentials[0].startswith("/"):
        names = [re.sub(f"{_TWICE}$", "", names[0])] * 2
    return tuple(map(_name, names))


def _has_more_than_counts(bracket: Tree) -> bool:
    """Whether a bracket is more than a constant factor such as (1/n)."""
    tokens = bracket.scan_values(lambda token: any(map(str.isalpha, str(token))))
    return any(token not in ("n", "N") for token in tokens)
