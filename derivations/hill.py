"""A loss and its derivatives, derived by symreg.

Model: y = V*x**n/(K**n + x**n)
Loss: sum(residual**2)
Parameters: V, n, K

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("V", "n", "K")

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(theta: ArrayLike, /, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x] = _columns(x)
    c1 = n_ * np.log(K)
    return V * _sigmoid(_times(n_, np.log(x)) - c1)


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> float:
    """The loss."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = n_ * np.log(K)
    t1 = y - V * _sigmoid(_times(n_, np.log(x)) - c1)
    sum1 = _dot(t1, t1)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = np.log(K)
    c2 = n_ * c1
    c3 = -c1
    t1 = np.log(x)
    t2 = c2 - _times(n_, t1)
    t3 = _sigmoid(-t2)
    t4 = y - V * t3
    t5 = _sigmoid(t2)
    t6 = t5 * t3
    sum1 = _dot(t4, t3)
    sum2 = _dot(t4, _times(t6, c3) + _times(t6, t1))
    sum3 = _dot(t4 * t5, t3)
    out = np.zeros(3)
    out[0] = -2.0 * sum1
    out[1] = -2.0 * (V * sum2)
    out[2] = 2.0 * (V * n_ / K * sum3)
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = np.log(K)
    c2 = n_ * c1
    c3 = -c1
    c4 = V * n_
    c5 = c4 / K
    c6 = n_ / K
    c7 = V * V
    c8 = c1 * c1
    c9 = 2.0 * c1
    c10 = -c8
    c11 = (1.0 / K + c2 / K) * V
    c12 = 2.0 * V * n_
    c13 = c12 / K
    c14 = n_ * V * V / K
    c15 = K * K
    c16 = c7 * n_ * n_ / c15
    c17 = c4 / c15
    c18 = c4 * n_ / c15
    c19 = c12 * n_ / c15
    t1 = np.log(x)
    t2 = c2 - _times(n_, t1)
    t3 = _sigmoid(-t2)
    t4 = _sigmoid(t2)
    t5 = t3 * t3 * t4
    t6 = t1 - c1
    t7 = y - V * t3
    t8 = t4 * t4 * t3
    t9 = t7 * (_times(t8, c3) + _times(t8, t1))
    t10 = _times(t5, V * t6) - t9 + _times(t5, -t7 * t1)
    t11 = t7 * t4
    t12 = t11 * t3
    t13 = t8 * t3
    t14 = t1 * t1
    t15 = c9 * t1
    t16 = _times(t8, c8) + _times(t8, t14) + _times(t8, -t15)
    t17 = _times(t5, c10) + _times(t5, -t14) + _times(t5, t15)
    t18 = t4 * t3
    t19 = _times(t18, -_times(t3, t1)) + _times(t18, -c1 * t4)
    t20 = t7 * (c5 * _times(t18, t1) + c11 * t18 + c13 * t19)
    t21 = c16 * t13 - c17 * t12 + c18 * t12
    sum1 = _dot(t3, t3)
    sum2 = np.add.reduce(t10 + _times(t5, c1 * t7))
    sum3 = np.add.reduce(c5 * t5 - c6 * t12)
    sum4 = np.add.reduce(c7 * _times(t13, t6 * t6) - t7 * (V * t16 + V * t17))
    sum5 = np.add.reduce(t20 - c14 * (_times(t13, c3) + _times(t13, t1)))
    sum6 = np.add.reduce(t21 - c19 * (t11 * t4 * t3))
    out = np.zeros((3, 3))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = 2.0 * sum2
    out[0, 2] = out[2, 0] = -2.0 * sum3
    out[1, 1] = 2.0 * sum4
    out[1, 2] = out[2, 1] = 2.0 * sum5
    out[2, 2] = 2.0 * sum6
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = n_ * np.log(K)
    return y - V * _sigmoid(_times(n_, np.log(x)) - c1)


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, _] = _columns(x, y)
    n = len(x)
    c1 = np.log(K)
    c2 = n_ * c1
    c3 = V * n_ / K
    t1 = np.log(x)
    t2 = c2 - _times(n_, t1)
    t3 = _sigmoid(-t2)
    t4 = _sigmoid(t2) * t3
    out = np.zeros((n, 3))
    out[:n, 0] = -t3
    out[:n, 1] = V * (_times(t4, -t1) + _times(t4, c1))
    out[:n, 2] = c3 * t4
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


def _sigmoid(z: Array) -> Array:
    return 1.0 / (1.0 + np.exp(-z))


def _times(a: Array, b: Array) -> Array:
    """a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0."""
    product = a * b
    if math.isnan(_dot(product.ravel(), product.ravel())):  # a quick test for any NaN
        return np.where((a == 0.0) & np.isinf(b), 0.0, product)
    return product
