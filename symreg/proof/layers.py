"""A claim about one layer of a model, in wider scopes that forget the other layers.

What holds in a wider scope holds in the claim's own. What fails there may still be true.
"""

from collections.abc import Iterator
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Scope
from symreg.proof.meaning import Meaning


def wider_scopes(tree: t.Node, meaning: Meaning, scope: Scope) -> Iterator[Scope]:
    """First without the layers on either side of the derivatives, and then without the earlier."""
    partials = [part for part in meaning.nodes(tree) if isinstance(part, t.Partial)]
    moved = set(t.names(*(by for part in partials for by in part.wrt)))
    # A vector that is written out, or given by its typical row, moves the names in it.
    literal = any(isinstance(part, t.Matrix) for part in meaning.nodes(t.Add((tree, *moved))))
    if not moved or meaning.noise or literal or any(map(meaning.by_rows, moved)):
        return
    earlier = {
        name
        for name in meaning.uses(tree).intersection(meaning.definitions)
        if moved.isdisjoint(meaning.uses(name) - {name}) and meaning.is_as_declared(name)
    }
    kept = tuple(pair for pair in scope.definitions if pair[0] not in earlier)
    if len(moved) > 1 and meaning.order(tree) == 1:
        bodies = (part.body for part in partials if isinstance(part.body, t.Name))
        planes = {name: _tangent(name, moved, meaning) for name in t.unique(bodies)}
        if later := tuple((name, plane) for name, plane in planes.items() if plane):
            yield replace(scope, definitions=(*kept, *later))
    if earlier:
        yield replace(scope, definitions=kept)


def _tangent(name: t.Name, moved: set[t.Name], meaning: Meaning) -> t.Node | None:
    """c + Σ ⟨g, z⟩ for any c and g, where a scalar sees the moved names only through the z.

    At each point some c and g give the scalar's value and first derivatives, which is all that a
    claim of the first order can tell.
    """
    if name.shape or name in moved or name not in meaning.definitions:
        return None
    reached: dict[t.Name, None] = {}
    pending, seen = meaning.parts(name), set()
    while pending:
        match part := pending.pop():
            case t.Name() if part in moved:
                reached[part] = None
            case t.Sum(_, t.ROW) | t.Product(_, t.ROW) | t.Partial():
                return None  # a row's value would then depend on the other rows
            case t.Name() if meaning.by_rows(part):
                return None  # likewise, since it holds every row
            case _ if id(part) not in seen:
                seen.add(id(part))
                pending += meaning.parts(part)
    defined = [name, *(z for z in reached if z in meaning.definitions)]
    if not defined[1:] or not all(map(meaning.is_as_declared, defined)):
        return None
    if any(z.row and not name.row for z in reached):
        return None
    slopes = {z: t.Name("`slope`", name.row, sub=(name, z), shape=z.shape) for z in reached}
    terms = (t.call("sum", t.call("hadamard", g, z)) for z, g in slopes.items())
    return t.Add((t.Name("`level`", name.row, sub=(name,)), *terms))
