"""The ad hoc decision rules of Ma et al. 2015. Each maps evidence to a decision variable."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ppcnet.evidence import Evidence
from ppcnet.observers.pooling import all_targets
from ppcnet.parameters import Parameter, Values

NO_EVIDENCE = -1e9
"""Stands for the maximum over no items. It is finite, so that two such maxima tie."""
DEGREES = 10.0
"""The unit of a variable that is in degrees."""


class Rule(NamedTuple):
    """A decision variable: ``(trials,)``, or with a value for each of several answers or items.

    Attributes:
        variable: Takes the evidence, and then each of the rule's parameters by its name.
        free_criterion: Whether the variable is compared with a criterion that must be chosen. If
            not, a two-way rule compares it with 0, and any other takes the largest. None stands
            for a criterion where the answer is two-way.
        unit: A large change in the variable, which scales the search for a criterion.
        step: If a two-way variable moves in steps, as a vote does, their size.

    Examples:
        >>> from ppcnet.observers.rules import Rule
        >>> Rule(lambda evidence: evidence.measurement.sum(-1), unit=10).unit
        10
    """

    variable: Callable[..., Tensor]
    free_criterion: bool | None = None
    unit: float = 1.0
    step: float = 0.0
    parameters: Sequence[Parameter] = ()

    def own(self, values: Values) -> Values:
        """The values of its parameters. One that has none takes its usual value."""
        return {p.name: values.get(p.name, p.usual) for p in self.parameters}


class Display(Protocol):
    """What the rules need to know about the items of a task. Each is ``(trials, items)``."""

    def local_llr(self, evidence: Evidence, side: int = 0) -> Tensor:
        """Log likelihood ratio of target to distractor; for side ±1, a target of that sign."""

    def measurements(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """A signed measurement in degrees, and whether there is one: no spikes give none."""

    def salience(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """How target-like the measurement is, reliability aside, and whether there is one.

        Where there is none, the value is one that adds no sign of a target to a sum.
        """


def only(values: Tensor, valid: Tensor) -> Tensor:
    return values.where(valid, NO_EVIDENCE)


def largest(values: Tensor, valid: Tensor) -> Tensor:
    return only(values, valid).amax(-1)


def most_extreme(values: Tensor, valid: Tensor) -> Tensor:
    """Has the sign of the value that is largest in size (eq. 19)."""
    return largest(values, valid) - largest(-values, valid)


def item_d(display: Display, evidence: Evidence) -> Tensor:
    return only(display.local_llr(evidence), evidence.mask)


def item_x(display: Display, evidence: Evidence) -> Tensor:
    return only(*display.salience(evidence))


def max_d(display: Display, evidence: Evidence) -> Tensor:
    """``max d_i`` (eq. 8)."""
    return item_d(display, evidence).amax(-1)


def max_x(display: Display, evidence: Evidence) -> Tensor:
    """The most target-like measurement (eq. 10), or the largest change (eq. 20)."""
    return item_x(display, evidence).amax(-1)


def sum_d(display: Display, evidence: Evidence) -> Tensor:
    return all_targets(display.local_llr(evidence), evidence.mask)


def sum_x(display: Display, evidence: Evidence) -> Tensor:
    """For change detection, the summed absolute differences of Wilken & Ma."""
    return all_targets(display.salience(evidence)[0], evidence.mask)


def max_deviation(display: Display, evidence: Evidence) -> Tensor:
    """How far the most deviant measurement lies from the mean of them all."""
    x, valid = display.measurements(evidence)
    space = evidence.space
    mean = space.measurement(space.natural(x, valid.to(x)).sum(-1, keepdim=True))
    return largest(space.wrap(x - mean).abs(), valid)


def signed_max(display: Display, evidence: Evidence) -> Tensor:
    return most_extreme(*display.measurements(evidence))


def max_d1(display: Display, evidence: Evidence) -> Tensor:
    """The best case for a clockwise target against the best for a counterclockwise one."""
    clockwise, counter = (largest(display.local_llr(evidence, c), evidence.mask) for c in (1, -1))
    return clockwise - counter


def max_d2(display: Display, evidence: Evidence) -> Tensor:
    """The signed max of the local log likelihood ratios of the two categories."""
    return most_extreme(*_local_tilt(display, evidence))


def max_d3(display: Display, evidence: Evidence) -> Tensor:
    """A vote among the items."""
    tilt, valid = _local_tilt(display, evidence)
    return all_targets(tilt.sign(), valid)


def max_difference(evidence: Evidence) -> Tensor:
    """Minus the largest difference between two measurements, so that large means "same"."""
    x, valid = evidence.measurement, evidence.measured
    widest = torch.zeros_like(x[:, 0])
    for i in range(1, x.shape[1]):
        gaps = evidence.space.wrap(x[:, :i] - x[:, i, None]).abs()
        widest = widest.maximum(largest(gaps, valid[:, :i] & valid[:, i, None]))
    return -widest


def _local_tilt(display: Display, evidence: Evidence) -> tuple[Tensor, Tensor]:
    tilt = display.local_llr(evidence, 1) - display.local_llr(evidence, -1)
    return tilt.where(tilt.abs() > 1e-12, 0.0), evidence.mask  # rounding must not cast a vote
