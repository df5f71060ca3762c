"""The data as one draw from the model: true parameters, fixed inputs and random errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.deriving.claims import ONE, ZERO, Section, given, hat, identity, ref, sqrt, text
from symreg.deriving.context import Context
from symreg.deriving.system import System
from symreg.deriving.topics.statistics import residual_sd
from symreg.document.blocks import Block, say

LEVEL = 0.95


def expected(tree: t.Node) -> t.Node:
    return t.call("E", tree)


def variance(tree: t.Node) -> t.Node:
    return t.call("Var", tree)


def covariance(a: t.Node, b: t.Node) -> t.Node:
    return t.call("Cov", a, b)


@dataclass(frozen=True)
class Sampling:
    context: Context
    system: System
    y: t.Name

    @property
    def error(self) -> t.Name:
        return self.context.problem.noise or self.context.fresh("epsilon", "xi", row=True)

    @property
    def sigma(self) -> t.Name:
        return self.context.fresh("sigma", "nu")

    @property
    def s(self) -> t.Name:
        return residual_sd(self.context)

    @property
    def sse(self) -> t.Name:
        return self.context.fresh("SSE", "RSS")

    @property
    def freedom(self) -> t.Node:
        return t.COUNT - len(self.system.theta)

    @property
    def new(self) -> t.Node:
        """The subscript of a new point: 0, unless the inputs are numbered themselves."""
        numbered = any(c.name.text[-1].isdigit() for c in self.context.problem.columns)
        return t.Name("new") if numbered and len(self.system.theta) <= 2 else ZERO

    def at_new(self, name: t.Name) -> t.Name:
        return replace(name, row=False, sub=(*name.sub, self.new))

    @property
    def new_weight(self) -> t.Node:
        weight = self.system.weight
        return t.substitute(weight, {n: self.at_new(n) for n in t.names(weight) if n.row})

    @property
    def true_mean(self) -> t.Name:
        return self.at_new(self.context.fresh("mu", "eta"))

    @property
    def prediction(self) -> t.Name:
        return hat(self.at_new(self.y))

    @property
    def leverage(self) -> t.Name:
        return self.at_new(self.context.fresh("h", "k", "g"))

    def define(self, *definitions: t.Relation) -> Self:
        return replace(self, context=self.context.define(*definitions))

    def assume(
        self, response: t.Name, mean: t.Node, error: t.Name, spread: t.Node
    ) -> Section[Self]:
        """response = mean + error, where the errors have mean zero and this variance."""
        model, weighted = t.Relation(response, mean + error), self.system.weight != ONE
        context = self.context.define(model).assume_noise(error, spread)
        yield text(say("uncertainty.model"), say("uncertainty.weighted") if weighted else None)
        yield context.steps(
            given(model, "assumption", label="model"),
            given(t.Relation(expected(error), ZERO), "assumption"),
            given(t.Relation(variance(error), spread), "assumption"),
        )
        return replace(self, context=context)

    def estimate_variance(self, mean_sse: Step) -> Iterator[Block]:
        """From E[SSE] = (n - p)σ² to s²."""
        s, square, freedom = self.s, self.sigma**2, self.freedom
        yield text(say("uncertainty.freedom.so", variance=square, count=t.COUNT, freedom=freedom))
        yield self.context.define(t.Relation(s, sqrt(self.sse / freedom))).boxed(
            identity(s**2, self.sse / freedom, "definition"),
            identity(expected(s**2), square, "from", ref(mean_sse)),
        )


@dataclass(frozen=True)
class Variances:
    """What the intervals are built from."""

    sampling: Sampling  # with the model assumed, and the estimates defined
    parameters: Sequence[tuple[t.Name, t.Node]]  # each with its standard deviation over σ
    inputs: t.Name  # those of the new point
    truth: t.Node  # the mean response there
    prediction: t.Node
    error: Sequence[Step]  # they end by writing the prediction's error in terms of the errors
    variance: Sequence[Step]  # they end at σ²·leverage
    leverage: t.Node
