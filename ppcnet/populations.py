"""Poisson neurons: their tuning, their spikes, and the closed form of their likelihood."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, model_validator
from scipy.interpolate import CubicSpline
from torch import Tensor

from ppcnet.errors import InputError
from ppcnet.evidence import Evidence
from ppcnet.numerics.counts import poisson
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import CIRCLE, LINE, Circle, Space
from ppcnet.spec import Several, Spec, Spread, SpreadOrZero

EVEN = 1e-4
"""Spikes by which the summed rate may vary with the stimulus, and still count as constant."""
NEVER_SILENT = 1e-4
"""Of its peak, added to a measured rate, or one spike could rule a stimulus out for good."""
LogSpread = Annotated[float, Field(ge=0, le=2)]


class Population(Spec):
    """A neuron's mean count is ``factor · (gain · tuning(s + shared noise) + baseline)``.

    Examples:
        >>> from ppcnet.populations import CirclePopulation
        >>> CirclePopulation(neurons=4).tuning(torch.tensor(0.0)).round(decimals=2)
        tensor([1.0000, 0.1400, 0.0200, 0.1400])
    """

    kind: str
    neurons: int = Field(20, ge=2, le=limits.NEURONS)
    """Neurons in the population of each item."""
    baseline: SpreadOrZero = 0.0
    """Spikes added to each neuron's mean count, whatever the gain."""
    gain_sd: float = Field(0.0, ge=0, le=3)
    """Standard deviation of a gamma factor of mean 1 on the whole population's rate."""
    differential: SpreadOrZero = 0.0
    """Differential correlations: degrees of noise on the stimulus, which the neurons share."""
    sharpening: (
        Annotated[float, Field(ge=-2, le=2)] | Several[tuple[PositiveFloat, PositiveFloat]]
    ) = 0.0
    """Concentration, or 1/width^2, grows as gain^sharpening; or give [[gain, factor], ...]."""
    period: int = Field(180, exclude=True)
    """Degrees in the circle. A task sets this to its own. With 360, the angle is not doubled."""

    @property
    def space(self) -> Space:
        return CIRCLE if self.period == CIRCLE.period else Circle(self.period)

    @property
    @abstractmethod
    def preferred(self) -> Tensor:
        """Preferred stimuli in degrees, ``(neurons,)``."""

    @property
    @abstractmethod
    def kernel(self) -> Tensor:
        """What one spike of each neuron adds to η in a Poisson-like code, ``(2, neurons)``."""

    @abstractmethod
    def tuning(self, stimuli: Tensor) -> Tensor:
        """Mean counts at gain 1 and before the baseline, ``(*stimuli.shape, neurons)``."""

    def require_to_cover(self, span: float) -> None:
        """Raise ``InputError`` if its tuning is unknown for some stimuli within ``±span``."""

    def rates(self, stimuli: Tensor, gain: Tensor) -> Tensor:
        """Mean counts, ``(*stimuli.shape, neurons)``. A gain of 0 is an item that is not there."""
        tuning, gain = self.tuning(stimuli), gain.to(stimuli)[..., None]
        if self.sharpening:
            peak = self.tuning(self.preferred).diagonal().to(tuning)
            tuning = peak * (tuning / peak) ** self._sharpness(gain.clamp_min(1e-9))
        rates = tuning * gain
        return rates.add_(self.baseline * (gain > 0)) if self.baseline else rates

    def typical_total(self, gain: float) -> float:
        """The mean total count."""
        stimuli = self._typical_stimuli
        return float(self.rates(stimuli, torch.full_like(stimuli, gain)).sum(-1).mean())

    @property
    def information_per_gain(self) -> float:
        """Fisher information at gain 1 in 1/degrees², with no baseline and no shared noise."""
        return _information_per_gain(self)

    def is_poisson_like(self, span: float, gain: float) -> bool:
        """Whether the likelihood of stimuli within ``±span`` has natural parameters.

        They are then ``η = Σ_j r_j·kernel_j``, whatever the gain. Log tuning must be linear in the
        statistics of the space, and the summed rate the same for every stimulus.
        """
        return _is_poisson_like(self, span if self.space.is_line else self.period / 2, gain)

    def sample(self, stimuli: Tensor, gain: Tensor, rng: Generator) -> Tensor:
        """Spike counts in float32, ``(*stimuli.shape, neurons)``, on the device of the stimuli."""
        jitter, factor = self.shared_noise(stimuli, rng)
        rates = self.rates((stimuli + jitter).float(), gain)
        return poisson(rates.mul_(factor) if self.gain_sd else rates, rng)

    def shared_noise(
        self, stimuli: Tensor, rng: Generator
    ) -> tuple[Tensor | float, Tensor | float]:
        """What each population adds to its stimulus, and its factor on all the rates."""
        jitter: Tensor | float = 0.0
        factor: Tensor | float = 1.0
        if self.differential:
            jitter = torch.from_numpy(rng.normal(0, self.differential, stimuli.shape)).to(stimuli)
        if self.gain_sd:
            drawn = rng.gamma(self.gain_sd**-2, self.gain_sd**2, (*stimuli.shape, 1))
            factor = torch.from_numpy(drawn).to(stimuli.device, torch.float32)
        return jitter, factor

    def natural(self, counts: Tensor | ArrayLike) -> Tensor:
        """η of counts ``(trials, items, ..., neurons)``, as if the code were Poisson-like."""
        r = torch.as_tensor(counts, dtype=torch.float64)
        if r.ndim < 3 or r.shape[-1] != self.neurons:
            raise InputError(
                f"counts have shape {tuple(r.shape)}; expected (trials, items, {self.neurons})"
            )
        return torch.tensordot(self.kernel.to(r.device), r, dims=([1], [-1]))

    def decode(self, counts: Tensor | ArrayLike, mask: Tensor | None = None) -> Evidence:
        """The exact likelihood that a Poisson-like code carries."""
        if not self.is_poisson_like(span=1, gain=1):
            raise InputError("these neurons' likelihood depends on the gains; use task.decode")
        return Evidence.from_natural(self.space, self.closed_form(counts), mask)

    def closed_form(self, counts: Tensor | ArrayLike) -> Tensor:
        """η of a code that is known to be Poisson-like, with its shared noise allowed for."""
        natural = self.natural(counts)
        return LINE.blur(natural, self.differential) if self.differential else natural

    @property
    def _typical_stimuli(self) -> Tensor:
        return torch.linspace(-0.5, 0.5, 37, dtype=torch.float64)[1:] * (
            20 if self.space.is_line else self.period
        )

    def _sharpness(self, gain: Tensor) -> Tensor:
        if not isinstance(self.sharpening, tuple):
            return gain**self.sharpening
        gains, factors = np.log(sorted(self.sharpening)).T
        return torch.from_numpy(np.interp(gain.log().cpu().numpy(), gains, factors)).exp().to(gain)


class FormulaPopulation(Population):
    """Tuning curves of one shape. By default they are all alike, and evenly spaced."""

    scatter: float = Field(0.0, ge=0, le=1)
    """Each preferred value moves at random within this share of their range. 1 is wholly random."""
    crowding: float = Field(0.0, ge=-1, le=1)
    """Uneven coverage: above 0 the neurons crowd about 0 degrees, and below 0 they avoid it."""
    width_sd: LogSpread = 0.0
    """Standard deviation of the log of the neurons' tuning widths."""
    height_sd: LogSpread = 0.0
    """The same of their peak rates."""
    seed: int = Field(0, ge=0)
    """Decides that variety. All the items have the same neurons."""

    @property
    def is_regular(self) -> bool:
        return not (self.scatter or self.crowding or self.width_sd or self.height_sd)

    def _placed(self, even: Tensor, reach: float) -> Tensor:
        """Preferred values, from even ones within ``±reach``."""
        if self.scatter:
            moved = even + self.scatter * reach * _variety(self.seed, self.neurons)[0]
            even = (moved + reach) % (2 * reach) - reach
        return even - self.crowding * reach / math.pi * (even * (math.pi / reach)).sin()

    @property
    def _relative_widths(self) -> Tensor:
        return (self.width_sd * _variety(self.seed, self.neurons)[1]).exp()

    def _with_heights(self, curves: Tensor) -> Tensor:
        if not self.height_sd:
            return curves
        log_heights = self.height_sd * _variety(self.seed, self.neurons)[2] - self.height_sd**2 / 2
        return curves.mul_(log_heights.exp().to(curves))


class CirclePopulation(FormulaPopulation):
    """Orientation tuning ``g·exp(κ·(cos 2(s − s_j) − 1))`` (Ma et al. 2011)."""

    kind: Literal["circle"] = "circle"
    """circle (von Mises tuning), line (Gaussian tuning), or measured (from a table)."""
    concentration: Spread = 2.0
    """Sharpness of tuning: the rate is gain * exp(concentration * (cos 2(s - s_j) - 1))."""

    @property
    def preferred(self) -> Tensor:
        even = torch.arange(self.neurons, dtype=torch.float64) * (self.period / self.neurons)
        return self._placed(even, self.period / 2)

    @property
    def kernel(self) -> Tensor:
        return self._concentrations * self.space.statistics(self.preferred)

    def tuning(self, stimuli: Tensor) -> Tensor:
        phase = (stimuli[..., None] - self.preferred.to(stimuli)).mul_(2 * math.pi / self.period)
        return self._with_heights(_exp(phase.cos_().sub_(1).mul_(self._concentrations.to(phase))))

    @property
    def _concentrations(self) -> Tensor:
        return self.concentration / self._relative_widths**2


class LinePopulation(FormulaPopulation):
    """Gaussian tuning ``g·exp(−(s − s_j)²/2σ²)``: ``J = Σr/σ²`` and ``x = Σ r_j·s_j / Σr``."""

    kind: Literal["line"] = "line"
    """circle (von Mises tuning), line (Gaussian tuning), or measured (from a table)."""
    width: Spread = 15.0
    """Standard deviation of a tuning curve, in degrees."""
    reach: Spread = 133.0
    """Preferred values lie within +-reach degrees. Well past every stimulus is fastest."""

    @property
    def space(self) -> Space:
        return LINE

    @property
    def spacing(self) -> float:
        return 2 * self.reach / (self.neurons - 1)

    @property
    def preferred(self) -> Tensor:
        steps = torch.arange(self.neurons, dtype=torch.float64) - (self.neurons - 1) / 2
        return self._placed(steps * self.spacing, self.reach)

    @property
    def kernel(self) -> Tensor:
        return LINE.natural(self.preferred, self._precisions)

    def tuning(self, stimuli: Tensor) -> Tensor:
        offset = stimuli[..., None] - self.preferred.to(stimuli)
        return self._with_heights(_exp(offset.square_().mul_(-0.5 * self._precisions.to(offset))))

    @property
    def _precisions(self) -> Tensor:
        return (self.width * self._relative_widths) ** -2


class MeasuredPopulation(Population):
    """Tuning curves from a table. Between its stimuli, a rate's root follows a cubic spline."""

    kind: Literal["measured"] = "measured"
    """circle (von Mises tuning), line (Gaussian tuning), or measured (from a table)."""
    file: str
    """A table: stimulus in degrees, then a column with each neuron's mean count at gain 1."""
    on_line: bool = False
    """The stimuli lie on the line, and not round the circle."""
    table: str = Field("", repr=False, json_schema_extra={"in_yaml": False})
    """The file's numbers as CSV, so that a checkpoint needs no file."""

    @model_validator(mode="before")
    @classmethod
    def _read(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("table") or "file" not in data:
            return data
        from ppcnet.analysis.data.tuning import read_tuning  # which needs pandas

        table = read_tuning(Path(data["file"]))
        if data.get("neurons", neurons := table.shape[1] - 1) != neurons:
            raise InputError(f"{data['file']} has {neurons} neurons, not {data['neurons']}")
        file = str(Path(data["file"]).absolute())
        return data | {"file": file, "neurons": neurons, "table": table.to_csv(index=False)}

    @property
    def space(self) -> Space:
        return LINE if self.on_line else super().space

    @property
    def preferred(self) -> Tensor:
        stimuli = torch.from_numpy(self._spline.x[:-1])
        fine = torch.linspace(float(stimuli[0]), self._spline.x[-1], 721, dtype=torch.float64)
        return fine[self.tuning(fine).argmax(0)]

    @property
    def kernel(self) -> Tensor:
        """From the best fit of a Poisson-like shape, where each neuron fires."""
        return _fitted_kernel(self)

    def tuning(self, stimuli: Tensor) -> Tensor:
        knots = self._spline.x
        s = stimuli.double().cpu().numpy()
        roots = self._spline(s.clip(knots[0], knots[-1]) if self.on_line else s)
        floor = NEVER_SILENT * self._spline.c[-1].max(0) ** 2 + 1e-12
        return torch.from_numpy(roots**2 + floor).to(stimuli)

    def require_to_cover(self, span: float) -> None:
        knots = self._spline.x
        if self.on_line and not knots[0] <= -span < span <= knots[-1]:
            raise InputError(f"stimuli span ±{span:.3g}°, and those of {self.file} do not")
        gaps = np.diff(knots)
        if gaps.max() > max(3.01 * np.median(gaps), gaps.sum() / 5):
            low, high = knots[gaps.argmax() : gaps.argmax() + 2]
            raise InputError(
                f"{self.file} has a gap: no stimulus lies between {low:g}° and {high:g}°"
            )

    @property
    def _spline(self) -> CubicSpline:
        return _spline(self.table, None if self.on_line else self.period, self.file)


AnyPopulation = Annotated[
    CirclePopulation | LinePopulation | MeasuredPopulation, Field(discriminator="kind")
]


def fisher_information(rates: Callable[[Tensor], Tensor], stimuli: Tensor) -> Tensor:
    """Of independent Poisson neurons at each stimulus, in 1/degrees²."""
    below, above = (rates(stimuli + step).sqrt() for step in (-5e-3, 5e-3))
    return 4 * ((above - below) / 0.01).square().sum(-1)


def _exp(log_rates: Tensor) -> Tensor:
    """The floor keeps far neurons out of the slow range of subnormal numbers."""
    return log_rates.clamp_min_(-600 if log_rates.dtype == torch.float64 else -60).exp_()


@lru_cache(maxsize=16)
def _variety(seed: int, neurons: int) -> Tensor:
    """For each neuron, a uniform draw within ±1 and two standard normal ones."""
    rng = stream(seed, "neurons")
    return torch.from_numpy(np.vstack([rng.uniform(-1, 1, neurons), rng.normal(size=(2, neurons))]))


@lru_cache(maxsize=8)
def _information_per_gain(population: Population) -> float:
    return float(fisher_information(population.tuning, population._typical_stimuli).mean())


@lru_cache(maxsize=64)
def _is_poisson_like(population: Population, span: float, gain: float) -> bool:
    blurs_out_of_shape = population.differential and not population.space.is_line
    if population.baseline or population.sharpening or blurs_out_of_shape:
        return False
    reach = span + 5 * population.differential
    stimuli = reach * torch.linspace(-1, 1, 1009, dtype=torch.float64)
    tuning, linear = (
        population.tuning(stimuli),
        population.space.statistics(stimuli).T @ population.kernel,
    )
    rest = (tuning.log() - linear).where(tuning > 1e-30, torch.nan)
    is_linear = not ((rest - rest.nanmean(0)).abs() > 1e-8).any()
    return is_linear and gain * np.ptp(tuning.sum(-1).numpy()) < EVEN


@lru_cache(maxsize=8)
def _spline(table: str, period: int | None, file: str) -> CubicSpline:
    values = np.loadtxt(StringIO(table), delimiter=",", skiprows=1)
    # A spline through logs would overshoot by orders of magnitude beside a rate near 0.
    stimuli, roots = values[:, 0], np.sqrt(values[:, 1:])
    if period is None:
        return CubicSpline(stimuli, roots, bc_type="natural")
    if (extent := stimuli[-1] - stimuli[0]) > period:
        raise InputError(
            f"the stimuli of {file} span {extent:g}°, but the circle has {period}°; for colour or "
            "direction of motion, set task.period=360"
        )
    if extent == period:  # the same stimulus, measured twice
        roots[0] = np.hypot(roots[0], roots[-1]) / np.sqrt(2)
        stimuli, roots = stimuli[:-1], roots[:-1]
    around = np.append(stimuli, stimuli[0] + period), np.vstack([roots, roots[0]])
    return CubicSpline(*around, bc_type="periodic")


@lru_cache(maxsize=8)
def _fitted_kernel(population: MeasuredPopulation) -> Tensor:
    stimuli = torch.from_numpy(population._spline.x)
    tuning = population.tuning(stimuli).T[..., None]
    terms = torch.cat([population.space.statistics(stimuli), torch.ones(1, len(stimuli))]).T
    fitted = torch.linalg.lstsq(tuning.sqrt() * terms, tuning.sqrt() * tuning.log()).solution
    kernel = fitted[:, :2, 0].T
    return kernel * (kernel[1] > 0) if population.on_line else kernel  # a precision is positive
