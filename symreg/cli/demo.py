"""`symreg demo`"""

import click

from symreg.cli.options import lang_option


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    default="symreg-demo.png",
    show_default=True,
    help="Where to save the figure.",
)
@lang_option
def demo(output: str, lang: str) -> None:
    """Derive, descend, verify and plot, on built-in data."""
    from symreg.api import demo as api

    click.echo(str(api.demo(output, lang)))
    click.echo(f"The figure is in {output}.", err=True)
