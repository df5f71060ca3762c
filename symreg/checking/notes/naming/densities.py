"""Distributions by name, and the densities and probabilities that notes write with them."""

from __future__ import annotations

from symreg.checking.notes.naming.derivatives import bindings
from symreg.checking.notes.naming.indexing import indexed
from symreg.checking.notes.naming.lookup import Meaning
from symreg.checking.notes.naming.quantities import inverse
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import canonical, without_hats
from symreg.checking.notes.reading.syntax import (
    Applied,
    Unread,
    ungrouped,
    written_names,
)
from symreg.checking.notes.worlds.nodes import (
    ONE,
    ZERO,
    at,
    indices,
    on_row,
    transposed,
)
from symreg.checking.notes.worlds.values import Miswritten, Undecided
from symreg.core import tree as t
from symreg.core.distributions import DISTRIBUTIONS, NORMAL, Distribution
from symreg.core.likelihood.laws import Law, is_square

_DENSITIES = ("p", "P", "Pr", "f", "prob", "Prob")


def distribution_named(text: str) -> Distribution | None:
    """By its name, or the start of it: N, Poiss, Bern."""
    if text in ("N", "Gaussian", "Norm", "NID", "MVN"):
        return NORMAL
    found = (d for d in DISTRIBUTIONS if len(text) > 2 and d.name.lower().startswith(text.lower()))
    return next(found, None) if text[:1].isupper() else None


def log_density(
    reading: Reading, distribution: Distribution, y: t.Node, args: list[t.Node]
) -> t.Node:
    """The second argument of a normal is its variance, which may be a matrix."""
    if len(args) != len(distribution.arguments):
        raise Unread(f"{distribution.name} takes {len(distribution.arguments)} arguments.")
    if distribution is NORMAL and reading.shape(y)[0] > 1:
        error, count = t.Add((y, -args[0])), t.call("sum", ONE + ZERO * y)
        form = t.Mul((transposed(error), inverse(args[1]), error))
        return -(count * t.call("log", 2 * t.PI) + t.call("logdet", args[1]) + form) / 2
    # As in a model, what is no square may be a standard deviation.
    is_sure = not reading.known.problem.likelihood or is_square(args[-1])
    is_variance = distribution is NORMAL and reading.choose("spread", t.unique([True, is_sure]))
    keys = ("mean", "variance") if is_variance else tuple(distribution.arguments)
    return Law(y, distribution, tuple(zip(keys, args, strict=True))).log_density


def density(reading: Reading, tree: Applied) -> t.Node | None:
    """p(y | θ), P(y = 1 | x) and N(y; μ, σ²)."""
    known, first = reading.known, ungrouped(tree.args[0])
    distribution = distribution_named(tree.name.text)
    extra = len(tree.args) - len(distribution.arguments) if distribution else -1
    is_value = all(side.sign != "∼" for side in reading.chain.sides)
    if distribution and (extra == 1 or (extra == 0 and (reading.in_sum or is_value))):
        unsaid = [t.Name("y")] * (not extra)  # Π N(μ, σ²)
        y, *args = (reading.meant(arg) for arg in (*unsaid, *tree.args))
        return t.call("exp", log_density(reading, distribution, y, args))
    response = (
        known.problem.likelihood.law.variable
        if known.problem.likelihood
        else known.problem.response
    )
    subject = first.left if isinstance(first, t.Relation) else first
    if tree.name.text.partition("_")[0] not in _DENSITIES or not isinstance(subject, t.Name):
        return None
    if len(behind := t.names(response or ONE)) != 1:
        return None
    (response,) = behind
    if isinstance(first, t.Relation) and getattr(first.right, "text", "") == behind[0].text:
        first = subject = t.Name(behind[0].text)  # the k of P(X = k)
    is_data = subject.text in ("D", "data", "Data") and subject.text not in known.words
    y = reading.table(response) if is_data else reading.meant(subject)
    is_error = known.definitions.uses(y) >= {known.residual} and known.distribution is NORMAL
    if known.definitions.leaves(y) != {response} and not is_error:
        return None
    likelihood = known.problem.likelihood
    is_censored = likelihood and likelihood.event
    row = (
        likelihood.law.log_density
        if likelihood and is_censored
        else known.log_density(reading.dispersion())
    )
    if row is None:
        raise Undecided("no_density")
    if isinstance(first, t.Relation):
        value = reading.meant(first.right)
        if response.shape and reading.shape(value) == (1, 1):  # a class, by its number
            return indexed(
                reading, Meaning(known.prediction or row, "loose", (getattr(value, "letter", "1"),))
            )
        if known.definitions.leaves(value) != {response}:
            row = at(row, {response: value})
    letters = [k for k in indices(y) if k != t.ROW]
    is_one = reading.in_sum or reading.page.is_before_rows(reading.chain)
    is_one |= isinstance(first, t.Relation) and not written_names(first.right)
    is_joint = not indices(y) or (not letters and reading.choose("joint", [not is_one, is_one]))
    whole = known.log_likelihood(reading.dispersion())
    reading.notes.add("density")
    value = t.call("exp", whole if is_joint and whole else row)
    for item in (u for u in tree.args[1:] if isinstance(u, t.Relation)):
        if (name := known.own.get(canonical(getattr(item.left, "text", "")))) in known.theta:
            value = at(value, bindings(name, reading.meant(item.right)))
    value = at_estimates(
        reading, value, [a for a in tree.args[1:] if not isinstance(a, t.Relation)]
    )
    return on_row(value, letters[0]) if letters else value


def at_estimates(reading: Reading, tree: t.Node, args: list[t.Node]) -> t.Node:
    """Its value at those of the arguments that wear a hat."""
    if len(set(args)) < len(args):
        raise Miswritten("listed_twice")
    values: dict[t.Name, t.Node] = {}
    for arg in args:
        if (plain := without_hats(arg)) != arg:
            values |= bindings(reading.meant(plain), reading.meant(arg))
    return at(tree, {name: value for name, value in values.items() if not name.row})
