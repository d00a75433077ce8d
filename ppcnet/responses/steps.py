"""An answer at every step of a trial."""

import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ppcnet.numerics import statistics
from ppcnet.numerics.statistics import Array
from ppcnet.responses.base import Answers, Column, Columns, Measured, Response, Score
from ppcnet.responses.choices import Choice
from ppcnet.responses.estimates import Number

ADDITIVE = ("information", "kl", "cross_entropy", "accuracy", "agreement")
UNCERTAINTY = Score("uncertainty_error", "uncertainty: RMS error of the log SD", "%")


class AtEveryStep(Response):
    """Outputs have an axis of steps after that of trials.

    The steps of a trial are not independent, so each trial is still one row of the record. It
    holds means over its steps. Where a mean will not do, as for ROC, it holds one step at random.

    Args:
        uncertainty: An estimate on the line may come with its standard deviation, on a last axis.
    """

    def __init__(self, each: Choice | Number, uncertainty: bool = False) -> None:
        self.each, self.uncertainty = each, uncertainty
        self.scores = (*each.scores, UNCERTAINTY) if uncertainty else each.scores
        self.figures = tuple(name for name in each.figures if name != "by_gain_and_set_size")

    @property
    def outputs(self) -> int:
        return self.each.outputs + self.uncertainty

    def shape(self, trials: int, items: int) -> tuple[int, ...]:
        return (trials, items) if self.outputs == 1 else (trials, items, self.outputs)

    def answer(self, output: Tensor) -> Tensor:
        """Without any uncertainty, from outputs whose first axis runs over trials and steps."""
        return output[:, 0] if self.uncertainty and output.ndim == 2 else output

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """Of the steps that count, along one axis.

        The SD learns by the Gaussian log likelihood of the stimulus, which the target gives as a
        mean and an SD, or as the truth itself.
        """
        loss = self.each.loss(self.answer(output), self.answer(target))
        if not (self.uncertainty and output.ndim == 2):
            return loss
        spread = (self.answer(target) - output[:, 0].detach()).square()
        if target.ndim == 2:
            spread = spread + target[:, 1].square()
        return loss + (output[:, 1].log() + spread / (2 * output[:, 1].square())).mean()

    def record(self, answers: tuple[Answers, Tensor, Generator]) -> Columns:
        """From the answers, the steps that count ``(trials, steps)``, and a source of luck."""
        everyone, asked, rng = answers
        recorded, steps = self.by_step(everyone, asked), asked.sum(1)
        trial = torch.arange(len(asked)).repeat_interleave(steps)
        one = steps.cumsum(0) - steps + (torch.from_numpy(rng.random(len(asked))) * steps).long()

        def of_the_trial(name: str, values: Tensor) -> Tensor:
            key = name.rpartition("/")[2]
            if key in ADDITIVE or key.startswith("square_"):
                return torch.bincount(trial, values.double()) / steps
            return values[one]

        return {name: of_the_trial(name, values) for name, values in recorded.items()}

    def by_step(self, answers: Answers, asked: Tensor) -> Columns:
        """The record of every step that counts."""
        truth, outputs, prior = tree_map_only(Tensor, lambda x: x[asked], tuple(answers))
        if isinstance(self.each, Choice):
            return self.each.record(Answers(truth, outputs, prior))
        points = {name: self.answer(output) for name, output in outputs.items()}
        recorded, network = self.each.record(Answers(truth, points)), outputs["network"]
        for name, output in outputs.items():
            for key, against in (("error", truth), ("distance", recorded["network/estimate"])):
                apart = self.each.space.wrap(recorded[f"{name}/estimate"] - against)
                recorded[f"{name}/square_{key}"] = apart.square()
            if self.uncertainty:
                sd = output[:, 1] if output.ndim == 2 else network * torch.nan
                recorded[f"{name}/square_log_sd"] = (sd / outputs["optimal"][:, 1]).log().square()
        return recorded

    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        if isinstance(self.each, Choice):
            return self.each.measure(column, responders, beaten)
        measured = _FromSquares("", self.each.space).measure(column, responders, beaten)
        for name in responders if self.uncertainty else ():
            measured[name][UNCERTAINTY.key] = statistics.rms(column(f"{name}/square_log_sd") ** 0.5)
        return measured

    def observer_is_beaten(self, column: Column) -> bool:
        each = self.each if isinstance(self.each, Choice) else _FromSquares("", self.each.space)
        return each.observer_is_beaten(column)


class _FromSquares(Number):
    """The scores of a number, where each trial has only the means of its squared errors."""

    def _error(self, column: Column, name: str, against: str | None = None) -> Array:
        return column(f"{name}/square_{'distance' if against else 'error'}") ** 0.5

    def _surplus(self, column: Column) -> Array:
        if self.space.is_line:
            return super()._surplus(column)
        return column("network/square_error") - column("optimal/square_error")
