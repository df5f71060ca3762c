"""Where the pieces of a piecewise loss meet, and what its derivative means there."""

from collections.abc import Iterator

from symreg.core import tree as t
from symreg.core.losses import parse_loss
from symreg.deriving.claims import ZERO, series, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product
from symreg.document.blocks import Block, Phrase, say


def sections(context: Context) -> Iterator[Block]:
    places = []
    for part in t.unique(part for tree in context.definitions.values() for part in t.walk(tree)):
        if getattr(part, "function", "") in ("abs", "sign", "min", "max") and context.moves(part):
            sides = sorted(t.children(part), key=context.moves, reverse=True)
            places.append(t.Relation(_unclipped(context, sides[0]), (*sides, ZERO)[1]))
    if places:
        where = say("derive.corner.where", places=series(t.unique(places), 4))
        yield text(where, _huber(context, places[-1].right), say("derive.corner.convention"))


def _unclipped(context: Context, tree: t.Node) -> t.Node:
    """Of min(δ, r), the r."""
    clips = isinstance(tree, t.Call) and tree.function in ("min", "max")
    pieces = [piece for piece in t.children(tree) if clips and context.moves(piece)]
    return _unclipped(context, pieces[0]) if len(pieces) == 1 else tree


def _huber(context: Context, delta: t.Node) -> Phrase | None:
    """The named loss as it is usually written, which the grammar cannot do."""
    if getattr(parse_loss(context.problem.loss_text or "sse"), "function", "") != "huber":
        return None
    size = t.call("abs", context.residual)
    near, far = context.residual**2 / 2, product(delta, size - delta / 2)
    return say("derive.corner.huber", near=near, far=far, inside=t.Relation(size, delta, "≤"))
