"""When a row's leverage is 1, so that HC3 cannot divide its score by 1 - leverage.

A row that alone fixes a parameter has a leverage of 1, and no score. A far row comes near 1, and
must keep its weight. So a leverage is cut short only within its own error of 1.
"""

import numpy as np

MOST_LEVERAGE = 0.99
_BY_ROOT = 1e-12  # the error of a leverage from a root of the curvature, as a share of its parts
_BY_INVERSE = 1e-7  # of one from its inverse, whose condition number is the square of the root's


def short_of_one(leverage: np.ndarray, error: np.ndarray | float = _BY_INVERSE) -> np.ndarray:
    return np.where(leverage > 1 - error, MOST_LEVERAGE, leverage)


def hat_values(levers: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The leverages of the rows of a design, whose root has the inverse `levers`."""
    whitened = levers.T @ design.T
    found = np.einsum("kn,kn->n", whitened, whitened)
    high = np.flatnonzero(found > MOST_LEVERAGE)
    uncancelled = np.square(abs(design[high]) @ abs(levers)).sum(axis=1)
    found[high] = short_of_one(found[high], _BY_ROOT * uncancelled)
    return found
