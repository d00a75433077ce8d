"""Tasks with one categorical answer about a display of items."""

import math
from abc import abstractmethod
from functools import lru_cache, partial
from typing import ClassVar, Self

import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.observers import choices
from ppcnet.observers.choices import by_set_size
from ppcnet.observers.own_rules import OWN_RULES
from ppcnet.responses import Answers, Choice, Decided, OneOf, YesNo
from ppcnet.runtime import limits
from ppcnet.runtime.cores import in_order
from ppcnet.runtime.seeds import stream
from ppcnet.spec import Several
from ppcnet.tasks.base import POISSON_LIKE, Use
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Trials

TUNING_TRIALS = 100_000


class DecisionTask(DisplayTask):
    """A subclass says how stimuli follow from the true answer, and how likely each answer is.

    Examples:
        >>> task = ppcnet.read_config("search").task
        >>> trials = task.sample(10, np.random.default_rng(0))
        >>> task.optimal(trials.evidence).shape  # posterior log odds
        torch.Size([10])
    """

    subject_models: ClassVar[str] = "rules"

    prior: float = Field(0.5, gt=0, lt=1)
    """Probability that the answer is present, clockwise, same or the second array."""
    lapse: float = Field(0.0, ge=0, le=1)
    """Share of simulated responses that are guesses."""
    observers: Several[str] | None = None
    """Rules to compare beside the optimal one. null takes every rule that the task has."""

    @abstractmethod
    def stimuli(self, label: Tensor, mask: Tensor, rng: Generator) -> Tensor:
        """Draw stimuli in degrees, ``(trials, items)``, given each trial's true answer.

        Args:
            mask: The items that the question is about: those shown, or only the probed ones.
        """

    @abstractmethod
    def log_likelihood_ratio(self, evidence: Evidence) -> Tensor:
        """``log p(evidence | label 1) − log p(evidence | label 0)``, ``(trials,)``.

        With three or more answers, the log likelihood of each up to a constant.
        """

    @property
    def answer(self) -> tuple[str, tuple[int, ...]]:
        return "label", (0, 1)

    @property
    def two_way(self) -> bool:
        return len(self.answer[1]) == 2 and not self.asks_location

    @property
    def response(self) -> Choice:
        return (YesNo if self.two_way else OneOf)(self.answer[1])

    @property
    def observer_names(self) -> tuple[str, ...]:
        listed = self.rules if self.observers is None else self.observers
        return tuple(dict.fromkeys(["optimal", *listed]))

    @model_validator(mode="after")
    def _prior_is_two_way(self) -> Self:
        if self.prior != 0.5 and not self.two_way:
            instead = "location_prior" if self.asks_location else "the task's log_prior()"
            raise InputError(f"prior is for a two-way answer; here the prior comes from {instead}")
        return self

    def unused_by(self, use: Use) -> list[str]:
        unused = [*super().unused_by(use), "fit.keep_inconsistent"]
        if use in ("fit", "evaluate"):
            unused.append("task.lapse")
        if use.startswith(("simulate", "predict")):
            unused.append("task.observers")
        return unused

    def log_prior(self, mask: Tensor) -> Tensor:
        """Prior log odds ``(trials,)``, or the log probability of each of several answers."""
        log_odds = math.log(self.prior / (1 - self.prior))
        shape = self.response.shape(*mask.shape)
        return torch.full(shape, log_odds, dtype=torch.float64, device=mask.device)

    def optimal(self, evidence: Evidence) -> Tensor:
        """Posterior log odds; or among several answers, the log posterior up to a constant."""
        if parts := self.across_gains(evidence):
            posteriors = torch.stack(
                [self.response.log_posterior(self.optimal(p)) for p, _ in parts]
            )
            weights = torch.stack([weight for _, weight in parts]) - posteriors[..., 0]
            joint = (weights[..., None] + posteriors).logsumexp(0)
            return joint[:, 1] - joint[:, 0] if self.two_way else joint.log_softmax(-1)
        ratio = self.log_likelihood_ratio(evidence)
        if ratio.shape != (expected := self.response.shape(*evidence.natural.shape[1:3])):
            raise InputError(
                f"log_likelihood_ratio() gave shape {tuple(ratio.shape)}, not {expected}"
            )
        return self.log_prior(evidence.mask) + ratio

    def by_alternative(self, variable: Tensor, mask: Tensor) -> Tensor:
        """A decision variable as ``choices.choose`` takes it, so that padding is never chosen."""
        if self.asks_location:
            variable = variable.masked_fill(~mask, -torch.inf)
        return self.response.by_alternative(variable)

    def require_sound(self) -> None:
        trials = self.sample(next(self.chunks(2000)), stream(0, "soundness"))
        posterior, prior = (
            self.response.log_posterior(log_odds).gather(1, trials.label[:, None])
            for log_odds in (self.optimal(trials.evidence), self.log_prior(trials.evidence.mask))
        )
        gain = posterior - prior
        if not gain.sum() >= -5 * gain.norm() - 1e-6:
            raise InputError(
                f"the optimal observer of {self.kind} does worse than its prior: "
                "log_likelihood_ratio() and stimuli() disagree"
            )

    def stimuli_and_label(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        label = choices.draw(self.response.log_posterior(self.log_prior(mask)).exp(), rng)
        return self.stimuli(label, mask, rng), label

    def decide(self, observer: str, evidence: Evidence, variable: Tensor | None = None) -> Tensor:
        """The probability of each choice, ``(trials, alternatives)``, before lapses.

        A rule with a free criterion uses the most accurate one for the trial's set size.
        """
        if variable is None:
            variable = self.variable(observer, evidence)
        variable = self.by_alternative(variable, evidence.mask)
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
        if not self.is_poisson_like:  # it has a posterior of its own, however wrong
            outputs[POISSON_LIKE] = self.variable(POISSON_LIKE, evidence)
        rules = {
            name: self._decided(name, evidence)
            for name in self.observer_names
            if name not in outputs
        }
        return Answers(trials.label, outputs | rules, self.log_prior(evidence.mask))

    def prepare_observers(self) -> None:
        if len(self.observer_names) > 1 and self.two_way:
            rule = self.observer_names[1]
            list(in_order(partial(self.calibration, rule, size) for size in set(self.set_sizes)))

    def calibration(self, observer: str, set_size: int, **values: float) -> choices.Calibration:
        """A rule's best criterion at one set size, found on trials that nothing else uses."""
        together = observer in self.observer_names and self.two_way and not values
        rules = self.observer_names[1:] if together else (observer,)
        task = self.model_copy(update={"set_sizes": (set_size,)})
        return _calibrations(task, rules, tuple(map(OWN_RULES.get, rules)), **values)[observer]

    def _decided(self, rule: str, evidence: Evidence) -> Decided:
        """A rule has no posterior of its own, so it is lent the best one that rises with it."""
        variable, log_odds = self.variable(rule, evidence), None
        if self.two_way:
            log_odds = by_set_size(
                evidence.set_size,
                lambda size, rows: self.calibration(rule, size).log_odds(variable[rows]),
            )
        choice = self.decide(rule, evidence, variable)
        return Decided(self.by_alternative(variable, evidence.mask), choice, log_odds)


@lru_cache(maxsize=2 * limits.LEVELS)
def _calibrations(
    task: DecisionTask, rules: tuple[str, ...], definitions: object, **values: float
) -> dict[str, choices.Calibration]:
    """Several rules at once, since drawing the trials is most of the cost.

    Args:
        definitions: Of users' rules, so that the cache misses once a name means something else.
    """
    rng = stream(0, "criteria")
    n = min(TUNING_TRIALS, 16 * TUNING_TRIALS // task.set_sizes[0])
    chunks = (task.sample(size, rng).evidence for size in task.chunks(n))
    found = [
        [task.optimal(part), *(task.variable(r, part, **values) for r in rules)] for part in chunks
    ]
    optimal, *variables = map(torch.cat, zip(*found, strict=True))
    return {
        name: choices.Calibration.fit(variable, optimal)
        for name, variable in zip(rules, variables, strict=True)
    }
