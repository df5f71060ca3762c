"""What a name means in most books, when the writer does not say.

A name may have several meanings. The notes settle which by a definition, or by a line that is true
of only one.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from symreg.checking.notes.naming.factors import of_factors
from symreg.checking.notes.naming.page import stems_of
from symreg.checking.notes.naming.quantities import centred_products, column, correlation, inverse
from symreg.checking.notes.naming.spelling import NEW, Key, canonical
from symreg.checking.notes.naming.statistics import information, of_data, of_estimate, of_fit
from symreg.checking.notes.naming.usage import LOSSES, Convention
from symreg.checking.notes.reading.syntax import ungrouped, written_names, written_parts
from symreg.checking.notes.worlds.nodes import ONE, transposed, varies
from symreg.core import tree as t
from symreg.core.distributions import BERNOULLI, CATEGORICAL, NORMAL, POISSON
from symreg.core.lexicon import GREEK
from symreg.core.steps import identity

if TYPE_CHECKING:
    from symreg.checking.notes.naming.reading import Reading

LOG_LIKELIHOODS = ("ell", "ℓ", "l", "ll", "LL", "loglik", "logL")
RESIDUALS = ("r", "e", "residual", "error", "err", "res")
ERRORS = ("epsilon", "u")
PREDICTIONS = ("h", "htheta", "hTheta", "hw", "hwb", "hbeta", "prediction", "pred")
OFTEN_PREDICTIONS = ("p", "P", "f", "mu", "pi", "fw", "fwb", "ftheta")
COUNTS = ("n", "N", "m", "M")
LABELS = ("slope", "intercept")  # words that stand before a parameter: slope (m) = ...
RATES = ("alpha", "eta", "gamma", "lr", "rate", "learningrate")
VECTORS = ("theta", "Theta", "beta", "w", "W", "omega", "b", "∇")  # all the parameters at once

_SLOPE = "d(?:L|J|E|[Ll]oss|[Cc]ost)d|gradient|grad|[DdLJ]"  # dL_dm, grad_m, L_m


def convention(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    for rule in _RULES:
        if (found := rule(reading, key, scripts)) and (found.usual or found.defined):
            return found
    return None


def _known(*trees: t.Node | None) -> list[t.Node]:
    return [tree for tree in trees if tree is not None]


def _parameters(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """All of them as a vector; a hat or a star marks their best values."""
    known, text = reading.known, key.text
    if key.accent not in ("", "hat", "star"):
        return None
    fit = reading.estimated if key.accent else lambda tree: tree
    if text in known.families:
        origin, run = known.families[text]
        return Convention([column(*map(fit, run))], firm=bool(key.accent), origin=origin)
    written = reading.context.defined.get((Key(text), False)) if key.accent else None
    if written and reading.shape(written.tree) == (1, 1) and fit(written.tree) != written.tree:
        return None  # after θ = 1/p, θ̂ is 1/p̂
    arrays = [name for name in known.theta if name.shape]
    if text in VECTORS and text not in known.columns and (key.bold or text not in known.own):
        if any(name.shape and name.shape[1] != ONE for name in arrays):
            own = [u for u in arrays if len(arrays) == 1 or (scripts and u.text.lower() == text)]
            return Convention([fit(own[0])]) if own else None  # w_k is a row of W
        if any(script.isdigit() for script in scripts) and not (arrays and text not in known.own):
            return None
        fit = reading.estimated if key.accent or (text == "b" and not key.bold) else fit
        vectors = [column(*map(fit, reading.order())), *(fit(name) for name in arrays[:1])]
        if text == "W" and known.distribution is BERNOULLI and known.score and not key.accent:
            vectors.append(t.call("diag", known.table(known.row_variance)))  # the rows' weights
        first = int(known.coefficients.get(reading.order()[0]) != ONE or bool(arrays))
        is_guess = text in "wWb" and not key.accent and text not in reading.page.variables
        is_spare = not known.theta[1:] and canonical(known.theta[0].text) in reading.page.stems
        is_spare &= not arrays  # θ̂ beside the λ̂ of the model may be another estimator
        scales = [power for u in _known(known.own_scale) for power in (u, u**2)]
        scaled = [column(*map(fit, (*reading.order(), u))) for u in scales]  # θ = (μ, σ²)
        return Convention(
            t.unique(vectors),
            scaled,
            bool(key.accent) and not is_spare,
            origin=first,
            is_guess=is_guess or is_spare,
        )
    return None


def _estimates(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """b₁, β̂₁ and `slope` are estimates, whatever the model calls its parameters."""
    known = reading.known
    if key.accent == "bar" or not known.coefficients or known.problem.has_arrays:
        return None
    order = sorted(known.orders[0], key=lambda name: known.coefficients[name] != ONE)
    numbered = dict(enumerate(order, known.coefficients[order[0]] != ONE))
    slope = "1" if 2 not in numbered else ""
    number = {"intercept": "0", "slope": slope, "byx": slope}.get(key.text.lower())
    if found := re.fullmatch(r"(b|beta|theta|w)(\d)", key.text):
        if not key.accent and found[1] != "b":
            name = numbered.get(int(found[2]))
            return Convention(_known(name)) if found[1] == "beta" else None
        number = found[2]
    if not number or int(number) not in numbered:
        return None
    return Convention(
        [reading.estimated(numbered[int(number)])], firm=key.accent != "tilde", role="fit"
    )


def _design(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """X and x: the design matrix and its row, the inputs alone, or the one input."""
    known = reading.known
    if key.accent or not known.inputs:
        return None
    if key.text in ("A", "Phi") and not scripts and (row := known.design_row(reading.order())):
        return Convention([reading.table(row)], is_guess=True)
    if key.text not in ("x", "X"):
        return None
    if key.text in known.own and known.own[key.text] not in known.inputs:
        return None
    inputs, own = known.inputs, known.columns.get(key.text)
    if "0" in scripts and scripts[1:] and ONE in known.coefficients.values():
        return Convention([column(ONE, *inputs)], origin=0)  # x₀ = 1
    plain = _known(own) or [column(*inputs)]
    if own and not key.bold and (others := _beside_its_column(reading, key.text, own)):
        plain = [reading.choose((key, "own"), [*plain, *others], lasting=True)]
    design = _known(known.design_row(reading.order())) if reading.may_hold_arrays else []
    first = key.bold or own is None or (key.text == "X" and not scripts)
    rows = t.unique([*design, *plain] if first else [*plain, *design])
    row = reading.choose(("design", key.text, scripts), rows)
    origin = int(not (isinstance(row, t.Matrix) and row.entries[0] == ONE and not inputs[0].shape))
    if key.text == "X" and not scripts and (row != own or row.shape):
        return Convention([reading.table(row)], firm=True, lasting=False)
    return Convention([row], firm=key.text in known.own, lasting=False, origin=origin)


def _of_rows(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    known, (text, accent, _) = reading.known, key
    prediction, residual = known.prediction, known.residual
    if accent == "bar" and (values := known.columns.get(text)):
        weighted = [t.Sum(w * values) / t.Sum(w) for w in known.weights]
        return Convention([known.name(text, t.mean(values), "bar")], weighted, firm=True)
    if not accent and text in known.columns:
        values = known.columns[text]
        if (
            values in known.weights
            and text not in known.own
            and not scripts
            and reading.has_matrix_notation
        ):
            return Convention([t.call("diag", known.table(values))])
        others = _beside_its_column(reading, text, values)
        if reading.is_applied and prediction in others:
            return Convention(others[-1:], role="model", lasting=False)
        is_beside = text.lower() != values.text.lower() and values.text in stems_of(reading.chain)
        return Convention([values] * (not is_beside) + others)  # y is no name for the x beside it
    if prediction is None or residual is None or accent not in ("", "hat"):
        return None
    response = known.columns.get(text) == known.problem.response
    if (
        re.fullmatch("(?i)(actual|observed|target|true|label|correct)(value)?s?", text)
        and not accent
    ):
        return Convention(_known(known.problem.response))
    text = "pred" if re.fullmatch("(?i)(predict|fitted|output)(ed|ion)?(value)?s?", text) else text
    last_layer = [f"a{len(known.layers)}"] * bool(known.layers)
    label = getattr(known.problem.label, "function", None)
    if (accent and response) or text in (*PREDICTIONS, label, *last_layer):
        is_forecast = bool(accent and scripts and scripts[0] in NEW)  # which is made from the fit
        with reading.within(hats=reading.hats or is_forecast):
            predicted = reading.fit(prediction)
        return Convention(
            [predicted],
            firm=text != "h",
            role="model",
            is_guess=scripts == ("0",) and not accent,
        )
    if text in ("p0", "p1") and reading.is_applied and known.distribution is BERNOULLI:
        return Convention([prediction if text == "p1" else 1 - prediction], role="model")
    is_often = text in OFTEN_PREDICTIONS or (text == "a" and known.score)
    is_often = is_often or (text == "lambda" and known.distribution is POISSON and bool(scripts))
    is_often = is_often or (text in ("s", "S", "q") and known.distribution is CATEGORICAL)
    is_often = is_often and bool({*known.inputs} - {known.trials} or _lacks_parameters(reading))
    if is_often and (scripts or key.bold or reading.is_applied or text not in "PS"):
        with reading.within(hats=reading.hats or bool(accent)):
            mean = reading.fit(prediction, "" if accent else text)
        shares = [mean / known.trials] if known.trials and text in ("p", "P", "pi") else []
        return Convention([*shares, mean], role="model", is_guess=text != "p")
    if key in (Key("c"), Key("k")) and scripts and (x := known.columns.get("x")) and not x.shape:
        weight = known.name(text, (x - t.mean(x)) / centred_products(x, x))  # of y_i in the slope
        return Convention([weight], is_guess=True)
    if text == "eta" and scripts and not accent and (row := known.design_row(reading.order())):
        linear = known.name("η", t.Mul((transposed(row), column(*reading.order()))))
        return Convention([known.score or linear], is_guess=True)
    if text == "z" and not accent and (score := known.score):
        return Convention([score], [-score], is_guess=True)
    if text in (*RESIDUALS, *ERRORS):
        error = reading.estimated(residual) if accent else residual
        error = reading.fit(error) if text in RESIDUALS and not accent else error
        return Convention([error], [-error] * (text in RESIDUALS), is_guess=key == Key("u"))
    return None


def _lacks_parameters(reading: Reading) -> bool:
    """Beside θ, the p of a Bernoulli(θ) is a slip of the pen."""
    return stems_of(reading.chain).isdisjoint(canonical(u.text) for u in reading.known.theta)


def _beside_its_column(reading: Reading, text: str, values: t.Name) -> list[t.Node]:
    """In notes that also use the column's own name, x may be X - X̄, and y the prediction of t."""
    known = reading.known
    if text in known.own or canonical(values.text) not in reading.page.stems:
        return []
    predicted = _known(known.prediction) if values == known.problem.response else []
    if text == values.text.lower():
        written = {(name.text[0], name.accent) for name in written_names(*reading.chain.trees)}
        is_plain = (text, "bar") in written and (values.text, "") not in written  # beside its x̄
        deviation = [] if is_plain else [known.name(text, values - t.mean(values))]
        return [] if values.shape else [*deviation, *predicted]
    return predicted if text != values.text.upper() else []


def _of_slopes(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """grad_m and L_m, and S_m and S_mb if S is the writer's name for the loss."""
    known, own = reading.known, reading.page.objective
    stem = own[0].text if own else "L"
    spelt = re.sub("^(.+?)(grad|gradient)$", r"grad\1", key.text)
    found = re.fullmatch(rf"({_SLOPE}|{re.escape(stem)})(.+)", spelt)
    if key.accent or not found or found[1] in known.own:
        return None
    written = reading.context.defined.get(own) if own and found[1] in (stem, f"d{stem}d") else None
    text = found[2]
    splits = [[text], *([text[:k], text[k:]] for k in range(1, len(text)))]
    for split in splits if found[1] == stem else splits[:1]:
        by = tuple(name for u in split for name in known.theta if name == known.own.get(u))
        if len(by) == len(split):
            loss = written.tree if written else known.loss
            may_be_row = reading.context.is_of_one_example
            if (
                may_be_row
                and known.row_losses
                and not written
                and reading.choose("example", [True, False])
            ):
                reading.notes.add("example")
                loss = known.row_losses[0]
            return Convention([t.Partial(loss, by)], firm=True)
    return None


def _of_loss(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    known, text = reading.known, key.text
    if key.accent:
        return None
    if (text == "g" and key.bold) or text.lower() in ("grad", "gradient"):
        gradient = t.Partial(known.loss, (column(*reading.order()),))  # type: ignore[arg-type]
        return Convention([*[-gradient] * bool(known.problem.likelihood), gradient], is_guess=True)
    if text == "chi" and known.distribution in (NORMAL, None):
        return Convention([t.call("sqrt", known.loss)], is_guess=True)
    if text in LOG_LIKELIHOODS and known.problem.response:
        losses = [*known.row_losses, known.loss]
        row = known.log_density(reading.dispersion())
        if scripts:
            return Convention(_known(row), known.row_losses, is_guess=text == "l")
        whole = _known(known.log_likelihood(reading.dispersion()))
        lesser = [*map(reading.kernel, whole), *(u / t.COUNT for u in whole), *_known(row)]
        return Convention(whole, [*lesser, *losses, *(-u for u in whole)], firm=text != "l")
    if text in LOSSES or (text == "f" and not known.problem.columns):
        if scripts:
            return Convention(known.row_losses, role="loss")
        if reading.estimator:
            return Convention([reading.objective()], firm=True, role="loss")
        whole = _known(known.log_likelihood(reading.dispersion())) if text[0] == "L" else []
        usual = [known.loss, *(t.call("exp", u) for u in whole)]
        if text == "NLL":
            usual += (-u for u in _known(known.log_likelihood(reading.dispersion())))
        if text == "J" and known.problem.loss_text == "sse" and reading.page.has_words:
            halves = (known.loss / 2, known.loss / (2 * t.COUNT))  # as courses in learning have it
            usual += [known.name("J", u) for u in halves if key != reading.newly]
        defined = [*known.row_losses, *whole, *map(reading.kernel, whole), *(-u for u in whole)]
        defined += [t.call("exp", reading.kernel(u)) for u in whole]
        if text == "J" and known.problem.likelihood and not known.problem.has_arrays:
            vector = column(*known.theta)  # J may be the observed information
            defined += [t.Partial(known.loss, (vector, vector))]  # type: ignore[arg-type]
        called = {other.text for other, _ in reading.page.differentiated} & {*LOSSES}
        is_guess = text not in called and (text == "E" or bool(called))
        return Convention(usual, defined, firm=True, role="loss", is_guess=is_guess)
    return None


def _of_matrices(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    known, text = reading.known, key.text
    is_best_rate = text in RATES and key.accent == "star"
    if not is_best_rate and (key.accent or text not in (*"HPMRCc", "lambdamax", "lambdamin")):
        return None
    vector = column(*reading.order())
    hessian = known.name("H", t.Partial(known.loss, (vector, vector)))  # type: ignore[arg-type]
    ends = {
        end: known.name(f"λ_{end}", t.call(f"{end}_eigenvalue", hessian)) for end in ("min", "max")
    }
    if is_best_rate:
        return Convention([2 / (ends["min"] + ends["max"])], is_guess=True)
    if text.startswith("lambda"):
        return Convention([ends[text[-3:]]], is_guess=True)
    tables = [known.table(row) for row in _known(known.design_row(reading.order()))]
    of_likelihood = -hessian if known.problem.likelihood else None
    if not of_likelihood and known.distribution not in (NORMAL, None):
        whole = known.log_likelihood(known.sigma)
        of_likelihood = whole and t.Partial(whole, (vector, vector))  # type: ignore[arg-type]
    if text == "H" and reading.is_applied and known.prediction:
        options = _known(known.prediction, hessian, of_likelihood)
        return Convention(options, lasting=False, role="model")
    if text == "H":
        return Convention(
            [*_known(hessian, of_likelihood, known.projection), *tables],
            firm=True,
            origin=reading.origin(),
            is_guess=(key, False) not in reading.page.equations,
        )
    if text in "Cc":
        usual: list[t.Node] = [known.name("C", inverse(transposed(u) * u)) for u in tables]
        return Convention(
            usual if scripts[text == "c" :] else [], origin=reading.origin(), is_guess=True
        )
    projection = _known(known.projection)
    usual = projection if text == "P" else [identity(t.COUNT) - u for u in projection]
    return Convention(usual, is_guess=True)


def _of_sizes(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    known, text = reading.known, key.text
    if key.accent or key.bold or scripts:
        return None
    if text == "k" and known.distribution is BERNOULLI and not known.inputs:
        return Convention([t.Sum(u) for u in _known(known.problem.response)], is_guess=True)
    if text in ("sigma", "sigmaepsilon", "sigmae", "sigmau"):
        slopes = (u for u in written_parts(*reading.chain.trees) if isinstance(u, t.Partial))
        is_function = known.score and t.Name("sigma") in (ungrouped(u.body) for u in slopes)
        return Convention(_known(known.prediction) if is_function else [known.sigma])
    if text == "T" and text not in reading.page.counts:  # the length of a time series
        return Convention([t.COUNT], is_guess=True)
    if text == "sigma2":
        return Convention([known.sigma**2])
    own: list[t.Node] = [
        size for size in reading.sizes() if getattr(size, "letter", "") == text.lower()
    ]
    if text in (*COUNTS, *reading.page.counts) and not own:
        return Convention([t.COUNT], firm=True)
    if own or (text in ("p", "k", "d", "K", "D") and (known.coefficients or known.inputs)):
        count = known.parameter_count
        return Convention([*own, count, count - 1, *[t.COUNT] * (text in COUNTS)], is_guess=not own)
    return None


def _merged(*rules: Rule) -> Rule:
    """For a letter that several rules claim, as p is a probability or a number of parameters."""

    def rule(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
        found = [c for each in rules if (c := each(reading, key, scripts)) and c.usual]
        if len(found) < 2:
            return found[0] if found else None
        usual = t.unique(tree for each in found for tree in each.usual)
        defined = [tree for each in found for tree in each.defined]
        return Convention(
            usual,
            defined,
            role=found[0].role,
            lasting=False,
            is_guess=all(c.is_guess for c in found),
        )

    return rule


def _correlation(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    x, y = reading.known.columns.get("x"), reading.known.problem.response
    if key != Key("r") or scripts or not (x and y and varies(y)) or x.shape:
        return None
    return Convention([correlation(x, y)])


def _variable(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """A Greek letter that is differentiated by, such as the scale of a density."""
    if (
        scripts
        or key != Key(key.text)
        or key.text not in GREEK
        or key.text not in reading.page.variables
    ):
        return None
    return Convention([reading.scalar(key.text)])


Rule = Callable[["Reading", Key, tuple[str, ...]], Convention | None]
_RULES: tuple[Rule, ...] = (
    of_factors,
    information,
    _estimates,
    _parameters,
    _design,
    _of_slopes,
    _of_loss,
    of_data,
    of_estimate,
    _merged(_of_rows, _correlation, _of_sizes, of_fit, _of_matrices),
    _variable,
)
