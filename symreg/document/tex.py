"""A document as LaTeX: a whole file, or a fragment to `\\input`."""

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.document import blocks as b
from symreg.document.boxes import Run, join, width
from symreg.document.escapes import KOREAN, latex_text, text_width
from symreg.document.terminal import plain_text
from symreg.document.writer import MARKS, Writer, numeric_columns

_PACKAGES = "amsmath,amssymb,booktabs,graphicx,longtable"
_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern}
\usepackage[a4paper,margin=2.2cm]{geometry}
\usepackage{%s}
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
\begin{document}
"""
# amsmath moves a tag to a line of its own when the formula leaves no room for it.
_SETUP = r"""\allowdisplaybreaks \sloppy \setcounter{MaxMatrixCols}{30}
\def\why#1#2{\tag*{{\small #1}\makebox[2.2em][r]{#2}}}"""


def _shrunk_to_fit(run: Run, room: float) -> str:
    """Shrink what cannot be broken, such as a wide matrix, to the room that there is."""
    text = join(run).text.strip()
    if width(run) <= room:
        return text
    return rf"\resizebox{{{room:.0f}em}}{{!}}{{$\displaystyle {text}$}}"


class Fragment(Writer):
    def escape(self, text: str) -> str:
        return latex_text(text)

    def math(self, tree: t.Node) -> str:
        run = self.boxes(tree, inline=True)
        if width(run) < self.dialect.line / 2:
            return f"${join(run).text.strip()}$"
        gaps = [box.text + r"\allowbreak " * (box.penalty is not None) for box in run]
        return f"${''.join(gaps).strip()}$"

    def text_width(self, item: b.Inline) -> float:
        return text_width(plain_text(self, item))

    def heading(self, number: int, title: str) -> str:
        return rf"\subsection*{{\raggedright {number}\quad {title}}}"

    def display(self, block: b.Display) -> str:
        room = self.dialect.line - block.boxed
        rows = [_shrunk_to_fit(row, room) for row in self.display_lines(block, room)]
        body = " \\\\\n".join(f"& {row}" for row in rows)
        if rows[1:] and not block.boxed:
            return f"\\begin{{align*}}\n{body}\n\\end{{align*}}"
        body = f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}" if rows[1:] else rows[0]
        return rf"\[ \boxed{{{body}}} \]" if block.boxed else rf"\[ {body} \]"

    def annotation(self, step: Step) -> str:
        mark = latex_text(MARKS[step.verdict]).replace(r"\ensuremath{\checkmark}", r"\checkmark")
        reason = f"{self.inline(self.reason(step))} {mark}".strip()
        if self.text_width(self.reason(step)) > self.dialect.line - 5:
            reason = rf"\parbox[t]{{0.8\linewidth}}{{\raggedleft {reason}}}"
        return rf" \why{{{reason}}}{{{self.numbers.get(step.label, '')}}}"

    def steps(self, block: b.Steps) -> str:
        groups = []
        for group in self.align_steps(block.steps, self.dialect.line):
            room = self.dialect.line - max(width(left) for left, _, _ in group)
            rows = [
                f"{join(left).text.strip()} &{_shrunk_to_fit(right, room)}"
                + (self.annotation(step) if step else "")
                for left, right, step in group
            ]
            groups.append("\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}")
        return "\n".join(groups)

    def table(self, block: b.Table) -> str:
        columns = zip(block.header, *block.rows, strict=True)
        sizes = [max(map(self.text_width, column)) + 1.1 for column in columns]
        spec = ["r" if right else "l" for right in numeric_columns(block)]
        longest, excess = sizes.index(max(sizes)), sum(sizes) - self.dialect.line
        if 0 < excess < sizes[longest] - 12:
            spec[longest], excess = f"p{{{sizes[longest] - excess - 1.1:.0f}em}}", 0
        head, *rows = (
            " & ".join(map(self.inline, r)) + r" \\" for r in (block.header, *block.rows)
        )
        top = [r"\toprule", *([head, r"\midrule"] if any(block.header) else [])]

        def tabular(kind: str, body: list[str]) -> str:
            lines = [rf"\begin{{{kind}}}{{{''.join(spec)}}}", *top, *body, r"\bottomrule"]
            return "\n".join([*lines, rf"\end{{{kind}}}"])

        if excess <= 0 and len(rows) > 15:
            return tabular("longtable", rows)
        parts = [tabular("tabular", rows[k : k + 30]) for k in range(0, len(rows) or 1, 30)]
        if excess > 0:
            parts = [rf"\resizebox{{\linewidth}}{{!}}{{{part}}}" for part in parts]
        return "\n".join(f"\\begin{{center}}\n{part}\n\\end{{center}}" for part in parts)

    def figure(self, address: str, caption: b.Inline) -> str:
        picture = rf"\includegraphics[width=0.9\linewidth,height=8cm,keepaspectratio]{{{address}}}"
        body = rf"\centering {picture}\par\small {self.inline(caption)}"
        return rf"\medskip\noindent\parbox{{\linewidth}}{{{body}}}\medskip"

    def page(self, title: str, parts: list[str]) -> str:
        body = rf"\section*{{\raggedright {title}}}"
        for part in parts:
            # A blank line before a display would start an empty paragraph.
            body += ("\n" if part.startswith((r"\[", r"\begin{align")) else "\n\n") + part
        return self.wrap(f"{_SETUP}\n{body}\n", _PACKAGES + ",kotex" * bool(KOREAN.search(body)))

    def wrap(self, body: str, packages: str) -> str:
        return f"% Needs \\usepackage{{{packages}}}\n\\begingroup\n{body}\\endgroup\n"


class Article(Fragment):
    def wrap(self, body: str, packages: str) -> str:
        return _PREAMBLE % packages + body + "\\end{document}\n"
