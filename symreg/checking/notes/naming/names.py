"""The meaning of a name: the model's, the writer's, the conventional one, or none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from symreg.checking.notes.naming.context import Definition, Head, head_of
from symreg.checking.notes.naming.conventions import COUNTS, RATES, convention
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import (
    NEW,
    NEXT,
    Key,
    Spelling,
    canonical,
    defined_as,
    spellings,
)
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import BOLD, Chain, Unread, written_names
from symreg.checking.notes.worlds.nodes import (
    NEW_ROW,
    ONE,
    Pick,
    as_row,
    at,
    index,
    indices,
    numbers_rows,
    on_row,
    transposed,
    varies,
)
from symreg.checking.notes.worlds.values import Misfit
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.grammar import Bare
from symreg.core.lexicon import GREEK
from symreg.core.limits import MAX_DEPTH
from symreg.core.steps import identity, ones

LONGEST_RUN = 12  # of letters that may be a product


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


def looked_up(reading: Reading, name: t.Name) -> Meaning | None:
    """A later line defines a name only if nothing else gives it a meaning."""
    letters = reading.page.letters | set(COUNTS) - reading.known.words
    is_data = False
    for looks_ahead in (False, True):
        for spelling in spellings(name, letters):
            with reading.within(looks_ahead=looks_ahead):
                for found in filter(None, _sources(reading, spelling)):
                    if _takes(reading, found, spelling.scripts):
                        return replace(found, scripts=spelling.scripts, is_bold=spelling.key.bold)
                    is_data |= found.tree in reading.known.inputs
    if is_data:
        raise Misfit  # an input with too many indices is not something else
    return None


def _takes(reading: Reading, found: Meaning, scripts: tuple[str, ...]) -> bool:
    """Whether it has an axis for each index."""
    room = varies(found.tree) + len(found.letters)
    return len(scripts) <= room or len(scripts) <= room + sum(
        k > 1 for k in reading.shape(found.tree)
    )


def _sources(reading: Reading, spelling: Spelling) -> Iterator[Meaning | None]:
    context, known = reading.context, reading.known
    key, scripts, is_literal = spelling
    yield _of_model(reading, key, scripts)
    if is_literal:
        return
    slots = [(key, bool(scripts)), (key, not scripts)]
    slots += [(key._replace(bold=not key.bold), indexed) for _, indexed in slots]
    usual = convention(reading, key, scripts)
    for slot in slots:
        if written := context.defined.get(slot):
            is_other = slot[0] != key and not varies(written.tree)
            if not is_other or (reading.shape(written.tree) != (1, 1)) or not (key.bold or usual):
                found = Meaning(written.tree, "writer", (), "", written.formals, written.letters)
                is_either = usual and usual.usual and slot != slots[0]
                if not is_either or reading.choose(("written", key), [True, False]):
                    yield found
    ahead = next(filter(None, map(context.ahead, slots[:2])), None)
    if (
        key == reading.newly
        or cues.supposes(reading.chain)
        or any(canonical(k.text) == key.text and k.shape for k in context.declared)
    ):
        ahead = None
    if usual and usual.is_guess and key not in context.confirmed and key != reading.newly:
        is_declared = any(canonical(name.text) == key.text for name in context.declared)
        usual = usual if not is_declared and reading.choose(("guess", key), [True, False]) else None
    if usual is None and reading.looks_ahead:
        yield _defined_ahead(reading, ahead, key) if ahead else None
    if usual:
        if ahead and not usual.firm and reading.choose(("ahead", key), [False, True]):
            yield _defined_ahead(reading, ahead, key)
        unusual = usual.defined if reading.is_defining or (ahead and usual.firm) else ()
        if options := [*usual.usual, *unusual]:
            tree = reading.choose((key, bool(scripts)), options, usual.lasting)
            reading.notes |= {"unusual"} if tree not in usual.usual else set()
            reading.notes |= {"example"} if tree in known.row_losses and not scripts else set()
            reading.keys.add(key)
            source = "firm" if usual.firm else "loose"
            yield Meaning(tree, source, role=usual.role, origin=usual.origin)  # type: ignore[arg-type]
    yield _accented(reading, key, scripts) if key.accent else _capital(reading, key, scripts)
    if (
        reading.looks_ahead
        and (key, False) in reading.page.differentiated
        and not key.accent
        and not scripts
    ):
        losses = [known.loss, *known.row_losses]
        loss = reading.choose((key, False), losses, lasting=True)
        reading.notes |= {"example"} if loss != known.loss else set()
        yield Meaning(loss, "loose", role="loss")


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
    if key.accent != "hat":
        return None
    if found and (fitted := reading.estimated(found.tree)) != found.tree:
        return replace(found, tree=fitted)
    best = reading.best(reading.scalar(key.text)) if key.text in reading.page.variables else None
    return Meaning(best, "firm") if best else None


def _capital(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Meaning | None:
    """Z is the table of the rows' z."""
    small = Spelling(Key(key.text[0].lower() + key.text[1:]))
    if small.key.text == key.text or not reading.known.problem.has_arrays:
        return None
    found = next(filter(None, _sources(reading, small)), None)
    return Meaning(found.tree, "loose") if found and varies(found.tree) else None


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
    key, scripts, _ = defined_as(head.name, reading.page.letters)
    formals, bound = [], {}
    for formal in head.formals:
        found = looked_up(reading, formal) if isinstance(formal, t.Name) else None
        is_own = found and (
            found.source == "model" or not varies(found.tree) or found.tree in reading.known.inputs
        )
        if isinstance(formal, t.Name) and not is_own:
            bound[formal.text] = t.Name(formal.text, sub=(t.node(2),))
            reading.context.declared.add(bound[formal.text])
        with reading.within(locals={**reading.locals, **bound}, in_sum=True):
            formals.append(reading.meant(formal))
    with reading.within(
        locals={**reading.locals, **bound}, in_sum=bool(scripts), is_defining=False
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
    tree = t.call("sqrt", tree) if head.squared else tree
    name = reading.known.name(key.text, tree, key.accent)
    return Definition(name, tuple(formals), tuple(letters))


def split_product(reading: Reading, name: t.Name) -> list[t.Name]:
    """The names that a run of letters such as mx_i or Wy stands for."""
    stem = name.text.partition("_")[0]
    if type(name) is t.Name or not 1 < len(stem) <= LONGEST_RUN or _is_known(reading, name):
        return [name]
    for cut in reversed(range(1, len(stem))):
        turned = len(stem[cut:]) - len(stem[cut:].lstrip("'"))
        first = t.Name(stem[: cut + turned], shape=name.shape)
        rest = replace(name, text=name.text[cut + turned :])
        if rest.text[:1].isalpha() and _is_factor(reading, first):
            *more, last = split_product(reading, rest)
            if more or _is_known(reading, last) or last.text == "e":
                return [first, *more, last]
    if len(stem) == 2 and stem.isalpha() and reading.has_matrix_notation and stem[0].isupper():
        return [t.Name(stem[0], shape=name.shape), replace(name, text=name.text[1:])]
    return [name]


def _is_factor(reading: Reading, name: t.Name) -> bool:
    """Not every letter that has a convention, or any word would be a product."""
    text = name.text.rstrip("'")
    found = looked_up(reading, replace(name, text=text))
    is_own = found is not None and (
        found.source in ("model", "writer") or canonical(text) in reading.known.columns
    )
    return (
        is_own or text in COUNTS or (len(text) == 1 and text.isupper() and _is_known(reading, name))
    )


def _is_known(reading: Reading, name: t.Name) -> bool:
    name = replace(name, text=name.text.rstrip("'"))
    declared = {u.text for u in reading.context.declared}
    if name.text in (*reading.locals, *declared, *RATES, "I") or _iterate(reading, name):
        return True
    return looked_up(reading, name) is not None


def named(reading: Reading, name: t.Name) -> t.Node:
    """A name, with its indices put on it."""
    if name.text in reading.locals and not (name.accent or name.sup):
        return reading.locals[name.text]
    if name.text.endswith("'"):
        return _primed(reading, name)
    if unit := _unit(reading, name):
        return unit
    if step := _iterate(reading, name):
        return step
    found = looked_up(reading, name)
    if found is None and name.sup and name.sup[0] == t.Name("i") and reading.known.words & {"i"}:
        return named(reading, replace(name, sup=())) ** named(reading, t.Name("i"))
    if found is None:
        return _free(reading, name)
    reading.notes |= (
        {"hat"} if name.accent and reading.known.definitions.estimates(found.tree) else set()
    )
    reading.notes |= {found.role} if found.role else set()
    tree = indexed(reading, found)
    if found.scripts or not varies(tree):
        return tree
    is_vector = reading.shape(tree) != (1, 1)
    if is_vector:
        return reading.table(tree) if name.text[0].isupper() else tree
    if reading.in_sum:
        return tree
    whole = reading.has_matrix_notation
    if not (whole or reading.known.problem.has_arrays):
        return tree
    is_whole = name.shape or reading.choose("whole", [whole, not whole])
    return reading.table(tree) if is_whole else tree


def _unit(reading: Reading, name: t.Name) -> t.Node | None:
    """The identity matrix, or the vector of ones. Its subscript is its size."""
    stem, _, below = name.text.partition("_")
    if stem not in ("I", "1") or name.accent or stem in reading.known.own:
        return None
    if reading.page.slot(name) in reading.context.defined:
        return None
    size = (
        t.COUNT
        if below in COUNTS[:2] and not reading.known.families.get("theta")
        else reading.choose(("size", name.text), reading.sizes())
    )
    return identity(size) if stem == "I" else ones((size, ONE))


def _primed(reading: Reading, name: t.Name) -> t.Node:
    """X' is a transpose, and L' a derivative."""
    known, plain = reading.known, replace(name, text=name.text[:-1])
    if written := reading.context.defined.get(reading.page.slot(name)):
        return written.tree
    tree = named(reading, plain)
    if reading.shape(tree) != (1, 1):
        return transposed(tree)
    if len(known.theta) == 1 and not known.definitions.leaves(tree).isdisjoint(known.theta):
        return t.Partial(tree, known.theta)
    return _free(reading, name)


def _iterate(reading: Reading, name: t.Name) -> t.Node | None:
    """θ^(k) and θ_t are the parameters now, and θ^(k+1) what an update rule makes of them."""
    stem, _, below = name.text.rpartition("_")
    counters = [counter.text for counter in t.names(*name.sup)]
    counter, plain = (
        (counters[-1], replace(name, sup=())) if counters else (below, replace(name, text=stem))
    )
    is_numbered = bool(counters) and counter.isdigit()
    if not plain.text or not (
        is_numbered or re.fullmatch("[tknm]|old", counter) or NEXT.fullmatch(counter)
    ):
        return None
    found = (
        None if canonical(plain.text + counter) in reading.known.own else looked_up(reading, plain)
    )
    if found is None or not (is_parameter(reading, found.tree)):
        return None
    if not counters and counter in ("k", "n", "m") and reading.shape(found.tree) != (1, 1):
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


def is_parameter(reading: Reading, tree: t.Node) -> bool:
    """Whether it is a parameter, a vector of them, or an entry of one."""
    if isinstance(tree, Pick | t.Matrix):
        inner = [tree.array] if isinstance(tree, Pick) else tree.entries
        return all(is_parameter(reading, part) for part in inner)
    return tree in reading.known.theta


def position(reading: Reading, script: str) -> t.Node:
    """The number that a script stands for."""
    if script.isdigit():
        return t.node(int(script))
    if shifted := re.fullmatch(r"(.+)([-+]\d)", script):
        return position(reading, shifted[1]) + int(shifted[2])
    if script in reading.locals or script in reading.page.letters:
        return reading.locals.get(script, index(script))
    return t.COUNT


def indexed(reading: Reading, found: Meaning) -> t.Node:
    """One script numbers the row, if there are rows, and the others an entry."""
    tree, scripts = found.tree, list(found.scripts)
    row = None
    if scripts and varies(tree):
        axes = len(found.letters) + sum(k > 1 for k in reading.shape(tree))
        row = _row_script(reading, scripts, axes, found.is_bold)
        if row is not None:
            scripts.remove(row)
    if any(script in NEW and script != "0" for script in scripts):
        raise Misfit
    places = [position(reading, script) for script in scripts]
    tree = at(tree, dict(zip(found.letters, places, strict=False)))
    if entry := places[len(found.letters) :]:
        origin = found.origin
        if origin and not varies(tree) and reading.known.problem.has_arrays and "0" in scripts:
            origin = 0
        tree = Pick(tree, tuple(entry), origin)
    if row is None:
        return tree
    return on_row(tree, NEW_ROW if row in NEW else position(reading, row))


def _row_script(reading: Reading, scripts: list[str], axes: int, is_bold: bool) -> str | None:
    if len(scripts) > axes:
        likely = sorted(scripts, key=lambda script: (script != "i", script.isdigit()))
        return (
            likely[0] if likely[0] == "i" or not axes else reading.choose(("row", *scripts), likely)
        )
    first = scripts[0]
    is_row = is_bold or (first not in "jkl" and not first.isdigit())
    return first if reading.choose(("axis", first), [is_row, not is_row]) else None


def _free(reading: Reading, name: t.Name) -> t.Node:
    """A name of which nothing is known stands for anything of a shape that fits."""
    key, scripts, _ = defined_as(name, reading.page.letters)
    stem, _, below = name.text.partition("_")
    whole = next((u for u in written_names(*reading.chain.trees) if u.text == stem), None)
    if whole and below.isdigit() and (whole.shape or stem in reading.page.arrays):
        origin = reading.choose(("origin", stem), [1, 0])
        return Pick(_free(reading, whole), (t.node(int(below)),), origin)
    if name.text in reading.page.letters and not name.shape:
        return index(name.text)
    if key.text == "delta" and len(scripts) == 2:
        return t.call("==", *(position(reading, script) for script in scripts))
    if key.text == "pi" and not scripts:
        return t.PI
    text = GREEK.get(key.text, name.text if not scripts and not name.sup else key.text)
    free = replace(reading.scalar(text), accent=key.accent)  # type: ignore[arg-type]
    if key.text in (*RATES, "lambda", "tau", "sigma"):
        reading.context.worlds.positive.update([free, replace(free, row=True)])
    if len(scripts) == 1:
        rows = replace(free, row=True)
        options = [rows, *(replace(free, shape=(size, ONE)) for size in reading.sizes()[1:])]
        tree = reading.choose(
            ("free", key, 1), options if reading.may_hold_arrays else [rows], lasting=True
        )
        return indexed(reading, Meaning(tree, "loose", scripts))
    declared = [
        u for u in reading.context.declared if (u.text, u.accent) == (free.text, free.accent)
    ]
    if not (declared := [u for u in declared if not u.row]):
        reading.notes.add("free")
        declared = _shaped(reading, free, name, bool(scripts))
    return indexed(reading, Meaning(reading.choose(("free", key), declared), "loose", scripts))


def _shaped(reading: Reading, free: t.Name, written: t.Name, is_matrix: bool) -> list[t.Name]:
    sizes = reading.sizes()
    is_capital = written.text[0].isupper()
    is_array = written.shape == BOLD or written.text in reading.page.arrays or is_matrix
    is_array |= is_capital and reading.has_matrix_notation and len(written.text) == 1
    if is_capital or is_matrix:
        pairs = sorted(((a, b) for a in sizes for b in sizes), key=lambda pair: pair[0] != pair[1])
    else:
        pairs = [(size, ONE) for size in sizes[::-1]]
    arrays = [replace(free, shape=pair) for pair in pairs]
    if is_array:
        return arrays
    return [free, *arrays] if isinstance(written, Bare) and reading.has_matrix_notation else [free]
