"""A document as one HTML page that needs no network, or as a Jupyter cell's output."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from html import escape
from importlib.resources import files

from symreg.core import tree as t
from symreg.core.errors import printable
from symreg.core.steps import Ref, Step
from symreg.document import blocks as b
from symreg.document.boxes import Run, join, parts_of, width
from symreg.document.catalogue import catalogue
from symreg.document.dialects import LATEX, MATHML
from symreg.document.escapes import text_width
from symreg.document.terminal import phrase, plain_text
from symreg.document.writer import MARKS, Writer, numeric_columns

# Widths are in ems.
_UNBROKEN_WIDTH = 16  # of a formula that the browser must keep on one line
_ALIGNED_WIDTH = 12  # a left side that is longer does not push the other lines to the right
_NARROWEST_PAGE = 11  # a phone, in the ems of a title
_CELL_PADDING = 1.4
_STACKED_TABLES = {"wide": 27, "wider": 62}  # on a phone, and on any screen
_FEWEST_IN_CONTENTS = 6  # sections
_VERDICTS = {mark: verdict for verdict, mark in MARKS.items() if mark}
_FORMULA = r"<math(?:(?!</math>).)*</math>"
_FORMULA_AND_STOP = re.compile(rf"\(?{_FORMULA}(?:[,.:;)]+|[가-힣])|\({_FORMULA}")


def _asset(name: str) -> str:
    return files("symreg.document").joinpath("assets", name).read_text("utf-8")


def _fitted(size: float) -> str:
    """The attribute with which the style sheet shrinks what is wider than the page."""
    return f' style="--width:{size:.0f}"' if size > _NARROWEST_PAGE else ""


def _script_json(value: object) -> str:
    """JSON that cannot end the element around it."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")


def or_as_text(cell: str, text: str) -> str:
    """An untrusted notebook removes MathML and the style sheet. Only then does the text show."""
    plain = f'<pre class="symreg-text">{escape(text)}</pre>'
    return f'{plain}<div class="symreg-typeset" style="display:none">{cell}</div>'


class Cell(Writer):
    """HTML with no scripts, for a notebook."""

    dialect = MATHML

    new_page = '<hr class="new-page">'

    def escape(self, text: str) -> str:
        return escape(printable(text))

    def inline(self, item: b.Inline) -> str:
        written = super().inline(item)
        verdict = isinstance(item, str) and _VERDICTS.get(item)
        return f'<span class="{verdict}">{written}</span>' if verdict else written

    def math(self, tree: t.Node) -> str:
        return self.math_elements(self.boxes(tree, inline=True), display=False)

    def math_elements(self, run: Run, display: bool = True) -> str:
        """Groups within groups, so that the browser wraps between terms before it wraps in one."""
        parts = parts_of(run, _UNBROKEN_WIDTH)
        if len(parts) == 1:
            style, whole = ' displaystyle="true"' * display, join(MATHML.with_times(run, "·"))
            return f"<math{style}{_fitted(whole.width)}>{whole.text}</math>" if run else ""
        groups = (self.math_elements(part, display) for part in parts)
        return "".join(f'<span class="group">{group}</span>' for group in groups)

    def heading(self, number: int, title: str) -> str:
        return f"<h2>{number}&emsp;{title}</h2>"

    def paragraph(self, text: str) -> str:
        # Browsers would wrap between a formula and its bracket, its comma or its Korean particle.
        kept = _FORMULA_AND_STOP.sub(r'<span class="unbroken">\g<0></span>', text)
        return f"<p>{kept}</p>"

    def copy_button(self, tree: t.Node) -> str:
        return ""

    def display(self, block: b.Display) -> str:
        parts = "".join(
            f"<span>{self.math_elements(self.boxes(f))}{self.copy_button(f)}</span>"
            for f in block.formulas
        )
        return f'<div class="display{" boxed" * block.boxed}">{parts}</div>'

    def steps(self, block: b.Steps) -> str:
        return self.chain(block.steps)

    def chain(self, steps: Sequence[Step]) -> str:
        rows, split = [], self.split_steps(steps)
        lefts = (width(line.left) for line in split)
        aligned = max((size for size in lefts if size <= _ALIGNED_WIDTH), default=2)
        for line in split:
            step = line.step
            verdict = self.inline(b.say(f"page.verdict.{step.verdict}")) if step.verdict else ""
            mark = f'<span class="verdict {step.verdict}" title="{verdict}">'
            mark += f"{MARKS[step.verdict] or verdict}</span>"
            number = self.number(step.label)
            why = (
                f"{self.inline(self.reason(step))} {mark}{number}{self.copy_button(step.statement)}"
            )
            rows.append(
                '<div class="step"><div class="equation">'
                f'<div class="left">{self.math_elements(line.left)}</div>'
                f'<div class="right">{self.math_elements(line.right)}</div>'
                f'</div><div class="why">{why}</div></div>'
            )
            if step.substeps:
                summary = f"<summary>{self.inline(b.say('page.substeps'))}</summary>"
                rows.append(f"<details>{summary}{self.chain(step.substeps)}</details>")
        return f'<div class="steps" style="--left:{aligned:.1f}em">{"".join(rows)}</div>'

    def number(self, label: str) -> str:
        return f'<span class="number">{self.numbers.get(label, "")}</span>'

    def table(self, block: b.Table) -> str:
        """One too wide for the page is stacked, and then each cell shows its column's label."""
        numeric = numeric_columns(block)
        labels = [escape(phrase(label, self.document.lang)) for label in block.header]

        def row(tag: str, cells: Sequence[b.Inline]) -> str:
            written = (
                f'<{tag} class="{"right" if right else "left"}" data-label="{label}">'
                f"{self.inline(cell)}</{tag}>"
                for right, label, cell in zip(numeric, labels, cells, strict=True)
            )
            return f"<tr>{''.join(written)}</tr>"

        head = row("th", block.header) if any(block.header) else ""
        body = "".join(row("td", cells) for cells in block.rows)
        columns = zip(numeric, zip(block.header, *block.rows, strict=True), strict=True)
        size = sum(self.column_width(cells, right) + _CELL_PADDING for right, cells in columns)
        kinds = ["table", *(kind for kind, most in _STACKED_TABLES.items() if size > most)]
        return f'<div class="{" ".join(kinds)}"><table{_fitted(size)}>{head}{body}</table></div>'

    def column_width(self, cells: Sequence[b.Inline], numeric: bool) -> float:
        """The least that it needs: prose wraps at its spaces, and numbers and formulas do not."""

        def least(cell: b.Inline, wraps: bool) -> float:
            if isinstance(cell, t.Node):
                run = self.boxes(cell, inline=True)
                return max(map(width, self.break_lines(run, _UNBROKEN_WIDTH) if wraps else [run]))
            text = plain_text(self, cell)
            return max(map(text_width, text.split() if wraps else [text]), default=0)

        return max(least(cell, k == 0 or not numeric) for k, cell in enumerate(cells))

    def figure(self, address: str, caption: b.Inline) -> str:
        picture = f'<img src="{address}" alt="{escape(phrase(caption, self.document.lang))}">'
        return f"<figure>{picture}<figcaption>{self.inline(caption)}</figcaption></figure>"

    def page(self, title: str, parts: list[str]) -> str:
        # The two "ignore" classes keep a notebook's MathJax away from dollar signs in names.
        start = f'<div class="symreg tex2jax_ignore mathjax_ignore" lang="{self.document.lang}">'
        style = f"<style>{_asset('page.css')}</style>"
        return "\n".join([style, start, f"<h1>{title}</h1>", *parts, "</div>"])


class Page(Cell):
    """A whole page, which adds links, the buttons that copy LaTeX, and the playground."""

    @cached_property
    def anchored(self) -> set[str]:
        return set()

    def inline(self, item: b.Inline) -> str:
        written = super().inline(item)
        return (
            f'<a href="#step-{written.strip("()")}">{written}</a>'
            if isinstance(item, Ref)
            else written
        )

    def number(self, label: str) -> str:
        """An exercise repeats its steps in the solutions, and links lead to the first."""
        if (number := self.numbers.get(label)) and label not in self.anchored:
            self.anchored.add(label)
            return f'<span class="number" id="step-{number.strip("()")}">{number}</span>'
        return super().number(label)

    def heading(self, number: int, title: str) -> str:
        return f'<h2 id="section-{number}">{number}&emsp;{title}</h2>'

    def contents(self) -> list[str]:
        titles = [block.title for block in self.document.blocks if isinstance(block, b.Heading)]
        if len(titles) < _FEWEST_IN_CONTENTS:
            return []
        items = "".join(
            f'<li><a href="#section-{number}">{self.inline(title)}</a></li>'
            for number, title in enumerate(titles, 1)
        )
        return [f'<nav aria-label="{self.inline(b.say("page.contents"))}"><ol>{items}</ol></nav>']

    def copy_button(self, tree: t.Node) -> str:
        source = escape(join(self.boxes(tree, dialect=LATEX)).text.strip())
        hint = self.inline(b.say("page.copy"))
        return f'<button class="copy" data-latex="{source}" title="{hint}">TeX</button>'

    def playground(self, block: b.Playground) -> str:
        prefix = "playground."
        words = catalogue(self.document.lang).items()
        words_used = {k.removeprefix(prefix): text for k, text in words if k.startswith(prefix)}
        settings = _script_json(block.settings() | {"words": words_used})
        script = "".join(map(_asset, ("chart.js", "descent.js", "playground.js")))
        return (
            f'<div class="playground"><script type="application/json">{settings}</script></div>\n'
            f'<script type="module">{script}</script>'
        )

    def page(self, title: str, parts: list[str]) -> str:
        plain = escape(phrase(self.document.title, self.document.lang))
        body = super().page(title, self.contents() + parts)
        return (
            f'<!DOCTYPE html>\n<html lang="{self.document.lang}">\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            '<meta name="color-scheme" content="light dark">\n'
            f"<title>{plain}</title>\n<body>\n{body}\n"
            f"<script>{_asset('page.js')}</script>\n</body>\n</html>\n"
        )
