"""Stepwise fitting of a sum of like terms, such as the peaks of a spectrum.

Terms are added one at a time, each where it explains most of what is left. Then spare terms are
added and the least useful dropped, until that brings nothing. Each shape is compiled once,
however many terms have it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symreg.data import Block
from symreg.fitting.objective import Objective
from symreg.fitting.search import form
from symreg.fitting.search.composition import Composition
from symreg.fitting.search.guesses import draw
from symreg.fitting.search.projection import (
    PROGRESS,
    Predictor,
    Projection,
    least_squares,
    predictor_of,
)
from symreg.fitting.search.terms import LikeTerms
from symreg.fitting.tolerances import DEPENDENT, INVOLVED, LOSS_ROUNDING, TINY

_GUESSES = 200  # at each new term
_TRIED = 3  # of those, with every parameter free to follow
_PATIENCE = 4  # exchanges in a row that may bring nothing


class _Sum(NamedTuple):
    """A model with some number of terms."""

    kinds: tuple[int, ...]  # each term's family
    theta: np.ndarray  # the parameters that belong to no one term, and then each term's own
    score: float


class _Attempt(NamedTuple):
    """What new terms should be like."""

    sign: int  # of their area, or 0 for either
    narrow: bool  # they get no credit for a trend, which one broad term over many peaks would win
    hinted: np.ndarray


class Stepwise(NamedTuple):
    theta: np.ndarray
    complete: bool  # the residuals look like noise


def stepwise(
    objective: Objective, terms: LikeTerms, block: Block, hinted: np.ndarray
) -> Stepwise | None:
    """Start values for a sum of like terms. `hinted` is NaN where no start value was given."""
    builder = _Builder(objective, terms, block, np.random.default_rng(0))
    baseline = builder.baseline(hinted)
    if baseline.score == math.inf:
        return None
    # Between two peaks lies a dip, which a term of the other sign fits about as well. So the terms
    # are first sought on the side of the residuals' longer tail.
    residuals = builder.linearised(baseline, detrended=True).residuals
    sign = 1 if (residuals**3).sum() >= 0 else -1
    unhinted = np.full(len(hinted), np.nan)
    attempts = [
        _Attempt(sign, True, unhinted),
        *[_Attempt(0, True, hinted)] * (not np.isnan(hinted).all()),
        _Attempt(0, False, unhinted),
        _Attempt(-sign, True, unhinted),
    ]
    best, complete = baseline._replace(score=math.inf), False
    for attempt in attempts:
        found, only_noise = builder.exchanged(builder.filled(baseline, attempt), attempt)
        repeated = abs(found.score - best.score) <= PROGRESS * abs(found.score) < math.inf
        if found.score < best.score:
            best, complete = found, only_noise
        if complete or repeated:
            break
    return Stepwise(builder.named(best, hinted), complete) if best.score < math.inf else None


class _Linearised(NamedTuple):
    """A model near its parameters, on weighted rows."""

    residuals: np.ndarray
    axes: np.ndarray  # orthonormal rows: the changes that the present parameters can make
    leverage: np.ndarray  # the prediction's slope by the sum of the terms


@dataclass(frozen=True, eq=False)
class _Builder:
    objective: Objective
    terms: LikeTerms
    block: Block
    rng: np.random.Generator

    @cached_property
    def common(self) -> list[int]:
        """The places of the model's parameters that belong to no one term."""
        shared = (k for family in self.terms.families for k in family.shared)
        return sorted({*self.terms.outer_places, *shared})

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, with neighbours together."""
        return np.lexsort(self.block[: len(self.objective.problem.input_columns)][::-1])

    @cached_property
    def trends(self) -> np.ndarray:
        """Cosines along the rows, too slow to follow any one of the terms."""
        position = np.argsort(self.order) / len(self.order)
        return np.cos(np.pi * np.outer(range(self.terms.count), position))

    def spans(self, kinds: tuple[int, ...]) -> list[range]:
        """Where each term's own parameters stand in a `_Sum`."""
        sizes = [self.terms.families[kind].own.shape[1] for kind in kinds]
        ends = np.cumsum([len(self.common), *sizes])
        return list(map(range, ends[:-1], ends[1:]))

    def in_common(self, places: list[int]) -> list[int]:
        return [self.common.index(k) for k in places]

    def spread(self, values: np.ndarray, kinds: tuple[int, ...], merge: np.ufunc) -> np.ndarray:
        """A value for each of the model's parameters, merged over each family, in a `_Sum`."""
        own = (merge.reduce(values[self.terms.families[kind].own]) for kind in kinds)
        return np.concatenate([values[self.common], *own])

    def owned(self, kinds: tuple[int, ...], kind: int) -> list[range]:
        return [span for span, k in zip(self.spans(kinds), kinds, strict=True) if k == kind]

    def composition(self, kinds: tuple[int, ...]) -> Composition:
        problem, terms = self.objective.problem, self.terms
        is_linear = np.isin(range(len(problem.theta)), problem.analysis.linear_places)
        places = {
            family.term: np.array([[*span, *self.in_common(family.shared)] for span in own])
            for kind, family in enumerate(terms.families)
            if (own := self.owned(kinds, kind))
        }
        is_linear = self.spread(is_linear, kinds, np.logical_and)
        return Composition(terms.outer, self.in_common(terms.outer_places), places, is_linear)

    def projection(self, kinds: tuple[int, ...]) -> Projection:
        """Until terms are given their names, each may take what the bounds allow to any."""
        lower = self.spread(self.objective.lower, kinds, np.minimum)
        upper = self.spread(self.objective.upper, kinds, np.maximum)
        predictor = self.composition(kinds).predictor
        return Projection(self.objective.problem, predictor, self.block, lower, upper)

    def best_of(self, kinds: tuple[int, ...], thetas: np.ndarray, steps: int) -> _Sum:
        thetas, scores = self.projection(kinds).improve(thetas, steps)
        return _Sum(kinds, thetas[scores.argmin()], scores.min())

    def baseline(self, hinted: np.ndarray) -> _Sum:
        """The model with no terms."""
        known = np.tile([0, *hinted[self.terms.outer_places]], (_TRIED**2, 1))
        guesses = draw(self.terms.outer, self.block, known, len(self.order) / 2, self.rng)
        thetas = np.ones((len(known), len(self.common)))
        thetas[:, self.in_common(self.terms.outer_places)] = np.nan_to_num(guesses[:, 1:])
        found = self.best_of((), thetas, 10 if self.common else 0)
        # A factor of the whole sum has had nothing to multiply, and at zero would hide every term.
        return found._replace(theta=np.where(found.theta == 0, 1, found.theta))

    def linearised(self, model: _Sum, detrended: bool = False) -> _Linearised:
        projection, at = self.projection(model.kinds), model.theta[:, None, None]
        prediction, *slopes = projection.predictor.jacobian(at, self.block)
        roots = projection.assess(prediction)[1][0]
        design = np.vstack([self.trends if detrended else self.trends[:0], *slopes])
        design = np.nan_to_num(design * roots, posinf=0, neginf=0)
        design /= np.linalg.norm(design, axis=1, keepdims=True) + TINY
        squares, vectors = np.linalg.eigh(design @ design.T)
        kept = squares > DEPENDENT * len(squares)
        axes = (vectors[:, kept] / np.sqrt(squares[kept])).T @ design
        residuals = (projection.response - prediction[0]) * roots
        leverage = self.composition(model.kinds).leverage(at, self.block)[0] * roots
        return _Linearised(residuals - (axes @ residuals) @ axes, axes, leverage)

    def anchors(self, residuals: np.ndarray) -> np.ndarray:
        """Rows with large residuals, each with another at any distance."""
        count, squares = len(residuals), residuals[self.order] ** 2 + TINY
        first = self.rng.choice(count, _GUESSES, p=squares / squares.sum())
        reach = (count / 2) ** self.rng.random(_GUESSES) * self.rng.choice([-1, 1], _GUESSES)
        return self.order[[first, np.clip(first + reach.astype(int), 0, count - 1)]]

    def proposals(self, model: _Sum, kind: int, attempt: _Attempt) -> np.ndarray:
        """The model with one more term, in the few ways that promise most."""
        family = self.terms.families[kind]
        size, shared = family.own.shape[1], self.in_common(family.shared)
        # A wave is everywhere, and a term like no other may be the baseline.
        local = len(family.own) > 1 and not form.phases(family.term)
        here = self.linearised(model, detrended=local and attempt.narrow)

        unplaced = family.own[model.kinds.count(kind) :]
        hints = attempt.hinted[unplaced[0]] if len(unplaced) else np.full(size, np.nan)
        in_use = {k for other in model.kinds for k in self.terms.families[other].shared}
        settled = np.isin(family.shared, [*in_use, *self.terms.outer_places])
        known = np.r_[hints, np.where(settled, model.theta[shared], attempt.hinted[family.shared])]
        anchors, cycles = self.anchors(here.residuals) if local else None, len(self.order) / 2
        guesses = np.tile(known, (_GUESSES, 1))
        guesses = draw(family.term, self.block, guesses, cycles, self.rng, anchors)
        alone, places = self.projection((kind,)), [*self.spans((kind,))[0], *shared]
        guesses = np.nan_to_num(guesses).clip(alone.lower[places], alone.upper[places])

        free = np.r_[np.full(size, True), ~settled]
        gains, areas = _gains(predictor_of(family.term), guesses, free, self.block, here)
        gains[local * attempt.sign * areas < 0] = 0
        chosen = guesses[np.argsort(-gains, kind="stable")[:_TRIED]]
        thetas = np.hstack([np.tile(model.theta, (_TRIED, 1)), chosen[:, :size]])
        thetas[:, shared] = chosen[:, size:]
        return thetas

    def extended(self, model: _Sum, kinds: Iterable[int], attempt: _Attempt) -> _Sum:
        """The model with one more term, from the best of some families."""
        tries = (
            self.best_of((*model.kinds, kind), self.proposals(model, kind, attempt), 4)
            for kind in kinds
        )
        return min(tries, key=lambda found: found.score)

    def filled(self, model: _Sum, attempt: _Attempt) -> _Sum:
        """Add terms until each family has its number."""
        families = list(enumerate(self.terms.families))
        for _ in range(self.terms.count):
            short = [kind for kind, f in families if model.kinds.count(kind) < len(f.own)]
            model = self.extended(model, short, attempt)
            if model.score == math.inf:
                return model
        return self.best_of(model.kinds, model.theta[None], 20)

    def pruned(self, model: _Sum) -> _Sum:
        """The model without its least useful term, of a family that has one to spare."""
        tries = []
        for kind, family in enumerate(self.terms.families):
            if model.kinds.count(kind) > len(family.own):
                # With the family's terms last, the loss of any one leaves the same layout.
                terms = list(zip(model.kinds, self.spans(model.kinds), strict=True))
                terms.sort(key=lambda term: term[0] == kind)
                theta = model.theta[[*range(len(self.common)), *(k for _, s in terms for k in s)]]
                kinds = tuple(k for k, _ in terms)
                thetas = np.array([np.delete(theta, span) for span in self.owned(kinds, kind)])
                scores = self.projection(kinds[:-1]).project(thetas)[1]
                tries.append(self.best_of(kinds[:-1], thetas[scores.argsort()[:_TRIED]], 8))
        return min(tries, key=lambda found: found.score)

    def exchanged(self, model: _Sum, attempt: _Attempt) -> tuple[_Sum, bool]:
        """Exchange terms for better ones, more at a time. Also says if only noise is left."""
        idle, kinds = 0, range(len(self.terms.families))
        for _ in range(_PATIENCE + 2 * self.terms.count):
            if model.score == math.inf or idle == _PATIENCE:
                break
            residuals = self.linearised(model).residuals
            if residuals @ residuals <= LOSS_ROUNDING * (self.projection(()).response ** 2).sum():
                return model, True
            freer = attempt._replace(sign=0, narrow=False) if idle % 2 else attempt
            larger = self.extended(model, kinds, freer)
            complete = self.is_noise(residuals, self.linearised(larger).residuals)
            for _ in range(idle):
                larger = self.extended(larger, kinds, attempt)
            while len(larger.kinds) > len(model.kinds):
                larger = self.pruned(larger)
            if larger.score < model.score - PROGRESS * abs(model.score):
                model, idle = self.best_of(larger.kinds, larger.theta[None], 20), 0
            elif complete:
                return model, True
            else:
                idle += 1
        return model, False

    def is_noise(self, residuals: np.ndarray, after_another_term: np.ndarray) -> bool:
        """Whether neighbouring residuals are unrelated, and another term explains little."""
        count, ordered, squares = len(residuals), residuals[self.order], residuals @ residuals
        # The serial correlation of noise is within 3/√n. The best of many terms takes about
        # 2·log(n) variances from it, and twice that is allowed.
        unrelated = ordered[1:] @ ordered[:-1] < 3 * squares / math.sqrt(count)
        explained = squares - after_another_term @ after_another_term
        return bool(unrelated and explained < 4 * math.log(count) * squares / count)

    def named(self, model: _Sum, hinted: np.ndarray) -> np.ndarray:
        """The parameters in the problem's order. Those of the loss alone are left as hinted."""
        theta = hinted.copy()
        theta[self.common] = model.theta[: len(self.common)]
        for kind, family in enumerate(self.terms.families):
            theta[family.own] = model.theta[np.array(self.owned(model.kinds, kind))]
        return theta


def _gains(
    term: Predictor, guesses: np.ndarray, free: np.ndarray, block: Block, here: _Linearised
) -> tuple[np.ndarray, np.ndarray]:
    """The squares that each guess at a new term would save, and the area that it would add.

    The free amplitudes are solved in place. The present parameters follow, to first order.
    """
    offset, *basis = term.basis(guesses.T[..., None], block)
    columns = dict(zip(term.linear, basis, strict=True))
    solved = [k for k in term.linear if free[k]]
    # With no amplitude of its own, a term is judged by its shape alone.
    shapes = [columns[k] for k in solved] or [
        offset + sum(guesses[:, [k]] * columns[k] for k in columns)
    ]
    parts = np.stack(shapes, axis=1) * here.leverage
    parts[~np.isfinite(parts).all(axis=(1, 2))] = 0
    flat = parts.reshape(-1, parts.shape[-1])
    new = (flat - (flat @ here.axes.T) @ here.axes).reshape(parts.shape)
    new[(new**2).sum(axis=2) <= INVOLVED**2 * (parts**2).sum(axis=2)] = 0
    amplitudes = least_squares(new, np.broadcast_to(here.residuals, offset.shape))
    if solved:
        guesses[:, solved] = amplitudes
    gains = (amplitudes * (new @ here.residuals)).sum(axis=1)
    return gains, (amplitudes * parts.sum(axis=2)).sum(axis=1)
