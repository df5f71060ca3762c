"""L-BFGS, for problems too large or too degenerate for Newton. It finds a stationary point."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from symreg.data import Bar
from symreg.fitting.arrays.objective import AT_INFINITY, ArrayObjective, has_kinks
from symreg.fitting.arrays.scaling import Scaling
from symreg.fitting.methods import QUASI_NEWTON
from symreg.fitting.minima.diagnosis import out_of_steps
from symreg.fitting.outcome import Outcome
from symreg.fitting.tolerances import HUGE

STEPS = 10_000
# The slope is relative: the share by which the loss changes, for each share that an entry does.
STATIONARY = 1e-4  # a network's loss is so flat that far less is out of reach
_SETTLED = 1e-8  # what is aimed at where the minimum is a single point
_NEARLY_EXACT = 1e-6  # a loss below this share of its first value is judged against that share
_UNEXPLAINED = 0.3  # and for a network, one below this share of a constant's
_STALLED = 1e-7  # the share of the loss that a round must gain, for another to follow
_STALLED_AT_KINK = 1e-4  # a network with relu creeps from kink to kink for ever
_LEVEL = 1e-3  # the most that a round may gain where a network has levelled off
_ROUND = 100  # steps over which that is measured at a kink, where the slope never vanishes
_MEMORY = 20  # pairs of vectors that stand for the curvature


def relative_slope(
    objective: ArrayObjective, theta: np.ndarray, gradient: np.ndarray, loss: float, first: float
) -> float:
    """A network's weights may grow without end as its units saturate, and its loss may near 0.
    So its slope is by the standardised entries, and against the loss of a constant."""
    if objective.bounded:
        gradient = np.where(objective.blocks(theta, -gradient), 0, gradient)
    slope = abs(objective.scaled(Scaling.slope, gradient))
    if objective.is_network:
        return float(
            slope.max() and slope.max() / max(abs(loss), _UNEXPLAINED * objective.typical_loss)
        )
    away = theta - objective.scaling.origin[objective.free]
    change = (slope * np.maximum(abs(objective.scaled(Scaling.coordinates, away)), 1)).max()
    return float(change and change / max(abs(loss), _NEARLY_EXACT * abs(first - loss)))


def least_slope(theta: np.ndarray, gradient: np.ndarray, lasso: np.ndarray) -> np.ndarray:
    """The smallest subgradient of the loss plus Σ lasso·|theta|."""
    shrunk = np.sign(gradient) * np.maximum(abs(gradient) - lasso, 0)
    return np.where(theta == 0, shrunk, gradient + lasso * np.sign(theta))


@dataclass
class _Walk:
    """The loss in L-BFGS's own variables: theta standardised, and then the negative part of each
    entry under a lasso, which makes that penalty smooth. It keeps the lowest point so far."""

    smooth: ArrayObjective
    lasso: np.ndarray
    theta: np.ndarray
    gradient: np.ndarray = field(init=False)
    loss: float = math.inf

    def __post_init__(self) -> None:
        self.split = np.flatnonzero(self.lasso)
        self.units = self.smooth.scaling.units[self.smooth.free]
        self(self.point)
        self.first = self.loss

    def _variables(self, scaled: np.ndarray, other: np.ndarray) -> np.ndarray:
        scaled[self.split] = np.maximum(scaled[self.split], 0)
        return np.r_[scaled, np.maximum(-other[self.split], 0)]

    @property
    def point(self) -> np.ndarray:
        scaled = self.smooth.scaled(Scaling.coordinates, self.theta)
        return self._variables(scaled.copy(), scaled)

    @property
    def bounds(self) -> np.ndarray | None:
        """No entry that has a bound or a lasso is shifted."""
        if not (self.smooth.bounded or len(self.split)):
            return None
        low, high = self.smooth.lower / self.units, self.smooth.upper / self.units
        return np.column_stack(
            [self._variables(low.copy(), high), self._variables(high.copy(), low)]
        )

    @property
    def slope(self) -> float:
        gradient = (
            least_slope(self.theta, self.gradient, self.lasso) if len(self.split) else self.gradient
        )
        return relative_slope(self.smooth, self.theta, gradient, self.loss, self.first)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        units, split, size = self.units[self.split], self.split, len(self.theta)
        scaled, negative = point[:size].copy(), point[size:]
        penalty = self.lasso[split] @ ((scaled[split] + negative) * units)
        scaled[split] -= negative
        theta = self.smooth.clip(self.smooth.scaled(Scaling.step, scaled))
        value, gradient = self.smooth.value_and_gradient(theta)
        if value == math.inf:  # a line search cannot interpolate with infinity
            return self.loss + 10 * (abs(self.loss) + 1), np.zeros(len(point))
        if value + penalty <= self.loss:
            self.theta, self.loss, self.gradient = theta, value + penalty, gradient
        slope, pull = self.smooth.scaled(Scaling.slope, gradient), self.lasso[split] * units
        mirrored = pull - slope[split]
        slope[split] += pull
        return value + penalty, np.concatenate([slope, mirrored])


def quasi_newton(objective: ArrayObjective, theta: np.ndarray, limit: int | None) -> Outcome:
    from scipy.optimize import Bounds, minimize

    walk = _Walk(*objective.without_lasso(), theta)
    aim = STATIONARY if objective.is_network else _SETTLED
    kinked, budget, losses = has_kinks(walk.smooth.problem), limit or STEPS, list[float]()
    bounds = None if (ends := walk.bounds) is None else Bounds(*ends.T)

    def gained(before: float) -> bool:
        least = _STALLED_AT_KINK if kinked and objective.is_network else _STALLED
        return before - walk.loss > least * max(abs(walk.loss), _NEARLY_EXACT * abs(walk.first))

    def still_falls() -> bool:
        """A network's slope may dip on the way down, so its loss must have levelled off too."""
        before = losses[max(0, len(losses) - _ROUND)]
        size = max(abs(walk.loss), _NEARLY_EXACT * abs(walk.first))
        return objective.is_network and before - walk.loss > _LEVEL * size and walk.slope > _SETTLED

    def watch(_: np.ndarray) -> None:
        losses.append(walk.loss)
        bar.advance(1)
        crawling = kinked and len(losses) % _ROUND == 0 and not gained(losses[-_ROUND])
        if (walk.slope <= aim and not still_falls()) or crawling or walk.loss < -HUGE:
            raise StopIteration

    before = math.inf
    with Bar("Descending", budget) as bar:
        # Starting again forgets a curvature that has gone wrong.
        while walk.slope > aim and len(losses) < budget and gained(before) and walk.loss > -HUGE:
            before, left = walk.loss, budget - len(losses)
            options = {
                "maxiter": left,
                "maxfun": 20 * left + 100,
                "maxcor": _MEMORY,
                "ftol": 0,
                "gtol": 0,
            }
            minimize(
                walk,
                walk.point,
                jac=True,
                method="L-BFGS-B",
                bounds=bounds,
                callback=watch,
                options=options,
            )
    flaw = ""
    if walk.loss < -HUGE or abs(walk.theta).max() > HUGE:
        flaw = AT_INFINITY
    elif walk.slope > STATIONARY and len(losses) >= budget:
        flaw = out_of_steps(len(losses))
    elif walk.slope > STATIONARY and kinked and not objective.is_network:
        flaw = (
            "no minimum was confirmed: the steps stalled at a kink of the loss. Write it as a "
            "regression, such as y = w @ x with --loss mae, or use a smooth loss."
        )
    elif walk.slope > STATIONARY and not kinked:
        flaw = (
            "no stationary point was found: the steps stalled where the loss still slopes. "
            "Add a penalty, or try another --seed."
        )
    return Outcome(
        objective.whole(walk.theta),
        walk.loss,
        not flaw,
        QUASI_NEWTON,
        len(losses),
        flaw,
        history=np.array([walk.first, *losses]),
        recorded=np.arange(len(losses) + 1),
        only_stationary=True,
    )
