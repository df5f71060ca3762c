"""Figures in the space of the parameters: the loss, and descent's path over it."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps

from symreg.fitting import Outcome
from symreg.plots.canvas import BLUE, INK, RED, panels
from symreg.plots.scene import Scene

_GRID = 61
_JOINED = 25


def window(scene: Scene, path: np.ndarray | None = None) -> np.ndarray:
    """Each parameter's two ends: around the minimum, out to the start and the path."""
    centre = scene.fit.theta
    reach = np.where(
        scene.start != centre, abs(scene.start - centre), abs(centre) / 2 + (centre == 0)
    )
    if path is not None:
        reach = np.clip(abs(path - centre).max(axis=0), reach, 3 * reach)
    ends = np.column_stack([centre - 1.2 * reach, centre + 1.2 * reach])
    if len(centre) == 1:  # take in the neighbouring minima
        wide = centre + reach * np.linspace(-5, 5, 501)
        loss = np.array([scene.loss(np.array([value])) for value in wide])
        dips = wide[1:-1][(loss[1:-1] < loss[:-2]) & (loss[1:-1] < loss[2:])]
        spread = np.array([*dips, *centre])
        margin = 0.25 * np.ptp(spread)
        ends[0] = min(ends[0, 0], spread.min() - margin), max(ends[0, 1], spread.max() + margin)
    return ends


def _mesh(scene: Scene, ends: np.ndarray) -> list[np.ndarray]:
    """Each parameter over a grid, and then the loss there."""
    size = 400 if len(ends) == 1 else _GRID
    grids = np.meshgrid(*(np.linspace(low, high, size) for low, high in ends))
    points = np.stack(grids, axis=-1).reshape(-1, len(ends))
    loss = np.reshape([scene.loss(point) for point in points], grids[0].shape)
    return [*grids, np.ma.masked_invalid(loss)]


def _run(scene: Scene, kind: str) -> Outcome:
    _require_few(scene, kind)
    return scene.descend(scene.rate, scene.settings.max_steps or (500 if scene.rate else 100))


def _require_few(scene: Scene, kind: str) -> None:
    scene.require(
        kind, len(scene.problem.theta) <= 2, "one or two parameters. Pin others with --set"
    )
    scene.require(kind, scene.rows or not scene.problem.columns, "data")


def _title(scene: Scene, run: Outcome, rate: float | None) -> str:
    if rate is None:
        return scene.words("derived_rate")
    return scene.words("given_rate", steps=f"{run.steps:,}", rate=f"{rate:.4g}")


def _draw(scene: Scene, ax: Any, mesh: list[np.ndarray], run: Outcome) -> None:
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
        path, best = (run.path[:, 0], run.history), (scene.fit.theta[0], scene.fit.loss)
        ax.set(ylabel=scene.words("loss"), ylim=ax.get_ylim())
    ax.set(xlabel=scene.parameter(0), xlim=(grids[0].min(), grids[0].max()))
    _mark(scene, ax, np.array(path), best)


def _mark(scene: Scene, ax: Any, path: np.ndarray, best: Any) -> None:
    # Joining every step of a long zigzag would paint the contours over.
    ax.plot(*path[:, :_JOINED], ".-", color=RED, lw=0.9, ms=4, label=scene.words("descent"))
    ax.plot(*path[:, _JOINED:], ".", color=RED, ms=3)
    ax.plot(*path[:, :1], "o", color=RED, mfc="white", label=scene.words("start"), zorder=5)
    ax.plot(
        *np.reshape(best, (-1, 1)), "*", color=INK, ms=12, label=scene.words("minimum"), zorder=6
    )


def contour(scene: Scene, ax: Any) -> list[Any]:
    run, [ax] = _run(scene, "contour"), panels(ax)
    _draw(scene, ax, _mesh(scene, window(scene, run.path)), run)
    ax.set_title(_title(scene, run, scene.rate))
    ax.legend(fontsize="small")
    return [ax]


def surface(scene: Scene, ax: Any) -> list[Any]:
    if len(scene.problem.theta) == 1:
        return contour(scene, ax)
    run, [ax] = _run(scene, "surface"), panels(ax, projection="3d")
    assert run.path is not None
    ends = window(scene, run.path)
    mesh = _mesh(scene, ends)
    ax.computed_zorder = False
    ax.plot_surface(*mesh, cmap="Blues_r", alpha=0.85, linewidth=0, rasterized=True)
    inside = np.logical_and.accumulate(((run.path >= ends[:, 0]) & (run.path <= ends[:, 1])).all(1))
    path = np.column_stack([run.path, run.history])[inside]
    _mark(scene, ax, path.T, (*scene.fit.theta, scene.fit.loss))
    ax.set(xlabel=scene.parameter(0), ylabel=scene.parameter(1), zlabel=scene.words("loss"))
    ax.locator_params(nbins=5)
    ax.zaxis.labelpad = 10
    ax.set_box_aspect(None, zoom=0.9)
    ax.set_title(_title(scene, run, scene.rate))
    ax.legend(fontsize="small", frameon=False)
    return [ax]


def rates(scene: Scene, ax: Any) -> list[Any]:
    _require_few(scene, "rates")
    scene.require("rates", scene.rates, "a loss that curves at its minimum")
    assert scene.rates
    best, limit = scene.rates
    choices = {"too_small": best / 20, "best": best, "too_large": 1.02 * limit}
    # Enough steps for the best rate to take the error down a hundredfold.
    steps = scene.settings.max_steps or int(np.clip(2.3 / max(1 - best / limit, 1e-9), 20, 10**5))
    runs = [scene.descend(rate, steps) for rate in choices.values()]
    mesh, axes = _mesh(scene, window(scene, runs[1].path)), panels(ax, 3)
    for panel, (key, rate), run in zip(axes, choices.items(), runs, strict=True):
        _draw(scene, panel, mesh, run)
        ending = scene.words("ending", loss=f"{run.loss:.4g}", steps=f"{run.steps:,}")
        panel.set_title(scene.words(key, rate=f"{rate:.3g}") + "\n" + ending, fontsize="medium")
    axes[0].legend(fontsize="small")
    return axes
