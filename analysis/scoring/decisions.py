"""Scores of categorical decisions.

Where the answer is a location, ROC and calibration are about confidence: whether the location
that a responder thinks likeliest is the right one.
"""

from functools import cached_property, partial

import torch
from numpy.random import Generator
from torch import Tensor

from ppcnet.analysis.scoring.comparison import Column, Comparison, Scores
from ppcnet.evidence import Evidence
from ppcnet.networks import Network
from ppcnet.numerics import statistics
from ppcnet.numerics.statistics import Estimate
from ppcnet.observers.choices import choose, log_posterior
from ppcnet.runtime.cores import in_order
from ppcnet.tasks.base import Columns
from ppcnet.tasks.decision import DecisionTask
from ppcnet.tasks.display import DisplayTask, Trials

GAIN_LEVELS = 5
DECISIVE = 14.0
"""Nats over all the trials, which luck gives less than once in a million."""


class Referee:
    """Records responders against the truth, the optimal observer and the network."""

    def __init__(self, label: Tensor, prior: Tensor, optimal: Tensor, network: Tensor) -> None:
        self.label = label[:, None]
        self.optimal, self.network_choice = log_posterior(optimal), choose(network)
        information = statistics.kl_divergence(self.optimal, log_posterior(prior))
        self.columns: Columns = {"information": information}
        self.record("network", network, self.network_choice, network)

    def record(self, name: str, variable: Tensor, choice: Tensor, log_odds: Tensor | None) -> None:
        """Add one responder. ``log_odds`` is None if it has no posterior."""
        log_p = log_posterior(variable * torch.nan if log_odds is None else log_odds)
        if variable.ndim == 1:
            event = reference = torch.ones_like(self.label)
        else:
            event, reference = variable.argmax(-1, True), self.optimal.argmax(-1, True)
            variable = (variable if log_odds is None else log_p).amax(-1)
        recorded = {
            "kl": statistics.kl_divergence(self.optimal, log_p),
            "cross_entropy": -log_p.gather(1, self.label),
            "accuracy": choice.gather(1, self.label),
            "agreement": (choice * self.network_choice).sum(-1),
            "score": variable,
            "truth": event == self.label,
            "confidence": log_p.gather(1, event).exp(),
        }
        if name in ("network", "optimal"):
            recorded["posterior"] = log_p.gather(1, reference).exp()
        self.columns |= {f"{name}/{key}": values.flatten() for key, values in recorded.items()}


def score_decisions(column: Column, name: str) -> dict[str, Estimate]:
    def own(key: str) -> statistics.Array:
        return column(f"{name}/{key}")

    truth = own("truth")
    return {
        "information_loss": statistics.ratio(own("kl"), column("information")),
        "accuracy": statistics.mean(own("accuracy")),
        "agreement": statistics.UNDEFINED
        if name == "network"
        else statistics.mean(own("agreement")),
        "auc": statistics.auc(own("score"), truth),
        "calibration_error": statistics.calibration_error(own("confidence"), truth),
        "cross_entropy": statistics.mean(own("cross_entropy")),
    }


def display_splits(task: DisplayTask, trials: Trials) -> Columns:
    """A trial's ``gain`` is the mean gain of its items, to the nearest of five levels."""
    set_size = trials.evidence.set_size
    mean_gain = trials.reliability.sum(-1) / set_size
    levels = torch.tensor(task.gains, dtype=torch.float64)
    if not task.shared_reliability and max(task.set_sizes) > 1:
        levels = torch.linspace(levels.min(), levels.max(), GAIN_LEVELS, dtype=torch.float64)
    return {"gain": levels[(mean_gain[:, None] - levels).abs().argmin(-1)], "set_size": set_size}


class DecisionComparison(Comparison):
    task: DecisionTask
    splits = ("gain", "set_size")

    def __init__(self, task: DecisionTask, network: Network, trials: int, rng: Generator) -> None:
        if len(task.observer_names) > 1 and not task.asks_location:  # or each thread would do it
            rule = task.observer_names[1]
            list(in_order(partial(task.calibration, rule, size) for size in set(task.set_sizes)))
        super().__init__(task, network, trials, rng)

    def run(self, n: int, rng: Generator) -> Columns:
        task, trials = self.task, self.task.sample(n, rng)
        evidence = trials.evidence
        optimal = task.optimal(evidence)
        network = self.network.respond(*trials.inputs).double()
        referee = Referee(trials.label, task.log_prior(evidence.mask), optimal, network)
        referee.record("optimal", optimal, choose(optimal), optimal)
        for name in task.observer_names[1:]:
            variable = task.variable(name, evidence)
            log_odds = None if task.asks_location else self._calibrated(name, variable, evidence)
            referee.record(name, variable, task.decide(name, evidence, variable), log_odds)
        return display_splits(task, trials) | referee.columns

    def score(self, column: Column) -> Scores:
        withheld = {"information_loss": statistics.UNDEFINED} if self.observer_is_beaten else {}
        return {name: score_decisions(column, name) | withheld for name in self.responders}

    @cached_property
    def observer_is_beaten(self) -> bool:
        # By Markov's inequality, anything beats the true posterior by x nats less often than e^−x.
        lead = self._columns["optimal/cross_entropy"] - self._columns["network/cross_entropy"]
        return bool(lead.sum() > DECISIVE)

    def _calibrated(self, rule: str, variable: Tensor, evidence: Evidence) -> Tensor:
        """A rule has no posterior of its own, so it is lent the best one that rises with it."""
        log_odds = torch.empty_like(variable)
        for size in evidence.set_size.unique().tolist():
            rows = evidence.set_size == size
            log_odds[rows] = self.task.calibration(rule, size).log_odds(variable[rows])
        return log_odds
