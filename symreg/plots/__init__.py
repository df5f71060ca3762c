"""Figures. matplotlib is imported when one is drawn."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from symreg.core.errors import OptionError, quote, suggestion
from symreg.document.blocks import Block, Figure, Playground, say
from symreg.fitting import Fit
from symreg.plots.scene import HOPELESS_CONDITION, Scene

__all__ = ["KINDS", "Scene", "draw", "figures_for"]

KINDS = {
    **dict.fromkeys(("fit", "residuals", "squares", "likelihood"), "curves"),
    **dict.fromkeys(("contour", "surface", "rates"), "landscape"),
    **dict.fromkeys(("history", "overfit", "correlation"), "learning"),
}


def draw(kind: str, scene: Scene, ax: Any = None) -> Any:
    """The matplotlib figure that holds the drawing."""
    if kind not in KINDS:
        hint = suggestion(kind, KINDS) or f" Use {', '.join(KINDS)}."
        raise OptionError(f"there is no figure {quote(kind)}.{hint}")
    from symreg.plots.canvas import finish

    with np.errstate(all="ignore"):
        return finish(getattr(import_module(f"symreg.plots.{KINDS[kind]}"), kind)(scene, ax))


def figures_for(fit: Fit, lang: str, topics: Collection[str] = ()) -> list[Block]:
    """The figures that suit a model and the topics of its derivation."""
    if not fit.converged:
        return []
    problem, scene = fit.problem, Scene(fit.problem, fit.rows, lang=lang, known=fit)
    few = len(problem.theta) <= 2
    suits = {
        "fit": bool(problem.inputs),
        "residuals": bool(problem.squares) and fit.n > 10,
        "likelihood": "likelihood" in topics and scene.is_one_curve and scene.has_one_sigma,
        "correlation": "correlation" in topics and len(problem.inputs) > 1 and not problem.levels,
        "contour": few,
        "rates": "descent" in topics
        and few
        and problem.is_quadratic
        and scene.condition < HOPELESS_CONDITION,
    }
    shown = [kind for kind, suited in suits.items() if suited]
    blocks: list[Block] = [
        Figure(kind, partial(draw, kind, scene), say(f"plot.caption.{kind}")) for kind in shown
    ]
    return [*blocks, Playground(partial(_playground, scene))] if "contour" in shown else blocks


def _playground(scene: Scene) -> dict[str, object]:
    from symreg.plots.playground import playground

    return playground(scene)
