"""Which names are data and which are parameters.

A wrong guess here is a wrong answer that looks right, so a doubtful reading is refused.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cached_property
from itertools import count

from symreg.core import tree as t
from symreg.core.arrays.syntax import has_operator
from symreg.core.columns import Column, Schema
from symreg.core.errors import ModelError, quote, some_of, suggestion
from symreg.core.grammar import Bare
from symreg.core.lexicon import LETTER, fold

_BARRED = re.compile(r"(.+?)(?:[\u0304\u0305]|_?bar)")


@dataclass(frozen=True)
class Roles:
    """What the options and the table say about names. Keys and listed names are folded."""

    schema: Schema | None
    inputs: tuple[str, ...] | None
    params: tuple[str, ...] | None
    values: tuple[tuple[str, Fraction], ...]
    shapes: tuple[tuple[str, tuple[str | int, ...]], ...] = ()  # a letter or a number for each axis
    gathered: tuple[tuple[str, tuple[str, ...]], ...] = ()  # the columns that a name stands for
    recased: tuple[tuple[str, str], ...] = ()  # names that match a column in another letter case
    usual: str = "x"  # a pattern for the inputs where there are no data
    transposes: bool = True  # whether ^T may be one
    reserved: tuple[str, ...] = ()  # columns that options use, and a formula's dot leaves out
    of_vector: bool = False  # whether a bare expression is a vector, whose Jacobian is wanted
    grouped: bool = False  # whether a column of levels is an input that the model does not show

    @cached_property
    def sources(self) -> dict[str, str]:
        names = self.schema.names if self.schema else ()
        own = {text: found[0] if len(found) == 1 else text for text, found in self.gathered}
        return {fold(name): name for name in names} | dict(self.recased) | own

    def source(self, text: str) -> str:
        """The column that a name of data stands for."""
        if fold(text) in dict(self.gathered):
            return self.sources[fold(text)]
        if self.schema is None:
            return text
        if fold(text) not in self.sources:
            unlisted = self.params is not None and not self.listed(text)
            hint = " If it is a parameter, list it in --params." * unlisted
            raise ModelError(self.missing(text) + hint)
        return text if text in self.schema.names else self.sources[fold(text)]

    def column(self, name: t.Name) -> Column:
        sources = dict(self.gathered).get(fold(name.text), ())
        parts = tuple(Column(t.Name(text, row=True), text) for text in sources if sources[1:])
        return Column(name, self.source(name.text), parts=parts, labels=self._labels(name.text))

    def width(self, text: str) -> int | None:
        """How many numbers a name of data holds on each row, if it is more than one."""
        return len(self._labels(text)) or None

    def _labels(self, text: str) -> tuple[str, ...]:
        if len(sources := dict(self.gathered).get(fold(text), ())) > 1:
            return sources
        vectors = dict(self.schema.vectors if self.schema else ())
        return vectors.get(self.sources.get(fold(text), ""), ())

    def missing(self, text: str) -> str:
        assert self.schema
        names = self.schema.names
        hint = suggestion(text, names) or f" Its columns are {some_of(names, 12)}"
        return f"{self.schema.label} has no column {quote(text)}.{hint}"

    def listed(self, text: str) -> bool:
        return fold(text) in (*(self.inputs or ()), *(self.params or ()), *dict(self.values))

    def known(self, text: str) -> bool:
        return self.listed(text) or fold(text) in self.sources

    def is_input(self, text: str) -> bool:
        key = fold(text)
        if key in (self.inputs or ()) or key in dict(self.gathered):
            return True
        if self.listed(text):
            return False
        if self.params is not None:
            return True
        if self.inputs is not None:
            return False
        return key in self.sources if self.schema else bool(re.fullmatch(self.usual, key))

    def is_constant(self, text: str) -> bool:
        """Whether pi or e is the number. Where it is also a column, the user must say."""
        if self.listed(text):
            return False
        if fold(text) in self.sources and self.inputs is None:
            raise ModelError(
                f"{quote(text)} is ambiguous: it is a constant and also a column. For the column, "
                f"write `{text}` in backticks. For the constant, name the inputs in --inputs."
            )
        return True

    def number(self, name: t.Name) -> t.Node | None:
        """The value of a pinned name, or of pi."""
        value = dict(self.values).get(fold(name.text))
        if value is not None:
            return t.decimal(value) if 10**30 % value.denominator == 0 else t.node(value)
        return t.PI if name in (Bare("pi"), Bare("π")) and self.is_constant(name.text) else None

    def settle(self, name: t.Name) -> t.Node:
        """A number, a column or a parameter."""
        return self.number(name) or t.Name(name.text, row=self.is_input(name.text))

    def settle_all(self, tree: t.Node) -> t.Node:
        """Settle each name. β₁ and β1 take the first spelling, unless each is a column."""
        columns = self.schema.names if self.schema else ()
        first: dict[str, t.Name] = {}
        settled = {}
        for name in t.names(tree):
            other = first.setdefault(fold(name.text), name)
            own = name.text == other.text or (name.text in columns and other.text in columns)
            settled[name] = self.settle(name if own else other)
        return t.substitute(tree, settled)


def glued(word: str, is_factor: Callable[[str], bool]) -> list[str]:
    """The parts of a word that is a letter and then known names: bx, πft, b3x1x2. Else none."""

    def factors(rest: str) -> list[str]:
        if is_factor(rest):
            return [rest]
        for k in range(1, len(rest)):
            if is_factor(rest[:k]) and (more := factors(rest[k:])):
                return [rest[:k], *more]
        return []

    if LETTER.fullmatch(word) or len(word) > 20:
        return []
    for k in range(1, len(word)):
        if LETTER.fullmatch(word[:k]) and (tail := factors(word[k:])):
            return [word[:k], *tail]
    return ["π", *tail] if word[0] == "π" and (tail := glued(word[1:], is_factor)) else []


def ambiguous(parts: Sequence[str]) -> ModelError:
    return ModelError(
        f"{quote(''.join(parts))} is ambiguous. Write {'*'.join(parts)} for the product, "
        "or put `backticks` around one name, or list it in --params."
    )


def as_products(tree: t.Node, roles: Roles) -> t.Node:
    """Read `ax^2 + bx` as products, where no other reading has an input."""
    is_input = replace(roles, params=None).is_input
    unknown = (n for n in t.names(tree) if isinstance(n, Bare) and not roles.known(n.text))
    joined: dict[t.Node, list[str]] = {n: p for n in unknown if (p := glued(n.text, is_input))}
    if used := {fold(name.text) for name in t.names(tree) if is_input(name.text)}:
        for parts in joined.values():
            # bz and b1age look like products; Km and mid do not, beside unused columns m and id.
            head, last = parts[0], parts[-1]
            likely = head[-1].isdigit() or (head.islower() and LETTER.fullmatch(last))
            if fold(last) in used or (likely and len(parts) == 2):
                raise ambiguous(parts)
        return tree

    def split(part: t.Node) -> t.Node:
        match part:
            case t.Pow(_, t.Neg(name)) | t.Pow(_, name) | t.Div(_, name) if name in joined:
                raise ModelError(
                    f"{quote(''.join(joined[name]))} after ^ or / is ambiguous. Use brackets and *."
                )
            case t.Pow(base, exponent) if base in joined:
                *first, last = map(Bare, joined[base])
                return t.mul(*first, last ** split(exponent))
            case t.Mul(factors):
                return t.mul(*map(split, factors))
        return t.mul(*map(Bare, joined[part])) if part in joined else t.map_children(part, split)

    return split(tree)


def with_exponentials(tree: t.Node, roles: Roles) -> t.Node:
    """Read `e^z` as exp(z), unless e is listed, and `Ae^(kt)` as A·exp(kt)."""
    tree = t.map_children(tree, lambda child: with_exponentials(child, roles))
    match tree:
        case t.Pow(Bare("e"), exponent) if roles.is_constant("e"):
            return t.call("exp", exponent)
        case t.Pow(Bare(text), exponent) if not roles.known(text):
            variables = t.names(exponent)
            if text == "exp" and variables:
                return t.call("exp", exponent)
            scaled = text.endswith("e") and LETTER.fullmatch(text[:-1])
            if variables and scaled and roles.is_constant("e"):
                return Bare(text[:-1]) * t.call("exp", exponent)
            is_input = replace(roles, params=None).is_input
            pair = re.fullmatch("[A-Za-z]{2}", text) and not LETTER.fullmatch(text)
            if pair and not is_input(text[1]) and any(is_input(n.text) for n in variables):
                raise ambiguous(list(text))  # the textbook's ab^x
    return tree


def check_reading(prediction: t.Node, elsewhere: t.Node, roles: Roles) -> None:
    """Refuse a reading that is probably not what was meant. `elsewhere` holds all other names."""
    found = t.names(prediction)
    inputs = [name.text for name in found if name.row]
    _check_near_misses(prediction, elsewhere, roles)
    _check_means(prediction, elsewhere, roles)
    if not (inputs or roles.grouped or roles.params is not None or _is_constant(prediction, roles)):
        where = f"a column of {roles.schema.label}" if roles.schema else "x, x1, x2... or t"
        advice = "Name the inputs in --inputs."
        if roles.schema and has_operator(prediction):
            advice = "Gather columns into a vector, as in --columns x=area,age."
        raise ModelError(
            f"the model has no input: none of its names is {where}. {advice} "
            "If it has none, name the parameters in --params."
        )
    if roles.inputs is None and roles.params is None:
        if roles.schema:
            _check_bare_terms(prediction, elsewhere, roles)
        elif (
            len({re.sub(r"_?\d+", "1", fold(text)) for text in inputs if not roles.known(text)}) > 1
        ):
            raise ModelError(
                f"it is not clear which of {', '.join(inputs)} are inputs. Name them in --inputs."
            )
        elif has_operator(prediction) and t.Name("b", row=True) in t.names(elsewhere):
            raise ModelError(
                f"where the response is b, {quote(inputs[0])} is more often the unknown than the "
                "input. Name it in --params if it is the unknown, and otherwise in --inputs."
            )
    _check_products(prediction, roles)


def _is_constant(prediction: t.Node, roles: Roles) -> bool:
    """y = c. A name that is an input but for its letter case is more likely that input."""
    inputs = {name.casefold() for name in roles.sources} if roles.schema else {"x", "t"}
    return isinstance(prediction, t.Name) and fold(prediction.text).casefold() not in inputs


def check_names(arguments: t.Node, elsewhere: t.Node, roles: Roles) -> None:
    """The same for a distribution, which needs no input and may take a column as it is."""
    _check_near_misses(arguments, elsewhere, roles)
    _check_means(arguments, elsewhere, roles)
    _check_products(arguments, roles)


def _guessed(tree: t.Node, roles: Roles) -> list[t.Name]:
    """The names that are parameters only because nothing says otherwise."""
    return [name for name in t.names(tree) if not name.row and not roles.listed(name.text)]


def _check_means(prediction: t.Node, elsewhere: t.Node, roles: Roles) -> None:
    """x̄ beside the column x is its mean, which is not to be fitted."""
    columns = {name.text for name in t.names(prediction, elsewhere) if name.row}
    for name in _guessed(prediction, roles):
        barred = _BARRED.fullmatch(unicodedata.normalize("NFD", name.text))
        if barred and barred[1] in columns:
            raise ModelError(
                f"{quote(name.text)} looks like the mean of {quote(barred[1])}, but a model sees "
                "one row at a time. Give its value with --set, or centre the column first. "
                "To fit it, list the parameters in --params."
            )


def _check_near_misses(prediction: t.Node, elsewhere: t.Node, roles: Roles) -> None:
    if roles.schema is None:
        return
    read = (roles.column(n).read for n in t.names(prediction, elsewhere) if n.row)
    used = {column.source for columns in read for column in columns}
    unused = [column for column in roles.schema.names if column not in used]
    for name in _guessed(prediction, roles):
        word = name.text.casefold()
        for column in unused if not LETTER.fullmatch(name.text) else ():
            other = column.casefold()
            swapped = len(word) > 2 and sorted(word) == sorted(other)
            alike = len(other) > 2 and SequenceMatcher(None, word, other).ratio() >= 0.8
            close = swapped or alike or word == other
            if close and name.text != column:
                raise ModelError(
                    f"{roles.missing(name.text)} If it is a parameter, "
                    "list the parameters in --params."
                )


def _check_bare_terms(prediction: t.Node, elsewhere: t.Node, roles: Roles) -> None:
    terms = t.terms_of(prediction)
    for k, term in enumerate(terms):
        if all(name.row for name in t.names(term)):
            others = t.names(elsewhere, *terms[:k], *terms[k + 1 :])
            for name in t.names(term):
                if name not in others:
                    raise ModelError(
                        f"{quote(name.text)} is a column, but its term has no parameter. Say what "
                        "you mean: list the parameters in --params, or the inputs in --inputs."
                    )


def _check_products(prediction: t.Node, roles: Roles) -> None:
    """Two parameters that stand in exactly the same products cannot be told apart."""
    places: dict[t.Name, list[tuple[int, bool]]] = defaultdict(list)

    def visit(part: t.Node, product: int, above: bool) -> None:
        if isinstance(part, t.Name):
            places[part].append((product, above))
        for k, child in enumerate(t.children(part)):
            if isinstance(part, t.Mul | t.Neg | t.Div):
                visit(child, product, above != (isinstance(part, t.Div) and k == 1))
            else:
                visit(child, next(counter), True)

    counter = count(1)
    visit(prediction, 0, True)
    seen: dict[object, t.Name] = {}
    for name in _guessed(prediction, roles):
        pattern = tuple((product, above == places[name][0][1]) for product, above in places[name])
        if (first := seen.setdefault(pattern, name)) != name:
            advice = roles.missing(name.text) if roles.schema else "Is one of them an input?"
            raise ModelError(
                f"{quote(first.text)} and {quote(name.text)} occur only as a product, so they "
                f"cannot both be parameters. {advice} Name the inputs in --inputs."
            )
