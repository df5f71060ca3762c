"""Names that promise a meaning. To define L as something other than the loss is a slip."""

from __future__ import annotations

from symreg.checking.notes.links import Judge
from symreg.checking.notes.spelling import Key
from symreg.checking.notes.vocabulary import (
    LOSS,
    LOSSES,
    PREDICTIONS,
    RESIDUALS,
    Vocabulary,
    varies,
)
from symreg.checking.points import compare, is_multiple
from symreg.core import tree as t
from symreg.core.functions import Sigmoid
from symreg.core.symbolic import from_sympy


def misdefined(vocabulary: Vocabulary, judge: Judge) -> dict[t.Node, str]:
    """Give each such name its promised meaning, and return them with the key of what to say.

    What the writer put becomes a belief, from which their later lines may follow.
    """
    problem, meanings = vocabulary.problem, vocabulary.meanings
    defined = {name: key for key, name in vocabulary.abbreviations.items()}
    losses = [
        name
        for name, key in defined.items()
        if not name.row
        and (key.text in LOSSES or key in vocabulary.differentiated)
        and not key.accent
        and not isinstance(meanings[name], t.Matrix)
        and (
            not problem.columns
            or any(isinstance(u, t.Sum) for u in t.walk(vocabulary.unfold(name)))
        )
    ]

    def is_same(name: t.Node, meaning: t.Node) -> bool:
        return compare(vocabulary.unfold(name), vocabulary.unfold(meaning), problem) != "false"

    def is_loss(name: t.Name) -> bool:
        return is_same(name, LOSS) or (
            defined[name].text not in LOSSES
            and is_multiple(vocabulary.unfold(name), problem.written_out, problem)
        )

    def is_readable(name: t.Name) -> bool:
        return not vocabulary.unknown(vocabulary.unfold(name))

    found: dict[t.Node, str] = {}

    def correct(name: t.Name, meaning: t.Node, because: str) -> None:
        judge.believe(name, meanings[name], vocabulary.written[defined[name]].body.line)
        meanings[name], found[name] = meaning, because

    losses = [name for name in losses if is_readable(name)]
    vouched = [name for name in losses if is_loss(name)]
    for name, key in defined.items():
        if name in losses or not is_readable(name) or isinstance(meanings[name], t.Matrix):
            continue
        if any(name in t.names(vocabulary.unfold(loss, keep=[name])) for loss in vouched):
            continue
        promised = _promised(vocabulary, name, key)
        if promised and not any(is_same(name, meaning) for meaning in promised):
            correct(
                name,
                promised[0],
                "not_the_model" if promised[0] == problem.prediction else "unequal",
            )
    vouched = [name for name in losses if is_loss(name)]
    if losses and not vouched:
        correct(losses[0], LOSS, "not_the_loss")
    judge.loss = next(iter([*vouched, *losses]), LOSS)
    return found


def _promised(vocabulary: Vocabulary, name: t.Name, key: Key) -> list[t.Node]:
    """The meanings that a name may have, or none if it is free."""
    problem, usual = vocabulary.problem, vocabulary.customary(key, "")
    if key == Key("z") and isinstance(problem.model, Sigmoid) and name.row:
        score = from_sympy(problem.model.args[0])
        return (
            [score, -score] if set(problem.theta) <= set(t.names(vocabulary.unfold(name))) else []
        )
    if usual is None:
        return []
    others = [c.name for c in problem.columns if c not in problem.input_columns]
    if key.text.startswith("S") and isinstance(usual, t.Sum) and len(others) == 1:
        n, factors = t.COUNT, [t.names(factor)[0] for factor in t.factors_of(usual.body)]
        if set(t.names(vocabulary.unfold(name))) <= set(factors):
            raw = t.Sum(t.mul(*factors))
            return [usual, usual / n, usual / (n - 1), n * usual, raw, raw / n]
    if key.accent == "hat" or key.text in PREDICTIONS:
        return [usual] if name.row else []
    if key.accent == "bar":
        body = vocabulary.columns[key.text]
        return [usual, *(t.Sum(w * body) / t.Sum(w) for w in others)]
    body = vocabulary.unfold(name)
    if key.text in RESIDUALS and varies(body) and problem.response in t.walk(body):
        leads = t.terms_of(body)[0] == problem.response
        return [usual, -usual] if leads else [-usual, usual]
    return []
