"""Tasks whose answer is a number of degrees."""

from abc import abstractmethod
from typing import ClassVar

from numpy.random import Generator
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.responses import Angle, Answers, Number
from ppcnet.spaces import LINE
from ppcnet.tasks.display import DisplayTask, Trials


class EstimationTask(DisplayTask):
    """A subclass says how stimuli and the true value are drawn, and gives its posterior mean."""

    subject_models: ClassVar[str] = "estimates"
    scored_by: ClassVar[dict[str, str]] = {"gain": "mean gain"}

    @abstractmethod
    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        """Degrees, ``(trials, items)`` and ``(trials,)``."""

    @abstractmethod
    def optimal(self, evidence: Evidence) -> Tensor:
        """The posterior mean of the value, ``(trials,)``; on the circle, its circular mean."""

    @property
    def observer_names(self) -> tuple[str, ...]:
        return ("optimal",)

    @property
    def response(self) -> Number:
        return Number("value") if self.space is LINE else Angle("value", self.space)

    def stimuli_and_label(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        return self.stimuli_and_value(mask, rng)

    def answers_to(self, trials: Trials, output: Tensor) -> Answers:
        return Answers(trials.label, {"network": output, "optimal": self.optimal(trials.evidence)})
