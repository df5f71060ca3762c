"""Steps as plain text: the model grammar, with derivatives written dL/dm."""

import re
from collections.abc import Collection

from symreg.checking.notes.reading.pages import Page
from symreg.checking.notes.reading.syntax import Applied, Chain, Side, Unread, grouped
from symreg.checking.notes.reading.tokens import tokenise
from symreg.core import tree as t
from symreg.core.errors import ModelError
from symreg.core.function_table import FUNCTION_NAMES
from symreg.core.grammar import Bare, parse_expression
from symreg.core.lexicon import NAME
from symreg.core.limits import MAX_LENGTH

_SIGNS = {"==": "=", ":=": "←", "<-": "←", "<=": "≤", ">=": "≥", "!=": "≠", "~=": "≈"}
_SIGN = re.compile(rf"({'|'.join(_SIGNS)}|[=<>≤≥≠≈←])")
_WORDS = "so|thus|hence|therefore|then|and|where|with|let|set|define"
_BREAK = re.compile(rf"<=>|==?>|->|[⇒⟹⇔∴→;]|(?:^|\s)(?i:{_WORDS}),?\s|,(?=[^(),]*[=←])")
_LABEL = re.compile(r"^\s*(\(\d+\)|\d+[.)])\s+(?=[^-+*/^\s])|\s{2,}[(\[](\d+|[a-z ]{6,})[)\]]\s*$")
_ORDER = r"(?:\^?2|\*\*2|²)"
_VARIABLE = rf"(?:{NAME}|`[^`]+`)"
_DERIVATIVE = re.compile(
    rf"(?<![\w`])[d∂](?P<second>{_ORDER})? ?(?P<body>{_VARIABLE})? ?/ ?"
    rf"(?(second)(?:(?P<open>\()?[d∂](?P<a>{_VARIABLE}?)(?:{_ORDER}|[ *]?[d∂](?P<b>{_VARIABLE}))"
    rf"(?(open)\)))|[d∂] ?(?P<wrt>{_VARIABLE}))"
)
_ARGUMENTS = re.compile(rf"(?<![\w`])({NAME})\(((?:\s*{NAME}\s*[,;])+\s*{NAME}\s*)\)")
_PRIMED = re.compile(rf"(?<![\w`])({NAME}'+)\(({NAME})\)")
_TYPESET = re.compile(r"\\|[Σ∑∏|∇ᵢ]|[_^]\{")


def read_lines(text: str, words: Collection[str]) -> list[Chain]:
    """Every chain of a file with a formula on each line. `words` are the model's names."""
    page = Page(words)
    for number, line in _logical_lines(text):
        if _TYPESET.search(line):
            try:
                typeset = re.sub(r"(?<![\\\w])sum_", "Σ_", line.replace("**", "^"))
                page.formula(tokenise(typeset, number), inline=False)
            except Unread as trouble:
                page.add([Side(number, "", trouble)], inline=False)
            continue
        for statement in filter(str.strip, _BREAK.split(line)):
            first, *rest = _SIGN.split(statement)
            parts = [("", first), *zip(rest[::2], rest[1::2], strict=True)]
            sides = [
                Side(number, _SIGNS.get(sign, sign), _read(part, words))
                for sign, part in parts
                if sign or part.strip()
            ]
            if not rest and isinstance(sides[0].tree, Unread):
                sides = [Side(number, "", Unread("it is no formula. Start a comment with #."))]
            page.add(sides, inline=False)
    return page.chains


def plain_derivatives(text: str, typeset: Collection[int]) -> str:
    """A page with all blanked but its plain derivatives, and the equations right below them."""
    found = [""]
    for number, line in enumerate(text.split("\n"), 1):
        spans = (span.strip(" \t>") for span in line[:MAX_LENGTH].split("`"))
        plain = [span for span in spans if "=" in span and not re.search(r"[$\\]", span)]
        follows = found[-1] and number not in typeset
        kept = [span for span in plain if follows or _DERIVATIVE.match(span)]
        found.append("; ".join(kept) if "`" in line or number not in typeset else "")
    return "\n".join(found[1:])


def _logical_lines(text: str) -> list[tuple[int, str]]:
    """Without comments, headings and labels, and with each broken formula put together again."""
    found: list[tuple[int, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        line = re.sub(
            r"(#|//|%|✓|```|^\s*Step \d+[:.][\w ,']*$).*", "", line[: MAX_LENGTH + 1]
        ).strip()
        line = re.sub(r"^(\w+) *([-+])=(.*)", r"\1 = \1 \2 (\3)", line)
        line = re.sub(r"^[^\W\d][\w ,'-]*:(?!=)", "", _LABEL.sub("", line)).rstrip(".,").strip()
        line = "" if re.fullmatch("[-=]{3,}", line) else line  # a rule across the page
        before = found[-1][1] if found else ""
        broken = before.endswith(tuple("+-*")) or re.match(r"\+|[-*][^=]*$", line)
        if before and broken and len(before) < MAX_LENGTH and not line.startswith("="):
            found[-1] = (found[-1][0], f"{before} {line}")
        elif line:
            found.append((number, line))
    return found


def _read(text: str, words: Collection[str]) -> t.Node | Unread:
    try:
        return parse_plain(text.strip(), words)
    except ModelError as error:
        return Unread(re.sub(r'^cannot read .*" at position \d+: ', "", str(error)))


def parse_plain(text: str, words: Collection[str], what: str = "formula") -> t.Node:
    """One expression. Whatever the model grammar lacks goes through it as a quoted name."""
    held: dict[t.Node, t.Node] = {}

    def hold(tree: t.Node) -> str:
        held[t.Name(f"#{len(held)}")] = tree
        return f"`#{len(held) - 1}`"

    def derivative(found: re.Match[str]) -> str:
        if found[0].split("/")[0].strip() in words and found["body"]:
            return found[0]  # dose/days
        listed = [found["wrt"]] if found["wrt"] else [found["a"], found["b"] or found["a"]]
        wrt = tuple(Bare(name.strip("`")) for name in listed)
        if found["body"]:
            return hold(t.Partial(Bare(found["body"].strip("`")), wrt))
        return hold(t.Partial(t.Dots(), wrt)) + "*"

    def applied(found: re.Match[str]) -> str:
        args = tuple(Bare(arg.strip()) for arg in re.split("[,;]", found[2]))
        return found[0] if found[1] in FUNCTION_NAMES else hold(Applied(Bare(found[1]), args))

    text = _PRIMED.sub(lambda found: hold(Applied(Bare(found[1]), (Bare(found[2]),))), text)
    text = re.sub(r"\b(sum|mean)_[ij]\b", r"\1", re.sub(r"(?<=\w)(\[i\]|\^\(i\))", "_i", text))
    text = re.sub(r"(?<![\w`])([d∂])(\w+)\([\w ,]*\)(?=/[d∂])", r"\1\2", text)  # dL(m, b)/dm
    text = _ARGUMENTS.sub(applied, _DERIVATIVE.sub(derivative, _as_operators(text)))
    text = re.sub(r"(`#\d+`\*)\s*\*", r"\1", _narrowed(text))
    calls = set(re.findall(rf"(?<![^\W\d])({NAME})\(", text)) - {
        *FUNCTION_NAMES,
        "sum",
        "mean",
        "pi",
    }

    def restored(tree: t.Node) -> t.Node:
        tree = t.map_children(held.get(tree, tree), restored)
        match tree:
            case t.Call(function, args) if function in calls:
                return Applied(Bare(function), args)
            case t.Add((t.Num(0), only)):
                return grouped(only)
            case t.Mul(factors):
                return _applied_operators(list(factors))
        return tree

    return restored(parse_expression(text, what, calls))


def _closing(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for at in range(start, len(text)):
        depth += (text[at] in "([") - (text[at] in ")]")
        if not depth:
            return at + 1
    return len(text)


def _as_operators(text: str) -> str:
    """Write d(u)/dm as (0 + d/dm (u)). The grammar keeps only the brackets around a sum."""
    for found in reversed(list(re.finditer(r"(?<![\w`])[d∂](?=[(\[])", text))):
        end = _closing(text, found.end())
        if below := re.compile(rf" ?/ ?[d∂]{_VARIABLE}").match(text, end):
            operator = f"(0 + d{below[0]} {text[found.end() : end]})"
            text = text[: found.start()] + operator + text[below.end() :]
    return text


def _narrowed(text: str) -> str:
    """In d/dm (u)*v the derivative takes only the bracket: mark where its reach ends."""
    for found in reversed(list(re.finditer(r"`#\d+`\*\s*(?=[(\[])", text))):
        end = _closing(text, found.end())
        if re.search(r"[^\W\dnN]", text[found.end() : end]) and re.match(r" *\*[^*]", text[end:]):
            text = f"{text[: found.start()]}(0 + {text[found.start() : end]}){text[end:]}"
    return text


def _applied_operators(factors: list[t.Node]) -> t.Node:
    """Give each d/dm the factors that follow it."""
    for k in reversed(range(len(factors) - 1)):
        match factors[k]:
            case t.Partial(t.Dots(), wrt):
                factors[k:] = [t.Partial(t.mul(*factors[k + 1 :]), wrt)]
    return t.Mul(tuple(factors)) if len(factors) > 1 else factors[0]
