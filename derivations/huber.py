"""A loss and its derivatives, derived by symreg.

Model: y = m*x + b
Loss: mean(max(-1, min(1, residual))*(residual - max(-1, min(1, residual))/2))
Parameters: m, b

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("m", "b")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [m, b] = np.asarray(theta, dtype=np.float64)
    [x] = _columns(x)
    return b + m * x


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [m, b] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    n = len(x)
    t1 = b + m * x
    t2 = np.maximum(-1.0, np.minimum(1.0, y - t1))
    sum1 = _dot(t1 + 0.5 * t2 - y, t2)
    return float(-sum1 / n)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [m, b] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    n = len(x)
    t1 = np.maximum(-1.0, np.minimum(1.0, y - (b + m * x)))
    sum1 = _dot(t1, x)
    sum2 = np.add.reduce(t1)
    out = np.zeros(2)
    out[0] = -sum1 / n
    out[1] = -sum2 / n
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [m, b] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    n = len(x)
    c1 = 0.5 * 0.5
    c2 = 1.0 + b
    t1 = m * x
    t2 = 1.0 + np.sign(1.0 + np.minimum(1.0, y - (b + t1)))
    t3 = 1.0 + np.sign(c2 + t1 - y)
    t4 = t2 * t3
    sum1 = _dot(t4 * x, x)
    sum2 = _dot(t4, x)
    sum3 = _dot(t2, t3)
    out = np.zeros((2, 2))
    out[0, 0] = c1 * sum1 / n
    out[0, 1] = out[1, 0] = c1 * sum2 / n
    out[1, 1] = c1 * sum3 / n
    return out


def residuals(*args: object, **columns: object) -> NoReturn:
    raise ValueError("this loss is no sum of squares, so it has no residuals")


def jacobian(*args: object, **columns: object) -> NoReturn:
    raise ValueError("this loss is no sum of squares, so it has no Jacobian")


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
