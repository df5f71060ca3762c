"""The checker's own differentiation. It shares nothing with the rules that it checks."""

from typing import Any

from symreg.core import tree as t
from symreg.proof.function_table import COMPARISONS, RULES
from symreg.proof.meaning import (
    ONE,
    SCALAR,
    ZERO,
    Meaning,
    Unsettled,
    remembered,
    transpose,
    whole,
)


class Derivative:
    """The rate of change of trees as one name moves in a direction: 1, or a vector."""

    def __init__(self, meaning: Meaning, wrt: t.Name, direction: t.Node = ONE) -> None:
        self.memory: dict[Any, Any] = {}
        self.meaning, self.wrt, self.direction = meaning, wrt, direction
        # Moving a vector moves its entries, which is beyond these rules if they stand alone.
        self.hidden = meaning.uses(wrt) - {wrt} if wrt.shape else frozenset()

    @remembered
    def of(self, tree: t.Node) -> t.Node:
        """The derivative, which is ZERO itself where the tree does not move."""
        if isinstance(tree, t.Name) and tree == self.wrt:
            return self.direction
        if self.hidden and isinstance(tree, t.Name) and tree in self.hidden:
            raise Unsettled
        if isinstance(tree, t.Call) and tree.function in ("E", "Var", "Cov"):
            raise Unsettled  # it moves with the errors' variance too, which is not in the tree
        if isinstance(tree, t.Call) and tree.function in COMPARISONS:
            return ZERO
        parts = self.meaning.parts(tree)
        moving = [(k, d) for k, part in enumerate(parts) if (d := self.of(part)) is not ZERO]
        if not moving:
            return ZERO
        terms = [self._through(tree, k, d) for k, d in moving]
        return terms[0] if len(terms) == 1 else t.Add(tuple(terms))

    def _through(self, tree: t.Node, k: int, d: t.Node) -> t.Node:
        """What is due to part k of the tree, whose own derivative is d."""
        shape = self.meaning.shape
        match tree:
            case t.Name() if not self.meaning.by_rows(tree):
                return d
            case t.Add(terms) if shape(terms[k]) == shape(tree):
                return d
            case t.Neg():
                return -d
            case t.Mul(factors):
                return t.Mul((*factors[:k], d, *factors[k + 1 :]))
            case t.Div(_, bottom):
                return -t.Mul((tree, d)) / bottom if k else d / bottom
            case t.Pow(base, exponent) if shape(base) == SCALAR:
                if k:
                    return t.Mul((tree, t.call("log", base), d))
                return t.Mul((exponent, base ** (exponent - 1), d))
            case t.Pow(_, exponent) if whole(exponent) == -1:
                return -t.Mul((tree, d, tree))
            case t.Sum(body, t.ROW):
                return self._over_rows(body, d)
            case t.Product(body, t.ROW):
                return t.Mul((tree, self._over_rows(body, d / body)))
            case t.Partial(body, wrt) if not any(map(self.meaning.has_matrix, wrt)):
                return self.of(differentiated(self.meaning, body, wrt))
            case t.Partial(_, wrt) if self.wrt.shape:
                return t.Partial(d, wrt)
            case t.Call("transpose"):
                return transpose(d)
            case t.Call("norm", (vector,)) if shape(vector)[1] == ONE:
                return t.Mul((transpose(vector), d)) / tree
            case t.Call("where", (test, _, _)) if shape(tree) == SCALAR:
                return t.call("where", test, d, 0) if k == 1 else t.call("where", test, 0, d)
            case t.Call("max" | "min" as function, (a, b)) if shape(tree) == SCALAR:
                return t.Mul((t.call("step", a - b if (function == "max") != k else b - a), d))
            case t.Call(function, (u, v)) if function in RULES and shape(tree) == SCALAR:
                if partials := RULES[function].partials:
                    return t.Mul((partials(u, v)[k], d))
            case t.Call(function, (u,)) if function in RULES and shape(u) == SCALAR:
                if slope := RULES[function].slope:
                    return t.Mul((slope(u), d))
        raise Unsettled

    def _over_rows(self, body: t.Node, d: t.Node) -> t.Node:
        """A row's own value moves one term of a sum, unless a sum inside passes it on to all."""
        if not self.wrt.row:
            return t.Sum(d)
        if self._is_summed(body):
            raise Unsettled
        return d

    @remembered
    def _is_summed(self, tree: t.Node) -> bool:
        if tree == self.wrt or self.of(tree) is ZERO:
            return False
        return isinstance(tree, t.Sum | t.Product) or any(
            map(self._is_summed, self.meaning.parts(tree))
        )


def differentiated(meaning: Meaning, tree: t.Node, wrt: tuple[t.Node, ...]) -> t.Node:
    """The derivative by each of some scalar names in turn."""
    for name in wrt:
        if not isinstance(name, t.Name):
            raise Unsettled
        key = (Derivative, name)
        if key not in meaning.memory:
            meaning.memory[key] = Derivative(meaning, name)
        tree = meaning.memory[key].of(tree)
    return tree
