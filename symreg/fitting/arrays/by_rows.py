"""A bare objective such as ‖Ax - b‖₁ as the regression that it is, with a row for each of A's."""

from __future__ import annotations

from dataclasses import replace

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, is_array, shape_of, transpose
from symreg.core.function_table import FUNCTIONS
from symreg.core.problem import PREDICTION, Problem
from symreg.core.steps import ones

_ENTRYWISE = {"hadamard": t.mul, "quotient": t.Div, "power": t.Pow}


class _MixesRows(Exception):
    """The objective is no sum over the rows of its constants."""


def as_regression(problem: Problem) -> Problem | None:
    """Its parameters and its columns are the objective's, in the same order."""
    constants = [column.name for column in problem.columns]
    vectors = [name for name in constants if shape_of(name)[1] == ONE]
    if problem.response or not vectors or len({shape_of(name)[0] for name in constants}) > 1:
        return None
    count = shape_of(vectors[0])[0]
    rows = {
        name: t.Name(name.text, True, shape=None if name in vectors else (shape_of(name)[1], ONE))
        for name in constants
    }
    products: list[t.Node] = []

    def of_row(tree: t.Node) -> t.Node:
        match tree:
            case _ if not is_array(tree):
                return whole(tree)
            case t.Name() if tree in vectors or tree == ones((count, ONE)):
                return rows[tree] if tree in vectors else ONE
            case t.Mul((*scalars, t.Name() as matrix, t.Name() as x)) if (
                matrix in rows and x in problem.theta
            ):
                if matrix not in vectors and is_array(x) and not any(map(is_array, scalars)):
                    products.append(t.Mul((transpose(rows[matrix]), x)))
                    return t.mul(*map(whole, scalars), PREDICTION)
            case t.Call(function, args) if function in _ENTRYWISE:
                return _ENTRYWISE[function](*map(of_row, args))  # type: ignore[operator]
        is_function = isinstance(tree, t.Call) and tree.function in FUNCTIONS
        if not is_function and not isinstance(tree, t.Add | t.Neg | t.Div | t.Mul):
            raise _MixesRows
        return t.map_children(tree, of_row)

    def whole(tree: t.Node) -> t.Node:
        if rows.keys().isdisjoint(t.names(tree)):
            return tree
        match tree:
            case t.Call("norm1", (u,)) if shape_of(u) == (count, ONE):
                return t.Sum(t.call("abs", of_row(u)))
            case t.Pow(t.Call("norm", (u,)), t.Num(2)) if shape_of(u) == (count, ONE):
                return t.Sum(of_row(u) ** 2)
            case t.Call("sum" | "mean" as word, (u,)) if shape_of(u) == (count, ONE):
                return (t.Sum if word == "sum" else t.mean)(of_row(u))
            case t.Name():
                raise _MixesRows
        return t.map_children(tree, whole)

    try:
        objective = whole(problem.objective)
    except _MixesRows:
        return None
    nested = (p for s in t.walk(objective) if isinstance(s, t.Sum) for p in t.walk(s.body))
    if len(set(products)) != 1 or any(isinstance(part, t.Sum) for part in nested):
        return None
    columns = tuple(replace(column, name=rows[column.name]) for column in problem.columns)
    return replace(
        problem,
        objective=objective,
        response=rows[vectors[-1]],
        prediction=products[0],
        stated=products[0],
        definitions=(),
        columns=columns,
    )
