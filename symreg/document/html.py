"""A document as one HTML page that needs no network, or as a Jupyter cell's output."""

import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from symreg.core import tree as t
from symreg.core.errors import printable
from symreg.core.steps import Step
from symreg.document import blocks as b
from symreg.document.boxes import Run, join, lines
from symreg.document.catalogue import catalogue
from symreg.document.dialects import LATEX, MATHML
from symreg.document.terminal import phrase
from symreg.document.writer import MARKS, Writer, numeric_columns

_UNBROKEN_WIDTH = 14  # ems of a formula that the browser must keep on one line


def _asset(name: str) -> str:
    return files("symreg.document").joinpath("assets", name).read_text("utf-8")


def _math_elements(run: Run, display: bool = True) -> str:
    """One element for each stretch that must stay together, so that the browser can wrap."""
    style = ' displaystyle="true"' if display else ""
    return "".join(
        f"<math{style}>{join(part).text}</math>" for part in lines(run, _UNBROKEN_WIDTH) if part
    )


def _script_json(value: object) -> str:
    """JSON that cannot end the element around it."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")


class Cell(Writer):
    """HTML with no scripts, for a notebook."""

    dialect = MATHML

    def escape(self, text: str) -> str:
        return escape(printable(text))

    def math(self, tree: t.Node) -> str:
        return _math_elements(self.boxes(tree, inline=True), display=False)

    def heading(self, number: int, title: str) -> str:
        return f"<h2>{number}&emsp;{title}</h2>"

    def paragraph(self, text: str) -> str:
        return f"<p>{text}</p>"

    def copy_button(self, tree: t.Node) -> str:
        return ""

    def display(self, block: b.Display) -> str:
        parts = "".join(
            f"<span>{_math_elements(self.boxes(f))}{self.copy_button(f)}</span>"
            for f in block.formulas
        )
        return f'<div class="display{" boxed" * block.boxed}">{parts}</div>'

    def steps(self, block: b.Steps) -> str:
        return self.chain(block.steps)

    def chain(self, steps: Sequence[Step]) -> str:
        rows = []
        for line in self.split_steps(steps):
            step = line.step
            verdict = self.inline(b.say(f"page.verdict.{step.verdict}")) if step.verdict else ""
            mark = f'<span class="verdict {step.verdict}" title="{verdict}">'
            mark += f"{MARKS[step.verdict] or verdict}</span>"
            number = f'<span class="number">{self.numbers.get(step.label, "")}</span>'
            why = (
                f"{self.inline(self.reason(step))} {mark}{number}{self.copy_button(step.statement)}"
            )
            cells = {
                "left": _math_elements(line.left),
                "right": _math_elements(line.right),
                "why": why,
            }
            rows += [f'<div class="{kind}">{cell}</div>' for kind, cell in cells.items()]
            if step.substeps:
                summary = f"<summary>{self.inline(b.say('page.substeps'))}</summary>"
                rows.append(f"<details>{summary}{self.chain(step.substeps)}</details>")
        return f'<div class="steps">{"".join(rows)}</div>'

    def table(self, block: b.Table) -> str:
        sides = ["right" if right else "left" for right in numeric_columns(block)]

        def row(tag: str, cells: Sequence[b.Inline]) -> str:
            pairs = zip(sides, map(self.inline, cells), strict=True)
            return "<tr>" + "".join(f'<{tag} class="{s}">{c}</{tag}>' for s, c in pairs) + "</tr>"

        head = row("th", block.header) if any(block.header) else ""
        body = "".join(row("td", cells) for cells in block.rows)
        return f'<div class="table"><table>{head}{body}</table></div>'

    def figure(self, address: str, caption: b.Inline) -> str:
        picture = f'<img src="{address}" alt="{escape(phrase(caption, self.document.lang))}">'
        return f"<figure>{picture}<figcaption>{self.inline(caption)}</figcaption></figure>"

    def page(self, title: str, parts: list[str]) -> str:
        # The two "ignore" classes keep a notebook's MathJax away from dollar signs in names.
        start = f'<div class="symreg tex2jax_ignore mathjax_ignore" lang="{self.document.lang}">'
        style = f"<style>{_asset('page.css')}</style>"
        return "\n".join([style, start, f"<h1>{title}</h1>", *parts, "</div>"])


class Page(Cell):
    """A whole page, which adds the buttons that copy LaTeX, and the playground."""

    def copy_button(self, tree: t.Node) -> str:
        source = escape(join(self.boxes(tree, dialect=LATEX)).text.strip())
        hint = self.inline(b.say("page.copy"))
        return f'<button class="copy" data-latex="{source}" title="{hint}">TeX</button>'

    def playground(self, block: b.Playground) -> str:
        prefix = "playground."
        words = catalogue(self.document.lang).items()
        words_used = {k.removeprefix(prefix): text for k, text in words if k.startswith(prefix)}
        settings = _script_json(block.settings() | {"words": words_used})
        return (
            f'<div class="playground"><script type="application/json">{settings}</script></div>\n'
            f'<script type="module">{_asset("playground.js")}</script>'
        )

    def page(self, title: str, parts: list[str]) -> str:
        plain = escape(phrase(self.document.title, self.document.lang))
        return (
            f'<!DOCTYPE html>\n<html lang="{self.document.lang}">\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{plain}</title>\n<body>\n{super().page(title, parts)}\n"
            f"<script>{_asset('page.js')}</script>\n</body>\n</html>\n"
        )
