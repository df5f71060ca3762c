"""A sum of squares that is linear in some parameters, and its normal equations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from symreg.core import tree as t
from symreg.core.calculus import as_affine
from symreg.core.steps import Step
from symreg.core.symbolic import symbol
from symreg.deriving.claims import ONE, ZERO, follows, ref, vanishing
from symreg.deriving.context import Context
from symreg.deriving.layout import arranged, join, product, split, summed, total


@dataclass(frozen=True)
class Penalty:
    """weight·(Σ row[k]·theta[k] - centre)²"""

    weight: t.Node
    row: tuple[t.Node, ...]
    centre: t.Node


@dataclass(frozen=True)
class System:
    """The loss scale·(Σ weight·(target - Σ basis[k]·theta[k])² + the penalties)."""

    theta: tuple[t.Name, ...]
    basis: tuple[t.Node, ...]
    target: t.Node
    weight: t.Node
    scale: t.Node
    penalties: tuple[Penalty, ...]

    @property
    def plain(self) -> bool:
        return self.weight == ONE and not self.penalties

    @property
    def intercept(self) -> t.Name | None:
        """The parameter that stands alone, unless it is penalised."""
        ones = (k for k, column in enumerate(self.basis) if column == ONE)
        return next((self.theta[k] for k in ones if self.ridge(k, k) == ZERO), None)

    def moment(self, *columns: t.Node) -> t.Node:
        """Σ weight·u·v"""
        number, powers = split(arranged(product(*columns)))
        return summed(product(self.weight, join(number, powers)))

    def ridge(self, j: int, k: int) -> t.Node:
        """What the penalties add to the coefficient of theta[j] in the k-th equation."""
        return total(*(product(p.weight, p.row[j], p.row[k]) for p in self.penalties))

    def pull(self, k: int) -> t.Node:
        """What they add to its right side."""
        return total(*(product(p.weight, p.row[k], p.centre) for p in self.penalties))

    def coefficient(self, j: int, k: int) -> t.Node:
        return total(self.moment(self.basis[min(j, k)], self.basis[max(j, k)]), self.ridge(j, k))

    def right_side(self, k: int) -> t.Node:
        return total(self.moment(self.basis[k], self.target), self.pull(k))


@dataclass(frozen=True)
class Equations:
    """matrix·theta = right, with the step that established each row."""

    theta: tuple[t.Name, ...]
    matrix: tuple[tuple[t.Node, ...], ...]
    right: tuple[t.Node, ...]
    steps: tuple[Step, ...]


def normal_equations(context: Context, system: System) -> Equations:
    places = range(len(system.theta))
    matrix = tuple(tuple(system.coefficient(j, k) for j in places) for k in places)
    right = tuple(map(system.right_side, places))
    steps = []
    for k, name in enumerate(system.theta):
        derivative = context.gradient[name]
        statement = t.Relation(combination(system.theta, matrix[k]), right[k])
        premise = product(1 / (2 * system.scale)), vanishing(derivative)
        why = ("from", ref(derivative)) if derivative.label else ("simplify",)
        steps.append(
            follows(statement, [premise], *why, nonzero=[system.scale], label=f"normal{k}")
        )
    return Equations(system.theta, matrix, right, tuple(steps))


def combination(unknowns: Sequence[t.Node], coefficients: Sequence[t.Node]) -> t.Node:
    """Σ unknown·coefficient, with each unknown before a sum or a bracket, and after n."""
    pairs = zip(unknowns, coefficients, strict=True)
    return total(*(product(c, u) if c == t.COUNT else product(u, c) for u, c in pairs))


def linear_parameters(context: Context) -> tuple[t.Name, ...]:
    """As many parameters as can be taken, in order, with a sum of squares still linear in them."""
    problem = context.problem
    if problem.is_quadratic or not problem.squares:
        return problem.theta if problem.squares else ()
    roots = [square.root for square in (problem.squares.rows, *problem.squares.penalties)]
    found: list[t.Name] = []
    for name in problem.theta:
        trial = [symbol(p) for p in (*found, name)]
        if roots[0].has(trial[-1]) and all(as_affine(root, trial) for root in roots):
            found.append(name)
    return tuple(found)


def system_in(context: Context, theta: tuple[t.Name, ...]) -> System:
    """The loss as least squares in these parameters, with any others held still."""
    squares, spell = context.problem.squares, context.spelling.tree
    assert squares
    symbols = [symbol(name) for name in theta]
    rows, *others = (as_affine(s.root, symbols) for s in (squares.rows, *squares.penalties))
    assert rows
    sign = -1 if rows.offset.coeff(context.problem.target).is_negative else 1
    penalties = tuple(
        Penalty(spell(square.weight), tuple(map(spell, root.coefficients)), spell(-root.offset))
        for square, root in zip(squares.penalties, others, strict=True)
        if root and any(root.coefficients)
    )
    penalties = tuple(sorted(penalties, key=lambda p: [entry == ZERO for entry in p.row]))
    basis = tuple(spell(-sign * c) for c in rows.coefficients)
    weight, scale = spell(squares.rows.weight), spell(squares.scale)
    return System(theta, basis, spell(sign * rows.offset), weight, scale, penalties)
