"""A choice about a boundary, then an estimate from memory (Luu & Stocker 2018)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, Literal, NamedTuple, Self, cast

import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from torch import Tensor, nn

from ppcnet.decoding import Decoder, Gains, Resolution
from ppcnet.distributions import GAUSSIAN_SPAN, GRID_SPAN
from ppcnet.errors import InputError
from ppcnet.grids import on_grid
from ppcnet.networks import Architecture, ChoiceAndEstimate, SequentialNetwork, bin_centres
from ppcnet.networks.calling import arguments
from ppcnet.observers import choices, conditioned
from ppcnet.observers.conditioned import OBSERVERS, TaperedPrior, has_memory
from ppcnet.populations import AnyPopulation, LinePopulation
from ppcnet.responses import Answers, InTurn, NumberAfterChoice, Posterior, YesNo
from ppcnet.responses.base import Columns, in_shape
from ppcnet.runtime import limits
from ppcnet.runtime.placement import moved
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import LINE, Line
from ppcnet.spec import Degrees, Levels, Several, Spread, SpreadOrZero, unknown
from ppcnet.tasks import memory
from ppcnet.tasks.base import CPU, POISSON_LIKE, Settings, Targets, Task, Use

DIMMED = 16
"""One in so many of the trials that an observer teaches."""
RESPONSE = InTurn(
    log_odds=YesNo((-1, 1), comes_first=True),
    log_posterior=Posterior(),
    estimate=NumberAfterChoice("stimulus"),
)


class Displays(NamedTuple):
    """As ``Trials``, with an index into ``sigma_sensory``. A given category is the true one."""

    theta: Tensor
    level: Tensor
    shift: Tensor
    category: Tensor | None = None


@dataclass(frozen=True)
class Trials:
    """Each attribute has one entry a trial.

    Attributes:
        theta: The stimulus, in degrees from the boundary.
        sigma, gain: The level of sensory noise in degrees, and the gain that gives it.
        sensory, remembered: The likelihood before and after memory, as ``η`` or on a grid.
            Both carry the sensory precision. The second is measured from ``boundary``.
        shift: Where the boundary lies at the estimate, in degrees from where it was.
        boundary: Where it is then taken to lie.
        category: The given category, ±1; or None if the choice is the observer's own.
        counts: The sensory and the remembered population; empty for scalar measurements.
    """

    theta: Tensor
    sigma: Tensor
    gain: Tensor
    sensory: Tensor
    remembered: Tensor
    shift: Tensor
    boundary: Tensor
    category: Tensor | None
    counts: tuple[Tensor, ...] = ()

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The arguments of the network."""
        return self.counts if self.category is None else (*self.counts, self.category)


class SelfConsistent(Task):
    subject_models: ClassVar[str] = "conditioned"
    scored_by: ClassVar[dict[str, str]] = {"sigma_sensory": "sensory noise (°)"}
    has_a_posterior_scale: ClassVar[bool] = True
    steady_settings: ClassVar[Settings] = {"train": {"steps": 8000}}
    brisk_settings: ClassVar[Settings] = {
        "train": {"steps": 4800, "brisk": True},
        "task": {"posterior_weight": 3.0, "stray_spikes": 0.02},
        "network": {"posterior_scale": 10.0},
    }

    kind: str = "self-consistent"
    """search, change, sameness, self-consistent, or a task of your own."""
    sigma_sensory: Levels[Spread] = (3.66, 5.5, 9.24)
    """Sensory noise in degrees, which sets the gain. Each trial draws one."""
    sigma_memory: SpreadOrZero = 5.35
    """Standard deviation in degrees of the shift in memory."""
    alpha: SpreadOrZero = 35.45
    """The prior is flat within this many degrees of the boundary."""
    beta: SpreadOrZero = 7.46
    """The prior falls to zero over this many more degrees."""
    taper: Literal["raised-cosine", "quarter-cosine"] = "raised-cosine"
    """How it falls: raised-cosine (the authors' program) or quarter-cosine (their text)."""
    category_given: bool = False
    """The true side is given in place of a choice (Experiment 3)."""
    sigma_boundary: SpreadOrZero = 0.0
    """Noise in degrees in the memory of a boundary that is hidden for the estimate. 0: shown."""
    boundary_shifts: Several[Degrees] = (0.0,)
    """Degrees by which the boundary moves before the estimate. Each trial draws one."""
    stimuli: Several[Degrees] | None = None
    """Degrees from the boundary; each trial draws one. null draws from the prior."""
    sigma_motor: SpreadOrZero = 0.0
    """Noise in degrees in the reports of simulate. The authors' example has 3.6."""
    lapse: float = Field(0.0, ge=0, le=0.5)
    """How often simulate reports the wrong choice, or misremembers a given category."""
    population: AnyPopulation = LinePopulation(neurons=41, width=30, reach=240)
    """The sensory neurons."""
    bins: int = Field(88, ge=2, le=4096, multiple_of=2)
    """Points at which the network gives its posterior, evenly over the prior."""
    posterior_weight: float = Field(1.0, gt=0, le=1000)
    """In training, the weight of the posterior's cross-entropy beside the estimate's error."""
    stray_spikes: float = Field(0.0, ge=0, le=1)
    """In training by the observer, the share of trials with one more spike, on any neuron."""
    observer_input: Literal["measurements", "spikes"] = "measurements"
    """What observers get in simulate: the paper's measurements, or spikes as in evaluate."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.alpha + self.beta < limits.SMALLEST:
            raise InputError(f"alpha and beta must add up to at least {limits.SMALLEST}")
        if not self.population.space.is_line:
            raise InputError("this task needs a population on the line")
        self.population.require_to_cover(self.span)
        return self

    @property
    def is_poisson_like(self) -> bool:
        drift = GAUSSIAN_SPAN * math.hypot(self.sigma_memory, self.sigma_boundary)
        return self.population.is_poisson_like(self.span + drift, self.gain_levels[-1])

    @property
    def space(self) -> Line:
        if self.is_poisson_like:
            return LINE
        drift = math.hypot(self.sigma_memory, self.sigma_boundary, self.population.differential)
        return Line(self.span + GRID_SPAN * drift + 5)

    @property
    def values_per_trial(self) -> int:
        return self.counts_per_trial + (0 if self.is_poisson_like else 2 * _decoder(self).grid.size)

    @property
    def prior(self) -> TaperedPrior:
        return TaperedPrior(self.alpha, self.beta, 2 if self.taper == "raised-cosine" else 1)

    @property
    def in_words(self) -> str:
        return (
            "An orientation is shown near a boundary. "
            + (
                "Its side is then given. "
                if self.category_given
                else "The first answer is a choice: is it clockwise or counterclockwise of it? "
            )
            + "The orientation must then be estimated from a noisy memory (Luu & Stocker 2018)."
        )

    @property
    def span(self) -> float:
        furthest = max(map(abs, [self.prior.reach, *(self.stimuli or ())]))
        return furthest + max(map(abs, self.boundary_shifts))

    @property
    def grid(self) -> Tensor:
        return bin_centres(self.prior.reach, self.bins)

    @property
    def observer_names(self) -> tuple[str, ...]:
        return OBSERVERS[:3]

    @property
    def response(self) -> InTurn:
        return RESPONSE

    @property
    def gain_levels(self) -> list[float]:
        return sorted(self.gain(torch.tensor(self.sigma_sensory)).tolist())

    @property
    def own_figures(self) -> tuple[str, ...]:
        return ("choice_feedback",)

    @property
    def counts_per_trial(self) -> int:
        return 2 * self.population.neurons + self.bins

    def unused_by(self, use: Use) -> list[str]:
        neurons, subject = ["population", "bins"], ["sigma_motor", "lapse", "observer_input"]
        fitted = ["sigma_sensory", "sigma_memory", "alpha", "beta"]
        own = {
            "evaluate": subject,
            "simulate": ["bins"] if self.observer_input == "spikes" else neurons,
            "predict": [*neurons, "observer_input"],
            "fit": [*neurons, *subject, *fitted, "stimuli"],
        }
        of_rules = ["precision", "free_criterion", "decision_noise", "error"]
        unused = [*(f"task.{key}" for key in own.get(use, ())), *(f"fit.{key}" for key in of_rules)]
        unused += [] if use == "train" else ["task.posterior_weight", "task.stray_spikes"]
        return [*unused, "seed", "fit"] if use == "predict" else unused

    def gain(self, sigma: Tensor) -> Tensor:
        """The gain at which the mean precision is ``1/σ²``, without baseline or shared noise."""
        return sigma**-2 / self.population.information_per_gain

    def draw_displays(self, n: int, rng: Generator) -> Displays:
        theta = self.prior.sample(n, rng) if self.stimuli is None else _pick(self.stimuli, n, rng)
        level = _pick(range(len(self.sigma_sensory)), n, rng)
        return Displays(theta, level, _pick(self.boundary_shifts, n, rng))

    def show(
        self, displays: Displays, rng: Generator, spikes: bool = True, dimming: Tensor | float = 1
    ) -> Trials:
        theta, level, shift, category = displays
        sigma = torch.tensor(self.sigma_sensory, dtype=torch.float64)[level]
        drift, misplaced = torch.from_numpy(rng.standard_normal((2, len(theta))))
        boundary = shift + self.sigma_boundary * misplaced
        shifted = self.sigma_memory * drift - boundary
        if self.category_given and category is None:
            category = side_of(theta, rng)
        shown, context = (theta, sigma, dimming * self.gain(sigma)), (shift, boundary, category)
        if not spikes:
            m, j = LINE.scatter(theta, sigma**-2, rng), sigma**-2
            return Trials(*shown, LINE.natural(m, j), LINE.natural(m + shifted, j), *context)
        population = self.population
        if isinstance(population, LinePopulation) and self._has_a_bump:
            counts = population.sample(theta, shown[2], rng)
            held = memory.shifted(population, counts, shifted, rng)
        else:
            counts, held = memory.drifted(population, theta, shown[2], shifted, rng)
        sensory, remembered = self._decoded(counts, held)
        return Trials(*shown, sensory, remembered, *context, (counts, held))

    def choice(self, trials: Trials, bias: float, rng: Generator) -> Tensor:
        """The likelier side, ±1; or with a bias in degrees, the side of the biased measurement."""
        if on_grid(trials.sensory) and not bias:
            return side_of(self.log_odds(trials), rng)
        h, j = self.space.summary(trials.sensory)
        return side_of(h + bias * j, rng)

    def log_odds(self, trials: Trials) -> Tensor:
        return conditioned.choice_log_odds(trials.sensory, self.prior, self.space)

    def estimate(self, observer: str, trials: Trials, choice: Tensor | int) -> Tensor:
        """What a named observer estimates after some choices, measured from ``trials.boundary``."""
        if observer == POISSON_LIKE:
            assumed = self.population.natural(trials.counts[1][:, None])[..., 0]
            return conditioned.estimate(
                OBSERVERS[0], assumed, choice, self.sigma_memory, self.prior
            )
        if observer not in OBSERVERS:
            raise InputError(unknown("observer", observer, OBSERVERS))
        rule = conditioned.rule_of(observer, self.category_given)
        drift = self.sigma_memory * has_memory(observer)
        return conditioned.estimate(rule, trials.remembered, choice, drift, self.prior, self.space)

    def log_posterior(self, remembered: Tensor, choice: Tensor | int) -> Tensor:
        """The self-consistent posterior over ``grid`` (eq. 6); a choice of 0 keeps both sides."""
        recalled, grid = self.space.blur(remembered, self.sigma_memory), self.grid
        log_p = self.space.log_likelihoods(recalled, grid)
        grid = grid.to(log_p.device)
        log_p = log_p + self.prior.log_height(grid)
        other_side = grid * torch.as_tensor(choice, device=grid.device)[..., None] < 0
        return log_p.masked_fill(other_side, -torch.inf).log_softmax(-1)

    def network(self, architecture: Architecture) -> nn.Module:
        population, gains = self.population, self.gain(torch.tensor(self.sigma_sensory).double())
        spacing = cast(LinePopulation, population).spacing if self._has_a_bump else None
        return SequentialNetwork(
            architecture,
            neurons=self.population.neurons,
            typical_total=population.typical_total(float(gains.mean())),
            bins=self.bins,
            reach=self.prior.reach,
            memory=spacing and self.sigma_memory / spacing,
        )

    def examples(
        self, n: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> Columns:
        """Targets after either choice, since the network has yet to make its own."""
        dimming = torch.ones(n, dtype=torch.float64)
        if targets == "observer":
            # Trials with hardly any spikes are too rare to learn from, yet make most of the error.
            # The observer has an answer to any counts, so some trials are dimmed to supply them.
            dimming[::DIMMED] = torch.from_numpy(1 - rng.random(len(dimming[::DIMMED])))
        trials = self.show(moved(self.draw_displays(n, rng), device), rng, dimming=dimming)
        if targets == "labels":
            clockwise = (1 + trials.theta.sign()) / 2
            theta = trials.theta - trials.boundary
            nearest = (theta[:, None] - self.grid).abs().argmin(-1)
            posteriors = [torch.eye(self.bins)[nearest]] * 2
            estimates = [theta] * 2
        else:
            trials = self._with_stray_spikes(trials, rng) if self.stray_spikes else trials
            clockwise = self.log_odds(trials).sigmoid()
            posteriors = self._after_either_choice(trials.remembered)
            estimates = [self.estimate(OBSERVERS[0], trials, c) for c in (-1, 1)]
        return {
            **({} if trials.category is None else {"category": trials.category}),
            "counts": trials.counts[0],
            "remembered": trials.counts[1],
            "clockwise": clockwise.float(),
            "posterior": torch.stack(posteriors, 1),
            "estimate": torch.stack(estimates, 1).float(),
        }

    def inputs(self, examples: Columns) -> tuple[Tensor, ...]:
        return tuple(
            examples[key] for key in ("counts", "remembered", "category") if key in examples
        )

    def call(self, network: nn.Module, counts: Tensor, *more: Tensor) -> ChoiceAndEstimate:
        if isinstance(network, SequentialNetwork):
            return ChoiceAndEstimate(*network(counts, *more))
        output, names = network(*arguments(network, (counts, *more))), ChoiceAndEstimate._fields
        if not isinstance(output, tuple | list) or len(output) != len(names):
            raise InputError(f"for this task a network gives four tensors: {', '.join(names)}")
        shapes = dict.fromkeys(names, (len(counts),)) | {"log_posterior": (len(counts), self.bins)}
        checked = ChoiceAndEstimate(*map(in_shape, output, shapes.values(), names))
        if not (checked.choice.abs() == 1).all():
            raise InputError("the network's choice must be 1 for clockwise, and otherwise −1")
        return checked

    def loss(self, output: ChoiceAndEstimate, examples: Columns) -> Tensor:
        """The two cross-entropies in nats, plus the squared error in degrees².

        A cross-entropy is proportional to its target, so that carries the posterior's weight.
        """
        side = (output.choice > 0).long()
        chosen = torch.arange(len(side), device=side.device), side
        target = {
            "log_odds": examples["clockwise"],
            "log_posterior": examples["posterior"][chosen] * self.posterior_weight,
            "estimate": examples["estimate"][chosen],
        }
        return RESPONSE.loss(output, target)

    def first_trial(self, trials: Trials) -> dict[str, tuple[Tensor, Tensor]]:
        held = zip(("as seen", "as remembered"), trials.counts, strict=True)
        return {name: (counts[0], trials.theta[0]) for name, counts in held}

    def compare(self, trials: Trials, output: ChoiceAndEstimate, rng: Generator) -> Columns:
        """Each observer estimates after the network's choice, from what the network remembered."""
        choice, optimal = output.choice, self.log_odds(trials)
        estimates = {"network": output.estimate} | {
            name: self.estimate(name, trials, choice) for name in self.compared_with
        }
        posterior = self.log_posterior(trials.remembered, choice)
        answers = {
            "log_odds": Answers(
                (side_of(trials.theta, rng) + 1) // 2,
                {"network": output.log_odds.double(), "optimal": optimal},
                torch.zeros_like(optimal),
            ),
            "log_posterior": Answers(
                trials.theta,
                {"network": output.log_posterior.double(), OBSERVERS[0]: posterior},
                self.log_posterior(torch.zeros_like(trials.remembered), choice),
            ),
            "estimate": Answers(
                trials.theta, {name: trials.boundary + x for name, x in estimates.items()}
            ),
        }
        conditions = {"sigma_sensory": trials.sigma, "shift": trials.shift, "choice": choice}
        return conditions | RESPONSE.record(answers)

    def _decoded(self, counts: Tensor, held: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.stack([counts, held], 1)
        decode = self.population.closed_form if self.is_poisson_like else _decoder(self).decode
        eta = decode(both)
        return eta[..., 0], eta[..., 1]

    def _with_stray_spikes(self, trials: Trials, rng: Generator) -> Trials:
        """A neuron far from every stimulus fires too seldom for its weights to be learned."""
        n, neurons = trials.counts[0].shape
        stray = torch.eye(neurons)[_pick(range(neurons), n, rng)]
        stray *= torch.from_numpy(rng.random((n, 1)) < self.stray_spikes)
        counts = tuple(own + stray.to(own) for own in trials.counts)
        sensory, remembered = self._decoded(*counts)
        return replace(trials, counts=counts, sensory=sensory, remembered=remembered)

    def _after_either_choice(self, remembered: Tensor) -> list[Tensor]:
        """The posteriors, ccw first. Each is one half of the posterior before the choice."""
        halves = self.log_posterior(remembered, 0).unflatten(-1, (2, -1))
        # The floor keeps them out of the slow range of subnormal numbers.
        ccw, cw = (
            (halves - halves.amax(-1, keepdim=True)).float().clamp_min(-60).softmax(-1).unbind(1)
        )
        half = self.bins // 2
        return [nn.functional.pad(ccw, (0, half)), nn.functional.pad(cw, (half, 0))]

    @property
    def _has_a_bump(self) -> bool:
        """Whether activity is one bump that can be moved along the neurons, with room to spare."""
        population = self.population
        if not (isinstance(population, LinePopulation) and population.is_regular):
            return False
        spread = math.hypot(population.width, self.sigma_memory, self.sigma_boundary)
        return self.is_poisson_like and population.reach >= self.span + 4.5 * spread


@lru_cache(maxsize=8)
def _decoder(task: SelfConsistent) -> Decoder:
    population, rng, high = task.population, stream(0, "grid"), task.gain_levels[-1]
    gains = Gains.equally_likely(
        tuple(task.gain(torch.tensor(task.sigma_sensory).double()).tolist())
    )
    theta = task.draw_displays(400, rng).theta
    counts = population.sample(theta, torch.full_like(theta, high), rng)

    def answers(size: int) -> Tensor:
        eta = Decoder(population, task.space, gains, size).decode(counts)
        means = conditioned.estimate(
            "independent", eta, 1, task.sigma_memory, task.prior, task.space
        )
        return torch.stack(
            [conditioned.choice_log_odds(eta, task.prior, task.space).clamp(-15, 15), means / 10]
        )

    return Decoder(
        population, task.space, gains, Resolution(population, task.space, high).size(answers)
    )


def _pick(values: Sequence[float], n: int, rng: Generator) -> Tensor:
    return torch.from_numpy(rng.choice(values, n))


def side_of(values: Tensor, rng: Generator) -> Tensor:
    """The sign, with a coin toss at 0."""
    return 2 * choices.draw(choices.choose(values), rng) - 1
