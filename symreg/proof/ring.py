"""Brackets, denominators and sums over the rows, and the test for zero.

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
    Monomial,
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

    def spend(self, work: int) -> None:
        self.budget -= work
        if self.budget < 0:
            raise Unsettled

    def atom(
        self,
        kind: str,
        source: Hashable | Poly,
        sign: int = UNKNOWN,
        row: bool = False,
        random: bool = False,
    ) -> Atom:
        """The one atom of this kind and source."""
        key = (kind, source.key if isinstance(source, Poly) else source)
        if key not in self.atoms:
            made = self.atoms[key] = Atom(len(self.atoms))
            inner = source.atoms if isinstance(source, Poly) else ()
            made.kind, made.source, made.sign = kind, source, sign
            made.depth = 1 + max((atom.depth for atom in inner), default=0)
            opens = kind in ("bracket", "sum")
            made.size = source.size if opens and isinstance(source, Poly) else 1
            made.row = kind != "sum" and (row or any(atom.row for atom in inner))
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

    def sum(self, summand: Poly) -> Poly:
        """Σ (a·u + b·v) = a·Σu + b·Σv for a and b that are the same on each row, and Σ1 = n."""
        return total(
            term(tuple(f for f in monomial if not f[0].row), c)
            * self._sum_of(tuple(f for f in monomial if f[0].row))
            for monomial, c in summand.items()
        )

    def _sum_of(self, monomial: Monomial) -> Poly:
        if not monomial:
            return self.n
        summand = term(monomial)
        made = self.atom("sum", summand, summand.sign)
        if not made.degree and (inner := _outermost(summand)):
            made.degree, made.value = 1, cache(lambda: self.sum(self._open(summand, inner)))
        return power_of(made)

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
        while atoms := _outermost(poly, among):
            poly = self._open(poly, atoms)
        return poly

    def factored(self, poly: Poly) -> Poly:
        """One term, whose brackets are multiplied out and clear of fractions. Or else zero."""
        outside = constant(1)
        while poly:
            common = term(poly.common())
            outside, poly = outside * common, poly * common**-1
            if not (atoms := _outermost(poly)):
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

    def summand(self, poly: Poly) -> Poly | None:
        """An expression on one row whose mean over the rows is the polynomial."""
        if any(atom.row for atom in poly.atoms):
            return None
        poly = self.expanded(poly, lambda atom: atom.kind == "bracket")
        terms, found = [], False
        for monomial, c in poly.items():
            terms.append(term(monomial, c))
            if sums := [atom for atom, e in monomial if atom.kind == "sum" and e >= 1]:
                chosen, found = max(sums, key=lambda atom: atom.depth), True
                terms[-1] *= power_of(chosen, -1) * self.n * chosen.source
        return total(terms) if found else None


def _outermost(poly: Poly, among: Callable[[Atom], bool] | None = None) -> set[Atom]:
    """The atoms to multiply out first: those that can be, and that none of the others holds."""
    ready = {atom for monomial in poly for atom, e in monomial if 0 < atom.degree <= e}
    ready = set(filter(among, ready)) if among else ready
    depth = max((atom.depth for atom in ready), default=0)
    return {atom for atom in ready if atom.depth == depth}
