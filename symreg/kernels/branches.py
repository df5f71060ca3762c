"""Find the work that only one side of a switch needs, so that it is done only where it is chosen.

The special side of an `if_less` is its first: a series, which few rows or none may need.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from symreg.kernels.program import Op, in_order

Test = tuple[Op, ...]  # (a, b) stands for a < b

_FEWEST_STEPS = 8  # less work is quicker to do than to skip


@dataclass(frozen=True, eq=False)
class Branch:
    """Steps whose results matter only on the rows where a test holds."""

    test: Test
    inputs: Sequence[Op]
    steps: Sequence[Op]
    results: Sequence[Op]


def branches(outputs: Sequence[Op], known: Container[Op] = ()) -> dict[Op, Branch]:
    """The branch that gives each result."""
    steps = [step for step in in_order(outputs, known.__contains__) if step not in known]
    # A branch waits for no choice and no sum, so no two branches wait for each other.
    waiting: set[Op] = set()
    for step in steps:
        if step.name in ("if_less", "sum") or not waiting.isdisjoint(step.args):
            waiting.add(step)
    wanted: dict[Op, set[Test]] = defaultdict(set, {output: {()} for output in outputs})
    members: dict[Test, list[Op]] = defaultdict(list)
    chosen = {step.args[2] for step in steps if step.name == "if_less"}
    for step in reversed(steps):
        # Work that several branches need is done in each, but a result has one source.
        tests = wanted[step]
        if () in tests or not step.args or step in waiting or (step in chosen and len(tests) > 1):
            tests = {()}
        for test in tests:
            members[test].append(step)
        for k, arg in enumerate(step.args):
            wanted[arg] |= {step.args[:2]} if step.name == "if_less" and k == 2 else tests
    found: dict[Op, Branch] = {}
    for test, inside in members.items():
        if test and len(inside) >= _FEWEST_STEPS:
            inputs = dict.fromkeys(arg for step in inside for arg in step.args)
            results = [step for step in inside if step in chosen]
            held = set(inside)
            branch = Branch(test, [a for a in inputs if a not in held], inside[::-1], results)
            found |= dict.fromkeys(results, branch)
    return found


def scheduled(
    outputs: Sequence[Op], found: dict[Op, Branch], known: Container[Op] = ()
) -> list[Op | Branch]:
    """The steps that are not `known`, in order, with each of the branches `found` as one step."""

    def needs(step: Op) -> Sequence[Op]:
        return (*found[step].test, *found[step].inputs) if step in found else step.args

    steps = in_order(outputs, known.__contains__, needs)
    return list(dict.fromkeys(found.get(step, step) for step in steps if step not in known))
