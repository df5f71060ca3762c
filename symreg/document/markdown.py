"""A document as Markdown that GitHub renders."""

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.document import blocks as b
from symreg.document.boxes import join
from symreg.document.escapes import latex_words, markdown_text
from symreg.document.writer import MARKS, Writer, numeric_columns

_ROW_END = " \\\\\n"
_MAX_FORMULA = 4500  # GitHub's MathJax gives up on a formula of more than 5,120 characters


def _fences(rows: list[str], boxed: bool = False) -> str:
    """Aligned rows, in as few formulas as will render."""
    groups: list[list[str]] = []
    for row in rows:
        if not groups or len(_ROW_END.join([*groups[-1], row])) > _MAX_FORMULA:
            groups.append([])
        groups[-1].append(row)
    aligned = (f"\\begin{{aligned}}\n{_ROW_END.join(group)}\n\\end{{aligned}}" for group in groups)
    return "\n\n".join(_fence(body, boxed) for body in aligned)


def _fence(body: str, boxed: bool) -> str:
    return f"```math\n\\boxed{{{body}}}\n```" if boxed else f"```math\n{body}\n```"


class Markdown(Writer):
    def escape(self, text: str) -> str:
        return markdown_text(text)

    def math(self, tree: t.Node) -> str:
        return f"$`{self.text(tree, inline=True)}`$"

    def heading(self, number: int, title: str) -> str:
        return f"## {number}. {title}"

    def display(self, block: b.Display) -> str:
        rows = [join(row).text.strip() for row in self.display_lines(block, self.dialect.line)]
        if rows[1:]:
            return _fences([f"& {row}" for row in rows], block.boxed)
        return _fence(rows[0], block.boxed)

    def annotation(self, step: Step) -> str:
        margin = _Margin(self.document)
        margin.numbers = self.numbers
        mark = MARKS[step.verdict].replace("✓", r"\checkmark")
        number = rf"\quad {self.numbers[step.label]}" if step.label else ""
        return rf" && {{\small {margin.inline(self.reason(step))}}}\ {mark}{number}".rstrip("\\ ")

    def steps(self, block: b.Steps) -> str:
        groups = (
            [
                f"{join(left).text.strip()} &{join(right).text.strip()}"
                + (self.annotation(step) if step else "")
                for left, right, step in group
            ]
            for group in self.align_steps(block.steps, 0.8 * self.dialect.line)
        )
        return "\n\n".join(map(_fences, groups))

    def table(self, block: b.Table) -> str:
        head, *rows = ([self.inline(cell) for cell in row] for row in (block.header, *block.rows))
        rule = ["--:" if right else "---" for right in numeric_columns(block)]
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))

    def figure(self, address: str, caption: b.Inline) -> str:
        return f"![]({address})\n\n{self.inline(caption)}"

    def page(self, title: str, parts: list[str]) -> str:
        return "\n\n".join([f"# {title}", *parts]) + "\n"


class _Margin(Markdown):
    """A step's reason, which stands inside the maths."""

    def escape(self, text: str) -> str:
        return latex_words(text) if text else ""

    def math(self, tree: t.Node) -> str:
        return self.text(tree, inline=True) + " "
