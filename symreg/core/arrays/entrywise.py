"""What acts entry by entry is scalar algebra, which SymPy does on a stand-in for each array."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce

import sympy as sp

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, is_array, product, shape_of
from symreg.core.function_table import FUNCTIONS
from symreg.core.functions import real
from symreg.core.steps import ones
from symreg.core.symbolic import NAMES, to_sympy

_AS_SCALARS = {"hadamard": sp.Mul, "quotient": lambda u, v: u / v, "power": sp.Pow}


def acts_on_entries(tree: t.Node) -> bool:
    match tree:
        case t.Mul(factors):
            return sum(map(is_array, factors)) < 2
        case t.Pow(t.Call("norm"), t.Num(2)):
            return False
        case t.Pow(base, _):
            return not is_array(base)
        case t.Call(function):
            return function in FUNCTIONS or function in t.ENTRYWISE
    return isinstance(tree, t.Add | t.Neg | t.Div | t.Num | t.Constant)


class StandIns:
    """Trees to SymPy and back. What comes back is spelt and ordered as it went in."""

    def __init__(self) -> None:
        self.symbols: dict[t.Node, sp.Symbol] = {}
        self._spelt: dict[sp.Expr, t.Node] = {}

    def value(self, tree: t.Node) -> sp.Expr:
        return to_sympy(tree, self._part)

    def _part(self, tree: t.Node) -> sp.Expr | None:
        match tree:
            case t.Name() if tree == ones(shape_of(tree)):
                return sp.S.One
            case t.Call(function, args) if function in _AS_SCALARS:
                return _AS_SCALARS[function](*map(self.value, args))
            case t.Call(function, args) if function in FUNCTIONS:
                found = real(FUNCTIONS[function].sympy(*map(self.value, args)))
                if found.free_symbols and not found.is_Symbol and not found.is_Mul:
                    self._spelt.setdefault(found, tree)
                return found
            case _ if acts_on_entries(tree):
                return None
            case t.Mul(factors) if not all(map(is_array, factors)):
                scalars = (self.value(factor) for factor in factors if not is_array(factor))
                return sp.Mul(*scalars, self.value(t.Mul(tuple(filter(is_array, factors)))))
        if tree not in self.symbols:
            kind = {"positive" if isinstance(tree, t.Count | t.Size) else "real": True}
            self.symbols[tree] = sp.Symbol(f"`{len(self.symbols):04}", **kind)
            self._spelt[self.symbols[tree]] = tree
        return self.symbols[tree]

    def tree(self, expr: sp.Expr) -> t.Node:
        """It is a scalar, unless an array is left in it."""
        if expr in self._spelt:
            return self._spelt[expr]
        if expr.is_Rational:
            return t.node(Fraction(expr.p, expr.q))
        if expr is sp.pi or expr is sp.E:
            return t.PI if expr is sp.pi else t.call("exp", 1)
        if expr.is_Add:
            terms = sorted(expr.args, key=lambda e: (_is_negative(e), e != 1, _position(e)))
            return t.Add(tuple(map(self.tree, terms)))
        if expr.is_Mul or (expr.is_Pow and _is_negative(expr.exp)):
            return self._quotient(expr)
        args = [self.tree(arg) for arg in expr.args]
        if not expr.is_Pow:
            return t.call(NAMES[expr.func], *args)
        if expr.exp == sp.S.Half:
            return t.call("sqrt", args[0])
        return t.call("power", *args) if any(map(is_array, args)) else t.Pow(*args)

    def _quotient(self, expr: sp.Expr) -> t.Node:
        number, rest = expr.as_coeff_Mul(rational=True)
        factors = sorted(
            sp.Mul.make_args(rest), key=lambda e: (bool(e.free_symbols), _position(e), e.is_Add)
        )
        below = [f for f in factors if f.is_Pow and _is_negative(f.exp) and f not in self._spelt]
        top = [t.node(abs(number.p)), *(self.tree(f) for f in factors if f not in below)]
        bottom = [t.node(number.q), *(self.tree(f.base**-f.exp) for f in below)]
        whole = _scalars(top)
        arrays = _entries(filter(is_array, top))
        if (divisor := _scalars(bottom)) != ONE:
            sums = [factor for factor in t.factors_of(whole) if isinstance(factor, t.Sum)]
            whole = t.mul(_scalars(f for f in top if f not in sums) / divisor, *sums)
        if (divisor := _entries(filter(is_array, bottom))) != ONE:
            arrays = t.call("quotient", arrays, divisor)
        if arrays != ONE:
            whole = arrays if whole == ONE else product(whole, arrays)
        return -whole if number < 0 else whole


def _is_negative(expr: sp.Expr) -> bool:
    return bool(expr.as_coeff_Mul()[0] < 0)


def _position(expr: sp.Expr) -> list[str]:
    return sorted(symbol.name for symbol in expr.free_symbols) or ["last"]


def _scalars(factors: Iterable[t.Node]) -> t.Node:
    kept = [factor for factor in factors if factor != ONE and not is_array(factor)]
    return product(*sorted(kept, key=lambda f: isinstance(f, t.Sum))) if kept else ONE


def _entries(arrays: Iterable[t.Node]) -> t.Node:
    return reduce(lambda u, v: t.call("hadamard", u, v), list(arrays) or [ONE])
