"""Choices and estimates that cannot mean what their columns say.

A subject may be biased, may guess, and may barely tell the stimuli apart. None of that is a fault.
"""

import numpy as np
import pandas as pd

from ppcnet.analysis.data.significance import Z, more_often_than, run_against
from ppcnet.observers.reports import GUESS_REACH

STEEPEST = 20
"""No bias makes estimates rise this much faster than the stimuli."""
ABSOLUTE = "are they on an absolute scale? They must be degrees from the boundary"
RADIANS = "are under 1.6: are they radians? They must be degrees"


def estimate_fault(trials: pd.DataFrame) -> str | None:
    if fault := _fault(trials):
        return f"{fault}; if they are, set fit.check_design=false"
    return None


def _fault(trials: pd.DataFrame) -> str | None:
    theta, estimate = trials["stimulus"], trials["estimate"]
    # Half of all guesses are over 45° off, and the model allows for half of the trials as guesses.
    far_off = (estimate - theta).abs() > GUESS_REACH / 2
    if more_often_than(0.05, estimate.abs() > GUESS_REACH) or more_often_than(0.3, far_off):
        return f"the estimates lie far from the stimuli: {ABSOLUTE}"
    if (
        more_often_than(0.8, estimate.abs() <= np.pi / 2)
        and estimate.abs().quantile(0.99) < np.pi / 2
    ):
        return f"the estimates {RADIANS}"
    if theta.abs().max() < np.pi / 2 and _rises_too_steeply(theta, estimate):
        return f"the stimuli {RADIANS}"
    chosen = trials.dropna(subset="choice")
    if run_against(chosen["choice"], chosen["stimulus"]):
        return (
            "the choices run against the stimuli: is one of the two coded backwards? "
            "Clockwise of the boundary must be positive"
        )
    # After one choice, an estimate without its sign falls as the stimulus rises.
    parts = [trials, *(rows for _, rows in chosen.groupby("choice"))]
    if run_against(chosen["estimate"], chosen["choice"]) or any(
        run_against(rows["estimate"], rows["stimulus"]) for rows in parts
    ):
        return f"the estimates run against the stimuli or choices: {ABSOLUTE}, clockwise positive"
    return None


def _rises_too_steeply(theta: pd.Series, estimate: pd.Series) -> bool:
    if not theta.var() > 0:
        return False
    slope = estimate.cov(theta) / theta.var()
    error = (estimate - slope * theta).std() / theta.std() / np.sqrt(len(theta))
    return bool(slope - Z * error > STEEPEST)
