"""One derivative by one entry: write the entry, apply the scalar rules, collapse the deltas."""

from collections.abc import Iterable
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.arrays.algebra import axes, is_array, shape_of
from symreg.core.notation import stem
from symreg.deriving.context import Context
from symreg.deriving.gradient.chains import (
    Equalities,
    apply_rules,
    derivative_in,
    fill_in,
    linear_slopes,
)
from symreg.deriving.gradient.entries import At, Indices, collapsed, entry, letters_in, opened
from symreg.deriving.layout import rewrite, size, summed


def indices(context: Context, *in_use: t.Node) -> Indices:
    """Indices that are neither names on the page nor in these trees."""
    notation, names = context.notation, (*context.problem.names, *t.names(*context.definitions))
    letters = (notation.count, notation.index, *(name.text for name in names))
    return Indices({*map(stem, letters), *letters_in(*in_use)})


def variable(name: t.Name, at: At) -> t.Name | t.Entry:
    return t.Entry(name, at) if at else name


def through(context: Context, names: Iterable[t.Node]) -> Context:
    """With only these names defined, so that a derivative holds the others still."""
    wanted = set(names)
    kept = tuple(pair for pair in context.scope.definitions if pair[0] in wanted)
    return context.within(replace(context.scope, definitions=kept))


def work_out(
    context: Context, local: Context, chain: Equalities, wrt: t.Name | t.Entry
) -> Equalities:
    """Carry on until no derivative is left, going through the definitions in `local`."""
    d = replace(derivative_in(local, wrt), letters=frozenset(indices(context, chain.left).taken))
    apply_rules(local, chain, d)
    values, rule, about = fill_in(chain, linear_slopes(local, chain, d), {})
    if values:
        chain.then(rewrite(chain.current, values, summed), rule, *about)
    chain.then(collapsed(chain.current), "collapse")
    return chain


def derivative(
    context: Context, local: Context, tree: t.Node, at: At, wrt: t.Name | t.Entry
) -> Equalities:
    """That of one entry of a defined name, or of a scalar."""
    chain = Equalities(t.Partial(entry(tree, at), (wrt,)))
    meaning = local.definitions.get(tree, tree)
    written = opened(meaning, at, indices(context, chain.left))
    if written != entry(meaning, at) or is_array(meaning):
        chain.then(t.Partial(written, (wrt,)), "entry")
    return work_out(context, local, chain, wrt)


def shorten(chain: Equalities, result: t.Node, rule: str = "simplify", *about: t.Node) -> None:
    """End at an equal tree, if it is shorter."""
    if size(result) < size(chain.current):
        chain.then(result, rule, *about)


def dimensions(array: t.Node) -> tuple[t.Node, ...]:
    """What the rule "as_array" says of a result."""
    return shape_of(array) if axes(shape_of(array)) else ()
