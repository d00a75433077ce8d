"""What every analytic observer is given, whether it came from spikes or from measurements."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.spaces import Space


@dataclass(frozen=True)
class Evidence:
    """A measurement and a precision for each item, held as natural parameters.

    Attributes:
        natural: ``η``, in float64: ``(2, trials, items)``, or ``(2, trials, items, 2)`` where
            each location is seen twice. Zero is a flat likelihood: an item that gave no spikes.
        mask: ``(trials, items)``, True for the items that the question is about. It is False for
            padding past a trial's set size, and for ``unprobed`` items.
        unprobed: The items that were shown but not asked about, if the task has probes.

    Examples:
        >>> from ppcnet.evidence import Evidence
        >>> task = ppcnet.read_config("search-gaussian").task
        >>> evidence = Evidence.from_measurements(task.space, [[1.0, 12.0]], 1 / 3**2)
        >>> task.variable("max_d", evidence).shape
        torch.Size([1])
    """

    space: Space
    natural: Tensor
    mask: Tensor
    unprobed: Tensor | None = field(default=None, kw_only=True)

    @classmethod
    def from_measurements(
        cls,
        space: Space,
        measurement: Tensor | ArrayLike,
        precision: Tensor | ArrayLike,
        mask: Tensor | None = None,
    ) -> Self:
        """Evidence from measurements in degrees, with precision J (line) or κ (circle)."""
        x, j = torch.broadcast_tensors(
            torch.as_tensor(measurement, dtype=torch.float64),
            torch.as_tensor(precision, dtype=torch.float64),
        )
        if x.ndim < 2:
            raise InputError(f"measurements have shape {tuple(x.shape)}; expected (trials, items)")
        if (j < 0).any():
            raise InputError("a precision is negative")
        return cls.from_natural(space, space.natural(x, j), mask)

    @classmethod
    def from_natural(cls, space: Space, natural: Tensor, mask: Tensor | None = None) -> Self:
        """Evidence from natural parameters, whose padding may hold anything."""
        if mask is None:
            return cls(space, natural, natural.new_ones(natural.shape[1:3], dtype=torch.bool))
        shown = mask if natural.ndim == 3 else mask[..., None]
        return cls(space, natural.where(shown, 0.0), mask)

    @property
    def measurement(self) -> Tensor:
        return self.space.measurement(self.natural)

    @property
    def precision(self) -> Tensor:
        return self.space.precision(self.natural)

    @property
    def measured(self) -> Tensor:
        """Where there is a measurement at all, of an item that the question is about."""
        measured = self.space.precision(self.natural) > self.space.flat
        if self.unprobed is None:
            return measured
        return measured & (self.mask if measured.ndim == 2 else self.mask[..., None])

    @property
    def shown(self) -> Tensor:
        return self.mask if self.unprobed is None else self.mask | self.unprobed

    @property
    def set_size(self) -> Tensor:
        return self.shown.sum(-1)

    def as_poisson_like(self) -> "Evidence":
        """As it is read by one who takes the code for Poisson-like."""
        return self

    def views(self) -> list[Self]:
        """Evidence seen twice, as one ``Evidence`` for each display or array."""
        return [replace(self, natural=eta) for eta in self.natural.unbind(-1)]

    def __getitem__(self, index: Any) -> Self:
        """Some trials, or as in ``evidence[:, :2]`` some of their items."""
        index = index if isinstance(index, tuple) else (index,)
        unprobed = None if self.unprobed is None else self.unprobed[index]
        return replace(
            self, natural=self.natural[:, *index], mask=self.mask[index], unprobed=unprobed
        )

    def __len__(self) -> int:
        return len(self.mask)


@dataclass(frozen=True)
class GridEvidence(Evidence):
    """From a code that is not Poisson-like. ``natural`` holds the log likelihood on a ``Grid``.

    ``measurement`` and ``precision`` are then its mean and its spread, and no longer say it all.

    Attributes:
        assumed: The natural parameters, as one who takes the code for Poisson-like reads them.
        by_gain: ``natural`` with an axis of gains after the first. It has more than one entry
            only where populations share their gain, so that each tells of the others'.
        log_gain_prior: Of those gains.
    """

    assumed: Tensor
    by_gain: Tensor
    log_gain_prior: Tensor

    def as_poisson_like(self) -> Evidence:
        return Evidence(self.space, self.assumed, self.mask, unprobed=self.unprobed)

    def given_each_gain(self) -> list[Self]:
        certain = self.log_gain_prior.new_zeros(1)
        return [
            replace(self, natural=own[:, 0], by_gain=own, log_gain_prior=certain)
            for own in self.by_gain.split(1, 1)
        ]

    def __getitem__(self, index: Any) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        parts = {"assumed": self.assumed[:, *index], "by_gain": self.by_gain[:, :, *index]}
        return replace(super().__getitem__(index), **parts)  # type: ignore[arg-type]


class Encoder(Protocol):
    """How stimuli are observed: through a population's spikes, or by scalar measurements."""

    def encode(
        self, space: Space, stimuli: Tensor, reliability: Tensor, mask: Tensor, rng: Generator
    ) -> tuple[Tensor | None, Evidence]:
        """The spike counts of each item, if there are any, and the likelihood that was drawn."""
