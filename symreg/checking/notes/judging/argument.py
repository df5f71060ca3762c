"""Following a derivation from the top: what each chain claims, link by link."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from symreg.checking.notes.judging.definitions import misdefined
from symreg.checking.notes.judging.links import ZERO, Judge, Link, has_derivative, verdict
from symreg.checking.notes.naming.conventions import LOSS
from symreg.checking.notes.naming.families import instances
from symreg.checking.notes.naming.matrices import UNSUPPORTED
from symreg.checking.notes.naming.meaning import interpret
from symreg.checking.notes.naming.spelling import INDICES, canonical, is_rate, readings
from symreg.checking.notes.naming.vocabulary import Definition, Vocabulary
from symreg.checking.notes.reading.syntax import ARGMIN, Chain, Side, Unread
from symreg.checking.points import compare, is_multiple
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.core.errors import ModelError
from symreg.core.lexicon import GREEK
from symreg.core.limits import check_size
from symreg.data import Rows


class Argument:
    """Decides what each link claims (a definition, the model, an update), and has it judged."""

    def __init__(self, vocabulary: Vocabulary, rows: Rows | None) -> None:
        self.vocabulary, self.problem = vocabulary, vocabulary.problem
        self.judge = Judge(vocabulary, rows)
        for definition in vocabulary.written.values():
            with suppress(ModelError):  # its own line will say so
                self.read(definition.name, {})
        self.misdefined = misdefined(vocabulary, self.judge)
        self.definitions = {  # by the id of the side that is the definition's body
            id(vocabulary.written[key].body): (name, vocabulary.written[key])
            for key, name in vocabulary.abbreviations.items()
        }

    def read(self, tree: t.Node, numbers: dict[str, int]) -> t.Node:
        meant = interpret(tree, self.vocabulary, numbers)
        check_size(meant)
        check_size(self.vocabulary.unfold(meant))
        return meant

    def follow(self, chain: Chain) -> Iterator[Finding]:
        trees = [side.tree for side in chain.sides if isinstance(side.tree, t.Node)]
        match trees:
            case [t.Name(text) as name, *_] if text in INDICES and not self.vocabulary.knows(name):
                return  # i = 1, ..., n
            case [*_, t.Call(function, (body,))] if function == ARGMIN:
                yield from self.minimised(self.meant(replace(chain.sides[-1], tree=body), {}))
                return
        for numbers in instances(trees, self.problem):
            for sides in _by_entry([self.meant(side, numbers) for side in chain.sides]):
                yield from self.links(chain, sides)

    def meant(self, side: Side, numbers: dict[str, int]) -> Side:
        if isinstance(side.tree, Unread):
            return side
        try:
            return replace(side, tree=self.read(side.tree, numbers))
        except ModelError as error:
            return replace(side, tree=Unread(str(error)))

    def minimised(self, side: Side) -> Iterator[Finding]:
        if isinstance(side.tree, Unread | t.Matrix):
            why = str(side.tree) if isinstance(side.tree, Unread) else UNSUPPORTED
            yield verdict("unread", side.line, why=why)
        elif is_multiple(self.vocabulary.unfold(side.tree), self.problem.written_out, self.problem):
            yield verdict("model", side.line, "loss")
        else:
            yield self.judge(Link(LOSS, LOSS, side.tree, side.line), "not_the_loss")

    def links(self, chain: Chain, sides: list[Side]) -> Iterator[Finding]:
        """Each side is compared with the head, so a line after a mistake may be right again."""
        head = previous = None
        zeroed = any(side.tree == ZERO for side in sides)
        rounded = any(side.sign == "≈" for side in sides)
        for k, side in enumerate(sides):
            if isinstance(side.tree, Unread):
                if k or not any(isinstance(after.tree, Unread) for after in sides[1:2]):
                    yield verdict("unread", side.line, why=str(side.tree))
                previous = None
                continue
            if head:
                link = Link(
                    head, previous or head, side.tree, side.line, side.sign, zeroed, rounded
                )
                yield from self.claim(link, chain, k)
            elif k:
                yield verdict("unchecked", side.line, "after_unread")
            elif len(sides) == 1:
                yield self.alone(side.tree, side.line)
            previous = side.tree
            if not head or side.sign not in "=←≈" or ZERO in (head, side.tree):
                head = side.tree

    def alone(self, tree: t.Node, line: int) -> Finding:
        """An expression with no sign. What it is said to be is in words, which are not read."""
        problem, tree = self.problem, self.vocabulary.unfold(tree)
        if free := self.vocabulary.unknown(tree):
            return verdict("unread", line, "undefined", name=free[0])
        if is_multiple(tree, problem.written_out, problem):
            return verdict("model", line, "loss")
        for name, slope in zip(problem.theta, self.judge.hypotheses.gradient, strict=True):
            if (proof := compare(tree, slope, problem)) != "false":
                return verdict(proof, line, "slope", name=name)
        return verdict("unchecked", line, "alone")

    def claim(self, link: Link, chain: Chain, k: int) -> Iterator[Finding]:
        problem = self.problem
        left, right = self.vocabulary.unfold(link.left), self.vocabulary.unfold(link.right)
        defined = [self.definitions.get(id(side)) for side in chain.sides[:2]] if k == 1 else []
        if found := next(filter(None, defined), None):
            yield self.definition(link, *found)
        elif self.is_condition(link.sign, left, right, chain.inline):
            return
        elif self.mixes_estimates(chain.sides[k]):
            yield verdict("unchecked", link.line, "mixed")
        elif left in problem.theta and (rate := self.rate(link, right)):
            yield self.update(link, rate)
        elif left == problem.response and set(t.names(left)).isdisjoint(t.names(right)):
            assert problem.prediction
            model = replace(link, left=problem.prediction, previous=problem.prediction)
            judged = self.judge(model, "not_the_model")
            yield verdict("model", link.line) if judged.ok else judged
        else:
            yield self.judge(link)

    def definition(self, link: Link, name: t.Name, written: Definition) -> Finding:
        """It may hold its own arguments and Greek constants, and otherwise only known names."""
        if name in self.misdefined:
            formals = t.names(*(self.read(formal, {}) for formal in written.formals))
            return self.judge(link, self.misdefined[name], free=formals)
        texts = {formal.text for formal in written.formals}
        for free in self.vocabulary.unknown(self.vocabulary.unfold(name)):
            if not (free.text in texts or canonical(free.text) in GREEK or is_rate(free)):
                return verdict("unread", link.line, "undefined", name=free)
        if name == self.judge.loss:
            return verdict("model", link.line, "loss")
        return verdict("defines", link.line, name=name)

    def rate(self, link: Link, right: t.Node) -> t.Node | None:
        """The learning rate, if a line with a parameter on its left is an update rule."""
        for name in t.names(link.right, right):
            if is_rate(name) and not self.vocabulary.is_own(name):
                return name
        if link.left in t.terms_of(right) and link.left != right:
            small = (u for u in t.walk(right) if isinstance(u, t.Num) and 0 < u.value < 1)
            return next(small, t.node(1))
        return None

    def update(self, link: Link, rate: t.Node) -> Finding:
        """θ ← θ - α·∂L/∂θ. The rate may absorb a constant, and a row may stand for its sum."""
        assert isinstance(link.left, t.Name)
        if has_derivative(link.previous):  # the rule is being written out, and the rate stays
            return self.judge(replace(link, left=link.previous), "unequal", t.names(rate))
        step = rate * t.Partial(self.judge.loss, (link.left,))
        taken = self.vocabulary.unfold(link.left - link.right)
        total = t.Sum(taken) if t.varies(taken) else taken
        if is_multiple(total, self.vocabulary.unfold(step), self.problem):
            return verdict("tested", link.line, "update")
        right = link.left - step
        previous = right if link.previous == link.left else link.previous
        return self.judge(replace(link, left=right, previous=previous), free=t.names(rate))

    def is_condition(self, sign: str, left: t.Node, right: t.Node, inline: bool) -> bool:
        """Whether it is an assumption, such as λ > 0, or a case, such as "where y_i = 1"."""
        pairs = ((left, right), (right, left))
        lone = [u for u, v in pairs if isinstance(u, t.Name | t.Count) and not t.names(v)]
        mentioned = inline and not has_derivative(left)
        if sign in "<>≤≥≠":
            moves = any(name.row or name in self.problem.theta for name in _unsummed(left - right))
            return bool(lone) or (mentioned and moves)
        if lone and (lone[0] in self.problem.constants or self.vocabulary.unknown(lone[0])):
            return True
        start = left in self.problem.theta and right in (ZERO, t.node(1))
        fixed = set(t.names(right)) <= set(self.problem.constants)
        return mentioned and fixed and (t.varies(left) or start)

    def mixes_estimates(self, side: Side) -> bool:
        """m and m̂ are read as one symbol, so a side that has both would be misread."""
        assert isinstance(side.tree, t.Node)
        accents: dict[t.Node, set[str]] = {}
        for key, index in (pair for name in t.names(side.tree) for pair in readings(name, {})):
            if parameter := self.vocabulary.of_model(key, index):
                accents.setdefault(parameter, set()).add(key.accent)
        return any(len(found) > 1 for found in accents.values())


def _unsummed(tree: t.Node) -> tuple[t.Name, ...]:
    return t.names(t.substitute(tree, {u: ZERO for u in t.walk(tree) if isinstance(u, t.Sum)}))


def _by_entry(sides: list[Side]) -> list[list[Side]]:
    """A chain of matrices, as a chain for each entry."""
    sizes = [len(side.tree.entries) for side in sides if isinstance(side.tree, t.Matrix)]

    def entry(side: Side, k: int) -> Side:
        if side.sign in "=←≈" and (isinstance(side.tree, Unread) or side.tree == ZERO):
            return side
        if side.sign in "=←≈" and len(getattr(side.tree, "entries", ())) == sizes[0]:
            return replace(side, tree=side.tree.entries[k])  # type: ignore[union-attr]
        return replace(side, tree=Unread(UNSUPPORTED))

    return [[entry(side, k) for side in sides] for k in range(sizes[0])] if sizes else [sides]
