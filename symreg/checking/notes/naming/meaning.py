"""From a tree as written to what it means, under one reading."""

from __future__ import annotations

import re
from dataclasses import replace

from symreg.checking.notes.naming.calls import applied
from symreg.checking.notes.naming.derivatives import derivative, evaluated, primed
from symreg.checking.notes.naming.indexing import indexed
from symreg.checking.notes.naming.iterates import as_entry
from symreg.checking.notes.naming.lookup import Meaning, looked_up
from symreg.checking.notes.naming.names import named
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.runs import split_product
from symreg.checking.notes.naming.series import (
    is_dots,
    ranged,
    stacked,
    with_whole_sums,
    without_dots,
)
from symreg.checking.notes.naming.spelling import Key, scripts_in
from symreg.checking.notes.reading.syntax import (
    ARGMAX,
    ARGMIN,
    DOT,
    Applied,
    Evaluated,
    Guessed,
    Ranged,
    Subscripted,
    Unbracketed,
    Unread,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.nodes import At, Pick, indices, transposed
from symreg.core import tree as t
from symreg.core.functions import Comparison
from symreg.core.grammar import Bare

_PREFIXES = {"tr", "Tr", "trace", "E", "Var", "var"}


def meant(reading: Reading, tree: t.Node) -> t.Node:
    found = (
        _product(reading, (tree,)) if isinstance(tree, Applied | Bare) else factors(reading, tree)
    )
    return t.Mul(tuple(found)) if len(found) > 1 else found[0]


def factors(reading: Reading, tree: t.Node) -> list[t.Node]:
    """More than one where what looked like a single thing is a product: mx, or m(x + 1)."""

    def read(part: t.Node) -> t.Node:
        return meant(reading, part)

    match tree:
        case Bare() if call := _glued(reading, tree):
            return factors(reading, call)
        case Applied(Bare() as name) if call := _glued(reading, name):
            return factors(reading, replace(call, body=replace(tree, name=call.body)))  # type: ignore[arg-type]
        case t.Pow(t.Name() as base, exponent) if entry := as_entry(reading, base, exponent):
            return factors(reading, entry)
        case t.Name():
            return [named(reading, name) for name in split_product(reading, tree)]
        case Applied():
            return applied(reading, tree)
        case t.Pow(base, exponent) if _is_transposition(reading, base, exponent):
            return factors(reading, t.call("transpose", base))
        case t.Pow(t.Name() as base, exponent):
            *letters, last = split_product(reading, base)
            return [*map(read, letters), _power(reading, last, read(exponent))]
        case t.Pow(Applied(t.Name("E"), (inner,)) as mean, exponent) if isinstance(
            ungrouped(inner), t.Add
        ) and reading.choose("E of a power", [True, False]):
            return factors(reading, replace(mean, args=(t.Add((inner,)) ** exponent,)))
        case t.Call("transpose", (t.Call("tuple", entries),)):  # a list is a row, as it is written
            vector = read(t.Matrix(entries, 1))
            return [reading.choose("tuple", [vector, transposed(vector)])]
        case t.Pow(base, exponent):
            *before, final = factors(reading, base) if _is_run(base) else [read(base)]
            return [*before, _raised(reading, final, read(exponent))]
        case t.Call("transpose", (t.Num() as number,)):
            return [number]
        case t.Call("transpose" | "factorial" as function, (arg,)) if _is_run(arg):
            *before, final = factors(reading, arg)
            return [*before, t.call(function, final)]
        case t.Call("prime", (arg,)):
            *before, final = factors(reading, arg) if isinstance(arg, Applied) else [read(arg)]
            return [*before, primed(reading, final)]
        case t.Div(top, Applied() as bottom):
            divisor, *after = factors(reading, bottom)
            return [read(top) / divisor, *after]
        case Unbracketed("trace", body):
            return [t.call("trace", read(body))]
        case Unbracketed(function, body):
            argument, *after = factors(reading, body)
            return [t.call(function, argument), *after]
        case t.Add((only,)):
            return [read(only)]
        case t.Add(parts) | t.Mul(parts) if any(map(is_dots, parts)):
            return [read(without_dots(tree))]
        case t.Mul(parts):
            return _product(reading, _with_operands(reading, parts))
        case t.Add(terms):
            return [t.Add(_broadcast(reading, [*map(read, with_whole_sums(reading, terms))]))]
        case t.Call("abs", (t.Name(text),)) if text[0].isupper() and _sums_over_a_set(reading):
            return [t.COUNT]
        case t.Call("abs", (arg,)):
            rows, columns = reading.shape(inner := read(arg))
            return [
                t.call(
                    "abs" if rows * columns == 1 else "det" if rows == columns else "norm", inner
                )
            ]
        case t.Call("==", (u, v)) if reading.shape(read(u)) != (1, 1):
            return [Pick(read(u), (read(v),))]  # a label, which is held as its indicators
        case t.Call(">", (u, v)) if not _compares(reading):
            return [t.call("step", read(u) - read(v))]  # the slope of a corner
        case t.Sum(body):
            return [ranged(reading, Ranged(body))]
        case Ranged():
            return [ranged(reading, tree)]
        case t.Partial():
            return [derivative(reading, tree)]
        case Guessed(body):
            return factors(reading, body)
        case Evaluated():
            return [evaluated(reading, tree)]
        case Subscripted(body, below):
            scripts = tuple(scripts_in(below, reading.page.letters))
            if not all(script.isdigit() or script in reading.page.letters for script in scripts):
                raise Unread("a subscript after a bracket is not understood.")
            with reading.within(in_sum=False):
                return [indexed(reading, Meaning(read(body), "loose", scripts))]
        case t.Call("family", (typical,)):
            return [stacked(reading, t.Matrix((t.Dots(), typical, t.Dots()), 1))]
        case t.Call("tuple", entries):
            vector = read(t.Matrix(entries, 1))
            by_row = [Pick(vector, (t.ROW,))] * (not written_names(tree))  # e_i = 1, -2, 1
            return [reading.choose("tuple", [vector, transposed(vector), *by_row])]
        case t.Matrix(entries) if any(isinstance(ungrouped(u), t.Dots) for u in entries):
            return [stacked(reading, tree)]
        case t.Matrix(entries, width):
            cells = tuple(map(read, entries))
            return [t.Matrix(cells, width)]
        case t.Call(function) if function in (ARGMIN, ARGMAX):
            raise Unread(f"it has an {function} inside a formula.")
        case t.Dots():
            raise Unread("it is not clear what the dots stand for.")
        case t.Relation():
            raise Unread("it has a sign of comparison inside a formula.")
    return [t.map_children(tree, read)]


def _is_run(tree: t.Node) -> bool:
    """Whether it may be several factors with no bracket, of which a script takes only the last."""
    match tree:
        case t.Pow(inner) | t.Call("transpose", (inner,)):
            return _is_run(inner)
    return isinstance(tree, t.Name | Applied)


def _sums_over_a_set(reading: Reading) -> bool:
    return any(getattr(u, "doubt", "") == "subset" for u in written_parts(*reading.chain.trees))


def _compares(reading: Reading) -> bool:
    problem = reading.known.problem
    return problem.has_arrays or problem.loss.has(Comparison)


def _is_transposition(reading: Reading, base: t.Node, exponent: t.Node) -> bool:
    letter = getattr(ungrouped(exponent), "text", "")
    if letter in (*reading.known.words, *reading.locals) or letter not in ("T", "t"):
        return False
    return exponent == Bare("T") or (letter == "t" and getattr(base, "text", "") != "e")


def _glued(reading: Reading, name: t.Name) -> Unbracketed | None:
    """lnL and trA, where the whole is no name."""
    found = re.fullmatch(r"(ln|log|exp)([A-Za-z](?:_.*|'*))|(tr)([A-Z]+'*)", name.text)
    if not found or looked_up(reading, name):
        return None
    function, rest = filter(None, found.groups())
    return Unbracketed(
        {"ln": "log", "tr": "trace"}.get(function, function), replace(name, text=rest)
    )


def _with_operands(reading: Reading, parts: tuple[t.Node, ...]) -> tuple[t.Node, ...]:
    """tr, E and Var with no bracket take the rest of their term, and a logarithm may."""
    own = {*reading.known.words, *"E" * reading.page.may_be_loss(Key("E"))}
    for k, part in enumerate(parts[:-1]):
        before, after = parts[:k], parts[k + 1 :]
        if isinstance(part, t.Name) and part.text in _PREFIXES - own and after[0] != DOT:
            return (*before, Applied(part, (t.Mul(after) if after[1:] else after[0],)))
        match part:
            case t.Pow(t.Name("s" | "sigma" | "chi") as name, power) if after[0] != ungrouped(
                after[0]
            ):
                if spread := _spread(reading, name, power, ungrouped(after[0])):
                    return (*before, spread, *after[1:])
        call = _glued(reading, part) if isinstance(part, Bare) else part
        if not isinstance(call, Unbracketed) or isinstance(after[0], Ranged):
            continue
        if call.function == "trace" or reading.choose(("long", call), [False, True]):
            return (*before, t.call(call.function, t.Mul((call.body, *after))))
    return parts


def _spread(reading: Reading, name: t.Name, power: t.Node, listed: t.Node) -> t.Node | None:
    """σ²(e) and s²(b₁) are variances, and σ̂²(X) only shows what the estimate depends on."""
    if not isinstance(listed, t.Name) or listed.text == "I" or ungrouped(power) != t.node(2):
        return None
    if name.text == "chi" or (name.accent and listed.text in "xX" and not reading.known.inputs):
        return name**power
    is_estimated = name.text == "s" or name.accent
    return Applied(t.Name("Var", accent="hat" if is_estimated else ""), (listed,))


def _power(reading: Reading, base: t.Name, exponent: t.Node) -> t.Node:
    if base.text == "e" and not base.accent:
        found = looked_up(reading, base) if isinstance(base, Bare) else None
        if not found or not (found.source == "model" or exponent == t.node(2)):
            return t.call("exp", exponent)
    return named(reading, base) ** exponent


def _raised(reading: Reading, base: t.Node, exponent: t.Node) -> t.Node:
    """The square of a vector is that of each entry, or of its length."""
    is_square = exponent == t.node(2) and reading.has_matrix_notation
    if is_square and sorted(reading.shape(base))[0] == 1 < max(reading.shape(base)):
        base = reading.choose("square", [base, t.call("norm", base)])
    return base**exponent


def _product(reading: Reading, parts: tuple[t.Node, ...]) -> list[t.Node]:
    """Two arrays of one shape, side by side, are multiplied entry by entry, or dotted."""
    found: list[t.Node] = []
    dotted = False
    for part in parts:
        if part == DOT:
            dotted = True
            continue
        for factor in factors(reading, part):
            if found and reading.may_hold_arrays:
                rows, columns = size = reading.shape(factor)
                if rows != columns and reading.shape(found[-1]) == size:
                    ways = ["inner"] * (dotted and columns == 1) + ["matrix", "entrywise"]
                    is_row = columns == 1 and indices(found[-1]) and not indices(factor)
                    is_row = is_row and not reading.page.has_upright_inputs
                    is_loose = reading.page.has_words and not reading.page.has_transposes
                    is_row = is_row or (
                        columns == 1 and is_loose and isinstance(factor, t.Name | At)
                    )
                    ways += ["inner"] * bool(is_row and not dotted)  # some books' x_i is a row
                    way = reading.choose(("product", dotted), ways)
                    if way == "inner":
                        factor = t.Mul((transposed(found.pop()), factor))
                    elif way == "entrywise":
                        factor = t.call("hadamard", found.pop(), factor)
            found.append(factor)
            dotted = False
    return found


def _broadcast(reading: Reading, terms: list[t.Node]) -> tuple[t.Node, ...]:
    """In XW + b the bias is added to each row."""
    *rest, bias = terms
    if bias not in reading.known.theta or not getattr(bias, "shape", None):
        return tuple(terms)
    (rows, columns), length = reading.shape(rest[0]), reading.shape(bias)
    is_turned = length == (columns, 1) and 1 < rows != columns
    return (*rest, transposed(bias) if is_turned else bias)
