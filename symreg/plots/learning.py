"""Figures of how well a model learns: loss by epoch, overfitting, and correlation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from symreg.core.errors import MathError, printable
from symreg.core.resolve import resolve
from symreg.data import from_block
from symreg.fitting import Settings
from symreg.fitting.validation import cross_validate, score, split_rows
from symreg.plots.canvas import BLUE, INK, RED, panels
from symreg.plots.scene import MOST_ROWS, Scene

_MOST_DEGREE = 12
_MOST_VARIABLES = 20


def _finish(scene: Scene, ax: Any, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=scene.words(xlabel), ylabel=scene.words(ylabel))
    values = np.concatenate([line.get_ydata() for line in ax.lines])
    if values.min() > 0 and values.max() > 30 * values.min():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    note = scene.words("sample", shown=f"{MOST_ROWS:,}", rows=f"{scene.fit.n:,}")
    ax.legend(frameon=False, title=note if scene.is_sample else None)


def history(scene: Scene, ax: Any) -> list[Any]:
    """Descent on four fifths of the rows, with the rest held out."""
    scene.require("history", scene.rows and len(scene.block[0]) >= 5, "at least 5 rows of data")
    train, held_out = split_rows(scene.block, (4, 1), scene.settings.seed).values()
    learner = replace(scene, rows=from_block(train), known=None)
    epochs, axes = scene.settings.max_steps or 40, panels(ax, 2)
    batch = learner.descend(learner.rate, epochs)
    stochastic = learner.descend(scene.settings.rate, epochs, "sgd")
    for panel, run, rows, key, colour in (
        (axes[0], stochastic, train, "training", BLUE),
        (axes[0], stochastic, held_out, "validation", RED),
        (axes[1], stochastic, train, "stochastic", BLUE),
        (axes[1], batch, train, "batch", INK),
    ):
        assert run.path is not None
        scores = [score(scene.problem, [(replace(run, theta=at), rows)]) for at in run.path]
        losses = [one.rmse**2 if one.loss is None else one.loss for one in scores]
        style = "-" if colour == BLUE else "--"
        panel.plot(run.recorded, losses, style, color=colour, label=scene.words(key))
    for panel in axes:
        _finish(scene, panel, "epoch", "row_loss")
    return axes


def overfit(scene: Scene, ax: Any) -> list[Any]:
    """Polynomials in the model's input, cross-validated."""
    simple = len(scene.problem.inputs) == 1 and not scene.problem.levels
    scene.require("overfit", scene.rows and simple, "data, and a model with one numeric input")
    x, [ax] = scene.block[0], panels(ax)
    scene.require("overfit", len(np.unique(x)) >= 5, "at least 5 different values of the input")
    block = (2 * (x - x.min()) / np.ptp(x) - 1, np.array(scene.observed))
    errors = []
    for degree in range(1, min(_MOST_DEGREE, 4 * len(x) // 5 - 2) + 1):
        polynomial = resolve("y = " + " + ".join(f"c{k}*x^{k}" for k in range(degree + 1)))
        settings = Settings(seed=scene.settings.seed)
        try:
            scores = cross_validate(polynomial, block, settings, 5, None)
        except MathError:  # the folds have too few rows for this degree
            break
        errors.append([one.rmse for one in scores.values()])
    degrees, (training, held_out) = np.arange(len(errors)) + 1, np.transpose(errors)
    ax.plot(degrees, training, "o-", color=BLUE, label=scene.words("training"))
    ax.plot(degrees, held_out, "s--", color=RED, label=scene.words("held_out"))
    _finish(scene, ax, "degree", "rmse")
    return [ax]


def correlation(scene: Scene, ax: Any) -> list[Any]:
    found = scene.fit.statistics.correlation if scene.rows else None
    scene.require("correlation", found, "data, with numeric inputs that vary")
    assert found
    [ax], size = panels(ax), len(found.names)
    image = ax.imshow(found.r, cmap="RdBu", vmin=-1, vmax=1)
    if size <= _MOST_VARIABLES:
        names = [printable(name.replace("`", "")) for name in found.names]
        ax.set_xticks(range(size), names, rotation=40, ha="right")
        ax.set_yticks(range(size), names)
    for (j, k), r in np.ndenumerate(found.r) if size <= 10 else ():
        colour = "white" if abs(r) > 0.6 else INK
        ax.text(k, j, f"{r:z.2f}".replace("-", "−"), ha="center", va="center", color=colour)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, label=scene.words("correlation"))
    return [ax, bar.ax]
