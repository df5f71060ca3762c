"""Rewrite an expression so that floating point gives its value, or its limit, at the edges."""

import sympy as sp


class Rewriter:
    def __init__(self, origin: sp.Expr) -> None:
        self.origin = origin

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        return expr
