"""What each name means: the model's own, the writer's abbreviations, and the customary ones."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symreg.checking.notes.spelling import INDICES, Key, defined_key, readings, squeezed
from symreg.checking.notes.syntax import Applied, Chain, Ranged, Side, Unread
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.functions import RowSum, Sigmoid
from symreg.core.problem import Problem
from symreg.core.symbolic import from_sympy, symbol, to_sympy

LOSSES = ("L", "J", "E", "Cost", "cost", "Loss", "loss")
RESIDUALS = ("r", "e", "epsilon", "residual", "error", "err", "res")
PREDICTIONS = ("h", "htheta", "hw", "hwb", "prediction", "pred")
COUNTS = ("n", "N", "m", "M")
LOSS = t.Name(
    "L", accent="tilde", sub=(t.COUNT,)
)  # the problem's own, whatever the writer calls it
MAX_NODES = 20_000

_SLOPE = re.compile(r"(d(?:L|J|E|[Ll]oss|[Cc]ost)d|gradient|grad|[DdLJ])(.+)")  # dL_dm, grad_m, L_m


@dataclass(frozen=True)
class Definition:
    name: t.Name  # as written
    formals: tuple[t.Name, ...]  # the z of g(z) = ...
    body: Side
    squared: bool = False  # it is the name's square that is defined


def varies(tree: t.Node) -> bool:
    """Whether an expression changes from row to row."""
    if isinstance(tree, t.Sum):
        return False
    return getattr(tree, "row", False) or any(map(varies, t.children(tree)))


def covariance(u: t.Node, v: t.Node) -> t.Node:
    """Σ (u - ū)(v - v̄)"""
    return t.Sum((u - t.mean(u)) * (v - t.mean(v)))


class Vocabulary:
    def __init__(self, problem: Problem, chains: Iterable[Chain] = ()) -> None:
        self.problem = problem
        keyed = zip(problem.parameters, problem.theta, strict=True)
        self.own: dict[str, t.Node] = {squeezed(k): t.decimal(v) for k, v in problem.fixed}
        self.own |= {squeezed(key): name for key, name in keyed}
        self.own |= {squeezed(name.text): name for name in t.names(problem.written_out)}
        self.meanings: dict[t.Node, t.Node] = {LOSS: problem.written_out}
        self.written: dict[Key, Definition] = {}
        self.abbreviations: dict[Key, t.Name] = {}  # those of `written` that have been read
        self.differentiated: set[Key] = set()
        for chain in chains:
            self._collect(chain)

    @property
    def words(self) -> set[str]:
        return {name.text for name in t.names(self.problem.written_out)}

    @cached_property
    def columns(self) -> dict[str, t.Name]:
        """The data by name. X and Y will do for x and y, and y for any response."""
        found = {squeezed(column.name.text): column.name for column in self.problem.columns}
        spare = {key.swapcase(): name for key, name in found.items() if len(key) == 1}
        if isinstance(self.problem.response, t.Name):
            spare["y"] = self.problem.response
        if len(self.problem.input_columns) == 1:
            spare["x"] = self.problem.input_columns[0].name
        return {key: name for key, name in spare.items() if key not in self.own} | found

    def _collect(self, chain: Chain) -> None:
        """The first equation with a new name alone on one side defines it."""
        for side in chain.sides:
            for part in t.walk(side.tree) if isinstance(side.tree, t.Node) else ():
                body = part.body if isinstance(part, t.Partial) else None
                name = body.name if isinstance(body, Applied) else body
                if isinstance(name, t.Name) and not name.text.endswith("_i"):
                    self.differentiated.add(defined_key(name))
        for head, body in zip(chain.sides[:2], chain.sides[1::-1], strict=True):
            if body is head or chain.sides[1].sign not in "=←":
                return
            name, formals = head.tree, ()
            if isinstance(name, Applied) and all(isinstance(arg, t.Name) for arg in name.args):
                name, formals = name.name, name.args  # type: ignore[assignment]
            squared = isinstance(name, t.Pow) and t.terms_of(name.exponent) == (t.node(2),)
            if squared and isinstance(name, t.Pow) and not all(map(self.knows, t.names(name))):
                name = name.base
            if isinstance(name, t.Name) and self._is_new(
                name, formals, body, head is chain.sides[0]
            ):
                self.written[defined_key(name)] = Definition(name, formals, body, squared)
                return

    def _is_new(self, name: t.Name, formals: tuple[t.Node, ...], body: Side, leads: bool) -> bool:
        key = defined_key(name)
        if key in self.written or key.text in (*INDICES, *COUNTS) or self.is_own(name):
            return False
        if len(self.pieces(name)) > 1 or name.text.endswith("'"):
            return False
        if self.customary(key, "") is None:
            return leads or key.text.isupper() or key.text[0].isupper()
        if isinstance(self.customary(key, ""), t.Partial):
            return False
        if key.text == "H":  # the Hessian, unless it is the hypothesis H(x)
            return leads and bool(formals) and t.names(*formals)[0].text.startswith("x")
        if key.text in ("SSE", "RSS") and isinstance(body.tree, t.Node):
            return leads and isinstance(body.tree, Ranged | t.Sum)
        mentioned = t.names(body.tree) if isinstance(body.tree, t.Node) else [name]
        return leads and bool(mentioned)

    def is_own(self, name: t.Name) -> bool:
        return any(self.of_model(key, index) for key, index in readings(name, {}))

    def of_model(self, key: Key, index: str) -> t.Node | None:
        """A parameter, a column or a constant. A hat or a star marks a parameter's best value."""
        found = self.own.get(key.text)
        if found is None or (index and not varies(found)):
            return None
        estimate = found in self.problem.theta and key.accent in ("hat", "star")
        return found if estimate or not key.accent else None

    def customary(self, key: Key, index: str) -> t.Node | None:
        """What a name means in most books, for when the writer does not say."""
        problem, (text, accent) = self.problem, key
        column = self.columns.get(text)
        if accent == "bar":
            return column and t.mean(column)
        if accent == "hat" and (text == "y" or (column and column == problem.response)):
            return problem.prediction
        if accent and not (accent == "hat" and text in (*RESIDUALS, "u")):
            return None
        if problem.response and problem.prediction:
            residual = t.Add((problem.response, -problem.prediction))
            if text in RESIDUALS or accent:
                return residual
            if text in PREDICTIONS or text in ("p", "f", "mu", "fw", "fwb", "ftheta"):
                return problem.prediction
            if text in ("SSE", "RSS", "MSE") and not index:
                return (t.mean if text == "MSE" else t.Sum)(residual**2)
        if index or column:
            return column
        if text in COUNTS:
            return t.COUNT
        for cut in range(1, len(text)) if text.startswith("S") else ():
            u, v = (
                self.columns.get(part) for part in (text.lstrip("S")[:cut], text.lstrip("S")[cut:])
            )
            if u and v:
                return covariance(u, v)
        slope = _SLOPE.fullmatch(text)
        if slope and slope[1] not in self.own and self.own.get(slope[2]) in problem.theta:
            return t.Partial(LOSS, t.names(self.own[slope[2]]))
        if text == "H":
            second = (
                t.Partial(t.Partial(LOSS, (a,)), (b,)) for a in self.order for b in self.order
            )
            return t.Matrix(tuple(second), len(self.order))
        named = text in LOSSES or (text == "f" and not problem.response)
        return LOSS if named or key in self.differentiated else None

    @property
    def order(self) -> tuple[t.Name, ...]:
        """The parameters as the writer lists them in L(b, m), or else as the model does."""
        for definition in self.written.values():
            listed = tuple(self.own.get(squeezed(formal.text)) for formal in definition.formals)
            if len(listed) == len(self.problem.theta) and set(listed) == set(self.problem.theta):
                return listed  # type: ignore[return-value]
        return self.problem.theta

    def knows(self, name: t.Name) -> bool:
        return any(
            key in self.written or self.of_model(key, index) or self.customary(key, index)
            for key, index in readings(name, {})
        )

    def pieces(self, name: t.Name) -> list[t.Name]:
        """The names that a run of letters such as mx_i stands for."""
        stem = re.split("_", name.text)[0]
        if type(name) is t.Name or len(stem) > 12 or self.knows(name):
            return [name]
        for cut in reversed(range(1, len(stem))):
            if squeezed(first := stem[:cut]) in self.own or first in COUNTS:
                rest = self.pieces(type(name)(name.text[cut:]))
                if self.knows(rest[0]) or rest[0].text == "e":
                    return [t.Name(first), *rest]
        return [name]

    def unfold(
        self, tree: t.Node, beliefs: Mapping[t.Node, t.Node] = {}, keep: Collection[t.Node] = ()
    ) -> t.Node:
        """With no abbreviation but those to `keep`. `beliefs` override what is so."""
        budget = MAX_NODES

        def visit(part: t.Node, beliefs: Mapping[t.Node, t.Node]) -> t.Node:
            nonlocal budget
            if (budget := budget - 1) < 0:
                raise Unread("it is too long once its abbreviations are written out.")
            if part in keep:
                return part
            if beliefs and part in beliefs:
                return visit(beliefs[part], {k: v for k, v in beliefs.items() if k != part})
            if isinstance(part, t.Name):
                return visit(self.meanings[part], beliefs) if part in self.meanings else part
            if isinstance(part, t.Partial) and (part.wrt[0].row or part.wrt[0] in self.meanings):
                return self._through(part.body, part.wrt[0], beliefs)
            return t.map_children(part, lambda child: visit(child, beliefs))

        return visit(tree, beliefs)

    def _through(self, body: t.Node, link: t.Name, beliefs: Mapping[t.Node, t.Node]) -> t.Node:
        """A derivative by a link of the chain rule, such as ∂L/∂ŷ_i, which moves one row alone."""
        trees = self.unfold(link, beliefs), self.unfold(body, beliefs, keep=[link])
        meaning, whole = (to_sympy(tree).replace(Sigmoid, Sigmoid.standard) for tree in trees)
        expr = whole.subs(meaning, u := symbol(link))
        if not expr.has(u) and link in self.meanings:
            raise Unread(f"it is not clear how that depends on {quote(link.text)}.")
        sums = {total: sp.Dummy() for total in expr.atoms(RowSum) if link.row}
        outer = expr.xreplace(sums)
        slope = outer.diff(u) + sum(outer.diff(d) * s.args[0].diff(u) for s, d in sums.items())
        return from_sympy(slope.xreplace({d: s for s, d in sums.items()}).xreplace({u: meaning}))

    def unknown(self, tree: t.Node) -> list[t.Name]:
        """The names of an unfolded tree that nothing defines."""
        return [name for name in t.names(tree) if name not in self.own.values()]
