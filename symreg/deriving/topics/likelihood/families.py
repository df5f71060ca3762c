"""The distributions of a response, each with the cost per row that it leads to."""

from dataclasses import dataclass

from symreg.core import tree as t
from symreg.deriving.claims import ONE, ZERO
from symreg.deriving.layout import product
from symreg.deriving.topics.estimates import root


@dataclass(frozen=True)
class Row:
    """What one row's distribution is written in."""

    y: t.Node
    mean: t.Node
    residual: t.Node
    weight: t.Node
    sigma: t.Name  # a normal error's standard deviation
    tau: t.Name  # a Laplace error's scale


@dataclass(frozen=True)
class Family:
    """The log-likelihood is constant - Σ cost/divisor, and only the cost holds the model."""

    name: str
    density: t.Node
    log_density: t.Node
    cost: t.Node
    constant: t.Node
    positive: tuple[t.Node, ...]
    scale: t.Name | None = None
    degree: int = 1

    @property
    def divisor(self) -> t.Node:
        return product(self.degree, self.scale**self.degree) if self.scale else ONE


def log(tree: t.Node) -> t.Node:
    return t.call("log", tree)


def gaussian(row: Row) -> Family:
    cost, area = product(row.weight, row.residual**2), t.mul(2, t.PI, row.sigma**2)
    exponent = -product(cost, 1 / (2 * row.sigma**2))
    height, logged, constant = 1 / root(area), -(ONE / 2 * log(area)), -(t.COUNT / 2 * log(area))
    if row.weight != ONE:
        height = root(product(row.weight, 1 / area))
        logged += ONE / 2 * log(row.weight)
        constant += ONE / 2 * t.Sum(log(row.weight))
    density = height * t.call("exp", exponent)
    return Family(
        "gaussian", density, logged + exponent, cost, constant, (row.sigma,), row.sigma, 2
    )


def laplace(row: Row) -> Family:
    cost, width = t.call("abs", row.residual), 2 * row.tau
    density, logged = 1 / width * t.call("exp", -(cost / row.tau)), -log(width) - cost / row.tau
    return Family("laplace", density, logged, cost, -(t.COUNT * log(width)), (row.tau,), row.tau)


def bernoulli(row: Row) -> Family:
    y, p = row.y, row.mean
    logged = y * log(p) + (1 - y) * log(1 - p)
    return Family("bernoulli", p**y * (1 - p) ** (1 - y), logged, -logged, ZERO, (p, 1 - p))


def poisson(row: Row) -> Family:
    y, mu, factorial = row.y, row.mean, t.call("factorial", row.y)
    density, logged = mu**y * t.call("exp", -mu) / factorial, y * log(mu) - mu - log(factorial)
    return Family("poisson", density, logged, mu - y * log(mu), -t.Sum(log(factorial)), (mu,))


FAMILIES = (gaussian, laplace, bernoulli, poisson)
