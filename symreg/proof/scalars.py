"""The normal form of a scalar tree, expectations included."""

from contextlib import suppress
from typing import Any

from symreg.core import tree as t
from symreg.proof.derivatives import differentiated
from symreg.proof.meaning import ONE, Meaning, Unsettled, covariance, remembered, transpose
from symreg.proof.polynomials import (
    POSITIVE,
    ROW,
    UNKNOWN,
    Atom,
    Poly,
    constant,
    power_of,
    product,
    term,
    total,
)
from symreg.proof.zero import Algebra


class Scalars:
    def __init__(self, meaning: Meaning) -> None:
        self.memory: dict[Any, Any] = {}
        self.meaning, self.ring = meaning, Algebra()
        for tree in meaning.positive:
            if not isinstance(tree, t.Name) or tree in meaning.definitions:
                with suppress(Unsettled):
                    self.ring.assume_positive(self.scalar(tree))
                self.memory.clear()

    @remembered
    def scalar(self, tree: t.Node) -> Poly:
        ring, meaning = self.ring, self.meaning
        match tree:
            case t.Name() if tree in meaning.definitions:
                return self.scalar(meaning.definitions[tree])
            case t.Name() if (
                -tree in meaning.positive and tree not in meaning.noise and not tree.row
            ):
                return -power_of(ring.atom("name", -tree, POSITIVE))
            case t.Name():
                sign = POSITIVE if tree in meaning.positive else UNKNOWN
                return power_of(
                    ring.atom("name", tree, sign, tree in meaning.noise, (ROW,) * tree.row)
                )
            case t.Num(value):
                return constant(value)
            case t.Count():
                return ring.n
            case t.Size():
                return power_of(ring.atom("size", tree, POSITIVE))
            case t.Constant(name):
                return power_of(ring.atom(name, None, POSITIVE))
            case t.Neg(arg):
                return -self.scalar(arg)
            case t.Add(terms):
                return total(map(self.scalar, terms))
            case t.Mul(factors):
                return product(map(self.single, factors))
            case t.Div(top, bottom):
                return self.single(top) * ring.power(self.single(bottom), -1)
            case t.Pow(t.Call("norm", (vector,)), t.Num(2)) if meaning.shape(vector)[1] == ONE:
                return self.scalar(t.Mul((transpose(vector), vector)))
            case t.Pow(base, exponent):
                power = self.scalar(exponent)
                if (number := ring.expanded(power).number) is not None:
                    return ring.power(self.single(base), number)
                return ring.exp(power * ring.log(self.single(base)))
            case t.Sum(body, t.ROW):
                return ring.sum(self.scalar(body))
            case t.Product(body, t.ROW) if ring.known_sign(self.scalar(body)) == POSITIVE:
                return ring.exp(ring.sum(ring.log(self.scalar(body))))
            case t.Partial(body, wrt):
                return self.scalar(differentiated(meaning, body, wrt))
            case t.Call("E", (body,)):
                return self.expectation(self.scalar(body))
            case t.Call("Var" | "Cov", args):
                return self.scalar(covariance(args[0], args[-1]))
            case t.Call("transpose" | "det" | "trace" | "diag", (arg,)):
                return self.scalar(arg)
            case t.Call(function, args):
                return ring.call("abs" if function == "norm" else function, *map(self.single, args))
        raise Unsettled

    @remembered
    def single(self, tree: t.Node) -> Poly:
        return self.ring.bracket(self.scalar(tree))

    def expectation(self, poly: Poly) -> Poly:
        """E is linear, and independent errors of mean zero leave only the pairs of one error."""
        terms = []
        for monomial, c in self.ring.expanded(poly, lambda atom: atom.random).items():
            random = [(atom, e) for atom, e in monomial if atom.random]
            if any(e not in (1, 2) for _, e in random):
                raise Unsettled
            fixed = term(tuple(f for f in monomial if not f[0].random), c)
            terms.append(fixed * self.moment([atom for atom, e in random for _ in range(int(e))]))
        return total(terms)

    def moment(self, atoms: list[Atom]) -> Poly:
        """The expectation of a product of random atoms."""
        forms = [self._form(atom) for atom in atoms]
        errors = [error for _, own in forms for error in own]
        if len(errors) > 2:
            raise Unsettled
        if len(errors) == 1 or len(set(errors)) == 2:
            return Poly()
        if not errors:
            return constant(1)
        # E[εᵢ εⱼ] is zero unless i = j, so two sums become one, and a sum beside εᵢ its own term.
        paired = product(weight for weight, _ in forms) * self.scalar(self.meaning.noise[errors[0]])
        summed = errors[0].row and all(atom.kind == "sum" for atom in atoms)
        return self.ring.sum(paired) if summed else paired

    def _form(self, atom: Atom) -> tuple[Poly, list[t.Name]]:
        """An error, or a sum of a weight times errors: that weight, and those errors."""
        if atom.kind not in ("name", "sum"):
            raise Unsettled
        (monomial,) = atom.source if atom.kind == "sum" else power_of(atom)
        random = [(inner, e) for inner, e in monomial if inner.random]
        if any(inner.kind != "name" or e not in (1, 2) for inner, e in random):
            raise Unsettled
        weight = term(tuple(f for f in monomial if not f[0].random))
        return weight, [inner.source for inner, e in random for _ in range(int(e))]
