"""What the iterative solvers read from the form of a problem, before seeing any data."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symreg.core import calculus
from symreg.core import tree as t
from symreg.core.functions import Signum, UnitStep
from symreg.core.problem import Problem
from symreg.core.symbolic import to_sympy
from symreg.fitting import row_loss
from symreg.fitting.row_loss import P

PERIODIC = (sp.sin, sp.cos, sp.tan)
remembered = lru_cache(maxsize=64)


@remembered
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


def summand(problem: Problem) -> sp.Expr | None:
    """One row's loss in terms of the prediction P, if the prediction is all that it needs."""
    found = row_loss.row_loss(problem).summand if problem.prediction else None
    return None if found is None or found.has(*problem.symbols) else found


@remembered
def predictor(problem: Problem) -> calculus.Affine | None:
    """The linear predictor z, if the model is z, sigmoid(z) or exp(z)."""
    inner = row_loss.predictor(problem)
    return calculus.as_affine(inner, problem.symbols) if problem.prediction else None


@remembered
def curvature_rows(problem: Problem, gauss_newton: bool) -> tuple[sp.Expr, ...]:
    """One row of a matrix A for which AᵀA is a multiple of the Hessian, or nothing."""
    if gauss_newton and problem.squares and not problem.squares.penalties:
        rows = problem.squares.rows
        return tuple(sp.sqrt(rows.weight) * calculus.partial(rows.root, s) for s in problem.symbols)
    loss, linear = summand(problem), predictor(problem)
    if gauss_newton or loss is None or linear is None or has_penalty(problem):
        return ()
    z = sp.Dummy(real=True)
    inner, link = row_loss.predictor(problem), row_loss.link(problem, z)
    slope = calculus.without_idle_kinks(loss.diff(P)).xreplace({P: link}) * link.diff(z)
    bend = sp.factor_terms(sp.cancel(slope).diff(z)).xreplace({z: inner})
    return tuple(sp.sqrt(bend) * coefficient for coefficient in linear.coefficients)


@remembered
def has_penalty(problem: Problem) -> bool:
    """Whether the loss holds a parameter other than through the prediction."""
    return not set(problem.theta).isdisjoint(t.names(problem.objective))


@remembered
def split_parameters(problem: Problem) -> tuple[list[int], list[int]]:
    """The places of parameters in which the model is jointly linear, and of its others."""
    linear: list[int] = []
    others: list[int] = []
    for k, parameter in enumerate(problem.symbols):
        if problem.model.has(parameter):
            slope = calculus.partial(problem.model, parameter)
            inside = any(f.has(parameter) for f in problem.model.atoms(sp.Function))
            tied = slope.has(parameter, *(problem.symbols[j] for j in linear))
            (others if inside or tied else linear).append(k)
    return linear, others


@remembered
def phases(problem: Problem) -> tuple[sp.Expr, ...]:
    """The arguments of the model's waves, where they hold parameters."""
    angles = {wave.args[0] for wave in problem.model.atoms(*PERIODIC)}
    places = {a: [k for k, s in enumerate(problem.symbols) if a.has(s)] for a in angles}
    return tuple(sorted(filter(places.get, angles), key=lambda a: (places[a], str(a))))


@remembered
def is_classifier(problem: Problem) -> bool:
    loss = summand(problem)
    return loss is not None and loss.has(sp.log(P)) and loss.has(sp.log(1 - P))


def is_norm(tree: t.Node) -> bool:
    """Whether this is √(a² + b² + ...) of parameters, which has a kink where all are zero."""
    match tree:
        case t.Call("sqrt", (inner,)) if not any(name.row for name in t.names(inner)):
            return bool(t.names(inner)) and bool(to_sympy(inner).is_nonnegative)
    return False


@remembered
def has_kinks(problem: Problem) -> bool:
    calls = (part for part in t.walk(problem.written_out) if isinstance(part, t.Call))
    return any(call.function in ("abs", "max", "min") or is_norm(call) for call in calls)


@remembered
def has_steps(problem: Problem) -> bool:
    """Whether the gradient jumps, as that of mae does and that of huber does not."""
    return has_kinks(problem) and any(slope.has(Signum, UnitStep) for slope in problem.gradient)
