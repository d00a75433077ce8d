"""Brute-force integration of the generative models, in NumPy, with none of ppcnet's algebra.

A likelihood is a function from an array of stimuli to an array of values.
"""

from itertools import combinations

import numpy as np
from scipy import optimize, special, stats

NODES, WEIGHTS = np.polynomial.legendre.leggauss(160)


def phase(degrees, period):
    return 2 * np.pi * degrees / period


def poisson_likelihood(task, counts, gain):
    population = task.population

    def likelihood(s):
        if population.kind == "circle":
            preferred = np.arange(population.neurons) * task.period / population.neurons
            cosine = np.cos(phase(s[..., None] - preferred, task.period))
            log_tuning = population.concentration * (cosine - 1)
        else:
            preferred = np.linspace(-population.reach, population.reach, population.neurons)
            log_tuning = -((s[..., None] - preferred) ** 2) / (2 * population.width**2)
        return np.exp(log_tuning @ counts - gain * np.exp(log_tuning).sum(-1) + counts.sum())

    return likelihood


def measurement_likelihood(task, x, precision):
    if task.population.kind == "circle":
        return lambda s: np.exp(precision * (np.cos(phase(s - x, task.period)) - 1))
    return lambda s: np.exp(-precision * (s - x) ** 2 / 2)


def support(task, distribution, side=0):
    """Stimuli and their probabilities."""
    d = distribution if isinstance(distribution, dict) else distribution.model_dump()
    if d["kind"] in ("fixed", "discrete"):
        s = np.array(d.get("values", [d.get("value")]), dtype=float)
        p = np.ones(len(s))
    else:
        half = task.period / 2
        low, high = (
            (-8 * d["sd"], 8 * d["sd"]) if "sd" in d else (d.get("low", -half), d.get("high", half))
        )
        s = np.concatenate([edge * (NODES + 1) / 2 for edge in (low, high)])
        p = np.concatenate([abs(edge) * WEIGHTS for edge in (low, high)])
        if d["kind"] == "gaussian":
            p = p * stats.norm.pdf(s, d["mean"], d["sd"])
        if d["kind"] == "von-mises":
            p = p * np.exp(d["kappa"] * np.cos(phase(s - d["mean"], task.period)))
    kept = s * side > 0 if side else np.ones(len(s), bool)
    return s[kept], p[kept] / p[kept].sum()


def smeared(task, likelihood, offsets):
    delta, p = support(task, offsets)
    return lambda s: likelihood(s[:, None] + delta) @ p


def search_model(task, items):
    """The probability of a display, as a function of its set of targets and their side."""
    if task.external_noise:
        noise = {"kind": "gaussian", "mean": 0, "sd": task.external_noise}
        items = [smeared(task, item, noise) for item in items]
    s, p = support(task, task.distractor)
    at_distractor = np.array([item(s) for item in items])

    def probability(targets, side):
        t, q = support(task, task.target, side)
        rest = np.delete(at_distractor, targets, axis=0)
        distractors = rest.prod(0) @ p if task.homogeneous else (rest @ p).prod()
        return distractors * np.prod([items[i](t) @ q for i in targets])

    return probability


def change_model(task, firsts, seconds):
    s, p = support(task, task.first)

    def item(i, changed, side):
        delta, q = support(task, task.change, side) if changed else (np.zeros(1), np.ones(1))
        return (p * firsts[i](s)) @ seconds[i](s[:, None] + delta) @ q

    return lambda targets, side: np.prod([item(i, i in targets, side) for i in range(len(firsts))])


def sameness_log_odds(task, items):
    scatter = {"kind": "gaussian", "mean": 0, "sd": task.scatter}
    if task.population.kind == "circle":
        j = phase(task.scatter, task.period) ** -2
        kappa = optimize.brentq(lambda k: k * special.i1e(k) / special.i0e(k) - j, 0, j + 9)
        scatter = {"kind": "von-mises", "mean": 0, "kappa": kappa}
    s, p = support(task, task.mean)
    same = np.prod([item(s) for item in items], 0) @ p
    different = np.prod([smeared(task, item, scatter)(s) for item in items], 0) @ p
    return special.logit(task.prior) + np.log(same / different)


def log_odds(task, displays):
    """The optimal output for one trial, from a list of item likelihoods for each display."""
    if task.kind == "sameness":
        return sameness_log_odds(task, displays[0])
    n = len(displays[0])
    if task.kind == "change":
        models = [change_model(task, *displays)]
    else:
        models = [search_model(task, items) for items in displays]
    sets = list(combinations(range(n), n if task.targets == "all" else task.targets))
    weights = np.array(task.location_prior[:n] if task.location_prior else np.ones(len(sets)))

    def each_set(model, side=0):
        return weights / weights.sum() * [model(list(targets), side) for targets in sets]

    if task.question == "localize":
        return np.log(each_set(models[0]) / each_set(models[0]).sum())
    if task.question == "detect":
        ratio = each_set(models[0]).sum() / models[0]([], 0)
    elif task.question == "categorize":
        ratio = each_set(models[0], 1).sum() / each_set(models[0], -1).sum()
    else:
        first, second = models
        ratio = each_set(second).sum() * first([], 0) / (each_set(first).sum() * second([], 0))
    return special.logit(task.prior) + np.log(ratio)
