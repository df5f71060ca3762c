"""A loss and its derivatives, derived by symreg.

Model: y = b0 + b1*x1 + b2*x2
Loss: sum(residual**2)
Parameters: b0, b1, b2

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("b0", "b1", "b2")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(
    theta: ArrayLike, /, x1: ArrayLike, x2: ArrayLike, **columns: ArrayLike
) -> Array:
    """The model's value on each row."""
    [b0, b1, b2] = np.asarray(theta, dtype=np.float64)
    [x1, x2] = _columns(x1, x2)
    return b0 + b1 * x1 + b2 * x2


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, x1: ArrayLike, x2: ArrayLike, y: ArrayLike,
    **columns: ArrayLike
) -> float:
    """The loss."""
    [b0, b1, b2] = np.asarray(theta, dtype=np.float64)
    [x1, x2, y] = _columns(x1, x2, y)
    t1 = b0 + b1 * x1 + b2 * x2 - y
    sum1 = _dot(t1, t1)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x1: ArrayLike, x2: ArrayLike, y: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [b0, b1, b2] = np.asarray(theta, dtype=np.float64)
    [x1, x2, y] = _columns(x1, x2, y)
    t1 = b0 + b1 * x1 + b2 * x2 - y
    sum1 = np.add.reduce(t1)
    sum2 = _dot(t1, x1)
    sum3 = _dot(t1, x2)
    out = np.zeros(3)
    out[0] = 2.0 * sum1
    out[1] = 2.0 * sum2
    out[2] = 2.0 * sum3
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x1: ArrayLike, x2: ArrayLike, y: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [_, _, _] = np.asarray(theta, dtype=np.float64)
    [x1, x2, _] = _columns(x1, x2, y)
    n = len(x1)
    sum1 = np.add.reduce(x1)
    sum2 = np.add.reduce(x2)
    sum3 = _dot(x1, x1)
    sum4 = _dot(x1, x2)
    sum5 = _dot(x2, x2)
    out = np.zeros((3, 3))
    out[0, 0] = 2.0 * n
    out[0, 1] = out[1, 0] = 2.0 * sum1
    out[0, 2] = out[2, 0] = 2.0 * sum2
    out[1, 1] = 2.0 * sum3
    out[1, 2] = out[2, 1] = 2.0 * sum4
    out[2, 2] = 2.0 * sum5
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, x1: ArrayLike, x2: ArrayLike, y: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [b0, b1, b2] = np.asarray(theta, dtype=np.float64)
    [x1, x2, y] = _columns(x1, x2, y)
    return y - (b0 + b1 * x1 + b2 * x2)


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, x1: ArrayLike, x2: ArrayLike, y: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [_, _, _] = np.asarray(theta, dtype=np.float64)
    [x1, x2, _] = _columns(x1, x2, y)
    n = len(x1)
    out = np.zeros((n, 3))
    out[:n, 0] = -1.0
    out[:n, 1] = -x1
    out[:n, 2] = -x2
    return out


def _columns(*given: ArrayLike) -> list[Array]:
    """Flat float64 columns of one length."""
    columns = [np.asarray(column, dtype=np.float64) for column in given]
    for k, column in enumerate(columns):
        if column.ndim != 1 and column.shape[1:] in ((), (1,)):
            columns[k] = column = column.reshape(-1)
        if column.ndim != 1 or len(column) != len(columns[0]):
            raise ValueError("the columns must be flat and of one length")
    return columns


def _dot(a: Array, b: Array) -> np.float64:
    """On long columns a.dot(b) starts threads, which crawl on a busy machine."""
    return a.dot(b) if len(a) <= 10_000 else np.einsum("i,i", a, b)
