"""The wording of documents, in each language."""

import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from symreg.core.errors import OptionError, quote

LANGUAGES = ("en", "ko")


def entries(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from entries(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


@cache
def catalogue(lang: str) -> dict[str, str]:
    if lang not in LANGUAGES:
        raise OptionError(f"there is no language {quote(lang)}. Choose en or ko.")
    pages = files("symreg.document").joinpath("text", lang).iterdir()
    tables = (tomllib.loads(page.read_text("utf-8")) for page in pages)
    return {key: text for table in tables for key, text in entries(table)}
