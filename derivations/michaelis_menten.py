"""A loss and its derivatives, derived by symreg.

Model: v = V*s/(K + s)
Loss: sum(residual**2)
Parameters: V, K

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("V", "K")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, s: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [V, K] = np.asarray(theta, dtype=np.float64)
    [s] = _columns(s)
    return V * (s / (K + s))


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, s: ArrayLike, v: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [V, K] = np.asarray(theta, dtype=np.float64)
    [s, v] = _columns(s, v)
    t1 = V * (s / (K + s)) - v
    sum1 = _dot(t1, t1)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, s: ArrayLike, v: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [V, K] = np.asarray(theta, dtype=np.float64)
    [s, v] = _columns(s, v)
    t1 = K + s
    t2 = (V * (s / t1) - v) * s / t1
    sum1 = np.add.reduce(t2)
    sum2 = np.add.reduce(t2 / t1)
    out = np.zeros(2)
    out[0] = 2.0 * sum1
    out[1] = -2.0 * (V * sum2)
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, s: ArrayLike, v: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [V, K] = np.asarray(theta, dtype=np.float64)
    [s, v] = _columns(s, v)
    c1 = V * V
    c2 = 2.0 * V
    t1 = K + s
    t2 = s * s / t1 / t1
    t3 = t2 / t1
    t4 = (V * (s / t1) - v) * s / t1 / t1
    sum1 = np.add.reduce(t2)
    sum2 = np.add.reduce(V * t3 + t4)
    sum3 = np.add.reduce(c1 * (t3 / t1) + c2 * (t4 / t1))
    out = np.zeros((2, 2))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = -2.0 * sum2
    out[1, 1] = 2.0 * sum3
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, s: ArrayLike, v: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [V, K] = np.asarray(theta, dtype=np.float64)
    [s, v] = _columns(s, v)
    return v - V * (s / (K + s))


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, s: ArrayLike, v: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [V, K] = np.asarray(theta, dtype=np.float64)
    [s, _] = _columns(s, v)
    n = len(s)
    t1 = K + s
    t2 = s / t1
    out = np.zeros((n, 2))
    out[:n, 0] = -t2
    out[:n, 1] = V * (t2 / t1)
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
