"""The page's requests, answered by symreg's public functions. Both ways are JSON."""

import json
import tempfile
from pathlib import Path
from typing import Any

import symreg
from symreg.core.assignments import assignments_in

_SUFFIXES = {"plain": ".txt", "latex": ".tex", "markdown": ".md"}


def answer(request: str) -> str:
    state = json.loads(request)
    try:
        return json.dumps(_VIEWS[state["view"]](_model(state), state))
    except symreg.SymregError as error:
        return json.dumps({"error": str(error)})


def _model(state: dict[str, str]) -> symreg.Model:
    listed = {name: state[name].strip() or None for name in ("loss", "inputs", "params")}
    pairs = {name: assignments_in(f"--{name}", [state[name]]) for name in ("set", "shape")}
    return symreg.Model(state["model"], **listed, **pairs)


def _derivation(model: symreg.Model, state: dict[str, str]) -> dict[str, Any]:
    page = symreg.derive(model, topic=state["topic"] or (), lang=state["lang"])
    return {"html": page.render("cell"), "copy": page.render("tex")}


def _verdicts(model: symreg.Model, state: dict[str, str]) -> dict[str, Any]:
    if not state["work"].strip():
        return {"html": ""}
    if state["kind"] == "gradient":
        formulas = assignments_in("a gradient", state["work"].splitlines())
        report = symreg.check(model, gradient=formulas, lang=state["lang"])
    else:
        with tempfile.TemporaryDirectory() as folder:
            notes = Path(folder, "notes").with_suffix(_SUFFIXES[state["kind"]])
            notes.write_text(state["work"], "utf-8")
            report = symreg.check(model, steps=notes, lang=state["lang"])
    return {"html": report.render("cell")}


def _code(model: symreg.Model, state: dict[str, str]) -> dict[str, Any]:
    source = symreg.export(model, to=state["to"])
    return {"text": source, "copy": source}


_VIEWS = {"derive": _derivation, "check": _verdicts, "code": _code}
