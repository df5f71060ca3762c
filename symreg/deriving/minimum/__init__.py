"""From the gradient to the minimum, as far as algebra goes."""

from collections.abc import Iterator

from symreg.core import tree as t
from symreg.deriving import design
from symreg.deriving.claims import follows, text
from symreg.deriving.context import Context
from symreg.deriving.minimum import closed_form, open_form, stationary
from symreg.deriving.system import System, normal_equations, system_in
from symreg.document.blocks import Block, Heading, say


def sections(context: Context) -> Iterator[Block]:
    if context.problem.is_quadratic:
        yield from _least_squares(context, system_in(context, context.problem.theta))
    else:
        yield from list(stationary.sections(context)) or open_form.sections(context)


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
