"""Eliminate an intercept, which leaves equations in sums about the means."""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.limits import MAX_PARAMETERS
from symreg.core.steps import Step
from symreg.deriving.claims import ONE, follows, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, split, total
from symreg.deriving.system import Equations, System, combination
from symreg.document.blocks import Block, Display, say

_SHORT = re.compile(r"\w{1,8}")
_RESPONSE = MAX_PARAMETERS  # its place, after every column


@dataclass(frozen=True)
class Centred:
    slopes: Equations
    intercept: Step  # b = ȳ - m x̄
    columns: tuple[t.Name, ...]  # what each slope multiplies


def short_name(context: Context, column: t.Node) -> t.Name:
    """A column's own name if it can stand in a subscript, and otherwise a new one."""
    if isinstance(column, t.Name) and column.row and _SHORT.fullmatch(column.text):
        return column
    name = context.fresh("u", "v", "w", "z", f"u{len(context.definitions)}", row=True)
    context.define(name, column)
    return name


def mean(context: Context, system: System, column: t.Name) -> t.Name:
    """ū = Σ wu / Σ w"""
    name = replace(column, row=False, accent="bar")
    weighted = system.moment(column) / system.moment(ONE)
    context.define(name, t.mean(column) if system.weight == ONE else weighted)
    return name


def spread(context: Context, system: System, u: t.Name, v: t.Name) -> t.Name:
    """S_uv = Σ w(u - ū)(v - v̄)"""
    name = context.fresh("S", "C", sub=(_subscript(u), _subscript(v)))
    deviations = (column - mean(context, system, column) for column in (u, v))
    context.define(name, t.Sum(product(system.weight, *deviations)))
    return name


def _subscript(column: t.Name) -> t.Node:
    """The 1 of x1, and all of any other name."""
    numbered = re.fullmatch(r"x(0|[1-9][0-9]*)", column.text)
    return t.node(int(numbered[1])) if numbered else replace(column, row=False)


def eliminate(
    context: Context, system: System, normal: Equations
) -> Generator[Block, None, Centred]:
    """Solve the intercept's equation, put that into each other one, and centre their sums."""
    b, size = system.theta.index(system.intercept), system.moment(ONE)
    places = [k for k in range(len(system.theta)) if k != b]
    slopes, known = tuple(system.theta[k] for k in places), set(context.definitions)
    # In a - k*x the column is x, and the -1 stays outside every sum.
    number = {k: t.node(split(system.basis[k])[0]) for k in places} | {_RESPONSE: ONE}
    column = {k: short_name(context, product(system.basis[k] / number[k])) for k in places}
    column[_RESPONSE] = short_name(context, system.target)
    bar = {k: product(number[k], mean(context, system, column[k])) for k in column}

    def pair(j: int, k: int) -> tuple[t.Name, t.Name]:
        return column[min(j, k)], column[max(j, k)]

    def penalty(j: int, k: int) -> t.Node:
        return system.pull(k) if j == _RESPONSE else system.ridge(j, k)

    def uncentred(j: int, k: int) -> t.Node:
        moment = product(number[j], number[k], system.moment(*pair(j, k)))
        return total(moment, product(-size, bar[min(j, k)], bar[max(j, k)]), penalty(j, k))

    def centred(j: int, k: int) -> t.Node:
        return total(
            product(number[j], number[k], spread(context, system, *pair(j, k))), penalty(j, k)
        )

    def equation(entry: Callable[[int, int], t.Node], k: int) -> t.Relation:
        return t.Relation(combination(slopes, [entry(j, k) for j in places]), entry(_RESPONSE, k))

    matrix = tuple(tuple(centred(j, k) for j in places) for k in places)
    right = tuple(centred(_RESPONSE, k) for k in places)
    yield text(say("derive.solve.means" if system.weight == ONE else "derive.solve.weighted_means"))
    yield Display(tuple(context.definition(n) for n in context.definitions if n not in known))

    rest = total(bar[_RESPONSE], *(product(-system.theta[k], bar[k]) for k in places))
    first, statement = normal.steps[b], t.Relation(system.theta[b], rest)
    intercept = follows(statement, [(1 / size, first)], "divide", ref(first), size, nonzero=[size])
    intercept = replace(intercept, label="intercept")
    lines = [intercept]
    for k in places:
        premises = (ONE, normal.steps[k]), (product(-size, bar[k]), intercept)
        about = ref(intercept), ref(normal.steps[k])
        put = follows(equation(uncentred, k), premises, "put_into", *about)
        label = f"centred{k}" if len(places) > 1 else ""
        lines += [put, follows(equation(centred, k), [(1, put)], "centre", label=label)]
    yield context.steps(*lines)
    equations = Equations(slopes, matrix, right, tuple(lines[2::2]))
    return Centred(equations, intercept, tuple(column[k] for k in places))
