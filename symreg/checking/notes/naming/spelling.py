"""The many spellings of one name: θ₀, theta_0 and \\theta_0; ŷ, yhat and \\hat{y}_i."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from symreg.core import tree as t
from symreg.core.lexicon import GREEK, fold

INDICES = ("i", "j", "k", "l")

_SPELT = str.maketrans({letter: name for name, letter in GREEK.items()} | dict.fromkeys("_, "))
_ACCENTED = {
    "hat": re.compile(r"(.+?)(?:\u0302|_?hat|_?pred)(_.+|\d*|i)"),
    "bar": re.compile(r"(.+?)(?:\u0304|\u0305|_?bar|_?mean|_avg)(_.+|\d*)|mean_?(.+)()"),
    "star": re.compile(r"(.+?)(?:_star|_opt|_min|_new|_old|_next)()"),
}


class Key(NamedTuple):
    """A name in the form that all its spellings share."""

    text: str
    accent: str = ""


def canonical(text: str) -> str:
    """Greek letters spelt out, and no underscores: θ₀ and theta_0 are both theta0."""
    return fold(text).translate(_SPELT)


def is_rate(name: t.Name) -> bool:
    return canonical(name.text) in ("alpha", "eta", "gamma", "lr", "rate", "learningrate")


def readings(name: t.Name, numbers: Mapping[str, int]) -> list[tuple[Key, str]]:
    """What a name may be, each with the row index that it then carries, most literal first.

    `numbers` gives values to subscripts, such as the j of θ_j.
    """
    forms = [(name.text, str(name.accent))]
    for accent, pattern in _ACCENTED.items():
        if not name.accent and (
            found := pattern.fullmatch(unicodedata.normalize("NFD", name.text))
        ):
            forms.append(
                (unicodedata.normalize("NFC", "".join(filter(None, found.groups()))), accent)
            )
    options = []
    for text, accent in forms:
        stem, _, below = text.partition("_")
        if re.fullmatch("[ijkl,_]+", below):
            below = "".join(str(numbers.get(letter, letter)) for letter in below)
        options.append((Key(canonical(stem + below), accent), ""))
        for index, rest in ((below[-1:], below[:-1]), (below[:1], below[1:])):
            if index in INDICES:
                options.append((Key(canonical(stem + rest), accent), index))
        if not below and len(stem) == 2 and stem[1] == "i":
            options.append((Key(canonical(stem[0]), accent), "i"))
    return options


def defined_key(name: t.Name) -> Key:
    """The key under which a definition of this name is kept: r for r_i, and ŷ for y_hat."""
    indexed = re.search(r"_i$|_i[,\d]|[,\d]i$", name.text)
    options = [key for key, index in readings(name, {}) if bool(index) == bool(indexed)]
    return options[-1] if options else Key(canonical(name.text), name.accent)
