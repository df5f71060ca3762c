"""From a tree as written to a tree over the model's names and the writer's abbreviations."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from symreg.checking.notes.naming.conventions import LOSS, centred_products
from symreg.checking.notes.naming.families import instances, with_dot_products
from symreg.checking.notes.naming.matrices import multiplied_out
from symreg.checking.notes.naming.spelling import Key, defined_key, is_rate, readings
from symreg.checking.notes.naming.vocabulary import Vocabulary
from symreg.checking.notes.reading.syntax import ARGMIN, Applied, Ranged, Unbracketed, Unread
from symreg.core import function_table
from symreg.core import tree as t
from symreg.core.errors import quote
from symreg.core.functions import Comparison
from symreg.core.grammar import Bare
from symreg.core.lexicon import GREEK, LETTER
from symreg.core.limits import MAX_DEPTH
from symreg.core.symbolic import from_sympy, symbol, to_sympy

MAX_ORDER = 3

_VECTORS = ("theta", "beta", "w", "x", "X", "∇")  # names for all parameters, or all inputs, at once
_PRINTED = {
    f.printed: f.name
    for f in function_table.FUNCTIONS.values()
    if f.slope and not f.printed.isascii()
}
_SIGMOIDS = ("sigma", "g", "expit")


def interpret(tree: t.Node, vocabulary: Vocabulary, numbers: Mapping[str, int] = {}) -> t.Node:
    """`numbers` gives values to subscripts, such as the j of θ_j."""
    return multiplied_out(_Interpreter(vocabulary, numbers).read(tree))


@dataclass(frozen=True)
class _Interpreter:
    vocabulary: Vocabulary
    numbers: Mapping[str, int] = field(default_factory=dict)
    index: str = ""  # of the innermost sum
    defining: tuple[Key, ...] = ()

    def read(self, tree: t.Node) -> t.Node:
        factors = self.factors(tree)
        return t.Mul(tuple(factors)) if len(factors) > 1 else factors[0]

    def factors(self, tree: t.Node) -> list[t.Node]:
        """More than one where what looked like a single thing is a product: mx, or m(x + 1)."""
        match tree:
            case t.Name():
                return [self.name(factor) for factor in self.vocabulary.split_product(tree)]
            case Applied(name, args):
                *before, last = self.vocabulary.split_product(name)
                return [*map(self.name, before), *self.applied(last, args)]
            case t.Pow(t.Name() as base, exponent):
                *before, last = self.vocabulary.split_product(base)
                return [*map(self.name, before), self.power(last, self.read(exponent))]
            case t.Pow(base, exponent):
                read = self.factors(base) if isinstance(base, Applied) else [self.read(base)]
                *first, final = read
                return [*first, final ** self.read(exponent)]
            case t.Div(top, Applied() as bottom):
                divisor, *after = self.factors(bottom)
                return [self.read(top) / divisor, *after]
            case Unbracketed(function, body):
                argument, *after = self.factors(body)
                return [t.call(function, argument), *after]
            case t.Mul(parts):
                return [u for part in with_dot_products(parts) for u in self.factors(part)]
            case t.Add((only,)):
                return [self.read(only)]
            case t.Call(">", (u, v)) if not self.vocabulary.problem.loss.has(Comparison):
                return [t.call("step", self.read(u) - self.read(v))]  # the slope of a corner
            case Ranged():
                return [self.ranged(tree)]
            case t.Partial(body, wrt):
                return [self.derivative(self.read(body), tuple(t.names(by)[0] for by in wrt))]
            case t.Call(function) if function == ARGMIN:
                raise Unread("it has an argmin inside a formula.")
            case t.Dots():
                raise Unread("a derivative has nothing to act on.")
        return [t.map_children(tree, self.read)]

    def power(self, base: t.Name, exponent: t.Node) -> t.Node:
        squared = isinstance(exponent, t.Num) and exponent.value == 2
        upright = not isinstance(base, Bare)
        if base.text == "e" and (upright or not (squared or self.vocabulary.is_own(base))):
            return t.call("exp", exponent)
        return self.name(base) ** exponent

    def name(self, name: t.Name) -> t.Node:
        if name.text.endswith("'") and len(self.vocabulary.problem.theta) == 1:
            body = self.name(replace(name, text=name.text[:-1]))
            return t.Partial(body, self.vocabulary.problem.theta)
        options = readings(name, self.numbers)
        for source in (self.vocabulary.of_model, self.written, self.conventional):
            for key, index in options:
                if (found := source(key, index)) is None:
                    continue
                if index and self.index and index != self.index:
                    raise Unread(f"{quote(name.text)} stands in a sum over {self.index}.")
                return found
        return t.Name(name.text, accent=name.accent)

    def written(self, key: Key, index: str) -> t.Node | None:
        vocabulary = self.vocabulary
        if key not in vocabulary.written:
            return None
        if key not in vocabulary.abbreviations:
            written, side = vocabulary.written[key].name, vocabulary.written[key].body
            if key in self.defining or len(self.defining) > MAX_DEPTH // 2:
                raise Unread(f"{quote(written.text)} is defined in terms of itself.")
            if isinstance(side.tree, Unread):
                raise Unread(f"it needs {quote(written.text)}, from line {side.line}.")
            body = multiplied_out(
                _Interpreter(vocabulary, defining=(*self.defining, key)).read(side.tree)
            )
            body = t.call("sqrt", body) if vocabulary.written[key].squared else body
            vocabulary.abbreviations[key] = _abbreviation(written, t.varies(body))
            vocabulary.meanings[vocabulary.abbreviations[key]] = body
        name = vocabulary.abbreviations[key]
        if isinstance(body := vocabulary.meanings[name], t.Matrix):
            return body
        return name if name.row or not index or not t.names(body) else None

    def conventional(self, key: Key, index: str) -> t.Node | None:
        vocabulary = self.vocabulary
        body = vocabulary.conventional(key, index)
        if body is None and self.numbers and (number := re.fullmatch(r"x(\d+)", key.text)):
            inputs = [t.node(1), *(column.name for column in vocabulary.problem.input_columns)]
            return inputs[int(number[1])] if int(number[1]) < len(inputs) else None
        if body is None and key.accent == "bar" and (row := self.written(Key(key.text), "i")):
            body = t.mean(row)
        if (
            body is None
            or isinstance(body, t.Count | t.Matrix | t.Partial)
            or body in vocabulary.own.values()
        ):
            return body
        name = t.Name(key.text, t.varies(body), key.accent)  # type: ignore[arg-type]
        vocabulary.meanings.setdefault(name, body)
        return name

    def applied(self, name: t.Name, args: tuple[t.Node, ...]) -> list[t.Node]:
        vocabulary, key = self.vocabulary, self.vocabulary.key(name)
        definition = vocabulary.written.get(key)
        formals = definition.formals if definition else ()
        if len(args) == 1 and (function := self.printed_function(name)):
            return [t.call(function, self.read(args[0]))]
        if name.text.endswith("'") and not vocabulary.is_own(name) and len(args) == 1:
            return [self.primed(name, args[0])]
        if not definition and not vocabulary.is_own(name):
            if key.text in _SIGMOIDS and len(args) == 1:
                return [t.call("sigmoid", self.read(args[0]))]
            if len(args) == 1 and (value := self.lettered_function(name, args[0])):
                return [value]
            if statistic := self.statistic(key.text.lower(), args):
                return [statistic]
        hypothesis = name.text == "H" and not (definition or vocabulary.is_own(name))
        head = self.name(replace(name, text="h") if hypothesis else name)
        if head not in vocabulary.meanings and vocabulary.unknown(head) and not is_rate(name):
            raise Unread(f"the function {quote(name.text)} is not defined.")
        if formals and name not in t.names(*args):
            return [self.at(head, [self.name(formal) for formal in formals], args)]
        if head in vocabulary.meanings and self.lists_dependencies(name, args):
            return [head]
        if vocabulary.meanings.get(head) == LOSS:
            return [self.at(head, list(vocabulary.order), args)]
        if len(args) > 1:
            raise Unread(f"{quote(name.text)} is not a function.")
        return [head, self.read(args[0])]

    def printed_function(self, name: t.Name) -> str | None:
        """φ, Γ, ψ or ψ′ as our pages print them, if the model has such special functions."""
        vocabulary, stem = self.vocabulary, name.text.rstrip("'")
        letter = GREEK.get(stem, stem) + "′" * name.text.count("'")
        bare = replace(name, text=stem)
        if letter not in _PRINTED or vocabulary.is_own(bare):
            return None
        calls = {getattr(part, "function", "") for part in t.walk(vocabulary.problem.written_out)}
        unrelated = calls.isdisjoint(_PRINTED.values())
        return None if unrelated or vocabulary.key(bare) in vocabulary.written else _PRINTED[letter]

    def lettered_function(self, name: t.Name, arg: t.Node) -> t.Node | None:
        """Φ(u) or Γ(u). But gamma(u) is a learning rate times u, unless the model calls gamma."""
        if name.text not in function_table.SPELLINGS or not LETTER.fullmatch(name.text):
            return None
        parts = t.walk(self.vocabulary.problem.written_out)
        if is_rate(name) and not any(
            isinstance(u, t.Call) and u.function == name.text for u in parts
        ):
            return None
        return function_table.applied(name.text, self.read(arg))

    def lists_dependencies(self, name: t.Name, args: tuple[t.Node, ...]) -> bool:
        """Whether the bracket only shows what a name depends on, as in h(x), J(θ) and r_i(m, b)."""
        vocabulary, problem = self.vocabulary, self.vocabulary.problem
        if t.names(*args) != args:
            return False
        meant = {self.name(arg) for arg in t.names(*args)}
        usual = vocabulary.conventional(defined_key(name))
        predicts = name.text == "H" or (usual is not None and usual == problem.prediction)
        vector = all(arg.text in _VECTORS for arg in t.names(*args)) and vocabulary.unknown(
            t.add(*meant)
        )
        listed = len(meant) > 1 and meant == set(problem.theta)
        return bool(vector) or listed or (predicts and not name.text.endswith("_i"))

    def at(self, function: t.Node, formals: list[t.Node], args: tuple[t.Node, ...]) -> t.Node:
        """A function's value. At the arguments that it was defined with, it keeps its name."""
        if len(args) != len(formals):
            vector = self.vocabulary.unknown(t.add(*formals, *map(self.read, args)))
            if vector and all(isinstance(arg, t.Name) for arg in args):
                return function  # J(θ) and J(θ₀, θ₁) are the same thing
            raise Unread(f"a function of {len(formals)} arguments is given {len(args)}.")
        values = [self.read(arg) for arg in args]
        if values == formals or (set(values) == set(formals) == set(self.vocabulary.problem.theta)):
            return function
        body = self.vocabulary.unfold(function, keep=formals)
        if any(isinstance(part, t.Partial) for part in t.walk(body)):
            raise Unread("a derivative is taken at a point.")
        return t.substitute(body, dict(zip(formals, values, strict=True)))

    def primed(self, name: t.Name, arg: t.Node) -> t.Node:
        """f'(u)"""
        variable = t.Name("`u`")
        plain = replace(name, text=name.text[:-1])
        value, *more = self.applied(plain, (variable,))
        if more or variable not in t.names(value):
            raise Unread(f"{quote(name.text)} is not the derivative of a known function.")
        if (point := self.read(arg)) in self.vocabulary.problem.theta:
            return t.Partial(self.applied(plain, (arg,))[0], t.names(point))
        return t.substitute(from_sympy(to_sympy(value).diff(symbol(variable))), {variable: point})

    def statistic(self, word: str, args: tuple[t.Node, ...]) -> t.Node | None:
        if (word, len(args)) not in (("mean", 1), ("var", 1), ("cov", 2)):
            return None
        values = [replace(self, index="").read(arg) for arg in args]
        if word == "mean":
            return t.mean(values[0])
        if not all(value in self.vocabulary.columns.values() for value in values):
            raise Unread("the variance of an estimate or of an error is not checked.")
        return centred_products(values[0], values[-1]) / t.COUNT

    def ranged(self, tree: Ranged) -> t.Node:
        numbered = instances([tree.body], self.vocabulary.problem)
        if tree.index in numbered[0]:
            bounds = [int(n.value) if isinstance(n, t.Num) else None for n in (*tree.limits, None)]
            low, high = (bounds[0] or 0) if len(tree.limits) > 1 else 0, bounds[1]
            chosen = [n for n in numbered if low <= n[tree.index] <= (high or n[tree.index])]
            parts = [replace(self, numbers={**self.numbers, **n}).read(tree.body) for n in chosen]
            return t.mul(*parts) if tree.product else t.add(*parts)
        first, *last = map(self.read, tree.limits)
        whole = [t.COUNT, t.COUNT - 1] if first == t.node(0) else [t.COUNT]
        if first not in (t.node(0), t.node(1)) or (last and last[0] not in whole):
            raise Unread("a sum must run over all the rows, as from i = 1 to n.")
        body = replace(self, index=tree.index).read(tree.body)
        return t.call("exp", t.Sum(t.call("log", body))) if tree.product else t.Sum(body)

    def derivative(self, body: t.Node, wrt: tuple[t.Name, ...]) -> t.Node:
        """Nested, so that what is said of ∂L/∂m is also said of it inside ∂²L/∂m∂b."""
        vocabulary = self.vocabulary
        entries = [body]
        for written in wrt:
            variable = self.name(written)
            known = variable in vocabulary.meanings or not vocabulary.unknown(variable)
            if not known and written.text in _VECTORS and len(vocabulary.order) <= MAX_DEPTH:
                entries = [t.Partial(u, (p,)) for u in entries for p in vocabulary.order]
            elif isinstance(variable, t.Name) and (
                known or variable in t.names(vocabulary.unfold(body))
            ):
                entries = [t.Partial(u, (variable,)) for u in entries]
            else:
                raise Unread(f"{quote(written.text)} is not a parameter.")
        if _order(vocabulary.unfold(entries[0])) > MAX_ORDER:
            raise Unread(f"derivatives are read up to order {MAX_ORDER}.")
        width = len(entries) // len(vocabulary.order)
        return t.Matrix(tuple(entries), width) if entries[1:] else entries[0]


def _order(tree: t.Node) -> int:
    return isinstance(tree, t.Partial) + max(map(_order, t.children(tree)), default=0)


def _abbreviation(written: t.Name, row: bool) -> t.Name:
    """The name as it is printed, which adds the row index by itself."""
    text = re.sub(r"_i$|(?<=_)i,?(?=\d)|(?<=[\d,])i$", "", written.text)
    return t.Name(text.rstrip(","), row, written.accent)
