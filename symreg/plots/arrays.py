"""Figures of an array model with too many inputs, or too many layers, for a panel to each."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from symreg.fitting import minimise
from symreg.fitting.arrays.design import evaluate, is_classifier
from symreg.fitting.arrays.entries import entries_of
from symreg.fitting.arrays.inference import likeliest
from symreg.fitting.methods import QUASI_NEWTON
from symreg.plots.canvas import BLUE, INK, panels, tick_labels
from symreg.plots.curves import dots
from symreg.plots.scene import Scene

_MOST_COUNTED = 12  # classes, whose cells have room for a number
_MOST_NAMED = 40
_DECADES = 30  # a loss that falls by more than this factor gets a logarithmic axis


def fit(scene: Scene, ax: Any) -> list[Any]:
    """A classifier's confusion matrix, the curve of one input, or observed against fitted."""
    problem = scene.problem
    scene.require("fit", problem.response and scene.rows, "data, and a model with a response")
    [ax], inputs = panels(ax), problem.input_columns
    if is_classifier(problem):
        _confusion(scene, ax)
        return [ax]
    if len(inputs) == 1 and inputs[0].width == 1 and scene.observed.ndim == 1:
        x = scene.block[0]
        grid = np.linspace(x.min(0), x.max(0), 400)
        dots(scene, ax, x, scene.observed)
        ax.plot(grid, scene.fit.band((grid,))[0], color=BLUE, lw=2, label=scene.words("fit"))
        ax.set(xlabel=tick_labels(inputs[0].labels or [inputs[0].source])[0], ylabel=scene.response)
    else:
        dots(scene, ax, scene.predicted, scene.observed)
        ends = [scene.predicted.min(), scene.predicted.max()]
        ax.plot(ends, ends, color=BLUE, lw=2, label=scene.words("fit"))
        labels = (scene.words(key, name=scene.response) for key in ("fitted", "observed"))
        ax.set(**dict(zip(("xlabel", "ylabel"), labels, strict=True)))
    ax.legend(frameon=False, fontsize="small")
    return [ax]


def _confusion(scene: Scene, ax: Any) -> None:
    problem = scene.problem
    assert problem.response
    assert problem.prediction
    (labels,) = entries_of(problem).labels(problem.response) or [
        scene.fit.adjustments.outcomes or ("0", "1")
    ]
    predicted = evaluate(problem, problem.prediction, scene.fit.theta, scene.block)
    counts = np.zeros((len(labels), len(labels)), int)
    np.add.at(counts, (likeliest(scene.observed), likeliest(predicted)), 1)
    ax.imshow(counts, cmap="Blues", vmin=0)
    if len(labels) <= _MOST_NAMED:
        names = tick_labels(labels)
        slant = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 36 else {}
        ax.set_xticks(range(len(names)), names, rotation_mode="anchor", **slant)
        ax.set_yticks(range(len(names)), names)
    for (j, k), count in np.ndenumerate(counts) if len(labels) <= _MOST_COUNTED else ():
        colour = "white" if count > counts.max() / 2 else INK
        ax.text(k, j, f"{count:,}", ha="center", va="center", color=colour)
    ax.spines[:].set_visible(False)
    ax.set_xlabel(scene.words("likeliest", name=scene.response))
    ax.set_ylabel(scene.words("observed", name=scene.response))
    ax.set_title(scene.sample_note or "", fontsize="small")


def history(scene: Scene, ax: Any) -> list[Any]:
    """The fit's own losses if it kept them, and otherwise those of a run that does."""
    run, settings = scene.known and scene.known.outcome, scene.settings
    if not run or run.history is None:
        method = "gd" if settings.rate else QUASI_NEWTON
        scene.require("history", scene.rows or not scene.problem.columns, "the model's data")
        run = minimise(scene.problem, scene.rows, replace(settings, method=method))
    assert run.history is not None
    [ax] = panels(ax)
    ax.plot(run.recorded, run.history, color=BLUE, label=scene.words("training"))
    if run.history.min() > 0 and run.history.max() > _DECADES * run.history.min():
        ax.set_yscale("log")
    is_stochastic = run.recorded is not None and run.recorded[-1] < run.steps
    ax.set(xlabel=scene.words("epoch" if is_stochastic else "step"), ylabel=scene.words("loss"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return [ax]
