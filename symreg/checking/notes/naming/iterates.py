"""The values of a parameter before and after a step: θ^(k), θ_t, w_new and w′."""

from __future__ import annotations

import re
from dataclasses import replace

from symreg.checking.notes.naming.indexing import indexed, is_parameter
from symreg.checking.notes.naming.lookup import looked_up
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import (
    NEXT,
    canonical,
)
from symreg.checking.notes.reading.syntax import (
    ungrouped,
    written_names,
)
from symreg.checking.notes.worlds.nodes import (
    ONE,
)
from symreg.core import tree as t


def iterate(reading: Reading, name: t.Name) -> t.Node | None:
    """θ^(k) and θ_t are the parameters now, and θ^(k+1) what an update rule makes of them."""
    stem, _, below = name.text.rpartition("_")
    counters = [counter.text for counter in t.names(*name.sup)]
    counter, plain = (
        (counters[-1], replace(name, sup=())) if counters else (below, replace(name, text=stem))
    )
    if name.text.endswith("'"):
        counter, plain = "'", replace(name, text=name.text[:-1])
    elif not counters and "," in below:  # w_{2,new}
        plain, counter = replace(name, text=name.text.rpartition(",")[0]), below.rpartition(",")[2]
    is_numeral = counter.isdigit() and not (counters or reading.known.problem.has_arrays)
    if (is_numeral or re.fullmatch(r"'|[^\W\d]{3,}", counter)) and not NEXT.fullmatch(counter):
        is_own = canonical(plain.text) in reading.known.own or not reading.known.families
        counter = (is_own and _age(reading, name, plain)) or counter
    if re.fullmatch("[tkn]-1", counter) and _follows_an_earlier(reading, None, counter[0]):
        counter = "old"
    elif counter in ("t", "k", "n") and _follows_an_earlier(reading, name, counter):
        counter = "new"
    is_numbered = bool(counters) and counter.isdigit()
    has_next = any(u.text == f"{stem}_{counter}+1" for u in written_names(*reading.chain.trees))
    is_counter = has_next or re.fullmatch("[tknm]|old", counter) or NEXT.fullmatch(counter)
    if not plain.text or not (is_numbered or is_counter):
        return None
    found = (
        None if canonical(plain.text + counter) in reading.known.own else looked_up(reading, plain)
    )
    if found is None or not (is_parameter(reading, found.tree)):
        return None
    is_entry = not (counters or has_next) and counter in ("k", "n", "m")
    if is_entry and reading.shape(found.tree) != (1, 1):
        return None  # an entry
    tree = indexed(reading, found)
    if is_numbered:  # one iterate, of which nothing is known
        size = tuple(map(t.node, reading.shape(tree)))
        return t.Name(f"{plain.text}^({counter})", shape=None if size == (ONE, ONE) else size)  # type: ignore[arg-type]
    reading.notes |= {"iterate"}
    if not NEXT.fullmatch(counter):
        return tree
    if tree in reading.context.steps and not reading.is_defining:
        return reading.context.steps[tree]
    reading.notes |= {"next"}
    return tree


def _follows_an_earlier(reading: Reading, name: t.Name | None, letter: str) -> bool:
    """Whether the line gives θ^(t) from θ^(t-1)."""
    head, *rest = written_names(*reading.chain.trees)
    marks = (
        u.text.rpartition("_")[2] if not u.sup else getattr(u.sup[-1], "text", "") for u in rest
    )
    stems = {u.text.partition("_")[0] for u in (head, *rest[:1])}
    return name in (head, None) and len(stems) == 1 and f"{letter}-1" in marks


def _age(reading: Reading, name: t.Name, plain: t.Name) -> str:
    """Any label marks the new value at the head of an update, and the old value after it."""
    stem = plain.text.partition("_")[0]
    for chain in (u for some in reading.page.equations.values() for u in some):
        head, *rest = map(ungrouped, chain.trees)
        first = ungrouped(t.terms_of(rest[0])[0]) if rest else None
        is_update = first not in (head, *rest) and all(
            isinstance(u, t.Name) and re.split("[_']", u.text)[0] == stem and not u.accent
            for u in (head, first)
        )
        if is_update and name in (head, first):
            return "new" if name == head else "old"
    return ""


def as_entry(reading: Reading, name: t.Name, script: t.Node) -> t.Name | None:
    """x[i], x(i) and xᵏ as x with an index, and θ^{t+1} as an iterate."""
    letter, *shift = map(ungrouped, t.terms_of(ungrouped(script)))
    if not isinstance(letter, t.Name) or shift not in ([], [ONE]) or name.sup:
        return None
    if letter.text in reading.known.words or letter.text not in (*reading.page.letters, "t"):
        return None
    stem = canonical(name.text.partition("_")[0])
    marked = replace(name, sup=(t.Name(letter.text + "+1" * len(shift)),))
    is_iterate = (
        letter.text in "tk"
        and iterate(reading, marked)
        and any(
            isinstance(u, t.Pow) and u.base == name and isinstance(ungrouped(u.exponent), t.Add)
            for u in reading.chain.trees[:1]
        )
    )
    is_row = not shift and letter.text in reading.locals and stem[-1] in reading.known.columns
    return marked if is_iterate or (is_row and reading.choose("above", [True, False])) else None
