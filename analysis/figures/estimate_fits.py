"""Fitted observers of Luu & Stocker 2018, laid over the data as in that paper."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from ppcnet.analysis.bias import correct_trials
from ppcnet.analysis.figures.canvas import (
    Figure,
    binned,
    colours,
    draw,
    ink,
    name_ticks,
    panels,
    points,
    short,
)
from ppcnet.analysis.inference.jobs import Fit
from ppcnet.analysis.models.conditions import BIN, Condition, reference_levels

DASHES: list[Any] = ["-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))]
SUBJECTS_A_FIGURE = 6


def figures(_: object, subjects: list[list[Fit]]) -> Iterator[tuple[str, Figure]]:
    """The figures of a report, from the fits of each subject in one order of models."""
    yield "goodness_of_fit", draw(goodness_of_fit, subjects)
    groups = dict.fromkeys(fits[0].subject.group for fits in subjects)
    for g, group in enumerate(groups, 1):
        members = [fits for fits in subjects if fits[0].subject.group == group]
        for i in range(0, len(members), SUBJECTS_A_FIGURE):
            shown = members[i : i + SUBJECTS_A_FIGURE]
            yield f"curves_{g}_{i // SUBJECTS_A_FIGURE + 1}", draw(curves, shown)
        for c in range(len(_conditions(members[-1][0]))):
            yield f"distributions_{g}_{c + 1}", draw(distributions, members[-1], c)
    yield "inconsistent", draw(inconsistent, subjects)


def goodness_of_fit(subjects: list[list[Fit]]) -> Figure:
    """Log likelihood of each model, between guessing and the data's own histograms (Luu & Stocker
    2018, Figure 4, supplement 1). The histograms overfit, so no model should reach them."""
    figure, ((ax,),) = panels(1, size=3)
    figure.set_figwidth(3 + 0.45 * min(len(subjects), 24))
    levels = pd.DataFrame([reference_levels(fits[0].subject.used) for fits in subjects])
    width = 0.8 / len(subjects[0])
    for m, fits in enumerate(zip(*subjects, strict=True)):
        reached = np.array([fit.row["log_likelihood"] for fit in fits]) - levels["chance"]
        x = np.arange(len(fits)) - 0.4 + (m + 0.5) * width
        ax.bar(x, reached / (levels["data"] - levels["chance"]), width, label=fits[0].model)
    ax.axhline(1, color="0.4", linewidth=0.8)
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1], ["chance", "0.25", "0.5", "0.75", "data"])
    name_ticks(ax, [fits[0].subject.title for fits in subjects])
    ax.set_ylabel("relative log likelihood")
    figure.legend(loc="outside right upper")
    return figure


def curves(subjects: list[list[Fit]]) -> Figure:
    """Choices, and bias away from the boundary on correct trials: data with standard errors (dots)
    and fits (lines), as in Luu & Stocker 2018, Figs. 3b, 4a and 7a."""
    rows = 1 + max(len(_conditions(fits[0])) for fits in subjects)
    figure, axes = panels(
        len(subjects), rows, size=2.8 if len(subjects) < 3 else 1.9, sharex="row", sharey="row"
    )
    of_level: dict[str, str] = {}
    for column, fits in zip(axes.T, subjects, strict=True):
        column[0].set(title=f"subject {short(fits[0].subject.title)}", xlabel="stimulus (°)")
        by_condition = list(zip(*map(_conditions, fits), strict=True))
        chosen = next((c for c in by_condition if not c[0].predictions.design.given), None)
        for ax, models in zip(column[1:], by_condition, strict=False):
            ax.axhline(0, color="0.6", linewidth=0.6)
            ax.set(xlabel="distance from boundary (°)", title=_design(models[0]))
            for level in models[0].levels:
                own = models[0].trials[models[0].trials["noise"] == level]
                colour = of_level.setdefault(level, colours(len(of_level) + 1)[-1])
                right = correct_trials(own)
                distance = right["bin"].abs()
                points(
                    ax,
                    binned(distance, right["bias"], distance, 3),
                    color=colour,
                    label=f"_data, noise {level}",
                )
                if models is chosen:
                    made = own.dropna(subset="choice")
                    points(
                        column[0],
                        binned(made["bin"], made["choice"] > 0, made["bin"], 3),
                        color=colour,
                        label=f"_data, noise {level}",
                    )
                for fit, model, dash in zip(fits, models, DASHES, strict=False):
                    line = {"ls": dash, "color": colour, "linewidth": 0.9}
                    line["label"] = f"_{fit.model}, noise {level}"
                    table = _at_level(model, level)
                    bias = table["bias"].groupby(table["stimulus"].abs()).mean()
                    ax.plot(bias.index, bias, **line)
                    if models is chosen:
                        column[0].plot(table["stimulus"], table["p_cw"], **line)
    for ax, name in zip(axes[:, 0], ["fraction clockwise", *["bias (°)"] * rows], strict=False):
        ax.set_ylabel(name)
    key = [
        Line2D([], [], color=c, marker="o", label=f"noise {short(n)}" if n else "data")
        for n, c in of_level.items()
    ]
    key += [
        Line2D([], [], color="0.3", ls=d, label=f.model)
        for f, d in zip(subjects[0], DASHES, strict=False)
    ]
    figure.set_figwidth(figure.get_figwidth() + 1.3)
    figure.legend(handles=key, loc="outside right upper")
    return figure


def distributions(fits: list[Fit], condition: int) -> Figure:
    """Estimates against the stimulus, in the data and under each model. Both are measured from
    the boundary, as in Luu & Stocker 2018, Figs. 3c, 5c and 6c."""
    models = [_conditions(fit)[condition] for fit in fits]
    trials, levels, first = models[0]
    shown = levels[:: -(-len(levels) // 5)]
    figure, axes = panels(len(shown), 1 + len(fits), size=1.8)
    reach = BIN * np.ceil(trials["estimate"].abs().quantile(0.995) / BIN + 1)
    edges = np.arange(-reach, reach + 0.1, BIN / 2)
    for column, level in zip(axes.T, shown, strict=True):
        own = trials[trials["noise"] == level]
        counts = np.array(
            [np.histogram(own["estimate"][own["bin"] == s], edges)[0] for s in first.stimuli]
        )
        images = [(edges[1:] - BIN / 4, counts / counts.sum(1, keepdims=True).clip(1) / (BIN / 2))]
        images += [
            (p.reports, p.observed_density[levels.index(level)].sum(1)) for _, _, p in models
        ]
        for ax, (reports, density) in zip(column, images, strict=True):
            top = images[1][1].max()
            mesh = ax.pcolormesh(
                first.stimuli,
                reports,
                density.T / top,
                cmap="Greys",
                vmin=0,
                vmax=1,
                rasterized=True,
            )
        column[0].set(title=f"noise {short(level)}" if level else "", ylim=(-reach, reach))
        column[-1].set_xlabel("stimulus (°)")
    for ax, name in zip(axes[:, 0], ["data", *(fit.model for fit in fits)], strict=True):
        ax.set_ylabel(f"{name}\nestimate (°)")
    figure.colorbar(mesh, ax=axes, label="density, relative to the first model's peak", shrink=0.6)
    figure.suptitle(f"subject {short(fits[0].subject.title)}: {_design(models[0])}")
    return figure


def inconsistent(subjects: list[list[Fit]]) -> Figure:
    """Trials whose estimate contradicts the choice. Bars are what the first model expects from
    lapses and motor noise, and dots what was observed. A cross is the share that memory noise would
    give without conditioning on the choice (Luu & Stocker 2018, Figs. 8b and 9)."""
    figure, ((ax,),) = panels(1, size=3)
    figure.set_figwidth(3 + 0.45 * min(len(subjects), 24))
    shares = 100 * pd.DataFrame([inconsistent_shares(fits[0]) for fits in subjects])
    x = np.arange(len(shares))
    ax.bar(x, shares["lapse"], 0.6, label="lapses")
    ax.bar(
        x,
        shares["motor"],
        0.6,
        bottom=shares["lapse"],
        label="motor noise"
        if subjects[0][0].values.get("guess") is None
        else "motor noise, bias, guesses",
    )
    ax.plot(x, shares["observed"], "o", color=ink(), markersize=4, label="observed")
    ax.plot(x, shares["unconditioned"], "x", color=ink(), markersize=5, label="no conditioning")
    name_ticks(ax, [fits[0].subject.title for fits in subjects])
    ax.set_ylabel("inconsistent trials (%)")
    figure.legend(loc="outside right upper")
    return figure


def inconsistent_shares(fit: Fit) -> pd.Series:
    """Observed and expected shares, over the trials that have both a choice and an estimate."""
    parts = []
    for condition in _conditions(fit):
        table = condition.predictions.table.assign(
            noise=np.repeat(condition.levels, len(condition.predictions.stimuli))
        )
        expected = table.rename(columns={"stimulus": "bin"})
        parts.append(condition.trials.dropna(subset="choice").merge(expected, on=["noise", "bin"]))
    trials = pd.concat(parts).rename(columns={"inconsistent": "inconsistent_observed"})
    trials["inconsistent_unconditioned"] = trials["inconsistent_unconditioned"].mask(
        trials["given"]
    )
    return trials.filter(like="inconsistent_").mean().rename(lambda key: key.partition("_")[2])


def _conditions(fit: Fit) -> list[Condition]:
    return [condition for part in fit.predicted for condition in part]


def _at_level(condition: Condition, level: str) -> pd.DataFrame:
    n, i = len(condition.predictions.stimuli), condition.levels.index(level)
    return condition.predictions.table.iloc[i * n : (i + 1) * n]


def _design(condition: Condition) -> str:
    design, shift = condition.predictions.design, condition.predictions.shift
    words = ["category given" if design.given else "own choice"]
    if design.remembered:
        words.append("hidden boundary")
    if shift:
        words.append(f"shift {shift:g}°")
    return ", ".join(words)
