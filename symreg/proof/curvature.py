"""The second-derivative test, which alone calls a point a minimum, a maximum or a saddle."""

from collections.abc import Callable
from typing import Literal

from mpmath import MPContext

from symreg.core import tree as t
from symreg.core.steps import Scope, Sign
from symreg.proof.evaluation import Evaluation, Point, Undefined, no_source
from symreg.proof.meaning import ZERO, Meaning, transpose
from symreg.proof.trials import FIRST_PRECISION
from symreg.proof.verdicts import judge

Kind = Literal["minimum", "maximum", "saddle", "flat", "unknown"]
_ZERO_DIGITS = 100  # an eigenvalue this many digits below the largest is rounding


def kind_of_point(hessian: t.Node, scope: Scope, shown: Callable[[t.Node], int]) -> Kind:
    """By the eigenvalues of numbers, and otherwise by minors, whose signs may have been `shown`."""
    if not any(isinstance(part, t.Name | t.Count | t.Sum) for part in t.walk(hessian)):
        return _by_eigenvalues(_rows(hessian))
    signs = [
        (shown(minor) or _plain_sign(minor, scope), order)
        for minor, order in leading_minors(hessian)
    ]
    if all(sign == 1 for sign, _ in signs):
        return "minimum"
    return "maximum" if all(sign == (-1) ** order for sign, order in signs) else "unknown"


def _rows(hessian: t.Node) -> list[tuple[t.Node, ...]]:
    if not isinstance(hessian, t.Matrix):
        return [(hessian,)]
    entries, side = hessian.entries, hessian.width
    return [entries[k : k + side] for k in range(0, len(entries), side)]


def leading_minors(hessian: t.Node) -> list[tuple[t.Node, int]]:
    """Each with its order. An unknown that no entry links to another is a block of its own."""
    places = range(len(rows := _rows(hessian)))
    apart = [j for j in places if all(rows[j][k] == ZERO for k in places if k != j)]
    linked = [j for j in places if j not in apart]
    found = [(rows[j][j], 1) for j in (*apart, *linked[:1])]
    for side in range(2, len(linked) + 1):
        block = tuple(rows[j][k] for j in linked[:side] for k in linked[:side])
        found.append((t.call("det", t.Matrix(block, side)), side))
    return found


def bending(inequality: t.Relation) -> list[str]:
    """What the sign of vᵀHv, of a second derivative or of a named curvature says of a loss."""
    form, way = inequality.left, 1 if inequality.sign in "≥>" else -1
    if isinstance(form, t.Neg):
        form, way = form.arg, -way
    match form:
        case t.Mul((first, t.Name(), last)) if first == transpose(last):
            pass
        case t.Partial(_, (u, v)) if u == v:
            pass
        case t.Name():
            pass
        case _:
            return []
    return ["convex" if way > 0 else "concave"] * (inequality.right == ZERO)


def _plain_sign(tree: t.Node, scope: Scope) -> int:
    sides = {1: tree, -1: tree.arg if isinstance(tree, t.Neg) else -tree}
    claims = {way: Sign(t.Relation(side, ZERO, ">"), side) for way, side in sides.items()}
    return next((way for way, claim in claims.items() if judge(claim, scope) != "false"), 0)


def _by_eigenvalues(rows: list[tuple[t.Node, ...]]) -> Kind:
    mp = MPContext()
    mp.dps = FIRST_PRECISION
    numbers = Evaluation(Meaning(Scope()), Point(mp, {t.COUNT: 1}, no_source))
    try:
        matrix = mp.matrix([[numbers.value(entry) for entry in row] for row in rows])
    except Undefined:
        return "flat"
    values = list(mp.eigsy(matrix, eigvals_only=True))
    least = max(map(abs, values)) / mp.mpf(10) ** _ZERO_DIGITS
    signs = {0 if abs(value) <= least else int(mp.sign(value)) for value in values}
    if {1, -1} <= signs:
        return "saddle"
    return "flat" if 0 in signs else "minimum" if 1 in signs else "maximum"
