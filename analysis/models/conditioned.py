"""A subject who chooses a side and then estimates, as in Luu & Stocker 2018."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from scipy.special import log_ndtr
from torch import Tensor

from ppcnet.analysis.data.cells import ordered
from ppcnet.analysis.data.reports import ReportTable
from ppcnet.analysis.models import misfit
from ppcnet.analysis.models.base import SubjectModel, as_frame, level_names
from ppcnet.analysis.models.conditioned_likelihood import ReportLikelihood, on_a_grid
from ppcnet.analysis.models.conditions import Condition, conditions
from ppcnet.analysis.models.predictions import Predictions
from ppcnet.errors import InputError
from ppcnet.experiment.schema import Fitting
from ppcnet.observers.conditioned import (
    OBSERVERS,
    ReadoutProfile,
    TaperedPrior,
    has_memory,
    rule_of,
)
from ppcnet.observers.reports import (
    BLIND,
    GUESS_REACH,
    LEAST_MEMORY_NOISE,
    LEAST_MOTOR_NOISE,
    Design,
    Habits,
    Observer,
)
from ppcnet.parameters import Parameter, Values
from ppcnet.responses.base import Columns
from ppcnet.spec import unknown
from ppcnet.tasks import SelfConsistent
from ppcnet.tasks.self_consistent import Displays

MODELS = (*OBSERVERS, "readout")
OF_THE_TASK = ("sigma_memory", "alpha", "beta", "sigma_motor", "sigma_boundary", "lapse")
"""Parameters that are also settings of the task."""
OF_THE_READOUT = ("readout_peak", "readout_sharpness")
AFTER_THE_NETWORK = ("sigma_motor", "lapse", "guess", "bias_report")
"""Those that still make sense where a network responds."""


class ConditionedModel(SubjectModel):
    task: SelfConsistent
    table = ReportTable
    is_simulated = False
    nested = ({"sigma_memory"}, set(Habits._fields))
    """The parameters that each simpler model holds at 0: no memory noise, and the paper's model."""

    @classmethod
    def named(cls, task: Any, options: Fitting, names: list[str]) -> list[str]:
        for name in names:
            if name not in MODELS:
                raise InputError(unknown("model", name, MODELS))
        return names or ["self-consistent", "independent", "no-memory"]

    @cached_property
    def sensory(self) -> list[Parameter]:
        """One for each level of noise."""
        sigma = Parameter("sigma_sensory", 0.1, 90)
        if self.trials is None:
            return [replace(sigma, level=level) for level in level_names(self.task.sigma_sensory)]
        guesses = {
            level: _sensory_guess(self.trials[self.trials["noise"] == level])
            for level in ordered(self.trials["noise"])
        }
        return [replace(sigma, level=k, start=(0.7 * s, 1.2 * s)) for k, s in guesses.items()]

    def declare(self) -> list[Parameter]:
        if self.network is None and self.name not in MODELS:
            raise InputError(unknown("observer", self.name, MODELS))
        trials, habits = self.trials, not (self.options and self.options.as_published)
        if trials is None:
            turn, reach, lapses = 0.0, 30.0, True
            chosen, hidden = not self.task.category_given, self.task.sigma_boundary > 0
        else:
            turn = float((trials["estimate"] - trials["stimulus"]).median())
            # Guesses must not widen the prior that the search starts from.
            reach = max(float(trials["estimate"].abs().quantile(0.9 if habits else 0.95)), 1.0)
            lapses = (~trials["screened"] & trials["choice"].notna()).any()
            chosen = (~trials["given"] & trials["choice"].notna()).any()
            hidden = trials["remembered"].any()
        late, reads_out = (LEAST_MEMORY_NOISE, 90, (1, reach / 1.5)), self.name == "readout"
        optional = {
            Parameter("sigma_memory", *late, knee=4): has_memory(self.name),
            Parameter("alpha", 0.01, 90, (0, 1.2 * reach), unit=20): not reads_out,
            Parameter("beta", 0.01, 90, (0, 2 * reach), unit=30): not reads_out,
            Parameter("readout_peak", 0.5, 90, (0.3 * reach, reach)): reads_out,
            Parameter("readout_sharpness", 0.01, 100, (0.3, 5), knee=0.2): reads_out,
            Parameter("sigma_motor", LEAST_MOTOR_NOISE, 45, (2, 5), knee=4): True,
            Parameter("sigma_boundary", *late, knee=4): hidden,
            Parameter("lapse", 1e-6, 0.5, (0.01, 0.05), knee=0.02): lapses,
            Parameter("guess", 1e-6, 0.5, (0.005, 0.04), knee=0.02): habits,
            Parameter("bias_choice", -45, 45, (0, 0), unit=3): habits and chosen,
            Parameter("bias_report", -45, 45, (0, turn), unit=3): habits,
        }
        found = [*self.sensory, *compress(optional, optional.values())]
        return [p for p in found if self.network is None or p.kind in AFTER_THE_NETWORK]

    def observer(self, values: Mapping[str, float | Tensor]) -> Observer:
        v = {name: torch.as_tensor(value, dtype=torch.float64) for name, value in values.items()}
        zero = torch.zeros((), dtype=torch.float64)
        habits = Habits(*(v.get(name, zero) for name in Habits._fields))
        prior, profile = self.task.prior, None
        if self.name == "readout":
            profile = ReadoutProfile(v["readout_peak"], v["readout_sharpness"])
        else:
            prior = TaperedPrior(v["alpha"], v["beta"], prior.power)
        return Observer(
            rule_of(self.name),
            torch.stack([v[p.name] for p in self.sensory]),
            v.get("sigma_memory", zero + LEAST_MEMORY_NOISE),
            v["sigma_motor"],
            v.get("sigma_boundary", zero + LEAST_MEMORY_NOISE),
            prior,
            habits if v.keys() & Habits._fields else None,
            profile,
        )

    def sample(self, values: Values, displays: Displays, rng: Generator) -> Columns:
        values, n = self._completed(values), len(displays.theta)
        noises = {key: values[key] for key in ("sigma_memory", "sigma_boundary")}
        sensory = tuple(values[p.name] for p in self.sensory)
        task = self.task.model_copy(update=noises | {"sigma_sensory": sensory})
        trials = task.show(
            displays, rng, self.network is not None or task.observer_input == "spikes"
        )
        slip = torch.from_numpy(1 - 2 * (rng.random(n) < values["lapse"]))
        if given := trials.category is not None:
            trials = replace(trials, category=(choice := trials.category * slip))
        else:
            choice = task.choice(trials, values.get("bias_choice", 0), rng)
        if self.network is None:
            estimate = self.observer(values).estimate(trials.remembered, choice, given, task.space)
        else:
            _, choice, _, estimate = task.respond(self.network, trials, rng)
        motor = values["sigma_motor"] * torch.from_numpy(rng.standard_normal(n))
        report = trials.boundary + estimate + motor + values.get("bias_report", 0)
        if guess := values.get("guess"):
            luck, side, place = torch.from_numpy(rng.random((3, n)))
            report = report.where(luck >= guess, GUESS_REACH * (2 * place - 1))
            choice = choice.where((luck >= BLIND * guess) | given, (side - 0.5).sign())
        design = {
            "category_given": torch.full((n,), int(given)),
            "boundary_remembered": torch.full((n,), int(task.sigma_boundary > 0)),
            "boundary_shift": trials.shift,
        }
        used = given, task.sigma_boundary > 0, any(task.boundary_shifts)
        return {
            "stimulus": trials.theta,
            "noise": trials.sigma,
            "choice": choice.long() * slip,
            "estimate": report,
            **dict(compress(design.items(), used)),
        }

    def simulate(self, values: Values, rng: Generator) -> pd.DataFrame:
        levels, tables = pd.Index([p.level for p in self.sensory]), []
        for (given, hidden), rows in self.trials.groupby(["given", "remembered"]):
            theta, shift, side = torch.tensor(
                rows[["stimulus", "shift", "choice"]].to_numpy(float)
            ).T
            level = torch.from_numpy(levels.get_indexer(rows["noise"]))
            model = copy(self)
            model.task = self.task.model_copy(update={"category_given": bool(given)})
            own = {"lapse": 0.0} | values | ({} if hidden else {"sigma_boundary": 0.0})
            drawn = model.sample(own, Displays(theta, level, shift, side if given else None), rng)
            table = as_frame(drawn).set_index(rows.index)[["stimulus", "choice", "estimate"]]
            tables.append(
                table.assign(
                    choice=table["choice"].where(rows["choice"].notna()),
                    **({"noise": rows["noise"]} if levels[0] else {}),
                    category_given=int(given),
                    boundary_remembered=int(hidden),
                    boundary_shift=rows["shift"],
                )
            )
        return pd.concat(tables).sort_index()

    def chunks(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        return self._likelihood.chunks(self.observer(values), values.get("lapse", torch.zeros(())))

    def log_prob(self, values: Values) -> Tensor:
        tensors = {name: torch.tensor(v, dtype=torch.float64) for name, v in values.items()}
        return torch.cat(list(self.chunks(tensors)))[self._likelihood.order.argsort()]

    def rough(self) -> Self:
        """A cheaper model with nearly the same peaks, or else this one."""
        trials = on_a_grid(self.trials)
        return self if trials is None else type(self)(self.task, self.name, self.options, trials)

    def rivals(self, values: Values) -> list[Values]:
        """A prior with a sharp edge and one that is all taper often make separate peaks."""
        if "alpha" not in values:
            return []
        width = values["alpha"] + values["beta"] / 2
        return [{"alpha": flat * width, "beta": 2 * (1 - flat) * width} for flat in (0.0, 0.95)]

    def derived(self, shared: dict[Parameter, float]) -> Values:
        prior = {p.kind: value for p, value in shared.items() if p.kind in ("alpha", "beta")}
        if len(prior) < 2:
            return {}
        return {"prior_width": replace(self.task.prior, **prior).half_height}  # type: ignore[arg-type]

    def predicted(self, values: Values, trials: pd.DataFrame) -> list[Condition]:
        levels = [p.level for p in self.sensory]
        return conditions(self.observer(values), levels, trials, values.get("lapse"))

    def goodness_of_fit(self, values: Values, rng: Generator) -> float:
        repeated = copy(self)
        repeated.trials = self.trials.iloc[np.tile(np.arange(len(self.trials)), 10)].reset_index(
            drop=True
        )
        made = repeated.trials.assign(**repeated.simulate(values, rng)[["choice", "estimate"]])
        against = made["choice"] * (made["estimate"] - made["shift"]) < 0
        made = made[~(made["screened"] & against) & (made["estimate"].abs() <= GUESS_REACH)]
        table = pd.concat([self.trials.assign(observed=True), made.assign(observed=False)])
        side = np.copysign(1, table["stimulus"])
        # Wrong choices are put far below all the right ones, so that their share counts too.
        error = side * (table["estimate"] - table["stimulus"]) - 1000 * (table["choice"] == -side)
        edges = self.trials["stimulus"].abs().quantile([1 / 3, 2 / 3])
        table = table.assign(error=error, distance=np.searchsorted(edges, table["stimulus"].abs()))
        return misfit.of_errors(table, ["noise", "given", "distance"])

    def predict(self, values: Values, stimuli: Any, rng: Generator) -> Predictions:
        if self.network is not None:
            raise InputError("the reports of a network have no formula; simulate them")
        task, values = self.task, self._completed(values)
        if len(task.boundary_shifts) > 1:
            raise InputError("predict takes one of task.boundary_shifts at a time")
        if values["sigma_motor"] < LEAST_MOTOR_NOISE:
            raise InputError(f"a density needs task.sigma_motor of at least {LEAST_MOTOR_NOISE}")
        values["sigma_memory"] = max(values["sigma_memory"], LEAST_MEMORY_NOISE)
        design, shift = (
            Design(task.category_given, task.sigma_boundary > 0),
            task.boundary_shifts[0],
        )
        return Predictions(self.observer(values), stimuli, design, shift, values["lapse"])

    @cached_property
    def _likelihood(self) -> ReportLikelihood:
        levels = [p.level for p in self.sensory]
        return ReportLikelihood(self.trials, levels, symmetric="guess" not in self.parameters)

    def _completed(self, values: Values) -> Values:
        """With the task's settings wherever a value is missing."""
        usual = {key: getattr(self.task, key) for key in OF_THE_TASK}
        usual |= {p.name: p.usual for p in self.parameters.values() if p.kind in OF_THE_READOUT}
        usual |= zip((p.name for p in self.sensory), self.task.sigma_sensory, strict=False)
        return usual | ({} if has_memory(self.name) else {"sigma_memory": 0.0}) | values


def _sensory_guess(trials: pd.DataFrame) -> float:
    """From the psychometric function; or if there are few choices, from the estimates."""
    chosen = trials[~trials["given"]].dropna(subset="choice")
    if len(chosen) < 20:
        return max(float((trials["estimate"] - trials["stimulus"]).abs().median()), 1.0)
    sigmas = np.geomspace(0.5, 45, 25)[:, None]
    fit = log_ndtr((chosen["choice"] * chosen["stimulus"]).to_numpy() / sigmas).clip(-5).sum(1)
    return float(sigmas[fit.argmax(), 0])
