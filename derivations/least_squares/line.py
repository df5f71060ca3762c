"""A loss and its derivatives, derived by symreg.

Model: y = m*x + b
Loss: sum(residual**2)
Parameters: m, b

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("m", "b")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [m, b] = _array(theta)
    [x] = _columns(x)
    return b + m * x


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [m, b] = _array(theta)
    [x, y] = _columns(x, y)
    t1 = b + m * x - y
    sum1 = _dot(t1, t1)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [m, b] = _array(theta)
    [x, y] = _columns(x, y)
    t1 = b + m * x - y
    sum1 = _dot(t1, x)
    sum2 = np.add.reduce(t1)
    out = np.zeros(2)
    out[0] = 2.0 * sum1
    out[1] = 2.0 * sum2
    return out


@np.errstate(all="ignore")
def value_and_grad(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> tuple[float, Array]:
    """The loss and its gradient, which share their work."""
    [m, b] = _array(theta)
    [x, y] = _columns(x, y)
    t1 = b + m * x - y
    sum1 = _dot(t1, t1)
    sum2 = _dot(t1, x)
    sum3 = np.add.reduce(t1)
    out = np.zeros(2)
    out[0] = 2.0 * sum2
    out[1] = 2.0 * sum3
    return float(sum1), out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [_, _] = _array(theta)
    [x, _] = _columns(x, y)
    n = len(x)
    sum1 = _dot(x, x)
    sum2 = np.add.reduce(x)
    out = np.zeros((2, 2))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = 2.0 * sum2
    out[1, 1] = 2.0 * n
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [m, b] = _array(theta)
    [x, y] = _columns(x, y)
    return y - (b + m * x)


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [_, _] = _array(theta)
    [x, _] = _columns(x, y)
    n = len(x)
    out = np.zeros((n, 2))
    out[:n, 0] = -x
    out[:n, 1] = -1.0
    return out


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
