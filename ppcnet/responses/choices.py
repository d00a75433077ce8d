"""A choice among alternatives, from log odds or from a log posterior up to a constant."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ppcnet.numerics import statistics
from ppcnet.numerics.statistics import UNDEFINED, Estimate, kl_divergence
from ppcnet.observers.choices import choose, log_posterior
from ppcnet.responses.base import Answers, Column, Columns, Measured, Response, Score

DECISIVE = 14.0
"""Nats over all the trials, which luck gives less than once in a million."""

INFORMATION_LOSS = Score("information_loss", "information loss", "%")
SCORES = (
    INFORMATION_LOSS,
    Score("accuracy", "accuracy", "%"),
    Score("agreement", "agreement with network", "%", followed=False),
    Score("auc", "area under ROC", "", "report", followed=False),
    Score("calibration_error", "calibration error", "%", "report", followed=False),
    Score("cross_entropy", "cross-entropy", "", "files"),
)


class Decided(NamedTuple):
    """What a rule made of some trials. ``log_odds`` is None if it has no posterior."""

    variable: Tensor
    choice: Tensor
    log_odds: Tensor | None


class Choice(Response):
    """One of several alternatives, which a table gives by their codes.

    Args:
        comes_first: Other answers follow. The scores then begin with ``choice_``, and every
            observer makes the optimal one's choice.
    """

    def __init__(self, codes: tuple[int, ...], comes_first: bool = False) -> None:
        self.codes, self.comes_first = codes, comes_first
        self.scores = SCORES
        self.figures = "posterior", "by_gain_and_set_size", "roc_and_calibration"
        if comes_first:
            self.scores = tuple(map(_of_the_choice, SCORES))
            self.figures = "posterior", "roc_and_calibration"

    @abstractmethod
    def target(self, output: Tensor) -> Tensor:
        """What a network learns from an observer's output."""

    @abstractmethod
    def certain(self, truth: Tensor) -> Tensor:
        """What it learns from the true answers."""

    @abstractmethod
    def guesses(self, mask: Tensor) -> Tensor:
        """The probability of each alternative on a lapse, ``(trials, alternatives)``."""

    @abstractmethod
    def event(self, variable: Tensor) -> Tensor:
        """The alternative that ROC and calibration are about, ``(trials, 1)``."""

    def columns(self, name: str, alternative: Tensor) -> Columns:
        """As a table has them."""
        return {name: torch.tensor(self.codes)[alternative]}

    def record(self, answers: Answers) -> Columns:
        truth, optimal = answers.truth[:, None], log_posterior(answers.outputs["optimal"])
        decided = {
            name: output if isinstance(output, Decided) else Decided(output, choose(output), output)
            for name, output in answers.outputs.items()
        }
        columns = {"information": kl_divergence(optimal, log_posterior(answers.prior))}
        for name, (variable, choice, log_odds) in decided.items():
            log_p = log_posterior(variable * torch.nan if log_odds is None else log_odds)
            event = self.event(variable)
            if variable.ndim > 1:  # how sure the responder is of its likeliest alternative
                variable = (variable if log_odds is None else log_p).amax(-1)
            recorded = {
                "kl": kl_divergence(optimal, log_p),
                "cross_entropy": -log_p.gather(1, truth),
                "accuracy": choice.gather(1, truth),
                "agreement": (choice * decided["network"].choice).sum(-1),
                "score": variable,
                "truth": event == truth,
                "confidence": log_p.gather(1, event).exp(),
            }
            if name in ("network", "optimal"):
                recorded["posterior"] = log_p.gather(1, self.event(optimal)).exp()
            columns |= {f"{name}/{key}": values.flatten() for key, values in recorded.items()}
        return columns

    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        choosers = ("network", "optimal") if self.comes_first else responders
        measured = {name: self._measure(column, name, beaten) for name in choosers}
        return {name: measured.get(name, measured["optimal"]) for name in responders}

    def observer_is_beaten(self, column: Column) -> bool:
        # By Markov's inequality, anything beats the true posterior by x nats less often than e^−x.
        lead = column("optimal/cross_entropy") - column("network/cross_entropy")
        return bool(lead.sum() > DECISIVE)

    def _measure(self, column: Column, name: str, beaten: bool) -> dict[str, Estimate]:
        def own(key: str) -> statistics.Array:
            return column(f"{name}/{key}")

        truth = own("truth")
        values = (
            UNDEFINED if beaten else statistics.ratio(own("kl"), column("information")),
            statistics.mean(own("accuracy")),
            UNDEFINED if name == "network" else statistics.mean(own("agreement")),
            statistics.auc(own("score"), truth),
            statistics.calibration_error(own("confidence"), truth),
            statistics.mean(own("cross_entropy")),
        )
        return {score.key: value for score, value in zip(self.scores, values, strict=True)}


class YesNo(Choice):
    """The output is the log odds of the second alternative, ``(trials,)``."""

    def target(self, output: Tensor) -> Tensor:
        return log_posterior(output)[:, 1].exp().float()

    def certain(self, truth: Tensor) -> Tensor:
        return truth.float()

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(output, target)

    def guesses(self, mask: Tensor) -> Tensor:
        return torch.full((len(mask), 2), 0.5, dtype=torch.float64)

    def event(self, variable: Tensor) -> Tensor:
        return torch.ones(len(variable), 1, dtype=torch.long)

    def concluded(self, output: Tensor) -> Columns:
        return {"posterior": output.sigmoid()}


class Location(Choice):
    """The output is a log posterior over the items, ``(trials, items)``, and −∞ for padding."""

    def target(self, output: Tensor) -> Tensor:
        return log_posterior(output).exp().float()

    def certain(self, truth: Tensor) -> Tensor:
        return torch.eye(len(self.codes))[truth]

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return -(target * output.log_softmax(-1).where(target > 0, 0.0)).sum(-1).mean()

    def guesses(self, mask: Tensor) -> Tensor:
        return mask.double() / mask.sum(-1, keepdim=True)

    def event(self, variable: Tensor) -> Tensor:
        return variable.argmax(-1, keepdim=True)

    def concluded(self, output: Tensor) -> Columns:
        return {"posterior": output.softmax(-1)[:, 0]}


class Posterior(Response):
    """A log posterior over a grid of stimuli, ``(trials, bins)``, which is never reported."""

    scores = (INFORMATION_LOSS,)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(output, target)

    def record(self, answers: Answers) -> Columns:
        network, observer = answers.outputs.values()
        return {
            "posterior_information": kl_divergence(observer, answers.prior),
            "posterior_kl": kl_divergence(observer, log_posterior(network)),
        }

    def measure(self, column: Column, responders: tuple[str, ...], beaten: bool) -> Measured:
        loss = statistics.ratio(column("posterior_kl"), column("posterior_information"))
        return {"network": {INFORMATION_LOSS.key: loss}}


def _of_the_choice(score: Score) -> Score:
    return score._replace(
        key=f"choice_{score.key}",
        title=f"choice: {score.title}",
        shown_in="report" if score.shown_in == "terminal" else score.shown_in,
    )
