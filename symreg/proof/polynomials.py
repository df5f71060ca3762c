"""Exact polynomials in atoms: the quantities that algebra treats as unknowns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any

from symreg.proof.meaning import Unsettled

Number = int | Fraction
MOST_TERMS = 60_000
MOST_BITS = 100_000


class Atom(int):
    """An entry, a sum, a function's value or a bracket. Older atoms sort first."""

    kind: str
    source: Any  # the polynomial that it is a function of, or what it names
    depth: int  # above that of each atom inside it
    size: int  # about how many terms it has when multiplied out
    at: tuple[int, ...]  # its own indices
    bound: tuple[int, ...]  # the indices of its source that it runs over
    free: frozenset[int]  # every index that it depends on
    random: bool  # it holds noise
    piecewise: bool  # it holds a sign function, and so may be zero on a whole region
    sign: int  # POSITIVE, NOT_NEGATIVE or UNKNOWN
    degree: int = 0  # if not 0, the atom to this power is `value()`
    value: Callable[[], Poly]


UNKNOWN, NOT_NEGATIVE, POSITIVE = range(3)
ROW = 0  # the index of the row that is meant

# Exponents may be negative, and fractions too where the atom is not negative.
Monomial = tuple[tuple[Atom, Number], ...]


def times(a: Monomial, b: Monomial) -> Monomial:
    if not a or not b:
        return a or b
    powers = dict(a)
    for atom, exponent in b:
        powers[atom] = powers.get(atom, 0) + exponent
    return tuple(sorted((atom, exact(e)) for atom, e in powers.items() if e))


def exact(number: Number) -> Number:
    """An int where possible, since arithmetic on them is many times as fast."""
    return number.numerator if number.denominator == 1 else number


class Poly(dict[Monomial, Number]):
    """The coefficient of each monomial. None is zero, so the zero polynomial is empty."""

    def __add__(self, other: Poly) -> Poly:
        return total((self, other))

    def __neg__(self) -> Poly:
        return Poly({monomial: -c for monomial, c in self.items()})

    def __sub__(self, other: Poly) -> Poly:
        return self + -other

    def __mul__(self, other: Poly) -> Poly:
        if len(self) * len(other) > MOST_TERMS:
            raise Unsettled
        return _collect((times(a, b), c * d) for a, c in self.items() for b, d in other.items())

    def __pow__(self, exponent: int) -> Poly:
        """Only a single term has negative powers."""
        if len(self) == 1 and exponent:
            ((monomial, c),) = self.items()
            if (abs(c.numerator * c.denominator).bit_length() - 1) * abs(exponent) > MOST_BITS:
                raise Unsettled
            powers = tuple((atom, exact(e * exponent)) for atom, e in monomial)
            return term(powers, c if c == 1 else exact(Fraction(c) ** exponent))
        if exponent < 0 or exponent * len(self) > MOST_TERMS**0.5 * 4:
            raise Unsettled
        return product([self] * exponent)

    @property
    def atoms(self) -> set[Atom]:
        return {atom for monomial in self for atom, _ in monomial}

    @property
    def free(self) -> frozenset[int]:
        return frozenset().union(*(atom.free for atom in self.atoms))

    @property
    def size(self) -> int:
        return sum(math.prod(a.size ** min(max(int(e), 0), 4) for a, e in m) for m in self)

    @property
    def work(self) -> int:
        """What handling it costs, in terms. Each fraction among the exponents costs a few more."""
        return len(self) + 3 * sum(type(e) is Fraction for m in self for _, e in m)

    @property
    def key(self) -> frozenset[tuple[Monomial, Number]]:
        return frozenset(self.items())

    @property
    def number(self) -> Number | None:
        """Its value, if it is a constant."""
        return self.get((), 0) if self.keys() <= {()} else None

    @property
    def sign(self) -> int:
        """What the signs of its terms show."""
        signs = [
            min((_sign_of_power(*factor) for factor in monomial), default=POSITIVE) * (c > 0)
            for monomial, c in self.items()
        ]
        return max(signs, default=NOT_NEGATIVE) if all(signs) else UNKNOWN

    def common(self) -> Monomial:
        """The lowest power of each atom: dividing by it clears denominators and shared factors."""
        lowest: dict[Atom, Number] = {}
        seen: dict[Atom, int] = {}
        for monomial in self:
            for atom, e in monomial:
                lowest[atom] = min(e, lowest.get(atom, e))
                seen[atom] = seen.get(atom, 0) + 1
        return tuple(sorted((a, e) for a, e in lowest.items() if e < 0 or seen[a] == len(self)))

    def inside(self) -> Iterator[Atom]:
        """Its atoms and, short of entering a sum, theirs."""
        seen, pending = set(), sorted(self.atoms)
        while pending:
            if (atom := pending.pop()) not in seen:
                seen.add(atom)
                yield atom
                if isinstance(atom.source, Poly) and not atom.bound:
                    pending.extend(sorted(atom.source.atoms))


def _sign_of_power(atom: Atom, exponent: Number) -> int:
    sign = atom.sign or (NOT_NEGATIVE if exponent % 2 == 0 else UNKNOWN)
    return POSITIVE if sign and exponent < 0 else sign


def _collect(terms: Iterable[tuple[Monomial, Number]]) -> Poly:
    found: dict[Monomial, Number] = {}
    for monomial, c in terms:
        found[monomial] = found.get(monomial, 0) + c
    return Poly({monomial: c for monomial, c in found.items() if c})


def term(monomial: Monomial, coefficient: Number = 1) -> Poly:
    return Poly({monomial: coefficient} if coefficient else {})


def constant(number: Number) -> Poly:
    return term((), exact(number))


def power_of(atom: Atom, exponent: Number = 1) -> Poly:
    return term(((atom, exact(exponent)),) if exponent else ())


def total(polys: Iterable[Poly]) -> Poly:
    return _collect(item for poly in polys for item in poly.items())


def product(polys: Iterable[Poly]) -> Poly:
    result = constant(1)
    for poly in polys:
        result *= poly
    return result
