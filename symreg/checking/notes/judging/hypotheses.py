"""Whether a line follows from a set of equations, tested at numerical solutions of the set."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product

import numpy as np

from symreg.checking.descent import lambdified
from symreg.checking.formulas import gradient_entry
from symreg.checking.points import MP, Point, close, generated, is_multiple, small_points
from symreg.core import tree as t
from symreg.core.problem import Problem
from symreg.core.symbolic import to_sympy

System = tuple[t.Node, ...]  # trees that are all zero

MAX_HYPOTHESES = 10
NEWTON_STEPS = 40
REFINING_STEPS = 8
DIFFERENCE_STEP = 1e-5  # relative; near the cube root of the rounding, as central differences need
JACOBIAN_ACCURACY = 1e-10  # of those differences; smaller singular values and steps are noise
NEAR_ROOT = 1e-3  # a larger residual means that the steps stalled away from a root
AT_ROOT = 1e-40  # below what `close` takes for zero, so the residual never decides a verdict


def find_root(system: System, start: Point, unknowns: Sequence[t.Name]) -> Point | None:
    """A point near `start` at which every tree is zero, by Newton's method with least-norm steps.

    With the responses among the unknowns there is always one nearby, whatever the model. The
    steps are found in floating point, and the last few correct residuals found in high precision.
    """
    function = _function(system, tuple(start.values), start.n)
    cuts = np.cumsum([len(start.values[name]) for name in unknowns])

    def gaps(trials: np.ndarray) -> np.ndarray:
        values = {name: np.array(held, float) for name, held in start.values.items()}
        values |= dict(zip(unknowns, np.hsplit(trials, cuts[:-1]), strict=True))
        return np.hstack([gap + np.zeros((len(trials), 1)) for gap in function(*values.values())])

    here = np.hstack([start.values[name] for name in unknowns]).astype(float)
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS):
            nudges = np.diag(DIFFERENCE_STEP * (abs(here) + 0.01))
            jacobian = (gaps(here + nudges) - gaps(here - nudges)).T / (2 * nudges.diagonal())
            if not (np.isfinite(jacobian).all() and np.isfinite(gap := gaps(here[None])[0]).all()):
                return None
            step = np.linalg.lstsq(jacobian, gap, rcond=JACOBIAN_ACCURACY)[0]
            here = here - step
            if abs(step).max() <= JACOBIAN_ACCURACY * abs(here).max():
                break
        else:
            return None
    precise = np.array([MP.mpf(value) for value in here.tolist()])
    for _ in range(REFINING_STEPS):
        point = start.moved(
            dict(zip(unknowns, map(list, np.split(precise, cuts[:-1])), strict=True))
        )
        gap = np.array([float(point(tree)) for tree in system])
        if not AT_ROOT < abs(gap).max() < NEAR_ROOT:
            return point if abs(gap).max() <= AT_ROOT else None
        precise = precise - np.linalg.lstsq(jacobian, gap, rcond=JACOBIAN_ACCURACY)[0]
    return None


@lru_cache(maxsize=16)
def _function(system: System, names: tuple[t.Name, ...], n: int) -> Callable[..., list[np.ndarray]]:
    return lambdified([to_sympy(tree) for tree in system], names, n)


class Hypotheses:
    """Sets of equations under which a line may hold.

    One is the gradient set to zero. The others follow from the writer's earlier mistakes.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.gradient = tuple(gradient_entry(problem, k) for k in range(len(problem.theta)))
        self.mistaken: list[System] = []
        self._found: dict[tuple[System, int], list[Point]] = {}

    def points(self, system: System, rows: int = 0) -> list[Point]:
        """A few unrelated solutions. If `rows` is given the inputs are unknowns too."""
        if (system, rows) not in self._found:
            problem, theta = self.problem, set(self.problem.theta)
            inputs = rows or any(theta.isdisjoint(t.names(tree)) for tree in system)
            free = [c.name for c in problem.columns if inputs or c not in problem.input_columns]
            starts = generated(problem, *system, rows=rows or len(theta) + 2, step=not rows)
            tried = (
                find_root(system, start, [*problem.theta, *free]) for start in islice(starts, 8)
            )
            self._found[system, rows] = list(islice(filter(None, tried), 3 if free else 8))
        return self._found[system, rows]

    @property
    def stationary(self) -> list[Point]:
        return self.points(self.gradient)

    def holds(self, system: System, left: t.Node, right: t.Node) -> bool | None:
        """None if that cannot be told. A bare objective may have several stationary points."""
        known = (p for p in self.points(system) if set(t.names(left, right)) <= set(p.values))
        found = [close(p(left), p(right)) for p in known if p.defines(left, right)]
        return (all if self.problem.columns else any)(found) if found else None

    def is_stationary(self, left: t.Node, right: t.Node) -> bool | None:
        found = self.holds(self.gradient, left, right)
        if found is None:  # a gradient made of steps has no root that Newton's method can find
            gaps = product((left - right, right - left), self.gradient)
            return any(is_multiple(gap, slope, self.problem) for gap, slope in gaps) or None
        return found

    def follows_from_mistakes(self, left: t.Node, right: t.Node) -> bool:
        return any(self.holds(system, left, right) for system in self.mistaken)

    def add(self, system: Sequence[t.Node]) -> None:
        if not any(map(t.varies, system)):
            self.mistaken = list(t.unique([tuple(system), *self.mistaken]))[:MAX_HYPOTHESES]

    def suppose(self, difference: t.Node) -> None:
        """Take a wrong equation, difference = 0, in place of each equation in turn.

        One with no parameter in it is about the data, and is added to them instead.
        """
        for system in [self.gradient, *self.mistaken[:2]]:
            if set(self.problem.theta).isdisjoint(t.names(difference)):
                self.add([*system, difference])
                continue
            for k in range(min(len(self.gradient), MAX_HYPOTHESES)):
                self.add([*system[:k], difference, *system[k + 1 :]])

    def small_minima(self) -> Iterator[Point]:
        """Minima that can be checked on paper."""
        problem = self.problem
        if problem.is_quadratic and len(problem.theta) <= 3:
            for start in islice(small_points(problem, fewest=len(problem.theta) + 1), 10):
                if point := find_root(self.gradient, start, problem.theta):
                    yield point
