"""The writer's own letters for the things of the model, which only their use explains."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.conventions import RATES, VECTORS
from symreg.checking.notes.naming.lookup import Meaning
from symreg.checking.notes.naming.page import stems_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import Key, canonical, defined_as
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    Chain,
    ungrouped,
    written_names,
)
from symreg.checking.notes.worlds.nodes import ONE, transposed
from symreg.checking.notes.worlds.values import Misfit
from symreg.core import tree as t
from symreg.core.distributions import BERNOULLI
from symreg.core.lexicon import GREEK

_SCALARS = ("alpha", "lambda", "c", "k", "n")


def alias(reading: Reading, name: t.Name) -> Meaning | None:
    """A name with no meaning may be the writer's for something that the model has.

    One line could have a slip of the pen, so the name must be met on several. The first line that
    is right settles what it stands for.
    """
    known, page = reading.known, reading.page
    key, scripts, *_ = defined_as(name, page.letters)
    stem, _, label = name.text.partition("_")
    if not page.has_words or key == reading.newly or key.text in (*RATES, "lambda", "I"):
        return None
    declared = (canonical(u.text) for u in reading.context.declared)
    if cues.supposes(reading.chain) or key.text in declared:
        return None
    is_labelled = bool(re.match(r"[^\W\d_]{3,}", label)) and stem in known.columns
    if not is_labelled and (page.stems[canonical(stem)] < 2 or page.slot(name) in page.equations):
        return None
    if is_labelled:  # y_actual, and y_model
        is_response = known.columns[stem] == known.problem.response
        options = [known.columns[stem], *filter(None, [known.prediction] * is_response)]
    else:
        options = list(_roles(reading, key, bool(scripts)))
    chosen = reading.choose(("alias", key.text), [None, *options], lasting=True)
    if chosen is None:
        return None
    reading.guesses.add(key)
    reading.keys.add(key)
    return Meaning(reading.estimated(chosen) if key.accent else chosen, "loose", scripts)


def unknown_function(reading: Reading, name: t.Name) -> Meaning | None:
    """A function that only the words explain may be the prediction, or the loss."""
    known, key = reading.known, reading.page.slot(name)[0]
    is_factor = name.text.endswith("'") or canonical(name.text) in (*RATES, "lambda")
    is_factor |= ("guess", key) in reading.trail  # it has a usual meaning, which was tried
    if is_factor or key == reading.newly or not (reading.page.has_words and known.prediction):
        return None
    losses = (Meaning(tree, "loose", role="loss") for tree in (known.loss, *known.row_losses))
    options = [None, Meaning(known.prediction, "loose", role="model"), *losses]
    if chosen := reading.choose(("function", key), options, lasting=True):
        reading.notes |= {"any function"} if key not in reading.context.confirmed else set()
        reading.guesses.add(key)
        reading.keys.add(key)
    return chosen


def _roles(reading: Reading, key: Key, has_index: bool) -> Iterator[t.Node]:
    """What a letter could stand for: a name that the notes do without, or a usual quantity."""
    known, beside = reading.known, stems_of(reading.chain)
    if key.accent not in ("", "hat") or not re.fullmatch(rf"(.|{'|'.join(GREEK)}).?", key.text):
        return
    for own in (*known.theta, *t.unique(known.columns.values())):
        is_spare = canonical(own.text) not in (beside if own.shape else reading.page.stems)
        if is_spare and (not key.accent if own.row else own.shape or not has_index):
            yield own
    if key.accent or not (response := known.problem.response):
        return
    if known.inputs:
        yield from filter(None, [known.prediction])
        row = known.design_row(reading.order()) if key.text[0].isupper() else None
        yield from [reading.table(row)] if row and not has_index and "X" not in beside else ()
    elif not has_index:  # the successes and the failures
        yield t.Sum(response)
        yield from [t.Sum(1 - response)] * (known.distribution is BERNOULLI)


def by_its_place(reading: Reading, name: t.Name) -> t.Node | None:
    """What its place in the line may make of a name."""
    known, chain = reading.known, reading.chain
    head, *rest = map(ungrouped, chain.trees or [name])
    is_own = canonical(name.text) in known.own
    match head, [ungrouped(u) for side in rest[:1] for u in t.terms_of(side)]:
        case t.Add((t.Name() as y, t.Neg(t.Name(accent="bar")))), _ if y is name:
            is_response = known.columns.get(name.text) == known.problem.response
            if is_response and known.prediction and reading.choose("line", [False, True]):
                return known.prediction  # y - ȳ = m(x - x̄) is the equation of the line
        case t.Name(), [t.Name() as old, t.Neg(t.Mul((rate, *_)))] if rate is name:
            is_update = old.text.partition("_")[0] == head.text.partition("_")[0]
            is_spare = not (is_own or name.text in known.columns or "_" in name.text)
            is_spare &= len(GREEK.get(name.text, name.text)) == 1 and not name.shape
            is_spare &= name.text == "L" or reading.page.slot(name) not in reading.page.equations
            if is_update and is_spare and name.text not in RATES and reading.choose("rate", [1, 0]):
                return reading.scalar("eta")
    return None


def anything(reading: Reading, name: t.Name) -> t.Node:
    """In a rule such as ∂(xᵀAx)/∂x, a letter is any vector or matrix, whatever it is elsewhere."""
    size, plain = t.Size("any"), t.Name(name.text, accent=name.accent, sub=(t.node(3),))
    if not reading.has_matrix_notation:
        return plain
    vector, matrix = replace(plain, shape=(size, ONE)), replace(plain, shape=(size, size))
    if name.text[0].islower():
        return reading.choose(("any", name.text), [vector, *[plain] * (name.text in _SCALARS)])
    symmetric = [matrix + transposed(matrix)] * cues.says_symmetric(reading.chain)
    vectors = [vector] * (name.text in reading.page.variables)
    return reading.choose(("any", name.text), [matrix, *vectors, *symmetric])


def variant(reading: Reading, name: t.Name) -> t.Node | None:
    """x̃ or X_c, with no definition, may be the data as they are, with ones, or centred."""
    known, page = reading.known, reading.page
    stem, _, below = name.text.partition("_")
    is_labelled = bool(below) and below.isalpha() and not set(below) <= page.letters
    if not page.has_words or stem.lower() not in ("x", "y") or page.slot(name)[0] == reading.newly:
        return None
    accents = ("",) if is_labelled else ("tilde", "hat") if stem in "xX" else ("tilde",)
    if name.accent not in accents or (below[2:] and stem.lower() == "y"):
        return None
    way = reading.choose(("variant", name.accent or below), ["plain", "centred", ""], lasting=True)
    if not way:
        return None
    reading.guesses.add(page.slot(name)[0])
    tree = reading.meant(replace(name, text=stem if is_labelled else name.text, accent=""))
    if way == "plain":
        return tree
    values = known.columns.get(stem)
    if not values or values.shape or reading.shape(tree) != (1, 1):
        raise Misfit
    return tree - t.mean(values)


def stated_lengths(context: Context, chains: Sequence[Chain]) -> dict[t.Node, int]:
    """A vector has two entries if a formula with no dots lists w₁ and w₂, and none has w₃."""
    arrays = [name.shape for name in context.known.theta if name.shape]
    if len(arrays) != 1 or arrays[0][1] != ONE or not isinstance(arrays[0][0], t.Size):
        return {}
    numbers, is_listed = set[int](), False
    for tree in (tree for chain in chains for tree in chain.trees):
        names = (re.fullmatch(r"(\D+)(\d)", canonical(u.text)) for u in written_names(tree))
        entries = (u for u in names if u and u[1] in VECTORS and u[0] not in context.known.own)
        found = {int(u[2]) for u in entries}
        has_dots = any(isinstance(part, t.Dots) for part in t.walk(tree))
        numbers |= found
        is_listed |= len(found) > 1 and not has_dots
    return {arrays[0][0]: max(numbers) + (0 in numbers)} if is_listed and max(numbers) > 1 else {}
