"""Rewriting the writer's choice of row index, row count and iteration number to i, N and none."""

import re
from collections.abc import Sequence
from dataclasses import replace

from symreg.checking.notes.naming.conventions import COUNTS, Conventions
from symreg.checking.notes.naming.families import instances
from symreg.checking.notes.naming.spelling import INDICES, canonical
from symreg.checking.notes.reading.syntax import Applied, Chain, Ranged, Unbracketed, parts_of
from symreg.core import tree as t


def normalised(chains: Sequence[Chain], conventions: Conventions) -> list[Chain]:
    """Rows are numbered i up to N, and a parameter carries no number of its step."""
    sums = [part for part in parts_of(chains) if isinstance(part, Ranged)]
    indices = {part.index for part in sums} - {"", *conventions.words}
    # Beside another index, j may count the parameters or the rows of a double sum.
    if len(indices) > 1 or instances([part.body for part in sums], conventions.problem) != [{}]:
        indices -= set(INDICES)
    limits = (part.limits[1] for part in sums if part.index in indices and part.limits[1:])
    counts = {name.text for name in limits if isinstance(name, t.Name)} - {
        *COUNTS,
        *conventions.words,
    }

    def renamed(name: t.Name) -> t.Name:
        stem, _, below = name.text.rpartition("_")
        if canonical(name.text) in conventions.own:
            return name
        if conventions.own.get(canonical(stem)) in conventions.problem.theta:
            return replace(name, text=stem) if re.fullmatch(r"[tkn](\+1)?", below) else name
        if stem and below in indices:
            return replace(name, text=f"{stem}_i")
        return replace(name, text="N") if name.text in counts else name

    def visit(tree: t.Node) -> t.Node:
        match tree := t.map_children(tree, visit):
            case t.Name():
                return renamed(tree)
            case Applied(name):
                return replace(tree, name=renamed(name))
            case t.Partial(body, wrt):
                return t.Partial(
                    body, tuple(renamed(by) if isinstance(by, t.Name) else by for by in wrt)
                )
            case Ranged(_, index, limits) if index in indices:
                return replace(tree, index="i", limits=tuple(map(visit, limits)))
            case t.Add((first, second, *rest)) if _is_unsummed_logarithm(second):
                if (total := _extended(first, second)) != first:
                    return t.Add((total, *rest))
        return tree

    return [
        replace(
            chain,
            sides=[
                replace(side, tree=visit(side.tree)) if isinstance(side.tree, t.Node) else side
                for side in chain.sides
            ],
        )
        for chain in chains
    ]


def _is_unsummed_logarithm(term: t.Node) -> bool:
    """Whether a term holds a logarithm and a row's value, but no sum."""
    parts = list(t.walk(term))
    return (
        any(isinstance(u, t.Call | Unbracketed) and u.function in ("log", "ln") for u in parts)
        and any(isinstance(u, t.Name) and u.text.endswith("_i") for u in parts)
        and not any(isinstance(u, Ranged) for u in parts)
    )


def _extended(tree: t.Node, term: t.Node) -> t.Node:
    """Σ y log p + (1 - y) log(1 - p) is written with no bracket: put the term inside the sum."""
    match tree:
        case Ranged(body):
            return replace(tree, body=t.Add((body, term)))
        case t.Neg(arg):
            return t.Neg(_extended(arg, term))
        case t.Mul((*factors, last)):
            return t.Mul((*factors, _extended(last, term)))
    return tree
