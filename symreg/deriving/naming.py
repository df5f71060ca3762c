"""Names for the residual, the prediction, and the parts that a derivative would repeat."""

from collections import Counter
from dataclasses import replace

import sympy as sp

from symreg.core import tree as t
from symreg.core.functions import Sigmoid
from symreg.core.problem import PREDICTION, RESIDUAL, Problem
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

Meanings = dict[t.Node, t.Node]


def as_typed(problem: Problem) -> t.Node:
    """The prediction in its defined names. In `p = sigmoid(z); y = p` it is what p stands for."""
    tree = problem.stated or problem.prediction or problem.objective
    return next((meaning for name, meaning in problem.definitions if name == tree), tree)


def name_everything(context: Context) -> Context:
    """Define the loss, and under it each name that it is written with."""
    problem, spelling, objective = context.problem, context.spelling, context.problem.objective
    stated = context.define(*(t.Relation(*pair) for pair in problem.definitions))
    names: Meanings = dict(stated.definitions)  # each comes after those that it uses
    if problem.prediction is None:
        objective = problem.stated or objective
    spelling.learn(objective)
    spelling.learn_names({name: stated.unfolded(name) for name, _ in problem.definitions})
    if problem.response is not None and problem.prediction is not None:
        spelling.learn(t.Relation(problem.response, problem.prediction))
        prediction, names = _name_prediction(stated)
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


def _name_prediction(context: Context) -> tuple[t.Node, Meanings]:
    """The prediction as it is shown, and the reader's definitions with ours among them."""
    problem, names, tree = context.problem, dict(context.definitions), as_typed(context.problem)
    is_short = tree in problem.theta or PREDICTION not in t.names(problem.objective)
    if problem.linear and not problem.label and is_short:
        return problem.stated or tree, names
    letters: tuple[str, ...] = ("f", "g")
    if problem.analysis.link is Sigmoid:
        letters = ("p", "q", "f")
        if not (isinstance(tree, t.Call) and tree.function == "sigmoid"):
            tree = t.call("sigmoid", context.spelling.tree(problem.analysis.predictor))
    elif problem.analysis.link is sp.exp and not problem.squares:
        letters = ("mu", "f")
    # Our own letter is chosen last, since the parts have more need of a particular one.
    own = problem.stated if problem.stated in names else PREDICTION
    names[own] = tree
    names = names if problem.linear else _name_parts(context, names)
    if own != PREDICTION:
        return own, names
    if isinstance(problem.label, t.Call):
        name = t.Name(problem.label.function, row=True, args=problem.label.args)
    else:
        name = context.fresh(*letters, row=True)
    names[name] = names.pop(PREDICTION)
    return name, names


def _name_parts(context: Context, definitions: Meanings) -> Meanings:
    """Name parts from the inside out, so that no line of a derivative is long."""
    moving = {*context.problem.theta, *filter(context.moves, t.names(*definitions))}
    drafts: dict[t.Node, tuple[str, t.Name]] = {}  # letters wait until each kind has been counted
    outline: Meanings = {}

    def outlined(tree: t.Node, outermost: bool, buried: bool) -> t.Node:
        def named(child: t.Node) -> t.Node:
            below = isinstance(tree, t.Div) and child == tree.bottom
            inside = buried or below or isinstance(tree, t.Call)
            part = outlined(child, False, inside)
            if part not in drafts and (kind := _kind(part, tree, moving, outermost, inside)):
                drafts[part] = kind, t.Name(f"`part {len(drafts)}`", t.varies(part))
                outline[drafts[part][1]] = part
            return drafts[part][1] if part in drafts else part

        return t.map_children(tree, named)

    for name, tree in definitions.items():
        outline[name] = outlined(tree, outermost=True, buried=False)
    kinds = [kind for kind, _ in drafts.values()]
    final: Meanings = {}
    for k, (kind, draft) in enumerate(drafts.values()):
        number = (t.node(kinds[: k + 1].count(kind)),) if kinds.count(kind) > 1 else ()
        final[draft] = replace(context.fresh(*_LETTERS[kind], row=True), row=draft.row, sub=number)
    return {final.get(name, name): t.substitute(tree, final) for name, tree in outline.items()}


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


def _name_repeats(context: Context, objective: t.Node, names: Meanings) -> t.Node:
    """Name the largest function of the rows that a loss holds twice."""
    calls = Counter(part for part in t.walk(objective) if isinstance(part, t.Call))
    repeats = [call for call, times in calls.items() if times > 1 and t.varies(call)]
    longest = max(repeats, key=size, default=None)
    if longest is None or size(longest) < 4:
        return objective
    name = context.fresh(*_LETTERS["repeated"], row=True)
    names[name] = longest
    return t.substitute(objective, {longest: name})
