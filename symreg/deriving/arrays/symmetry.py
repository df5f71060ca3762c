"""Results hold for any square matrix. Textbooks mostly take it to be symmetric."""

from collections.abc import Iterable
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.arrays.algebra import transpose
from symreg.core.arrays.backward import backward
from symreg.core.arrays.tidy import tidied
from symreg.deriving.arrays.terms import paired
from symreg.deriving.claims import identity, series, text
from symreg.deriving.context import Context, Section
from symreg.document.blocks import say


def sections(context: Context, results: Iterable[t.Relation]) -> Section[None]:
    """The results again, if they hold the transpose of a square matrix of the loss."""
    results = list(results)
    parts = {part for result in results for part in t.walk(result.right)}
    typed = set(t.walk(context.problem.written_out))  # whoever writes Aᵀ means no symmetric A
    matrices = tuple(
        name
        for name in t.names(backward(context.problem).loss)
        if transpose(name) not in typed
        if name.shape and name.shape[0] == name.shape[1] and name not in context.definitions
        if not parts.isdisjoint(map(transpose, (name, name**-1)))
    )
    if not matrices:
        return
    changed = (r for r in results if not {*matrices}.isdisjoint(t.names(r.right)))
    lines = (identity(r.left, paired(tidied(r.right, matrices)), "symmetry") for r in changed)
    key = "arrays.symmetric.if_all" if matrices[1:] else "arrays.symmetric.if"
    yield text(say(key, matrices=series(matrices)))
    yield context.within(replace(context.scope, symmetric=matrices)).steps(*lines)
