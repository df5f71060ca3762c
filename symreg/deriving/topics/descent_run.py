"""What the closed form predicts of descent on the data, beside a real run."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from symreg.core import tree as t
from symreg.deriving.claims import text
from symreg.deriving.context import Context
from symreg.deriving.minimum.open_form import learning_rate
from symreg.deriving.numbers import DIGITS, Number, stated
from symreg.document.blocks import Block, Display, Heading, Table, say

_ARRIVED = 1e-4  # of the first distance from the minimum
_LONGEST_RUN, _GLIMPSE = 100_000, 1000  # steps
_WORST_CONDITION = 1e10  # beyond it, floating point no longer gives six digits of λmin
_MOST_COLUMNS = 2


@dataclass(frozen=True)
class Prediction:
    """θ̂ + (I - ηH)ᵏ(θ⁰ - θ̂), along the eigenvectors of H."""

    best: np.ndarray
    start: np.ndarray
    values: np.ndarray
    vectors: np.ndarray
    rate: float

    def at(self, step: int) -> np.ndarray:
        parts = self.vectors.T @ (self.start - self.best)
        return self.best + self.vectors @ ((1 - self.rate * self.values) ** step * parts)

    def distance(self, point: np.ndarray, other: np.ndarray) -> float:
        """As a share of the whole way."""
        return float(np.linalg.norm(point - other) / np.linalg.norm(self.start - self.best))

    def arrived(self, point: np.ndarray) -> bool:
        return self.distance(point, self.best) <= _ARRIVED

    @property
    def steps(self) -> int:
        return bisect_left(range(10**14), True, key=lambda step: self.arrived(self.at(step)))


def sections(context: Context, low: t.Name, high: t.Name) -> Iterator[Block]:
    hessian, best = _bowl(context)
    values, vectors = np.linalg.eigh(hessian)
    resolved = values[0] * _WORST_CONDITION > values[-1]
    rate = 2 / (values[0] + values[-1]) if resolved else 1 / values[-1]
    start = np.zeros(len(best)) if best.any() else np.ones(len(best))
    prediction = Prediction(best, start, values, vectors, float(rate))
    symbol = learning_rate(context)
    facts = {high: values[-1], 2 / high: 2 / values[-1]}
    if resolved:
        facts = {low: values[0], **facts, replace(symbol, accent="star"): rate}
    yield Heading(say("descent_topic.run.heading"))
    yield Display(tuple(stated(name, _tidy(value)) for name, value in facts.items()))
    origin = str(int(start[0]))
    if resolved:
        steps = prediction.steps
        yield text(say("descent_topic.run.predicted", start=origin, steps=f"{steps:,}"))
    else:
        steps = _LONGEST_RUN + 1
        yield text(
            say("descent_topic.run.hopeless", low=low, high=high, start=origin, rate=1 / high)
        )
    yield from _compared(context, prediction, steps)


def _tidy(value: float) -> Number:
    """A short decimal where only rounding has kept it from being one."""
    short = Fraction(f"{value:.4g}")
    return short if abs(float(short) - value) <= 1e-13 * abs(value) else float(value)


def _bowl(context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian and the minimum."""
    problem = context.problem
    if context.rows is None:
        best = [context.value(context.solution[name]) for name in problem.theta]
        return np.array(problem.hessian, dtype=float), np.array(best, dtype=float)
    from symreg.kernels.quadratic import reduce_quadratic

    hessian = reduce_quadratic(problem, context.rows.reduce).hessian()
    return hessian, np.array(list(context.estimate.values()), dtype=float)


def _compared(context: Context, prediction: Prediction, steps: int) -> Iterator[Block]:
    def run(length: int) -> dict[int, np.ndarray]:
        assert context.descend
        path = context.descend(prediction.start.tolist(), prediction.rate, length) if length else {}
        return {0: prediction.start} | {step: np.array(point) for step, point in path.items()}

    path = run(steps if steps <= _LONGEST_RUN else _GLIMPSE)
    recorded = sorted(path)
    wanted = (0, 1, 2, *(10**k for k in range(1, 5)), recorded[-1])
    listed = t.unique(recorded[bisect_left(recorded, k)] for k in wanted if k <= recorded[-1])
    names = context.problem.theta[:_MOST_COLUMNS]
    sides = ("descent_topic.run.formula", "descent_topic.run.real")
    header = (say("descent_topic.run.step"), *(say(side, name=p) for p in names for side in sides))

    def cells(step: int) -> Iterator[str]:
        expected = prediction.at(step) if step else prediction.start
        for pair in zip(expected[: len(names)], path[step], strict=False):
            yield from (f"{value:.{DIGITS}g}" for value in pair)

    yield Table(header, tuple((f"{step:,}", *cells(step)) for step in listed))
    gap = max(prediction.distance(point, prediction.at(step)) for step, point in path.items())
    verdicts = [say("descent_topic.run.follows" if gap <= 1e-6 else "descent_topic.run.strays")]
    if steps <= _LONGEST_RUN:
        before = run(steps - 1)
        on_time = prediction.arrived(path[max(path)]) and not prediction.arrived(
            before[max(before)]
        )
        key = "on_time" if on_time else "off_time"
        verdicts.append(say(f"descent_topic.run.{key}", steps=f"{steps:,}"))
    else:
        verdicts.append(say("descent_topic.run.cut_short", steps=f"{recorded[-1]:,}"))
    yield text(*verdicts)
