"""What the search reads from the form of a model."""

from functools import lru_cache

import sympy as sp

from symreg.core.problem import Problem

PERIODIC = (sp.sin, sp.cos, sp.tan)


@lru_cache
def nonlinear_places(problem: Problem) -> list[int]:
    """The places of the model's other parameters."""
    linear = problem.analysis.linear_places
    return [k for k, s in enumerate(problem.symbols) if problem.model.has(s) and k not in linear]


@lru_cache
def parts(problem: Problem) -> list[list[int]]:
    """What is worth redrawing alone: one nonlinear parameter, or those of one subexpression."""
    nonlinear = nonlinear_places(problem)
    pieces = (e for e in sp.preorder_traversal(problem.model) if not e.is_Mul)
    groups = {tuple(k for k in nonlinear if piece.has(problem.symbols[k])) for piece in pieces}
    return [list(group) for group in sorted(groups) if 0 < len(group) < len(nonlinear)]


@lru_cache
def phases(problem: Problem) -> tuple[sp.Expr, ...]:
    """The arguments of the model's waves, where they hold parameters."""
    angles = {wave.args[0] for wave in problem.model.atoms(*PERIODIC)}
    places = {a: [k for k, s in enumerate(problem.symbols) if a.has(s)] for a in angles}
    return tuple(sorted(filter(places.get, angles), key=lambda a: (places[a], str(a))))
