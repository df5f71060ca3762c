"""The report on notes: the overall verdict, and then each line as written, with its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from symreg.checking.notes.display import as_written
from symreg.checking.notes.reading.syntax import Chain, Side
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.document.blocks import Block, Heading, Inline, Paragraph, Series, Table, say

MAX_QUOTED = 200  # characters, of a line that could not be read


@dataclass(frozen=True)
class Marked:
    """One file, with the finding on each of its lines."""

    name: str
    findings: Sequence[Finding]
    chains: Sequence[Chain] = ()
    text: str = ""

    @property
    def wrong(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == "wrong"]

    @property
    def unchecked(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.ok and finding.kind != "wrong"]

    @property
    def verdict(self) -> str:
        return "wrong" if self.wrong else "unchecked" if self.unchecked else "right"

    @property
    def counts(self) -> dict[str, str]:
        wrong, unchecked = len(self.wrong), len(self.unchecked)
        carried = sum(finding.kind == "carried" for finding in self.findings)
        right = len(self.findings) - wrong - unchecked - carried
        return {
            "right": str(right),
            "wrong": str(wrong),
            "carried": str(carried),
            "unchecked": str(unchecked),
        }


def overall(files: Sequence[Marked]) -> list[Block]:
    if not files[1:]:
        (notes,) = files
        first = str((notes.wrong or notes.unchecked or notes.findings)[0].line)
        said = (
            say(f"check.notes.{notes.verdict}", line=first),
            say("check.notes.counts", **notes.counts),
        )
        return [Paragraph(said)]
    header = tuple(
        say(f"check.class.{key}") for key in ("file", "verdict", *files[0].counts, "first")
    )
    rows: Iterator[tuple[Inline, ...]] = (
        (
            notes.name,
            say(f"check.class.is_{notes.verdict}"),
            *notes.counts.values(),
            str(notes.wrong[0].line) if notes.wrong else "",
        )
        for notes in files
    )
    passed = str(sum(notes.verdict == "right" for notes in files))
    return [
        Paragraph((say("check.class.summary", passed=passed, count=str(len(files))),)),
        Table(header, tuple(rows)),
    ]


def listing(files: Sequence[Marked]) -> list[Block]:
    """Every line of one file. Of several files, only the lines that did not pass."""
    if not files[1:]:
        return _lines(files[0], files[0].findings)
    faults = ((notes, [finding for finding in notes.findings if not finding.ok]) for notes in files)
    return [
        block
        for notes, some in faults
        if some
        for block in (Heading(notes.name), *_lines(notes, some))
    ]


def _lines(notes: Marked, findings: Sequence[Finding]) -> list[Block]:
    written: dict[int, dict[int, list[Side]]] = defaultdict(lambda: defaultdict(list))
    for k, chain in enumerate(notes.chains):
        for place, side in enumerate(chain.sides):
            # A left side on a line of its own is shown with what it is said to equal.
            written[chain.sides[1].line if not place and chain.sides[1:] else side.line][k].append(
                side
            )
    source, blocks = notes.text.split("\n"), list[Block]()
    for finding in findings:
        mark = "✓" if finding.ok else "✗" if finding.kind == "wrong" else "?"
        mark = "·" if finding.kind in ("carried", "given", "defines") else mark
        shown: list[Inline] = []
        if finding.line:
            runs = list(written[finding.line].values())
            if runs and all(isinstance(side.tree, t.Node) for sides in runs for side in sides):
                shown = [*filter(None, [runs[0][0].sign]), Series(tuple(map(_formula, runs)))]
            else:
                shown = [source[finding.line - 1].strip()[:MAX_QUOTED]]
            shown = [say("check.line.number", line=str(finding.line)), *shown, "—"]
        blocks.append(Paragraph((mark, *shown, *finding.sentences)))
    return blocks


def _formula(sides: list[Side]) -> t.Node:
    trees = [as_written(side.tree) for side in sides if isinstance(side.tree, t.Node)]
    whole = trees.pop()
    for side in reversed(sides[1:]):
        whole = t.Relation(trees.pop(), whole, side.sign)  # type: ignore[arg-type]
    return whole
