"""Fitting the decision rules of Ma et al. 2015: their tables, checks and predictions."""

import re
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from scipy.special import expit, logit

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.cells import Cells, column_name
from ppcnet.analysis.data.design_checks import design_fault
from ppcnet.analysis.data.designs import as_shown, features
from ppcnet.analysis.data.significance import run_against
from ppcnet.analysis.inference.anchored_search import AnchoredSearch
from ppcnet.analysis.inference.criterion_prior import criterion_factors
from ppcnet.analysis.inference.optimize import Peak, Surface
from ppcnet.analysis.inference.surrogate import Model, RuleLikelihood
from ppcnet.analysis.models.base import Likelihood, Values
from ppcnet.analysis.models.family import FEWEST_TRIALS, Family, Subject, level_fault
from ppcnet.errors import InputError
from ppcnet.runtime import limits
from ppcnet.spec import unknown
from ppcnet.tasks import DecisionTask
from ppcnet.tasks.targets import TargetTask

PRECISIONS = ("equal", "variable")
WORDS: dict[tuple[int, ...], dict[str, int]] = {
    (0, 1): {"no": 0, "yes": 1, "n": 0, "y": 1, "absent": 0, "present": 1},
    (-1, 1): {"ccw": 0, "cw": 1, "left": 0, "right": 1},
}


class RuleFamily(Family):
    """A model is a rule, as in ``max_d``, and perhaps a precision, as in ``max_d:variable``."""

    task: DecisionTask
    columns = displays.COLUMNS
    answers = ("response",)
    brief_fits = 1

    def checked(self, names: list[str]) -> list[str]:
        rules = ["optimal", *self.task.rules]
        if self.task.asks_location and (self.options.decision_noise or self.options.free_criterion):
            raise InputError("fit.decision_noise and fit.free_criterion need a two-way answer")
        models = []
        for name in names or self.task.observer_names:
            rule, _, precision = name.partition(":")
            if rule not in rules:
                raise InputError(unknown("model", rule, rules))
            if precision and precision not in PRECISIONS:
                raise InputError(unknown("precision", precision, PRECISIONS))
            both = self.options.precision == "both" and not precision
            models += [f"{rule}:{kind}" for kind in PRECISIONS] if both else [name]
        return models

    def model(self, name: str) -> Model:
        """Unless the papers' models are asked for, every rule has the same ways to be biased."""
        rule, _, precision = name.partition(":")
        task, options, free = self.task, self.options, self.options.free_criterion
        if task.rule(rule).free_criterion:
            free = True  # such a rule has no neutral criterion to fall back on
        elif free is None:
            free = task.answer[1] == (0, 1) if options.as_published else not task.asks_location
        uneven = isinstance(task, TargetTask) and len(set(task.location_prior or ())) > 1
        location_bias = task.asks_location and uneven and not options.as_published
        variable = (precision or options.precision) == "variable"
        return Model(rule, variable, free, options.decision_noise, location_bias)

    @property
    def optional(self) -> tuple[str, ...]:
        return displays.optional_columns(self.task)

    def complete(self, cells: Cells) -> Cells:
        return displays.complete(self.task, cells)

    def parse(self, cells: Cells) -> pd.DataFrame:
        trials, own = displays.parse(self.task, cells), self.options.responses
        if self.task.asks_location:
            places = {str(i + 1): i for i in range(trials["set_size"].max())}
            response = (
                cells.responses("response", places, own)
                if own
                else cells.numbers("response", optional=True) - 1
            )
            possible = (response % 1 == 0) & (response >= 0) & (response < trials["set_size"])
            cells.refuse("response", response.notna() & ~possible, "a location from 1 to set_size")
        else:
            codes = self.task.answer[1]
            meanings = {str(code): i for i, code in enumerate(codes)} | WORDS.get(codes, {})
            response = cells.responses("response", meanings, own)
        return trials.assign(
            response=response, left_out=np.where(response.isna(), "no response", "")
        )

    def fault(self, trials: pd.DataFrame) -> str | None:
        presented, trials = trials, trials.dropna(subset="response")
        if len(trials) < FEWEST_TRIALS:
            return None
        items = presented["set_size"].max()
        decisions = len(trials) * (items if self.task.asks_location else 1)
        limits.require_at_most(limits.FITTED_ITEMS, items, "items in a display to fit")
        limits.require_at_most(limits.FITTED_DECISIONS, decisions, "trials of one subject")
        if fault := level_fault("reliability", len(displays.levels(trials)[0]), len(trials), 10):
            return fault
        shown = as_shown(self.task, presented)
        if self.options.check_design and (fault := design_fault(shown, presented)):
            return fault
        if trials["response"].nunique() == 1 and not self.task.asks_location:
            missed = "; if no key is an answer, name its code, as in fit.responses.None=0"
            return "every response is the same" + (missed if len(presented) > len(trials) else "")
        if self.options.check_design and not self.task.asks_location:
            answer = features(self.task, trials)["answer"]
            right = (trials["response"] == answer).mean()
            if right < 0.5 and run_against(trials["response"], answer):
                return f"only {right:.0%} of the responses are right: are they coded backwards?"
        return None

    def likelihood(self, model: str, trials: pd.DataFrame, whole: Subject, seed: int) -> Likelihood:
        sizes = tuple(whole.used["set_size"].unique().tolist())
        by_size = {
            name for name, by in self.options.separate.items() if column_name(by) == "set_size"
        }
        chosen = self.model(model)._replace(
            power_law=len(sizes) > 1 and "sigma" not in by_size,
            adapting_to=() if "criterion" in by_size else self._adapting_to(sizes),
        )
        return RuleLikelihood(self.task, chosen, trials, seed)

    def _adapting_to(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """The set sizes at which every rule gets a criterion of its own."""
        if self.options.as_published or self.task.asks_location:
            return ()  # no rival of a location rule adapts either
        if self.task.answer[1] == (0, 1):
            return sizes
        # Between two answers that mirror each other a criterion is only a bias, and a line will do.
        return min(sizes), max(sizes)

    def maximize(self, surface: Surface, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        peak, se = AnchoredSearch(surface, self.options.starts).run(self.options.error)
        return peak, {"log_likelihood_se": se}

    def occam_factors(self, surface: Surface, values: Values) -> Values:
        return criterion_factors(surface, values)

    def derived(self, model: str, values: Values) -> Values:
        """The mean criterion over set sizes; for the optimal rule, a belief about the prior."""
        criteria = [v for name, v in values.items() if re.fullmatch(r"criterion(_\d+)?", name)]
        if not criteria:
            return {}
        mean = {"criterion": float(np.mean(criteria))}
        if self.model(model).rule != "optimal":
            return mean
        return mean | {"prior": float(expit(logit(self.task.prior) - mean["criterion"]))}

    def predict(
        self, model: str, part: Likelihood, trials: pd.DataFrame, values: Values
    ) -> pd.DataFrame:
        """Each trial's features, and the chance of the second answer or of the right location."""
        assert isinstance(part, RuleLikelihood)
        trials = trials.dropna(subset="response")
        table = features(self.task, trials)
        event = table["answer"] if self.task.asks_location else 0 * table["answer"] + 1
        p = part.probabilities(values).gather(1, torch.tensor(event.to_numpy())[:, None])[:, 0]
        return table.assign(
            observed=(trials["response"] == event).astype(float), predicted=p.numpy()
        )
