"""The order of a derivation's sections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module

from symreg.core import tree as t
from symreg.core.errors import ModelError
from symreg.deriving import closed_form, design, gradient, on_data, open_form, setting, stationary
from symreg.deriving.claims import follows, identity, text
from symreg.deriving.context import Context
from symreg.deriving.layout import rational
from symreg.deriving.naming import name_everything
from symreg.deriving.system import System, normal_equations, system_in
from symreg.document.blocks import Block, Heading, say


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
    if problem.is_quadratic:
        yield from _least_squares(context, system_in(context, problem.theta))
    else:
        yield from list(stationary.sections(context)) or open_form.sections(context)
    if context.rows:
        yield from on_data.sections(context)
    for topic in topics:
        yield from import_module(f"symreg.deriving.topics.{topic}").sections(context)
    if any(step.verdict == "tested" for step in context.record):
        yield text(say("derive.tested"))


def _least_squares(context: Context, system: System) -> Iterator[Block]:
    if closed_form.is_singular(context, system):
        yield Heading(say("derive.zero.heading"))
        yield text(say("derive.zero.singular"))
        return
    context.system = system
    if closed_form.fits_in_scalars(system):
        yield from closed_form.sections(context, system)
    else:
        yield from design.sections(context, system)
        _solve_unseen(context, system)


def _require_real(context: Context) -> None:
    """No step can be checked of a loss that does not even equal itself."""
    if not context.holds(identity(context.loss, context.loss, "definition").claim):
        raise ModelError(
            "the model has no real value on any interval, so it cannot be differentiated. Look for "
            "a root, power or logarithm of a negative number; for (-1)^x, write cos(pi*x)."
        )


def _assume_positive(context: Context) -> None:
    """Weights, and the constants of a loss: a penalty's factor, a threshold."""
    problem = context.problem
    if problem.squares:
        weight = context.spelling.tree(problem.squares.rows.weight)
        context.assume_positive(*[weight] * (rational(weight) is None))
    if problem.columns:
        context.assume_positive(*problem.constants)


def _solve_unseen(context: Context, system: System) -> None:
    """Cramer's rule for three unknowns: too long for the page, but of use to a program."""
    if len(system.theta) != 3:
        return
    normal = normal_equations(context, system)
    context.check(*normal.steps)
    det = closed_form.determinant(normal.matrix)
    for k, name in enumerate(system.theta):
        top, premises = closed_form.cramer(normal, k)
        divided = [(multiplier / det, step) for multiplier, step in premises]
        context.check(follows(t.Relation(name, top / det), divided, "solve", nonzero=[det]))
        context.solution[name] = top / det
