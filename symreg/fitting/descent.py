"""Gradient descent, stochastic gradient descent and Adam: set up the loop, run it, judge it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from symreg.core.errors import MathError, printable
from symreg.data import Block
from symreg.fitting import structure
from symreg.fitting.diagnosis import Finding
from symreg.fitting.objective import Objective
from symreg.fitting.outcome import Diverged, Outcome, Settings
from symreg.fitting.walkers import QuadraticWalker, RowWalker, Walker
from symreg.kernels import bind_block

_RECORDS = 32  # in one leg of a run on whole batches


def run_descent(objective: Objective, settings: Settings, validation: Block | None) -> Outcome:
    problem, method = objective.problem, settings.method or "gd"
    walker: Walker
    if method == "gd" and problem.is_quadratic:
        walker = QuadraticWalker(objective, settings)
    else:
        walker = RowWalker(objective, settings)
    path, history, recorded = [walker.theta], [walker.value(walker.theta)], [0]
    if not math.isfinite(history[0]):
        raise MathError("the loss is undefined where descent starts. Give other --start values.")
    target = walker.minimum_near(walker.theta)
    convex = bool(structure.predictor(problem))
    if target.hopeless and convex:
        raise MathError(target.flaw)
    arrived = _arrival(walker, target, history[0])

    limit, done, arrivals, diverged = _limit(walker, settings), 0, 0, False
    with _progress(settings.progress, limit) as show:
        while done < limit and arrivals < 2 and not diverged:
            stride, count = _leg(walker, done, limit)
            points, periods = walker.advance(stride, count)
            losses = [walker.value(point) for point in points]
            done += stride * count
            show(done)
            if settings.rate is None and walker.reconsider(history[-1], losses[-1]):
                continue
            finite = next((k for k, loss in enumerate(losses) if not loss < 1e300), len(losses))
            path += list(points[:finite])
            history += losses[:finite]
            recorded += [recorded[-1] + period for period in periods[:finite]]
            blown = history[-1] - history[0] > 1e6 * (abs(history[0]) + abs(target.loss))
            diverged = finite < len(losses) or blown
            if settings.epochs is None:
                arrivals = arrivals + 1 if arrived(path[-1], history[-1], 1e-2) else 0
                arrivals += 2 * (not walker.stochastic and sum(periods[-1:]) < stride)

    theta, loss = path[-1], history[-1]
    outcome = Outcome(
        theta,
        loss,
        False,
        method,
        steps=recorded[-1] * walker.steps_per_epoch,
        path=np.array(path),
        history=np.array(history),
        recorded=np.array(recorded),
        rate=walker.rate,
        stable_rate=walker.stable_rate(None if target.flaw else target.theta),
        quadratic=walker.quadratic,
    )
    if validation is not None:
        held_out = bind_block(problem, validation)
        outcome = replace(outcome, validation_history=np.array([held_out.value(p) for p in path]))
    unstable = settings.rate and settings.rate > (outcome.stable_rate or math.inf) * (1 + 1e-12)
    if diverged or (unstable and loss > history[0]):
        raise Diverged(_divergence(outcome), outcome)
    if not arrived(theta, loss, 1) and not walker.quadratic:
        # Descent may have made for another minimum than the one nearest to its start.
        target = walker.minimum_near(theta)
        if target.hopeless:
            raise Diverged(target.flaw, outcome)
        arrived = _arrival(walker, target, history[0])
    if arrived(theta, loss, 1):
        return replace(outcome, converged=True)
    return replace(outcome, reason=_shortfall(outcome, target, walker, settings))


def _limit(walker: Walker, settings: Settings) -> int:
    """The most epochs to run. On whole batches, an epoch is a step."""
    limits = [settings.epochs] if settings.epochs else []
    if settings.max_steps:
        limits.append(max(1, settings.max_steps // walker.steps_per_epoch))
    return min(limits, default=walker.default_epochs)


def _leg(walker: Walker, done: int, limit: int) -> tuple[int, int]:
    """The epochs between records, and how many records, before the next look at the run."""
    if walker.stochastic:
        return min(1 + limit // 10_001, limit - done), 1
    stride = max(1, min(done // _RECORDS, limit // 200, limit - done))
    return stride, min(_RECORDS, (limit - done) // stride)


def _arrival(
    walker: Walker, target: Finding, first: float
) -> Callable[[np.ndarray, float, float], bool]:
    """A test for having reached a minimum, with a factor on its tolerance."""
    if target.flaw:
        return lambda theta, loss, strictness: False
    fall = abs(first - target.loss)
    if walker.noisy:
        # Noisy steps never settle, so ask for a third of a standard error.
        slack = 0.1 * walker.objective.resolution(target.theta, target.loss) + 1e-12 * fall
        return lambda theta, loss, strictness: abs(loss - target.loss) <= strictness * slack
    there = walker.local(target.theta)
    floor = 1e-9 * (there.size + math.sqrt(fall)) / there.scale
    slack = 1e-8 * abs(target.loss) + 1e-12 * fall + 1e3 * there.noise

    def arrived(theta: np.ndarray, loss: float, strictness: float) -> bool:
        tolerance = strictness * np.fmax(1e-6 * abs(target.theta), floor)
        return bool((abs(theta - target.theta) <= tolerance).all()) and loss - target.loss <= slack

    return arrived


def _divergence(outcome: Outcome) -> str:
    opening = f"descent diverged at rate {outcome.rate:.6g}."
    if not outcome.stable_rate or outcome.stable_rate > (outcome.rate or 0):
        return f"{opening} Lower it, or omit --rate to have one derived."
    where = "Near the minimum" if not outcome.quadratic else "On these data"
    about = "about " * (outcome.method == "sgd")
    return f"{opening} {where} it is stable below {about}{outcome.stable_rate:.5g}; omit --rate to have one derived."


def _shortfall(outcome: Outcome, target: Finding, walker: Walker, settings: Settings) -> str:
    if target.flaw:
        return target.flaw
    assert outcome.recorded is not None
    unit, option = ("epochs", "--epochs") if walker.stochastic else ("steps", "--max-steps")
    k = int(
        np.argmax(
            abs(outcome.theta - target.theta) / (abs(target.theta) + abs(outcome.theta) + 1e-300)
        )
    )
    state = (
        f"after {outcome.recorded[-1]:,} {unit}, {printable(walker.objective.problem.parameters[k])} is "
        f"{outcome.theta[k]:.7g}, and at the minimum it is {target.theta[k]:.7g}."
    )
    if settings.rate is None:
        return f"{state} Raise {option}, or omit --method."
    if outcome.stable_rate and settings.rate >= outcome.stable_rate * (1 - 1e-12):
        return f"{state} Descent oscillates unless the rate is below {outcome.stable_rate:.5g}."
    lower = " or lower the rate" * walker.noisy
    return f"{state} Raise {option}{lower}, or omit --rate to have one derived."


@contextmanager
def _progress(wanted: bool, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on the standard error stream, which appears once a run has proved long."""
    began, bars = time.monotonic(), []
    with ExitStack() as stack:

        def show(done: int) -> None:
            if wanted and not bars and time.monotonic() - began > 2:
                from rich.console import Console
                from rich.progress import Progress

                bars.append(
                    stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                )
                bars[0].add_task("descending", total=total)
            for bar in bars:
                bar.update(bar.task_ids[0], completed=done)

        yield show
