"""A gradient without the δs of scalars such as a mean, as that of a normalisation is quoted."""

from collections.abc import Iterable, Sequence

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, is_array, shape_of
from symreg.core.arrays.tidy import parted, tidied, times
from symreg.core.steps import ones
from symreg.deriving.claims import identity, text
from symreg.deriving.context import Context, Section
from symreg.document.blocks import say


def sections(
    context: Context, deltas: Sequence[t.Relation], gradients: Iterable[t.Relation]
) -> Section[None]:
    """Of each vector's derivative that adds up several routes, some of them through scalars."""
    scalars = {delta.left: delta.right for delta in deltas if not is_array(delta.left)}
    lines = []
    for result in (*deltas, *gradients):
        is_vector = is_array(result.left) and shape_of(result.left)[1] == ONE
        used = [name for name in t.names(result.right) if name in scalars]
        if is_vector and used and isinstance(result.right, t.Add) and t.Sum not in _kinds(result):
            whole: t.Node = result.right
            for _ in scalars:
                whole = t.substitute(whole, scalars)
            whole = _factored(tidied(t.substitute(whole, _numerators(context))))
            lines.append(identity(result.left, whole, "simplify"))
    if lines:
        yield text(say("arrays.one_line"))
        yield context.boxed(*lines)


def _kinds(tree: t.Node) -> set[type]:
    return {type(part) for part in t.walk(tree)}


def _numerators(context: Context) -> dict[t.Node, t.Node]:
    """x - μ is s h, where h = (x - μ)/s."""
    quotients = ((n, body) for n, body in context.definitions.items() if isinstance(body, t.Div))
    return {
        body.top: times(body.bottom, name)
        for name, body in quotients
        if is_array(name) and not is_array(body.bottom)
    }


def _factored(whole: t.Node) -> t.Node:
    """With the first term's coefficient in front of them all."""
    scale = times(*parted(t.terms_of(whole)[0])[0])
    inner = t.add(*(_with_means(times(1 / scale, term)) for term in t.terms_of(whole)))
    return inner if scale == ONE else t.Mul((scale, inner))


def _with_means(term: t.Node) -> t.Node:
    """uᵀv/p = mean(u ⊙ v), and 1ᵀu/p = mean(u)"""
    if isinstance(term, t.Neg):
        return -_with_means(term.arg)
    scalars, chain = parted(term)
    match scalars:
        case (t.Div(t.Call("sum", (u,)), size),) if size == shape_of(u)[0]:
            mean = t.call("mean", u)
        case (t.Div(t.Mul((t.Call("transpose", (u,)), v)), size),) if size == shape_of(v)[0]:
            mean = t.call("mean", t.call("hadamard", u, v))
        case _:
            return term
    return mean if chain == (ones(shape_of(term)),) else t.mul(mean, *chain)
