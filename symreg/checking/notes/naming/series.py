"""Sums and products: their limits, the axis that they run along, and those written with dots."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.reading.arrays import comparison
from symreg.checking.notes.reading.syntax import (
    BOLD,
    DOT,
    Applied,
    Ranged,
    Unbracketed,
    Unread,
    has_loose_index,
    is_long_sum,
    ungrouped,
    written_names,
)
from symreg.checking.notes.worlds.nodes import (
    ONE,
    ZERO,
    At,
    Pick,
    Series,
    Stack,
    as_row,
    at,
    index,
    indices,
    numbers_rows,
    on_row,
    transposed,
    varies,
)
from symreg.checking.notes.worlds.values import Undecided
from symreg.core import tree as t
from symreg.core.steps import ones

_RUNNING = "l"  # the index that dots are given


def ranged(reading: Reading, tree: Ranged) -> t.Node:
    whole = t.Product if tree.product else t.Sum
    is_bare = not (tree.index or tree.product or tree.limits)
    if is_bare and reading.may_hold_arrays and reading.choose("entries", [False, True]):
        with reading.within(in_sum=False):
            array = reading.meant(tree.body)
        if min(reading.shape(array)) > 1 and reading.choose("examples", [False, True]):
            array = reading.choose("examples' axis", [array, transposed(array)])
            return t.Mul((array, ones((t.COUNT, ONE))))
        return t.call("sum", array)
    letter = index(tree.index or "i")
    bound = {} if letter.letter in reading.known.columns else {letter.letter: letter}  # Σ_t t y_t
    with reading.within(in_sum=True, locals={**reading.locals, **bound}):
        body = reading.meant(tree.body)
    if not tree.index and letter not in indices(body):  # Σ x_j runs over j
        letter = next(
            (k for k in indices(body) if k != t.ROW and k.letter not in reading.locals), letter
        )
    if tree.test:
        with reading.within(in_sum=True, locals={**reading.locals, **bound}):
            test = reading.meant(comparison(tree.test))
        body = t.call("where", test, body, ONE if tree.product else ZERO * body)
    first, *rest = map(ungrouped, tree.limits or (ONE,))
    is_used = letter in indices(body)
    arrays = (u for u in t.walk(body) if isinstance(u, t.Name | t.Partial | Pick | At))
    has_axis = any(letter in indices(u) for u in arrays) and not numbers_rows(body, letter)
    if has_axis and (not rest or _is_a_length(rest[0], first)):
        start = reading.meant(first) if tree.limits else ZERO
        if not tree.limits and reading.context.worlds.ones:
            start = reading.choose(("start", tree), [ZERO, ONE])
        return Series(body, letter, (start,), tree.product)  # along the entries of an array
    limits = tuple(reading.meant(limit) for limit in (first, *rest))
    if limits == (ONE, reading.page.count) and reading.choose("all the rows", [True, False]):
        limits = (ONE, t.COUNT)
    if limits == (ZERO, t.COUNT) and (is_used or varies(body)):
        if not (reading.page.counts_from_zero and reading.page.has_words):
            raise Undecided("from_zero")
        limits = (ONE, t.COUNT)  # the writer's way to say "all the rows"
    if limits in ((ONE,), (ONE, t.COUNT), (ZERO, t.COUNT - 1)):
        if rowed := as_row(body, letter):
            return whole(rowed)
        limits = (ONE, t.COUNT)
    if not limits[1:]:
        limits += (t.COUNT,)
    is_of_rows = numbers_rows(body, letter) or not is_used
    return Series(
        on_row(body, letter) if varies(body) and is_of_rows else body, letter, limits, tree.product
    )


def _is_a_length(last: t.Node, first: t.Node) -> bool:
    """Whether an upper limit names the end of an axis: p, or p - 1 after a start at 0."""
    if isinstance(last, t.Add) and ungrouped(last.terms[-1]) == -ONE and first == ZERO:
        return len(last.terms) == 2 and isinstance(last.terms[0], t.Name)
    return isinstance(last, t.Name)


def _numbered(tree: t.Node, last: str, script: str) -> t.Node:
    """With another script wherever a name has the last one."""

    def renamed(name: t.Name) -> t.Name:
        stem, mark, below = name.text.partition("_")
        if script.isdigit() and below.replace(last, "").isdigit():
            below = ",".join(below)
        above = tuple(t.Name(script) if k == t.Name(last) else k for k in name.sup)
        return replace(name, text=stem + mark + below.replace(last, script), sup=above)

    tree = t.map_children(tree, lambda child: _numbered(child, last, script))
    match tree:
        case t.Name():
            return renamed(tree)
        case Applied(name):
            return replace(tree, name=renamed(name))
        case t.Partial(body, wrt):
            return t.Partial(body, tuple(_numbered(by, last, script) for by in wrt))  # type: ignore[misc]
    return tree


def _alike(a: t.Node, b: t.Node) -> bool:
    return re.sub(r",(?=\w')|,(?=\w+')", "", repr(a)) == re.sub(r",(?=\w')|,(?=\w+')", "", repr(b))


def _pattern(
    before: Sequence[t.Node], final: t.Node, running: str = _RUNNING
) -> tuple[int, t.Node, tuple[t.Node, t.Node]]:
    """How many of the items before the dots are of a run with the last, its body and its limits."""
    names = written_names(final)
    scripts = "".join(
        name.text.partition("_")[2] + "".join(k.text for k in t.names(*name.sup)) for name in names
    )
    shifted = re.findall(r"[pkdKD]-1", scripts)  # the last of β₀, …, β_{p-1}
    for last in t.unique([*shifted, *filter(str.isalpha, scripts)]):
        for top in range(len(before) + 1):
            count = 0
            while count < min(len(before), top + 1) and _alike(
                before[-1 - count], _numbered(final, last, str(top - count))
            ):
                count += 1
            if count:
                return (
                    count,
                    _numbered(final, last, running),
                    (t.node(top - count + 1), t.Name(last[0])),
                )
    raise Unread("it is not clear what the dots stand for.")


def is_dots(term: t.Node) -> bool:
    return isinstance(ungrouped(term.arg if isinstance(term, t.Neg) else term), t.Dots)


def without_dots(tree: t.Node) -> t.Node:
    """x₁ + x₂ + ... + xₙ as a sum, and likewise a product."""
    items = [ungrouped(item) for item in t.children(tree) if item != DOT]
    gap = next(k for k, item in enumerate(items) if is_dots(item))
    if not 0 < gap < len(items) - 1:
        raise Unread("it is not clear what the dots stand for.")
    count, body, limits = _pattern(items[:gap], items[gap + 1])
    run = t.Add((Ranged(body, _RUNNING, limits, isinstance(tree, t.Mul)),))
    return type(tree)((*items[: gap - count], run, *items[gap + 2 :]))  # type: ignore[call-arg]


def stacked(reading: Reading, tree: t.Matrix) -> t.Node:
    """An array with dots: between its first entries and its last, or around a typical row."""
    entries = [ungrouped(entry) for entry in tree.entries]
    rows = [entries[k : k + tree.width] for k in range(0, len(entries), tree.width)]
    if len(rows) == 1:
        return transposed(stacked(reading, t.Matrix(tuple(entries), 1)))
    diagonal = entries[:: tree.width + 1]
    others = {
        u for k, u in enumerate(entries) if k % (tree.width + 1) and not isinstance(u, t.Dots)
    }
    if len(rows) == tree.width and others == {ZERO}:
        if len(same := {u for u in diagonal if not isinstance(u, t.Dots)}) == 1:
            return t.Mul((reading.meant(same.pop()), reading.meant(t.Name("I"))))
        return t.call("diag", stacked(reading, t.Matrix(tuple(diagonal), 1)))
    if tree.width == 1 and {u for u in entries if not isinstance(u, t.Dots)} == {ONE}:
        return reading.meant(t.Name("1", shape=BOLD))
    kept = [not all(isinstance(u, t.Dots) for u in row) for row in rows]
    items = [row[0] if tree.width == 1 else t.Matrix(tuple(row), tree.width) for row in rows]
    if all(kept):
        return t.Matrix(tuple(reading.meant(item) for item in items), 1)
    before: list[t.Node] = []
    first: t.Node = ZERO
    if kept == [False, True, False]:
        letter, typical = index("i"), items[1]
    elif kept[-2:] == [False, True] and all(kept[:-2]):
        running = "j" if _RUNNING in reading.locals else _RUNNING  # along a row of a matrix
        count, typical, (first, _) = _pattern(items[:-2], items[-1], running)
        letter, before = index(running), items[: len(items) - 2 - count]
    else:
        raise Unread("it is not clear what the dots stand for.")
    with reading.within(in_sum=True, locals={**reading.locals, letter.letter: letter}):
        body = reading.meant(typical)
        above = [reading.meant(item) for item in before]
    rowed = (
        as_row(body, letter) if numbers_rows(body, letter) or letter not in indices(body) else None
    )
    run = (
        Stack(rowed)
        if rowed
        else Stack(at(body, {letter: letter + first} if before else {}), letter)
    )
    return t.Matrix((*above, run), 1) if above else run


def with_whole_sums(reading: Reading, terms: tuple[t.Node, ...]) -> tuple[t.Node, ...]:
    """Σ y_i log p_i + (1 - y_i) log(1 - p_i) is written with no bracket.

    The second term holds the sum's index, which has no other meaning there, so it is in the sum.
    Outside a likelihood that may as well be a lost bracket, unless it is the writer's habit.
    """
    first, second, *rest = terms
    letter = next((u.index for u in t.walk(first) if isinstance(u, Ranged)), "") or "i"
    whole = reduce(_extended, terms[1:], first)
    may_be_long = reading.is_lenient or (reading.page.has_long_sums and reading.page.has_words)
    is_loose = may_be_long and whole != first and is_long_sum(t.Add(terms))
    if reading.is_lenient and isinstance(first, t.Partial) and not head_of(first.body):
        whole, is_loose = replace(first, body=t.Add((first.body, second, *rest))), True
    if is_loose and reading.choose(("long sum", terms), [False, True]):
        reading.notes.add("long sum")
        return (whole,)
    if not (any(map(_is_of_likelihood, t.walk(second))) and has_loose_index(second, letter)):
        return terms
    return terms if (total := _extended(first, second)) == first else (total, *rest)


def _is_of_likelihood(part: t.Node) -> bool:
    """Whether it is a logarithm, or the 1 - y_i of a failure."""
    match part:
        case t.Add((t.Num(1), t.Neg(t.Name() as name))):
            return "_" in name.text or bool(name.sup)
    return isinstance(part, t.Call | Unbracketed) and part.function in ("log", "ln")


def _extended(tree: t.Node, term: t.Node) -> t.Node:
    match tree:
        case Ranged(body, letter, limits, False):
            return Ranged(t.Add((body, term)), letter, limits)
        case t.Neg(arg):
            return t.Neg(_extended(arg, term))
        case t.Mul((*before, last)):
            return t.Mul((*before, _extended(last, term)))
    return tree
