import re
import shutil
import subprocess

import numpy as np
import pytest


@pytest.fixture
def tex_faults(tmp_path):
    """Compile whole LaTeX articles as one, and list each error and overfull line by article."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def faults(articles):
        parts = {
            name: re.split(r"\\(?:begin|end)\{document\}", text) for name, text in articles.items()
        }
        bodies = "".join(rf"\typeout{{PAGE {name}}}{p[1]}\clearpage" for name, p in parts.items())
        preamble = max((p[0] for p in parts.values()), key=len)
        source = rf"{preamble}\begin{{document}}{bodies}\end{{document}}"
        (tmp_path / "all.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "all.tex"]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.decode("latin-1")
        pages = log.split("PAGE ")[1:]
        assert len(pages) == len(articles)
        return [
            (name, line)
            for name, page in zip(articles, pages, strict=True)
            for line in re.findall(r"^(?:!|Overfull \\hbox).*", page, re.MULTILINE)
        ]

    return faults


@pytest.fixture
def value_of():
    """Evaluate text of the model grammar as Python, which shares nothing with symreg."""

    def value(text, library=np, **names):
        functions = ("exp", "log", "sqrt", "sin", "cos", "tanh", "abs", "sign", "sum", "mean", "pi")
        known = {name: getattr(library, name) for name in functions}
        known |= {"min": library.minimum, "max": library.maximum, "atan": library.arctan}
        known["sigmoid"] = lambda z: 1 / (1 + library.exp(-z))
        return eval(text, known | names)

    return value
