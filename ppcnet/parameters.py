"""The free parameters of a subject: their names, their bounds and their scales."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ppcnet.errors import InputError

Values = dict[str, float]


@dataclass(frozen=True)
class Parameter:
    """A parameter, and the scale on which it is searched, where a step of 1 is a large change.

    Attributes:
        kind: Its name, which also covers its siblings, such as the other levels of noise.
        start: Starting values are spread over this range, or else between the bounds.
        unit: If given, the scale is linear, with this step. Bounds that reach 0 get one unasked.
        knee: Otherwise the scale is ``log √(value² + knee²)``. With a knee, a noise can reach 0
            and leave it again: the likelihood is flat there in log σ, but not in σ².
        of_rule: It is on the scale of a rule's own variable, so a value means something else to
            another rule.
        level: Which of the siblings it is.
        part: The part of the trials that it is fitted to, under ``fit.separate``.

    Examples:
        >>> exponent = ppcnet.Parameter("exponent", 0.1, 10)
        >>> round(exponent.usual, 6)  # the middle of its log scale
        1.0
    """

    kind: str
    low: float
    high: float
    start: tuple[float, float] | None = None
    unit: float | None = None
    knee: float = 0.0
    of_rule: bool = False
    level: str = ""
    part: str | None = None

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"{self.kind} needs finite bounds, the lower one first")
        if self.low <= 0 and not self.unit:
            object.__setattr__(self, "unit", (self.high - self.low) / 4)

    @property
    def usual(self) -> float:
        """The middle of the starting values, on the scale of the search."""
        low, high = self.start or (self.low, self.high)
        return self.value(float(self.position(low) + self.position(high)) / 2)

    @property
    def name(self) -> str:
        """As in ``fits.csv``."""
        return self.names[0]

    @property
    def names(self) -> list[str]:
        """What a user may call it, from the most particular to the most general."""
        whole = f"{self.kind}_{self.level}" if self.level else self.kind
        return [whole if self.part is None else f"{whole}[{self.part}]", whole, self.kind]

    def position(self, value: float | Tensor) -> Tensor:
        v = torch.as_tensor(value, dtype=torch.float64)
        return v / self.unit if self.unit else (v.square() + self.knee**2).log() / 2

    def value(self, position: float) -> float:
        if self.unit:
            return position * self.unit
        return math.sqrt(max(math.exp(2 * position) - self.knee**2, self.low**2))

    def admitted(self, value: float) -> float | None:
        """The value, or None if it is out of bounds. A tiny lower bound stands for 0."""
        low, rounding = min(self.low, 0) if self.low <= 0.01 else self.low, 1e-9 * abs(value)
        return max(value, self.low) if low - rounding <= value <= self.high + rounding else None

    def slope(self, value: float) -> float:
        """The derivative of the value by the position."""
        return self.unit or value + self.knee**2 / value
