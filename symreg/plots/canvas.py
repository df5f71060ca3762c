"""Axes to draw on, colours and fonts. Nothing here touches matplotlib's global state."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import get_cachedir
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, LogLocator, NullFormatter

from symreg.core.errors import OptionError, printable
from symreg.document import picture
from symreg.document.escapes import KOREAN

# Okabe and Ito's palette, which readers with any colour vision can tell apart.
BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
COLOURS = (BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9")
INK = "#333333"
_NARROW = 100  # a ratio of values within which powers of ten would give too few ticks
_MARGIN = 0.08  # of the range of the points, on each side

_KOREAN_FONTS = (
    "NanumGothic",
    "Malgun Gothic",
    "Apple SD Gothic Neo",
    "AppleGothic",
    "Noto Sans KR",
    "Noto Sans CJK KR",
    "Noto Sans CJK JP",
    "UnDotum",
)


class Canvas(Figure):
    """A figure that shows itself in Jupyter without pyplot."""

    def _repr_png_(self) -> bytes:
        return picture(self, "png")


def panels(ax: Any, count: int = 1, projection: str | None = None) -> list[Any]:
    """The user's axes, or as many new ones as the figure needs."""
    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) != count or any((a.name == "3d") != (projection == "3d") for a in given):
            kind = ' with projection="3d"' if projection else ""
            raise OptionError(f"this figure needs {count} axes{kind} in ax.")
        return given
    across = count if count <= 3 else math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    size = (6.4, 4.8 if projection else 4.2) if count == 1 else (1 + 3.3 * across, 0.7 + 3.2 * down)
    figure = Canvas(size, layout="constrained")
    made = [figure.add_subplot(down, across, k + 1, projection=projection) for k in range(count)]
    for axes in made if not projection else ():
        axes.spines[["top", "right"]].set_visible(False)
    return made


def tick_labels(names: Iterable[str]) -> list[str]:
    """Names short enough to leave room for the picture. Both ends stay, to tell them apart."""
    return [n if len(n) <= 20 else f"{n[:11]}…{n[-8:]}" for n in map(printable, names)]


def logarithmic(ax: Any, axis: str, values: np.ndarray) -> None:
    """Make an axis logarithmic. If the values reach zero, it is linear near zero."""
    rescaled, sizes = getattr(ax, f"set_{axis}scale"), abs(values[values != 0])
    if values.min() > 0 or not len(sizes):
        rescaled("log" if len(sizes) else "linear")
        if len(sizes) and sizes.max() < _NARROW * sizes.min():
            own = getattr(ax, f"{axis}axis")
            own.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
            own.set_major_formatter("{x:g}")
            own.set_minor_formatter(NullFormatter())
        return
    least = 10 ** np.floor(np.log10(sizes.min()))
    rescaled("symlog", linthresh=least, linscale=0.5)


def rescale(ax: Any, xscale: str | None, yscale: str | None) -> None:
    """Give the axes the scales that were asked for. The dots, or else the lines, set the range."""
    dots = [part.get_offsets() for part in ax.collections if isinstance(part, PathCollection)]
    lines = [line.get_xydata() for line in ax.lines if line.get_transform() == ax.transData]
    dots += [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    points = np.vstack(dots or lines or [np.ones((1, 2))])
    for axis, scale, values in zip("xy", (xscale, yscale), np.asarray(points).T, strict=True):
        own = getattr(ax, f"{axis}axis")
        is_of_levels = isinstance(own.get_major_locator(), FixedLocator)
        if not scale or is_of_levels or (scale == "linear") == (own.get_scale() == "linear"):
            continue
        values = values[np.isfinite(values)]
        logarithmic(ax, axis, values) if scale == "log" else ax.set(**{f"{axis}scale": scale})
        transform = own.get_transform()
        low, high = transform.transform(np.array([values.min(), values.max()]))
        ends = np.array([low, high]) + np.array([-1, 1]) * _MARGIN * (high - low or 1)
        ax.set(**{f"{axis}lim": transform.inverted().transform(ends)})


def finish(axes: list[Any]) -> Figure:
    """Wrap long labels, keep dollar signs as text, and give Korean a font that has it."""
    for label in (axis.label for ax in axes for axis in (ax.xaxis, ax.yaxis)):
        room = (36 if axes[1:] else 50) * (0.7 if KOREAN.search(label.get_text()) else 1)
        label.set_text(textwrap.fill(label.get_text(), int(room), max_lines=3, placeholder=" …"))
    legends = axes[0].figure.legends
    for text in (text for part in (*axes, *legends) for text in part.findobj(Text)):
        if "$" in text.get_text() and not text.get_text().startswith(r"$\mathdefault"):
            text.set_parse_math(False)
        if KOREAN.search(text.get_text()):
            text.set_fontfamily([*text.get_fontfamily(), *_korean_families()])
    return axes[0].get_figure()


def _korean_families() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    if found := [family for family in _KOREAN_FONTS if family in installed]:
        return found
    raise OptionError(
        "Korean labels need a Korean font. Install NanumGothic (Debian: fonts-nanum), "
        f"and delete matplotlib's font list in {get_cachedir()}."
    )
