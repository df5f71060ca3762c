"""One formula in the names of a model of scalars, as `--gradient` takes it."""

from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.meaning import meant
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.reading.grammar import parse_plain
from symreg.checking.notes.reading.syntax import Chain, Side, Unread
from symreg.checking.notes.worlds.lowering import scalar
from symreg.checking.notes.worlds.nodes import as_row, index
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided
from symreg.core import tree as t
from symreg.core.errors import ModelError, quote, suggestion
from symreg.core.problem import Problem


def read_formula(text: str, problem: Problem) -> t.Node:
    written = parse_plain(text, {name.text for name in problem.names}, "gradient")
    chain = Chain([Side(1, "", written)])
    context = Context.of(problem, None, [chain])
    try:
        tree = meant(Reading(context, chain), written)
    except (Misfit, OutOfRange, Undecided):
        raise Unread(f"the gradient {quote(text)} must be one parameter's derivative.") from None
    own = set(context.known.own.values())
    for name in sorted(context.known.definitions.leaves(tree) - own, key=repr):
        raise ModelError(
            f"the gradient {quote(text)} has {quote(name.text)}, which is not in the model or the "
            f"loss.{suggestion(name.text, context.known.words)}"
        )
    found = scalar(as_row(tree, index("i")) or tree, context.known.definitions)
    if found is None or context.known.definitions.estimates(tree):
        raise ModelError(f"the gradient {quote(text)} must be one parameter's derivative.")
    return found
