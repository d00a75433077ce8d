"""Tasks whose answer is a number of degrees."""

from abc import abstractmethod

from numpy.random import Generator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.networks import Network
from ppcnet.spec import unknown
from ppcnet.tasks.base import Columns, Targets
from ppcnet.tasks.display import DisplayTask, Trials


class EstimationTask(DisplayTask):
    """A subclass says how stimuli and the true value are drawn, and gives its posterior mean."""

    @abstractmethod
    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        """Degrees, ``(trials, items)`` and ``(trials,)``."""

    @abstractmethod
    def optimal(self, evidence: Evidence) -> Tensor:
        """The posterior mean of the value, ``(trials,)``; on the circle, its circular mean."""

    @property
    def observer_names(self) -> tuple[str, ...]:
        return ("optimal",)

    def sample(self, n: int, rng: Generator) -> Trials:
        mask = self.draw_mask(n, rng)
        stimuli, value = self.stimuli_and_value(mask, rng)
        return self.show(stimuli, value, self.draw_reliability(mask, rng), rng)

    def examples(self, n: int, rng: Generator, targets: Targets) -> Columns:
        trials = self.sample(n, rng)
        assert trials.counts is not None
        target = trials.label if targets == "labels" else self.optimal(trials.evidence)
        return {"counts": trials.counts, "mask": trials.evidence.mask, "target": target.float()}

    def loss(self, output: Tensor, examples: Columns) -> Tensor:
        """The squared error in degrees², the short way round on the circle."""
        return self.space.wrap(output - examples["target"]).square().mean()

    def simulate(self, responder: str | Network, n: int, rng: Generator) -> Columns:
        trials = self.sample(n, rng)
        if isinstance(responder, Network):
            estimate = self.space.wrap(responder.respond(*trials.inputs).double())
        elif responder == "optimal":
            estimate = self.optimal(trials.evidence)
        else:
            raise InputError(unknown("observer", responder, self.observer_names))
        return self.columns(trials) | {"value": trials.label, "estimate": estimate}
