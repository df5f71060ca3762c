"""A loss and its derivatives, derived by symreg.

Model: y = A*sin(omega*t + phi) + c
Loss: sum(residual**2)
Parameters: A, omega, phi, c

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("A", "omega", "phi", "c")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, t: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [A, omega, phi, c] = np.asarray(theta, dtype=np.float64)
    [t] = _columns(t)
    return c + A * np.sin(phi + omega * t)


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [A, omega, phi, c] = np.asarray(theta, dtype=np.float64)
    [t, y] = _columns(t, y)
    t1 = c + A * np.sin(phi + omega * t) - y
    sum1 = _dot(t1, t1)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [A, omega, phi, c] = np.asarray(theta, dtype=np.float64)
    [t, y] = _columns(t, y)
    t1 = phi + omega * t
    t2 = np.sin(t1)
    t3 = c + A * t2 - y
    t4 = np.cos(t1)
    sum1 = _dot(t3, t2)
    sum2 = _dot(t3 * t4, t)
    sum3 = _dot(t3, t4)
    sum4 = np.add.reduce(t3)
    out = np.zeros(4)
    out[0] = 2.0 * sum1
    out[1] = 2.0 * (A * sum2)
    out[2] = 2.0 * (A * sum3)
    out[3] = 2.0 * sum4
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [A, omega, phi, c] = np.asarray(theta, dtype=np.float64)
    [t, y] = _columns(t, y)
    n = len(t)
    c1 = A * A
    t1 = phi + omega * t
    t2 = np.sin(t1)
    t3 = np.cos(t1)
    t4 = t3 * t2
    t5 = c + A * t2 - y
    t6 = t5 * t3
    t7 = t3 * t3
    t8 = t7 * t
    t9 = t5 * t2
    t10 = t9 * t
    sum1 = _dot(t2, t2)
    sum2 = np.add.reduce(A * (t4 * t) + t6 * t)
    sum3 = np.add.reduce(A * t4 + t6)
    sum4 = np.add.reduce(t2)
    sum5 = np.add.reduce(c1 * (t8 * t) - A * (t10 * t))
    sum6 = np.add.reduce(c1 * t8 - A * t10)
    sum7 = _dot(t3, t)
    sum8 = np.add.reduce(c1 * t7 - A * t9)
    sum9 = np.add.reduce(t3)
    out = np.zeros((4, 4))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = 2.0 * sum2
    out[0, 2] = out[2, 0] = 2.0 * sum3
    out[0, 3] = out[3, 0] = 2.0 * sum4
    out[1, 1] = 2.0 * sum5
    out[1, 2] = out[2, 1] = 2.0 * sum6
    out[1, 3] = out[3, 1] = 2.0 * (A * sum7)
    out[2, 2] = 2.0 * sum8
    out[2, 3] = out[3, 2] = 2.0 * (A * sum9)
    out[3, 3] = 2.0 * n
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [A, omega, phi, c] = np.asarray(theta, dtype=np.float64)
    [t, y] = _columns(t, y)
    return y - (c + A * np.sin(phi + omega * t))


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, t: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [A, omega, phi, _] = np.asarray(theta, dtype=np.float64)
    [t, _] = _columns(t, y)
    n = len(t)
    t1 = phi + omega * t
    t2 = np.cos(t1)
    out = np.zeros((n, 4))
    out[:n, 0] = -np.sin(t1)
    out[:n, 1] = -A * (t2 * t)
    out[:n, 2] = -A * t2
    out[:n, 3] = -1.0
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
