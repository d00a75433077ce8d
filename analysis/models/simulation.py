"""Simulating a decision rule on the displays of real trials, with fixed quasi-random draws."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import pad
from torch.quasirandom import SobolEngine

from ppcnet.evidence import Evidence
from ppcnet.noise import MeasurementNoise, mean_information
from ppcnet.numerics.quantiles import Z_LIMIT, error_at, precision_at
from ppcnet.numerics.statistics import Array
from ppcnet.observers.choices import choose, mean_choice
from ppcnet.parameters import Values
from ppcnet.runtime.seeds import stream
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.trials import Displays

BANK = 2**14
"""Quasi-random points for each set size. A row of the simulation takes one run of them."""
BANKS = 3
"""Fresh draws are one of so many sets of points, dealt to other rows and with other signs."""
RUN = 64
"""Draws in a row of a precise simulation."""
TRIALS_A_ROW = 8
CHUNK = 2**17
SAMPLED = 32
"""Draws of each row that stand for the distribution of the variable."""


class Setting(NamedTuple):
    """All that the draws of a variable depend on: the noise, and the rule's own parameters."""

    noise: MeasurementNoise
    own: Values


class Decision(NamedTuple):
    """How a response follows from the variable at one set size. See ``mean_choice``.

    Attributes:
        bias: Is added to the variable of each alternative.
    """

    criterion: float | None
    noise: float
    bias: Tensor | None

    def biased(self, variable: Tensor) -> Tensor:
        if self.bias is None:
            return variable
        return variable + pad(self.bias, (0, variable.shape[-1] - len(self.bias)))

    def on(self, variable: Tensor) -> Tensor:
        return choose(self.biased(variable), self.criterion, self.noise)

    def on_draws(self, draws: Tensor) -> Tensor:
        return mean_choice(self.biased(draws), self.criterion, self.noise)

    def margin(self, draws: Tensor) -> Tensor:
        """How far each draw lies from giving another response."""
        draws = self.biased(draws)
        if self.criterion is not None:
            distance = (draws - self.criterion).abs()
            return distance.amin(-1) if draws.ndim > 2 else distance
        gaps = draws.amax(-1, keepdim=True) - draws
        return gaps.where(gaps > 0, 1e9).amin(-1)


class Group(NamedTuple):
    """The distinct displays of one set size.

    Attributes:
        stimuli: ``(displays, items, views)``.
        level, probed: ``(displays, items)``.
        trials, display: Which trials have this set size, and which display each of them showed.
    """

    stimuli: Tensor
    level: Tensor
    probed: Tensor
    trials: Tensor
    display: Tensor

    @property
    def items(self) -> int:
        return self.level.shape[1]

    def sum(self, by_trial: Tensor) -> Tensor:
        """Add up something of every trial, for each display."""
        return self.display.bincount(by_trial[self.trials])


class Simulation(NamedTuple):
    """Draws of the decision variable. Several rows may belong to one display.

    Attributes:
        parts: For each set size, the display of each row, and the variable in chunks of
            ``(rows, draws)``, with a last axis where the answer is a location.
    """

    parts: list[tuple[Group, Tensor, Iterable[Tensor]]]

    def kept(self) -> "Simulation":
        """The same, held in memory so that it can be read more than once."""
        return Simulation([(group, rows, list(chunks)) for group, rows, chunks in self.parts])

    def probabilities(self, decisions: list[Decision]) -> Tensor:
        """Of each alternative on each trial, before lapses."""
        return self.mean(lambda part, _, draws: decisions[part].on_draws(draws))

    def mean(self, of_rows: Callable[[int, Tensor, Tensor], Tensor]) -> Tensor:
        """For each trial, the mean over its display's rows of some ``(rows, values)``.

        Args:
            of_rows: Is given the index of a part, the display of some rows, and their draws.
        """
        by_group = []
        for part, (group, rows, chunks) in enumerate(self.parts):
            pieces, done = [], 0
            for chunk in chunks:
                pieces.append(of_rows(part, rows[done : done + len(chunk)], chunk))
                done += len(chunk)
            p = torch.cat(pieces).double()
            total = p.new_zeros(len(group.level), p.shape[1]).index_add_(0, rows, p)
            by_group.append((total / rows.bincount()[:, None])[group.display])
        order = torch.cat([group.trials for group, _, _ in self.parts]).argsort()
        width = by_group[-1].shape[1]
        return torch.cat([pad(p, (0, width - p.shape[1])) for p in by_group])[order]

    def margin(self, decisions: list[Decision], share: float) -> float:
        """The distance from another response within which some share of the draws lie."""
        margins = [
            decision.margin(chunk[:, :16]).flatten()
            for (_, _, chunks), decision in zip(self.parts, decisions, strict=True)
            for chunk in chunks
        ]
        return float(np.quantile(torch.cat(margins).numpy(), share))

    def sample(self, by_set_size: Array, most: int = 2**15) -> tuple[Array, Array]:
        """Draws of the variable, with weights by which each trial counts as its set size does.

        Where the answer is a location there is no rate of yes to keep. The draws then lie evenly
        over the range of a display's largest variable.

        Args:
            most: About how many draws to take of each set size.
        """
        variables, weights = [], []
        for (group, rows, chunks), weight in zip(self.parts, by_set_size, strict=True):
            if weight:
                variable = _thinned(list(chunks))[:, : max(4, most // len(rows))]
                if variable.ndim > 2:
                    low, high = np.quantile(variable.amax(-1).numpy(), [0.005, 0.995]).tolist()
                    variable = (
                        torch.linspace(low, high, variable[..., 0].numel()).view(-1, len(rows)).T
                    )
                trials_a_row = (group.display.bincount() / rows.bincount())[rows, None]
                variables.append(variable.flatten())
                weights.append((weight * trials_a_row / variable.shape[1]).expand_as(variable))
        flat = torch.cat([weight.flatten() for weight in weights])
        return torch.cat(variables).double().numpy(), flat.double().numpy()


class Simulator:
    """One rule on one set of displays.

    Args:
        dither: The width of uniform noise on the variable. For one that moves in steps, such as
            a vote, this lets a criterion between them split a tie in any proportion.
        shared: Trials that showed the same display share their draws.
    """

    def __init__(
        self,
        task: DisplayTask,
        variable: Callable[..., Tensor],
        displays: Displays,
        seed: int,
        dither: float = 0.0,
        shared: bool = True,
    ) -> None:
        self.task, self.variable, self.dither, self.seed = task, variable, dither, seed
        stimuli, _, level, mask, probed = self.displays = displays
        sizes, self.groups = mask.sum(-1), []
        items = [stimuli.view(*mask.shape, -1), level[..., None], probed[..., None]]
        table = torch.cat(items, -1) + 0.0
        for size in sizes.unique().tolist():
            trials = (sizes == size).nonzero()[:, 0]
            rows, index = table[trials, :size], torch.arange(len(trials))
            if shared:
                distinct, display = np.unique(rows.numpy(), axis=0, return_inverse=True)
                rows, index = torch.from_numpy(distinct), torch.from_numpy(display.ravel())
            shown = rows[..., :-2].float(), rows[..., -2].long(), rows[..., -1].bool()
            self.groups.append(Group(*shown, trials, index))

    def run(self, setting: Setting, draws: int) -> Simulation:
        """With the same draws every time, so that results change smoothly with the noise."""
        repeats = [-(-group.display.bincount() // TRIALS_A_ROW) for group in self.groups]
        return self._run(setting, draws, repeats)

    def allot(self, risk: Tensor, variance: float) -> list[Tensor]:
        """The rows of each display, with draws where they matter most.

        This is Neyman's allocation, sized so that plain draws would leave the given variance.

        Args:
            risk: What each trial would add to the variance with a single draw.
        """
        spreads = [group.sum(risk).sqrt() for group in self.groups]
        pairs = list(zip(spreads, [math.sqrt(group.items) for group in self.groups], strict=True))
        runs = sum(float(spread.sum()) * cost for spread, cost in pairs) / (variance * RUN)
        return [(runs / cost * s).ceil().clamp(1, BANK // RUN).long() for s, cost in pairs]

    def afresh(self, setting: Setting, rows: list[Tensor], rng: Generator) -> Simulation:
        """With other draws every time."""
        return self._run(setting, RUN, rows, rng)

    def _run(
        self, setting: Setting, draws: int, repeats: list[Tensor], rng: Generator | None = None
    ) -> Simulation:
        parts = []
        for group, n in zip(self.groups, repeats, strict=True):
            rows = torch.repeat_interleave(n)
            which = 0 if rng is None else int(rng.integers(BANKS))
            seed = int(stream(self.seed, "bank", which, group.items).integers(2**31))
            bank = _bank(group.stimuli.shape[-1], group.items, seed)
            if rng is not None:  # new points would cost more than the simulation itself
                signs = torch.from_numpy(rng.choice([-1, 1], (*bank.shape[:-1], 1))).float()
                bank = bank.roll(RUN * int(rng.integers(BANK // RUN)), -1).mul_(signs)
            parts.append((group, rows, self._variables(setting, group, rows, bank, draws)))
        return Simulation(list(parts))

    def _variables(
        self, setting: Setting, group: Group, rows: Tensor, bank: Tensor, draws: int
    ) -> Iterator[Tensor]:
        """Errors are drawn once about 0, and then moved to each stimulus.

        Row r takes the r-th run of the bank, so the rows of a display make one longer Sobol run.
        """
        space, n, views = self.task.space, group.items, bank.shape[1]
        noise = setting.noise
        runs = min(BANK // draws, len(rows))
        z_error, z_precision = bank[..., : runs * draws]
        errors = []
        for sigma in noise.sigmas:
            mean = mean_information(sigma**-2, n, noise.alpha)
            precision = precision_at(space, mean, noise.tau, z_precision)
            errors.append(space.natural(error_at(space, precision, z_error), precision))
        table = torch.stack(errors, 3).view(2 * views, -1, draws)  # by item, level and run
        first_run = torch.arange(n)[:, None] * (len(errors) * runs)
        mask = torch.ones(1, n, dtype=torch.bool)
        for chunk in torch.arange(len(rows)).split(max(1, CHUNK // (draws * n * views))):
            picked = first_run + group.level[rows[chunk]].T * runs + chunk % runs
            eta = table.index_select(1, picked.flatten()).view(2, views, n, -1, draws)
            eta = space.shift(eta, group.stimuli[rows[chunk]].permute(2, 1, 0)[..., None])
            # Items stay the slowest axis in memory, which vectorizes the pooling over them.
            natural = eta.flatten(3).permute(0, 3, 2, 1).squeeze(3)
            evidence = Evidence(space, natural, mask)
            if self.task.probes:
                probed = group.probed[rows[chunk]].repeat_interleave(draws, 0)
                evidence = self.task.probing(evidence, probed)
            variable = self.variable(evidence, **setting.own).float().unflatten(0, (-1, draws))
            yield variable + self.dither * _even(draws) if self.dither else variable


@lru_cache(maxsize=32)
def _bank(views: int, items: int, seed: int) -> Tensor:
    """Scrambled Sobol normals for the error and the precision, ``(2, views, items, BANK)``."""
    points = SobolEngine(2 * views * items, scramble=True, seed=seed).draw(BANK).T.contiguous()
    return torch.special.ndtri(points).clamp(-Z_LIMIT, Z_LIMIT).view(2, views, items, BANK)


@lru_cache(maxsize=16)
def _even(draws: int) -> Tensor:
    """Even steps over ±1/2, in an order that has nothing to do with the Sobol points."""
    return torch.from_numpy((stream(0, "dither").permutation(draws) + 0.5) / draws - 0.5).float()


def _thinned(chunks: list[Tensor]) -> Tensor:
    """Some draws of each row. Rows share their Sobol points, so each takes another stretch."""
    rng, kept = stream(0, "thinning"), []
    for chunk in chunks:
        stretches = chunk.unflatten(1, (-1, SAMPLED))
        picked = torch.from_numpy(rng.integers(stretches.shape[1], size=len(chunk)))
        kept.append(stretches[torch.arange(len(chunk)), picked])
    return torch.cat(kept)
