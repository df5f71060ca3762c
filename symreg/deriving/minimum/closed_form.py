"""Solve the normal equations in scalars, and show that the solution is the minimum."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Identity, Step
from symreg.deriving.centring import Centred, eliminate
from symreg.deriving.claims import ONE, ZERO, follows, identity, not_negative, ref, series, text
from symreg.deriving.context import Context
from symreg.deriving.design import times, transpose
from symreg.deriving.layout import product, split, summed, total
from symreg.deriving.system import Equations, System, combination, normal_equations
from symreg.document.blocks import Block, Display, Heading, Phrase, say

Square = Sequence[Sequence[t.Node]]


def fits_in_scalars(system: System) -> bool:
    """Whether at most two equations are left once the intercept is gone."""
    return len(system.theta) - bool(system.intercept) <= 2 and ZERO not in system.basis


def is_singular(context: Context, system: System) -> bool:
    """Whether it is plain that no data could determine the parameters, as in a*x + b*x."""
    places = range(len(system.theta))
    if len(places) > 3:
        shapes = {frozenset(split(column)[1].items()) for column in system.basis}
        return not system.penalties and len(shapes) < len(places)
    matrix = [[system.coefficient(j, k) for j in places] for k in places]
    return context.holds(Identity(t.Relation(determinant(matrix), ZERO)))


def sections(context: Context, system: System) -> Iterator[Block]:
    normal = normal_equations(context, system)
    yield Heading(say("derive.zero.heading"))
    yield text(say("derive.zero.normal" if normal.steps[1:] else "derive.zero.normal_one"))
    yield context.steps(*normal.steps)
    yield Heading(say("derive.solve.heading"))
    results, centred = yield from solve(context, system, normal)
    context.solved(results)
    yield context.result(*results)
    yield Heading(say("derive.minimum.heading"))
    yield from _minimum(context, system, normal, centred)


def solve(
    context: Context, system: System, normal: Equations
) -> Generator[Block, None, tuple[list[Step], Centred | None]]:
    """Show the working, and return the steps that give each parameter."""
    centred, equations = None, normal
    if system.intercept and len(system.theta) > 1:
        centred = yield from eliminate(context, system, normal)
        equations = centred.slopes
    elif len(system.theta) > 1:
        equations = yield from _name_sums(context, normal)
    divisor = determinant(equations.matrix)
    if len(equations.theta) > 1:
        name = context.fresh("Delta", "D")
        yield text(say("derive.solve.eliminate", determinant=context.define(name, divisor)))
        equations = yield from _cross_multiply(context, equations, name)
        divisor = name
    yield text(_proviso(system, centred, divisor))
    rows = zip(equations.theta, equations.right, equations.steps, strict=True)
    results = [
        follows(
            t.Relation(name, _over(top, divisor)), [(1 / divisor, step)], "solve", nonzero=[divisor]
        )
        for name, top, step in rows
    ]
    if centred:
        results.append(replace(centred.intercept, label=""))
    return results, centred


def _over(top: t.Node, bottom: t.Node) -> t.Node:
    return -(top.arg / bottom) if isinstance(top, t.Neg) else top / bottom


def determinant(matrix: Square) -> t.Node:
    if not matrix:
        return ONE
    return total(*(product(entry, cofactor(matrix, 0, k)) for k, entry in enumerate(matrix[0])))


def cofactor(matrix: Square, j: int, k: int) -> t.Node:
    minor = [[*row[:k], *row[k + 1 :]] for row in (*matrix[:j], *matrix[j + 1 :])]
    return product((-1) ** (j + k), determinant(minor))


def cramer(equations: Equations, k: int) -> tuple[t.Node, list[tuple[t.Node, Step]]]:
    """det·theta[k], and the multiple of each equation that it takes to isolate it."""
    multipliers = [cofactor(equations.matrix, j, k) for j in range(len(equations.theta))]
    terms = [product(m, right) for m, right in zip(multipliers, equations.right, strict=True)]
    top = total(*sorted(terms, key=lambda term: isinstance(term, t.Neg)))
    return top, list(zip(multipliers, equations.steps, strict=True))


def _name_sums(context: Context, normal: Equations) -> Generator[Block, None, Equations]:
    places = range(len(normal.theta))

    def named(letter: str, tree: t.Node, *indices: int) -> t.Node:
        name = context.fresh(letter, "C", "G", sub=tuple(t.node(k + 1) for k in sorted(indices)))
        return context.define(name, tree).left

    matrix = tuple(tuple(named("A", normal.matrix[j][k], j, k) for k in places) for j in places)
    right = tuple(named("B", normal.right[k], k) for k in places)
    yield text(say("derive.solve.name_sums"))
    yield Display(tuple(map(context.definition, t.names(*sum(matrix, ()), *right))))
    return replace(normal, matrix=matrix, right=right)


def _cross_multiply(
    context: Context, equations: Equations, det: t.Name
) -> Generator[Block, None, Equations]:
    lines = []
    for k, name in enumerate(equations.theta):
        top, premises = cramer(equations, k)
        (kept, first), (removed, second) = premises[k], premises[1 - k]
        about = _bracketed(kept), ref(first), _bracketed(product(-removed)), ref(second)
        lines.append(follows(t.Relation(name * det, top), premises, "cross", *about))
    yield context.steps(*lines)
    return replace(equations, right=tuple(s.statement.right for s in lines), steps=tuple(lines))


def _bracketed(tree: t.Node) -> t.Node:
    return t.call("tuple", tree) if isinstance(tree, t.Add) else tree


def _proviso(system: System, centred: Centred | None, divisor: t.Node) -> Phrase:
    """When the divisor is above zero."""
    positive = t.Relation(divisor, ZERO, ">")
    columns = centred.columns if centred else system.basis
    if system.penalties:
        alone = {p.row for p in system.penalties if p.row.count(ZERO) == len(p.row) - 1}
        penalised = {k for row in alone for k, entry in enumerate(row) if entry != ZERO}
        key = "penalty" if len(penalised) == len(columns) else "provided"
    elif columns == (ONE,):
        key = "rows"
    elif len(columns) == 1:
        key = "varies" if centred else "nonzero"
    else:
        key = "not_collinear" if centred else "not_proportional"
    shown = t.call("tuple", *columns) if key == "not_collinear" else series(columns)
    return say(f"derive.proviso.{key}", columns=shown, positive=positive)


def hessian_name(context: Context) -> t.Name:
    """H, defined as the matrix of second derivatives."""
    theta, size = context.problem.theta, t.node(len(context.problem.theta))
    entries = tuple(t.Partial(context.loss, (u, v)) for u in theta for v in theta)
    name = context.fresh("H", "K", shape=(size, size))
    context.define(name, t.Matrix(entries, len(theta)))
    return name


def _minimum(
    context: Context, system: System, normal: Equations, centred: Centred | None
) -> Iterator[Block]:
    twice, loss, size = product(2, system.scale), context.loss, len(system.theta)
    if size == 1:
        second = t.Partial(loss, system.theta * 2)
        yield context.steps(identity(second, product(twice, normal.matrix[0][0]), "again"))
        yield text(say("derive.minimum.parabola", loss=loss))
        return
    hessian, entries = hessian_name(context), t.Matrix(sum(normal.matrix, ()), size)
    again = identity(hessian, times(twice, entries), "again")
    if centred and size == 2:
        det = product(product(twice, twice), system.moment(ONE), centred.slopes.matrix[0][0])
        yield context.steps(again, identity(t.call("det", hessian), det, "centre"))
        yield text(say("derive.minimum.determinant", loss=loss))
        return
    parts = [context.fresh("v", "d", "a", sub=(t.node(k + 1),)) for k in range(size)]
    v = replace(parts[0], sub=(), shape=(t.node(size), ONE))
    context.define(v, t.Matrix(tuple(parts), 1))
    squares = total(
        summed(product(system.weight, combination(parts, system.basis) ** 2)),
        *(product(p.weight, combination(parts, p.row) ** 2) for p in system.penalties),
    )
    form = t.mul(transpose(v), hessian, v)
    yield context.steps(again, not_negative(form, times(twice, squares)))
    yield text(say("derive.minimum.squares", vector=v, loss=loss))
