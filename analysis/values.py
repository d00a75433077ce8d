"""Scores of a plain estimate."""

from numpy.random import Generator

from ppcnet.analysis import metrics
from ppcnet.analysis.comparison import Column, Comparison, Scores
from ppcnet.analysis.decisions import display_splits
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
        value, network, optimal = map(column, ("value", "network/estimate", "optimal/estimate"))
        # The posterior mean's error is orthogonal to any function of the spikes, so the network's
        # squared error is the optimal one plus their squared distance. That has far less noise.
        extra = metrics.ratio((network - optimal) ** 2, (optimal - value) ** 2)
        root = (1 + extra.value) ** 0.5
        return {
            "network": {
                "excess_error": metrics.Estimate(root - 1, extra.se / (2 * root)),
                "rms_from_stimulus": metrics.rms(network - value),
            },
            "optimal": {
                "rms_from_network": metrics.rms(network - optimal),
                "rms_from_stimulus": metrics.rms(optimal - value),
            },
        }
