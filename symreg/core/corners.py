"""Corners written with relu, where or a comparison, as the max that the solvers know."""

from dataclasses import replace
from functools import lru_cache
from itertools import islice

import sympy as sp

from symreg.core import tree as t
from symreg.core.function_table import COMPARISONS
from symreg.core.problem import PREDICTION, RESIDUAL, Problem
from symreg.core.symbolic import from_sympy, to_sympy

_LARGEST = 60  # nodes, of a part that is tested for continuity


@lru_cache(maxsize=64)
def with_corners(problem: Problem) -> Problem:
    """The same loss. Pieces a and b that meet where u = v are b + k·max(u - v, 0)."""
    moving = {*problem.theta, PREDICTION, RESIDUAL}
    residual = {RESIDUAL: problem.response - PREDICTION} if problem.response else {}

    def rewritten(tree: t.Node) -> t.Node:
        tree = t.map_children(tree, rewritten)
        if isinstance(tree, t.Call) and tree.function == "relu":
            return t.call("max", *tree.args, 0)
        parts = list(islice(t.walk(tree), _LARGEST + 1))
        if len(parts) > _LARGEST or any(isinstance(part, t.Sum) for part in parts):
            return tree
        for test in (p for p in parts if isinstance(p, t.Call) and p.function in COMPARISONS):
            if test.function[0] not in "<>" or moving.isdisjoint(t.names(test)):
                continue
            u, v = test.args if test.function[0] == ">" else test.args[::-1]
            holds, fails = (t.substitute(tree, {test: t.node(value)}) for value in (1, 0))
            difference, gap = (to_sympy(t.substitute(e, residual)) for e in (holds - fails, u - v))
            k = sp.cancel(difference / gap)
            if k.is_polynomial() and k.is_finite:
                return from_sympy(to_sympy(fails)) + from_sympy(k) * t.call("max", u - v, 0)
        return tree

    prediction = problem.prediction and rewritten(problem.prediction)
    objective = rewritten(problem.objective)
    if (objective, prediction) == (problem.objective, problem.prediction):
        return problem
    return replace(problem, objective=objective, prediction=prediction)
