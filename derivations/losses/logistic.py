"""A loss and its derivatives, derived by symreg.

Model: y = 1/(1 + exp(-(w*x + b)))
Loss: -mean(y*log(prediction) + (1 - y)*log(1 - prediction))
Parameters: w, b

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("w", "b")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [w, b] = _array(theta)
    [x] = _columns(x)
    return _sigmoid(b + w * x)


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [w, b] = _array(theta)
    [x, y] = _columns(x, y)
    n = len(x)
    t1 = b + w * x
    t2 = np.maximum(t1, 0.0) * (y - 1.0)
    sum1 = np.add.reduce(np.log1p(np.exp(-np.abs(t1))))
    sum2 = np.add.reduce(np.maximum(-t1, 0.0) * y - t2)
    return float((sum1 + sum2) / n)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [w, b] = _array(theta)
    [x, y] = _columns(x, y)
    n = len(x)
    t1 = y - _sigmoid(b + w * x)
    sum1 = _dot(t1, x)
    sum2 = np.add.reduce(t1)
    out = np.zeros(2)
    out[0] = -sum1 / n
    out[1] = -sum2 / n
    return out


@np.errstate(all="ignore")
def value_and_grad(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> tuple[float, Array]:
    """The loss and its gradient, which share their work."""
    [w, b] = _array(theta)
    [x, y] = _columns(x, y)
    n = len(x)
    t1 = b + w * x
    t2 = np.maximum(t1, 0.0) * (y - 1.0)
    t3 = y - _sigmoid(t1)
    sum1 = np.add.reduce(np.log1p(np.exp(-np.abs(t1))))
    sum2 = np.add.reduce(np.maximum(-t1, 0.0) * y - t2)
    sum3 = _dot(t3, x)
    sum4 = np.add.reduce(t3)
    out = np.zeros(2)
    out[0] = -sum3 / n
    out[1] = -sum4 / n
    return float((sum1 + sum2) / n), out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [w, b] = _array(theta)
    [x, _] = _columns(x, y)
    n = len(x)
    t1 = b + w * x
    t2 = _sigmoid(t1)
    t3 = _sigmoid(-t1)
    t4 = t2 * t3
    sum1 = _dot(t4 * x, x)
    sum2 = _dot(t4, x)
    sum3 = _dot(t2, t3)
    out = np.zeros((2, 2))
    out[0, 0] = sum1 / n
    out[0, 1] = out[1, 0] = sum2 / n
    out[1, 1] = sum3 / n
    return out


def residuals(*args: object, **columns: object) -> NoReturn:
    raise ValueError("this loss is no sum of squares, so it has no residuals")


def jacobian(*args: object, **columns: object) -> NoReturn:
    raise ValueError("this loss is no sum of squares, so it has no Jacobian")


def _array(value: ArrayLike) -> Array:
    return np.asarray(value, dtype=float)


def _columns(*given: ArrayLike) -> list[Array]:
    """Flat columns of one length."""
    columns = [_array(column) for column in given]
    for k, column in enumerate(columns):
        if column.ndim != 1 and column.shape[1:] in ((), (1,)):
            columns[k] = column = column.reshape(-1)
        if column.ndim != 1 or len(column) != len(columns[0]):
            raise ValueError("the columns must be flat and of one length")
    return columns


def _dot(a: Array, b: Array) -> np.float64:
    """On long columns a.dot(b) starts threads, which crawl on a busy machine."""
    return a.dot(b) if len(a) <= 10_000 else np.einsum("i,i", a, b)


def _sigmoid(x: Array) -> Array:
    return 1.0 / (np.exp(-x) + 1.0)
