"""A file of steps, to one finding for each line that claims something."""

import os
import sys
from collections import defaultdict
from pathlib import Path

from symreg.checking.notes.judging.argument import Argument
from symreg.checking.notes.judging.verdicts import PRECEDENCE
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.reading.pages import has_formulas, read_page
from symreg.checking.notes.reading.plain import plain_derivatives, read_lines
from symreg.checking.notes.reading.syntax import Chain
from symreg.checking.report import Finding
from symreg.core.errors import OptionError, quote
from symreg.core.problem import Problem
from symreg.data import Rows
from symreg.document.blocks import Block, Paragraph, say

MAX_BYTES = 300_000


def check_steps(problem: Problem, rows: Rows | None, path: str | os.PathLike[str]) -> list[Finding]:
    markdown = Path(path).suffix.lower() in (".md", ".markdown", ".qmd", ".rmd")
    findings = check_text(problem, rows, _read(path), markdown)
    if all(finding.kind in ("defines", "given") for finding in findings):
        raise OptionError(f"{quote(str(path))} holds no equation to check.")
    return findings


def check_text(problem: Problem, rows: Rows | None, text: str, markdown: bool) -> list[Finding]:
    chains, by_line = read_chains(problem, text, markdown), defaultdict(list)
    for finding in Argument(Context.of(problem, rows, chains), chains).findings():
        by_line[finding.line or 0].append(finding)
    return [min(by_line[k], key=lambda found: PRECEDENCE.index(found.kind)) for k in sorted(by_line)]


def read_chains(problem: Problem, text: str, markdown: bool = False) -> list[Chain]:
    words = {name.text for name in problem.names}
    if not has_formulas(text):
        return read_lines(text, words)
    chains = read_page(text, words, markdown or "```" in text)
    typeset = {side.line for chain in chains for side in chain.sides}
    chains += read_lines(plain_derivatives(text, typeset), words)
    return sorted(chains, key=lambda chain: chain.sides[0].line)


def _read(path: str | os.PathLike[str]) -> str:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or "it is no file name"
        raise OptionError(f"cannot read the steps in {quote(str(path))}: {why}.") from None
    if len(raw) > MAX_BYTES:
        raise OptionError(f"{quote(str(path))} is longer than {MAX_BYTES:,} bytes.")
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise OptionError(f"{quote(str(path))} is not text in UTF-8. Save it as that.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def listing(findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for finding in findings:
        mark = "✓" if finding.ok else "✗" if finding.kind == "wrong" else "?"
        mark = "·" if finding.kind in ("carried", "given", "defines") else mark
        where = say("check.line.number", line=str(finding.line))
        blocks.append(Paragraph((mark, where, *finding.sentences)))
    wrong = sum(finding.kind == "wrong" for finding in findings)
    unread = sum(not finding.ok for finding in findings) - wrong
    counts = {"count": len(findings), "wrong": wrong, "unread": unread}
    summary = say("check.line.summary", **{key: str(value) for key, value in counts.items()})
    return [*blocks, Paragraph((summary,))]
