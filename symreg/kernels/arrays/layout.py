"""Where each parameter's entries lie in a flat vector: one after another, each in C order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np

from symreg.core import tree as t
from symreg.core.arrays.algebra import axes, shape_of
from symreg.core.errors import DataError, ModelError, OptionError, quote
from symreg.core.limits import MAX_ENTRIES
from symreg.core.problem import Problem
from symreg.kernels.bound import real_array
from symreg.kernels.interpreter import Block
from symreg.kernels.programs import upper

Known = Mapping[t.Node, int]


def axes_of(name: t.Name) -> tuple[t.Node, ...]:
    """The size along each axis of a name's values, with the rows first."""
    return (t.COUNT,) * name.row + axes(shape_of(name))


def known_sizes(problem: Problem, block: Block = ()) -> dict[t.Node, int]:
    """The sizes that --shape and the data give. The block may hold the inputs alone."""
    known = dict(problem.sizes)
    for column, values in zip(problem.columns, block, strict=False):
        if mismatch := _learn(known, axes_of(column.name), values.shape):
            raise DataError(f"{quote(column.source)} {mismatch}")
    return known


def _learn(known: dict[t.Node, int], sizes: Sequence[t.Node], shape: tuple[int, ...]) -> str:
    """Take in the sizes that an array shows. If it does not fit them, say how."""
    pairs = zip(sizes, shape, strict=True)
    if len(sizes) == len(shape) and all(known.setdefault(size, n) == n for size, n in pairs):
        return ""
    wanted = [known.get(size, getattr(size, "letter", "n")) for size in sizes]
    return f"must be {_described(wanted)}, and is {_described(shape)}."


def _described(shape: Sequence[object]) -> str:
    if len(shape) < 2:
        return f"a vector of {shape[0]}" if shape else "a number"
    return " × ".join(map(str, shape))


@dataclass(frozen=True)
class Layout:
    """The shapes of a problem's parameters, at some sizes."""

    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        ends = accumulate(map(prod, self.shapes), initial=0)
        return tuple(slice(*pair) for pair in pairwise(ends))

    @cached_property
    def size(self) -> int:
        return self.spans[-1].stop

    def split(self, flat: np.ndarray) -> list[np.ndarray]:
        pairs = zip(self.spans, self.shapes, strict=True)
        return [flat[span].reshape(shape) for span, shape in pairs]

    def join(self, arrays: Sequence[Any]) -> np.ndarray:
        return np.concatenate(arrays, axis=None)

    def named(self, flat: np.ndarray) -> dict[str, Any]:
        """A scalar comes as a number."""
        return {
            name: flat[span].reshape(shape) if shape else flat[span.start]
            for name, span, shape in zip(self.names, self.spans, self.shapes, strict=True)
        }

    def side_by_side(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """Derivatives by each parameter, with its axes as a stretch of one last axis."""
        pairs = zip(blocks, self.shapes, strict=True)
        flat = [np.reshape(a, (*a.shape[: a.ndim - len(own)], prod(own))) for a, own in pairs]
        return np.concatenate(flat, axis=-1)

    def symmetric(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """The matrix with these upper blocks."""
        matrix = np.empty((self.size, self.size))
        for (j, k), block in zip(upper(len(self.spans)), blocks, strict=True):
            block = np.reshape(block, (prod(self.shapes[j]), -1))
            matrix[self.spans[k], self.spans[j]] = block.T
            matrix[self.spans[j], self.spans[k]] = block / 2 + block.T / 2 if j == k else block
        return matrix


def layout_of(problem: Problem, known: Known) -> Layout:
    for key, name in zip(problem.parameters, problem.theta, strict=True):
        if not set(sizes := axes_of(name)) <= set(known):
            example = ",".join(str(known.get(size, 8)) for size in sizes)
            raise ModelError(
                f"nothing gives the size of {quote(key)}. Give it, as in --shape {key}={example}."
            )
    shapes = tuple(tuple(known[size] for size in axes_of(name)) for name in problem.theta)
    if sum(map(prod, shapes)) > MAX_ENTRIES:
        raise ModelError(f"the parameters have more than {MAX_ENTRIES:,} entries.")
    return Layout(problem.parameters, shapes)


def sizes_shown(problem: Problem, theta: Mapping[str, Any], known: Known) -> dict[t.Node, int]:
    """The known sizes, with those that only the arrays of a mapping show."""
    given, sizes = problem.by_position(theta, "theta"), dict(known)
    for k, (key, name) in enumerate(zip(problem.parameters, problem.theta, strict=True)):
        if (array := real_array(given.get(k))) is None or not array.size:
            raise OptionError(f"theta must give real numbers for {quote(key)}.")
        if mismatch := _learn(sizes, axes_of(name), array.shape):
            raise OptionError(f"in theta, {quote(key)} {mismatch}")
    return sizes
