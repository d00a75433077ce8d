"""Tasks with one categorical answer about a display of items."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Self

import torch
from numpy.random import Generator
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.networks import Architecture, ItemNetwork, Network, PlainNetwork
from ppcnet.noise import MeasurementNoise
from ppcnet.observers import choices
from ppcnet.observers.rules import Rule
from ppcnet.populations import AnyPopulation, CirclePopulation
from ppcnet.seeds import stream
from ppcnet.spaces import Space
from ppcnet.spec import Several, unknown
from ppcnet.tasks.base import Columns, Targets, Task

TUNING_TRIALS = 100_000


@dataclass(frozen=True)
class Trials:
    """A batch of trials, padded to the largest set size.

    Attributes:
        stimuli: Degrees, ``(trials, items)``, with a last axis of 2 for two displays.
        label: The true alternative, counted from 0, ``(trials,)``.
        reliability: The gain of each item, or ``1/σ²`` for measurements, ``(trials, items)``.
        counts: ``(trials, items, neurons)``, two populations in a row for two displays; or None
            if the task has measurement noise in place of spikes.
    """

    stimuli: Tensor
    label: Tensor
    reliability: Tensor
    counts: Tensor | None
    evidence: Evidence


class DecisionTask(Task):
    """A subclass says how stimuli follow from the true answer, and how likely each answer is."""

    set_sizes: Several[Annotated[int, Field(ge=1, le=4096)]] = (4,)
    """Numbers of items. Each trial draws one."""
    prior: float = Field(0.5, gt=0, lt=1)
    """Probability that the answer is present, clockwise, same or the second array."""
    gains: Several[Annotated[PositiveFloat, Field(le=1e6)]] = (0.5, 3.0)
    """Peak mean spike counts. Each item draws one, and the network is never told which."""
    shared_reliability: bool = False
    """Draw one gain, or one noise level, for all the items of a trial."""
    population: AnyPopulation = CirclePopulation()
    """The neurons that encode an item. Its kind also says which space stimuli live on."""
    noise: MeasurementNoise | None = None
    """Scalar measurements in place of spikes, for simulate: {sigmas: [3], alpha: 0, tau: 0}."""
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
    def displays(self) -> int:
        """How many times each location is seen."""
        return 1

    @property
    def reliabilities(self) -> tuple[float, ...]:
        return self.gains if self.noise is None else tuple(s**-2 for s in self.noise.sigmas)

    @property
    def display_names(self) -> list[str]:
        return ["stimulus"] if self.displays == 1 else ["first", "second"]

    @property
    def answer(self) -> tuple[str, tuple[int, ...]]:
        """The column that holds the true answer in a table, and the code of each alternative."""
        return "label", (0, 1)

    @property
    def asks_location(self) -> bool:
        return False

    @property
    def wiring(self) -> dict[str, Any]:
        """What an ``ItemNetwork`` needs besides counts."""
        return {"set_size_input": len(set(self.set_sizes)) > 1}

    @property
    def space(self) -> Space:
        return self.population.space

    @property
    def observer_names(self) -> tuple[str, ...]:
        listed = self.rules if self.observers is None else self.observers
        return tuple(dict.fromkeys(["optimal", *listed]))

    @property
    def counts_per_trial(self) -> int:
        return max(self.set_sizes) * self.displays * self.population.neurons

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check()
        if self.noise is None:
            self.population.require_exact(self.span)
        for name in self.observer_names:
            self._require_observer(name)
        return self

    def check(self) -> None:
        """Raise ``InputError`` if the settings do not go together."""

    def log_prior(self, mask: Tensor) -> Tensor:
        """Prior log odds ``(trials,)``, or log probabilities of locations ``(trials, items)``."""
        log_odds = math.log(self.prior / (1 - self.prior))
        return torch.full(mask.shape[:1], log_odds, dtype=torch.float64, device=mask.device)

    def optimal(self, evidence: Evidence) -> Tensor:
        """Posterior log odds; or for a location, the log posterior up to a constant."""
        return self.log_prior(evidence.mask) + self.log_likelihood_ratio(evidence)

    def sample(self, n: int, rng: Generator) -> Trials:
        set_size = torch.from_numpy(rng.choice(self.set_sizes, n))
        mask = torch.arange(max(self.set_sizes)) < set_size[:, None]
        label = choices.draw(choices.log_posterior(self.log_prior(mask)).exp(), rng)
        stimuli = self.stimuli(label, mask, rng).double()
        if stimuli.shape[:2] != mask.shape:
            raise InputError(
                f"stimuli() gave shape {tuple(stimuli.shape)}, not {tuple(mask.shape)}"
            )
        return self.show(stimuli, label, self.draw_reliability(mask, rng), rng)

    def draw_reliability(self, mask: Tensor, rng: Generator) -> Tensor:
        drawn = rng.choice(
            self.reliabilities, (len(mask), 1) if self.shared_reliability else mask.shape
        )
        return torch.from_numpy(drawn) * mask

    def show(self, stimuli: Tensor, label: Tensor, reliability: Tensor, rng: Generator) -> Trials:
        """Encode some displays. A reliability of 0 marks padding."""
        mask = reliability > 0
        seen = reliability if self.displays == 1 else reliability[..., None].expand_as(stimuli)
        if self.noise is not None:
            evidence = self.noise.measure(self.space, stimuli, seen, mask, rng)
            return Trials(stimuli, label, reliability, None, evidence)
        counts = self.population.sample(stimuli, seen, rng)
        evidence = Evidence(self.space, self.population.decode(counts).natural, mask)
        return Trials(stimuli, label, reliability, counts.flatten(2), evidence)

    def variable(self, observer: str, evidence: Evidence) -> Tensor:
        """The decision variable of a named observer."""
        self._require_observer(observer)
        if observer == "optimal":
            return self.optimal(evidence)
        return self.rules[observer].variable(evidence)

    def decide(self, observer: str, evidence: Evidence, variable: Tensor | None = None) -> Tensor:
        """The probability of each choice, ``(trials, alternatives)``, before lapses.

        A rule with a free criterion uses the most accurate one for the trial's set size.
        """
        if variable is None:
            variable = self.variable(observer, evidence)
        if observer != "optimal" and self.rules[observer].free_criterion:
            criterion = torch.zeros(len(evidence), dtype=torch.float64)
            for size in evidence.set_size.unique().tolist():
                criterion[evidence.set_size == size] = self.calibration(observer, size).criterion
            over = variable > criterion[:, None] if self.asks_location else variable - criterion
            variable = over.double()
        if self.asks_location:
            variable = variable.masked_fill(~evidence.mask, -torch.inf)
        return choices.choose(variable)

    def calibration(self, observer: str, set_size: int) -> choices.Calibration:
        """A rule's best criterion at one set size, found on trials that nothing else uses."""
        return _calibrations(self.model_copy(update={"set_sizes": (set_size,)}))[observer]

    def network(self, architecture: Architecture) -> Network:
        if self.noise is not None:
            raise InputError("a network reads spike counts, not measurements; set task.noise=null")
        mean_gain = sum(self.gains) / len(self.gains)
        wiring: dict[str, Any] = {
            "neurons": self.displays * self.population.neurons,
            "typical_total": mean_gain * self.population.spikes_per_gain,
            "per_item": self.asks_location,
        }
        if architecture.kind == "mlp":
            return PlainNetwork(architecture, **wiring, locations=max(self.set_sizes))
        return ItemNetwork(architecture, **wiring, **self.wiring)

    def examples(self, n: int, rng: Generator, targets: Targets) -> Columns:
        trials = self.sample(n, rng)
        assert trials.counts is not None
        if targets == "labels":
            posterior = torch.eye(len(self.answer[1]))[trials.label]
        else:
            posterior = choices.log_posterior(self.optimal(trials.evidence)).exp().float()
        target = posterior if self.asks_location else posterior[:, 1].contiguous()
        return {"counts": trials.counts, "mask": trials.evidence.mask, "target": target}

    def inputs(self, examples: Columns) -> tuple[Tensor, ...]:
        mixed = len(set(self.set_sizes)) > 1
        return (examples["counts"], examples["mask"]) if mixed else (examples["counts"],)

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
            p = choices.choose(responder(trials.counts, mask))
        response = choices.draw(torch.lerp(p, self.guesses(mask), self.lapse), rng)
        views = trials.stimuli.view(*mask.shape, -1).unbind(-1)
        per_item = dict(zip(self.display_names, views, strict=True), reliability=trials.reliability)
        truth, codes = self.answer[0], torch.tensor(self.answer[1])
        return {
            "set_size": trials.evidence.set_size,
            **{
                f"{name}_{i}": column
                for name, values in per_item.items()
                for i, column in enumerate(values.where(mask, torch.nan).T, 1)
            },
            truth: codes[trials.label],
            "response": codes[response],
        }

    def _require_observer(self, name: str) -> None:
        if name != "optimal" and name not in self.rules:
            raise InputError(unknown("observer", name, ["optimal", *self.rules]))


class _Calibrations(dict[str, choices.Calibration]):
    """Fits each rule on first use, all on the same trials."""

    def __init__(self, task: DecisionTask) -> None:
        rng = stream(0, "criteria")
        n = min(TUNING_TRIALS, 16 * TUNING_TRIALS // task.set_sizes[0])
        self.task = task
        self.evidence = [task.sample(size, rng).evidence for size in task.chunks(n)]
        self.optimal = torch.cat([task.optimal(evidence) for evidence in self.evidence])

    def __missing__(self, observer: str) -> choices.Calibration:
        variable = torch.cat([self.task.variable(observer, part) for part in self.evidence])
        self[observer] = choices.Calibration.fit(variable, self.optimal)
        return self[observer]


_calibrations = lru_cache(maxsize=64)(_Calibrations)
