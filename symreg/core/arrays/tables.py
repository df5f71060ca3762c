"""A loss of the whole table, such as ‖y - Xβ‖², written as a sum over its rows."""

from collections.abc import Callable
from itertools import pairwise

from symreg.core import tree as t


def as_row_sums(loss: t.Node, is_data: Callable[[t.Name], bool]) -> t.Node:
    """Outside every sum, ‖u‖² and uᵀu are Σ uᵢ², and ‖u‖₁ is Σ |uᵢ|."""

    def varies(tree: t.Node) -> bool:
        return any(map(is_data, t.names(tree)))

    def keeps_rows_apart(tree: t.Node) -> bool:
        """X β does, but W y, Xᵀ y and mean(y) mix them."""
        match tree:
            case t.Call("dot" | "beside", (_, *rest)) if any(map(varies, rest)):
                return False
            case t.Call(function) if function in t.OPERATORS and function != "softmax":
                return not varies(tree)
            case t.Sum():
                return not varies(tree)
        return all(map(keeps_rows_apart, t.children(tree)))

    def of_rows(tree: t.Node) -> t.Node | None:
        if isinstance(tree, t.Call) and tree.function == "column":
            (tree,) = tree.args
        return tree if varies(tree) and keeps_rows_apart(tree) else None

    def visit(tree: t.Node) -> t.Node:
        match tree:
            case t.Sum():
                return tree
            case t.Pow(t.Call("norm", (arg,)), t.Num(2)) if u := of_rows(arg):
                return t.Sum(u**2)
            case t.Call("norm", (arg,)) if u := of_rows(arg):
                return t.call("sqrt", t.Sum(u**2))
            case t.Call("norm1", (arg,)) if u := of_rows(arg):
                return t.Sum(t.call("abs", u))
            case t.Call("dot", (u, v)) if u == v and of_rows(u):
                return t.Sum(u**2)
            case t.Mul(parts) | t.Call("dot" | "beside", parts):
                factors = t.factors_of(t.mul(*parts))
                for k, (left, u) in enumerate(pairwise(factors)):
                    if left == t.call("transpose", u) and of_rows(u):
                        return visit(t.mul(*factors[:k], t.Sum(u**2), *factors[k + 2 :]))
        return t.map_children(tree, visit)

    return visit(loss)
