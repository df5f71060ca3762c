"""From a flat theta to a table with a row for each level and a column for each parameter."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from symreg.core.problem import Problem
from symreg.data import Block

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Layout:
    places: np.ndarray  # in theta, for each cell of the table. The pinned values follow theta
    pinned: np.ndarray
    size: int  # of theta
    own: np.ndarray  # the columns of the parameters that each level has to itself
    shared: np.ndarray

    def table(self, theta: np.ndarray) -> np.ndarray:
        return np.concatenate([theta, self.pinned])[self.places]

    def flat(self, table: np.ndarray) -> np.ndarray:
        theta = np.empty(self.size + len(self.pinned))
        theta[self.places] = table
        return theta[: self.size]

    def on_rows(self, theta: np.ndarray, block: Block) -> np.ndarray:
        """Each parameter's value on each row, which is NaN where the level is missing."""
        return np.where(np.isnan(block[0]), np.nan, self.table(theta).T[:, level_places(block)])

    def jacobian(self, slopes: np.ndarray, block: Block) -> csr_array:
        """By the estimates, from the slope by each parameter on each row."""
        from scipy.sparse import csr_array

        places = self.places[level_places(block)]
        kept = places < self.size
        where = np.nonzero(kept)[0], places[kept]
        return csr_array((slopes.T[kept], where), shape=(len(places), self.size))


def level_places(block: Block) -> np.ndarray:
    return np.nan_to_num(block[0]).astype(np.intp)


@lru_cache(maxsize=32)
def layout_of(problem: Problem) -> Layout:
    grouping = problem.grouping
    assert grouping
    pinned = dict(grouping.pinned)
    place = {key: k for k, key in enumerate((*grouping.keys, *pinned))}
    places = np.empty((len(grouping.levels), len(grouping.parameters)), np.intp)
    for k, name in enumerate(grouping.parameters):
        places[:, k] = [place[key] for key in grouping.keys_of(name)]
    varies = np.isin(grouping.parameters, grouping.varying)
    values = np.array([*pinned.values()], float)
    return Layout(places, values, len(grouping.keys), *map(np.flatnonzero, (varies, ~varies)))
