"""What every format shares: filling in phrases, numbering steps, and walking the blocks."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import Formatter
from typing import NamedTuple

from symreg.core import tree as t
from symreg.core.errors import SymregError, printable
from symreg.core.steps import Ref, Step
from symreg.document import blocks as b
from symreg.document.boxes import Run, breakable, join, lines, width
from symreg.document.catalogue import wording
from symreg.document.dialects import LATEX, Dialect
from symreg.document.formula import typeset

MARKS = {"proved": "✓", "tested": "(✓)", "given": "", "false": "✗", None: ""}

AT_RELATION = 0  # the penalty of a break before = or <
AT_FIRST_RELATION = -3  # cheaper, where a long left side gets lines of its own

Store = Callable[[b.Figure], str]  # keeps a figure somewhere, and returns its address


def steps_in(blocks: Sequence[b.Block]) -> list[Step]:
    return [s for block in blocks if isinstance(block, b.Steps) for s in block.steps]


@dataclass(frozen=True)
class SplitStep:
    """A step split at its first sign. `left` is empty where it continues the line above."""

    step: Step
    left: Run
    right: Run


class AlignedRow(NamedTuple):
    """One printed line of a step, on each side of the alignment point."""

    left: Run
    right: Run
    step: Step | None  # on the step's last line, which carries its reason


@dataclass
class Writer(ABC):
    """A format. Each subclass says how it prints text, maths and each kind of block."""

    document: b.Document
    store: Store | None = None  # without one, figures are left out
    sections: int = 0
    dialect = LATEX
    new_page = ""

    @abstractmethod
    def escape(self, text: str) -> str: ...
    @abstractmethod
    def math(self, tree: t.Node) -> str: ...
    @abstractmethod
    def heading(self, number: int, title: str) -> str: ...
    @abstractmethod
    def display(self, block: b.Display) -> str: ...
    @abstractmethod
    def steps(self, block: b.Steps) -> str: ...
    @abstractmethod
    def table(self, block: b.Table) -> str: ...
    @abstractmethod
    def page(self, title: str, parts: list[str]) -> str: ...

    def paragraph(self, text: str) -> str:
        return text

    def figure(self, address: str, caption: b.Inline) -> str:
        return ""

    def playground(self, block: b.Playground) -> str:
        return ""

    def write(self) -> str:
        parts = [part for block in self.document.blocks if (part := self.block(block))]
        return self.page(self.inline(self.document.title), parts)

    def block(self, block: b.Block) -> str:
        match block:
            case b.Heading(title, on_new_page):
                self.sections += 1
                return self.new_page * on_new_page + self.heading(self.sections, self.inline(title))
            case b.Paragraph(sentences):
                return self.paragraph(" ".join(map(self.inline, sentences)))
            case b.Display():
                return self.display(block)
            case b.Steps(steps):
                return self.steps(block) if steps else ""
            case b.Table():
                return self.table(block)
        return self.illustration(block)

    def illustration(self, block: b.Figure | b.Playground) -> str:
        """The mathematics stands without its pictures, so one that fails leaves only a note."""
        try:
            if isinstance(block, b.Playground):
                return self.playground(block)
            return self.figure(self.store(block), block.caption) if self.store else ""
        except Exception as error:
            why = printable(str(error) if isinstance(error, SymregError) else repr(error))
            logging.getLogger("symreg").warning("a figure is left out: %s", why)
            return self.paragraph(self.inline(b.say("page.left_out", why=why)))

    def inline(self, item: b.Inline) -> str:
        match item:
            case b.Phrase(key, args):
                pieces = Formatter().parse(wording(self.document.lang, key))
                return "".join(
                    self.escape(text) + ("" if slot is None else self.inline(args[slot]))
                    for text, slot, _, _ in pieces
                )
            case b.Series(items):
                *first, last = map(self.inline, items or ("",))
                joint = wording(self.document.lang, "page.and")
                return ", ".join(first) + (joint if first else "") + last
            case Ref(label):
                return self.numbers[label]
            case t.Node():
                return self.math(item)
        return self.escape(item)

    @cached_property
    def numbers(self) -> dict[str, str]:
        labels = t.unique(step.label for step in steps_in(self.document.blocks) if step.label)
        return {label: f"({k})" for k, label in enumerate(labels, 1)}

    def reason(self, step: Step) -> b.Phrase:
        return b.Phrase(f"rule.{step.rule}", {str(k): part for k, part in enumerate(step.about)})

    def boxes(self, tree: t.Node, inline: bool = False, dialect: Dialect | None = None) -> Run:
        return typeset(tree, self.document.notation, dialect or self.dialect, inline)

    def text(self, tree: t.Node, inline: bool = False) -> str:
        return join(self.boxes(tree, inline)).text.strip()

    def break_lines(self, run: Run, limit: float) -> list[Run]:
        return [self.dialect.with_times(line, "×") for line in lines(run, limit)]

    def split_steps(self, steps: Sequence[Step]) -> list[SplitStep]:
        found: list[SplitStep] = []
        for step in steps:
            run, statement = self.boxes(step.statement), step.statement
            cut = next(k for k, box in enumerate(run) if box.penalty == AT_RELATION)
            above = found[-1].step.statement if found else None
            repeated = above is not None and continues(statement, above)
            found.append(SplitStep(step, [] if repeated else run[:cut], run[cut:]))
        return found

    def align_steps(self, steps: Sequence[Step], limit: float) -> Iterator[list[AlignedRow]]:
        """The steps' lines, in groups that can share an alignment point within the width."""
        group: list[AlignedRow] = []
        left_width = right_width = 0.0  # the group's widest
        overhang = limit / 20  # room for the indent of a continued line
        for line in self.split_steps(steps):
            left, right = line.left, line.right
            if width(left) > limit / 2 and width(left + right) > limit:
                left, right = [], [*left, breakable(right[0], AT_FIRST_RELATION), *right[1:]]
            room = limit - (width(left) if line.left else left_width)
            broken = (
                [right]
                if width(right) <= room
                else self.break_lines(right, max(room, limit / 4) - overhang)
            )
            needed = max(map(width, broken)) + (overhang if broken[1:] else 0)
            if (
                line.left
                and group
                and max(left_width, width(left)) + max(right_width, needed) > limit
            ):
                yield group
                group, left_width, right_width = [], 0.0, 0.0
            left_width, right_width = max(left_width, width(left)), max(right_width, needed)
            for k, part in enumerate(broken):
                ends = line.step if k == len(broken) - 1 else None
                is_indented = k and part[0].penalty not in (AT_RELATION, AT_FIRST_RELATION)
                indent = [self.dialect.indent] if is_indented else []
                group.append(AlignedRow([] if k else left, indent + part, ends))
        yield group

    def display_lines(self, block: b.Display, limit: float) -> list[Run]:
        """The lines of a display: formulas side by side while they fit."""
        rows: list[Run] = []
        for k, formula in enumerate(block.formulas):
            run = self.boxes(formula)
            if k and width(rows[-1]) + width(run) + 2 * self.dialect.indent.width < limit:
                rows[-1] += [self.dialect.mark(","), self.dialect.indent, *run]
            else:
                first, *rest = self.break_lines(run, limit - self.dialect.indent.width)
                rows += [first, *([self.dialect.indent, *part] for part in rest)]
        return rows


def continues(statement: t.Relation, above: t.Relation) -> bool:
    """Whether a line starts from a side of the equation above, and so needed no left side."""
    is_equation = above.sign == "=" and not isinstance(above.right, t.Relation)
    return (
        is_equation and statement.sign not in "←∼" and statement.left in (above.left, above.right)
    )


def numeric_columns(table: b.Table) -> list[bool]:
    """Which columns hold mostly numbers, and so are aligned to the right."""

    def is_number(cell: b.Inline) -> bool:
        if isinstance(cell, str):
            return cell.lstrip("-−+<[(≥ ")[:1].isdigit()
        return isinstance(cell, t.Node) and not t.names(cell)

    filled = ([row[k] for row in table.rows if row[k] != ""] for k in range(len(table.header)))
    return [
        k > 0 and 2 * sum(map(is_number, cells)) >= len(cells) for k, cells in enumerate(filled)
    ]
