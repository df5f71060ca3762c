"""A formula's --family and --link, with R's defaults."""

from dataclasses import dataclass, replace

from symreg.core import distributions as d
from symreg.core import tree as t
from symreg.core.arrays.reading import in_matrix_form
from symreg.core.errors import ModelError, OptionError, quote, suggestion
from symreg.core.formula import read_formula
from symreg.core.grammar import Distributed, Formula, Statement
from symreg.core.lexicon import fold
from symreg.core.likelihood.laws import Choices, Law, Likelihood
from symreg.core.likelihood.reading import read_event, with_likelihood
from symreg.core.likelihood.syntax import COUNTS
from symreg.core.links import mean_at
from symreg.core.problem import Problem
from symreg.core.roles import Roles


@dataclass(frozen=True)
class Regression:
    """A distribution whose mean `mu` is the formula, through a link."""

    distribution: d.Distribution
    arguments: tuple[str, ...]
    links: tuple[str, ...]  # the first is the default
    own: str | None = None  # a parameter that it has besides the formula's


_OF_COUNTS = ("log", "identity", "sqrt")
FAMILIES = {
    "gaussian": Regression(d.NORMAL, ("mu", "sd"), ("identity", "log", "inverse"), "sd"),
    "binomial": Regression(
        d.BERNOULLI, ("mu",), ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    ),
    "poisson": Regression(d.POISSON, ("mu",), _OF_COUNTS),
    "gamma": Regression(d.GAMMA, ("shape", "shape/mu"), ("inverse", "log", "identity"), "shape"),
    "negbin": Regression(d.NEGATIVE_BINOMIAL, ("mu", "size"), _OF_COUNTS, "size"),
    "multinomial": Regression(d.CATEGORICAL, ("mu",), ("logit",)),
}


def check_options(parsed: Statement, loss: str | None, choices: Choices) -> None:
    family, link, event, _ = choices
    if family is not None and family.casefold() not in FAMILIES:
        hint = suggestion(family, FAMILIES) or f" They are {', '.join(FAMILIES)}."
        if family.casefold().startswith("quasi"):
            hint += " To allow for overdispersion, add --errors robust."
        raise OptionError(f"there is no family {quote(family)}.{hint}")
    if (family or link is not None) and not isinstance(parsed, Formula):
        raise OptionError(
            "--family and --link go with a formula, such as y ~ x + z. "
            "Otherwise write the distribution, as in y ~ Poisson(exp(a + b*x))."
        )
    if link is not None and not family:
        raise OptionError("--link needs a --family.")
    if family and link not in (None, *(links := FAMILIES[family.casefold()].links)):
        raise OptionError(f"the {family} family has the links {', '.join(links)}.")
    has_distribution = family or isinstance(parsed, Distributed)
    if has_distribution and loss is not None:
        raise OptionError(
            "the loss of a distribution is its negative log-likelihood, so it takes no --loss. "
            "For a penalty, add a prior, as in y ~ Normal(m*x + b, s); m ~ Normal(0, 10)."
        )
    if event is not None and not has_distribution:
        raise OptionError("--event needs a distribution, as in time ~ Weibull(k, exp(a + b*x)).")


def with_total(parsed: Statement, choices: Choices) -> Statement:
    """cbind(dead, alive) is dead/(dead + alive), and cbind(dead, n - dead) is dead/n."""
    match parsed:
        case Formula(t.Call(function, (successes, failures))) if function == COUNTS:
            if (choices.family or "").casefold() != "binomial":
                raise OptionError("cbind(successes, failures) needs --family binomial.")
            rest = [term for term in t.terms_of(failures) if term != t.Neg(successes)]
            has_total = len(rest) == len(t.terms_of(failures)) - 1
            total = t.add(*rest) if has_total else t.add(successes, *t.terms_of(failures))
            return replace(parsed, response=t.Div(successes, total))
    return parsed


def least_squares_link(choices: Choices) -> str | None:
    """The link, if the family is the one whose fit and statistics are those of least squares."""
    is_plain = (choices.family or "").casefold() == "gaussian" and choices.event is None
    return choices.link or "identity" if is_plain else None


def with_family(parsed: Formula, roles: Roles, choices: Choices) -> Problem:
    assert choices.family
    family = FAMILIES[name := choices.family.casefold()]
    event = read_event(choices.event, roles)
    reserved = tuple(roles.source(name.text) for name in t.names(*filter(None, [event])))
    counts = tuple(fold(name.text) for name in t.names(parsed.response))
    inputs = (*(roles.inputs or ()), *counts) if name == "binomial" else roles.inputs
    draft = read_formula(parsed, replace(roles, inputs=inputs, reserved=roles.reserved + reserved))
    assert draft.response
    assert draft.prediction
    link = choices.link or family.links[0]
    has_classes = family.distribution is d.CATEGORICAL
    mean = t.call("softmax", draft.prediction) if has_classes else mean_at(link, draft.prediction)
    values = {"mu": mean}
    draft = replace(draft, prediction=values["mu"])
    if family.own:
        draft, values[family.own] = _with_parameter(draft, family.own, roles)
    trees = map(d.tree_of, family.arguments)
    args = (t.substitute(tree, {n: values[n.text] for n in t.names(tree)}) for tree in trees)
    law = _law(draft, family.distribution, tuple(args))
    problem = with_likelihood(draft, Likelihood(law, law, (), event, name, link), roles)
    return _for_each_class(problem, roles) if has_classes else problem


def _for_each_class(problem: Problem, roles: Roles) -> Problem:
    """Each term's coefficient becomes a vector, with an entry for each class."""
    if not isinstance(problem.response, t.Name) or problem.fixed:
        raise ModelError("the multinomial family takes one column of classes, and no --set.")
    shapes = tuple((fold(name.text), (None,)) for name in problem.theta)
    shaped = in_matrix_form(problem, replace(roles, shapes=shapes), classes=True)  # type: ignore[arg-type]
    return replace(shaped, parameters=problem.parameters)


def _with_parameter(draft: Problem, word: str, roles: Roles) -> tuple[Problem, t.Node]:
    """The family's own parameter, under a name that no term has, unless --set pins it."""
    assert draft.response
    assert draft.prediction
    taken = {*draft.parameters, *(fold(n.text) for n in t.names(draft.response, draft.prediction))}
    while word in taken:
        word += "_"
    if number := roles.number(name := t.Name(word)):
        return replace(draft, fixed=(*draft.fixed, (word, dict(roles.values)[word]))), number
    return replace(draft, parameters=(*draft.parameters, word), theta=(*draft.theta, name)), name


def _law(draft: Problem, record: d.Distribution, args: tuple[t.Node, ...]) -> Law:
    """dead/total is a count out of a total. The prediction is then the share, as in R."""
    assert draft.response
    if isinstance(ratio := draft.response, t.Div):
        if record is d.BERNOULLI:
            return Law(ratio.top, d.BINOMIAL, (("trials", ratio.bottom), ("p", args[0])))
        if record.support.whole:
            raise ModelError(
                "the response is a rate, and this family is for counts. "
                "Make the exposure an offset, as in count ~ x + offset(log(exposure))."
            )
    return Law(draft.response, record, tuple(zip(record.arguments, args, strict=True)))
