"""What the page's playground needs: the exported JavaScript, the rows and the derived rates."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from symreg.core.errors import SymregError
from symreg.data import from_block
from symreg.fitting.report.numbers import jsonable
from symreg.kernels.export import export_source
from symreg.plots.landscape import window
from symreg.plots.scene import Scene

_SAME_CURVE = 1e-6  # of the range of the fitted values


def playground(whole: Scene) -> dict[str, object]:
    """A large table's playground is a problem of its own, on the sample."""
    scene = replace(whole, rows=from_block(whole.block), known=None) if whole.is_sample else whole
    problem, curve = scene.problem, scene.is_one_curve
    return jsonable(
        {
            "module": export_source(problem, "js"),
            "input": problem.inputs[0] if curve else None,
            "observed": scene.observed if curve else None,
            "response": scene.response if curve else None,
            "names": [scene.parameter(k) for k in range(len(problem.theta))],
            "quadratic": problem.is_quadratic,
            "sample": len(scene.block[0]) if whole.is_sample else None,
            "raw": _view(scene) | {"label": problem.inputs[0] if curve else None},
            "standardised": _standardised(scene),
        }
    )


def _view(scene: Scene) -> dict[str, object]:
    levels, rate = dict(scene.problem.levels), scene.steady_rate
    columns = {
        c.source: np.array(levels[c.source])[scene.level_of_rows(c.source)] if c.level else values
        for c, values in zip(scene.problem.columns, scene.block, strict=True)
    }
    return {
        "columns": columns,
        "start": scene.start,
        "minimum": scene.fit.theta,
        "window": window(scene, scene.descend(rate, 5) if rate else None),
        "curvatures": scene.curvatures,
        "rates": scene.rates,
        "rate": rate,
    }


def _standardised(scene: Scene) -> dict[str, object] | None:
    """The inputs centred and scaled, or only scaled, if the model then fits the same curve."""
    problem = scene.problem
    inputs = [column for column in problem.input_columns if column.level is None]
    if not inputs or len(problem.theta) < 2:
        return None
    for centred in (True, False):
        pairs = zip(problem.columns, scene.block, strict=True)
        block = tuple(_scaled(values, centred) if c in inputs else values for c, values in pairs)
        with suppress(SymregError):
            other = Scene(problem, from_block(block), lang=scene.lang)
            gap = np.abs(other.predicted - scene.predicted).max()
            if gap <= _SAME_CURVE * np.ptp(scene.predicted):
                label = scene.words("standardised" if centred else "scaled", name=inputs[0].source)
                return _view(other) | {"centred": centred, "label": label}
    return None


def _scaled(values: np.ndarray, centred: bool) -> np.ndarray:
    moved = values - values.mean() * centred
    return moved / (np.sqrt(np.mean(moved**2)) or 1)
