"""A fit by levels, whose covariance is kept as a sparse factor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symreg.core.errors import OptionError
from symreg.core.limits import MAX_ENTRIES_WITH_ERRORS, MAX_PARAMETERS
from symreg.fitting.curvature import Chain
from symreg.fitting.inference.choice import scaled, statistics
from symreg.fitting.inference.covariance import Uncertainty
from symreg.fitting.inference.leverage import MOST_LEVERAGE, short_of_one
from symreg.fitting.inference.robust import cluster_place, of_clusters
from symreg.fitting.levels.arrow import Arrow, arrow
from symreg.fitting.levels.loss import LevelLoss, Terms, as_terms, expected, pooled
from symreg.fitting.likelihood.few_rows import for_few_rows
from symreg.fitting.likelihood.information import by_the_mean, is_expected
from symreg.fitting.likelihood.measures import spare_rows
from symreg.fitting.matrices import columns
from symreg.fitting.questions.influence import Influence, influential_rows
from symreg.fitting.report.result import Fit

_BENT = 16  # times the usual level's mean square


@dataclass(frozen=True, eq=False, repr=False)
class LevelFit(Fit):
    @cached_property
    def _loss(self) -> LevelLoss:
        assert self.rows
        return LevelLoss(self.problem, self.rows.load())

    @property
    def _information(self) -> Chain | None:
        """None where it is the observed information."""
        problem = self.problem
        return expected(problem) if not problem.likelihood or is_expected(problem) else None

    def _arrow_of(self, chain: Chain | None) -> tuple[Arrow, Terms]:
        """A factor of the inverse of the chain's curvature, and the terms of each row."""
        loss, layout = self._loss, self._loss.layout
        free = (layout.places < layout.size) & ~np.isin(layout.places, self.outcome.at_bounds)
        with np.errstate(all="ignore"):
            rows = loss.row_terms(layout.table(self.theta), chain)
            found = arrow(layout, loss.of_levels(rows).curvature, free)
        return found, as_terms(rows, free.shape[1])

    @cached_property
    def _curved(self) -> tuple[Arrow, Terms]:
        return self._arrow_of(self._information)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        problem, outcome = self._free
        assert self.rows
        found = self._by_the_model()
        if problem.errors == "scaled":
            return scaled(found, statistics(problem, self.rows, outcome, found.kind))
        return self._sandwich() if problem.errors and found.factor is not None else found

    def _by_the_model(self) -> Uncertainty:
        problem, rows = self._free[0], self.rows
        assert rows
        if not self.converged:
            return Uncertainty("unconverged")
        inverse, terms = self._curved
        if inverse.is_flat.any() or inverse.is_shared_flat:
            return Uncertainty("singular")
        factor = inverse.factor()
        if problem.likelihood:
            kind = "information" if is_expected(problem) else "observed"
            return for_few_rows(Uncertainty(kind, factor), problem, rows.count)
        square = problem.analysis.square
        assert square
        weights = columns(self.problem, (square.weight,), self.theta, rows.load())
        if (df := int(np.count_nonzero(weights)) - len(problem.keys)) < 1:
            return Uncertainty("saturated")
        kind = "classical" if square.weight == 1 else "weighted"
        return Uncertainty(kind, factor * np.sqrt(2 * terms.value.sum() / df), df)

    def _sandwich(self) -> Uncertainty:
        """As `inference.robust` defines it. Its factor is dense, though the scores are sparse."""
        from scipy.sparse import csr_array, diags_array

        problem, rows, loss = self._free[0], self.rows, self._loss
        assert rows
        if len(self.theta) > MAX_ENTRIES_WITH_ERRORS:
            raise OptionError(
                f"--errors {problem.errors} takes at most {MAX_ENTRIES_WITH_ERRORS:,} estimates."
            )
        spare = spare_rows(problem, rows) if problem.likelihood else self.n - len(problem.keys)
        if spare < 1:
            return Uncertainty("saturated")
        inverse, terms = self._curved
        if problem.errors == "cluster":
            labels, place = np.unique(loss.block[cluster_place(problem)], return_inverse=True)
            weights = csr_array((np.ones(self.n), (place, np.arange(self.n))))
        else:
            design = by_the_mean(pooled(problem)) if problem.likelihood else self._information
            weights = diags_array(1 / (1 - _leverage(*self._arrow_of(design), loss.codes)))
        root = inverse.factor()
        scores = weights @ loss.layout.jacobian(terms.gradient.T, loss.block) @ root
        values, vectors = np.linalg.eigh((scores.T @ scores).toarray())
        factor = csr_array(root @ (vectors * np.sqrt(np.maximum(values, 0))))
        if problem.errors == "cluster":
            return of_clusters(problem, rows, factor, len(labels), spare)
        if problem.likelihood:
            return Uncertainty("robust", factor)
        return Uncertainty("sandwich", factor, spare)

    @property
    def covariance(self) -> np.ndarray | None:
        """None for too many estimates, though `uncertainty.factor` still gives any part of it."""
        factor = self.uncertainty.factor
        if factor is None or len(self.theta) > MAX_PARAMETERS:
            return None
        return (dense := factor @ np.eye(factor.shape[1])) @ dense.T

    @cached_property
    def parameter_correlation(self) -> np.ndarray | None:
        covariance, errors = self.covariance, self.entry_errors
        if covariance is None or errors is None or not (errors > 0).any():
            return None
        return np.clip(covariance / np.outer(errors, errors), -1, 1)

    @cached_property
    def influential_rows(self) -> tuple[Influence, ...]:
        if not self.is_nonlinear or self.entry_errors is None:
            return ()
        return influential_rows(self, self._moved)

    def _moved(self) -> np.ndarray:
        """For each row, about how many standard errors it moves an estimate."""
        loss, errors = self._loss, self.entry_errors
        assert errors is not None
        inverse, rows = self._curved
        leverage = np.minimum(_leverage(inverse, rows, loss.codes), MOST_LEVERAGE)
        shifts = np.einsum("nab,nb->na", inverse.by_level[loss.codes], rows.gradient)
        shifts /= (1 - leverage)[:, None] * loss.layout.table(errors)[loss.codes]
        moved = np.nan_to_num(abs(shifts)).max(axis=1)
        # A curve that bends all the way to a wild value leaves it no residual, but others large.
        losses = loss.by_level(rows.value) / loss.counts
        is_bent = loss.is_squares & (losses > _BENT * np.median(losses))
        return np.where((leverage == MOST_LEVERAGE) & is_bent[loss.codes], np.inf, moved)


def _leverage(inverse: Arrow, rows: Terms, codes: np.ndarray) -> np.ndarray:
    """Each row's share of the curvature."""
    shares = np.einsum("nab,nab->n", inverse.by_level[codes], rows.curvature)
    return short_of_one(shares)
