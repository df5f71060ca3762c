"""A long linear predictor, rewritten as a vector of coefficients times a row of a design matrix."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, groupby

import numpy as np
import sympy as sp

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, axes, holds_array, is_array, shape_of, transpose
from symreg.core.columns import Column
from symreg.core.problem import Problem
from symreg.core.symbolic import symbol, to_sympy
from symreg.kernels.interpreter import Block, Evaluation
from symreg.kernels.lowering import Lowering
from symreg.kernels.program import Op, op
from symreg.kernels.rewriting.removable import regularised

_MOST_UNROLLED = 16  # parameters
_SHORTEST_VECTOR = 4
_EACH = t.Name("`each`")  # in a penalty's term, the coefficient that it is of


@dataclass(frozen=True)
class Run:
    """Columns of a design matrix: one value, or that value at each of some levels in a row."""

    value: Op  # of the original problem's columns
    source: str | None = None
    levels: range = range(1)


Designs = Mapping[t.Name, Sequence[Run]]


@lru_cache(maxsize=32)
def with_vectors(problem: Problem) -> tuple[Problem, Designs] | None:
    """The same loss of the same flat theta, and how to make the columns that it newly needs.

    Like terms of a penalty, one for each coefficient, become a sum over the vector's entries.
    Where each coefficient is a vector, as in a multinomial formula, they are the rows of a matrix.
    """
    if len(problem.theta) <= _MOST_UNROLLED or problem.prediction is None:
        return None
    sizes = {size for name in problem.names for size in axes(shape_of(name))}
    has_vector = any(c.name.shape and c.classes is None for c in problem.columns)
    if has_vector or not sizes <= set(dict(problem.sizes)):
        return None
    terms = _linear_terms(problem)
    theta: list[t.Name] = []
    products: dict[t.Node, t.Node | None] = {}
    bases: dict[t.Name, list[t.Node]] = {}
    for (role, (width, _)), group in groupby(
        problem.theta, lambda name: (name in terms and terms[name].role, shape_of(name))
    ):
        names = list(group)
        if not role or len(names) < _SHORTEST_VECTOR:
            theta += names
            continue
        number = str(len(bases) + 1) if bases else ""
        size = t.Size(f"terms{number}")
        # The accent keeps them apart from any names of the user's.
        beta = t.Name(f"beta{number}", accent="star", shape=(size, width))
        row = t.Name(f"design{number}", True, "star", shape=(size, ONE))
        theta.append(beta)
        bases[row] = [terms[name].basis for name in names]
        products |= {terms[name].tree: None for name in names}
        products[terms[names[0]].tree] = t.Mul((transpose(beta), row))
        for _, penalty in terms[names[0]].penalties:
            first, *others = (t.substitute(penalty, {_EACH: name}) for name in names)
            products |= {first: t.call("sum", _entrywise(penalty, beta)), **dict.fromkeys(others)}
    # Unlike penalties can break a predictor into so many pieces that loops gain nothing.
    if not bases or len(bases) + sum(name in terms for name in theta) > _MOST_UNROLLED:
        return None
    return _rewritten(problem, tuple(theta), products, bases)


_evaluation = lru_cache(maxsize=16)(Evaluation)


def rewritten_block(original: Problem, block: Block) -> Block:
    """The columns of `with_vectors(original)`, as far as the block holds what they need."""
    found = with_vectors(original)
    assert found
    problem, designs = found
    given = dict(zip(original.columns, block, strict=False))
    indicators = {(c.source, c.level): values for c, values in given.items()}
    levels, n = dict(original.levels), len(block[0])

    def design(runs: Sequence[Run]) -> np.ndarray:
        steps = tuple(run.value for run in runs)
        with np.errstate(all="ignore"):
            values = dict(zip(steps, _evaluation(steps)((), block, n), strict=True))
        matrix = np.empty((sum(len(run.levels) for run in runs), n))
        for line, (run, k) in zip(matrix, ((r, k) for r in runs for k in r.levels), strict=True):
            line[:] = values[run.value]
            if run.source is not None:
                line *= indicators[run.source, levels[run.source][k]]
        return matrix.T

    wanted = problem.columns if len(block) == len(original.columns) else problem.input_columns
    with np.errstate(all="ignore"):
        return tuple(given[c] if c in given else design(designs[c.name]) for c in wanted)


def indicators_of(problem: Problem) -> Designs:
    """How to make each column that is 1 at one level of a category."""
    columns = (column for column in problem.columns if column.level is not None)
    return {column.name: list(_runs(problem, [column.name])) for column in columns}


def _rewritten(
    problem: Problem,
    theta: tuple[t.Name, ...],
    products: Mapping[t.Node, t.Node | None],
    bases: dict[t.Name, list[t.Node]],
) -> tuple[Problem, Designs]:
    assert problem.prediction
    assert problem.response
    prediction, objective = (
        _put(tree, products) for tree in (problem.prediction, problem.objective)
    )
    sizes = tuple((row.shape[0], len(basis)) for row, basis in bases.items() if row.shape)
    own = {column.name: column for column in problem.columns}
    data = (name for name in t.names(prediction, problem.response, objective))
    columns = tuple(
        own.get(name) or Column(name, "") for name in data if name in own or name in bases
    )
    found = Problem(
        tuple(name.text for name in theta),
        theta,
        objective,
        problem.response,
        prediction,
        columns,
        levels=problem.levels,
        sizes=problem.sizes + sizes,
    )
    designs = {name: list(_runs(problem, basis)) for name, basis in bases.items()}
    return found, {**designs, **indicators_of(found)}


@dataclass(frozen=True)
class _Term:
    tree: t.Node
    basis: t.Node
    sums: tuple[int, ...]  # which of the loss's sums it stands in
    penalties: tuple[tuple[int, t.Node], ...] = ()  # its coefficient's other terms, by their sums

    @property
    def role(self) -> tuple[object, ...]:
        """Neighbours with the same role can be entries of one vector."""
        return self.sums, self.penalties


def _linear_terms(problem: Problem) -> dict[t.Name, _Term]:
    """The parameters that stand in one term, parameter × data, of sums on each row, and otherwise
    only in penalties."""
    assert problem.prediction
    parameters, trees = set(problem.theta), (problem.prediction, problem.objective)
    parts = [part for tree in trees for part in t.walk(tree)]
    uses: dict[t.Node, int] = defaultdict(int)
    for name in (part for part in parts if isinstance(part, t.Name)):
        uses[name] += 1
    found: dict[t.Name, _Term] = {}
    for k, total in enumerate(part for part in parts if isinstance(part, t.Add) and t.varies(part)):
        is_whole = total is problem.prediction
        for term in total.terms:
            held = [name for name in t.names(term) if name in parameters]
            basis = _basis(term, held[0]) if len(held) == 1 else None
            # Inside a link an infinite term may have a limit, which only the scalar rules find.
            if basis and (is_whole or _is_finite(basis)):
                known = found.setdefault(held[0], _Term(term, basis, ()))
                found[held[0]] = replace(known, sums=known.sums + (k,) * (known.tree == term))
    for name, known in found.items():
        uses[name] -= len(known.sums)
    for k, name, term in _penalties(problem.objective, found, count()):
        penalty = t.substitute(term, {name: _EACH})
        found[name] = replace(found[name], penalties=(*found[name].penalties, (k, penalty)))
        uses[name] -= sum(part == name for part in t.walk(term))
    return {name: known for name, known in found.items() if not uses[name]}


def _penalties(
    tree: t.Node, linear: Mapping[t.Name, _Term], numbers: Iterator[int]
) -> Iterator[tuple[int, t.Name, t.Node]]:
    """The terms that hold one coefficient and no data, each with its sum's number."""
    k = next(numbers)
    for part in t.children(tree):
        names = t.names(part)
        held = [name for name in names if name in linear]
        is_plain = isinstance(tree, t.Add) and not any(name.row or name.shape for name in names)
        if is_plain and len(held) == 1 and part != linear[held[0]].tree:
            yield k, held[0], part
        elif held:
            yield from _penalties(part, linear, numbers)


def _entrywise(tree: t.Node, vector: t.Name) -> t.Node:
    """A penalty's term, of each entry of a vector."""
    match t.map_children(tree, lambda child: _entrywise(child, vector)):
        case t.Pow(base, exponent) if is_array(base):
            return t.call("power", base, exponent)
        case t.Mul(factors) if sum(map(is_array, factors)) > 1:
            return t.call("hadamard", *factors)
        case found:
            return vector if found == _EACH else found


def _basis(term: t.Node, parameter: t.Name) -> t.Node | None:
    if isinstance(term, t.Neg):
        return (inner := _basis(term.arg, parameter)) and -inner
    rest = [factor for factor in t.factors_of(term) if factor != parameter]
    is_data = parameter not in t.names(*rest) and not any(map(holds_array, rest))
    return t.mul(*rest) if is_data and shape_of(parameter)[1] == ONE else None


def _is_finite(tree: t.Node) -> bool:
    match tree:
        case t.Pow(base, t.Num()) | t.Div(base, t.Num()):
            return _is_finite(base)
        case t.Pow() | t.Div():
            return False
        case t.Call(function) if function.isidentifier():
            bounded = ("sin", "cos", "tanh", "abs", "relu", "max", "min", "sqrt", "sigmoid")
            return function in bounded and all(map(_is_finite, tree.args))
    return all(map(_is_finite, t.children(tree)))


def _put(tree: t.Node, products: Mapping[t.Node, t.Node | None]) -> t.Node:
    if not isinstance(tree, t.Add):
        return t.map_children(tree, lambda child: _put(child, products))
    terms = (products[term] if term in products else _put(term, products) for term in tree.terms)
    return t.add(*filter(None, terms))


def _runs(problem: Problem, bases: Sequence[t.Node]) -> Iterator[Run]:
    leaves = {symbol(c.name): op("column", value=k) for k, c in enumerate(problem.columns)}
    levels, lower = dict(problem.levels), Lowering(leaves, set(), sp.S.Zero)
    indicators = {c.name: c for c in problem.columns if c.level is not None}
    pending: Run | None = None
    for basis in bases:
        factors = list(t.factors_of(basis))
        column = next(
            (indicators[f] for f in factors if isinstance(f, t.Name) and f in indicators), None
        )
        rest = t.mul(*(factor for factor in factors if not column or factor != column.name))
        run = Run(lower(regularised(to_sympy(rest))))
        if column:
            place = levels[column.source].index(column.level)
            run = Run(run.value, column.source, range(place, place + 1))
            is_like = pending and (pending.value, pending.source) == (run.value, run.source)
            if pending and is_like and pending.levels.stop == place:
                run, pending = replace(run, levels=range(pending.levels.start, place + 1)), None
        yield from filter(None, [pending])
        pending = run
    yield from filter(None, [pending])
