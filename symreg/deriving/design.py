"""A linear predictor as Xβ, and least squares solved in matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.lexicon import GREEK
from symreg.core.notation import stem
from symreg.core.steps import Step
from symreg.core.steps import identity as unit
from symreg.deriving.claims import (
    abridged,
    follows,
    identity,
    not_negative,
    ref,
    text,
    under,
    vanishing,
)
from symreg.deriving.context import Context, Section
from symreg.deriving.layout import ONE, ZERO, product, size, total
from symreg.deriving.least_squares import LeastSquares
from symreg.document.blocks import Display, Heading, say

_WIDEST_ROW = 20  # in nodes
_WIDEST_PENALTY = 8  # in columns


def transpose(matrix: t.Node) -> t.Node:
    return t.call("transpose", matrix)


def squared_norm(vector: t.Node) -> t.Node:
    return t.call("norm", vector) ** 2


def times(*factors: t.Node | None) -> t.Node:
    """A product in the order given, without the factors that are absent or one."""
    return t.mul(*(factor for factor in factors if factor not in (None, ONE)))


@dataclass(frozen=True)
class MatrixForm:
    """scale·((y - Xβ)ᵀW(y - Xβ) + λ‖Dβ - d‖²). Whatever is None is left out."""

    X: t.Name
    y: t.Name
    beta: t.Name
    scale: t.Node = ONE
    W: t.Name | None = None
    strength: t.Node | None = None  # λ
    D: t.Name | None = None
    d: t.Name | None = None
    definitions: tuple[t.Relation, ...] = ()  # of these names

    @property
    def residual(self) -> t.Node:
        return self.y - self.X * self.beta

    def weighted_square(self, vector: t.Node) -> t.Node:
        return times(transpose(vector), self.W, vector) if self.W else squared_norm(vector)

    def with_penalty(self, fit: t.Node, *penalty: t.Node | None) -> t.Node:
        return fit + times(self.strength, *penalty) if self.strength else fit

    @property
    def excess(self) -> t.Node:
        """Dβ - d"""
        return total(times(self.D, self.beta), -self.d if self.d else ZERO)

    @property
    def loss(self) -> t.Node:
        fit = self.weighted_square(self.residual)
        return times(self.scale, self.with_penalty(fit, squared_norm(self.excess)))

    @property
    def gram(self) -> t.Node:
        """XᵀWX + λDᵀD"""
        assert self.beta.shape
        ridge = transpose(self.D) * self.D if self.D else unit(self.beta.shape[0])
        return self.with_penalty(times(transpose(self.X), self.W, self.X), ridge)

    @property
    def right(self) -> t.Node:
        """XᵀWy + λDᵀd"""
        data = times(transpose(self.X), self.W, self.y)
        return self.with_penalty(data, self.D and transpose(self.D), self.d) if self.d else data

    @property
    def gradient(self) -> t.Node:
        fit = times(transpose(self.X), self.W, self.X * self.beta - self.y)
        whole = self.with_penalty(fit, self.D and transpose(self.D), self.excess)
        return times(product(2, self.scale), whole)


def column(entries: Sequence[t.Node]) -> t.Matrix:
    return t.Matrix(tuple(abridged(entries, 5, t.Dots("down"))), 1)


def typical(entry: t.Node) -> t.Matrix:
    """A vector with one such entry for each row."""
    return column([t.Dots("down"), entry, t.Dots("down")])


def parameter_vector(context: Context, theta: Sequence[t.Name]) -> t.Name:
    """The parameters as one bold letter: their own, if they share one."""
    stems = {stem(name.text) for name in theta}
    own = len(stems) == 1 and len(theta) > 1 and len(letter := stems.pop()) == 1
    name = t.Name(letter) if own else context.fresh("beta", "theta")
    return replace(name, shape=(t.node(len(theta)), ONE))


def row_vector(context: Context, entry: t.Node, *choices: str) -> t.Name:
    """A value on each row as one bold letter: its own, if it has one."""
    own = entry.text if isinstance(entry, t.Name) else ""
    letter = own if len(GREEK.get(own, own)) == 1 else context.fresh(*choices).text
    return t.Name(letter, shape=(t.COUNT, ONE))


def introduce(context: Context, system: LeastSquares) -> Section[MatrixForm]:
    """Name the matrices, and define the loss as a function of β."""
    width = len(system.theta)
    X = context.fresh("X", "A", shape=(t.COUNT, t.node(width)))
    y, beta = row_vector(context, system.target, "y", "z"), parameter_vector(context, system.theta)
    meanings = t.Matrix(system.basis, width), system.target, t.Matrix(system.theta, 1)
    definitions = list(map(t.Relation, (X, y, beta), meanings))
    design, row = MatrixForm(X, y, beta, system.scale), abridged(system.basis, 5)
    shown = [t.Relation(y, typical(system.target)), t.Relation(beta, column(system.theta))]
    if sum(size(entry) + len(getattr(entry, "text", "")) // 4 for entry in row) <= _WIDEST_ROW:
        edge = [t.Dots("down")] * len(row)
        shown.insert(0, t.Relation(X, t.Matrix((*edge, *row, *edge), len(row))))
        yield text(say("derive.matrix.stack"))
    else:
        yield text(say("derive.matrix.typical_row", X=X, index=t.Name(context.notation.index)))
        yield Display((t.call("tuple", *abridged(system.basis, 12)),))
        yield text(say("derive.matrix.and_vectors"))
    yield Display(tuple(shown))
    if system.weight != ONE:
        W = context.fresh("W", "V", shape=(t.COUNT, t.COUNT))
        w = row_vector(context, system.weight, "w", "v")
        definitions += [t.Relation(w, system.weight), t.Relation(W, t.call("diag", w))]
        yield text(say("derive.matrix.weights", W=W, weight=system.weight))
        design = replace(design, W=W)
    if system.penalties:
        design = yield from _penalty(context, system, design)
    loss = t.Relation(loss_of(context, design), design.loss)
    return replace(design, definitions=(*definitions, *design.definitions, loss))


def _penalty(context: Context, system: LeastSquares, design: MatrixForm) -> Section[MatrixForm]:
    """Write the penalties as λ‖Dβ - d‖², with a row of D for each."""
    weights = t.unique(p.weight for p in system.penalties)
    strength = weights[0] if len(weights) == 1 else ONE
    roots = [ONE if p.weight == strength else t.call("sqrt", p.weight) for p in system.penalties]
    pairs = list(zip(roots, system.penalties, strict=True))
    rows = [[product(root, entry) for entry in p.row] for root, p in pairs]
    centres = [product(root, p.centre) for root, p in pairs]
    height, width = len(rows), len(system.theta)
    design, shown = replace(design, strength=strength), []
    if rows != [[t.node(int(j == k)) for k in range(width)] for j in range(width)]:
        D = context.fresh("D", "G", shape=(t.node(height), t.node(width)))
        definition = t.Relation(D, t.Matrix(tuple(e for row in rows for e in row), width))
        design = replace(design, D=D, definitions=(definition,))
        if width <= _WIDEST_PENALTY:
            shown.append(definition)
    if set(centres) != {ZERO}:
        d = context.fresh("d", "g", shape=(t.node(height), ONE))
        definition = t.Relation(d, t.Matrix(tuple(centres), 1))
        design = replace(design, d=d, definitions=(*design.definitions, definition))
        shown.append(t.Relation(d, column(centres)))
    penalty = times(product(system.scale, strength), squared_norm(design.excess))
    key = "derive.matrix.penalty_rows" if design.D else "derive.matrix.penalty"
    yield text(say(key, penalty=penalty, D=design.D or ""))
    if shown:
        yield Display(tuple(shown))
    return design


def loss_of(context: Context, design: MatrixForm) -> t.Name:
    """L(β)"""
    return replace(context.loss, args=(design.beta,))


def matrix_loss(context: Context, design: MatrixForm) -> Step:
    """L(β) in matrices, which is checked against the sum over the rows."""
    loss = identity(loss_of(context, design), design.loss, "in_matrices")
    return under(loss, identity(context.loss, design.loss, "in_matrices"))


def solve(context: Context, design: MatrixForm, gradient: Step) -> Section[None]:
    """From the gradient to the normal equations, and their solution."""
    normal = follows(
        t.Relation(design.gram * design.beta, design.right),
        [(product(1 / (2 * design.scale)), vanishing(gradient))],
        "set_to_zero",
        ref(gradient),
        nonzero=[design.scale],
        label="normal",
    )
    inverse = design.gram**-1
    solved = t.Relation(design.beta, inverse * design.right)
    yield text(say("derive.matrix.normal"))
    yield context.steps(normal)
    key = "invertible_penalised" if design.strength else "invertible"
    yield text(say(f"derive.matrix.{key}", X=design.X, gram=design.gram))
    yield context.boxed_estimates(
        follows(solved, [(inverse, normal)], "solve", nonzero=[design.gram])
    )


def stacked_gradient(context: Context, design: MatrixForm) -> Section[Step]:
    """The loss in matrices, and the derivatives already found as one vector."""
    left = t.Partial(loss_of(context, design), (design.beta,))
    gradient = identity(left, design.gradient, "stack", label="stacked")
    yield context.steps(matrix_loss(context, design), gradient)
    return gradient


def hessian_name(context: Context) -> t.Name:
    size = t.node(len(context.problem.theta))
    return context.fresh("H", "K", shape=(size, size))


def hessian(context: Context) -> t.Relation:
    """H, defined as the matrix of second derivatives."""
    theta = context.problem.theta
    entries = tuple(t.Partial(context.loss, (u, v)) for u in theta for v in theta)
    return t.Relation(hessian_name(context), t.Matrix(entries, len(theta)))


def direction(context: Context) -> t.Name:
    """Any vector of the parameters' shape."""
    return context.fresh("v", "d", "a", shape=(t.node(len(context.problem.theta)), ONE))


def sections(context: Context, system: LeastSquares) -> Section[MatrixForm]:
    yield Heading(say("derive.matrix.heading"))
    design = yield from introduce(context, system)
    context = context.define(*design.definitions)
    gradient = yield from stacked_gradient(context, design)
    yield Heading(say("derive.solve.heading"))
    yield from solve(context, design, gradient)
    yield Heading(say("derive.minimum.heading"))
    H, v, twice = hessian_name(context), direction(context), product(2, design.scale)
    context = context.define(t.Relation(H, t.Partial(loss_of(context, design), (design.beta,) * 2)))
    fit = design.weighted_square(design.X * v)
    squares = design.with_penalty(fit, squared_norm(times(design.D, v)))
    yield context.steps(
        identity(H, times(twice, design.gram), "again"),
        not_negative(t.mul(transpose(v), H, v), times(twice, squares)),
    )
    yield text(say("derive.minimum.squares", vector=v, loss=context.loss))
    return design
