"""`symreg.demo`"""

from __future__ import annotations

from pathlib import Path

from symreg.api.derive import Derivation, derive
from symreg.api.plot import plot

MODEL = "y = m*x + b"
# Made-up marks (y) in a test, after hours (x) of study.
DATA = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [41, 52, 50, 63, 69, 68, 82, 85]}


def demo(output: str | Path | None = None, lang: str = "en") -> Derivation:
    """Derive a line, descend on its gradient and verify the result. `output` takes a figure."""
    if output:
        plot(MODEL, DATA, output=output, lang=lang)
    return derive(MODEL, DATA, lang=lang)
