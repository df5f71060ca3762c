"""The usual names of the statistics of a fit, and of the data."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from symreg.checking.notes.naming.page import head_of
from symreg.checking.notes.naming.quantities import centred_products, column, correlation
from symreg.checking.notes.naming.spelling import Key, canonical
from symreg.checking.notes.naming.usage import Convention
from symreg.checking.notes.reading.syntax import Applied, written_parts
from symreg.core import tree as t
from symreg.core.distributions import CATEGORICAL, NORMAL
from symreg.core.lexicon import GREEK

if TYPE_CHECKING:
    from symreg.checking.notes.naming.reading import Reading

RESIDUAL_SUMS = ("SSE", "RSS")
EXPLAINED_SUMS = ("SSR", "ESS", "SSM")
TOTAL_SUMS = ("SST", "TSS", "SSTO")


def _usual_name(text: str) -> str:
    """A sum or a mean of squares by the start of its label, as in SS_Total and MS_res."""
    found = re.fullmatch(r"(SS|MS|df)((?i:res|err|reg|mod|exp|tot))[A-Za-z]*", text)
    if not found:
        return text
    return found[1] + {"res": "E", "err": "E", "tot": "T"}.get(found[2].lower(), "M")


def of_fit(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """Sums of squares, and what is made of them."""
    known, text, n = reading.known, _usual_name(key.text), t.COUNT
    response = known.problem.response
    if scripts or not (known.residual and known.prediction and response):
        return None
    if known.distribution is CATEGORICAL and text in ("s", "S"):
        return None
    if (text in ("sigma", "sigma2") and key.accent == "hat") or (
        text in ("s", "S", "s2", "se", "RSE") and not key.accent
    ):
        spreads = known.variance_estimates(reading.objective())[:: 1 if key.accent else -1]
        usual = spreads if text.endswith("2") else [t.call("sqrt", u) for u in spreads]
        return Convention(usual, firm=bool(key.accent), role="fit", is_guess=text == "S")
    if key.accent or not re.match("[A-Z]|df", text):
        return None
    total, squares = centred_products(response, response), t.Sum(known.residual**2)
    if text in TOTAL_SUMS:
        return Convention([total], firm=True, role="fit")
    explained: t.Node = t.Sum((known.prediction - t.mean(response)) ** 2)
    if text in (*RESIDUAL_SUMS, *EXPLAINED_SUMS):
        error, explained = reading.fit(known.name(text, squares)), reading.fit(explained)
        if text in EXPLAINED_SUMS:
            return Convention([explained, error], firm=True, role="fit")
        loss = [reading.fit(known.loss), error / 2]
        return Convention([error], [*loss, *[explained] * (len(text) == 3)], firm=True, role="fit")
    if text in ("MSR", "MSM"):
        return Convention([reading.fit(explained) / (known.parameter_count - 1)], role="fit")
    if text in ("F", "F0"):
        gain = reading.estimated(explained) / (known.parameter_count - 1)
        return Convention([gain / known.variance_estimates()[-1]], role="fit", is_guess=True)
    freedoms = {"dfE": n - known.parameter_count, "dfM": known.parameter_count - 1, "dfT": n - 1}
    if text in freedoms:
        return Convention([freedoms[text]], is_guess=True)
    if text == "MAE":
        error = reading.fit(t.mean(t.call("abs", known.residual)))
        return Convention([error], firm=True, role="fit")
    if text in ("MSE", "RMSE"):
        error = reading.fit(known.name(text, squares))
        usual = [error / n, error / (n - known.parameter_count)]
        if text == "RMSE":
            return Convention([t.call("sqrt", u) for u in usual], firm=True, role="fit")
        return Convention(usual, [error / (2 * n), known.loss], firm=True, role="fit")
    if found := re.fullmatch("R(2?)(?:a|adj|adjusted)", text):
        share = 1 - known.variance_estimates()[-1] * (n - 1) / total
        return Convention([share if found[1] else t.call("sqrt", share)], firm=True, role="fit")
    if text in ("R2", "R", "Rsquared", "Rsq"):
        share = 1 - reading.estimated(squares) / total
        return Convention(
            [t.call("sqrt", share) if text == "R" else share],
            firm=text != "R",
            role="fit",
            is_guess=text == "R" and reading.has_matrix_notation,
        )
    return None


def of_estimate(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """The standard error of the estimate that stands below σ, s or SE."""
    found = re.fullmatch("(sigma|SE|se|s|S)(.+)", key.text)
    if (
        scripts
        or not found
        or key.accent not in ("", "hat")
        or reading.page.may_be_loss(Key(found[1]))
    ):
        return None
    if reading.known.own.get(found[2]) not in reading.known.theta and not re.fullmatch(
        r"b\d", found[2]
    ):
        return None
    error = reading.meant(Applied(t.Name("se"), (t.Name(found[2]),)))
    return Convention([error], firm=True, role="fit", lasting=False)


def of_data(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """S_xy, s_xy, s_x and r_xy. Books differ on whether they are centred, and on the divisor."""
    known, n = reading.known, t.COUNT
    text = re.sub("^(SST|SP|SCP)", "SS", re.sub("^(SD|sd)", "s", key.text))
    found = re.fullmatch(r"(sigma|rho|mu|d|SS?|s|r|[Ll](?=..))(.+)", text)
    if scripts or not found or key.accent not in ("", "hat" * (found[1] in GREEK)):
        return None
    kind, pair = found.groups()
    if kind in ("mu", "d"):  # a mean, and the deviation from it
        if not (values := known.columns.get(pair)) or values.shape:
            return None
        return Convention(
            [t.mean(values) if kind == "mu" else values - t.mean(values)], is_guess=True
        )
    cuts = [(pair[:k], pair[k:]) for k in range(1, len(pair))] + [(pair, pair)]
    for first, second in cuts:
        u, v = known.columns.get(first), known.columns.get(second)
        if not (u and v) or u.shape or v.shape:
            continue
        total = known.name(f"S_{first}{second}", centred_products(u, v))
        if kind in ("r", "rho"):
            return Convention([correlation(u, v)], firm=True)
        divided = [total / (n - 1), total / n]
        if kind in "Ll":
            return Convention([total], is_guess=True) if first != pair else None
        if first == pair and kind != "SS":
            roots = [t.call("sqrt", w) for w in divided]
            return Convention(
                [reading.divided(roots)], [t.Sum(u), total] * (kind == "S"), firm=True
            )
        if kind[0] == "s":
            return Convention([reading.divided(divided)], [total], firm=True)
        others = [*divided, n * total, t.Sum(u * v), t.mean(u * v)]
        return Convention([total], others * ("SST" not in key.text), firm=True)
    return None


def information(reading: Reading, key: Key, scripts: tuple[str, ...]) -> Convention | None:
    """ℐ, or the entry of it that two parameters name. ℐ₁ is that of one row, as ℐ may be."""
    known = reading.known
    size = key.text[-1] if re.fullmatch("I(cal)?[1N]", key.text) else ""
    key = key._replace(text=key.text.removesuffix(size))
    is_letter = key.text == "I" and reading.is_applied
    if key.accent or not (key.text.startswith("Ical") or is_letter):
        return None
    names, vector = {canonical(name.text): name for name in known.theta}, column(*known.theta)
    pairs = {f"Ical{a}{b}": (names[a], names[b]) for a in names for b in names}
    pair = (pairs | dict.fromkeys(("Ical", "I"), (vector, vector))).get(key.text)
    is_least_squares = not known.problem.likelihood and known.distribution in (NORMAL, None)
    if pair is None or (key.text == "I" and is_least_squares):
        return None
    whole = known.informations(*pair)
    is_open = not (size or known.inputs) and reading.page.has_words
    slopes = (u for u in written_parts(*reading.chain.trees) if isinstance(u, t.Partial))
    is_lasting = not any(head_of(u.body) for u in slopes)  # ℓ itself may be of one row, or of all
    is_open &= is_lasting or reading.context.is_of_one_example
    is_single = size == "1" or (is_open and reading.choose("of a row", [False, True], is_lasting))
    usual = [u / t.COUNT for u in whole] if is_single else whole
    return Convention(usual, firm=True, role="fit", lasting=False)
