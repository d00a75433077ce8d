"""A posterior beside PyVBMC's on the same likelihood, both judged by brute force on a grid.

It needs ``pip install pyvbmc``.
"""

from time import perf_counter

import numpy as np
import torch
from pyvbmc import VBMC
from scipy.special import softmax

import ppcnet
from benchmarks.measure import require_ratio

RANGES = {"sigma_sensory": (3, 8), "sigma_memory": (2, 9), "sigma_motor": (1.5, 5)}
FIXED = {"fit.as_published": True, "fixed.alpha": 15, "fixed.beta": 12}
design = {"task.sigma_sensory": 5, "task.sigma_motor": 3, "task.alpha": 15, "task.beta": 12}
design |= {"task.stimuli": list(range(-21, 22, 3))}
table = ppcnet.simulate("self-consistent", design, trials=1000).drop(columns="noise")
log_likelihood = ppcnet.likelihood("self-consistent", table, FIXED)
low, high = np.transpose(list(RANGES.values())).astype(float)
torch.set_num_threads(1)

start = perf_counter()
priors = {name: f"uniform{ends}" for name, ends in RANGES.items()}
settings = FIXED | {"fit.posterior": True, "fit.priors": priors}
(fit,) = ppcnet.fit(
    "self-consistent", table, settings, models="self-consistent", progress=False
).fits
ours, seconds = fit.draws[list(RANGES)].to_numpy(), perf_counter() - start

np.random.seed(0)  # noqa: NPY002 (PyVBMC draws from it)
start, room = perf_counter(), (high - low) / 5
sampler = VBMC(
    log_likelihood, (low + high) / 2, low, high, low + room, high - room, {"display": "off"}
)
theirs, baseline = sampler.optimize()[0].sample(20_000)[0], perf_counter() - start

axes = np.linspace(ours.mean(0) - 5 * ours.std(0), ours.mean(0) + 5 * ours.std(0), 21).T
grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
grid = grid[((low < grid) & (grid < high)).all(1)]
weights = softmax([log_likelihood(point) for point in grid])
mean = weights @ grid
sd = np.sqrt(weights @ (grid - mean) ** 2)
for name, draws in (("ppcnet", ours), ("PyVBMC", theirs)):
    off, ratio = abs(draws.mean(0) - mean) / sd, abs(draws.std(0) / sd - 1)
    print(
        f"{name}: means within {off.max():.2f} SD (target 0.1), SDs within {ratio.max():.1%} (10%)"
    )
require_ratio(baseline, seconds, 10)
