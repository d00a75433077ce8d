"""Scores of a choice followed by an estimate.

An estimate depends on the choice before it, so each observer estimates after the network's own
choice, from the population that the network remembered.
"""

import torch
from numpy.random import Generator

from ppcnet.analysis.scoring.comparison import Column, Comparison, Scores
from ppcnet.analysis.scoring.decisions import Referee, score_decisions
from ppcnet.numerics import statistics
from ppcnet.observers.choices import choose, draw
from ppcnet.tasks.base import Columns
from ppcnet.tasks.self_consistent import SelfConsistent


class EstimateComparison(Comparison):
    """``information_loss`` is that of the posterior over θ, against the chosen side's prior."""

    task: SelfConsistent
    splits = ("sigma_sensory",)

    def run(self, n: int, rng: Generator) -> Columns:
        task, trials = self.task, self.task.sample(n, rng)
        log_odds, choice, log_posterior, estimate = self.network.respond(*trials.inputs)
        optimal = task.log_odds(trials)
        label = draw(choose(trials.theta), rng)
        referee = Referee(label, torch.zeros_like(optimal), optimal, log_odds.double())
        referee.record("optimal", optimal, choose(optimal), optimal)
        posterior = task.log_posterior(trials.remembered, choice)
        prior = task.log_posterior(torch.zeros_like(trials.remembered), choice)
        return referee.columns | {
            "sigma_sensory": trials.sigma,
            "stimulus": trials.theta,
            "choice": choice,
            "optimal/clockwise": choose(optimal)[:, 1],
            "posterior_information": statistics.kl_divergence(posterior, prior),
            "posterior_kl": statistics.kl_divergence(
                posterior, log_posterior.double().log_softmax(-1)
            ),
            "shift": trials.shift,
            "network/estimate": trials.boundary + estimate,
            **{
                f"{name}/estimate": trials.boundary + task.estimate(name, trials, choice)
                for name in task.observer_names
            },
        }

    def score(self, column: Column) -> Scores:
        network, optimal = (
            {f"choice_{key}": value for key, value in score_decisions(column, name).items()}
            for name in ("network", "optimal")
        )
        network["information_loss"] = statistics.ratio(
            column("posterior_kl"), column("posterior_information")
        )
        scores = {}
        for name in self.responders:
            estimate = column(f"{name}/estimate")
            distance = statistics.rms(estimate - column("network/estimate"))
            against = (estimate - column("shift")) * column("choice") < 0
            scores[name] = {
                "rms_from_network": statistics.UNDEFINED if name == "network" else distance,
                "rms_from_stimulus": statistics.rms(estimate - column("stimulus")),
                "inconsistent": statistics.mean(against.astype(float)),
            } | (network if name == "network" else optimal)
        return scores
