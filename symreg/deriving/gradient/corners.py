"""Where the pieces of a piecewise loss meet, and what its derivative means there."""

from symreg.core import tree as t
from symreg.core.function_table import COMPARISONS, FUNCTIONS
from symreg.core.losses import parse_loss
from symreg.core.steps import Identity
from symreg.deriving.claims import series, text
from symreg.deriving.context import Context, Section
from symreg.deriving.layout import ZERO, sums_in
from symreg.deriving.spelling import excess
from symreg.document.blocks import Phrase, say


def sections(context: Context) -> Section[None]:
    parts = (part for tree in context.definitions.values() for part in t.walk(tree))
    corners = [part for part in parts if isinstance(part, t.Call) and _bends(context, part)]
    if not corners:
        return
    places = t.unique(_place(context, corner) for corner in corners)
    where = say("derive.corner.where", places=series(places, 4))
    functions = {corner.function for corner in corners}
    hinges = (corner for corner in corners if corner.function in ("min", "max", "relu"))
    steps = [t.call("step", excess(*(*hinge.args, ZERO)[:2])) for hinge in hinges]
    is_huber = getattr(parse_loss(context.problem.loss_text or "sse"), "function", "") == "huber"
    if is_huber and len(places) == 2:
        yield text(where, _huber(context, places[-1].right))
    else:
        yield text(
            where,
            say("derive.corner.convention") if functions.difference(COMPARISONS) else None,
            say("derive.corner.jump") if functions.intersection(COMPARISONS) else None,
            say("derive.corner.sign") if "abs" in functions else None,
            say("derive.corner.step", example=steps[0]) if steps else None,
        )


def has_corners(context: Context, tree: t.Node) -> bool:
    calls = (part for part in t.walk(context.unfolded(tree)) if isinstance(part, t.Call))
    return any(call.function == "norm1" or _bends(context, call) for call in calls)


def _bends(context: Context, call: t.Call) -> bool:
    return call.function in FUNCTIONS and FUNCTIONS[call.function].piecewise and context.moves(call)


def _place(context: Context, corner: t.Call) -> t.Relation:
    """The equation that holds at a corner, with the side that moves on the left."""
    left, right = sorted((*corner.args, ZERO)[:2], key=context.moves, reverse=True)
    if isinstance(gap := excess(left, right), t.Name):
        return t.Relation(gap, ZERO)
    return t.Relation(_unclipped(context, left), right)


def _unclipped(context: Context, tree: t.Node) -> t.Node:
    """Of min(δ, r), the r."""
    clips = isinstance(tree, t.Call) and tree.function in ("min", "max")
    pieces = [piece for piece in t.children(tree) if clips and context.moves(piece)]
    return _unclipped(context, pieces[0]) if len(pieces) == 1 else tree


def _huber(context: Context, delta: t.Node) -> Phrase:
    """The named loss as it is usually written, which the grammar cannot do."""
    size = t.call("abs", context.residual)
    near, far = context.residual**2 / 2, delta * (size - delta / 2)
    inside, rows = t.call("<=", size, delta), sums_in(context.definitions[context.loss])
    pieces = t.call("where", inside, near, far)
    if len(rows) != 1 or not context.holds(Identity(t.Relation(rows[0].body, pieces))):
        return say("derive.corner.convention")
    return say("derive.corner.huber", near=near, far=far, inside=t.Relation(size, delta, "≤"))
