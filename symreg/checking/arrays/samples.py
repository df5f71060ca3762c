"""Sizes, parameters and rows at which array formulas and code are compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from symreg.checking.arrays.values import Values
from symreg.checking.cases import TAME
from symreg.core import tree as t
from symreg.core.arrays.algebra import axes, is_constant, shape_of
from symreg.core.arrays.backward import backward, one_hot
from symreg.core.arrays.tidy import ZERO
from symreg.core.errors import ModelError
from symreg.core.problem import Problem
from symreg.core.statements import Definitions
from symreg.kernels import Bound, bind_block
from symreg.kernels.arrays.layout import axes_of

Arrays = Mapping[t.Name, np.ndarray]
Sizes = Mapping[t.Node, int]

ATTEMPTS = 60
_SHRINKINGS = 12  # each divides the parameters by ten
_EQUAL_SIZE = 3


@dataclass(frozen=True, eq=False)
class Sample:
    """Each array has NumPy's usual shape: a vector has one axis, and the rows come first."""

    problem: Problem
    sizes: Sizes
    theta: Arrays
    data: Arrays

    def shape(self, name: t.Name) -> tuple[int, ...]:
        return _shape(name, self.sizes)

    def values(self, definitions: Definitions = ()) -> Values:
        """With the names of the derivation, or in their place any that are defined here."""
        own = (*backward(self.problem).definitions, *definitions)
        return Values({**self.theta, **self.data}, self.sizes, own)

    def slope(self, name: t.Name, tree: t.Node, values: Values) -> np.ndarray:
        """The value of a tree that stands for a parameter's gradient."""
        return (
            np.zeros(self.shape(name)) if tree == ZERO else values(tree).reshape(self.shape(name))
        )

    @property
    def loss(self) -> float:
        return float(self.values()(backward(self.problem).loss).item())

    def bound(self) -> Bound:
        """The kernels, at these sizes."""
        sizes = tuple((size, value) for size, value in self.sizes.items() if size != t.COUNT)
        block = [self.data[column.name] for column in self.problem.columns]
        return bind_block(replace(self.problem, sizes=sizes), block, compiled=False)

    @cached_property
    def gradient(self) -> Arrays:
        values, derived = self.values(), backward(self.problem).gradient
        return {name: self.slope(name, tree, values) for name, tree in derived.items()}

    def at(self, flat: np.ndarray) -> Sample:
        ends = np.cumsum([value.size for value in self.theta.values()])
        parts = zip(self.theta, np.split(flat, ends[:-1]), strict=True)
        return replace(self, theta={name: part.reshape(self.shape(name)) for name, part in parts})

    @property
    def is_tame(self) -> bool:
        """Whether all is defined, and no exponential or activation has a wild argument."""
        values, derived = self.values(), backward(self.problem)
        trees = (derived.loss, *derived.gradient.values())
        return all(np.isfinite(values(u)).all() for u in trees) and values.largest_argument < TAME


def flat(arrays: Arrays) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrays.values()])


def _shape(name: t.Name, sizes: Sizes) -> tuple[int, ...]:
    return tuple(sizes[side] for side in axes_of(name))


def sizes_of(problem: Problem) -> tuple[t.Size, ...]:
    names = t.names(problem.written_out)
    return t.unique(side for name in names for side in axes(shape_of(name)))


def distinct_sizes(problem: Problem, known: Sizes, rows: int = 5) -> Sizes:
    """The sizes that are not known all differ, so that a missing transpose cannot pass."""
    spare = (size for size in count(2) if size not in known.values() and size != rows)
    sizes: Sizes = {size: known.get(size) or next(spare) for size in sizes_of(problem)}
    free_rows = next(n for n in count(rows) if n not in sizes.values())
    return {**sizes, t.COUNT: known.get(t.COUNT, free_rows)}


def equal_sizes(problem: Problem, known: Sizes) -> Iterator[Sizes]:
    """Sizes at which a slip in a product gives numbers and no error; then as many rows too."""
    for size in t.unique(known.values()) or (_EQUAL_SIZE,):
        sizes: Sizes = {letter: known.get(letter, size) for letter in sizes_of(problem)}
        yield distinct_sizes(problem, {**sizes, **known})
        yield {t.COUNT: size, **sizes, **known}


def samples(problem: Problem, sizes: Sizes, data: Arrays | None = None) -> Iterator[Sample]:
    """Away from the minimum, on the data or else on generated values near 1."""
    found = False
    names = t.names(*(column.name for column in problem.columns), problem.written_out)
    given = [name for name in names if name not in problem.theta and not is_constant(name)]
    for attempt in range(ATTEMPTS):
        chance = np.random.default_rng(attempt)
        domain = attempt % 3
        theta = {name: _drawn(name, sizes, chance, domain) for name in problem.theta}
        rest = data or {name: _drawn_data(name, problem, sizes, chance, domain) for name in given}
        sample = Sample(problem, sizes, theta, rest)
        for _ in range(_SHRINKINGS if data else 2):
            if sample.is_tame:
                found = True
                yield sample
                break
            sample = sample.at(flat(sample.theta) / 10)
    if not found:
        raise ModelError("found no point at which the loss is defined. Give the check some data.")


def _drawn(name: t.Name, sizes: Sizes, chance: np.random.Generator, domain: int) -> np.ndarray:
    """Of either sign; or with a square matrix's determinant positive; or all positive as well."""
    shape, (height, width) = _shape(name, sizes), shape_of(name)
    signs = chance.choice([1.0] if domain == 2 else [1.0, -1.0], shape)
    value = signs * chance.uniform(0.3, 1.5, shape)
    if name.shape and not name.row:
        value = value / np.sqrt(shape[-1])
    if domain and name.shape and height == width:
        value = value / np.sqrt(shape[-1]) + 2 * np.eye(shape[-1])
    return np.asarray(value)


def _drawn_data(
    name: t.Name, problem: Problem, sizes: Sizes, chance: np.random.Generator, domain: int
) -> np.ndarray:
    shape = _shape(name, sizes)
    if name in one_hot(problem):
        return np.eye(shape[1])[chance.permutation(max(shape)).take(range(shape[0])) % shape[1]]
    if name == problem.response and _is_probability(problem):
        return chance.permutation(np.arange(np.prod(shape)) % 2.0).reshape(shape)
    signed = name == problem.response or name in t.names(problem.prediction or name)
    return _drawn(name, sizes, chance, domain if signed and (name.row or name.shape) else 2)


def _is_probability(problem: Problem) -> bool:
    derived = backward(problem)
    outermost = dict(derived.forward).get(derived.prediction)  # type: ignore[arg-type]
    return getattr(outermost, "function", "") in ("sigmoid", "Phi")
