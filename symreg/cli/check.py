"""`symreg check`"""

import glob
import os
import sys
from typing import Any

import click

from symreg.cli.options import assignments, json_option, lang_option, model_options, report
from symreg.core.errors import OptionError, quote


@click.command()
@model_options
@click.option(
    "--gradient",
    metavar="NAME=FORMULA",
    multiple=True,
    callback=assignments,
    help="Your derivative of the loss for one parameter, such as 'b=-2*sum(y - m*x - b)'.",
)
@click.option(
    "--steps",
    metavar="FILE",
    multiple=True,
    help="Your derivation: text, LaTeX or Markdown. For a class, repeat it or quote a pattern.",
)
@click.option("-o", "--output", metavar="FILE", help="Save as .txt, .md, .tex, .html or .pdf.")
@lang_option
@json_option
def check(gradient: dict[str, str], as_json: bool, output: str | None, **options: Any) -> None:
    """Check your gradient or derivation, or symreg's methods against each other."""
    from symreg.api.check import check

    steps = options["steps"] = options["steps"] or None
    read = (path for pattern in steps or () for path in (pattern, *glob.glob(pattern)))
    if output and os.path.realpath(output) in map(os.path.realpath, read):
        raise OptionError(f"-o would overwrite your steps, {quote(output)}. Name another file.")
    passed = report(lambda: check(gradient=gradient or None, **options), output, as_json)
    sys.exit(0 if passed else 1)
