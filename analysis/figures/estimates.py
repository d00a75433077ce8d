"""A network's choices and estimates, drawn as Luu & Stocker 2018 draw people's."""

from typing import cast

import numpy as np
import pandas as pd

from ppcnet.analysis.bias import away_from_boundary
from ppcnet.analysis.figures.canvas import COLOURS, Figure, binned, panels, points
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.tasks import SelfConsistent

STEP = 3.0
"""Degrees in a bin of stimuli."""


def psychometric(comparison: Comparison) -> Figure:
    """Clockwise choices of the network (dots) and of the observer (lines). Noise flattens both
    alike (Luu & Stocker 2018, Fig. 1c)."""
    figure, ((ax,),) = panels(1, size=3)
    for (sigma, rows), colour in zip(comparison.pictured("sigma_sensory"), COLOURS, strict=False):
        theta, bins = rows["stimulus"], (rows["stimulus"] / STEP).round()
        observer = binned(theta, (1 + np.sign(rows["optimal/score"])) / 2, bins)
        ax.plot(observer["x"], observer["y"], color=colour)
        points(
            ax, binned(theta, rows["network/score"] > 0, bins), color=colour, label=f"{sigma:g}°"
        )
    ax.set(xlabel="stimulus (°)", ylabel="fraction clockwise")
    ax.legend(title="sensory noise")
    return figure


def bias(comparison: Comparison) -> Figure:
    """Bias away from the boundary on correct trials, both sides together. The network should be
    repelled as the self-consistent observer is (Figs. 1c and 3b)."""
    levels = comparison.pictured("sigma_sensory")
    figure, axes = panels(len(levels), size=2.5)
    for ax, (sigma, rows) in zip(axes[0], levels, strict=True):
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
        ax.set(title=f"sensory noise {sigma:g}°", xlabel="distance from boundary (°)")
    axes[0, 0].set_ylabel("bias (°)")
    axes[0, 0].legend()
    return figure


def distributions(comparison: Comparison) -> Figure:
    """Estimates against the stimulus; darker is more frequent. Conditioning on the choice empties
    a band about the boundary, and the independent observer leaves none (Figs. 1d and 3c)."""
    levels = comparison.pictured("sigma_sensory")
    names = comparison.responders[:3]
    figure, axes = panels(len(levels), len(names), size=2)
    edges = _edges(comparison)
    for column, (sigma, rows) in zip(axes.T, levels, strict=True):
        for ax, name in zip(column, names, strict=True):
            counts = np.histogram2d(rows[f"{name}/estimate"], rows["stimulus"], edges)[0]
            extent = (edges[0], edges[-1]) * 2
            top = np.quantile(counts, 0.995)
            ax.imshow(counts, origin="lower", extent=extent, cmap="Greys", vmin=0, vmax=max(top, 1))
        column[0].set_title(f"sensory noise {sigma:g}°")
        column[-1].set_xlabel("stimulus (°)")
    for ax, name in zip(axes[:, 0], names, strict=True):
        ax.set_ylabel(f"{name}\nestimate (°)")
    return figure


def near_boundary(comparison: Comparison) -> Figure:
    """Estimates of stimuli within 3° of the boundary. Self-consistency splits them into two
    modes, one for each choice."""
    levels = comparison.pictured("sigma_sensory")
    figure, axes = panels(len(levels), size=2.5)
    edges = _edges(comparison)
    for ax, (sigma, rows) in zip(axes[0], levels, strict=True):
        near: pd.DataFrame = rows[rows["stimulus"].abs() < STEP]
        for name, colour in zip(comparison.responders, COLOURS, strict=False):
            counts = np.histogram(near[f"{name}/estimate"], edges)[0]
            density = counts / (max(len(near), 1) * np.diff(edges))
            filled = name == "network"
            ax.stairs(density, edges, label=name, color=colour, fill=filled, alpha=1 - 0.6 * filled)
        ax.set(title=f"sensory noise {sigma:g}°", xlabel="estimate (°)")
    axes[0, 0].set_ylabel("density (1/°)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _edges(comparison: Comparison) -> np.ndarray:
    reach = cast(SelfConsistent, comparison.task).prior.reach
    return np.linspace(-reach, reach, 61)
