"""`symreg check`"""

import sys
from typing import Any

import click

from symreg.cli.options import assignments, echo_json, json_option, lang_option, model_options


@click.command()
@model_options
@click.option(
    "--gradient",
    metavar="NAME=FORMULA",
    multiple=True,
    callback=assignments,
    help="Your derivative of the loss for one parameter, such as 'b=-2*sum(y - m*x - b)'.",
)
@click.option("--steps", metavar="FILE", help="Your derivation: plain text, LaTeX or Markdown.")
@lang_option
@json_option
def check(gradient: dict[str, str], as_json: bool, **options: Any) -> None:
    """Check your gradient or derivation, or symreg's methods against each other."""
    from symreg.api.check import check

    report = check(gradient=gradient or None, **options)
    if as_json:
        echo_json(report.to_json())
    else:
        click.echo(str(report))
    sys.exit(0 if report else 1)
