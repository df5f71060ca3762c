"""A loss and its derivatives, derived by symreg.

Model: price = beta_0 + beta_1*area + beta_2*`district[harbour]` +
    beta_3*`district[suburb]`
Loss: sum(residual**2)
Parameters: Intercept, area, district[T.harbour], district[T.suburb]

theta holds the parameters in the order of PARAMETERS. Pass each column by its
name in the table, as in gradient(theta, **table).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PARAMETERS = ("Intercept", "area", "district[T.harbour]", "district[T.suburb]")
LEVELS = {
    "district": ("centre", "harbour", "suburb"),
}

Array = NDArray[np.float64]


@np.errstate(all="ignore")
def predict(
    theta: ArrayLike, /, area: ArrayLike, district: ArrayLike, **columns: ArrayLike
) -> Array:
    """The model's value on each row."""
    [beta_0, beta_1, beta_2, beta_3] = np.asarray(theta, dtype=np.float64)
    [area, district] = _columns(area, _codes(district, "district"))
    district_harbour = 1.0 * (district == 1)
    district_suburb = 1.0 * (district == 2)
    t1 = beta_0 + beta_1 * area + beta_2 * district_harbour
    return t1 + beta_3 * district_suburb


@np.errstate(all="ignore")
def loss(
    theta: ArrayLike, /, area: ArrayLike, district: ArrayLike, price: ArrayLike,
    **columns: ArrayLike
) -> float:
    """The loss."""
    [beta_0, beta_1, beta_2, beta_3] = np.asarray(theta, dtype=np.float64)
    [area, district, price] = _columns(area, _codes(district, "district"), price)
    district_harbour = 1.0 * (district == 1)
    district_suburb = 1.0 * (district == 2)
    t1 = beta_0 + beta_1 * area + beta_2 * district_harbour
    t2 = t1 + beta_3 * district_suburb - price
    sum1 = _dot(t2, t2)
    return float(sum1)


@np.errstate(all="ignore")
def gradient(
    theta: ArrayLike, /, area: ArrayLike, district: ArrayLike, price: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """The loss's derivative in each parameter."""
    [beta_0, beta_1, beta_2, beta_3] = np.asarray(theta, dtype=np.float64)
    [area, district, price] = _columns(area, _codes(district, "district"), price)
    district_harbour = 1.0 * (district == 1)
    district_suburb = 1.0 * (district == 2)
    t1 = beta_0 + beta_1 * area + beta_2 * district_harbour
    t2 = t1 + beta_3 * district_suburb - price
    sum1 = np.add.reduce(t2)
    sum2 = _dot(t2, area)
    sum3 = _dot(t2, district_harbour)
    sum4 = _dot(t2, district_suburb)
    out = np.zeros(4)
    out[0] = 2.0 * sum1
    out[1] = 2.0 * sum2
    out[2] = 2.0 * sum3
    out[3] = 2.0 * sum4
    return out


@np.errstate(all="ignore")
def hessian(
    theta: ArrayLike, /, area: ArrayLike, district: ArrayLike, price: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """The loss's second derivatives."""
    [_, _, _, _] = np.asarray(theta, dtype=np.float64)
    [area, district, _] = _columns(area, _codes(district, "district"), price)
    n = len(area)
    district_harbour = 1.0 * (district == 1)
    district_suburb = 1.0 * (district == 2)
    sum1 = np.add.reduce(area)
    sum2 = np.add.reduce(district_harbour)
    sum3 = np.add.reduce(district_suburb)
    sum4 = _dot(area, area)
    sum5 = _dot(area, district_harbour)
    sum6 = _dot(area, district_suburb)
    sum7 = _dot(district_harbour, district_harbour)
    sum8 = _dot(district_harbour, district_suburb)
    sum9 = _dot(district_suburb, district_suburb)
    out = np.zeros((4, 4))
    out[0, 0] = 2.0 * n
    out[0, 1] = out[1, 0] = 2.0 * sum1
    out[0, 2] = out[2, 0] = 2.0 * sum2
    out[0, 3] = out[3, 0] = 2.0 * sum3
    out[1, 1] = 2.0 * sum4
    out[1, 2] = out[2, 1] = 2.0 * sum5
    out[1, 3] = out[3, 1] = 2.0 * sum6
    out[2, 2] = 2.0 * sum7
    out[2, 3] = out[3, 2] = 2.0 * sum8
    out[3, 3] = 2.0 * sum9
    return out


@np.errstate(all="ignore")
def residuals(
    theta: ArrayLike, /, area: ArrayLike, district: ArrayLike, price: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """A vector whose squared norm is proportional to the loss."""
    [beta_0, beta_1, beta_2, beta_3] = np.asarray(theta, dtype=np.float64)
    [area, district, price] = _columns(area, _codes(district, "district"), price)
    district_harbour = 1.0 * (district == 1)
    district_suburb = 1.0 * (district == 2)
    t1 = beta_0 + beta_1 * area + beta_2 * district_harbour
    return price - (t1 + beta_3 * district_suburb)


@np.errstate(all="ignore")
def jacobian(
    theta: ArrayLike, /, area: ArrayLike, district: ArrayLike, price: ArrayLike,
    **columns: ArrayLike
) -> Array:
    """The residuals' derivatives, with a column for each parameter."""
    [_, _, _, _] = np.asarray(theta, dtype=np.float64)
    [area, district, _] = _columns(area, _codes(district, "district"), price)
    n = len(area)
    district_harbour = 1.0 * (district == 1)
    district_suburb = 1.0 * (district == 2)
    out = np.zeros((n, 4))
    out[:n, 0] = -1.0
    out[:n, 1] = -area
    out[:n, 2] = -district_harbour
    out[:n, 3] = -district_suburb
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


def _codes(column: ArrayLike, name: str) -> Array:
    """Each value's place among the levels of a category."""
    values, levels = np.asarray(column), np.array(LEVELS[name])
    if values.dtype.kind in "iuf":
        matches = values[..., None] == levels.astype(np.float64)
    else:
        matches = values.astype(str)[..., None] == levels
    if not matches.any(axis=-1).all():
        raise ValueError(f"{name!r} has a value outside {LEVELS[name]}")
    return matches.argmax(axis=-1).astype(np.float64)


def _dot(a: Array, b: Array) -> np.float64:
    """On long columns a.dot(b) starts threads, which crawl on a busy machine."""
    return a.dot(b) if len(a) <= 10_000 else np.einsum("i,i", a, b)
