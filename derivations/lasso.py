"""A loss and its derivatives, derived by symreg.

Model: y = m*x + b
Loss: mean(residual**2) + 1*abs(m)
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
    t1 = b + m * x - y
    sum1 = _dot(t1, t1)
    return float(np.abs(m) + sum1 / n)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [m, b] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    n = len(x)
    t1 = b + m * x - y
    sum1 = _dot(t1, x)
    sum2 = np.add.reduce(t1)
    out = np.zeros(2)
    out[0] = np.sign(m) + 2.0 * sum1 / n
    out[1] = 2.0 * sum2 / n
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [_, _] = np.asarray(theta, dtype=np.float64)
    [x, _] = _columns(x, y)
    n = len(x)
    sum1 = _dot(x, x)
    sum2 = np.add.reduce(x)
    out = np.zeros((2, 2))
    out[0, 0] = 2.0 * sum1 / n
    out[0, 1] = out[1, 0] = 2.0 * sum2 / n
    out[1, 1] = 2.0 * n / n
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
