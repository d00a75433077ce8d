"""An answer in degrees."""

from typing import Any

import torch
from torch import Tensor

from ppcnet.numerics import statistics
from ppcnet.numerics.statistics import UNDEFINED, Array, Estimate
from ppcnet.responses.base import Answers, Column, Columns, Measured, Response, Score, in_shape
from ppcnet.spaces import LINE, Circle, Space

DISTANCES = (
    Score("rms_from_network", "estimate: RMS from network", "°"),
    Score("rms_from_stimulus", "estimate: RMS from stimulus", "°", "report"),
)


class Number(Response):
    """The output is an estimate, ``(trials,)``, and the observer's is the posterior mean.

    Args:
        truth: The column that holds the true value.
    """

    scores = (*DISTANCES, Score("excess_error", "RMS error over optimal", "%"))
    figures: tuple[str, ...] = ("estimates",)

    def __init__(self, truth: str, space: Space = LINE) -> None:
        self.truth, self.space = truth, space

    def target(self, output: Tensor) -> Tensor:
        return output.float()

    certain = target

    def degrees(self, output: Tensor) -> Tensor:
        return self.space.wrap(output)

    def comparable(self, output: Tensor) -> Tensor:
        """Numbers that differ if two estimates do."""
        return output if self.space.is_line else self.space.statistics(output)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """The squared error in degrees²."""
        return self.space.wrap(output - target).square().mean()

    def record(self, answers: Answers) -> Columns:
        estimates = {f"{name}/estimate": self.degrees(x) for name, x in answers.outputs.items()}
        return {self.truth: answers.truth} | estimates

    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        measured = self._distances(column, responders)
        extra = statistics.ratio(self._surplus(column), self._error(column, "optimal") ** 2)
        root = (1 + extra.value) ** 0.5
        excess = Estimate(root - 1, extra.se / (2 * root))
        measured["network"]["excess_error"] = UNDEFINED if beaten else excess
        return measured

    def observer_is_beaten(self, column: Column) -> bool:
        optimal, own = (self._cost(self._error(column, name)) for name in ("optimal", "network"))
        lead = statistics.mean(optimal - own)
        return lead.value > 5 * lead.se

    def concluded(self, output: Tensor) -> Columns:
        return {"estimate": self.degrees(output)}

    def _cost(self, error: Array) -> Array:
        """What the observer's estimate minimizes."""
        return error**2

    def _surplus(self, column: Column) -> Array:
        """The network's squared error less the optimal one.

        The posterior mean's error is orthogonal to any function of the spikes. So on average that
        is their squared distance, which has far less noise.
        """
        return self._error(column, "optimal", "network/estimate") ** 2

    def _distances(self, column: Column, responders: tuple[str, ...]) -> Measured:
        return {
            name: {
                "rms_from_network": UNDEFINED
                if name == "network"
                else statistics.rms(self._error(column, name, "network/estimate")),
                "rms_from_stimulus": statistics.rms(self._error(column, name)),
            }
            for name in responders
        }

    def _error(self, column: Column, name: str, against: str | None = None) -> Array:
        difference = column(f"{name}/estimate") - column(against or self.truth)
        return self.space.wrap(torch.from_numpy(difference)).numpy()


class Angle(Number):
    """An estimate on the circle. Errors go the short way round, and means are circular.

    The output is a vector that points at the estimate: the cosine and sine of its phase, at any
    length. One number of degrees will do too, but it has to jump somewhere, and is learned badly.
    """

    space: Circle

    @property
    def outputs(self) -> int:
        return 2

    def checked(self, output: Any, trials: int, items: int) -> Tensor:
        in_degrees = isinstance(output, Tensor) and output.numel() == trials
        return in_shape(output, (trials,) if in_degrees else (trials, 2))

    def degrees(self, output: Tensor) -> Tensor:
        return super().degrees(output) if output.ndim == 1 else self.space.measurement(output.T)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """The best vector is the mean of the targets' own, which points at their circular mean."""
        if output.ndim == 1:
            return super().loss(output, target)
        return (output - self.space.statistics(target).T).square().sum(-1).mean()

    def _cost(self, error: Array) -> Array:
        return -self.space.statistics(torch.from_numpy(error))[0].numpy()

    def _surplus(self, column: Column) -> Array:
        return self._error(column, "network") ** 2 - self._error(column, "optimal") ** 2


class NumberAfterChoice(Number):
    """An estimate that follows a choice of side. Its teacher need not be the most accurate."""

    scores = (*DISTANCES, Score("inconsistent", "estimates against choice", "%"))
    figures = "bias", "psychometric", "distributions", "near_boundary"

    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        measured = self._distances(column, responders)
        for name, scores in measured.items():
            against = (column(f"{name}/estimate") - column("shift")) * column("choice") < 0
            scores["inconsistent"] = statistics.mean(against.astype(float))
        return measured

    def observer_is_beaten(self, column: Column) -> bool:
        return False
