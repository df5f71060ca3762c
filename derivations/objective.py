"""A loss and its derivatives, derived by symreg.

Objective: (x - 3)**2 + 4
Parameters: x

theta holds the parameters in the order of PARAMETERS.
"""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("x",)

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def loss(theta: ArrayLike, /) -> float:
    """The loss."""
    [x] = np.asarray(theta, dtype=np.float64)
    c1 = x - 3.0
    return float(4.0 + c1 * c1)


@np.errstate(all="ignore")
def gradient(theta: ArrayLike, /) -> Array:
    """The loss's derivative in each parameter."""
    [x] = np.asarray(theta, dtype=np.float64)
    out = np.zeros(1)
    out[0] = 2.0 * x - 6.0
    return out


@np.errstate(all="ignore")
def hessian(theta: ArrayLike, /) -> Array:
    """The loss's second derivatives."""
    [_] = np.asarray(theta, dtype=np.float64)
    out = np.zeros((1, 1))
    out[0, 0] = 2.0
    return out


def predict(*args: object, **columns: object) -> NoReturn:
    raise ValueError("an objective with no data predicts nothing")


def residuals(*args: object, **columns: object) -> NoReturn:
    raise ValueError("this loss is no sum of squares, so it has no residuals")


def jacobian(*args: object, **columns: object) -> NoReturn:
    raise ValueError("this loss is no sum of squares, so it has no Jacobian")
