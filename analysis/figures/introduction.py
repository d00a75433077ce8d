"""What a report opens with: one trial, and the network that answers it."""

from textwrap import fill

import numpy as np
import torch
from matplotlib.ticker import MaxNLocator

from ppcnet.analysis.figures.canvas import GUIDE, Figure, colours, draw, ink, panels
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.networks.recording import layers

MOST_ROWS = 32
MOST_BOXES = 8


def figures(probe: Probe) -> dict[str, Figure]:
    return {figure.__name__: draw(figure, probe) for figure in (trial, network)}


def trial(probe: Probe) -> Figure:
    """The spike counts of one trial, with a row for each population of input neurons. A dot marks
    the stimulus that drove it, which the network is not told."""
    population = probe.task.population
    shown = list(probe.task.first_trial(probe.trials).items())[:MOST_ROWS]
    counts = torch.stack([own for _, (own, _) in shown])
    stimuli = population.space.wrap(torch.stack([stimulus for _, (_, stimulus) in shown]))
    preferred, order = population.space.wrap(population.preferred).sort()
    figure, ((ax,),) = panels(1, size=2.4)
    figure.set_figwidth(4.6)
    if probe.task.unfolds_in_time:
        figure.lead = (
            "The spike counts of the sensory neurons on one trial, with a row for each step. A dot "
            "marks the true stimulus, which the network is not told."
        )
    rows = np.arange(len(shown)) + 1
    centres = np.pad(preferred.numpy(), 1, "reflect", reflect_type="odd")
    edges = (centres[1:] + centres[:-1]) / 2
    mesh = ax.pcolormesh(
        edges,
        np.arange(len(rows) + 1) + 0.5,
        counts[:, order].numpy(),
        cmap="Blues",
        vmin=0,
        rasterized=True,
    )
    ax.plot(stimuli.numpy(), rows, "o", color=colours()[1], markersize=5, label="stimulus")
    every = -(-len(rows) // 8)
    ax.set_yticks(rows[::every], [name for name, _ in shown[::every]])
    ax.set(xlabel="neuron's preferred stimulus (°)", ylim=(len(rows) + 0.5, 0.5))
    figure.colorbar(mesh, label="spikes", ticks=MaxNLocator(5, integer=True))
    return figure


def network(probe: Probe) -> Figure:
    """The way from the spike counts to the answer."""
    figure, ((ax,),) = panels(1)
    if probe.has_our_layers:
        stages = probe.network.outline
    else:
        figure.lead = "The parts of the module, in the order in which they give their outputs."
        parts = layers(probe.network)
        stages = [
            f"{name}: {type(parts[name.partition('[')[0]]).__name__}, {x.shape[-1]} wide"
            for name, x in probe.rates.items()
            if x.ndim > 1
        ]
    if len(stages) > MOST_BOXES:
        stages = [*stages[: MOST_BOXES - 2], "…", stages[-1]]
    stages = ["spike counts", *stages]
    figure.set_size_inches(4.2, max(2.7, 0.46 * len(stages)))
    ax.set(xlim=(-1, 1), ylim=(len(stages) - 0.5, -0.5))
    ax.set_axis_off()
    box = {
        "boxstyle": "round,pad=0.35",
        "facecolor": figure.get_facecolor(),
        "edgecolor": colours()[0],
    }
    for i, stage in enumerate(stages):
        ax.text(0, i, fill(stage, 62), ha="center", va="center", bbox=box)
    ax.plot([0, 0], [0, len(stages) - 1], color=ink(), linewidth=0.8, gid=GUIDE)
    ax.plot(np.zeros(len(stages) - 1), np.arange(0.5, len(stages) - 1), "v", color=ink(), gid=GUIDE)
    return figure
