"""Whether a fitted model describes the data at all, by χ² tests on groups of trials.

No degrees of freedom are taken off for the fit, so a model that is right is seldom rejected.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

BINS = 6


def of_choices(table: pd.DataFrame) -> float:
    """A p value, from each trial's features, its answer, and an event with its probability."""
    table = table.assign(variance=table["predicted"] * (1 - table["predicted"]))
    features = table.columns.drop(["answer", "observed", "variance"])

    def tests() -> Iterator[float]:
        for feature in features:
            cells = table.groupby([table["answer"].clip(upper=1), _binned(table[feature])])
            sums = cells[["observed", "predicted", "variance"]].sum()
            # The floor keeps one slip where none was expected from deciding the test.
            yield _p((sums["observed"] - sums["predicted"]) ** 2 / sums["variance"].clip(lower=2))

    return min(1.0, len(features) * min(tests()))


def of_errors(table: pd.DataFrame, conditions: list[str]) -> float:
    """A p value, from the ``error`` of ``observed`` trials and of many more simulated ones."""
    terms = []
    for _, rows in table.groupby(conditions, dropna=False):
        seen, made = (rows.loc[rows["observed"] == own, "error"] for own in (True, False))
        if len(seen) and len(made):
            shares = np.linspace(0, 1, min(2 * BINS, 1 + len(seen) // 10) + 1)[1:-1]
            edges = [-np.inf, *np.unique(made.quantile(shares)), np.inf]
            observed, simulated = (np.histogram(errors, edges)[0] for errors in (seen, made))
            expected = simulated * len(seen) / len(made)
            variance = (expected * (1 + len(seen) / len(made))).clip(2)
            terms += list((observed - expected) ** 2 / variance)
    return _p(pd.Series(terms))


def _binned(values: pd.Series) -> pd.Series:
    if values.nunique() > BINS:
        values = pd.qcut(values, BINS, labels=False, duplicates="drop")
    return values.fillna(-1e300)


def _p(terms: pd.Series) -> float:
    return float(chdtrc(len(terms), terms.sum()))
