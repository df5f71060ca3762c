"""A sum of any number of like terms as a program, by the chain rule from one term of each shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from symreg.core import analysis
from symreg.core.problem import Problem
from symreg.data import Block
from symreg.fitting.search.projection import Predictor
from symreg.kernels import evaluator


@dataclass(frozen=True, eq=False)
class Composition:
    """outer(Σ terms). Its programs take a column of guesses for each parameter."""

    outer: Problem  # its first parameter is the sum
    outer_places: list[int]  # of its other parameters
    places: Mapping[Problem, np.ndarray]  # for each shape, a row of places for each of its terms
    is_linear: np.ndarray

    @property
    def predictor(self) -> Predictor:
        linear, nonlinear = np.flatnonzero(self.is_linear), np.flatnonzero(~self.is_linear)
        return Predictor(self._basis, self._jacobian, linear.tolist(), nonlinear.tolist())

    def leverage(self, theta: np.ndarray, block: Block) -> np.ndarray:
        """The prediction's slope by the sum."""
        return self._evaluate(theta, block, [])[0]

    def _jacobian(self, theta: np.ndarray, block: Block) -> list[np.ndarray]:
        return self._evaluate(theta, block, range(len(theta)))[1:]

    def _basis(self, theta: np.ndarray, block: Block) -> list[np.ndarray]:
        theta = theta.copy()
        theta[self.is_linear] = 0
        return self._evaluate(theta, block, np.flatnonzero(self.is_linear).tolist())[1:]

    def _evaluate(self, theta: np.ndarray, block: Block, by: Sequence[int]) -> list[np.ndarray]:
        """The leverage, the prediction, and its slopes by some of the parameters."""
        total = np.zeros((theta.shape[1], len(block[0])))
        slopes = {k: np.zeros_like(total) for k in by}
        for term, places in self.places.items():
            roles = tuple(role for role, k in enumerate(places[0]) if k in slopes)
            values, *inner = _with_slopes(term, roles)(theta[places.T], block)
            total += values.sum(axis=0)
            for role, by_term in zip(roles, inner, strict=True):
                for k, slope in zip(places[:, role], by_term, strict=True):
                    slopes[k] += slope
        outer = _with_slopes(self.outer, tuple(range(len(self.outer.theta))))
        prediction, leverage, *direct = outer([total, *theta[self.outer_places]], block)
        for slope in slopes.values():
            slope *= leverage
        for k, slope in zip(self.outer_places, direct, strict=True):
            if k in slopes:
                slopes[k] += slope
        return [leverage, prediction, *slopes.values()]


@lru_cache
def _with_slopes(
    term: Problem, places: tuple[int, ...]
) -> Callable[[Iterable[np.ndarray], Block], list[np.ndarray]]:
    slopes = analysis.slopes(term.model, term.symbols)
    return evaluator([term.model, *(slopes[k] for k in places)], term)
