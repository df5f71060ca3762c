"""Derivatives of entries: backwards for a gradient, and forwards by one entry for the rest."""

from collections import defaultdict

import sympy as sp

from symreg.core.functions import Sigmoid
from symreg.kernels.arrays.entries import ROW, Array, Entries, Index, Indices
from symreg.kernels.lowering import Lowering
from symreg.kernels.rewriting.forms import derivative

Adjoints = dict[Array, sp.Expr]  # a scalar's derivative by each array, at that array's own axes

_FIRST_FREE_RANK = 100  # above those of any array's own indices


def gradient(entries: Entries, scalar: sp.Expr) -> Adjoints:
    """The derivative by each parameter, from one pass backwards through the arrays."""
    adjoints: Adjoints = defaultdict(lambda: sp.S.Zero)
    _pull_back(entries, sp.S.One, scalar, (), adjoints)
    return _backwards(entries, adjoints)


def _backwards(entries: Entries, adjoints: Adjoints) -> Adjoints:
    while waiting := [array for array in adjoints if array.kind != "parameter"]:
        array = max(waiting, key=lambda array: array.serial)  # after all that use it
        adjoint, indices = adjoints.pop(array), tuple(dict.fromkeys(array.axes + array.inner))
        if indices == (ROW,) == array.inner:
            # What multiplies a sum over the rows is known only after them, so it stays outside.
            inside: Adjoints = defaultdict(lambda: sp.S.Zero)
            _pull_back(entries, sp.S.One, array.body, indices, inside)
            for parameter, slope in _backwards(entries, inside).items():
                adjoints[parameter] += adjoint * slope
        else:
            _pull_back(entries, _of_body(entries, array, adjoint), array.body, indices, adjoints)
    return adjoints


def _of_body(entries: Entries, array: Array, adjoint: sp.Expr) -> sp.Expr:
    """The adjoint of an array's body: Ā·1 for a sum, -A⁻ᵀĀA⁻ᵀ for an inverse, A⁻ᵀ for log det."""
    if array.kind in ("sum", "held"):
        return adjoint
    (i, j), (k, m), renamed = array.inner, _spare(array), entries.renamed
    inverse = entries.closed("inverse", array.body, array.inner)
    if array.kind == "inverse":
        left, right = renamed(inverse, {i: k, j: i}), renamed(inverse, {i: j, j: m})
        return -entries.total(left * renamed(adjoint, {i: k, j: m}) * right, (k, m))
    size = entries.entry(array, array.axes) if array.kind == "det" else 1
    return adjoint * size * renamed(inverse, {i: j, j: i})


def _pull_back(
    entries: Entries, weight: sp.Expr, body: sp.Expr, indices: Indices, adjoints: Adjoints
) -> None:
    """Add the derivative of Σ weight·body, with the weight held, to each array in the body."""
    simplified = Lowering({}, set(), body).simplified
    for symbol in entries.symbols(body):
        array, at = entries.meaning[symbol]
        if array.moving:
            others = [index for index in indices if index not in at]
            slope = entries.total(
                weight * _in_one_sigmoid(simplified(derivative(body, symbol))), others
            )
            own = dict(zip(at, array.axes, strict=True))
            diagonal = sp.Mul(*map(entries.delta, map(own.__getitem__, at), array.axes))
            adjoints[array] += diagonal * entries.renamed(slope, own)


def _in_one_sigmoid(slope: sp.Expr) -> sp.Expr:
    """y·σ(-z) - (1 - y)·σ(z) = y - σ(z)"""
    sigmoids = slope.atoms(Sigmoid)
    p = min(sigmoids, key=lambda s: (s.args[0].could_extract_minus_sign(), str(s)), default=None)
    if p is None or sigmoids != {p, Sigmoid(-p.args[0])}:
        return slope
    held = sp.Dummy()
    merged = slope.xreplace({p: held, Sigmoid(-p.args[0]): 1 - held})
    if not merged.diff(held).is_Number:
        return slope
    return merged.xreplace({held: sp.S.Zero}) + merged.diff(held) * p


def _spare(array: Array) -> tuple[Index, Index]:
    """Two more indices for a square matrix."""
    rank, size = array.inner[-1]
    return Index(rank + 1, size), Index(rank + 2, size)


class Slopes:
    """Derivatives by one entry of a parameter, whose indices are `at`."""

    def __init__(self, entries: Entries, parameter: Array) -> None:
        self.at = tuple(Index(_FIRST_FREE_RANK + rank, size) for rank, size in parameter.axes)
        self._entries = entries
        self._known = {parameter: sp.Mul(*map(entries.delta, parameter.axes, self.at))}

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        terms = []
        for symbol in self._entries.symbols(expr):
            array, at = self._entries.meaning[symbol]
            if array.moving and (inner := self._of_array(array)) != 0:
                inner = self._entries.renamed(inner, dict(zip(array.axes, at, strict=True)))
                terms.append(derivative(expr, symbol) * inner)
        return sp.Add(*terms)

    def _of_array(self, array: Array) -> sp.Expr:
        if array not in self._known:
            self._known[array] = self._rule(array, self(array.body))
        return self._known[array]

    def _rule(self, array: Array, inside: sp.Expr) -> sp.Expr:
        """d(A⁻¹) = -A⁻¹·dA·A⁻¹, and d log det A = trace(A⁻¹·dA)."""
        entries, renamed = self._entries, self._entries.renamed
        if array.kind != "inverse" or inside == 0:
            weight = _of_body(entries, array, sp.S.One) if inside != 0 else 0
            return entries.total(weight * inside, array.inner)
        (i, j), (k, m) = array.inner, _spare(array)
        inverse = entries.entry(array, array.axes)
        left, right = renamed(inverse, {j: k}), renamed(inverse, {i: m})
        return -entries.total(left * renamed(inside, {i: k, j: m}) * right, (k, m))
