"""Finding the formulas in a LaTeX or Markdown file, and joining their lines into chains."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from symreg.checking.notes.reading.decoration import cleaned
from symreg.checking.notes.reading.macros import expanded
from symreg.checking.notes.reading.notation import SIGNS
from symreg.checking.notes.reading.segments import is_parenthesis, segments_of, sides_of
from symreg.checking.notes.reading.syntax import Chain, Guessed, Side, Unread
from symreg.checking.notes.reading.tokens import Stream, Token, spelt, tokenise
from symreg.core import tree as t
from symreg.core.limits import MAX_DEPTH

MAX_PROSE = 400  # characters, of the words before a formula

MAX_AFTER = 80  # and of those after it
MAX_MENTION = 8  # tokens
_DELIMITERS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
# A line that starts in plain text and goes on in mathematics: MSE = $...$
_HALF_TYPESET = r"(?m)^([-*> \t]*)([A-Za-z]\w{0,3}) *=[= ]*(\w+ *[-+] *)?\$(?!\$)"
# Let $S$ be $\sum x_i$
_NAMING = r"\$([^$=\s]{1,16})\$(\s+(?:for|be|denote|stand for)\s+)\$(\\(?:sum|frac)[^$]*)\$"
_OPTION = r"(?m)^ *:\w+:.*"  # of a directive, such as its label
_DISPLAYS = re.compile(r"\\begin\{(equation|.*align.*|gather|multline|.*eqnarray|.*math)\*?\}")


def with_dollars(text: str) -> str:
    """With the formulas of reStructuredText, of wikis and of blogs marked as in Markdown."""
    text = re.sub(r":math:`([^`]*)`|\$latex ([^$]*)\$", r"$\1\2$", text)
    text = re.sub(r"</?math\b[^<>]*>|\[/?latex\]|\{% *(end)?math *%\}", "$$", text)
    text = re.sub(r"(?ms)^ *\[ *$(.*?)^ *\] *$", r"$$\1$$", text)  # \[ and \], as they are pasted
    block = r"(?m)^( *)\.\. math::(.*(?:\n+\1 +\S.*)*)"
    return re.sub(block, lambda found: "$$" + re.sub(_OPTION, "", found[2]) + "$$", text)


def has_formulas(text: str) -> bool:
    return bool(re.search(r"(?m)^[^#\n]*(\$|\\[\[(]|\\begin\s*\{|```math)", text))


def read_page(text: str, words: Collection[str], markdown: bool) -> list[Chain]:
    """Every chain of a document. `words` are the model's names, which `\\text` may hold."""
    text = _without_code(text) if markdown else re.sub(r"(?<!\\)((?:\\\\)*)%.*", r"\1", text)
    text = re.sub(r"(?<!\$)\$( += +\$(?!\$)| +\$ *=)", " = ", text)  # $a$ = $b$, and $a$ $= b$
    text = re.sub(_NAMING, _as_equation, text)
    text = re.sub(_HALF_TYPESET, r"\1$\2=\3", text)
    collector = ChainCollector(words)
    collector.scan(_with_environments(expanded(tokenise(text))))
    return collector.chains


def _as_equation(found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - MAX_AFTER * 2) : found.start()]
    is_naming = re.search(r"(?i)\b(write|let|use)\b[^.]*$", before)
    return f"${found[1]} ={re.sub('[a-z]', '', found[2])}{found[3]}$" if is_naming else found[0]


def _without_code(text: str) -> str:
    """Markdown with its math fences as dollars, and its code, comments and prices blanked."""

    def blank(found: re.Match[str]) -> str:
        return "\n" * found[0].count("\n")

    def fence(found: re.Match[str]) -> str:
        if found[2].strip() not in ("math", "{math}"):
            return blank(found)
        return "$$\n" + re.sub(_OPTION, "", found[3]) + "$$"

    text = re.sub(r"(?s)\A---\n.*?\n---\n", blank, text)
    text = re.sub(r"(?m)^[ \t]*(>+|%.*)", "", text)
    # What is escaped from Markdown, so that it reaches the mathematics as it was typed.
    text = re.sub(r"\\([_^*]|\\[,;!])", r"\1", text.replace("\\" * 4, "\\" * 2))
    text = re.sub(r"\\\\([(\[])(?!\d)(.*?)\\\\([)\]])", r"\\\1\2\\\3", text)
    text = re.sub(r"(?<=\w)\\\[([\w. ]*)\\\]", r"[\1]", text)  # brackets that are only escaped
    text = re.sub(r"(?ms)^[ \t]*(```|~~~)([^\n]*)\n(.*?)^[ \t]*\1", fence, text)
    text = re.sub(r"\$`([^`\n]*)`\$", r"$\1$", text)
    text = re.sub(r"(?s)`[^`\n]*`|<!--.*?(-->|\Z)", blank, text)
    return re.sub(r"(?<!\$)\$(?=\d[\d,.]*[kKM]?(\s+[a-z]{2}|[,.;)]?\s*$))", "", text, flags=re.M)


def _with_environments(stream: Stream) -> Stream:
    """Make one token of each \\begin{...} and \\end{...}."""
    done = Stream()
    while stream:
        token = stream.popleft()
        if token.text in (r"\begin", r"\end") and "}" in map(stream.peek, range(2, 24)):
            token = replace(token, text=token.text + spelt(stream.until("}")) + "}")
        done.append(token)
    return done


class ChainCollector:
    """Collects chains, and joins a line that opens with a sign to the chain before it."""

    def __init__(self, words: Collection[str]) -> None:
        self.words = words
        self.chains: list[Chain] = []
        self.last: dict[bool, Chain] = {}  # what a line that opens with = continues, by `inline`
        self.depth = 0
        self.is_announced = False  # the last formula ended in =, and no word has followed
        self.prose = ""  # since the last displayed formula

    def scan(self, prose: Stream, aside: bool = False) -> None:
        """Read the formulas that stand in running text."""
        line, has_inline = 0, any(token.text in ("$", r"\(") for token in prose)
        while prose:
            token = prose.popleft()
            closer = _DELIMITERS.get(token.text)
            if _DISPLAYS.fullmatch(token.text):
                closer = token.text.replace("begin", "end", 1)
                prose.appendleft(token)
            elif token.text == r"\begin{verbatim}" or token.text == r"\begin{lstlisting}":
                while prose and not prose.popleft().text.startswith(r"\end{"):
                    pass
            if not closer and not aside:
                self.is_announced &= not token.text.isalpha()
                line = token.line if token.text.isalpha() else line  # that of the last word
                self.prose = self.prose[-MAX_PROSE:] + " " * token.spaced + token.text
                if self.chains and len(self.chains[-1].after) < MAX_AFTER:
                    self.chains[-1].after += " " * token.spaced + token.text
            if closer:
                try:
                    tokens = _closed(prose, closer)
                    # Where $$ is all that there is, as in kramdown, one amid words is inline.
                    beside = (line == token.line, bool(prose) and prose[0].line == token.line)
                    is_amid = all(beside) or (any(beside) and _is_a_mention(tokens, self.prose))
                    is_amid &= closer == "$$" and not has_inline
                    self.formula(tokens, closer in ("$", r"\)") or is_amid, aside)
                except Unread as error:
                    self.chains.append(Chain([Side(token.line, "", error)]))
                if not aside:
                    self.prose = f"{self.prose} $" if closer in ("$", r"\)") else ""

    def formula(self, tokens: Iterable[Token], inline: bool, aside: bool = False) -> None:
        if self.depth > MAX_DEPTH:
            raise Unread("it is nested too deeply.")
        remarks: list[list[Token]] = []
        segments = segments_of(cleaned(Stream(tokens), self.words, remarks))
        self.depth += 1
        start = len(self.chains)
        try:
            for segment in segments:
                may_claim = segment.claims or self.is_announced
                if is_parenthesis(segment.tokens):
                    self.formula(segment.tokens[1:-1], inline=True, aside=True)
                elif segment.relates or (segment.opens_row and not inline and may_claim):
                    sides = sides_of(segment.tokens)
                    if self.is_announced and not (sides[0].sign or inline or aside):
                        sides[0] = replace(sides[0], sign="=")
                    self.add(sides, inline, aside or segment.aside)
                    self.is_announced = not inline and segment.tokens[-1].text == "="
            for chain in self.chains[start:]:
                beside = (spelt(remark) for remark in remarks if remark[0].line == chain.line)
                chain.remark = " ".join(beside)
            for remark in remarks:
                self.scan(Stream(remark), aside=True)
        finally:
            self.depth -= 1

    def add(self, sides: list[Side], inline: bool, aside: bool = False) -> None:
        """Start a chain, or continue the last if the first side has a sign before it."""
        last = self.last.get(inline) or self.last.get(True)
        if not sides[0].sign:
            sentence = re.split(r"[.!?]\s(?=\S)", self.prose)[-1]
            self.chains.append(Chain(sides, inline or aside, self.prose, sentence))
            if not aside:
                self.last |= {True: self.chains[-1], inline: self.chains[-1]}
        elif last and not aside:
            first = sides[0].tree
            if inline and self.prose[-1:].isalpha() and isinstance(first, t.Node):
                sides[0] = replace(sides[0], tree=Guessed(first, "subject"))
            last.sides += sides
        elif not inline:
            nothing = Side(sides[0].line, "", Unread("nothing stands before its sign."))
            self.add([nothing, *sides], inline)


def _is_a_mention(tokens: list[Token], before: str) -> bool:
    """Whether it has no sign, and is short or stands in a table."""
    is_small = len(tokens) <= MAX_MENTION or before.endswith("|")
    return is_small and not any(token.text in SIGNS for token in tokens)


def _closed(prose: Stream, closer: str) -> list[Token]:
    """A formula's tokens. Dollars inside its braces belong to a \\text."""
    found: list[Token] = []
    depth = 0
    while prose:
        if closer == "$" and found and prose[0].line > found[-1].line + 1:
            break  # a new paragraph, so that one stray dollar spoils no more than its own
        token = prose.popleft()
        if token.text == closer and (depth <= 0 or closer != "$"):
            return found
        if (token.text, closer) == ("$$", "$") and depth <= 0:
            prose.appendleft(replace(token, text="$"))
            return found
        depth += (token.text == "{") - (token.text == "}")
        found.append(token)
    raise Unread(f"the formula that starts here has no closing {closer}.")
