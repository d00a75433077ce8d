"""A choice among alternatives, from log odds or from a log posterior up to a constant."""

import math
from abc import abstractmethod
from functools import cache
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from ppcnet.numerics import statistics
from ppcnet.numerics.statistics import UNDEFINED, Estimate, kl_divergence
from ppcnet.observers.choices import choose, log_posterior
from ppcnet.responses.base import Answers, Column, Columns, Measured, Response, Score, numbered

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
        self.codes, self.alternatives, self.comes_first = codes, len(codes), comes_first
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
    def event(self, variable: Tensor) -> Tensor:
        """The alternative that ROC and calibration are about, ``(trials, 1)``."""

    def by_alternative(self, output: Tensor) -> Tensor:
        """An output, or a rule's variable, as the functions in ``observers.choices`` take it."""
        return output

    def log_posterior(self, output: Tensor) -> Tensor:
        return log_posterior(self.by_alternative(output))

    def comparable(self, output: Tensor) -> Tensor:
        """Numbers that differ if two outputs do, unless both all but rule an answer out."""
        return self.log_posterior(output).clamp_min(-15)

    def guesses(self, mask: Tensor) -> Tensor:
        """The probability of each alternative on a lapse, ``(trials, alternatives)``."""
        return torch.full(
            (len(mask), self.alternatives), 1 / self.alternatives, dtype=torch.float64
        )

    def columns(self, name: str, alternative: Tensor) -> Columns:
        """As a table has them."""
        return {name: torch.tensor(self.codes)[alternative]}

    def record(self, answers: Answers) -> Columns:
        truth, optimal = answers.truth[:, None], self.log_posterior(answers.outputs["optimal"])
        decided = {
            name: output if isinstance(output, Decided) else self._by_posterior(output)
            for name, output in answers.outputs.items()
        }
        columns = {"information": kl_divergence(optimal, self.log_posterior(answers.prior))}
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

    def _by_posterior(self, output: Tensor) -> Decided:
        log_odds = self.by_alternative(output)
        return Decided(log_odds, choose(log_odds), log_odds)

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
        return binary_cross_entropy_with_logits(output, target.to(output))

    def event(self, variable: Tensor) -> Tensor:
        return torch.ones(len(variable), 1, dtype=torch.long)

    def concluded(self, output: Tensor) -> Columns:
        return {"posterior": output.sigmoid()}


class OneOf(Choice):
    """The output is a log posterior up to a constant, ``(trials, alternatives)``."""

    @property
    def outputs(self) -> int:
        return len(self.codes)

    def target(self, output: Tensor) -> Tensor:
        return self.log_posterior(output).exp().float()

    def certain(self, truth: Tensor) -> Tensor:
        return one_hot(truth, self.alternatives).float()

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return -(target * self.log_posterior(output).where(target > 0, 0.0)).sum(-1).mean()

    def event(self, variable: Tensor) -> Tensor:
        return variable.argmax(-1, keepdim=True)

    def concluded(self, output: Tensor) -> Columns:
        return {"posterior": self.log_posterior(output)[:, 0].exp()}


class Location(OneOf):
    """Which item, or which few. The output is ``(trials, items)``, and −∞ for padding.

    The log posterior of a set of items is the sum of their outputs. Sets are numbered so that those
    of a smaller display come first.
    """

    def __init__(self, codes: tuple[int, ...], count: int = 1) -> None:
        super().__init__(codes)
        self.count, self.alternatives = count, math.comb(len(codes), count)

    @property
    def outputs(self) -> int:
        return 1

    def shape(self, trials: int, items: int) -> tuple[int, ...]:
        return trials, items

    def by_alternative(self, output: Tensor) -> Tensor:
        if self.count == 1:
            return output
        first, *rest = _sets(output.shape[-1], self.count, output.device).T
        return sum((output[..., places] for places in rest), output[..., first])

    def places(self, alternative: Tensor) -> Tensor:
        """The items of each set counted from 0, ``(trials, count)``."""
        return _sets(len(self.codes), self.count, alternative.device)[alternative]

    def columns(self, name: str, alternative: Tensor) -> Columns:
        return dict(zip(numbered(name, self.count), self.places(alternative).T + 1, strict=True))

    def guesses(self, mask: Tensor) -> Tensor:
        return self.log_posterior(mask.double().log()).exp()


@cache
def _sets(items: int, count: int, device: torch.device) -> Tensor:
    sets = sorted(combinations(range(items), count), key=lambda places: places[::-1])
    return torch.tensor(sets, device=device)


class Posterior(Response):
    """A log posterior over a grid of stimuli, ``(trials, bins)``, which is never reported."""

    scores = (INFORMATION_LOSS,)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(output, target.to(output))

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
