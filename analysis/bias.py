"""Repulsion from the boundary, as Luu & Stocker 2018 measure it."""

from typing import Any

import pandas as pd


def away_from_boundary(stimulus: Any, choice: Any, estimate: Any) -> Any:
    """How much further out the estimate lies on the chosen side than the stimulus does."""
    return choice * estimate - abs(stimulus)


def correct_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Those with a right choice and an estimate on its side, with ``distance`` and ``bias``."""
    side = trials["choice"]
    consistent = side * (trials["estimate"] - trials.get("shift", 0)) >= 0
    bias = away_from_boundary(trials["stimulus"], side, trials["estimate"])
    trials = trials.assign(distance=trials["stimulus"].abs(), bias=bias)
    return trials[consistent & (side * trials["stimulus"] >= 0)]
