"""From a model's text and options, and perhaps a table's columns, to a `Problem`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy as sp

from symreg.core import formula, losses
from symreg.core import tree as t
from symreg.core.errors import ModelError, OptionError, quote, suggestion
from symreg.core.grammar import Bare, Equation, Formula, parse_model
from symreg.core.lexicon import FUNCTION_NAMES, fold
from symreg.core.limits import MAX_PARAMETERS, check_size
from symreg.core.problem import PREDICTION, RESIDUAL, Column, Problem, Schema
from symreg.core.roles import Roles, as_products, check_reading, with_exponentials

_NOISE = ("ε", "epsilon", "eps")
_HAT = re.compile(r"ŷ|(.)\u0302|(.+?)_?hat")


def resolve(
    text: str,
    loss: str | None = None,
    inputs: Iterable[str] | None = None,
    params: Iterable[str] | None = None,
    values: Mapping[str, Fraction] | None = None,
    schema: Schema | None = None,
) -> Problem:
    parsed = parse_model(text)
    roles = Roles(
        schema,
        None if inputs is None else tuple(map(fold, inputs)),
        None if params is None else tuple(map(fold, params)),
        tuple((fold(name), value) for name, value in (values or {}).items()),
    )
    if both := set(roles.inputs or ()) & set(roles.params or ()):
        raise OptionError(f"{quote(min(both))} is in both --inputs and --params.")
    if isinstance(parsed, t.Node):
        return _finish(_objective(parsed, loss, roles), roles, t.names(parsed))
    try:
        return _regression(parsed, loss or "sse", roles)
    except ModelError:
        recased = _recased(parsed, loss or "sse", roles)
        if not recased:
            raise
    problem = _regression(parsed, loss or "sse", replace(roles, recased=recased))
    used = {column.source for column in problem.columns}
    for pair in (pair for pair in recased if pair[1] in used and roles.inputs is None):
        try:
            others = tuple(other for other in recased if other != pair)
            _regression(parsed, loss or "sse", replace(roles, recased=others))
        except ModelError:
            continue
        raise ModelError(
            f"{quote(pair[0])} may be a parameter or the column {quote(pair[1])}. "
            "Name the inputs in --inputs."
        )
    return problem


def _recased(parsed: Equation | Formula, loss: str, roles: Roles) -> tuple[tuple[str, str], ...]:
    """The names that are no column, but match exactly one in another letter case."""
    typed = t.names(*vars(parsed).values(), losses.parse_loss(loss))
    texts = t.unique((*(fold(name.text) for name in typed), "x", "y"))  # mx and h(x) imply these
    pairs = []
    for text in texts:
        alike = [key for key in roles.sources if key.casefold() == text.casefold()]
        may_be_data = text in (roles.inputs or ()) or not roles.listed(text)
        if len(alike) == 1 and alike[0] not in texts and may_be_data:
            pairs.append((text, roles.sources[alike[0]]))
    return tuple(pairs)


def _objective(tree: t.Node, loss: str | None, roles: Roles) -> Problem:
    if loss or roles.schema or roles.inputs:
        raise ModelError(
            "a model with no = or ~ is an objective to minimise, and takes no data, inputs or "
            "loss. To fit it, write it as an equation, such as y = m*x + b."
        )
    tree = with_exponentials(tree, roles)
    tree = _settled(tree, replace(roles, inputs=(), params=None))
    theta = [n for n in t.names(tree) if roles.params is None or fold(n.text) in roles.params]
    return Problem(tuple(n.text for n in theta), tuple(theta), tree)


def _settled(tree: t.Node, roles: Roles) -> t.Node:
    """Give each name its role, and the spelling with which it first appears."""
    first: dict[str, t.Name] = {}
    spelt = {name: first.setdefault(fold(name.text), name) for name in t.names(tree)}
    return t.substitute(tree, {name: roles.settle(spelt[name]) for name in spelt})


def _regression(parsed: Equation | Formula, loss_text: str, roles: Roles) -> Problem:
    loss = with_exponentials(losses.parse_loss(loss_text), roles)
    if isinstance(parsed, Formula):
        draft = _formula(parsed, losses.named_in(loss), roles)
    else:
        draft = _equation(parsed, roles)
    assert draft.response
    assert draft.prediction
    own = {fold(n.text): n for n in t.names(draft.response, draft.prediction)}
    own = {fold(k): n for k, n in zip(draft.parameters, draft.theta, strict=True)} | own

    def meaning(name: t.Name, inside: bool) -> t.Node:
        key = fold(name.text)
        if key in own:
            return own[key]
        if roles.listed(key):
            return roles.settle(name)
        if name == Bare("n") and not (inside and key in roles.sources):
            return t.COUNT
        if inside and key in roles.sources:
            return t.Name(name.text, row=True)
        if name == Bare("response") and draft.response:
            return draft.response
        if inside and roles.schema is None:
            raise ModelError(
                f"{quote(name.text)} in the loss may be a column or a constant. "
                "List it in --inputs, or give it a value with --set."
            )
        return t.Name(name.text)

    objective = losses.write_out(loss, draft.response, meaning)
    if not any(isinstance(part, t.Sum) for part in t.walk(objective)):
        known = suggestion(loss_text, losses.NAMED) or f" Use {', '.join(losses.NAMED)} or sum()."
        raise ModelError(f"the loss {quote(loss_text)} has no sum over the rows.{known}")
    rest = t.substitute(objective, {RESIDUAL: t.node(0), PREDICTION: t.node(0)})
    if isinstance(parsed, Equation):
        check_reading(draft.prediction, t.add(draft.response, rest), roles)
    listed = [n for n in t.names(objective) if fold(n.text) in (roles.params or ())]
    extra = [n for n in listed if n not in draft.theta]
    special = {column.name: column for column in draft.columns}
    data = (n for n in t.names(draft.prediction, draft.response, rest) if n.row)
    problem = replace(
        draft,
        parameters=(*draft.parameters, *(n.text for n in extra)),
        theta=(*draft.theta, *extra),
        objective=objective,
        loss_text=loss_text,
        columns=tuple(special.get(n) or Column(n, roles.source(n.text)) for n in data),
    )
    return _finish(problem, roles, t.names(*vars(parsed).values(), loss))


def _response(tree: t.Node, roles: Roles) -> t.Node:
    tree = with_exponentials(tree, roles)
    if not t.names(tree):
        raise ModelError("the left side must hold the response, as in y = m*x + b.")
    formula.check_arithmetic(tree)
    for name in t.names(tree):
        roles.source(name.text)
    return t.substitute(tree, {n: t.Name(n.text, row=True) for n in t.names(tree)})


def _equation(parsed: Equation, roles: Roles) -> Problem:
    left, right, label, noise = parsed.left, parsed.right, None, None
    named = isinstance(left, t.Call) and left.function not in FUNCTION_NAMES
    if isinstance(right, t.Name) and not isinstance(left, t.Name) and not named:
        left, right = right, left
    if isinstance(left, t.Call) and named:
        args = [name.text for name in t.names(left)]
        label = t.Call(left.function, tuple(t.Name(arg, row=True) for arg in args))
        generic = left.function[0] in "hHfg" and left.function[1:2] in ("", "_", "θ")
        left = t.Name("y" if generic and not roles.known(left.function) else left.function)
        if roles.inputs is None and roles.params is None and roles.schema is None:
            roles = replace(roles, inputs=tuple(map(fold, args)))
    elif isinstance(left, Bare) and not roles.known(left.text):
        hat = _HAT.fullmatch(left.text)
        left = t.Name(hat[1] or hat[2] or "y") if hat else left
    *terms, last = t.terms_of(right)
    spare = terms and last not in t.names(*terms)
    if (
        spare
        and isinstance(last, Bare)
        and fold(last.text) in _NOISE
        and not roles.known(last.text)
    ):
        right, noise = t.add(*terms), t.Name(last.text, row=True)
    response = _response(left, roles)
    in_model = {fold(name.text) for name in t.names(right)}
    if roles.inputs and not any(text.endswith(roles.inputs) for text in in_model):
        roles = replace(roles, inputs=None)  # they name only the loss's columns
    prediction = _settled(as_products(with_exponentials(right, roles), roles), roles)
    for name in t.names(response):
        if fold(name.text) in in_model:
            raise ModelError(f"the response {quote(name.text)} stands on both sides of the model.")
    theta = tuple(n for n in t.names(prediction) if not n.row)
    keys = tuple(n.text for n in theta)
    return Problem(keys, theta, t.node(0), response, prediction, label=label, noise=noise)


def _formula(parsed: Formula, named: set[str], roles: Roles) -> Problem:
    if roles.params is not None:
        raise OptionError("a formula names its own coefficients, so it takes no --params.")
    response = _response(parsed.response, roles)
    design = formula.expand(parsed.terms, response, roles)
    taken = {fold(name.text) for name in t.names(response, *design.basis.values())}
    letter = next(c for c in ("beta_", "theta_", "coef_") if not any(c in text for text in taken))
    first = 0 if "Intercept" in design.basis else 1
    pinned = dict(roles.values)
    theta = {key: t.Name(f"{letter}{k}") for k, key in enumerate(design.basis, first)}
    weights = {k: roles.settle(t.Name(k)) if fold(k) in pinned else theta[k] for k in theta}
    terms = [weights[k] if k == "Intercept" else weights[k] * f for k, f in design.basis.items()]
    prediction = t.add(*terms)
    if link := "sigmoid" if "bce" in named else "exp" if "poisson" in named else None:
        prediction = t.call(link, prediction)
    free = {key: name for key, name in theta.items() if fold(key) not in pinned}
    return Problem(
        tuple(free),
        tuple(free.values()),
        t.node(0),
        response,
        prediction,
        tuple(design.indicators.values()),
        levels=tuple(design.levels.items()),
        fixed=tuple((key, pinned[fold(key)]) for key in theta if key not in free),
    )


def _finish(problem: Problem, roles: Roles, typed: Iterable[t.Name]) -> Problem:
    """Check the options against the names that were found, and order the parameters."""
    found = [name.text for name in (*typed, *t.names(problem.written_out))]
    present = {*map(fold, found), *(fold(key) for key, _ in problem.fixed)}
    options: dict[str, Any] = {"--inputs": roles.inputs, "--params": roles.params}
    for option, listed in (options | {"--set": dict(roles.values)}).items():
        for name in listed or ():
            if name not in present:
                close = suggestion(name, (text for text in found if "`" not in text))
                raise OptionError(
                    f"{option} names {quote(name)}, which is not in the model or the loss.{close}"
                )
    if not problem.theta:
        raise ModelError("the model has no parameter to fit. List the parameters in --params.")
    if len(problem.theta) > MAX_PARAMETERS:
        raise ModelError(f"the model has more than {MAX_PARAMETERS} parameters.")
    if roles.params:
        theta = sorted(problem.theta, key=lambda n: (roles.params or ()).index(fold(n.text)))
        problem = replace(problem, theta=tuple(theta), parameters=tuple(n.text for n in theta))
    problem = replace(problem, fixed=roles.values)
    for tree in filter(None, (problem.prediction, problem.objective) if roles.values else ()):
        check_size(tree)
    if problem.loss.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I):
        raise ModelError("the model or its loss is undefined, as 1/0 and log(-1) are.")
    moving = problem.loss.free_symbols
    for key, sym in zip(problem.parameters, problem.symbols, strict=True):
        if sym not in moving:
            raise ModelError(f"the loss does not depend on the parameter {quote(key)}.")
    return problem
