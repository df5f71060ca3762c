"""A problem's functions as source code that needs nothing of symreg."""

from symreg.core.errors import OptionError, quote
from symreg.core.problem import Problem
from symreg.kernels.export.to_c import c_source
from symreg.kernels.export.to_js import js_source
from symreg.kernels.export.to_numpy import numpy_source

_PRINTERS = {"numpy": numpy_source, "c": c_source, "js": js_source}


def export_source(problem: Problem, to: str) -> str:
    if to not in _PRINTERS:
        raise OptionError(f"--to takes numpy, c or js, not {quote(str(to))}.")
    return _PRINTERS[to](problem)
