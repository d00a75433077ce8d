"""Charts of tidy tables, for studies and for your own use."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ppcnet.analysis.figures.canvas import (
    Figure,
    colours,
    name_ticks,
    panels,
    plain_log,
    style,
)


def chart(
    table: pd.DataFrame,
    caption: str,
    x: str,
    y: str,
    by: str | None = None,
    panel: str | None = None,
    log: str = "",
    dots: Collection[str] = (),
) -> Figure:
    """Mean ± SEM of column y against x, in a colour for each ``by`` and a panel for each ``panel``.

    Args:
        log: The axes to make logarithmic, as in ``"xy"``.
        dots: Levels of ``by`` to draw without a line. An x that is text never has one.
    """
    table = table.assign(_all="")
    series, named = list(table[by or "_all"].unique()), not pd.api.types.is_numeric_dtype(table[x])
    parts = list(table.groupby(panel or "_all", sort=False))
    with style():
        figure, (axes,) = panels(len(parts), size=min(3.2, 9.5 / len(parts)), sharex=False)
        lines = {}
        for ax, (title, rows) in zip(axes, parts, strict=True):
            names = list(rows[x].unique())
            for name, own in rows.groupby(by or "_all", sort=False):
                means, i = own.groupby(x)[y].agg(["mean", "sem"]), series.index(name)
                offset = 0.6 * (i - (len(series) - 1) / 2) / len(series)
                at = [names.index(n) + offset for n in means.index] if named else means.index
                marks = (
                    "o" if named or name in dots else "o-" if len(means) < 12 and not dots else "-"
                )
                errors = None if marks == "-" else means["sem"]
                colour = colours(len(series))[i]
                lines[name] = ax.errorbar(
                    at,
                    means["mean"],
                    errors,
                    label=str(name),
                    fmt=marks,
                    color=colour,
                    markersize=4,
                )
            if named:
                name_ticks(ax, names)
                ax.set_xlim(-0.6, len(names) - 0.4)
            for axis in log:
                plain_log(ax, axis)
            ax.set(title=title, xlabel=x)
        axes[0].set_ylabel(y)
        if named:
            figure.set_figwidth(max(figure.get_figwidth(), 0.5 * table[x].nunique()))
        if by:
            figure.set_figwidth(figure.get_figwidth() + 1.5)
            figure.legend(lines.values(), map(str, lines), title=by, loc="outside right upper")
    figure.lead = caption
    return figure


def densities(images: dict[tuple[str, str], pd.DataFrame], caption: str) -> Figure:
    """Grey maps by row and column name, from tables of estimate against stimulus."""
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*images, strict=True))
    with style():
        figure, axes = panels(len(columns), len(rows), size=2.2)
        for (row, column), image in images.items():
            ax, values = axes[rows.index(row), columns.index(column)], image.to_numpy()
            top = max(np.quantile(values, 0.995), 1e-12)
            mesh = ax.pcolormesh(
                image.columns,
                image.index,
                values / top,
                cmap="Greys",
                vmin=0,
                vmax=1,
                rasterized=True,
            )
            ax.set(
                title=column if row == rows[0] else "",
                ylim=(-40, 40),
                xlabel="stimulus (°)",
                ylabel=f"{row}\nestimate (°)",
            )
            ax.label_outer()
            ax.set_label(f"{row}, {column}")
        figure.colorbar(mesh, ax=axes, label="density, relative to the panel's peak", shrink=0.6)
    figure.lead = caption
    return figure
