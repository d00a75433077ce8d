"""Tasks with one categorical answer about a display of items."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from typing import ClassVar, Self

import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.observers import choices
from ppcnet.observers.rules import Rule
from ppcnet.responses import Answers, Choice, Decided, Location, YesNo
from ppcnet.runtime import limits
from ppcnet.runtime.cores import in_order
from ppcnet.runtime.seeds import stream
from ppcnet.spec import Several, unknown
from ppcnet.tasks.base import Use
from ppcnet.tasks.display import DisplayTask, Trials

TUNING_TRIALS = 100_000


class DecisionTask(DisplayTask):
    """A subclass says how stimuli follow from the true answer, and how likely each answer is."""

    subject_models: ClassVar[str] = "rules"

    prior: float = Field(0.5, gt=0, lt=1)
    """Probability that the answer is present, clockwise, same or the second array."""
    lapse: float = Field(0.0, ge=0, le=1)
    """Share of simulated responses that are guesses."""
    observers: Several[str] | None = None
    """Rules to compare beside the optimal one. null takes every rule that the task has."""

    @abstractmethod
    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        """Draw stimuli in degrees, ``(trials, items)``, given each trial's true answer."""

    @abstractmethod
    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        """``log p(evidence | label 1) − log p(evidence | label 0)``, ``(trials,)``."""

    @property
    def rules(self) -> dict[str, Rule]:
        """Decision rules other than the optimal one."""
        return {}

    @property
    def answer(self) -> tuple[str, tuple[int, ...]]:
        """The column that holds the true answer in a table, and the code of each alternative."""
        return "label", (0, 1)

    @property
    def response(self) -> Choice:
        return (Location if self.asks_location else YesNo)(self.answer[1])

    @property
    def observer_names(self) -> tuple[str, ...]:
        listed = self.rules if self.observers is None else self.observers
        return tuple(dict.fromkeys(["optimal", *listed]))

    @model_validator(mode="after")
    def _known_observers(self) -> Self:
        for name in self.observer_names:
            self.rule(name)
        return self

    def unused_by(self, use: Use) -> list[str]:
        unused = [*super().unused_by(use), "fit.keep_inconsistent"]
        if use in ("fit", "evaluate"):
            unused.append("task.lapse")
        if use.startswith("simulate"):
            unused.append("task.observers")
        return unused

    def log_prior(self, mask: Tensor) -> Tensor:
        """Prior log odds ``(trials,)``, or log probabilities of locations ``(trials, items)``."""
        log_odds = math.log(self.prior / (1 - self.prior))
        return torch.full(mask.shape[:1], log_odds, dtype=torch.float64, device=mask.device)

    def optimal(self, evidence: Evidence) -> Tensor:
        """Posterior log odds; or for a location, the log posterior up to a constant."""
        ratio, expected = (
            self.log_likelihood_ratio(evidence),
            evidence.natural.shape[1 : 2 + self.asks_location],
        )
        if ratio.shape != expected:
            raise InputError(
                f"log_likelihood_ratio() gave shape {tuple(ratio.shape)}, not {tuple(expected)}"
            )
        return self.log_prior(evidence.mask) + ratio

    def require_sound(self) -> None:
        trials = self.sample(next(self.chunks(2000)), stream(0, "soundness"))
        posterior, prior = (
            choices.log_posterior(log_odds).gather(1, trials.label[:, None])
            for log_odds in (self.optimal(trials.evidence), self.log_prior(trials.evidence.mask))
        )
        gain = posterior - prior
        if not gain.sum() >= -5 * gain.norm() - 1e-6:
            raise InputError(
                f"the optimal observer of {self.kind} does worse than its prior: "
                "log_likelihood_ratio() and stimuli() disagree"
            )

    def stimuli_and_label(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        label = choices.draw(choices.log_posterior(self.log_prior(mask)).exp(), rng)
        return self.stimuli(label, mask, rng), label

    def require_observer(self, name: str, what: str = "observer") -> None:
        if name not in ("optimal", *self.rules):
            raise InputError(unknown(what, name, ["optimal", *self.rules]))

    def rule(self, observer: str) -> Rule:
        """A named observer, the optimal one included."""
        self.require_observer(observer)
        return self.rules.get(observer) or Rule(self.optimal, free_criterion=False)

    def variable(self, observer: str, evidence: Evidence) -> Tensor:
        """The decision variable of a named observer."""
        return self.rule(observer).variable(evidence)

    def decide(self, observer: str, evidence: Evidence, variable: Tensor | None = None) -> Tensor:
        """The probability of each choice, ``(trials, alternatives)``, before lapses.

        A rule with a free criterion uses the most accurate one for the trial's set size.
        """
        if variable is None:
            variable = self.variable(observer, evidence)
        if self.asks_location:
            variable = variable.masked_fill(~evidence.mask, -torch.inf)
        if not self.rule(observer).free_criterion:
            return choices.choose(variable)
        return by_set_size(
            evidence.set_size,
            lambda size, rows: choices.choose(
                variable[rows], self.calibration(observer, size).criterion
            ),
        )

    def answers_to(self, trials: Trials, output: Tensor) -> Answers:
        evidence = trials.evidence
        outputs = {"network": output, "optimal": self.optimal(evidence)}
        rules = {name: self._decided(name, evidence) for name in self.observer_names[1:]}
        return Answers(trials.label, outputs | rules, self.log_prior(evidence.mask))

    def prepare_observers(self) -> None:
        if len(self.observer_names) > 1 and not self.asks_location:
            rule = self.observer_names[1]
            list(in_order(partial(self.calibration, rule, size) for size in set(self.set_sizes)))

    def calibration(self, observer: str, set_size: int) -> choices.Calibration:
        """A rule's best criterion at one set size, found on trials that nothing else uses."""
        together = observer in self.observer_names and not self.asks_location
        rules = self.observer_names[1:] if together else (observer,)
        return _calibrations(self.model_copy(update={"set_sizes": (set_size,)}), rules)[observer]

    def _decided(self, rule: str, evidence: Evidence) -> Decided:
        """A rule has no posterior of its own, so it is lent the best one that rises with it."""
        variable, log_odds = self.variable(rule, evidence), None
        if not self.asks_location:
            log_odds = by_set_size(
                evidence.set_size,
                lambda size, rows: self.calibration(rule, size).log_odds(variable[rows]),
            )
        return Decided(variable, self.decide(rule, evidence, variable), log_odds)


def by_set_size(set_size: Tensor, work: Callable[[int, Tensor], Tensor]) -> Tensor:
    """Gather what some work gives for each set size and the indices of its trials."""
    rows = {size: (set_size == size).nonzero()[:, 0] for size in set_size.unique().tolist()}
    parts = torch.cat([work(size, own) for size, own in rows.items()])
    return torch.empty_like(parts).index_copy_(0, torch.cat(list(rows.values())), parts)


@lru_cache(maxsize=2 * limits.LEVELS)
def _calibrations(task: DecisionTask, rules: tuple[str, ...]) -> dict[str, choices.Calibration]:
    """Several rules at once, since drawing the trials is most of the cost."""
    rng = stream(0, "criteria")
    n = min(TUNING_TRIALS, 16 * TUNING_TRIALS // task.set_sizes[0])
    parts = [task.sample(size, rng).evidence for size in task.chunks(n)]
    optimal, *variables = (
        torch.cat([task.variable(name, part) for part in parts]) for name in ("optimal", *rules)
    )
    return {
        name: choices.Calibration.fit(variable, optimal)
        for name, variable in zip(rules, variables, strict=True)
    }
