"""A distribution's record, written in the names of the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from symreg.core import tree as t
from symreg.core.distributions import NORMAL, POSITIVE, UNIT, tree_of
from symreg.core.family import Family, P
from symreg.core.symbolic import name_of
from symreg.deriving.context import Context
from symreg.deriving.layout import ONE, join, product, rational, rewrite, split, sqrt, summed, total


@dataclass(frozen=True)
class Density:
    """The log-likelihood is constant - Σ cost/divisor, and only the cost holds the parameters."""

    arguments: Mapping[str, t.Node]  # the distribution's, with `y` for what is observed
    positive: tuple[t.Node, ...]
    weight: t.Node
    variance: t.Node
    formula: t.Node
    logarithm: t.Node
    constant: t.Node
    cost: t.Node
    divisor: t.Node  # degree·scale^degree, or 1
    scale: t.Name | None
    degree: int


def density(context: Context, family: Family) -> Density:
    record, spell = family.distribution, context.spelling.tree
    letters, degree = (("sigma", "nu"), 2) if record is NORMAL else (("tau", "kappa"), 1)
    scale = context.fresh(*letters) if family.has_dispersion else None
    dispersion = product(scale**degree) if scale else ONE
    mean = t.substitute(spell(family.mean(P)), {name_of(P): context.prediction})
    row = {"y": spell(family.observed), "mu": mean, "w": spell(family.weight), "phi": dispersion}
    arguments = {"y": row["y"]} | {k: _filled(text, row) for k, text in record.by_mean.items()}
    weight, residual = row["w"], {t.Add((row["y"], -context.prediction)): context.residual}
    filled = _with_factorials(t.substitute(_filled(record.log_density, arguments), residual))
    terms = [part for term in t.terms_of(filled) for part in _with_weight_apart(term, weight)]
    fixed = (term for term in terms if not context.moves(term))
    constant = total(*(summed(u) if t.varies(u) else product(t.COUNT, u) for u in fixed))
    moving, divisor = filter(context.moves, terms), product(degree, dispersion)
    cost = total(
        *sorted((product(-u, divisor) for u in moving), key=lambda u: isinstance(u, t.Neg))
    )
    ranges = record.arguments.items()
    positive = [*filter(None, [scale])] + [
        arguments[k] for k, values in ranges if values in (POSITIVE, UNIT)
    ]
    positive += [1 - arguments[k] for k, values in ranges if values == UNIT]
    variance, formula = _filled(record.variance, arguments), _exponential(terms)
    written = variance, formula, total(*terms), constant, cost, divisor
    return Density(arguments, tuple(positive), weight, *written, scale, degree)


def _filled(formula: str, values: Mapping[str, t.Node]) -> t.Node:
    tree = tree_of(formula)
    known: dict[t.Node, t.Node] = {n: {"pi": t.PI, **values}[n.text] for n in t.names(tree)}
    for name, value in list(known.items()):
        if isinstance(value, t.Call) and value.function == "sqrt":
            known[name**2] = value.args[0]
    return rewrite(tree, known)


def _with_factorials(tree: t.Node) -> t.Node:
    """log Γ(k + 1) = log k!"""
    match tree:
        case t.Call("lgamma", (t.Add((*count, t.Num(1))),)):
            return t.call("log", t.call("factorial", t.add(*count)))
    return t.map_children(tree, _with_factorials)


def _with_weight_apart(term: t.Node, weight: t.Node) -> list[t.Node]:
    """c·log(u/w) as c·log(u) and -c·log(w), and any other term with its weight in front."""
    for factor in split(term)[1]:
        match factor:
            case t.Call("log", (u,)) if t.varies(u) and not t.varies(product(u, weight)):
                logs = t.call("log", product(u, weight)), -t.call("log", weight)
                return [product(term / factor, log) for log in logs]
    return [product(weight, term, 1 / weight)]


def _exponential(terms: list[t.Node]) -> t.Node:
    """The exponential of a sum, in which each term c·log(u) becomes a factor u^c."""
    above, below, exponent = list[t.Node](), list[t.Node](), []
    for term in terms:
        number, powers = split(term)
        logs = [u for u in powers if isinstance(u, t.Call) and u.function == "log"]
        if len(logs) != 1 or powers.pop(logs[0]) != 1:
            exponent.append(term)
            continue
        (base,), power = logs[0].args, join(abs(number), powers)
        factor = (
            base
            if power == ONE
            else sqrt(base)
            if rational(power) == Fraction(1, 2)
            else base**power
        )
        (above if number > 0 else below).append(factor)
    rest = [t.call("exp", total(*exponent))] if exponent else []
    if not below:
        return t.mul(*above, *rest)
    if any(map(t.varies, below)):
        return t.mul(*above, *rest) / t.mul(*below)
    return t.mul(t.mul(*above) / t.mul(*below), *rest)  # a normalising constant stands in front
