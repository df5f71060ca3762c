"""From trees as typed to matrix form: which names are vectors or matrices, and of what sizes.

Every name starts as a scalar, unless the data or `--shape` say otherwise. An operator that needs an
array makes one name an array. Then a scalar that would go with each entry of an array, as the b of
W @ x + b would, becomes an array too, if its letter's case allows and no other shape changes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

from symreg.core import tree as t
from symreg.core.arrays import algebra
from symreg.core.arrays.algebra import ONE, SCALAR, Shape, axes
from symreg.core.arrays.sizes import Sizes
from symreg.core.errors import ModelError, quote
from symreg.core.notation import stem
from symreg.core.steps import identity
from symreg.core.text import to_text

Given = tuple[str | int | None, ...]  # a letter, a number or nothing, for each axis
VECTOR, MATRIX = 1, 2
IDENTITY = t.Name("I")
_OF_SQUARE = ("trace", "det", "logdet", "inv")
_OF_VECTOR = ("softmax", "logsumexp", "vector", "column")
_OF_MATRIX = (*_OF_SQUARE, "matrix")
_OF_ANY = ("norm", "norm1", "sum", "mean")
_ENTRYWISE = {t.Mul: "hadamard", t.Div: "quotient", t.Pow: "power"}


@dataclass(frozen=True)
class Shaped:
    """A tree as typed, the same in matrix form, and its shape."""

    typed: t.Node
    tree: t.Node
    shape: Shape

    @property
    def rank(self) -> int:
        return len(axes(self.shape))

    @property
    def is_row(self) -> bool:
        return self.shape[0] == ONE != self.shape[1]

    @property
    def is_column(self) -> bool:
        return self.shape[1] == ONE != self.shape[0]


class NeedsArray(Exception):
    """An operator needs this name to be an array."""

    def __init__(self, name: t.Name, shape: Given) -> None:
        self.name, self.shape = name, shape


class Shapes:
    """One reading of a model, in which the names that are not `given` a shape are scalars."""

    def __init__(
        self, given: Mapping[t.Name, Given], single: frozenset[t.Name], taken: frozenset[str]
    ) -> None:
        self.given = given
        self.single = single  # columns that the data show to hold one number on each row
        self.taken = taken  # letters that no size may have
        self.sizes = Sizes()
        self.known: dict[t.Node, Shaped] = {}
        self.spread: dict[t.Name, int] = {}  # scalars that go with each entry of an array: its rank
        self._powers: list[Shaped] = []

    def of(self, tree: t.Node) -> Shaped:
        match tree:
            case t.Name() | t.Defined():
                if tree not in self.known or self._is_identity(tree):
                    self.known[tree] = self._named(tree)
                return self.known[tree]
            case t.Mul(factors) | t.Call("beside", factors):
                return self._product(factors, beside=isinstance(tree, t.Call))
            case t.Call("dot", (left, right)):
                return self._dot(self._left_factor(left), self.array(right))
            case t.Call("outer", (left, right)):
                column = self.array(left, VECTOR)
                return self._dot(column, _transposed(self.array(right, VECTOR)))
            case t.Call("transpose", (arg,)):
                return replace(_transposed(self.array(arg)), typed=tree)
            case t.Call("scalar", (arg,)):
                return self.scalar(self.of(arg), "it has no index")
            case t.Call(operator, (arg,)) if operator in (
                *_OF_MATRIX,
                *_OF_VECTOR,
                *_OF_ANY,
                "diag",
            ):
                return replace(self._operator(operator, arg), typed=tree)
            case t.Pow(base, t.Neg(t.Num(1))) if self._is_matrix(base):
                return replace(self._operator("inv", base), typed=tree)
            case t.Sum(body):
                return Shaped(tree, t.Sum(_total(self.of(body))), SCALAR)
        return self._entrywise(tree, [self.of(child) for child in t.children(tree)])

    def _is_identity(self, tree: t.Node) -> bool:
        return tree == IDENTITY and IDENTITY not in self.given

    def _named(self, tree: t.Name | t.Defined) -> Shaped:
        if isinstance(tree, t.Defined):
            body = self.of(tree.body)
            found = Shaped(tree, t.Defined(tree.text, body.tree), body.shape)
            if (declared := t.Name(tree.text)) in self.given:
                self.alike(found, self._named(declared), "--shape")
            return found
        if self._is_identity(tree):
            size = self.sizes.new()
            return Shaped(tree, identity(size), (size, size))
        rows, columns, *_ = *map(self.sizes.new, self.given.get(tree, ())), ONE, ONE
        shaped = tree if rows == ONE else replace(tree, shape=(rows, columns))
        return Shaped(tree, shaped, (rows, columns))

    def _open_names(self, tree: t.Node) -> Iterator[t.Name]:
        """The scalars whose shape is not settled and would pass to this tree, likeliest first."""
        match tree:
            case t.Name():
                if tree not in self.given and tree not in self.single and tree != IDENTITY:
                    yield tree
            case t.Mul(parts) | t.Call("beside", parts):
                for part in reversed(parts):
                    yield from self._open_names(part)
            case t.Pow(base, _):
                yield from self._open_names(base)
            case t.Call(function) if function in ("dot", "scalar", *_OF_SQUARE, *t.REDUCTIONS):
                pass
            case _ if not isinstance(tree, t.Sum):
                for child in t.children(tree):
                    yield from self._open_names(child)

    def array(self, tree: t.Node, rank: int | None = None) -> Shaped:
        """The operand of an operator that needs an array, of this rank if it says which."""
        found = self.of(tree)
        if found.rank and rank in (None, found.rank):
            return found
        names = [] if found.rank else list(self._open_names(tree))
        if rank == MATRIX:
            names = sorted((n for n in names if not n.row), key=lambda n: not _is_capital(n))
        else:
            names.sort(key=lambda name: not name.row)
        if names:
            raise NeedsArray(names[0], (None,) * (rank or _usual_rank(names[0])))
        if isinstance(tree, t.Name) and tree in self.single and rank != MATRIX and not found.rank:
            raise NeedsArray(tree, (1,))
        wanted = {None: "a vector or a matrix", VECTOR: "a vector", MATRIX: "a matrix"}[rank]
        raise ModelError(f"{self._describe(found)}, where {wanted} is needed. See --shape.")

    def scalar(self, found: Shaped, why: str) -> Shaped:
        if found.rank:
            raise ModelError(f"{self._describe(found)}, but must be a scalar: {why}.")
        return found

    def _is_matrix(self, tree: t.Node) -> bool:
        """Whether the power -1 of this tree is an inverse."""
        is_capital = isinstance(tree, t.Name) and _usual_rank(tree) == MATRIX
        return self.of(tree).rank == MATRIX or (is_capital and any(self._open_names(tree)))

    def _operator(self, operator: str, arg: t.Node) -> Shaped:
        rank = MATRIX if operator in _OF_MATRIX else VECTOR if operator in _OF_VECTOR else None
        found = self.array(arg, rank)
        if found.is_row:
            found = _transposed(found)
        rows, columns = found.shape
        square = found.rank == MATRIX and operator in (*_OF_SQUARE, "diag")
        if square and not self.sizes.equate(rows, columns):
            raise ModelError(f"{self._describe(found)}, but {operator} needs a square matrix.")
        match operator:
            case "vector" | "column" | "matrix":
                return found
            case "inv":
                return replace(found, tree=found.tree**-1)
            case "logdet" if (scale := _number_before(found.tree)) is not None:
                whole = t.call(operator, t.factors_of(found.tree)[-1])
                return Shaped(arg, rows * t.call("log", scale) + whole, SCALAR)
            case "softmax":
                return replace(found, tree=t.call(operator, found.tree))
            case "diag" if found.rank == MATRIX:
                return Shaped(arg, t.call("diagonal", found.tree), (rows, ONE))
            case "diag":
                return Shaped(arg, t.call("diag", found.tree), (rows, rows))
        tree = _total(found) if operator == "sum" else t.call(operator, found.tree)
        return Shaped(arg, tree, SCALAR)

    def _left_factor(self, tree: t.Node) -> Shaped:
        """In λ*w @ w, nobody means λ for a vector."""
        before, found = dict(self.spread), self.array(tree)
        if isinstance(tree, t.Mul):
            self.spread = {
                n: r for n, r in self.spread.items() if n in before or n not in tree.factors
            }
        return found

    def _dot(self, left: Shaped, right: Shaped) -> Shaped:
        """As in NumPy, a vector on the left is a row, and a vector comes out as a column."""
        typed = t.call("dot", left.typed, right.typed)
        a, b = left, right
        if left.is_column and not right.is_row:
            a, b = _transposed(right), left
            if right.is_column:
                a, b = _transposed(left), right
        if not self.sizes.equate(a.shape[1], b.shape[0]):
            raise self._mismatch("a product of matrices", left, right)
        return Shaped(typed, t.Mul((a.tree, b.tree)), (a.shape[0], b.shape[1]))

    def _product(self, factors: Sequence[t.Node], beside: bool) -> Shaped:
        """`*` is entry by entry, except after a row. Names side by side multiply as matrices."""

        def times(left: Shaped, pair: tuple[t.Node, t.Node]) -> Shaped:
            previous, factor = pair
            right = self.of(factor)
            may_be_array = right.rank or isinstance(factor, t.Name | t.Add)
            is_capital = isinstance(previous, t.Name) and _is_capital(previous)
            before_vector = right.is_column and isinstance(factor, t.Name | t.Defined)
            multiplies = may_be_array if beside else before_vector
            if is_capital and multiplies and any(self._open_names(previous)):
                self.array(previous)
            is_table = is_capital and left.is_column and t.varies(previous)
            needs_array = left.is_row or (beside and (left.rank == MATRIX or is_table))
            if needs_array and (right.rank or (may_be_array and any(self._open_names(factor)))):
                return self._dot(left, self.array(factor))
            if left.is_column and right.is_row:
                return self._dot(left, right)
            typed = t.mul(left.typed, factor)
            transposed = any(getattr(part, "function", "") == "transpose" for part in pair)
            if left.rank and right.rank and (beside or transposed):
                raise ModelError(
                    f"{quote(to_text(typed))} is ambiguous. Write @ for a product of matrices, "
                    "and * with no transpose beside it for one entry by entry."
                )
            before = dict(self.spread)
            found = self._entrywise(t.Mul((left.typed, factor)), [left, right])
            if beside:
                self.spread = before
            return replace(found, typed=typed)

        return reduce(times, pairwise(factors), self.of(factors[0]))

    def _entrywise(self, tree: t.Node, parts: list[Shaped]) -> Shaped:
        arrays = [part for part in parts if part.rank]
        for other in arrays[1:]:
            self.alike(arrays[0], other, "a sum" if isinstance(tree, t.Add) else "entry by entry")
        for k, part in enumerate(parts):
            if arrays and _is_plain(part) and not (isinstance(tree, t.Pow) and k):
                for name in self._open_names(part.typed):
                    if _may_spread(name, arrays[0].rank, added=isinstance(tree, t.Add)):
                        self.spread.setdefault(name, arrays[0].rank)
        shape = arrays[0].shape if arrays else SCALAR
        trees = tuple(part.tree for part in parts)
        match tree:
            case t.Mul() if len(arrays) < 2:
                formed: t.Node = t.Mul(trees)
            case t.Div() if not parts[1].rank:
                formed = t.Div(*trees)
            case t.Mul() | t.Div() | t.Pow() if arrays:
                formed = t.Call(_ENTRYWISE[type(tree)], trees)
            case _:
                supply = iter(trees)
                formed = t.map_children(tree, lambda _: next(supply))
        found = Shaped(tree, formed, shape)
        if isinstance(tree, t.Pow) and parts[0].rank == MATRIX:
            self._powers.append(found)
        return found

    def alike(self, a: Shaped, b: Shaped, operation: str) -> None:
        same_kind = [side == ONE for side in a.shape] == [side == ONE for side in b.shape]
        if not same_kind or not all(map(self.sizes.equate, a.shape, b.shape)):
            raise self._mismatch(operation, a, b)

    def check_powers(self) -> None:
        for power in self._powers:
            if len(set(map(self.sizes.root, power.shape))) == 1:
                raise ModelError(
                    f"{quote(to_text(power.typed))} is ambiguous for a square matrix. "
                    "Write A @ A for the product of matrices, or A*A for that of entries."
                )

    def _mismatch(self, operation: str, a: Shaped, b: Shaped) -> ModelError:
        hint = " For a product of matrices, write @." * (operation == "entry by entry")
        return ModelError(
            f"the shapes do not fit ({operation}): {self._describe(a)}, "
            f"and {self._describe(b)}.{hint}"
        )

    def _describe(self, found: Shaped) -> str:
        return f"{quote(to_text(found.typed))} is {self.sizes.describe(found.shape, self.taken)}"


def _is_capital(name: t.Name) -> bool:
    return stem(name.text)[:1].isupper()


def _usual_rank(name: t.Name) -> int:
    """A capital input is the whole table, so one row of it is a vector."""
    return MATRIX if _is_capital(name) and not name.row else VECTOR


def _is_plain(found: Shaped) -> bool:
    """Whether a scalar has no array or definition in it: 2*b, but not mean(x) + c."""
    return not any(
        isinstance(p, t.Defined) or getattr(p, "shape", None) for p in t.walk(found.tree)
    )


def _may_spread(name: t.Name, rank: int, added: bool) -> bool:
    """A column beside an array, such as a weight, stays a scalar unless it is added."""
    if rank == MATRIX:
        return _usual_rank(name) == MATRIX
    return added or not (name.row or _is_capital(name))


def _number_before(matrix: t.Node) -> t.Node | None:
    """The 2π of 2πΣ, for log det(cΣ) = p log c + log det Σ."""
    *scalars, _ = t.factors_of(matrix)
    parts = list(t.walk(t.mul(*scalars)))
    is_positive = all(isinstance(part, t.Mul | t.Num | t.Constant) for part in parts)
    return t.mul(*scalars) if scalars and is_positive and t.node(0) not in parts else None


def _transposed(found: Shaped) -> Shaped:
    return Shaped(found.typed, algebra.transpose(found.tree), found.shape[::-1])


def _total(found: Shaped) -> t.Node:
    """The sum of the entries: that of a ⊙ b is aᵀb, and that of a² is ‖a‖²."""
    match found.tree:
        case _ if not found.rank:
            return found.tree
        case t.Call("hadamard", (a, b)) if found.is_column:
            return t.Mul((algebra.transpose(a), b))
        case t.Call("power", (a, t.Num(2))):
            return t.call("norm", a) ** 2
        case t.Call("abs", (a,)):
            return t.call("norm1", a)
    return t.call("sum", found.tree)
