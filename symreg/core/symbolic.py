"""Conversion between scalar trees and SymPy."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache

import sympy as sp

from symreg.core import functions as fn
from symreg.core import tree as t
from symreg.core.function_table import FUNCTIONS

NAMES = {f.sympy: f.name for f in reversed(FUNCTIONS.values())} | {sp.Abs: "abs"}
_DECORATED: dict[sp.Symbol, t.Name] = {fn.N: t.Name("`rows`")}  # which is no `n` of the user's


@cache
def symbol(name: t.Name) -> sp.Symbol:
    """The real SymPy symbol that stands for a name."""
    kind = fn.RowSymbol if name.row else sp.Symbol
    if vars(name) == vars(t.Name(name.text, name.row)):
        return kind(name.text, real=True)
    _DECORATED[made := kind(repr(name), real=True)] = name
    return made


def name_of(sym: sp.Symbol) -> t.Name:
    return _DECORATED.get(sym) or t.Name(sym.name, isinstance(sym, fn.RowSymbol))


def to_sympy(tree: t.Node, other: Callable[[t.Node], sp.Expr | None] | None = None) -> sp.Expr:
    """The value of a tree. `other` is asked first about each node, and may answer None."""
    return fn.real(_value(tree, other))


def _value(tree: t.Node, other: Callable[[t.Node], sp.Expr | None] | None) -> sp.Expr:
    if other and (answer := other(tree)) is not None:
        return answer
    args = [_value(child, other) for child in t.children(tree)]
    match tree:
        case t.Num(value):
            return sp.Rational(value.numerator, value.denominator)
        case t.Name():
            return symbol(tree)
        case t.Count():
            return fn.N
        case t.Size(letter):
            return symbol(t.Name(f"`{letter}`"))
        case t.Constant():
            return sp.pi
        case t.Neg():
            return -args[0]
        case t.Add():
            return sp.Add(*args)
        case t.Mul():
            return sp.Mul(*args)
        case t.Div():
            return args[0] / args[1]
        case t.Pow():
            return args[0] ** args[1]
        case t.Call(function) if function in FUNCTIONS:
            return FUNCTIONS[function].sympy(*args)
        case t.Sum():
            return fn.RowSum(args[0])
        case t.Partial(_, wrt):
            return fn.real(args[0]).diff(*map(symbol, wrt))
    raise TypeError(f"not a scalar expression: {tree}")


def ranks(order: Sequence[t.Name]) -> dict[sp.Expr, int]:
    return {symbol(name): k for k, name in enumerate(order)}


def from_sympy(expr: sp.Expr, order: Sequence[t.Name] | Mapping[sp.Expr, int] = ()) -> t.Node:
    """A tree in the form that a textbook prints, with names in the given order where it can."""
    rank = order if isinstance(order, Mapping) else ranks(order)

    def position(e: sp.Expr) -> list[int]:
        return sorted(rank.get(s, len(rank)) for s in e.free_symbols)

    def factor_key(e: sp.Expr) -> tuple[object, ...]:
        base = e.base if e.is_Pow else e
        kind = 3 if e.has(fn.RowSum) else 0 if base.is_Atom else 1 if base.is_Add else 2
        return (not e.is_number, kind, fn.varies(e), base != fn.N, position(e))

    def product(factors: list[sp.Expr]) -> t.Node:
        return t.mul(*map(convert, sorted(factors, key=factor_key)))

    def quotient(e: sp.Expr) -> t.Node:
        number, rest = e.as_coeff_Mul(rational=True)
        if number < 0:
            return t.Neg(
                convert(rest if number == -1 else sp.Mul(-number, *sp.Mul.make_args(rest)))
            )
        top, bottom = ([sp.Integer(k)] if k != 1 else [] for k in (number.p, number.q))
        for f in sp.Mul.make_args(rest) if rest != 1 else ():
            if f.is_Pow and f.exp.could_extract_minus_sign():
                bottom.append(f.base**-f.exp)
            else:
                top.append(f)
        if not bottom:
            return product(top)
        sums = [f for f in top if isinstance(f, fn.RowSum)]
        if sums and not any(f.has(fn.RowSum) for f in bottom):
            return product([f for f in top if f not in sums]) / product(bottom) * product(sums)
        return product(top) / product(bottom)

    def convert(e: sp.Expr) -> t.Node:
        if e.is_Rational:
            return t.node(Fraction(e.p, e.q))
        if e.is_Symbol:
            return t.COUNT if e == fn.N else name_of(e)
        if e is sp.pi or e is sp.E:
            return t.PI if e is sp.pi else t.call("exp", 1)
        if e.is_Add:
            terms = sorted(e.args, key=lambda a: (a != 1, a.is_number, position(a)))
            terms.sort(key=lambda a: bool(a.as_coeff_Mul()[0] < 0))
            return t.Add(tuple(map(convert, terms)))
        if e.is_Mul or (e.is_Pow and e.exp.could_extract_minus_sign()):
            return quotient(e)
        if e.is_Pow:
            half = e.exp == sp.S.Half
            return t.call("sqrt", convert(e.base)) if half else convert(e.base) ** convert(e.exp)
        if isinstance(e, fn.RowSum):
            return t.Sum(convert(e.args[0]))
        return t.call(NAMES[e.func], *map(convert, e.args))

    return convert(sp.sympify(expr, strict=True))
