"""Regenerate the gallery, or only the chapters named: python derivations/build.py [CHAPTER...]

A chapter is a folder with a `chapter.toml`, which holds the fields of `Chapter` and one table
`[examples.NAME]` with the fields of each `Example`. Every other file in the folder is generated.
"""

import argparse
import inspect
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import symreg
from symreg.document.blocks import Figure, Heading, Playground, say

GALLERY = Path(__file__).resolve().parent
SOURCE = "chapter.toml"
AGREEMENT = Heading(say("derive.data.agreement"))
TARGETS = {"numpy": ("NumPy", ".py"), "c": ("C", ".c"), "js": ("JavaScript", ".js")}
INTRODUCTION = """\
# Gallery

symreg wrote every page of this book. Each chapter lists the commands that print its pages, with
their LaTeX and, for a few examples, the code that `symreg export` writes.
"""
COLOPHON = """\
`python derivations/build.py [CHAPTER...]` regenerates the pages from the `chapter.toml` in each
chapter's folder.
"""


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    model: str
    data: str | None = None  # a path from the root of the repository
    options: dict[str, Any] = field(default_factory=dict)  # keywords of `symreg.derive`
    exports: Sequence[str] = ()  # keys of TARGETS

    @property
    def table(self) -> Path | None:
        return GALLERY.parent / self.data if self.data else None

    @property
    def command(self) -> str:
        words = ["symreg", "derive", self.model, *([self.data] if self.data else [])]
        for key, value in self.options.items():
            if isinstance(value, dict):
                value = [f"{name}={item}" for name, item in value.items()]
            for item in value if isinstance(value, list) else [value]:
                words += [f"--{key.replace('_', '-')}", *([] if item is True else [str(item)])]
        return shlex.join(words)

    @property
    def model_options(self) -> dict[str, Any]:
        """The options that describe the model, without those that only shape the page."""
        of_page = inspect.signature(symreg.derive).parameters
        return {key: value for key, value in self.options.items() if key not in of_page}

    def files(self) -> Iterator[tuple[str, str]]:
        derivation = symreg.derive(self.model, self.table, **self.options)
        # The digits of agreement depend on the machine's rounding.
        kept = takewhile(lambda block: block != AGREEMENT, derivation.blocks)
        blocks = tuple(block for block in kept if not isinstance(block, Figure | Playground))
        derivation = replace(derivation, blocks=blocks)
        yield f"{self.name}.md", derivation.render("md")
        yield f"{self.name}.tex", derivation.render("tex")
        for target in self.exports:
            code = symreg.export(self.model, self.table, to=target, **self.model_options)
            yield self.name + TARGETS[target][1], code


@dataclass(frozen=True)
class Chapter:
    name: str
    title: str
    position: int  # chapters are sorted by it; gaps leave room for new ones
    summary: str
    examples: tuple[Example, ...]

    @classmethod
    def read(cls, source: Path) -> "Chapter":
        fields = tomllib.loads(source.read_text("utf-8"))
        examples = tuple(Example(name, **e) for name, e in fields.pop("examples").items())
        return cls(source.parent.name, examples=examples, **fields)

    def front_page(self) -> str:
        lines = [f"# {self.title}", "", self.summary, ""]
        lines += ["| Derivation | Also as | Command |", "|---|---|---|"]
        for e in self.examples:
            forms = [("LaTeX", ".tex"), *(TARGETS[target] for target in e.exports)]
            links = ", ".join(f"[{label}]({e.name}{suffix})" for label, suffix in forms)
            lines.append(f"| [{e.title}]({e.name}.md) | {links} | `{e.command}` |")
        if any(e.data for e in self.examples):
            lines += ["", "With data, the command also prints how well the methods agree."]
        return "\n".join([*lines, "", "[Contents](../README.md)", ""])

    def files(self) -> dict[str, str]:
        """The text of every generated file, by name."""
        pages = {name: text for example in self.examples for name, text in example.files()}
        return {"README.md": self.front_page()} | pages

    def files_on_disk(self) -> list[Path]:
        return [p for p in (GALLERY / self.name).iterdir() if p.is_file() and p.name != SOURCE]


def chapters() -> dict[str, Chapter]:
    found = sorted(
        map(Chapter.read, GALLERY.glob(f"*/{SOURCE}")), key=lambda c: (c.position, c.name)
    )
    return {chapter.name: chapter for chapter in found}


def contents() -> str:
    lines = [INTRODUCTION]
    for number, chapter in enumerate(chapters().values(), 1):
        lines += [f"## {number}. [{chapter.title}]({chapter.name}/README.md)", ""]
        lines += [chapter.summary, ""]
        lines += [f"- [{e.title}]({chapter.name}/{e.name}.md)" for e in chapter.examples] + [""]
    return "\n".join([*lines, "---", "", COLOPHON])


def build(chapter: Chapter) -> None:
    files = chapter.files()  # first, so that a failure leaves the old pages in place
    for path in chapter.files_on_disk():
        path.unlink()
    for name, text in files.items():
        (GALLERY / chapter.name / name).write_text(text, encoding="utf-8", newline="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    book = chapters()
    parser = argparse.ArgumentParser(description="Regenerate the gallery.")
    parser.add_argument("chapter", nargs="*", help=f"{', '.join(book)}; by default, all of them")
    names = parser.parse_args(arguments).chapter or list(book)
    if unknown := [name for name in names if name not in book]:
        parser.error(f"there is no {unknown[0]}/{SOURCE}. The chapters are {', '.join(book)}.")
    for name in names:
        build(book[name])
    (GALLERY / "README.md").write_text(contents(), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
