"""The look that all figures share. Nothing here touches pyplot or a global setting."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from io import BytesIO
from itertools import cycle, islice
from string import ascii_uppercase
from typing import Any, NamedTuple

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator
from PIL import Image

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777"]
DPI = 160
GUIDE = "guide"
"""The id of a line that shows no data."""
NAMED = "named"
"""The id of an axis that has names in place of numbers."""
PREFERRED: Any = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # to find room for a title, Matplotlib would measure every tick
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # text stays editable, as journals ask
}
REQUIRED: Any = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "text.parse_math": False,  # users' names stay text
    "text.usetex": False,
}


def style() -> AbstractContextManager[None]:
    """Ours, except for whatever the user has set in Matplotlib."""
    now, default = matplotlib.rcParams, matplotlib.rcParamsDefault
    ours = {key: value for key, value in PREFERRED.items() if now[key] == default[key]}
    if "font.size" not in ours:  # all text then follows the user's size
        ours = {
            key: value for key, value in ours.items() if not key.endswith(("titlesize", "fontsize"))
        }
    return matplotlib.rc_context(ours | REQUIRED)


def colours(count: int = len(COLOURS)) -> list[Any]:
    """Of the style that is in force, repeated if need be."""
    own = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
    return list(islice(cycle(own), count))


def ink() -> Any:
    """Black, or whatever colour the style writes in."""
    return matplotlib.rcParams["text.color"]


class Picture(NamedTuple):
    png: bytes
    size: tuple[int, int]
    caption: str

    @classmethod
    def of(cls, image: Image.Image, caption: str) -> "Picture":
        buffer = BytesIO()
        image.save(buffer, "png", compress_level=3)
        return cls(buffer.getvalue(), image.size, caption)


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure with a caption, which shows itself in a notebook.

    Attributes:
        lead: The part of the caption that is about the whole figure.
        cells: The left, top, right and bottom pixel of each of ``separate_panels``.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.lead = ""
        self.cells: dict[Axes, tuple[int, int, int, int]] = {}
        self._panels: dict[str, tuple[Axes, str]] = {}

    def panel(self, axes: Axes, name: str, caption: str) -> None:
        """Declare some axes to make sense on their own, so that TensorBoard shows them apart."""
        self._panels[name] = axes, caption
        axes.set_label(name)

    @property
    def caption(self) -> str:
        captions = [caption for _, caption in self._panels.values()]
        if len(captions) > 1:
            captions = [
                f"{letter}: {text}"
                for letter, text in zip(ascii_uppercase, captions, strict=False)
                if text
            ]
        return " ".join([self.lead, *captions]).strip()

    def letter_the_panels(self) -> None:
        if len(self._panels) > 1:
            for letter, (axes, caption) in zip(
                ascii_uppercase, self._panels.values(), strict=False
            ):
                if caption:
                    axes.set_title(letter, loc="left", fontweight="bold")

    @cached_property
    def png(self) -> bytes:
        return Picture.of(self._image, "").png

    @property
    def pictures(self) -> dict[str, Picture]:
        """Each panel by its name; or if none is declared, the whole figure under no name."""
        image, found = self._image, {}
        for name, (axes, caption) in self._panels.items():
            found[name] = Picture.of(image.crop(self.cells[axes]), f"{self.lead} {caption}".strip())
        return found or {"": Picture(self.png, image.size, self.caption)}

    @cached_property
    def _image(self) -> Image.Image:
        """Drawn once for the report, its folder and TensorBoard."""
        with style():
            self._lay_out()
            canvas = FigureCanvasAgg(self)
            canvas.draw()
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def pdf(self) -> bytes:
        return self.encoded("pdf", 300)

    def encoded(self, kind: str, dpi: int) -> bytes:
        buffer = BytesIO()
        with style():
            self._lay_out()
            self.savefig(buffer, format=kind, dpi=dpi)
        return buffer.getvalue()

    def _lay_out(self) -> None:
        if engine := self.get_layout_engine():  # solved once, and not at each drawing
            engine.execute(self)
            self.set_layout_engine(None)

    def _repr_png_(self) -> bytes:
        return self.encoded("png", 120)


def draw(function: Callable[..., Figure], *arguments: Any) -> Figure:
    """A function's figure in our style. Unless it writes a caption, its docstring is that."""
    with style():
        figure = function(*arguments)
        figure.letter_the_panels()
    figure.lead = figure.lead or " ".join((function.__doc__ or "").split())
    return figure


def panels(columns: int, rows: int = 1, size: float = 2.3, **shared: Any) -> tuple[Figure, Any]:
    """A figure and its ``(rows, columns)`` array of axes."""
    inches = max(3.4, size * columns + 0.4), size * rows + 0.3
    figure = Figure(figsize=inches, layout="constrained", dpi=DPI)
    FigureCanvasAgg(figure)
    options: Any = {"sharex": True, "sharey": True} | shared
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def separate_panels(
    count: int, most_columns: int = 3, colour_bars: bool = False
) -> tuple[Figure, list[Axes]]:
    """Axes that share nothing, each in a cell that is legible on one of TensorBoard's cards.

    The margins follow from the size of the text. To solve for them would take as long as to draw.
    """
    rows = -(-count // most_columns)
    columns, letter = -(-count // rows), matplotlib.rcParams["font.size"] / 72
    left, right, bottom, top = letter * np.array([6.6, 3.5 if colour_bars else 1, 4, 2.4])
    inner = np.array([2.6 if colour_bars else 2.3, 2.0])
    cell = inner + np.array([left + right, bottom + top])
    whole = cell * (columns, rows)
    figure = Figure(figsize=tuple(whole), dpi=DPI)
    FigureCanvasAgg(figure)
    for row, column in (divmod(i, columns) for i in range(count)):
        corner = cell * (column, rows - 1 - row)
        axes = figure.add_axes((*(corner + np.array([left, bottom])) / whole, *inner / whole))
        box = DPI * np.tile(cell, 2) * (column, row, column + 1, row + 1)
        figure.cells[axes] = tuple(box.astype(int).tolist())
    return figure, figure.axes


def diagonal(axes: Axes, low: float = 0, high: float = 1) -> None:
    axes.plot([low, high], [low, high], color="0.6", linewidth=0.6, zorder=0, gid=GUIDE)


def binned(x: Any, y: Any, bins: Any, at_least: int = 10) -> pd.DataFrame:
    """Mean x, mean y and the standard error of y, within each bin that has enough trials."""
    groups = pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y)}).groupby(np.asarray(bins))
    table = groups.mean().assign(se=groups["y"].sem())
    return table[groups.size() >= at_least]


def points(axes: Axes, table: pd.DataFrame, **options: Any) -> None:
    axes.errorbar(table["x"], table["y"], table["se"], fmt="o", linewidth=0.8, **options)


def short(name: str) -> str:
    return name if len(name) <= 28 else name[:27] + "…"


def name_ticks(axes: Axes, names: list[str]) -> None:
    slanted: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    options = slanted if max(map(len, names)) > 4 else {}
    axes.set_xticks(range(len(names)), list(map(short, names)), **options)
    axes.xaxis.set_gid(NAMED)


def plain_log(axes: Axes, which: str) -> None:
    """A logarithmic x or y axis, numbered without powers of ten."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high / low < 50:  # too few powers of ten to number it by
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
