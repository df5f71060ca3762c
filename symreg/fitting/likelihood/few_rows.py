"""Tests and intervals under Normal and Laplace errors that hold their level on few rows too.

The standard errors stay those of the information. What changes is the distribution to which an
estimate over its standard error is referred.
"""

from __future__ import annotations

from dataclasses import replace

from symreg.core.distributions import LAPLACE
from symreg.core.problem import Problem
from symreg.fitting.inference.covariance import Spread, Uncertainty
from symreg.fitting.likelihood import form


def for_few_rows(found: Uncertainty, problem: Problem, n: int) -> Uncertainty:
    coefficients = len(problem.keys) - problem.count_of(form.own_places(problem))
    if form.record_of(problem) is LAPLACE and coefficients:
        # Laplace's density falls away from its peak, so the error of a median exceeds what the
        # information says by a share of 1/√n. Simulation gives the like for more coefficients.
        found = replace(found, stretch=1 + ((coefficients + 1) / (2 * n)) ** 0.5)
    if not (scale := form.scale_of(problem)) or not form.moves(problem, scale.fitted):
        return found
    # A row's squared error is χ²(1), and its absolute error half of χ²(2). A coefficient takes one.
    whole = 2 * n // scale.power
    df = whole - coefficients
    base, exponent = scale.fitted.as_base_exp()
    spread = None
    if base.is_Symbol and exponent.is_number:
        key = problem.parameters[problem.symbols.index(base)]
        spread = Spread(key, float(scale.power * exponent), whole)
    stretch = found.stretch * (whole / df) ** (1 / scale.power)
    kind = "normal" if scale.power == 2 else found.kind
    return replace(found, kind=kind, df=df, stretch=stretch, spread=spread)
