"""The data as one draw from the model: true parameters, fixed inputs and random errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from symreg.core import tree as t
from symreg.core.steps import Scope, Step
from symreg.deriving.claims import ONE, ZERO, given, ref, text
from symreg.deriving.context import Context
from symreg.deriving.layout import product
from symreg.deriving.system import System
from symreg.deriving.topics.estimates import boxed, chain, deviation, hat, root
from symreg.document.blocks import Block, Steps, say


def expected(tree: t.Node) -> t.Node:
    return t.call("E", tree)


def variance(tree: t.Node) -> t.Node:
    return t.call("Var", tree)


def covariance(a: t.Node, b: t.Node) -> t.Node:
    return t.call("Cov", a, b)


@dataclass(frozen=True)
class Spreads:
    """What the intervals are built from. Each spread is a standard deviation divided by σ."""

    parameters: Sequence[tuple[t.Name, t.Node]]
    inputs: t.Name  # those of the new point
    truth: t.Node  # the mean response there
    prediction: t.Node
    miss: Sequence[Step]  # they end by writing the prediction's error in terms of the errors
    variance: Sequence[Step]  # they end at σ²·leverage
    leverage: t.Node


@dataclass
class Sampling:
    context: Context
    system: System
    y: t.Name
    noise: dict[t.Name, t.Node] = field(default_factory=dict)

    @cached_property
    def error(self) -> t.Name:
        return self.context.problem.noise or self.context.fresh("epsilon", "xi", row=True)

    @cached_property
    def sigma(self) -> t.Name:
        return self.context.fresh("sigma", "nu")

    @property
    def s(self) -> t.Name:
        return deviation(self.context)

    @property
    def sse(self) -> t.Name:
        return self.context.fresh("SSE", "RSS")

    @property
    def freedom(self) -> t.Node:
        return t.COUNT - len(self.system.theta)

    @property
    def error_variance(self) -> t.Node:
        """σ², or σ²/w on a row of weight w."""
        return product(self.sigma**2, 1 / self.system.weight)

    @cached_property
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
    def scope(self) -> Scope:
        return replace(self.context.scope, noise=tuple(self.noise.items()))

    def steps(self, *steps: Step) -> Steps:
        return self.context.steps(*steps, scope=self.scope)

    def assume(
        self, response: t.Name, mean: t.Node, error: t.Name, spread: t.Node
    ) -> Iterator[Block]:
        """response = mean + error, where the errors have mean zero and this variance."""
        self.noise[error] = spread
        model = given(self.context.define(response, mean + error), "assumption", label="model")
        weighted = self.system.weight != ONE
        yield text(say("uncertainty.model"), say("uncertainty.weighted") if weighted else None)
        yield self.steps(
            model,
            given(t.Relation(expected(error), ZERO), "assumption"),
            given(t.Relation(variance(error), spread), "assumption"),
        )

    def estimate_variance(self, mean_sse: Step) -> Iterator[Block]:
        """From E[SSE] = (n - p)σ² to s²."""
        s, sizes = self.s, {"count": t.COUNT, "freedom": self.freedom}
        self.context.define(s, root(self.sse / self.freedom))
        yield text(say("uncertainty.freedom.so", variance=self.sigma**2, **sizes))
        (squared,) = chain(s**2, (self.sse / self.freedom, "definition"))
        (unbiased,) = chain(expected(s**2), (self.sigma**2, "from", ref(mean_sse)))
        yield boxed(self.context, squared, unbiased, scope=self.scope)
