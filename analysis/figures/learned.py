"""What a network has learned to compute."""

import math
from typing import Any, cast

import numpy as np
import torch

from ppcnet.analysis.figures import over_time
from ppcnet.analysis.figures.canvas import (
    Figure,
    binned,
    colours,
    diagonal,
    draw,
    ink,
    panels,
    plain_log,
    points,
    separate_panels,
)
from ppcnet.analysis.scoring.comparison import PICTURED_LEVELS
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.layers import DivisiveNormalization, Linear
from ppcnet.networks import PlainNetwork
from ppcnet.spaces import CIRCLE, Circle
from ppcnet.tasks import SelfConsistent
from ppcnet.tasks.targets import TargetTask

UNITS = 4
MOST_SHOWN = 128
"""Of the inputs or the units of a layer. More would not be seen apart."""
RULED_OUT = -6.0
"""Below this log likelihood ratio an item cannot sway the answer, so nothing need encode it."""
DASHES = [":", "--", "-"]


def figures(probe: Probe) -> dict[str, Figure]:
    """Those that apply to this task and network."""
    if probe.task.unfolds_in_time:
        return over_time.figures(probe)
    if not probe.has_our_layers:
        return {}
    own = [f for f in (local_evidence, choice_feedback) if f.__name__ in probe.task.own_figures]
    if isinstance(probe.network, PlainNetwork):  # which has no layer for single items
        own = []
    return {figure.__name__: draw(figure, probe) for figure in (weights, units, *own)}


def weights(probe: Probe) -> Figure:
    """What the first layer has learned. Red is positive, and blue negative."""
    population, layer = probe.task.population, probe.network.first_stage[0]
    drive = next(part for part in layer.modules() if isinstance(part, Linear))
    preferred = population.space.wrap(population.preferred)
    active = population.tuning(probe.task.span * torch.linspace(-0.8, 0.8, 25)).amax(0) > 0.1
    active |= isinstance(population.space, Circle)
    order = preferred.argsort()[active[preferred.argsort()]]  # the rest hardly ever fire
    order = order[:: -(-len(order) // MOST_SHOWN)]
    x, w = preferred[order].numpy(), drive.weight_and_bias()[0].detach()[:, order].numpy()
    some = slice(None, None, -(-len(w) // MOST_SHOWN))
    rows = np.arange(1, len(w) + 1)[some]
    preference = (
        f"input's preferred {'orientation' if population.space == CIRCLE else 'stimulus'} (°)"
    )
    neuron, unit = (x, preference), (rows, "unit")
    maps = {
        "drive": (
            neuron,
            unit,
            w[some],
            "weight",
            "The weights W from the input neurons to each unit.",
        ),
        "kernel": (
            neuron,
            neuron,
            w.T @ w,
            "WᵀW",
            "The kernel WᵀW: how alike the weights of two input neurons are.",
        ),
    }
    for division in (part for part in layer.modules() if isinstance(part, DivisiveNormalization)):
        v, p = (pool.detach().numpy() for pool in division.pools())
        divisive = "divisive weight"
        maps["divided_by_inputs"] = (
            neuron,
            unit,
            v[some][:, order],
            divisive,
            "How much each input neuron divides each unit (V).",
        )
        maps["divided_by_units"] = (
            (rows, "dividing unit"),
            unit,
            p[some, some],
            divisive,
            "How much the units divide each other (P).",
        )
    figure, axes = separate_panels(len(maps), most_columns=2, colour_bars=True)
    for ax, (name, (across, up, values, quantity, caption)) in zip(axes, maps.items(), strict=True):
        top = max(float(np.quantile(abs(values), 0.99)), 1e-9)
        signed: Any = (
            {"cmap": "RdBu_r", "vmin": -top} if values.min() < 0 else {"cmap": "Reds", "vmin": 0}
        )
        mesh = ax.pcolormesh(across[0], up[0], values, vmax=top, rasterized=True, **signed)
        ax.set(xlabel=across[1], ylabel=up[1])
        figure.colorbar(mesh, label=quantity)
        figure.panel(ax, name, caption)
    return figure


def units(probe: Probe) -> Figure:
    """Responses of hidden units."""
    decides = "posterior" in probe.labels
    figure, (tuning, contrast, *rest) = separate_panels(2 + decides)
    space = probe.task.population.space
    reach = space.period / 2 if isinstance(space, Circle) else min(probe.task.span, 90)
    s = reach * torch.linspace(-1, 1, 61, dtype=torch.float64)
    levels = probe.task.gain_levels
    shown = [levels[i] for i in sorted({0, len(levels) // 2, len(levels) - 1})]
    curves = [probe.respond(s, torch.full_like(s, gain)) for gain in shown]
    gains = torch.logspace(np.log10(shown[0] / 4), np.log10(shown[-1] * 4), 30)
    for unit, colour in zip(
        curves[-1].std(0).argsort(descending=True)[:UNITS], colours(), strict=False
    ):
        for gain, curve, dash in zip(shown, curves, DASHES[-len(shown) :], strict=True):
            label = f"_unit {unit + 1}, gain {gain:.3g}"
            tuning.plot(s.numpy(), curve[:, unit].numpy(), dash, color=colour, label=label)
        best = s[curves[-1][:, unit].argmax()].expand(len(gains))
        contrast.plot(
            gains.numpy(),
            probe.respond(best, gains)[:, unit].numpy(),
            color=colour,
            label=f"unit {unit + 1}",
        )
    for gain, dash in zip(shown, DASHES[-len(shown) :], strict=True):
        tuning.plot([], [], dash, color=ink(), label=f"gain {gain:.3g}")
    tuning.set(xlabel="stimulus (°)", ylabel="rate (arbitrary units)")
    contrast.set(xlabel="gain (peak spikes)", ylabel="rate (arbitrary units)")
    for ax in (tuning, contrast):
        ax.legend(labelspacing=0.2)
    figure.panel(
        tuning,
        "tuning",
        "Tuning curves of the most strongly tuned units at the top of the first stage, with "
        "a colour for each.",
    )
    figure.panel(
        contrast,
        "contrast_response",
        "The rates of those units against the gain, each at its preferred stimulus.",
    )
    plain_log(contrast, "x")
    for ax in rest:
        certainty, rates = abs(2 * probe.labels["posterior"] - 1), probe.last.abs()
        sparsity = 1 - rates.mean(1).square() / rates.square().mean(1).clamp_min(1e-30)
        points(ax, binned(certainty, sparsity.numpy(), certainty // 0.1))
        ax.set(xlabel="certainty, |2 × posterior − 1|", ylabel="sparsity of the last layer")
        figure.panel(
            ax,
            "sparsity",
            "Sparsity, 1 − mean² / mean square of the rates, against the network's "
            "certainty. It is 0 if all units are equally active.",
        )
    return figure


def local_evidence(probe: Probe) -> Figure:
    """The log likelihood ratio of an item is the evidence that it is a target."""
    task, trials = cast(TargetTask, probe.task), probe.trials
    pools = task.question == "detect" and task.mean_is_enough and max(task.set_sizes) > 1
    figure, (left, *rest) = separate_panels(1 + pools)
    mask, side = trials.evidence.mask, int(task.question == "categorize")
    top = [rates for rates in probe.rates.values() if rates.ndim == 3][-1]
    d = task.local_llr(trials.evidence, side)
    live = mask & (d > RULED_OUT)
    gain, llr = trials.reliability[live].numpy(), d[live].numpy()
    rates = np.c_[top[live].double().numpy(), np.ones(len(gain))]
    held_out = np.arange(len(llr)) % 2 == 0
    read = rates @ np.linalg.lstsq(rates[~held_out], llr[~held_out])[0]
    levels = np.array(task.gain_levels)
    gain = levels[abs(np.log(gain[:, None] / levels)).argmin(1)]
    for level in task.gain_levels[:: -math.ceil(len(task.gain_levels) / PICTURED_LEVELS)]:
        rows = np.flatnonzero(held_out & (gain == level))[:400]
        left.plot(llr[rows], read[rows], ".", alpha=0.5, label=f"{level:.3g}", rasterized=True)
    diagonal(left, *np.quantile(llr, [0.002, 0.998]))
    left.set(xlabel="item's log likelihood ratio (nats)", ylabel="read from the network (nats)")
    figure.panel(
        left,
        "decoded",
        "Its value as read linearly from the last item layer, on held-out items above −6 "
        "nats. A perfect reading lies on the diagonal.",
    )
    left.legend(title="gain")
    for ax in rest:
        both = mask[:, 1] & live[:, :2].any(1)
        pair, output = d[both, :2], probe.network.respond(trials.counts[both, :2])
        excess = output - task.log_prior(mask[both]) - pair.amax(1) + np.log(2)
        gap = np.linspace(-8, 8, 101)
        ax.plot(
            pair.diff()[:, 0].numpy(),
            excess.numpy(),
            ".",
            alpha=0.3,
            label="network",
            rasterized=True,
        )
        ax.plot(gap, np.logaddexp(0, -abs(gap)), label="log-sum-exp")
        ax.plot(gap, 0 * gap, label="max")
        ax.set(
            xlim=(-8, 8),
            ylim=(-0.4, 1.2),
            xlabel="second ratio − first (nats)",
            ylabel="pooled − larger ratio (nats)",
        )
        ax.legend(loc="upper right", labelspacing=0.2)
        figure.panel(
            ax,
            "pooling",
            "How the network pools the ratios of two items (dots), beside the optimal "
            "log-sum-exp and the max rule (lines).",
        )
    return figure


def choice_feedback(probe: Probe) -> Figure:
    """The posterior over orientation for one remembered stimulus near the boundary, before the
    choice is fed back and after either choice."""
    task, trials = cast(SelfConsistent, probe.task), probe.trials
    t = (task.space.measurement(trials.remembered) - 3).abs().argmin()[None]
    figure, ((ax,),) = panels(1, size=3.2)
    grid, remembered = task.grid.numpy(), trials.remembered[:, t]
    step = grid[1] - grid[0]
    ax.plot(
        grid,
        task.log_posterior(remembered, 0)[0].exp().numpy() / step,
        color="0.5",
        label="observer, before the choice",
    )
    for choice, name, colour in (
        (1, "clockwise", colours()[0]),
        (-1, "counterclockwise", colours()[1]),
    ):
        output = probe.network.respond(*(held[t] for held in trials.counts), torch.tensor([choice]))
        ax.plot(
            grid,
            task.log_posterior(remembered, choice)[0].exp().numpy() / step,
            color=colour,
            label=f"_observer, after {name}",
        )
        ax.plot(
            grid,
            output.log_posterior[0].softmax(0).numpy() / step,
            ".",
            color=colour,
            label=f"network, after {name}",
        )
    ax.plot([], [], color=ink(), label="observer, after the choice")
    ax.set(xlabel="orientation (° from the boundary)", ylabel="posterior density (1/°)")
    figure.legend(loc="outside upper center", labelspacing=0.2)
    return figure
