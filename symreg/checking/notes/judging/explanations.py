"""What to tell the writer of a wrong line: the mistake, the right formula and a counterexample."""

from itertools import chain, islice

from symreg.checking.formulas import gradient_target, slips_in
from symreg.checking.mistakes import Target, diagnose, flipped_sign, is_short
from symreg.checking.notes.judging.hypotheses import Hypotheses
from symreg.checking.points import (
    close,
    compare,
    counterexample,
    described,
    generated,
    shown,
    small_points,
)
from symreg.core import tree as t
from symreg.core.problem import Problem
from symreg.core.symbolic import from_sympy, to_sympy
from symreg.document.blocks import Phrase, say

MAX_SHOWN = 150  # nodes
VISIBLE_DIFFERENCE = 1e-3  # the two sides of a counterexample must differ in their printed digits


def target_of(tree: t.Node, problem: Problem) -> Target:
    """With each derivative taken: the loss's own in the form that symreg derives."""
    if not isinstance(tree, t.Partial):
        return Target(t.map_children(tree, lambda child: target_of(child, problem).truth))
    if tree.wrt[0] in problem.theta:
        known = gradient_target(problem, problem.theta.index(tree.wrt[0]))
        if compare(tree, known.truth, problem) != "false":
            return known
    derivative = t.Partial(target_of(tree.body, problem).truth, tree.wrt)
    return Target(from_sympy(to_sympy(derivative)), derivative)


def why_unequal(left: t.Node, right: t.Node, problem: Problem, because: str = "") -> list[Phrase]:
    """For a line that was meant as an identity. `because` is the key of an opening sentence."""
    target = target_of(left, problem)
    said = [say(f"check.line.{because}")] * bool(because) + slips_in(right, target, problem)
    said = said or [say("check.line.unequal")]
    if (because or target.truth != left) and is_short(target.truth, MAX_SHOWN):
        said.append(say("check.should_be", formula=target.truth))
    if names := t.names(left, right):
        points = chain(
            small_points(problem, left, right), islice(generated(problem, left, right), 4)
        )
        said += counterexample(left, lambda point: point(right), points, names)
    return said


def why_unimplied(left: t.Node, right: t.Node, hypotheses: Hypotheses) -> list[Phrase]:
    """For an equation that was meant to hold at the minimum."""
    points = hypotheses.stationary
    mistakes = flipped_sign(right, left, points) or diagnose(
        Target(left), points, [p(right) for p in points]
    )
    said = [say("check.line.not_implied"), *mistakes]
    for point in hypotheses.small_minima():
        if not close(a := point(left), b := point(right), VISIBLE_DIFFERENCE):
            where = described(point, t.names(hypotheses.problem.written_out))
            return [*said, say("check.line.at_minimum", point=where, left=shown(a), right=shown(b))]
    return said
