"""Brackets and denominators.

A bracket stays one atom until it has to be multiplied out. So a step that leaves a long
expression alone costs little, however long it is.
"""

from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import cache

from symreg.proof.meaning import Unsettled
from symreg.proof.polynomials import (
    POSITIVE,
    UNKNOWN,
    Atom,
    Poly,
    constant,
    exact,
    power_of,
    product,
    term,
    total,
)

# Counted in terms handled and not in seconds, so that a slow machine gives the same verdict.
BUDGET = 150_000


class Ring:
    def __init__(self) -> None:
        self.atoms: dict[Hashable, Atom] = {}
        self.factors: dict[Atom, Poly] = {}
        self.opposites: dict[Atom, Atom] = {}  # a bracket known to be negative, and its negative
        self.budget = BUDGET
        self.n = power_of(self.atom("count", None, POSITIVE))
        self.sizes = [self.n]  # of each index's axis

    def spend(self, work: int) -> None:
        self.budget -= work
        if self.budget < 0:
            raise Unsettled

    def atom(
        self,
        kind: str,
        source: Hashable | Poly,
        sign: int = UNKNOWN,
        random: bool = False,
        at: tuple[int, ...] = (),
        bound: tuple[int, ...] = (),
    ) -> Atom:
        """The one atom of this kind and source."""
        key = (kind, source.key if isinstance(source, Poly) else source, at, bound)
        if key not in self.atoms:
            made = self.atoms[key] = Atom(len(self.atoms))
            inner = source.atoms if isinstance(source, Poly) else ()
            made.kind, made.source, made.sign = kind, source, sign
            made.depth = 1 + max((atom.depth for atom in inner), default=0)
            opens = kind in ("bracket", "sum")
            made.size = source.size if opens and isinstance(source, Poly) else 1
            made.at, made.bound = at, bound
            made.free = frozenset().union(*(a.free for a in inner)).difference(bound).union(at)
            made.random = random or any(atom.random for atom in inner)
            made.piecewise = kind == "sign" or any(atom.piecewise for atom in inner)
        return self.atoms[key]

    def root(self, kind: str, source: Poly, degree: int, value: Poly, sign: int = UNKNOWN) -> Atom:
        """An atom whose power of this degree is `value`."""
        made = self.atom(kind, source, sign)
        made.degree, made.value = degree, lambda: value
        return made

    def bracket(self, poly: Poly) -> Poly:
        """The polynomial as a single term."""
        if len(poly) <= 1:
            return poly
        outside = term(poly.common())
        inner = poly * outside**-1
        outside *= constant(lead := inner[min(inner)])
        inner *= constant(1 / Fraction(lead))
        atom = self.root("bracket", inner, 1, inner, inner.sign)
        if atom in self.opposites:
            return -outside * power_of(self.opposites[atom])
        return outside * power_of(atom)

    def assume_positive(self, poly: Poly) -> None:
        for monomial, c in self.factored(poly).items():
            unknown = [(atom, e) for atom, e in monomial if atom.sign != POSITIVE]
            if len(unknown) != 1 or unknown[0][1] % 2 != 1:
                continue
            atom = unknown[0][0]
            if c > 0:
                atom.sign = POSITIVE
            elif atom.kind == "bracket":
                value = -atom.source
                self.opposites[atom] = self.root("bracket", value, 1, value, POSITIVE)
            self.factors.clear()

    def _open(self, poly: Poly, atoms: set[Atom]) -> Poly:
        """Put in the values of these atoms, wherever their powers are high enough."""
        raised = cache(lambda atom, k: atom.value() ** k)
        terms = []
        for monomial, c in poly.items():
            whole = {atom: max(e // atom.degree, 0) for atom, e in monomial if atom in atoms}
            left = ((atom, e - whole.get(atom, 0) * atom.degree) for atom, e in monomial)
            opened = term(tuple(factor for factor in left if factor[1]), c)
            for atom, k in whole.items():
                opened *= raised(atom, k)
            self.spend(opened.work)
            terms.append(opened)
        return total(terms)

    def expanded(self, poly: Poly, among: Callable[[Atom], bool] | None = None) -> Poly:
        """Multiply out every bracket that is not in a denominator."""
        while atoms := outermost(poly, among):
            poly = self._open(poly, atoms)
        return poly

    def factored(self, poly: Poly) -> Poly:
        """One term, whose brackets are multiplied out and clear of fractions. Or else zero."""
        outside = constant(1)
        while poly:
            common = term(poly.common())
            outside, poly = outside * common, poly * common**-1
            if not (atoms := outermost(poly)):
                (monomial,) = outside
                factors = (self._factored_power(atom, e) for atom, e in monomial)
                return product((self.bracket(poly), *factors))
            poly = self._open(poly, atoms)
        return poly

    def _factored_power(self, atom: Atom, exponent: Fraction | int) -> Poly:
        if atom.degree != 1 or exponent.denominator != 1:
            return power_of(atom, exponent)
        if atom not in self.factors:
            self.factors[atom] = self.factored(atom.value())
        return self.factors[atom] ** int(exact(exponent))

    def known_sign(self, poly: Poly) -> int:
        return poly.sign if poly.sign == POSITIVE else max(poly.sign, self.factored(poly).sign)


def outermost(poly: Poly, among: Callable[[Atom], bool] | None = None) -> set[Atom]:
    """The atoms to multiply out first: those that can be, and that none of the others holds."""
    ready = {atom for monomial in poly for atom, e in monomial if 0 < atom.degree <= e}
    ready = set(filter(among, ready)) if among else ready
    depth = max((atom.depth for atom in ready), default=0)
    return {atom for atom in ready if atom.depth == depth}
