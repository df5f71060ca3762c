"""Sandwich covariances for a response of classes. With two classes they are the binomial's.

A row's leverage is here a matrix H, over the classes but the first, and HC3 takes (I - H)⁻¹ of its
residuals where a scalar response takes 1/(1 - h).
"""

from __future__ import annotations

from functools import partial

import numpy as np

from symreg.core.errors import OptionError
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.arrays.design import evaluate
from symreg.fitting.arrays.glm import Glm, glm_of
from symreg.fitting.arrays.responses import Classes
from symreg.fitting.inference.covariance import Uncertainty
from symreg.fitting.inference.leverage import MOST_LEVERAGE, short_of_one
from symreg.fitting.inference.robust import clustered
from symreg.fitting.matrices import triangle


def of_classes(problem: Problem, rows: Rows, theta: np.ndarray, usual: Uncertainty) -> Uncertainty:
    """`usual` is the inverse of the information."""
    is_shares = bool(problem.likelihood and problem.likelihood.is_of_shares)
    glm = None if is_shares else glm_of(problem)
    if usual.kind == "penalised" or (problem.likelihood and problem.likelihood.priors):
        return Uncertainty("penalised")
    if not (is_shares or (glm and isinstance(glm.row, Classes))):
        raise OptionError(
            f"--errors {problem.errors} needs a response of one number on each row, "
            "or of classes under a softmax of a linear predictor."
        )
    if (factor := usual.factor) is None:
        return usual
    if glm:
        free, scores = glm.places.size, partial(_whitened, problem, glm, theta, factor)
    else:  # a row moves each share by its residual over n
        free, factor = len(theta) - 1, np.eye(len(theta))
        scores = partial(_of_shares, theta, rows.count - (problem.errors == "robust"))
    if rows.count <= free:
        return Uncertainty("saturated")
    if problem.errors == "cluster":
        return clustered(problem, rows, scores, factor, rows.count - free)
    return Uncertainty("robust", factor @ triangle(scores, rows).T)


def _of_shares(shares: np.ndarray, count: int, block: Block) -> np.ndarray:
    return (block[0] - shares) / count


def _whitened(
    problem: Problem, glm: Glm, theta: np.ndarray, factor: np.ndarray, block: Block
) -> np.ndarray:
    """Each row's score times the factor of the inverse information."""
    assert problem.response
    assert problem.prediction
    trees = problem.response, problem.prediction
    y, p = (evaluate(problem, tree, theta, block)[:, 1:] for tree in trees)
    slopes = np.einsum("nt,ktf->nkf", np.hstack(glm.design.terms(block)), factor[glm.places])
    residuals = (y - p)[..., None]
    if problem.errors == "robust":
        identity = np.eye(p.shape[1])
        hat = (p[..., None] * (identity - p[:, None])) @ slopes @ slopes.transpose(0, 2, 1)
        largest = abs(np.linalg.eigvals(hat)).max(axis=1)[:, None, None]
        largest = np.maximum(largest, MOST_LEVERAGE)
        hat *= short_of_one(largest) / largest
        residuals = np.linalg.solve(identity - hat, residuals)
    return (residuals * slopes).sum(axis=1)
