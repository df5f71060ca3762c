"""What to tell the writer of a wrong line: the mistake, the right formula and a counterexample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from symreg.checking.formulas import gradient_target, slips_in
from symreg.checking.mistakes import Target, is_short
from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import Sample, agrees, holds, samples
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.worlds import values as v
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.lowering import scalar
from symreg.checking.notes.worlds.nodes import ZERO, At, Estimate
from symreg.checking.points import compare, shown
from symreg.core import tree as t
from symreg.core.arrays.algebra import is_constant as is_unit
from symreg.core.function_table import FUNCTIONS
from symreg.core.problem import Problem
from symreg.core.symbolic import from_sympy, to_sympy
from symreg.core.text import to_text
from symreg.document.blocks import Phrase, Series, say

MAX_SHOWN = 150  # nodes
VISIBLE_DIFFERENCE = 1e-3  # the two sides of a counterexample must differ in their printed digits
CANDIDATES = 5  # counterexamples, of which the plainest is shown


def likeliest(false: Sequence[Statement], link: Link) -> Statement:
    """The most usual reading, under all that has been supposed.

    An equation that solves for a parameter is taken at the minimum: what fails there fails anyway.
    """
    found = [statement for statement in false if statement.case == false[-1].case]
    context = found[0].reading.context
    if link.is_after_right:  # a reading under which the link before it was right
        found = [u for u in found if _was_right(context, u)] or found
    first = found[0]
    known = first.reading.known
    sides = [
        known.definitions.leaves(side) & set(known.theta) for side in (first.left, first.right)
    ]
    is_derivative = known.definitions.holds(t.Partial, first.left) and first.right != ZERO
    if (
        sides[0] != sides[1] or link.is_zeroed or "fit" in first.reading.notes
    ) and not is_derivative:
        return next((statement for statement in found if statement.is_moved), first)
    return first


def _was_right(context: Context, statement: Statement) -> bool:
    with suppress(v.Misfit, v.Undecided):
        return bool(holds(context, statement.left, statement.previous, statement.case))
    return False


def why(context: Context, statement: Statement, link: Link) -> list[Phrase]:
    known = context.known
    is_fitted = known.definitions.estimates(statement.left, statement.right)
    if statement.states:
        said = [say(f"check.line.not_the_{statement.states}")]
    elif link.sign != "=":
        said = [say("check.line.not_always")] * (link.sign != "≈")
    elif link.defines and not is_fitted and not known.definitions.holds(t.Partial, statement.left):
        said = [say("check.line.unusual")]
    else:
        said = [say("check.line.not_implied")] * (
            is_fitted and "moment" not in statement.reading.notes
        )
    if link.sign == "=" and not is_fitted and statement.case == Case():
        said += _diagnosis(context, statement, bool(said))
    return (said or [say("check.line.unequal")]) + unequal(context, statement, link)


def _target(tree: t.Node, problem: Problem) -> Target:
    """With each derivative taken: the loss's own in the form that symreg derives."""
    if not isinstance(tree, t.Partial):
        return Target(t.map_children(tree, lambda child: _target(child, problem).truth))
    if tree.wrt[0] in problem.theta:
        known = gradient_target(problem, problem.theta.index(tree.wrt[0]))
        if compare(tree, known.truth, problem) != "false":
            return known
    derivative = t.Partial(_target(tree.body, problem).truth, tree.wrt)
    return Target(from_sympy(to_sympy(derivative)), derivative)


def _diagnosis(context: Context, statement: Statement, is_named: bool) -> list[Phrase]:
    """The usual mistake that would lead to it, and what it should be."""
    problem, definitions = context.known.problem, context.known.definitions
    left, right = (scalar(side, definitions) for side in (statement.left, statement.right))
    if (
        left is None
        or right is None
        or problem.has_arrays
        or not is_short(left - right, 4 * MAX_SHOWN)
    ):
        return []
    calls = {part.function for part in t.walk(left - right) if isinstance(part, t.Call)}
    if calls - {*FUNCTIONS} or any(isinstance(part, t.Product) for part in t.walk(left - right)):
        return []
    target = _target(left, problem)
    said = slips_in(right, target, problem)
    if (is_named or target.truth != left) and is_short(target.truth, MAX_SHOWN):
        truth = t.substitute(
            target.truth,
            {k: replace(k, sub=()) for k in t.names(target.truth) if k not in problem.names},
        )
        said.append(say("check.should_be", formula=truth))
    return said


def unequal(
    context: Context, statement: Statement, link: Link, key: str = "counterexample"
) -> list[Phrase]:
    """A counterexample: values of all that the line holds, and what its two sides then are."""
    case, left, right = statement.case, statement.left, statement.right

    def failures(kind: Case) -> Iterator[Sample]:
        with suppress(v.Undecided, v.Misfit):
            for some in islice(samples(context, left, right, kind), 3 * CANDIDATES):
                failed = (u for u in some if not agrees(u, left, right, kind, link.sign))
                yield from islice(
                    (u for u in failed if not v.close(u.left, u.right, VISIBLE_DIFFERENCE)), 1
                )

    context.worlds.rest()
    on_paper = (
        [] if case.on_data else list(islice(failures(replace(case, on_paper=True)), CANDIDATES))
    )
    sample = min(on_paper, key=_length) if on_paper else next(failures(case), None)
    if sample is None:
        return []
    sides = {"left": _shown(sample.left), "right": _shown(sample.right)}
    if case.on_data:
        return [say("check.line.on_data", **sides)]
    point = _described(context, sample, statement)
    if not point.items:
        return [say("check.line.sides", **sides)]
    return [say(f"check.line.{key}", point=point, **sides)]


def _length(sample: Sample) -> int:
    numbers = [*v.entries(sample.left), *v.entries(sample.right)]
    return sum(len(to_text(_shown(u))) + 3 * v.close(u, 0) for u in numbers) + 3 * sample.world.n


def _shown(value: v.Value) -> t.Node:
    if not v.is_array(value):
        return shown(0 if v.close(value, 0) else float(value))
    entries = tuple(map(_shown, v.entries(value)))
    return t.call("tuple", *entries) if 1 in value.shape else t.Matrix(entries, value.shape[1])


def _described(context: Context, sample: Sample, statement: Statement) -> Series:
    """x = (1, 2), y = (3, 1) and m = 1"""
    known, world, definitions = context.known, sample.world, context.known.definitions
    uses = definitions.uses(statement.left, statement.right)
    order = [*(column.name for column in known.problem.columns), *known.theta]
    leaves = [name for name in uses if name not in definitions and not is_unit(name)]
    leaves.sort(key=lambda name: (order.index(name) if name in order else len(order), name.text))
    estimates = sorted(
        (k for k in uses if isinstance(definitions.get(k), Estimate)), key=lambda k: k.text
    )
    if statement.case.tied:
        leaves = [k for k in leaves if k not in known.theta or not estimates]
    items: list[t.Node] = []
    for name in chain(leaves, estimates):
        values = [world.held(slot) for slot in world.slots(name)]
        value = (
            v.settled(v.np.array([v.entries(u) for u in values], object)) if name.row else values[0]
        )
        is_table = name.row and name.shape
        accent = "" if statement.is_moved else name.accent
        label = t.Name(name.text.upper() if is_table else name.text, accent=accent)
        items.append(t.Relation(label, _shown(value)))
    if not any(name.row for name in leaves) and definitions.holds(
        t.Count | t.Sum, statement.left, statement.right
    ):
        items.insert(0, t.Relation(t.COUNT, t.node(world.n)))
    if any(
        isinstance(u, At) and ZERO in u.values for k in uses for u in t.walk(definitions.get(k, k))
    ):
        items += [
            t.Relation(t.Name(k.text, sub=(ZERO,)), _shown(world(k, {t.ROW: 0})))
            for k in leaves
            if k.row
        ]
    items += [t.Relation(index, t.node(number)) for index, number in sample.position.items()]
    return Series(tuple(items))
