"""Checking the definitions of conventional names: L must be the loss, and r the residual."""

from __future__ import annotations

from symreg.checking.notes.judging.links import Judge
from symreg.checking.notes.naming.conventions import (
    LOSS,
    LOSSES,
    OFTEN_PREDICTIONS,
    PREDICTIONS,
    is_residual,
)
from symreg.checking.notes.naming.meaning import interpret
from symreg.checking.notes.naming.spelling import Key
from symreg.checking.notes.naming.vocabulary import Vocabulary
from symreg.checking.points import compare, is_multiple
from symreg.core import tree as t
from symreg.core.functions import Sigmoid
from symreg.core.symbolic import from_sympy

_LOGS = ("ell", "l", "ll", "LL", "loglik")


def misdefined(vocabulary: Vocabulary, judge: Judge) -> dict[t.Node, str]:
    """The conventional names that are defined wrongly, each with the key of its explanation.

    Each gets its conventional meaning back. What the writer put becomes an assumption, so that
    the later lines which follow from it are not reported again.
    """
    problem, unfold = vocabulary.problem, vocabulary.unfold
    found: dict[t.Node, str] = {}

    def correct(key: Key, meaning: t.Node, because: str) -> None:
        name = vocabulary.abbreviations[key]
        if judge.hypotheses.is_stationary(unfold(name), unfold(meaning)):
            because = ""  # ȳ = m x̄ + b is no definition, but it is true at the minimum
        else:
            judge.assume(name, vocabulary.meanings[name], vocabulary.written[key].body.line)
        vocabulary.meanings[name], found[name] = meaning, because

    def is_loss(key: Key) -> bool:
        if key.text in LOSSES:
            return compare(unfold(scalars[key]), unfold(LOSS), problem) != "false"
        return is_multiple(unfold(scalars[key]), unfold(LOSS), problem)

    def is_likelihood(key: Key) -> bool:
        """A likelihood is often called L, and its logarithm ℓ."""
        body = unfold(scalars[key])
        return is_multiple(
            -(body if key.text in _LOGS else t.call("log", body)), unfold(LOSS), problem
        )

    scalars = {
        key: name
        for key, name in vocabulary.abbreviations.items()
        if not (isinstance(unfold(name), t.Matrix) or vocabulary.unknown(unfold(name)))
    }
    losses = [
        key
        for key, name in scalars.items()
        if vocabulary.conventional(key) == LOSS and not name.row and not is_likelihood(key)
        if not problem.columns or any(isinstance(part, t.Sum) for part in t.walk(unfold(name)))
    ]
    sigma = vocabulary.written.get(Key("sigma"))
    if sigma and len(sigma.formals) == 1 and Key("sigma") in vocabulary.abbreviations:
        sigmoid = t.call("sigmoid", interpret(sigma.formals[0], vocabulary))
        body = unfold(vocabulary.abbreviations[Key("sigma")])
        if problem.analysis.is_binary and compare(body, unfold(sigmoid), problem) == "false":
            correct(Key("sigma"), sigmoid, "unusual")
    # Whatever adds up to the right loss is right, such as a residual with its weight inside.
    right_losses = [scalars[key] for key in losses if is_loss(key)]
    for key, name in scalars.items():
        if key in losses or any(
            name in t.names(unfold(loss, keep=[name])) for loss in right_losses
        ):
            continue
        allowed = _allowed_meanings(vocabulary, key, unfold(name))
        if allowed and all(compare(unfold(name), u, problem) == "false" for u in allowed):
            correct(
                key,
                allowed[0],
                "not_the_model" if allowed[0] == problem.prediction else "unusual",
            )
    right = next(filter(is_loss, losses), None)
    if losses and not right:
        correct(losses[0], LOSS, "not_the_loss")
    judge.loss = scalars[right or losses[0]] if losses else LOSS
    return found


def _allowed_meanings(vocabulary: Vocabulary, key: Key, body: t.Node) -> list[t.Node]:
    """The meanings that a name defined as `body` may have, or none if it is free."""
    problem, usual, used = vocabulary.problem, vocabulary.conventional(key), set(t.names(body))
    if key == Key("z") and isinstance(problem.model, Sigmoid) and used >= set(problem.theta):
        score = from_sympy(problem.model.args[0])
        return [score, -score]
    if usual is None or problem.response is None:
        return []
    weights = [
        c.name
        for c in problem.columns
        if c.name not in t.names(problem.response) and c not in problem.input_columns
    ]
    if key.accent == "bar":
        return [usual, *(t.Sum(w * vocabulary.columns[key.text]) / t.Sum(w) for w in weights)]
    if isinstance(usual, t.Sum) and isinstance(usual.body, t.Mul) and used.isdisjoint(weights):
        # Books differ on whether S_xy is centred, and on what it is divided by.
        n, raw = t.COUNT, t.Sum(t.mul(*(t.names(u)[0] for u in usual.body.factors)))
        return [usual, usual / n, usual / (n - 1), n * usual, raw, raw / n]
    if key.text in ("SSE", "RSS", "MSE") and used.isdisjoint(weights):
        unbiased = usual * t.COUNT / (t.COUNT - len(problem.theta))
        return [usual, usual / 2, problem.written_out, *[unbiased] * (key.text == "MSE")]
    if key.text in OFTEN_PREDICTIONS and problem.prediction and used == set(t.names(usual)):
        # It may also be a part of the prediction, such as the score inside a sigmoid.
        return [part for part in t.walk(problem.prediction) if set(t.names(part)) == used]
    if is_residual(key) and used >= set(t.names(problem.response)) and t.varies(body):
        return [usual, -usual] if t.terms_of(body)[0] == problem.response else [-usual, usual]
    predicts = usual == problem.prediction and (key.accent or key.text in PREDICTIONS)
    return [usual] if predicts and t.varies(body) else []
