"""Documents as strings and as files."""

import base64
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path

from symreg.core.errors import OptionError, quote
from symreg.document import html, markdown, terminal, tex
from symreg.document.blocks import Document, Figure
from symreg.document.files import StrPath, picture, require_writable, write_file
from symreg.document.writer import Writer

_WRITERS: dict[str, type[Writer]] = {
    "text": terminal.Terminal,
    "tex": tex.Article,
    "fragment": tex.Fragment,
    "md": markdown.Markdown,
    "html": html.Page,
    "cell": html.Cell,
}
_SUFFIXES = {".txt": "text", ".tex": "tex", ".md": "md", ".html": "html", ".pdf": "pdf"}


def render(document: Document, format: str = "text") -> str:
    """HTML holds its figures. The other formats show them only when they are saved."""
    if format not in _WRITERS:
        raise OptionError(
            f"there is no format {quote(format)}. Choose text, tex, fragment, md or html."
        )

    def embed(figure: Figure) -> str:
        return (
            "data:image/svg+xml;base64," + base64.b64encode(picture(figure.draw(), "svg")).decode()
        )

    return _WRITERS[format](document, embed if format in ("html", "cell") else None).write()


def for_notebook(document: Document) -> str:
    return html.or_as_text(render(document, "cell"), render(document))


def format_of(path: StrPath, fragment: bool = False) -> str:
    """The format that a file's suffix picks, if the file can be written."""
    format = _SUFFIXES.get(Path(path).suffix.lower())
    if format is None:
        raise OptionError(f"{quote(str(path))} must end in one of {', '.join(_SUFFIXES)}.")
    if fragment and format != "tex":
        raise OptionError("a fragment is LaTeX, so its file must end in .tex.")
    require_writable(path)
    return "fragment" if fragment else format


def save(document: Document, path: StrPath, fragment: bool = False) -> None:
    """The suffix picks the format. LaTeX and Markdown keep their figures in NAME-figures/."""
    format, target = format_of(path, fragment), Path(path)
    if format == "pdf":
        return write_file(target, _compile(document))
    if format in ("text", "html"):
        return write_file(target, render(document, format))
    folder = re.sub(r"[^\w-]", "-", target.stem) + "-figures"
    kind, pictures = "png" if format == "md" else "pdf", {}

    def store(figure: Figure) -> str:
        pictures[address := f"{folder}/{figure.name}.{kind}"] = picture(figure.draw(), kind)
        return address

    text = _WRITERS[format](document, store).write()
    for address, content in pictures.items():
        write_file(target.parent / address, content, make_folder=True)
    return write_file(target, text)


def _compile(document: Document) -> bytes:
    if shutil.which("pdflatex") is None:
        raise OptionError(
            "a PDF needs TeX, and pdflatex was not found. Save as .html and print that."
        )
    with tempfile.TemporaryDirectory() as folder:
        save(document, Path(folder, "page.tex"))
        command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error"]
        done = subprocess.run(
            [*command, "page.tex"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode:
            errors = re.findall("^! (.*)", done.stdout.decode(errors="replace"), re.MULTILINE)
            cause = errors[0] if errors else "no reason given."
            hint = " Install ko.TeX (Debian: texlive-lang-korean)." if "kotex" in cause else ""
            raise OptionError(f"pdflatex failed: {cause}{hint} Saving as .html needs no TeX.")
        return Path(folder, "page.pdf").read_bytes()


class Printable(ABC):
    """A result that prints itself in a terminal, typesets itself in Jupyter, and can be saved."""

    @abstractmethod
    def document(self) -> Document: ...

    def render(self, format: str = "text") -> str:
        """As "text", "tex", "fragment", "md" or "html"."""
        return render(self.document(), format)

    def save(self, path: StrPath, fragment: bool = False) -> None:
        """As .txt, .tex, .md, .html or .pdf. A fragment is LaTeX to `\\input`."""
        save(self.document(), path, fragment)

    def __str__(self) -> str:
        return self.render().rstrip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return for_notebook(self.document())

    def _repr_latex_(self) -> str:
        return self.render("fragment")
