"""A generalised linear model: its score and its information.

With g and w a row's score and information by its predictor, those of θ are Xᵀg and XᵀWX. Only g
and w come from the algebra, so nothing that is derived grows with the number of terms.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import combinations_with_replacement, groupby

import numpy as np
import sympy as sp

from symreg.core import tree as t
from symreg.core.arrays.algebra import product, transpose
from symreg.core.functions import Kinked, N
from symreg.core.problem import Problem
from symreg.core.symbolic import symbol, to_sympy
from symreg.data import Block
from symreg.fitting.arrays.design import (
    AT_UNIT,
    UNIT,
    Design,
    Z,
    design_of,
    first_class,
    penalised,
    scalar_columns,
)
from symreg.kernels import evaluator, kernel

# A tile is still in the cache when it is used again.
_TILE_ROWS, _TILE_CELLS = 16_384, 2**19
_SEARCHABLE = 16  # terms; with so few, a link that may give several minima is left to the search
_NARROW = 8  # entries of a vector, which are too few for BLAS to run along


@dataclass(frozen=True, eq=False)
class Slab:
    """Some rows, which lie along the last axis of each array."""

    parts: tuple[np.ndarray, ...]  # one above another, they are the transposed design matrix
    offset: np.ndarray | None
    data: tuple[np.ndarray, ...]  # the response, and whatever else the family reads

    @property
    def count(self) -> int:
        return self.parts[0].shape[1]

    def taken(self, rows: slice) -> Slab:
        offset = None if self.offset is None else self.offset[:, rows]
        parts, data = (tuple(a[..., rows] for a in each) for each in (self.parts, self.data))
        return Slab(parts, offset, data)

    def every(self, step: int) -> Slab:
        rows = self.taken(slice(None, None, step))
        return Slab(tuple(map(np.array, rows.parts)), rows.offset, tuple(map(np.array, rows.data)))

    def tiles(self) -> Iterator[Slab]:
        size = min(_TILE_ROWS, max(_TILE_CELLS // sum(map(len, self.parts)), 1))
        if self.count <= size:
            return iter([self])
        return (self.taken(slice(start, start + size)) for start in range(0, self.count, size))

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """A row of the result for each row of coefficients."""
        start, found = 0, []
        for part in self.parts:
            own = coefficients[:, start : (start := start + len(part))]
            found.append(own * part if len(part) == 1 else own @ part)
        return reduce(operator.iadd, found)

    def predictors(self, coefficients: np.ndarray) -> np.ndarray:
        found = self.times(coefficients)
        return found if self.offset is None else found + self.offset

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """XᵀWX, as the square of √W·X: BLAS then works out only one triangle."""
        roots, start = np.sqrt(weights), 0
        shape = sum(map(len, self.parts)), self.count
        scaled = np.empty_like(max(self.parts, key=len), shape=shape)
        for part in self.parts:
            np.multiply(part, roots, out=scaled[start : (start := start + len(part))])
        return scaled @ scaled.T


@dataclass(frozen=True, eq=False)
class OnePredictor:
    """A row of any family with one parameter, such as Bernoulli's or Poisson's."""

    outer: Problem
    score: sp.Expr
    information: sp.Expr

    def __getstate__(self) -> dict[str, object]:
        return {"outer": self.outer, "score": self.score, "information": self.information}

    @cached_property
    def _evaluators(self) -> list:
        limits = self.outer.analysis.response_limits
        asked = ((self.score,), (self.score, self.information), limits)
        return [evaluator(exprs, self.outer) for exprs in asked]

    def data(self, problem: Problem, block: Block) -> Block:
        return scalar_columns(problem, self.outer, block)

    def derivatives(self, z: np.ndarray, data: Block, curved: bool) -> list[np.ndarray]:
        """The score, and if `curved` the size of each entry in a triangle of the information."""
        score, *information = self._evaluators[curved](AT_UNIT, (z[0], *data))
        return [score[None], *information]

    def sums(self, z: np.ndarray, data: Block) -> np.ndarray:
        """What `loss` needs, or NaN if a response is outside the family's range."""
        block = z[0], *data
        is_valid = all(gap.min() >= 0 for gap in self._evaluators[2](AT_UNIT, block))
        return kernel(self.outer).sums(AT_UNIT, block, 0) * (1 if is_valid else np.nan)

    def loss(self, sums: np.ndarray, n: int) -> float:
        return kernel(self.outer).finish(AT_UNIT, sums, n, 0)[0]


@dataclass(frozen=True, eq=False)
class Classes:
    """A row of softmax regression, whose predictors are those of all classes but the first."""

    response: int  # its place among the columns
    scale: sp.Expr  # of the negative log-likelihood, in the loss

    def data(self, _: Problem, block: Block) -> Block:
        return (np.ascontiguousarray(block[self.response].T),)

    def derivatives(self, z: np.ndarray, data: Block, curved: bool) -> list[np.ndarray]:
        """y - p and diag(p) - ppᵀ, on a row whose responses add up to 1."""
        (y,), (_, powers, total) = data, self._powers(z)
        p = np.divide(powers, total, out=powers)
        expected = p * y.sum(axis=0)
        pairs = combinations_with_replacement(range(len(z)), 2) if curved else ()
        return [y[1:] - expected, *(expected[j] * (1 - p[j] if j == k else p[k]) for j, k in pairs)]

    def sums(self, z: np.ndarray, data: Block) -> np.ndarray:
        (y,), (top, _, total) = data, self._powers(z)
        found = y.sum(axis=0) @ (top + np.log(total)) - np.einsum("kn,kn->", y[1:], z)
        return np.array([found if y.min() >= 0 else np.nan])

    def loss(self, sums: np.ndarray, n: int) -> float:
        return float(self.scale.xreplace({N: n})) * float(sums[0])

    @staticmethod
    def _powers(z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        top = z.max(axis=0, initial=0)
        powers = np.exp(z - top)
        return top, powers, powers.sum(axis=0) + np.exp(-top)


@dataclass(frozen=True, eq=False)
class Glm:
    """Its coefficients have a row for each predictor, and a column for each term."""

    design: Design
    row: OnePredictor | Classes

    @cached_property
    def places(self) -> np.ndarray:
        """Of the coefficients in theta."""
        return self.design.places.T[isinstance(self.row, Classes) :]

    def slab(self, block: Block) -> Slab:
        """A wide vector stays where it is. The other terms are copied side by side."""
        design, parts = self.design, []
        for is_wide, terms in groupby(design.terms(block), lambda term: term.shape[1] > _NARROW):
            turned = [values.T for values in terms]
            parts += turned if is_wide else [_stacked(turned)]
        offset = None
        if design.predictor.offset != t.node(0):
            offset = design.of(design.predictor.offset, block).T
            if isinstance(self.row, Classes):
                offset = offset[1:] - offset[0] if len(offset) > 1 else None
        return Slab(tuple(parts), offset, self.row.data(design.problem, block))

    @np.errstate(all="ignore")
    def derivatives(self, coefficients: np.ndarray, curved: bool, slab: Slab) -> list[np.ndarray]:
        """The score. If `curved`, also the information, and its sum over the predictors alone."""
        outputs, size = coefficients.shape
        score, weight = np.zeros((outputs, size)), np.zeros(())
        information = np.zeros((outputs, size, outputs, size) if curved else ())
        for tile in slab.tiles():
            slopes, *weights = self.row.derivatives(
                tile.predictors(coefficients), tile.data, curved
            )
            score += np.concatenate([slopes @ part.T for part in tile.parts], axis=1)
            pairs = combinations_with_replacement(range(outputs), 2)
            for values, (j, k) in zip(weights, pairs, strict=False):
                if j == k:
                    information[j, :, j] += tile.gram(values)
                    weight += values.sum()
                else:  # one class gains only what another loses
                    information[j, :, k] -= tile.gram(values)
                    information[k, :, j] = information[j, :, k]
        found = score.ravel()
        return [found, information.reshape(len(found), -1), weight] if curved else [found]

    @np.errstate(all="ignore")
    def review(self, coefficients: np.ndarray, step: np.ndarray, slab: Slab) -> list[np.ndarray]:
        """The sums of the loss, and how many predictors a step changes by more than 1."""
        found = [
            (
                self.row.sums(tile.predictors(coefficients), tile.data),
                np.count_nonzero(abs(tile.times(step)) > 1),
            )
            for tile in slab.tiles()
        ]
        return [np.sum(each, axis=0) for each in zip(*found, strict=True)]


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts, out=np.empty((sum(map(len, parts)), parts[0].shape[1])))


@lru_cache(maxsize=32)
def glm_of(problem: Problem) -> Glm | None:
    """Only if the loss is a multiple of the negative log-likelihood, with no penalty."""
    design = design_of(problem)
    if not design or (problem.prediction == design.predictor.tree and _is_squares(problem)):
        return None
    if penalised(problem):
        return None
    row: OnePredictor | Classes | None = None
    if first_class(problem):
        row = _classes(problem)
    elif design.outer:
        row = _one_predictor(design.outer, any_link=len(design.places) > _SEARCHABLE)
    return Glm(design, row) if row else None


def _is_squares(problem: Problem) -> bool:
    return bool(problem.array_squares if problem.has_arrays else problem.squares)


def _classes(problem: Problem) -> Classes | None:
    y, total = problem.response, t.Name("`total`")
    place = next((k for k, column in enumerate(problem.columns) if column.name == y), None)
    if y is None or place is None:
        return None
    logs = t.call("log", problem.predicted)
    by_entries = t.call("sum", t.call("hadamard", y, logs))
    forms = product(transpose(y), logs), product(transpose(logs), y), by_entries
    sums = {t.Sum(form): total for form in forms} | {t.Sum(-form): -total for form in forms}
    loss = t.substitute(problem.objective, sums)
    if t.names(loss) != (total,):
        return None
    scale = -to_sympy(loss) / symbol(total)
    return Classes(place, scale) if scale.free_symbols <= {N} and scale.is_positive else None


@lru_cache(maxsize=32)
def _one_predictor(outer: Problem, any_link: bool) -> OnePredictor | None:
    """A link is canonical if the slope of the mean is in a fixed ratio to the variance.

    With `any_link` a probability may have another, such as the probit.
    """
    family, z = outer.analysis.family, symbol(Z)
    if not family or family.has_dispersion or any(total.has(N) for total in outer.sums):
        return None
    mean = family.mean(outer.model).xreplace({symbol(UNIT): 1})
    ratio = mean.diff(z) / family.variance(mean)
    if not (cancelled := sp.cancel(ratio)).has(z):
        ratio = cancelled
    elif not (any_link and family.is_of_shares) or mean.has(Kinked):
        return None
    return OnePredictor(outer, ratio * (family.observed - mean), ratio * mean.diff(z))
