"""How a task's populations encode its displays, and how their spikes are decoded."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from numpy.random import Generator
from torch import Tensor

from ppcnet.decoding import Decoder, Resolution
from ppcnet.errors import InputError
from ppcnet.evidence import Evidence, GridEvidence
from ppcnet.populations import Population
from ppcnet.runtime import limits
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import Space

if TYPE_CHECKING:
    from ppcnet.tasks.display import DisplayTask


@dataclass(frozen=True)
class Neurons:
    """The encoder of spikes.

    Attributes:
        decoder: None for a Poisson-like code, which has a closed form.
        share_gains: Two displays or all the items have one gain, so it is not summed out yet.
    """

    population: Population
    decoder: Decoder | None = None
    share_gains: bool = False

    def encode(
        self, space: Space, stimuli: Tensor, reliability: Tensor, mask: Tensor, rng: Generator
    ) -> tuple[Tensor, Evidence]:
        """Where a location is seen twice, its two populations lie in a row."""
        counts = self.population.sample(stimuli, reliability, rng)
        return counts.flatten(2), self.decode(space, counts, reliability > 0, mask)

    def decode(self, space: Space, counts: Tensor, seen: Tensor, mask: Tensor) -> Evidence:
        """The counts must be 0 wherever a population is not ``seen``."""
        if self.decoder is None:
            return Evidence(space, self.population.closed_form(counts), mask)
        assumed, prior = self.population.natural(counts), self.decoder.gains.log_prior
        if self.share_gains:
            by_gain = self.decoder.by_gain(counts).mul_(seen)  # silence tells only if one looked
            natural = self.decoder.without_gain(by_gain).mul_(seen)
        else:
            natural = self.decoder.decode(counts).mul_(seen)
            by_gain, prior = natural[:, None], prior.new_zeros(1)
        return GridEvidence(space, natural, mask, assumed, by_gain, prior)


class _ForAnOptimalObserver(GridEvidence):
    """A formula in precisions is optimal for ideal neurons alone, so it is refused for others."""

    @property
    def precision(self) -> Tensor:
        raise InputError(
            "with these neurons a precision does not hold all the evidence, so optimal() cannot "
            "use one; use log_marginal or space.log_likelihoods on evidence.natural"
        )


def for_an_optimal_observer(on_grid: Evidence) -> Evidence:
    return _ForAnOptimalObserver(**vars(on_grid))


@lru_cache(maxsize=16)
def on_a_grid(task: "DisplayTask") -> Neurons:
    """With the coarsest grid on which the optimal answers to some fixed trials have settled."""
    population, high, rng = task.population, max(task.gains), stream(0, "grid")
    gains = task.possible_gains
    together = task.shared_reliability and max(task.set_sizes) > 1
    share = len(gains.values) > 1 and (together or task.displays > 1)
    likelihoods = max(task.set_sizes) * task.displays * (len(gains.values) if share else 1)

    shown = task.draw_displays(max(16, min(400, 4000 // likelihoods)), rng)
    gain = gains.values[rng.integers(len(gains.values), size=shown.mask.shape)]
    gain[::2] = high  # which needs the finest grid
    seen = gain * shown.mask
    seen = seen if task.displays == 1 else seen[..., None].expand_as(shown.stimuli)
    counts = population.sample(shown.stimuli, seen, rng)

    def neurons(size: int) -> Neurons:
        what, advice = "values of a trial's likelihood", "lower the set size or the highest gain"
        limits.require_at_most(limits.GRID_VALUES // 100, size * likelihoods, what, advice)
        return Neurons(population, Decoder(population, task.space, gains, size), share)

    def answers(size: int) -> Tensor:
        evidence = for_an_optimal_observer(
            neurons(size).decode(task.space, counts, seen > 0, shown.mask)
        )
        if together and share:
            task.log_reference(evidence)  # a task that cannot weigh the gains says so at once
        return task.response.comparable(task.optimal(task.probing(evidence, shown.probed)))

    return neurons(Resolution(population, task.space, high).size(answers))
