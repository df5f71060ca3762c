"""A generalised linear model: its score and its information.

With g and w a row's score and information by its predictor, those of θ are Xᵀg and XᵀWX. Only g
and w come from the algebra, so nothing that is derived grows with the number of terms.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial, reduce
from itertools import accumulate, combinations_with_replacement, groupby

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
from symreg.kernels.cores import workers

# A tile is still in the cache when it is used again.
_TILE_ROWS, _FEWEST_TILE_ROWS, _TILE_CELLS = 16_384, 4096, 2**18
_FEWEST_SHARED, _MOST_SHARED = 6, 64  # tiles, and terms, of a pass that threads share
_SEARCHABLE = 16  # terms; with so few, a link that may give several minima is left to the search
_LEAST_VARIANCE = 1e-250  # far from where floats begin to lose digits
_LOG_CONCAVE = ("probit", "cloglog")  # links that give one maximum at most
_FEW_TERMS = 16  # too few for BLAS to run along, or to gain by working out only a triangle

Precision = type[np.floating]  # of the information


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

    @cached_property
    def tiles(self) -> list[Slab]:
        # Temporaries as large as the table would be asked of the system anew on every pass.
        most = min(_TILE_ROWS, max(self.count // 2, _FEWEST_TILE_ROWS * 2))
        size = min(most, max(_TILE_CELLS // sum(map(len, self.parts)), _FEWEST_TILE_ROWS))
        size = -(-self.count // -(-self.count // size))  # all alike
        return [self.taken(slice(start, start + size)) for start in range(0, self.count, size)]

    def total(
        self, summarise: Callable[[Slab], list[np.ndarray]], outputs: int
    ) -> list[np.ndarray]:
        """Over the tiles, in order. The cores share many narrow ones, as BLAS would not.

        With several outputs its products are of matrices, which it shares by itself.
        """
        pool, cores = workers()
        is_shared = len(self.tiles) >= _FEWEST_SHARED and sum(map(len, self.parts)) <= _MOST_SHARED
        return reduce(
            added,
            (pool.map if is_shared and outputs == 1 and cores > 1 else map)(summarise, self.tiles),
        )

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """A row of the result for each row of coefficients."""
        start, found = 0, None
        for part in self.parts:
            own = coefficients[:, start : (start := start + len(part))]
            term = own * part if len(part) == 1 else own @ part
            found = term if found is None else np.add(found, term, out=term)
        assert found is not None
        return found

    def predictors(self, coefficients: np.ndarray) -> np.ndarray:
        found = self.times(coefficients)
        return found if self.offset is None else found + self.offset

    def score(self, slopes: np.ndarray) -> np.ndarray:
        """Xᵀg, with a row for each row of slopes."""
        found = [slopes @ part.T for part in self.parts]
        return np.concatenate(found, axis=1) if found[1:] else found[0]

    def gram(self, weights: np.ndarray, precision: Precision) -> np.ndarray:
        """XᵀWX. If X is wide it is the square of √W·X, of which BLAS works out one triangle."""
        if len(self.parts) == 1 and len(self.parts[0]) <= _FEW_TERMS:
            return (self.parts[0] * weights) @ self.parts[0].T
        roots = np.sqrt(weights, dtype=precision)
        scaled = [_scaled(part, roots) for part in self.parts]
        ends = [0, *accumulate(map(len, scaled))]
        found, spans = np.empty((ends[-1], ends[-1])), list(map(slice, ends, ends[1:]))
        for (j, left), (k, right) in combinations_with_replacement(
            zip(spans, scaled, strict=True), 2
        ):
            found[j, k] = block = left @ right.T
            if j != k:
                found[k, j] = block.T
        return found


@dataclass(frozen=True, eq=False)
class OnePredictor:
    """A row of any family with one parameter, such as Bernoulli's or Poisson's."""

    outer: Problem
    score: sp.Expr
    tail_score: sp.Expr  # the same, in a dearer form that does not round to 0 as a share nears 1
    information: sp.Expr
    has_log_link: bool
    shares: tuple[sp.Expr, ...] = ()  # under a link that is not canonical: p, 1 - p, p', y, weight

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _evaluators(self) -> list:
        limits = self.outer.analysis.response_limits
        asked = ((self.score,), (self.tail_score, self.information), limits, self.shares)
        return [evaluator(exprs, self.outer) for exprs in asked]

    def data(self, problem: Problem, block: Block) -> Block:
        return scalar_columns(problem, self.outer, block)

    def derivatives(self, z: np.ndarray, data: Block, curved: bool) -> list[np.ndarray]:
        """The score, and if `curved` the size of each entry in a triangle of the information."""
        if self.shares:  # the guards against 0/0 cost more than all else, and are seldom needed
            p, q, slope, y, weight = self._evaluators[3](AT_UNIT, (z[0], *data))
            if (variance := p * q).min() > _LEAST_VARIANCE:
                ratio = weight * slope / variance
                return [(ratio * (y * q - (1 - y) * p))[None], ratio * slope][: 1 + curved]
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
        for is_wide, terms in groupby(
            design.terms(block), lambda term: term.shape[1] >= _FEW_TERMS
        ):
            turned = [values.T for values in terms]
            parts += turned if is_wide else [_stacked(turned)]
        offset = None
        if design.predictor.offset != t.node(0):
            offset = design.of(design.predictor.offset, block).T
            if isinstance(self.row, Classes):
                offset = offset[1:] - offset[0] if len(offset) > 1 else None
        return Slab(tuple(parts), offset, self.row.data(design.problem, block))

    def derivatives(
        self, coefficients: np.ndarray, precision: Precision | None, slab: Slab
    ) -> list[np.ndarray]:
        """The score. With a precision, also the information and its sum over the predictors."""
        return slab.total(partial(self._of_tile, coefficients, precision), len(coefficients))

    @np.errstate(all="ignore")
    def _of_tile(
        self, coefficients: np.ndarray, precision: Precision | None, tile: Slab
    ) -> list[np.ndarray]:
        z = tile.predictors(coefficients)
        slopes, *weights = self.row.derivatives(z, tile.data, precision is not None)
        score = tile.score(slopes).ravel()
        if precision is None:
            return [score]
        if len(z) == 1:
            return [score, tile.gram(weights[0], precision), np.add.reduce(weights[0])]
        information, weight = np.empty(coefficients.shape * 2), np.zeros(())
        pairs = combinations_with_replacement(range(len(z)), 2)
        for values, (j, k) in zip(weights, pairs, strict=True):
            if j == k:
                information[j, :, j] = tile.gram(values, precision)
                weight += values.sum()
            else:  # one class gains only what another loses
                information[j, :, k] = information[k, :, j] = -tile.gram(values, precision)
        return [score, information.reshape(len(score), -1), weight]

    def start(self, slab: Slab) -> np.ndarray:
        """Zeros, but under a log link the intercept that fits best by itself."""
        found, k = np.zeros(self.places.size), self.design.intercept
        if k is not None and isinstance(self.row, OnePredictor) and self.row.has_log_link:
            z = np.zeros((1, slab.count)) + (0 if slab.offset is None else slab.offset)
            score, information = self.row.derivatives(z, slab.data, True)
            term = np.concatenate([part[:, 0] for part in slab.parts])[k]
            intercept = np.log1p(score.sum() / information.sum()) / term
            found[k] = intercept if np.isfinite(intercept) else 0
        return found

    def review(self, coefficients: np.ndarray, step: np.ndarray, slab: Slab) -> list[np.ndarray]:
        """The sums of the loss, and how many predictors a step changes by more than 1."""

        @np.errstate(all="ignore")
        def of_tile(tile: Slab) -> list[np.ndarray]:
            moving = np.array(np.count_nonzero(abs(tile.times(step)) > 1))
            return [self.row.sums(tile.predictors(coefficients), tile.data), moving]

        return slab.total(of_tile, len(step))


def _scaled(part: np.ndarray, roots: np.ndarray) -> np.ndarray:
    if part.dtype == roots.dtype:
        return part * roots
    found = part.astype(roots.dtype)  # sooner than a product that converts as it goes
    return np.multiply(found, roots, out=found)


def added(left: list[np.ndarray], right: list[np.ndarray]) -> list[np.ndarray]:
    return list(map(operator.add, left, right))


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    """A vector is read once for each of its entries, so it is turned a few rows at a time."""
    found = np.empty((sum(map(len, parts)), count := parts[0].shape[1]))
    step = count if len(found) == len(parts) else _FEWEST_TILE_ROWS
    for rows in (slice(start, start + step) for start in range(0, count, step)):
        np.concatenate([part[:, rows] for part in parts], out=found[:, rows])
    return found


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
        is_concave = bool(problem.likelihood and problem.likelihood.link in _LOG_CONCAVE)
        row = _one_predictor(design.outer, is_concave or len(design.places) > _SEARCHABLE)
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
    y = family.observed
    shares: tuple[sp.Expr, ...] = (mean, 1 - mean, mean.diff(z), y, family.weight)
    if not (cancelled := sp.cancel(ratio)).has(z):
        ratio, shares = cancelled, ()
    elif not (any_link and family.is_of_shares) or mean.has(Kinked):
        return None
    residual = y * (1 - mean) - (1 - y) * mean if family.is_of_shares else y - mean
    return OnePredictor(
        outer, ratio * (y - mean), ratio * residual, ratio * mean.diff(z), mean == sp.exp(z), shares
    )
