"""Tasks that show one stimulus, or none, at each step, and ask for a running answer."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor, nn

from ppcnet.decoding import Decoder, Resolution
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.networks import Architecture, RecurrentNetwork, TrackingNetwork
from ppcnet.networks.calling import arguments
from ppcnet.networks.recurrent import WINDOW
from ppcnet.observers import choices
from ppcnet.responses import Answers, AtEveryStep, Choice, Decided, Number
from ppcnet.responses.base import Columns, in_shape
from ppcnet.runtime.seeds import stream
from ppcnet.spec import unknown
from ppcnet.tasks.base import CPU, POISSON_LIKE, Targets, Use
from ppcnet.tasks.encoded import EncodedTask
from ppcnet.tasks.neurons import Neurons, for_an_optimal_observer
from ppcnet.tasks.time.base import TaskInTime
from ppcnet.tasks.time.soundness import observer_fault
from ppcnet.tasks.time.timeline import Timeline, longest


class Sequences(NamedTuple):
    """What happens on some trials. Each field is ``(trials, steps)``.

    Attributes:
        stimuli: Degrees, and NaN at a step that shows nothing.
        truth: The true value, or the true alternative counted from 0.
        asked: The steps at which the answer counts. None is all of them.
        cues: What the network is told, as rates along a last axis.
    """

    stimuli: Tensor
    truth: Tensor
    asked: Tensor | None = None
    cues: Tensor | None = None


@dataclass(frozen=True)
class Trials:
    """As ``Sequences``, with each step's gain, and with the cues after the counts."""

    timeline: Timeline
    stimuli: Tensor
    truth: Tensor
    asked: Tensor
    reliability: Tensor
    counts: Tensor

    @property
    def inputs(self) -> tuple[Tensor]:
        return (self.counts,)

    @property
    def gain(self) -> Tensor:
        """The mean over the steps that show something."""
        return self.reliability.sum(1) / (self.reliability > 0).sum(1).clamp_min(1)


class SequenceTask(EncodedTask, TaskInTime):
    """A subclass gives its epochs, the kind of answer, its sequences and its optimal observer.

    Examples:
        >>> task = ppcnet.read_config("tracking").task
        >>> task.sample(10, np.random.default_rng(0)).counts.shape  # trials, steps, neurons
        torch.Size([10, 25, 50])
    """

    scored_by: ClassVar[dict[str, str]] = {"steps": "steps in the trial"}
    by_step: ClassVar[tuple[str, ...]] = ("counts", "target", "asked")
    with_uncertainty: ClassVar[bool] = False
    """For an estimate on the line: the observer gives its SD too, and the network learns one."""

    @property
    @abstractmethod
    def answer(self) -> Choice | Number:
        """The kind of answer at a step: ``YesNo``, ``OneOf``, ``Number`` or ``Angle``."""

    @abstractmethod
    def sequences(self, timeline: Timeline, rng: Generator) -> Sequences: ...

    @abstractmethod
    def optimal(self, evidence: Evidence, timeline: Timeline, cues: Tensor) -> Tensor:
        """At every step, from the evidence so far: log odds, a log posterior, or a posterior mean.

        Args:
            evidence: Its items are the steps. One that showed nothing has a flat likelihood.
        """

    @property
    def cues(self) -> int:
        """How many each step has."""
        return 0

    @property
    def response(self) -> AtEveryStep:
        if not isinstance(self.answer, Choice | Number):
            raise InputError("the answer of a task in time is a YesNo, OneOf, Number or Angle")
        return AtEveryStep(self.answer, self.with_uncertainty)

    @property
    def observer_names(self) -> tuple[str, ...]:
        return ("optimal",)

    @property
    def own_figures(self) -> tuple[str, ...]:
        return "answers_over_time", "error_over_time", *super().own_figures

    @property
    def architecture(self) -> dict[str, int]:
        return {"units": 32}

    @property
    def inputs_per_step(self) -> int:
        return self.population.neurons + self.cues

    @property
    def values_per_trial(self) -> int:
        decoder = self._neurons.decoder
        return max(self.counts_per_trial, self.longest * decoder.grid.size if decoder else 0)

    def unused_by(self, use: Use) -> list[str]:
        return [*super().unused_by(use), "network.choice_feedback"]

    def displays_in(self, timeline: Timeline, rng: Generator) -> tuple[Timeline, Sequences]:
        return timeline, self.sequences(timeline, rng)

    def displays_of(self, stimulus: Tensor, n: int, rng: Generator) -> tuple[Timeline, Sequences]:
        if stimulus.shape != (self.longest,) or self.cues:
            raise InputError(
                f"give sequences of {self.longest} stimuli, as in the task's longest trial"
                + (", and this task's cues cannot be given; simulate it" if self.cues else "")
            )
        timeline, drawn = self.displays_in(Timeline.draw(longest(self.epochs), n, rng), rng)
        return timeline, drawn._replace(stimuli=stimulus.expand(n, -1))

    def show(self, displays: tuple[Timeline, Sequences], rng: Generator) -> Trials:
        timeline, drawn = displays
        stimuli, truth = torch.as_tensor(drawn.stimuli), torch.as_tensor(drawn.truth)
        running = timeline.running
        asked = running if drawn.asked is None else torch.as_tensor(drawn.asked)
        cues = torch.zeros(*running.shape, 0) if drawn.cues is None else torch.as_tensor(drawn.cues)
        _require_well_formed(
            running, self.cues, stimuli=stimuli, truth=truth, asked=asked, cues=cues
        )
        if isinstance(self.answer, Choice):
            truth, most = truth.long().where(asked & running, 0), self.answer.alternatives - 1
            if not 0 <= truth.min() <= truth.max() <= most:
                raise InputError(f"sequences() must give as truth an alternative from 0 to {most}")
        stimuli = stimuli.double().where(running, torch.nan)
        if self.gain_distribution == "levels":
            gain = rng.choice(self.gains, running.shape)
        else:
            gain = self.gain_quantile(rng.random(running.shape))
        reliability = torch.from_numpy(gain) * ~stimuli.isnan()
        counts = torch.empty(*running.shape, self.inputs_per_step, device=stimuli.device)
        counts[..., self.population.neurons :] = cues * running[..., None]
        parts = counts[..., : self.population.neurons], stimuli.nan_to_num(0), reliability
        for into, s, g in zip(*(x.split(WINDOW, 1) for x in parts), strict=True):
            into.copy_(self.population.sample(s, g, rng))
        return Trials(timeline, stimuli, truth, asked & running, reliability, counts)

    def evidence(self, trials: Trials, steps: slice = slice(None)) -> Evidence:
        """The exact likelihood of each step's stimulus."""
        return _decoded(self, self._neurons, trials, steps)

    def observe(self, observer: str, trials: Trials) -> Tensor | Decided:
        """What a named observer answers at every step."""
        evidence = self.evidence(trials)
        return self._from(
            evidence.as_poisson_like() if observer == POISSON_LIKE else evidence, trials
        )

    def network(self, architecture: Architecture) -> nn.Module:
        return (TrackingNetwork if self.with_uncertainty else RecurrentNetwork)(
            architecture,
            neurons=self.inputs_per_step,
            cues=self.cues,
            typical_total=self.typical_total,
            outputs=self.response.outputs,
        )

    def examples(
        self, n: int, rng: Generator, targets: Targets, device: torch.device = CPU
    ) -> Columns:
        trials = self.sample(n, rng, device)
        if targets == "labels":
            target = self.answer.certain(trials.truth.where(trials.asked, 0).flatten())
        else:
            target = self.answer.target(self.optimal_answers(trials).flatten(0, 1))
        # The steps that count are listed over and over, which gives every trial as many.
        listed = (~trials.asked).argsort(dim=1, stable=True)
        steps = listed.gather(1, torch.arange(listed.shape[1]) % trials.asked.sum(1, keepdim=True))
        return {
            "counts": trials.counts,
            "asked": steps,
            "target": target.unflatten(0, steps.shape)[torch.arange(n)[:, None], steps],
            "steps": trials.timeline.total,
        }

    def call(self, network: nn.Module, counts: Tensor, *more: Tensor) -> Tensor:
        options = {"uncertainty": True} if isinstance(network, TrackingNetwork) else {}
        output = network(*arguments(network, (counts,)), **options)
        shape = self.response.shape(*counts.shape[:2])
        if self.with_uncertainty and isinstance(output, Tensor) and output.shape != shape:
            shape = shape[:2]  # the estimates alone will do
        output = in_shape(output, shape)
        if (
            self.with_uncertainty
            and len(shape) == 3
            and not options
            and (output[..., 1] <= 0).any()
        ):
            raise InputError("the network's second output is a standard deviation: keep it above 0")
        return output if output.dtype == torch.float64 else output.float()

    def loss(self, output: Tensor, examples: Columns) -> Tensor:
        asked = output[torch.arange(len(output), device=output.device)[:, None], examples["asked"]]
        return self.response.loss(asked.flatten(0, 1), examples["target"].flatten(0, 1))

    def answers_to(self, trials: Trials, output: Tensor) -> Answers:
        outputs = {name: self.observe(name, trials) for name in self.compared_with}
        prior = None
        if isinstance(self.answer, Choice):
            flat = torch.zeros(2, *trials.asked.shape, dtype=torch.float64)
            prior = self._from(Evidence(self.space, flat, trials.reliability > 0), trials)
        return Answers(trials.truth, {"network": output.double()} | outputs, prior)

    def compare(self, trials: Trials, output: Tensor, rng: Generator) -> Columns:
        levels = torch.tensor(self.gain_levels, dtype=torch.float64)
        return {
            "steps": trials.timeline.total,
            "gain": levels[(trials.gain[:, None] - levels).abs().argmin(-1)],
            **self.response.record((self.answers_to(trials, output), trials.asked, rng)),
        }

    def conclusion(self, trials: Trials, output: Tensor) -> Columns:
        last = trials.asked.cumsum(1).argmax(1)
        return self.answer.concluded(self.response.answer(output[torch.arange(len(last)), last]))

    def table(self, trials: Trials, responder: str | Tensor, rng: Generator) -> Columns:
        """A row for each step. A step whose answer does not count has no response."""
        if isinstance(responder, str) and responder not in self.compared_with:
            raise InputError(unknown("observer", responder, self.compared_with))
        given = (
            self.observe(responder, trials) if isinstance(responder, str) else responder.double()
        )
        answer, asked, running = self.answer, trials.asked, trials.timeline.running
        if isinstance(answer, Choice):
            odds = (
                given.choice[asked] if isinstance(given, Decided) else choices.choose(given[asked])
            )
            own = answer.columns("truth", trials.truth[asked])
            own |= answer.columns("response", choices.draw(odds, rng))
        else:
            assert isinstance(given, Tensor)
            own = {"truth": trials.truth[asked]}
            own["response"] = answer.degrees(self.response.answer(given[asked]))
            if self.with_uncertainty and given.ndim == 3:
                own["response_sd"] = given[asked][:, 1]
        trial, step = running.nonzero().T + 1
        stimuli, cues = (
            trials.stimuli[running],
            trials.counts[running][:, self.population.neurons :],
        )
        return {
            "trial": trial,
            "step": step,
            "stimulus": stimuli,
            "reliability": trials.reliability[running].where(~stimuli.isnan(), torch.nan),
            **{f"cue_{i}": cue.double() for i, cue in enumerate(cues.T, 1)},
            **{
                name: torch.full_like(stimuli, torch.nan).masked_scatter(asked[running], x.double())
                for name, x in own.items()
            },
        }

    def require_sound(self) -> None:
        trials = self.sample(next(self.chunks(2000)), stream(0, "soundness"))
        if fault := observer_fault(self, trials):
            raise InputError(f"the optimal observer of {self.kind} {fault}")

    @property
    def _neurons(self) -> Neurons:
        return Neurons(self.population) if self.is_poisson_like else _on_a_grid(self)

    def optimal_answers(self, trials: Trials) -> Tensor:
        optimal = self.observe("optimal", trials)
        assert isinstance(optimal, Tensor)
        return optimal

    def _from(self, evidence: Evidence, trials: Trials) -> Tensor:
        cues = trials.counts[..., self.population.neurons :].double()
        found, shape = self.optimal(evidence, trials.timeline, cues), tuple(trials.asked.shape)
        if isinstance(self.answer, Choice) or self.with_uncertainty:
            shape = self.response.shape(*shape)
        if found.shape != shape:
            raise InputError(f"optimal() gave shape {tuple(found.shape)}, not {shape}")
        return found


def _require_well_formed(running: Tensor, cue_count: int, **parts: Tensor) -> None:
    for name, part in parts.items():
        shape = (*running.shape, cue_count) if name == "cues" else tuple(running.shape)
        if part.shape != shape:
            raise InputError(f"sequences() gave {name} of shape {tuple(part.shape)}, not {shape}")
    if parts["asked"].dtype != torch.bool or not (parts["asked"] & running).any(1).all():
        raise InputError(
            "sequences() must mark, with True, at least one step of each trial as asked"
        )
    if not (parts["cues"] >= 0).all():
        raise InputError("sequences() gave a negative cue; cues are rates")


def _decoded(task: SequenceTask, neurons: Neurons, trials: Trials, steps: slice) -> Evidence:
    seen = trials.reliability[:, steps] > 0
    counts = trials.counts[:, steps, : task.population.neurons] * seen[..., None]
    return neurons.decode(task.space, counts, seen, seen)


@lru_cache(maxsize=16)
def _on_a_grid(task: SequenceTask) -> Neurons:
    """With the coarsest grid on which the optimal answers to some fixed trials have settled."""
    trials = task.sample(max(2, min(400, 4000 // task.longest)), stream(0, "grid"))

    def neurons(size: int) -> Neurons:
        return Neurons(
            task.population, Decoder(task.population, task.space, task.possible_gains, size)
        )

    def answers(size: int) -> Tensor:
        evidence = for_an_optimal_observer(_decoded(task, neurons(size), trials, slice(None)))
        return task.answer.comparable(task._from(evidence, trials)[trials.asked])

    return neurons(Resolution(task.population, task.space, max(task.gains)).size(answers))
