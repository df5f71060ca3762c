"""An array problem's loss, as a function of the entries that are free to move."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from symreg.core import tree as t
from symreg.core.functions import N
from symreg.core.problem import Problem
from symreg.core.symbolic import to_sympy
from symreg.data import Rows
from symreg.fitting.arrays.design import design_of, first_class
from symreg.fitting.arrays.entries import Entries, entries_of
from symreg.fitting.arrays.scaling import Scaling, scaling
from symreg.fitting.objective import Local, Objective
from symreg.fitting.outcome import Settings
from symreg.fitting.tolerances import HUGE, INVOLVED, TERM_ROUNDING
from symreg.kernels.bound import Order

AT_INFINITY = (
    "the minimum is at infinity: the loss does not stop falling. Add a penalty, or give --bounds."
)
_KINKS = ("abs", "norm1", "relu", "max", "min", "where", "sign")
_SIZES = 4.0 ** np.arange(-20, 21)
_SAMPLE = 2000  # rows, which show the size of each input


@dataclass(frozen=True, eq=False)
class ArrayObjective(Objective):
    """Its theta holds only the `free` entries. The others are 0, or mirror one that is free."""

    free: np.ndarray = field(default_factory=partial(np.zeros, 0, int))
    symmetric: tuple[t.Name, ...] = ()  # matrices that are kept symmetric and positive definite

    @staticmethod
    def of(
        problem: Problem, rows: Rows | None, lower: np.ndarray, upper: np.ndarray
    ) -> ArrayObjective:
        free = free_places(problem)
        found = ArrayObjective(problem, rows, lower[free], upper[free], free=free)
        if symmetric := found._covariances():
            free = np.setdiff1d(free, replace(found, symmetric=symmetric)._mirrors[0])
        return ArrayObjective(
            problem, rows, lower[free], upper[free], free=free, symmetric=symmetric
        )

    def _covariances(self) -> tuple[t.Name, ...]:
        """The matrices under a determinant whose gradient is symmetric where they are.

        Among all matrices a covariance is only a saddle, and the loss has no minimum.
        """
        parts, places = set(t.walk(self.problem.written_out)), self.layout.places
        under = (p.args[0] for p in parts if isinstance(p, t.Call) and p.function.endswith("det"))
        last = {t.factors_of(matrix)[-1] for matrix in under}  # the Σ of det(2πΣ)
        names = [name for name in places if name in last]
        if not names:
            return ()
        theta = np.random.default_rng(0).uniform(0.5, 1, self.layout.size)
        for name in names:
            root = theta[places[name]]
            theta[places[name]] = root @ root.T / len(root) + np.eye(len(root))
        slopes = self.whole(self.gradient(theta[self.free]))
        pairs = ((name, slopes[places[name]]) for name in names)
        return tuple(n for n, g in pairs if abs(g - g.T).max() <= INVOLVED * abs(g).max())

    @cached_property
    def _mirrors(self) -> np.ndarray:
        """The places below the diagonals of the symmetric matrices, and those opposite them."""
        found = [np.zeros((2, 0), int)]
        for places in map(self.layout.places.__getitem__, self.symmetric):
            below = np.tril_indices(len(places), -1)
            found.append(np.array([places[below], places.T[below]]))
        return np.hstack(found)

    @cached_property
    def _positive(self) -> np.ndarray:
        """The places of parameters that are such an argument of a distribution as its sd."""
        ranges = self.problem.likelihood.law.restricted if self.problem.likelihood else {}
        own = (places.ravel() for name, places in self.layout.places.items() if name in ranges)
        return np.concatenate([np.zeros(0, int), *own])

    @cached_property
    def layout(self) -> Entries:
        return entries_of(self.problem)

    @property
    def count(self) -> int:
        return (self.rows and self.rows.count) or 1

    @cached_property
    def bottom(self) -> float:
        return -HUGE

    def whole(self, theta: np.ndarray) -> np.ndarray:
        if len(theta) == self.layout.size:
            return theta
        found = np.zeros(self.layout.size)
        found[self.free] = theta
        found[self._mirrors[0]] = found[self._mirrors[1]]
        return found

    def _derivatives(self, theta: np.ndarray, order: Order) -> tuple[np.ndarray, ...]:
        value, *rest = super()._derivatives(whole := self.whole(theta), order)
        for name in self.symmetric:
            matrix = whole[self.layout.places[name]]
            if not (np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 0):
                value = value * np.nan
        if (whole[self._positive] <= 0).any():
            value = value * np.nan
        if len(theta) == self.layout.size:
            return value, *rest
        below, above = self._mirrors
        for part in (*rest, *(hessian.T for hessian in rest[1:])):
            part[above] += part[below]
        return value, *(part[np.ix_(*[self.free] * part.ndim)] for part in rest)

    def value_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self._derivatives(theta, 1)
        return float(value) if np.isfinite(value + gradient.sum()) else math.inf, gradient

    def local(self, theta: np.ndarray) -> Local:
        value, gradient, hessian = self._derivatives(theta, 2)
        loss = float(value) if np.isfinite(hessian).all() else math.inf
        return Local(
            theta, loss, gradient, hessian, 0 if self.problem.response else TERM_ROUNDING**2
        )

    def root(self, here: Local) -> None:
        return None

    @cached_property
    def scaling(self) -> Scaling:
        """Of all the entries, and not only of those that are free."""
        is_loose = np.ones(self.layout.size, bool)
        is_loose[self.free] = np.isinf(self.lower) & np.isinf(self.upper)
        for name, _ in lasso_apart(self.problem)[1]:
            is_loose[self.layout.places[name]] = False
        sample = self.rows.sample(_SAMPLE) if self.rows and self.problem.response else ()
        found = scaling(self.problem, sample, is_loose)
        if len(positive := self._positive):  # each starts at the size that suits a constant

            def loss_at(size: float) -> float:
                found.origin[positive] = size
                return self.value(found.origin[self.free])

            found.origin[positive] = found.units[positive] = min(_SIZES, key=loss_at)
        return found

    def scaled(
        self, change: Callable[[Scaling, np.ndarray], np.ndarray], a: np.ndarray
    ) -> np.ndarray:
        """One of the maps of a `Scaling`, on the free entries."""
        found = change(self.scaling, self.whole(a))
        return found if len(a) == len(found) else found[self.free]

    def start(self, settings: Settings) -> np.ndarray:
        """Zero for a linear predictor. Otherwise small random numbers, which break symmetry."""
        rng = np.random.default_rng(settings.seed)
        drawn, unit = np.zeros(self.layout.size), np.ones(self.layout.size)
        for places in self.layout.places.values():
            drawn[places] = rng.normal(size=places.shape) / math.sqrt(max(places.shape, default=4))
            if places.ndim == 2 and len(places) == len(places.T):
                unit[places] = np.eye(len(places))
        origin, drawn[self._positive] = self.scaling.origin, 0
        # The last serves a variance or a covariance matrix, which must be positive.
        choices = [origin.copy()] * bool(design_of(self.problem))
        choices += [origin + self.scaling.step(drawn), unit]
        calls = {getattr(part, "function", "") for part in t.walk(self.problem.written_out)}
        for choice in reversed(choices) if calls & {"det", "logdet"} else choices:
            choice[list(settings.start)] = list(settings.start.values())
            if self.value_and_gradient(theta := self.clip(choice[self.free]))[0] < math.inf:
                break
        return theta

    @property
    def is_network(self) -> bool:
        return self.layout.has_hidden_axis and self.problem.response is not None

    @cached_property
    def typical_loss(self) -> float:
        """That at the default start, which for a network is about that of a constant."""
        return abs(self.value(self.start(Settings())))

    def without_lasso(self) -> tuple[ArrayObjective, np.ndarray]:
        """The loss without its terms λ·norm1(w), and the λ of each entry."""
        smooth, terms = lasso_apart(self.problem)
        weights = np.zeros(self.layout.size)
        for name, weight in terms:
            weights[self.layout.places[name]] += float(to_sympy(weight).xreplace({N: self.count}))
        rest = replace(self, problem=smooth)
        vars(rest)["scaling"] = self.scaling
        return rest, weights[self.free]


def free_places(problem: Problem) -> np.ndarray:
    is_free = np.ones(entries_of(problem).size, bool)
    for places in first_class(problem).values():
        is_free[places] = False
    return np.flatnonzero(is_free)


def lasso_apart(problem: Problem) -> tuple[Problem, list[tuple[t.Name, t.Node]]]:
    """The problem without its terms λ·norm1(w), and each w with its λ."""
    norms = {t.call("norm1", name): name for name in problem.theta}
    kept, found = [], []
    for term in t.terms_of(problem.objective):
        own = [part for part in t.walk(term) if part in norms]
        symbol = t.Name("`norm`")
        rest = t.substitute(term, dict.fromkeys(own[:1], symbol))
        weight = t.substitute(rest, {symbol: t.node(1)})
        is_multiple = own and not t.names(weight) and to_sympy(rest - weight * symbol).expand() == 0
        if is_multiple and to_sympy(weight).is_nonnegative:
            found.append((norms[own[0]], weight))
        else:
            kept.append(term)
    if not (found and kept):
        return problem, []
    smooth = t.add(*kept)
    return replace(
        problem, objective=smooth, stated=problem.stated if problem.response else smooth
    ), found


def has_kinks(problem: Problem) -> bool:
    """A norm has one too, unless it is squared."""

    def visit(tree: t.Node) -> bool:
        match tree:
            case t.Pow(t.Call("norm", (arg,)), t.Num(2)):
                return visit(arg)
            case t.Call(function) if function in (*_KINKS, "norm"):
                return bool(set(t.names(tree)) & set(problem.theta))
        return any(map(visit, t.children(tree)))

    return visit(problem.written_out)
