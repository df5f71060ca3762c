"""The many spellings of one name: θ₀, theta_0 and \\theta_0; ŷ, yhat and \\hat{y}_i."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from symreg.checking.notes.naming.usage import LOSSES
from symreg.core import tree as t
from symreg.core.lexicon import GREEK, fold

MOST_SCRIPTS = 5
NEW = ("0", "new", "*", "n+1", "h")  # what marks an observation that is not in the table
NEXT = re.compile(r"[a-z]\+1|new|next")  # what marks the iterate after this one

_SPELT = str.maketrans({letter: name for name, letter in GREEK.items()} | dict.fromkeys("_, ^"))
_ACCENTED = {
    "hat": re.compile(r"(.+?)(?:\u0302|_?hat|_?pred)(_.+|\d*|i)"),
    "bar": re.compile(r"(.+?)(?:\u0304|\u0305|_?bar|_?mean|_avg)(_.+|\d*)|mean_?(.+)()"),
    "star": re.compile(r"(.+?)(?:_star|_opt|_min)()"),
}
_ESTIMATOR = re.compile(r"(?i)ols|mle?|ls|map|ridge|lasso|[gw]ls|true")


class Key(NamedTuple):
    """A name in the form that all its spellings share."""

    text: str
    accent: str = ""
    bold: bool = False


class Spelling(NamedTuple):
    key: Key
    scripts: tuple[str, ...] = ()  # those that are no part of the name; one above comes first
    is_literal: bool = False  # a letter that may be an index is taken for part of the name
    estimator: str = ""  # the method that its script names, such as "ols"


@lru_cache(maxsize=4096)
def canonical(text: str) -> str:
    """Greek letters spelt out, and no underscores: θ₀ and theta_0 are both theta0."""
    return fold(text).translate(_SPELT)


def scripts_in(below: str, letters: Collection[str]) -> list[str]:
    """ij and i,j are two scripts, and so is i1, but xy and 10 are one."""
    found: list[str] = []
    for piece in filter(None, re.split("[_,]", below)):
        singles = re.findall(r"\d+|.", piece)
        apart = all(single in letters or single.isdigit() for single in singles)
        found += singles if apart and piece not in ("min", "max", "in") else [piece]
    return found


def is_index(script: str, letters: Collection[str]) -> bool:
    return script.isdigit() or script in NEW or re.sub(r"[-+]\d$", "", script) in letters


def spellings(name: t.Name, letters: Collection[str]) -> Iterator[Spelling]:
    """What a name may be, the most literal first. `letters` are those that may be indices."""
    forms = [(name.text, str(name.accent))]
    for accent, pattern in _ACCENTED.items():
        found = pattern.fullmatch(unicodedata.normalize("NFD", name.text))
        if found and not name.accent:
            text = unicodedata.normalize("NFC", "".join(filter(None, found.groups())))
            forms.append((text, accent))
    above = [counter.text for counter in t.names(*name.sup)]
    for text, accent in forms:
        stem, _, below = text.partition("_")
        scripts = [*above, *scripts_in(below, letters)]
        if accent == "bar" and scripts in (["n"], ["N"], ["i"]):
            scripts = []  # the size of the sample, or the index that was averaged over
        if scripts == ["n"] and stem in (*LOSSES, "ell", "l"):
            scripts = []
        if scripts == ["n"] and stem in ("I", "Ical"):
            stem, scripts = f"{stem}N", []
        if len(stem) == 2 and stem[1] == "i" and not scripts:
            yield Spelling(Key(stem, accent, bool(name.shape)))
            stem, scripts = stem[0], ["i"]
        loose = [k for k, script in enumerate(scripts[:MOST_SCRIPTS]) if is_index(script, letters)]
        for count in range(len(loose) + 1):
            for chosen in combinations(loose, count):
                kept = "".join(script for k, script in enumerate(scripts) if k not in chosen)
                key = Key(canonical(stem + kept), accent, bool(name.shape))
                is_literal = any(scripts[k] in letters for k in loose if k not in chosen)
                yield Spelling(key, tuple(scripts[k] for k in chosen), is_literal)
        for label in filter(_ESTIMATOR.fullmatch, scripts):
            rest = "".join(script for script in scripts if script != label)
            is_plain = label == "true" or (stem in LOSSES and not accent)
            key = Key(canonical(stem + rest), "" if is_plain else "hat", bool(name.shape))
            yield Spelling(key, estimator=label.lower())


def defined_as(name: t.Name, letters: Collection[str]) -> Spelling:
    """How a definition of this name is kept: r with the index i for r_i, and ŷ for y_hat."""
    options = list(spellings(name, letters))
    lettered = [o for o in options if {*o.scripts} <= {*letters} and not o.estimator]
    return max(lettered, key=lambda option: (bool(option.key.accent), len(option.scripts)))


def without_hats(tree: t.Node) -> t.Node:
    if isinstance(tree, t.Name):
        text = re.sub("_?hat|\u0302", "", tree.text)
        return replace(
            tree, text=text, accent="" if tree.accent in ("hat", "star") else tree.accent
        )
    return t.map_children(tree, without_hats)
