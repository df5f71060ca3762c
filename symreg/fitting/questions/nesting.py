"""Whether one model is a special case of another.

It is if the larger can reproduce the smaller's fitted distribution on every row, whatever either
calls its parameters. That is a least-squares problem whose minimum is zero.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from symreg.core.distributions import Distribution
from symreg.core.problem import Problem
from symreg.core.symbolic import to_sympy
from symreg.data import Block
from symreg.fitting.curvature import Chain
from symreg.fitting.likelihood import form
from symreg.fitting.matrices import columns
from symreg.kernels import bind_block

if TYPE_CHECKING:
    from symreg.fitting.report.estimates import Estimates

OfTheta = Callable[[np.ndarray], np.ndarray]

_ROWS = 2000  # on which the models are compared, beside those where a column is extreme
_MATCHED = 1e-7  # of the spread of what is reproduced: half the digits of a float
_ROUNDING = 1e-11  # of its size, for a constant has no spread
_STEPS = 200


def distribution(problem: Problem) -> Distribution | None:
    if problem.likelihood:
        return form.record_of(problem)
    is_scalar = not problem.predicted.shape
    family = problem.with_stand_ins.analysis.family if is_scalar else None
    return family.distribution if family else None


def weight_of_squares(problem: Problem) -> sp.Expr | None:
    """A row's weight, if the model is least squares with a variance to estimate."""
    if problem.likelihood:
        scale = None if problem.has_arrays else form.scale_of(problem)
        if not (scale and scale.power == 2 and form.moves(problem, scale.fitted)):
            return None
        return scale.known**-2
    square = None if problem.predicted.shape else problem.with_stand_ins.analysis.square
    return square.weight if square else None


def is_limit(small: Problem, large: Problem) -> bool:
    """Whether the one distribution is the other with an argument at infinity."""
    inner, outer = distribution(small), distribution(large)
    return bool(inner and outer and outer.limit and outer.limit[1] == inner.name)


@np.errstate(all="ignore")
def is_nested(small: Estimates, large: Estimates) -> bool:
    from scipy.optimize import least_squares

    if (matching := _matching(small, large)) is None:
        return False
    wanted, values, slopes = matching
    allowed = _MATCHED * np.ptp(wanted) + _ROUNDING * abs(wanted).max()
    tight = dict.fromkeys(("ftol", "xtol"), 1e-15)
    for start in _starts(small, large):
        if not np.isfinite(gaps := values(start) - wanted).all():
            continue
        if abs(gaps).max() > allowed:
            gaps = least_squares(
                lambda theta: values(theta) - wanted,
                start,
                lambda theta: _finite(slopes(theta)),
                x_scale="jac",
                gtol=None,
                max_nfev=_STEPS,
                **tight,
            ).fun
        if abs(gaps).max() <= allowed:
            return True
    return False


def _finite(matrix: np.ndarray) -> np.ndarray:
    """Of a matrix that is dense or sparse."""
    entries = matrix if isinstance(matrix, np.ndarray) else matrix.data
    entries[~np.isfinite(entries)] = 0
    return matrix


def _starts(small: Estimates, large: Estimates) -> Iterator[np.ndarray]:
    """The smaller's estimates where the names agree, with the rest at 0, at 1 and as fitted."""
    known = dict(zip(small.entry_names, small.theta, strict=True))
    shared = np.array([known.get(k, known.get(k.split("[")[0], np.nan)) for k in large.entry_names])
    for rest in (0, 1, large.theta):
        yield np.where(np.isnan(shared), rest, shared)
    yield large.theta


def _matching(small: Estimates, large: Estimates) -> tuple[np.ndarray, OfTheta, OfTheta] | None:
    """The numbers to reproduce, the larger model's own, and their Jacobian."""
    inner, outer = small.scalars, large.scalars
    if inner is None or outer is None:
        if distribution(small.problem) is not distribution(large.problem):
            return None
        first, second = map(bind_block, (small.problem, large.problem), _samples(small, large))
        return (
            first.predict(small.theta).ravel(),
            lambda theta: second.predict(theta).ravel(),
            lambda theta: second.slopes(theta).reshape(-1, len(theta)),
        )
    if (pair := _described(inner, outer.problem)) is None:
        return None
    own, block = _samples(inner, outer)
    values = partial(columns, outer.problem, pair[1])
    chains = [Chain(outer.problem, (expr,)) for expr in pair[1]]
    if outer.problem.grouping:
        from scipy.sparse import vstack
    else:
        from numpy import vstack
    return (
        columns(inner.problem, pair[0], inner.theta, own).T.ravel(),
        lambda theta: values(theta, block).T.ravel(),
        lambda theta: vstack([chain.matrix(theta, block) for chain in chains]),
    )


def _described(fit: Estimates, large: Problem) -> tuple[tuple[sp.Expr, ...], ...] | None:
    """For each model, the expressions that settle a row's distribution."""
    small = fit.problem
    weights = weight_of_squares(small), weight_of_squares(large)
    if weights[0] is not None and weights[1] is not None:
        return ((small.model,), (large.model,)) if (weights[0] / weights[1]).is_number else None
    inner = tuple(form.arguments(small).values()) if small.likelihood else None
    if not inner and weights[0] is not None and (sse := fit.statistics.sse):
        inner = small.model, sp.Rational((sse / fit.n) ** 0.5) / sp.sqrt(weights[0])
    if inner and large.likelihood:
        outer = dict(form.arguments(large))
        if is_limit(small, large) and (limit := form.record_of(large).limit):
            del outer[limit[0]]
        if is_limit(small, large) or distribution(small) is distribution(large):
            return inner, tuple(outer.values())
    rows = _log_density(small), _log_density(large)
    return None if rows[0] is None or rows[1] is None else ((rows[0],), (rows[1],))


def _log_density(problem: Problem) -> sp.Expr | None:
    if problem.likelihood:
        return to_sympy(problem.likelihood.row)
    family = problem.analysis.family
    is_whole = family and not family.has_dispersion
    return family.log_density(family.mean(problem.model)) if family and is_whole else None


def _samples(*fits: Estimates) -> list[Block]:
    """The same rows of each. A rare level is among them, since it is its column's extreme."""
    blocks, count = [fit.rows.load() for fit in fits if fit.rows], fits[0].n
    ends = (np.ravel(f(c, axis=0)) for b in blocks for c in b for f in (np.argmin, np.argmax))
    spread = np.random.default_rng(0).choice(count, min(count, _ROWS), replace=False)
    chosen = np.unique(np.concatenate([spread, *ends]))
    return [tuple(values[chosen] for values in block) for block in blocks]
