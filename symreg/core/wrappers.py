"""Increasing functions around a loss, which leave its minimum where it is."""

from symreg.core import tree as t
from symreg.core.symbolic import to_sympy


def unwrapped(tree: t.Node) -> t.Node | None:
    """What is inside them, or None if there is none."""

    def constant(part: t.Node) -> bool:
        return not t.names(part)

    def positive(part: t.Node) -> bool:
        return constant(part) and bool(to_sympy(part).is_positive)

    match tree:
        case t.Call("sqrt" | "log" | "ln" | "log10" | "log2", (inner,)):
            return unwrapped(inner) or inner
        case t.Pow(inner, power) if positive(power) and positive(1 - power):
            return unwrapped(inner) or inner
        case t.Div(inner, factor) if positive(factor):
            return unwrapped(inner)
        case t.Mul(parts) | t.Add(parts):
            idle = positive if isinstance(tree, t.Mul) else constant
            rest = [part for part in parts if not idle(part)]
            return unwrapped(rest[0]) if len(rest) == 1 else None
    return None
