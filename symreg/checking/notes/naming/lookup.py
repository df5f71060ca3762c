"""The meaning of a name: the model's, the writer's, the conventional one, or none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from symreg.checking.notes.naming.context import Definition
from symreg.checking.notes.naming.conventions import COUNTS, VECTORS, convention
from symreg.checking.notes.naming.page import Head, head_of
from symreg.checking.notes.naming.quantities import of_one_row
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import (
    Key,
    Spelling,
    canonical,
    defined_as,
    spellings,
)
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import Chain, Unread, written_names, written_parts
from symreg.checking.notes.worlds.nodes import (
    NEW_ROW,
    as_row,
    index,
    indices,
    numbers_rows,
    on_row,
    varies,
)
from symreg.checking.notes.worlds.values import Misfit, Undecided
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.limits import MAX_DEPTH

_OF_A_FUNCTION = (t.node(2),)  # the subscript that keeps its variable apart from other names


class Circular(Unread):
    """A later line that would define a name needs that name."""


@dataclass(frozen=True)
class Meaning:
    """A name's tree before its indices are put on it."""

    tree: t.Node
    source: Literal["model", "writer", "firm", "loose"]
    scripts: tuple[str, ...] = ()
    role: str = ""
    formals: tuple[t.Node, ...] = ()
    letters: tuple[t.Index, ...] = ()
    origin: int = 1
    is_bold: bool = False


def is_variable(tree: t.Node) -> bool:
    """Whether it is a function's own variable, as z is where g(z) is defined."""
    return isinstance(tree, t.Name) and tree.sub == _OF_A_FUNCTION


def looked_up(reading: Reading, name: t.Name) -> Meaning | None:
    """A later line defines a name only if nothing else gives it a meaning."""
    letters = reading.page.letters | set(COUNTS) - reading.known.words
    is_data = False
    for looks_ahead in (False, True):
        if looks_ahead and (labelled := _labelled_estimate(reading, name)):
            return labelled
        for spelling in spellings(name, letters):
            if not reading.known.is_fitted_by(spelling.estimator):
                continue
            with reading.within(looks_ahead=looks_ahead, estimator=spelling.estimator):
                for found in filter(None, _sources(reading, spelling)):
                    if _takes(reading, found, spelling.scripts):
                        found = _for_one_example(reading, found, spelling.key)
                        return replace(found, scripts=spelling.scripts, is_bold=spelling.key.bold)
                    is_data |= found.tree in reading.known.inputs
    if is_data:
        raise Misfit  # an input with too many indices is not something else
    return _without_parameters(reading, name)


def _without_parameters(reading: Reading, name: t.Name) -> Meaning | None:
    """Parameters below a function, as in p_{m,b}(x), only show what it depends on."""
    stem, _, below = name.text.partition("_")
    own = {text for text, tree in reading.known.own.items() if tree in reading.known.theta}
    if not below or not {*map(canonical, below.split(","))} <= {*own, *VECTORS}:
        return None
    found = looked_up(reading, replace(name, text=stem)) if reading.is_applied else None
    return found if found and (found.role or found.formals) else None


def _labelled_estimate(reading: Reading, name: t.Name) -> Meaning | None:
    """β̂ with a label in any language, as β̂_λ or θ̂_MV, is likely the estimate."""
    stem, _, label = name.text.rpartition("_")
    if name.accent != "hat" or not label.isalpha() or {*label} <= reading.page.letters:
        return None
    found = looked_up(reading, replace(name, text=stem)) if stem else None
    if not found or varies(found.tree) or not reading.known.definitions.estimates(found.tree):
        return None
    reading.guesses.add(reading.page.slot(name)[0])
    return replace(found, source="loose")


def _takes(reading: Reading, found: Meaning, scripts: tuple[str, ...]) -> bool:
    """Whether it has an axis for each index."""
    room = varies(found.tree) + len(found.letters)
    return len(scripts) <= room or len(scripts) <= room + sum(
        k > 1 for k in reading.shape(found.tree)
    )


def _sources(reading: Reading, spelling: Spelling) -> Iterator[Meaning | None]:
    context, known = reading.context, reading.known
    key, scripts, is_literal, _ = spelling
    yield _of_model(reading, key, scripts)
    if is_literal:
        return
    slots = [(key, bool(scripts)), (key, not scripts)]
    slots += [(key._replace(bold=not key.bold), indexed) for _, indexed in slots]
    usual = convention(reading, key, scripts)
    is_loss = reading.page.may_be_loss(key) and not scripts
    if key in context.lost and key not in (reading.newly, *reading.set_aside):
        if not (usual and usual.role in ("loss", "model")):
            raise Undecided("lost")
        context.missed.add(key)  # its usual meaning can show a line right, but not wrong
    is_letter = bool(re.fullmatch("[fCDMR]|S[a-z]?", key.text)) or (
        key.text == "H" and key in reading.page.by_a_row
    )
    if usual and is_loss and is_letter:
        usual = None if reading.choose(("loss", key), [True, False]) else usual
    for slot in slots:
        if (written := context.defined.get(slot)) and slot[0] not in reading.set_aside:
            written = reading.choose(("defined", written.tree), [written, *written.others], True)
            reading.habits |= written.picks
            is_other = slot[0] != key and not varies(written.tree)
            if not is_other or (reading.shape(written.tree) != (1, 1)) or not (key.bold or usual):
                found = Meaning(written.tree, "writer", (), "", written.formals, written.letters)
                is_either = usual and usual.usual and slot != slots[0]
                if not is_either or reading.choose(("written", key), [True, False]):
                    yield found
    ahead = next(filter(None, map(context.ahead, slots[:2])), None)
    if ahead and ahead.inline and scripts and not written_names(*ahead.trees[1:]):
        ahead = None  # "δ_ij = 1 if i = j" is one case, and no definition
    if (
        key in (reading.newly, *reading.set_aside)
        or cues.supposes(reading.chain)
        or any(canonical(k.text) == key.text and k.shape for k in context.declared)
    ):
        ahead = None
    if ahead and _is_left_free(reading, key):
        ahead = reading.choose(("still free", key), [ahead, None])
    if usual and usual.is_guess and key not in context.confirmed and key != reading.newly:
        declared = (k for k in context.declared if not is_variable(k))
        is_declared = any((canonical(k.text), k.accent) == key[:2] for k in declared)
        usual = usual if not is_declared and reading.choose(("guess", key), [True, False]) else None
    if usual is None and reading.looks_ahead:
        yield _defined_ahead(reading, ahead, key) if ahead else None
    if usual:
        is_beside = ahead and ahead.inline and ahead.line - reading.chain.line <= 1
        is_loose = (
            not usual.firm or key.text == "H" or (usual.role == "loss" and is_beside)
        )  # "where L = ..."
        is_open = reading.is_lenient and reading.page.has_words and key not in context.confirmed
        is_loose = is_loose or (is_open and ahead and ahead.inline)  # defined later, in passing
        if ahead and is_loose and reading.choose(("ahead", key), [False, True]):
            yield _defined_ahead(reading, ahead, key)
        is_defined = (reading.is_defining and key == reading.newly) or (ahead and usual.firm)
        is_defined = is_defined or (is_open and usual.firm)  # the words may have defined it
        unusual = usual.defined if is_defined else ()
        if options := [*usual.usual, *unusual]:
            tree = reading.choose((key, bool(scripts)), options, usual.lasting)
            reading.notes |= {"unusual"} if tree not in usual.usual else set()
            reading.keys.add(key)
            reading.guesses |= {key} if usual.is_guess else set()
            source = "firm" if usual.firm else "loose"
            yield Meaning(tree, source, role=usual.role, origin=usual.origin)  # type: ignore[arg-type]
    yield _accented(reading, key, scripts) if key.accent else _capital(reading, key, scripts)
    yield _entry(reading, key) if scripts[1:] and not key.accent else None
    if reading.looks_ahead and is_loss:
        reading.keys.add(key)
        yield Meaning(known.loss, "loose", role="loss")


def _is_left_free(reading: Reading, key: Key) -> bool:
    """Whether a definition has used it as any number, as a Lagrangian does its multiplier."""
    trees = (written.tree for written in reading.context.defined.values())
    return any(canonical(name.text) == key.text for name in reading.context.unknown(*trees))


def _for_one_example(reading: Reading, found: Meaning, key: Key) -> Meaning:
    """A loss or a log-likelihood may be that of one row, if the words say so.

    So may one that is first met in a derivative by a row's own value, as in ∂L/∂z.
    """
    is_loss = found.role == "loss" or (key, False) in reading.page.differentiated
    is_open = key not in reading.context.confirmed and key in reading.page.by_a_row
    if not (is_loss and (reading.context.is_of_one_example or is_open)) or varies(found.tree):
        return found
    whole = reading.known.definitions.get(found.tree, found.tree)  # type: ignore[call-overload]
    single = of_one_row(whole)
    has_slope = any(isinstance(u, t.Partial) for u in written_parts(*reading.chain.trees))
    is_likely = is_open or has_slope or bool(reading.known.layers)
    if not varies(single) or not reading.choose("example", [is_likely, not is_likely]):
        return found
    reading.notes.add("example")
    return replace(found, tree=reading.known.name(key.text, single))


def _of_model(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Meaning | None:
    known = reading.known
    parts = {canonical(name.text): tree for name, tree in known.parts.items()}  # type: ignore[attr-defined]
    found = known.own.get(key.text) or parts.get(key.text)
    if found is None or (key.text in "xX" and found in known.inputs and not key.accent):
        return None
    if key.bold and not varies(found) and not getattr(found, "shape", None):
        return None
    if key.accent in ("hat", "star") and found in known.theta:
        return Meaning(reading.estimated(found), "model")
    return None if key.accent else Meaning(found, "model" if key.text in known.own else "firm")


def _accented(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Meaning | None:
    """A bar is the mean of any row's value, and a hat its value at the minimum."""
    plain = Spelling(key._replace(accent=""), ("i",) if key.accent == "bar" else scripts)
    found = next(filter(None, _sources(reading, plain)), None)
    if key.accent == "bar" and found and varies(found.tree):
        return Meaning(t.mean(found.tree), "firm")
    if key.accent == "star" and found and found.tree in reading.known.inputs and not scripts:
        return Meaning(on_row(found.tree, NEW_ROW), "loose")
    if key.accent != "hat":
        return None
    if found and found.role == "loss" and (key, False) in reading.page.differentiated:
        return found  # the empirical risk
    if found and (fitted := reading.estimated(found.tree)) != found.tree:
        return replace(found, tree=fitted)
    best = reading.best(reading.scalar(key.text)) if key.text in reading.page.variables else None
    return Meaning(best, "firm") if best else None


def _capital(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Meaning | None:
    """Z is the table of the rows' z."""
    small = Spelling(Key(key.text[0].lower() + key.text[1:]))
    if small.key.text == key.text or not reading.known.problem.has_arrays or scripts[1:]:
        return None
    found = next(filter(None, _sources(reading, small)), None)
    return Meaning(found.tree, "loose") if found and varies(found.tree) else None


def _entry(reading: Reading, key: Key) -> Meaning | None:
    """m_ij is an entry of the matrix M."""
    capital = key.text.capitalize()
    if capital == key.text or capital not in ("H", *reading.page.stems):
        return None
    found = next(filter(None, _sources(reading, Spelling(Key(capital)))), None)
    return found if found and min(reading.shape(found.tree)) > 1 else None


def _defined_ahead(reading: Reading, chain: Chain, key: Key) -> Meaning | None:
    if key not in reading.found_ahead:
        reading.found_ahead[key] = _read_ahead(reading, chain, key)
    return reading.found_ahead[key]


def _read_ahead(reading: Reading, chain: Chain, key: Key) -> Meaning | None:
    head = head_of(chain.sides[0].tree)
    assert head
    if key in reading.defining or len(reading.defining) > MAX_DEPTH // 4:
        raise Circular(f"{quote(head.name.text)} is defined in terms of itself.")
    if isinstance(body := chain.sides[1].tree, Unread):
        raise Unread(f"it needs {quote(head.name.text)}, from line {chain.line}.")
    try:
        with reading.within(
            defining=(*reading.defining, key), chain=chain, in_sum=False, locals={}
        ):
            written = definition(reading, head, body)
    except Circular:
        if reading.defining:
            raise
        return None
    return Meaning(written.tree, "writer", (), "", written.formals, written.letters)


def definition(reading: Reading, head: Head, body: t.Node) -> Definition:
    """What a name stands for, if this line defines it."""
    key, scripts, *_ = defined_as(head.name, reading.page.letters)
    formals, bound = [], {}
    for formal in head.formals:
        found = looked_up(reading, formal) if isinstance(formal, t.Name) else None
        is_own = found and (
            found.source == "model" or not varies(found.tree) or found.tree in reading.known.inputs
        )
        is_own = is_own or (found and (found.source, found.role) == ("firm", "model"))  # L(y, ŷ)
        if isinstance(formal, t.Name) and not is_own:
            bound[formal.text] = t.Name(formal.text, sub=_OF_A_FUNCTION)
            reading.context.declared.add(bound[formal.text])
        with reading.within(locals={**reading.locals, **bound}, in_sum=True):
            formals.append(reading.meant(formal))
    hats = reading.hats or any(side.sign == "∼" for side in reading.chain.sides)  # a statistic
    with reading.within(
        locals={**reading.locals, **bound}, in_sum=bool(scripts), is_defining=False, hats=hats
    ):
        tree = reading.meant(body)
    letters = [index(script) for script in scripts]
    for letter in letters:
        rowed = as_row(tree, letter) if numbers_rows(tree, letter) else None
        if rowed or (varies(tree) and letter not in indices(tree)):
            tree, letters = rowed or tree, [k for k in letters if k != letter]
            break
    if not scripts and (rowed := as_row(tree, index("i"))):
        tree = rowed
    own = reading.known.own.get(key.text) if key.accent and not scripts else None
    if own in reading.known.theta and reading.shape(tree) != reading.shape(own):
        raise Misfit  # β̃ = Cy is another estimate, which gives C its shape
    tree = t.call("sqrt", tree) if head.squared else tree
    name = reading.known.name(key.text, tree, key.accent)
    return Definition(name, tuple(formals), tuple(letters))
