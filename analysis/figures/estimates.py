"""A network's choices and estimates, drawn as Luu & Stocker 2018 draw people's."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ppcnet.analysis.bias import away_from_boundary
from ppcnet.analysis.figures.canvas import (
    Figure,
    binned,
    colours,
    ink,
    panels,
    points,
    separate_panels,
)
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.tasks import SelfConsistent

STEP = 3.0
"""Degrees in a bin of stimuli."""


def psychometric(comparison: Comparison) -> Figure:
    """How often the network (dots) and the optimal observer (lines) choose clockwise."""
    figure, ((ax,),) = panels(1, size=3)
    for (sigma, rows), colour in zip(comparison.pictured("sigma_sensory"), colours(), strict=False):
        theta, bins = rows["stimulus"], (rows["stimulus"] / STEP).round()
        observer = binned(theta, (1 + np.sign(rows["optimal/score"])) / 2, bins)
        ax.plot(observer["x"], observer["y"], color=colour, label=f"_observer, {sigma:g}°")
        points(
            ax, binned(theta, rows["network/score"] > 0, bins), color=colour, label=f"{sigma:g}°"
        )
    ax.set(xlabel="stimulus (° from the boundary)", ylabel="fraction clockwise")
    ax.plot([], [], "o", color=ink(), label="network")
    ax.plot([], [], color=ink(), label="observer")
    ax.legend(title="sensory noise")
    return figure


def bias(comparison: Comparison) -> Figure:
    """Bias of the estimate away from the boundary, on trials with a correct choice. Dots are the
    network, with standard errors, and lines are the observers. Both sides are taken together."""
    levels = comparison.pictured("sigma_sensory")
    figure, axes = separate_panels(len(levels))
    for ax, (sigma, rows) in zip(axes, levels, strict=True):
        correct = rows[rows["choice"] * rows["stimulus"] > 0]
        distance = correct["stimulus"].abs()
        ax.axhline(0, color="0.6", linewidth=0.6)
        for name in comparison.responders:
            away = away_from_boundary(
                correct["stimulus"], correct["choice"], correct[f"{name}/estimate"]
            )
            table = binned(distance, away, distance // STEP)
            if name == "network":
                points(ax, table, label=name, zorder=3)
            else:
                ax.plot(table["x"], table["y"], label=name)
        ax.set(xlabel="distance from the boundary (°)", ylabel="bias (°)")
        _name_by_noise(figure, ax, sigma)
    return figure


def distributions(comparison: Comparison) -> Figure:
    """How often each estimate follows each stimulus, for the network and for two observers. Both
    are measured from the boundary."""
    levels = comparison.pictured("sigma_sensory")
    names = comparison.responders[:3]
    figure, axes = panels(len(levels), len(names), size=2)
    edges = _edges(comparison)
    for column, (sigma, rows) in zip(axes.T, levels, strict=True):
        for ax, name in zip(column, names, strict=True):
            counts = np.histogram2d(rows[f"{name}/estimate"], rows["stimulus"], edges)[0]
            relative = counts / max(np.quantile(counts, 0.995), 1)
            mesh = ax.pcolormesh(
                edges, edges, relative, cmap="Greys", vmin=0, vmax=1, rasterized=True
            )
            ax.set_label(f"{name}, {sigma:g}°")
        column[0].set_title(f"sensory noise {sigma:g}°")
        column[-1].set_xlabel("stimulus (°)")
    for ax, name in zip(axes[:, 0], names, strict=True):
        ax.set_ylabel(f"{name}\nestimate (°)")
    figure.colorbar(mesh, ax=axes, label="trials, relative to the panel's peak", shrink=0.5)
    return figure


def near_boundary(comparison: Comparison) -> Figure:
    """The estimates of stimuli within 3° of the boundary. The network's are filled in."""
    levels = comparison.pictured("sigma_sensory")
    figure, axes = separate_panels(len(levels))
    edges = _edges(comparison)
    for ax, (sigma, rows) in zip(axes, levels, strict=True):
        near: pd.DataFrame = rows[rows["stimulus"].abs() < STEP]
        for name, colour in zip(comparison.responders, colours(), strict=False):
            counts = np.histogram(near[f"{name}/estimate"], edges)[0]
            density = counts / (max(len(near), 1) * np.diff(edges))
            filled = name == "network"
            ax.stairs(density, edges, label=name, color=colour, fill=filled, alpha=1 - 0.6 * filled)
        ax.set(xlabel="estimate (° from the boundary)", ylabel="density (1/°)")
        ax.margins(y=0.5)  # room for the legend
        _name_by_noise(figure, ax, sigma)
    return figure


def _name_by_noise(figure: Figure, ax: Axes, sigma: float) -> None:
    ax.set_title(f"sensory noise {sigma:g}°")
    ax.legend(loc="upper right", labelspacing=0.2)
    figure.panel(ax, f"noise_{sigma:g}", "")


def _edges(comparison: Comparison) -> np.ndarray:
    reach = cast(SelfConsistent, comparison.task).prior.reach
    return np.linspace(-reach, reach, 61)
