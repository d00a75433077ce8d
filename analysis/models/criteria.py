"""A rule's criterion at each set size.

The optimal rule adapts to the set size by itself. For a fair comparison its rivals must be free
to adapt too, and then so must it: a criterion for each set size, for every rule.
"""

import math
from collections.abc import Collection

import numpy as np

from ppcnet.numerics.statistics import Array

FEW = 4
"""Up to so many set sizes, each has a criterion of its own."""


def criterion_weights(sizes: Collection[int], adapting_to: Collection[int]) -> dict[str, Array]:
    """By the set size that each parameter belongs to, its share in the criterion of ``sizes``.

    Args:
        adapting_to: All of the subject's set sizes. If there are many, about one in each doubling
            has a parameter, and the criterion is linear in the set size between those.
    """
    knots = np.unique(list(adapting_to))
    if len(knots) < 2:
        return {"": np.ones(len(sizes))}
    most = max(FEW, 1 + math.ceil(math.log2(knots[-1] / knots[0])))
    if len(knots) > most:
        wanted = np.geomspace(knots[0], knots[-1], most)
        knots = np.unique(knots[abs(knots[:, None] - wanted).argmin(0)])
    weights = {str(knot): np.interp(list(sizes), knots, knots == knot) for knot in knots}
    return {name: share for name, share in weights.items() if share.any()}


class Spread:
    """The distribution of a decision variable, from weighted draws.

    Attributes:
        trials: How many trials the draws stand for.
    """

    def __init__(self, draws: Array, weights: Array) -> None:
        order = draws.argsort()
        self.trials = float(weights.sum())
        self._draws = draws[order]
        self._shares = (weights[order].cumsum() - weights[order] / 2) / self.trials

    def share_below(self, criterion: float) -> float:
        return float(np.interp(criterion, self._draws, self._shares))

    def quantile(self, share: float) -> float:
        return float(np.interp(share, self._shares, self._draws))

    def carry(self, criterion: float, to: "Spread") -> float:
        """The criterion that says yes as often under another distribution."""
        return to.quantile(self.share_below(criterion))

    def step(self, criterion: float, share: float) -> float:
        """How far a criterion moves to pass over some share of the draws."""
        here = self.share_below(criterion)
        up, down = (abs(self.quantile(here + s) - self.quantile(here)) for s in (share, -share))
        return math.sqrt(up * down) or max(up, down)  # one side may be a long tail, or an end
