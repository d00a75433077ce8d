"""Fitting the self-consistent observer, against a dense 0.1° grid with Nelder–Mead.

The baseline follows Luu & Stocker 2018 in vectorized NumPy. They restart it 20 times; it is run
once here, from their own fitted values, which can only flatter it.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr

import ppcnet
from benchmarks.measure import command, require_ratio, seconds
from ppcnet.analysis.data.reading import read_file
from ppcnet.analysis.data.sources import fetch
from ppcnet.analysis.data.trials import Subject
from ppcnet.analysis.inference.jobs import Job
from ppcnet.analysis.inference.optimize import Surface
from ppcnet.runtime.cores import threads
from ppcnet.runtime.seeds import stream

MOTOR = 2.6327
AUTHORS = [2.4953, 4.7444, 6.5251, 0.0071, 13.2033, 26.396]
GRID = np.arange(-600, 600) / 10 + 0.05


def normal(x: np.ndarray, sd: float) -> np.ndarray:
    return np.exp(-0.5 * (x / sd) ** 2) / (sd * np.sqrt(2 * np.pi))


def grid_cost(parameters: np.ndarray, trials: pd.DataFrame) -> float:
    *sensory, memory, alpha, beta = np.abs(parameters)
    prior = np.cos(np.pi / 2 * np.clip((GRID - alpha) / beta, 0, 1)) ** 2 * (GRID > 0)
    distance, total = GRID[:, None] - GRID, 0.0
    recall = normal(distance, max(memory, 0.01))
    recall /= recall.sum(0)
    for level, sigma in zip(("0", "6", "18"), sensory, strict=True):
        own = trials[trials["noise"] == level]
        theta, cell = np.unique(own["choice"] * own["stimulus"], return_inverse=True)
        posterior = normal(distance, np.hypot(sigma, memory)) * prior + 1e-300
        estimate = posterior @ GRID / posterior.sum(1)
        sensed = (
            normal(GRID[:, None] - np.concatenate([theta, -theta]), sigma) * (GRID > 0)[:, None]
        )
        remembered = 0.1 * recall @ sensed
        motor = normal((own["choice"] * own["estimate"]).to_numpy()[:, None] - estimate, MOTOR)
        kept = (ndtr(estimate / MOTOR) @ remembered).reshape(2, -1).sum(0)
        total -= np.log((motor * remembered.T[cell]).sum(1) / kept[cell]).sum()
    return total


# Both sides start from the subject's trials in memory.
table = read_file(fetch("luu2018")[0], ())[0].text.query("subject == '1'")
overrides = [f"fixed.sigma_motor={MOTOR}", "fit.as_published=true"]
fit = partial(
    ppcnet.fit, "self-consistent", table, overrides, models="self-consistent", progress=False
)
fits = fit()
whole, trials = seconds(fit, repeats=5), fits.fits[0].subject.used
print(f"A whole fit of one subject: {whole:.2f} s (target 2)")
print(f"Its log likelihood: {fits.table['log_likelihood'][0]:.2f}")

for copies in (1, 10, 100):
    subject = Subject("1", "", pd.concat([trials] * copies))
    surface = Surface(Job(fits.config, subject, "self-consistent").likelihood, {})
    with threads(1):
        time = seconds(partial(surface, surface.starts(1, stream(0, ""))[0]), repeats=51)
    print(f"Likelihood with gradient, {len(subject.trials):,} trials: {1000 * time:.1f} ms")

default = partial(
    ppcnet.fit, "self-consistent", table, overrides[:1], models="self-consistent", progress=False
)
print(f"A whole fit with guesses and biases: {seconds(default, repeats=5):.2f} s (target 2)")

for published in ("true", "false"):
    with TemporaryDirectory() as out:
        setting = f"fit.as_published={published}"
        time, _ = command("fit", "self-consistent", "luu2018", setting, "--out", Path(out))
    print(f"All 36 fits with their report, {setting}: {time:.0f} s (target 60)")

found = []
baseline = seconds(lambda: found.append(minimize(grid_cost, AUTHORS, (trials,), "Nelder-Mead")))
print(f"Grid: {-found[0].fun:.2f} in {found[0].nfev} evaluations")
require_ratio(baseline, whole, 100)
