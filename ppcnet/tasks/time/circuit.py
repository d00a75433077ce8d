"""Luu & Stocker's task for one recurrent circuit, which has to do its own remembering."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot

from ppcnet.decoding import Decoder, Gains, Resolution
from ppcnet.errors import InputError
from ppcnet.networks import Architecture, ChoiceAndEstimate, CircuitNetwork, bin_centres
from ppcnet.networks.calling import arguments
from ppcnet.networks.recurrent import CHOICE_CUES, choice_units
from ppcnet.numerics.counts import multinomial
from ppcnet.observers.choices import by_set_size
from ppcnet.observers.conditioned import TaperedPrior, clockwise_moments, mirrored
from ppcnet.populations import AnyPopulation, CirclePopulation
from ppcnet.responses import Answers, InTurn, NumberAfterChoice, Posterior, YesNo
from ppcnet.responses.base import Columns, in_shape
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import CIRCLE, Line
from ppcnet.spec import Degrees, Levels, Several, Spread, SpreadOrZero, unknown
from ppcnet.tasks.base import CPU, POISSON_LIKE, Targets, Use
from ppcnet.tasks.self_consistent import side_of
from ppcnet.tasks.time.base import TaskInTime
from ppcnet.tasks.time.timeline import Delays, Epochs, Lengths, Timeline

BOUNDARY = CirclePopulation(neurons=8, concentration=1)
"""The boundary is a cue, so these neurons give their rates with no noise."""
CHOICE_WEIGHT = 50.0
"""Of the choice's cross-entropy in nats, beside the squared error in degrees²."""
LENGTH_WEIGHT = 0.02
"""Of an error in the length of the estimate's vector, beside one in its direction."""
RESPONSE = InTurn(
    log_odds=YesNo((-1, 1), comes_first=True),
    log_posterior=Posterior(),
    estimate=NumberAfterChoice("stimulus", CIRCLE),
)
RESPONSE.figures = ("error_against_delay", *RESPONSE.figures)


class Displays(NamedTuple):
    """Each is ``(trials,)``.

    Attributes:
        theta: The stimulus, in degrees from the boundary.
        width: An index into the task's ``alpha``.
        side: The true category, ±1.
    """

    timeline: Timeline
    boundary: Tensor
    theta: Tensor
    side: Tensor
    sigma: Tensor
    width: Tensor


@dataclass(frozen=True)
class Trials:
    """
    Attributes:
        spikes: Of the stimulus, summed over its steps, ``(trials, neurons)``.
        counts: The network's inputs: spikes, boundary, the cue of the width, and the choice cues.
    """

    shown: Displays
    gain: Tensor
    spikes: Tensor
    counts: Tensor

    @property
    def inputs(self) -> tuple[Tensor]:
        return (self.counts,)

    @property
    def timeline(self) -> Timeline:
        return self.shown.timeline

    @property
    def stimuli(self) -> Tensor:
        """The orientation that is to be held at each step."""
        orientation = CIRCLE.wrap(self.shown.boundary + self.shown.theta)
        return orientation[:, None].expand(-1, self.timeline.steps)


class Circuit(TaskInTime):
    """The outputs at a step are the log odds of clockwise, the cosine and sine of twice the
    orientation, and the log posterior over its distance from the boundary."""

    scored_by: ClassVar[dict[str, str]] = {
        "sigma_sensory": "sensory noise (°)",
        "delay": "steps of delay",
        "alpha": "width of the prior (°)",
    }

    kind: str = "self-consistent-circuit"
    """The task. "ppcnet list" shows one config of each kind."""
    population: AnyPopulation = CirclePopulation()
    """The sensory neurons, which must lie on the circle."""
    sigma_sensory: Levels[Spread] = (3.66, 5.5, 9.24)
    """Sensory noise in degrees, which sets the gain. Each trial draws one."""
    alpha: Levels[SpreadOrZero] = (35.45,)
    """The prior is flat within this many degrees of the boundary. With several, each trial draws
    one, which is cued along with the stimulus (Experiment 2)."""
    beta: SpreadOrZero = 7.46
    """The prior falls to zero over this many more degrees, as a raised cosine."""
    clockwise: float = Field(0.5, gt=0, lt=1)
    """The prior probability of the clockwise side."""
    category_given: bool = False
    """The true side is given in place of the circuit's choice (Experiment 3)."""
    feedback: bool = True
    """The choice units fire. Evaluate with false to cut the feedback of a trained circuit."""
    consistency: float = Field(0.0, ge=0)
    """In training, the cost of each degree by which an estimate lies against the choice."""
    stimuli: Several[Degrees] | None = None
    """Degrees from the boundary; each trial draws one. null draws from the prior."""
    stimulus_steps: Lengths = (1,)
    """Steps over which the stimulus's spikes are spread. A trial draws one, here and below."""
    first_delay: Delays = tuple(range(13))
    """Steps between the stimulus and the boundary."""
    boundary_steps: Lengths = (2,)
    """Steps from the boundary's onset to the choice. It stays for one more, of feedback."""
    second_delay: Delays = tuple(range(13))
    """Steps between the feedback and the boundary's return."""
    report_steps: Lengths = (2,)
    """Steps from that return to the estimate."""
    bins: int = Field(44, ge=2, le=4096, multiple_of=2)
    """Points at which the network gives its posterior, evenly over the widest prior."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.population.space != CIRCLE:
            raise InputError("this task needs a population on the circle of orientations")
        if not limits.SMALLEST <= min(self.alpha) + self.beta <= self.prior.reach <= 90:
            raise InputError(f"alpha and beta must add up to between {limits.SMALLEST} and 90")
        if len(set(self.alpha)) < len(self.alpha):
            raise InputError("alpha has a value twice; each has its own cue")
        if max(map(abs, self.stimuli or [0])) >= 90:
            raise InputError("stimuli must lie within 90° of the boundary")
        what, advice = "stimuli on the observer's grid", "raise sigma_sensory"
        limits.require_at_most(
            limits.GRID_NODES, 3 * self.prior.reach / min(self.sigma_sensory), what, advice
        )
        self.population.require_to_cover(self.span)
        return self

    @property
    def in_words(self) -> str:
        return (
            "An orientation is shown, and must be held in memory. A boundary then appears, and the "
            + (
                "orientation's side is given. "
                if self.category_given
                else "first answer is the side on which the orientation lay. "
            )
            + "After a second delay, the orientation must be estimated."
        )

    @property
    def epochs(self) -> Epochs:
        return {
            "stimulus": self.stimulus_steps,
            "first_delay": self.first_delay,
            "boundary": self.boundary_steps,
            "feedback": 1,
            "second_delay": self.second_delay,
            "report": self.report_steps,
        }

    @property
    def prior(self) -> TaperedPrior:
        """The widest, with both sides alike."""
        return TaperedPrior(max(self.alpha), self.beta)

    @property
    def grid(self) -> Tensor:
        return bin_centres(self.prior.reach, self.bins)

    @property
    def observer_names(self) -> tuple[str, ...]:
        return "self-consistent", "independent"

    @property
    def is_poisson_like(self) -> bool:
        return self.population.is_poisson_like(self.span, self.gain_levels[-1])

    @property
    def response(self) -> InTurn:
        return RESPONSE

    @property
    def gain_levels(self) -> list[float]:
        return sorted(s**-2 / self.population.information_per_gain for s in self.sigma_sensory)

    @property
    def own_figures(self) -> tuple[str, ...]:
        return "posterior_over_time", *super().own_figures

    @property
    def architecture(self) -> dict[str, int]:
        return {"units": 48, "item_layers": 0, "recurrent_layers": 2, "pooled_layers": 0}

    @property
    def inputs_per_step(self) -> int:
        return self.population.neurons + BOUNDARY.neurons + self._width_cues + CHOICE_CUES

    def unused_by(self, use: Use) -> list[str]:
        return [
            *super().unused_by(use),
            *([] if use == "train" else ["task.consistency", "task.feedback"]),
        ]

    def displays_in(self, timeline: Timeline, rng: Generator) -> Displays:
        n = len(timeline)
        width = torch.from_numpy(rng.integers(len(self.alpha), size=n))
        if self.stimuli is None:
            side = torch.from_numpy(2 * (rng.random(n) < self.clockwise) - 1)
            distance = by_set_size(width, lambda i, rows: self._prior(i).sample(len(rows), rng))
            theta = side * distance.abs()
        else:
            side = side_of(theta := torch.from_numpy(rng.choice(self.stimuli, n)), rng)
        boundary, sigma = rng.uniform(-90, 90, n), rng.choice(self.sigma_sensory, n)
        return Displays(
            timeline, torch.from_numpy(boundary), theta, side, torch.from_numpy(sigma), width
        )

    def displays_of(self, stimulus: Tensor, n: int, rng: Generator) -> Displays:
        if stimulus.ndim or not abs(stimulus) < 90:
            raise InputError("give a list of stimuli, each within 90° of the boundary")
        displays: Displays = self.model_copy(update={"stimuli": (float(stimulus),)}).draw_displays(
            n, rng
        )
        return displays

    def show(self, displays: Displays, rng: Generator) -> Trials:
        timeline, boundary, theta, side, sigma, width = displays
        gain = sigma**-2 / self.population.information_per_gain
        spikes = self.population.sample(boundary + theta, gain, rng)
        stimulus, feedback = (timeline.during(name)[..., None] for name in ("stimulus", "feedback"))
        if max(self.stimulus_steps) == 1:
            sensory = spikes[:, None] * stimulus
        else:  # each spike falls on one of the steps, so their sum says all that they do
            shares = (stimulus.double() / timeline.lengths["stimulus"][:, None, None]).mT
            sensory = multinomial(spikes, shares, rng).mT
        choice_cues = torch.stack([side < 0, side > 0, torch.zeros_like(side)], -1)
        if not self.category_given:
            choice_cues = torch.tensor([[0, 0, 1]])
        parts = (
            sensory,
            BOUNDARY.tuning(boundary.float())[:, None]
            * timeline.during("boundary", "feedback", "report")[..., None],
            one_hot(width, len(self.alpha))[:, None, : self._width_cues] * stimulus,
            choice_cues[:, None] * (feedback & self.feedback),
        )
        return Trials(displays, gain, spikes, torch.cat([part.float() for part in parts], -1))

    def likelihood(self, trials: Trials, as_poisson_like: bool = False) -> Tensor:
        """Of the distance from the boundary, as ``η`` or on a grid round the circle."""
        if self.is_poisson_like or as_poisson_like:
            eta = self.population.natural(trials.spikes[:, None])[..., 0]
        else:
            eta = _decoder(self).decode(trials.spikes)
        return CIRCLE.shift(eta, -trials.shown.boundary)

    def sides(self, likelihood: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
        """The log odds of clockwise (eq. 3), and the posterior mean given each side (eq. 5)."""
        line, spacing = (
            Line(self.prior.reach),
            min(0.7 * min(self.sigma_sensory), 180 / len(likelihood)),
        )
        stimuli = line.grid(2 * max(12, math.ceil(line.reach / spacing)) + 1).stimuli
        near = CIRCLE.log_likelihoods(likelihood, stimuli).T

        def moments(i: int, rows: Tensor) -> Tensor:
            halves = (mirrored(near[:, rows], side) for side in (-1, 1))
            return torch.stack(
                [
                    torch.stack(clockwise_moments(half, self._prior(i), line=line), 1)
                    for half in halves
                ],
                2,
            )

        log_mass, distance = by_set_size(width, moments).unbind(1)
        prior = math.log(self.clockwise / (1 - self.clockwise))
        return prior + log_mass[:, 1] - log_mass[:, 0], distance * distance.new_tensor([-1, 1])

    def log_posterior(self, likelihood: Tensor, width: Tensor, choice: Tensor) -> Tensor:
        """Over ``grid``, on the chosen side alone (eq. 6); a choice of 0 keeps both."""
        grid = self.grid
        priors = torch.stack([self._prior(i).log_height(grid) for i in range(len(self.alpha))])
        priors += torch.where(grid > 0, math.log(self.clockwise), math.log(1 - self.clockwise))
        log_p = CIRCLE.log_likelihoods(likelihood, grid) + priors[width]
        return log_p.masked_fill(grid * choice[:, None] < 0, -torch.inf).log_softmax(-1)

    def estimate(self, observer: str, trials: Trials, choice: Tensor) -> Tensor:
        """What a named observer estimates after some choices, in degrees from the boundary."""
        if observer not in self.compared_with:
            raise InputError(unknown("observer", observer, self.compared_with))
        likelihood = self.likelihood(trials, observer == POISSON_LIKE)
        log_odds, means = self.sides(likelihood, trials.shown.width)
        ignores_it = observer == "independent" and not self.category_given
        return means[:, 0].lerp(
            means[:, 1], log_odds.sigmoid() if ignores_it else (choice > 0).double()
        )

    def network(self, architecture: Architecture) -> nn.Module:
        network = CircuitNetwork(
            architecture,
            neurons=self.inputs_per_step,
            cues=self.inputs_per_step - self.population.neurons,
            typical_total=self.population.typical_total(float(np.mean(self.gain_levels))),
            outputs=2 + self.bins,
        )
        network.wiring |= {"bins": self.bins, "reach": self.prior.reach, "widths": list(self.alpha)}
        return network

    def examples(
        self, n: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> Columns:
        """With targets for either choice, since the network has yet to make its own.

        The posterior is taught at four steps: one before the boundary, that of the choice, one
        after the feedback, and that of the report.
        """
        trials = self.sample(n, rng, device)
        timeline, boundary, theta, side, _, width = trials.shown
        if targets == "labels":
            clockwise, estimates = (1 + theta.sign()) / 2, theta[:, None].expand(-1, 2)
            posteriors = [one_hot((theta[:, None] - self.grid).abs().argmin(-1), self.bins)] * 4
        else:
            likelihood = self.likelihood(trials)
            log_odds, estimates = self.sides(likelihood, width)
            clockwise, stages = log_odds.sigmoid(), [(0, 0), (1, 0), (1, -1), (1, 1)]
            posteriors = [
                self.log_posterior(seen * likelihood, width, torch.full_like(side, choice)).exp()
                for seen, choice in stages
            ]
        onset, fed_back, report = (
            timeline.start("boundary"),
            timeline.last("feedback"),
            timeline.last("report"),
        )
        before, after = rng.integers(onset.cpu()), rng.integers(fed_back.cpu(), report.cpu())
        moments = before, fed_back - 1, after, report
        return {
            "counts": trials.counts,
            "steps": timeline.total,
            "moments": torch.stack(list(map(torch.as_tensor, moments)), 1),
            "side": side,
            "clockwise": clockwise.float(),
            "posterior": torch.stack(posteriors, 1).float(),
            "estimate": CIRCLE.statistics(boundary[:, None] + estimates).movedim(0, -1).float(),
            "boundary": CIRCLE.statistics(boundary).T.float(),
        }

    def call(self, network: nn.Module, counts: Tensor, *more: Tensor) -> Tensor:
        if not isinstance(network, CircuitNetwork):
            counts = self.with_its_choice(network, counts)
        return self._run(network, counts)

    def with_its_choice(self, module: nn.Module, counts: Tensor) -> Tensor:
        """The inputs of a user's module, with the choice units filled in from a first run.

        The next run has the same noise, and so makes the same choice.
        """
        with torch.no_grad(), torch.random.fork_rng([counts.device] if counts.is_cuda else []):
            log_odds = self._run(module, counts)[..., 0]
        seen, cues = counts[..., :-CHOICE_CUES], counts[..., -CHOICE_CUES:]
        return torch.cat([seen, choice_units(cues, log_odds.roll(1, 1)), cues[..., 2:]], -1)

    def loss(self, output: Tensor, examples: Columns) -> Tensor:
        rows = torch.arange(len(output), device=output.device)
        read = output[rows[:, None], examples["moments"]]
        log_odds, vector = read[:, 1, 0], read[:, 3, 1:3]
        side = ((examples["side"] if self.category_given else log_odds) > 0).long()
        stages = torch.stack([torch.zeros_like(side), torch.ones_like(side), 2 + side, 2 + side], 1)
        posterior = examples["posterior"][rows[:, None], stages]
        error = vector - examples["estimate"][rows, side]
        in_length = (error * normalize(vector.detach(), dim=-1)).sum(-1)
        square_error = error.square().sum(-1) - (1 - LENGTH_WEIGHT) * in_length.square()
        loss = (
            CHOICE_WEIGHT * RESPONSE.parts["log_odds"].loss(log_odds, examples["clockwise"])
            + square_error.mean() / CIRCLE.radians**2
            + cross_entropy(read[..., 3:].flatten(0, 1), posterior.flatten(0, 1)) * read.shape[1]
        )
        if not self.consistency:
            return loss
        (cos, sin), (x, y) = examples["boundary"].T, vector.T
        against = ((1 - 2 * side) * (y * cos - x * sin)).relu() / CIRCLE.radians
        return loss + self.consistency * against.mean()

    def read(self, trials: Trials, output: Tensor) -> ChoiceAndEstimate:
        """The choice and the report, each at its own step. The estimate is from the boundary."""
        rows, (timeline, boundary, _, side, *_) = torch.arange(len(output)), trials.shown
        log_odds = output[rows, timeline.last("boundary"), 0].double()
        report = output[rows, timeline.last("report")].double()
        choice = side if self.category_given else 2 * (log_odds > 0) - 1
        estimate = CIRCLE.wrap(CIRCLE.measurement(report[:, 1:3].T) - boundary)
        return ChoiceAndEstimate(log_odds, choice, report[:, 3:], estimate)

    def compare(self, trials: Trials, output: Tensor, rng: Generator) -> Columns:
        """Each observer estimates after the network's choice, and forgets nothing."""
        (timeline, _, theta, side, sigma, width), got = trials.shown, self.read(trials, output)
        likelihood, choice = self.likelihood(trials), got.choice
        optimal, _ = self.sides(likelihood, width)
        estimates = {name: self.estimate(name, trials, choice) for name in self.compared_with}
        posterior, prior = (
            self.log_posterior(eta, width, choice) for eta in (likelihood, 0 * likelihood)
        )
        answers = {
            "log_odds": Answers(
                (side + 1) // 2,
                {"network": got.log_odds, "optimal": optimal},
                torch.full_like(optimal, self.clockwise).logit(),
            ),
            "log_posterior": Answers(
                theta, {"network": got.log_posterior, "teacher": posterior}, prior
            ),
            "estimate": Answers(theta, {"network": got.estimate} | estimates),
        }
        return {
            "sigma_sensory": sigma,
            "delay": timeline.lengths["first_delay"] + timeline.lengths["second_delay"],
            "alpha": torch.tensor(self.alpha, dtype=torch.float64)[width],
            "shift": torch.zeros_like(theta),
            "choice": choice,
            **RESPONSE.record(answers),
        }

    def conclusion(self, trials: Trials, output: Tensor) -> Columns:
        return {"posterior": self.read(trials, output).log_odds.sigmoid()}

    def table(self, trials: Trials, responder: str | Tensor, rng: Generator) -> Columns:
        """As ``fit self-consistent`` reads it, with angles from the boundary."""
        timeline, _, theta, side, sigma, width = trials.shown
        if isinstance(responder, str):
            log_odds, _ = self.sides(self.likelihood(trials), width)
            choice = side if self.category_given else side_of(log_odds, rng)
            estimate = self.estimate(responder, trials, choice)
        else:
            _, choice, _, estimate = self.read(trials, responder)
        table = {"stimulus": theta, "noise": sigma, "choice": choice, "estimate": estimate}
        if self.category_given:
            table["category_given"] = torch.ones_like(side)
        if self._width_cues:
            table["alpha"] = torch.tensor(self.alpha, dtype=torch.float64)[width]
        return table | {name: timeline.lengths[name] for name in ("first_delay", "second_delay")}

    def _run(self, network: nn.Module, counts: Tensor) -> Tensor:
        output = network(*arguments(network, (counts,)))
        return in_shape(output, (*counts.shape[:2], 3 + self.bins)).float()

    @property
    def _width_cues(self) -> int:
        return len(self.alpha) if len(self.alpha) > 1 else 0

    def _prior(self, width: int) -> TaperedPrior:
        return replace(self.prior, alpha=self.alpha[width])


@lru_cache(maxsize=8)
def _decoder(task: Circuit) -> Decoder:
    population, gains = task.population, Gains.equally_likely(tuple(task.gain_levels))
    trials = task.sample(400, stream(0, "grid"))

    def answers(size: int) -> Tensor:
        eta = Decoder(population, CIRCLE, gains, size).decode(trials.spikes)
        log_odds, means = task.sides(CIRCLE.shift(eta, -trials.shown.boundary), trials.shown.width)
        return torch.cat([log_odds.clamp(-15, 15)[:, None], means / 10], 1)

    size = Resolution(population, CIRCLE, task.gain_levels[-1]).size(answers)
    return Decoder(population, CIRCLE, gains, size)
