"""Random trees, judged against SymPy's derivatives and against plain floating point."""

import math
import random
from collections import defaultdict

import pytest
import sympy as sp

from symreg.core import tree as t
from symreg.core.steps import Scope
from symreg.core.symbolic import from_sympy, symbol, to_sympy
from symreg.proof import equal
from tests.proof.shorthand import read

A, B, X = map(read, "abx")
FUNCTIONS = {
    **{name: getattr(math, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "atan")},
    "abs": abs,
    "sign": lambda u: math.copysign(1, u) if abs(u) > 1e-9 else math.nan,
}
POWERS = [t.node(2), t.node(-1), t.node(1) / 2, t.node(3) / 2, t.node(-2), B]


def random_tree(chance, depth):
    if not depth:
        return chance.choice([A, A, B, X, t.node(1), t.node(2)])
    u, v = random_tree(chance, depth - 1), random_tree(chance, chance.randrange(depth))
    called, raised = t.call(chance.choice(list(FUNCTIONS)), u), u ** chance.choice(POWERS)
    return chance.choice([u + v, u - v, u * v, u / v, -u, t.Sum(u), *[called, raised] * 2, called])


def in_floats(tree, point, row=0):
    if isinstance(tree, t.Sum):
        return sum(in_floats(tree.body, point, k) for k in range(len(point[X])))
    args = [in_floats(child, point, row) for child in t.children(tree)]
    match tree:
        case t.Name():
            return point[tree][row] if tree.row else point[tree]
        case t.Num(value):
            return float(value)
        case t.Call(function):
            return FUNCTIONS[function](*args)
        case t.Pow():
            return math.pow(*args)
        case t.Div():
            return args[0] / args[1]
        case t.Neg():
            return -args[0]
    return sum(args) if isinstance(tree, t.Add) else math.prod(args)


def value(tree, point):
    try:
        return in_floats(tree, point)
    except (ValueError, ArithmeticError):
        return math.nan


def test_trees_that_agree_only_for_positive_values_are_never_proved_equal():
    """Such pairs are what an unsound rule for a root, a power or a logarithm would let through."""
    chance, alike, scope = random.Random(1), defaultdict(set), Scope()
    positive = {A: 0.7, B: 1.9, X: [1.3, 0.4, 2.2]}
    for _ in range(2500):
        tree = random_tree(chance, chance.randint(1, 3))
        if math.isfinite(found := value(tree, positive)):
            alike[f"{found:.10g}"].add(tree)
    points = [
        {A: a, B: b, X: [x, 1.1, -0.6 * a]}
        for a in (0.8, -0.8)
        for b in (1.7, -1.7)
        for x in (2, -2)
    ]
    traps = 0
    for first, *others in (sorted(trees, key=repr) for trees in alike.values()):
        for other in others:
            if any(abs(value(first, point) - value(other, point)) > 1e-6 for point in points):
                assert equal(first, other, scope) == "false", (first, other)
                traps += 1
    assert traps >= 100


@pytest.mark.parametrize("seed", range(3))
def test_the_checker_agrees_with_the_derivatives_of_sympy(seed):
    chance, verdicts = random.Random(seed), []
    while len(verdicts) < 40:
        tree = random_tree(chance, 4)
        if math.isfinite(value(tree, {A: 0.7, B: 1.9, X: [1.3, 0.4, 2.2]})) and A in t.names(tree):
            slope = to_sympy(tree).diff(symbol(A))
            if not slope.has(sp.nan, sp.zoo, sp.re, sp.sign):
                verdicts.append(equal(t.Partial(tree, (A,)), from_sympy(slope), Scope()))
                assert verdicts[-1] != "false", tree
    assert verdicts.count("proved") >= 36
