"""Whether two trees stand in a relation, in a few worlds of one kind."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.worlds import values as v
from symreg.checking.notes.worlds.drawing import ATTEMPTS, Case
from symreg.checking.notes.worlds.evaluation import Position, World
from symreg.checking.notes.worlds.lowering import Lowering, Unlowered, scalar
from symreg.checking.notes.worlds.nodes import ZERO, Estimate, Moment, at
from symreg.core import tree as t
from symreg.core.arrays.algebra import is_constant
from symreg.core.steps import Scope, Verdict
from symreg.proof import equal
from symreg.proof.function_table import RULES

ORDERS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}
TIED = Case(tied=True)
FEW, MANY = 3, 14  # worlds: for a smooth equation, and for one with corners or an inequality
WITHOUT_MINIMUM = 8  # worlds in a row, after which none is sought in others
FAINT = 1e-9  # the ratio of smaller values has too few digits
FIT_ACCURACY = 1e-8  # relative; the minimum on the user's data is found in floating point


@dataclass(frozen=True)
class Sample:
    world: World
    position: Position
    left: v.Value
    right: v.Value
    noise: float  # a smaller difference is none; a likelihood may be very small indeed


def samples(
    context: Context,
    left: t.Node,
    right: t.Node,
    case: Case,
    among: int = 1,
    most: int | None = None,
) -> Iterator[list[Sample]]:
    """For each world in which both sides are defined, their values at each index."""
    definitions = context.known.definitions
    attempts = WITHOUT_MINIMUM if definitions.estimates(left, right) and not case.tied else ATTEMPTS
    noise = (
        v.NOTHING
        if case.equations or definitions.holds(t.Partial | Estimate, left, right)
        else v.ROUNDING
    )
    done, failures, case = 0, 0, _as_needed(context, case, left, right)
    for world in context.worlds.of(case):
        try:
            values = islice(world.everywhere(left, right, share=(done, among)), most)
            found = [Sample(world, place, a, b, noise) for place, (a, b) in values]
        except v.Undefined:
            if (failures := failures + 1) == attempts:
                return
            continue
        if context.is_off_diagonal:
            found = [u for u in found if len(set(u.position.values())) == len(u.position)]
        if context.is_on_diagonal:
            found = [u for u in found if len({n for k, n in u.position.items() if k != t.ROW}) < 2]
        if not found:
            raise v.Undecided("range")
        if v.shape(found[0].left) != v.shape(found[0].right) and ZERO not in (left, right):
            raise v.Misfit
        done, failures = done + 1, 0
        yield found


def _as_needed(context: Context, case: Case, *trees: t.Node) -> Case:
    """Without the suppositions that move nothing on which the trees depend."""
    definitions, kept = context.known.definitions, []
    needed = definitions.leaves(*trees)
    for equation in case.equations[::-1]:
        if case.tied or case.rows or not needed.isdisjoint(equation.unknowns):
            kept.append(equation)
            needed |= definitions.leaves(equation.gap)
    return replace(case, equations=tuple(kept[::-1]))


def holds(
    context: Context, left: t.Node, right: t.Node, case: Case, sign: str = "="
) -> bool | None:
    """None if no world can tell. A bare objective may have several stationary points."""
    known = context.known
    behind = [known.definitions.get(name, name) for name in known.definitions.uses(left, right)]
    calls = (getattr(u, "function", "") for tree in (left, right, *behind) for u in t.walk(tree))
    is_smooth = sign in "=≈≠" and not any(RULES[f].piecewise for f in calls if f in RULES)
    count = MANY if not is_smooth else FEW - known.definitions.holds(Moment, left, right)
    is_either = not known.problem.columns and known.definitions.estimates(left, right)
    if sign in "<>" and holds(context, left, right, case):
        return False
    found = None
    is_shared = count >= FEW and sign == "=" and not is_either
    is_shared &= not (context.is_off_diagonal or context.is_on_diagonal)
    tried = samples(context, left, right, case, FEW if is_shared else 1)
    for some in islice(tried, MANY if is_either else count):
        found = all(agrees(sample, left, right, case, sign) for sample in some)
        if sign == "≠":
            found = not all(v.close(sample.left, sample.right) for sample in some)
        if found == is_either:
            break
    return found


def differs(context: Context, left: t.Node, right: t.Node, case: Case) -> bool:
    """Whether the very first values show that two trees are unequal, which spares all the rest."""
    if context.is_off_diagonal or context.is_on_diagonal or not context.known.problem.columns:
        return False
    first = next(samples(context, left, right, case, most=1), [])
    return not all(agrees(sample, left, right, case, "=") for sample in first)


def is_met(context: Context, left: t.Node, right: t.Node, case: Case, sign: str = "=") -> bool:
    """The same, but False if the sides have no values."""
    with suppress(v.Misfit, v.OutOfRange, v.Undecided):
        return bool(holds(context, left, right, case, sign))
    return False


def changes(context: Context, tree: t.Node, case: Case, other: Case) -> bool:
    """Whether its value differs between two kinds of world that have the same draws."""
    before, after = (samples(context, tree, ZERO, u) for u in (case, other))
    for some in islice(before, FEW):
        pairs = zip(some, others := next(after, []), strict=False)
        if not others or not all(v.close(a.left, b.left, FIT_ACCURACY, FAINT) for a, b in pairs):
            return True
    return False


def wider_cases(tree: t.Node, case: Case) -> list[Case]:
    """For an inequality: values that are far larger, and far smaller, than any number in it."""
    numbers = [float(u.value) for u in t.walk(tree) if isinstance(u, t.Num) and u.value]
    scales = (10 * max([1, *numbers]), min([1, *numbers]) / 100)
    return [replace(case, scale=scale) for scale in scales if not case.on_data]


def agrees(sample: Sample, left: t.Node, right: t.Node, case: Case, sign: str) -> bool:
    a, b = sample.left, sample.right
    if sign in ORDERS:
        if v.is_array(a) or v.is_array(b):
            return _is_definite(a, b, sign) if sign in ">≥" else _is_definite(b, a, sign)
        return v.close(a, b) or ORDERS[sign](a, b)  # sides too close to tell apart count as equal
    is_arithmetic = not any(isinstance(u, t.Name | t.Count) for u in t.walk(t.Add((left, right))))
    if case.on_data or case.rows or sign == "≈" or is_arithmetic:
        slack = _rounding(sample, t.Add((left, -right)), sign == "≈")
        return v.close(a, b, FIT_ACCURACY, slack + FIT_ACCURACY)
    return v.close(a, b, slack=sample.noise)


def _is_definite(larger: v.Value, smaller: v.Value, sign: str) -> bool:
    """Matrices are ordered by their eigenvalues. What fails so may be meant of each entry."""
    gap = v.entrywise(operator.sub, larger, smaller)
    is_symmetric = v.shape(gap)[0] == v.shape(gap)[1] and v.close(gap, gap.T)
    if is_symmetric and v.apply("min_eigenvalue", gap) > (FAINT if sign in "<>" else -FAINT):
        return True
    raise v.Undecided("order")


def _rounding(sample: Sample, gap: t.Node, is_rounded: bool) -> v.Value:
    """How much a gap may owe to the rounding of its numbers."""
    error = 0
    here = sample.world(gap, sample.position)
    exact = {id(u.exponent) for u in t.walk(gap) if isinstance(u, t.Pow)}
    numbers = t.unique(u for u in t.walk(gap) if isinstance(u, t.Num) and id(u) not in exact)
    for number in numbers:
        places = next((k for k in range(30) if 10**k % number.value.denominator == 0), 30)
        unit = Fraction(1, 10**places)
        while number.value % (10 * unit) == 0 and number.value > 1000 * unit:
            unit *= 10  # the zeros of 1466820 may only fill places
        if places or (is_rounded and number.value > 2):
            higher = t.substitute(gap, {number: t.Num(number.value + unit / 2)})
            error += v.size(sample.world(higher, sample.position) - here)
    return error


def ratio(context: Context, tree: t.Node, of: t.Node, case: Case = TIED) -> v.Value | None:
    """The factor by which one tree is the other, if it depends on n and constants alone."""
    known = context.known
    moving = {*known.theta, *(column.name for column in known.problem.columns)}
    constants = known.definitions.leaves(tree, of) - moving
    fixed: dict[t.Name, t.Node] = {
        k: t.node(3) / 4 for k in sorted(constants, key=repr) if not (k.shape or k.row)
    }
    by_rows: dict[int, list[v.Value]] = {}  # one factor from each world, by its number of rows
    with suppress(v.Misfit, v.Undecided):
        for some in islice(samples(context, at(tree, fixed), at(of, fixed), case), 2 * MANY):
            pairs = [
                pair
                for u in some
                for pair in zip(v.entries(u.left), v.entries(u.right), strict=False)
            ]
            pairs = [(a, b) for a, b in pairs if max(abs(a), abs(b)) >= FAINT]
            if any(v.close(a, 0) or v.close(b, 0) for a, b in pairs):
                return None
            found = by_rows.setdefault(some[0].world.n, [])
            found += [a / b for a, b in pairs[:1]]
            if not all(v.close(a / b, found[0]) for a, b in pairs):
                return None
            if len(found) == FEW:
                break
        return next((found[0] for found in by_rows.values() if found[1:]), None)
    return None


def is_scaled(context: Context, tree: t.Node, loss: t.Node) -> bool:
    """Whether it is a positive constant times the loss, as a sum or as a mean over the rows."""
    if (ratio(context, tree, loss) or 0) <= 0:
        return False
    n, left_over = t.COUNT, t.COUNT - context.known.parameter_count
    with suppress(v.Misfit, v.Undecided):
        constants = context.known.definitions.leaves(tree, loss) - {*context.known.own.values()}
        factor = at(tree / loss, {k: t.node(3) / 4 for k in constants if not (k.shape or k.row)})
        scales = (factor, factor * n, factor / n, factor * left_over, factor * left_over / n)
        return any(is_fixed(context, scale, TIED) for scale in scales)
    return True


def is_fixed(context: Context, tree: t.Node, case: Case) -> bool:
    """Whether it has one value in all the worlds of a kind."""
    with suppress(v.Undecided, v.Misfit):
        found = [u.left for some in islice(samples(context, tree, ZERO, case), FEW) for u in some]
        return len(found) > 1 and all(v.close(value, found[0], 1e-12) for value in found)
    return False


def vanishes(context: Context, tree: t.Node, case: Case) -> bool:
    return bool(holds(context, tree, ZERO, case))


def algebra(context: Context, left: t.Node, right: t.Node) -> Verdict | None:
    """What `proof` says of an identity. It is "false" only if that can be trusted."""
    known = context.known
    lower = Lowering(known.definitions)
    try:
        sides = lower(left), lower(right)
    except Unlowered:
        return None
    positive = (k for k in t.names(*sides) if k in context.worlds.positive)
    free = sorted((k for k in positive if not is_constant(k)), key=repr)
    numbers, matrices = (tuple(k for k in free if bool(k.shape) == way) for way in (False, True))
    found = equal(*sides, Scope(tuple(lower.arrays.items()), numbers, symmetric=matrices))
    is_plain = scalar(t.Add((left, right)), known.definitions) and not known.definitions.estimates(
        left, right
    )
    is_anywhere = known.distribution is None or known.distribution.support.low is None
    if found == "false" and not (is_plain and is_anywhere and not known.problem.analysis.is_binary):
        return None
    return found


def case_of(context: Context, **changes: object) -> Case:
    """Worlds in which all that has been supposed is true."""
    equations = tuple(equation for _, equation in context.supposed)
    return replace(Case(equations, rows=context.rows), **changes)  # type: ignore[arg-type]
