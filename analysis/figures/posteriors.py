"""The posterior of one fit."""

from itertools import product

import numpy as np
from matplotlib.ticker import MaxNLocator

from ppcnet.analysis.figures.canvas import (
    Figure,
    colours,
    panels,
    short,
)
from ppcnet.analysis.inference.jobs import Fit

MOST = 8
"""Parameters in a corner plot."""


def corner(fit: Fit) -> Figure:
    """Draws from the posterior: each parameter alone, with its 95% interval in dashes, and each
    pair. The solid line and the large dot mark the maximum of the likelihood. A streak or a curve
    would be a ridge, along which the data cannot tell the parameters apart. At most eight
    parameters are shown."""
    assert fit.draws is not None
    free = [p for p in fit.parameters if p.name in fit.priors][:MOST]
    draws, best, names = fit.draws.head(1000).copy(), dict(fit.values), {}
    ends = {p.name: np.array([fit.row[f"{p.name}_{end}"] for end in ("low", "high")]) for p in free}
    for p in free:
        names[p.name] = short(p.name)
        if not (p.unit or p.knee) and ends[p.name][1] > 10 * ends[p.name][0]:
            names[p.name] = f"log₁₀ {names[p.name]}"
            for held in (draws, best, ends):
                held[p.name] = np.log10(held[p.name])  # type: ignore[assignment]
    figure, axes = panels(
        len(free), len(free), size=1.3 if len(free) > 3 else 1.8, sharex="col", sharey=False
    )
    for (i, y), (j, x) in product(enumerate(names), repeat=2):
        ax = axes[i, j]
        if j > i:
            ax.remove()
            continue
        ax.set_label(names[x] if i == j else f"{names[y]} against {names[x]}")
        if i == j:
            ax.stairs(
                *np.histogram(draws[x], 25), color=colours()[0], fill=True, alpha=0.6, label="draws"
            )
            ax.axvline(best[x], color=colours()[1])
            for end in ends[x]:
                ax.axvline(end, color="0.3", linestyle="--", linewidth=0.7)
        else:
            ax.plot(
                draws[x], draws[y], ".", markersize=2, alpha=0.3, rasterized=True, label="draws"
            )
            ax.plot(best[x], best[y], "o", color=colours()[1], markersize=4, label="maximum")
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.yaxis.set_major_locator(MaxNLocator(3))
        if j or not i:
            ax.set_yticks([])
        ax.set(
            xlabel=names[x] if i == len(free) - 1 else "", ylabel=names[y] if i and not j else ""
        )
    figure.suptitle(f"subject {short(fit.subject.title)}, {short(fit.model)}")
    return figure
