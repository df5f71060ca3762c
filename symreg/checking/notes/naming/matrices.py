"""Small matrices that are written out, reduced to their entries."""

import operator
from functools import reduce

import sympy as sp

from symreg.checking.notes.reading.syntax import Unread
from symreg.core import tree as t
from symreg.core.symbolic import from_sympy, symbol

MAX_INVERTED = 4
UNSUPPORTED = "of matrices, only small ones that are written out are read."


def multiplied_out(tree: t.Node) -> t.Node:
    """A scalar with no matrix in it, or one matrix of such scalars."""
    scalars: dict[t.Node, t.Name] = {}

    def value(part: t.Node) -> sp.Expr | sp.Matrix:
        if not any(map(_is_matrix_notation, t.walk(part))):
            return symbol(scalars.setdefault(part, t.Name(f"`{len(scalars)}`")))
        args = [value(child) for child in t.children(part)]
        small = isinstance(args[0], sp.Matrix) and len(args[0]) <= MAX_INVERTED**2
        match part:
            case t.Matrix(_, width) if not any(isinstance(arg, sp.Matrix) for arg in args):
                return sp.Matrix(len(args) // width, width, args)
            case t.Neg():
                return -args[0]
            case t.Add() | t.Mul():
                return reduce(operator.add if isinstance(part, t.Add) else operator.mul, args)
            case t.Div() if not isinstance(args[1], sp.Matrix):
                return args[0] / args[1]
            case t.Call("transpose") if isinstance(args[0], sp.Matrix):
                return args[0].T
            case t.Call("det" | "abs") if small:
                return args[0].det("laplace")
            case t.Pow(_, t.Neg(t.Num(1))) if small:
                return args[0].adjugate("laplace") / args[0].det("laplace")
        raise Unread(UNSUPPORTED)

    def restored(expr: sp.Expr) -> t.Node:
        return t.substitute(from_sympy(expr), {name: part for part, name in scalars.items()})

    if not any(map(_is_matrix_notation, t.walk(tree))):
        return tree
    try:
        found = value(tree)
        if isinstance(found, sp.Matrix):
            return t.Matrix(tuple(map(restored, found)), found.cols)
        return restored(found)
    except (sp.ShapeError, TypeError, KeyError):
        raise Unread("its matrices do not fit together.") from None


def _is_matrix_notation(part: t.Node) -> bool:
    return isinstance(part, t.Matrix) or getattr(part, "function", "") in ("det", "transpose")
