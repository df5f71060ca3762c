"""Compiling on another core, while Python is busy with something else."""

from collections.abc import Iterator
from contextlib import contextmanager

from symreg.core.problem import Problem
from symreg.kernels.bound import is_compiled, runner_of
from symreg.kernels.cores import workers
from symreg.kernels.interpreter import Block
from symreg.kernels.program import Program
from symreg.kernels.programs import Order, program_of


@contextmanager
def compiling_ahead(problem: Problem, block: Block, order: Order | None) -> Iterator[None]:
    """Meanwhile, compile what so many rows need for any model, and the loss to any `order`.

    The algebra is done first, since SymPy is not safe in two threads.
    """
    job = None
    if block and is_compiled(None, len(block[0])):
        job = workers()[0].submit(_compile, program_of(problem, order) if order else None, block)
    try:
        yield
    finally:
        if job and not job.cancel():
            job.result()


def _compile(program: Program | None, block: Block) -> None:
    from symreg.kernels.compiled.team import team_declarations
    from symreg.kernels.quadratic.fused import products_function

    if program:
        runner_of(program, block, None, {})
    team_declarations()
    products_function()
