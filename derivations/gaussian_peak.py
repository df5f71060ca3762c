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
def predict(theta: ArrayLike, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x] = _columns(x)
    n = len(x)
    c1 = 0.5 / (sigma * sigma)
    t1 = x - mu
    out = np.zeros(n)
    out[:n] = A * np.exp(-c1 * (t1 * t1))
    return out


@np.errstate(all="ignore")
def loss(theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike) -> float:
    """The loss."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = 0.5 / (sigma * sigma)
    t1 = x - mu
    t2 = y - A * np.exp(-c1 * (t1 * t1))
    sum1 = t2 @ t2
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = sigma * sigma
    c2 = 0.5 / c1
    c3 = 1.0 / c1
    c4 = 2.0 * mu
    c5 = 1.0 / (c1 * sigma)
    t1 = x - mu
    t2 = np.exp(-c2 * (t1 * t1))
    t3 = y - A * t2
    sum1 = t3 @ t2
    sum2 = t3 * _times(t2, c3) @ (2.0 * x - c4)
    sum3 = t3 * _times(t2, c5) * t1 @ t1
    out = np.zeros(3)
    out[0] = -2.0 * sum1
    out[1] = -A * sum2
    out[2] = -2.0 * (A * sum3)
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = sigma * sigma
    c2 = 0.5 / c1
    c3 = 1.0 / c1
    c4 = 2.0 * mu
    c5 = 0.5 * A
    c6 = c1 * sigma
    c7 = 1.0 / c6
    c8 = c5 * A
    c9 = 1.0 / (c6 * sigma)
    c10 = 2.0 * A
    c11 = 1.0 / (sigma * c1 * c1)
    c12 = A * A
    c13 = 1.0 / (c1 * c1 * c1)
    c14 = 3.0 * A
    t1 = x - mu
    t2 = np.exp(-c2 * (t1 * t1))
    t3 = y - A * t2
    t4 = t3 * _times(t2, c3)
    t5 = 2.0 * x - c4
    t6 = t2 * t2
    t7 = t3 * _times(t2, c7)
    t8 = t3 * _times(t2, c9)
    t9 = c8 * (_times(t6, c9) * t5 * t5) + c10 * t4
    t10 = c12 * (_times(t6, c11) * t1 * t1 * t5) + c10 * (t7 * t5)
    t11 = A * (t3 * _times(t2, c13) * t1 * t1 * t1 * t1)
    t12 = c12 * (_times(t6, c13) * t1 * t1 * t1 * t1) - t11
    sum1 = t2 @ t2
    sum2 = np.add.reduce(0.5 * (t4 * t5) - c5 * (_times(t6, c3) * t5))
    sum3 = np.add.reduce(A * (_times(t6, c7) * t1 * t1) - t7 * t1 * t1)
    sum4 = np.add.reduce(t9 - c5 * (t8 * t5 * t5))
    sum5 = np.add.reduce(A * (t3 * _times(t2, c11) * t1 * t1 * t5) - t10)
    sum6 = np.add.reduce(t12 + c14 * (t8 * t1 * t1))
    out = np.zeros((3, 3))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = -2.0 * sum2
    out[0, 2] = out[2, 0] = 2.0 * sum3
    out[1, 1] = sum4
    out[1, 2] = out[2, 1] = -sum5
    out[2, 2] = 2.0 * sum6
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    n = len(x)
    c1 = 0.5 / (sigma * sigma)
    t1 = x - mu
    out = np.zeros(n)
    out[:n] = y - A * np.exp(-c1 * (t1 * t1))
    return out


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [A, mu, sigma] = np.asarray(theta, dtype=np.float64)
    [x, _] = _columns(x, y)
    n = len(x)
    c1 = sigma * sigma
    c2 = 0.5 / c1
    c3 = 0.5 * A
    c4 = 1.0 / c1
    c5 = 2.0 * mu
    c6 = 1.0 / (c1 * sigma)
    t1 = x - mu
    t2 = np.exp(-c2 * (t1 * t1))
    out = np.zeros((n, 3))
    out[:n, 0] = -t2
    out[:n, 1] = -c3 * (_times(t2, c4) * (2.0 * x - c5))
    out[:n, 2] = -A * (_times(t2, c6) * t1 * t1)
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


def _times(a: Array, b: Array) -> Array:
    """a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0."""
    infinite = np.isinf(b)
    return np.where(infinite & (a == 0.0), 0.0, a * b) if infinite.any() else a * b
