"""One way to read a line. Wherever notation leaves a choice, a reading takes one of the options."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from symreg.checking.notes.naming.context import Context
from symreg.checking.notes.naming.conventions import COUNTS
from symreg.checking.notes.naming.spelling import Key, canonical
from symreg.checking.notes.reading.syntax import Chain, Unread, written_names, written_parts
from symreg.checking.notes.worlds import values as v
from symreg.checking.notes.worlds.drawing import Case
from symreg.checking.notes.worlds.nodes import ONE, Estimate, Stack, at, indices, transposed
from symreg.core import tree as t
from symreg.core.arrays.algebra import shape_of
from symreg.core.distributions import NORMAL
from symreg.core.lexicon import GREEK

T = TypeVar("T")

PROBES = 8  # worlds, half of them with values of both signs
MOST_READINGS = 250
MOST_DEPARTURES = 3  # from the usual options, in one reading
_OF_ARRAYS = ("transpose", "prime", "norm", "norm1", "det", "hadamard", "tuple")


class Reading:
    def __init__(self, context: Context, chain: Chain, picks: Mapping[Any, int] = {}) -> None:
        self.context, self.known, self.page = context, context.known, context.page
        self.chain, self.picks = chain, picks
        self.trail: dict[Any, tuple[int, tuple[int, ...]]] = {}  # each pick, and its alternatives
        self.lasting: dict[Any, int] = {}  # the picks that hold from line to line
        self.is_lenient = False  # it may take options that earlier lines have ruled out
        self.habits: dict[Any, int] = {}  # the picks of the definitions that it uses
        self.set_aside: set[Key] = set()  # the names whose definitions it does without
        self.is_rule = False  # every name may be anything
        self.is_defining = False  # a name may have any meaning that a definition could give it
        self.is_applied = False  # a bracket follows the name being read
        self.in_sum = False
        self.hats = False  # whether they mark estimates even if the line has none written
        self.locals: Mapping[str, t.Node] = {}  # a function's arguments, and the indices of sums
        self.newly: Key | None = None  # the name that this line may be defining
        self.looks_ahead = True
        self.estimator = ""  # the method that the name being read is labelled with
        self.found_ahead: dict[Key, Any] = {}
        self.keys: set[Key] = set()  # the conventional names that were met
        self.guesses: set[Key] = set()  # those of them that may well mean something else
        self.defining: tuple[Any, ...] = ()
        self.notes: set[str] = set()  # what was met: "fit", "example", "next", "free" and so on

    @property
    def has_matrix_notation(self) -> bool:
        found = self.page.in_matrices
        if id(self.chain) not in found:
            found[id(self.chain)] = self._shows_matrices()
        return found[id(self.chain)]

    def _shows_matrices(self) -> bool:
        signs = {"∇", "tr", "Tr", "trace", *"X" * bool(self.known.inputs)}
        signs |= {"I"} if any(u.text == "I" for u in t.names(*self.chain.trees)) else set()
        if self.known.problem.has_arrays:  # XW
            signs |= {u.text for u in written_names(*self.chain.trees) if u.text.startswith("X")}
        return any(
            getattr(part, "function", "") in _OF_ARRAYS
            or isinstance(part, t.Matrix)
            or (isinstance(part, t.Name) and (part.shape or "'" in part.text or part.text in signs))
            or (
                isinstance(part, t.Name)
                and part.text[0].isupper()
                and part.text in self.page.arrays
            )
            or (isinstance(part, t.Pow) and getattr(part.exponent, "text", "") == "T")
            for part in written_parts(*self.chain.trees)
        )

    @property
    def may_hold_arrays(self) -> bool:
        return (
            self.has_matrix_notation or self.known.problem.has_arrays or bool(self.known.families)
        )

    @property
    def declined(self) -> set[Key]:
        """The names that it reads without their usual meanings."""
        return {key[1] for key, pick in self.picks.items() if key[0] == "guess" and pick}

    def choose(self, key: Any, options: Sequence[T], lasting: bool = False) -> T:
        """The same option wherever the line asks with this key."""
        if len(options) == 1:
            return options[0]
        if key not in self.trail:
            is_open = self.is_lenient and (self.is_defining or key not in self.context.pinned)
            settled = self.context.settled.get(key) if lasting and not is_open else None
            allowed = [k for k in settled or () if k < len(options)] or list(range(len(options)))
            usual = self.habits[key] if self.habits.get(key) in allowed else allowed[0]
            pick = self.picks.get(key, usual)
            self.trail[key] = (pick, tuple(k for k in allowed if k != pick))
            self.lasting |= {key: pick} if lasting else {}
        return options[min(self.trail[key][0], len(options) - 1)]

    def meant(self, tree: t.Node) -> t.Node:
        from symreg.checking.notes.naming.meaning import meant  # each kind of node calls back here

        return meant(self, tree)

    @contextmanager
    def within(self, **changes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    def _probed(self, *trees: t.Node) -> Iterator[list[v.Value]]:
        position = dict.fromkeys((k for tree in trees for k in indices(tree)), 1)
        for world in islice(self.context.worlds.of(Case(tied=True)), PROBES):
            with suppress(v.Undefined):
                yield [world(tree, position) for tree in trees]

    def agree(self, a: t.Node, b: t.Node) -> bool:
        """Whether two trees are the same quantity."""
        same = (v.shape(u) == v.shape(w) and v.close(u, w) for u, w in self._probed(a, b))
        return next(same, False) and all(same)

    def values(self, *trees: t.Node) -> list[v.Value] | None:
        """At one arbitrary point, which shows their shapes."""
        return next(self._probed(*trees), None)

    def shape(self, tree: t.Node) -> tuple[int, int]:
        found = self.values(tree)
        return v.shape(found[0]) if found else (1, 1)

    # The choices that conventions share.

    def order(self) -> tuple[t.Name, ...]:
        return self.choose("order", self.known.orders, lasting=True)

    def origin(self) -> int:
        runs = (first for first, run in self.known.families.values() if run == self.order())
        return next(runs, 1)

    def objective(self) -> t.Node:
        """What an estimate minimises. Beside x̃ it may be the loss with x̃ for x."""
        known, changed = self.known, {}
        if self.estimator == "ols" and known.residual and known.penalty:
            return known.name("L", t.Sum(known.residual**2))
        for name in written_names(*self.chain.trees):
            key = self.page.slot(name)[0]
            written = self.context.defined.get((key, True))
            if key.accent in ("tilde", "star") and key.text in known.columns and written:
                changed[known.columns[key.text]] = written.tree
        options = [*list(known.objectives())[::-1], at(known.loss, changed)]
        return self.choose("objective", t.unique(options))

    def estimated(self, tree: t.Node) -> t.Node:
        """What a hat makes of it."""
        return self.known.fitted(tree, self.objective())

    def fit(self, tree: t.Node, apart: str = "") -> t.Node:
        """ŷ, e and SSE are written for any parameters, and also for the best."""
        trees = self.chain.trees
        if isinstance(trees[0], t.Partial) and not self.hats and t.node(0) not in trees:
            return tree  # a derivative is being worked out
        if self.known.layers:
            return tree  # a network's minimum is not solved for
        is_likely = self.hats and not apart  # μ and p are seldom fitted without a hat
        fitted = self.choose(("fitted", apart), [is_likely, not is_likely])
        return self.estimated(tree) if fitted else tree

    def divided(self, options: Sequence[t.Node]) -> t.Node:
        """Sample variances divide by n - 1 or by n, but all by the same."""
        return self.choose("divisor", options, lasting=True)

    def table(self, row: t.Node) -> t.Node:
        """Its values on all the rows. Some books give each example a column."""
        name = self.known.name(getattr(row, "text", "X"), Stack(row))
        if not self.known.problem.has_arrays:
            return name
        return self.choose(
            ("layout", self.shape(row) == (1, 1)), [name, transposed(name)], lasting=True
        )

    def sizes(self) -> list[t.Node]:
        """The lengths that an axis may have."""
        sides = (side for name in self.known.problem.names for side in shape_of(name))
        return list(
            t.unique([t.COUNT, *(s for s in sides if s != ONE), self.known.parameter_count])
        )

    def dispersion(self) -> t.Node:
        """σ², or whatever other letter the notes differentiate their likelihood by."""
        known = self.known
        taken = {*known.own, "sigma", "theta", "beta", *COUNTS, *self.page.vectors}
        letters = [
            self.scalar(text) for text in self.page.variables if text in GREEK and text not in taken
        ]
        self.context.worlds.positive.update(letters)
        if known.distribution is NORMAL:
            options = [known.sigma**2, *(u**2 for u in letters), *letters]
        else:
            options = [*letters, known.sigma]
        chosen = self.choose("dispersion", options, lasting=True)
        self.context.declared.update(t.names(chosen))
        return chosen

    def scalar(self, text: str) -> t.Name:
        """A number of which nothing is known."""
        return t.Name(GREEK.get(canonical(text), text))

    def best(self, scale: t.Name) -> t.Node | None:
        """The estimate of a scale that only the likelihood holds."""
        known = self.known
        if scale == known.sigma and known.distribution is NORMAL:
            squares = known.variance_estimates(self.objective())
            return t.call("sqrt", self.choose("variance", squares, lasting=True))
        whole = known.log_likelihood(self.dispersion())
        if whole is None or scale not in known.definitions.leaves(whole):
            return None
        return known.name(scale.text, Estimate(-self.estimated(whole), (scale,), scale), "hat")

    def kernel(self, whole: t.Node) -> t.Node:
        """A log-likelihood without the terms that hold no parameter."""
        known = self.known
        free = {*known.theta, *t.names(self.dispersion())}

        def pruned(tree: t.Node) -> t.Node:
            if free.isdisjoint(known.definitions.leaves(tree)):
                return tree  # a factor such as 1 - y
            if isinstance(tree, t.Add):
                kept = (u for u in tree.terms if not free.isdisjoint(known.definitions.leaves(u)))
                return t.add(*map(pruned, kept))
            if isinstance(tree, t.Call) and tree.function == "log":
                return t.substitute(tree, {t.PI: ONE / 2})
            return (
                t.map_children(tree, pruned)
                if isinstance(tree, t.Sum | t.Neg | t.Div | t.Mul)
                else tree
            )

        return pruned(whole)

    def at_minimum(self, tree: t.Node) -> t.Node:
        """With the estimates for the parameters, the errors' scale among them."""
        known = self.known
        leaves = known.definitions.leaves(tree)
        values: dict[t.Name, t.Node] = dict(known.estimates(self.objective()))
        for name in sorted(leaves - set(known.theta), key=repr):
            is_scale = name == known.sigma or canonical(name.text) in self.page.variables
            if is_scale and not (name.row or name.shape) and (best := self.best(name)):
                values[name] = best
        return at(tree, {name: value for name, value in values.items() if name in leaves})


def readings(
    context: Context, chain: Chain, read: Callable[[Reading], T], **settings: Any
) -> Iterator[tuple[Reading, T | Exception]]:
    """Each way to read a line, with what `read` makes of it. The most usual come first."""
    pending: deque[dict[Any, int]] = deque([{}])
    for _ in range(MOST_READINGS):
        if not pending:
            return
        reading = Reading(context, chain, picks := pending.popleft())
        vars(reading).update(settings)
        found: T | Exception
        try:
            found = read(reading)
        except (Unread, v.Misfit, v.OutOfRange, v.Undecided) as error:
            found = error
        yield reading, found
        keys = list(reading.trail) if len(picks) < MOST_DEPARTURES else []
        last = max((k for k, key in enumerate(keys) if key in picks), default=-1)
        pending += ({**picks, key: k} for key in keys[last + 1 :] for k in reading.trail[key][1])
    raise v.Undecided("ambiguous")
