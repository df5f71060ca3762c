"""Drawing worlds: random tables that suit the model, and that meet whatever has been supposed."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from symreg.checking.notes.worlds import values as v
from symreg.checking.notes.worlds.evaluation import MOST_WORK, World
from symreg.checking.notes.worlds.ground import Ground
from symreg.checking.notes.worlds.nodes import transposed
from symreg.checking.notes.worlds.solving import root
from symreg.checking.notes.worlds.values import MP, Undecided, Undefined, Value
from symreg.core import tree as t
from symreg.core.arrays.algebra import is_array, shape_of
from symreg.core.arrays.normal import covariance_of
from symreg.core.distributions import BERNOULLI, CATEGORICAL, NORMAL
from symreg.core.errors import SymregError
from symreg.core.function_table import COMPARISONS
from symreg.core.steps import identity, ones

if TYPE_CHECKING:
    from symreg.checking.notes.naming.quantities import Quantities
    from symreg.data import Rows

ATTEMPTS = 30
PLAIN = 4  # the first so many worlds have values near 1
TRIVIAL = 1e-3  # a supposed quantity that is smaller has gone to zero, which meets Av = λv
MAX_ROWS = 5000  # of the user's data
MAX_INVENTED_ROWS = 12  # of a table that is made up to fit the stated values
_SIZES = (3, 2, 4)  # of the axes other than the rows, so that a lost transpose cannot fit


Grid = tuple[tuple[Fraction, ...], ...]  # an array by its rows, or a column's value on each row


@dataclass(frozen=True)
class Equation:
    """A gap that is zero, and the names that move to make it so."""

    gap: t.Node
    unknowns: tuple[t.Name, ...]


@dataclass(frozen=True)
class Case:
    """A kind of world."""

    equations: tuple[Equation, ...] = ()
    tied: bool = False  # an estimate is its parameter, and need not be the minimum
    believed: tuple[tuple[t.Node, t.Node], ...] = ()  # mistaken meanings of names and derivatives
    rows: int = 0  # if their number has been stated
    scale: float = 1.0  # of the inputs, the errors and the parameters
    values: tuple[tuple[t.Name, Grid], ...] = ()  # that the notes have stated
    on_data: bool = False
    on_paper: bool = False  # a few small whole numbers
    has_ones: bool = False  # the first column of the design, for an intercept
    is_of_one_row: bool = False  # the notes have not said so, but have no sum


ANY = Case()
ONE_ROW = Case(rows=1, is_of_one_row=True)


class Worlds:
    def __init__(self, known: Quantities, rows: Rows | None, ones: t.Name | None) -> None:
        self.known, self.problem, self.rows = known, known.problem, rows
        self.lengths: dict[t.Node, int] = {}  # of the axes that the notes have fixed
        self.ones = ones  # the input whose first entry is 1, for an intercept
        self.constant = set[t.Name]()  # the columns that the notes take to be one number
        self.positive = {known.sigma, *self.problem.constants}  # or positive definite
        arguments = self.problem.likelihood.law.arguments.items() if self.problem.likelihood else ()
        ranges = known.distribution.arguments if known.distribution else {}
        self.scale_parameters = tuple(
            u
            for key, u in arguments
            if u in known.theta and ranges[key].low == "0" and not is_array(u)
        )
        self.positive.update(t.names(*self.scale_parameters))
        self.positive.update(filter(None, [covariance_of(self.problem)]))
        is_of_classes = known.distribution is CATEGORICAL
        self.shares = next((u for _, u in arguments if is_of_classes and u in known.theta), None)
        self.scales = [float(u.value) for u in t.walk(known.objective) if isinstance(u, t.Num)]
        tests = (
            u for u in t.walk(self.problem.written_out) if getattr(u, "function", "") in COMPARISONS
        )
        self.thresholds = [
            float(k.value) for u in tests for k in t.walk(u) if isinstance(k, t.Num) and k.value
        ]
        self.work, self.hopeless = [MOST_WORK], set[t.Node]()
        self.share, self.reserve = MOST_WORK, 2 * MOST_WORK
        self._made: dict[Case, dict[int, World | None]] = {}

    def rest(self) -> None:
        """Allow another search its own share of work, while the claim has some left."""
        self.reserve -= self.share - self.work[0]
        self.work[0] = self.share = min(MOST_WORK, max(self.reserve, MOST_WORK // 50))

    def begin(self) -> None:
        """Turn to the next claim."""
        self.work[0] = self.share = MOST_WORK
        self.reserve = 2 * MOST_WORK

    @property
    def may_have_ones(self) -> bool:
        """Whether an intercept may be hidden in the design, as it is in most books' Xβ."""
        known = self.known
        is_one_array = len(known.inputs) == len(known.coefficients) == 1 and known.inputs[0].shape
        return bool(is_one_array) and not self.ones

    @property
    def is_spent(self) -> bool:
        return self.work[0] < 0

    def resize(self, lengths: dict[t.Node, int]) -> None:
        if not lengths.items() <= self.lengths.items():
            self.lengths |= lengths
            self._made.clear()

    def symmetric(self, names: Iterable[t.Name]) -> None:
        """From now on, draw the square matrices among these as covariances."""
        self.positive.update(name for name in names if name.shape)
        self._made.clear()

    def of(self, case: Case = ANY, attempts: int = ATTEMPTS) -> Iterator[World]:
        """Those in which the loss is defined and the equations hold."""
        failures, made = 0, self._made.setdefault(case, {})
        for seed in range(attempts):
            if seed not in made:
                try:
                    made[seed] = self._solved(case, self._drawn(case, seed))
                except Undefined:
                    made[seed] = None
            if world := made[seed]:
                failures = -attempts
                yield world
            elif case.equations and (failures := failures + 1) > PLAIN:
                return

    def _solved(self, case: Case, world: World) -> World | None:
        world(self.known.loss)
        unknowns = t.unique(name for equation in case.equations for name in equation.unknowns)
        if not unknowns:
            return world
        places = [(u.gap, place) for u in case.equations for place, _ in world.everywhere(u.gap)]

        def gaps(point: np.ndarray) -> list[Value]:
            moved = world.moved(unknowns, point)
            return [entry for gap, place in places for entry in v.entries(moved(gap, place))]

        found = root(gaps, world.flat(unknowns)) if places else None
        solved = found and world.moved(unknowns, found[0])
        own = {*self.known.own.values(), self.known.sigma}
        arrays = (name for name in unknowns if name not in own and not name.row)
        return None if solved and any(v.size(solved(name)) < TRIVIAL for name in arrays) else solved

    def _drawn(self, case: Case, seed: int) -> World:
        if case.rows > MAX_INVENTED_ROWS and not (case.on_data or case.values):
            raise Undecided("needs_data")
        known, table = self.known, self._table if case.on_data else {}
        letters = t.unique(
            s for k in self.problem.names for s in shape_of(k) if isinstance(s, t.Size)
        )
        sizes: dict[t.Node, int] = {size: _SIZES[k % 3] for k, size in enumerate(letters)}
        sizes |= {size: 2 for size in letters[:1] if case.on_paper and not letters[1:]}
        sizes |= dict(self.problem.sizes) if case.on_data else {}
        sizes |= self.lengths
        table = table | {name: np.array(grid, float) for name, grid in case.values}
        widest = sum(sizes.get(shape_of(k)[0], 1) for k in known.orders[0])
        fewest = min(widest, 3 if letters[1:] else widest) + (1 if case.on_paper else 3)
        spare = seed % 2 + 4 * (known.distribution is BERNOULLI and seed >= PLAIN)
        sizes[t.COUNT] = self.rows.count if self.rows and table else case.rows or fewest + spare

        def size(tree: t.Node) -> int:
            return (
                sizes[tree]
                if tree in sizes
                else 3
                if isinstance(tree, t.Size)
                else int(world(tree))
            )

        drawing = _Drawing(self, case, seed, table)
        ground = Ground(
            known.definitions,
            size,
            drawing,
            self.work,
            self.hopeless,
            known.theta * case.tied,
            dict(case.believed),
        )
        ground.shares, ground.covariance = self.shares, covariance_of(self.problem)
        ground.is_bounded = bool(known.distribution and known.distribution.support.low)
        ground.is_normal = known.distribution is NORMAL and bool(self.problem.likelihood)
        ground.positive = self.scale_parameters
        law = self.problem.likelihood
        is_plain = law and not (law.priors or law.event) and known.prediction
        if is_plain and known.own_scale not in known.definitions.leaves(known.prediction or t.PI):
            ground.spread = known.own_scale
        ground.least_squares = None if case.believed else self._least_squares
        ground.downhill = bool(self.problem.columns)
        ground.is_unique = ground.downhill and known.distribution is not CATEGORICAL
        drawing.world = world = World(ground)
        if case.on_data and not case.tied and not case.believed:
            estimates = known.estimates()
            world.memory |= {
                world.slots(estimates[k])[0]: best for k, best in self._minimum.items()
            }
        return world

    @cached_property
    def _least_squares(self) -> tuple[tuple[t.Name, ...], t.Node] | None:
        known, response = self.known, self.problem.response
        row = known.design_row(known.orders[0])
        if not (row and response) or known.distribution is not NORMAL or known.penalty:
            return None
        turned = transposed(table := known.table(row))
        solver = known.name("A", t.Mul((t.Pow(turned * table, t.node(-1)), turned)))
        return known.orders[0], t.Mul((solver, known.table(response, "y")))

    @cached_property
    def _table(self) -> dict[t.Name, np.ndarray]:
        if self.rows is None or self.rows.count > MAX_ROWS:
            raise Undecided("needs_data" if self.rows is None else "too_long")
        names = (column.name for column in self.problem.columns)
        return dict(zip(names, self.rows.sample(MAX_ROWS), strict=True))

    @cached_property
    def _minimum(self) -> dict[t.Name, Value]:
        from symreg.fitting import Settings, minimise

        assert self.rows
        try:
            flat = list(map(MP.mpf, minimise(self.problem, self.rows, Settings()).theta))
        except SymregError:
            raise Undecided("no_minimum") from None
        sizes, found = dict(self.problem.sizes), {}
        for name in self.known.theta:
            rows, columns = (sizes.get(side) or int(side.value) for side in shape_of(name))  # type: ignore[attr-defined]
            found[name], flat = (
                v.shaped(flat[: rows * columns], (rows, columns)),
                flat[rows * columns :],
            )
        return found


class _Drawing:
    """The value of each free name in one world. It does not depend on the order of asking."""

    world: World

    def __init__(
        self, worlds: Worlds, case: Case, seed: int, table: dict[t.Name, np.ndarray]
    ) -> None:
        self.worlds, self.known, self.case, self.seed, self.table = (
            worlds,
            worlds.known,
            case,
            seed,
            table,
        )
        law = self.known.problem.likelihood and self.known.problem.likelihood.law
        self.law, self.response = law, law.variable if law else self.known.problem.response

    def __call__(self, name: t.Name, row: int) -> Value:
        rows, columns = size = tuple(map(self.world.ground.sizes, shape_of(name)))
        own = row * (name not in self.worlds.constant)
        chance = random.Random(f"{self.seed} {name.text} {name.sub} {own}")
        if name in self.table and (row or not name.row):
            held = self.table[name][row - 1] if name.row else self.table[name]
            return v.shaped([MP.mpf(float(entry)) for entry in np.ravel(held)], (rows, columns))
        if name.shape and name in (identity(name.shape[0]), ones(name.shape)):
            flags = np.eye(rows) if name.text == "I" else np.ones(size)
            return v.shaped(list(map(MP.mpf, flags.ravel())), (rows, columns))
        if name == self.response:
            return self._response(chance, row, rows)
        if any(
            c.name == name and (c.level or name == self._event) for c in self.known.problem.columns
        ):
            return MP.mpf(chance.random() < 0.5)
        if name == self.known.trials:
            return MP.mpf(chance.randint(4, 9))
        draw = partial(self._number, name, chance)
        value = v.shaped([draw() for _ in range(rows * columns)], (rows, columns))
        if name == self.worlds.ones or (self.case.has_ones and name in self.known.inputs):
            value[0, 0] = MP.one
        if name == self.worlds.shares:
            return abs(value) / v.grid(abs(value).sum())
        if name in self.worlds.positive and rows == columns > 1:
            spread = (value + value.T) * v.grid(MP.one / (1 if self.case.on_paper else 8 * rows))
            return spread + np.eye(rows, dtype=int) * (6 * rows if self.case.on_paper else 1)
        return value

    @property
    def _event(self) -> t.Node | None:
        likelihood = self.known.problem.likelihood
        return likelihood.event if likelihood else None

    def _number(self, name: t.Name, chance: random.Random) -> Value:
        known = self.known
        is_weight = name in known.columns.values() and name not in known.inputs
        positive = (name in self.worlds.positive and not name.shape) or is_weight
        signs = (1, -1) if self.seed % 2 and not positive else (1,)
        if self.case.on_paper:
            return MP.mpf(
                chance.choice(signs if self.seed > 2 * PLAIN else (1,)) * chance.randint(1, 3)
            )
        scale = self.case.scale
        if self.seed >= PLAIN:
            own = random.Random(f"{self.seed} {name.text}")
            scale *= own.choice([1, 0.4, 0.1, 1.5 * own.choice([1, *self.worlds.scales]) or 1])
        if name in known.inputs and self.worlds.thresholds:
            scale = self.case.scale * chance.choice([1, *self.worlds.thresholds])
        if name in known.theta and known.distribution in (BERNOULLI, CATEGORICAL):
            scale *= 0.4
        return MP.mpf(scale * chance.choice(signs) * chance.uniform(0.3, 1.9))

    def _response(self, chance: random.Random, row: int, classes: int) -> Value:
        known, distribution = self.known, self.known.distribution
        if classes > 1 and distribution is CATEGORICAL:
            chosen = chance.randrange(classes)
            return v.shaped([MP.mpf(k == chosen) for k in range(classes)], (classes, 1))
        problem = known.problem
        if distribution is BERNOULLI or (not problem.has_arrays and problem.analysis.is_binary):
            turn = row + self.seed * (self.case.rows == 1)  # one row cannot have both classes
            return MP.mpf(turn % 2 if row < 3 else chance.random() < 0.5)
        if distribution and (support := distribution.support).low is not None:
            if support.whole:
                return MP.mpf(chance.randint(0, 4))
            return MP.mpf(chance.uniform(0.1, 0.9 if support.high else 3))
        if self.case.on_paper:
            return v.shaped([MP.mpf(chance.randint(1, 5)) for _ in range(classes)], (classes, 1))
        # Near the prediction a minimum is easily found, and far from it an inequality may fail.
        spread = 0.3 if self.seed % 4 < 2 else 1.5 * chance.choice([1, *self.worlds.scales]) or 1
        if known.inputs and not known.coefficients and (self.seed < PLAIN or self.seed % 4 < 2):
            spread /= 100  # a curve's minimum is lost much sooner than a line's
        errors = [MP.mpf(self.case.scale * spread * chance.gauss(0, 1)) for _ in range(classes)]
        assert known.prediction
        return self.world(known.prediction, {t.ROW: row}) + v.shaped(errors, (classes, 1))
