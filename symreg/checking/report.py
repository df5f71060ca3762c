"""The result of a check: findings, and the document that shows them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from symreg.core.problem import Problem
from symreg.data import Adjustments
from symreg.document import Printable, opening, phrase
from symreg.document.adjustments import adjustments
from symreg.document.blocks import Block, Document, Inline, Paragraph, say


@dataclass(frozen=True)
class Finding:
    """One verdict. `kind` says how it was reached: "proved", "wrong", "unread" and so on."""

    ok: bool
    kind: str
    sentences: tuple[Inline, ...]
    line: int | None = None
    file: str | None = None  # if several were checked

    @property
    def message(self) -> str:
        return " ".join(map(phrase, self.sentences))

    def __repr__(self) -> str:
        said = self.message if self.line is None else f"Line {self.line}: {self.message}"
        return said if self.file is None else f"{self.file}: {said}"

    def to_json(self) -> dict[str, Any]:
        places = {"file": self.file, "line": self.line}
        where = {key: place for key, place in places.items() if place is not None}
        return {"ok": self.ok, "kind": self.kind, "message": self.message, **where}


@dataclass(frozen=True, repr=False)
class Report(Printable):
    """True when every finding is right."""

    problem: Problem
    findings: tuple[Finding, ...]
    blocks: tuple[Block, ...]
    rows_used: int | None = None
    dropped: int = 0
    lang: str = "en"
    overall: tuple[Block, ...] = ()  # a verdict that comes before all else
    adjustments: Adjustments = field(default_factory=Adjustments)

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        """One line that leads with the fault, since pytest shows no more of a failed assertion."""
        faults = [finding for finding in self.findings if not finding.ok]
        if not faults:
            return f"<check passed: {self.problem.model_text}>"
        more = f" ({len(faults) - 1} more: print the report)" if faults[1:] else ""
        return f"<check failed: {faults[0]!r}{more}>"

    def document(self) -> Document:
        problem = self.problem
        closing = Paragraph((say("check.passed" if self.ok else "check.failed"),))
        blocks = (
            *self.overall,
            opening.reading(problem, self.rows_used, self.dropped),
            *adjustments(*self.adjustments),
            opening.objective(problem),
            *self.blocks,
            *[closing] * (not self.overall),
        )
        title = say("check.title", model=opening.equation(problem))
        return Document(title, blocks, opening.notation(problem), self.lang)

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "parameters": list(self.problem.parameters),
            "inputs": list(self.problem.inputs),
            "summary_rows": self.adjustments.summary_rows,
            "findings": [finding.to_json() for finding in self.findings],
        }


def paragraphs(findings: list[Finding]) -> list[Block]:
    return [Paragraph(("✓" if finding.ok else "✗", *finding.sentences)) for finding in findings]
