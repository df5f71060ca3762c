"""The test for zero: by factoring, place by place along an axis, and case by case."""

from collections.abc import Callable
from functools import cache

from symreg.proof.functions import ONE
from symreg.proof.polynomials import ROW, Atom, Poly, constant, power_of, product, total
from symreg.proof.sums import Sums

Bounds = tuple[Poly, ...]  # what the case at hand keeps above zero


class Algebra(Sums):
    def is_zero(self, poly: Poly, above_zero: Bounds = ()) -> bool:
        """True only if it is zero at all sizes and all values that keep some others above zero."""
        self.spend(len(poly))
        summand = None if ROW in poly.free else self.summand(poly)
        if summand is not None and self.is_zero(summand):
            return True
        if not (factored := self.factored(poly)):
            return True
        if len(self.sizes) > 1 and self._is_zero_by_indices(poly, factored, above_zero):
            return True
        kinks = [atom for atom in poly.inside() if atom.kind == "sign" and atom.degree]
        if not kinks:
            return False
        kink = min(kinks, key=lambda atom: (atom.depth, atom))
        cases = [(side, (*above_zero, side * kink.source)) for side in (ONE, -ONE)]
        return all(self.is_zero(self._on_side(kink, *case)(poly), case[1]) for case in cases)

    def _is_zero_by_indices(self, poly: Poly, factored: Poly, above_zero: Bounds) -> bool:
        poly = self.expanded(poly)
        if deltas := sorted(atom for atom in poly.atoms if atom.kind == "delta"):
            j, k = deltas[0].at
            apart = Poly({m: c for m, c in poly.items() if dict(m).get(deltas[0], 0) <= 0})
            together = self.renamed(poly, {k: j})
            return apart != poly and self.is_zero(apart, above_zero) and self.is_zero(together)
        # A denominator or a kink inside a sum can be dealt with only at one place on its axis.
        for factor in (
            atom.source for atom, e in min(factored) if atom.kind == "bracket" and e > 0
        ):
            if axes := _awkward_indices(factor):
                summand = self.summand(factor, min(axes))
                if summand is not None and self.is_zero(summand, above_zero):
                    return True
        return False

    def _on_side(self, kink: Atom, side: Poly, above_zero: Bounds) -> Callable[[Poly], Poly]:
        """The map that gives one sign its value, along with each sign that follows."""

        @cache
        def value(atom: Atom) -> Poly:
            if atom == kink:
                return side
            # Inside a sum the same atom speaks of other rows.
            if atom.bound or not isinstance(atom.source, Poly):
                return power_of(atom)
            u = changed(atom.source)
            for way in (ONE, -ONE) if atom.kind == "sign" else ():
                if any(self.known_sign(way * u - lower) for lower in above_zero):
                    return way
            return power_of(atom) if u == atom.source else self.rebuilt(atom, u)

        def changed(poly: Poly) -> Poly:
            self.spend(10 * len(poly))
            return total(
                constant(c) * product(self.power(value(atom), e) for atom, e in monomial)
                for monomial, c in poly.items()
            )

        return changed


def _awkward_indices(poly: Poly) -> set[int]:
    """The summed indices that stand in a denominator or a kink."""
    found: set[int] = set()
    for outer in {
        atom for monomial in poly for atom, e in monomial if atom.kind == "sum" and e > 0
    }:
        for atom, e in min(outer.source):
            if atom.piecewise or (e < 0 and (atom.degree or atom.kind == "sum")):
                found |= atom.free.intersection(outer.bound)
    return found
