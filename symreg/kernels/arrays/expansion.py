"""From trees in matrix form to their entries.

The entry of a tree has index 0 along its rows and index 1 along its columns, where it has them.
"""

from collections.abc import Sequence
from itertools import count

import sympy as sp

from symreg.core import functions as fn
from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, SCALAR, is_array, is_constant, shape_of
from symreg.core.errors import ModelError, quote
from symreg.core.function_table import FUNCTIONS
from symreg.core.problem import Problem
from symreg.core.steps import identity
from symreg.core.symbolic import to_sympy
from symreg.core.text import to_text
from symreg.kernels.arrays.entries import ROW, Entries, Index, Indices
from symreg.kernels.rewriting.removable import regularised


def data_of(problem: Problem) -> tuple[t.Name, ...]:
    """What a block holds: the columns, or the constants of a bare objective."""
    return tuple(column.name for column in problem.columns) or problem.constants


def indices_of(tree: t.Node, first: int = 0) -> Indices:
    sides = enumerate(shape_of(tree), first)
    return tuple(Index(rank, size) for rank, size in sides if size != ONE)


class Expansion(Entries):
    """The entries of one problem's trees."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.definitions: dict[t.Node, t.Node] = dict(problem.definitions)
        if problem.response is not None and problem.prediction is not None:
            self.definitions[problem.predicted] = problem.prediction
            self.definitions[problem.residual] = problem.response - problem.predicted
        self._done: dict[t.Node, sp.Expr] = {}
        for kind, names in (("data", data_of(problem)), ("parameter", problem.theta)):
            for k, name in enumerate(names):
                self._done[name] = self.leaf(kind, k, (ROW,) * name.row + indices_of(name))
        classes = (column.name for column in problem.columns if column.classes is not None)
        self.one_hot = {self.meaning[self(name)][0] for name in classes}
        self.parameters = [self.meaning[self(name)][0] for name in problem.theta]

    def __call__(self, tree: t.Node) -> sp.Expr:
        if tree not in self._done:
            self._done[tree] = fn.real(self._entry(tree))
        return self._done[tree]

    def _entry(self, tree: t.Node) -> sp.Expr:
        match tree:
            case t.Name() if tree in self.definitions:
                return self(self.definitions[tree])
            case t.Name(shape=(size, _)) if is_constant(tree):
                return self.delta(*indices_of(tree)) if tree == identity(size) else sp.S.One
            case t.Num() | t.Constant():
                return to_sympy(tree)
            case t.Count() | t.Size():
                return self.size(tree)
            case t.Neg(arg):
                return -self(arg)
            case t.Add(terms):
                return sp.Add(*map(self, terms))
            case t.Mul(factors):
                return self._product(factors)
            case t.Div(top, bottom) | t.Call("quotient", (top, bottom)):
                return self(top) / self(bottom)
            case t.Pow(base, exponent) if is_array(base):
                return self._matrix_power(base, self(exponent))
            case t.Pow(base, exponent) | t.Call("power", (base, exponent)):
                return self(base) ** self(exponent)
            case t.Sum(body, t.ROW):
                return self._summed(self(body), (ROW,))
            case t.Call("log" | "ln", (arg,)) if (z := self._logits(arg)) is not None:
                shifted, _, total = self._exponentials(z)
                return shifted - self.closed("held", sp.log(total))
            case t.Call(function, args) if function in FUNCTIONS:
                return FUNCTIONS[function].sympy(*map(self, args))
            case t.Call("hadamard", args):
                return sp.Mul(*map(self, args))
            case t.Call(function, (arg,)) if (found := self._operator(function, arg)) is not None:
                return found
        raise ModelError(f"{quote(to_text(tree))} cannot be computed.")

    def _operator(self, function: str, arg: t.Node) -> sp.Expr | None:
        entry, along = self(arg), indices_of(arg)
        match function:
            case "transpose":
                return self.renamed(entry, {i: Index(1 - i.rank, i.size) for i in along})
            case "diag":
                size = along[0].size
                i, j = Index(0, size), Index(1, size)
                return self.delta(i, j) * self.renamed(entry, {j: i})
            case "diagonal":
                return self.renamed(entry, {along[1]: along[0]})
            case "trace":
                return self._summed(
                    self.renamed(entry, dict.fromkeys(along, *along[:1])), along[:1]
                )
            case "sum":
                return self._summed(entry, along)
            case "mean":
                return self._summed(entry, along) / sp.Mul(*(self.size(i.size) for i in along))
            case "norm":
                return sp.sqrt(self._summed(entry**2, along))
            case "norm1":
                return self._summed(fn.Absolute(entry), along)
            case "det" | "logdet":
                return self.closed(function, regularised(entry), along)
            case "softmax":
                shifted, _, total = self._exponentials(arg)
                return sp.exp(shifted) / total
            case "logsumexp":
                _, largest, total = self._exponentials(arg)
                return largest + self.closed("held", sp.log(total))
        return None

    def _summed(self, entry: sp.Expr, along: Indices) -> sp.Expr:
        return self.total(regularised(entry), along)

    def _logits(self, tree: t.Node) -> t.Node | None:
        """z, if the tree is softmax(z)."""
        while tree in self.definitions:
            tree = self.definitions[tree]
        return tree.args[0] if isinstance(tree, t.Call) and tree.function == "softmax" else None

    def _exponentials(self, z: t.Node) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        """z - max(z), max(z) and Σ exp(z - max(z)), none of which can overflow."""
        largest = whole = self.closed("held", regularised(self(z)))
        for index in reversed(self.indices(whole)):
            largest = largest if index == ROW else self.closed("max", largest, (index,))
        shifted = self.closed("held", whole - largest)
        return shifted, largest, self.total(sp.exp(shifted), indices_of(z))

    def _matrix_power(self, base: t.Node, exponent: sp.Expr) -> sp.Expr:
        if exponent == -1:
            return self.closed("inverse", regularised(self(base)), indices_of(base))
        if not exponent.is_Integer:
            raise ModelError(f"a power of the matrix {quote(to_text(base))} must be whole.")
        factor = base if exponent > 0 else base**-1
        return self._product([factor] * abs(int(exponent)) or [identity(shape_of(base)[0])])

    def _product(self, factors: Sequence[t.Node]) -> sp.Expr:
        """Each factor's columns meet the next one's rows, as in `algebra.shape_of`."""
        ranks, scalars = count(2), []
        pending: list[tuple[Index, Index]] = []
        entries: list[sp.Expr] = []
        same: dict[Index, Index] = {}
        for factor in factors:
            if (shape := shape_of(factor)) == SCALAR:
                scalars.append(self(factor))
                continue
            rows, columns = (Index(next(ranks), size) for size in shape)
            new = {Index(0, rows.size): rows, Index(1, columns.size): columns}
            entries.append(self.renamed(self(factor), new))
            while (rows.size, columns.size) != SCALAR and pending:
                if pending[-1][1].size != rows.size:
                    break
                same[rows], rows = pending[-1][1], pending.pop()[0]
            if (rows.size, columns.size) != SCALAR:
                pending.append((rows, columns))
        inner = tuple(index for index in same.values() if index.size != ONE)
        whole = sp.Mul(*(self.renamed(entry, same) for entry in entries))
        outer = {i: Index(k, i.size) for sides in pending for k, i in enumerate(sides)}
        return sp.Mul(*scalars, self.renamed(self._summed(whole, inner) if inner else whole, outer))
