"""Coordinates in which the inputs and the response are standardised, whatever their units.

A network that is started and stepped in raw units saturates at once, and fits only a constant.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symreg.core import tree as t
from symreg.core.arrays.algebra import axes, shape_of, transpose
from symreg.core.arrays.linear import linear_predictor
from symreg.core.problem import Problem
from symreg.data import Block
from symreg.fitting.arrays.design import Design, evaluate
from symreg.fitting.arrays.entries import entries_of


class Shift(NamedTuple):
    """A layer's bias takes up the means of its inputs."""

    weights: np.ndarray  # places in theta, with a row for each input
    bias: np.ndarray
    means: np.ndarray


@dataclass(frozen=True, eq=False)
class Scaling:
    """theta = origin + A·u, where A multiplies by `units` and then applies the `shifts`."""

    origin: np.ndarray
    units: np.ndarray
    shifts: tuple[Shift, ...] = ()

    def step(self, u: np.ndarray) -> np.ndarray:
        """A·u"""
        theta = u * self.units
        for weights, bias, means in self.shifts:
            theta[bias] -= means @ theta[weights]
        return theta

    def coordinates(self, step: np.ndarray) -> np.ndarray:
        """The u of a step."""
        found = step.copy()
        for weights, bias, means in self.shifts:
            found[bias] += means @ step[weights]
        return found / self.units

    def slope(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient by u."""
        found = gradient.copy()
        for weights, bias, means in self.shifts:
            found[weights] -= np.outer(means, gradient[bias])
        return found * self.units


def scaling(problem: Problem, sample: Block, is_loose: np.ndarray) -> Scaling:
    """Only a bias whose entries are all `is_loose` is shifted: no bound or kink may hold it."""
    entries = entries_of(problem)
    origin, units, shifts = np.zeros(entries.size), np.ones(entries.size), []
    for column, values in zip(problem.input_columns, sample, strict=False):
        for name, places in entries.places.items() if column.name.shape else ():
            if (side := shape_of(column.name)[0]) in (sides := axes(shape_of(name))):
                units[np.moveaxis(places, sides.index(side), -1)] = 1 / _sizes(values)
    for layer in _layers(problem) if sample else ():
        bias, start = layer.places[layer.intercept], 0
        for term in layer.predictor.terms:
            own = layer.places[
                start : (start := start + entries.places[term.parameter].size // len(bias))
            ]
            if term.parameter != layer.predictor.intercept and not _moves(term.column, problem):
                values = evaluate(problem, term.column, origin, sample).reshape(len(sample[0]), -1)
                means = values.mean(axis=0) * is_loose[bias].all()
                units[own] = 1 / _sizes(values - means, values)[:, None]
                shifts.append(Shift(own, bias, means))
        if layer.predictor.tree == problem.prediction and problem.response:
            y = evaluate(problem, problem.response, origin, sample)
            origin[bias] = y.mean(axis=0)
            units[layer.places] *= _sizes(y - y.mean(axis=0), y)
    # Powers of two round nothing, so an entry that reaches its bound lies exactly on it.
    return Scaling(origin, np.exp2(np.round(np.log2(units))), tuple(shifts))


def _sizes(values: np.ndarray, raw: np.ndarray | None = None) -> np.ndarray:
    """Root mean squares. An input that is mostly 0, as a corner pixel is, goes by its peak."""
    raw = values if raw is None else raw
    sizes = np.sqrt(np.mean(values**2, axis=0))
    peaks = abs(raw).max(axis=0)
    sizes = np.where(np.mean(raw == 0, axis=0) > 1 / 2, np.maximum(sizes, peaks / 2), sizes)
    is_constant = raw.min(axis=0) == raw.max(axis=0)
    return np.where(is_constant, np.where(peaks > 0, peaks, 1), sizes)


def _moves(tree: t.Node, problem: Problem) -> bool:
    return not set(problem.theta).isdisjoint(t.names(tree))


def _layers(problem: Problem) -> Iterator[Design]:
    """Each sum of weights times inputs that has a bias. The inputs may be an earlier layer's."""
    assert problem.prediction
    for part in t.unique(p for p in t.walk(problem.prediction) if isinstance(p, t.Add)):
        factors = {factor for term in part.terms for factor in t.factors_of(term)}
        own = [name for name in problem.theta if {name, transpose(name)} & factors]
        predictor = linear_predictor(part, own) if own else None
        if predictor and predictor.intercept and predictor.tree == part:
            yield Design(problem, predictor)
