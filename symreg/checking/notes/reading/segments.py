"""One formula cut into statements, and each of those into the sides between its signs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from symreg.checking.notes.reading.decoration import GAP, MATRIX, PROSE, ROW, commands
from symreg.checking.notes.reading.latex import parse_latex
from symreg.checking.notes.reading.notation import SIGNS
from symreg.checking.notes.reading.syntax import Guessed, Side, Unread
from symreg.checking.notes.reading.tokens import Stream, Token, spelt
from symreg.core import tree as t

_ARROWS = commands(
    "to Rightarrow Longrightarrow Leftrightarrow Longleftrightarrow rightarrow longrightarrow "
    "implies iff therefore because"
)
_SPACES = {GAP, *commands("quad qquad wedge")}
_FACTORS = commands("sum frac exp log ln bar hat")
_OPENERS = {"(", "[", "{", r"\{", r"\langle"}
_CLOSERS = {")", "]", "}", r"\}", r"\rangle"}
_IID = r"i\.?i\.?d\.?|`(iid|ind)`|`(?!\w+`)"
_OPERATORS = {"+", "-", "*", r"\times", r"\cdot"}


@dataclass
class Segment:
    """The tokens of a formula between two separators, such as commas, arrows or row ends."""

    tokens: list[Token]
    opens_row: bool
    aside: bool  # a remark beside a line, which the next line does not continue
    spaced: bool = False  # only space parts it from the segment before, and no words follow
    is_hypothesis: bool = False  # it stands after H_0: and so claims nothing
    is_caption: bool = False  # it is words before a colon
    is_apart: bool = False  # wide space, and no arrow, stands somewhere before it on its row
    is_near: bool = False  # that space is made of thin ones
    values: list[list[Token]] = field(default_factory=list)  # the numbers listed after its last

    @property
    def relates(self) -> bool:
        return len(_split_at_signs(self.tokens)) > 1

    @property
    def claims(self) -> bool:
        """Not if it is one letter, or only says where a name lies."""
        return bool(_without_set(self.tokens) == self.tokens and self.tokens[1:])


def segments_of(tokens: Iterable[Token]) -> list[Segment]:
    return _joined(_segments(_unconditioned(tokens)))


def _unconditioned(tokens: Iterable[Token]) -> list[Token]:
    """y ∼ N(…) for y | x ∼ iid N(…). The inputs are always taken as fixed."""
    kept: list[Token] = []
    rest = Stream(tokens)
    while rest:
        token = rest.popleft()
        if token.text == r"\sim":
            bars = [
                k for k, u in enumerate(kept) if u.text in ("|", r"\mid") and not _depth(kept[:k])
            ]
            if len(bars) == 1:
                del kept[bars[0] :]
            if run := re.search(r"[a-zA-Z]_1…(?=[a-zA-Z]_[nNm]$)", _outline(kept[-7:])):
                del kept[-7 : -7 + len(run[0])]  # X₁ … Xₙ
        kept.append(token)
        while token.text == r"\sim" and (word := re.match(_IID, rest.ahead(6))):
            for _ in range(1 if "`" in word[0] else len(word[0])):
                rest.popleft()
        if token.text == r"\sim" and rest.peek() == "(" and "," in rest.ahead(8):
            kept.append(replace(token, text="N"))  # only a mean and a variance
    return kept


def _segments(tokens: Iterable[Token]) -> list[Segment]:
    segments = [Segment([], True, False)]
    depth = matrices = cells = 0
    row: list[Token] = []
    for token in tokens:
        text = token.text
        if found := MATRIX.fullmatch(text):
            matrices += 1 if found[1] == "begin" else -1
        if (
            text in (PROSE, r"\because")
            and depth == 1
            and [u.text for u in segments[-1].tokens[1:][-1:]] == ["("]
        ):
            segments.append(Segment([segments[-1].tokens.pop()], False, True))  # (since …)
        depth += (text in _OPENERS) - (text in _CLOSERS)
        last = segments[-1]
        if matrices > 0 and text == GAP:
            continue
        if matrices > 0 or text not in {ROW, "&", PROSE, ",", ";", ":", *_SPACES, *_ARROWS}:
            last.tokens.append(token)
            row.append(token)
        elif text == ROW:
            segments.append(Segment([], True, False))
            depth = max(depth, 0)
            cells, row = 0, []
        elif depth > 0:
            last.tokens += [token] * (text in (",", ";", ":", PROSE))
        elif text != "&" or (cells := cells + 1) % 2 == 0:
            remark = bool(row) and (last.aside or text in ("&", PROSE))
            remark |= text == PROSE and cells == 1 and not row and len(segments) > 3  # where …
            remark |= text == r"\because"
            spaced = text in _SPACES and bool(last.tokens or last.spaced)
            if text == GAP and not last.tokens:
                continue
            is_apart = (last.is_apart or text in _SPACES) and text not in _ARROWS - {r"\therefore"}
            last.spaced &= text != PROSE
            is_hypothesis = text == ":" and bool(re.match("H ?_", spelt(last.tokens)))
            last.is_caption = text == ":" and bool(
                re.fullmatch("[a-zA-Z ]{5,}", spelt(last.tokens))
            )
            segments.append(
                Segment([], not row, remark, spaced, is_hypothesis, False, is_apart, text == GAP)
            )
    return segments


def _joined(segments: list[Segment]) -> list[Segment]:
    """Put together the parts of an expression that was broken over lines."""
    whole: list[Segment] = []
    for segment in segments:
        while segment.tokens and segment.tokens[-1].text in (".", ":"):
            segment.tokens.pop()
        if segment.relates and segment.tokens[0].text == r"\forall":
            del segment.tokens[0]
        del segment.tokens[_label_start(segment.tokens) :]
        if (
            not segment.tokens
            or segment.is_hypothesis
            or segment.is_caption
            or _is_of_sizes(segment.tokens)
        ):
            continue
        if whole and _lists_a_value(whole[-1], segment):
            whole[-1].values.append(segment.tokens)
            continue
        main = next((p for p in reversed(whole) if not p.aside), None)
        if main and _continues(main, segment):
            main.tokens += segment.tokens
        else:
            # What stands far to the right of a step is a remark on it.
            is_step = main and main.tokens[0].text in SIGNS and not segment.opens_row
            segment.aside |= bool(
                is_step and segment.is_apart and segment.tokens[0].text not in SIGNS
            )
            whole.append(segment)
    for segment in (u for u in whole if u.values[1:]):
        last = _split_at_signs(segment.tokens)[-1][1]
        listed = [token for value in segment.values for token in (Token(",", 0), *value)]
        segment.tokens[-len(last) :] = [replace(last[0], text="("), *last, *listed, Token(")", 0)]
    return whole


def _is_of_sizes(tokens: list[Token]) -> bool:
    """Whether it only gives a range with no end, or follows shapes as (1×n)(n×1) = 1×1 does."""
    outline = "".join("×" if u.text in (r"\times", r"\cdot") else u.text for u in tokens)
    if re.fullmatch(r"-?(\\infty|0)(<|\\leq?)[\\\w^{}]+<\+?\\infty", outline):
        return True
    size = r"\(?[\dnNmpdk]×[\dnNmpdk]\)?"
    is_shaped = re.fullmatch(rf"(?:{size}×?){{2,}}={size}", outline)
    return bool(is_shaped) and any(map(str.isalpha, outline))


def _lists_a_value(before: Segment, segment: Segment) -> bool:
    """Whether it is a number that goes on with a list, as in x = 2, 3, 5."""
    *earlier, (sign, last) = _split_at_signs(before.tokens)
    is_list = len(earlier) == 1 and sign and sign.text == "=" and not segment.opens_row
    is_list = is_list and spelt(earlier[0][1]) not in "ijkl"
    return bool(is_list) and all(
        re.fullmatch(r"-? ?[\d.]+", spelt(u)) for u in (last, segment.tokens)
    )


def _outline(tokens: list[Token]) -> str:
    """One character for each."""
    return "".join("…" if u.text == r"\dots" else u.text[-1] for u in tokens)


def _label_start(tokens: list[Token]) -> int:
    """Where an equation's number begins, if it stands alone or after a row of dots or dashes."""
    outline = _outline(tokens)
    found = re.search(r"(?i)(^|…+|-{2,}|^…$)([(\[](eq\.?)?[\d.]+[a-z]?[)\]])?$", outline[-40:])
    return len(tokens) - len(found[0]) if found and (found[2] or outline == "…") else len(tokens)


def _continues(before: Segment, segment: Segment) -> bool:
    first, last = segment.tokens[0].text, before.tokens[-1].text
    if re.search(r"\\m(in|ax)(_(\{([^{}]|\{[^{}]*\})*\}|\\?\w+))?$", spelt(before.tokens[-30:])):
        return not before.relates or before.tokens[-1].text not in (r"\min", r"\max")
    if last in _OPERATORS or last in SIGNS:
        if last == first and first != "-":
            before.tokens.pop()  # some repeat the sign on both sides of a break
        return True
    if segment.aside:  # unless the row before it has only lost its ending
        return first in SIGNS and segment.tokens[0].line > before.tokens[-1].line
    if first in SIGNS:
        return segment.is_near or not before.relates
    if segment.is_near and not (segment.relates and before.relates):
        return _without_set(segment.tokens) == segment.tokens and not is_parenthesis(segment.tokens)
    if segment.spaced and not segment.relates and (first.isalnum() or first in _FACTORS):
        return not any(token.text == r"\in" for token in segment.tokens)
    return _depth(segment.tokens) < 0 < _depth(before.tokens) or (
        first in _OPERATORS and not (first == "-" and segment.relates and before.relates)
    )


def _depth(tokens: list[Token]) -> int:
    return sum((token.text in _OPENERS) - (token.text in _CLOSERS) for token in tokens)


def is_parenthesis(tokens: list[Token]) -> bool:
    """Whether this is a remark in brackets, such as (since a = b)."""
    opener, closer = tokens[0].text, tokens[-1].text
    if opener + closer not in ("()", "{}", r"\{\}"):
        return False
    depth = 0
    for token in tokens[:-1]:
        depth += (token.text == opener) - (token.text == closer)
        if not depth:
            return False
    return any(token.text == PROSE or token.text in SIGNS for token in tokens)


def _split_at_signs(tokens: list[Token]) -> list[tuple[Token | None, list[Token]]]:
    """Each expression, after its sign. The = under a Σ, or in P(y = 1), is no sign."""
    parts: list[tuple[Token | None, list[Token]]] = [(None, [])]
    depth = 0
    openers = _OPENERS if not _depth(tokens) else {"{"}
    closers = _CLOSERS if not _depth(tokens) else {"}"}
    for token in tokens:
        if found := MATRIX.fullmatch(token.text):
            depth += 1 if found[1] == "begin" else -1
        depth += (token.text in openers) - (token.text in closers)
        if token.text in SIGNS and depth <= 0:
            parts.append((token, []))
        else:
            parts[-1][1].append(token)
    return parts


def sides_of(tokens: list[Token]) -> list[Side]:
    """A sign at the end only announces the next formula."""
    tokens = tokens[:-1] if tokens[1:] and tokens[-1].text == "=" else tokens
    tokens = tokens[:-2] if re.fullmatch(r"= ?[\\`]m(in|ax)`?", spelt(tokens[-2:])) else tokens
    if len(parts := _split_at_signs(tokens)) == 2 and spelt(parts[0][1][-1:]) in ("+", "-"):
        (_, old), (sign, step) = parts  # m -= u
        tokens = [*old[:-1], sign or old[0], *old, *_bracketed(step)]
    parts = _split_at_signs(tokens)
    sides, is_run_on = [], False
    for k, (sign, part) in enumerate(parts):
        is_inner = bool(sign and parts[k + 1 :])
        if not (sign or part) or (k and parts[k + 1 :] and spelt(part) in (r"\dots", "")):
            continue  # a = … = b
        is_run_on |= is_inner and _may_be_two_lines(sign, part, parts[k + 1][0])
        tree = _read(part)
        tree = Guessed(tree, "run_on") if is_run_on and isinstance(tree, t.Node) else tree
        sides.append(
            Side((part or [sign or tokens[0]])[0].line, SIGNS[sign.text] if sign else "", tree)
        )
    return sides


def _may_be_two_lines(before: Token | None, part: list[Token], after: Token | None) -> bool:
    """Whether the end of a row may be lost in it, as in a = b above c = d."""
    if (
        not (before and after and part)
        or not before.line == part[0].line < after.line == part[-1].line
    ):
        return False
    last = max(k for k, token in enumerate(part) if 0 < token.line < after.line)
    return not (_depth(part[: last + 1]) or {part[last].text, part[last + 1].text} & _OPERATORS)


def _bracketed(tokens: list[Token]) -> list[Token]:
    return [Token("(", 0), *tokens, Token(")", 0)]


def _without_set(tokens: list[Token]) -> list[Token]:
    """u, for u ∈ ℝⁿ."""
    ends = (k for k, token in enumerate(tokens) if token.text in (r"\in", r"\forall"))
    return tokens[: next((k for k in ends if not _depth(tokens[:k])), len(tokens))]


def _read(tokens: list[Token]) -> t.Node | Unread:
    if [token.text for token in tokens[-3:]] == ["(", PROSE, ")"]:
        tokens = tokens[:-3]
    try:
        return parse_latex(_without_set(tokens))
    except Unread as error:
        return error
