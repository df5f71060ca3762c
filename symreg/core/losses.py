"""The named losses, each defined once in the grammar."""

from collections.abc import Callable
from functools import cache

from symreg.core import tree as t
from symreg.core.errors import ModelError, quote
from symreg.core.grammar import Bare, parse_expression
from symreg.core.problem import PREDICTION, RESIDUAL

_CLIPPED = "max(-delta, min(delta, residual))"
NAMED = {
    "sse": "sum(residual^2)",
    "mse": "mean(residual^2)",
    "mae": "mean(abs(residual))",
    "huber": f"mean({_CLIPPED}*(residual - {_CLIPPED}/2))",
    "bce": "-mean(response*log(prediction) + (1 - response)*log(1 - prediction))",
    "poisson": "mean(prediction - response*log(prediction))",
}


@cache
def parse_loss(text: str) -> t.Node:
    """A loss as typed, with its named losses not yet written out."""
    tree = parse_expression(text, "loss", calls=("huber",))
    if Bare("huber") in t.names(tree):
        raise ModelError("huber needs its threshold, as in huber(1.35).")
    return tree


def named_in(loss: t.Node) -> set[str]:
    """The named losses that a typed loss mentions."""
    words = (n.function if isinstance(n, t.Call) else getattr(n, "text", "") for n in t.walk(loss))
    return set(words) & set(NAMED)


def write_out(loss: t.Node, response: t.Node, meaning: Callable[[t.Name, bool], t.Node]) -> t.Node:
    """Expand the named losses. `meaning` settles each other name, told if it is inside a sum."""
    words: dict[t.Node, t.Node] = {Bare("residual"): RESIDUAL, Bare("prediction"): PREDICTION}

    def definition(name: str, inside: bool, **args: t.Node) -> t.Node:
        if inside:
            raise ModelError(f"{name} is already a sum over the rows, and sums cannot be nested.")
        values = words | {Bare("response"): response} | {Bare(k): v for k, v in args.items()}
        return t.substitute(parse_expression(NAMED[name], "loss"), values)

    def expand(tree: t.Node, inside: bool) -> t.Node:
        match tree:
            case t.Call("huber", (delta,)):
                return definition("huber", inside, delta=expand(delta, False))
            case Bare(text) if text in NAMED:
                return definition(text, inside)
            case t.Sum() if inside:
                raise ModelError("the loss has a sum inside a sum, and sums cannot be nested.")
            case t.Name(text):
                found = words.get(tree) or meaning(tree, inside)
                if not inside and any(name.row for name in t.names(found)):
                    raise ModelError(
                        f"{quote(text)} has a value on each row, so in a loss it belongs "
                        "inside sum(...) or mean(...)."
                    )
                return found
        return t.map_children(tree, lambda child: expand(child, inside or isinstance(tree, t.Sum)))

    return expand(loss, False)
