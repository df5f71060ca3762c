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
def predict(theta: ArrayLike, x: ArrayLike, **columns: ArrayLike) -> Array:
    """The model's value on each row."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x] = _columns(x)
    n = len(x)
    c1 = n_ * np.log(K)
    out = np.zeros(n)
    out[:n] = V * _sigmoid(-(c1 - _times(n_, np.log(x))))
    return out


@np.errstate(all="ignore")
def loss(theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike) -> float:
    """The loss."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = n_ * np.log(K)
    t1 = y - V * _sigmoid(-(c1 - _times(n_, np.log(x))))
    sum1 = t1 @ t1
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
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
    sum1 = t4 @ t3
    sum2 = t4 @ (_times(t6, c3) + _times(t6, t1))
    sum3 = t4 * t5 @ t3
    u1 = V * n_ * np.where(K < 0.0, np.nan, 1.0 / K) * sum3
    out = np.zeros(3)
    out[0] = -2.0 * sum1
    out[1] = -2.0 * (V * sum2)
    out[2] = 2.0 * u1
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = np.log(K)
    c2 = n_ * c1
    c3 = -c1
    c4 = V * n_
    c5 = np.where(K < 0.0, np.nan, 1.0 / K)
    c6 = c4 * c5
    c7 = n_ * c5
    c8 = V * V
    c9 = c1 * c1
    c10 = 2.0 * c1
    c11 = -c9
    c12 = n_ * V * V * c5
    c13 = (c7 * c1 + c5) * V
    c14 = 2.0 * V * n_
    c15 = c14 * c5
    c16 = np.where(K < 0.0, np.nan, 1.0 / (K * K))
    c17 = c8 * n_ * n_ * c16
    c18 = c4 * c16
    c19 = c4 * n_ * c16
    c20 = c14 * n_ * c16
    t1 = np.log(x)
    t2 = c2 - _times(n_, t1)
    t3 = _sigmoid(-t2)
    t4 = t3 * t3
    t5 = _sigmoid(t2)
    t6 = t4 * t5
    t7 = y - V * t3
    t8 = _times(t3, t1)
    t9 = c1 * t5
    t10 = V * (_times(t6, c3) + _times(t6, t1)) - t7 * t8
    t11 = t7 * t5
    t12 = t11 * t3
    t13 = t5 * t5 * t3
    t14 = t13 * t3
    t15 = t1 - c1
    t16 = t1 * t1
    t17 = c10 * t1
    t18 = _times(t13, c9) + _times(t13, t16) + _times(t13, -t17)
    t19 = _times(t6, c11) + _times(t6, -t16) + _times(t6, t17)
    t20 = t5 * t3
    t21 = c15 * (_times(t20, -t8) + _times(t20, -t9))
    t22 = t7 * (c6 * _times(t20, t1) + c13 * t20 + t21)
    t23 = c17 * t14 - c18 * t12 + c19 * t12
    sum1 = t3 @ t3
    sum2 = np.add.reduce(t10 + t7 * (_times(t4, t1) + _times(t3, t9)))
    sum3 = np.add.reduce(c6 * t6 - c7 * t12)
    sum4 = np.add.reduce(c8 * _times(t14, t15 * t15) - t7 * (V * t18 + V * t19))
    sum5 = np.add.reduce(c12 * (_times(t14, c3) + _times(t14, t1)) - t22)
    sum6 = np.add.reduce(t23 - c20 * (t11 * t5 * t3))
    out = np.zeros((3, 3))
    out[0, 0] = 2.0 * sum1
    out[0, 1] = out[1, 0] = 2.0 * sum2
    out[0, 2] = out[2, 0] = -2.0 * sum3
    out[1, 1] = 2.0 * sum4
    out[1, 2] = out[2, 1] = -2.0 * sum5
    out[2, 2] = 2.0 * sum6
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    n = len(x)
    c1 = n_ * np.log(K)
    out = np.zeros(n)
    out[:n] = y - V * _sigmoid(-(c1 - _times(n_, np.log(x))))
    return out


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, _] = _columns(x, y)
    n = len(x)
    c1 = np.log(K)
    c2 = n_ * c1
    c3 = V * n_ * np.where(K < 0.0, np.nan, 1.0 / K)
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


def _sigmoid(z: Array) -> Array:
    return 1.0 / (1.0 + np.exp(-z))


def _times(a: Array, b: Array) -> Array:
    """a*b, where a = 0 prevails over an infinite b, as in x*log(x) at 0."""
    product = a * b
    if math.isnan(np.vdot(product, product)):  # the quickest test for any NaN
        return np.where((a == 0.0) & np.isinf(b), 0.0, product)
    return product
