"""Tracking a stimulus that drifts: the Kalman task of Orhan & Ma 2017."""

import math
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self

import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor

from ppcnet.distributions import GAUSSIAN_SPAN
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.networks.recurrent import WINDOW
from ppcnet.populations import AnyPopulation, LinePopulation
from ppcnet.responses import Number
from ppcnet.spec import Levels, Spread
from ppcnet.tasks.time.sequences import Sequences, SequenceTask, Trials
from ppcnet.tasks.time.timeline import Epochs, Lengths, Timeline


class Tracking(SequenceTask):
    """``s_t = persistence·s_{t−1} + N(0, drift²)``, from ``s_0 = 0``."""

    with_uncertainty: ClassVar[bool] = True

    kind: str = "tracking"
    """The task. "ppcnet list" shows one config of each kind."""
    gains: Levels[Annotated[float, Field(ge=1e-6, le=1e6)]] = (0.3, 3.0)
    """Peak mean spike counts. Each step draws one, and the network is never told which."""
    gain_distribution: Literal["levels", "uniform", "log-uniform"] = "uniform"
    """levels draws one of the gains. uniform and log-uniform draw any value in their range."""
    population: AnyPopulation = LinePopulation(neurons=50, width=2, reach=9)
    """The neurons, which must lie on the line."""
    steps: Lengths = (25,)
    """Steps in a trial. Each trial draws one."""
    persistence: float = Field(0.9, ge=-1, le=1)
    """The share of the stimulus that carries over to the next step."""
    drift: Spread = 1.0
    """Standard deviation of what is added to the stimulus at each step."""

    @model_validator(mode="after")
    def _is_on_the_line(self) -> Self:
        if not self.population.space.is_line:
            raise InputError("this task needs a population on the line")
        return self

    @property
    def in_words(self) -> str:
        return "A stimulus drifts at random. At every step, where is it, and how sure is that?"

    @property
    def epochs(self) -> Epochs:
        return {"stimulus": self.steps}

    @property
    def answer(self) -> Number:
        return Number("stimulus")

    @property
    def span(self) -> float:
        """From the SD that the stimulus reaches at the last step."""
        kept, steps = self.persistence**2, max(self.steps)
        return (
            GAUSSIAN_SPAN
            * self.drift
            * math.sqrt(steps if kept == 1 else (1 - kept**steps) / (1 - kept))
        )

    @property
    def is_poisson_like(self) -> bool:
        """The exact filter always runs on a grid. The closed form is the observer ``kalman``."""
        return False

    @property
    def observer_names(self) -> tuple[str, ...]:
        return "optimal", "kalman"

    @property
    def compared_with(self) -> tuple[str, ...]:
        return self.observer_names

    @property
    def architecture(self) -> dict[str, int]:
        return {"item_layers": 0, "pooled_layers": 0}

    @property
    def values_per_trial(self) -> int:
        return self.counts_per_trial  # the evidence is held for a window of steps at a time

    def sequences(self, timeline: Timeline, rng: Generator) -> Sequences:
        path = rng.normal(0, self.drift, (timeline.steps, len(timeline)))
        for t in range(1, len(path)):
            path[t] += self.persistence * path[t - 1]
        stimuli = torch.from_numpy(path.T.copy())
        return Sequences(stimuli, stimuli)

    def optimal(self, evidence: Evidence, timeline: Timeline, cues: Tensor) -> Tensor:
        """The posterior mean and SD, ``(trials, steps, 2)``."""
        return self._exact_filter([evidence.natural])

    def observe(self, observer: str, trials: Trials) -> Tensor:
        if observer == "kalman":
            windows = trials.counts.split(WINDOW, 1)
            return self._kalman_filter(
                torch.cat([self.population.closed_form(r) for r in windows], 2)
            )
        starts = range(0, trials.timeline.steps, WINDOW)
        return self._exact_filter(
            self.evidence(trials, slice(t, t + WINDOW)).natural for t in starts
        )

    def _exact_filter(self, windows: Iterable[Tensor]) -> Tensor:
        """From log likelihoods on a grid, each ``(stimuli, trials, steps)``."""
        moments, predicted = [], None
        for window in windows:
            s = self.space.grid(len(window)).stimuli
            # The floors keep products out of the slow range of subnormal numbers, and above 0.
            moves = (
                (-(((s - self.persistence * s[:, None]) / self.drift) ** 2) / 2)
                .clamp_min(-200)
                .exp()
            )
            predicted = moves[len(s) // 2] if predicted is None else predicted
            posteriors = window.permute(2, 1, 0).contiguous().clamp_min_(-200).exp_()
            for posterior in posteriors:
                posterior.mul_(predicted).div_(posterior.sum(-1, keepdim=True))
                predicted = posterior @ moves
            moments.append(posteriors @ torch.stack([s, s.square()], 1))
        mean, square = torch.cat(moments).transpose(0, 1).unbind(-1)
        return torch.stack([mean, (square - mean.square()).clamp_min(1e-30).sqrt()], -1)

    def _kalman_filter(self, natural: Tensor) -> Tensor:
        """It takes each likelihood for a Gaussian, which holds where the summed rate is even."""
        mean = variance = natural.new_zeros(natural.shape[1])
        found = []
        for h, j in natural.permute(2, 0, 1):
            prior_precision = 1 / (self.persistence**2 * variance + self.drift**2)
            variance = 1 / (prior_precision + j)
            mean = variance * (prior_precision * self.persistence * mean + h)
            found.append(torch.stack([mean, variance.sqrt()], -1))
        return torch.stack(found, 1)
