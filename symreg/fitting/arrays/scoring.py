"""The fit of a generalised linear model from its design matrix, by `stepping`.

If that fails, plain Newton's method tries again in orthonormal terms, where it finds the maximum of
nearly collinear ones or shows that there is none. All else is left to the general solvers.
"""

from __future__ import annotations

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from symreg.core.errors import MathError
from symreg.core.limits import MAX_ENTRIES_WITH_ERRORS
from symreg.core.problem import Problem
from symreg.data import Rows
from symreg.fitting.arrays.factors import inverse_factor
from symreg.fitting.arrays.glm import Glm, glm_of
from symreg.fitting.arrays.responses import WHOLE
from symreg.fitting.arrays.separation import refuse_if_endless
from symreg.fitting.arrays.slab import Sums
from symreg.fitting.arrays.stepping import (
    LAST_STEP,
    MOST_INFLATION,
    Found,
    aim_of,
    by_newton,
    information,
    maximum,
)
from symreg.fitting.arrays.table import Table
from symreg.fitting.arrays.tile import SMALL_PRODUCT
from symreg.fitting.inference.covariance import Uncertainty
from symreg.fitting.matrices import dependent, triangle
from symreg.fitting.minima.diagnosis import undetermined
from symreg.fitting.outcome import Outcome, Settings
from symreg.fitting.tolerances import TINY
from symreg.kernels.cores import has_small_products, without_blas_threads

# The last step on any one row, as those of a rare level are. It puts a standard error off by half
# as much at most.
_LAST_CHANGE = 2e-5
_MOST_REVIEWS = 4  # if the classes are separated, each further step moves some row by about 1
_MOST_CONDITION = 1e10  # of the design matrix, which leaves six digits in orthonormal terms
_UNSHARED = 2**18  # multiplications in XᵀWX, with which BLAS starts no threads either


@np.errstate(all="ignore")
def by_scoring(problem: Problem, rows: Rows, settings: Settings) -> Outcome | None:
    """None if the problem is of another kind, or anything about its minimum is in doubt."""
    if not (is_by_default(settings) and (glm := glm_of(problem))):
        return None
    if glm.places.size > MAX_ENTRIES_WITH_ERRORS:
        return None
    start = None
    if any(settings.start.values()):
        start = np.array([settings.start.get(k, 0) for k in glm.places.flat], float)
    with own_threads(glm, rows):
        table = Table.of(glm, rows)
        found = maximum(table, start, aim_of(table))
        return _reviewed(table, found) or _in_orthonormal_terms(table, rows, start)


def is_by_default(settings: Settings) -> bool:
    """Whether nothing is asked for that only the general solvers offer."""
    options = settings.rate, settings.max_steps, settings.epochs, settings.batch_size
    return settings.method in (None, "newton") and not settings.bounds and options == (None,) * 4


def own_threads(glm: Glm, rows: Rows) -> AbstractContextManager:
    work = rows.count * glm.places.shape[1] ** 2
    is_small = work < _UNSHARED or (work <= SMALL_PRODUCT and has_small_products())
    return nullcontext() if is_small else without_blas_threads()


def _in_orthonormal_terms(table: Table, rows: Rows, start: np.ndarray | None) -> Outcome | None:
    """With X = QR, the fit to Q. For a year beside its square, XᵀWX would have few digits left."""
    root = triangle(table.glm.design.matrix, rows)
    scaled = root / (sizes := np.maximum(abs(root).max(axis=0), TINY))
    if not np.isfinite(scaled).all() or rows.count < len(root):
        return None
    if not np.linalg.cond(scaled) <= _MOST_CONDITION:
        problem, places = table.glm.design.problem, table.glm.places[0, dependent(root)]
        if len(places) and not problem.has_arrays:  # whose own solver names the entries
            raise MathError(undetermined([problem.parameters[k] for k in sorted(places)]))
        return None
    turned = Table.of(replace(table.glm, basis=np.linalg.inv(scaled).T / sizes), rows)
    theta = table.glm.coefficients(table.start() if start is None else start)
    found = by_newton(turned, (theta @ root.T).ravel(), LAST_STEP)
    if outcome := _reviewed(turned, found):
        return outcome
    for way in found.last_step, found.theta:
        refuse_if_endless(table.glm, table.total, turned.glm.in_place(way), sizes)
    return None


def settled(table: Table, found: Found) -> tuple[Found, Sums] | None:
    """The maximum and its review, once the last step has moved no single row."""
    for _ in range(_MOST_REVIEWS):
        if not found.inverse:
            break
        moves, *sums = table.total(table.glm.review, found.theta, found.last_step / _LAST_CHANGE)
        if not moves:
            return found, sums
        further = by_newton(table, found.theta, aim_of(table))
        found = further._replace(steps=found.steps + further.steps)
    return None


def _reviewed(table: Table, found: Found) -> Outcome | None:
    if not (done := settled(table, found)):
        return None
    glm, ((theta, inverse, _, steps), (sums, misfits)) = table.glm, done
    if not (inverse and math.isfinite(loss := glm.row.loss(sums, table.rows.count))):
        return None
    is_declared = glm.design.problem.likelihood
    factor = glm.in_place(inverse.factor) if is_declared or not misfits else None
    kind = "information" if is_declared else glm.row.kind
    return Outcome(glm.in_place(theta), loss, True, "newton", steps, factor=factor, kind=kind)


@np.errstate(all="ignore")
def by_information(glm: Glm, rows: Rows, theta: np.ndarray) -> Uncertainty | None:
    """At a minimum that was found by other means, if the data can have the model's family."""
    table, theta = Table(glm, rows), theta[glm.places.ravel()]
    *_, misfits = table.total(glm.review, theta, theta)
    if misfits:
        return None
    matrix, _ = information(*table.derivatives(theta, WHOLE)[1:])
    if (factor := inverse_factor(matrix, MOST_INFLATION**2 / 100)) is None:
        return Uncertainty("singular")
    return Uncertainty(glm.row.kind, glm.in_place(factor))
