"""The sandwich covariance of any smooth loss, from its own scores and curvature."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symreg.core.analysis import slopes
from symreg.core.functions import Absolute, N
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting import curvature
from symreg.fitting.curvature import Chain
from symreg.fitting.inference.leverage import short_of_one
from symreg.fitting.matrices import column_sums, columns, inverse, total, triangle


def sandwich(problem: Problem, rows: Rows, theta: np.ndarray) -> np.ndarray | None:
    """H⁻¹(Σ ssᵀ/(1 - h)²)H⁻¹, where s is the gradient of one row's loss, H the Hessian of their
    sum, and h the row's leverage. Without h, intervals from few rows are far too short."""
    derivatives = curvature.row_derivatives(problem)
    lines = (derivatives.first, *derivatives.second, *_influence(problem))
    outer = tuple(tuple(entry.xreplace({N: rows.count}) for entry in line) for line in lines)
    chain = Chain(problem, derivatives.predictors, outer)
    # In coordinates where Σ ssᵀ is the identity, H is well conditioned even on timestamps. Rows
    # that are fitted exactly have no score, and then their curvature gives the coordinates.
    for scales in (outer[:1], outer[-len(derivatives.predictors) :]):
        whiten = inverse(replace(chain, outer=scales).root(theta, rows))
        factor = None if whiten is None else _sandwich(_Whitened(chain, theta, whiten), rows)
        if factor is not None:
            return factor
    return None


def _sandwich(whitened: _Whitened, rows: Rows) -> np.ndarray | None:
    problem, outer = whitened.chain.problem, whitened.chain.outer
    theta, whiten = whitened.theta, whitened.whiten
    hessian, influence = total(whitened.curvatures, rows)
    if not problem.analysis.linear_predictor:
        gradient = slopes(problem.analysis.predictor, problem.symbols)
        bends = tuple(outer[0][0] * e for part in gradient for e in slopes(part, problem.symbols))
        bend = column_sums(partial(columns, problem, bends, theta), rows).reshape(hessian.shape)
        hessian += whiten.T @ bend @ whiten
    bread, levers = inverse(hessian), inverse(influence)
    if bread is None or levers is None:
        return None
    return whiten @ bread @ triangle(partial(whitened.left_out_scores, levers), rows).T


def _influence(problem: Problem) -> curvature.Matrix:
    """The curvature of which a row's leverage is its share. Where some rows curve downwards,
    another's share of the plain sum could pass 1."""
    second = curvature.row_derivatives(problem).second
    if len(second) > 1:
        return second
    if problem.analysis.family:
        return ((curvature.expected_curvature(problem),),)
    return ((Absolute(second[0][0]),),)


@dataclass(frozen=True, eq=False)
class _Whitened:
    """The sandwich's chain, of a score, a curvature and an influence, in other coordinates."""

    chain: Chain
    theta: np.ndarray
    whiten: np.ndarray

    def _parts(self, block: Block) -> list[np.ndarray]:
        outer, jacobian = self.chain.factors(self.theta, block)
        jacobian = self.whiten.T @ jacobian
        return [jacobian, *np.split(curvature.contract(outer, jacobian), [1, 1 + len(jacobian)])]

    def curvatures(self, block: Block) -> np.ndarray:
        """Σ JᵀCJ, for C the curvature and then the influence."""
        jacobian, _, *products = self._parts(block)
        return np.array([(jacobian @ part.transpose(0, 2, 1)).sum(axis=0) for part in products])

    def left_out_scores(self, inverse_influence: np.ndarray, block: Block) -> np.ndarray:
        """Each row's score as it would be had the fit not seen that row."""
        jacobian, (scores,), _, influence = self._parts(block)
        leverage = np.sum(inverse_influence @ jacobian * influence, axis=(0, 1))
        return (scores / (1 - short_of_one(leverage))).T
