"""`symreg export`"""

from typing import Any

import click

from symreg.cli.options import model_options


@click.command()
@model_options
@click.option(
    "--to",
    type=click.Choice(["numpy", "c", "js"]),
    help="The language (default: by the suffix of -o, or numpy).",
)
@click.option("-o", "--output", metavar="FILE", help="Write the code to a .py, .c or .js file.")
def export(**options: Any) -> None:
    """Write a model's loss, gradient and Hessian as standalone code."""
    from symreg.api.export import export

    source = export(**options)
    if not options["output"]:
        click.echo(source, nl=False)
