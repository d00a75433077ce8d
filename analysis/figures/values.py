"""A network's plain estimates."""

import torch

from ppcnet.analysis.figures.canvas import Figure, panels
from ppcnet.analysis.scoring.comparison import Comparison


def estimates(comparison: Comparison) -> Figure:
    """The network's estimate less the optimal one, with a dot for each trial."""
    figure, ((ax,),) = panels(1, size=3.2)
    for gain, rows in comparison.pictured("gain"):
        optimal, network = rows[["optimal/estimate", "network/estimate"]].head(400).to_numpy().T
        apart = comparison.task.population.space.wrap(torch.from_numpy(network - optimal)).numpy()
        ax.plot(optimal, apart, ".", alpha=0.5, label=f"{gain:.3g}", rasterized=True)
    ax.set(xlabel="optimal estimate (°)", ylabel="network − optimal estimate (°)")
    figure.legend(title="mean gain", loc="outside right upper")
    return figure
