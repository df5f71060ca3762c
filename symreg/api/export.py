"""`symreg.export`"""

from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from symreg.api.model import Model, Options, prepare
from symreg.core.errors import OptionError, quote
from symreg.document import write_file
from symreg.kernels.export import export_source

_SUFFIXES = {".py": "numpy", ".c": "c", ".js": "js", ".mjs": "js"}


def export(
    model: str | Model,
    data: Any = None,
    *,
    to: str | None = None,
    output: str | PathLike[str] | None = None,
    **options: Unpack[Options],
) -> str:
    """Source code for a model's loss and derivatives, which is also written to `output`.

    `to` is "numpy", "c" or "js". By default it follows the suffix of `output`, or is "numpy".
    `data` only says which names are columns, and gives the levels of categories.
    """
    implied = _SUFFIXES.get(Path(output).suffix.lower()) if output else "numpy"
    if output and not (to or implied):
        raise OptionError(f"{quote(str(output))} does not end in .py, .c or .js. Give --to.")
    if output and implied and to in set(_SUFFIXES.values()) - {implied}:
        raise OptionError(f"{quote(str(output))} is a name for {implied} code, but --to is {to}.")
    problem, _ = prepare(model, data, **options)
    source = export_source(problem, to or implied or "")
    if output:
        write_file(output, source)
    return source
