"""The look that all figures share. Nothing here touches pyplot or a global setting."""

from collections.abc import Callable
from functools import cached_property
from io import BytesIO
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777"]
DPI = 200
STYLE: Any = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # text stays editable, as journals ask
    "text.parse_math": False,  # users' names stay text
}


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure with a caption, which shows itself in a notebook."""

    caption = ""

    @cached_property
    def png(self) -> bytes:
        """Drawn once for the report, its folder and TensorBoard."""
        return self.encoded("png", DPI)

    def encoded(self, kind: str, dpi: int) -> bytes:
        buffer = BytesIO()
        with matplotlib.rc_context(STYLE):
            if engine := self.get_layout_engine():  # solved once, and not at each drawing
                engine.execute(self)
                self.set_layout_engine(None)
            self.savefig(buffer, format=kind, dpi=dpi)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png", 120)


def draw(function: Callable[..., Figure], *arguments: Any) -> Figure:
    """A function's figure in our style, with its docstring as the caption."""
    with matplotlib.rc_context(STYLE):
        figure = function(*arguments)
    figure.caption = " ".join((function.__doc__ or "").split())
    return figure


def panels(columns: int, rows: int = 1, size: float = 2.3, **shared: Any) -> tuple[Figure, Any]:
    """A figure and its ``(rows, columns)`` array of axes."""
    inches = max(3.4, size * columns + 0.4), size * rows + 0.3
    figure = Figure(figsize=inches, layout="constrained")
    FigureCanvasAgg(figure)
    options: Any = {"sharex": True, "sharey": True} | shared
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def diagonal(axes: Axes, low: float = 0, high: float = 1) -> None:
    axes.plot([low, high], [low, high], color="0.6", linewidth=0.6, zorder=0)


def binned(x: Any, y: Any, bins: Any, at_least: int = 10) -> pd.DataFrame:
    """Mean x, mean y and the standard error of y, within each bin that has enough trials."""
    groups = pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y)}).groupby(np.asarray(bins))
    table = groups.mean().assign(se=groups["y"].sem())
    return table[groups.size() >= at_least]


def points(axes: Axes, table: pd.DataFrame, **style: Any) -> None:
    axes.errorbar(table["x"], table["y"], table["se"], fmt="o", linewidth=0.8, **style)


def short(name: str) -> str:
    return name if len(name) <= 28 else name[:27] + "…"


def name_ticks(axes: Axes, names: list[str]) -> None:
    slanted: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    style = slanted if max(map(len, names)) > 4 else {}
    axes.set_xticks(range(len(names)), list(map(short, names)), **style)


def plain_log(axes: Axes, which: str) -> None:
    """A logarithmic x or y axis, numbered without powers of ten."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high / low < 50:  # too few powers of ten to number it by
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
