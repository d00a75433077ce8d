"""The likelihood of choices and estimates (Luu & Stocker 2018, eq. 11)."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import torch
from scipy.special import log_ndtr
from torch import Tensor

from ppcnet.analysis.data.cells import ordered
from ppcnet.analysis.models.base import Likelihood, Parameter
from ppcnet.observers import conditioned
from ppcnet.observers.conditioned import TaperedPrior
from ppcnet.observers.reports import (
    LEAST_MEMORY_NOISE,
    LEAST_MOTOR_NOISE,
    Design,
    Habits,
    Observer,
    Reports,
)

CHUNK = 3600
"""Trials evaluated together, so that the work stays in the cache; fewer if they share none."""
GRID = 200
"""Trials of one stimulus share their work, and so many stimuli count as few."""


class EstimateLikelihood(Likelihood):
    """A trial counts in one of three ways.

    If inconsistent trials were left out (``screened``), its density is divided by the chance of
    being kept. If it has no reported choice, both choices are summed. Otherwise the reported
    choice is a lapse with some probability.

    Args:
        habits: Fit guesses and biases, which the paper's model lacks.
    """

    def __init__(self, model: str, trials: pd.DataFrame, taper_power: int, habits: bool) -> None:
        self.model, self.trials, self.habits = model, trials, habits
        self.levels, self.taper_power = ordered(trials["noise"]), taper_power
        trials = trials.assign(
            level=trials["noise"].map({name: i for i, name in enumerate(self.levels)}),
            way=np.select(
                [trials["screened"], trials["choice"].isna()], ["screened", "either"], "lapsing"
            ),
        )
        self.blocks = []
        trials = trials.sort_values("stimulus", key=abs, kind="stable").sort_values(
            "level", kind="stable"
        )
        for (given, remembered, way), rows in trials.groupby(["given", "remembered", "way"]):
            design = Design(bool(given), bool(remembered))
            size = CHUNK if rows["stimulus"].nunique() <= GRID and not remembered else CHUNK // 4
            table = rows[["stimulus", "level", "estimate", "shift", "choice"]].fillna(1).to_numpy()
            for chunk in np.array_split(table, -(-len(table) // size)):
                theta, level, report, shift, choice = chunk.T
                choices = choice if way == "screened" else np.stack([choice, -choice])
                reports = Reports(design, theta, level, choices, report, shift, not habits)
                self.blocks.append((way, reports))
        self.parameters = self._parameters(trials, conditioned.has_memory(model))

    def observer(self, values: Mapping[str, Tensor]) -> Observer:
        none = values["sigma_motor"].new_tensor(LEAST_MEMORY_NOISE)
        return Observer(
            conditioned.rule_of(self.model),
            torch.stack([values[sensory_name(level)] for level in self.levels]),
            values.get("sigma_memory", none),
            values["sigma_motor"],
            values.get("sigma_boundary", none),
            TaperedPrior(values["alpha"], values["beta"], self.taper_power),
            Habits(*(values.get(name, 0 * none) for name in Habits._fields))
            if self.habits
            else None,
        )

    def rough(self) -> Likelihood:
        """With stimuli that are on no grid moved to the nearest point of one."""
        theta = self.trials["stimulus"]
        if theta.nunique() <= GRID or self.trials["remembered"].all():
            return self
        step = theta[theta != 0].abs().quantile(0.99) / (GRID // 4)
        on_grid = self.trials.assign(stimulus=np.sign(theta) * (theta.abs() // step + 0.5) * step)
        return EstimateLikelihood(self.model, on_grid, self.taper_power, self.habits)

    def per_trial(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        for way, reports in self.blocks:
            log_p = reports.log_density(self.observer(values), consistent_only=way == "screened")
            if way != "screened":
                meant, other = log_p.view(2, -1)
                if way == "lapsing":
                    meant, other = meant + (-values["lapse"]).log1p(), other + values["lapse"].log()
                log_p = torch.logaddexp(meant, other)
            yield log_p

    def _parameters(self, trials: pd.DataFrame, with_memory: bool) -> list[Parameter]:
        turn = float((trials["estimate"] - trials["stimulus"]).median())
        # Guesses must not widen the prior that the search starts from.
        reach = max(float(trials["estimate"].abs().quantile(0.9 if self.habits else 0.95)), 1.0)
        chosen = (~trials["given"] & trials["choice"].notna()).any()
        parameters = []
        for level in self.levels:
            guess = _sensory_guess(trials[trials["noise"] == level])
            start = 0.7 * guess, 1.2 * guess
            parameters.append(
                Parameter(sensory_name(level), 0.1, 90, start, family="sigma_sensory")
            )
        late = LEAST_MEMORY_NOISE, 90, (1, reach / 1.5)
        optional = {
            Parameter("sigma_memory", *late, knee=4): with_memory,
            Parameter("alpha", 0.01, 90, (0, 1.2 * reach), unit=20): True,
            Parameter("beta", 0.01, 90, (0, 2 * reach), unit=30): True,
            Parameter("sigma_motor", LEAST_MOTOR_NOISE, 45, (2, 5), knee=4): True,
            Parameter("sigma_boundary", *late, knee=4): trials["remembered"].any(),
            Parameter("lapse", 1e-6, 0.5, (0.01, 0.05), knee=0.02): (
                trials["way"] == "lapsing"
            ).any(),
            Parameter("guess", 1e-6, 0.5, (0.005, 0.04), knee=0.02): self.habits,
            Parameter("bias_choice", -45, 45, (0, 0), unit=3): self.habits and chosen,
            Parameter("bias_report", -45, 45, (0, turn), unit=3): self.habits,
        }
        return parameters + [parameter for parameter, needed in optional.items() if needed]


def sensory_name(level: str) -> str:
    """The parameter of a noise level. The one level of a table that names none is ""."""
    return f"sigma_sensory_{level}" if level else "sigma_sensory"


def _sensory_guess(trials: pd.DataFrame) -> float:
    """From the psychometric function; or if there are few choices, from the estimates."""
    chosen = trials[~trials["given"]].dropna(subset="choice")
    if len(chosen) < 20:
        return max(float((trials["estimate"] - trials["stimulus"]).abs().median()), 1.0)
    sigmas = np.geomspace(0.5, 45, 25)[:, None]
    fit = log_ndtr((chosen["choice"] * chosen["stimulus"]).to_numpy() / sigmas).clip(-5).sum(1)
    return float(sigmas[fit.argmax(), 0])
