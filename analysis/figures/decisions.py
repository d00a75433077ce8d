"""A network's decisions beside those of its observers."""

import numpy as np

from ppcnet.analysis.figures.canvas import (
    COLOURS,
    Figure,
    binned,
    diagonal,
    panels,
    plain_log,
    points,
)
from ppcnet.analysis.scoring.comparison import PICTURED_TRIALS, Comparison
from ppcnet.numerics import statistics

SCATTERED = 1500


def posterior(comparison: Comparison) -> Figure:
    """The network's posterior against the optimal one, a dot for each trial (as in Ma et al.
    2015, Fig. 6B). An optimal network keeps to the diagonal at every gain."""
    split, name = next(iter(comparison.task.scored_by.items()))
    levels = comparison.pictured(split)
    figure, axes = panels(len(levels), size=1.9)
    for ax, (level, rows) in zip(axes[0], levels, strict=True):
        shown = rows.head(SCATTERED)
        diagonal(ax)
        ax.plot(
            shown["optimal/posterior"], shown["network/posterior"], ".", alpha=0.4, rasterized=True
        )
        ax.set(title=f"{name}: {level:.3g}", xlabel="optimal posterior")
    axes[0, 0].set_ylabel("network posterior")
    return figure


def roc_and_calibration(comparison: Comparison) -> Figure:
    """Left: the network's ROC curve should cover the optimal one. Right: how often an event
    happens, against the probability that the network gave it, should lie on the diagonal."""
    figure, ((left, right),) = panels(2, size=3, sharex=False, sharey=False)
    trials = comparison.trials.head(PICTURED_TRIALS)
    names = [column.removesuffix("/score") for column in trials if column.endswith("/score")]
    for name in names:
        curve = statistics.roc(
            trials[f"{name}/score"].to_numpy(), trials[f"{name}/truth"].to_numpy()
        )
        left.plot(*curve, label=name, **_line(name))
    split, name = next(iter(comparison.task.scored_by.items()))
    for level, rows in comparison.pictured(split):
        stated = rows["network/confidence"].to_numpy()
        table = binned(stated, rows["network/truth"], statistics.probability_bin(stated), 50)
        points(right, table, label=f"{level:.3g}")
    left.set(xlabel="false-alarm rate", ylabel="hit rate")
    right.set(xlabel="network's probability", ylabel="observed frequency")
    for ax, title in ((left, None), (right, name)):
        diagonal(ax)
        ax.legend(title=title, loc="lower right")
    return figure


def by_gain_and_set_size(comparison: Comparison) -> Figure:
    """Accuracy and information loss, with standard errors. A rule's loss is the least that any
    rising function of its decision variable leaves."""
    table, titles = comparison.breakdown, comparison.task.scored_by
    splits = [s for s in titles if comparison.trials[s].nunique() > 1] or ["gain"]
    figure, axes = panels(2, len(splits), size=2.9, sharex=False, sharey=False)
    for row, split in zip(axes, splits, strict=True):
        for ax, metric in zip(row, ("accuracy", "information_loss"), strict=True):
            for name, colour in zip(comparison.responders, COLOURS * 3, strict=False):
                scores = 100 * table.loc[split].xs(name, level="observer")
                if metric == "accuracy" or name != "optimal":
                    style = _line(name) | {"color": colour, "marker": "o", "label": name}
                    ax.errorbar(scores.index, scores[metric], scores[f"{metric}_se"], **style)
            ax.set(xlabel=titles[split], ylabel=f"{metric.replace('_', ' ')} (%)")
            if split == "set_size":
                ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        if np.any(table.loc[split, "information_loss"].drop("optimal", level="observer") > 0):
            plain_log(row[1], "y")
    axes[0, 0].legend()
    return figure


def _line(name: str) -> dict[str, object]:
    return {"linewidth": 3.5, "alpha": 0.5} if name == "network" else {}
