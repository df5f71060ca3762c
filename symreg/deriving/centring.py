"""Eliminate an intercept, which leaves equations in sums about the means."""

import re
from collections.abc import Generator
from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.deriving.claims import ONE, follows, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product, total
from symreg.deriving.system import Equations, System, combination
from symreg.document.blocks import Block, Display, say

_LONGEST_SUBSCRIPT = 8  # in characters


@dataclass(frozen=True)
class Centred:
    slopes: Equations
    intercept: Step  # b = ȳ - m x̄
    columns: tuple[t.Name, ...]  # what each slope multiplies


def short_name(context: Context, column: t.Node) -> t.Name:
    """A column's own name if it can stand in a subscript, and otherwise a new one."""
    if isinstance(column, t.Name) and column.row and len(column.text) <= _LONGEST_SUBSCRIPT:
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
    numbered = re.fullmatch(r"x_?(0|[1-9][0-9]*)", column.text)
    return t.node(int(numbered[1])) if numbered else replace(column, row=False)


def eliminate(
    context: Context, system: System, normal: Equations
) -> Generator[Block, None, Centred]:
    b, size = system.theta.index(system.intercept), system.moment(ONE)
    places = [k for k in range(len(system.theta)) if k != b]
    slopes = tuple(system.theta[k] for k in places)
    known = set(context.definitions)
    column = {k: short_name(context, system.basis[k]) for k in places}
    y = short_name(context, system.target)
    bar, y_bar = {k: mean(context, system, column[k]) for k in places}, mean(context, system, y)
    pairs = {(j, k): (min(j, k), max(j, k)) for k in places for j in places}
    spreads = {jk: spread(context, system, column[j], column[k]) for jk, (j, k) in pairs.items()}
    crosses = {k: spread(context, system, column[k], y) for k in places}
    yield text(say("derive.solve.means" if system.weight == ONE else "derive.solve.weighted_means"))
    yield Display(tuple(context.definition(n) for n in context.definitions if n not in known))

    rest = total(y_bar, *(product(-system.theta[k], bar[k]) for k in places))
    first = normal.steps[b]
    intercept = follows(
        t.Relation(system.theta[b], rest),
        [(1 / size, first)],
        "divide",
        ref(first),
        size,
        nonzero=[size],
        label="intercept",
    )
    matrix = tuple(tuple(total(spreads[j, k], system.ridge(j, k)) for j in places) for k in places)
    right = tuple(total(crosses[k], system.pull(k)) for k in places)
    lines, centred = [intercept], []
    for k, row, constant in zip(places, matrix, right, strict=True):
        raw = [
            total(
                system.moment(column[u], column[v]),
                -product(size, bar[u], bar[v]),
                system.ridge(j, k),
            )
            for j in places
            for u, v in [pairs[j, k]]
        ]
        raw_right = total(
            system.moment(column[k], y), -product(size, bar[k], y_bar), system.pull(k)
        )
        put = follows(
            t.Relation(combination(slopes, raw), raw_right),
            [(1, normal.steps[k]), (-product(size, bar[k]), intercept)],
            "put_into",
            ref(intercept),
            ref(normal.steps[k]),
        )
        label = f"centred{k}" if len(places) > 1 else ""
        statement = t.Relation(combination(slopes, row), constant)
        centred.append(follows(statement, [(1, put)], "centre", label=label))
        lines += [put, centred[-1]]
    yield context.steps(*lines)
    return Centred(Equations(slopes, matrix, right, tuple(centred)), intercept, (*column.values(),))
