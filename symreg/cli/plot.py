"""`symreg plot`"""

from typing import Any

import click

from symreg.cli.options import assignments, bounds_option, lang_option, model_options


@click.command()
@model_options
@click.option(
    "--kind",
    help="fit (default), residuals, squares, likelihood, contour, surface, rates, history, "
    "overfit or correlation.",
)
@click.option("-o", "--output", metavar="FILE", required=True, help="A .png, .svg or .pdf file.")
@click.option(
    "--start", metavar="A=1,B=2", multiple=True, callback=assignments, help="Where descent starts."
)
@bounds_option
@click.option("--xscale", help="linear or log. Default: log for an input that spans decades.")
@click.option("--yscale", help="linear or log.")
@click.option("--rate", type=float, help="The learning rate. Default: derived from the Hessian.")
@click.option("--max-steps", type=int, help="Draw this many steps or epochs.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For shuffles, splits and folds.")
@lang_option
def plot(**options: Any) -> None:
    """Draw the fit of MODEL to DATA, its loss or its descent."""
    from symreg.api import plot as api

    api.plot(**options)
