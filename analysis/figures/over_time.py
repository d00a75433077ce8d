"""What a network does in the course of a trial."""

from typing import cast

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from ppcnet.analysis.figures.canvas import (
    Figure,
    binned,
    colours,
    draw,
    ink,
    panels,
    plain_log,
    separate_panels,
)
from ppcnet.analysis.scoring.comparison import Comparison
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.networks.recording import layers
from ppcnet.responses import Choice
from ppcnet.tasks import Circuit, SequenceTask, Timeline

PICTURED_STEPS = 100
EXAMPLES = 3


def figures(probe: Probe) -> dict[str, Figure]:
    """Those that the task asks for. Some need a layer with at least two units to record from."""
    possible = [answers_over_time, error_over_time, posterior_over_time]
    if _carrying(probe):
        possible += [activity_over_time, trajectories]
    return {f.__name__: draw(f, probe) for f in possible if f.__name__ in probe.task.own_figures}


def activity_over_time(probe: Probe) -> Figure:
    """The rates that are carried through time, on three trials, with units sorted by the stimulus
    that they prefer. Red is above a unit's mean at that step. Dots mark the units that prefer the
    trial's stimulus."""
    rates, stimuli = _state(probe), probe.trials.stimuli[:, :PICTURED_STEPS]
    z = (rates - rates.mean(0)) / (rates.std(0) + 0.1 * rates.std((0, 1)) + 1e-12)
    shown, space = ~stimuli.isnan(), probe.task.population.space
    # The preference is the mean stimulus, weighted by how far the unit is above its usual rate.
    weights, s = z[shown].clamp_min(0), stimuli[shown]
    preferred = space.measurement(space.natural(s, torch.ones_like(s)) @ weights)
    preferred, order = preferred.sort()
    ranked = stimuli.nanmean(1).argsort()
    figure, (axes,) = panels(EXAMPLES, size=3)
    for ax, share in zip(axes, np.linspace(0.15, 0.85, EXAMPLES), strict=True):
        trial = ranked[int(share * len(ranked))]
        steps, ranks = np.arange(z.shape[1]) + 1, np.arange(len(order)) + 1
        own = z[trial][:, order].T.numpy()
        image = ax.pcolormesh(
            steps, ranks, own, cmap="RdBu_r", vmin=-2.5, vmax=2.5, rasterized=True
        )
        place = np.interp(stimuli[trial].numpy(), preferred.numpy(), ranks)
        ax.plot(steps, place, "k.", label="stimulus")
        _epochs(ax, probe.trials.timeline)
    ticks = np.linspace(0, len(order) - 1, 5).round().astype(int)
    axes[0].set_yticks(ticks + 1, [f"{value:.3g}" for value in preferred.numpy()[ticks].round(1)])
    axes[0].set_ylabel("unit, by its preferred stimulus (°)")
    figure.colorbar(image, ax=axes, label="rate (SD from the unit's mean)")
    return figure


def trajectories(probe: Probe) -> Figure:
    """The carried rates in their first principal components, averaged over the trials that end in
    each answer. A circle marks the first step, and a square the last."""
    rates, (name, answer) = _state(probe), next(iter(probe.labels.items()))
    border = 0.5 if name == "posterior" else float(answer.median())
    names = (
        ("counterclockwise", "clockwise")
        if isinstance(probe.task, Circuit)
        else (f"{name} ≤ {border:.2g}", f"{name} > {border:.2g}")
    )
    above = torch.tensor((answer > border).to_numpy())
    means = {
        n: rates[rows].mean(0) for n, rows in zip(names, (~above, above), strict=True) if rows.any()
    }
    every = torch.cat(list(means.values()))
    axes_of_pca = torch.linalg.svd(every - every.mean(0)).Vh[:3]
    figure, (axes,) = panels(len(axes_of_pca) - 1, size=3, sharey=False)
    for component, ax in enumerate(axes, 1):
        for (label, mean), colour in zip(means.items(), colours(), strict=False):
            x, y = ((mean - every.mean(0)) @ axes_of_pca[[0, component]].T).T.numpy()
            ax.plot(x, y, ".-", color=colour, label=label)
            ax.plot(x[0], y[0], "o", x[-1], y[-1], "s", color=colour, markersize=6)
        ax.set(xlabel="principal component 1", ylabel=f"principal component {component + 1}")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def posterior_over_time(probe: Probe) -> Figure:
    """The posterior that is read from the circuit at each step, on two trials near the boundary.
    The choice is fed back in the epoch named feedback. The dot is the circuit's estimate, and the
    cross that of the self-consistent observer."""
    task, trials = cast(Circuit, probe.task), probe.trials
    got, grid = task.read(trials, probe.output), task.grid.numpy()
    log_odds, _ = task.sides(task.likelihood(trials), trials.shown.width)
    teacher = task.estimate("self-consistent", trials, got.choice)
    noisiest = trials.shown.sigma == trials.shown.sigma.max()
    figure, axes = panels(2, size=3.6)
    for ax, wanted in zip(axes[0], (0.6, -0.6), strict=True):
        trial = (log_odds - wanted).abs().where(noisiest, torch.inf).argmin()
        density = probe.output[trial, :, 3:].softmax(-1).T.numpy() / (grid[1] - grid[0])
        steps = np.arange(1, density.shape[1] + 1)
        image = ax.pcolormesh(steps, grid, density, cmap="Blues", vmin=0, vmax=0.1, rasterized=True)
        ax.axhline(0, color="0.3", linewidth=0.6)
        ax.plot(steps[-1], float(got.estimate[trial]), "o", color=colours()[1], markersize=7)
        ax.plot(steps[-1], float(teacher[trial]), "+", color=ink(), markersize=7)
        _epochs(ax, trials.timeline)
    axes[0, 0].set_ylabel("orientation from the boundary (°)")
    figure.colorbar(image, ax=axes[0], label="posterior density (1/°)", extend="max")
    return figure


def answers_over_time(probe: Probe) -> Figure:
    """The network's answers (large dots) and the optimal observer's (line), on three trials."""
    task, trials = cast(SequenceTask, probe.task), probe.trials
    optimal, asked = cast(Tensor, task.observe("optimal", trials)), trials.asked
    figure, (axes,) = panels(min(EXAMPLES, len(asked)), size=3)
    for trial, ax in enumerate(axes):
        steps = asked[trial].nonzero()[:PICTURED_STEPS, 0]
        for name, output, style in (("optimal", optimal, ".-"), ("network", probe.output, "o")):
            own = output[trial, steps]
            ((quantity, values),) = task.answer.concluded(task.response.answer(own)).items()
            sd = own[:, 1].numpy() if task.with_uncertainty and own.ndim == 2 else None
            ax.errorbar(
                steps.numpy() + 1,
                values.numpy(),
                sd if name == "network" else None,
                fmt=style,
                label=name if sd is None or name == "optimal" else "network ± its SD",
            )
        if quantity == "estimate":
            ax.plot(
                steps.numpy() + 1,
                trials.truth[trial, steps].numpy(),
                "+",
                color=ink(),
                label="truth",
            )
        _epochs(ax, trials.timeline)
    axes[0].set_ylabel("estimate (°)" if quantity == "estimate" else "posterior probability")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def error_over_time(probe: Probe) -> Figure:
    """How far each responder is from the optimal observer, at each step of the longest trials."""
    task, trials = cast(SequenceTask, probe.task), probe.trials
    recorded = task.response.by_step(task.answers_to(trials, probe.output), trials.asked)
    step, chooses = trials.asked.nonzero()[:, 1].numpy() + 1, isinstance(task.answer, Choice)
    figure, ((ax,),) = panels(1, size=3.4)
    for name in ("network", *task.compared_with[1:]):
        if chooses:
            apart = recorded[f"{name}/kl"]
        else:
            apart = task.space.wrap(
                recorded[f"{name}/estimate"] - recorded["optimal/estimate"]
            ).square()
        table = binned(step, apart.numpy(), (step - 1) * PICTURED_STEPS // step.max(), at_least=1)
        ax.plot(table["x"], table["y"] if chooses else table["y"] ** 0.5, ".-", label=name)
    ax.set_ylabel("divergence from optimal (nats)" if chooses else "RMS distance from optimal (°)")
    plain_log(ax, "y")
    _epochs(ax, trials.timeline)
    ax.legend()
    return figure


def error_against_delay(comparison: Comparison) -> Figure:
    """RMS error of the circuit's estimate, against the two delays together. The observer forgets
    nothing, so any rise with the delay is the circuit's own."""
    table = comparison.breakdown.loc["delay"]
    figure, axes = separate_panels(2)
    scores = {
        "the observer": ("self-consistent", "rms_from_network"),
        "the stimulus": ("network", "rms_from_stimulus"),
    }
    for ax, (name, (row, key)) in zip(axes, scores.items(), strict=True):
        own = table.xs(row, level="observer")
        ax.errorbar(own.index, own[key], own[f"{key}_se"], fmt="o-")
        ax.set(
            xlabel="delay (steps)",
            ylabel=f"RMS distance from {name} (°)",
            ylim=(0, 1.15 * own[key].max()),
        )
        figure.panel(ax, key, f"Its distance from {name}.")
    return figure


def _carrying(probe: Probe) -> str | None:
    """The layer whose rates are carried; failing a recurrent one, the widest hidden one."""
    parts, widths = layers(probe.network), {name: x.shape[-1] for name, x in probe.rates.items()}
    recurrent = [
        name
        for name in widths
        if name == "state" or isinstance(parts[name], nn.RNNBase | nn.RNNCellBase)
    ]
    names = [name for name in recurrent or list(widths)[:-1] if widths[name] > 1]
    return max(names, key=widths.__getitem__, default=None)


def _state(probe: Probe) -> Tensor:
    return probe.rates[str(_carrying(probe))][:, :PICTURED_STEPS].double()


def _epochs(ax: Axes, timeline: Timeline) -> None:
    """Number the steps, and name the epochs along the top."""
    ax.set_xlabel("step")
    ax.locator_params(axis="x", integer=True)
    if len(timeline.lengths) == 1:
        return
    spans = {
        name.replace("_", " "): (int(timeline.start(name)[0]) + 0.5, int(length[0]))
        for name, length in timeline.lengths.items()
        if length[0] and timeline.start(name)[0] < ax.get_xlim()[1]
    }
    for start, _ in list(spans.values())[1:]:
        ax.axvline(start, color="0.5", linewidth=0.5, linestyle=":")
    top = ax.secondary_xaxis("top")
    middles = [start + length / 2 for start, length in spans.values()]
    top.set_xticks(middles, list(spans), rotation=60, ha="left", rotation_mode="anchor")
