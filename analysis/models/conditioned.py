"""Fitting the observers of Luu & Stocker 2018: their tables, checks and predictions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from scipy.optimize import minimize_scalar
from scipy.special import ndtr

from ppcnet.analysis.data import completion, luu2018
from ppcnet.analysis.data.cells import Cells
from ppcnet.analysis.data.estimate_checks import estimate_fault
from ppcnet.analysis.inference.optimize import Peak, Surface, best_of
from ppcnet.analysis.models.base import Likelihood, Values
from ppcnet.analysis.models.conditioned_likelihood import EstimateLikelihood, sensory_name
from ppcnet.analysis.models.family import FEWEST_TRIALS, Family, Subject, level_fault
from ppcnet.analysis.models.predictions import Predictions
from ppcnet.errors import InputError
from ppcnet.observers.conditioned import OBSERVERS, TaperedPrior
from ppcnet.observers.reports import BLIND, GUESS_REACH, Design, Habits
from ppcnet.spec import unknown
from ppcnet.tasks import SelfConsistent

SIDES = {"cw": 1, "ccw": -1, "1": 1, "-1": -1}
FLAGS = {"1": 1, "0": 0, "yes": 1, "no": 0}
INCONSISTENT = "estimate on the other side from the choice"
CONDITION = ["given", "remembered", "shift"]
SHOWN_CONDITIONS = 4
SIMPLER = ({"sigma_memory"}, set(Habits._fields))
"""The parameters that each nested model holds at 0: no memory noise, and the paper's model."""
BIN = 3.0
"""Degrees in a bin, for stimuli that are not on a grid and for histograms of estimates."""


class Condition(NamedTuple):
    """The trials of one design and boundary shift, with what a fitted model predicts for them."""

    trials: pd.DataFrame
    levels: list[str]
    predictions: Predictions


class EstimateFamily(Family):
    task: SelfConsistent
    columns = ("stimulus", "noise", "choice", "estimate")
    answers = ("choice", "estimate")
    pools_subjects = True

    def checked(self, names: list[str]) -> list[str]:
        for name in names:
            if name not in OBSERVERS:
                raise InputError(unknown("model", name, OBSERVERS))
        return names or ["self-consistent", "independent", "no-memory"]

    @property
    def optional(self) -> tuple[str, ...]:
        return "category_given", "boundary_remembered", "boundary_shift", "cue_missed"

    def complete(self, cells: Cells) -> Cells:
        return completion.one_noise_level(
            cells, ["subject", "fit_group", *self.columns, *self.optional], self.options
        )

    def parse(self, cells: Cells) -> pd.DataFrame:
        def flag(column: str, default: bool) -> pd.Series:
            if not cells.has(column):
                return pd.Series(default, cells.text.index)
            return cells.codes(column, FLAGS | SIDES, optional=True).fillna(0) != 0

        theta, estimate = cells.numbers("stimulus"), cells.numbers("estimate", optional=True)
        cells.refuse("stimulus", theta.abs() > 180, "degrees from the boundary")
        if "noise" in cells:
            cells.refuse("noise", cells.blank("noise"), "a noise level")
        choice = cells.responses("choice", SIDES, self.options.responses)
        given = flag("category_given", self.task.category_given)
        if (
            "category_given" in cells
            and cells.labels("category_given").isin(["cw", "ccw", "-1"]).any()
        ):
            choice = choice.mask(given, cells.codes("category_given", FLAGS | SIDES, optional=True))
        choice = choice.mask(given & choice.isna() & (theta != 0), np.sign(theta))
        remembered = flag("boundary_remembered", self.task.sigma_boundary > 0)
        by_trial = cells.has("boundary_shift") or len(self.task.boundary_shifts) > 1
        shift = cells.numbers("boundary_shift") if by_trial else self.task.boundary_shifts[0]
        keep = self.options.keep_inconsistent
        keep = not self.options.as_published if keep is None else keep
        # With the boundary out of sight, estimates on its other side are part of the model.
        screened = choice.notna() & ~remembered & (not keep)
        inconsistent = choice * (estimate - shift) < 0
        reasons = {
            "no response": estimate.isna() & (choice.isna() | given),
            "no estimate": estimate.isna(),
            "no category": given & choice.isna(),
            "estimate past ±90°": estimate.abs() > GUESS_REACH,
            INCONSISTENT: screened & inconsistent,
        }
        return pd.DataFrame(
            {
                "stimulus": theta,
                "noise": cells.labels("noise") if "noise" in cells else "",
                "choice": choice,
                "estimate": estimate,
                "given": given,
                "remembered": remembered,
                "shift": shift,
                "screened": screened,
                "inconsistent": inconsistent,
                "cue_missed": flag("cue_missed", False) if "cue_missed" in cells else np.nan,
                "luu2018": cells["subject"] if cells.data_set == "luu2018" else "",
                "left_out": np.select(list(reasons.values()), list(reasons), ""),
            }
        )

    def fault(self, trials: pd.DataFrame) -> str | None:
        trials = trials.dropna(subset="estimate")
        if len(trials) < FEWEST_TRIALS:
            return None
        fault = level_fault("noise", trials["noise"].nunique(), len(trials), 5)
        return fault or (estimate_fault(trials) if self.options.check_design else None)

    def measured(self, subject: Subject) -> Values:
        people = subject.trials["luu2018"]
        motor = luu2018.MOTOR_NOISE.get(tuple(sorted(set(people))))
        return {} if motor is None else {"sigma_motor": motor}

    def likelihood(self, model: str, trials: pd.DataFrame, whole: Subject, seed: int) -> Likelihood:
        return EstimateLikelihood(
            model, trials, self.task.prior.power, not self.options.as_published
        )

    def maximize(self, surface: Surface, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        rough = Surface(surface.likelihood.rough(), surface.fixed)
        nested = [
            {p.name: max(p.low, 0) for p in rough.free if p.kind in kinds} for kinds in SIMPLER
        ]
        peak, agreeing, starts = best_of(
            rough, self.options.starts, rng, self.rivals, list(filter(None, nested))
        )
        if rough.likelihood is not surface.likelihood:
            peak = surface.climb(peak.position)
        return peak, {"starts": starts, "starts_agreeing": agreeing}

    def rivals(self, values: Values) -> list[Values]:
        """A prior with a sharp edge and one that is all taper often make separate peaks."""
        width = {
            name: value + values.get(name.replace("alpha", "beta"), 0) / 2
            for name, value in values.items()
            if name.startswith("alpha")
        }
        return [
            values
            | {name: flat * w for name, w in width.items()}
            | {name.replace("alpha", "beta"): 2 * (1 - flat) * w for name, w in width.items()}
            for flat in (0.0, 0.95)
        ]

    def derived(self, model: str, values: Values) -> Values:
        if not {"alpha", "beta"} <= set(values):
            return {}
        prior = TaperedPrior(values["alpha"], values["beta"], self.task.prior.power)
        return {"prior_width": prior.half_height}

    def predict(
        self, model: str, part: Likelihood, trials: pd.DataFrame, values: Values
    ) -> list[Condition]:
        assert isinstance(part, EstimateLikelihood)
        observer = part.observer(
            {k: torch.tensor(v, dtype=torch.float64) for k, v in values.items()}
        )
        trials = trials[
            trials["left_out"].isin(["", INCONSISTENT]) & trials["noise"].isin(part.levels)
        ]
        trials = trials.assign(bin=stimulus_bins(trials["stimulus"]))
        lapse = values.get("lapse") or _lapse_rate(trials, values)
        conditions = []
        largest = sorted(trials.groupby(CONDITION), key=lambda pair: -len(pair[1]))[
            :SHOWN_CONDITIONS
        ]
        for (given, remembered, shift), rows in sorted(largest, key=lambda pair: pair[0]):
            missed = rows["cue_missed"].astype(float).mean() if given else np.nan
            design, stimuli = Design(bool(given), bool(remembered)), np.unique(rows["bin"])
            predicted = Predictions(
                observer, stimuli, design, shift, lapse if np.isnan(missed) else missed
            )
            conditions.append(Condition(rows, part.levels, predicted))
        return conditions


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


def _lapse_rate(trials: pd.DataFrame, values: Values) -> float:
    """From the psychometric function of all choices, at the fitted sensory noise."""
    chosen = trials[~trials["given"]].dropna(subset="choice")
    if chosen.empty:
        return 0.0
    sigma = chosen["noise"].map(lambda level: values[sensory_name(level)]).astype(float)
    p = ndtr(chosen["choice"] * (chosen["stimulus"] + values.get("bias_choice", 0)) / sigma)
    blind = BLIND * values.get("guess", 0)
    p = blind / 2 + (1 - blind) * p.to_numpy()
    found = minimize_scalar(lambda rate: -np.log(rate + (1 - 2 * rate) * p).sum(), bounds=(0, 0.5))
    return float(found.x)
