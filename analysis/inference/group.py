"""Which model a group follows, if its members may differ (Rigoux et al. 2014)."""

import numpy as np
import pandas as pd
from scipy.special import digamma, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax, xlogy

from ppcnet.numerics.statistics import Array


def random_effects(log_evidence: pd.DataFrame) -> pd.DataFrame:
    """From a row for each subject and a column for each model, a row for each model.

    ``frequency`` is the expected share of people who follow it, under a flat prior. ``pxp`` is the
    protected exceedance probability: that it is the commonest, allowing that all may be as common.

    >>> random_effects(pd.DataFrame({"a": [0, 0, 0], "b": [0, 0, 0]}))["pxp"].round(3).tolist()
    [0.5, 0.5]
    """
    evidence = log_evidence.to_numpy(float)
    evidence, models = evidence - evidence.max(1, keepdims=True), evidence.shape[1]
    counts = np.ones(models)
    for _ in range(10_000):
        follows = softmax(evidence + digamma(counts), 1)
        counts, before = 1 + follows.sum(0), counts
        if abs(counts - before).max() < 1e-9:
            break
    # The variational bound on the evidence that frequencies differ, and the evidence that none do.
    differ = (follows * evidence - xlogy(follows, follows)).sum()
    differ += gammaln(models) + gammaln(counts).sum() - gammaln(counts.sum())
    alike = expit((logsumexp(evidence, 1) - np.log(models)).sum() - differ)
    pxp = (1 - alike) * _exceedance(counts) + alike / models
    return pd.DataFrame({"frequency": counts / counts.sum(), "pxp": pxp}, log_evidence.columns)


def _exceedance(counts: Array) -> Array:
    """That each share of a Dirichlet is the largest, which is that its gamma variable is."""
    own = gammaincinv(counts[:, None], (np.arange(4000) + 0.5) / 4000)
    below = gammainc(counts[:, None, None], own)
    below[np.diag_indices(len(counts))] = 1
    chances = below.prod(0).mean(1)
    return np.asarray(chances / chances.sum())
