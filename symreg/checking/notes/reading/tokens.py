"""LaTeX as tokens that remember their line, with one spelling for each sign."""

from __future__ import annotations

import html
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from symreg.checking.notes.reading.notation import ARROW_UPDATE
from symreg.checking.notes.reading.syntax import Unread

MAX_REACH = 200  # tokens
_TOKEN = re.compile(r"\\[a-zA-Z]+|\\\\\*|\\.|\$\$|:=|==|#\d|.", re.DOTALL)
# Each command, and the other ways to write it.
_SPELLINGS = {
    "-": "− – —",
    "*": r"× · ⋅ ∗ ∙ • \ast \bullet \centerdot",
    "/": "÷",
    "'": r"’ ′ \prime",
    ".": "。",
    ",": "、",
    "|": r"\vert",
    "[": r"\lbrack",
    "]": r"\rbrack",
    "=": r"== ≡ ≜ \doteq \defeq \eqdef \eqqcolon",
    ":=": r"≔ \coloneq \Coloneqq \longleftarrow",
    "~": r"\space \nobreakspace \medspace \thickspace",
    "\\\\": r"\newline \cr \\*",
    r"\{": r"\lbrace",
    r"\}": r"\rbrace",
    r"\|": r"‖ ∥ \Vert \lVert \rVert \parallel",
    r"\approx": r"\thickapprox \cong \approxeq \fallingdotseq",
    r"\dots": r"… ⋯ \ldots \cdots \dotsb \dotsc \dotsm \hdots",
    r"\hat": r"\widehat",
    r"\implies": r"⇒ ⟹ ⇔ ⟺ → ⟶ \rArr \Rarr \rarr \lrArr \leadsto \rightsquigarrow \impliedby",
    r"\therefore": r"∴ ∵ \triangleright",
    r"\in": "∈",
    r"\mid": "∣",
    r"\nabla": r"∇ ▽ \bigtriangledown \triangledown",
    r"\odot": r"⊙ ∘ \circ \bigodot",
    r"\partial": "∂",
    r"\pm": "±",
    r"\prod": "∏",
    r"\quad": r"\land \hfill \eqno \&",
    r"\sim": r"∼ \thicksim \backsim",
    r"\sqrt": "√",
    r"\sum": "Σ ∑",
    r"\Sigma": r"\varSigma",
    r"\tilde": r"\widetilde",
    r"\top": r"⊤ \intercal",
    r"\vec": r"\overrightarrow \utilde",
}
_ALIASES = {other: usual for usual, others in _SPELLINGS.items() for other in others.split()}
_ALIASES["\\\n"] = "~"
# What takes several characters, as a pattern and its replacement.
_HABITS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"&(?:amp|lt|gt|nbsp|#x?\w+);": lambda found: html.unescape(found[0]).replace("\n", " "),
    r"\.(?: ?\.)+|\\cdot(?: *\\cdot\b){2,}": r"\\dots ",
    ARROW_UPDATE: r"\1 := ",
    r"(?<!sim)(?<!sim )~(?= *(?:\\mathcal *\{?N|N *\())": r"\\sim ",
    r"<=+>|=+>|-+>": r"\\implies ",
    ">=": r"\\ge ",
    "<=": r"\\le ",
    r": +=": ":=",
    r"=:|\\in(?=[ {]*(?:\\(?:underset\{[^{}]*\}|[a-z]+\*?)[ {]*)?\\?arg)": "=",
    r"\\mid *\\mid\b": r"\\|",
    r"\(\\#eq:[\w-]*\)|\{#eq[-:][\w-]*\}": "",  # an equation's label
    r"(?<=\d)(?:\\,|\{,\}|,\\!)(?=\d{3}(?!\d))": "",  # between thousands
    r"(?<=\d)\{,\}(?=\d)": ".",  # a decimal comma
    r"(?<![A-Za-z])([sS])\. ?([edED])\.": r"\1\2",
    r"\^\{ *(?:<|\\langle) *(\w) *(?:>|\\rangle) *\}": r"^{(\1)}",
    r"_\{ *1 *: *[nNmT] *\}": "",  # y_{1:n} is y
    r"\\vdots(?=\s+\w)": r"\\vdots \\\\",  # the end of its row was left out
    r"(?<=[a-zA-Z])\*(?= *[,)=])": "^*",  # w*, where no factor follows
    r"(\\sum|\\hat\{\\?\w+\})\*(?=\{|[ij]\b)": r"\1_",  # Markdown took the _ for emphasis
    r"(?<=, )(\\[lc]?dots) *(?=[a-zA-Z]_)": r"\1, ",  # x₁, … xₙ
    r"([_^])\{(\{[^{}]*\})\}": r"\1\2",
    r"\\vert *\\vert\b": r"\\|",
    r"_(?=(?:bar|hat)\b)(...)": r"_{\1}",
    r"\\Delta(?=_\{?\\?\w+\}? *[JL]\b)": r"\\nabla",
    r"\\left *<": r"\\langle ",
    r"\\right *>": r"\\rangle ",
    "ᵀ": "^T",
    "[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁽⁾ⁱ]+": r"^{\g<0>}",
    "[₀-₉ₐ-ₜᵢⱼ]+": r"_{\g<0>}",
    "ŷ|ȳ": lambda found: unicodedata.normalize("NFD", found[0]),
    "(.)[\u0304\u0305]": r"\\bar \1",
    "(.)\u0302": r"\\hat \1",
}


@dataclass(frozen=True)
class Token:
    text: str
    line: int
    spaced: bool = False  # white space stands before it
    bold: bool = False


class Stream(deque[Token]):
    """Tokens still to be read."""

    def peek(self, ahead: int = 0) -> str:
        return self[ahead].text if ahead < len(self) else ""

    def take(self, *texts: str) -> bool:
        """Pass over the next token if it is one of these."""
        return self.peek() in texts and bool(self.popleft())

    def until(self, closer: str, opener: str = "") -> list[Token]:
        """The tokens up to the matching closer, which is passed over."""
        found: list[Token] = []
        depth = 1
        while self:
            token = self.popleft()
            depth += (token.text == opener) - (token.text == closer)
            if not depth:
                return found
            found.append(token)
        raise Unread(f"a {closer} is missing.")

    def argument(self) -> list[Token]:
        """A group in braces, or one token."""
        if not self:
            raise Unread("it ends too soon.")
        return self.until("}", "{") if self.take("{") else [self.popleft()]

    def optional(self) -> list[Token] | None:
        return self.until("]", "[") if self.take("[") else None

    def reach(self, closer: str, opener: str) -> list[Token]:
        """The same as `until`, but nothing is passed over, and with no closer there is nothing."""
        depth = 1
        for k, token in enumerate(islice(self, MAX_REACH)):
            depth += (token.text == opener) - (token.text == closer)
            if not depth:
                return list(islice(self, k))
        return []

    def ahead(self, count: int) -> str:
        return "".join(map(self.peek, range(count)))

    def push(self, tokens: list[Token]) -> None:
        self.extendleft(reversed(tokens))


def spelt(tokens: Iterable[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).strip()


def braced(tokens: Iterable[Token]) -> list[Token]:
    return [Token("{", 0), *tokens, Token("}", 0)]


def tokenise(text: str, line: int = 1) -> Iterator[Token]:
    for pattern, usual in _HABITS.items():
        text = re.sub(pattern, usual, text, flags=re.MULTILINE)
    spaced = False
    for piece in _TOKEN.findall(unicodedata.normalize("NFKC", text)):
        if not piece.isspace():
            yield Token(_ALIASES.get(piece, piece), line, spaced)
        spaced = piece.isspace()
        line += "\n" in piece
