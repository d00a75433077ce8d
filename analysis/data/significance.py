"""Tests for refusing a table. Each wrongly refuses a valid subject less than once in 10,000."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import bdtrc, ndtri

ALPHA = 5e-5
"""One-sided. No subject meets more than ten such tests, so all together err below 1 in 1,000."""
Z = float(-ndtri(ALPHA))


def more_often_than(share: float, events: ArrayLike) -> bool:
    """Whether some events are significantly more frequent than a share, by the binomial test."""
    happened = np.asarray(events, dtype=bool)
    return bool(happened.any() and bdtrc(happened.sum() - 1, happened.size, share) < ALPHA)


def run_against(first: pd.Series, second: pd.Series) -> bool:
    """Whether two variables have a significantly negative rank correlation."""
    a, b = (x.rank().to_numpy() - (len(x) + 1) / 2 for x in (first, second))
    return bool(a @ b * np.sqrt(max(len(a) - 1, 0)) < -Z * np.sqrt((a @ a) * (b @ b)))
