"""Climbing a simulated likelihood: a trust region about a moving anchor."""

import math
from collections import Counter
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from ppcnet.analysis.inference.joined import Joined, local
from ppcnet.analysis.inference.optimize import Peak, Search
from ppcnet.analysis.inference.surrogate import DensitySurrogate, Surrogate
from ppcnet.experiment.schema import Fitting
from ppcnet.numerics.statistics import Array
from ppcnet.parameters import Values

FIRST_SIGMAS = (1.5, 48.0, 6)
"""The least, the most, and the fewest to try."""
FIRST_SHAPES = (4.0, 0.3)
"""Variable precision and lapses can stand in for each other, so the search starts from both."""
ROUGH = (15, 0.4)
FINE = (20, 0.1)
"""The most steps to take, and the gain below which to stop."""
HELD_DRAWS = 2**26
"""Over all the trials. More than 1,024 for each are taken only within this."""
REACH = {"tau": 1.5, "lapse": np.inf}
"""How far one step may go on the scale of the search, where that is not 0.6."""
BLURS = (0.1, 0.025)
"""Slopes are measured with the criterion blurred over a share of the draws, and then a smaller."""
MISLED = 1.0
"""Log units that a step must have promised in vain for the slopes to be measured again."""
STALLED = 3.0
"""If it then promises so many in vain, the search has not found the top."""
BACKTRACKING = (1.0, 0.3, 0.1)
SAME_PEAK = 0.2
"""On the scale of the search, a rough climb that comes so near the end of another stops."""
CONTENDS = 3.0
"""Log units within which two rough climbs are too close to call."""


class AnchoredSearch(Search):
    def __init__(self, model: Joined, fixed: Values, options: Fitting) -> None:
        first, trials = model.parts[0][0], sum(len(part.trials) for part, _ in model.parts)
        self.is_choice = bool(first.task.answer[1])
        surrogate = Surrogate if self.is_choice else DensitySurrogate
        self.rough_draws = surrogate.rough_draws
        self.fine_draws = min(first.draws, max(1024, 2 ** int(math.log2(HELD_DRAWS / trials))))
        self.parts = [(surrogate(part), joint) for part, joint in model.parts]
        self.model, self.rule = Joined(self.parts), first.rule
        super().__init__(self.model, fixed, options)
        surface = self.surface
        self.reach = np.array([REACH.get(p.kind, 0.6) for p in surface.free])
        self.only_lapse = np.where(np.isinf(self.reach), np.inf, 0)  # it needs no simulation
        self.own: list[Values] = [{}]  # where to start a rule's own parameters from
        self.criteria = self._among_free({"criterion": 0.0})

    def run(self, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        """The peak, with its height simulated afresh, and the standard error of that."""
        ends: list[Peak] = []
        if kinds := {p.kind for p in self.rule.parameters}:
            starts = map(self.surface.values, self.surface.starts(1 + 2 * len(kinds), rng))
            names = [p.name for p in self.surface.free if p.kind in kinds]
            self.own = [{name: start[name] for name in names} for start in starts]
        # A fit must not end below a model nested in it, so those are climbed first.
        for held in self._nested():
            (start,) = self._scan(FIRST_SHAPES[0], held, 1)
            ends.append(self._stage(start, self.rough_draws, *ROUGH, held=self._among_free(held)))
        varies = self._among_free({"tau": 0.0}).any()
        for shape in FIRST_SHAPES[: 1 + varies]:
            for start in self._scan(shape, {}, math.ceil(self.options.starts / 2 / (1 + varies))):
                ends.append(self._stage(start, self.rough_draws, *ROUGH, known=ends))
        self.draws = self.fine_draws // (1 if varies else 2)  # equal precision has no long ridge
        self.peaks = ends
        return self.finish(self._best(ends, self.draws // 2), rng)

    def finish(self, start: Array, rng: Generator) -> tuple[Peak, dict[str, Any]]:
        position, _, converged = self._stage(start, self.draws, *FINE)
        self._anchor(position, self.draws)  # a step that failed may have moved it
        values, share = (
            self.surface.values(position),
            self.options.error / math.sqrt(len(self.parts)),
        )
        se = math.hypot(*(part.refine(own, share, rng) for part, own in self.model.at(values)))
        peak = self._climb(position, self.only_lapse)._replace(converged=converged)
        return peak, {"log_likelihood_se": se}

    def per_trial(self, values: Values) -> Tensor:
        """From the precise simulation with which the search ended."""
        tensors = {name: torch.tensor(v, dtype=torch.float64) for name, v in values.items()}
        return torch.cat(list(self.surface.chunks(tensors)))

    def rivals(self, values: Values) -> list[Values]:
        return []

    def _best(self, ends: list[Peak], draws: int) -> Array:
        """The highest of the rough climbs. Close ones are judged again with more draws."""
        top = max(end.log_likelihood for end in ends)
        close = np.unique([e.position for e in ends if e.log_likelihood > top - CONTENDS], axis=0)
        heights = [self._anchor(end, draws) for end in close] if len(close) > 1 else [top]
        return np.asarray(close[np.argmax(heights)])

    def _nested(self) -> list[Values]:
        """Simpler models, each as the values at which it holds some kinds of parameter."""
        plain = {p.kind: p.low for p in self.surface.free if p.kind in ("tau", "decision_noise")}
        unbiased = plain | {"criterion": 0.0}
        can_be_unbiased = self.criteria.any() and not self.rule.free_criterion
        return ([unbiased] if can_be_unbiased else []) + ([plain] if plain else [])

    def _among_free(self, kinds: Values) -> NDArray[np.bool_]:
        return np.array([p.kind in kinds for p in self.surface.free], dtype=bool)

    def _scan(self, shape: float, held: Values, n: int) -> list[Array]:
        """The likeliest n guesses over a range of noise."""
        least, most, fewest = FIRST_SIGMAS
        given = {p.name: held[p.kind] for p in self.surface.free if p.kind in held}
        guesses = []
        for sigma, own in product(np.geomspace(least, most, max(fewest, n)).tolist(), self.own):
            values = own | given | self.surface.fixed
            for part, joint in self.parts:  # a later part keeps what it shares with an earlier
                guess = part.guess_at(sigma, shape, local(values, joint), self.rough_draws // 2)
                values |= {joint[name].name: value for name, value in guess.items()}
            guesses.append(self._climb(self.surface.position(values), self.only_lapse))
        return [guess.position for guess in sorted(guesses, key=itemgetter(1), reverse=True)[:n]]

    def _stage(
        self,
        position: Array,
        draws: int,
        steps: int,
        enough: float,
        held: NDArray[np.bool_] | None = None,
        known: list[Peak] | None = None,
    ) -> Peak:
        """Climb with a fixed number of draws.

        Args:
            held: The parameters that stay where they are.
            known: The ends of earlier climbs. One that comes near such an end stops there.
        """
        height, scale, blurs = self._anchor(position, draws), 1.0, list(BLURS)
        moving = np.ones(len(position), bool) if held is None else ~held
        for _ in range(steps):
            for end in known or ():
                apart = abs(position - end.position)[~self.criteria]
                if end.log_likelihood >= height and (apart < SAME_PEAK).all():
                    return end
            reach = self._linearize(moving, blurs[0])
            target = self._climb(position, scale * reach)
            promised, gain = target.log_likelihood - height, 0.0
            for share in BACKTRACKING[: 1 if promised < enough else None]:
                moved, reached = self._move(position + share * (target.position - position), draws)
                if reached - height < share * promised / 2:
                    moved, reached = self._corrected(moved, reached, share * reach, draws)
                if reached > height:
                    gain, position, height = reached - height, moved, reached
                    scale = min(max(scale * share * (1.5 if gain > promised / 2 else 0.6), 0.1), 2)
                    break
            if promised < enough:
                return Peak(position, height, True)
            if gain < enough / 2:
                # The blur may have misled the slopes. If not, what is left is lost in the noise.
                if len(blurs) == 1 or promised < MISLED:
                    return Peak(position, height, promised < STALLED)
                blurs.pop(0)
                self._anchor(position, draws)
        return Peak(position, height, False)

    def _linearize(self, moving: NDArray[np.bool_], blurred: float) -> Array:
        """Measure the slopes at the anchor. Gives how far each parameter may go from it."""
        reach: Values = {
            p.name: r for p, r, m in zip(self.surface.free, self.reach, moving, strict=True) if m
        }
        # A criterion that parts of different noise share cannot follow them all.
        uses = Counter(p.name for _, joint in self.parts for p in joint.values())
        for part, joint in self.parts:
            own = local(reach, joint)
            carried = [c for c in part.criteria if c in own and uses[joint[c].name] == 1]
            steps = part.linearize(own, carried, blurred)
            reach |= {joint[name].name: step for name, step in steps.items()}
        return np.array([reach.get(p.name, 0.0) for p in self.surface.free])

    def _move(self, proposal: Array, draws: int) -> tuple[Array, float]:
        values = self.surface.values(proposal)
        values |= self.model.joint([part.move(own, draws) for part, own in self.model.at(values)])
        return self.surface.position(values), self.surface.total(values)

    def _corrected(
        self, position: Array, height: float, reach: Array, draws: int
    ) -> tuple[Array, float]:
        """Back onto a bent ridge, by the old slopes. For a choice that takes no new simulation."""
        room = np.where(self.criteria, reach, 0) if self.is_choice else reach / 3
        moved = self._climb(position, np.maximum(room, self.only_lapse)).position
        if (reached := self._anchor(moved, draws)) > height:
            return moved, reached
        return position, self._anchor(position, draws)

    def _anchor(self, position: Array, draws: int) -> float:
        values = self.surface.values(position)
        for part, own in self.model.at(values):
            part.anchor(own, draws)
        return self.surface.total(values)

    def _climb(self, position: Array, reach: Array) -> Peak:
        low, high = self.surface.bounds.T
        box = np.stack([np.maximum(low, position - reach), np.minimum(high, position + reach)], -1)
        steps = np.where(self.criteria & (reach > 0), reach / 0.6, 1)
        return self.surface.climb(position, box, steps=steps)
