"""Figures of how well a model learns: loss by epoch, overfitting, and correlation."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.polynomial.chebyshev import chebvander

from symreg.data import from_block
from symreg.fitting.validation import score, split_rows
from symreg.plots.canvas import BLUE, INK, RED, panels, tick_labels
from symreg.plots.scene import Scene

_FOLDS = 5
_MOST_DEGREE = 12
_MOST_VARIABLES = 40


def _finish(scene: Scene, ax: Any, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=scene.words(xlabel), ylabel=scene.words(ylabel))
    values = np.concatenate([line.get_ydata() for line in ax.lines])
    if values.min() > 0 and values.max() > 30 * values.min():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, title=scene.sample_note)


def _stochastic_rate(scene: Scene) -> float | None:
    """To go beside the plain batch loop: a third of the rate that does best in a short trial."""
    if scene.settings.rate or not scene.rate:
        return scene.rate
    trials = scene.rate * np.geomspace(0.03, scene.fit.n, 7)
    return min(trials, key=lambda rate: scene.descend(rate, 2, "sgd").loss) / 3


def history(scene: Scene, ax: Any) -> list[Any]:
    """Descent on four fifths of the rows, with the rest held out."""
    scene.require("history", scene.rows and len(scene.block[0]) >= 5, "at least 5 rows of data")
    train, held_out = split_rows(scene.block, (4, 1), scene.settings.seed).values()
    learner = replace(scene, rows=from_block(train), known=None)
    epochs, axes = scene.settings.max_steps or 40, panels(ax, 2)
    if not (scene.settings.start or scene.problem.analysis.linear_predictor):
        # From far off, one row's step can throw a nonlinear model onto a plateau.
        near = learner.fit.theta + (learner.start - learner.fit.theta) / 8
        learner = replace(learner, settings=replace(scene.settings, start=dict(enumerate(near))))
    batch = learner.descend(learner.rate, epochs)
    stochastic = learner.descend(_stochastic_rate(learner), epochs, "sgd")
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


def _cross_validated(x: Any, y: Any, degree: int, folds: Any) -> tuple[float, float]:
    """The root mean squared error of a polynomial on the rows that it saw, and on the others."""
    design = chebvander(2 * (x - x.min()) / np.ptp(x) - 1, degree)
    seen = folds != np.arange(_FOLDS)[:, None]
    errors = np.array([y - design @ np.linalg.lstsq(design[s], y[s], rcond=None)[0] for s in seen])
    return np.sqrt(np.mean(errors[seen] ** 2)), np.sqrt(np.mean(errors[~seen] ** 2))


def overfit(scene: Scene, ax: Any) -> list[Any]:
    """Polynomials in the model's input, cross-validated."""
    simple = scene.is_one_curve
    scene.require("overfit", scene.rows and simple, "data, and a model with one numeric input")
    x, [ax] = scene.block[0], panels(ax)
    scene.require("overfit", len(np.unique(x)) >= 5, "at least 5 different values of the input")
    folds = np.random.default_rng(scene.settings.seed).permutation(len(x)) % _FOLDS
    fewest = min(len(np.unique(x[folds != fold])) for fold in range(_FOLDS))
    degrees = range(1, min(_MOST_DEGREE, max(fewest - 2, 1)) + 1)
    errors = [_cross_validated(x, scene.observed, degree, folds) for degree in degrees]
    training, held_out = np.transpose(errors)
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
        names, font = tick_labels(found.names), 6 if size > 20 else None
        slant = {"rotation": 45, "ha": "right"} if size * max(map(len, names)) > 36 else {}
        ax.set_xticks(range(size), names, fontsize=font, rotation_mode="anchor", **slant)
        ax.set_yticks(range(size), names, fontsize=font)
    for (j, k), r in np.ndenumerate(found.r) if size <= 10 else ():
        colour = "white" if abs(r) > 0.6 else INK
        ax.text(k, j, f"{r:z.2f}".replace("-", "−"), ha="center", va="center", color=colour)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, label=scene.words("correlation"))
    return [ax, bar.ax]
