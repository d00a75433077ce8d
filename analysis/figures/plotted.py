"""The numbers that a figure shows, read back from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import FillBetweenPolyCollection, QuadMesh
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.patches import StepPatch

from ppcnet.analysis.figures.canvas import GUIDE, NAMED, Figure

Series = Iterator[tuple[Any, dict[str, Any]]]
"""Whatever was drawn, with its columns."""


def plotted(figure: Figure) -> pd.DataFrame:
    """A row for each point, bar or cell: its panel and series, ``x`` and ``y`` with what they are,
    and where they apply the ``error`` either way and the ``value`` that a colour stands for."""
    tables = []
    for number, axes in enumerate(figure.axes, 1):
        if axes.get_label() == "<colorbar>":
            continue
        panel = axes.get_label() or f"{number} {axes.get_title()}".strip()
        x_is, y_is = _label(axes, "x"), _label(axes, "y")
        for i, (drawn, columns) in enumerate([*_marks(axes), *_areas(axes)], 1):
            # A leading underscore keeps a label out of the legend.
            label = str(drawn.get_label() or "")
            is_unnamed = not label or label.startswith(("_child", "_container", "_nolegend"))
            series = str(i) if is_unnamed else label.removeprefix("_")
            table = pd.DataFrame(
                {"panel": panel, "series": series, "x_is": x_is, "y_is": y_is} | columns
            )
            if axes.xaxis.get_gid() == NAMED:
                names = {i: tick.get_text() for i, tick in enumerate(axes.get_xticklabels())}
                table["x"] = table["x"].round().map(names)
            tables.append(table)
    return pd.concat(tables) if tables else pd.DataFrame()


def _label(axes: Axes, which: str) -> str:
    """Axes that share their scale are labelled only at the edge of the figure."""
    siblings = getattr(axes, f"get_shared_{which}_axes")().get_siblings(axes)
    labels = (getattr(other, f"get_{which}label")() for other in (axes, *siblings))
    return str(next(filter(None, labels), "")).rpartition("\n")[2]


def _marks(axes: Axes) -> Series:
    in_containers: set[Any] = set()
    for container in axes.containers:
        in_containers.update(container.get_children())
        if isinstance(container, BarContainer):
            x = [bar.get_center()[0] for bar in container]
            yield container, {"x": x, "y": container.datavalues}
        elif isinstance(container, ErrorbarContainer):
            line, _, bars = container.lines
            ends = bars[0].get_segments() if bars else []
            error = [np.ptp(bar[:, 1]) / 2 if len(bar) else np.nan for bar in ends]
            if line is not None:
                x, y = np.transpose(line.get_xydata())
                yield container, {"x": x, "y": y} | ({"error": error} if error else {})
    for line in axes.lines:
        is_guide = line.get_gid() == GUIDE or line.get_transform() != axes.transData
        if not (is_guide or line in in_containers):
            yield line, dict(zip("xy", np.transpose(line.get_xydata()), strict=True))


def _areas(axes: Axes) -> Series:
    drawn: Any
    for drawn in (*axes.patches, *axes.collections):
        if isinstance(drawn, StepPatch):
            heights, edges, _ = drawn.get_data()
            yield drawn, {"x": (edges[1:] + edges[:-1]) / 2, "y": heights}
        elif isinstance(drawn, FillBetweenPolyCollection) and drawn.get_paths():
            outline = pd.DataFrame(np.vstack([path.vertices for path in drawn.get_paths()]))
            low, high = (outline.groupby(0)[1].agg(end) for end in ("min", "max"))
            yield (
                drawn,
                {"x": low.index, "y": (high + low).array / 2, "error": (high - low).array / 2},
            )
        elif isinstance(drawn, QuadMesh):
            corners = np.asarray(drawn.get_coordinates())
            x, y = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2).T
            yield (
                drawn,
                {"x": x, "y": y, "value": np.ma.asarray(drawn.get_array()).filled(np.nan).ravel()},
            )
