"""A loss and its derivatives, derived by symreg.

Model: y = A*exp(-(x - mu)**2/(2*sigma**2))
Loss: sum(residual**2)
Parameters: A, mu, sigma

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("A", "mu", "sigma")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x] = _columns(x)
    c1 = 0.5 / (sigma * sigma)
    t1 = x - mu
    return A * np.exp(-c1 * (t1 * t1))


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = 0.5 / (sigma * sigma)
    t1 = x - mu
    t2 = y - A * np.exp(-c1 * (t1 * t1))
    sum1 = _dot(t2, t2)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = sigma * sigma
    c2 = 0.5 / c1
    t1 = x - mu
    t2 = np.exp(-c2 * (t1 * t1))
    t3 = y - A * t2
    t4 = t3 * t2
    sum1 = _dot(t3, t2)
    sum2 = _dot(t1, t4)
    sum3 = _dot(t4 * t1, t1)
    out = np.zeros(3)
    out[0] = -2.0 * sum1
    out[1] = -A / c1 * (2.0 * sum2)
    out[2] = -2.0 * (A / (c1 * sigma) * sum3)
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = sigma * sigma
    c2 = 0.5 / c1
    c3 = A / c1
    c4 = c1 * sigma
    c5 = A / c4
    c6 = 0.5 * A
    c7 = c4 * sigma
    c8 = c6 * A / c7
    c9 = 2.0 * A
    c10 = c9 / c1
    c11 = c6 / c7
    c12 = sigma * c1 * c1
    c13 = A / c12
    c14 = A * A
    c15 = c14 / c12
    c16 = c9 / c4
    c17 = c1 * c1 * c1
    c18 = c14 / c17
    c19 = A / c17
    c20 = 3.0 * A / c7
    t1 = x - mu
    t2 = np.exp(-c2 * (t1 * t1))
    t3 = (y - A * t2) * t2
    t4 = 2.0 * t1
    t5 = t3 * t4
    t6 = t2 * t2
    t7 = t6 * t4
    t8 = t6 * t1 * t1
    t9 = t3 * t1 * t1
    sum1 = _dot(t2, t2)
    sum2 = np.add.reduce(t5 / c1 - c3 * t7)
    sum3 = np.add.reduce(c5 * t8 - t9 / c4)
    sum4 = np.add.reduce(c8 * (t7 * t4) + c10 * t3 - c11 * (t5 * t4))
    sum5 = np.add.reduce(c13 * (t9 * t4) - (c15 * (t8 * t4) + c16 * t5))
    sum6 = np.add.reduce(c18 * (t8 * t1 * t1) - c19 * (t9 * t1 * t1) + c20 * t9)
    out = np.zeros((3, 3))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = -2.0 * (0.5 * sum2)
    out[0, 2] = out[2, 0] = 2.0 * sum3
    out[1, 1] = sum4
    out[1, 2] = out[2, 1] = -sum5
    out[2, 2] = 2.0 * sum6
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = 0.5 / (sigma * sigma)
    t1 = x - mu
    return y - A * np.exp(-c1 * (t1 * t1))


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, _] = _columns(x, y)
    n = len(x)
    c1 = sigma * sigma
    c2 = 0.5 / c1
    c3 = 0.5 * A / c1
    c4 = A / (c1 * sigma)
    t1 = x - mu
    t2 = np.exp(-c2 * (t1 * t1))
    out = np.zeros((n, 3))
    out[:n, 0] = -t2
    out[:n, 1] = -c3 * (t2 * (2.0 * t1))
    out[:n, 2] = -c4 * (t2 * t1 * t1)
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
