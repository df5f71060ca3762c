"""y ~ Categorical(p), with nothing but p to fit: the likeliest p is each class's share."""

from __future__ import annotations

import operator

import numpy as np

from symreg.core.errors import OptionError
from symreg.core.problem import Problem
from symreg.data import Block, Rows
from symreg.fitting.outcome import Outcome, Settings


def by_shares(problem: Problem, rows: Rows, settings: Settings) -> Outcome | None:
    """None for any other problem. The shares have the covariance (diag(p) - ppᵀ)/n."""
    likelihood = problem.likelihood
    if not (likelihood and likelihood.is_of_shares):
        return None
    if settings.bounds or settings.method not in (None, "closed-form", "newton"):
        raise OptionError("the shares of classes have a closed form, with no --bounds or --method.")
    counts = rows.reduce(_counts, operator.add)
    shares, n = counts / counts.sum(), counts.sum()
    factor = (np.eye(len(shares)) - shares[:, None]) * np.sqrt(shares / n)
    loss = -counts[counts > 0] @ np.log(shares[counts > 0])
    return Outcome(shares, float(loss), True, "closed-form", factor=factor)


def _counts(block: Block) -> np.ndarray:
    return block[0].sum(axis=0)
