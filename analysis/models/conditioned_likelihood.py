"""The likelihood of choices and estimates (Luu & Stocker 2018, eq. 11)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ppcnet.observers.reports import (
    Design,
    Observer,
    Reports,
)

CHUNK = 3600
"""Trials evaluated together, so that the work stays in the cache; fewer if they share none."""
GRID = 200
"""Trials of one stimulus share their work, and so many stimuli count as few."""


class ReportLikelihood:
    """A trial counts in one of three ways.

    If inconsistent trials were left out (``screened``), its density is divided by the chance of
    being kept. If it has no reported choice, both choices are summed. Otherwise the reported
    choice is a lapse with some probability.

    Args:
        levels: The labels of noise, in the order of the observer's ``sigma_sensory``.
        symmetric: The observer has no habits.
    """

    def __init__(self, trials: pd.DataFrame, levels: list[str], symmetric: bool) -> None:
        trials = trials.reset_index(drop=True)
        trials = trials.assign(
            level=trials["noise"].map({name: i for i, name in enumerate(levels)}),
            way=np.select(
                [trials["screened"], trials["choice"].isna()], ["screened", "either"], "lapsing"
            ),
        )
        self.blocks, order = [], []
        trials = trials.sort_values("stimulus", key=abs, kind="stable").sort_values(
            "level", kind="stable"
        )
        for (given, remembered, way), rows in trials.groupby(["given", "remembered", "way"]):
            design = Design(bool(given), bool(remembered))
            size = CHUNK if rows["stimulus"].nunique() <= GRID and not remembered else CHUNK // 4
            table = rows[["stimulus", "level", "estimate", "shift", "choice"]].fillna(1).to_numpy()
            order += rows.index.tolist()
            for chunk in np.array_split(table, -(-len(table) // size)):
                theta, level, report, shift, choice = chunk.T
                choices = choice if way == "screened" else np.stack([choice, -choice])
                reports = Reports(design, theta, level, choices, report, shift, symmetric)
                self.blocks.append((way, reports))
        self.order = torch.tensor(order)

    def chunks(self, observer: Observer, lapse: Tensor) -> Iterator[Tensor]:
        """The log likelihood of the trials in ``order``."""
        for way, reports in self.blocks:
            log_p = reports.log_density(observer, consistent_only=way == "screened")
            if way != "screened":
                meant, other = log_p.view(2, -1)
                if way == "lapsing":
                    meant, other = meant + (-lapse).log1p(), other + lapse.log()
                log_p = torch.logaddexp(meant, other)
            yield log_p


def on_a_grid(trials: pd.DataFrame) -> pd.DataFrame | None:
    """With the stimuli moved to the nearest point of a grid, if that saves work."""
    theta = trials["stimulus"]
    if theta.nunique() <= GRID or trials["remembered"].all():
        return None
    step = theta[theta != 0].abs().quantile(0.99) / (GRID // 4)
    return trials.assign(stimulus=np.sign(theta) * (theta.abs() // step + 0.5) * step)
