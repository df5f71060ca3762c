"""Sums along any axis, in a form that does not depend on what their indices are called.

Here an index is a number. A sum keeps only the factors that hold its indices, swallows any sum
among them, and gives its own indices the first names on their axes that are not free in it.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, groupby, permutations
from itertools import product as choices
from math import factorial, prod

from symreg.proof.functions import ONE, Functions
from symreg.proof.meaning import Unsettled
from symreg.proof.polynomials import (
    NOT_NEGATIVE,
    ROW,
    Atom,
    Monomial,
    Number,
    Poly,
    constant,
    power_of,
    product,
    term,
    total,
)
from symreg.proof.ring import outermost

Renaming = Mapping[int, int]
_MOST_ORDERS = 120  # of a sum's indices, among which the first is sought
_ROUNDS = 2  # of telling indices apart, each by what the last found of its neighbours
_RENAMING = 4  # about the work, in terms, of renaming one factor


class Sums(Functions):
    def __init__(self) -> None:
        super().__init__()
        self._indices: dict[Hashable, int] = {(0, self.n.key): ROW}
        self._numbers: dict[Hashable, int] = {}
        self._renamed: dict[Hashable, Poly] = {}

    def index(self, name: Hashable, size: Poly) -> int:
        """The one index of this name on the axis of this size."""
        if (key := (name, size.key)) not in self._indices:
            self._indices[key] = len(self.sizes)
            self.sizes.append(size)
        return self._indices[key]

    def _unused(self, like: int, taken: Iterable[int]) -> Iterator[int]:
        """The indices of an axis in order, without those that are taken."""
        taken = set(taken)
        every = (self.index(k, self.sizes[like]) for k in count())
        return (index for index in every if index not in taken)

    def _standard(self, bound: Iterable[int], taken: Iterable[int]) -> dict[int, int]:
        """For each index in turn, the first name on its axis that is still to be had."""
        names: dict[int, int] = {}
        taken = set(taken)
        for index in bound:
            names[index] = next(self._unused(index, taken.union(names.values())))
        return names

    def delta(self, a: int, b: int) -> Poly:
        if a == b:
            return ONE
        made = self.atom("delta", None, NOT_NEGATIVE, at=(min(a, b), max(a, b)))
        made.piecewise, made.degree, made.value = True, 2, lambda: power_of(made)
        return power_of(made)

    def entry(self, kind: str, name: Hashable, sign: int, at: tuple[int, ...]) -> Poly:
        """An entry of a "name", of a "symmetric" matrix, or of a vector that "sums to one"."""
        at = (*at[:-2], *sorted(at[-2:])) if kind == "symmetric" else at
        return power_of(self.atom(kind, name, sign, at=at))

    def of_matrix(self, kind: str, entry: Poly, sides: Sequence[int], at: tuple[int, ...]) -> Poly:
        """The "determinant" of a matrix, or an entry of its "inverse". (Aᵀ)⁻¹ = (A⁻¹)ᵀ"""
        u, v = self._standard(sides, entry.free - set(sides)).values()
        own, transposed = (
            self._on_diagonal(self.renamed(entry, dict(zip(sides, names, strict=True))), u, v)
            for names in ((u, v), (v, u))
        )
        if own == transposed:
            at = tuple(sorted(at))
        elif sorted(transposed.items()) < sorted(own.items()):
            own, at = transposed, at[::-1]
        return power_of(self.atom(kind, own, at=at, bound=(u, v)))

    def _on_diagonal(self, poly: Poly, j: int, k: int) -> Poly:
        """Multiplied out, with δⱼₖ·uₖ written as δⱼₖ·uⱼ."""
        delta, terms = self.delta(j, k), []
        for monomial, c in self.expanded(poly).items():
            is_diagonal = any(atom in delta.atoms and e > 0 for atom, e in monomial)
            whole = term(monomial, c)
            terms.append(delta * self.renamed(whole, {k: j}) if is_diagonal else whole)
        return self.expanded(total(terms))

    def sum(self, summand: Poly, over: Sequence[int] = (ROW,)) -> Poly:
        """Σ (a·u + b·v) = a·Σu + b·Σv, for a and b that do not hold the index."""
        return total(constant(c) * self._sum_of(m, set(over)) for m, c in summand.items())

    def _sum_of(self, monomial: Monomial, over: set[int]) -> Poly:
        """Σⱼ δⱼₖ·uⱼ = uₖ, Σⱼ 1 is the size of the axis, and Σⱼₖ uⱼ·vₖ = Σⱼ uⱼ·Σₖ vₖ."""
        for atom, e in monomial:
            if atom.kind == "delta" and e > 0 and (summed := over & atom.free):
                gone = max(summed)
                (kept,) = atom.free - {gone}
                return self.sum(self.renamed(term(monomial), {gone: kept}), sorted(over - {gone}))
            if atom.kind == "sums to one" and e == 1 and (last := atom.at[-1]) in over:
                rest = tuple(factor for factor in monomial if factor[0] != atom)
                if atom.at.count(last) == 1 and last not in term(rest).free:
                    return self._sum_of(rest, over - {last})
        groups = [{index} for index in sorted(over)]
        for atom, _ in monomial if len(over) > 1 else ():
            if linked := [group for group in groups if group & atom.free]:
                groups = [group for group in groups if group not in linked]
                groups.append(set().union(*linked))
        factors = [term(tuple(f for f in monomial if over.isdisjoint(f[0].free)))]
        for group in groups:
            inside = tuple(f for f in monomial if not group.isdisjoint(f[0].free))
            factors.append(self._named(term(inside), group) if inside else self.sizes[min(group)])
        return product(factors)

    def _named(self, summand: Poly, over: set[int]) -> Poly:
        """The sum as one atom, under the naming of its indices that sorts first."""
        names = self._standard(sorted(over), summand.free - over)
        by_axis: dict[Hashable, list[int]] = {}
        for index in names:
            by_axis.setdefault(self.sizes[index].key, []).append(index)
        alike, old = list(by_axis.values()), [k for same in by_axis.values() for k in same]
        new = [names[index] for index in old]
        if max(map(len, alike)) > 2:  # only indices that play the same part need trying in turn
            part = self._parts(summand, over).__getitem__
            alike = [
                list(run) for same in alike for _, run in groupby(sorted(same, key=part), part)
            ]
        if prod(factorial(len(same)) for same in alike) > _MOST_ORDERS:
            raise Unsettled
        orders = (sum(order, ()) for order in choices(*map(permutations, alike)))
        renamings = (dict(zip(order, new, strict=True)) for order in orders)
        named = [self.bracket(self.renamed(summand, renaming)) for renaming in renamings]
        if not all(named):
            return Poly()
        ((monomial, c),) = min(named, key=min).items()
        return constant(c) * power_of(self._sum_atom(term(monomial), sorted(names.values())))

    def _parts(self, summand: Poly, over: set[int]) -> dict[int, int]:
        """For each summed index, a number that tells where it stands, whatever it is called."""

        def outline(poly: Poly, marks: Mapping[int, int]) -> int:
            terms = (sorted((of_atom(atom, marks), e) for atom, e in monomial) for monomial in poly)
            return self._number(tuple(sorted(map(tuple, terms))))

        def of_atom(atom: Atom, marks: Mapping[int, int]) -> int:
            self.spend(1)
            at = [marks.get(index, 0) for index in atom.at]
            source = atom.source
            if isinstance(source, Poly):
                inner = {k: mark for k, mark in marks.items() if k not in atom.bound}
                source = outline(source, inner) if atom.free & over else atom
            return self._number((atom.kind, source, *(at if atom.kind == "name" else sorted(at))))

        parts = dict.fromkeys(over, 0)
        for _ in range(_ROUNDS):
            known = {k: self._number(("free", k)) for k in summand.free - over} | parts
            parts = {k: outline(summand, known | {k: -1}) for k in over}
        return parts

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def _sum_atom(self, summand: Poly, over: list[int]) -> Atom:
        """Its brackets are multiplied out, and then its inner sums swallowed, only when needed."""
        made = self.atom("sum", summand, summand.sign, bound=tuple(over))
        if made.degree:
            return made
        nested = [atom for atom, e in min(summand) if atom.kind == "sum" and e >= 1]
        if inner := outermost(summand):
            made.degree, made.value = 1, cache(lambda: self.sum(self._open(summand, inner), over))
        elif nested:
            made.degree, made.value = 1, cache(lambda: self._swallowed(summand, over, nested[0]))
        return made

    def _swallowed(self, summand: Poly, over: list[int], inner: Atom) -> Poly:
        """Σⱼ uⱼ·(Σₖ vⱼₖ) = Σⱼₖ uⱼ·vⱼₖ"""
        names = self._standard(inner.bound, summand.free.union(over))
        merged = summand * power_of(inner, -1) * self.renamed(inner.source, names)
        return self.sum(merged, [*over, *names.values()])

    def renamed(self, poly: Poly, renaming: Renaming) -> Poly:
        """With other free indices, all put in at once. Two may become one."""
        changed = {old for old, new in renaming.items() if old != new}
        if changed.isdisjoint(poly.free):
            return poly
        terms = []
        for monomial, c in poly.items():
            moved = [f for f in monomial if not changed.isdisjoint(f[0].free)]
            self.spend(1 + _RENAMING * len(moved))
            still = term(tuple(f for f in monomial if changed.isdisjoint(f[0].free)), c)
            terms.append(product([still, *(self._renamed_power(*f, renaming) for f in moved)]))
        return total(terms)

    def _renamed_power(self, atom: Atom, exponent: Number, renaming: Renaming) -> Poly:
        key = (atom, frozenset((k, renaming[k]) for k in atom.free if k in renaming))
        if key not in self._renamed:
            self._renamed[key] = self.bracket(self._renamed_atom(atom, dict(key[1])))
        value = self._renamed[key]
        return value ** int(exponent) if exponent.denominator == 1 else self.power(value, exponent)

    def _renamed_atom(self, atom: Atom, renaming: Renaming) -> Poly:
        at = tuple(renaming.get(index, index) for index in atom.at)
        if atom.kind == "delta":
            return self.delta(*at)
        if not isinstance(atom.source, Poly):
            if atom.random or atom.kind in ("word", "trace"):
                raise Unsettled
            return self.entry(atom.kind, atom.source, atom.sign, at)
        inside = {renaming.get(index, index) for index in atom.source.free - set(atom.bound)}
        names = self._standard(atom.bound, inside)
        source = self.renamed(atom.source, {**renaming, **names})
        if atom.kind == "sum":
            return self.sum(source, list(names.values()))
        if atom.bound:
            return self.of_matrix(atom.kind, source, list(names.values()), at)
        return self.rebuilt(atom, source)

    def summand(self, poly: Poly, like: int = ROW) -> Poly | None:
        """An expression at one place on an axis, whose mean along the axis is the polynomial."""
        size = self.sizes[like]
        place = next(self._unused(like, poly.free))
        poly = self.expanded(poly, lambda atom: atom.kind == "bracket")
        terms, found = [], False
        for monomial, c in poly.items():
            terms.append(term(monomial, c))
            sums = (atom for atom, e in monomial if atom.kind == "sum" and e >= 1)
            if own := [(a, k) for a in sums for k in a.bound if self.sizes[k] == size]:
                (chosen, index), found = max(own, key=lambda pair: _depth_of(*pair)), True
                others = (k for k in chosen.bound if k != index)
                names = self._standard(others, {place, *chosen.free})
                inner = self.renamed(chosen.source, {**names, index: place})
                terms[-1] *= power_of(chosen, -1) * size * self.sum(inner, list(names.values()))
        return total(terms) if found else None


def _depth_of(total: Atom, index: int) -> int:
    """How deep an index lies in a sum."""
    return max((atom.depth for atom in total.source.atoms if index in atom.free), default=0)
