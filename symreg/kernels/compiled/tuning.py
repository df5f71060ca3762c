"""Rearrange a program so that its loop does less. `native` redoes any NaN that this causes."""

from collections.abc import Sequence

from symreg.core.function_table import COMPARISONS
from symreg.kernels.program import ONE, Op, Program, in_order, op

MOST_HOISTED = 4  # columns, so that memory does not grow with rows × parameters
ARITHMETIC = ("column", "add", "sub", "mul", "neg", "abs", "max", "min", "where", *COMPARISONS)


def for_speed(program: Program) -> Program:
    """The same outputs and sums, with divisions shared and the data's logarithms set apart."""
    new: dict[Op, Op] = {}
    for step in program.steps:
        args = [new[arg] for arg in step.args]
        new[step] = op(step.name, *args, value=step.value)
        if not (step.by_row and step.moving):
            continue
        if step.name == "div" and args[0] is not ONE:
            new[step] = op("mul", args[0], op("div", ONE, args[1]))
        elif step.name == "log":
            new[step] = _separated_log(args[0]) or new[step]
        elif step.name == "pow" and args[1].moving and (log := _separated_log(args[0])):
            new[step] = op("exp", op("times", args[1], log))
    return _renewed(program, new)


def _separated_log(x: Op) -> Op | None:
    """log x from logarithms that need no work in the loop, if there are such."""
    if not (x.by_row and x.moving):
        return op("log", x)
    parts = [_separated_log(arg) for arg in x.args] if x.name == "mul" else [None]
    return op("add", *filter(None, parts)) if all(parts) else None


def hoisted(program: Program) -> list[Op]:
    """The costly functions of the data alone, which are worth keeping as columns."""

    def costly(step: Op) -> bool:
        return step.by_row and not step.moving and step.name not in ARITHMETIC

    return list(filter(costly, in_order(program.outputs, costly)))[:MOST_HOISTED]


def without_idle_guards(program: Program, finite: Sequence[Op]) -> Program:
    """Multiply plainly wherever 0·∞ cannot arise, given hoisted columns that are `finite`."""
    new: dict[Op, Op] = {}
    safe = set(finite)
    for step in program.steps:
        idle = step.name == "times" and step.moving and step.args[1] in safe
        name = "mul" if idle else step.name
        new[step] = op(name, *(new[arg] for arg in step.args), value=step.value)
        if not step.by_row or (name in ARITHMETIC and safe.issuperset(step.args)):
            safe.add(step)
    return _renewed(program, new)


def _renewed(program: Program, new: dict[Op, Op]) -> Program:
    return Program([new[output] for output in program.outputs], [new[s] for s in program.sums])
