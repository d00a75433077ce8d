"""Fitted observers who estimate a value, laid over the errors in the data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ppcnet.analysis.figures.canvas import Figure, draw, panels
from ppcnet.analysis.figures.rule_fits import model_comparison
from ppcnet.analysis.inference.jobs import Fit

PANELS = 6
BINS = 31


def figures(_: object, subjects: list[list[Fit]]) -> Iterator[tuple[str, Figure]]:
    """The figures of a report, from the fits of each subject in one order of models."""
    if len(subjects[0]) > 1:
        yield "model_comparison", draw(model_comparison, subjects)
    yield "errors", draw(errors, subjects)


def errors(subjects: list[list[Fit]]) -> Figure:
    """Errors of the reports (grey), and of each fitted model on the same displays (lines), as a
    mean over subjects. A model that describes the data follows both the peak and the tails."""
    tables = {
        fits[0].model: pd.concat(
            t.assign(subject=i) for i, f in enumerate(fits) for t in f.predicted
        )
        for fits in zip(*subjects, strict=True)
    }
    data = next(iter(tables.values())).query("observed")
    sizes = np.unique(data["set size"])
    sizes = sizes[:: -(-len(sizes) // PANELS)]
    edges = data["error"].abs().quantile(0.995) * np.linspace(-1, 1, BINS + 1)

    def density(rows: pd.DataFrame, size: int) -> np.ndarray:
        each = rows[rows["set size"] == size].groupby("subject")["error"]
        shares = [np.histogram(own, edges)[0] / len(own) for _, own in each]
        return np.asarray(np.mean(shares, 0) / np.diff(edges))

    figure, (axes,) = panels(len(sizes), size=2.6)
    for ax, size in zip(axes, sizes, strict=True):
        ax.stairs(density(data, size), edges, fill=True, color="0.8", label="data")
        for model, rows in tables.items():
            ax.plot(
                (edges[1:] + edges[:-1]) / 2, density(rows[~rows["observed"]], size), label=model
            )
        ax.set(title=f"set size {size}", xlabel="estimate − true value (°)")
    axes[0].set_ylabel("density (1/°)")
    figure.set_figwidth(figure.get_figwidth() + 1.3)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
