"""Scores of a plain estimate."""

from functools import cached_property

import torch
from numpy.random import Generator

from ppcnet.analysis.scoring.comparison import Column, Comparison, Scores
from ppcnet.analysis.scoring.decisions import display_splits
from ppcnet.numerics import statistics
from ppcnet.spaces import LINE
from ppcnet.tasks import EstimationTask
from ppcnet.tasks.base import Columns


class ValueComparison(Comparison):
    """``excess_error`` is the network's RMS error over the optimal one, less 1."""

    task: EstimationTask
    splits = ("gain",)

    def run(self, n: int, rng: Generator) -> Columns:
        trials = self.task.sample(n, rng)
        return display_splits(self.task, trials) | {
            "value": trials.label,
            "network/estimate": self.network.respond(*trials.inputs),
            "optimal/estimate": self.task.optimal(trials.evidence),
        }

    def score(self, column: Column) -> Scores:
        own, optimal, apart = self._errors(column)
        # The posterior mean's error is orthogonal to any function of the spikes, so the network's
        # squared error is the optimal one plus their squared distance. That has far less noise,
        # but it does not hold for errors that wrap.
        surplus = apart**2 if self.task.space is LINE else own**2 - optimal**2
        extra = statistics.ratio(surplus, optimal**2)
        root = (1 + extra.value) ** 0.5
        excess = statistics.Estimate(root - 1, extra.se / (2 * root))
        return {
            "network": {
                "excess_error": statistics.UNDEFINED if self.observer_is_beaten else excess,
                "rms_from_stimulus": statistics.rms(own),
            },
            "optimal": {
                "rms_from_network": statistics.rms(apart),
                "rms_from_stimulus": statistics.rms(optimal),
            },
        }

    @cached_property
    def observer_is_beaten(self) -> bool:
        own, optimal, _ = self._errors(self._columns.__getitem__)
        lead = statistics.mean(optimal**2 - own**2)
        return lead.value > 5 * lead.se

    def _errors(self, column: Column) -> list[statistics.Array]:
        """Of the network, of the observer, and between the two."""
        value, network, optimal = map(column, ("value", "network/estimate", "optimal/estimate"))
        errors = network - value, optimal - value, network - optimal
        return [self.task.space.wrap(torch.from_numpy(error)).numpy() for error in errors]
