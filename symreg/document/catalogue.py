"""The wording of documents, in each language."""

import tomllib
from collections import ChainMap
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
def _pages(lang: str) -> list[str]:
    if lang not in LANGUAGES:
        raise OptionError(f"there is no language {quote(lang)}. Choose en or ko.")
    folder = files("symreg.document").joinpath("text", lang)
    return [page.read_text("utf-8") for page in folder.iterdir()]


@cache
def _parsed(page: str) -> dict[str, str]:
    return dict(entries(tomllib.loads(page)))


@cache
def catalogue(lang: str) -> dict[str, str]:
    return {key: text for page in _pages(lang) for key, text in _parsed(page).items()}


@cache
def wording(lang: str, key: str) -> str:
    """One entry. Parsing is slow, so only the pages that have its section are parsed."""
    header = f"[{key.partition('.')[0]}"
    return ChainMap(*(_parsed(page) for page in _pages(lang) if header in page))[key]
