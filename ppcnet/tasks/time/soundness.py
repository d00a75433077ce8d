"""Whether the observer of a task in time plainly cannot be the optimal one."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ppcnet.responses import Choice

if TYPE_CHECKING:
    from ppcnet.tasks.time.sequences import SequenceTask, Trials

Z = 5.0
"""Standard errors that luck does not give."""


def observer_fault(task: "SequenceTask", trials: "Trials") -> str | None:
    """A network would learn a wrong observer just as well, and be called optimal."""
    optimal, asked, cut = task.optimal_answers(trials), trials.asked, task.longest // 2
    if not optimal[asked].isfinite().all():
        return "is not finite at every step that is asked"

    def with_other_spikes(start: int) -> Tensor:
        counts, neurons = trials.counts.clone(), slice(task.population.neurons)
        counts[:, start:, neurons] = counts[:, start:, neurons].roll(1, 0)
        return task.optimal_answers(replace(trials, counts=counts))

    def by_trial(values: Tensor) -> Tensor:
        """The mean over the steps that are asked, which are not independent."""
        return torch.bincount(asked.nonzero()[:, 0], values) / asked.sum(1)

    early = asked & (torch.arange(task.longest) < cut)
    if not torch.allclose(optimal[early], with_other_spikes(cut)[early], 0, 1e-6):
        return "uses evidence from later steps"
    own, others = (task.response.answer(x[asked]) for x in (optimal, with_other_spikes(0)))
    if len(asked) > 1 and torch.allclose(own, others, 0, 1e-9):
        return "takes no account of the spikes at the steps that are asked"
    if not isinstance(task.answer, Choice):
        own, others = (task.space.wrap(x - trials.truth[asked]).square() for x in (own, others))
        gain = by_trial(others - own)
        return "does worse than chance" if gain.sum() < -Z * gain.norm() else None
    p = task.answer.log_posterior(own).exp()
    surplus = one_hot(trials.truth[asked], p.shape[1]) - p
    # Each alternative must be true as often as it is said to be: when likely, and when not.
    for stated, more in zip(p.T, surplus.T, strict=True):
        halves = stated > stated.median(), stated <= stated.median()
        sds = (by_trial(stated * (1 - stated) * half).sum().sqrt() for half in halves)
        if any(
            abs(by_trial(more * half).sum()) > Z * sd + 2
            for half, sd in zip(halves, sds, strict=True)
        ):
            return (
                "is not right as often as it says; optimal() must give log odds or a log "
                "posterior, with the prior in it, for the trials of sequences()"
            )
    return None
