"""Break the steps of real derivations. SymPy, on explicit rows, says which breaks matter."""

import random
from collections import Counter
from dataclasses import replace

import pytest
import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import N, RowSum, RowSymbol, standard
from symreg.core.steps import Consequence, Identity
from symreg.core.symbolic import symbol, to_sympy
from symreg.proof import judge
from tests.proof.recording import checked_steps

TERMS = ["x", "x^2", "sin(x)", "log(x)", "sqrt(x)", "1/x"]
SHAPES = [
    "exp(-{0}*{1})",
    "tanh({0}*{1})",
    "{1}/({0} + x)",
    "x^{0}",
    "cos({0} + {1})",
    "sigmoid({0}*{1})",
]
LOSSES = ["sse", "mse/2", "sum(w*residual^2)", "sse + lambda*a^2", "mean(log(cosh(residual)))"]
ROWS = 3


def random_model(chance):
    first, second = chance.sample(TERMS, 2)
    if chance.random() < 0.5:
        return f"y = a*{first} + " + chance.choice(["b", f"b*{second}", f"b*{second} + c"])
    return f"y = a*({chance.choice(SHAPES).format('b', f'({first})')}) + c*{second}"


def corruptions(tree, others):
    """Each tree that one slip makes of this one, with the kind of slip."""
    match tree:
        case t.Add(terms):
            for k, term in enumerate(terms):
                yield "dropped term", t.add(*terms[:k], *terms[k + 1 :])
                yield "sign", t.add(*terms[:k], -term, *terms[k + 1 :])
        case t.Neg(arg):
            yield "sign", arg
        case t.Num():
            yield "factor", tree + 1
        case t.Name():
            yield from (("wrong variable", n) for n in others if n != tree and n.row == tree.row)
        case t.Sum(t.Mul((first, *rest))):
            yield "product of sums", t.Sum(first) * t.Sum(t.mul(*rest))
        case t.Mul():
            yield "factor", 2 * tree
    for child in t.unique(t.children(tree)):
        for kind, broken in corruptions(child, others):
            yield kind, t.map_children(tree, lambda c, a=child, b=broken: b if c == a else c)


def in_sympy(tree, definitions):
    def special(part):
        if isinstance(part, t.Name) and part in definitions:
            return in_sympy(definitions[part], definitions)
        if isinstance(part, t.Partial):
            free = {name: body for name, body in definitions.items() if name not in part.wrt}
            slope = in_sympy(part.body, free).diff(*map(symbol, part.wrt))
            return slope.xreplace({symbol(name): in_sympy(name, definitions) for name in part.wrt})
        return None

    return to_sympy(tree, special)


def differ(a, b, definitions):
    def on_row(expr, row):
        if isinstance(expr, RowSum):
            return sum(on_row(expr.args[0], k) for k in range(ROWS))
        if expr.is_Symbol:
            chance = random.Random(f"{expr.name} {row * isinstance(expr, RowSymbol)}")
            return sp.Integer(ROWS) if expr == N else sp.Float(chance.uniform(0.5, 1.5), 40)
        return expr.func(*(on_row(arg, row) for arg in expr.args)) if expr.args else expr

    gap = standard(on_row(in_sympy(a, definitions) - in_sympy(b, definitions), 0)).evalf(30)
    return bool(abs(gap) > 1e-20) if gap.is_real else None


def is_scalar(step, definitions):
    def plain(tree):
        if isinstance(tree, t.Name):
            return not tree.shape and (tree not in definitions or plain(definitions[tree]))
        return not isinstance(tree, t.Matrix | t.Relation) and all(map(plain, t.children(tree)))

    sides = (step.statement.left, step.statement.right)
    return isinstance(step.claim, Identity | Consequence) and all(map(plain, sides))


def test_every_corruption_that_changes_a_meaning_is_caught():
    chance, caught = random.Random(2), Counter()
    for _ in range(8):
        model, loss = random_model(chance), chance.choice(LOSSES)
        inputs = ["x", "w"] if "w*" in loss else ["x"]
        for step, scope in checked_steps(model, loss=loss, inputs=inputs, detail="full"):
            definitions, statement = dict(scope.definitions), step.statement
            if not is_scalar(step, definitions):
                continue
            slips = list(corruptions(statement.right, t.names(statement)))
            chance.shuffle(slips)
            for kind, broken in dict(slips).items():
                if differ(statement.right, broken, definitions):
                    claim = replace(step.claim, statement=replace(statement, right=broken))
                    assert judge(claim, scope) == "false", (model, loss, step.rule, kind)
                    caught[kind] += 1
    assert len(caught) == 5
    assert min(caught.values()) >= 30


@pytest.mark.parametrize("topic", ["matrix", "uncertainty"])
def test_a_matrix_step_with_a_wrong_sign_or_factor_is_caught(topic):
    lines = [
        (step, scope)
        for step, scope in checked_steps("y = a*x + b*x^2 + c", topic=topic)
        if isinstance(step.claim, Identity | Consequence)
        and any(name.shape for name in t.names(step.statement))
        and step.statement.right != t.node(0)
        and not isinstance(step.statement.right, t.Relation)
    ]
    assert len(lines) >= 8
    for k, (step, scope) in enumerate(lines):
        right = step.statement.right
        broken = replace(step.statement, right=t.Mul((t.node(2), right)) if k % 2 else -right)
        assert judge(replace(step.claim, statement=broken), scope) == "false", step.rule
