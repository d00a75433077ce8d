"""Tasks with one categorical answer about a display of items."""

import math
from abc import abstractmethod
from functools import lru_cache
from typing import Self

import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.networks import Network
from ppcnet.observers import choices
from ppcnet.observers.rules import Rule
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.spec import Several, unknown
from ppcnet.tasks.base import Columns, Targets, Use
from ppcnet.tasks.display import DisplayTask, Trials

TUNING_TRIALS = 100_000


class DecisionTask(DisplayTask):
    """A subclass says how stimuli follow from the true answer, and how likely each answer is."""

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

    def sample(self, n: int, rng: Generator) -> Trials:
        mask = self.draw_mask(n, rng)
        label = choices.draw(choices.log_posterior(self.log_prior(mask)).exp(), rng)
        stimuli = self.stimuli(label, mask, rng).double()
        if stimuli.shape[:2] != mask.shape:
            raise InputError(
                f"stimuli() gave shape {tuple(stimuli.shape)}, not {tuple(mask.shape)}"
            )
        return self.show(stimuli, label, self.draw_reliability(mask, rng), rng)

    def rule(self, observer: str) -> Rule:
        """A named observer, the optimal one included."""
        if observer == "optimal":
            return Rule(self.optimal, free_criterion=False)
        if observer not in self.rules:
            raise InputError(unknown("observer", observer, ["optimal", *self.rules]))
        return self.rules[observer]

    def variable(self, observer: str, evidence: Evidence) -> Tensor:
        """The decision variable of a named observer."""
        return self.rule(observer).variable(evidence)

    def decide(self, observer: str, evidence: Evidence, variable: Tensor | None = None) -> Tensor:
        """The probability of each choice, ``(trials, alternatives)``, before lapses.

        A rule with a free criterion uses the most accurate one for the trial's set size.
        """
        if variable is None:
            variable = self.variable(observer, evidence)
        if self.rule(observer).free_criterion:
            criterion = variable.new_zeros(len(variable), dtype=torch.float64)
            for size in evidence.set_size.unique().tolist():
                criterion[evidence.set_size == size] = self.calibration(observer, size).criterion
            over = variable > criterion[:, None] if self.asks_location else variable - criterion
            variable = over.double()
        if self.asks_location:
            variable = variable.masked_fill(~evidence.mask, -torch.inf)
        return choices.choose(variable)

    def calibration(self, observer: str, set_size: int) -> choices.Calibration:
        """A rule's best criterion at one set size, found on trials that nothing else uses."""
        together = observer in self.observer_names and not self.asks_location
        rules = self.observer_names[1:] if together else (observer,)
        return _calibrations(self.model_copy(update={"set_sizes": (set_size,)}), rules)[observer]

    def examples(self, n: int, rng: Generator, targets: Targets) -> Columns:
        trials = self.sample(n, rng)
        assert trials.counts is not None
        if targets == "labels":
            posterior = torch.eye(len(self.answer[1]))[trials.label]
        else:
            posterior = choices.log_posterior(self.optimal(trials.evidence)).exp().float()
        target = posterior if self.asks_location else posterior[:, 1].contiguous()
        return {"counts": trials.counts, "mask": trials.evidence.mask, "target": target}

    def loss(self, output: Tensor, examples: Columns) -> Tensor:
        """Cross-entropy, in nats."""
        if not self.asks_location:
            return binary_cross_entropy_with_logits(output, examples["target"])
        log_q = output.log_softmax(-1).where(examples["mask"], 0.0)
        return -(examples["target"] * log_q).sum(-1).mean()

    def guesses(self, mask: Tensor) -> Tensor:
        """The probability of each alternative on a lapse, ``(trials, alternatives)``."""
        possible = (mask if self.asks_location else mask.new_ones(len(mask), 2)).double()
        return possible / possible.sum(-1, keepdim=True)

    def simulate(self, responder: str | Network, n: int, rng: Generator) -> Columns:
        return self.respond(responder, self.sample(n, rng), rng)

    def respond(self, responder: str | Network, trials: Trials, rng: Generator) -> Columns:
        """The table of some trials, with a response to each."""
        mask = trials.evidence.mask
        if isinstance(responder, str):
            p = self.decide(responder, trials.evidence)
        else:
            p = choices.choose(responder.respond(*trials.inputs))
        response = choices.draw(torch.lerp(p, self.guesses(mask), self.lapse), rng)
        truth, codes = self.answer[0], torch.tensor(self.answer[1])
        return self.columns(trials) | {truth: codes[trials.label], "response": codes[response]}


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
