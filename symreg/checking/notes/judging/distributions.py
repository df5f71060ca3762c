"""Lines that say how something is distributed, and intervals that rest on such a line."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from symreg.checking.notes.judging import explanations
from symreg.checking.notes.judging.repairs import is_near_miss
from symreg.checking.notes.judging.statements import Link, Statement, sides_of
from symreg.checking.notes.judging.trials import case_of, holds, is_fixed
from symreg.checking.notes.judging.verdicts import unchecked, undefined, verdict, wrong
from symreg.checking.notes.naming.context import Context, Use
from symreg.checking.notes.naming.densities import distribution_named, log_density
from symreg.checking.notes.naming.indexing import is_parameter
from symreg.checking.notes.naming.meaning import meant
from symreg.checking.notes.naming.reading import Reading, readings
from symreg.checking.notes.reading.grammar import parse_side
from symreg.checking.notes.reading.syntax import Applied, Unread, ungrouped, written_names
from symreg.checking.notes.worlds.drawing import Case, Equation
from symreg.checking.notes.worlds.nodes import ONE, ZERO, At, Moment, Pick, Stack, at, varies
from symreg.checking.notes.worlds.values import Misfit, OutOfRange, Undecided
from symreg.checking.report import Finding
from symreg.core import tree as t
from symreg.core.arrays.algebra import is_array
from symreg.core.arrays.normal import covariance_of
from symreg.core.distributions import CATEGORICAL, NORMAL
from symreg.core.steps import identity
from symreg.document.blocks import say


@dataclass(frozen=True)
class Needs:
    """The equations that make a claim true. Each has the key of what its failure means."""

    equations: list[tuple[str, t.Node, t.Node]]
    kind: str = "tested"
    key: str = "distributed"
    variance: t.Node | None = None  # what it supposes of the errors
    supposed: Equation | None = None  # the value that it gives to σ


def distributed(context: Context, link: Link) -> Finding:
    return _judged(context, link, lambda reading: _needs(reading, link))


def interval(context: Context, link: Link) -> Finding:
    """estimate ± quantile·error, where the error must be the estimate's, or a new row's."""

    def needs(reading: Reading) -> Needs:
        known = reading.known
        centre, width = sides_of(reading, *t.children(ungrouped(link.left)))
        quantiles = context.unknown(width)
        number, *rest = t.factors_of(width)
        is_numeric = bool(rest) and isinstance(number, t.Num) and not quantiles  # 1.96·SE
        if not (is_numeric or len(quantiles) == 1) or not known.definitions.estimates(centre):
            raise Undecided("alone")
        variance = known.moment(centre, centre)
        s = t.call("sqrt", known.variance_estimates(reading.objective())[-1])
        is_prediction = known.definitions.holds(At, centre) and reading.choose("new", [False, True])
        variance = variance + known.sigma**2 if is_prediction else variance
        variance = reading.choose("estimated", [at(variance, {known.sigma: s}), variance])
        error = t.Mul(tuple(rest)) if is_numeric else at(width, {quantiles[0]: ONE})
        key = "prediction_interval" if is_prediction else "interval"
        return Needs([("not_the_error", t.call("sqrt", variance), error)], key=key)

    return _judged(context, link, needs)


def supposed_variance(context: Context, statement: Statement) -> bool:
    """Take Var(ε) = ... for the errors' variance, if it brings a new name."""
    left, known = statement.left, context.known
    if not isinstance(left, Moment) or left.args != (left.args[0],) * 2:
        return False
    if not _is_error(context, left.args[0]) or not context.unknown(statement.right):
        return False
    _suppose(context, statement.right)
    return known.variance is not None


def _is_error(context: Context, tree: t.Node) -> bool:
    """Whether it is the error or the response, on one row or on all."""
    known = context.known
    body = known.definitions.get(tree)  # type: ignore[call-overload]
    return (body.body if isinstance(body, Stack) else tree) in (
        known.residual,
        known.problem.response,
    )


def _suppose(context: Context, variance: t.Node) -> None:
    names = context.unknown(variance)
    context.declared.update(names)
    context.worlds.symmetric(names)
    context.worlds.positive.update(names)
    context.known.variance = variance


def _needs(reading: Reading, link: Link) -> Needs:
    known, context = reading.known, reading.context
    law = ungrouped(link.right)
    if not isinstance(law, Applied):
        return _pivot(reading, link, law)
    distribution = distribution_named(law.name.text.partition("_")[0])
    if distribution is None:
        return _pivot(reading, link, law)
    subject, *args = sides_of(reading, link.left, *law.args)
    if isinstance(subject, At) and subject.values == (t.COUNT,):  # the last of X₁, …, Xₙ
        subject = subject.body
    for prior in known.problem.likelihood.priors if known.problem.likelihood else ():
        if prior.variable == subject:
            if all(reading.shape(u) == (1, 1) for u in args):  # it is said of each entry
                prior = prior.mapped(lambda u: Pick(u, (ONE,)) if is_array(u) else u)
            theirs = log_density(reading, distribution, prior.variable, args)
            return Needs([("not_the_distribution", prior.log_density, theirs)], "model", "model")
    if is_parameter(reading, subject) and (new := context.unknown(*args)):
        context.declared.update(new)  # a prior, of which the model says nothing
        return Needs([], "given", "supposed")
    if covariance_of(known.problem) and subject == known.problem.response:
        theirs = t.Sum(log_density(reading, distribution, subject, args))
        return Needs([("not_the_distribution", -known.loss, theirs)], "model", "model")
    is_error = _is_error(context, subject)
    if is_error and distribution is known.distribution is CATEGORICAL and known.prediction:
        return Needs([("not_the_distribution", known.prediction, args[0])], "model", "model")
    if (is_error and known.distribution not in (NORMAL, None)) or distribution is not NORMAL:
        likelihood = known.problem.likelihood
        own = likelihood.law.log_density if likelihood else known.log_density(reading.dispersion())
        if own is None or subject != (
            known.problem.likelihood.law.variable
            if known.problem.likelihood
            else known.problem.response
        ):
            raise Undecided("distribution")
        return Needs(
            [("not_the_distribution", own, log_density(reading, distribution, subject, args))],
            "model",
            "model",
        )
    is_random = is_error or known.problem.response in known.definitions.leaves(subject)
    is_random |= known.definitions.estimates(subject)  # what else varies is not the model's to say
    if len(args) != 2 or known.distribution is not NORMAL or not is_random:
        raise Undecided("distribution")
    mean, variance = args
    size = reading.shape(subject)[0]
    if size > 1 and reading.shape(variance) == (1, 1) and is_error:
        variance = t.Mul((variance, identity(t.COUNT)))
    equations = [("not_the_mean", known.moment(subject), mean)]
    if not is_error:
        return Needs([*equations, ("not_the_variance", known.moment(subject, subject), variance)])
    if reading.shape(variance) != (size, size):
        raise Misfit
    if context.unknown(variance):
        return Needs(equations, "model", "errors", variance)
    own = known.moment(subject, subject)
    is_number = all(name.text == "I" for name in known.definitions.leaves(variance))
    if is_number and not known.problem.likelihood and not known.variance:
        scale = t.call("trace", variance) / t.COUNT if size > 1 else variance
        equations.append(
            ("not_the_variance", at(own, {known.sigma: t.call("sqrt", scale)}), variance)
        )
        supposed = Equation(known.sigma**2 - scale, (known.sigma,))
        return Needs(equations, "model", "errors", supposed=supposed)
    if variance == known.sigma and not reading.page.squares_its_spread:  # as software writes it
        if not (known.problem.likelihood or reading.page.spreads[1:]):
            raise Undecided("deviation")
        variance = variance**2
    return Needs([*equations, ("not_the_variance", own, variance)], "model", "errors")


def _pivot(reading: Reading, link: Link, law: t.Node) -> Needs:
    """SSE/σ² is χ², and a standard normal that is independent of s, over s/σ, is t."""
    known = reading.known
    scale, factors = [ONE], list(t.factors_of(law))
    while factors[1:] and not re.match(
        "chi|χ|t(_|$)", written_names(factors[0], t.Name("c"))[0].text
    ):
        scale.append(meant(reading, factors.pop(0)))
    law, *freedoms = factors
    if isinstance(law, t.Pow) and ungrouped(law.exponent) == t.node(2):
        law = law.base
    if freedoms and isinstance(law, t.Name):
        law = Applied(law, tuple(freedoms))
    name = law.name if isinstance(law, Applied) else law
    stem, _, below = getattr(name, "text", "").partition("_")
    if (
        stem not in ("chi", "χ", "t", "T")
        or known.distribution is not NORMAL
        or known.variance
        or not known.residual
    ):
        raise Undecided("distribution")
    freedom = meant(
        reading, law.args[0] if isinstance(law, Applied) else parse_side(below or "0", ())
    )
    with reading.within(hats=True):
        subject = meant(reading, link.left) / t.mul(*scale)
    left_over = t.COUNT - known.parameter_count
    squares = known.variance_estimates()[-1]
    if stem in "tT":
        z = known.name("Z", t.Mul((subject, t.call("sqrt", squares) / known.sigma)))
        errors = known.table(known.fitted(known.residual), "e")
        nulls = [name for name in known.theta if reading.page.has_null and not name.shape]
        null = reading.choose("null", [None, *nulls])  # the parameter that is supposed to be zero
        return Needs(
            [
                ("not_the_mean", at(known.moment(z), {null: ZERO} if null else {}), ZERO),
                ("not_the_variance", known.moment(z, z), ONE),
                ("not_independent", known.moment(z, errors), ZERO),
                ("not_the_freedom", left_over, freedom),
            ],
            key="under_null" if null else "distributed",
        )
    total = squares * left_over
    if not known.definitions.estimates(subject):
        total, left_over = t.Sum(known.residual**2), t.COUNT
    if varies(subject) or not is_fixed(
        reading.context, at(subject / total, {known.sigma: ONE}), Case(rows=9)
    ):
        raise Undecided("distribution")
    return Needs(
        [
            ("not_the_pivot", total / known.sigma**2, subject),
            ("not_the_freedom", left_over, freedom),
        ]
    )


def _judged(context: Context, link: Link, read: Callable[[Reading], Needs]) -> Finding:
    failures: list[tuple[str, Statement]] = []
    doubts: list[Finding] = []
    with suppress(Undecided):
        for reading, needs in readings(context, link.chain, read):
            try:
                if isinstance(needs, Exception):
                    raise needs
                failed = _first_failure(context, reading, needs)
            except Unread as error:
                doubts.append(verdict("unread", link.line, why=str(error)))
            except Undecided as error:
                doubts.append(unchecked(link.line, str(error)))
            except (Misfit, OutOfRange):
                pass
            else:
                if failed is None:
                    if needs.variance is not None:
                        _suppose(context, needs.variance)
                    if needs.supposed:
                        context.supposed.append((link.line, needs.supposed))
                    context.uses += [Use(a - b, case_of(context)) for _, a, b in needs.equations]
                    return verdict(needs.kind, link.line, needs.key)
                failures.append(failed)
    for _, statement in failures:
        if unknown := context.unknown(statement.left, statement.right):
            return undefined(link.line, unknown)
    if doubts or not failures:
        return doubts[0] if doubts else unchecked(link.line, "distribution")
    key, statement = failures[0]
    is_firm = context.is_understood and not statement.reading.guesses - context.confirmed
    is_sure = not context.page.has_words or (is_firm and key != "not_the_distribution")
    if not (is_sure or is_near_miss(context, [u for _, u in failures])):
        return unchecked(link.line, "unexplained")
    example = explanations.unequal(context, statement, replace(link, sign="="), "should")
    return wrong(link.line, say(f"check.line.{key}"), *example)


def _first_failure(
    context: Context, reading: Reading, needs: Needs
) -> tuple[str, Statement] | None:
    case = case_of(context)
    for key, truth, theirs in needs.equations:
        found = holds(context, truth, theirs, case)
        if found is None:
            raise Undecided("undecided")
        if not found:
            return key, Statement(reading, truth, theirs, truth, case=case)
    return None
