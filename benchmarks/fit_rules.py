"""Fitting a variable-precision rule, against PyBADS on a plain vectorized simulation.

Needs ``pip install pybads``. Both fits are then judged by a very large plain simulation, which also
checks ppcnet's own estimate of its log likelihood for bias.
"""

import numpy as np
from pybads import BADS
from scipy.special import i0e, i1e

import ppcnet
from benchmarks.measure import require_ratio, seconds

DRAWS = 500
"""For each trial and evaluation. Fewer bias the likelihood by more than a few units."""
design = [
    "task.set_sizes=1,2,4,8",
    "task.noise={sigmas: 5, alpha: 0.7, tau: 0.02}",
    "task.lapse=0.04",
]
table = ppcnet.simulate("search", design, trials=1400).filter(
    regex="subject|set_size|stimulus|response"
)
rng = np.random.default_rng(0)
KAPPA = np.geomspace(1e-6, 1e6, 4000)
INFORMATION = KAPPA * i1e(KAPPA) / i0e(KAPPA) * np.radians(2) ** 2


def p_present(x: np.ndarray, draws: int) -> np.ndarray:
    log_sigma, alpha, log_tau, criterion, lapse = x
    p = np.empty(len(table))
    for n, rows in table.groupby("set_size"):
        s = np.radians(2 * rows.filter(like="stimulus").to_numpy()[:, None, :n])
        mean, tau = np.exp(-2 * log_sigma) * n**-alpha, np.exp(log_tau)
        kappa = np.interp(rng.gamma(mean / tau, tau, (len(rows), draws, n)), INFORMATION, KAPPA)
        ratio = np.exp(kappa * (np.cos(rng.vonmises(s, kappa)) - 1)) / i0e(kappa)
        p[rows.index] = (ratio.mean(-1) > np.exp(criterion)).mean(-1)
    return lapse / 2 + (1 - lapse) * p


def log_likelihood(p: np.ndarray) -> float:
    return float(np.log(np.where(table["response"] == 1, p, 1 - p)).sum())


def true_log_likelihood(x: np.ndarray) -> float:
    """With 40,000 draws a trial, the error is about 0.2."""
    return log_likelihood(np.mean([p_present(x, 1000) for _ in range(40)], axis=0))


def bads() -> np.ndarray:
    bounds = np.array(
        [
            [np.log(0.1), -1, np.log(1e-6), -20, 1e-4],
            [np.log(300), 4, np.log(10), 20, 1],
            [np.log(2), 0, np.log(1e-3), -1, 0.01],
            [np.log(20), 1.5, np.log(0.2), 1, 0.2],
        ]
    )
    options = {"uncertainty_handling": True, "display": "off", "random_seed": 0}
    search = BADS(
        lambda x: -log_likelihood(p_present(x.ravel(), DRAWS)),
        bounds[2:].mean(0),
        *bounds,
        options=options,
    )
    found = search.optimize()
    print(f"PyBADS took {found['func_count']} evaluations")
    return found["x"]


results, published = [], ["fit.as_published=true"]  # the baseline has one criterion too
ours = seconds(
    lambda: results.append(ppcnet.fit("search", table, published, models="optimal", progress=False))
)
baseline = seconds(lambda: results.append(bads()))
row = results[0].table.iloc[0]
at_ours = true_log_likelihood(
    [np.log(row["sigma"]), row["alpha"], np.log(row["tau"]), row["criterion"], row["lapse"]]
)
at_bads = true_log_likelihood(results[1])
print(f"ppcnet reports {row['log_likelihood']:.2f} ± {row['log_likelihood_se']:.2f}")
print(f"True log likelihood: ppcnet {at_ours:.2f}, PyBADS {at_bads:.2f}")
require_ratio(baseline, ours, 10)
