"""What a network has learned."""

import numpy as np
import torch

from ppcnet.analysis.comparison import Comparison
from ppcnet.analysis.figures.canvas import Sheet, panels
from ppcnet.layers import Linear
from ppcnet.populations import CirclePopulation


def weights(comparison: Comparison) -> Sheet:
    """First-layer weights over the preferred stimulus of the input neurons, a row for each unit.
    A unit that reads the likelihood is a sinusoid on the circle, or a ramp on the line."""
    population = comparison.task.population
    n = population.neurons
    preferred = population.space.wrap(population.preferred)
    order = preferred.argsort()
    stimuli = comparison.task.span * torch.linspace(-1, 1, 25)
    order = order[population.tuning(stimuli).amax(0)[order] > 0.05]  # the rest hardly ever fire
    shown, inputs = preferred[order].numpy(), {}
    for name, stage in comparison.network.named_children():
        if name in ("items", "hidden", "sensory", "recall"):
            first = next(layer for layer in stage.modules() if isinstance(layer, Linear))
            matrix = first.weight_and_bias()[0].detach()[:, : comparison.network.wiring["neurons"]]
            for i, part in enumerate(matrix.split(n, 1), 1):
                inputs[name if matrix.shape[1] == n else f"display {i}"] = part[:, order].numpy()
    sheet, axes = panels(len(inputs), size=3.2)
    limit = max(np.abs(part).max() for part in inputs.values())
    for ax, (name, part) in zip(axes[0], inputs.items(), strict=True):
        units = np.arange(1, len(part) + 1)
        mesh = ax.pcolormesh(shown, units, part, cmap="RdBu_r", vmin=-limit, vmax=limit)
        feature = "orientation" if isinstance(population, CirclePopulation) else "stimulus"
        ax.set(title=name if len(inputs) > 1 else "", xlabel=f"preferred {feature} (°)")
    axes[0, 0].set_ylabel("unit")
    sheet.colorbar(mesh, ax=axes[0], label="weight")
    return sheet
