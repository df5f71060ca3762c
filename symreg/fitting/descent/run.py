"""Gradient descent, stochastic gradient descent and Adam: run the loop, and judge where it ends."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from symreg.core.errors import MathError, printable
from symreg.data import Bar, Block
from symreg.fitting.descent.walkers import QuadraticWalker, RowWalker, Walker
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Diverged, Finding, Outcome, Settings
from symreg.kernels import bind_block

_EVERY_STEP = 256  # steps that are recorded one by one


@dataclass(frozen=True, eq=False)
class _Goal:
    """A checked minimum, and how near to it counts as there. It steers nothing."""

    minimum: Finding
    slack: float  # in the loss
    tolerance: np.ndarray | float = math.inf  # in each parameter

    def is_reached(self, theta: np.ndarray, loss: float, share: float = 1) -> bool:
        near = (abs(theta - self.minimum.theta) <= share * self.tolerance).all()
        return bool(near and abs(loss - self.minimum.loss) <= share * self.slack)


def run_descent(objective: Objective, settings: Settings, validation: Block | None) -> Outcome:
    problem = objective.problem
    reduced = settings.method == "gd" and problem.is_quadratic
    walker = QuadraticWalker(objective, settings) if reduced else RowWalker(objective, settings)
    [first] = walker.values(walker.theta[None])
    if not math.isfinite(first):
        raise MathError("the loss is undefined where descent starts. Give other --start values.")
    goal = _goal(walker, walker.theta, first)
    if goal.minimum.hopeless and problem.analysis.linear_predictor:
        raise MathError(goal.minimum.flaw)

    outcome, exploded = _walk(walker, settings, goal, first)
    if validation is not None and outcome.path is not None:
        losses = list(map(bind_block(problem, validation).value, outcome.path))
        outcome = replace(outcome, validation_history=np.array(losses))
    unstable = (settings.rate or 0) > (outcome.stable_rate or math.inf) * (1 + 1e-12)
    if exploded or (unstable and outcome.loss > first):
        raise Diverged(_divergence(outcome, unstable), outcome)
    if not (reduced or goal.is_reached(outcome.theta, outcome.loss)):
        # Descent may have made for another minimum than the one nearest to its start.
        goal = _goal(walker, outcome.theta, first)
        if goal.minimum.hopeless:
            raise Diverged(goal.minimum.flaw, outcome)
    if goal.is_reached(outcome.theta, outcome.loss):
        return replace(outcome, converged=True)
    reason = goal.minimum.flaw or _shortfall(outcome, goal.minimum.theta, walker, settings)
    return replace(outcome, reason=reason)


def _goal(walker: Walker, theta: np.ndarray, first: float) -> _Goal:
    minimum = walker.minimum_near(theta)
    if minimum.flaw:
        return _Goal(minimum, -1)
    fall = abs(first - minimum.loss)
    there = walker.local(minimum.theta)
    rounding = 1e-12 * fall + 1e3 * there.noise
    if walker.noisy:
        # Noisy steps never settle, so ask for a third of a standard error.
        resolution = walker.objective.resolution(minimum.theta, minimum.loss)
        return _Goal(minimum, 0.1 * resolution + rounding)
    slack = 1e-8 * abs(minimum.loss) + rounding
    floor = 1e-9 * (there.size + math.sqrt(fall)) / there.scale
    return _Goal(minimum, slack, np.fmax(1e-6 * abs(minimum.theta), floor))


def _walk(walker: Walker, settings: Settings, goal: _Goal, first: float) -> tuple[Outcome, bool]:
    """Run in legs, recording ever more thinly. Also says whether the loss exploded."""
    path, history, recorded = [walker.theta], [first], [0]
    ceiling = first + 1e6 * (abs(first) + abs(goal.minimum.loss))
    cap = settings.max_steps and math.ceil(settings.max_steps / walker.steps_per_epoch)
    limit = min(filter(None, (settings.epochs, cap)), default=walker.default_epochs)
    done, arrivals, exploded = 0, 0, False
    with Bar("Descending", limit) as bar:
        # One more leg after arriving wins the remaining digits.
        while done < limit and arrivals < 2 and not exploded:
            stride, count = _leg(walker, done, limit)
            points, moving = walker.advance(stride, count)
            if settings.epochs:
                moving = stride * count
            points = points[: math.ceil(moving / stride)]
            losses = walker.values(points)
            if losses and not settings.rate and walker.reconsider([history[-1], *losses]):
                continue
            done += stride * count
            bar.advance(stride * count)
            kept = int(np.cumprod(np.abs(losses) < 1e300).sum())
            path.extend(points[:kept])
            history.extend(losses[:kept])
            recorded += [recorded[-1] + min(stride * k, moving) for k in range(1, kept + 1)]
            exploded = kept < len(losses) or history[-1] > ceiling
            if moving < stride * count:
                break
            if not settings.epochs:
                arrivals = arrivals + 1 if goal.is_reached(path[-1], history[-1], 0.01) else 0
    outcome = Outcome(
        path[-1],
        history[-1],
        converged=False,
        method=settings.method or "gd",
        steps=recorded[-1] * walker.steps_per_epoch,
        path=np.array(path),
        history=np.array(history),
        recorded=np.array(recorded),
        rate=walker.rate,
        stable_rate=None if goal.minimum.flaw else walker.stable_rate(goal.minimum.theta),
        quadratic=walker.quadratic,
    )
    return outcome, exploded


def _leg(walker: Walker, done: int, limit: int) -> tuple[int, int]:
    """The epochs between records, and how many records. On whole batches an epoch is a step."""
    if walker.stochastic:
        return min(1 + limit // 10_001, limit - done), 1
    length = min(max(walker.shortest_leg, min(done, limit // 8)), limit - done, walker.longest_leg)
    if done < _EVERY_STEP:
        return 1, min(length, _EVERY_STEP)
    stride = 1 + length // 32
    return stride, length // stride


def _divergence(outcome: Outcome, unstable: bool) -> str:
    advice = "Lower it, or"
    if unstable:
        where = "On these data" if outcome.quadratic else "Near the minimum"
        about = "about " * (outcome.method == "sgd")
        advice = f"{where} it is stable below {about}{outcome.stable_rate:.5g};"
    return f"descent diverged at rate {outcome.rate:.6g}. {advice} omit --rate to have one derived."


def _shortfall(outcome: Outcome, minimum: np.ndarray, walker: Walker, settings: Settings) -> str:
    unit, option = ("epoch", "--epochs") if walker.stochastic else ("step", "--max-steps")
    k = np.nan_to_num(abs(outcome.theta - minimum) / (abs(minimum) + abs(outcome.theta))).argmax()
    count = outcome.steps // walker.steps_per_epoch
    state = (
        f"after {count:,} {unit}{'s' * (count != 1)}, "
        f"{printable(walker.objective.problem.parameters[k])} is {outcome.theta[k]:.7g}, "
        f"and at the minimum it is {minimum[k]:.7g}."
    )
    if settings.rate is None:
        return f"{state} Raise {option}, or omit --method."
    if outcome.stable_rate and settings.rate >= outcome.stable_rate * (1 - 1e-12):
        return f"{state} Descent oscillates unless the rate is below {outcome.stable_rate:.5g}."
    change = ", change the rate" * walker.noisy
    return f"{state} Raise {option}{change}, or omit --rate to have one derived."
