"""What a glance at the whole page shows, before any line is understood."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from string import ascii_uppercase

from symreg.checking.notes.naming.factors import factorisations
from symreg.checking.notes.naming.quantities import Quantities
from symreg.checking.notes.naming.spelling import Key, canonical, defined_as
from symreg.checking.notes.naming.usage import LOSSES
from symreg.checking.notes.reading import cues
from symreg.checking.notes.reading.syntax import (
    ARGMAX,
    ARGMIN,
    Applied,
    Chain,
    Ranged,
    Subscripted,
    has_row_number,
    is_long_sum,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.core import tree as t

Slot = tuple[Key, bool]  # a name, and whether it carries an index: L_i need not be L


@dataclass(frozen=True)
class Head:
    """The left side of what may be a definition: u, g(z) or s²."""

    name: t.Name
    formals: tuple[t.Node, ...] = ()
    squared: bool = False


def head_of(tree: object) -> Head | None:
    match ungrouped(tree) if isinstance(tree, t.Node) else None:
        case t.Name() as name:
            return Head(name)
        case Subscripted(t.Name("e") as name, below) if below.isalpha():  # e⁽ⁱ⁾
            return Head(replace(name, sup=(t.Name(below),)))
        case Applied(name, args) if all(isinstance(arg, t.Name | Applied) for arg in args):
            return Head(name, args)
        case t.Pow(t.Name() as name, power) if ungrouped(power) == t.node(2):
            return Head(name, squared=True)
    return None


class Page:
    """Facts that need no line to be understood."""

    def __init__(self, chains: Sequence[Chain], known: Quantities) -> None:
        words = known.words
        self._slots: dict[t.Name, Slot] = {}
        parts = [part for chain in chains for part in written_parts(*chain.trees)]
        sums = [part for part in parts if isinstance(part, Ranged)]
        self.letters = {*"ijkl", *(part.index for part in sums if part.index)}
        limits = (
            ungrouped(part.limits[1])
            for part in sums
            if part.limits[1:] and part.index not in "jkl"
        )
        self.counts = (
            {name.text for name in limits if isinstance(name, t.Name)} - words - {*"pkdKD"}
        )
        derivatives = [part for part in parts if isinstance(part, t.Partial)]
        heads = filter(None, (head_of(part.body) for part in derivatives))
        self.differentiated = {self.slot(head.name) for head in heads}
        self.in_rules = self.keys(*(u.body for u in derivatives if not head_of(u.body)))
        variables = [by for part in derivatives for by in written_names(*part.wrt)]
        self.vectors = {canonical(name.text) for name in variables if name.shape}
        self.variables = t.unique(canonical(name.text) for name in variables)
        self.by_a_row = {
            self.slot(head.name)[0]
            for part in derivatives
            if (head := head_of(part.body)) and _is_intermediate(part.wrt[0], words)
        }
        lefts = [ungrouped(chain.trees[0]) for chain in chains if chain.trees[1:]]
        self.functions = {  # each with the arguments that it is first given
            self.slot(u.name): u
            for u in parts[::-1]
            if isinstance(u, Applied) and head_of(u) and (u.args[1:] or u in lefts)
        }
        normals = (u for u in parts if isinstance(u, Applied) and u.name.text == "N")
        self.spreads = [u.args[-1] for u in normals if u.args[1:]]  # that its normals are given
        self.squares_its_spread = any(isinstance(u, t.Pow) for u in written_parts(*self.spreads))
        self.has_sums = bool(sums)
        self.numbers_its_rows = any(map(has_row_number, sums))
        self.has_long_sums = sum(map(is_long_sum, parts)) > 1  # once may be a lost bracket
        lasts = [ungrouped(u.limits[1]) for u in sums if u.limits[1:] and u.index == "i"]
        numbers = [u for u in lasts if isinstance(u, t.Num) and u.value > 1]
        is_count = len(lasts) > 1 and numbers == lasts[:1] * len(lasts)
        self.count = numbers[0] if is_count else None  # a number that all the sums run up to
        names = (u for u in parts if isinstance(u, t.Name))
        self.indexed = {u.text.partition("_")[0] for u in names if has_row_number(u)}
        self.has_upright_inputs = any(map(_is_dotted_input, parts))
        self.has_words = any(map(cues.has_words, chains))
        self.stems = Counter(stem for chain in chains for stem in stems_of(chain))  # by chains
        firsts = Counter(ungrouped(u.limits[0]) for u in sums if u.limits[1:] and u.index == "i")
        self.counts_from_zero = firsts[t.node(0)] > 1 and not firsts[t.node(1)]
        self.has_transposes = any(map(_is_transposed, parts))
        self.in_the_design = {id(chain) for chain in chains if _has_design(chain)}
        self.first_of_rows = next((u.line for u in chains if _speaks_of_rows(u, words)), inf)
        self.arrays = {name.text for part in parts for name in _arrays_in(part)}
        self.says_symmetric = any(map(cues.says_symmetric, chains))
        self.has_null = any(map(cues.names_a_null, chains))
        self.has_rows = any(part.index == "i" and part.limits[1:] for part in sums) or any(
            t.Name("i") in part.sup for part in parts if isinstance(part, t.Name)
        )  # if not, i may well number the classes
        self.factors = factorisations(chains, words)
        self.in_matrices: dict[int, bool] = {}  # whether a chain, by its id, is written in them
        self.equations: dict[Slot, list[Chain]] = {}  # with a name alone on the left
        for chain in chains:
            if (
                chain.sides[1:]
                and chain.sides[1].sign in "=←"
                and (head := head_of(chain.sides[0].tree))
                and getattr(chain.sides[1].tree, "function", "") not in (ARGMIN, ARGMAX)
            ):
                self.equations.setdefault(self.slot(head.name), []).append(chain)
        objectives = (
            slot for slot, some in self.equations.items() if _is_objective(some[0], known)
        )
        self.objective = next(objectives, None)  # the name that may be the writer's for the loss

    def is_before_rows(self, chain: Chain) -> bool:
        return self.has_words and chain.line < self.first_of_rows

    def may_be_loss(self, key: Key) -> bool:
        return not key.accent and (key, False) in (self.objective, *self.differentiated)

    def keys(self, *trees: t.Node) -> set[Key]:
        return {self.slot(name)[0] for name in written_names(*trees)}

    def slot(self, name: t.Name) -> Slot:
        if name not in self._slots:
            key, scripts, *_ = defined_as(name, self.letters)
            self._slots[name] = key, bool(scripts)
        return self._slots[name]


def stems_of(chain: Chain) -> set[str]:
    """Its names without their scripts and primes."""
    return {canonical(re.split("[_']", name.text)[0]) for name in written_names(*chain.trees)}


def _is_objective(chain: Chain, known: Quantities) -> bool:
    """Whether it opens with a function of all the parameters, or with what is to be minimised."""
    head = head_of(chain.sides[0].tree)
    assert head
    listed = {known.own.get(canonical(u.text)) for u in written_names(*head.formals)}
    if re.fullmatch("(?i)var|cov|se|sd|bias|V|I", head.name.text):  # of the estimates
        return False
    is_marked = listed == {*known.theta} or cues.minimises(chain) or head.name.text in LOSSES
    is_marked |= bool(re.search("(?i)(^|_)(b?ce|nll|loss|cost)$", head.name.text))
    return is_marked and not head.name.accent and canonical(head.name.text) not in known.own


def _is_intermediate(variable: t.Node, words: set[str]) -> bool:
    """Whether it is written as a prediction or a score is, with no row's number."""
    name = ungrouped(variable)
    if not isinstance(name, t.Name) or name.sup or name.text.endswith("_i"):
        return False
    stem = name.text.rstrip("_0123456789")
    is_free = stem in ("a", "z", "p") and words.isdisjoint((stem, name.text))
    return is_free or (name.text, name.accent) == ("y", "hat")


def _is_transposed(part: t.Node) -> bool:
    if isinstance(part, t.Pow):
        return getattr(part.exponent, "text", "") == "T"
    is_primed = getattr(part, "text", "").startswith("X'")
    return is_primed or getattr(part, "function", "") in ("transpose", "prime")


def _has_design(chain: Chain) -> bool:
    """Whether it has X and a transposition."""
    has_table = any(name.text[0] == "X" for name in written_names(*chain.trees))
    return has_table and any(map(_is_transposed, written_parts(*chain.trees)))


def _speaks_of_rows(chain: Chain, words: set[str]) -> bool:
    """Whether it has a sum, a mean, a row's number or the count of the rows."""
    return any(
        isinstance(part, Ranged | t.Sum | t.Dots)
        or (isinstance(part, t.Name) and _is_of_rows(part) and part.text not in words)
        for part in written_parts(*chain.trees)
    )


def _is_of_rows(name: t.Name) -> bool:
    is_marked = name.accent == "bar" or t.Name("i") in name.sup
    return is_marked or bool(re.fullmatch(r"[nNm]|sum|mean|.*(_i|bar)|S_?[xy]+", name.text))


def _is_dotted_input(part: t.Node) -> bool:
    """xᵢᵀβ or βᵀxᵢ, which shows that xᵢ is no row."""
    for first, second in pairwise(part.factors if isinstance(part, t.Mul) else ()):
        stems = [name.text.partition("_")[0] for name in written_names(first, second)]
        if _is_transposed(first) and stems.count("x") == 1 and {*stems} & {"beta", "theta", "w"}:
            return True
    return False


def _arrays_in(part: t.Node) -> list[t.Name]:
    """The names that a transposition, an inverse or a covariance shows to be arrays."""
    match part:
        case t.Call("transpose", (t.Name() as name,)):
            return [name]
        case t.Pow(t.Name() as name, power) if isinstance(ungrouped(power), t.Neg):
            found = [name]
        case Applied(t.Name("N"), (_, *_, variance)):
            found = written_names(variance)
        case _:
            found = []
    return [name for name in found if name.text in (*ascii_uppercase, "Sigma", "Omega")]


def input_with_ones(known: Quantities, chains: Sequence[Chain]) -> t.Name | None:
    """The vector of inputs, if the notes have θ₀ or x₀⁽ⁱ⁾ and the model has no intercept."""
    if len(known.theta) != 1 or len(known.inputs) != 1 or not known.coefficients:
        return None
    (theta,), (row,) = known.theta, known.inputs
    names = written_names(*(tree for chain in chains for tree in chain.trees))
    zeroth = {(canonical(theta.text) + "0", False), ("x0", True)}
    zeroth |= {("xi0", False)}
    is_met = any((canonical(name.text), bool(name.sup)) in zeroth for name in names)
    is_met |= any(map(_leads_with_one, chains))
    return row if is_met and row.shape else None


def _leads_with_one(chain: Chain) -> bool:
    """x₀ = 1, or a row such as (1, x₁, …)."""
    firsts = [
        (getattr(u, "entries", None) or getattr(u, "args", ()))[:2]
        for u in written_parts(*chain.trees)
    ]
    pairs = [[*map(ungrouped, pair)] for pair in (*firsts, chain.trees[::-1]) if len(pair) == 2]
    return any(one == t.node(1) and re.match("x_.", getattr(x, "text", "")) for one, x in pairs)
