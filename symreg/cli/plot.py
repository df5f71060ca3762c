"""`symreg plot`"""

import click


@click.command()
def plot() -> None:
    raise NotImplementedError
