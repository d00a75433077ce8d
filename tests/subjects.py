"""Simulated people with habits, written apart from the subject models that are fitted to them."""

import numpy as np
import pandas as pd
import torch
from scipy.special import comb, ndtr

from ppcnet.runtime.seeds import stream

HABITS = ("holds", "adapts", "biased")


def decider(task, rule, habit, trials, seed, lapse=0.03):
    """A table of someone who follows a rule on the measurements of ``task.noise``.

    Args:
        habit: ``holds`` has one criterion: the best at the middle set size. ``adapts`` has the
            best at each. ``biased`` says yes on 30% of trials, or leans toward the first locations.
    """
    rng = stream(seed, "decider")
    shown = task.sample(trials, rng)
    mask, sizes = shown.evidence.mask.numpy(), shown.evidence.set_size.numpy()
    variable = task.variable(rule, shown.evidence).numpy()
    variable = variable + 1e-9 * rng.standard_normal(variable.shape)  # breaks ties
    criterion = np.zeros(trials)
    for size in task.set_sizes:
        if habit == "biased" and not task.asks_location:
            criterion[sizes == size] = np.quantile(variable[sizes == size], 0.7)
        elif task.rule(rule).free_criterion:
            tuned_to = size if habit == "adapts" else task.set_sizes[len(task.set_sizes) // 2]
            criterion[sizes == size] = task.calibration(rule, tuned_to).criterion
    if task.asks_location:
        if habit == "biased":
            variable = variable - task.rule(rule).unit * np.log(np.arange(mask.shape[1]) + 1)
        if task.rule(rule).free_criterion:
            variable = (variable > criterion[:, None]) + rng.random(mask.shape)
        response = task.by_alternative(torch.tensor(variable), torch.tensor(mask)).argmax(1).numpy()
        guess = rng.integers(comb(sizes, task.targets).round().astype(int))
    else:
        response, guess = (variable > criterion).astype(int), rng.integers(2, size=trials)
    response = np.where(rng.random(trials) < lapse, guess, response)
    columns = task.columns(shown) | task.response.columns("response", torch.tensor(response))
    return pd.DataFrame({name: column.numpy() for name, column in columns.items()})


def estimator(
    observer="self-consistent",
    *,
    seed=0,
    trials=900,
    stimuli=range(-21, 22, 3),
    sigmas=(4, 9),
    guesses=0.0,
    blind_guesses=0.0,
    offset=0.0,
    choice_bias=0.0,
    misperceived=0.0,
):
    """A table of an observer of Luu & Stocker 2018, by plain sums over a grid.

    The prior is 35° wide, memory noise is 5° and motor noise 3°.

    Args:
        guesses, blind_guesses: Shares of trials with a random estimate, and a random choice too.
        offset: Degrees added to each report.
        choice_bias: Degrees added to the measurement, for the choice alone.
        misperceived: Degrees added to the measurement, for the choice and the estimate.
    """
    rng = np.random.default_rng(seed)
    theta, level = rng.choice(stimuli, trials), rng.integers(len(sigmas), size=trials)
    sigma = np.array(sigmas)[level]
    sensed = rng.normal(theta + misperceived, sigma)
    choice, recalled = np.sign(sensed + choice_bias), rng.normal(sensed, 5)
    grid = np.arange(-40, 40, 0.1) + 0.05
    prior = np.cos(np.pi / 2 * np.clip((abs(grid) - 30) / 10, 0, 1)) ** 2
    posterior = prior * np.exp(-((grid - recalled[:, None]) ** 2) / 2 / (sigma**2 + 25)[:, None])
    if observer == "self-consistent":
        posterior *= grid * choice[:, None] > 0
    elif observer == "full":
        s = sigma[:, None]
        mean = (25 * grid + s**2 * recalled[:, None]) / (s**2 + 25)
        posterior *= ndtr(choice[:, None] * mean * np.hypot(s, 5) / (5 * s))
    estimate = rng.normal(posterior @ grid / posterior.sum(1) + offset, 3)
    luck = rng.random(trials)
    estimate = np.where(luck < guesses + blind_guesses, rng.uniform(-90, 90, trials), estimate)
    choice = np.where(luck < blind_guesses, rng.choice([-1, 1], trials), choice)
    columns = {"stimulus": theta, "noise": level + 1, "choice": choice, "estimate": estimate}
    return pd.DataFrame({"subject": f"S{seed}"} | columns)
