"""The data as one draw from the model: true parameters, fixed inputs and random errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from symreg.core import tree as t
from symreg.core.steps import Step
from symreg.deriving.claims import given, identity, ref, text
from symreg.deriving.context import Context, Section
from symreg.deriving.layout import ONE, ZERO, hat, sqrt
from symreg.deriving.least_squares import LeastSquares
from symreg.deriving.topics.statistics import residual_sd
from symreg.document.blocks import say

LEVEL = 0.95


def expected(tree: t.Node) -> t.Node:
    return t.call("E", tree)


def variance(tree: t.Node) -> t.Node:
    return t.call("Var", tree)


def covariance(a: t.Node, b: t.Node) -> t.Node:
    return t.call("Cov", a, b)


@dataclass(frozen=True)
class Sampling:
    """The chapter's names, and the context in which its lines are checked."""

    context: Context
    system: LeastSquares
    y: t.Name
    error: t.Name
    sigma: t.Name  # the errors' standard deviation
    s: t.Name  # its estimate
    sse: t.Name
    freedom: t.Node  # n - p
    new: t.Node  # the subscript of a new point

    @classmethod
    def of(cls, context: Context, system: LeastSquares, y: t.Name) -> Self:
        error = context.problem.noise or context.fresh("epsilon", "xi", row=True)
        names = context.fresh("sigma", "nu"), residual_sd(context), context.fresh("SSE", "RSS")
        numbered = any(column.name.text[-1].isdigit() for column in context.problem.columns)
        new = t.Name("new") if numbered and len(system.theta) <= 2 else ZERO
        return cls(context, system, y, error, *names, t.COUNT - len(system.theta), new)

    def at_new(self, name: t.Name) -> t.Name:
        return replace(name, row=False, sub=(*name.sub, self.new))

    def new_point(self) -> tuple[t.Name, t.Name, t.Name]:
        """The mean response there, its estimate, and the leverage."""
        mean, leverage = self.context.fresh("mu", "eta"), self.context.fresh("h", "k", "g")
        return self.at_new(mean), hat(self.at_new(self.y)), self.at_new(leverage)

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

    def estimate_variance(self, mean_sse: Step) -> Section[None]:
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

    sampling: Sampling  # with the model assumed, and the estimates and the new point defined
    parameters: Sequence[tuple[t.Name, t.Node]]  # each with its standard deviation over σ
    inputs: t.Name  # those of the new point
    error: Sequence[Step]  # they end by writing the prediction's error in terms of the errors
    variance: Sequence[Step]  # they end at σ²·leverage
