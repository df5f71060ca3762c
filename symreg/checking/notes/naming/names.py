"""A name as written, with its indices, primes and counters, or a run of letters as a product."""

from __future__ import annotations

import re
from dataclasses import replace

from symreg.checking.notes.naming.aliases import alias, anything, by_its_place, variant
from symreg.checking.notes.naming.conventions import COUNTS, RATES
from symreg.checking.notes.naming.indexing import indexed, position
from symreg.checking.notes.naming.iterates import iterate
from symreg.checking.notes.naming.layers import in_layer
from symreg.checking.notes.naming.lookup import Meaning, looked_up
from symreg.checking.notes.naming.page import stems_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import (
    canonical,
    defined_as,
)
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    BOLD,
    Applied,
    Unread,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.nodes import (
    ONE,
    Pick,
    index,
    transposed,
    varies,
)
from symreg.core import tree as t
from symreg.core.distributions import CATEGORICAL
from symreg.core.grammar import Bare
from symreg.core.lexicon import GREEK
from symreg.core.steps import identity, ones


def named(reading: Reading, name: t.Name, is_alone: bool = True) -> t.Node:
    """A name, with its indices put on it. It is alone if no bracket follows it."""
    if name.text in reading.locals and not (name.accent or name.sup):
        return reading.locals[name.text]
    if name.text.endswith("'"):
        return iterate(reading, name) or _primed(reading, name)
    if _is_index(reading, name):
        return index(name.text)
    if reading.is_rule and name.text != "I":
        return anything(reading, name)
    if placed := by_its_place(reading, name):
        return placed
    if labelled := _of_the_label(reading, name):
        return labelled
    if layered := in_layer(reading, name):
        return layered
    if unit := _unit(reading, name):
        return unit
    if step := iterate(reading, name):
        return step
    found = looked_up(reading, name)
    if is_alone and (call := _with_arguments(reading, name, found)):
        return reading.meant(call)
    if found is None and name.sup and name.sup[0] == t.Name("i") and reading.known.words & {"i"}:
        return named(reading, replace(name, sup=())) ** named(reading, t.Name("i"))
    if found is None and (changed := variant(reading, name)):
        return changed
    found = found or alias(reading, name)
    if found is None:
        return _free(reading, name)
    reading.notes |= (
        {"hat"} if name.accent and reading.known.definitions.estimates(found.tree) else set()
    )
    reading.notes |= {found.role} if found.role else set()
    tree = indexed(reading, found)
    if found.scripts and varies(tree) and name.text in reading.page.arrays:  # the column x_j
        return reading.choose("column", [tree, reading.table(tree)])
    if found.scripts or not varies(tree):
        return tree
    is_vector = reading.shape(tree) != (1, 1)
    if is_vector:
        is_small = (
            reading.page.has_words and reading.has_matrix_notation and "X" not in reading.page.stems
        )
        may_be_table = (
            (name.shape or is_small) and not reading.in_sum and tree in reading.known.inputs
        )
        is_table = may_be_table and reading.choose("bold", [False, True])
        return reading.table(tree) if is_table or name.text[0].isupper() else tree
    if reading.in_sum or found.role == "loss":
        is_of_columns = reading.has_matrix_notation and bool(reading.locals.keys() & {"j", "k"})
        is_whole = is_of_columns and reading.choose("in sum", [False, True])
        return reading.table(tree) if is_whole else tree
    whole = reading.has_matrix_notation
    if not (whole or reading.known.problem.has_arrays):
        return tree
    stems = stems_of(reading.chain)
    whole &= (
        "x" not in stems
        or any("X" in stem for stem in stems)
        or not reading.known.problem.has_arrays
    )
    is_whole = bool(name.shape) or reading.choose("whole", [whole, not whole])
    return reading.table(tree) if is_whole else tree


def _with_arguments(reading: Reading, name: t.Name, found: Meaning | None) -> Applied | None:
    """A function's name alone is short for its value, as f is for the f(x; p) of another line."""
    slot = reading.page.slot(name)
    call = reading.page.functions.get(slot)
    if not call or slot[0] == reading.newly:
        return None
    if found and found.source == "writer":
        return call if reading.context.declared.intersection(found.formals) else None
    is_open = not found or slot[0] in reading.guesses
    return call if is_open and reading.choose(("short", slot), [True, False]) else None


def _of_the_label(reading: Reading, name: t.Name) -> t.Node | None:
    """p_y is the entry for the class that was observed."""
    found = re.fullmatch(r"(.+?)(?:_i,?|_)y(?:_?i|\^i)?", name.text)
    if not found or reading.known.distribution is not CATEGORICAL:
        return None
    row = "_i" * ("i" in name.text[len(found[1]) :])
    label, vector = (
        named(reading, u) for u in (t.Name(f"y{row}"), replace(name, text=found[1] + row))
    )
    return t.Mul((transposed(vector), label))


def _is_index(reading: Reading, name: t.Name) -> bool:
    """The k of θ^(k) is the number of a step, and that of z_k may be a class, not their count."""
    if name.sup or name.text not in ("k", "t"):
        return False
    beside = written_names(*reading.chain.trees)
    if any(name.text in (k.text for k in t.names(*u.sup)) for u in beside):
        return True
    is_script = any(u.text.endswith("_k") for u in beside) and "k" not in reading.known.own
    return name.text == "k" and is_script and reading.choose("index", [False, True])


def _unit(reading: Reading, name: t.Name) -> t.Node | None:
    """The identity matrix, or the vector of ones. Its subscript is its size."""
    stem, _, below = name.text.partition("_")
    if stem not in ("I", "1") or name.accent or stem in reading.known.own:
        return None
    if reading.page.slot(name) in reading.context.defined:
        return None
    if "," in below:
        raise Unread("the indicator of an interval is not understood.")
    sizes = reading.sizes()
    if any(isinstance(part, t.Matrix) for part in written_parts(*reading.chain.trees)):
        sizes.append(sizes.pop(0))  # a block of a matrix is seldom as long as the table
    size = (
        t.COUNT
        if below in COUNTS[:2] and not reading.known.families.get("theta")
        else reading.choose(("size", name.text), sizes)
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
    if tree in known.columns.values() and not reading.choose("primed", [True, False]):
        return tree - t.mean(tree)
    return _free(reading, name)


def _free(reading: Reading, name: t.Name) -> t.Node:
    """A name of which nothing is known stands for anything of a shape that fits."""
    key, scripts, *_ = defined_as(name, reading.page.letters)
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
    if key.text in RATES and scripts in (("k",), ("t",)):
        return _free(reading, t.Name(key.text))  # the rate of one step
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
    elif name.shape and not declared[0].shape:
        reading.notes.add("free")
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
    pairs += [(sizes[-1], ONE)] * (is_capital and canonical(written.text) in reading.page.variables)
    arrays = [replace(free, shape=pair) for pair in pairs]
    if is_capital and cues.says_symmetric(reading.chain):
        arrays += [reading.known.name(free.text, u + transposed(u)) for u in arrays[: len(sizes)]]
    if is_array:
        return arrays
    may_be_array = isinstance(written, Bare) and reading.has_matrix_notation
    return [free, *arrays] if may_be_array or (is_capital and reading.may_hold_arrays) else [free]
