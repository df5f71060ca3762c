"""E, Var, Cov and SE."""

from __future__ import annotations

import re

from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.quantities import centred_products, column, correlation, inverse
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.spelling import Key, canonical, without_hats
from symreg.checking.notes.reading.syntax import Applied, ungrouped, written_names
from symreg.checking.notes.worlds.nodes import Estimate, Pick, Stack, at, indices
from symreg.checking.notes.worlds.values import Undecided
from symreg.core import tree as t
from symreg.core.distributions import CATEGORICAL, NORMAL

# In small letters, with the most arguments that each takes. A single letter must be a capital.
_MOMENTS = {"E": 1, "V": 2, "bias": 1, "mse": 1} | dict.fromkeys(
    ("var", "cov", "se", "sd", "corr", "cor"), 2
)


def expectation(reading: Reading, tree: Applied) -> t.Node | None:
    """Over the errors, with the inputs fixed. Of values with no index, it may be over the rows."""
    known, word = reading.known, tree.name.text.partition("_")[0]
    word = (
        re.sub("^(var|cov|cor)(iance|ariance|relation)$", r"\1", word.lower()) if word[1:] else word
    )
    written = tree.args[: len(tree.args) - tree.given]
    is_fitted = any(name.accent == "hat" for name in written_names(*written))
    if (
        word == "D"
        and not written[1:]
        and (is_fitted or not (reading.page.may_be_loss(Key("D")) or reading.has_matrix_notation))
    ):
        word = "var" if (Key("D"), False) not in reading.context.defined else word
    if word in ("s", "sigma") and not known.score and _names_an_estimate(written[0]):
        word = "se"  # s(b₁)
    if word == "mse" and not (is_fitted and reading.choose("of an estimate", [True, False])):
        return None
    word = "corr" if word in ("r", "rho") and written[1:] else word
    if (
        word not in _MOMENTS
        or tree.name.text in reading.page.factors
        or len(written) > _MOMENTS[word]
        or (word == "V" and reading.context.declared)
    ):
        return None
    with reading.within(hats=True):
        args = [reading.meant(arg) for arg in written]
    if (
        word == "E"
        and all(is_parameter(reading, u) for u in args)
        and set(t.names(*args)) >= set(known.orders[0])
    ) and reading.choose("E is the loss", [True, False]):
        return None
    word = word.lower()
    stacks = [known.definitions.get(u) for u in args]  # type: ignore[call-overload]
    if word in ("corr", "cor") and all(isinstance(u, Stack) for u in stacks):
        args = [u.body for u in stacks]
    leaves = known.definitions.leaves(*args)
    is_of_rows = all(indices(u) == (t.ROW,) for u in args) and not tree.given
    is_bare = is_of_rows and leaves <= set(known.columns.values())
    is_bare &= not known.definitions.estimates(*args)
    is_likely = is_bare or any(u in known.inputs for u in args)
    is_zeroed = t.node(0) in map(ungrouped, reading.chain.trees)  # as a fixed input's variance is
    is_spread = word != "e" and {*args} <= {*known.inputs} and not is_zeroed
    if word in ("corr", "cor") and (
        is_bare or (is_of_rows and reading.choose("sample", [False, True]))
    ):
        return correlation(args[0], args[-1])
    if (
        is_of_rows
        and word in ("e", "v", "var", "cov", "sd")
        and (is_spread or reading.choose("sample", [is_likely, not is_likely]))
    ):
        if word == "e":
            return t.mean(args[0])
        spread = reading.divided(
            [centred_products(args[0], args[-1]) / u for u in (t.COUNT - 1, t.COUNT)]
        )
        return t.call("sqrt", spread) if word == "sd" else spread
    if word != "e" and leaves and leaves <= set(known.theta):  # Var(m) can only be of the estimate
        args = [reading.estimated(u) for u in args]
    reading.notes.add("moment")
    if word == "e":
        return known.moment(args[0], mean=reading.choose("mean", [None, *reading.context.means]))
    if word in ("bias", "mse"):
        estimate = known.definitions.get(args[0])  # type: ignore[call-overload]
        if not (is_fitted or isinstance(estimate, Estimate)):
            raise Undecided("moment")
        truth = (
            estimate.name
            if isinstance(estimate, Estimate)
            else reading.meant(without_hats(written[0]))
        )
        bias = known.moment(args[0]) - truth
        if word == "bias":
            return bias
        return t.call("trace", known.moment(args[0], args[0])) + t.call("norm", bias) ** 2
    is_rough = word == "se" or any(side.sign == "≈" for side in reading.chain.sides)
    if is_rough and known.problem.likelihood and (rough := _large_sample(reading, args)):
        return t.call("sqrt", reading.estimated(rough)) if word == "se" else rough
    spread = known.moment(args[0], args[-1])
    if word in ("corr", "cor"):
        return spread / t.call(
            "sqrt", known.moment(args[0], args[0]) * known.moment(args[-1], args[-1])
        )
    if (word == "se" or tree.name.accent) and known.distribution not in (NORMAL, None):
        spread = reading.choose("estimated", [reading.estimated(spread), spread])
    elif (word == "se" or tree.name.accent) and known.sigma not in known.theta:
        s = t.call("sqrt", known.variance_estimates(reading.objective())[-1])
        spread = reading.choose("estimated", [at(spread, {known.sigma: s}), spread])
    elif known.distribution is NORMAL and (scales := _estimated_scales(reading)):
        estimated = (at(spread, {known.sigma: t.call("sqrt", u)}) for u in scales)
        spread = reading.choose("estimated", [spread, *estimated])  # many write no hat on Var
    return t.call("sqrt", spread) if word in ("se", "sd") else spread


def _estimated_scales(reading: Reading) -> list[t.Node]:
    """What σ² may stand for, on a line that has s or σ̂ and no σ."""
    names = [(canonical(u.text), u.accent) for u in written_names(*reading.chain.trees)]
    is_estimated = any(u in (("sigma", "hat"), ("s", ""), ("MSE", "")) for u in names)
    is_estimated &= ("sigma", "") not in names
    return reading.known.variance_estimates(reading.objective())[::-1] if is_estimated else []


def _names_an_estimate(tree: t.Node) -> bool:
    name = ungrouped(tree)
    return isinstance(name, t.Name) and bool(name.accent == "hat" or re.match(r"b_?\d", name.text))


def _large_sample(reading: Reading, args: list[t.Node]) -> t.Node | None:
    """The covariance of estimates for many rows, which is the inverse of the information."""
    known = reading.known
    order = known.theta if known.own_scale else reading.order()
    estimates = [known.fitted(name) for name in order]
    is_whole = all(u == column(*estimates) for u in args)
    is_entry = not known.problem.has_arrays and {*args} <= {*estimates}
    if known.distribution is CATEGORICAL or not (is_whole or is_entry):
        return None
    whole = inverse(reading.choose("information", known.informations(*[column(*order)] * 2)))
    places = (t.node(estimates.index(u) + 1) for u in (args[0], args[-1]))
    return whole if is_whole else Pick(whole, tuple(places))
