"""A last look at what is shown: a box is a checked claim, and a verdict's word is the checker's."""

import re
from collections.abc import Iterable, Iterator

from symreg.document.blocks import Block, Display, Heading, Paragraph, Phrase
from symreg.proof import FalseStep, Ledger

_NAMES_ITS_KIND = re.compile(
    r"(?:derive\.curvature\.(?:constant_)?|solving\.corner\.|solving\.test\.(?:global|only|local|along)_)"
    r"(minimum|maximum|saddle|flat)"
)
_KINDS = {
    **dict.fromkeys(("derive.minimum.parabola", "derive.minimum.determinant"), "minimum"),
    **dict.fromkeys(("derive.minimum.squares", "matrix.link.convex"), "convex"),
    "derive.zero.undefined": "undefined",
    "arrays.hessian.convex": "convex",
    **dict.fromkeys(("estimation.concave.so", "estimation.classes.concave"), "concave"),
}


def audit(block: Block, ledger: Ledger, said: set[str]) -> None:
    """`said` gathers the words of a section, which must be earned before the next begins."""
    match block:
        case Display(formulas, boxed=True):
            if unchecked := [formula for formula in formulas if not ledger.shows(formula)]:
                raise FalseStep(f"a box holds what no step has shown: {unchecked[0]}")
        case Paragraph(sentences):
            said.update(_kinds(sentences))
        case Heading():
            close_section(ledger, said)


def close_section(ledger: Ledger, said: set[str]) -> None:
    if unearned := said - ledger.kinds:
        raise FalseStep(f"a sentence says {unearned.pop()!r}, and no step has shown it")
    said.clear()
    ledger.kinds.clear()


def _kinds(sentences: Iterable[object]) -> Iterator[str]:
    for key in (sentence.key for sentence in sentences if isinstance(sentence, Phrase)):
        if named := _NAMES_ITS_KIND.fullmatch(key):
            yield named[1]
        elif key in _KINDS:
            yield _KINDS[key]
