"""A claim about a long gradient or Hessian as one about a scalar.

A matrix M is zero if uᵀMv is for all u and v. With the parameters written as θ + s·u + t·v,
uᵀ(Hessian)v is a single derivative, by s and t, where the entries would take p² of them.
"""

from dataclasses import replace

from symreg.core import tree as t
from symreg.core.steps import Scope
from symreg.proof.meaning import ONE, SCALAR, Meaning, transpose, whole

_LONGEST_BY_ENTRIES = 8
_ALONG = t.Name("`s`"), t.Name("`t`")


def probed(tree: t.Node, meaning: Meaning, scope: Scope) -> tuple[t.Node, Scope] | None:
    """The scalar and its scope, if the tree is a derivative by a long vector of free names."""
    moved = (w for part in meaning.nodes(tree) if isinstance(part, t.Partial) for w in part.wrt)
    vectors = {w for w in moved if isinstance(w, t.Name) and w.shape}
    if len(vectors) != 1 or meaning.has_index(tree):
        return None
    (vector,) = vectors
    size = meaning.shape(vector)[0]
    if (length := whole(size) or 0) <= _LONGEST_BY_ENTRIES:
        return None
    unnamed = t.Matrix(tuple(t.Name("`entry`", sub=(t.node(k),)) for k in range(length)), 1)
    theta = t.names(literal := meaning.definitions.get(vector, unnamed))
    special = {*meaning.definitions, *meaning.noise}
    free = literal == t.Matrix(theta, 1) and not any(p.row or p in special for p in theta)
    if not free or meaning.shape(tree) not in ((size, ONE), (size, size)):
        return None
    origin, u, v = ([t.Name(f"`{letter}`", sub=(p,)) for p in theta] for letter in "θuv")
    shifts = (a + _ALONG[0] * b + _ALONG[1] * c for a, b, c in zip(origin, u, v, strict=True))
    shifted = (*scope.definitions, (vector, literal), *zip(theta, shifts, strict=True))
    scalar = _between(tree, t.Matrix(tuple(u), 1), t.Matrix(tuple(v), 1), meaning)
    return scalar, replace(scope, definitions=shifted)


def _between(tree: t.Node, u: t.Node, v: t.Node, meaning: Meaning) -> t.Node:
    """uᵀ·tree·v, or uᵀ·tree for a column."""
    shape = meaning.shape(tree)
    match tree:
        case t.Name() if tree in meaning.definitions:
            return _between(meaning.definitions[tree], u, v, meaning)
        case t.Add() | t.Neg() if all(meaning.shape(part) == shape for part in t.children(tree)):
            return t.map_children(tree, lambda part: _between(part, u, v, meaning))
        case t.Partial(body, (*inner, t.Name(shape=(_, _)))):
            body = t.Partial(body, tuple(inner)) if inner else body
            if meaning.shape(body) == SCALAR:
                return t.Partial(body, _ALONG[:1])
            return t.Partial(_between(body, u, v, meaning), _ALONG[1:])
    if shape[1] == ONE:
        return t.Mul((transpose(u), tree))
    return t.Mul((transpose(u), t.mul(tree, v)))
