"""Each distribution once, written in the grammar. Its variable is `y`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import sympy as sp

from symreg.core import tree as t
from symreg.core.grammar import parse_expression
from symreg.core.symbolic import to_sympy


@dataclass(frozen=True)
class Range:
    """The values between two ends, which may name a distribution's arguments. None is no end."""

    low: str | None = None
    high: str | None = None
    whole: bool = False


REAL, POSITIVE, UNIT, COUNTS = Range(), Range("0"), Range("0", "1"), Range("0", whole=True)


@dataclass(frozen=True, eq=False)
class Distribution:
    name: str
    arguments: Mapping[str, Range]
    support: Range
    log_density: str
    mean: str
    variance: str
    # As a regression's family: the arguments for a response of mean `mu`, on a row of weight `w`,
    # and with an unknown dispersion `phi`. A count is `w` times the response, and says so.
    by_mean: Mapping[str, str] = field(default_factory=dict)
    link: str | None = None  # the function that takes a formula's terms to the mean

    def takes(self, name: str) -> bool:
        """Whether, as a family, it has a use for `w` or `phi`."""
        trees = map(tree_of, self.by_mean.values())
        return any(found.text == name for found in t.names(*trees))


@cache
def tree_of(formula: str) -> t.Node:
    return parse_expression(formula, "distribution")


def value_of(formula: str, values: Mapping[str, sp.Expr]) -> sp.Expr:
    """One of a distribution's formulas, with these expressions for its names."""

    def known(node: t.Node) -> sp.Expr | None:
        return {"pi": sp.pi, **values}[node.text] if isinstance(node, t.Name) else None

    return to_sympy(tree_of(formula), known)


NORMAL = Distribution(
    "Normal",
    {"mean": REAL, "sd": POSITIVE},
    support=REAL,
    log_density="-log(2*pi*sd^2)/2 - (y - mean)^2/(2*sd^2)",
    mean="mean",
    variance="sd^2",
    by_mean={"mean": "mu", "sd": "sqrt(phi/w)"},
)
LAPLACE = Distribution(
    "Laplace",
    {"location": REAL, "scale": POSITIVE},
    support=REAL,
    log_density="-log(2*scale) - abs(y - location)/scale",
    mean="location",
    variance="2*scale^2",
    by_mean={"location": "mu", "scale": "phi/w"},
)
BERNOULLI = Distribution(
    "Bernoulli",
    {"p": UNIT},
    support=Range("0", "1", whole=True),
    log_density="y*log(p) + (1 - y)*log(1 - p)",
    mean="p",
    variance="p*(1 - p)",
    by_mean={"p": "mu"},
    link="sigmoid",
)
BINOMIAL = Distribution(
    "Binomial",
    {"trials": COUNTS, "p": UNIT},
    support=Range("0", "trials", whole=True),
    log_density="lgamma(trials + 1) - lgamma(y + 1) - lgamma(trials - y + 1)"
    " + y*log(p) + (trials - y)*log(1 - p)",
    mean="trials*p",
    variance="trials*p*(1 - p)",
    by_mean={"y": "w*y", "trials": "w", "p": "mu"},
    link="sigmoid",
)
POISSON = Distribution(
    "Poisson",
    {"mean": POSITIVE},
    support=COUNTS,
    log_density="y*log(mean) - mean - lgamma(y + 1)",
    mean="mean",
    variance="mean",
    by_mean={"y": "w*y", "mean": "w*mu"},
    link="exp",
)
EXPONENTIAL = Distribution(
    "Exponential",
    {"rate": POSITIVE},
    support=POSITIVE,
    log_density="log(rate) - rate*y",
    mean="1/rate",
    variance="1/rate^2",
    by_mean={"rate": "1/mu"},
    link="exp",
)
GAMMA = Distribution(
    "Gamma",
    {"shape": POSITIVE, "rate": POSITIVE},
    support=POSITIVE,
    log_density="shape*log(rate) - lgamma(shape) + (shape - 1)*log(y) - rate*y",
    mean="shape/rate",
    variance="shape/rate^2",
    by_mean={"shape": "w/phi", "rate": "w/(phi*mu)"},
    link="exp",
)

# A special case comes before its general one, since a loss belongs to the first that it fits.
DISTRIBUTIONS = (NORMAL, LAPLACE, BERNOULLI, BINOMIAL, POISSON, EXPONENTIAL, GAMMA)
