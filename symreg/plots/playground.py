"""What the page's playground needs: the exported JavaScript, the rows and the derived rates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from symreg.data import from_block
from symreg.fitting.report.numbers import jsonable
from symreg.kernels.export import export_source
from symreg.plots.landscape import window
from symreg.plots.scene import Scene


def playground(whole: Scene) -> dict[str, object]:
    """A large table's playground is a problem of its own, on the sample."""
    scene = replace(whole, rows=from_block(whole.block), known=None) if whole.is_sample else whole
    problem, levels = scene.problem, dict(scene.problem.levels)
    columns = {
        c.source: np.array(levels[c.source])[scene.level_of_rows(c.source)] if c.level else values
        for c, values in zip(problem.columns, scene.block, strict=True)
    }
    curve, rate = scene.is_one_curve, scene.steady_rate
    return jsonable(
        {
            "module": export_source(problem, "js"),
            "columns": columns,
            "input": problem.inputs[0] if curve else None,
            "observed": scene.observed if curve else None,
            "response": scene.response if curve else None,
            "names": [scene.parameter(k) for k in range(len(problem.theta))],
            "start": scene.start,
            "minimum": scene.fit.theta,
            "window": window(scene, scene.descend(rate, 5) if rate else None),
            "rates": scene.rates,
            "rate": rate,
            "sample": len(scene.block[0]) if whole.is_sample else None,
        }
    )
