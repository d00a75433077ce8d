"""The confusion matrix of model recovery."""

import numpy as np
import pandas as pd

from ppcnet.analysis.figures.canvas import Figure, name_ticks, panels


def confusion(shares: pd.DataFrame, margins: pd.DataFrame) -> Figure:
    """A design tells the models apart if the left diagonal is full and the numbers on the right
    are well above 10. A rival that comes within a few units would fit real subjects as well."""
    figure, (axes,) = panels(2, size=1.8 + 0.4 * len(shares))
    shown = (("best by AIC (%)", 100 * shares, 100), ("AIC above the true model", margins, 30))
    for ax, (title, table, top) in zip(axes, shown, strict=True):
        places = (np.arange(n) for n in table.shape[::-1])
        mesh = ax.pcolormesh(*places, table, cmap="Blues", vmin=0, vmax=top)
        figure.colorbar(mesh, label=title)
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            colour = "white" if value > top / 2 else "black"
            ax.text(column, row, round(value), ha="center", va="center", color=colour)
        name_ticks(ax, list(table.columns))
        ax.set(label=title, xlabel="fitted model")
    axes[0].set_yticks(range(len(shares)), shares.index)
    axes[0].set(ylabel="simulated model", ylim=(len(shares) - 0.5, -0.5))
    figure.set_figwidth(figure.get_figwidth() + 1.5)
    return figure
