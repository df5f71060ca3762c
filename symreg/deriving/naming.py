"""Names for the residual, the prediction, and the parts that a derivative would repeat."""

from collections import Counter
from dataclasses import replace

import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import Sigmoid
from symreg.core.problem import PREDICTION, RESIDUAL
from symreg.deriving.context import Context
from symreg.deriving.layout import product, size, split, varies

_LETTERS = {
    "argument": ("z", "u", "phi"),
    "top": ("u", "P"),
    "bottom": ("v", "Q"),
    "function": ("g", "h", "q"),
    "part": ("s", "q"),
    "repeated": ("c", "q"),
}
_LONG_FUNCTION, _LONG_PART = 10, 24  # in nodes


def name_everything(context: Context) -> None:
    """Define the loss, and under it each name that it is written with."""
    problem, objective = context.problem, context.problem.objective
    context.spelling.learn(objective)
    if problem.response is not None and problem.prediction is not None:
        context.spelling.learn(t.Relation(problem.response, problem.prediction))
        context.prediction = _name_prediction(context, problem.prediction)
        context.residual = problem.response - context.prediction
        error = context.prediction - problem.response
        if problem.label:
            # Those who write h(x) square h(x) - y, and give it no name.
            objective = t.substitute(objective, {RESIDUAL**2: error**2})
        elif RESIDUAL in t.names(objective):
            name = context.fresh(context.notation.residual, "r", "e", "d", row=True)
            context.residual = context.define(name, context.residual).left
        shown = {RESIDUAL: context.residual, PREDICTION: context.prediction}
        objective = _name_repeats(context, t.substitute(objective, shown))
        terms = t.terms_of(objective)
        objective = t.add(*(product(term) if _scales_a_sum(term) else term for term in terms))
        context.spelling.learn(error)
    context.define(context.loss, objective)
    for tree in context.definitions.values():
        context.spelling.learn(tree)
    parts = (name for name in context.definitions if name != context.loss)
    context.spelling.order += reversed(list(parts))


def _scales_a_sum(term: t.Node) -> bool:
    """As mse/2 does, which reads best with one fraction in front."""
    return any(isinstance(base, t.Sum) and k == 1 for base, k in split(term)[1].items())


def _name_prediction(context: Context, tree: t.Node) -> t.Node:
    problem = context.problem
    if problem.linear and not problem.label and PREDICTION not in t.names(problem.objective):
        return tree
    letters: tuple[str, ...] = ("f", "g")
    if isinstance(problem.model, Sigmoid):
        letters = ("p", "q", "f")
        if not (isinstance(tree, t.Call) and tree.function == "sigmoid"):
            tree = t.call("sigmoid", context.spelling.tree(problem.model.args[0]))
    elif isinstance(problem.model, sp.exp) and not problem.squares:
        letters = ("mu", "f")
    if not problem.linear:
        tree = _name_parts(context, tree)
    if isinstance(problem.label, t.Call):
        name = t.Name(problem.label.function, row=True, args=problem.label.args)
    else:
        name = context.fresh(*letters, row=True)
    return context.define(name, tree).left


def _name_parts(context: Context, model: t.Node) -> t.Node:
    """Name a model's parts from the inside out, so that no line of its derivative is long."""
    theta = set(context.problem.theta)
    parts: dict[t.Node, tuple[str, t.Name]] = {}

    def kind_of(part: t.Node, parent: t.Node, whole: bool) -> str | None:
        moving = len(theta.intersection(t.names(part)))
        if isinstance(parent, t.Call) and moving and not isinstance(part, t.Name):
            is_link = whole and parent.function == "sigmoid"
            bases = [base for base in split(part)[1] if theta.intersection(t.names(base))]
            if is_link or (moving > 1 and len(bases) == 1 and isinstance(bases[0], t.Add)):
                return "argument"
        if isinstance(parent, t.Div) and moving > 1 and len(t.terms_of(part)) > 2:
            return "top" if part == parent.top else "bottom"
        if isinstance(part, t.Call) and moving and size(part) >= _LONG_FUNCTION:
            return "function"
        is_term = isinstance(parent, t.Add | t.Neg) and whole
        return "part" if size(part) > _LONG_PART and not is_term else None

    def visit(tree: t.Node) -> t.Node:
        inner = t.map_children(tree, visit)

        def named(part: t.Node) -> t.Node:
            if part not in parts and (kind := kind_of(part, inner, tree is model)):
                parts[part] = kind, t.Name(f"`part {len(parts)}`", varies(part))
            return parts[part][1] if part in parts else part

        return t.map_children(inner, named)

    outline = visit(model)
    kinds = [kind for kind, _ in parts.values()]
    final: dict[t.Node, t.Node] = {}
    for k, (part, (kind, draft)) in enumerate(parts.items()):
        number = (t.node(kinds[: k + 1].count(kind)),) if kinds.count(kind) > 1 else ()
        name = replace(context.fresh(*_LETTERS[kind], row=True), row=draft.row, sub=number)
        final[draft] = context.define(name, t.substitute(part, final)).left
    return t.substitute(outline, final)


def _name_repeats(context: Context, objective: t.Node) -> t.Node:
    """Name the largest function of the rows that a loss holds twice."""
    calls = Counter(part for part in t.walk(objective) if isinstance(part, t.Call))
    repeats = [call for call, times in calls.items() if times > 1 and varies(call)]
    longest = max(repeats, key=size, default=None)
    if longest is None or size(longest) < 4:
        return objective
    name = context.fresh(*_LETTERS["repeated"], row=True)
    return t.substitute(objective, {longest: context.define(name, longest).left})
