"""A formula's tokens without its spacing, fonts and decoration."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby, islice, takewhile
from unicodedata import east_asian_width

from symreg.checking.notes.reading.notation import PARTIAL, SIGNS
from symreg.checking.notes.reading.tokens import MAX_REACH, Stream, Token, braced, spelt
from symreg.core.lexicon import GREEK


def commands(names: str) -> set[str]:
    return {f"\\{name}" for name in names.split()}


ROW, PROSE = "\\\\", "`"
MATRIX = re.compile(r"\\(begin|end)\{((?:[pbBv]|small)matrix|piecewise)\}")
PIECEWISE = r"\begin{piecewise}"  # what a `cases` after an equals sign becomes
TRANSPOSED = r"\transposed"  # what a raised t before a matrix becomes
GAP = r"\gap"  # a space so wide that it may part two formulas
_THIN = {"~", "\\ ", *commands(", ; : enspace thinspace")}
_SIZES = commands(
    "displaystyle textstyle scriptstyle tiny scriptsize footnotesize small normalsize large Large "
    "LARGE huge Huge"
)
_IGNORED = {*_THIN, *_SIZES} | commands(
    "! left right middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr bigm Bigm "
    "biggm limits nolimits notag nonumber checkmark rm bf it sf cal allowbreak displaybreak hline "
    "qed qedhere blacksquare square mathstrut strut pause mathopen mathclose mathord"
)
_DROPPED = commands("label tag phantom hphantom vphantom color hspace vspace eqref ref require")
_AFTER_AN_ARGUMENT = commands("textcolor overset stackrel cancelto")
_OPERATOR = r"\\frac\{(\\partial|d)\}\{[^{}]*(\{[^{}]*\})?\}(\\right)?"  # ∂/∂m, with no operand
_BOXES = {r"\resizebox": 2, r"\colorbox": 1, r"\fbox": 0, r"\framebox": 0}  # with their settings
_RAISED = {"-": r"\bar", "_": r"\bar", r"\_": r"\bar", r"\wedge": r"\hat", r"\sim": r"\tilde"}
_DOTS = {r"\dot": 1, r"\ddot": 2}  # over a log-likelihood, for its derivatives
_BOLD = commands("mathbf boldsymbol bm pmb bold vec")
_STYLES = _BOLD | commands(
    "mathcal mathscr mathbb mathsf boxed cancel bcancel xcancel underline bbox mathfrak "
    "mathnormal lefteqn shoveleft shoveright ensuremath smash mathop"
)
# Where the font is part of the name: the likelihood 𝓛 beside a loss L, and the indicator 𝟙.
_DISTINCT = {
    (r"\mathcal", "L"): "Lcal",
    (r"\mathcal", "I"): "Ical",
    (r"\mathbb", "1"): "step",
    (r"\mathbb", "I"): "step",
}
_WORDS = commands(
    "text textrm textit textbf texttt mathtt emph mbox mathrm mathit operatorname textsf"
)
_FONTS = commands("mathrm mathit")
_HOLDERS = {"_", "^", *commands("hat bar frac tilde")}  # which take one token, or a group
_OPENS_SYSTEM = {"", ROW, PROSE, "&", *commands("Rightarrow implies iff Leftrightarrow quad")}
_INTERLUDES = commands("intertext shortintertext")
_CONNECTIVE = re.compile(
    "and|or|so|where|with|thus|hence|then|if|for|since|let|gives|by|therefore|because|as|when|"
    "definition|assumption|otherwise|else|also|similarly|repeat|minimi[sz]e|[a-z]+ing",
    re.IGNORECASE,
)


def _is_size(tokens: list[Token]) -> bool:
    size = re.sub(r"\\(text)?color ?\{\w*\}|[{}]", "", spelt(tokens))
    return bool(re.fullmatch(r"[-+\w ()]+(\\times|\*)[-+\w ()]+", size))


def _respelt(token: Token, stream: Stream, before: str) -> list[Token] | None:
    """What stands for a construction that has a plainer spelling, which is passed over."""
    text = token.text
    if text in (r"\left", r"\right") and stream.take("."):
        return []
    if text == "{" and stream.take("}"):
        is_prefix = stream.take("^") if re.match(r"\^\{?[tT]", stream.ahead(3)) else False
        return [replace(token, text=TRANSPOSED)] * len(stream.argument()) if is_prefix else []
    if text == "{" and before not in ("_", "^") and (inner := stream.reach("}", "{")):
        bare = "".join(part.text for part in inner if part.text not in _IGNORED)
        is_listing = before.lstrip("\\") in GREEK or (len(before) == 1 and before.isalpha())
        is_sign = re.fullmatch(r"[][()]|\\(sum|prod)([_^](\{[^{}]*\}|\w))*", bare)
        after = stream.peek(len(inner) + 1)
        is_slashed = bare.startswith(PARTIAL) and "/" in (before, after)  # {∂L}/{∂m}
        is_head = before in (r"\log", r"\ln") and re.fullmatch(r"(\\math\w+)?\{?\w\}?", bare)
        if is_sign or is_slashed or is_head or (is_listing and re.fullmatch(r"\([^()]*\)", bare)):
            return stream.until("}", "{")  # {\bigl (}, as Wikipedia writes it
    if text in ("_", "^") and stream.ahead(2) == "{}":
        return stream.argument()
    is_note = text in ("_", "^") and before in SIGNS  # on a sign
    if is_note or (text == "_" and stream.peek() == "{" and _is_size(_next(stream))):
        stream.argument()
        return []
    if text == "^" and stream.peek() == "(" and (inner := _rest(stream).reach(")", "(")):
        return [token, *braced(stream.popleft() for _ in range(len(inner) + 2))]
    if text == "^" and re.match(r"\{[(\[][-+\w]+[)\]](T|\\top)\}", stream.ahead(9)):
        *counter, mark = stream.argument()  # W^{[2]T}
        return [token, *braced(counter), token, mark]
    if text in (r"\[", r"\]"):  # inside dollars
        return [replace(token, text=ROW)]
    if text == r"\rule":
        stream.argument(), stream.argument()
        return []
    if text == "{" and before in ("", ROW) and stream.peek() in _SIZES:
        return stream.until("}", "{")
    if text in (r"\begin{Vmatrix}", r"\end{Vmatrix}"):
        return [replace(token, text=r"\|")]
    if text == r"\underset":
        below, inner = stream.argument(), stream.argument()
        is_remark = not re.search("min|max|arg|sum|prod|E", spelt(inner))  # else it is a range
        return inner if is_remark else [*inner, Token("_", 0), *braced(below)]
    if text == r"\overset" and (accent := _RAISED.get(spelt(_next(stream)))):
        stream.argument()
        return [] if spelt(_next(stream)) in SIGNS else [replace(token, text=accent)]
    if text == "^" and stream.peek() == ",":
        return [replace(stream.popleft(), text="'")]  # a comma raised for a prime
    if text == "(" and re.fullmatch(_OPERATOR, "".join(u.text for u in stream.reach(")", "("))):
        return stream.until(")", "(")
    if text in _DOTS and re.fullmatch(r"\\ell|[lL]", spelt(_next(stream))):
        return [*stream.argument(), *[replace(token, text="'")] * _DOTS[text]]
    if text == r"\dot" and re.match(r"\{?(\(|\\left)", stream.ahead(2)):
        return [replace(token, text=r"\cdot")]
    if text == "%" and not before.isdigit():  # a comment, in Markdown too
        while stream and stream[0].line == token.line:
            stream.popleft()
        return []
    if text == r"\exp" and before == r"\sim":
        return [replace(token, text=letter) for letter in "Exp"]
    if text == r"\not" and stream.take("="):
        return [replace(token, text=r"\ne")]
    if text in _BOXES:
        *_, inner = (stream.argument() for _ in range(_BOXES[text] + 1))
        return [part for part in inner if part.text != "$"]
    if text == "[" and before in ("", ROW, *SIGNS) and (entries := _spaced_entries(stream)):
        return [token, *entries]
    return None


def _rest(stream: Stream) -> Stream:
    return Stream(islice(stream, 1, MAX_REACH))


def _next(stream: Stream) -> list[Token]:
    """The next argument, which is not passed over."""
    return _rest(stream).reach("}", "{") if stream.peek() == "{" else list(islice(stream, 1))


def _spaced_entries(stream: Stream) -> list[Token]:
    """With commas, if all that parts the entries of [1 x y] is space."""
    inner, spaces = stream.reach("]", "["), {*_THIN - {r"\,"}, r"\quad"}
    runs = [list(run) for is_gap, run in groupby(inner, lambda u: u.text in spaces) if not is_gap]
    runs = [run for run in runs if spelt(run) != r"\right"]
    if not runs[1:] or any(u.text in ("+", "-", ",", "*", r"\cdot", r"\begin") for u in inner):
        return []
    for _ in inner:
        stream.popleft()
    return [part for run in runs for part in (Token(",", 0), *run)][1:]


def _loose_word(token: Token, stream: Stream, words: Collection[str]) -> list[Token]:
    """A word of prose that stands among the symbols with no \\text, and starts at this token."""
    if not token.text.isalpha():
        return []
    is_wide = east_asian_width(token.text[0]) == "W"
    run = [token, *takewhile(lambda u: u.text.isalpha() and not u.spaced, islice(stream, 40))]
    run = list(takewhile(lambda u: (east_asian_width(u.text[0]) == "W") == is_wide, run))
    word = spelt(run)
    is_word = is_wide or (_CONNECTIVE.fullmatch(word) and word not in ("as", "by", "so"))
    return [token, *(stream.popleft() for _ in run[1:])] if is_word and word not in words else []


def cleaned(stream: Stream, words: Collection[str], remarks: list[list[Token]]) -> Iterator[Token]:
    """A name becomes `name`. Other text becomes PROSE, and is kept in `remarks`."""
    before = ""
    while stream:
        token = stream.popleft()
        text = token.text
        if (plainer := _respelt(token, stream, before)) is not None:
            stream.push(plainer)
            continue
        starts = (
            token.spaced or not before.isalpha() or not text.isascii()
        ) and before not in _HOLDERS
        if starts and (loose := _loose_word(token, stream, words)):
            stream.push(braced(loose))
            text = r"\text"
        if text in _DROPPED | _AFTER_AN_ARGUMENT:
            stream.take("*")
            stream.argument()
        if text == r"\bbox":
            stream.optional()
        if text == r"\hspace" or (text in _THIN and {stream.peek(), stream.peek(1)} <= _THIN):
            yield replace(token, text=GAP)
        if text in _STYLES | _AFTER_AN_ARGUMENT:
            inner = stream.argument()
            if word := _DISTINCT.get((text, spelt(inner))):
                inner = [replace(token, text=f"`{word}`")]
            is_bold = text in _BOLD and "=" not in spelt(inner)  # a bold formula is only stressed
            is_ones = not re.match(r"1[\d.]", spelt(inner))  # any later 1 is a number too
            inner = [
                replace(u, bold=u.bold or (is_bold and (u.text != "1" or (is_ones and not k))))
                for k, u in enumerate(inner)
            ]
            inner[:1] = [replace(first, spaced=True) for first in inner[:1]]
            if text in (r"\overset", r"\stackrel") and stream:
                stream[0] = replace(stream[0], spaced=True)
            stream.push(braced(inner) if before in _HOLDERS else inner)
        elif text in (r"\underbrace", r"\overbrace"):
            inner = stream.argument()
            if stream.take("_", "^"):
                stream.argument()
            is_signed = inner[:1] and inner[0].text in ("+", "-")  # terms, and no factor
            stream.push(
                inner if is_signed else [replace(token, text="("), *inner, replace(token, text=")")]
            )
        elif text in (r"\xrightarrow", r"\xRightarrow"):
            stream.optional(), stream.argument()
            yield replace(token, text=r"\to")
        elif text == r"\mid" and stream.peek() == "_":
            yield replace(token, text="|")
        elif text in _WORDS | _INTERLUDES:
            stream.take("*")
            is_padded = stream.peek() == "{" and _is_padded(stream)
            inner = stream.argument()
            word = spelt(inner).replace("\\_", "_").replace("\\ ", " ")
            if ("=" in word and text in _FONTS) or re.fullmatch(r"[A-Z]+\(\w+\)", word):
                stream.push(inner)  # a whole formula in upright letters
            elif word in ("'", r"\top"):
                yield replace(token, text=word)
            elif text == r"\text" and before.isdigit() and _is_unit(word, words):
                if stream.take("^"):
                    stream.argument()
            elif text not in _INTERLUDES and (
                word in words or _is_name(word, before, stream.peek(), is_padded)
            ):
                word = word.replace(" ", "")
                before = word if len(word) == 1 and word != "e" else f"`{word}`"
                yield replace(
                    token, text=before, spaced=True, bold=token.bold or text == r"\textbf"
                )
            elif word:
                remarks.append(inner)
                yield replace(token, text=ROW if text in _INTERLUDES else PROSE)
                if stream.take("_"):  # what is minimised over
                    stream.argument()
        elif text in (r"\begin{cases}", r"\begin{dcases}") and before not in _OPENS_SYSTEM:
            inner = stream.until(text.replace("begin", "end"))
            stream.push([*inner, replace(token, text=PIECEWISE.replace("begin", "end"))])
            yield replace(token, text=PIECEWISE)
        elif text in ("(", "[") and stream.peek() in (r"\begin{array}", r"\begin{matrix}"):
            opener = stream.popleft()
            if "array" in opener.text:
                stream.argument()
            inner = stream.until(opener.text.replace("begin", "end"))
            ends = [replace(opener, text=rf"\{end}{{bmatrix}}") for end in ("begin", "end")]
            stream.push([ends[0], *inner, ends[1]])
            yield token
        elif text.startswith((r"\begin{", r"\end{")) and not MATRIX.fullmatch(text):
            if text.startswith(r"\begin") and re.fullmatch(r"\[[tbc]\]", stream.ahead(3)):
                stream.optional()
            if re.match(r"\\begin\{(array|align(ed)?at|IEEE)", text):
                stream.argument()
            yield replace(token, text=(before := ROW))
        elif text in _IGNORED | _DROPPED:
            if stream:
                stream[0] = replace(stream[0], spaced=True)
        elif text == r"\{" and stream.peek().startswith((r"\begin{", ROW)):
            continue  # the brace of a system of equations
        elif text == r"\}" and before == ROW:
            continue
        else:
            if text == ROW and stream.peek() == "[" and not stream[0].spaced:
                stream.optional()
            before = before if text == "{" and before in ("_", "^") else text
            yield token


def _is_unit(word: str, words: Collection[str]) -> bool:
    """Of what follows a number, as in 0.3 h⁻¹."""
    return bool(re.fullmatch("[ghms]|[ckm][gm]", word)) and word not in words


def _is_padded(stream: Stream) -> bool:
    """Whether the group that comes next has a space just inside its braces."""
    end = len(_next(stream)) + 1
    return end < len(stream) and (stream[1].spaced or stream[end].spaced)


def _is_name(word: str, before: str, after: str, is_padded: bool) -> bool:
    """Where a term must stand, any words are. Elsewhere it is one that no space sets off."""
    if word and before in ("_", "^") and "$" not in word:
        return True
    is_term = before in ("+", "-") or after in ("*", r"\cdot", r"\times")
    if (
        _CONNECTIVE.fullmatch(word.partition(" ")[0]) and not (is_term and " " in word)
    ) or not re.fullmatch(r"\w[\w ]*(\[[\w.]+\])?", word):
        return False
    operators = (*SIGNS, "+", "-", "*", r"\cdot", r"\times")
    if before in ("", "{", "(", *operators) and after in ("", "}", ")", ROW, *operators):
        return bool(before or after)
    is_factor = before in operators or after in (*SIGNS, "(", "[", "_", "^", r"\left")
    return word.isascii() and " " not in word and (is_factor or not is_padded)
