"""A loss and its derivatives, derived by symreg.

Model: y = V*x**n/(K**n + x**n)
Loss: sum(residual**2)
Parameters: V, n, K

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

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
    c1 = _times(n_, np.log(K))
    out = np.zeros(n)
    out[:n] = V * _sigmoid(_times(n_, np.log(x)) - c1)
    return out


@np.errstate(all="ignore")
def loss(theta: ArrayLike, x: ArrayLike, y: ArrayLike, **columns: ArrayLike) -> float:
    """The loss."""
    [V, n_, K] = np.asarray(theta, dtype=np.float64)
    [x, y] = _columns(x, y)
    c1 = _times(n_, np.log(K))
    t1 = y - V * _sigmoid(_times(n_, np.log(x)) - c1)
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
    c2 = _times(n_, c1)
    c3 = np.exp(-c2)
    c4 = _times(np.power(K, n_), c1)
    t1 = np.log(x)
    t2 = _times(n_, t1) - c2
    t3 = _sigmoid(t2)
    t4 = y - V * t3
    t5 = _sigmoid(-t2)
    t6 = _times(t3, -(c4 + _times(np.power(x, n_), t1)))
    t7 = V * _times(t3, t1) + V * _times(c3, _times(t5, t6))
    sum1 = t4 @ t3
    sum2 = t4 @ t7
    sum3 = t4 * t3 @ t5
    u1 = np.exp(-(c2 - _times(n_ - 1.0, c1))) * V * n_ * sum3
    out = np.zeros(3)
    out[0] = -2.0 * sum1
    out[1] = -2.0 * sum2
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
    c2 = _times(n_, c1)
    c3 = np.exp(-c2)
    c4 = np.power(K, n_)
    c5 = _times(c4, c1)
    c6 = n_ - 1.0
    c7 = _times(c6, c1)
    c8 = np.exp(-(c2 - c7))
    c9 = c8 * V * n_
    c10 = c8 * n_
    c11 = _times(c4, c1 * c1)
    c12 = 2.0 * V
    c13 = c3 * c3
    c14 = V * n_
    c15 = c12 * n_
    c16 = 2.0 * c2
    c17 = np.exp(-(c16 - c7))
    c18 = np.power(K, c6)
    c19 = -(c18 + _times(c18, c1) * n_)
    c20 = np.exp(-(c16 - _times(2.0 * n_ - 2.0, c1)))
    c21 = c20 * V * V * n_ * n_
    c22 = np.exp(-(c2 - _times(n_ - 2.0, c1))) * V * n_
    c23 = c22 * n_
    c24 = 2.0 * c20 * V * n_ * n_
    t1 = np.log(x)
    t2 = _times(n_, t1) - c2
    t3 = _sigmoid(t2)
    t4 = _times(t3, t1)
    t5 = V * t4
    t6 = _sigmoid(-t2)
    t7 = np.power(x, n_)
    t8 = c5 + _times(t7, t1)
    t9 = _times(t3, t8)
    t10 = _times(c3, _times(t6, t9))
    t11 = t5 - V * t10
    t12 = y - V * t3
    t13 = t3 * t3 * t6
    t14 = t12 * t3 * t6
    t15 = -t8
    t16 = _times(t3, t15)
    t17 = t5 + V * _times(c3, _times(t6, t16))
    t18 = t1 * t1
    t19 = _times(t6, _times(t3, -(c11 + _times(t7, t18))))
    t20 = V * _times(c3, _times(t6, _times(t16, t1)))
    t21 = V * _times(t3, t18) + V * _times(c3, t19) + t20
    t22 = _times(t6 * t6, t15)
    t23 = t21 - V * _times(c3, _times(t6, _times(t9, t1)))
    t24 = t23 - c12 * _times(c13, _times(t3, _times(t22, t8)))
    t25 = V * _times(c3, _times(t6, _times(t3, c19)))
    t26 = c15 * _times(c17, _times(t3, t22)) - t25
    t27 = c14 * _times(c8, _times(t6, _times(t3, t17)))
    t28 = c21 * (t13 * t6) - c22 * t14 + c23 * t14
    sum1 = t3 @ t3
    sum2 = np.add.reduce(_times(t3, t11) - t12 * t4 + t12 * t10)
    sum3 = np.add.reduce(c9 * t13 - c10 * t14)
    sum4 = np.add.reduce(t17 * t11 - t12 * t24)
    sum5 = np.add.reduce(t27 - t12 * (t26 + c9 * _times(t6, t4)))
    sum6 = np.add.reduce(t28 - c24 * (t12 * t6 * t6 * t3))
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
    c1 = _times(n_, np.log(K))
    out = np.zeros(n)
    out[:n] = y - V * _sigmoid(_times(n_, np.log(x)) - c1)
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
    c2 = _times(n_, c1)
    c3 = np.exp(-c2)
    c4 = _times(np.power(K, n_), c1)
    c5 = np.exp(-(c2 - _times(n_ - 1.0, c1))) * V * n_
    t1 = np.log(x)
    t2 = _times(n_, t1) - c2
    t3 = _sigmoid(t2)
    t4 = _sigmoid(-t2)
    t5 = _times(t4, _times(t3, c4 + _times(np.power(x, n_), t1)))
    out = np.zeros((n, 3))
    out[:n, 0] = -t3
    out[:n, 1] = -(V * _times(t3, t1) - V * _times(c3, t5))
    out[:n, 2] = c5 * (t3 * t4)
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
    infinite = np.isinf(b)
    return np.where(infinite & (a == 0.0), 0.0, a * b) if infinite.any() else a * b
