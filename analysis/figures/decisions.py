"""A network's decisions beside those of its observers."""

from typing import Any

import numpy as np

from ppcnet.analysis.figures.canvas import (
    Figure,
    binned,
    colours,
    diagonal,
    plain_log,
    points,
    separate_panels,
)
from ppcnet.analysis.scoring.comparison import PICTURED_TRIALS, Comparison
from ppcnet.numerics import statistics

SCATTERED = 400


def posterior(comparison: Comparison) -> Figure:
    """The network's posterior probability and the optimal observer's, with a dot for each trial."""
    split, name = next(iter(comparison.task.scored_by.items()))
    figure, (both, apart) = separate_panels(2)
    for level, rows in comparison.pictured(split):
        optimal, network = (
            rows[["optimal/posterior", "network/posterior"]].head(SCATTERED).to_numpy().T
        )
        for ax, y in ((both, network), (apart, network - optimal)):
            ax.plot(optimal, y, ".", alpha=0.6, label=f"{level:.3g}", rasterized=True)
    if "choice" in comparison.trials:  # an estimate follows, which has a posterior too
        figure.lead = (
            "The probability of clockwise, by the network and by the optimal observer, with a "
            "dot for each trial."
        )
    diagonal(both)
    both.set(xlabel="optimal posterior", ylabel="network's posterior")
    both.legend(title=name, loc="upper left", markerscale=2, labelspacing=0.2)
    apart.axhline(0, color="0.6", linewidth=0.6, zorder=0)
    apart.set(xlabel="optimal posterior", ylabel="network − optimal posterior")
    figure.panel(
        both, "against_optimal", "One against the other. They are equal on the grey diagonal."
    )
    figure.panel(
        apart, "error", f"Their difference, on a scale that fits it. Colours are levels of {name}."
    )
    return figure


def roc_and_calibration(comparison: Comparison) -> Figure:
    """The choices against the true answers."""
    figure, (left, right) = separate_panels(2)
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
        table = binned(stated, rows["network/truth"], statistics.probability_bin(stated), 20)
        points(right, table, label=f"{level:.3g}")
    left.set(xlabel="false-alarm rate", ylabel="hit rate")
    right.set(xlabel="network's probability", ylabel="observed frequency")
    for ax, title in ((left, None), (right, name)):
        diagonal(ax)
        ax.legend(title=title, loc="lower right", labelspacing=0.2, frameon=True)
    figure.panel(
        left, "roc", "ROC curves. The network's is the broad one, and chance is the diagonal."
    )
    figure.panel(
        right,
        "calibration",
        "How often an answer was true, against the probability that the network gave it. "
        "The two are equal on the diagonal. A dot needs 20 trials.",
    )
    return figure


def by_gain_and_set_size(comparison: Comparison) -> Figure:
    """Scores of the network (broad line) and the observers, with standard errors."""
    table, titles = comparison.breakdown, comparison.task.scored_by
    splits = [s for s in titles if comparison.trials[s].nunique() > 1] or ["gain"]
    figure, axes = separate_panels(2 * len(splits), most_columns=2)
    shown = [(split, metric) for split in splits for metric in ("accuracy", "information_loss")]
    for ax, (split, metric) in zip(axes, shown, strict=True):
        names, title = comparison.responders, metric.replace("_", " ")
        for name, colour in zip(names, colours(len(names)), strict=True):
            scores = 100 * table.loc[split].xs(name, level="observer")
            if metric == "accuracy" or name != "optimal":
                line: Any = _line(name) | {"color": colour, "marker": "o", "label": name}
                ax.errorbar(scores.index, scores[metric], scores[f"{metric}_se"], **line)
        ax.set(xlabel=titles[split], ylabel=f"{title} (%)")
        if split == "set_size":
            ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        losses = table.loc[split, "information_loss"].drop("optimal", level="observer")
        if metric == "information_loss" and np.any(losses > 0):
            plain_log(ax, "y")
        ax.legend(labelspacing=0.2)
        figure.panel(ax, f"{metric}_by_{split}", f"{title.capitalize()} by {titles[split]}.")
    return figure


def _line(name: str) -> dict[str, Any]:
    return {"linewidth": 3.5, "alpha": 0.5} if name == "network" else {}
