"""Search over time: Koopman's glimpses, on which Ma et al. 2015 end."""

from functools import lru_cache
from typing import ClassVar, Literal, Self

import torch
from numpy.random import Generator
from pydantic import Field, model_validator
from scipy.special import logit
from torch import Tensor

from ppcnet.distributions import AnyDistribution, Fixed, Uniform
from ppcnet.evidence import Evidence
from ppcnet.observers import choices, rules
from ppcnet.responses import Decided, YesNo
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.spec import Several
from ppcnet.tasks.base import Use
from ppcnet.tasks.search import Search
from ppcnet.tasks.time.sequences import Sequences, SequenceTask, Trials
from ppcnet.tasks.time.timeline import Epochs, Lengths, Timeline

RULES = {"max_d": rules.item_d, "max_x": rules.item_x}
"""Each takes the largest so far of what these give for a glimpse."""
TUNING_GLIMPSES = 200_000


class Glimpses(SequenceTask):
    """Is the target in any of N glimpses? Where it can be in only one, 1/N is given as a cue."""

    scored_by: ClassVar[dict[str, str]] = {"steps": "glimpses"}

    kind: str = "glimpses"
    """The task. "ppcnet list" shows one config of each kind."""
    steps: Lengths = tuple(range(1, 9))
    """Numbers of glimpses. Each trial draws one, and each glimpse draws its own gain."""
    targets: Literal["any", 1, "all"] = "any"
    """any: each glimpse may hold one, and the question is whether any has so far. Or a target that
    is present is in exactly 1 glimpse, or in all of them."""
    chance: float = Field(0.1, gt=0, lt=1)
    """With targets: any, the probability of a target in each glimpse."""
    prior: float = Field(0.5, gt=0, lt=1)
    """With targets: 1 or all, the probability that the target is present."""
    target: AnyDistribution = Fixed()
    """Where targets come from."""
    distractor: AnyDistribution = Uniform()
    """Where distractors come from."""
    observers: Several[Literal["optimal", "max_d", "max_x"]] = ("max_d", "max_x")
    """Rules to compare beside the optimal one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for role in ("target", "distractor"):
            getattr(self, role).require_space(self.space, role)
        if len(self.observer_names) > 1:
            what, advice = "criteria for the max rules", "set task.observers=optimal"
            limits.require_at_most(limits.CRITERIA, sum(set(self.steps)), what, advice)
        return self

    @property
    def search(self) -> Search:
        """The same question, with all the glimpses side by side."""
        shared = Search.model_fields.keys() & type(self).model_fields.keys() - {"kind", "observers"}
        return Search.model_construct(**{key: getattr(self, key) for key in shared})

    @property
    def span(self) -> float:
        return self.search.span

    @property
    def in_words(self) -> str:
        return "Glimpses of changing reliability follow each other. Has any held the target?"

    @property
    def epochs(self) -> Epochs:
        return {"glimpses": self.steps}

    @property
    def cues(self) -> int:
        return 1 if self.targets == 1 else 0

    @property
    def answer(self) -> YesNo:
        return YesNo((0, 1))

    @property
    def observer_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(["optimal", *self.observers]))

    def unused_by(self, use: Use) -> list[str]:
        return [*super().unused_by(use), "task.prior" if self.targets == "any" else "task.chance"]

    def sequences(self, timeline: Timeline, rng: Generator) -> Sequences:
        running = timeline.running
        if self.targets == "any":
            is_target = torch.from_numpy(rng.random(running.shape) < self.chance)
            stimuli = self.search.items(is_target, torch.zeros_like(timeline.total), rng)
            return Sequences(stimuli, is_target.cummax(1).values.long())
        stimuli, present = self.search.stimuli_and_label(running, rng)
        cue = (1 / timeline.total)[:, None, None].expand(*running.shape, 1)
        return Sequences(stimuli, present[:, None].expand_as(running), cues=cue[..., : self.cues])

    def optimal(self, evidence: Evidence, timeline: Timeline, cues: Tensor) -> Tensor:
        d, prior = self.search.local_llr(evidence), logit(self.prior)
        if self.targets == "any":  # −log p(none so far) is a sum over the glimpses
            surprise = torch.logaddexp(d + logit(self.chance), d.new_zeros(())).cumsum(1)
            return surprise + (-(-surprise.clamp_min(1e-300)).expm1()).log()
        if self.targets == "all":
            return prior + d.cumsum(1)
        # A glimpse that is still to come has a likelihood ratio of 1. At the end this is eq. 7.
        total = timeline.total[:, None].double()
        to_come = (total - torch.arange(1, timeline.steps + 1)).clamp_min(0)
        return prior + torch.logaddexp(d.logcumsumexp(1), to_come.log()) - total.log()

    def observe(self, observer: str, trials: Trials) -> Tensor | Decided:
        """A rule has its best criterion and its best posterior for each step of each length."""
        if observer not in RULES:
            return super().observe(observer, trials)
        variable = _variable(self, observer, trials)
        log_odds, criterion = torch.zeros_like(variable), torch.zeros_like(variable)
        for total in trials.timeline.total.unique().tolist():
            rows = (trials.timeline.total == total).nonzero()[:, 0]
            for step, tuned in enumerate(_calibrations(self, total)[observer]):
                log_odds[rows, step] = tuned.log_odds(variable[rows, step])
                criterion[rows, step] = tuned.criterion
        choice = choices.choose((variable - criterion).flatten()).unflatten(0, variable.shape)
        return Decided(variable, choice, log_odds)

    def prepare_observers(self) -> None:
        for total in self.steps if len(self.observer_names) > 1 else ():
            _calibrations(self, total)


def _variable(task: Glimpses, rule: str, trials: Trials) -> Tensor:
    return RULES[rule](task.search, task.evidence(trials)).cummax(1).values


@lru_cache(maxsize=limits.LEVELS)
def _calibrations(task: Glimpses, total: int) -> dict[str, list[choices.Calibration]]:
    """Found on trials that nothing else uses."""
    task, rng = task.model_copy(update={"steps": (total,)}), stream(0, "criteria")
    chunks = (task.sample(n, rng) for n in task.chunks(max(TUNING_GLIMPSES // total, 10_000)))
    found = [
        [task.optimal_answers(trials), *(_variable(task, rule, trials) for rule in RULES)]
        for trials in chunks
    ]
    optimal, *variables = (torch.cat(parts).T for parts in zip(*found, strict=True))
    return {
        rule: list(map(choices.Calibration.fit, variable, optimal))
        for rule, variable in zip(RULES, variables, strict=True)
    }
