"""A choice about a boundary, then an estimate from memory (Luu & Stocker 2018)."""

from dataclasses import dataclass
from typing import Literal, Self

import torch
from numpy.random import Generator
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from ppcnet.errors import InputError
from ppcnet.layers import Memory
from ppcnet.networks import Architecture, ChoiceAndEstimate, Network, SequentialNetwork, bin_centres
from ppcnet.observers import choices, conditioned
from ppcnet.observers.conditioned import TaperedPrior
from ppcnet.populations import LinePopulation
from ppcnet.spaces import LINE
from ppcnet.spec import Several, unknown
from ppcnet.tasks.base import Columns, Targets, Task

OBSERVERS = ("self-consistent", "independent", "full")


@dataclass(frozen=True)
class Trials:
    """Each attribute has one entry a trial.

    Attributes:
        theta: The stimulus, in degrees from the boundary.
        sigma: The level of sensory noise, in degrees.
        sensory, remembered: ``η`` of the measurement before and after memory, ``(2, trials)``.
            Both carry the sensory precision.
        counts: The sensory and the remembered population; empty for scalar measurements.
    """

    theta: Tensor
    sigma: Tensor
    sensory: Tensor
    remembered: Tensor
    counts: tuple[Tensor, ...] = ()


class SelfConsistent(Task):
    kind: str = "self-consistent"
    """search, change, sameness, self-consistent, or a task of your own."""
    sigma_sensory: Several[PositiveFloat] = (3.66, 5.5, 9.24)
    """Sensory noise in degrees, which sets the gain. Each trial draws one."""
    sigma_memory: NonNegativeFloat = 5.35
    """Standard deviation in degrees of the shift in memory."""
    alpha: NonNegativeFloat = 35.45
    """The prior is flat within this many degrees of the boundary."""
    beta: NonNegativeFloat = 7.46
    """The prior falls to zero over this many more degrees."""
    taper: Literal["raised-cosine", "quarter-cosine"] = "raised-cosine"
    """How it falls: raised-cosine (the authors' program) or quarter-cosine (their text)."""
    population: LinePopulation = LinePopulation(neurons=41, width=30, reach=240)
    """The sensory neurons."""
    bins: int = Field(88, ge=2, le=4096, multiple_of=2)
    """Points at which the network gives its posterior, evenly over the prior."""
    observer_input: Literal["measurements", "spikes"] = "measurements"
    """What observers get in simulate: the paper's measurements, or spikes as in evaluate."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.alpha + self.beta == 0:
            raise InputError("alpha and beta cannot both be 0")
        self.population.require_exact(self.prior.reach, self.sigma_memory)
        return self

    @property
    def prior(self) -> TaperedPrior:
        return TaperedPrior(self.alpha, self.beta, 2 if self.taper == "raised-cosine" else 1)

    @property
    def span(self) -> float:
        return self.prior.reach

    @property
    def grid(self) -> Tensor:
        return bin_centres(self.prior.reach, self.bins)

    @property
    def observer_names(self) -> tuple[str, ...]:
        return OBSERVERS

    @property
    def counts_per_trial(self) -> int:
        return 2 * self.population.neurons + self.bins

    def gain(self, sigma: Tensor) -> Tensor:
        """The gain at which the mean precision is ``1/σ²``."""
        return (self.population.width / sigma) ** 2 / self.population.spikes_per_gain

    def sample(self, n: int, rng: Generator, spikes: bool = True) -> Trials:
        theta = self.prior.sample(n, rng)
        sigma = torch.from_numpy(rng.choice(self.sigma_sensory, n))
        drift = torch.from_numpy(rng.standard_normal(n))
        if not spikes:
            m = LINE.scatter(theta, sigma**-2, rng)
            m_m = m + self.sigma_memory * drift
            return Trials(theta, sigma, LINE.natural(m, sigma**-2), LINE.natural(m_m, sigma**-2))
        counts = self.population.sample(theta, self.gain(sigma), rng)
        held = Memory(self.sigma_memory / self.population.spacing)(counts, drift)
        sensory, remembered = self.population.decode(torch.stack([counts, held], 1)).natural.unbind(
            -1
        )
        return Trials(theta, sigma, sensory, remembered, (counts, held))

    def log_odds(self, trials: Trials) -> Tensor:
        return conditioned.choice_log_odds(trials.sensory, self.prior)

    def estimate(self, observer: str, trials: Trials, choice: Tensor | int) -> Tensor:
        """What a named observer estimates after the given choices."""
        recalled = LINE.blur(trials.remembered, self.sigma_memory)
        match observer:
            case "self-consistent":
                return conditioned.self_consistent_estimate(recalled, choice, self.prior)
            case "independent":
                return conditioned.independent_estimate(recalled, self.prior)
            case "full":
                return conditioned.full_estimate(
                    trials.remembered, choice, self.sigma_memory, self.prior
                )
        raise InputError(unknown("observer", observer, OBSERVERS))

    def log_posterior(self, remembered: Tensor, choice: Tensor | int) -> Tensor:
        """The self-consistent posterior over ``grid`` (eq. 6), ``(trials, bins)``."""
        h, j = LINE.blur(remembered, self.sigma_memory)[..., None]
        grid = self.grid
        log_p = grid * (h - j / 2 * grid) + self.prior.log_height(grid)
        other_side = grid * torch.as_tensor(choice)[..., None] < 0
        return log_p.masked_fill(other_side, -torch.inf).log_softmax(-1)

    def network(self, architecture: Architecture) -> Network:
        totals = [(self.population.width / sigma) ** 2 for sigma in self.sigma_sensory]
        return SequentialNetwork(
            architecture,
            neurons=self.population.neurons,
            typical_total=sum(totals) / len(totals),
            bins=self.bins,
            reach=self.prior.reach,
            memory=self.sigma_memory / self.population.spacing,
        )

    def examples(self, n: int, rng: Generator, targets: Targets) -> Columns:
        """Targets after either choice, since the network has yet to make its own."""
        trials = self.sample(n, rng)
        if targets == "labels":
            clockwise = trials.theta > 0
            nearest = (trials.theta[:, None] - self.grid).abs().argmin(-1)
            posteriors = [torch.eye(self.bins)[nearest]] * 2
            estimates = [trials.theta] * 2
        else:
            clockwise = self.log_odds(trials).sigmoid()
            posteriors = [self.log_posterior(trials.remembered, c).float().exp() for c in (-1, 1)]
            estimates = [self.estimate(OBSERVERS[0], trials, c) for c in (-1, 1)]
        return {
            "counts": trials.counts[0],
            "remembered": trials.counts[1],
            "clockwise": clockwise.float(),
            "posterior": torch.stack(posteriors, 1),
            "estimate": torch.stack(estimates, 1).float(),
        }

    def inputs(self, examples: Columns) -> tuple[Tensor, ...]:
        return examples["counts"], examples["remembered"]

    def loss(self, output: ChoiceAndEstimate, examples: Columns) -> Tensor:
        """The two cross-entropies in nats, plus the squared error in degrees²."""
        chosen = torch.arange(len(output.choice)), (output.choice > 0).long()
        return (
            binary_cross_entropy_with_logits(output.log_odds, examples["clockwise"])
            + cross_entropy(output.log_posterior, examples["posterior"][chosen])
            + mse_loss(output.estimate, examples["estimate"][chosen])
        )

    def simulate(self, responder: str | Network, n: int, rng: Generator) -> Columns:
        if isinstance(responder, str):
            trials = self.sample(n, rng, spikes=self.observer_input == "spikes")
            choice = 2 * choices.draw(choices.choose(trials.sensory[0]), rng) - 1
            estimate = self.estimate(responder, trials, choice)
        else:
            trials = self.sample(n, rng)
            _, choice, _, estimate = responder(*trials.counts)
        return {
            "stimulus": trials.theta,
            "noise": trials.sigma,
            "choice": choice.long(),
            "estimate": estimate.double(),
        }
