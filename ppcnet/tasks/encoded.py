"""Tasks whose stimuli are each encoded by a population, at a gain that is drawn at random."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from ppcnet.decoding import Gains
from ppcnet.distributions import GAUSSIAN_SPAN, GRID_SPAN, Uniform
from ppcnet.errors import InputError
from ppcnet.populations import AnyPopulation, CirclePopulation
from ppcnet.spaces import Line, Space
from ppcnet.spec import Levels
from ppcnet.tasks.base import Task

GAIN_LEVELS = 5


class EncodedTask(Task):
    gains: Levels[Annotated[float, Field(ge=1e-6, le=1e6)]] = (0.5, 3.0)
    """Peak mean spike counts. Each item draws one, and the network is never told which."""
    gain_distribution: Literal["levels", "uniform", "log-uniform"] = "levels"
    """levels draws one of the gains. uniform and log-uniform draw any value in their range."""
    period: int = 180
    """Degrees in the circle: 180 for orientation, or 360 for colour and direction of motion."""
    population: AnyPopulation = CirclePopulation()
    """The neurons that encode an item. Its kind also says which space stimuli live on."""

    @property
    def is_poisson_like(self) -> bool:
        return self.population.is_poisson_like(self.span, max(self.gains))

    @property
    def gain_levels(self) -> list[float]:
        if self.gain_distribution == "levels":
            return sorted(set(self.gains))
        return list(self.gain_quantile(np.linspace(0, 1, GAIN_LEVELS)).tolist())

    @property
    def space(self) -> Space:
        space = self.population.space
        if not space.is_line or self.is_poisson_like:
            return space
        # A grid needs room for the tails of every distribution, and for shared noise.
        return Line(GRID_SPAN * (self.span / GAUSSIAN_SPAN + self.population.differential))

    @property
    def possible_gains(self) -> Gains:
        """As an observer on a grid sums over them."""
        if self.gain_distribution == "levels":
            return Gains.equally_likely(self.gains)
        low, high, in_log = (
            min(self.gains),
            max(self.gains),
            self.gain_distribution == "log-uniform",
        )
        return Gains.between(low, high, in_log, 2 * self.population.typical_total(high))

    @property
    def typical_total(self) -> float:
        """The total count of a population at the mean gain."""
        gains = np.array(self.gains)
        if self.gain_distribution != "levels":
            gains = self.gain_quantile(np.arange(0.005, 1, 0.01))
        return self.population.typical_total(float(gains.mean()))

    @model_validator(mode="before")
    @classmethod
    def _uniform_over_the_period(cls, data: Any) -> Any:
        """A uniform distribution that states no range covers the whole circle."""
        if not isinstance(data, dict) or data.get("period") not in (360, "360"):
            return data
        whole = {"kind": "uniform", "low": -180, "high": 180}
        for name, field in cls.model_fields.items():
            value = data.get(name, field.default)
            if isinstance(value, Uniform):
                value = value.model_dump(exclude_unset=True) | {"kind": "uniform"}
            if isinstance(value, dict) and value.get("kind") == "uniform":
                data = data | {name: whole | value}
        return data

    @field_validator("period")
    @classmethod
    def _half_or_whole_turn(cls, period: int) -> int:
        if period not in (180, 360):
            raise InputError(f"got {period}, but it should be 180 or 360")
        return period

    @model_validator(mode="after")
    def _check_the_encoding(self) -> Self:
        if self.population.space.is_line:
            if self.period != 180:
                raise InputError("period needs a population on the circle")
        elif self.population.period != self.period:
            if self.population.period != 180:
                raise InputError("give the period as task.period, and not under population")
            # The task is frozen, but nothing has seen it yet.
            self.__dict__["population"] = self.population.model_copy(update={"period": self.period})
        self.population.require_to_cover(self.span)
        if self.gain_distribution != "levels" and len(set(self.gains)) != 2:
            raise InputError(
                f"a {self.gain_distribution} gain needs two gains: the least and the most"
            )
        return self

    def gain_quantile(self, share: NDArray[np.float64]) -> NDArray[np.float64]:
        low, high = min(self.gains), max(self.gains)
        if self.gain_distribution == "uniform":
            return low + share * (high - low)
        return np.asarray(low * (high / low) ** share)
