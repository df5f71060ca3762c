import shutil
from functools import partial

import numpy as np
import pytest

from tests.deriving.typesetting import faults_in


@pytest.fixture
def tex_faults(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    return partial(faults_in, tmp_path)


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
