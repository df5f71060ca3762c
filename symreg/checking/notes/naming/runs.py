"""A run of letters, which may be one name or a product of several."""

from __future__ import annotations

import re
from dataclasses import replace

from symreg.checking.notes.naming.conventions import COUNTS, RATES
from symreg.checking.notes.naming.iterates import iterate
from symreg.checking.notes.naming.lookup import looked_up
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.reading.syntax import written_names
from symreg.core import tree as t

LONGEST_RUN = 12  # of letters that may be a product


def split_product(reading: Reading, name: t.Name) -> list[t.Name]:
    """The names that a run of letters such as mx_i or Wy stands for.

    They are found apart from the reading, so that the letters which are only tried add no choices.
    """
    if type(name) is t.Name or not 1 < len(name.text.partition("_")[0]) <= LONGEST_RUN:
        return [name]
    state = {key: getattr(reading, key) for key in ("is_applied", "is_rule", "newly", "defining")}
    key = (name, id(reading.chain), *state.values(), *reading.locals)
    splits = reading.context.splits
    if key not in splits:
        apart = Reading(reading.context, reading.chain)
        with apart.within(locals=reading.locals, **state):
            splits[key] = t.unique(map(tuple, _splits(apart, name)))
    return list(reading.choose(("run", name.text), splits[key]))


def _splits(reading: Reading, name: t.Name) -> list[list[t.Name]]:
    """Two small letters that only a convention makes one name, as rx, may also be a product."""
    stem, slot = name.text.partition("_")[0], reading.page.slot(name)
    is_word = stem[2:] and "x" not in stem.lower() and not {*stem} <= {*reading.page.stems, "I"}
    if is_word and slot in reading.page.equations:
        return [[name]]  # it stands alone on the left of a line, as PRSS does
    if not _is_known(reading, name):
        return [_letters(reading, name)]
    found = looked_up(reading, name) if re.fullmatch("[a-z]{2}", stem) else None
    is_sure = not found or found.source == "model" or slot[0] == reading.newly
    is_sure |= slot in reading.context.defined
    return [[name]] if is_sure else [[name], _letters(reading, name)]


def _letters(reading: Reading, name: t.Name) -> list[t.Name]:
    stem = name.text.partition("_")[0]
    for cut in reversed(range(1, len(stem))):
        turned = len(stem[cut:]) - len(stem[cut:].lstrip("'"))
        first = t.Name(stem[: cut + turned], shape=name.shape)
        rest = replace(name, text=name.text[cut + turned :])
        if rest.text[:1].isalpha() and _is_factor(reading, first):
            *more, last = [rest] if _is_known(reading, rest) else _letters(reading, rest)
            if more or _is_known(reading, last) or last.text == "e":
                return [first, *more, last]
    if len(stem) == 2 and stem.isalpha() and reading.may_hold_arrays and stem[0].isupper():
        return [t.Name(stem[0], shape=name.shape), replace(name, text=name.text[1:])]
    return [name]


def _is_factor(reading: Reading, name: t.Name) -> bool:
    """Not every letter that has a convention, or any word would be a product."""
    text = name.text.rstrip("'")
    with reading.within(is_applied=False):  # a bracket follows only the last letter
        found = looked_up(reading, replace(name, text=text))
    is_own = found is not None and (
        found.source in ("model", "writer") or canonical(text) in reading.known.columns
    )
    is_own |= len(text) == 1 and (reading.is_rule or text in _alone(reading))
    return (
        is_own or text in COUNTS or (len(text) == 1 and text.isupper() and _is_known(reading, name))
    )


def _alone(reading: Reading) -> set[str]:
    """The letters that the line has by themselves, and that so are names."""
    names = (name.text.rstrip("'") for name in written_names(*reading.chain.trees))
    return {text for text in names if len(text) == 1} - {"d"}


def _is_known(reading: Reading, name: t.Name) -> bool:
    name = replace(name, text=name.text.rstrip("'"))
    if reading.is_rule and len(name.text) == 1:
        return True
    declared = {u.text for u in reading.context.declared}
    if name.text in (*reading.locals, *declared, *RATES, "I", *_alone(reading)) or iterate(
        reading, name
    ):
        return True
    is_operator = reading.is_applied and name.text.lower() in ("var", "cov")  # HVar(y)
    return is_operator or looked_up(reading, name) is not None
