"""The findings that a line may get."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import Inline, Phrase, say

_ORDER = ["wrong", "unread", "unchecked", "carried", "provisional", "given", "data", "stationary"]
_ORDER += ["tested", "proved", "model", "defines"]
# The reasons for not checking a line that are limits of symreg, and no sign of another model.
_LIMITS = ("needs_data", "stated", "alone", "distribution", "moment", "too_long", "no_minimum")
FEWEST_DOUBTS = 2  # lines that were not checked, which show that notes are being misread


def verdict(kind: str, line: int, key: str = "", /, **slots: Inline) -> Finding:
    said = say(f"check.line.{key or kind}", **slots)
    return Finding(kind not in ("wrong", "unread", "unchecked"), kind, (said,), line)


def unchecked(line: int, key: str, /, **slots: Inline) -> Finding:
    return verdict("unchecked", line, key, **slots)


def is_provisional(finding: Finding) -> bool:
    """Whether it is right only if a line that was not checked is."""
    return reason(finding) == "given_line"


def reason(finding: Finding) -> str:
    """The key of its first sentence."""
    return getattr(finding.sentences[0], "key", "").removeprefix("check.line.")


def precedence(finding: Finding) -> int:
    """Of several claims on one line, the line's verdict is that of the first in this order."""
    return _ORDER.index("provisional" if is_provisional(finding) else finding.kind)


def undefined(line: int, names: Sequence[t.Name]) -> Finding:
    return unchecked(line, "undefined", name=t.Name(names[0].text, accent=names[0].accent))


def wrong(line: int, *reasons: Phrase) -> Finding:
    return Finding(False, "wrong", (say("check.line.wrong"), *reasons), line)


def with_doubt_of_model(findings: list[Finding]) -> list[Finding]:
    """Where most lines fail, the words may well have set up another model. Then none is wrong."""
    kinds = Counter(finding.kind for finding in findings)
    unjudged = sum(u.kind == "unchecked" and reason(u) not in _LIMITS for u in findings)
    right = sum(kinds[kind] for kind in ("proved", "tested", "stationary", "data", "model"))
    if unjudged < FEWEST_DOUBTS or unjudged + kinds["wrong"] <= right:
        return findings

    def doubted(finding: Finding) -> Finding:
        reasons = finding.sentences[1:]
        return replace(
            finding, ok=False, kind="unchecked", sentences=(say("check.line.misfit"), *reasons)
        )

    return [doubted(u) if u.kind in ("wrong", "carried") else u for u in findings]
