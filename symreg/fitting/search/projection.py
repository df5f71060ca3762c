"""Variable projection for many guesses at once, on a small block of rows.

For each guess at the other parameters, those in which the model is linear are solved exactly.
A loss other than squares is met by reweighting: ℓ'(p)/(p - y) times the squared residual has the
same gradient. Arrays have a row for each guess.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symreg.core import calculus
from symreg.core import tree as t
from symreg.core.analysis import slopes
from symreg.core.family import P
from symreg.core.problem import Problem
from symreg.core.symbolic import symbol
from symreg.data import Block
from symreg.fitting.search import form
from symreg.kernels import evaluator

_GIVEN = t.Name("`given`")


class _Programs(NamedTuple):
    basis: Any  # the model with its linear parameters at zero, and then their coefficients
    jacobian: Any  # the model, and then its derivatives
    assess: Any  # a row's loss and its weight, given the prediction
    response: Any
    reweighted: bool


@lru_cache
def _programs(problem: Problem) -> _Programs:
    model, linear = problem.model, problem.analysis.linear_places
    derivatives = slopes(model, problem.symbols)
    offset = model.xreplace({problem.symbols[k]: sp.S.Zero for k in linear})
    loss = problem.analysis.loss_of_prediction or (problem.target - P) ** 2
    if (weight := loss.diff(P, 2)).has(P) or not problem.squares:
        weight = calculus.without_idle_kinks(loss.diff(P)) / (P - problem.target)
    inputs = (column.name for column in problem.input_columns)
    given = replace(problem, theta=(_GIVEN,), objective=t.node(0), prediction=t.add(*inputs))
    return _Programs(
        evaluator([offset, *(derivatives[k] for k in linear)], problem),
        evaluator([model, *derivatives], problem),
        evaluator([e.xreplace({P: symbol(_GIVEN)}) for e in (loss, weight)], given),
        evaluator([problem.target], problem),
        weight.has(P),
    )


def least_squares(design: np.ndarray, aim: np.ndarray, damping: Any = 0.0) -> np.ndarray:
    """Solve a stack of problems, each with a row of `design` for each unknown."""
    gram = design @ design.transpose(0, 2, 1)
    right = design @ aim[..., None]
    scale = np.sqrt(gram.diagonal(axis1=1, axis2=2))[..., None]
    scale = np.where(scale > 1e-150, scale, np.inf)
    gram = np.nan_to_num(gram / scale / scale.transpose(0, 2, 1), posinf=0, neginf=0)
    gram += (np.asarray(damping)[..., None] + 1e-14) * np.eye(len(gram[0]))
    return (np.linalg.solve(gram, right / scale) / scale)[..., 0]


@dataclass(frozen=True, eq=False)
class Projection:
    problem: Problem
    block: Block
    lower: np.ndarray
    upper: np.ndarray

    @cached_property
    def response(self) -> np.ndarray:
        return _programs(self.problem).response(self.lower, self.block)[0]

    @cached_property
    def _first_roots(self) -> np.ndarray:
        """Roots of the weights before anything is known of the residuals."""
        if _programs(self.problem).reweighted:
            return np.ones(len(self.response))
        return self._assess(self.response[None])[1][0]

    def predict(self, theta: np.ndarray) -> np.ndarray:
        return _programs(self.problem).jacobian(theta, self.block)[0]

    def matching(
        self, thetas: np.ndarray, aim: np.ndarray, roots: Any = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The guesses with their linear parameters fitted to `aim`, and their predictions."""
        linear = self.problem.analysis.linear_places
        thetas = np.clip(thetas, self.lower, self.upper)
        offset, *basis = self._at(_programs(self.problem).basis, thetas)
        if not linear:
            return thetas, offset
        design = np.stack(basis, axis=1)
        weighted, aim = design * np.atleast_2d(roots)[:, None], (aim - offset) * roots
        lower, upper = self.lower[linear], self.upper[linear]
        solved = least_squares(weighted, aim)
        if (held := (solved < lower) | (solved > upper)).any():
            solved = np.clip(solved, lower, upper)
            rest = aim - (solved[:, None] @ weighted)[:, 0]
            solved = np.clip(
                solved + least_squares(weighted * ~held[..., None], rest), lower, upper
            )
        thetas[:, linear] = solved
        return thetas, offset + (solved[:, None] @ design)[:, 0]

    def project(self, thetas: np.ndarray, roots: Any = None) -> tuple[np.ndarray, ...]:
        """The completed guesses, their scores, and the roots of their rows' weights."""
        roots = self._first_roots if roots is None else roots
        thetas, predictions = self.matching(thetas, self.response, roots)
        return thetas, *self._assess(predictions)

    def improve(
        self, thetas: np.ndarray, steps: int, roots: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Levenberg-Marquardt steps on the nonlinear parameters. Gives guesses and scores."""
        damped = np.isin(range(len(self.lower)), form.nonlinear_places(self.problem))
        thetas, scores, roots = map(np.array, self.project(thetas, roots))
        if _programs(self.problem).reweighted and (lost := scores == np.inf).any():
            # Least squares may predict what the loss forbids. The mean response is allowed.
            level = np.full(len(self.response), self.response.mean())
            thetas[lost], predictions = self.matching(thetas[lost], level)
            scores[lost], roots[lost] = self._assess(predictions)
        damping = np.full(len(thetas), 1e-2)
        live = np.flatnonzero(scores < np.inf)
        for _ in range(steps):
            if not len(live):
                break
            at, weights = thetas[live], roots[live]
            prediction, *derivatives = self._at(_programs(self.problem).jacobian, at)
            design = np.stack(derivatives, axis=1) * weights[:, None]
            residuals = (self.response - prediction) * weights
            if np.isfinite([self.lower, self.upper]).any():
                push = (design @ residuals[..., None])[..., 0]
                design[((at <= self.lower) & (push < 0)) | ((at >= self.upper) & (push > 0))] = 0
            change = least_squares(design, residuals, damping[live, None] * damped)
            trial, trial_scores, trial_roots = self.project(at + change, weights)
            gain = scores[live] - trial_scores
            better = gain > 0
            taken = live[better]
            thetas[taken], scores[taken] = trial[better], trial_scores[better]
            roots[taken] = trial_roots[better]
            damping[live] *= np.where(better, 0.1, 7)
            settled = (abs(gain) < 1e-7 * (residuals**2).sum(axis=1)) & (damping[live] < 1e-7)
            live = live[~settled & (damping[live] < 1e5)]
        return thetas, scores

    def _assess(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, weights = _programs(self.problem).assess([predictions], self.block)
        if _programs(self.problem).reweighted:
            # A row that is fitted exactly has an infinite weight under an absolute loss.
            weights = np.nan_to_num(abs(weights), nan=np.inf)
            weights = np.fmin(weights, 1e3 * np.median(weights, axis=1, keepdims=True))
            weights = np.nan_to_num(weights / weights.max(axis=1, keepdims=True), nan=1.0)
        scores = losses.sum(axis=1)
        return np.where(np.isfinite(scores), scores, np.inf), np.sqrt(weights)

    def _at(self, program: Any, thetas: np.ndarray) -> list[np.ndarray]:
        return program(thetas.T[..., None], self.block)
