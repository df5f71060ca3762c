"""A document as LaTeX: a whole file, or a fragment to `\\input`."""

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.document import blocks as b
from symreg.document.boxes import Run, join, width
from symreg.document.dialects import LATEX
from symreg.document.escapes import KOREAN, latex_text, text_width
from symreg.document.terminal import plain_text
from symreg.document.writer import MARKS, Writer, numeric_columns

_PACKAGES = "amsmath,amssymb,booktabs,graphicx,iftex,longtable"
# XeLaTeX and LuaLaTeX read Unicode as it is, and under T1 would silently print other letters.
_ENCODING = r"\ifPDFTeX\usepackage[T1]{fontenc}\fi"
_SLIDE_WIDTH = 25.0  # ems; a fragment may stand on a slide, which is narrower than any article
# When beamer fills a frame, it does not count what hangs below the last baseline.
_ABOVE_BASELINE = "[b]"
_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage{lmodern}
\usepackage[a4paper,margin=2.2cm]{geometry}
%s
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
\begin{document}
"""
# amsmath moves a tag to a line of its own when the formula leaves no room for it.
_SETUP = r"""\allowdisplaybreaks \sloppy \setcounter{MaxMatrixCols}{30}
\def\why#1#2{\tag*{{\small #1}\makebox[2.2em][r]{#2}}}"""
# Within a frame, beamer prints no sections.
_ON_SLIDES = r"""\ifdefined\frametitle
\def\section*#1{\par\medbreak{\bfseries #1\par}\nobreak} \let\subsection\section
\fi"""


def _shrunk_to_fit(run: Run, room: float) -> str:
    """Shrink what cannot be broken, such as a wide matrix, to the room that there is."""
    text = join(run).text.strip()
    if width(run) <= room:
        return text
    before_sign = "{}" * (run[0].penalty is not None)
    return rf"\resizebox{{{room:.0f}em}}{{!}}{{$\displaystyle {before_sign}{text}$}}"


def _aligned(rows: list[str], ends: list[bool]) -> str:
    """A page may end only where a formula `ends`: part of an equation would read as a false one."""
    breaks = [" \\\\\n" if is_end else " \\\\*\n" for is_end in ends]
    body = "".join(row + after for row, after in zip(rows, [*breaks, "\n"], strict=True))
    return f"\\begin{{align*}}\n{body}\\end{{align*}}"


class Article(Writer):
    line = LATEX.line
    figure_height = "8cm"
    new_page = "\\newpage\n"

    def escape(self, text: str) -> str:
        return latex_text(text)

    def math(self, tree: t.Node) -> str:
        run = self.boxes(tree, inline=True)
        if width(run) < self.line / 2:
            return f"${join(run).text.strip()}$"
        gaps = [box.text + r"\allowbreak " * (box.penalty is not None) for box in run]
        return f"${''.join(gaps).strip()}$"

    def text_width(self, item: b.Inline) -> float:
        return text_width(plain_text(self, item))

    def heading(self, number: int, title: str) -> str:
        return rf"\subsection*{{\raggedright {number}\quad {title}}}"

    def display(self, block: b.Display) -> str:
        room = self.line - block.boxed
        runs = self.display_lines(block, room)
        rows = [_shrunk_to_fit(run, room) for run in runs]
        if rows[1:] and not block.boxed:
            starts = [run[0] != LATEX.indent for run in runs]
            return _aligned([f"& {row}" for row in rows], starts[1:])
        body = " \\\\\n".join(f"& {row}" for row in rows)
        body = f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}" if rows[1:] else rows[0]
        return rf"\[ \boxed{{{body}}} \]" if block.boxed else rf"\[ {body} \]"

    def annotation(self, step: Step) -> str:
        mark = latex_text(MARKS[step.verdict]).replace(r"\ensuremath{\checkmark}", r"\checkmark")
        reason = f"{self.inline(self.reason(step))} {mark}".strip()
        if self.text_width(self.reason(step)) > self.line - 5:
            reason = rf"\parbox[t]{{0.8\linewidth}}{{\raggedleft {reason}}}"
        return rf" \why{{{reason}}}{{{self.numbers.get(step.label, '')}}}"

    def steps(self, block: b.Steps) -> str:
        groups = []
        for group in self.align_steps(block.steps, self.line):
            room = self.line - max(width(left) for left, _, _ in group)
            rows = [
                f"{join(left).text.strip()} &{_shrunk_to_fit(right, room)}"
                + (self.annotation(step) if step else "")
                for left, right, step in group
            ]
            groups.append(_aligned(rows, [row.step is not None for row in group[:-1]]))
        return "\n".join(groups)

    def table(self, block: b.Table) -> str:
        columns = zip(block.header, *block.rows, strict=True)
        sizes = [max(map(self.text_width, column)) + 1.1 for column in columns]
        spec = ["r" if right else "l" for right in numeric_columns(block)]
        longest, excess = sizes.index(max(sizes)), sum(sizes) - self.line
        if 0 < excess < sizes[longest] - 12:
            spec[longest], excess = f"p{{{sizes[longest] - excess - 1.1:.0f}em}}", 0
        head, *rows = (
            " & ".join(map(self.inline, r)) + r" \\" for r in (block.header, *block.rows)
        )
        top = [r"\toprule", *([head, r"\midrule"] if any(block.header) else [])]

        def tabular(kind: str, body: list[str]) -> str:
            place = _ABOVE_BASELINE * (kind == "tabular")
            lines = [rf"\begin{{{kind}}}{place}{{{''.join(spec)}}}", *top, *body, r"\bottomrule"]
            return "\n".join([*lines, rf"\end{{{kind}}}"])

        if excess <= 0 and len(rows) > 15:
            return tabular("longtable", rows)
        parts = [tabular("tabular", rows[k : k + 30]) for k in range(0, len(rows) or 1, 30)]
        if excess > 0:
            parts = [rf"\resizebox{{\linewidth}}{{!}}{{{part}}}" for part in parts]
        return "\n".join(f"\\begin{{center}}\n{part}\n\\end{{center}}" for part in parts)

    def figure(self, address: str, caption: b.Inline) -> str:
        size = rf"width=0.9\linewidth,height={self.figure_height},keepaspectratio"
        picture = rf"\includegraphics[{size}]{{{address}}}"
        body = rf"\centering {picture}\par\small {self.inline(caption)}"
        return rf"\medskip\noindent\parbox{_ABOVE_BASELINE}{{\linewidth}}{{{body}}}\medskip"

    def page(self, title: str, parts: list[str]) -> str:
        body = rf"\section*{{\raggedright {title}}}"
        for part in parts:
            # A blank line before a display would start an empty paragraph.
            body += ("\n" if part.startswith((r"\[", r"\begin{align")) else "\n\n") + part
        packages = _PACKAGES + ",kotex" * bool(KOREAN.search(body))
        return self.wrap(body, rf"\usepackage{{{packages}}} {_ENCODING}")

    def wrap(self, body: str, packages: str) -> str:
        return _PREAMBLE % packages + f"{_SETUP}\n{body}\n\\end{{document}}\n"


class Fragment(Article):
    line = _SLIDE_WIDTH
    figure_height = r"0.5\textheight"

    def wrap(self, body: str, packages: str) -> str:
        return f"% Needs {packages}\n\\begingroup\n{_SETUP}\n{_ON_SLIDES}\n{body}\n\\endgroup\n"
