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
    common, as_distractors = task.distractor, items
    if task.correlation:  # a Gaussian common value, and a Gaussian offset for each item
        common, own = (
            {"kind": "gaussian", "mean": mean, "sd": task.distractor.sd * np.sqrt(share)}
            for mean, share in ((task.distractor.mean, task.correlation), (0, 1 - task.correlation))
        )
        as_distractors = [smeared(task, item, own) for item in items]
    s, p = support(task, common)
    at_distractor = np.array([item(s) for item in as_distractors])

    def probability(targets, side):
        t, q = support(task, task.target, side)
        at_target = np.array([items[i](t) for i in targets]).reshape(-1, len(t))
        rest, related = np.delete(at_distractor, targets, 0), task.homogeneous or task.correlation
        return together(rest, p, related) * together(at_target, q, task.shared_target)

    return probability


def together(likelihoods, p, share_one_value):
    return likelihoods.prod(0) @ p if share_one_value else (likelihoods @ p).prod()


def change_model(task, firsts, seconds):
    s, p = support(task, task.first)

    def item(i, delta):
        return (p * firsts[i](s)) @ seconds[i](s[:, None] + delta)

    def probability(targets, side):
        delta, q = support(task, task.change, side)
        changed = np.array([item(i, delta) for i in targets]).reshape(-1, len(delta))
        rest = [item(i, np.zeros(1)) for i in range(len(firsts)) if i not in targets]
        return np.prod(rest) * together(changed, q, task.shared_target)

    return probability


def sameness_model(task, items):
    scatter = {"kind": "gaussian", "mean": 0, "sd": task.scatter}
    if task.population.kind == "circle":
        j = phase(task.scatter, task.period) ** -2
        kappa = optimize.brentq(lambda k: k * special.i1e(k) / special.i0e(k) - j, 0, j + 9)
        scatter = {"kind": "von-mises", "mean": 0, "kappa": kappa}
    s, p = support(task, task.mean)
    same = np.prod([item(s) for item in items], 0) @ p
    different = np.prod([smeared(task, item, scatter)(s) for item in items], 0) @ p
    return np.array([different, same])


def under_each_answer(task, displays, probed):
    """One trial's probability, from its item likelihoods in each display, and the probed places."""
    if task.kind == "sameness":
        return sameness_model(task, displays[0])
    if task.kind == "change":
        models = [change_model(task, *displays)]
    else:
        models = [search_model(task, items) for items in displays]
    sets = combinations(probed, len(probed) if task.targets == "all" else task.targets)
    sets = sorted(sets, key=lambda places: places[::-1])
    weights = np.take(task.location_prior, probed) if task.location_prior else np.ones(len(sets))

    def each_set(model, side=0):
        return weights / weights.sum() * [model(list(targets), side) for targets in sets]

    first = models[0]
    if task.question == "localize":
        return each_set(first)
    if task.question == "detect":
        return np.array([first([], 0), each_set(first).sum()])
    if task.question == "categorize":
        return np.array([each_set(first, -1).sum(), each_set(first, 1).sum()])
    second = models[1]
    return np.array([each_set(first).sum() * second([], 0), each_set(second).sum() * first([], 0)])


def log_odds(task, probabilities):
    """Or the log posterior, where the answer is a location."""
    if task.asks_location:
        return np.log(probabilities / probabilities.sum())
    return special.logit(task.prior) + np.log(probabilities[1] / probabilities[0])
