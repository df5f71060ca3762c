"""Names for the residual, the prediction, and the parts that a derivative would repeat."""

from collections import Counter
from dataclasses import replace

import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import Sigmoid
from symreg.core.problem import PREDICTION, RESIDUAL
from symreg.deriving.context import Context
from symreg.deriving.layout import product, size, split

_LETTERS = {
    "argument": ("z", "u", "phi"),
    "top": ("u", "P"),
    "bottom": ("v", "Q"),
    "function": ("g", "h", "q"),
    "part": ("s", "q"),
    "repeated": ("c", "q"),
}
_LONG_IF_BURIED, _LONG_FUNCTION, _LONG_PART = 5, 10, 24  # in nodes

Definitions = dict[t.Node, t.Node]


def name_everything(context: Context) -> Context:
    """Define the loss, and under it each name that it is written with."""
    problem, spelling, objective = context.problem, context.spelling, context.problem.objective
    names: Definitions = {}  # each comes after those that it uses
    spelling.learn(objective)
    if problem.response is not None and problem.prediction is not None:
        spelling.learn(t.Relation(problem.response, problem.prediction))
        prediction = _name_prediction(context, problem.prediction, names)
        residual, error = problem.response - prediction, prediction - problem.response
        if problem.label:
            # Those who write h(x) square h(x) - y, and give it no name.
            objective = t.substitute(objective, {RESIDUAL**2: error**2})
        elif RESIDUAL in t.names(objective):
            name = context.fresh(context.notation.residual, "r", "e", "d", row=True)
            names[name], residual = residual, name
        shown = {RESIDUAL: residual, PREDICTION: prediction}
        terms = t.terms_of(_name_repeats(context, t.substitute(objective, shown), names))
        objective = t.add(*(product(term) if _scales_a_sum(term) else term for term in terms))
        spelling.learn(error)
        context = replace(context, residual=residual, prediction=prediction)
    for tree in (*names.values(), objective):
        spelling.learn(tree)
    context = context.define(*map(t.Relation, names, names.values()))
    spelling.learn_names({name: context.unfolded(name) for name in t.names(*names)})
    return context.define(t.Relation(context.loss, objective))


def _scales_a_sum(term: t.Node) -> bool:
    """As mse/2 does, which reads best with one fraction in front."""
    return any(isinstance(base, t.Sum) and k == 1 for base, k in split(term)[1].items())


def _name_prediction(context: Context, tree: t.Node, names: Definitions) -> t.Node:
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
        tree = _name_parts(context, tree, names)
    if isinstance(problem.label, t.Call):
        name = t.Name(problem.label.function, row=True, args=problem.label.args)
    else:
        name = context.fresh(*letters, row=True)
    names[name] = tree
    return name


def _name_parts(context: Context, model: t.Node, names: Definitions) -> t.Node:
    """Name a model's parts from the inside out, so that no line of its derivative is long."""
    theta = set(context.problem.theta)
    drafts: dict[t.Node, tuple[str, t.Name]] = {}  # letters wait until each kind has been counted

    def outlined(tree: t.Node, buried: bool) -> t.Node:
        def is_buried(child: t.Node) -> bool:
            below = isinstance(tree, t.Div) and child == tree.bottom
            return buried or below or isinstance(tree, t.Call)

        def named(child: t.Node) -> t.Node:
            part = outlined(child, is_buried(child))
            kind = _kind(part, tree, theta, tree is model, is_buried(child))
            if kind:
                drafts.setdefault(part, (kind, t.Name(f"`part {len(drafts)}`", t.varies(part))))
            return drafts[part][1] if part in drafts else part

        return t.map_children(tree, named)

    outline = outlined(model, buried=False)
    kinds = [kind for kind, _ in drafts.values()]
    final: dict[t.Node, t.Node] = {}
    for k, (part, (kind, draft)) in enumerate(drafts.items()):
        number = (t.node(kinds[: k + 1].count(kind)),) if kinds.count(kind) > 1 else ()
        name = replace(context.fresh(*_LETTERS[kind], row=True), row=draft.row, sub=number)
        names[name], final[draft] = t.substitute(part, final), name
    return t.substitute(outline, final)


def _kind(
    part: t.Node, parent: t.Node, theta: set[t.Name], outermost: bool, buried: bool
) -> str | None:
    """What a part would be named as, if it deserves a name.

    A part is buried if it stands in a denominator or in a function, which a derivative repeats.
    """
    moving = len(theta.intersection(t.names(part)))
    if isinstance(parent, t.Call) and moving and not isinstance(part, t.Name):
        bases = [base for base in split(part)[1] if theta.intersection(t.names(base))]
        one_sum = len(bases) == 1 and isinstance(bases[0], t.Add)
        twice = parent.function in ("sigmoid", "tanh")  # in its slope
        if (outermost and parent.function == "sigmoid") or (moving > 1 and (one_sum or twice)):
            return "argument"
    if isinstance(parent, t.Div) and moving > 1 and len(t.terms_of(part)) > 2:
        return "top" if part == parent.top else "bottom"
    is_power = isinstance(part, t.Pow) and t.names(part.exponent)
    is_function = isinstance(part, t.Call) or (is_power and isinstance(parent, t.Add))
    if is_function and moving and size(part) >= (_LONG_IF_BURIED if buried else _LONG_FUNCTION):
        return "function"
    is_term = isinstance(parent, t.Add | t.Neg) and outermost
    return "part" if size(part) > _LONG_PART and not is_term else None


def _name_repeats(context: Context, objective: t.Node, names: Definitions) -> t.Node:
    """Name the largest function of the rows that a loss holds twice."""
    calls = Counter(part for part in t.walk(objective) if isinstance(part, t.Call))
    repeats = [call for call, times in calls.items() if times > 1 and t.varies(call)]
    longest = max(repeats, key=size, default=None)
    if longest is None or size(longest) < 4:
        return objective
    name = context.fresh(*_LETTERS["repeated"], row=True)
    names[name] = longest
    return t.substitute(objective, {longest: name})
