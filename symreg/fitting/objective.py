"""A loss on its rows, as the iterative solvers see it: one pass gives a quadratic model."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from symreg.core.functions import varies
from symreg.core.problem import Problem
from symreg.data import Block, Rows, from_block
from symreg.fitting import curvature
from symreg.fitting.matrices import columns
from symreg.fitting.tolerances import HUGE, LOSS_ROUNDING, TERM_ROUNDING
from symreg.kernels import Bound, bind_block, kernel
from symreg.kernels.ahead import compiling_ahead
from symreg.kernels.bound import Order

_CERTAIN = 1e-13  # a classifier's loss when every class is certain, but for rounding
# A bare objective has no data to give it a scale, so its terms are taken to be of order one.
_BARE_NOISE = 1e-24
_BARE_RESOLUTION = 1e-8  # nor has it standard errors: eight digits of its value stand for one


class Local:
    """The loss near a point. The value is infinite wherever any part is undefined."""

    def __init__(
        self,
        theta: np.ndarray,
        value: float,
        gradient: np.ndarray,
        hessian: np.ndarray,
        negligible: float = 0,
    ) -> None:
        self.theta, self.gradient, self.hessian = theta, gradient, hessian
        # How strongly the loss feels each parameter. Scaled steps are in units of √loss.
        self.scale = np.sqrt(abs(hessian.diagonal()))
        self.size = math.hypot(*(self.scale * theta).tolist())
        defined = math.isfinite(value + gradient.dot(gradient) + self.size)
        self.value = float(value) if defined else math.inf
        # A change in the loss that may be nothing but rounding.
        level, blur = (abs(value), TERM_ROUNDING * self.size) if defined else (0, 0)
        self.noise = LOSS_ROUNDING * level + blur * (math.sqrt(level) + blur) + negligible


def _crossed(
    problem: Problem, margins: tuple[sp.Expr, ...], theta: np.ndarray, block: Block
) -> bool:
    return bool((columns(problem, margins, theta, block) < 0).any())


@dataclass(frozen=True, eq=False)
class Objective:
    problem: Problem
    rows: Rows | None
    lower: np.ndarray
    upper: np.ndarray
    gauss_newton: bool = False  # stand JᵀJ in for the Hessian
    margins: tuple[sp.Expr, ...] = ()  # where one is negative on any row, the loss is undefined
    rounding: float = 0  # of terms that cancel in the loss, and so do not show in its size
    compiles_early: bool = True  # a small Gauss-Newton program, however few the rows

    @property
    def count(self) -> int:
        return self.rows.count if self.rows else 1

    @cached_property
    def bounded(self) -> bool:
        return self.lower.max() > -math.inf or self.upper.min() < math.inf

    @cached_property
    def bottom(self) -> float:
        """A loss below this is on its way to no minimum, as when every class is certain."""
        free = not (self.gauss_newton or self.bounded or self.problem.analysis.names_parameters)
        # A linear model reaches certainty at a finite point, on the edge of the domain.
        squashed = free and self.problem.analysis.is_probability and not self.problem.linear
        return _CERTAIN if squashed else -HUGE

    def is_bounded(self, k: int | None) -> bool:
        return k is not None and bool(np.isfinite([self.lower[k], self.upper[k]]).any())

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper) if self.bounded else theta

    def excludes(self, theta: np.ndarray) -> bool:
        return bool((theta < self.lower).any() or (theta > self.upper).any())

    def blocks(self, theta: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Which parameters a bound keeps from moving in a direction."""
        return ((theta <= self.lower) & (direction <= 0)) | (
            (theta >= self.upper) & (direction >= 0)
        )

    def filled(self, start: Mapping[int, float]) -> np.ndarray:
        """Start values, with those not given as near to zero as the bounds allow."""
        return self.clip(np.array([start.get(k, 0) for k in range(len(self.lower))], dtype=float))

    def holding(self, k: int, value: float) -> Objective:
        """The same loss, with one parameter pinned."""
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[k] = upper[k] = value
        return replace(self, lower=lower, upper=upper)

    @cached_property
    def _is_small(self) -> bool:
        """A small Gauss-Newton program compiles in milliseconds, and is run many times."""
        return self.gauss_newton and len(self.lower) <= 10 and bool(self.problem.squares)

    @cached_property
    def _bound(self) -> Bound | None:
        if self.rows and not self.rows.in_memory:
            return None
        block = self.rows.load() if self.rows else ()
        return bind_block(
            self.problem, block, compiled=(self._is_small and self.compiles_early) or None
        )

    def compiling(self) -> AbstractContextManager:
        """Get the machine code for these rows ready meanwhile."""
        block = self.rows.load() if self.rows and self.rows.in_memory else ()
        return compiling_ahead(self.problem, block, "gauss-newton" if self._is_small else None)

    def _derivatives(self, theta: np.ndarray, order: Order) -> tuple[np.ndarray, ...]:
        if self._bound:
            return self._bound.derivatives(theta, order)
        assert self.rows
        streamed = kernel(self.problem)
        sums = self.rows.reduce(partial(streamed.sums, theta, order=order), operator.add)
        return streamed.finish(theta, sums, self.count, order)

    def _is_beyond_margins(self, theta: np.ndarray) -> bool:
        if not (self.margins and self.rows):
            return False
        crossed = partial(_crossed, self.problem, self.margins, theta)
        if any(map(varies, self.margins)):
            return self.rows.reduce(crossed, operator.or_)
        return crossed(tuple(np.zeros((len(self.problem.columns), 1))))

    def value(self, theta: np.ndarray) -> float:
        # To compile the value by itself would take longer than it could save.
        order: Order = "gauss-newton" if self._is_small and self._bound else 0
        value = float(self._derivatives(theta, order)[0])
        return math.inf if math.isnan(value) or self._is_beyond_margins(theta) else value

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return self._derivatives(theta, 1)[1]

    def local(self, theta: np.ndarray) -> Local:
        order: Order = "gauss-newton" if self.gauss_newton else 2
        value, gradient, hessian = self._derivatives(theta, order)
        if self.bounded:
            # A slope may be infinite on a bound, as that of a square root is at zero.
            pressed = self.blocks(theta, -gradient) & np.isinf(gradient)
            gradient[pressed] = hessian[pressed] = hessian[:, pressed] = 0
        loss = float(value) if self.gauss_newton or np.isfinite(hessian).all() else math.inf
        loss = math.inf if self._is_beyond_margins(theta) else loss
        here = Local(theta, loss, gradient, hessian, self.rounding if self.rows else _BARE_NOISE)
        if self.rows and here.noise > abs(loss) > 0 and self.problem.has_kinks:
            # The estimate takes the loss to be quadratic, but a kink may lie within rounding.
            nudged = theta * (1 + TERM_ROUNDING * np.eye(len(theta)))
            measured = sum(abs(self.value(point) - loss) for point in nudged)
            here.noise = min(here.noise, measured + LOSS_ROUNDING * abs(loss))
        return here

    def root(self, here: Local) -> np.ndarray | None:
        """R with RᵀR the Hessian, by QR of the rows: it keeps the digits that squaring loses."""
        chain = curvature.hessian(self.problem, self.gauss_newton)
        if not (self.rows and chain):
            return None
        factor = chain.root(here.theta, self.rows)
        # The rows give the Hessian up to the loss's constant factor, which the trace tells.
        factor = factor * np.sqrt(here.hessian.trace() / (factor**2).sum())
        return factor if np.isfinite(factor).all() else None

    def resolution(self, theta: np.ndarray, loss: float) -> float:
        """About what the loss gains one standard error away from a minimum."""
        if not self.rows:
            return _BARE_RESOLUTION * abs(loss)
        if self.problem.likelihood:
            return 1 / 2
        if not self.problem.squares:
            perfect = replace(self.problem, prediction=self.problem.response)
            excess = loss - replace(self, problem=perfect).value(theta)
            loss = excess if 0 <= excess < math.inf else loss
        return abs(loss) / max(self.count - len(theta), 1)

    def on_sample(self, size: int) -> Objective:
        if not self.rows or self.count <= size:
            return self
        return replace(self, rows=from_block(self.rows.sample(size), self.rows.label))
