"""Vm[state]: one parameter for each level of a column, as a sum over the levels' indicators."""

from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.arrays.syntax import BY_LEVEL
from symreg.core.errors import ModelError, quote
from symreg.core.grammar import Statement, map_sides, sides
from symreg.core.lexicon import fold
from symreg.core.problem import Column, Problem
from symreg.core.roles import Roles


@dataclass(frozen=True)
class Grouped:
    """A name with one parameter for each level."""

    name: str
    column: str  # as typed
    source: str
    levels: tuple[str, ...]

    def parameter(self, level: str) -> t.Name:
        return t.Name(f"{self.name}[{level}]".replace("`", "'"))

    def indicator(self, level: str) -> t.Name:
        return t.Name(f"{self.source}[{level}]".replace("`", "'"), row=True)

    @property
    def definition(self) -> t.Defined:
        terms = (self.parameter(level) * self.indicator(level) for level in self.levels)
        return t.Defined(self.name, t.add(*terms))


def by_level(parsed: Statement, roles: Roles) -> tuple[Statement, Roles, list[Grouped]]:
    """The statement with each such name defined, and the roles of the names that this brings in."""
    parts = (part for side in sides(parsed) for part in t.walk(side))
    calls = t.unique(p for p in parts if isinstance(p, t.Call) and p.function == BY_LEVEL)
    if not calls:
        return parsed, roles, []
    found = {call: _grouped(*call.args, roles=roles) for call in calls}
    groups = list(found.values())
    values = {call: group.definition for call, group in found.items()}
    parsed = map_sides(parsed, lambda side: t.substitute(side, values))
    plain = [fold(name.text) for name in t.names(*sides(parsed))]
    for group in groups:
        if (*plain, *(fold(other.name) for other in groups)).count(fold(group.name)) > 1:
            raise ModelError(
                f"{quote(group.name)} has one value for each level of {quote(group.column)}, so "
                f"write it as {group.name}[{group.column}] everywhere."
            )
    indicators = {fold(g.indicator(k).text): (g.source,) for g in groups for k in g.levels}
    keys = {fold(g.name): [fold(g.parameter(k).text) for k in g.levels] for g in groups}
    pinned, columns = dict(roles.values), {fold(group.column) for group in groups}
    params = roles.params and [k for p in roles.params for k in keys.get(p, [p]) if k not in pinned]
    inputs = roles.inputs and [name for name in roles.inputs if name not in columns]
    roles = replace(
        roles,
        params=tuple(params) if params else None,
        inputs=None if inputs is None else (*inputs, *indicators),
        gathered=(*roles.gathered, *indicators.items()),
    )
    return parsed, roles, groups


def _grouped(name: t.Node, column: t.Node, *, roles: Roles) -> Grouped:
    """A column of numbers is a category only inside C(...)."""
    head, word = (t.names(part)[0].text for part in (name, column))
    product = f"For a product, write {head}*{word}."
    if roles.schema is None:
        raise ModelError(f"{head}[{word}] needs data, to find the levels of {word}. {product}")
    if fold(head) in roles.sources:
        raise ModelError(f"{quote(head)} is a column, so it cannot be a parameter. {product}")
    source = roles.source(word)
    levels = roles.schema.levels(source, force=not isinstance(column, t.Name))
    if levels is None:
        raise ModelError(
            f"the column {quote(source)} holds numbers. For one parameter for each of its values, "
            f"write {head}[C({word})]. {product}"
        )
    return Grouped(head, word, source, levels)


def with_levels(problem: Problem, groups: list[Grouped]) -> Problem:
    """With each indicator marked as that of its level."""
    if not groups:
        return problem
    indicators = {
        (name := group.indicator(level)): Column(name, group.source, level)
        for group in groups
        for level in group.levels
    }
    return replace(
        problem,
        columns=tuple(indicators.get(column.name, column) for column in problem.columns),
        levels=t.unique((group.source, group.levels) for group in groups),
    )
