"""Figures in the space of the parameters: the loss, and descent's path over it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps

from symreg.fitting import Outcome
from symreg.plots.canvas import BLUE, INK, RED, panels
from symreg.plots.scene import HOPELESS_CONDITION, Scene, until

_GRID = 61
_JOINED = 25
_ARRIVED = 1e-3  # of its whole way: less than a pixel from the end


def window(scene: Scene, run: Outcome | None = None) -> np.ndarray:
    """Each parameter's two ends: around the minimum, out to the start and the path."""
    centre = scene.fit.theta
    reach = np.where(
        scene.start != centre, abs(scene.start - centre), abs(centre) / 2 + (centre == 0)
    )
    if run and run.path is not None:
        most = np.inf if run.loss <= scene.loss(scene.start) else 3 * reach  # unless it runs away
        reach = np.clip(abs(run.path - centre).max(axis=0), reach, most)
    ends = np.column_stack([centre - 1.2 * reach, centre + 1.2 * reach])
    if len(centre) == 1:  # take in the neighbouring minima
        wide = centre + reach * np.linspace(-5, 5, 501)
        loss = np.array([scene.loss(np.array([value])) for value in wide])
        dips = wide[1:-1][(loss[1:-1] < loss[:-2]) & (loss[1:-1] < loss[2:])]
        spread = np.array([*dips, *centre])
        margin = 0.25 * np.ptp(spread)
        ends[0] = min(ends[0, 0], spread.min() - margin), max(ends[0, 1], spread.max() + margin)
    return ends


def _mesh(scene: Scene, ends: np.ndarray) -> list[Any]:
    """Each parameter over a grid, and then the loss there."""
    size = 400 if len(ends) == 1 else _GRID
    grids = np.meshgrid(*(np.linspace(low, high, size) for low, high in ends))
    points = np.stack(grids, axis=-1).reshape(-1, len(ends))
    loss = np.reshape([scene.loss(point) for point in points], grids[0].shape)
    return [*grids, np.ma.masked_invalid(loss)]


def _run(scene: Scene, kind: str) -> Outcome:
    """Descent until it is at the minimum to the eye, or for as long as a figure can wait."""
    _require_few(scene, kind)
    if scene.settings.max_steps:
        return scene.descend(scene.rate, scene.settings.max_steps)
    for steps in (500,) if scene.settings.rate else (300, 20_000):
        run = scene.descend(scene.rate, _affordable(scene, steps))
        assert run.path is not None
        gaps = abs(run.path - (run.theta if run.converged else scene.fit.theta))
        arrived = np.logical_and.accumulate((gaps <= _ARRIVED * gaps.max(axis=0)).all(axis=1)[::-1])
        if arrived.any():
            return until(run, np.asarray(run.recorded)[-arrived.sum()])
    return run


def _affordable(scene: Scene, steps: int) -> int:
    """Unless the loss is quadratic, each step reads every row."""
    return steps if scene.problem.is_quadratic else min(steps, 50 + 10**7 // max(scene.fit.n, 1))


def _require_few(scene: Scene, kind: str) -> None:
    scene.require(
        kind, len(scene.problem.theta) <= 2, "one or two parameters. Pin others with --set"
    )
    scene.require(kind, scene.rows or not scene.problem.columns, "data")


def _title(scene: Scene, run: Outcome) -> str:
    if scene.rate is None:
        return scene.words("derived_rate", steps=f"{run.steps:,}")
    runs_away = not run.steps or run.loss > scene.loss(scene.start)
    return scene.words(
        "too_large" if runs_away else "given_rate", steps=f"{run.steps:,}", rate=f"{scene.rate:.4g}"
    )


def _draw(scene: Scene, ax: Any, mesh: list[Any], run: Outcome) -> None:
    assert run.path is not None
    *grids, loss = mesh
    if grids[1:]:
        levels = np.unique(np.quantile(loss.compressed(), np.linspace(0.06, 1, 13) ** 2))
        levels = np.insert(levels, 0, np.nextafter(min(loss.min(), scene.fit.loss), -np.inf))
        shades = colormaps["Blues"](np.linspace(0.65, 0, len(levels) - 1))
        ax.contourf(*grids, loss, levels, colors=shades)
        ax.contour(*grids, loss, levels[1:], colors="white", linewidths=0.5)
        path, best = run.path.T, scene.fit.theta
        ax.set(ylabel=scene.parameter(1), ylim=(grids[1].min(), grids[1].max()))
    else:
        ax.plot(grids[0], loss, color=BLUE, linewidth=2)
        path = np.array([run.path[:, 0], run.history])
        best = np.append(scene.fit.theta, scene.fit.loss)
        # A steep wall at either end would flatten the dips between.
        low, high = (
            loss.min(),
            min(loss.max(), 3 * np.quantile(loss.compressed(), 0.75) - 2 * loss.min()),
        )
        margin = 0.05 * (high - low)
        ax.set(ylabel=scene.words("loss"), ylim=(low - margin, high + margin))
    ax.set(xlabel=scene.parameter(0), xlim=(grids[0].min(), grids[0].max()))
    for k, (low, high) in scene.settings.bounds.items():
        shade, first, last = (ax.axvspan, ax.axhspan)[k], grids[k].min(), grids[k].max()
        for start, end in ((first, low), (high, last)):
            if start < end:
                shade(start, end, facecolor="#ffffffb0", edgecolor="grey", hatch="/", linewidth=0.8)
    _mark(scene, ax, path, best, loss)


def _mark(scene: Scene, ax: Any, path: np.ndarray, best: Any, loss: Any) -> None:
    is_free = scene.settings.start and not scene.fit.outcome.at_bounds
    is_local = is_free and loss.min() < scene.fit.loss - 0.01 * abs(scene.fit.loss)
    star = scene.words("local" if is_local else "minimum")
    # Joining every step of a long zigzag would paint the contours over.
    ax.plot(*path[:, :_JOINED], ".-", color=RED, lw=0.9, ms=4, label=scene.words("descent"))
    ax.plot(*path[:, _JOINED:], ".", color=RED, ms=3)
    ax.plot(*path[:, :1], "o", color=RED, mfc="white", label=scene.words("start"), zorder=5)
    ax.plot(*np.reshape(best, (-1, 1)), "*", color=INK, ms=12, label=star, zorder=6)


def contour(scene: Scene, ax: Any) -> list[Any]:
    run, [ax] = _run(scene, "contour"), panels(ax)
    _draw(scene, ax, _mesh(scene, window(scene, run)), run)
    ax.set_title(_title(scene, run))
    ax.legend(fontsize="small")
    return [ax]


def surface(scene: Scene, ax: Any) -> list[Any]:
    if len(scene.problem.theta) == 1:
        return contour(scene, ax)
    run, [ax] = _run(scene, "surface"), panels(ax, projection="3d")
    assert run.path is not None
    assert run.history is not None
    ends = window(scene, run)
    *grids, loss = _mesh(scene, ends)
    if not scene.problem.is_quadratic:  # a pole or an exponential wall would flatten all the rest
        loss = np.minimum(loss, scene.fit.loss + 8 * np.ptp([*run.history, scene.fit.loss]))
    ax.computed_zorder = False
    ax.plot_surface(*grids, loss, cmap="Blues_r", alpha=0.85, linewidth=0, rasterized=True)
    inside = np.logical_and.accumulate(((run.path >= ends[:, 0]) & (run.path <= ends[:, 1])).all(1))
    path = np.column_stack([run.path, run.history])[inside]
    _mark(scene, ax, path.T, (*scene.fit.theta, scene.fit.loss), loss)
    ax.set(xlabel=scene.parameter(0), ylabel=scene.parameter(1), zlabel=scene.words("loss"))
    ax.locator_params(nbins=5)
    ax.zaxis.labelpad = 10
    ax.set_box_aspect(None, zoom=0.9)
    ax.set_title(_title(scene, run))
    ax.legend(fontsize="small", frameon=False)
    return [ax]


def rates(scene: Scene, ax: Any) -> list[Any]:
    _require_few(scene, "rates")
    scene.require("rates", scene.rates, "a loss that curves at its minimum")
    assert scene.rates
    need = "a loss on which the best rate arrives. Centre and scale the inputs, or give --max-steps"
    scene.require("rates", scene.condition < HOPELESS_CONDITION or scene.settings.max_steps, need)
    best, limit = scene.rates
    choices = {"too_small": best / 20, "best": best, "too_large": 1.02 * limit}
    # Enough steps for the best rate to take the error down a hundredfold.
    steps = scene.settings.max_steps or _affordable(scene, max(20, int(2.3 * scene.condition)))
    runs = [scene.descend(rate, steps) for rate in choices.values()]
    mesh, axes = _mesh(scene, window(scene, runs[1])), panels(ax, 3)
    for panel, (key, rate), run in zip(axes, choices.items(), runs, strict=True):
        _draw(scene, panel, mesh, run)
        ending = scene.words("ending", loss=f"{run.loss:.4g}", steps=f"{run.steps:,}")
        panel.set_title(scene.words(key, rate=f"{rate:.3g}") + "\n" + ending, fontsize="medium")
    axes[0].legend(fontsize="small")
    return axes
