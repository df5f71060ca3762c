"""Every name of the notes: the model's, the conventional ones, and the writer's definitions."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symreg.checking.notes.naming.conventions import COUNTS, LOSS, LOSSES, Conventions
from symreg.checking.notes.naming.spelling import INDICES, Key, canonical, defined_key, readings
from symreg.checking.notes.reading.syntax import Applied, Chain, Ranged, Side, Unread, parts_of
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.functions import RowSum, Sigmoid
from symreg.core.lexicon import GREEK
from symreg.core.problem import Problem
from symreg.core.symbolic import from_sympy, symbol, to_sympy

MAX_NODES = 20_000


@dataclass(frozen=True)
class Definition:
    name: t.Name  # as written
    body: Side
    formals: tuple[t.Name, ...] = ()  # the z of g(z) = ...
    squared: bool = False  # it is the name's square that is defined


class Vocabulary(Conventions):
    def __init__(self, problem: Problem, chains: Sequence[Chain] = ()) -> None:
        super().__init__(problem)
        self.written: dict[Key, Definition] = {}
        self.abbreviations: dict[Key, t.Name] = {}  # those of `written` that have been read
        self.meanings: dict[t.Node, t.Node] = {LOSS: problem.written_out}
        heads = (chain.sides[0].tree for chain in chains if chain.sides[1:])
        self.unindexed = {*LOSSES, *(getattr(head, "text", "") for head in heads)}
        self.variables: set[str] = set()  # such as the σ of ∂ℓ/∂σ, which σ = ... only solves for
        for derivative in (part for part in parts_of(chains) if isinstance(part, t.Partial)):
            self.variables |= {canonical(name.text) for name in t.names(*derivative.wrt)} & set(
                GREEK
            )
            match derivative.body:
                case (t.Name() as name) | Applied(name) if not name.text.endswith("_i"):
                    self.differentiated.add(defined_key(name))
        for chain in chains:
            if len(chain.sides) > 1 and chain.sides[1].sign in "=←":
                self._define(*chain.sides[:2])

    def key(self, name: t.Name) -> Key:
        """Where its definition is kept. r_i is r, unless r is something else, as L is to L_i."""
        key = defined_key(name)
        clash = name.text == f"{key.text}_i" and key.text in self.unindexed and not key.accent
        return Key(f"{key.text}i") if clash else key

    def _define(self, left: Side, right: Side) -> None:
        """The first equation with a new name alone on one side defines it."""
        match left.tree, right.tree:
            case t.Name() as name, _ if self._may_define(name, right):
                found = Definition(name, right)
            case Applied(name, args), _ if t.names(*args) == args and self._may_define(
                name, right, args
            ):
                found = Definition(name, right, t.names(*args))
            case t.Pow(t.Name() as name, t.Num(2) | t.Add((t.Num(2),))), _ if self._is_new(name):
                found = Definition(name, right, squared=True)
            case _, t.Name() as name if name.text[0].isupper() and self._is_new(name):
                found = Definition(name, left)
            case _:
                return
        self.written[self.key(found.name)] = found
        listed = t.names(*(self.own.get(canonical(name.text), name) for name in found.formals))
        if set(listed) == set(self.order):
            self.order = listed  # L(b, m)

    def _is_new(self, name: t.Name) -> bool:
        taken = name.text in (*INDICES, *self.variables, "mean") or name.text.endswith("'")
        return not (taken or self.knows(name) or self.split_product(name)[1:])

    def _may_define(self, name: t.Name, body: Side, formals: tuple[t.Node, ...] = ()) -> bool:
        """A conventional name may be redefined, unless the line is more likely a claim about it."""
        key = self.key(name)
        usual = self.conventional(key)
        if key in self.written or self.is_own(name) or isinstance(usual, t.Count | t.Partial):
            return False
        if usual is None:
            return self._is_new(name) or key != defined_key(name)
        if usual in self.columns.values() and isinstance(body.tree, t.Node):
            # Y = β₀ + β₁X + ε states the model, where Y = log y is a new name.
            used = {self.own.get(canonical(name.text)) for name in t.names(body.tree)}
            return used.isdisjoint(self.problem.theta)
        if key.text == "H":  # the Hessian, unless it is the hypothesis H(x)
            return any(formal.text.startswith("x") for formal in t.names(*formals))
        if key.text in ("SSE", "RSS"):
            return isinstance(body.tree, Ranged | t.Sum)
        return isinstance(body.tree, Unread) or bool(t.names(body.tree))

    def knows(self, name: t.Name) -> bool:
        return any(
            key in self.written or self.of_model(key, index) or self.conventional(key, index)
            for key, index in readings(name, {})
        )

    def split_product(self, name: t.Name) -> list[t.Name]:
        """The names that a run of letters such as mx_i stands for."""
        stem = name.text.partition("_")[0]
        if type(name) is t.Name or len(stem) > 12 or self.knows(name):
            return [name]
        for cut in reversed(range(1, len(stem))):
            if canonical(first := stem[:cut]) in self.own or first in COUNTS:
                rest = self.split_product(type(name)(name.text[cut:]))
                if self.knows(rest[0]) or rest[0].text == "e":
                    return [t.Name(first), *rest]
        return [name]

    def unfold(
        self, tree: t.Node, assumptions: Mapping[t.Node, t.Node] = {}, keep: Collection[t.Node] = ()
    ) -> t.Node:
        """Write out each abbreviation but those to `keep`. `assumptions` override meanings."""
        budget = MAX_NODES

        def visit(part: t.Node, assumptions: Mapping[t.Node, t.Node]) -> t.Node:
            nonlocal budget
            if (budget := budget - 1) < 0:
                raise Unread("it is too long once its abbreviations are written out.")
            if part in keep:
                return part
            if assumptions and part in assumptions:
                return visit(assumptions[part], {k: v for k, v in assumptions.items() if k != part})
            if isinstance(part, t.Name):
                return visit(self.meanings[part], assumptions) if part in self.meanings else part
            match part:
                case t.Partial(body, (t.Name() as wrt, *_)) if wrt.row or wrt in self.meanings:
                    slope = self._by_intermediate(body, wrt, assumptions, keep)
                    return t.substitute(slope, {wrt: visit(wrt, assumptions)})
            return t.map_children(part, lambda child: visit(child, assumptions))

        return visit(tree, assumptions)

    def _by_intermediate(
        self,
        body: t.Node,
        link: t.Name,
        assumptions: Mapping[t.Node, t.Node],
        keep: Collection[t.Node],
    ) -> t.Node:
        """A derivative by an intermediate value, such as ∂L/∂ŷ_i, which changes one row alone."""
        trees = self.unfold(link, assumptions), self.unfold(body, assumptions, keep=[link, *keep])
        meaning, whole = (to_sympy(tree).replace(Sigmoid, Sigmoid.standard) for tree in trees)
        u = symbol(link)
        expr = whole.subs(meaning, u) if link.row or not whole.has(u) else whole
        if not expr.has(u) and link in self.meanings:
            raise Unread(f"it is not clear how that depends on {quote(link.text)}.")
        sums = {total: sp.Dummy() for total in expr.atoms(RowSum) if link.row}
        outer = expr.xreplace(sums)
        slope = outer.diff(u) + sum(outer.diff(d) * s.args[0].diff(u) for s, d in sums.items())
        return from_sympy(slope.xreplace({d: s for s, d in sums.items()}))
