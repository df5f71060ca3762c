"""A loss and its derivatives, derived by symreg.

Model: y = A*exp(-k*t) + c
Loss: sum(residual**2)
Parameters: A, k, c

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("A", "k", "c")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, t: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [A, k, c] = _array(theta)
    [t] = _columns(t)
    return c + A * np.exp(-k * t)


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [A, k, c] = _array(theta)
    [t, y] = _columns(t, y)
    t1 = c + A * np.exp(-k * t) - y
    sum1 = _dot(t1, t1)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [A, k, c] = _array(theta)
    [t, y] = _columns(t, y)
    t1 = np.exp(-k * t)
    t2 = c + A * t1 - y
    sum1 = _dot(t2, t1)
    sum2 = _dot(t2 * t1, t)
    sum3 = np.add.reduce(t2)
    out = np.zeros(3)
    out[0] = 2.0 * sum1
    out[1] = -2.0 * (A * sum2)
    out[2] = 2.0 * sum3
    return out


@np.errstate(all="ignore")
def value_and_grad(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> tuple[float, Array]:
    """The loss and its gradient, which share their work."""
    [A, k, c] = _array(theta)
    [t, y] = _columns(t, y)
    t1 = np.exp(-k * t)
    t2 = c + A * t1 - y
    sum1 = _dot(t2, t2)
    sum2 = _dot(t2, t1)
    sum3 = _dot(t2 * t1, t)
    sum4 = np.add.reduce(t2)
    out = np.zeros(3)
    out[0] = 2.0 * sum2
    out[1] = -2.0 * (A * sum3)
    out[2] = 2.0 * sum4
    return float(sum1), out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [A, k, c] = _array(theta)
    [t, y] = _columns(t, y)
    n = len(t)
    c1 = A * A
    t1 = np.exp(-k * t)
    t2 = t1 * t1 * t
    t3 = (c + A * t1 - y) * t1 * t
    sum1 = _dot(t1, t1)
    sum2 = np.add.reduce(A * t2 + t3)
    sum3 = np.add.reduce(t1)
    sum4 = np.add.reduce(c1 * (t2 * t) + A * (t3 * t))
    sum5 = _dot(t1, t)
    out = np.zeros((3, 3))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = -2.0 * sum2
    out[0, 2] = out[2, 0] = 2.0 * sum3
    out[1, 1] = 2.0 * sum4
    out[1, 2] = out[2, 1] = -2.0 * (A * sum5)
    out[2, 2] = 2.0 * n
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [A, k, c] = _array(theta)
    [t, y] = _columns(t, y)
    return y - (c + A * np.exp(-k * t))


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [A, k, _] = _array(theta)
    [t, _] = _columns(t, y)
    n = len(t)
    t1 = np.exp(-k * t)
    out = np.zeros((n, 3))
    out[:n, 0] = -t1
    out[:n, 1] = A * (t1 * t)
    out[:n, 2] = -1.0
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
