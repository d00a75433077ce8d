"""What a network has learned to compute."""

import math
from typing import cast

import numpy as np
import torch

from ppcnet.analysis.figures import over_time
from ppcnet.analysis.figures.canvas import (
    COLOURS,
    Figure,
    binned,
    diagonal,
    draw,
    panels,
    plain_log,
    points,
)
from ppcnet.analysis.scoring.comparison import PICTURED_LEVELS
from ppcnet.analysis.scoring.probe import Probe
from ppcnet.layers import DivisiveNormalization, Linear
from ppcnet.networks import PlainNetwork
from ppcnet.spaces import CIRCLE, Circle
from ppcnet.tasks import SelfConsistent
from ppcnet.tasks.targets import TargetTask

UNITS = 4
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
    """The first layer. Weights that read a likelihood are sinusoids on the circle and ramps on the
    line, so the kernel WᵀW is smooth; a divisive pool that reads the total count has even rows."""
    population, layer = probe.task.population, probe.network.first_stage[0]
    drive = next(part for part in layer.modules() if isinstance(part, Linear))
    preferred = population.space.wrap(population.preferred)
    active = population.tuning(probe.task.span * torch.linspace(-0.8, 0.8, 25)).amax(0) > 0.1
    active |= isinstance(population.space, Circle)
    order = preferred.argsort()[active[preferred.argsort()]]  # the rest hardly ever fire
    x, w = preferred[order].numpy(), drive.weight_and_bias()[0].detach()[:, order].numpy()
    rows = np.arange(1, len(w) + 1)
    name = f"preferred {'orientation' if population.space == CIRCLE else 'stimulus'} (°)"
    maps = [
        ("weights W", x, rows, w, name, "unit"),
        ("quadratic kernel", x, x, w.T @ w, name, name),
    ]
    for division in (part for part in layer.modules() if isinstance(part, DivisiveNormalization)):
        v, p = (pool.detach() for pool in division.pools())
        maps += [("divisive pool V", x, rows, v[:, order].numpy(), name, "unit")]
        maps += [("divisive pool P", rows, rows, p.numpy(), "from unit", "unit")]
    figure, (axes,) = panels(len(maps), size=2.5, sharex=False, sharey=False)
    for ax, (title, across, up, values, xlabel, ylabel) in zip(axes, maps, strict=True):
        limit = max(float(np.quantile(abs(values), 0.99)), 1e-9)
        ax.pcolormesh(across, up, values, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
        ax.set(title=f"{title} (red: +{limit:.2g})", xlabel=xlabel, ylabel=ylabel)
    return figure


def units(probe: Probe) -> Figure:
    """The most strongly tuned item units, a colour for each. Look for responses that saturate with
    gain, and on the right for a last layer that grows sparser with certainty."""
    decides = "posterior" in probe.labels
    figure, ((tuning, contrast, *rest),) = panels(2 + decides, size=2.9, sharex=False, sharey=False)
    space = probe.task.population.space
    reach = space.period / 2 if isinstance(space, Circle) else min(probe.task.span, 90)
    s = reach * torch.linspace(-1, 1, 61, dtype=torch.float64)
    levels = probe.task.gain_levels
    shown = [levels[i] for i in sorted({0, len(levels) // 2, len(levels) - 1})]
    curves = [probe.respond(s, torch.full_like(s, gain)) for gain in shown]
    gains = torch.logspace(np.log10(shown[0] / 4), np.log10(shown[-1] * 4), 30)
    for unit, colour in zip(
        curves[-1].std(0).argsort(descending=True)[:UNITS], COLOURS, strict=False
    ):
        for gain, curve, dash in zip(shown, curves, DASHES[-len(shown) :], strict=True):
            label = f"{gain:.3g}" if colour == COLOURS[0] else None
            tuning.plot(s.numpy(), curve[:, unit].numpy(), dash, color=colour, label=label)
        best = s[curves[-1][:, unit].argmax()].expand(len(gains))
        contrast.plot(gains.numpy(), probe.respond(best, gains)[:, unit].numpy(), color=colour)
    tuning.set(title="tuning", xlabel="stimulus (°)", ylabel="rate (a.u.)")
    tuning.legend(title="gain")
    contrast.set(title="contrast response", xlabel="gain (peak spikes)", ylabel="rate (a.u.)")
    plain_log(contrast, "x")
    for ax in rest:
        certainty, rates = abs(2 * probe.labels["posterior"] - 1), probe.last.abs()
        sparsity = 1 - rates.mean(1).square() / rates.square().mean(1).clamp_min(1e-30)
        points(ax, binned(certainty, sparsity.numpy(), certainty // 0.1))
        ax.set(title="sparsity", xlabel="certainty, |2p − 1|", ylabel="1 − mean² / mean square")
    return figure


def local_evidence(probe: Probe) -> Figure:
    """Left: an item's log likelihood ratio, read linearly from the item layer on held-out items
    above −6, should lie on the diagonal at each gain. Right: two items should pool as log-sum-exp,
    which peaks where they are equal, and not as the flat line of the max rule."""
    task, trials = cast(TargetTask, probe.task), probe.trials
    pools = task.question == "detect" and task.mean_is_enough and max(task.set_sizes) > 1
    figure, ((left, *rest),) = panels(1 + pools, size=3, sharex=False, sharey=False)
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
    left.set(xlabel="analytic ratio (nats)", ylabel="read from the network (nats)")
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
            xlabel="d₂ − d₁ (nats)",
            ylabel="pooled less the larger (nats)",
        )
        ax.legend()
    return figure


def choice_feedback(probe: Probe) -> Figure:
    """The posterior for one remembered population near the boundary. Before the choice is fed back
    it covers both sides; after it, the network (dots) should keep only the chosen one."""
    task, trials = cast(SelfConsistent, probe.task), probe.trials
    t = (task.space.measurement(trials.remembered) - 3).abs().argmin()[None]
    figure, ((ax,),) = panels(1, size=3.2)
    grid, remembered = task.grid.numpy(), trials.remembered[:, t]
    step = grid[1] - grid[0]
    ax.plot(
        grid, task.log_posterior(remembered, 0)[0].exp().numpy() / step, color="0.5", label="before"
    )
    for choice, name, colour in ((1, "cw", COLOURS[0]), (-1, "ccw", COLOURS[1])):
        output = probe.network.respond(*(held[t] for held in trials.counts), torch.tensor([choice]))
        ax.plot(grid, task.log_posterior(remembered, choice)[0].exp().numpy() / step, color=colour)
        ax.plot(
            grid,
            output.log_posterior[0].softmax(0).numpy() / step,
            ".",
            color=colour,
            label=f"after {name}",
        )
    ax.set(xlabel="θ (°)", ylabel="posterior density (1/°)")
    ax.legend()
    return figure
