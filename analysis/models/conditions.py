"""What a fitted observer of Luu & Stocker 2018 predicts for each condition of an experiment."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from ppcnet.analysis.data.reports import INCONSISTENT
from ppcnet.analysis.models.predictions import Predictions
from ppcnet.observers.reports import Design, Observer

CONDITION = ["given", "remembered", "shift"]
SHOWN_CONDITIONS = 4
BIN = 3.0
"""Degrees in a bin, for stimuli that are not on a grid and for histograms of estimates."""


class Condition(NamedTuple):
    """The trials of one design and boundary shift, with what a fitted model predicts for them."""

    trials: pd.DataFrame
    levels: list[str]
    predictions: Predictions


def conditions(
    observer: Observer, levels: list[str], trials: pd.DataFrame, lapse: float | None
) -> list[Condition]:
    """The commonest ones. If no lapse rate was fitted, one is read off the choices."""
    trials = trials[trials["left_out"].isin(["", INCONSISTENT]) & trials["noise"].isin(levels)]
    trials = trials.assign(bin=stimulus_bins(trials["stimulus"]))
    lapse = lapse or _lapse_rate(observer, levels, trials)
    largest = sorted(trials.groupby(CONDITION), key=lambda pair: -len(pair[1]))[:SHOWN_CONDITIONS]
    found = []
    for (given, remembered, shift), rows in sorted(largest, key=lambda pair: pair[0]):
        missed = rows["cue_missed"].astype(float).mean() if given else np.nan
        design, stimuli = Design(bool(given), bool(remembered)), np.unique(rows["bin"])
        slips = lapse if np.isnan(missed) else missed
        found.append(Condition(rows, levels, Predictions(observer, stimuli, design, shift, slips)))
    return found


def stimulus_bins(theta: pd.Series) -> pd.Series:
    """The stimuli themselves if they are few, or else the centres of even bins."""
    return theta if theta.nunique() <= 31 else (theta // BIN + 0.5) * BIN


def reference_levels(trials: pd.DataFrame) -> dict[str, float]:
    """Log likelihoods of guessing, and of the data explaining themselves (Figure 4, supplement 1).

    Guessing is uniform over the 180° of choices and reports that a trial could have had. The
    data level is the histogram of choices and reports for each stimulus and condition.
    """
    chosen = trials["choice"].notna() & ~trials["given"]
    outcomes = 180 * np.where(chosen, 2, 1) / np.where(trials["screened"], 2, 1)
    cell = [*(trials[key] for key in [*CONDITION, "noise"]), stimulus_bins(trials["stimulus"])]
    cell += [trials["choice"].where(trials["given"], chosen + 2.0)]
    outcome = [trials["choice"].fillna(0), (trials["estimate"] - trials["shift"]) // BIN]
    alike, among = (
        trials.groupby(keys)["stimulus"].transform("size") for keys in (cell + outcome, cell)
    )
    return {"chance": -np.log(outcomes).sum(), "data": np.log(alike / among / BIN).sum()}


def _lapse_rate(observer: Observer, levels: list[str], trials: pd.DataFrame) -> float:
    """From the psychometric function of all choices, at the fitted sensory noise."""
    chosen = trials[~trials["given"]].dropna(subset="choice")
    if chosen.empty:
        return 0.0
    sigma = observer.sigma_sensory.numpy()[pd.Index(levels).get_indexer(chosen["noise"])]
    clockwise = observer.p_clockwise(chosen["stimulus"].to_numpy(), sigma)
    p = np.where(chosen["choice"] > 0, clockwise, 1 - clockwise)
    found = minimize_scalar(lambda rate: -np.log(rate + (1 - 2 * rate) * p).sum(), bounds=(0, 0.5))
    return float(found.x)
