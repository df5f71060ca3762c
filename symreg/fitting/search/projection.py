"""Variable projection for many guesses at once, on a small block of rows.

For each guess at the other parameters, those in which the model is linear are solved exactly.
A loss other than squares is met by reweighting: ℓ'(p)/(p - y) times the squared residual has the
same gradient. Arrays have a row for each guess.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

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
from symreg.fitting.tolerances import TERM_ROUNDING, TINY
from symreg.kernels import evaluator
from symreg.kernels.evaluators import rough_evaluator

_GIVEN = t.Name("`given`")

PROGRESS = 1e-4  # a relative gain that shows a new basin, and not more steps in the old one

# Levenberg-Marquardt damping, on columns of unit length.
_FIRST_DAMPING = 1e-2
_UNDAMPED = 1e-7  # below this the step is Gauss and Newton's
_STUCK = 1e5  # above this the step is too short to matter
_SETTLED = 1e-7  # a relative gain too small to change the ranking of guesses
_FEW_UNKNOWNS = 8  # for which BLAS takes longer to set up AAᵀ than to take each dot product
_WEIGHT_CAP = 1e3  # times the median weight

# Per-row values, given an array for each parameter.
Program = Callable[[np.ndarray, Block], list[np.ndarray]]


class Predictor(NamedTuple):
    """A model as programs, with the places of its parameters."""

    basis: Program  # the model with its linear parameters at zero, and then their coefficients
    jacobian: Program  # the model, and then its derivatives
    linear: list[int]
    nonlinear: list[int]


class _RowLoss(NamedTuple):
    assess: Program  # a row's loss and its weight, given the prediction
    response: Program
    reweighted: bool
    is_even: bool  # all rows weigh alike


@lru_cache
def predictor_of(problem: Problem) -> Predictor:
    model, linear = problem.model, problem.analysis.linear_places
    derivatives = slopes(model, problem.symbols)
    offset = model.xreplace({problem.symbols[k]: sp.S.Zero for k in linear})
    return Predictor(
        rough_evaluator([offset, *(derivatives[k] for k in linear)], problem),
        rough_evaluator([model, *derivatives], problem),
        linear,
        form.nonlinear_places(problem),
    )


@lru_cache
def _row_loss(problem: Problem) -> _RowLoss:
    loss = problem.analysis.loss_of_prediction or (problem.target - P) ** 2
    if (weight := loss.diff(P, 2)).has(P) or not problem.squares:
        weight = calculus.without_idle_kinks(loss.diff(P)) / (P - problem.target)
    inputs = (column.name for column in problem.input_columns)
    given = replace(problem, theta=(_GIVEN,), objective=t.node(0), prediction=t.add(*inputs))
    assessed = [e.xreplace({P: symbol(_GIVEN)}) for e in (loss, weight)]
    return _RowLoss(
        evaluator(assessed, given, origin=assessed[0]),
        evaluator([problem.target], given),
        weight.has(P),
        weight.is_number,
    )


def least_squares(
    design: np.ndarray, aim: np.ndarray, damping: np.ndarray | float = 0.0
) -> np.ndarray:
    """Solve a stack of problems, each with a row of `design` for each unknown."""
    if design.shape[1] <= _FEW_UNKNOWNS:
        gram = np.vecdot(design[:, :, None], design[:, None])
    else:
        gram = design @ design.mT
    right = design @ aim[..., None]
    scale = np.sqrt(gram.diagonal(axis1=1, axis2=2))[..., None]
    scale = np.where(scale > TINY, scale, np.inf)
    gram = gram / scale / scale.transpose(0, 2, 1)
    gram[~np.isfinite(gram)] = 0
    gram += (np.asarray(damping)[..., None] + TERM_ROUNDING) * np.eye(len(gram[0]))
    try:
        return (np.linalg.solve(gram, right / scale) / scale)[..., 0]
    except np.linalg.LinAlgError:  # rounding in the sums of parallel rows can undo that ridge
        return (np.linalg.pinv(gram) @ (right / scale) / scale)[..., 0]


@dataclass(frozen=True, eq=False)
class Projection:
    """A predictor, which need not be the problem's own, under the problem's loss."""

    problem: Problem
    predictor: Predictor
    block: Block
    lower: np.ndarray
    upper: np.ndarray

    @cached_property
    def response(self) -> np.ndarray:
        return _row_loss(self.problem).response(np.empty(0), self.block)[0]

    @property
    def reweighted(self) -> bool:
        return _row_loss(self.problem).reweighted

    @cached_property
    def _first_roots(self) -> np.ndarray:
        """Roots of the weights before anything is known of the residuals."""
        if self.reweighted:
            return np.ones(len(self.response))
        return self.assess(self.response[None])[1][0]

    def matching(
        self, thetas: np.ndarray, aim: np.ndarray, roots: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The guesses with their linear parameters fitted to `aim`, and their predictions."""
        linear = self.predictor.linear
        thetas = np.minimum(np.maximum(thetas, self.lower), self.upper)
        offset, *basis = self._at(self.predictor.basis, thetas)
        if not linear:
            return thetas, offset
        weighted = design = np.stack(basis, axis=1)
        aim = aim - offset
        if (roots := np.atleast_2d(roots)).shape[1] > 1:  # one weight for all rows changes nothing
            weighted, aim = design * roots[:, None], aim * roots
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

    def project(
        self, thetas: np.ndarray, roots: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """The completed guesses, their scores, and the roots of their rows' weights."""
        roots = self._first_roots if roots is None else roots
        thetas, predictions = self.matching(thetas, self.response, roots)
        return thetas, *self.assess(predictions)

    def improve(
        self, thetas: np.ndarray, steps: int, roots: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Levenberg-Marquardt steps on the nonlinear parameters. Gives guesses and scores."""
        damped = np.isin(range(len(self.lower)), self.predictor.nonlinear)
        thetas, scores, roots = map(np.array, self.project(thetas, roots))
        if self.reweighted and (lost := scores == np.inf).any():
            # Least squares may predict what the loss forbids. The mean response is allowed.
            level = np.full(len(self.response), self.response.mean())
            thetas[lost], predictions = self.matching(thetas[lost], level)
            scores[lost], roots[lost] = self.assess(predictions)
        damping = np.full(len(thetas), _FIRST_DAMPING)
        live = np.flatnonzero(scores < np.inf)
        for _ in range(steps):
            if not len(live):
                break
            at, weights = thetas[live], roots[live]
            prediction, *derivatives = self._at(self.predictor.jacobian, at)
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
            slight = abs(gain) < _SETTLED * (residuals**2).sum(axis=1)
            live = live[~(slight & (damping[live] < _UNDAMPED)) & (damping[live] < _STUCK)]
        return thetas, scores

    def assess(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores of predictions, and the roots of their rows' weights (one, if all alike)."""
        losses, weights = _row_loss(self.problem).assess(predictions[None], self.block)
        if _row_loss(self.problem).is_even:
            weights = weights[:, :1]
        elif self.reweighted:
            # A row that is fitted exactly has an infinite weight under an absolute loss.
            weights = np.nan_to_num(abs(weights), nan=np.inf)
            weights = np.fmin(weights, _WEIGHT_CAP * np.median(weights, axis=1, keepdims=True))
            weights = np.nan_to_num(weights / weights.max(axis=1, keepdims=True), nan=1.0)
        scores = losses.sum(axis=1)
        return np.where(np.isfinite(scores), scores, np.inf), np.sqrt(weights)

    def _at(self, program: Program, thetas: np.ndarray) -> list[np.ndarray]:
        return program(thetas.T[..., None], self.block)


@dataclass(frozen=True, eq=False)
class Imitation(Projection):
    """Least squares against given predictions, in place of the problem's loss and response."""

    aim: np.ndarray

    @cached_property
    def response(self) -> np.ndarray:
        return self.aim

    @property
    def reweighted(self) -> bool:
        return False

    def assess(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = ((predictions - self.aim) ** 2).sum(axis=1)
        return np.where(np.isfinite(scores), scores, np.inf), np.ones((len(predictions), 1))
