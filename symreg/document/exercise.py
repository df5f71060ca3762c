"""A derivation as a worksheet: its lines left blank, and the solutions on a new page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Identity, Step
from symreg.document import blocks as b
from symreg.document.writer import continues


def as_exercise(blocks: Sequence[b.Block]) -> tuple[b.Block, ...]:
    sheet: list[b.Block] = [b.Paragraph((b.say("page.blanks"),))]
    solutions: list[b.Block] = []
    number = 0
    for block in blocks:
        if (blanked := _blanked(block)) == block:
            sheet.append(block)
            continue
        number += 1
        label = b.say("page.exercise", number=str(number))
        # The sentence before a formula leads into it, so the label comes before both.
        if isinstance(lead := sheet[-1], b.Paragraph):
            sheet[-1] = b.Paragraph((label, *lead.sentences))
        else:
            sheet.append(b.Paragraph((label,)))
        sheet.append(blanked)
        solutions += [b.Paragraph((label,)), block]
    heading = b.Heading(b.say("page.solutions"), on_new_page=True)
    return (*sheet, heading, *solutions) if solutions else tuple(blocks)


def _blanked(block: b.Block) -> b.Block:
    match block:
        case b.Steps(steps):
            return b.Steps(tuple(_blanked_steps(steps)))
        case b.Display(formulas, boxed=True):
            return replace(block, formulas=tuple(map(_without_answer, formulas)))
    return block


def _blanked_steps(steps: Sequence[Step]) -> Iterator[Step]:
    """Each keeps its rule, as a hint. What is given stays, and a blank has no tick."""
    for k, step in enumerate(steps):
        statement = step.statement
        if not (k and continues(statement, steps[k - 1].statement)):
            left = statement.left
        if step.verdict == "given":
            yield step
        else:
            blank = Identity(replace(statement, left=left, right=b.Blank()))
            yield replace(step, claim=blank, substeps=(), verdict=None)


def _without_answer(formula: t.Node) -> t.Node:
    return replace(formula, right=b.Blank()) if isinstance(formula, t.Relation) else b.Blank()
