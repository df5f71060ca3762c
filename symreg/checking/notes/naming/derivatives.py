"""Derivatives: by a parameter, an array or an intermediate value, and at a point."""

from __future__ import annotations

from contextlib import suppress

from symreg.checking.notes.naming.conventions import VECTORS
from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.reading.syntax import (
    Evaluated,
    Unread,
    ungrouped,
    written_parts,
)
from symreg.checking.notes.worlds import values as v
from symreg.checking.notes.worlds.nodes import (
    ONE,
    ZERO,
    At,
    Estimate,
    Pick,
    Stack,
    at,
    transposed,
    varies,
)
from symreg.checking.notes.worlds.values import Undecided
from symreg.core import tree as t
from symreg.core.errors import quote

MAX_ORDER = 3


def derivative(reading: Reading, tree: t.Partial) -> t.Node:
    """Nested, so that what is said of ∂L/∂m is also said of it inside ∂²L/∂m∂b."""
    body = reading.meant(tree.body)
    for written in tree.wrt:
        if written == t.Name("∇") and reading.is_rule:  # ∇(aᵀx) = a
            letters = (t.Name(u.text) for u in t.names(body) if u.text in ("x", *VECTORS))
            written = next(letters, written)
        squared = isinstance(written, t.Pow) and ungrouped(written.exponent) == t.node(2)
        variable = reading.meant(written.base if squared else written)  # type: ignore[union-attr]
        match reading.known.definitions.get(variable):  # type: ignore[call-overload]
            case t.Pow(t.Name() as scale, t.Num(2)) if not squared and not scale.row:
                variable, squared = scale, True  # v = σ²
        if head_of(tree.body) and not _may_move(reading, body, variable):
            raise Undecided("dependence")
        body = _by(reading, body, variable)
        body = body / (2 * variable) if squared else body
    if _order(reading, body) > MAX_ORDER:
        raise Unread(f"derivatives are read up to order {MAX_ORDER}.")
    return body


def _may_move(reading: Reading, body: t.Node, variable: t.Node) -> bool:
    """Not if the variable is no part of the model, and the body does not hold it."""
    known, leaves = reading.known, reading.known.definitions.leaves
    is_own = known.definitions.estimates(variable) or leaves(variable) & {*known.own.values()}
    return bool(is_own or leaves(variable) & leaves(body))


def primed(reading: Reading, body: t.Node) -> t.Node:
    """(u)′ is a transpose, or the derivative by the one variable that the line has."""
    if reading.shape(body) != (1, 1) and reading.choose("prime", [True, False]):
        return transposed(body)
    leaves = reading.known.definitions.leaves(body)
    variables = tuple(leaves & {*reading.known.theta} or leaves)
    if len(variables) != 1:
        if reading.shape(body) == (1, 1) and reading.choose("prime", [True, False]):
            return body
        raise Undecided("dependence")
    if not variables[0].shape:
        return t.Partial(body, variables)
    step = t.Name("h", sub=(ZERO,))  # entry by entry
    slope = t.Partial(at(body, {variables[0]: variables[0] + step}), (step,))
    return at(slope, {step: ZERO})


def _order(reading: Reading, tree: t.Node) -> int:
    definition = reading.known.definitions.get(tree) if isinstance(tree, t.Name) else None
    parts = [definition] if definition else t.children(tree)
    own = len(tree.wrt) if isinstance(tree, t.Partial) else 0
    return own + max((_order(reading, part) for part in parts), default=0)


def _moved(tree: t.Node) -> list[t.Name]:
    """The names that a derivative by this variable changes."""
    match tree:
        case t.Name():
            return [tree]
        case t.Matrix(entries):
            return [name for entry in entries for name in _moved(entry)]
        case Pick(inner) | Stack(inner) | t.Call("transpose", (inner,)):
            return _moved(inner)
        case At(inner, variables) if all(isinstance(k, t.Index) for k in variables):
            return _moved(inner)
    raise Unread("a derivative is taken with respect to more than a name.")


def _by(reading: Reading, body: t.Node, variable: t.Node) -> t.Node:
    definitions = reading.known.definitions
    while isinstance(variable, t.Name) and isinstance(
        definitions.get(variable), t.Name | t.Matrix | Stack
    ):
        variable = definitions[variable]
    names, used = _moved(variable), definitions.uses(body)
    hats = {name: u.name for name in names if isinstance(u := definitions.get(name), Estimate)}
    if hats and used.isdisjoint(hats):  # ∂L/∂β̂ is the slope of L at β̂
        slope = _by(reading, body, t.substitute(variable, hats))
        return reading.estimated(slope)
    if used.isdisjoint(names):
        inner = definitions.get(body, body) if isinstance(body, t.Name) else body
        if isinstance(inner, At) and not set(names).isdisjoint(inner.variables):
            return At(_by(reading, inner.body, variable), inner.variables, inner.values)
        estimates = reading.known.estimates(reading.objective())
        is_hatted = not used.isdisjoint(estimates.get(name) for name in names)
        if is_hatted and reading.choose("by the estimate", [True, False]):
            return _by(reading, body, t.substitute(variable, estimates))
    for name in names:
        if name in definitions and name not in hats:
            body = _through(reading, body, name)
        elif reading.context.unknown(name) and name not in used:
            raise Unread(f"{quote(name.text)} is not a parameter.")
    slope = _holding(reading, t.Partial(body, (variable,)), names)  # type: ignore[arg-type]
    if not reading.may_hold_arrays or reading.shape(variable) == (1, 1):
        return slope
    is_gradient = reading.shape(body) == (1, 1)
    calls = (getattr(u, "function", "") for u in written_parts(*reading.chain.trees))
    is_square = reading.shape(body) == reading.shape(variable)
    if is_square and "hadamard" in calls and reading.choose("entrywise", [True, False]):
        return t.Mul((slope, ONE + ZERO * variable))  # beside ⊙, ∂a/∂z is each entry's own slope
    layout = reading.choose("derivatives", ["usual", "numerator", "denominator"])
    return transposed(slope) if layout == ("numerator" if is_gradient else "denominator") else slope


def _holding(reading: Reading, slope: t.Partial, moved: list[t.Name]) -> t.Node:
    """One statement of a model may be differentiated alone, with the other names in it fixed."""
    known, parts = reading.known, reading.known.parts.values()
    own = [name for name in t.names(slope.body) if name in parts]
    inner = t.names(*(known.definitions[name] for name in own))
    held = tuple(name for name in inner if name in parts and name not in moved)
    is_direct = held and len(own) == 1 and not set(moved).isdisjoint(inner)
    return At(slope, held, held) if is_direct and reading.choose("held", [False, True]) else slope


def _through(reading: Reading, body: t.Node, link: t.Name) -> t.Node:
    """The body in terms of an intermediate value, which stands for each part that equals it."""
    definitions = reading.known.definitions
    leaves = definitions.leaves(link)

    def visit(part: t.Node) -> t.Node:
        if part == link or not leaves <= definitions.leaves(part):
            return part
        is_apart = link not in definitions.uses(part)
        if is_apart and definitions.leaves(part) == leaves and varies(part) == varies(link):
            with suppress(v.Misfit, v.OutOfRange):
                for signed in (link, -link):
                    if reading.agree(part, signed):
                        return signed
        if isinstance(part, t.Name) and not isinstance(definitions.get(part), Estimate | None):
            return visit(definitions[part])
        return part if isinstance(part, t.Partial) else t.map_children(part, visit)

    found = visit(body)
    if link not in definitions.uses(found) and not leaves.isdisjoint(definitions.leaves(body)):
        raise Undecided("dependence")
    return found


def evaluated(reading: Reading, tree: Evaluated) -> t.Node:
    """With the values under the bar. A name alone there is an estimate, or the parameters."""
    body, values = reading.meant(tree.body), dict[t.Name, t.Node]()
    for item in tree.point:
        if not isinstance(item, t.Relation):
            if getattr(item, "accent", "") or not is_parameter(reading, reading.meant(item)):
                body = reading.estimated(body)
                reading.notes.add("hat")
            continue
        values |= bindings(reading.meant(item.left), reading.meant(item.right))
    reading.notes |= {"hat"} if reading.known.definitions.estimates(*values.values()) else set()
    return at(body, values)


def bindings(variable: t.Node, value: t.Node) -> dict[t.Name, t.Node]:
    """The value of each name, where a name, its square or a vector of names has this value."""
    match variable:
        case t.Name():
            return {variable: value}
        case t.Pow(t.Name() as name, t.Num(2)):
            return {name: t.call("sqrt", value)}
        case t.Matrix(entries) if t.names(*entries) == entries:
            given = value.entries if isinstance(value, t.Matrix) else ()
            picked = (Pick(value, (t.node(k + 1),)) for k in range(len(entries)))
            return dict(zip(t.names(*entries), given or picked, strict=False))
    raise Unread("a value is given to more than a name.")
