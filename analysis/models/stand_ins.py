"""A network in the place of a fitted observer: the task to train it on, and its likelihood.

The network keeps the subject's other habits, such as criteria, lapses and motor noise. Its
likelihood is simulated, from spikes on the subject's own displays.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import gammaincinv
from torch import Tensor, nn

from ppcnet.analysis.models.conditioned import ConditionedModel
from ppcnet.analysis.models.displays import DisplayModel
from ppcnet.analysis.models.simulation import Group, Simulation
from ppcnet.noise import mean_information
from ppcnet.observers.reports import BLIND, GUESS_REACH
from ppcnet.parameters import Values
from ppcnet.tasks import SelfConsistent, self_consistent
from ppcnet.tasks.trials import Displays

DRAWS, FEWEST = 1_000_000, 500
"""Responses of the network in one simulation: in all, and at least for each distinct display."""
MOST = 20_000


class StandIn(NamedTuple):
    """
    Attributes:
        changes: To the config, which give the network's task the subject's noise.
        probabilities: Of each of the subject's responses, from one simulation.
    """

    changes: Callable[[Any, Values], dict[str, Any]]
    probabilities: Callable[[Any, Values, Any, nn.Module, Generator], Tensor]


def _display_changes(model: DisplayModel, values: Values) -> dict[str, Any]:
    """A gain stands for the same Fisher information as a noise does."""
    noise = model.setting(values).noise
    means = np.ravel(
        [mean_information(s**-2, n, noise.alpha) for s in noise.sigmas for n in model.set_sizes]
    )
    if noise.tau:
        shares = (np.arange(8) + 0.5) / 8
        means = noise.tau * gammaincinv(means[:, None] / noise.tau, shares).ravel()
    gains = np.sort(means / model.task.population.information_per_gain).clip(1e-3)
    return {
        "task.set_sizes": model.set_sizes,
        "task.gains": gains[:: math.ceil(len(gains) / 32)].tolist(),
        "task.gain_distribution": "levels",
        "task.noise": None,
    }


def _display_probabilities(
    model: DisplayModel, values: Values, task: Any, network: nn.Module, rng: Generator
) -> Tensor:
    noise, groups = model.setting(values).noise, model.simulator.groups
    draws = _draws(sum(len(group.level) for group in groups))

    def variable(group: Group, rows: Tensor) -> Tensor:
        rows = rows.repeat_interleave(draws)
        level, mask = group.level[rows], torch.ones(len(rows), group.items, dtype=torch.bool)
        means = [mean_information(sigma**-2, group.items, noise.alpha) for sigma in noise.sigmas]
        information = torch.tensor(means, dtype=torch.float64)[level]
        if noise.tau:
            information = torch.from_numpy(rng.gamma(information.numpy() / noise.tau, noise.tau))
        stimuli = group.stimuli[rows].double().squeeze(-1)
        shown = Displays(stimuli, 0 * rows, level, mask, group.probed[rows])
        trials = task.show_at(shown, information / task.population.information_per_gain, rng)
        return (
            model.as_variable(task.respond(network, trials, rng)).float().unflatten(0, (-1, draws))
        )

    size, parts = max(1, next(task.chunks(DRAWS)) // draws), []
    for group in groups:
        rows = torch.arange(len(group.level))
        parts.append((group, rows, map(partial(variable, group), rows.split(size))))
    p = model.probability(Simulation(list(parts)), values)
    return torch.lerp(p, model.guess, values["lapse"])


def _conditioned_changes(model: ConditionedModel, values: Values) -> dict[str, Any]:
    trials = model.trials
    changes = {f"task.{key}": values.get(key, 0) for key in ("sigma_memory", "alpha", "beta")}
    return changes | {
        "task.sigma_sensory": [values[p.name] for p in model.sensory],
        "task.category_given": bool(trials["given"].any()),
        "task.boundary_shifts": sorted(set(trials["shift"].round(1)))[:64],
        "task.sigma_boundary": 0,
        "task.stimuli": None,
    }


def _conditioned_probabilities(
    model: ConditionedModel,
    values: Values,
    task: SelfConsistent,
    network: nn.Module,
    rng: Generator,
) -> Tensor:
    """A density per degree, as the observer's is."""
    levels = [p.level for p in model.sensory]
    trials = model.trials.reset_index(drop=True)
    cells = trials.groupby(["stimulus", "noise", "shift", "given", "remembered"])
    draws, found = _draws(len(cells)), torch.empty(len(trials), dtype=torch.float64)
    guess, lapse, motor = values.get("guess", 0), values.get("lapse", 0), values["sigma_motor"]
    task = task.model_copy(update={"category_given": False})

    def shown(theta: float, noise: str, shift: float, hidden: bool) -> self_consistent.Trials:
        own = (
            task.model_copy(update={"sigma_boundary": values["sigma_boundary"]}) if hidden else task
        )
        same = (
            torch.full((draws,), x, dtype=torch.float64)
            for x in (theta, levels.index(noise), shift)
        )
        theta_, level, shift_ = same
        return own.show(self_consistent.Displays(theta_, level.long(), shift_), rng)

    # A bias of choice is a criterion on the log odds: that which the opposite stimulus gives.
    bias = values.get("bias_choice", 0)
    criteria = {
        noise: task.respond(network, shown(-bias, noise, 0, False), rng).log_odds.median()
        if bias
        else 0
        for noise in levels
    }
    for (theta, noise, shift, given, hidden), rows in cells:
        seen = shown(theta, noise, shift, hidden)
        report, choice = torch.from_numpy(np.array(rows[["estimate", "choice"]], order="C")).T
        density, kept = {}, {}
        for side in (-1, 1):
            output = task.respond(network, replace(seen, category=torch.full((draws,), side)), rng)
            chosen = ((output.log_odds > criteria[noise]) == (side > 0)) | given
            meant = (seen.boundary + output.estimate + values.get("bias_report", 0))[chosen]
            guessed = guess * (1 if given else (1 - BLIND) * len(meant) / draws + BLIND / 2)
            near = task.space.density(report[:, None] - meant, torch.tensor(motor**-2)).sum(1)
            density[side] = (1 - guess) * near / draws + guessed / (2 * GUESS_REACH)
            on_its_side = torch.special.ndtr(side * (meant - shift) / motor).sum() / draws
            kept[side] = (1 - guess) * on_its_side + guessed * (1 - side * shift / GUESS_REACH) / 2
        own, other = (torch.where(sign * choice > 0, density[1], density[-1]) for sign in (1, -1))
        total = torch.where(choice > 0, kept[1], kept[-1]) if given else kept[1] + kept[-1]
        p = torch.where(
            torch.tensor(rows["screened"].to_numpy()), own / total, own.lerp(other, lapse)
        )
        found[rows.index.to_numpy(copy=True)] = p.where(~choice.isnan(), density[1] + density[-1])
    return found.clamp_min(1e-30)


def _draws(displays: int) -> int:
    return int(np.clip(DRAWS // displays, FEWEST, MOST))


OF_DISPLAYS = StandIn(_display_changes, _display_probabilities)
STAND_INS = {
    "rules": OF_DISPLAYS,
    "estimates": OF_DISPLAYS,
    "conditioned": StandIn(_conditioned_changes, _conditioned_probabilities),
}
"""By the family of models."""
