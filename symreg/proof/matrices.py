"""The normal form of a matrix: a sum of words in letters that do not commute.

It never looks at entries, so what it proves holds at every size.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import count

from symreg.core import tree as t
from symreg.proof.derivatives import Derivative, differentiated
from symreg.proof.meaning import (
    ONE,
    SCALAR,
    Meaning,
    Shape,
    Unsettled,
    covariance,
    is_identity,
    remembered,
    transpose,
    whole,
)
from symreg.proof.polynomials import ROW, Atom, Poly, constant, power_of, term, total
from symreg.proof.scalars import Scalars


class Letter(int):
    shape: Shape
    transposed: Letter
    row: bool
    error: t.Name | None  # the vector of errors that it is


Word = tuple[Letter, ...]  # the empty word is the identity
Words = dict[Word, Poly]
UNIT = constant(1)


def reverse(word: Word) -> Word:
    """(AB)ᵀ = BᵀAᵀ"""
    return tuple(letter.transposed for letter in reversed(word))


class Matrices(Scalars):
    def __init__(self, meaning: Meaning) -> None:
        self.letters: dict[Hashable, Letter] = {}
        self.rules: dict[Word, Words] = {}
        self.serial = count()
        super().__init__(meaning)

    def is_zero(self, tree: t.Node) -> bool:
        return all(map(self.ring.is_zero, self.words(tree).values()))

    def scalar(self, tree: t.Node) -> Poly:
        if self.meaning.has_index(tree):
            raise Unsettled
        if not self.meaning.has_matrix(tree):
            return super().scalar(tree)
        match tree:
            case t.Call("norm", (vector,)) if self.meaning.shape(vector)[1] == ONE:
                return self.ring.call("sqrt", self.scalar(t.Mul((transpose(vector), vector))))
            case t.Call("trace", (matrix,)):
                return self._trace(self.words(matrix), self.meaning.shape(matrix)[0])
            case t.Mul((_, _, *_)) | t.Partial() | t.Matrix():
                return self.words(tree).get((), Poly())
        if is_identity(tree):
            return UNIT
        if any(self.meaning.shape(part) != SCALAR for part in self.meaning.parts(tree)):
            raise Unsettled
        return super().scalar(tree)

    @remembered
    def words(self, tree: t.Node) -> Words:
        meaning = self.meaning
        shape = meaning.shape(tree)
        match tree:
            case _ if meaning.has_index(tree):
                raise Unsettled
            case _ if not meaning.has_matrix(tree):
                pass
            case t.Mul((_, _, *_)):
                return self._product(*map(self.words, meaning.halves(tree)))
            case t.Partial(body, (*inner, wrt)):
                return self._partial(t.Partial(body, tuple(inner)) if inner else body, wrt)
            case t.Matrix((entry,)):
                return self.words(entry)
        match tree:
            case _ if shape == SCALAR:
                return {(): self.scalar(tree)}
            case t.Name() if is_identity(tree):
                return {(): UNIT}
            case t.Name() if tree in meaning.definitions and not meaning.by_rows(tree):
                if not isinstance(meaning.definitions[tree], t.Matrix):
                    return self.words(meaning.definitions[tree])
            case t.Neg(arg):
                return self._product({(): -UNIT}, self.words(arg))
            case t.Add(terms) if all(meaning.shape(part) == shape for part in terms):
                return _sum(map(self.words, terms))
            case t.Div(top, bottom):
                return self._product(self.words(top), self.words(1 / bottom))
            case t.Pow(base, exponent) if (k := whole(exponent)) is not None and abs(k) < 10:
                factor = self.words(base) if k >= 0 else self._inverse(self.words(base), shape)
                return self._product(*[factor] * abs(k))
            case t.Call("transpose", (arg,)):
                return self._transposed(self.words(arg))
            case t.Call("E", (arg,)):
                return _sum(self._expected(word, c) for word, c in self.words(arg).items())
            case t.Call("Var" | "Cov", args):
                return self.words(covariance(args[0], args[-1]))
        return {(self._opaque(tree),): UNIT}

    def _letter(self, key: Hashable, shape: Shape, symmetric: bool, row: bool) -> Letter:
        if key not in self.letters:
            made = Letter(next(self.serial))
            other = made if symmetric else Letter(next(self.serial))
            made.shape, other.shape = shape, shape[::-1]
            made.transposed, other.transposed = other, made
            made.row = other.row = row
            made.error = other.error = None
            self.letters[key] = made
        return self.letters[key]

    def _opaque(self, tree: t.Node) -> Letter:
        """A matrix that these rules do not look into."""
        meaning = self.meaning
        match meaning.definitions.get(tree, tree) if isinstance(tree, t.Name) else tree:
            case t.Matrix(entries, width) if meaning.shape(tree) == (t.node(width),) * 2:
                symmetric = entries == tuple(e for k in range(width) for e in entries[k::width])
            case written:
                symmetric = isinstance(written, t.Call) and written.function == "diag"
        symmetric |= tree in meaning.symmetric
        made = self._letter(tree, meaning.shape(tree), symmetric, meaning.varies(tree))
        if isinstance(tree, t.Name) and tree in meaning.noise:
            made.error = made.transposed.error = tree
        elif not meaning.uses(tree).isdisjoint(meaning.noise):
            raise Unsettled
        if tree in meaning.orthonormal:
            self.rules[made.transposed, made] = {(): UNIT}
        return made

    def _product(self, *factors: Words) -> Words:
        result: Words = {(): UNIT}
        for factor in factors:
            self.ring.spend(20 * len(result) * len(factor))
            result = _sum(
                self._reduced(u + v, a * b) for u, a in result.items() for v, b in factor.items()
            )
        return result

    def _transposed(self, words: Words) -> Words:
        return _sum(self._reduced(reverse(word), c) for word, c in words.items())

    def _reduced(self, word: Word, c: Poly) -> Words:
        """Cancel inverses, and take out each stretch from a row to a column as a scalar."""
        end = len(word) + 1
        spans = [(j, j + size) for size in range(2, end) for j in range(end - size)]
        for j, k in spans:
            if word[j:k] in self.rules:
                return self._product({word[:j]: c}, self.rules[word[j:k]], {word[k:]: UNIT})
        for j, k in spans:
            if word[j].shape[0] == ONE == word[k - 1].shape[1]:
                inner = min(word[j:k], reverse(word[j:k]))
                return self._reduced(word[:j] + word[k:], c * self._atom("word", inner))
        return {word: c}

    def _atom(self, kind: str, word: Word) -> Poly:
        row, random = any(letter.row for letter in word), any(letter.error for letter in word)
        return power_of(self.ring.atom(kind, word, random=random, at=(ROW,) * row))

    def _inverse(self, words: Words, shape: Shape) -> Words:
        """A letter for A⁻¹, with the rules A·A⁻¹ = I = A⁻¹·A solved for A's longest word."""
        words = {word: full for word, c in words.items() if (full := self.ring.expanded(c))}
        scalars = {atom for c in words.values() for atom in c.atoms}
        random = any(atom.random for atom in scalars)
        if not words or random or any(letter.error for word in words for letter in word):
            raise Unsettled
        # A word with a vector in it may have lost it to a scalar by the time the rules apply.
        lead = max(words, key=lambda w: (len(w), all(ONE not in a.shape for a in w), w))
        scale: Words = {(): self.ring.power(words[lead], -1)}
        if len(words) == 1 and len(lead) != 1 and all(letter.shape == shape for letter in lead):
            return self._product(scale, *(self._inverse({(a,): UNIT}, shape) for a in lead[::-1]))
        rest = self._product(scale, {word: -c for word, c in words.items() if word != lead})
        own, other = (
            (way(lead), frozenset((way(word), c.key) for word, c in rest.items()))
            for way in (tuple, reverse)
        )
        row = any(a.row for word in words for a in word) or any(a.free for a in scalars)
        made = self._letter(own, shape, own == other, row)
        self.letters[other] = made.transposed
        for way in (tuple, reverse):
            after = {way((*word, made)): c for word, c in rest.items()}
            before = {way((made, *word)): c for word, c in rest.items()}
            self.rules[way((*lead, made))] = {(): UNIT, **after}
            self.rules[way((made, *lead))] = {(): UNIT, **before}
        return self._product(scale, {(made,): UNIT})

    def _trace(self, words: Words, size: t.Node) -> Poly:
        """tr(AB) = tr(BA), and the trace of the identity is its size."""
        return total(c * self._trace_of(word, size) for word, c in words.items())

    def _trace_of(self, word: Word, size: t.Node) -> Poly:
        turns = [word[k:] + word[:k] for k in range(len(word))]
        for turn in turns:
            if (shorter := self._reduced(turn, UNIT)) != {turn: UNIT}:
                return self._trace(shorter, turn[0].shape[0])
        return self._atom("trace", min(*turns, *map(reverse, turns))) if word else self.scalar(size)

    def _partial(self, body: t.Node, wrt: t.Name | t.Entry) -> Words:
        """Moving a vector by v moves the body by J·v, and the gradient of a scalar is Jᵀ."""
        assert isinstance(wrt, t.Name)
        if self.meaning.shape(wrt) == SCALAR:
            return self.words(differentiated(self.meaning, body, (wrt,)))
        if self.meaning.shape(wrt)[1] != ONE:
            raise Unsettled
        direction = t.Name(f"`direction {next(self.serial)}`", shape=wrt.shape)
        v = self._opaque(direction)

        def moves(atom: Atom) -> bool:
            return atom.kind == "word" and not {v, v.transposed}.isdisjoint(atom.source)

        def holds_direction(atom: Atom) -> bool:
            return any(map(moves, power_of(atom).inside()))

        terms = []
        for word, c in self.words(Derivative(self.meaning, wrt, direction).of(body)).items():
            for monomial, number in self.ring.expanded(c, holds_direction).items():
                moving = [atom.source for atom, _ in monomial if moves(atom)]
                full = sum((w if v in w else reverse(w) for w in moving), word)
                if full[-1:] != (v,):
                    raise Unsettled
                still = term(tuple(f for f in monomial if not moves(f[0])), number)
                terms.append(self._reduced(full[:-1], still))
        return self._transposed(_sum(terms)) if self.meaning.shape(body) == SCALAR else _sum(terms)

    def moment(self, atoms: list[Atom]) -> Poly:
        """E[εᵀAε] = tr(A·Var ε), and E[aᵀε·εᵀb] = aᵀ·Var ε·b."""
        words = [atom.source for atom in atoms if atom.kind == "word"]
        others = super().moment([atom for atom in atoms if atom.kind != "word"])
        errors = [letter.error for word in words for letter in word if letter.error]
        if len(errors) > 2:
            raise Unsettled
        if len(errors) < 2 or errors[0] != errors[1]:
            return Poly() if errors else others
        variance = self.words(self.meaning.noise[errors[0]])
        if len(words) == 1:
            inner = self._product({words[0][1:-1]: UNIT}, variance)
            return others * self._trace(inner, words[0][-1].shape[0])
        a, b = (word[:-1] if word[-1].error else reverse(word)[:-1] for word in words)
        return others * self._product({a: UNIT}, variance, {reverse(b): UNIT}).get((), Poly())

    def _expected(self, word: Word, c: Poly) -> Words:
        """E[A·ε] = 0, and E[A·εεᵀ·B] = A·Var ε·B."""
        places = [(k, letter.error) for k, letter in enumerate(word) if letter.error]
        fixed = not any(atom.random for atom in c.atoms)
        match places:
            case []:
                return {word: self.expectation(c)}
            case [_] if fixed:
                return {}
            case [(j, error), (k, other)] if fixed and k == j + 1 and error == other:
                variance = self.words(self.meaning.noise[error])
                return self._product({word[:j]: c}, variance, {word[k + 1 :]: UNIT})
        raise Unsettled


def _sum(terms: Iterable[Words]) -> Words:
    found: dict[Word, list[Poly]] = {}
    for words in terms:
        for word, c in words.items():
            found.setdefault(word, []).append(c)
    return {word: c for word, parts in found.items() if (c := total(parts))}
