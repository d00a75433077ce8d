"""Named, bounded parameters, and the likelihoods that depend on them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")
Values = dict[str, float]


@dataclass(frozen=True)
class Parameter:
    """A parameter, and the scale on which it is searched, where a step of 1 is a large change.

    Attributes:
        start: Starting values are spread over this range, or else between the bounds.
        unit: If given, the scale is linear, with this step.
        knee: Otherwise the scale is ``log √(value² + knee²)``. With a knee, a noise can reach 0
            and leave it again: the likelihood is flat there in log σ, but not in σ².
        family: A name that also covers its siblings, such as the other noise levels.
        of_rule: It is on the scale of a rule's own variable, so a value means something else to
            another rule.
    """

    name: str
    low: float
    high: float
    start: tuple[float, float] | None = None
    unit: float | None = None
    knee: float = 0.0
    family: str | None = None
    of_rule: bool = False

    def position(self, value: float | Tensor) -> Tensor:
        v = torch.as_tensor(value, dtype=torch.float64)
        return v / self.unit if self.unit else (v.square() + self.knee**2).log() / 2

    def value(self, position: float) -> float:
        if self.unit:
            return position * self.unit
        return math.sqrt(max(math.exp(2 * position) - self.knee**2, self.low**2))

    def slope(self, value: float) -> float:
        """The derivative of the value by the position."""
        return self.unit or value + self.knee**2 / value

    @property
    def names(self) -> list[str]:
        """What a user may call it, from the most particular to the most general."""
        return [self.name, self.name.partition("[")[0], *filter(None, [self.family])]

    @property
    def kind(self) -> str:
        """The most general of those names."""
        return self.names[-1]


class Likelihood(ABC):
    """One model of one set of trials.

    Attributes:
        fine_step: A step on the scale of the search over which the gradient is linear, and that
            is still far above the likelihood's own rounding.
    """

    parameters: list[Parameter]
    fine_step = 1e-3

    @abstractmethod
    def per_trial(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        """The log likelihood of each trial, in any fixed order, and in chunks.

        Each chunk is differentiated before the next is made, so they must share no steps.
        """

    def rough(self) -> "Likelihood":
        """A cheaper likelihood with nearly the same peaks, or else this one."""
        return self

    def total(self, values: Mapping[str, float]) -> float:
        tensors = {name: torch.tensor(v, dtype=torch.float64) for name, v in values.items()}
        return sum(float(chunk.sum()) for chunk in self.per_trial(tensors))


class Joined(Likelihood):
    """Several parts of a subject's trials. Parameters are shared unless they are renamed.

    Args:
        parts: Each likelihood, with the joint name of each of its parameters.
    """

    def __init__(self, parts: list[tuple[Likelihood, dict[str, str]]]) -> None:
        self.parts, self.fine_step = parts, min(part.fine_step for part, _ in parts)
        joint = [replace(p, name=names[p.name]) for part, names in parts for p in part.parameters]
        self.parameters = list({p.name: p for p in joint}.values())

    def per_trial(self, values: Mapping[str, Tensor]) -> Iterator[Tensor]:
        for part, names in self.parts:
            yield from part.per_trial(local(values, names))

    def rough(self) -> "Joined":
        parts = [(part.rough(), names) for part, names in self.parts]
        return self if parts == self.parts else Joined(parts)


def local(values: Mapping[str, T], names: Mapping[str, str]) -> dict[str, T]:
    """Joint values under the names of one part."""
    return {own: values[joint] for own, joint in names.items() if joint in values}
