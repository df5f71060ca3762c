"""What a page says of the changes that were made to a table as it was read."""

from collections.abc import Iterator

from symreg.core.errors import quote
from symreg.document.blocks import Paragraph, say


def adjustments(summary_rows: int, outcomes: tuple[str, ...]) -> Iterator[Paragraph]:
    if summary_rows:
        yield Paragraph((say("table.summary_rows", count=f"{summary_rows:,}"),))
    if outcomes:
        zero, one = map(quote, outcomes)
        yield Paragraph((say("table.outcomes", zero=zero, one=one),))
