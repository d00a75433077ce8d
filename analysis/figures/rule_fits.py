"""Fitted decision rules, laid over the data as in Ma et al. 2015."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from scipy.special import ndtr, ndtri

from ppcnet.analysis.auc import auc_by_external_noise
from ppcnet.analysis.data.designs import as_shown
from ppcnet.analysis.figures.canvas import (
    Figure,
    colours,
    draw,
    ink,
    name_ticks,
    panels,
    plain_log,
    points,
)
from ppcnet.analysis.inference.fixing import rule_of
from ppcnet.analysis.inference.jobs import Fit
from ppcnet.distributions import Gaussian
from ppcnet.noise import MeasurementNoise
from ppcnet.tasks import DecisionTask, Search

WORDS = {
    ("target_present", 0): "absent",
    ("target_present", 1): "present",
    ("category", -1): "counterclockwise",
    ("category", 1): "clockwise",
}
BINS = 9
FEWEST = 10
"""Trials behind a dot."""


def figures(task: DecisionTask, subjects: list[list[Fit]]) -> Iterator[tuple[str, Figure]]:
    """The figures of a report, from the fits of each subject in one order of models."""
    tables = {
        fits[0].model: pd.concat(
            [t.assign(subject=fit.subject.title) for fit in fits for t in fit.predicted],
            ignore_index=True,
        )
        for fits in zip(*subjects, strict=True)
    }
    if len(tables) > 1:
        yield "model_comparison", draw(model_comparison, subjects)
    yield "curves", draw(curves, task, tables)
    if "distractor (°)" in next(iter(tables.values())):
        yield "surface", draw(surface, tables)
    if "auc" in task.own_figures:
        yield "auc", draw(auc, task, subjects)


def model_comparison(subjects: list[list[Fit]]) -> Figure:
    """Log marginal likelihood of the first model less each other. Bars above 3 to 5 are strong
    evidence for the first, and the last group is the mean with its SEM."""
    figure, ((ax,),) = panels(1, size=3)
    figure.set_figwidth(3.5 + 0.35 * min(len(subjects), 24))
    scores = pd.DataFrame(
        [{f.model: f.row["log_marginal_likelihood"] for f in fits} for fits in subjects]
    )
    people = [fits[0].subject.name for fits in subjects]
    first, *others = scores
    width, x = 0.8 / len(others), np.arange(len(subjects) + 1)
    for m, name in enumerate(others):
        lead = scores[first] - scores[name]
        by_person = lead.groupby(people).sum()
        errors = [np.nan] * len(lead) + [by_person.sem()]
        ax.bar(
            x - 0.4 + (m + 0.5) * width, [*lead, by_person.mean()], width, yerr=errors, label=name
        )
    ax.axhline(0, color="0.4", linewidth=0.8)
    name_ticks(ax, [fits[0].subject.title for fits in subjects] + ["mean"])
    ax.set(xlabel="subject", ylabel=f"lead of {first} (log marginal likelihood)")
    figure.legend(loc="outside right upper", title="over")
    return figure


def curves(task: DecisionTask, tables: dict[str, pd.DataFrame]) -> Figure:
    """Data (dots) and fits (shaded), as mean ± SEM over subjects, or over trials for one subject
    (Ma et al. 2015, Figs. 3 to 5). A dot that would rest on under 10 trials is left out."""
    first = next(iter(tables.values()))
    varying = [
        name
        for name in first.columns.drop(["answer", "observed", "predicted", "subject"])
        if first[name].nunique() > 1
    ]
    varying = varying or ["set size"]
    figure, axes = panels(len(tables), len(varying), size=2.4, sharex="row", sharey="row")
    figure.set_figwidth(figure.get_figwidth() + 1.8)
    truth, codes = task.answer
    for row, feature in zip(axes, varying, strict=True):
        together = not task.two_way or feature in ("target (°)", "distractor (°)", "change (°)")
        for ax, (model, table) in zip(row, tables.items(), strict=True):
            table = table.assign(x=_binned(table[feature]))
            for (answer, rows), colour in zip(
                table.groupby(table["answer"] * (not together)), colours(), strict=False
            ):
                which = "" if together else f", {_in_words(truth, codes[answer])}"
                points(ax, _mean(rows, "observed"), color=colour, label=f"data{which}")
                fitted = _mean(rows, "predicted")
                ax.plot(
                    fitted["x"], fitted["y"], color=colour, linewidth=0.6, label=f"_model{which}"
                )
                low, high = fitted["y"] - fitted["se"], fitted["y"] + fitted["se"]
                ax.fill_between(
                    fitted["x"],
                    low,
                    high,
                    color=colour,
                    alpha=0.3,
                    linewidth=0,
                    label=f"_model ± SEM{which}",
                )
            ax.set(xlabel=feature, label=f"{model}, by {feature}")
            if "°" not in feature:
                ax.locator_params(axis="x", integer=True)
        row[0].set_ylabel(
            f"fraction answered {_in_words(truth, codes[1])}"
            if task.two_way
            else "fraction correct"
        )
        shown = row[-1].get_legend_handles_labels()[0]
        shown.append(Patch(color=ink(), alpha=0.3, linewidth=0, label="model"))
        row[-1].legend(handles=shown, loc="center left", bbox_to_anchor=(1, 0.5))
    for ax, name in zip(axes[0], tables, strict=True):
        ax.set_title(name)
    return figure


def surface(tables: dict[str, pd.DataFrame]) -> Figure:
    """Clockwise responses over the quantiles of target and distractor (Ma et al. 2015,
    Fig. 4C and D), in the data and under each model."""
    shown = {"data": (next(iter(tables.values())), "observed")}
    shown |= {name: (table, "predicted") for name, table in tables.items()}
    figure, axes = panels(len(shown), size=2.5)
    for ax, (name, (table, column)) in zip(axes[0], shown.items(), strict=True):
        cells = [_binned(table[key]) for key in ("distractor (°)", "target (°)")]
        grid = table.groupby(cells)[column].mean().unstack()
        mesh = ax.pcolormesh(grid.to_numpy(), cmap="RdBu_r", vmin=0, vmax=1)
        for axis, values in ((ax.xaxis, grid.columns), (ax.yaxis, grid.index)):
            axis.set_ticks(
                np.arange(len(values))[::2] + 0.5, [f"{round(v) + 0:d}" for v in values[::2]]
            )
        ax.set(title=name, xlabel="target (°)")
    axes[0, 0].set_ylabel("distractor (°)")
    figure.colorbar(mesh, ax=axes[0], label="fraction clockwise")
    return figure


def auc(task: Search, subjects: list[list[Fit]]) -> Figure:
    """Area under the ROC curve that each rule predicts at its median fitted noise, before lapses
    and decision noise (Ma et al. 2015, Fig. 1C). Dots are subjects: Φ(d′/√2) from their hits
    and false alarms."""
    assert isinstance(task.distractor, Gaussian)
    figure, ((ax,),) = panels(1, size=3.2)
    for fits in zip(*subjects, strict=True):
        sigmas, alphas, taus = (
            pd.DataFrame([fit.of_kind(kind) for fit in fits]).median()
            for kind in ("sigma", "alpha", "tau")
        )
        alpha, tau = (own.mean() if len(own) else 0.0 for own in (alphas, taus))
        noise = MeasurementNoise(sigmas=tuple(sigmas), alpha=alpha, tau=tau)
        shown, rule = as_shown(task, fits[0].subject.used), rule_of(fits[0].model)
        spreads = task.distractor.sd * np.geomspace(1 / 16, 4, 9)
        own = {
            p.kind: np.median([v for fit in fits for v in fit.of_kind(p.kind).values()])
            for p in task.rule(rule).parameters
        }
        table = auc_by_external_noise(shown, rule, noise, spreads, values=own)
        ax.plot(table["auc"], label=fits[0].model)
    for first, *_ in subjects:
        rates = pd.concat(first.predicted).groupby("answer")["observed"].mean().clip(0.001, 0.999)
        ax.plot(
            task.distractor.sd,
            ndtr(np.ptp(ndtri(rates.to_numpy())) / np.sqrt(2)),
            "o",
            color=ink(),
            label="_subject",
        )
    ax.set(xlabel="external noise (°)", ylabel="area under ROC")
    plain_log(ax, "x")
    ax.legend()
    return figure


def _in_words(truth: str, code: int) -> str:
    return WORDS.get((truth, code), f"{truth.replace('_', ' ')} = {code}")


def _binned(values: pd.Series) -> pd.Series:
    """The values themselves if they are few, or else the mean of each one's quantile."""
    if values.nunique() <= BINS:
        return values
    is_zero = (values == 0) & ((values == 0).sum() >= 2 * FEWEST)  # as when nothing changed
    bins = pd.qcut(values.mask(is_zero), BINS, labels=False, duplicates="drop")
    return values.groupby(bins).transform("mean").mask(is_zero, 0)


def _mean(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    rows = rows[rows.groupby("x")["x"].transform("size") >= FEWEST]
    if rows["subject"].nunique() > 1:
        rows = rows.groupby(["subject", "x"], as_index=False)[column].mean()
    return rows.groupby("x")[column].agg(y="mean", se="sem").reset_index()
