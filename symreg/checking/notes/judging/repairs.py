"""Whether one small change would make a false line true, which shows that it was read as meant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from symreg.checking.notes.judging.statements import Link, Statement
from symreg.checking.notes.judging.trials import TIED, differs, holds, is_met, is_scaled, vanishes
from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.quantities import inverse
from symreg.checking.notes.reading.syntax import DOT, Applied
from symreg.checking.notes.worlds.nodes import (
    ONE,
    ZERO,
    At,
    Moment,
    Pick,
    Series,
    indices,
    transposed,
    varies,
)
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided
from symreg.core import tree as t
from symreg.core.distributions import NORMAL

MOST_REPAIRS = 1500  # of one kind, of one reading
MOST_READINGS = 12
MOST_TERMS = 14  # that may have been dropped

Change = Callable[[t.Node], Iterator[t.Node]]
Test = Callable[[Statement], object]  # of a statement that has been repaired


def flipped(part: t.Node) -> Iterator[t.Node]:
    yield -part


def miscounted(part: t.Node) -> Iterator[t.Node]:
    """A sign, a number or a limit: what no property of a name, such as PP = P, would change."""
    yield -part
    match part:
        case t.Num(value):
            yield from map(t.node, sorted({1, 2, int(value) + 1, int(value) - 1} - {0}))
        case t.Count():
            yield from (part + 1, part - 1, part - 2)
        case Series(limits=(_, _)):
            yield replace(part, limits=(ONE, t.COUNT))
        case Series(limits=(t.Num(first),)) if first:
            yield replace(part, limits=(t.node(first - 1),))


def usual_changes(context: Context, statement: Statement) -> Change:
    """A power, a factor, a term too many, a name, a lost Σ or log, or the order of two things."""
    known = context.known
    columns = [column.name for column in known.problem.columns]
    estimates = list(known.estimates(statement.reading.objective()).values())
    means = [known.name(name.text, t.mean(name), "bar") for name in columns if not name.shape]
    names = t.names(statement.gap, statement.previous)
    kinds: list[Sequence[t.Node]] = [[*columns, *means], known.theta, estimates, names]
    letters = [k for k in indices(statement.left) if k != t.ROW]
    entries = (Pick(name, (k,)) for name in known.inputs if name.shape for k in letters[:1])
    factors = [t.node(2), t.COUNT, *(name for name in known.inputs if not name.shape), *entries]

    has_logs = known.distribution not in (NORMAL, None) or bool(known.problem.likelihood)

    def changes(part: t.Node) -> Iterator[t.Node]:
        yield from (part**2, inverse(part), transposed(part))
        if varies(part) and not isinstance(part, t.Name):
            yield t.Sum(part)
        match part:
            case t.Num():
                yield from [ZERO] * (part == statement.right) + [t.COUNT] * (part == ONE)
            case t.Count():
                yield part - known.parameter_count
            case t.Name():
                yield from t.unique(u for kind in kinds if part in kind for u in kind if u != part)
            case t.Pow(inner) | t.Call(_, (inner,)):
                yield inner
            case t.Div(top, bottom):
                yield from (top, top * bottom)
            case t.Mul(items) | t.Add(items) if items[1:]:
                for k in range(len(items)):
                    yield type(part)((*items[:k], *items[k + 1 :]))
                orders = (items[::-1], (*items[1:], items[0]), (items[-1], *items[:-1]))
                yield from map(t.Mul, t.unique(orders) if isinstance(part, t.Mul) else ())
            case t.Sum(body) | t.Product(body) if has_logs:
                yield t.Product(body) if isinstance(part, t.Sum) else t.Sum(body)
            case t.Partial(body, (by,)) if by in known.theta:
                yield from (t.Partial(body, (name,)) for name in known.theta if name != by)
            case Pick(at=(t.Num(place),)):
                yield from (replace(part, at=(t.node(place + k),)) for k in (1, -1))
        if has_logs and isinstance(part, t.Name | t.Add):
            yield t.call("log", part)
        if not isinstance(part, t.Num | t.Neg):
            yield from (u for factor in factors for u in (factor * part, part / factor))

    return changes


def lost_terms(context: Context, statement: Statement) -> Change:
    """A term of the model, a mean, or one that stands elsewhere on the line."""
    known, definitions = context.known, context.known.definitions
    sides = (statement.left, statement.right, statement.previous)
    is_fitted = definitions.estimates(*sides) and not statement.is_moved
    columns = [column.name for column in known.problem.columns if not column.name.shape]
    # Beside an array of weights, the intercept may have been absorbed and not lost.
    own = [u * k for k, u in known.coefficients.items() if not known.problem.has_arrays]
    own += filter(None, [known.prediction, known.residual])
    written = (
        term.arg if isinstance(term, t.Neg) else term
        for part in t.walk(t.Add(sides))
        if isinstance(part, t.Add) and part.terms[1:] and part.terms != sides
        for term in part.terms
    )
    terms = t.unique(
        [
            *(known.fitted(u) if is_fitted else u for u in own),
            *(u for name in columns for u in (name, known.name(name.text, t.mean(name), "bar"))),
            ONE,
            *written,
        ]
    )
    is_of_data = definitions.leaves(*sides).isdisjoint(known.theta) and not is_fitted

    if statement.states and is_met(context, statement.right, ZERO, TIED):
        terms = ()  # what was written comes to nothing, so the term would be the whole answer

    def changes(part: t.Node) -> Iterator[t.Node]:
        """Σ x = 0 is more likely supposed than it is a slip for Σ (x - x̄) = 0."""
        if not (isinstance(part, t.Neg) or (is_of_data and ZERO in sides)):
            yield from (t.Add((part, u)) for term in terms[:MOST_TERMS] for u in (-term, term))

    return changes


def is_near_miss(
    context: Context,
    false: Sequence[Statement],
    sign: str = "=",
    change: Change | None = None,
    is_true: Test | None = None,
) -> bool:
    """`false` holds the readings of one link. A loss may be repaired to a multiple of itself."""

    def is_equal(statement: Statement) -> bool:
        left, right = statement.left, statement.right
        is_free = statement.states == "loss" and context.known.has_free_scale
        if sign == "=" and not is_free and differs(context, left, right, statement.case):
            return False
        if holds(context, left, right, statement.case, sign):
            may_be_zero = context.known.definitions.holds(t.Partial | Moment, left)
            return may_be_zero or ZERO in (left, right) or not vanishes(context, left, TIED)
        return is_free and is_scaled(context, right, left)

    distinct = {(u.left, u.right, u.case): u for u in false[::-1]}
    false = [u for u in false if distinct[u.left, u.right, u.case] is u][:MOST_READINGS]
    kinds = [lambda *_: change or miscounted, *[usual_changes, lost_terms] * (change is None)]
    for kind in kinds:
        context.worlds.rest()
        for statement in false:
            for repaired in islice(_repaired(statement, kind(context, statement)), MOST_REPAIRS):
                if context.worlds.is_spent:
                    break
                with suppress(Misfit, OutOfRange, Undecided):
                    if (is_true or is_equal)(repaired):
                        context.worlds.rest()
                        return True
    context.worlds.rest()
    return False


def with_transposition(link: Link) -> Iterator[Link]:
    """As it would be written with one more, which may change how all the rest is read."""

    def turned(part: t.Node) -> Iterator[t.Node]:
        is_group = isinstance(part, t.Add) and not part.terms[1:]
        if is_group or (isinstance(part, t.Name) and part != DOT):
            yield transposed(part)
        elif isinstance(part, Applied) and not part.args[1:]:
            yield t.Mul((transposed(part.name), t.Add(part.args)))

    yield from (replace(link, right=u) for u in _repairs(link.right, turned))
    if link.previous is link.left and not link.is_named:
        yield from (replace(link, left=u, previous=u) for u in _repairs(link.left, turned))


def _repaired(statement: Statement, changes: Change) -> Iterator[Statement]:
    left = statement.left
    is_unwritten = statement.is_named and not isinstance(left, Moment)
    lefts = () if is_unwritten or isinstance(left, t.Name) else _repairs(left, changes)
    return chain(
        (replace(statement, right=u) for u in _repairs(statement.right, changes)),
        (replace(statement, left=u) for u in lefts),
    )


def _repairs(tree: t.Node, changes: Change) -> Iterator[t.Node]:
    """With one part changed, of those that were written."""
    if getattr(tree, "function", "") in ("abs", "norm1"):
        changes = flipped  # nobody writes bars in place of a square by a slip
    yield from changes(tree)
    if isinstance(tree, Moment) and tree.args == tree.args[:1] * 2:  # a variance
        yield from (replace(tree, args=(u, u)) for u in _repairs(tree.args[0], changes))
        return
    count = (
        len(tree.args) if isinstance(tree, Moment) else 1 if isinstance(tree, At | Pick) else None
    )
    if isinstance(tree, At) and all(getattr(name, "row", False) for name in tree.variables):
        count = None  # the x of h(x) was written too
    children = list(t.children(tree))
    for k, child in enumerate(children[:count]):
        for changed in _repairs(child, changes):
            yield _rebuilt(tree, iter([*children[:k], changed, *children[k + 1 :]]))


def _rebuilt(tree: t.Node, children: Iterator[t.Node]) -> t.Node:
    return t.map_children(tree, lambda _: next(children))
