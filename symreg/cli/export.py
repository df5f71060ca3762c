"""`symreg export`"""

import warnings
from typing import Any

import click

from symreg.cli.options import model_options


@click.command()
@model_options
@click.option(
    "--to",
    type=click.Choice(["numpy", "jax", "torch", "c", "h", "js"]),
    help="The library or language, or h for a C header (default: by the suffix of -o, or numpy).",
)
@click.option("--prefix", metavar="NAME", help="Put NAME_ before each name that C links by.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the code to a .py, .js or .c file, the last with its header beside it.",
)
def export(**options: Any) -> None:
    """Write a model's loss, gradient and Hessian as standalone code."""
    from symreg.api.export import export

    with warnings.catch_warnings(record=True) as notes:
        source = export(**options)
    for note in notes:
        click.echo(f"note: {note.message}", err=True)
    if not options["output"]:
        click.echo(source, nl=False)
