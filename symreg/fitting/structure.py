"""What can be read from the form of a problem, before seeing any data."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symreg.core import calculus
from symreg.core import tree as t
from symreg.core.functions import Sigmoid, Signum, UnitStep
from symreg.core.problem import Problem
from symreg.core.symbolic import to_sympy


@lru_cache
def without_wrapping(problem: Problem) -> Problem:
    """The loss less any increasing function around it: sqrt(mse) is least where mse is."""

    def constant(tree: t.Node) -> bool:
        return not t.names(tree)

    def positive(tree: t.Node) -> bool:
        return constant(tree) and bool(to_sympy(tree).is_positive)

    def unwrapped(tree: t.Node) -> t.Node | None:
        match tree:
            case t.Call("sqrt" | "log" | "ln" | "log10" | "log2", (inner,)):
                return unwrapped(inner) or inner
            case t.Pow(inner, power) if positive(power) and positive(1 - power):
                return unwrapped(inner) or inner
            case t.Div(inner, factor) if positive(factor):
                return unwrapped(inner)
            case t.Mul(parts) | t.Add(parts):
                idle = positive if isinstance(tree, t.Mul) else constant
                rest = [part for part in parts if not idle(part)]
                return unwrapped(rest[0]) if len(rest) == 1 else None
        return None

    inner = unwrapped(problem.objective) if problem.prediction else None
    return replace(problem, objective=inner) if inner else problem


def predictor(problem: Problem) -> sp.Expr:
    """What stands inside a sigmoid or an exponential, or else the whole prediction."""
    model = problem.model
    return model.args[0] if isinstance(model, Sigmoid | sp.exp) else model


def link(problem: Problem, z: sp.Expr) -> sp.Expr:
    """The prediction, as a function of its predictor."""
    return z if predictor(problem) == problem.model else problem.model.func(z)


@lru_cache
def linear_predictor(problem: Problem) -> calculus.Affine | None:
    """The predictor as offset + Σ coefficient·parameter, if it has that form."""
    return calculus.as_affine(predictor(problem), problem.symbols) if problem.prediction else None


@lru_cache
def slopes(expr: sp.Expr, theta: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, ...]:
    """The derivative of an expression by each parameter."""
    affine = calculus.as_affine(expr, theta)
    return affine.coefficients if affine else tuple(calculus.partial(expr, p) for p in theta)


@lru_cache
def has_penalty(problem: Problem) -> bool:
    """Whether the loss holds a parameter other than through the prediction."""
    return not set(problem.theta).isdisjoint(t.names(problem.objective))


def is_norm(tree: t.Node) -> bool:
    """Whether this is √(a² + b² + ...) of parameters, which has a kink where all are zero."""
    match tree:
        case t.Call("sqrt", (inner,)) if not any(name.row for name in t.names(inner)):
            return bool(t.names(inner)) and bool(to_sympy(inner).is_nonnegative)
    return False


@lru_cache
def has_kinks(problem: Problem) -> bool:
    calls = (part for part in t.walk(problem.written_out) if isinstance(part, t.Call))
    return any(call.function in ("abs", "max", "min") or is_norm(call) for call in calls)


@lru_cache
def has_steps(problem: Problem) -> bool:
    """Whether the gradient jumps, as that of mae does and that of huber does not."""
    return has_kinks(problem) and any(slope.has(Signum, UnitStep) for slope in problem.gradient)
