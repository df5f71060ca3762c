"""Results hold for any square matrix. Textbooks mostly take it to be symmetric."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.arrays.algebra import transpose
from symreg.core.arrays.backward import backward
from symreg.core.arrays.tidy import tidied
from symreg.core.steps import Step
from symreg.deriving.arrays.terms import paired
from symreg.deriving.claims import follows, identity, series, text
from symreg.deriving.context import Context, Section
from symreg.document.blocks import say


def sections(context: Context, results: Iterable[t.Relation]) -> Section[None]:
    """The results again, if they hold the transpose of a square matrix of the loss."""
    results = list(results)
    if matrices := _transposed_in(context, *(result.right for result in results)):
        changed = (r for r in results if not {*matrices}.isdisjoint(t.names(r.right)))
        lines = [identity(r.left, paired(tidied(r.right, matrices)), "symmetry") for r in changed]
        yield from _supposing(context, matrices, lines)


def of_equation(context: Context, equation: t.Relation) -> Section[None]:
    if matrices := _transposed_in(context, equation.left):
        simpler = t.Relation(tidied(equation.left, matrices), equation.right)
        yield from _supposing(context, matrices, [follows(simpler, [(1, equation)], "symmetry")])


def _transposed_in(context: Context, *trees: t.Node) -> tuple[t.Name, ...]:
    parts = {part for tree in trees for part in t.walk(tree)}
    typed = set(t.walk(context.problem.written_out))  # whoever writes Aᵀ means no symmetric A
    return tuple(
        name
        for name in t.names(backward(context.problem).loss)
        if transpose(name) not in typed
        if name.shape and name.shape[0] == name.shape[1] and name not in context.definitions
        if not parts.isdisjoint(map(transpose, (name, name**-1)))
    )


def _supposing(
    context: Context, matrices: tuple[t.Name, ...], lines: Sequence[Step]
) -> Section[None]:
    key = "arrays.symmetric.if_all" if matrices[1:] else "arrays.symmetric.if"
    yield text(say(key, matrices=series(matrices)))
    yield context.within(replace(context.scope, symmetric=matrices)).steps(*lines)
