"""A file of steps, to one finding for each line that claims something."""

import glob
import os
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from symreg.checking.notes.judging.argument import Argument
from symreg.checking.notes.judging.verdicts import precedence, with_doubt_of_model
from symreg.checking.notes.listing import Marked
from symreg.checking.notes.naming.aliases import stated_lengths
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.conventions import RATES
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.pages import has_formulas, read_page, with_dollars
from symreg.checking.notes.reading.plain import plain_results, read_lines, without_markup
from symreg.checking.notes.reading.syntax import Chain
from symreg.checking.notes.reading.tables import stated_values
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.core.arrays.algebra import shape_of
from symreg.core.errors import OptionError, quote
from symreg.core.problem import Problem
from symreg.data import Rows
from symreg.document.blocks import say

MAX_BYTES = 300_000
LAYOUT, BY_ROWS, BY_COLUMNS = ("layout", False), 0, 1  # the choice of what X holds, and its options
MARKDOWN = (".md", ".markdown", ".qmd", ".rmd")


Steps = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def check_steps(problem: Problem, rows: Rows | None, steps: Steps) -> list[Marked]:
    """Of several files, one that cannot be read is a row of the table like any other."""
    given = [steps] if isinstance(steps, str | os.PathLike) else steps
    paths = [path for pattern in given for path in _matches(os.fspath(pattern))]
    if not paths:
        raise OptionError("steps names no file.")
    if not paths[1:]:
        return [_marked(problem, rows, paths[0])]
    files = []
    for path in paths:
        try:
            notes = _marked(problem, rows, path)
        except OptionError as error:
            notes = Marked(
                path, [Finding(False, "unread", (say("check.line.unread", why=str(error)),))]
            )
        files.append(replace(notes, findings=[replace(u, file=path) for u in notes.findings]))
    return files


def _matches(pattern: str) -> list[str]:
    is_pattern = "*" in pattern and not os.path.exists(pattern)
    return (sorted(glob.glob(pattern)) if is_pattern else []) or [pattern]


def _marked(problem: Problem, rows: Rows | None, path: str) -> Marked:
    text = _read(path)
    chains = read_chains(problem, text, Path(path).suffix.lower() in MARKDOWN)
    findings = _judged(problem, rows, chains)
    if all(finding.kind in ("defines", "given") for finding in findings):
        raise OptionError(f"{quote(path)} holds no equation to check.")
    return Marked(path, findings, [chain for chain in chains if not chain.is_silent], text)


def check_text(problem: Problem, rows: Rows | None, text: str, markdown: bool) -> list[Finding]:
    return _judged(problem, rows, read_chains(problem, text, markdown))


def _claims(problem: Problem, rows: Rows | None, chains: list[Chain]) -> list[Finding]:
    """A verdict on each claim, with the shapes under which the notes have fewest faults."""
    context = _context(problem, rows, chains)
    found = list(Argument(context, chains).findings())
    if _faults(found) and context.settled.get(LAYOUT) == (BY_COLUMNS,):
        # One lost transposition looks like a book that gives each example a column.
        by_rows = _context(problem, rows, chains)
        by_rows.settled[LAYOUT] = (BY_ROWS,)
        by_rows.pinned.add(LAYOUT)
        found = min(list(Argument(by_rows, chains).findings()), found, key=_faults)
    outputs = [size for size in shape_of(problem.response or t.PI) if isinstance(size, t.Size)]
    may_have_one = outputs and context.page.has_words and not (rows or context.known.distribution)
    if may_have_one and _faults(found):  # the W of y = XW is often a vector
        single = _context(problem, rows, chains)
        single.worlds.resize(dict.fromkeys(outputs, 1))
        found = min(found, list(Argument(single, chains).findings()), key=_faults)
    return found


def _context(problem: Problem, rows: Rows | None, chains: list[Chain]) -> Context:
    said = [chain for chain in chains if not chain.is_silent]
    context = Context.of(problem, rows, said)
    context.worlds.resize({} if rows else stated_lengths(context, said))
    return context


def _faults(findings: list[Finding]) -> int:
    return len({finding.line for finding in findings if not finding.ok})


def _judged(problem: Problem, rows: Rows | None, chains: list[Chain]) -> list[Finding]:
    by_line = defaultdict(list)
    for finding in _claims(problem, rows, chains):
        by_line[finding.line or 0].append(finding)
    findings = [min(by_line[k], key=precedence) for k in sorted(by_line)]
    return with_doubt_of_model(findings) if any(map(cues.has_words, chains)) else findings


def read_chains(problem: Problem, text: str, markdown: bool = False) -> list[Chain]:
    words = {name.text for name in problem.names}
    text = re.sub(r"[^\S\n\t]", " ", text).replace("\u200b", "")  # spaces of any width
    if has_formulas(text := with_dollars(text)):
        chains = read_page(text, words, markdown or "```" in text)
        typeset = {side.line for chain in chains for side in chain.sides}
        chains += read_lines(plain_results(text, typeset, problem.parameters), words)
    else:
        chains = read_lines(without_markup(text) if markdown else text, words, markdown)
    names = {word.partition("_")[0].lower() for word in (*words, *RATES, *"xyαη")}
    columns = (*(column.name for column in problem.input_columns), problem.response or t.PI)
    pair = [name.text for name in t.names(*columns)]
    return sorted([*stated_values(text, names, pair), *chains], key=lambda chain: chain.line)


def _read(path: str) -> str:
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
