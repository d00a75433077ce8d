"""Tasks whose answer is a number of degrees."""

from abc import abstractmethod
from typing import ClassVar

from numpy.random import Generator
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.responses import Angle, Answers, Number
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.base import Use
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Trials


class EstimationTask(DisplayTask):
    """A subclass says how stimuli and the true value are drawn, and gives its posterior mean.

    Examples:
        >>> task = ppcnet.read_config({"task": {"kind": "cue-combination"}}).task
        >>> trials = task.sample(10, np.random.default_rng(0))
        >>> task.optimal(trials.evidence).shape  # degrees
        torch.Size([10])
    """

    subject_models: ClassVar[str] = "estimates"
    scored_by: ClassVar[dict[str, str]] = {"gain": "mean gain"}

    @abstractmethod
    def stimuli_and_value(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        """Degrees, ``(trials, items)`` and ``(trials,)``.

        Args:
            mask: The items that the question is about: those shown, or only the probed ones.
        """

    @abstractmethod
    def optimal(self, evidence: Evidence) -> Tensor:
        """The posterior mean of the value, ``(trials,)``; on the circle, its circular mean."""

    @property
    def answer(self) -> tuple[str, tuple[int, ...]]:
        return "value", ()

    @property
    def guess_reach(self) -> float:
        """A guess is uniform within so many degrees of 0."""
        return max(self.span, 90.0) if self.space.is_line else self.period / 2

    @property
    def response(self) -> Number:
        return (Number if self.space.is_line else Angle)(self.answer[0], self.space)

    def stimuli_and_label(self, mask: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
        return self.stimuli_and_value(mask, rng)

    def answers_to(self, trials: Trials, output: Tensor) -> Answers:
        estimates = {name: self.variable(name, trials.evidence) for name in self.compared_with}
        return Answers(trials.label, {"network": output} | estimates)

    def variable_shape(self, trials: int, items: int) -> tuple[int, ...]:
        return (trials,)

    def unused_by(self, use: Use) -> list[str]:
        of_choices = "keep_inconsistent", "free_criterion", "decision_noise"
        return [*super().unused_by(use), *(f"fit.{key}" for key in of_choices)]

    def require_sound(self) -> None:
        trials = self.sample(next(self.chunks(2000)), stream(0, "soundness"))
        estimate, value = self.optimal(trials.evidence), trials.label
        for method, found in (("optimal", estimate), ("stimuli_and_value", value)):
            if found.shape != (len(trials.stimuli),) or not found.isfinite().all():
                raise InputError(f"{method}() must give one finite value for each trial")
        own, others = (self.space.wrap(estimate - v).square() for v in (value, value.roll(1)))
        if (others - own).sum() < -5 * (others - own).norm():
            raise InputError(
                f"the optimal observer of {self.kind} does worse than chance: optimal() and "
                "stimuli_and_value() disagree"
            )
