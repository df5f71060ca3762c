"""Expand an R formula's terms into an equation, keyed as statsmodels keys its coefficients."""

import re
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product

from symreg.core import tree as t
from symreg.core.errors import ModelError, quote
from symreg.core.limits import MAX_PARAMETERS
from symreg.core.problem import Column
from symreg.core.roles import Roles, with_exponentials
from symreg.core.text import to_text

Term = tuple[t.Node, ...]  # an interaction of factors; the intercept has none


@dataclass(frozen=True)
class Design:
    """The linear predictor: one basis function for each key."""

    basis: dict[str, t.Node]
    indicators: dict[t.Name, Column]
    levels: dict[str, tuple[str, ...]]


def expand(tree: t.Node, response: t.Node, roles: Roles) -> Design:
    tree = with_exponentials(tree, roles)
    tree = t.substitute(tree, {name: t.Name(name.text) for name in t.names(tree)})
    if roles.schema:
        taken = {roles.source(name.text) for name in t.names(response)}
        rest = [t.Name(name) for name in roles.schema.names if name not in taken]
        tree = t.substitute(tree, {t.Dots(): t.Add(tuple(rest))})
    terms = sorted(_terms(t.add(1, tree)), key=len)
    design = Design({}, {}, {})
    spanned: set[tuple[frozenset[t.Node], frozenset[t.Node]]] = set()
    codings = {f: _levels(f, roles) for term in terms for f in term}
    for term in terms:
        numeric = frozenset(f for f in term if codings[f] is None)
        groups = [f for f in term if codings[f] is not None]
        _limit(2 ** len(groups))
        subsets = [frozenset(s) for k in range(len(groups) + 1) for s in combinations(groups, k)]
        needed = [s for s in subsets if (numeric, s) not in spanned]
        spanned.update((numeric, s) for s in needed)
        for coding in _merge(needed):
            factors = [f for f in term if f in numeric or f in coding]
            parts = [_columns(f, codings[f], coding.get(f), roles, design) for f in factors]
            for reverse in product(*reversed(parts)):
                key = ":".join(key for key, _ in reversed(reverse)) or "Intercept"
                design.basis[key] = t.mul(*(value for _, value in reversed(reverse)))
                _limit(len(design.basis))
    return design


def _limit(size: int) -> None:
    if size > MAX_PARAMETERS:
        raise ModelError(f"the formula expands to more than {MAX_PARAMETERS} parameters.")


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[t.Node], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), t.unique(term))
    _limit(len(first))
    return list(first.values())


def _interact(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([a + b for a in left for b in right])


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(left + right + _interact(left, right))


def _terms(tree: t.Node) -> list[Term]:
    match tree:
        case t.Add(parts):
            found: list[Term] = []
            for part in parts:
                if isinstance(part, t.Neg) or part == t.node(0):
                    gone = _terms(part.arg) if isinstance(part, t.Neg) else [()]
                    found = [term for term in found if set(term) not in map(set, gone)]
                else:
                    found = _distinct(found + _terms(part))
            return found
        case t.Num(1):
            return [()]
        case t.Mul(factors):
            return reduce(_cross, map(_terms, factors))
        case t.Call(":", (left, right)):
            return _interact(_terms(left), _terms(right))
        case t.Pow(t.Add() as base, t.Num(order)) if order.denominator == 1 and order > 0:
            terms = _terms(base)
            return reduce(_cross, [terms] * min(int(order), len(terms) or 1))
        case t.Name() | t.Call():
            return [(tree,)]
        case t.Dots():
            raise ModelError('the "." of a formula stands for the other columns, so it needs data.')
    check_arithmetic(tree)
    text = to_text(tree).replace("**", "^")
    raise ModelError(f"a formula does arithmetic only inside I(...). Write {quote(f'I({text})')}.")


def check_arithmetic(tree: t.Node) -> None:
    for part in t.walk(tree):
        if isinstance(part, t.Dots) or getattr(part, "function", "") in (":", "C", "I"):
            raise ModelError('":", ".", C(...) and I(...) cannot stand inside arithmetic.')


def _merge(needed: list[frozenset[t.Node]]) -> list[dict[t.Node, bool]]:
    """How to code each block of categories: True for all levels, False to drop the baseline.

    A block with a factor's baseline dropped, together with the same block without that factor,
    spans what the factor's full set of levels does.
    """
    blocks = [dict.fromkeys(subset, False) for subset in needed]
    while True:
        for short, long in combinations(blocks, 2):
            extra = [f for f in long if f not in short]
            if len(extra) == 1 and not long[extra[0]] and short.items() <= long.items():
                long[extra[0]] = True
                blocks.remove(short)
                break
        else:
            return blocks


def _levels(factor: t.Node, roles: Roles) -> tuple[str, tuple[str, ...]] | None:
    match factor:
        case t.Call("C", (t.Name(text),)):
            if roles.schema is None:
                raise ModelError(f"C({quote(text)[1:-1]}) needs data, to find its levels.")
        case t.Call("C"):
            raise ModelError("C(...) takes the name of a column.")
        case t.Name(text) if roles.schema:
            pass
        case _:
            return None
    source = roles.source(text)
    levels = roles.schema.levels(source, force=isinstance(factor, t.Call))
    if levels is not None and len(levels) < 2:
        raise ModelError(f"the category {quote(source)} needs at least two levels.")
    return None if levels is None else (source, levels)


def _columns(
    factor: t.Node,
    category: tuple[str, tuple[str, ...]] | None,
    full: bool | None,
    roles: Roles,
    design: Design,
) -> list[tuple[str, t.Node]]:
    """The key and the value of each column that one factor contributes."""
    value = factor.args[0] if isinstance(factor, t.Call) and factor.function in "CI" else factor
    check_arithmetic(value)
    key = factor.text if isinstance(factor, t.Name) else _spaced(to_text(factor))
    if category is None:
        return [(key, t.substitute(value, {n: t.Name(n.text, row=True) for n in t.names(value)}))]
    source, levels = category
    design.levels[source] = levels
    columns: list[tuple[str, t.Node]] = []
    for level in levels if full else levels[1:]:
        name = t.Name(f"{source}[{level}]".replace("`", "'"), row=True)
        design.indicators[name] = Column(name, source, level)
        columns.append((f"{key}[{'' if full else 'T.'}{level}]", name))
    return columns


def _spaced(text: str) -> str:
    return re.sub(r"`[^`]*`|(\*\*|[*/])", lambda m: f" {m[1]} " if m[1] else m[0], text)
