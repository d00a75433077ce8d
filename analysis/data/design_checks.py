"""Displays that plainly were not drawn as the config says.

An observer built for other stimuli than were shown would fit badly, and not say why. A table is
refused only for a difference that is both significant and large: real experiments round their
stimuli, and balance their conditions only roughly.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import cast

import numpy as np
import pandas as pd
import torch
from scipy.special import chdtrc, logit
from torch import Tensor

from ppcnet.analysis.data import displays
from ppcnet.analysis.data.designs import noiseless
from ppcnet.analysis.data.significance import ALPHA, Z, more_often_than
from ppcnet.observers.choices import log_posterior
from ppcnet.runtime.seeds import stream
from ppcnet.spaces import CIRCLE
from ppcnet.tasks import DecisionTask
from ppcnet.tasks.display import DisplayTask
from ppcnet.tasks.targets import TargetTask
from ppcnet.tasks.trials import Displays

REFERENCE_TRIALS = 4000
SAME = 0.051
"""Degrees within which two stimuli are equal, as when one was rounded to a tenth."""
PRIOR_GAP = 0.55
"""In log odds: 50% against 37% or 63%."""
SPREAD_RATIO = 1.2
LOCATION_GAP = 0.1
"""The share of targets that would have to move."""
STRAYS = 0.1
"""The share of displays or items that may be other than the task allows."""


def design_fault(task: DisplayTask, trials: pd.DataFrame) -> str | None:
    if mismatch := next(_mismatches(task, trials), None):
        return (
            f"{mismatch}; match the task, select rows with fit.where, or set fit.check_design=false"
        )
    return None


class _Shown:
    """Some displays, read as if there were no noise."""

    def __init__(self, task: DisplayTask, shown: Displays) -> None:
        self.task, self.layout, self.evidence = task, task.layout, noiseless(task, shown)
        stimuli, mask = shown.stimuli, shown.probed
        # A row for each trial: its changes, or the stimuli of all its arrays.
        items = task.space.wrap(stimuli.diff()) if self.layout.of_changes else stimuli
        self.items = items.view(*mask.shape, -1).transpose(1, 2).flatten(1)
        self.mask = mask.repeat(1, self.items.shape[1] // mask.shape[1])
        roles = list((self.layout.values or {}).values())
        self.target, self.distractor = [*roles, [0.0]][:2] if roles else ([], [])  # 0: no change

    def at(self, values: list[float]) -> Tensor:
        found = torch.zeros_like(self.mask)
        for value in values:
            found |= self.task.space.wrap(self.items - value).abs() < SAME
        return found & self.mask

    @cached_property
    def targets(self) -> Tensor | None:
        """Which items are targets, if their stimuli give that away."""
        if self.target and not set(self.target) & set(self.distractor):
            return self.at(self.target)
        if self.distractor and not self.target:
            return self.mask & ~self.at(self.distractor)
        return None

    @cached_property
    def spreads(self) -> np.ndarray:
        """For each display, the mean distance from their centre of the items that can vary."""
        wrap, free = self.task.space.wrap, self.mask & ~self.at(self.target + self.distractor)
        if self.layout.centre is None:
            items, free = wrap(self.items - self.items[:, :1])[:, 1:], free[:, 1:]
            free = free & (items.abs() * free > SAME).any(-1, keepdim=True)
        else:
            items = wrap(self.items - self.layout.centre)
        return ((items.abs() * free).sum(-1) / free.sum(-1))[free.any(-1)].numpy()

    @cached_property
    def gaps(self) -> np.ndarray:
        """The same from one of those items, which tells of a correlation or a shared value."""
        if self.targets is None or self.items.shape != self.evidence.mask.shape:
            return np.empty(0)
        free = self.mask & ~self.at(self.target + self.distractor)
        first = self.items.gather(1, free.int().argmax(-1, keepdim=True))
        gaps, others = self.task.space.wrap(self.items - first).abs() * free, free.sum(-1) - 1
        return (gaps.sum(-1) / others)[others > 0].numpy()


@lru_cache(maxsize=4)
def _expected(task: DisplayTask) -> _Shown:
    return _Shown(
        task, task.draw_displays(next(task.chunks(REFERENCE_TRIALS)), stream(0, "design"))
    )


def _mismatches(task: DisplayTask, trials: pd.DataFrame) -> Iterator[str]:
    """The most basic first, since it would bring on the others."""
    shown, expected = _Shown(task, displays.as_displays(task, trials)), _expected(task)
    answers = trials["answer"].to_numpy(int) if displays.has_answers(trials) else None
    yield from _beyond_the_period(task, trials)
    yield from _unlike_distractors(shown)
    yield from _other_values(shown, expected)
    yield from _other_number_of_targets(shown)
    yield from _other_sharing(shown, expected)
    what = "changes" if task.layout.of_changes else "stimuli"
    yield from _other_spread(shown.spreads, expected.spreads, f"the {what} have a mean spread of")
    yield from _other_spread(shown.gaps, expected.gaps, f"the {what} of a display differ by")
    yield from _other_prior(shown, answers)
    yield from _other_locations(shown, answers)


def _beyond_the_period(task: DisplayTask, trials: pd.DataFrame) -> Iterator[str]:
    """Any angle has its place on a whole turn, but a half turn would fold a colour wheel."""
    if task.space != CIRCLE:
        return
    period, advice = CIRCLE.period, ": for colour or direction of motion, set task.period=360"
    first, *second = (
        displays.per_item(trials, name).to_numpy(float) for name in task.display_names
    )
    stimuli = first if task.layout.of_changes else np.stack([first, *second])
    if (extent := np.nanmax(stimuli) - np.nanmin(stimuli)) > period + 1:
        yield f"the stimuli span {extent:.0f}°, but the circle has {period}°{advice}"
    if task.layout.of_changes:
        size = abs(second[0] - first)
        size = size[size > SAME]
        # A table of deltas has a first display of zeros, so its span tells nothing.
        wraps = extent > 0 or _differences_of_angles(size, period)
        if (size > period + 1).any() or ((size > period / 2 + 1).any() and not wraps):
            yield f"changes reach {size.max():.0f}°, but orientations differ by at most 90°{advice}"


def _differences_of_angles(size: np.ndarray, period: int) -> bool:
    """Whether changes beyond half the period come, by odds of 1,000 to 1, from not wrapping them.

    Two angles within one period lie the long way round as often as their true distance is a share
    of the period. On a circle twice as wide, half of all changes would look so.
    """
    chance = (abs(size - period * np.round(size / period)) / period).clip(1e-3)
    likelihood = np.where(size > period / 2, chance, 1 - chance)
    return bool(np.log(likelihood / 0.5).sum() > math.log(1000))


def _unlike_distractors(shown: _Shown) -> Iterator[str]:
    homogeneous = shown.layout.homogeneous
    if homogeneous is None or shown.task.displays > 1:
        return
    kinds = pd.DataFrame(shown.items.where(shown.mask, torch.nan).numpy()).round(2).nunique(axis=1)
    if homogeneous and (kinds > 2).any():
        yield "some displays have unequal distractors, but task.homogeneous is true"
    several = (shown.mask.sum(-1) > 2).numpy()
    if not homogeneous and more_often_than(0.5, kinds[several] <= 2):
        yield "many displays have equal distractors, but task.homogeneous is false"


def _other_values(shown: _Shown, expected: _Shown) -> Iterator[str]:
    allowed = shown.layout.values or {}
    for key, values in allowed.items():
        usual = float(expected.at(values).any(-1).double().mean())
        lacking = ~shown.at(values).any(-1)
        if (
            values
            and more_often_than(1 - usual / 4, lacking)
            and lacking.double().mean() > 1 - usual / 10
        ):
            yield f"hardly any display holds a value that task.{key} allows"
    others = (shown.mask & ~shown.at(shown.target + shown.distractor)).any(-1)
    if shown.target and shown.distractor and more_often_than(STRAYS, others):
        keys = " or ".join(f"task.{key}" for key in allowed)
        share = others.double().mean()
        yield f"{share:.0%} of the displays hold another value than {keys} allows"


def _other_number_of_targets(shown: _Shown) -> Iterator[str]:
    targets, size = shown.layout.targets, shown.evidence.mask.sum(-1)
    if shown.targets is None:
        return
    count, wanted = shown.targets.sum(-1), size if targets == "all" else targets
    wrong = (count > 0) & (count != wanted)
    # Where stimuli are rounded, a distractor is as often at the target's value as at any other.
    others = shown.items[shown.mask & ~shown.targets]
    by_chance = 0.0
    if not shown.distractor and len(others):
        commonest = others.round(decimals=2).unique(return_counts=True)[1].max() / len(others)
        by_chance = 1 - (1 - min(float(commonest) * len(shown.target), 1)) ** shown.mask.shape[1]
    if more_often_than(min(STRAYS + by_chance, 1), wrong[size > 1]):
        yield (
            f"{wrong.double().mean():.0%} of the displays hold another number of targets, most "
            f"often {int(count[wrong].mode().values)}, but task.targets is {targets}"
        )


def _other_sharing(shown: _Shown, expected: _Shown) -> Iterator[str]:
    """Where no value tells a target, equal items still tell of a shared one."""
    if shown.layout.targets != "all" or shown.target or shown.distractor:
        return
    found, meant = (
        (((each.items - each.items[:, :1]).abs() < SAME) | ~each.mask).all(-1)[
            each.mask.sum(-1) > 1
        ]
        for each in (shown, expected)
    )
    usual = float(meant.double().mean())
    if more_often_than(usual + (1 - usual) / 4, found) or more_often_than(1 - usual / 2, ~found):
        yield (
            f"all items are equal in {found.double().mean():.0%} of the displays, but with this "
            f"task.shared_target they would be in {usual:.0%}"
        )


def _other_spread(found: np.ndarray, meant: np.ndarray, what: str) -> Iterator[str]:
    if len(found) < 5 or len(meant) < 5:
        return
    # The table's own scatter guards against a few wide displays among few.
    error = max(found.std(), meant.std()) * math.sqrt(1 / len(found) + 1 / len(meant))
    near = meant.mean() / SPREAD_RATIO <= found.mean() <= meant.mean() * SPREAD_RATIO
    if not near and abs(found.mean() - meant.mean()) > (Z + 0.5) * error + SAME:
        yield f"{what} {found.mean():.3g}°, but the task's distributions give {meant.mean():.3g}°"


def _other_prior(shown: _Shown, answers: np.ndarray | None) -> Iterator[str]:
    if not shown.task.two_way:
        return
    task = cast(DecisionTask, shown.task)
    if answers is not None:
        second = answers
    elif shown.targets is not None and shown.layout.detects:
        second = shown.targets.any(-1).numpy()
    else:  # whatever the stimuli leave open, the posterior is on average the prior
        second = log_posterior(task.optimal(shown.evidence))[:, 1].exp().numpy()
    share, n = float(second.mean()), len(second)
    events = np.arange(n) < round(share * n)
    significant = more_often_than(task.prior, events) or more_often_than(1 - task.prior, ~events)
    if significant and abs(logit(share) - logit(task.prior)) > PRIOR_GAP:
        truth, codes = task.answer
        yield f"{truth} is {codes[1]} on {share:.0%} of the trials, but task.prior is {task.prior}"


def _other_locations(shown: _Shown, answers: np.ndarray | None) -> Iterator[str]:
    if shown.layout.targets != 1:
        return
    task, mask = cast(TargetTask, shown.task), shown.evidence.mask
    if task.asks_location and answers is not None:
        target = torch.eye(mask.shape[1], dtype=torch.float64)[torch.tensor(answers)]
    elif shown.targets is not None:
        target = shown.targets.view(len(mask), -1, mask.shape[1]).sum(1).double()
    elif task.displays == 1:  # how likely each item is the target, if there is one
        d = task.local_llr(shown.evidence) + task.log_location_prior(mask)
        present = task.optimal(shown.evidence) > 0 if task.question == "detect" else mask[:, 0]
        target = d.softmax(-1) * present[:, None]
    else:
        return
    single = ((target.sum(-1) - 1).abs() < 1e-6) & (mask.sum(-1) > 1)
    found, meant = target[single].sum(0), task.log_location_prior(mask[single]).exp().sum(0)
    total, possible = float(meant.sum()), meant > 0
    # Many tables list the target first or last, wherever it was. That matters only with a prior.
    last = target[single].gather(1, mask[single].sum(-1, keepdim=True) - 1).sum()
    if max(found[0], last) > 0.9 * total and not (task.asks_location or task.location_prior):
        return
    # Locations that expect few targets would make the statistic err too often.
    chi_square = float(((found - meant).square() / (meant + 1))[possible].sum())
    moved = float((found - meant).abs().sum()) / 2
    if moved > LOCATION_GAP * total and chdtrc(int(possible.sum()) - 1, chi_square) < ALPHA:
        shares = ", ".join(f"{share:.0%}" for share in (found / total)[:12].tolist())
        prior = ",".join(f"{weight:g}" for weight in task.location_prior or ()) or "even"
        yield f"the locations hold {shares} of the targets, but task.location_prior is {prior}"
