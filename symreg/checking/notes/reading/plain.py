"""Notes in plain text, split into lines, statements and the sides of each chain.

Each side is parsed alone, so that one which cannot be read leaves the others to be checked.
"""

import re
from collections.abc import Collection, Iterator

from symreg.checking.notes.reading.grammar import DERIVATIVE, parse_side
from symreg.checking.notes.reading.macros import expanded
from symreg.checking.notes.reading.notation import ARROW_UPDATE
from symreg.checking.notes.reading.pages import MAX_PROSE, ChainCollector
from symreg.checking.notes.reading.syntax import Chain, Side, Unread, grouped
from symreg.checking.notes.reading.tokens import tokenise
from symreg.core import tree as t
from symreg.core.errors import ModelError, OptionError
from symreg.core.limits import MAX_LENGTH

_SIGNS = {"==": "=", ":=": "←", "<-": "←", "<=": "≤", ">=": "≥", "!=": "≠", "~=": "≈"}
_CONNECTIVES = "so|thus|hence|therefore|then|and|where|with|let|set|define|assume|suppose|if"
_PUNCTUATION = re.compile(
    rf"""(?P<separator> <=> | ==?> | -> | [⇒⟹⇔∴→;] | ,(?=[^(),]*[=←])
                      | (?<!\S)(?i:{_CONNECTIVES}),?\s )
       | (?P<sign> {"|".join(_SIGNS)} | [=<>≤≥≠≈←∝] | (?<=[\w\s])[-+]= )
       | (?P<opener> [(\[{{] ) | (?P<closer> [)\]}}] )""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"(#|//|%|✓|```|^\s*Step \d+[:.][\w ,']*$).*")
_NUMBER = re.compile(r"^\s*(\(\d+\)|\d+[.)])\s+(?=[^-+*/^\s])|\s{2,}[(\[](\d+|[a-z ]{6,})[)\]]\s*$")
_CAPTION = re.compile(r"^(?:[^\w\s(\[|\\=-] )?[^\W\d](?:[\w ,'-]|\([^=()]*\))*:(?!=)")
_REMARK = re.compile(r"(?<=[\w)]) +\((?:[^\W\d]{3,} [^\W\d]{2,}|since |by |as )[^=]*(?:=[^=]*)?\)$")
_TYPED_HAT = re.compile(r"y\^(?= *(?:[)=*/,+^]|$)| +[-(])")
_RULE = re.compile("[-=_~─━═]{3,}")
_PROGRAM = re.compile(r"(?ms)^[ \t]*``` *(?!te?xt|math|plain)[{\w].*?^[ \t]*```")
_NO_FORMULA = re.compile(
    r"[^\W\d]{2,} [^\W\d]{2,}|\w\.[^\W\dT]|[\"'\[]"
)  # words, or a call in code
_LATEX = re.compile(r"\\|[_^]\{")
_SYMBOLS = re.compile(r"[Σ∑∏|∇ᵢᵀ@~'!±‖…]|\.T\b|\^T|\w\[|\.\.\.|/ ?\d+[a-zA-Z]\b")


def read_lines(text: str, words: Collection[str], is_typeset: bool = False) -> list[Chain]:
    """Every chain of a file with a formula on each line. `words` are the model's names."""
    collector = ChainCollector(words)
    lines, read = text.split("\n"), 0
    for number, line in _logical_lines(text):
        collector.prose, read = " ".join(map(_words, lines[read:number]))[-MAX_PROSE:], number
        statements = [_sides(parts, number, words) for parts in _statements(line)]
        unread = any(isinstance(side.tree, Unread) for sides in statements for side in sides)
        # Among typeset symbols, people also write as in LaTeX: |r|, log p, 1/2n.
        if _LATEX.search(line) or ".T" in line or (unread and _may_be_latex(line, is_typeset)):
            _add_latex(collector, line, number)
        else:
            for sides in statements:
                collector.add(sides, inline=False)
    return collector.chains


def _may_be_latex(line: str, is_typeset: bool) -> bool:
    has_words = re.search(r"[^\W\d]{2,} [^\W\d]{3,} ", line)
    return bool(_SYMBOLS.search(line)) or (is_typeset and "=" in line and not has_words)


def _words(line: str) -> str:
    """The line without its formulas."""
    marks = list(_PUNCTUATION.finditer(line := line[:MAX_LENGTH]))
    if not any(mark["sign"] for mark in marks):
        return line
    around = (_CAPTION.match(line.strip()), _COMMENT.search(line))
    between = (mark[0].strip() for mark in marks if mark[0].strip(" ,").isalpha())
    return " ".join([*(found[0] for found in around if found), *between])


def without_markup(text: str) -> str:
    """Markdown whose formulas are plain text. Its tables and its sentences become comments."""
    found = []
    for line in text.split("\n"):
        is_heading = bool(re.fullmatch(r"\s*\*\*[^*=]+\*\*:?\s*", line))
        line = re.sub(r"(?<![\w)])\*\*(?=\S)(.*?\S)\*\*(?![\w(])", r"\1", line[: MAX_LENGTH + 1])
        line = re.sub(r"^(?:>\s*|[-*•] +(?=.*[=≈←]))", "", line.strip())
        spans = [span for span in line.split("`")[1::2] if "=" in span]
        has_word = re.search(r"(?<![\w/])[^\W\d_]{4,}(?![\w(]| *[*/^])|∈", line)
        is_gloss = re.fullmatch(r"(?:[^\W\d]+ )?`\w+` *= *[^-+*/^=`\d]*", line)
        is_sentence = bool(is_gloss or (has_word and not re.search("[=≈←]|<-|->", line)))
        is_table = line.startswith("|") and line.endswith("|") and "=" not in line
        found.append("; ".join(spans) or "# " * (is_heading or is_sentence or is_table) + line)
    return "\n".join(found)


def plain_results(text: str, typeset: Collection[int], parameters: Collection[str]) -> str:
    """A page with all blanked but the results in plain text, and the equations right below them.

    Those are the formulas for a derivative or for a parameter, outside the listings of programs.
    """
    found, names = [""], "|".join(map(re.escape, (*parameters, "slope", "intercept")))
    solved = re.compile(rf"(?:{names})(?:_?hat)? *= *[^=]*[^\W\d][^=]*")
    text = _PROGRAM.sub(lambda listing: "\n" * listing[0].count("\n"), text)
    for number, line in enumerate(text.split("\n"), 1):
        spans = (span.strip(" \t>") for span in line[:MAX_LENGTH].split("`"))
        plain = [span for span in spans if "=" in span and not re.search(r"[$\\]", span)]
        follows = found[-1] and number not in typeset
        results = (u for u in plain if solved.fullmatch(u) and not _NO_FORMULA.search(u))
        kept = plain if follows else [*filter(DERIVATIVE.match, plain), *results]
        found.append("; ".join(kept) if "`" in line or number not in typeset else "")
    return "\n".join(found[1:])


def _logical_lines(text: str) -> list[tuple[int, str]]:
    """Without comments, headings and labels, and with each broken formula put together again."""
    found: list[tuple[int, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub("", line[: MAX_LENGTH + 1]).strip()
        line = re.sub(ARROW_UPDATE, r"\1 := ", _REMARK.sub("", _TYPED_HAT.sub("ŷ", line)))
        line = _CAPTION.sub("", _NUMBER.sub("", line)).rstrip(".,").strip()
        line = "" if _RULE.fullmatch(line) or _is_prose(line) else line
        before = found[-1][1] if found else ""
        broken = before.endswith(tuple("+-*")) or re.match(r"\+|[-*][^=]*$", line)
        if before and broken and len(before) < MAX_LENGTH and not line.startswith("="):
            found[-1] = (found[-1][0], f"{before} {line}")
        elif line:
            found.append((number, line))
    return found


def _is_prose(line: str) -> bool:
    """Whether it is a sentence with no arithmetic in it, or only says what a name stands for."""
    line = re.sub(
        r"^(?i:where) \w+ =|(?<=[a-z]{2})-(?=[a-z]{2})|(?<=\w) \+ (?=[^\W\d]{3})", " ", line
    )
    has_words = re.search(r"(?<![\w(])[^\W\d_]{2,} [^\W\d_]{3,}(?![\w(])|:$", line)
    return bool(has_words) and not re.search(r"[-+=<>≤≥≈←∝*/^\\Σ∑]|\b\d+\b", line)


def _statements(line: str) -> Iterator[list[tuple[str, str]]]:
    """The sides of each statement, as a sign and the text after it. Brackets are kept whole."""
    parts: list[tuple[str, str]] = []
    sign, start, depth = "", 0, 0
    for mark in [*_PUNCTUATION.finditer(line), None]:
        if mark and (depth or mark["opener"] or mark["closer"]):
            depth = max(0, depth + bool(mark["opener"]) - bool(mark["closer"]))
            continue
        text = line[start : mark.start() if mark else None].strip()
        if sign or text:
            parts.append((sign, text))
        sign, start = (mark["sign"] or "", mark.end()) if mark else ("", len(line))
        if parts and not sign:
            yield parts
            parts = []


def _sides(parts: list[tuple[str, str]], number: int, words: Collection[str]) -> list[Side]:
    sides: list[Side] = []
    for sign, text in parts:
        tree = _read(text, words)
        if sign in ("+=", "-="):
            sign, tree = "=", _updated(sides[-1].tree if sides else None, sign, tree)
        elif isinstance(tree, Unread) and len(parts) == 1 and not sign and "=" not in text:
            tree = Unread("it is no formula. Start a comment with #.")
        sides.append(Side(number, _SIGNS.get(sign, sign), tree))
    return sides


def _updated(old: t.Node | Unread | None, sign: str, step: t.Node | Unread) -> t.Node | Unread:
    """m -= u is m = m - (u)."""
    if not isinstance(old, t.Name):
        return Unread(f"a name must stand before {sign}.")
    if isinstance(step, Unread):
        return step
    return t.Add((old, -grouped(step) if sign == "-=" else grouped(step)))


def _read(text: str, words: Collection[str]) -> t.Node | Unread:
    try:
        return parse_side(text, words)
    except ModelError as error:
        return Unread(str(error))


def _add_latex(collector: ChainCollector, line: str, number: int) -> None:
    line = re.sub(r"(?<![\\\w])sum_", "Σ_", line.replace("**", "^"))
    if not _LATEX.search(line):
        line = re.sub(r"_(\w{2,})", r"_{\1}", re.sub(r"\.T\b", "^T ", line))
        line = line.replace("@", " ").replace("~", "∼").replace("<-", "←")
    try:
        collector.formula(expanded(tokenise(line, number)), inline=False)
    except (Unread, OptionError) as error:
        collector.add([Side(number, "", Unread(str(error)))], inline=False)
