"""The order of a derivation's sections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module

from symreg.core.errors import ModelError
from symreg.core.functions import N
from symreg.deriving import gradient, minimum, on_data, setting
from symreg.deriving.claims import identity, text
from symreg.deriving.context import Context
from symreg.deriving.naming import name_everything
from symreg.document.blocks import Block, say


def sections(context: Context, topics: Sequence[str] = ()) -> Iterator[Block]:
    """From the model to its minimum, then to the numbers if there are data, then each topic."""
    problem = context.problem
    if "correlation" in topics and problem.linear:
        context.notation = replace(context.notation, residual="e")  # r is the correlation
    name_everything(context)
    context.spelling.learn_names(
        {name: context.unfolded(name) for name in context.definitions if name != context.loss}
    )
    _assume_positive(context)
    _require_real(context)
    yield from setting.sections(context)
    yield from gradient.sections(context)
    yield from minimum.sections(context)
    if context.rows:
        yield from on_data.sections(context)
    for topic in topics:
        yield from import_module(f"symreg.deriving.topics.{topic}").sections(context)
    if any(step.verdict == "tested" for step in context.record):
        yield text(say("derive.tested"))


def _require_real(context: Context) -> None:
    """No step can be checked of a loss that does not even equal itself."""
    if not context.holds(identity(context.loss, context.loss, "definition").claim):
        raise ModelError(
            "the model has no real value on any interval, so it cannot be differentiated. Look for "
            "a root, power or logarithm of a negative number; for (-1)^x, write cos(pi*x)."
        )


def _assume_positive(context: Context) -> None:
    """What multiplies each square, or in another loss each constant, such as a threshold."""
    problem, squares = context.problem, context.problem.squares
    if squares is None:
        context.assume_positive(*problem.constants if problem.columns else ())
        return
    penalties = (squares.scale * penalty.weight for penalty in squares.penalties)
    for factor in (squares.rows.weight, squares.scale, *penalties):
        number, rest = factor.subs(N, 1).as_coeff_Mul()
        if rest.free_symbols:
            context.assume_positive(context.spelling.tree(rest if number > 0 else -rest))
