"""Documents, printed as text, LaTeX, Markdown or HTML, in each language."""

from symreg.core.notation import Notation
from symreg.core.tree import Node
from symreg.document.boxes import join
from symreg.document.dialects import LATEX, UNICODE
from symreg.document.files import picture, write_file
from symreg.document.formula import typeset
from symreg.document.output import Printable, for_notebook, format_of, render, save
from symreg.document.terminal import phrase
from symreg.document.writer import steps_in

__all__ = [
    "Printable",
    "for_notebook",
    "format_of",
    "latex",
    "phrase",
    "picture",
    "render",
    "save",
    "steps_in",
    "unicode",
    "write_file",
]


def latex(tree: Node, notation: Notation | None = None) -> str:
    return join(typeset(tree, notation or Notation(), LATEX)).text.strip()


def unicode(tree: Node, notation: Notation | None = None) -> str:
    return join(typeset(tree, notation or Notation(), UNICODE)).text
