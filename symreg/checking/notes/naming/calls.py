"""A name before a bracket: a function, an expectation, a density, or a product."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from symreg.checking.notes.naming.aliases import unknown_function
from symreg.checking.notes.naming.conventions import LABELS, LOG_LIKELIHOODS, RATES
from symreg.checking.notes.naming.densities import at_estimates, density
from symreg.checking.notes.naming.derivatives import bindings
from symreg.checking.notes.naming.expectations import expectation
from symreg.checking.notes.naming.indexing import indexed, is_parameter
from symreg.checking.notes.naming.iterates import as_entry
from symreg.checking.notes.naming.lookup import Meaning, is_variable, looked_up
from symreg.checking.notes.naming.names import named
from symreg.checking.notes.naming.page import head_of, stems_of
from symreg.checking.notes.naming.quantities import column, inverse
from symreg.checking.notes.naming.reading import Reading
from symreg.checking.notes.naming.runs import split_product
from symreg.checking.notes.naming.spelling import Key, canonical
from symreg.checking.notes.reading.arrays import comparison
from symreg.checking.notes.reading.syntax import (
    Applied,
    Ranged,
    Subscripted,
    Unread,
    ungrouped,
    written_names,
    written_parts,
)
from symreg.checking.notes.worlds.nodes import (
    ONE,
    ZERO,
    At,
    Estimate,
    Stack,
    as_row,
    at,
    index,
    indices,
    on_row,
    transposed,
    varies,
)
from symreg.core import function_table
from symreg.core import tree as t
from symreg.core.distributions import CATEGORICAL
from symreg.core.errors import quote
from symreg.core.lexicon import GREEK, LETTER

_PRINTED = {
    f.printed: f.name
    for f in function_table.FUNCTIONS.values()
    if f.slope and not f.printed.isascii()
}
_SIGMOIDS = ("sigma", "g", "expit", "logistic", "sigm", "sig")
_ACTIVATIONS = ("sigma", "g", "f", "phi")  # of a layer, whichever the model has
_OPERATORS = {"tr": "trace", "Tr": "trace", "sgn": "sign", "ReLU": "relu", "Softmax": "softmax"}
_OPERATORS |= {word: word for word in ("trace", "diag", "norm", "softmax", "logsumexp", "det")}
_OPERATORS |= {word: word for word in ("logdet", "rank", "transpose")} | {"Sigmoid": "sigmoid"}
_OPERATORS |= {word: word for word in ("sigmoid", "tanh", "relu")}  # for their primes
_ARITIES = {"choose": 2, "dot": 2, "inv": 1, "pinv": 1, "logit": 1}
_SLOPE = t.Name("h", sub=(ZERO,))  # the step of f′(u), as the derivative of f(u + h) at 0


def applied(reading: Reading, tree: Applied) -> list[t.Node]:
    name = tree.name
    is_own = canonical(name.text) in reading.known.own or name.text in reading.locals
    written = reading.context.defined.get(reading.page.slot(name))
    if name.text == "SS" and isinstance(label := tree.args[0], t.Name) and label.text[2:]:
        return [reading.meant(t.Name(f"SS_{label.text}"))]  # SS(Res)
    if name.text.lower() in LABELS and tree is reading.chain.trees[0]:
        return [named(reading, name, is_alone=False)]  # "slope (m) = ..." only gives its letter
    if generic := _generic(reading, tree):
        return [generic]
    if is_own and tree.args[1:] and (value := density(reading, tree)):
        return [value]  # p(x; p)
    if not is_own and not (written and written.formals):
        for rule in (_function, expectation, density):
            if (found := rule(reading, tree)) is not None:
                return [found]
    if entry := as_entry(reading, name, tree.args[0]) if not tree.args[1:] else None:
        return [reading.meant(entry)]
    if name.text.endswith("'") and (slope := _primed(reading, tree)):
        return [slope]
    stem, _, below = name.text.partition("_")
    if stem in ("softmax", "sigma") and below and reading.known.distribution is CATEGORICAL:
        return [reading.meant(Subscripted(replace(tree, name=t.Name(stem)), below))]
    if stem in "tz" and getattr(reading.chain.trees[0], "sign", "") == "±":
        return [named(reading, name, is_alone=False)]  # a quantile, at its level
    with reading.within(is_applied=True):
        *before, last = split_product(reading, name)
    if before:
        return [*(named(reading, u) for u in before), *applied(reading, replace(tree, name=last))]
    with reading.within(is_applied=True):
        found_name = None if name.text in reading.locals else looked_up(reading, name)
    if not (found_name or name.text in reading.locals):
        found_name = unknown_function(reading, name)
    if found_name and (value := _value(reading, tree, found_name)):
        return [value]
    head = named(reading, name, is_alone=False)
    is_factor = found_name or name.text.endswith("'") or canonical(name.text) in (*RATES, *GREEK)
    if not is_factor and reading.context.unknown(head) and reading.shape(head) == (1, 1):
        raise Unread(f"the function {quote(name.text)} is not defined.")
    if len(tree.args) > 1:
        raise Unread(f"{quote(name.text)} is not a function.")
    return [head, reading.meant(tree.args[0])]


def _generic(reading: Reading, tree: Applied) -> t.Node | None:
    """f and g in a rule of calculus are any functions. What is true of any is true of each."""
    heads = {u.name.text for u in written_parts(*reading.chain.trees) if isinstance(u, Applied)}
    letters = {text.rstrip("'") for text in heads}
    is_rule = len(letters) > 1 and letters <= {*"fghuv"} - reading.known.words
    if (
        not is_rule
        or tree.args[1:]
        or tree.name.text not in letters
        or head_of(reading.chain.trees[0])
    ):
        return None
    if not reading.choose("any function", [False, True]):
        return None
    shift = t.node(ord(tree.name.text))
    return t.call("exp", t.call("sin", t.Add((reading.meant(tree.args[0]), shift))))


def _function(reading: Reading, tree: Applied) -> t.Node | None:
    text, known = tree.name.text.replace("σ", "sigma"), reading.known
    if text in ("sum", "mean") and len(tree.args) == 1:
        if not known.problem.response:  # with no rows, it is over the entries of an array
            return t.call(text, reading.meant(tree.args[0]))
        total = reading.meant(Ranged(tree.args[0]))
        return total if text == "sum" else t.Mul((1 / t.COUNT, total))
    if text == "I" and isinstance(test := tree.args[0], t.Relation):
        return reading.meant(comparison(test))
    if text == "median" and len(tree.args) == 1:
        values = reading.meant(tree.args[0])
        values = as_row(values, index("i")) or values
        return t.call(text, Stack(values) if varies(values) else values)
    calls = {getattr(part, "function", "") for part in t.walk(known.problem.written_out)}
    stem = text.rstrip("'")
    printed = _PRINTED.get(GREEK.get(stem, stem) + "′" * text.count("'"))
    function = _OPERATORS.get(text) or (
        printed if not calls.isdisjoint(_PRINTED.values()) else None
    )
    if (
        text in function_table.SPELLINGS
        and LETTER.fullmatch(text)
        and (text not in RATES or text in calls)
    ):
        return function_table.applied(text, reading.meant(tree.args[0]))
    if text in _ACTIVATIONS and known.layers and len(tree.args) == 1:
        own = sorted(calls & {"sigmoid", "tanh", "relu"}, key=lambda u: u == "sigmoid")
        if own and (arg := reading.meant(tree.args[0])) not in known.inputs:
            return t.call(reading.choose("activation", own), arg)
    if text in _SIGMOIDS and len(tree.args) == 1 and (text != "g" or known.score):
        if not reading.choose(("sigmoid", text), [True, False][: 1 + (text == "sigma")]):
            return None
        function = "softmax" if "softmax" in calls and "sigmoid" not in calls else "sigmoid"
    if len(tree.args) != (1 if function else _ARITIES.get(text)):
        return None
    u, *rest = (reading.meant(arg) for arg in tree.args)
    if (
        text == "diag"
        and (rowed := as_row(u, index("i")))
        and varies(rowed)
        and reading.shape(u) == (1, 1)
    ):
        u = reading.table(rowed)
    if text == "choose":
        return t.call("factorial", u) / (
            t.call("factorial", rest[0]) * t.call("factorial", u - rest[0])
        )
    if text == "dot":
        return t.Mul((reading.choose("dot", [u, transposed(u)]), rest[0]))
    if text == "pinv":
        return t.Mul((inverse(t.Mul((transposed(u), u))), transposed(u)))
    if text == "logit":
        return t.call("log", u / (1 - u))
    return t.call(function, u) if function else inverse(u)


def _primed(reading: Reading, tree: Applied) -> t.Node | None:
    """f′(u)"""
    known = reading.known
    plain = replace(tree, name=replace(tree.name, text=tree.name.text[:-1]))
    with reading.within(is_applied=True):
        found = looked_up(reading, replace(plain.name, text=plain.name.text.rstrip("'")))
    if found and not (
        found.formals or found.role or plain.name.text.rstrip("'") in (*_SIGMOIDS, *LOG_LIKELIHOODS)
    ):
        return None
    if tree.args[1:]:  # ℓ′(θ | y)
        vector: Any = column(*reading.order())
        is_loss = found and (
            found.role != "model" or reading.page.may_be_loss(Key(plain.name.text))
        )
        return t.Partial(applied(reading, plain)[0], (vector,)) if is_loss else None
    step = replace(_SLOPE, sup=(t.node(tree.name.text.count("'")),))
    point = reading.meant(tree.args[0])
    with reading.within(locals={**reading.locals, "`u`": t.Add((point, step))}):
        value, *more = applied(reading, replace(plain, args=(t.Name("`u`"),)))
    if more or step not in known.definitions.uses(value):
        raise Unread(f"{quote(tree.name.text)} is not the derivative of a known function.")
    if point in known.theta:
        return t.Partial(applied(reading, plain)[0], t.names(point))
    return at(t.Partial(value, (step,)), {step: ZERO})


def _value(reading: Reading, tree: Applied, found: Meaning) -> t.Node | None:
    """A function's value. None if the name is only a factor."""
    definitions = reading.known.definitions
    is_likelihood = canonical(tree.name.text.partition("_")[0]) in LOG_LIKELIHOODS
    is_function = found.formals or found.role in ("loss", "model", "fit") or is_likelihood
    if is_function and not found.formals:  # the data that it is of, as in L(β; {x_i, y_i})
        kept = (u for u in tree.args if getattr(u, "function", "") != "family")
        tree = replace(tree, args=tuple(kept) or tree.args)
    with reading.within(in_sum=True):
        args = [reading.meant(arg) for arg in tree.args]
    head = indexed(reading, found)
    if isinstance(estimate := definitions.get(head), Estimate) and args[1:]:  # type: ignore[call-overload]
        return _refitted(reading, estimate, args)
    problem = reading.known.problem
    if head == problem.response and args == reading.known.inputs and reading.known.prediction:
        return reading.choose(("function", tree), [reading.known.prediction, None])  # y(x)
    settings = {*problem.constants, *[problem.response] * (not reading.known.inputs)}
    is_setting = tree.name.accent and settings.issuperset(args)  # μ̂(X), and β̂(λ)
    if is_setting and reading.choose(("function", tree), [True, False]):
        return head
    if found.source == "model" or not (is_function or args[1:] or is_parameter(reading, args[0])):
        return None
    reading.notes |= {"loss" if found.role == "fit" else found.role}
    pairs = zip(found.formals, args, strict=False) if len(found.formals) == len(args) else ()
    if given := {formal: arg for formal, arg in pairs if is_variable(formal) and formal != arg}:
        head = t.substitute(definitions[found.tree], given)  # type: ignore[index]
        found = replace(found, formals=tuple(given.get(u, u) for u in found.formals))
        if found.formals == tuple(args):
            return head
    if found.role == "model" and reading.known.problem.response in [*map(_of_any_row, args)]:
        return at(head, dict.fromkeys(reading.known.inputs[:1], args[0]))  # h(y) is no h(x)
    is_listed = [_is_listed(reading, arg, u, head) for arg, u in zip(tree.args, args, strict=True)]
    may_multiply = not args[1:] and not found.formals and found.role != "loss" and not is_likelihood
    if may_multiply and not reading.choose(("function", tree), [is_listed[0], not is_listed[0]]):
        return None
    if all(is_listed):
        hatted = [
            arg for arg, u in zip(tree.args, args, strict=True) if not varies(u) and not indices(u)
        ]
        head = at_estimates(reading, head, hatted)
        rows = [u.values[0] for u in args if isinstance(u, At) and u.variables == (t.ROW,)]
        if varies(head) and any(isinstance(definitions.get(u), Stack) for u in args):  # type: ignore[call-overload]
            return reading.table(head)
        may_be_whole = found.role == "model" and varies(head) and not (rows or reading.in_sum)
        if may_be_whole and "X" in stems_of(reading.chain) and reading.choose("all", [False, True]):
            return reading.table(head)
        return on_row(head, rows[0]) if rows and varies(head) else head
    if found.role == "model" and not found.formals and (link := _link(reading, args)):
        return link
    formals = found.formals or _formals(reading, found, len(args))
    if len(formals) != len(args):
        raise Unread(f"a function of {len(formals)} arguments is given {len(args)}.")
    values: dict[t.Name, t.Node] = {}
    for formal, value in zip(formals, args, strict=True):
        values |= bindings(formal, value) if formal != value else {}
    return at(head, values)


def _of_any_row(tree: t.Node) -> t.Node:
    return tree.body if isinstance(tree, At) else tree


def _link(reading: Reading, args: list[t.Node]) -> t.Node | None:
    """h(θᵀx), where h(x) is the prediction: the letter then stands for the sigmoid."""
    known = reading.known
    is_score = known.score and not args[1:] and reading.agree(args[0], known.score)
    return t.call("sigmoid", args[0]) if is_score else None


def _formals(reading: Reading, found: Meaning, count: int) -> tuple[t.Node, ...]:
    if found.role == "model":
        return tuple(reading.known.inputs)
    order = reading.order()
    return order if count == len(order) else (t.Matrix(order, 1),)


def _is_listed(reading: Reading, written: t.Node, arg: t.Node, head: t.Node) -> bool:
    """Whether an argument only shows what the function depends on, as in h(x) and J(θ)."""
    written = ungrouped(written)
    if isinstance(written, t.Pow) and [u.text for u in written_names(written)] in (
        ["sigma"],
        ["σ"],
    ):
        return True
    return (
        isinstance(written, t.Name | Applied)
        and written != t.Name("`u`")
        and not (isinstance(arg, t.Name) and arg in reading.locals.values())
    )


def _refitted(reading: Reading, estimate: Estimate, args: list[t.Node]) -> t.Node:
    """β̂(x̃, y) is the estimate from other data."""
    known = reading.known
    columns = [*known.inputs, *t.names(known.problem.response or ONE)]
    if len(columns) != len(args):
        raise Unread("an estimate is given other arguments than the data.")
    rows = [as_row(arg, index("i")) or arg for arg in args]
    objective = at(estimate.objective, dict(zip(columns, rows, strict=True)))
    return known.estimates(objective)[estimate.name]
