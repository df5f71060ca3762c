"""A fit by levels, whose covariance is kept as a sparse factor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from symreg.core.limits import MAX_PARAMETERS
from symreg.core.problem import Problem
from symreg.fitting.curvature import Chain
from symreg.fitting.inference.covariance import (
    MOST_LEVERAGE,
    Uncertainty,
)
from symreg.fitting.levels.arrow import Arrow, arrow
from symreg.fitting.levels.loss import LevelLoss, as_terms, expected
from symreg.fitting.likelihood.few_rows import for_few_rows
from symreg.fitting.likelihood.information import is_expected
from symreg.fitting.matrices import columns
from symreg.fitting.outcome import Outcome
from symreg.fitting.questions.influence import Influence, influential_rows
from symreg.fitting.report.result import Fit

_BENT = 16  # times the usual level's mean square


@dataclass(frozen=True, eq=False, repr=False)
class LevelFit(Fit):
    @cached_property
    def _free(self) -> tuple[Problem, Outcome]:
        problem, outcome, held = self.problem, self.outcome, self.outcome.at_bounds
        if not held:
            return problem, outcome
        assert problem.grouping
        values = tuple((problem.keys[k], Fraction(self.theta[k])) for k in held)
        grouping = replace(problem.grouping, pinned=problem.grouping.pinned + values)
        reduced = replace(problem, grouping=grouping, fixed=problem.fixed + values)
        return reduced, replace(outcome, theta=np.delete(self.theta, held), at_bounds=())

    @cached_property
    def _loss(self) -> LevelLoss:
        assert self.rows
        return LevelLoss(self.problem, self.rows.load())

    @property
    def _information(self) -> Chain | None:
        """None where it is the observed information."""
        problem = self.problem
        return expected(problem) if not problem.likelihood or is_expected(problem) else None

    @cached_property
    def _arrow(self) -> Arrow:
        layout = self._loss.layout
        free = (layout.places < layout.size) & ~np.isin(layout.places, self.outcome.at_bounds)
        with np.errstate(all="ignore"):
            terms = self._loss.terms(layout.table(self.theta), self._information)
            return arrow(layout, terms.curvature, free)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        problem, rows = self._free[0], self.rows
        assert rows
        if not self.converged:
            return Uncertainty("unconverged")
        if self._arrow.is_flat.any() or self._arrow.is_shared_flat:
            return Uncertainty("singular")
        factor = self._arrow.factor()
        if problem.likelihood:
            kind = "information" if is_expected(problem) else "observed"
            return for_few_rows(Uncertainty(kind, factor), problem, rows.count)
        square = problem.analysis.square
        assert square
        weights = columns(self.problem, (square.weight,), self.theta, rows.load())
        if (df := int(np.count_nonzero(weights)) - len(problem.keys)) < 1:
            return Uncertainty("saturated")
        squares = 2 * self._loss.values(self._loss.layout.table(self.theta)).sum()
        kind = "classical" if square.weight == 1 else "weighted"
        return Uncertainty(kind, factor * np.sqrt(squares / df), df)

    @cached_property
    def _errors(self) -> np.ndarray | None:
        if (factor := self.uncertainty.factor) is None:
            return None
        errors = np.sqrt((factor * factor).sum(axis=1))
        errors[list(self.outcome.at_bounds)] = np.nan
        return errors

    @property
    def covariance(self) -> np.ndarray | None:
        """None for too many estimates, though `uncertainty.factor` still gives any part of it."""
        factor = self.uncertainty.factor
        if factor is None or len(self.theta) > MAX_PARAMETERS:
            return None
        return (factor @ factor.T).toarray()

    @cached_property
    def parameter_correlation(self) -> np.ndarray | None:
        covariance, errors = self.covariance, self._errors
        if covariance is None or errors is None or not (errors > 0).any():
            return None
        return np.clip(covariance / np.outer(errors, errors), -1, 1)

    @cached_property
    def influential_rows(self) -> tuple[Influence, ...]:
        if not self.is_nonlinear or self._errors is None:
            return ()
        return influential_rows(self, self._moved)

    def _moved(self) -> np.ndarray:
        """For each row, about how many standard errors it moves an estimate."""
        loss, errors = self._loss, self._errors
        assert errors is not None
        table, roots = loss.layout.table(self.theta), self._arrow.blocks()
        rows = as_terms(np.array(loss.row_terms(table, self._information)).T, table.shape[1])
        inverse = (roots @ roots.transpose(0, 2, 1))[loss.codes]
        leverage = np.minimum(np.einsum("nab,nab->n", inverse, rows.curvature), MOST_LEVERAGE)
        shifts = np.einsum("nab,nb->na", inverse, rows.gradient) / (1 - leverage)[:, None]
        moved = np.nan_to_num(abs(shifts) / loss.layout.table(errors)[loss.codes]).max(axis=1)
        # A curve that bends all the way to a wild value leaves it no residual, but others large.
        losses = loss.by_level(rows.value) / loss.counts
        is_bent = loss.is_squares & (losses > _BENT * np.median(losses))
        return np.where((leverage == MOST_LEVERAGE) & is_bent[loss.codes], np.inf, moved)
