"""Σ log u as the logarithm of a running product, which is taken once in hundreds of rows."""

from collections.abc import Sequence
from typing import NamedTuple

from symreg.kernels.compiled import elementary
from symreg.kernels.compiled.vectors import Vector
from symreg.kernels.program import ONE, ZERO, Op, add, in_order, multiply, negative, op

_LARGEST_PRODUCT = 1e100  # so only a factor beyond 1e±200 overflows, and is left to NumPy


class _Parts(NamedTuple):
    """rest + weight·log(factor), with one weight for all rows."""

    rest: Op
    weight: Op
    factor: Op


def with_log_apart(term: Op) -> Op:
    """As "plus_log" of its three parts, if that spares a logarithm."""
    parts = None if is_tail(term) else _parts(term)
    return op("plus_log", *parts) if parts and _logs(parts) < _logs([term]) else term


def _logs(terms: Sequence[Op]) -> int:
    return sum(step.name in ("log", "log1p") and step.by_row for step in in_order(terms))


def is_tail(step: Op) -> bool:
    """log(1 + exp(-|z|))"""
    match step:
        case Op("log1p", (Op("exp", (Op("neg", (Op("abs"),)),)),)):
            return True
    return False


def _parts(term: Op) -> _Parts | None:
    if not (term.by_row and term.moving):
        return None
    match term.name, term.args:
        case "log", (u,):
            return _Parts(ZERO, ONE, u)
        case "log1p", (u,):  # what rounding takes from a small u is put back
            small = op("min", u, ONE)
            lost = op("sub", small, op("sub", op("add", small, ONE), ONE))
            return _Parts(lost, ONE, op("add", u, ONE))
        case "neg", (a,):
            return _scaled(negative(ONE), _parts(a))
        case "mul", (c, a) if not c.by_row:
            return _scaled(c, _parts(a))
        case "add" | "sub", (a, b):
            b = b if term.name == "add" else negative(b)
            for logged, other in ((a, b), (b, a)):
                if parts := _parts(logged):
                    return parts._replace(rest=add(parts.rest, other))
        case "if_less" | "cases", (*test, a, b):
            return _chosen(term.name, test, (a, b))
    return None


def _scaled(c: Op, parts: _Parts | None) -> _Parts | None:
    if not parts:
        return None
    rest = ZERO if parts.rest is ZERO else multiply(c, parts.rest)
    return _Parts(rest, multiply(c, parts.weight), parts.factor)


def _chosen(name: str, test: list[Op], sides: tuple[Op, Op]) -> _Parts | None:
    """A side with no logarithm of the same weight has the factor 1."""
    found = list(map(_parts, sides))
    if not (usual := found[1] or found[0]):
        return None
    a, b = (
        parts if parts and parts.weight is usual.weight else _Parts(side, usual.weight, ONE)
        for parts, side in zip(found, sides, strict=True)
    )
    return _Parts(op(name, *test, a.rest, b.rest), a.weight, op(name, *test, a.factor, b.factor))


def multiplied(product: Vector, factor: Vector) -> tuple[Vector, Vector]:
    """(p, r) such that log(product·factor) = log p + r, with p far from overflowing.

    Near 1 the rounding error goes into r, so that a sum of tiny logarithms keeps its digits.
    """
    body, new = product.body, product * factor
    lost = (new < 2).choose(product.call("fma", factor, -new), 0)
    is_far = (new < 1 / _LARGEST_PRODUCT) | (new > _LARGEST_PRODUCT)
    taken, was_taken = body.if_any(is_far, lambda: [elementary.log(new), body.constant(1)])
    return was_taken.equals(1).choose(1, new), lost + taken
