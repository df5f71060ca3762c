"""Whether a formula that stands outside the steps, in a sentence or a display, is the ledger's."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property
from math import isclose

from symreg.core import tree as t
from symreg.core.arrays.algebra import is_array
from symreg.core.steps import Scope, Sign, Step
from symreg.proof.figures import Figures
from symreg.proof.ledger import Ledger, bare
from symreg.proof.meaning import ZERO, transpose
from symreg.proof.verdicts import excess, holds, judge, links

_COMPARISONS = {"<": "<", ">": ">", "≤": "<=", "≥": ">="}
_EXACT = 1e-12  # relative: how near a float must be to a number that it is said to equal


class Mentions:
    """All that the checker was given on a finished page."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.scopes = ledger, list(ledger.scopes.values())

    def admit(self, formula: t.Node) -> bool:
        """A statement must be established or assumed, and any other formula a part of a step."""
        if not isinstance(formula, t.Relation):
            return self.is_part(formula)
        if self._is_figure(formula):
            return True
        return all(map(self._is_established, links(formula)))

    def is_part(self, tree: t.Node) -> bool:
        match tree:
            case t.Name() | t.Count() | t.Size() | t.Index() | t.Num() | t.Neg(t.Num()) | t.Dots():
                return True
            case t.Call("tuple", items):
                return all(map(self.is_part, items))
        if (tree := bare(tree)) in self.parts:
            return True
        if isinstance(tree, t.Mul) and any(_is_run(tree, part) for part in self.parts):
            return True
        names = set(t.names(tree))
        alike = (part for part in self.parts if set(t.names(part)) == names)
        return any(abridges(tree, part) or holds(t.Relation(tree, part), Scope()) for part in alike)

    def behind(self, tree: t.Node, stop: Container[t.Node] = ()) -> set[t.Name]:
        """The names in a tree, and in every definition that they have had, short of `stop`."""
        found, pending = set[t.Name](), list(t.names(tree))
        while pending:
            if (name := pending.pop()) not in found and name not in stop:
                pending += t.names(*self.definitions[name])
            found.add(name)
        return found

    @cached_property
    def definitions(self) -> dict[t.Node, list[t.Node]]:
        pairs = {(name, id(body)): body for s in self.scopes for name, body in s.definitions}
        found: dict[t.Node, list[t.Node]] = defaultdict(list)
        for (name, _), body in pairs.items():
            found[name].append(body)
        return found

    @cached_property
    def _steps(self) -> list[Step]:
        found = list(self.ledger.steps)
        for step in found:
            found += step.substeps
        return found

    @cached_property
    def _statements(self) -> set[t.Relation]:
        """With whatever a theorem was applied to."""
        terms = (term for step in self._steps for term in getattr(step.claim, "terms", ()))
        chains = (*(step.statement for step in self._steps), *terms)
        return {link for c in chains if isinstance(c, t.Relation) for link in links(c)}

    @cached_property
    def _divisors(self) -> set[t.Node]:
        return {tree for step in self._steps for tree in getattr(step.claim, "nonzero", ())}

    @cached_property
    def parts(self) -> set[t.Node]:
        """Of every line and definition, without the hats."""
        terms = (term for step in self._steps for term in getattr(step.claim, "terms", ()))
        variances = (variance for scope in self.scopes for _, variance in scope.noise)
        bodies = (body for each in self.definitions.values() for body in each)
        wholes = {*self._statements, *self._divisors, *terms, *variances, *bodies}
        parts = {part for whole in wholes for part in t.walk(bare(whole))}
        names = (part for part in parts if isinstance(part, t.Name))
        return parts.union(*((*name.sub, *(name.shape or ())) for name in names))

    def _is_figure(self, statement: t.Relation) -> bool:
        """A number that has met the equations, or that a step has put in."""
        if any((statement.left, statement.right) in scope.known for scope in self.scopes):
            return True
        return any(self._shows(statement, each) for each in self.ledger.figures)

    def _shows(self, statement: t.Relation, figures: Figures) -> bool:
        if (value := figures.get(statement.left)) is None:
            return False
        # A side that is a formula with numbers put in is a figure of its own.
        sides = (link.right for link in links(statement))
        shown = (figures.get(side, number_of(side)) for side in sides)
        return all(u is not None and isclose(u, value, rel_tol=_EXACT) for u in shown)

    def _is_established(self, link: t.Relation) -> bool:
        if link.sign == "=":
            return self._is_equation(link) or self._is_equation(t.Relation(link.right, link.left))
        if link.sign == "≠":
            positive = (u for scope in self.scopes for tree in scope.positive for u in t.walk(tree))
            factors = (u for tree in self._divisors for u in t.walk(tree))
            return link.right == ZERO and link.left in (*factors, *positive)
        return link in self._statements or (link.sign in _COMPARISONS and self._is_true(link))

    def _is_equation(self, link: t.Relation) -> bool:
        """A definition that the checker used, a checked line, or an identity under the former."""
        right = _as_defined(link.right)
        meanings = (form for body in self.definitions[link.left] for form in _forms(body))
        if any(abridges(right, meaning) for meaning in meanings) or link in self._statements:
            return True
        if isinstance(link.left, t.Name) and isinstance(link.right, t.Matrix):
            return self._is_stacked(link.left, right)
        # Under a model of the errors, many a mean is zero that a name does not stand for.
        is_named = any(self.definitions[side] for side in (link.left, link.right))
        scopes = (scope for scope in self._scopes_of(link) if not (is_named and scope.noise))
        return any(holds(link, scope) for scope in scopes)

    def _is_stacked(self, vector: t.Name, column: t.Node) -> bool:
        """Whether a vector's blocks are these parameters, in the order of the columns of X."""
        for bodies in list(self.definitions.values()):
            for places in (tuple(place for place, _ in _blocks(body)) for body in bodies):
                own = t.Matrix(tuple(place.sub[0] for place in places), 1)
                if places and abridges(column, own):
                    return vector in self.behind(own)
        return False

    def _is_true(self, inequality: t.Relation) -> bool:
        """It follows from the conditions under which a step was checked, or a step turns on it."""
        sides = inequality.left, inequality.right
        if inequality.sign in "<>":
            gap = excess(inequality)
            if any(gap in scope.positive for scope in self.scopes):
                return True
            claim = Sign(t.Relation(gap, ZERO, ">"), gap, tuple(self._divisors))
            if any(judge(claim, scope) != "false" for scope in self._scopes_of(inequality)):
                return True
        return t.call(_COMPARISONS[inequality.sign], *sides) in self.parts

    def _scopes_of(self, statement: t.Relation) -> Iterator[Scope]:
        """One for each set of conditions and of definitions that bear on it, the latest first."""
        names, seen = self.behind(statement), set()
        for scope in reversed(self.scopes):
            meanings = tuple(id(body) for name, body in scope.definitions if name in names)
            if (key := (meanings, scope.positive, scope.noise, scope.orthonormal)) not in seen:
                seen.add(key)
                yield scope


def number_of(tree: object) -> float | None:
    """The value of a number as a page shows it, before it is rounded."""
    match tree:
        case t.Num(value):
            return float(value)
        case t.Neg(arg) if (size := number_of(arg)) is not None:
            return -size
        case t.Div(t.Num(top), t.Num(bottom)):
            return float(top / bottom)
    return None


def _is_run(product: t.Mul, whole: t.Node) -> bool:
    """Whether its factors stand together in a longer product."""
    factors, size = t.factors_of(whole), len(product.factors)
    return any(factors[k : k + size] == product.factors for k in range(len(factors)))


def _as_defined(shown: t.Node) -> t.Node:
    """A matrix as a scope has it: by its typical row, and with a column for a transposed tuple."""
    match shown:
        case t.Matrix((t.Dots(), *_) as entries, width):
            return t.Matrix(entries[width:-width], width)
        case t.Call("transpose", (t.Call("tuple", entries),)):
            return t.Matrix(entries, 1)
        case t.Call("diag", (t.Name(row=True) as entry,)):
            return t.call("diag", replace(entry, row=False, shape=(t.COUNT, t.node(1))))
    return shown


def _forms(body: t.Node) -> Iterator[t.Node]:
    """A definition, and the typical row that it gives a matrix."""
    yield from (body, t.Matrix((body,), 1))
    if blocks := _blocks(body):
        row = tuple(transpose(u) if is_array(u) else u for _, u in blocks)
        yield t.Matrix(row, len(row))


def _blocks(body: t.Node) -> list[tuple[t.Name, t.Node]]:
    """Of a row (E₁u₁ + E₂u₂)ᵀ, each E that puts a block in its place, and that block."""
    match body:
        case t.Call("transpose", (whole,)):
            pairs = (t.factors_of(term) for term in t.terms_of(whole))
            return [(E, t.mul(*u)) for E, *u in pairs if isinstance(E, t.Name) and E.sub and u]
    return []


def abridges(shown: t.Node, whole: t.Node) -> bool:
    """Whether they are the same, but for runs of terms or entries that dots stand for."""
    if shown == whole or isinstance(shown, t.Dots):
        return True
    ours, theirs = list(t.children(shown)), list(t.children(whole))
    if dots := [k for k, part in enumerate(ours) if isinstance(part, t.Dots)]:
        after = len(ours) - dots[0] - 1
        theirs[dots[0] : len(theirs) - after] = [ours[dots[0]]]
    fields = ("function", "index", "wrt", "at", "sign")
    heads = [(type(u), *(getattr(u, name, None) for name in fields)) for u in (shown, whole)]
    is_alike = heads[0] == heads[1] and 0 < len(ours) == len(theirs)
    return is_alike and all(map(abridges, ours, theirs))
